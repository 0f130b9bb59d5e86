"""Read the verdict on a scoring method from the series of its step.

A step takes u to u·(1 + Δu/u). So |u| grows if Δu/u < −2, shrinks by a fixed factor if Δu/u tends
to a limit between −2 and 0, and shrinks more slowly if it tends to 0, or to −2 from above.
"""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.asymptotics.results import DIVERGES, LINEAR, SLOWER, UNDECIDED
from symgeom.series.monomials import ONE, Monomial, Y
from symgeom.series.signs import (
    Region,
    linear_roots,
    relation,
    sign,
    undecided_factor,
    with_opaque,
)

Case = tuple[str, Boolean]
Steps = Callable[[int], list[tuple[Monomial, sp.Expr]]]
AtValue = Callable[[sp.Symbol, sp.Expr], dict[str, Boolean]]


def cases(steps: Steps, region: Region, at_value: AtValue) -> dict[str, Boolean]:
    """Return the condition for each outcome.

    Parameters
    ----------
    steps : callable
        Gives that many terms of Δu, with the user's symbols in their coefficients.
    at_value : callable
        Gives the cases of the model in which one constant has a value. It settles the borders.
    """

    def split(value: sp.Expr, outcomes: dict[int, str]) -> Iterator[Case]:
        if (known := sign(region.enter(value))) is not None:
            yield outcomes.get(known, UNDECIDED), sp.true
            return
        yield from ((outcomes[side], relation(value, side)) for side in (1, -1))
        if roots := linear_roots(undecided_factor(value)):
            symbol, root, _ = roots[0]
            for outcome, when in at_value(symbol, root).items():
                yield outcome, sp.Eq(symbol, root) & when
        else:
            yield UNDECIDED, relation(value, 0)

    def from_limit(limit: sp.Expr) -> Iterator[Case]:
        if with_opaque(sp.simplify, limit + 2) != 0:
            return split(limit + 2, {1: LINEAR, -1: DIVERGES})
        if later := steps(2)[1:]:
            return split(later[0][1], {1: SLOWER, -1: DIVERGES})
        return iter([(UNDECIDED, sp.true)])

    m, c = steps(1)[0]
    if m / Y == ONE:
        found = from_limit(c)
    else:
        found = split(region.leave((m / Y).logarithm[0][1]), {1: DIVERGES, -1: SLOWER})
    merged: dict[str, Boolean] = {}
    for outcome, when in found:
        merged[outcome] = merged.get(outcome, sp.false) | when
    return {outcome: _joined(when) for outcome, when in merged.items() if when != sp.false}


def _joined(condition: Boolean) -> Boolean:
    """Write (a < b) | (a = b) as a ≤ b."""
    if isinstance(condition, sp.Or) and len(condition.args) == 2:
        for strict, equal in (condition.args, condition.args[::-1]):
            if isinstance(strict, sp.Lt | sp.Gt) and equal == sp.Eq(*strict.args):
                return strict.weak
    return condition
