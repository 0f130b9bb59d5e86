"""Write source for a potential that runs without symgeom.

    symgeom export "x^2/2 + c*log(cosh(x))" --to c --out model.c
    symgeom export "x^2/2 + a*x^4" --positive a --at a=0.5 --to numpy

The source defines logpdf, to_normal and score, and for c, js and numpy also from_normal. With
--reference, the two maps are to_reference and from_reference. The header gives the order of the
variables, of any covariates after them, and of the parameters.
"""

import argparse

from symgeom.cli import _potential
from symgeom.cli._output import check_outputs, writing


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("potential", metavar="POTENTIAL", help="the convex potential, as a formula")
    parser.add_argument(
        "--to",
        required=True,
        type=str.lower,
        choices=("c", "js", "numpy", "jax", "torch"),
        help="the target",
    )
    _potential.add_options(parser, "values to certify and write in as defaults, as in a=0.2,b=1")
    parser.add_argument(
        "--include",
        nargs="+",
        default=(),
        choices=("hessian", "metric", "connections"),
        help="further functions: G, and the integrands of the metric and the connections",
    )
    parser.add_argument("--name", help="a prefix for the functions, as in NAME_logpdf")
    parser.add_argument("-o", "--out", metavar="FILE", default="-", help="default: standard output")


def run(args: argparse.Namespace) -> int:
    """Print the source, or write it to a file."""
    from symgeom.exporting import export

    check_outputs(out=args.out)
    model = _potential.declared_model(args.potential, args)
    values = _potential.given_values(args.at)
    source = model(values, assume_convex=args.assume_convex) if values else model
    text = export(source, args.to, name=args.name, include=args.include)
    with writing(args.out) as file:
        file.write(text)
    return 0
