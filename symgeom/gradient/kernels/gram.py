"""The g-metric of the features, summed over a block without forming any tangent.

The features are the entries of b and of the packed A, and the weights of the ridges. Their
tangents have rank at most two, so with H = G⁻¹ each trace is a product of entries of H, H w and
wᵀH w′. This needs about m² times fewer operations than the Gram matrix of whitened tangents.
"""

import numpy as np

from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array


def feature_metric(
    x: Array, H: Array, W: Array, profiles: Array, weights: Array, V2: Array, kappa: float
) -> Array:
    """Return Σ weights·(gₐᵀV″g_b + κ tr(H Gₐ H G_b)) over the points.

    Parameters
    ----------
    x : (m, n)
    H : (m, m, n)
    W : (K, m), the directions of the ridges
    profiles : (2, K, n), their f′ and f″
    weights : (n,)
    V2 : (1, 1), (m, n) or (m, m, n), for a multiple of the identity, a diagonal or a matrix
    kappa : the derivative of log p in log det G
    """
    metric = _gradient_part(x, W, profiles[0], weights, V2)
    metric[len(x) :, len(x) :] += _hessian_part(H, W, profiles[1], kappa * weights)
    return metric


def _gradient_part(x: Array, W: Array, slopes: Array, weights: Array, V2: Array) -> Array:
    """Each gₐ is Σ over two parts of a fixed vector times one of the numbers 1, xᵢ or f′."""
    m, (i, j), eye = len(x), linalg.triangle(len(x)), np.eye(len(x))
    numbers = np.vstack([np.ones_like(weights), x, slopes])
    vectors = np.vstack([eye, eye[i], W, eye[j] * (i != j)[:, np.newaxis]])
    which = np.r_[np.zeros(m, dtype=np.intp), 1 + j, 1 + m + np.arange(len(W)), 1 + i]
    parts, size = np.zeros((len(which),) * 2), len(which) - len(i)
    for index in np.ndindex(V2.shape[:-1]):
        left, right = vectors[:, index[0]], vectors[:, index[-1]]
        pairing = vectors @ vectors.T if len(V2) == 1 else np.outer(left, right)
        moments = (numbers * (weights * V2[index])) @ numbers.T
        parts += pairing * moments[np.ix_(which, which)]
    parts[m : m + len(i)] += parts[size:]
    parts[:, m : m + len(i)] += parts[:, size:]
    return parts[:size, :size]


def _hessian_part(H: Array, W: Array, bends: Array, weights: Array) -> Array:
    i, j = linalg.triangle(len(H))
    twice, packed = np.where(i == j, 1, 2), H[i, j]
    products = (packed * weights) @ packed.T
    at = linalg.positions(len(H))
    rows, columns = i[:, np.newaxis], j[:, np.newaxis]
    crossed = products[at[rows, i], at[columns, j]] + products[at[rows, j], at[columns, i]]
    quadratic = crossed * np.outer(twice, twice) / 2

    y, weighted = np.matmul(W, H).swapaxes(0, 1), bends * weights
    mixed = np.matmul(y * weighted[:, np.newaxis], y.swapaxes(1, 2))[:, i, j] * twice
    ridges, room = np.zeros((len(W), len(W))), np.empty_like(bends)
    for k in range(len(W)):
        inner = linalg.product(W[: k + 1], y[k], out=room[: k + 1])
        inner *= inner
        inner *= bends[: k + 1]
        ridges[k, : k + 1] = ridges[: k + 1, k] = inner @ weighted[k]
    return np.block([[quadratic, mixed.T], [mixed, ridges]])
