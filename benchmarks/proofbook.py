"""Run `check` on each Markdown file of a folder, and count the verdicts.

    python benchmarks/proofbook.py StatProofBook.github.io/P --seconds 1.5

The outside test is the folder P of the Book of Statistical Proofs, which is not part of this
repository. Each refuted step is printed, to be read against its page.
"""

import argparse
from collections import Counter
from pathlib import Path

import symgeom as sg
from symgeom.documents import VERDICTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=1.5, help="time for one attempt")
    parser.add_argument("--every", type=int, default=1, help="take only every n-th file")
    args = parser.parse_args()
    files = sorted(args.folder.glob("*.md"))[:: args.every]
    if not files:
        parser.error(f"{args.folder} has no Markdown file.")
    counts: Counter[str] = Counter()
    for file in files:
        for step in sg.check(file, seconds=args.seconds):
            counts[step.verdict] += 1
            if step.verdict == "refuted":
                print(step, flush=True)
    print(f"{len(files)} files, {counts.total()} steps")
    for verdict in VERDICTS:
        print(f"{verdict:12}{counts[verdict]:6}{counts[verdict] / max(counts.total(), 1):8.1%}")


if __name__ == "__main__":
    main()
