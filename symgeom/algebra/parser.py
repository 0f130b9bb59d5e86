"""Read a formula from text, with a precedence parser. No text is ever run as code."""

import numbers
import re
from itertools import pairwise
from typing import Any

import sympy as sp

from symgeom.algebra.cursor import NAMES, Declared
from symgeom.algebra.grammar import Parser
from symgeom.algebra.matrix_functions import OfMatrix
from symgeom.algebra.shapes import array, split_subscript
from symgeom.algebra.statistics import MOMENTS
from symgeom.algebra.timelimit import within
from symgeom.algebra.vocabulary import CONSTANTS
from symgeom.errors import InputError, TimeLimitError

MAX_SECONDS = 120


def parse(
    text: str, symbols: Declared = (), *, exact: bool = False, functions: bool = False
) -> Any:
    """Return the sympy object that a formula stands for.

    Parameters
    ----------
    text : str
        The formula. Powers are ``^`` or ``**``; any name can be quoted in backticks.
    symbols : str, or iterable of Symbol, IndexedBase or str
        Declared names, which win over functions and constants. Other names become real symbols.
        One string with shapes, such as ``"A[n,n] x[n]"``, declares arrays.
    exact : bool
        Read 0.1 as 1/10. By default it is the nearest double.
    functions : bool
        Read a short unknown name before a bracket, as in ``f(x)``, as an arbitrary function,
        and allow a rank, an eigenvalue, a singular value or a norm with an order.

    Returns
    -------
    Expr, ImmutableMatrix or Boolean

    Raises
    ------
    InputError
        With the position, for text that is not a formula or is past a limit.

    Examples
    --------
    >>> parse("gamma*x^2/2 + softplus(x)")
    gamma*x**2/2 + log(exp(x) + 1)
    >>> parse("petal width^2 - 0.1", ["petal width"], exact=True)
    petal width**2 - 1/10
    """
    parser = Parser(text, symbols, exact, functions)
    try:
        formula = within(MAX_SECONDS, lambda: _with_bound_subscripts(parser))
    except TimeLimitError:
        raise parser.error(f"reading is past the limit of {MAX_SECONDS} s. Simplify it") from None
    except RecursionError:
        raise parser.error("the nesting is past sympy's limit. Flatten the formula") from None
    if not functions and (found := list(sp.ordered(formula.atoms(OfMatrix)))):
        raise InputError(f"only verify can compute {found[0]}. Write it as a formula in entries.")
    return formula


def names_in(text: str, symbols: Declared = ()) -> list[str]:
    """Return the names that are neither functions nor constants, in order of first appearance.

    Examples
    --------
    >>> names_in("gamma*y^2 + gamma(pi*x)")
    ['gamma', 'y', 'x']
    """
    parser = Parser(text, symbols, False, False)
    found = (
        token.text
        for token, following in pairwise(parser.tokens)
        if token.kind in NAMES
        and (
            token.kind != "name"
            or token.text in parser.declared
            or not (
                following.kind == "("
                or token.text in CONSTANTS
                or (following.kind == "[" and token.text in MOMENTS)
            )
        )
    )
    return list(dict.fromkeys(found))


def as_expression(value: Any, symbols: Declared = ()) -> Any:
    """Return text, a number or a sympy object as a sympy object. Text goes through `parse`.

    Examples
    --------
    >>> as_expression("x^2"), as_expression(3)
    (x**2, 3)
    """
    if isinstance(value, str):
        return parse(value, symbols)
    if isinstance(value, sp.Basic | sp.MatrixBase | sp.NDimArray):
        return value
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return sp.Float(float(value))
    raise InputError(
        f"expected a formula, got {type(value).__name__}. "
        "Give text, a sympy expression or a real number."
    )


def _with_bound_subscripts(parser: Parser) -> Any:
    """Read the formula, and read it again if a sum binds a subscript, which makes an array."""
    formula = parser.formula()
    if not any(token.text.lower() in ("sum", "product") for token in parser.tokens):
        return formula
    bound = {str(x) for node in formula.atoms(sp.Sum, sp.Product) for x in node.variables}
    declared = len(parser.subscripted)
    for name in parser.names - parser.declared.keys() - bound:
        stem, indices = split_subscript(name, parser.names) or ("", [])
        if bound.intersection(re.findall(r"[^\W\d]\w*", " ".join(indices))):
            is_taken = stem in parser.names and stem not in parser.indexed
            parser.subscripted.setdefault(stem, array(stem + "_" * is_taken))
    return parser.formula() if len(parser.subscripted) > declared else formula
