"""Double-exponential quadrature and summation in mpmath, with an error that is checked.

An integrand maps a point to its value and its size. The size is the absolute value, or the integral
of that for an inner integral, and errors are measured against its total.
"""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from symgeom.precise.context import mp

#: (point, whether it is too near an end for doubles) -> (value, size)
Integrand = Callable[[Any, bool], tuple[Any, Any]]

_LEVELS, _MOST_SPLITS, _MOST_TERMS = 7, 40, 2**17
_STEPS, _LEAST_REACH, _MOST_REACH = 2**_LEVELS, 6, 16  # a reach counts half units of t


class Failure(Exception):
    """The tolerance was missed. The message says how."""


class Undefined(Failure):
    """The integrand has no value at a point."""


class Accuracy(NamedTuple):
    """The relative error to try for, the one to accept, and an absolute error that is nothing."""

    aim: float
    tolerance: float
    floor: float


class _Piece(NamedTuple):
    error: Any
    value: Any
    size: Any
    lo: Any
    hi: Any


def integral(
    f: Integrand, lo: Any, hi: Any, marks: list[Any], accuracy: Accuracy
) -> tuple[Any, Any]:
    """Return the integrals of the value and the size, split at the marks and the peaks."""
    if lo >= hi:
        value, size = integral(f, hi, lo, marks, accuracy) if lo > hi else (0, 0)
        return -value, size
    cuts = [lo, *_distinct([p for p in marks if lo < p < hi]), hi]
    if all(map(mp.isinf, cuts)):
        cuts.insert(1, mp.mpf(0))
    peaks = [p for a, b in itertools.pairwise(cuts) for p in _peaks(f, a, b)]
    pieces = [
        _piece(f, a, b, (lo, hi), accuracy) for a, b in itertools.pairwise(sorted(cuts + peaks))
    ]
    for _ in range(_MOST_SPLITS):
        error, value, size = (mp.fsum(piece[i] for piece in pieces) for i in range(3))
        if error <= accuracy.tolerance * size + accuracy.floor:
            return value, size
        pieces.sort()
        a, b = pieces.pop()[3:]
        cut = a + 1 + abs(a) if b == mp.inf else b - 1 - abs(b) if a == -mp.inf else (a + b) / 2
        pieces += [_piece(f, *ends, (lo, hi), accuracy) for ends in ((a, cut), (cut, b))]
    raise Failure(f"the error is still {mp.nstr(error / size, 2)}")


def _distinct(points: list[Any]) -> list[Any]:
    points = sorted(points)
    return points[:1] + [b for a, b in itertools.pairwise(points) if b - a > abs(b) * mp.eps * 1e3]


def _peaks(f: Integrand, lo: Any, hi: Any, whole: bool = False) -> list[Any]:
    """Return the maxima of the size that are narrow for their distance from the nearest end."""

    def size(point: Any) -> Any:
        try:
            return f(mp.nint(point) if whole else point, False)[1]
        except Undefined:
            return 0

    if mp.isfinite(hi - lo) and not whole:
        grid = [lo + (hi - lo) / (1 + mp.mpf(4) ** -j) for j in range(-12, 13)]
    else:
        offsets = [mp.mpf(4) ** j for j in range(0 if whole else -12, 16)]
        grid = (
            [lo + d for d in offsets if lo + d < hi]
            if lo > -mp.inf
            else [hi - d for d in offsets[::-1]]
        )
    sizes, peaks = list(map(size, grid)), []
    for i in range(1, len(grid) - 1):
        (a, c, b), (left, top, right) = grid[i - 1 : i + 2], sizes[i - 1 : i + 2]
        if (
            left < top >= right
            and top > max(sizes) * 1e-30 * whole
            and min(left, right) < top / 1e6
        ):
            for _ in range(80):  # narrow the bracket until its ends are as high as its middle
                if min(left, right) > top / 2:
                    break
                probe = (a + c) / 2 if c - a > b - c else (c + b) / 2
                points = sorted([(a, left), (c, top), (b, right), (probe, size(probe))])
                start = 0 if points[1][1] >= points[2][1] else 1
                (a, left), (c, top), (b, right) = points[start : start + 3]
            if whole or (b - a) * 4 < min(c - lo, hi - c):
                peaks.append(c)
    return peaks


@cache
def _node(step: int, finite: bool, prec: int) -> tuple[Any, Any]:
    """Return the distance from the nearer end, and the weight, at t = step/_STEPS."""
    t = mp.mpf(step) / _STEPS
    if not finite:
        offset = mp.exp(mp.pi / 2 * mp.sinh(t))
        return offset, offset * mp.pi / 2 * mp.cosh(t)
    offset = 1 / (1 + mp.exp(mp.pi * abs(mp.sinh(t))))
    return offset, offset * (1 - offset) * mp.pi * mp.cosh(t)


def _piece(
    f: Integrand,
    lo: Any,
    hi: Any,
    ends: tuple[Any, Any],
    accuracy: Accuracy,
    scales: tuple[Any, ...] = (1,),
) -> _Piece:
    """Apply the tanh-sinh or exp-sinh rule, halving its step until two results agree."""
    finite = mp.isfinite(hi - lo)
    width = hi - lo if finite else scales[-1]

    @cache
    def term(step: int) -> tuple[Any, Any]:
        offset, weight = map(mp.convert, _node(step, finite, mp.prec))
        end, offset = (
            (hi, -offset * width)
            if (step > 0 if finite else lo == -mp.inf)
            else (lo, offset * width)
        )
        lost = mp.mag(end or width) - mp.mag(offset)
        if lost > 20:  # or else 1 - x near 1, or 1 - exp(-x) near 0, would have no digits left
            with mp.extraprec(lost):
                value, size = f(end + offset, bool(end) and end in ends)
        else:
            value, size = f(end + offset, False)
        weight *= width
        return value * weight, size * weight

    half = _STEPS // 2
    largest = max(term(half * i)[1] for i in range(-_LEAST_REACH, _LEAST_REACH + 1))
    reach = []
    for side in (-half, half):
        i = _LEAST_REACH
        while (size := term(side * i)[1]) > min(
            largest * accuracy.aim / 1e3, term(side * (i - 1))[1]
        ) + accuracy.floor:
            largest, i = max(largest, size), i + 1
            if i > _MOST_REACH:
                raise Failure("it does not fall off fast enough at an end")
        reach.append(side * i)
    steps = range(reach[0], reach[1] + 1, half)
    heaviest = max(steps, key=lambda s: (term(s)[1], -abs(s)))
    if not finite and abs(heaviest) > 2 * _STEPS and len(scales) < 4:  # nodes are sparse out there
        offset = mp.convert(_node(heaviest, False, mp.prec)[0])
        return _piece(f, lo, hi, ends, accuracy, (*scales, width * offset))
    live = [s for s in steps if term(s)[1] > largest * accuracy.aim / 1e6] or [0]
    first, last = max(live[0] - half, reach[0]), min(live[-1] + half, reach[1])
    # Each level doubles the digits, so beyond the tolerance two levels need not agree in full.
    close = max(accuracy.aim, min(accuracy.tolerance / 100, accuracy.aim**0.6))
    value = mp.inf
    for level in range(2, _LEVELS + 1):
        terms = [term(s) for s in range(first, last + 1, _STEPS >> level)]
        previous, (value, size) = value, (mp.fsum(t) / 2**level for t in zip(*terms, strict=True))
        if abs(value - previous) <= close * size + accuracy.floor:
            break
    return _Piece(abs(value - previous), value, size, lo, hi)


def series(f: Integrand, lo: Any, hi: Any, marks: list[Any], accuracy: Accuracy) -> tuple[Any, Any]:
    """Return the sums of the value and the size over lo, lo + 1, ..., hi."""
    if lo == -mp.inf:
        middle = min(hi, mp.nint(marks[0]) if marks else 0)
        left = series(lambda k, _: f(-k, False), -middle, mp.inf, [-p for p in marks], accuracy)
        right = series(f, middle + 1, hi, marks, accuracy)
        return left[0] + right[0], left[1] + right[1]
    if hi - lo < 1000:
        terms = [f(lo + i, False) for i in range(int(hi - lo + 1))]
        return mp.fsum(t[0] for t in terms), mp.fsum(t[1] for t in terms)
    furthest = max([lo, *marks, *_peaks(f, lo, hi, whole=True)])
    value, size, count, blocks, partial = mp.mpf(0), mp.mpf(0), 0, [], []
    while count < _MOST_TERMS:
        stop = int(min(max(2 * count, 16), hi - lo + 1))
        terms = [f(lo + i, False) for i in range(count, stop)]
        blocks.append(mp.fsum(t[1] for t in terms))
        value, size, count = value + mp.fsum(t[0] for t in terms), size + blocks[-1], stop
        partial.append(value)
        if lo + count > hi:
            return value, size
        if lo + count / 2 > furthest and len(blocks) > 1 and blocks[-1] <= 0.97 * blocks[-2]:
            if blocks[-1] <= accuracy.aim * size / 50 + accuracy.floor:
                return value, size
            if hi == mp.inf and len(partial) > 6:  # a power tail: the blocks shrink geometrically
                limit, earlier = (_limit(partial[:n]) for n in (None, -1))
                if abs(limit - earlier) <= accuracy.tolerance * size / 100:
                    return limit, size
    raise Failure(f"it has not settled after {count} terms")


def _limit(partial: list[Any]) -> Any:
    """Extrapolate a sequence whose error is a sum of geometric ones."""
    table = mp.shanks(partial[(len(partial) + 1) % 2 :])
    return table[-1][-1] if table and len(table[-1]) % 2 == 0 else partial[-1]
