"""Tails that the data support, calibrated on the exact margins of a fitted mixture.

The likelihood says next to nothing about where a model puts the mass that lies beyond the data.
A layer of `Tails` decides that, and changes nothing within the range of the data.
"""

import numpy as np
from scipy import special

from symgeom.estimators.densities.layers import SIDES, Affine, Bounded, Tails, standardising
from symgeom.estimators.densities.mixture import Mixture
from symgeom.numeric.blocks import Array

_PAST_REACH = 5e-4  # the mass that may stay beyond a reach, for all the columns together
_PAST_ZERO = 1.5e-4  # in each tail
_RAREST, _RAREST_REACHES = 3e-6, 3  # a mass, and how far past the bound it may lie
_NEARER = 32  # how much closer to a user's bound than the inset the draws may come
_LINEAR = 1e12  # a width, in ranges, at which the logarithm of `Tails` is a straight line


def fitted_tails(X: Array, bounded: Bounded, standard: Affine, mixture: Mixture) -> Tails:
    """Return the layer between `bounded` and `standard` that keeps draws within a reach of `X`.

    They also keep the sign of a column whose rows have one sign.
    """
    m, U = X.shape[1], bounded.forward(X)[0]
    reach, to_zero = _reach(X), _room_to_zero(X)
    ends = SIDES * (_edges(X) + np.minimum(reach, to_zero))
    nearest = ends.clip(*(bounded.limits - SIDES * bounded.inset / _NEARER))
    is_inside = nearest == ends
    room = np.maximum(SIDES * bounded.forward(nearest)[0] - _edges(U), 1e-9 * standard.scale)

    spared = np.where(is_inside & (to_zero <= reach), _PAST_ZERO, _PAST_REACH / m)
    scores = -SIDES * special.ndtri([spared, np.full((2, m), _RAREST)])
    margins = [
        mixture.quantiles(np.zeros((1, m)), k, [], scores[..., k].reshape(1, 4)) for k in range(m)
    ]
    quantiles = standard.inverse(np.vstack(margins).T).reshape(2, 2, m)
    rare, rarest = np.maximum(SIDES * quantiles - _edges(U), room)
    slope = np.maximum(
        1, (rarest - rare) / (_RAREST_REACHES * np.where(is_inside, _reach(U), room))
    )
    width = _LINEAR * (rarest + np.ptp(U, axis=0))
    return Tails(SIDES * (_edges(U) + room / 2), room / 2, rare - room / 2, slope, width)


def _edges(X: Array) -> Array:
    """Return the outermost value of each column in its two tails, times `SIDES`."""
    return np.array([-X.min(axis=0), X.max(axis=0)])


def _room_to_zero(X: Array) -> Array:
    """Return how far each tail may go before its column changes sign, or ∞ if it has both signs.

    A value at 0 needs density on both sides, so such a column may pass 0 by half of its least size.
    """
    edge, least = _edges(X), np.where(X == 0, np.inf, np.abs(X)).min(axis=0)
    return np.select([edge < 0, edge == 0], [-edge, least / 2], np.inf)


def _reach(X: Array) -> Array:
    """Return each column's range, or less on the short side of a skewed column."""
    standard = standardising(X)
    extent = np.maximum(_edges(X) - SIDES * standard.centre, standard.scale)
    return np.minimum(np.ptp(X, axis=0), 2 * extent)
