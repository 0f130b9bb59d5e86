"""Give `verify` generated claims whose truth is known, and count its verdicts.

python benchmarks/soundness.py --count 5000 --processes 2 --results soundness.jsonl
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from claims import SUITES, Claim, pair

VERDICTS = ("proved", "supported", "refuted", "undecided", "exception")
SECONDS = {"general": 3, "structures": 10}


def claim_at(suite: str, seed: int, index: int) -> Claim:
    """Return a true claim for an even index, and its twin for the next one."""
    return pair(seed, index // 2, suite)[index % 2]


def processor_seconds() -> float:
    """Return the time of this process and of `verify`'s workers, whether running or ended."""
    this = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (this, *this.children()))


def judge(suite: str, seed: int, index: int) -> dict:
    """Return the record of one call."""
    claim = claim_at(suite, seed, index)
    wall, cpu = time.perf_counter(), processor_seconds()
    try:
        found = claim.check(SECONDS[suite])
        verdict, reason = found.verdict, repr(found)
    except Exception as error:  # every claim is well formed, so even a refusal is a finding
        verdict, reason = "exception", repr(error)
    return {
        "seed": seed,
        "index": index,
        "kind": claim.kind,
        "holds": claim.holds,
        "claim": str(claim),
        "verdict": verdict,
        "reason": reason,
        "cpu": processor_seconds() - cpu,
        "wall": time.perf_counter() - wall,
    }


def is_wrong(record: dict) -> bool:
    return record["verdict"] in (("refuted",) if record["holds"] else ("proved", "supported"))


def report(records: list[dict]) -> bool:
    """Print the counts and the findings, and say whether there were none."""
    for holds in (True, False):
        print(f"\n| {'true' if holds else 'false'} claims | {' | '.join(VERDICTS)} |")
        print("|---" * (len(VERDICTS) + 1) + "|")
        for kind in (*dict.fromkeys(r["kind"] for r in records), "all"):
            chosen = (r for r in records if r["holds"] == holds and kind in (r["kind"], "all"))
            counts = Counter(r["verdict"] for r in chosen)
            print(f"| {kind} | {' | '.join(str(counts[v]) for v in VERDICTS)} |")
    wrong = [r for r in records if is_wrong(r)]
    failed = [r for r in records if r["verdict"] == "exception"]
    print(f"\n{len(records)} claims: {len(wrong)} wrong verdicts, {len(failed)} exceptions")
    for r in wrong + failed:
        print(
            f"\n{r['index']} ({'true' if r['holds'] else 'false'}): {r['claim']}\n  {r['reason']}"
        )
    print()
    for clock in ("cpu", "wall"):
        longest = max(records, key=lambda r: r[clock])
        mean = sum(r[clock] for r in records) / len(records)
        print(f"{clock}: mean {mean:.2f} s, longest {longest[clock]:.2f} s at {longest['index']}")
    return not (wrong or failed)


def run(
    suite: str, seed: int, indices: Iterable[int], processes: int, results: Path | None
) -> list[dict]:
    """Return a record for each index. Those already in the results file are not run again."""
    lines = results.read_text().splitlines() if results and results.exists() else []
    known = {r["index"]: r for r in map(json.loads, lines) if r["seed"] == seed}
    wanted = {index: str(claim_at(suite, seed, index)) for index in indices}
    todo = [i for i, text in wanted.items() if known.get(i, {}).get("claim") != text]
    with ProcessPoolExecutor(processes) as pool:
        for record in pool.map(partial(judge, suite, seed), todo):
            known[record["index"]] = record
            if results:
                with results.open("a") as file:
                    print(json.dumps(record), file=file)
    return [known[index] for index in wanted]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=5000, help="claims, of which half are true")
    parser.add_argument("--suite", choices=SUITES, default="general")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the index of the first claim")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--results", type=Path, help="a file to append to, and to resume from")
    options = parser.parse_args()
    if min(options.count, options.processes) < 1:
        parser.error("--count and --processes must be at least 1")
    indices = range(options.first, options.first + options.count)
    records = run(options.suite, options.seed, indices, options.processes, options.results)
    return 0 if report(records) else 1


if __name__ == "__main__":
    sys.exit(main())
