"""Bound sums of parallel ridges with numerical coefficients, as tightly as a proof needs.

Each profile's f″ is enclosed on dyadic cells, which are cached. A sum of any number of scaled
and shifted copies is then bounded by branch and bound in floats, with a margin for their rounding.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeom.convexity.exact import Vector
from symgeom.convexity.interval import LINE, Interval, as_float, enclose, hull, iv, span
from symgeom.convexity.matrices import EPSILON, float_matrix, is_clearly_definite
from symgeom.convexity.profiles.infimum import derived, infimum
from symgeom.convexity.profiles.piecewise import smooth_pieces
from symgeom.convexity.profiles.subdivision import estimate
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Ridge
from symgeom.convexity.terms.bounds import TermBound
from symgeom.convexity.terms.composition import Convex
from symgeom.numeric.blocks import Array

_SPLITS, _BATCH = 1600, 8
_FAR = 2.0**60
_LARGE = iv.mpf(2e150)


class Inconclusive(Unproved):
    """Bounds by direction may suffice, but floats and first derivatives cannot show it."""


def by_direction(ridges: Sequence[Ridge]) -> list[list[Ridge]]:
    """Group the ridges whose numerical directions are multiples of each other."""
    groups = defaultdict(list)
    for ridge in ridges:
        lead = ridge.lead
        groups[tuple(w / lead for w in ridge.direction)].append(ridge)
    return list(groups.values())


def sum_bounds(base: sp.ImmutableMatrix, groups: Sequence[Sequence[Ridge]]) -> list[TermBound]:
    """Return a bound for each group, such that `base` plus these bounds is positive definite.

    Each step refines the bound with the largest gap along the least eigenvector of that matrix.
    """
    try:
        sums = list(map(RidgeSum, groups))
        A = float_matrix(base.tolist())
        W = float_matrix(s.direction for s in sums).reshape(-1, len(A))
    except Unproved:
        raise Inconclusive from None
    while True:
        low, high, far = np.array([(s.low, s.high, s.far) for s in sums]).reshape(-1, 3).T
        if np.isinf(far).any():
            raise Inconclusive
        if (is_open := np.isinf(low) | np.isinf(high)).any():
            sums[int(is_open.argmax())].refine()
            continue
        if (v := weak_direction(A, W, low)) is None:
            return [
                TermBound((sp.Rational(s.low),), ((sp.S.One, s.direction),), Convex) for s in sums
            ]
        shares = (W @ v) ** 2
        if v @ A @ v + shares @ high < -1e-9 * abs(v) @ abs(A) @ abs(v):
            raise Unproved
        gaps = shares * (np.minimum(high, far) - low)
        if v @ A @ v + shares @ np.minimum(high, far) <= 0 or gaps.max(initial=0) <= 0:
            raise Inconclusive
        sums[int(gaps.argmax())].refine()


def weak_direction(A: Array, W: Array, weights: Array) -> Array | None:
    """Return the direction in which A + Wᵀ diag(weights) W is least, unless it is definite."""
    matrix = A + W.T @ (weights[:, None] * W)
    size = abs(A) + abs(W).T @ abs(weights[:, None] * W)
    if is_clearly_definite(matrix, (len(W) + 8) * EPSILON * size):
        return None
    if not np.isfinite(size).all():
        raise Inconclusive
    units = np.sqrt(np.where(np.diag(size) > 0, np.diag(size), 1))
    return np.asarray(np.linalg.eigh(matrix / np.outer(units, units))[1][:, 0] / units)


def cut_point(a: float, b: float) -> float:
    """Return where to bisect [a, b]. A half-line is split at growing distances."""
    if a == -math.inf:
        middle = 0 if b > 0 else 4 * b - 1
    else:
        middle = (a + b) / 2 if b < math.inf else 0 if a < 0 else 4 * a + 1
    if not a < middle < b or abs(middle) > 8 * _FAR:
        raise Inconclusive
    return middle


class _Term(NamedTuple):
    """The function weight·f″(scale·t + shift), which is at least `least`."""

    profile: sp.Expr
    weight: float
    scale: float
    shift: float
    least: float


class RidgeSum:
    """The second derivative of a sum of parallel ridges, in the argument t of the first."""

    def __init__(self, ridges: Sequence[Ridge]) -> None:
        first = ridges[0]
        self.direction: Vector = first.direction
        self._terms = []
        for ridge in ridges:
            smooth_pieces(ridge.profile)
            scale = ridge.lead / first.lead
            weight, shift = ridge.weight * scale**2, ridge.offset - scale * first.offset
            c, s, o = map(as_float, (weight, scale, shift))
            least = _outward(enclose(infimum(ridge.profile if c > 0 else -ridge.profile).value))[0]
            self._terms.append(_Term(ridge.profile, c, s, o, abs(c) * least))
        self.high = math.inf
        """An estimate from above of the infimum."""
        self.far = min(self.between(_FAR, math.inf)[0], self.between(-math.inf, -_FAR)[0])
        """The bound on the tails, which no subdivision improves."""
        self._boxes, self._splits = [(-math.inf, -math.inf, math.inf)], 0

    @property
    def low(self) -> float:
        """A lower bound on the whole line."""
        return self._boxes[0][0]

    def refine(self) -> None:
        """Bisect a few of the boxes that have the lowest bounds."""
        for _ in range(_BATCH):
            low, a, b = self._boxes[0]
            middle, self._splits = cut_point(a, b), self._splits + 1
            if self._splits > _SPLITS:
                raise Inconclusive
            heapq.heapreplace(self._boxes, (max(low, self.between(a, middle)[0]), a, middle))
            heapq.heappush(self._boxes, (max(low, self.between(middle, b)[0]), middle, b))
            if self.low >= min(self.high, self.far):
                return

    def between(self, a: float, b: float) -> tuple[float, float]:
        """Return a lower bound and an upper estimate on [a, b], by ranges and by mean values."""
        lows, highs, centres, slopes, errors = [], [], [], [], []
        for profile, weight, scale, shift, least in self._terms:
            ends = [
                (scale * t + shift, 4 * EPSILON * (abs(scale * t) + abs(shift))) for t in (a, b)
            ]
            (u, du), (v, dv) = sorted((t, dt if math.isfinite(t) else 0) for t, dt in ends)
            cells = [_cell(profile, *cell) for cell in _cover(u - du, v + dv)]
            ranges = [weight * end for cell in cells for end in (cell.low, cell.high)]
            lows.append(max(least, min(ranges)))
            highs.append(max(ranges))
            down, up = min(cell.down for cell in cells), max(cell.up for cell in cells)
            near, slope = cells[0], (down + up) / 2
            reach = max(abs(u - near.centre), abs(v - near.centre))
            error = near.error + (up - down) / 2 * reach + (abs(up) + abs(down)) * (du + dv)
            centres += [weight * near.value, weight * slope * ((u + v) / 2 - near.centre)]
            slopes.append(weight * slope * (v - u) / 2 * math.copysign(1, scale))
            errors.append(abs(weight) * error)
        centre, error = sum(centres), sum(errors)
        self.high = min(self.high, centre + error)  # NaN, from an unbounded cell, is passed over
        spread = abs(sum(slopes)) + error
        low = max(
            -math.inf,
            sum(lows) - _rounding(lows),
            centre - spread - _rounding([*centres, *slopes, *errors]),
        )
        return low, min(sum(highs), centre + spread)


def _rounding(terms: Sequence[float]) -> float:
    """Bound the error in a sum of floats, each the result of a few operations."""
    return (len(terms) + 16) * EPSILON * sum(map(abs, terms)) + 1e-200


def _cover(start: float, stop: float) -> list[tuple[float, float]]:
    """Return one or two dyadic cells, or half-lines, that cover [start, stop]."""
    if math.isinf(stop - start):
        if start <= 2 and stop >= -2:
            return [(-math.inf, math.inf)]
        edge = 2.0 ** (math.frexp(min(abs(start), abs(stop)))[1] - 1)
        return [(edge, math.inf) if start > 0 else (-math.inf, -edge)]
    width = 2.0 ** math.frexp(max(stop - start, 1e-100))[1]
    indices = range(math.floor(start / width), math.floor(stop / width) + 1)
    return [(i * width, (i + 1) * width) for i in indices]


class _Cell(NamedTuple):
    """On a cell f″ is in [low, high] and f‴ in [down, up]; f″(centre) is value ± error."""

    low: float
    high: float
    down: float = -math.inf
    up: float = math.inf
    centre: float = 0
    value: float = 0
    error: float = math.inf


@lru_cache(maxsize=2**16)
def _cell(profile: sp.Expr, start: float, stop: float) -> _Cell:
    cell, found = iv.mpf([start, stop]), []
    for piece in smooth_pieces(profile):
        ends = span(piece.start, piece.stop)
        if ends.a <= cell.b and cell.a <= ends.b:
            part = iv.mpf([max(cell.a, ends.a), min(cell.b, ends.b)])
            found.append(estimate(derived(piece.formula, 2), part, piece[:2]))
    low, high = _outward(hull(*(e.values for e in found)))
    if len(found) > 1 or found[0].slopes == LINE:
        return _Cell(low, high)
    bottom, top = _outward(found[0].centre)
    return _Cell(low, high, *_outward(found[0].slopes), (start + stop) / 2, bottom, top - bottom)


def _outward(x: Interval) -> tuple[float, float]:
    """Return floats around an interval. Ends beyond 1e±150 move out, to keep products normal."""
    low, high = (float(max(min(end, _LARGE), -_LARGE)) for end in (x.a, x.b))
    low = -math.inf if low <= -1e150 else low - 4 * EPSILON * abs(low) - 1e-150
    high = math.inf if high >= 1e150 else high + 4 * EPSILON * abs(high) + 1e-150
    return low, high
