"""The numeric evidence on an order: the ratio of the two formulas, on the way to the point."""

from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp

from symgeom.algebra.vocabulary import digits
from symgeom.precise.ball_arithmetic import Imprecise, Undefined
from symgeom.verification.claims.claim import Claim, Relation
from symgeom.verification.claims.typed import quotient
from symgeom.verification.evidence.approaches import is_settled
from symgeom.verification.evidence.evaluator import PointEvaluator
from symgeom.verification.evidence.findings import Status
from symgeom.verification.evidence.points import Point, functions_of
from symgeom.verification.orders.comparisons import Approach, Comparison

# The distances from the point, as powers of ½. A later ladder serves where one is out of reach.
_LADDERS = ((24, 48, 96), (3, 6, 10), (1, 3, 5))
_NEGLIGIBLE = mpmath.mpf(2) ** -200
_WAVES = (sp.sin, sp.cos, sp.floor, sp.ceiling)


def by_values(
    comparison: Comparison, approach: Approach, where: Any, point: Point, has_series: bool
) -> tuple[Status, str]:
    """Follow the ratio of the rest to its bound, as typed, at three distances from the point.

    A slow trend, as that of a logarithm, counts only where the series have decided.
    """
    functions = functions_of(point)
    rows = tuple((Relation(part, sp.S.Zero),) for part in comparison.parts)
    *sides, where = Claim(rows, where, is_typed=True).substitute(functions).parts
    comparison = comparison.with_parts(sides[::2])
    numbers = {s: value for s, value in point.items() if s not in functions}
    start = int(4 * max(map(digits, sp.Tuple(*sides, where).atoms(sp.Rational))))
    is_wavy = comparison.parts.has(*_WAVES, sp.tan) or approach.x.is_integer
    for ladder in _LADDERS:
        try:
            rungs = [  # the last rung goes first, as it is the likeliest to be out of reach
                [_ratios(comparison, approach, where, numbers, y) for y in _near(bits, is_wavy)]
                for bits in (b + start * (ladder is _LADDERS[0]) for b in ladder[::-1])
            ][::-1]
        except Undefined:
            return Status.NOT_CLAIMED, ""
        except Imprecise:
            continue
        trends = []
        for k, (size, is_small) in enumerate(comparison.bounds):
            values = [[ratios[k] for ratios in rung] for rung in rungs]
            is_clear = has_series or ladder is _LADDERS[0]
            status = _trend(values, is_small, has_series) if is_clear else Status.UNKNOWN
            if status is Status.HOLDS and not has_series:
                ratio, side = quotient(comparison.rest, size), "+" if approach.side > 0 else "-"
                limit = sp.Limit(ratio, approach.x, approach.point, side)
                status = status if is_settled(limit, numbers) else Status.UNKNOWN
            shown = ", ".join(mpmath.nstr(max(rung), 3) for rung in values)
            trends.append((status, f"the ratio of the remainder to its order goes {shown}"))
        return max(trends, key=lambda trend: trend[0].value)
    return Status.UNKNOWN, ""


def _near(bits: int, is_wavy: Any) -> list[int]:
    return [2**bits + step for step in ((0, 1, 2, 3) if is_wavy else (0,))]


def _ratios(comparison: Comparison, approach: Approach, where: Any, point: Point, y: int) -> Any:
    """Return |rest|/|bound| for each bound, with as many digits as the cancellation takes."""
    is_costly = comparison.parts.has(sp.Integral, sp.Limit)
    # A fraction keeps a periodic formula from looking constant.
    place = approach.at(sp.Integer(y) * (1 if approach.x.is_integer else sp.Rational(1013, 1009)))
    for bits in (110,) if is_costly else (500, 2500, 8000):
        scope = PointEvaluator(point, bits)
        scope.values[approach.x], ctx = scope.value(place), scope.ctx
        try:
            if not scope.holds(where):
                raise Undefined
            rest, *sizes = (scope.ball(scope.value(part)) for part in comparison.parts)
        except Imprecise:
            continue
        if scope.left_reals and not comparison.parts.has(sp.I):
            raise Undefined
        if any(size.radius * 1000 > abs(size.mid) for size in sizes):
            continue
        if rest.radius * 10**8 <= abs(rest.mid):
            return [abs(rest.mid / b.mid) if b.mid else ctx.inf if rest.mid else 0 for b in sizes]
        if all(abs(rest.mid) + rest.radius < _NEGLIGIBLE * abs(size.mid) for size in sizes):
            return [0] * len(sizes)
    raise Imprecise


def _trend(rungs: list[list[Any]], is_small: bool, has_series: bool) -> Status:
    tops = [max(rung) for rung in rungs]
    if not tops[-1] or mpmath.isinf(tops[-1]):
        return Status.FAILS if tops[-1] else Status.HOLDS
    first, last = (mpmath.log(b / a, 2) if a else mpmath.inf for a, b in pairwise(tops))
    is_steady = min(rungs[-1]) > 0.9 * tops[-1]
    least = 0.15 if has_series and is_steady else 4
    if last < -least and (has_series or first < -least):
        return Status.HOLDS
    if last > least and (has_series or first > least):
        return Status.FAILS
    if not (has_series or (is_steady and abs(last) < 1e-5)):
        return Status.UNKNOWN
    return Status.FAILS if is_small else Status.HOLDS
