"""Write source for a potential or a saved model, which runs without symgeom.

    symgeom export "x^2/2 + c*log(cosh(x))" --to c --out model.c
    symgeom export "x^2/2 + a*x^4" --positive a --at a=0.5 --to numpy
    symgeom export model.json --to js

The source defines logpdf, to_normal, from_normal and score. With --reference, the two maps are
to_reference and from_reference. The header gives the order of the variables, of any covariates
after them, and of the parameters. The saved density of a table gives logpdf alone.
"""

import argparse

from symgeom.cli import _potential
from symgeom.cli._output import check_outputs, writing
from symgeom.errors import InputError

_DECLARING = "vars given at arrays bind support reference positive nonnegative"


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument(
        "potential",
        metavar="POTENTIAL",
        help="a formula, or a .json file from fit --out or sg.save",
    )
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

    source = _saved(args) if args.potential.lower().endswith(".json") else _declared(args)
    text = export(source, args.to, name=args.name, include=args.include)
    with writing(args.out) as file:
        file.write(text)
    return 0


def _declared(args: argparse.Namespace) -> object:
    check_outputs(out=args.out)
    model = _potential.declared_model(args.potential, args)
    values = _potential.given_values(args.at)
    return model(values, assume_convex=args.assume_convex) if values else model


def _saved(args: argparse.Namespace) -> object:
    from symgeom.io.saved import load_density

    if option := next((name for name in _DECLARING.split() if getattr(args, name)), None):
        raise InputError(f"--{option} is for a formula, and a saved model is whole. Leave it out.")
    check_outputs(args.potential, args.out)
    return load_density(args.potential, args.assume_convex)
