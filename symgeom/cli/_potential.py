"""The options with which several commands declare a potential."""

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from symgeom.errors import InputError

if TYPE_CHECKING:
    from symgeom.gradient.model import GradientModel


def add_options(parser: argparse.ArgumentParser, values_help: str) -> None:
    """Add --vars, --at and the assumptions."""
    parser.add_argument(
        "--vars",
        metavar="NAMES",
        help="the variables, in order (default: those of x, y, z, x1, x2, ... that appear)",
    )
    parser.add_argument("--at", metavar="NAME=VALUE", action="append", help=values_help)
    add_assumptions(parser)


def add_assumptions(parser: argparse.ArgumentParser) -> None:
    """Add --positive, --nonnegative and --assume-convex."""
    for sign in ("positive", "nonnegative"):
        parser.add_argument(
            f"--{sign}", metavar="NAMES", action="append", help=f"parameters that are {sign}"
        )
    add_assume_convex(parser)


def add_assume_convex(parser: argparse.ArgumentParser) -> None:
    """Add --assume-convex."""
    parser.add_argument(
        "--assume-convex", action="store_true", help="allow values neither proved nor refuted"
    )


def split_names(lists: Sequence[str] | None) -> list[str]:
    """Return the names in comma-separated lists."""
    return [name.strip() for text in lists or () for name in text.split(",") if name.strip()]


def given_values(lists: list[str] | None) -> dict[str, Any]:
    """Return the values of --at, by name."""
    from symgeom.symbolic.text import parse

    values = {}
    for name, _, value in (map(str.strip, item.partition("=")) for item in split_names(lists)):
        if not value:
            raise InputError(f"--at takes NAME=VALUE with a decimal point, but got {name!r}.")
        if name in values:
            raise InputError(f"--at names {name} twice. Give it one value.")
        values[name] = parse(value)
    return values


def declared_model(
    text: str | None, args: argparse.Namespace, variables: Sequence[str] | None = None
) -> "GradientModel":
    """Return the model of `text`, or the arctan model. Its other names are the parameters."""
    import sympy as sp

    import symgeom as sg
    from symgeom.symbolic.text import names_in

    if text is None:
        if args.vars or args.positive or args.nonnegative:
            raise InputError("--vars, --positive and --nonnegative apply only with a potential.")
        return sg.models.arctan()
    signs = {n: sign for sign in ("nonnegative", "positive") for n in split_names(vars(args)[sign])}
    if variables is None and args.vars:
        variables = split_names([args.vars])
    names = names_in(text, [*(variables or ()), *signs])
    if variables is None:
        usual = (name for name in names if re.fullmatch(r"[xyz]|x_?[0-9]+|x_\{[0-9]+\}", name))
        variables = sorted(usual, key=lambda name: (name[0], len(name), name))
    if not variables:
        raise InputError("the potential holds none of x, y, z, x1, x2, ... Name them with --vars.")
    params = [name for name in names if name not in variables]
    if strangers := sorted(signs.keys() - set(params)):
        raise InputError(
            f"{', '.join(strangers)} is given a sign, but the parameters are {params}."
        )
    symbols = [sp.Symbol(name, **{signs.get(name, "real"): True}) for name in params]
    return sg.GradientModel(text, variables, symbols)
