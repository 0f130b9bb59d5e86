"""The values that variables take: sympy sets, read as intervals and runs of whole numbers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions

from symgeom.algebra.parser import as_expression
from symgeom.errors import InputError

MOST_CELLS = 1000


class Span(NamedTuple):
    """The values of one variable: an interval, or lo, lo + 1, ..., hi."""

    x: sp.Symbol
    lo: sp.Expr
    hi: sp.Expr
    discrete: bool = False


#: One span for each variable, outermost first. A support is a disjoint union of cells.
Cell = tuple[Span, ...]


def substituted(cell: Cell, symbol: sp.Symbol, value: sp.Expr) -> Cell:
    """Return a cell with a value for a symbol in its limits."""
    return tuple(s._replace(lo=s.lo.subs(symbol, value), hi=s.hi.subs(symbol, value)) for s in cell)


def mapped(cells: Iterable[Cell], change: Callable[[Any], Any]) -> list[Cell]:
    """Return cells with a change made to each variable and limit."""
    return [
        tuple(Span(change(x), change(lo), change(hi), discrete) for x, lo, hi, discrete in cell)
        for cell in cells
    ]


def parts_of(cells: Iterable[Cell]) -> sp.Tuple:
    """Return all the variables and limits."""
    return sp.Tuple(*(part for cell in cells for span in cell for part in span[:3]))


def as_sets(support: Any) -> list[Any]:
    """Return one set, or a sequence of them, as a list."""
    if isinstance(support, set | frozenset):
        raise InputError("a Python set has no order. Give a list of sets, or a sympy FiniteSet.")
    is_one = isinstance(support, sp.Set | range | str) or not isinstance(support, Iterable)
    return [support] if is_one else list(support)


def as_interval(value: Any, name: str) -> sp.Interval:
    """Return an interval whose ends are numbers, given one or its two ends."""
    given = value
    if _is_pair(value):
        ends = zip(value, (-sp.oo, sp.oo), strict=True)
        low, high = (far if end is None else as_expression(end) for end, far in ends)
        is_real = all(getattr(end, "is_extended_real", False) for end in (low, high))
        value = sp.Interval(low, high) if is_real else None
    if not isinstance(value, sp.Interval) or value.free_symbols:
        raise InputError(
            f"the {name} must be a sympy Interval or a pair (low, high) of numbers with "
            f"low < high, not {given}."
        )
    return value


def read_box(support: Any, variables: Sequence[sp.Symbol]) -> tuple[sp.Interval, ...]:
    """Return an interval for each variable, given one for all or one for each. None is the line."""
    if support is None:
        return (sp.S.Reals,) * len(variables)
    if _is_pair(support) or isinstance(support, sp.Interval):
        return (as_interval(support, "support"),) * len(variables)
    sides = support.sets if isinstance(support, sp.ProductSet) else as_sets(support)
    if len(sides) != len(variables):
        raise InputError(
            f"the support has {len(sides)} part(s), but the variables are {list(variables)}. Give "
            "one Interval for all of them, or one for each."
        )
    return tuple(
        sp.S.Reals if side is None else as_interval(side, f"support of {x}")
        for x, side in zip(variables, sides, strict=True)
    )


def _is_pair(value: Any) -> bool:
    """Say whether a value is two ends, of which None is an infinite one."""
    is_two = isinstance(value, tuple | list) and len(value) == 2
    return is_two and not any(isinstance(end, sp.Set | tuple | list) for end in value)


def assumes_too_much(x: sp.Symbol, cells: Sequence[Cell]) -> bool:
    """Say whether a variable has assumptions that fail somewhere on its support."""
    for _, lo, hi, discrete in (span for cell in cells for span in cell if span.x == x):
        step = sp.Dummy(integer=True, nonnegative=True) if discrete else sp.Dummy(positive=True)
        point = lo + step if lo.is_finite else sp.Dummy(real=True, integer=discrete or None)
        if not check_assumptions(lo if lo == hi else point, x):
            return True
    return False


def read_support(variables: Sequence[sp.Symbol], sets: Sequence[Any]) -> list[Cell]:
    """Return the cells of a support. A variable's set may depend on the variables before it."""
    if len(sets) == 1 and isinstance(sets[0], sp.ProductSet):
        sets = sets[0].sets
    if len(sets) != len(variables):
        raise InputError(
            f"there are {len(variables)} variable(s) and {len(sets)} set(s) in the support. Give "
            "one sympy set for each variable, such as Interval(0, oo)."
        )
    spans = [_spans(x, values) for x, values in zip(variables, sets, strict=True)]
    for i, own in enumerate(spans):
        if any(sp.Tuple(span.lo, span.hi).has(*variables[i:]) for span in own):
            raise InputError(
                f"the support of {variables[i]} depends on itself or on a later variable. Put a "
                "variable after those that its support depends on."
            )
    if sp.prod(map(len, spans)) > MOST_CELLS:
        raise InputError(f"the support has over {MOST_CELLS} separate pieces. Use a Range.")
    return list(itertools.product(*spans))


def _spans(x: sp.Symbol, values: Any) -> list[Span]:
    if isinstance(values, range):
        values = sp.Range(values.start, values.stop, values.step)
    if isinstance(values, sp.Interval):
        return [Span(x, values.start, values.end)]
    if isinstance(values, sp.Range) and values.step == 1:
        return [Span(x, values.start, values.stop - 1, True)]
    if values in (sp.S.Integers, sp.S.Naturals, sp.S.Naturals0):
        return [Span(x, values.inf, sp.oo, True)]
    if isinstance(values, (sp.FiniteSet, sp.Range)) and values.is_finite_set:
        points = list(itertools.islice(values, MOST_CELLS + 1))
        if points and all(isinstance(p, sp.Expr) and not p.is_infinite for p in points):
            if all(p.is_Integer for p in points) and max(points) - min(points) < len(points):
                return [Span(x, values.inf, values.sup, True)]
            return [Span(x, p, p, True) for p in points]
    if isinstance(values, sp.Union) and all(isinstance(v, sp.Interval) for v in values.args):
        return [span for part in values.args for span in _spans(x, part)]
    raise InputError(
        f"cannot use {values!r} as the support of {x}. Give a sympy set: Reals, an Interval or a "
        "union of them, Integers, Naturals, Naturals0, a Range or a FiniteSet."
    )
