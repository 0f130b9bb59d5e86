"""Draw exact samples from a saved model, and write them as CSV.

symgeom sample model.json -n 1000 --seed 0 > draws.csv
"""

import argparse

from symgeom.cli._output import check_outputs, writing
from symgeom.cli._potential import add_assume_convex
from symgeom.errors import InputError

_BLOCK = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("model", metavar="MODEL", help="a file from fit --out or sg.save")
    parser.add_argument("-n", type=int, default=1000, help="the number of rows (default: 1000)")
    parser.add_argument("--seed", type=int, help="makes the draws repeatable")
    parser.add_argument("-o", "--out", metavar="FILE", default="-", help="default: standard output")
    add_assume_convex(parser)


def run(args: argparse.Namespace) -> int:
    """Write the draws, a block at a time."""
    for option, value in (("-n", args.n), ("--seed", args.seed or 0)):
        if value < 0:
            raise InputError(f"{option} is {value}, but must be 0 or more.")
    check_outputs(args.model, args.out)

    import numpy as np

    from symgeom.gradient.distribution import GradientDistribution
    from symgeom.io.saved import load
    from symgeom.io.tables import write_csv

    model, rng = load(args.model, args.assume_convex), np.random.default_rng(args.seed)
    if isinstance(model, GradientDistribution):
        names = [x.name for x in model.model.variables]
    else:
        names = model.columns
    blocks = (model.sample(min(_BLOCK, args.n - done), rng) for done in range(0, args.n, _BLOCK))
    with writing(args.out) as file:
        write_csv(file, names, blocks)
    return 0
