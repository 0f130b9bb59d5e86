"""Check each step of the displayed mathematics of a LaTeX or Markdown file.

    symgeom check paper.tex
    symgeom check notes.md --html report.html

Comments give context from there on, in Markdown as <!-- symgeom: ... -->:

    % symgeom: assuming a > 0
    % symgeom: symbols A[n,n] x[n]
    % symgeom: random X Y
    % symgeom: skip

The exit status is 1 if a step is refuted, 2 for bad input, and otherwise 0.
"""

import argparse
import json
import sys

from symgeom.cli._output import check_outputs, writing


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("file", metavar="FILE", help="the paper's main .tex or Markdown file")
    parser.add_argument("--json", action="store_true", help="print a list with one object a step")
    parser.add_argument("--html", metavar="OUT", help="also write a self-contained report")
    parser.add_argument(
        "--seconds", type=float, default=6, help="time for one attempt at a step (default: 6)"
    )


def run(args: argparse.Namespace) -> int:
    """Print each step's verdict, with the refuted steps last. Return 1 if there is one."""
    from symgeom.documents import check
    from symgeom.documents.report import page, summary

    check_outputs(args.file, args.html)
    try:
        _show("reading")
        steps = check(
            args.file,
            seconds=args.seconds,
            progress=lambda done, total: _show(f"checked {done} of {total} steps"),
            on_read=lambda count: _show(f"reading step {count}"),
        )
    finally:
        _show("")
    if args.html:
        for file in {step.file for step in steps}:
            check_outputs(file, args.html)
        with writing(args.html) as out:
            out.write(page(steps, args.file))
    if args.json:
        print(json.dumps([step.to_dict() for step in steps], indent=2, ensure_ascii=False))
    elif args.html != "-":
        for step in sorted(steps, key=lambda step: step.verdict == "refuted"):
            reading = f"\n    read as: {step.read_as}" * bool(step.read_as)
            print("".join(c for c in f"{step}{reading}" if c.isprintable() or c == "\n"))
        print(summary(steps))
    return int(any(step.verdict == "refuted" for step in steps))


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{progress:40}\r", end="", file=sys.stderr, flush=True)
