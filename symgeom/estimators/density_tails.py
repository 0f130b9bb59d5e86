"""Tails that the data support, calibrated on the draws of a fitted chain.

The likelihood says next to nothing about where a model puts the mass that lies beyond the data.
A `Tails` layer before the chain decides that, and changes nothing within the range of the data.
"""

from itertools import accumulate

import numpy as np

from symgeom.estimators.density_layers import (
    SIDES,
    Affine,
    Chain,
    Layer,
    Tails,
    standardising,
)
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

_DRAWS = 4096
_WIDENINGS = (1.15, 1.65)  # of the normal; the farthest draws then lie near 4.2 and 6 deviations
_PAST_REACH = 0.004  # the share of the first draws that may stay beyond a reach, in all the tails
_FARTHEST_REACHES = 40  # for the farthest of the second draws
# How much a tail's logarithm grows between the two. More gives a heavier tail, which the last layer
# needs: a row that one of the others has moved breaks the relations of its columns.
_SPAN, _JOINT_SPAN = 1.5, 3.0


def with_tails(X: Array, chain: Chain) -> Chain:
    """Return a chain that was fitted to `X`, with its tails added."""
    inputs = list(accumulate(chain, lambda x, layer: layer.forward(x)[0], initial=X))
    m, images = X.shape[1], inputs[-1]
    # Axes that the rows define keep the result the same when a column changes its sign.
    Q, R = np.linalg.qr(images[np.argsort(-np.square(images).sum(axis=1))[:m]].T)
    y = next(sobol_points(m, _DRAWS)) @ (Q * np.copysign(1, R.diagonal())).T
    draws = [factor * y for factor in _WIDENINGS]
    layers: list[Layer] = []
    for layer, image in zip(chain[::-1], inputs[::-1], strict=False):
        if isinstance(layer, Affine) and np.count_nonzero(layer.matrix) > m:
            # The layer mixes the columns, so a row can break their relation within their ranges.
            span = _JOINT_SPAN if len(layers) == 1 else _SPAN
            layers.append(_calibrated(image, draws, np.full((2, m), np.inf), span))
            draws = list(map(layers[-1].inverse, draws))
        layers.append(layer)
        draws = list(map(layer.inverse, draws))
    return _calibrated(X, draws, _room_to_zero(X), _SPAN), *reversed(layers)


def _outwards(X: Array) -> Array:
    """Return the values of each column for its two tails, outermost first, shape (n, 2, m)."""
    return np.sort(SIDES * X[:, np.newaxis], axis=0)[::-1]


def _room_to_zero(X: Array) -> Array:
    """Return how far each tail may go before its column changes sign, or ∞ if it has both signs.

    A value at 0 needs density on both sides, so such a column may pass 0 by half of its least size.
    """
    edge, least = _outwards(X)[0], np.where(X == 0, np.inf, np.abs(X)).min(axis=0)
    return np.select([edge < 0, edge == 0], [-edge, least / 2], np.inf)


def _calibrated(X: Array, draws: list[Array], to_zero: Array, span: float) -> Tails:
    """Return the layer that brings the draws to within a reach of `X`, and not past `to_zero`.

    A tail's reach is the column's range, or less on the short side of a skewed column.
    """
    edge, standard = _outwards(X)[0], standardising(X)
    extent = np.maximum(edge - SIDES * standard.centre, standard.scale)
    reach = np.minimum(np.ptp(X, axis=0), 2 * extent)
    rare, extreme = (_outwards(rows) - edge for rows in draws)
    spared = int(_PAST_REACH * len(rare) / max((rare[0] > reach).sum(), 1))
    # The distance past the edge that is moved to `room`, which is itself if it is short enough.
    excess = np.where(
        rare[0] > to_zero, rare[0], np.maximum(rare[spared], np.minimum(rare[0], reach))
    )
    excess = np.maximum(excess, reach / 100)
    room = np.minimum(excess, np.minimum(reach, to_zero))
    width = np.maximum(extreme[0] - excess, reach / 10) / span
    slope = np.maximum(1, np.expm1(span) * width / (_FARTHEST_REACHES * reach))
    return Tails(SIDES * (edge + room / 2), room / 2, excess - room / 2, slope, width)
