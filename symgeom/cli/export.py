"""Write source for a potential that runs without symgeom.

    symgeom export "x^2/2 + c*log(cosh(x))" --to c --out model.c
    symgeom export "x^2/2 + a*x^4" --positive a --at a=0.5 --to numpy

The source defines logpdf, to_normal and score, and for c and numpy also from_normal. The header
gives the order of the variables and of the parameters.
"""

import argparse
from pathlib import Path

from symgeom.cli import _potential


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("potential", metavar="POTENTIAL", help="the convex potential, as a formula")
    parser.add_argument(
        "--to",
        required=True,
        type=str.lower,
        choices=("c", "numpy", "jax", "torch"),
        help="the target",
    )
    _potential.add_options(parser)
    parser.add_argument(
        "--at",
        metavar="NAME=VALUE",
        action="append",
        help="values to certify and write in as the defaults, as in a=0.2,b=1",
    )
    parser.add_argument(
        "--assume-convex", action="store_true", help="allow values that are not proved or refuted"
    )
    parser.add_argument("--name", help="a prefix for the functions, as in NAME_logpdf")
    parser.add_argument("-o", "--out", metavar="FILE", help="where to write (default: the screen)")


def run(args: argparse.Namespace) -> int:
    """Print the source, or write it to a file."""
    from symgeom.io.exported import export

    model = _potential.declared_model(args.potential, args)
    source = (
        model(_potential.given_values(args.at), assume_convex=args.assume_convex)
        if args.at
        else model
    )
    text = export(source, args.to, name=args.name)
    if args.out is None:
        print(text, end="")
    else:
        Path(args.out).write_text(text, encoding="ascii")
    return 0
