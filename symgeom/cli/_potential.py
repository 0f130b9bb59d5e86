"""The options with which several commands declare a potential."""

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from symgeom.errors import InputError

if TYPE_CHECKING:
    import sympy as sp

    from symgeom.gradient.model import GradientModel
    from symgeom.gradient.reference import Reference

_NEED_POTENTIAL = ("vars", "arrays", "bind", "given", "support", "positive", "nonnegative")
_ON = r"\s+on\s+(?=[^`]*(?:`[^`]*`[^`]*)*$)"  # outside a name in backticks
_ITEM = re.compile(r"(?:[^,\[]|\[(?:[^\[\]]|\[[^\[\]]*\])*\]?)+")  # with no comma outside brackets
_EXAMPLES = '"exp(-y)/(1 + exp(-y))^2" for the logistic, or "1 on 0 < y < 1" for the uniform'


def add_options(parser: argparse.ArgumentParser, values_help: str) -> None:
    """Add --vars, --given, --at and the assumptions."""
    parser.add_argument(
        "--vars",
        metavar="NAMES",
        help="the variables, in order (default: those of x, y, z, x1, x2, ... that appear)",
    )
    parser.add_argument("--given", metavar="NAMES", action="append", help="the covariates")
    parser.add_argument("--at", metavar="NAME=VALUE", action="append", help=values_help)
    add_assumptions(parser)


def add_assumptions(parser: argparse.ArgumentParser) -> None:
    """Add --arrays, --bind, --support, --reference, the signs and --assume-convex."""
    parser.add_argument(
        "--arrays",
        metavar="SHAPES",
        action="append",
        help='the shapes of the names that are arrays, as in "x[n] w[K,n] b[K]"',
    )
    parser.add_argument(
        "--bind",
        metavar="NAME=VALUE",
        action="append",
        help="sizes or parameters to fix, as in n=10,c=2. An array is [1,2,3], or @FILE for a "
        ".npy file or comma-separated numbers",
    )
    parser.add_argument(
        "--support",
        metavar="RANGE",
        action="append",
        help='where a variable lies, as in "x > 0" or "0 <= x <= 1"; or "0,oo" for all of them',
    )
    parser.add_argument(
        "--reference",
        metavar="DENSITY",
        action="append",
        help="a density in one variable, in place of the standard normal: once for all the "
        "variables, or once for each, in their order or written in their names. It may "
        'end with its support, as in "exp(-y) on y > 0"',
    )
    for sign in ("positive", "nonnegative"):
        parser.add_argument(
            f"--{sign}", metavar="NAMES", action="append", help=f"{sign} parameters or covariates"
        )
    add_assume_convex(parser)


def add_assume_convex(parser: argparse.ArgumentParser) -> None:
    """Add --assume-convex."""
    parser.add_argument(
        "--assume-convex", action="store_true", help="allow values neither proved nor refuted"
    )


def split_names(lists: Sequence[str] | None) -> list[str]:
    """Return the names in comma-separated lists."""
    return [name.strip() for text in lists or () for name in _ITEM.findall(text) if name.strip()]


def given_values(lists: list[str] | None, option: str = "--at") -> dict[str, Any]:
    """Return the values in lists of NAME=VALUE, by name."""
    from symgeom.algebra.parser import parse

    values = {}
    for name, _, value in (map(str.strip, item.partition("=")) for item in split_names(lists)):
        if not value:
            raise InputError(f"{option} takes NAME=VALUE with a decimal point, but got {name!r}.")
        if name in values:
            raise InputError(f"{option} names {name} twice. Give it one value.")
        values[name] = _array_in(value[1:]) if value.startswith("@") else parse(value)
    return values


def _array_in(path: str) -> Any:
    import numpy as np

    try:
        return np.load(path) if path.endswith(".npy") else np.loadtxt(path, delimiter=",", ndmin=2)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not an array of numbers ({error}). Check the file.") from None


def declared_arrays(args: argparse.Namespace) -> "dict[str, sp.IndexedBase]":
    """Return the arrays by name, from --arrays and from shapes in --vars or --given."""
    from symgeom.algebra.shapes import declarations, has_shape

    named = [] if "table" in args else split_names([args.vars or "", *(args.given or ())])
    arrays = declarations(" ".join([*(args.arrays or ()), *filter(has_shape, named)]))
    for name in (item for item in arrays if isinstance(item, str)):
        raise InputError(f"--arrays gives no shape for {name}. Write it as in {name}[n].")
    return {base.name: base for base in arrays if not isinstance(base, str)}


def names_of(text: str, arrays: "dict[str, sp.IndexedBase]", known: Sequence[str]) -> list[str]:
    """Return the names of a potential in order, without its sizes and its indices."""
    import sympy as sp

    from symgeom.algebra.parser import names_in, parse
    from symgeom.algebra.shapes import sizes_of

    if not arrays:
        return names_in(text, known)
    symbols = [*arrays.values(), *(name for name in known if name not in arrays)]
    psi = parse(text, symbols)
    ends = sp.Tuple(*(limit for total in psi.atoms(sp.Sum) for limit in total.limits)).free_symbols
    free = {str(s) for s in psi.free_symbols - ends - set(sizes_of(arrays.values()))}
    return list(dict.fromkeys(n for n in [*names_in(text, symbols), *arrays] if n in free))


def declared_model(
    text: str | None,
    args: argparse.Namespace,
    variables: Sequence[str] | None = None,
    covariates: Sequence[str] | None = None,
) -> "GradientModel":
    """Return the model of `text`, or the arctan model. Its other names are the parameters."""
    import sympy as sp

    import symgeom as sg

    if text is None:
        for option in filter(vars(args).get, _NEED_POTENTIAL):
            raise InputError(f"--{option} applies only with a potential.")
        model = sg.models.arctan()
        reference = _references(args.reference, [x.name for x in model.variables])
        return sg.GradientModel(model.psi, model.variables, model.params, reference=reference)
    signs = {n: sign for sign in ("nonnegative", "positive") for n in split_names(vars(args)[sign])}
    if variables is None and args.vars:
        variables = _stems([args.vars])
    covariates = _stems(args.given) if covariates is None else covariates
    arrays = declared_arrays(args)
    names = names_of(text, arrays, [*(variables or ()), *covariates, *signs])
    if unused := [name for name in covariates if name not in names]:
        raise InputError(f"--given names {', '.join(unused)}, which the potential does not hold.")
    names = [name for name in names if name not in covariates]
    if variables is None:
        usual = (name for name in names if re.fullmatch(r"[xyz]|x_?[0-9]+|x_\{[0-9]+\}", name))
        variables = sorted(usual, key=lambda name: (name[0], len(name), name))
    if not variables:
        raise InputError("the potential holds none of x, y, z, x1, x2, ... Name them with --vars.")
    params = [name for name in names if name not in variables]
    if strangers := sorted(signs.keys() - {*params, *covariates}):
        raise InputError(
            f"{', '.join(strangers)} is given a sign, but the parameters are {params}."
        )

    def symbol(name: str) -> sp.Symbol | sp.IndexedBase:
        scalar = sp.Symbol(name, **{signs.get(name, "real"): True})
        return sp.IndexedBase(scalar, shape=arrays[name].shape) if name in arrays else scalar

    x, u, z = (list(map(symbol, group)) for group in (variables, params, covariates))
    reference = _references(args.reference, variables)
    support = _support(args.support or [], variables)
    model = sg.GradientModel(text, x, u, reference=reference, support=support, covariates=z)
    return model.bind(given_values(args.bind, "--bind")) if args.bind else model


def _stems(lists: Sequence[str] | None) -> list[str]:
    """Return names without their shapes."""
    return [name.partition("[")[0].strip() for name in split_names(lists)]


def _support(texts: Sequence[str], variables: Sequence[str]) -> "list[sp.Interval]":
    """Return an interval for each variable, given inequalities or two ends for all."""
    import sympy as sp

    from symgeom.algebra.signature import Signature
    from symgeom.algebra.support import as_interval

    signature = Signature.read(variables, (), ())
    sides = dict.fromkeys(signature.variables, sp.S.Reals)
    for text in texts:
        if ends := re.fullmatch(r"\s*([(\[]?)([^<>,]+),([^<>,]+?)([)\]]?)\s*", text):
            side = as_interval([signature.expression(end) for end in ends.group(2, 3)], "support")
            side = sp.Interval(side.start, side.end, ends[1] == "(", ends[4] == ")")
            sides = {x: known & side for x, known in sides.items()}
            continue
        for bound in sp.And.make_args(signature.expression(text)):
            x = next((x for x in bound.args if x in sides), None)
            if not (isinstance(bound, sp.Lt | sp.Le | sp.Gt | sp.Ge) and bound.free_symbols == {x}):
                raise InputError(
                    f"the support {text!r} does not bound one of {', '.join(variables)} by "
                    'numbers. Write it as "x > 0", "0 <= x <= 1" or "0,oo".'
                )
            sides[x] &= bound.as_set()
    return list(sides.values())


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
        density, *ranges = re.split(_ON, text)
        bounded = (names_in(part, variables) for part in ranges if re.search("[<>]", part))
        names = names_in(density, variables) or next(bounded, ["y"] * bool(ranges))
        if not names or (names == [density.strip()] and not ranges):
            raise InputError(f"this is no density. Write its formula, such as {_EXAMPLES}.")
        if len(names) > 1:
            raise InputError(
                f"it holds {', '.join(names)}, but a reference has one variable and no "
                "parameters. Put numbers in place of the other names."
            )
        return Reference(density, names, *_support(ranges, names))
    except InputError as error:
        raise InputError(f"in --reference {text.strip()!r}, {error}") from None
