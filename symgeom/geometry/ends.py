"""The ends of a support that move with the parameters."""

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.breakpoints import branch, is_linear, kinks
from symgeom.algebra.support import Cell, Span
from symgeom.geometry.density import log_derivative


def with_ends(
    formula: sp.Expr, cells: list[Cell], params: Iterable[sp.Symbol], facts: Facts
) -> tuple[sp.Expr, list[Cell]]:
    """Turn each branch on which a density in one variable is 0 into an end of its support.

    Which end it is may depend on a sign, as that of ξ does in 1 + ξz > 0.
    """
    (x, lo, hi, discrete), *others = (span for cell in cells for span in cell)
    params = tuple(params)
    for node, switch in () if others or discrete else kinks(formula):
        sides = {sign: formula.xreplace({node: branch(node, sign)}) for sign in (1, -1)}
        kept = [sign for sign, f in sides.items() if f != 0]
        if len(kept) == 1 and switch.has(*params) and is_linear(switch, x):
            slope = kept[0] * switch.diff(x)
            root, sign = -switch.xreplace({x: 0}) / switch.diff(x), facts.sign(slope)
            rises = slope > 0 if sign is None else sign > 0
            lo = sp.Piecewise((sp.Max(lo, sp.expand(root)), rises), (lo, True))
            hi = sp.Piecewise((hi, rises), (sp.Min(hi, sp.expand(root)), True))
            formula, cells = sides[kept[0]], [(Span(x, lo, hi),)]
    return formula, cells


def moving_ends(
    cells: Sequence[Cell], params: Sequence[sp.Symbol]
) -> Iterator[tuple[Cell, sp.Symbol, sp.Expr, int]]:
    """Yield the cell, the variable, the end, and the side of it on which the support lies."""
    for cell in cells:
        for x, lo, hi, _ in cell:
            yield from (
                (cell, x, end, side) for end, side in ((lo, 1), (hi, -1)) if end.has(*params)
            )


def vanishing_order(
    formula: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, facts: Facts
) -> sp.Expr | None:
    """Return the k with p ~ t^k at a distance t from an end, if it is finite and plain to see."""
    if end.has(sp.Piecewise, sp.Max, sp.Min):
        return None
    t = sp.Dummy(positive=True)
    shifted = formula.xreplace({x: end + side * t})
    shifted = shifted.replace(lambda e: e.is_Add and e.is_polynomial(t), sp.factor)
    order = sp.expand_mul(t * log_derivative(shifted, t))
    powers = {p for p in order.atoms(sp.Pow) if p.base.xreplace({t: 0}) == 0}
    values = {p: sp.S.Zero if facts.sign(p.exp) == 1 else sp.nan for p in powers}
    order = order.xreplace(values | {t: sp.S.Zero})
    return None if order.has(sp.nan, sp.zoo, sp.oo, -sp.oo, x) else sp.cancel(order)


def contains(cells: Sequence[Cell], other: dict[sp.Symbol, sp.Symbol]) -> sp.Basic:
    """Return the condition that the support at `other` parameters contains the support."""
    gaps = ((end.xreplace(other), end, side) for _, _, end, side in moving_ends(cells, list(other)))
    return sp.And(*((sp.Le if side > 0 else sp.Ge)(a, b, evaluate=False) for a, b, side in gaps))
