"""Tails that the data support, calibrated on the draws of a fitted chain.

The likelihood says next to nothing about where a model puts the mass that lies beyond the data.
Layers of `Tails` decide that, and change nothing within the range of the data.
"""

from dataclasses import astuple

import numpy as np

from symgeom.estimators.density_layers import (
    SIDES,
    Affine,
    Chain,
    ShearedTails,
    Tails,
    from_normal,
    standardising,
    to_normal,
)
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

_DRAWS = 4096
_WIDENINGS = (1.15, 1.65)  # of the normal; the farthest draws then lie near 4.2 and 6 deviations
_PAST_REACH = 0.004  # the share of the first draws that may stay beyond a reach, in all the tails
_PAST_ZERO = 2  # of the first draws, in each tail
_UNMOVED = 0.2  # the share of the way to a bound within which no row is moved
_END_SLOPE = 3.0  # of a map that brings draws in, which leaves some density next to the bound
_FARTHEST_REACHES = 40  # for the farthest of the second draws
_SPAN, _JOINT_SPAN = 1.5, 3.0  # how much a tail's logarithm grows between the two; more is heavier
_FAR, _WILD = 10, 100  # spreads from the median
_LINEAR = 1e12  # a width, in ranges, at which the logarithm is a straight line


def with_tails(X: Array, chain: Chain) -> Chain:
    """Return a chain that was fitted to `X`, with its tails added.

    A sheared layer brings the draws in, just before the columns are first mixed. A layer on the
    table's own columns then catches the few that it leaves, and makes the far tails heavy. One
    before the last map does the same for rows that break a relation within the columns' ranges.
    """
    m, images = X.shape[1], to_normal(chain[:-1], X)[0]
    y = chain[-1].forward(images)[0]
    # Axes that the rows define keep the result the same when a column changes its sign.
    Q, R = np.linalg.qr(y[np.argsort(-np.square(y).sum(axis=1))[:m]].T)
    y = next(sobol_points(m, _DRAWS)) @ (Q * np.copysign(1, R.diagonal())).T
    mixing = (isinstance(f, Affine) and np.count_nonzero(f.matrix) > m for f in chain)
    first = next((k for k, mixes in enumerate(mixing) if mixes), len(chain) - 1)
    front, middle = chain[:first], chain[first:-1]

    draws = [chain[-1].inverse(factor * y) for factor in _WIDENINGS]
    inner = _heavy(images, draws)
    draws = [from_normal((*middle, inner), rows) for rows in draws]
    sheared = _sheared(X, front, draws[0])
    draws = [from_normal((*front, sheared), rows) for rows in draws]
    return _bounding(X, draws), *front, sheared, *middle, inner, chain[-1]


def _outwards(X: Array) -> Array:
    """Return the values of each column for its two tails, outermost first, shape (n, 2, m)."""
    return np.sort(SIDES * X[:, np.newaxis], axis=0)[::-1]


def _room_to_zero(X: Array) -> Array:
    """Return how far each tail may go before its column changes sign, or ∞ if it has both signs.

    A value at 0 needs density on both sides, so such a column may pass 0 by half of its least size.
    """
    edge, least = _outwards(X)[0], np.where(X == 0, np.inf, np.abs(X)).min(axis=0)
    return np.select([edge < 0, edge == 0], [-edge, least / 2], np.inf)


def _reach(X: Array) -> Array:
    """Return each column's range, or less on the short side of a skewed column."""
    standard = standardising(X)
    extent = np.maximum(_outwards(X)[0] - SIDES * standard.centre, standard.scale)
    return np.minimum(np.ptp(X, axis=0), 2 * extent)


def _heavy(X: Array, draws: list[Array]) -> Tails:
    """Return the layer that turns logarithmic where the draws end, or at a reach from `X`."""
    edge, reach = _outwards(X)[0], _reach(X)
    rare, extreme = (_outwards(rows)[0] - edge for rows in draws)
    room = np.clip(rare, reach / 100, reach)
    width = np.maximum(extreme - room, reach / 10) / _JOINT_SPAN
    return Tails(SIDES * edge, room, room, np.ones_like(room), width)


def _regressions(X: Array) -> Array:
    """Return the slopes of all columns on column k as row k, with little weight on far rows."""
    standard = standardising(X)
    Z, scale = standard.forward(X)[0], standard.scale
    weights = np.maximum(np.abs(Z).max(axis=1) / _FAR, 1) ** -4
    covariance = np.atleast_2d(np.cov(Z.T, aweights=weights))
    slopes = covariance / covariance.diagonal()[:, np.newaxis] * (scale / scale[:, np.newaxis])
    # The tail of a column with a wild value follows that row, and not the regressions.
    return np.where(np.abs(Z).max(axis=0)[:, np.newaxis] > _WILD, np.eye(len(scale)), slopes)


def _sheared(X: Array, front: Chain, draws: Array) -> ShearedTails:
    """Return the layer after `front` that brings the draws within a reach, and short of 0."""
    m, reach, to_zero = X.shape[1], _reach(X), _room_to_zero(X)
    bounds = SIDES * (_outwards(X)[0] + np.minimum(reach, to_zero))
    U, bounds = to_normal(front, X)[0], to_normal(front, bounds)[0]
    edge, size = _outwards(U)[0], np.ptp(U, axis=0) * np.ones((2, m))
    width = _LINEAR * np.maximum(size, np.abs(draws).max(axis=0))
    room = np.maximum(SIDES * bounds - edge, 1e-9 * size)
    start, room = edge + _UNMOVED * room, (1 - _UNMOVED) * room
    spared = np.where(to_zero <= reach, _PAST_ZERO, int(_PAST_REACH * len(draws) / m))
    shear = _regressions(U)
    tails = Tails(SIDES * start, room, room.copy(), np.ones((2, m)), width)
    for k in reversed(range(m)):  # each column moves the draws that the next one sees
        excess = _outwards(draws[:, [k]])[spared[:, k], [0, 1], 0] - start[:, k]
        tails.rise[:, k] = np.maximum(excess, room[:, k])
        tails.slope[excess > room[:, k], k] = _END_SLOPE
        draws = draws + np.outer(tails.inverse(draws)[:, k] - draws[:, k], shear[k])
    return ShearedTails(*[*astuple(tails), shear])


def _bounding(X: Array, draws: list[Array]) -> Tails:
    """Return the layer that holds each column by itself to its bounds, and is logarithmic past."""
    edge, reach, to_zero = _outwards(X)[0], _reach(X), _room_to_zero(X)
    rare, extreme = (_outwards(rows) - edge for rows in draws)
    spared = int(_PAST_REACH * len(rare) / max((rare[0] > reach).sum(), 1))
    # The distance past the edge that is moved to `room`, which is itself if it is short enough.
    far = rare[_PAST_ZERO + 1]
    excess = np.maximum(rare[spared], np.where(far > to_zero, far, np.minimum(far, reach)))
    excess = np.maximum(excess, np.minimum(reach / 100, to_zero))
    room = np.minimum(excess, np.minimum(reach, to_zero))
    width = np.maximum(extreme[0] - excess, reach / 10) / _SPAN
    slope = np.maximum(1, np.expm1(_SPAN) * width / (_FARTHEST_REACHES * reach))
    return Tails(SIDES * (edge + room / 2), room / 2, excess - room / 2, slope, width)
