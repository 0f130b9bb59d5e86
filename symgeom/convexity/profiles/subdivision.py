"""A rigorous lower bound on a function of one variable, by interval branch and bound."""

import heapq
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions import RECORDS
from symgeom.convexity.exact import is_finite, value_at
from symgeom.convexity.interval import HALF_LINE, LINE, Interval, enclose, encloser, iv, meet, span
from symgeom.convexity.profiles.tails import enclose_tail
from symgeom.convexity.profiles.taylor import near
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import T

_SPLITS, _WORK = 400, 20_000
"""The most boxes to bisect, and the most boxes times operations."""
_SPECIAL_COST = 50  # operations, for one special function
_TOLERANCE = 1e-9


class Enclosures(NamedTuple):
    """Enclosures of a function and of its slope on a box, and of its value at the centre."""

    values: Interval
    slopes: Interval
    centre: Interval


def estimate(h: sp.Expr, box: Interval, ends: tuple[sp.Expr, sp.Expr]) -> Enclosures:
    """Enclose an h that is analytic between the `ends`, on a box within them.

    The enclosures are direct, by the leading term on a tail, by a Taylor model near an end at which
    h is 0/0, and by the mean value theorem.
    """
    poles = _singular(h, ends)

    def on(f: sp.Expr, part: Interval, direct: Callable[[sp.Expr], Interval]) -> Interval:
        found = LINE
        with suppress(Unproved):
            found = direct(f)
        for place in poles:
            if (model := near(f, place)) and (step := part - enclose(place)) in model.reach:
                found = meet(found, model.on(step))
            elif found.delta == iv.inf and abs(step := part - enclose(place)).b < 0.25:
                side = 1 if place == ends[0] else -1
                found = meet(found, _on_tail(f.xreplace({T: place + side / T}), 1 / abs(step).b))
        return found

    on_box = encloser({T: box})
    values = on(h, box, on_box)
    if abs(box).a >= 4 and box.delta > 2:
        values = meet(values, _on_tail(h, box.a if box.a > 0 else box.b))
    if box.delta == iv.inf:
        return Enclosures(values, LINE, LINE)
    centre, slopes = on(h, box.mid, encloser({T: box.mid})), on(_slope(h), box, on_box)
    return Enclosures(meet(values, centre + slopes * (box - box.mid)), slopes, centre)


@lru_cache(maxsize=1024)
def _singular(h: sp.Expr, ends: tuple[sp.Expr, sp.Expr]) -> list[sp.Expr]:
    return [end for end in ends if end.is_finite and not is_finite(value_at(h, end))]


@lru_cache(maxsize=1024)
def _slope(h: sp.Expr) -> sp.Expr:
    return derivative(h, T)


def _on_tail(h: sp.Expr, end: Interval) -> Interval:
    """Enclose h beyond `end`, on the side away from 0."""
    edge = 2 ** (int(min(abs(end).a, iv.mpf(2**64))).bit_length() - 1)
    return _beyond(h, edge if end > 0 else -edge)


@lru_cache(maxsize=4096)
def _beyond(h: sp.Expr, edge: int) -> Interval:
    with suppress(Unproved):
        return enclose_tail(h if edge > 0 else h.xreplace({T: -T}), iv.mpf(abs(edge)))
    return LINE


def lower_bound(h: sp.Expr, start: sp.Expr, stop: sp.Expr, enough: float | None = None) -> Interval:
    """Return an interval around the infimum of an analytic h on (start, stop).

    The search ends early once the infimum is known to exceed `enough`, or not to.
    """
    if start == -sp.oo and stop == sp.oo and (period := _period(h)) is not None:
        start, stop = sp.S.Zero, period
    least, order = iv.inf, count()

    def entry(box: Interval) -> tuple[Interval, int, Interval]:
        nonlocal least
        values, slopes, centre = estimate(h, box, (start, stop))
        least = min(least, centre.b)
        if 0 not in slopes:
            with suppress(Unproved):
                end = enclose(h, {T: box.a if slopes.a > 0 else box.b})
                least, values = min(least, end.b), meet(values, end + HALF_LINE)
        return values.a, next(order), box

    heap = [entry(span(start, stop))]
    special = sum(1 for f in h.atoms(sp.Function) if f.func in RECORDS and RECORDS[f.func].turns)
    splits = min(_SPLITS, _WORK // (1 + sp.count_ops(h) + _SPECIAL_COST * special))
    for _ in range(splits if enough is None else splits // 4):
        low, _, box = heap[0]
        if enough is not None and (low > enough or least <= enough):
            break
        if least < iv.inf and (least - low).b <= _TOLERANCE * abs(least).a:
            break
        if (middle := _middle(box)) is None:
            break
        heapq.heapreplace(heap, entry(iv.mpf([box.a, middle])))
        heapq.heappush(heap, entry(iv.mpf([middle, box.b])))
    return iv.mpf([heap[0][0], max(least, heap[0][0])])


def _middle(box: Interval) -> Interval | None:
    """Return where to bisect a box, or None if it is too narrow or too far out."""
    if box.delta < iv.inf:
        return box.mid if box.delta > 2.0**-60 * abs(box).b else None
    if box.a < 0 < box.b:
        return iv.zero
    edge = abs(box).a
    if edge > 2**40:
        return None
    return (4 * max(edge, iv.one)).a * (1 if box.b > 0 else -1)


def _period(h: sp.Expr) -> sp.Expr | None:
    rates = [node.args[0].diff(T) for node in h.atoms(sp.sin, sp.cos) if node.has(T)]
    if not rates or not all((rate / rates[0]).is_Rational for rate in rates):
        return None
    multiple = sp.ilcm(1, *((rate / rates[0]).q for rate in rates))
    periodic = {node: sp.Dummy() for node in h.atoms(sp.sin, sp.cos)}
    if multiple > 16 or any(rate.has(T) for rate in rates) or h.xreplace(periodic).has(T):
        return None
    return 2 * sp.pi * multiple / abs(rates[0])
