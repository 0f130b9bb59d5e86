"""Write source for a potential that runs without symgeom.

    symgeom export "x^2/2 + c*log(cosh(x))" --to c --out model.c
    symgeom export "x^2/2 + a*x^4" --positive a --to numpy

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
    parser.add_argument("--name", help="a prefix for the functions, as in NAME_logpdf")
    parser.add_argument("-o", "--out", metavar="FILE", help="where to write (default: the screen)")


def run(args: argparse.Namespace) -> int:
    """Print the source, or write it to a file."""
    from symgeom.io.exported import export

    text = export(_potential.declared_model(args.potential, args), args.to, name=args.name)
    if args.out is None:
        print(text, end="")
    else:
        Path(args.out).write_text(text, encoding="ascii")
    return 0
