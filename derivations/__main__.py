"""Recompute the claims of both papers, and print the evidence for each."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import symgeom as sg
from derivations.ledger import select
from derivations.page import render
from derivations.sei.experiment import experiment
from symgeom.ledger import EVIDENCE, Claim, Finding

DOCS = Path(__file__).parents[1] / "docs"


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 if all the evidence agrees with the declared verdicts, and 1 if not."""
    parser = argparse.ArgumentParser(prog="python -m derivations", description=__doc__)
    parser.add_argument("ids", nargs="*", help="such as sei/thm4, thm4, 'thm5-*' or eguchi")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("-v", "--verbose", action="store_true", help="show each check")
    mode.add_argument("--json", action="store_true", help="print a list of objects")
    mode.add_argument("--list", action="store_true", help="print the ids, and compute nothing")
    mode.add_argument("--write", action="store_true", help="write docs/ledger.md and its figures")
    args = parser.parse_args(argv)
    if args.write and args.ids:
        parser.error("the page holds every claim. Use --write without ids.")
    try:
        claims = select(args.ids)
    except sg.InputError as error:
        parser.error(str(error))
    if args.list:
        print(*(claim.id for claim in claims), sep="\n")
        return 0
    findings = run(claims, args.json, args.verbose)
    if faults := [f"{found.claim.id}: {fault}" for found in findings for fault in found.faults]:
        print("The evidence departs from the verdicts:", *faults, sep="\n  ", file=sys.stderr)
        return 1
    if args.write:
        write(findings)
    return 0


def run(claims: list[Claim], as_json: bool, verbose: bool) -> list[Finding]:
    """Print each row as it is found. Beside JSON, the rows are progress on standard error."""
    out, findings = sys.stderr if as_json else sys.stdout, []
    print(f"{'':7}{'id':24}{'verdict':13}evidence", file=out)
    for count, claim in enumerate(claims, 1):
        place = f"{count}/{len(claims)}"
        print(f"{place:>5}  {claim.id:24}{claim.verdict:13}", end="", file=out, flush=True)
        findings.append(found := claim.run())
        print(found.evidence, file=out)
        for check, result in found.results if verbose else ():
            text = f"{check.role}: {check.what}\n  {result}"
            print(*(" " * 9 + line for line in text.splitlines()), sep="\n")
    counts = Counter(found.evidence for found in findings)
    print(", ".join(f"{counts[word]} {word}" for word in EVIDENCE), file=out)
    if as_json:
        print(json.dumps([record(found) for found in findings], indent=2))
    return findings


def record(found: Finding) -> dict[str, Any]:
    """Return a finding as plain data."""
    claim = found.claim
    checks = [
        {"what": check.what, "role": check.role, "result": result.verdict, "detail": str(result)}
        for check, result in found.results
    ]
    return {"id": claim.id, "verdict": claim.verdict, "evidence": found.evidence, "checks": checks}


def write(findings: list[Finding]) -> None:
    """Write the page and its figures."""
    from derivations.figures import save_figures

    page = render({found.claim.id: found for found in findings}, experiment())
    (DOCS / "ledger.md").write_text(page, encoding="utf-8", newline="\n")
    save_figures(DOCS / "figures")
    print(f"Wrote {DOCS / 'ledger.md'} and its figures.")


if __name__ == "__main__":
    sys.exit(main())
