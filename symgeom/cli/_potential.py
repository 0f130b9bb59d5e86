"""The options with which several commands declare a potential."""

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from symgeom.errors import InputError

if TYPE_CHECKING:
    from symgeom.gradient.model import GradientModel
    from symgeom.gradient.reference import Reference

_EXAMPLES = '"exp(-y)/(1 + exp(-y))^2" for the logistic, or "1/(pi*(1 + y^2))" for Cauchy\'s'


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
    """Add --reference, --positive, --nonnegative and --assume-convex."""
    parser.add_argument(
        "--reference",
        metavar="DENSITY",
        action="append",
        help="a density in one variable, in place of the standard normal: once for all the "
        "variables, or once for each, in their order or written in their names",
    )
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
    from symgeom.algebra.parser import parse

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
    from symgeom.algebra.parser import names_in

    if text is None:
        if args.vars or args.positive or args.nonnegative:
            raise InputError("--vars, --positive and --nonnegative apply only with a potential.")
        model = sg.models.arctan()
        reference = _references(args.reference, [x.name for x in model.variables])
        return sg.GradientModel(model.psi, model.variables, model.params, reference=reference)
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
    reference = _references(args.reference, variables)
    return sg.GradientModel(text, variables, symbols, reference=reference)


def _references(
    texts: list[str] | None, variables: Sequence[str]
) -> "Reference | list[Reference] | None":
    """Return what --reference gives, in the order of the variables."""
    if not texts:
        return None
    if len(texts) not in (1, len(variables)):
        raise InputError(
            f"--reference is given {len(texts)} times, but the variables are "
            f"{', '.join(variables)}. Give it once for all, or once for each."
        )
    built = {text: _reference(text, variables) for text in dict.fromkeys(texts)}
    if len(texts) == 1:
        return built[texts[0]]
    by_name = {reference.variable.name: reference for reference in built.values()}
    if by_name.keys() == set(variables):
        return [by_name[name] for name in variables]
    return [built[text] for text in texts]


def _reference(text: str, variables: Sequence[str]) -> "Reference":
    from symgeom.algebra.parser import names_in
    from symgeom.gradient.reference import Reference

    try:
        names = names_in(text, variables)
        if names == [text.strip()] or not names:
            raise InputError(f"this is no density. Write its formula, such as {_EXAMPLES}.")
        if len(names) > 1:
            raise InputError(
                f"it holds {', '.join(names)}, but a reference has one variable and no "
                "parameters. Put numbers in place of the other names."
            )
        return Reference(text, names)
    except InputError as error:
        raise InputError(f"in --reference {text.strip()!r}, {error}") from None
