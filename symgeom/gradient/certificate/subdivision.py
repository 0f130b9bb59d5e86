"""A rigorous lower bound on a function of one variable, by interval branch and bound."""

import heapq
from contextlib import suppress
from itertools import count

import sympy as sp

from symgeom.gradient.certificate.interval import LINE, Interval, Unproved, enclose, iv, meet, span
from symgeom.gradient.certificate.tails import enclose_tail
from symgeom.gradient.split import T
from symgeom.symbolic.derivatives import derivative

_SPLITS = 400
_TOLERANCE = 1e-9


def lower_bound(h: sp.Expr, start: sp.Expr, stop: sp.Expr, enough: float | None = None) -> Interval:
    """Return an interval around the infimum of an analytic h on (start, stop).

    The search ends early once the infimum is known to exceed `enough`, or not to.
    """
    if start == -sp.oo and stop == sp.oo and (period := _period(h)) is not None:
        start, stop = sp.S.Zero, period
    slope, mirrored, order = derivative(h, T), h.xreplace({T: -T}), count()
    least = iv.inf

    def entry(box: Interval) -> tuple[Interval, int, Interval]:
        nonlocal least
        values = LINE
        with suppress(Unproved):
            values = enclose(h, {T: box})
        with suppress(Unproved):
            if box.b == iv.inf and box.a > 2:
                values = meet(values, enclose_tail(h, box.a))
            elif box.a == -iv.inf and box.b < -2:
                values = meet(values, enclose_tail(mirrored, -box.b))
            elif box.delta < iv.inf:
                slopes = enclose(slope, {T: box})
                anchor = box.a if slopes.a >= 0 else box.b if slopes.b <= 0 else box.mid
                value = enclose(h, {T: anchor})
                least = min(least, value.b)
                values = meet(values, value + slopes * (box - anchor))
        return values.a, next(order), box

    heap = [entry(span(start, stop))]
    for _ in range(_SPLITS):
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
    """Return where to cut a box, or None if cutting has stopped being of use."""
    if box.delta < iv.inf:
        return box.mid if box.delta > 2.0**-60 * abs(box).b else None
    if box.a < 0 < box.b:
        return iv.zero
    near = abs(box).a
    if near > 2**40:
        return None
    return (4 * max(near, iv.one)).a * (1 if box.b > 0 else -1)


def _period(h: sp.Expr) -> sp.Expr | None:
    rates = [wave.args[0].diff(T) for wave in h.atoms(sp.sin, sp.cos) if wave.has(T)]
    if not rates or not all((rate / rates[0]).is_Rational for rate in rates):
        return None
    multiple = sp.ilcm(1, *((rate / rates[0]).q for rate in rates))
    waves = {wave: sp.Dummy() for wave in h.atoms(sp.sin, sp.cos)}
    if multiple > 16 or rates[0].has(T) or h.xreplace(waves).has(T):
        return None
    return 2 * sp.pi * multiple / abs(rates[0])
