"""Weighted sums over points of the integrands of the score, the metrics and the connections.

Each function takes a frame and the weights of its points. It returns the sum stacked on the sum of
a bound on the integrand's size, as `symgeom.numeric.quadrature` asks.
"""

from collections.abc import Callable

import numpy as np

from symgeom.gradient.tangents import Chart, Frame, matrices
from symgeom.numeric.blocks import Array

Moment = Callable[[Frame, Array], Array]

_BLOCK_DOUBLES = 2**18


def total(moment: Moment, chart: Chart, points: Array, weights: Array | None = None) -> Array:
    """Return the sum of a moment over points of shape (n, m), by blocks of bounded memory."""
    if moment is g_metric and _sums_by_feature(chart, points):
        moment = _g_metric_by_feature
    size = _block_size(moment, chart)
    result = np.zeros(())
    with np.errstate(all="ignore"):
        for start in range(0, len(points), size):
            x = np.ascontiguousarray(points[start : start + size].T)
            w = np.ones(x.shape[1]) if weights is None else weights[start : start + size]
            result = result + moment(Frame(chart, x), w)
    return result


def _sums_by_feature(chart: Chart, points: Array) -> bool:
    """Whether to sum the metric of the features first, and only then combine them.

    That needs every term to be a feature, and few features to a parameter. It also squares any
    cancellation between the features, as happens in (x − μ)² when the points lie far from 0.
    """
    if len(chart.tangents.first[0]) or len(chart.used) > 2 * chart.chain.shape[0]:
        return False
    some = points[:256]
    return len(some) > 0 and bool((np.abs(some.mean(axis=0)) < 50 * some.std(axis=0)).all())


def _block_size(moment: Moment, chart: Chart) -> int:
    (d, features), m = chart.chain.shape, chart.potential.m
    if moment in (likelihood, score, m_metric, _g_metric_by_feature):
        # These have a fixed cost of d² for each block, so a block must not be too short.
        return int(np.clip(_BLOCK_DOUBLES // (features + m * m), 256, 4096))
    copies = 1 if moment in (g_metric, gradient_gram) else d
    return int(np.clip(_BLOCK_DOUBLES // ((features + d * copies) * m * m), 16, 4096))


def likelihood(frame: Frame, w: Array) -> Array:
    """log p followed by the score, for rows of weight 1, and so with no sizes."""
    return np.r_[frame.log_density().sum(), frame.score_sum()][np.newaxis]


def score(frame: Frame, w: Array) -> Array:
    """∂ₐ log p."""
    values = frame.scores()
    return np.stack([values @ w, np.abs(values) @ w])


def _with_sizes(gram: Array) -> Array:
    """Cauchy–Schwarz bounds the entries of a Gram matrix."""
    return np.stack([gram, np.sqrt(np.abs(np.outer(gram.diagonal(), gram.diagonal())))])


def _gram(vectors: Array, w: Array) -> Array:
    """Return Σ w vₐ·v_b for vectors of shape (d, k, n)."""
    if (w != 1).any():
        vectors = vectors * np.sqrt(w)
    flat = vectors.reshape(len(vectors), -1)
    return _with_sizes(flat @ flat.T)


def m_metric(frame: Frame, w: Array) -> Array:
    """∂ₐ log p ∂_b log p."""
    return _gram(frame.scores()[:, np.newaxis], w)


def g_metric(frame: Frame, w: Array) -> Array:
    """gₐ·g_b + tr(Bₐ B_b), with Bₐ = G⁻¹Gₐ."""
    return _gram(frame.whitened(), w)


def _g_metric_by_feature(frame: Frame, w: Array) -> Array:
    return _with_sizes(frame.metric_sum(w))


def gradient_gram(frame: Frame, w: Array) -> Array:
    """gₐ·g_b alone."""
    return _gram(frame.whitened()[:, : frame.m], w)


def hessian_excess(frame: Frame, w: Array) -> Array:
    """g·g_ab − tr B_ab: the Hessian of −log p less the g-metric."""
    (a, b), d = frame.chart.tangents.second[0].reshape(-1, 2).T, frame.chart.chain.shape[0]
    values, out = frame.second_scores(), np.zeros((2, d, d))
    out[:, a, b] = out[:, b, a] = -values @ w, np.abs(values) @ w
    return out


def _norms(whitened: Array) -> Array:
    return np.sqrt(np.einsum("...kn,...kn->...n", whitened, whitened))


def _paired(second: Array, first: Array, w: Array) -> Array:
    """Return Σ w ⟨second, first⟩, for whitened vectors with any leading axes."""
    value = np.tensordot(second, first * w, axes=([-2, -1], [-2, -1]))
    return np.stack([value, np.tensordot(_norms(second), _norms(first) * w, axes=(-1, -1))])


def connection(frame: Frame, w: Array) -> Array:
    """Γ_{ab,c} = g_ab·g_c + tr(B_ab B_c)."""
    return _paired(frame.second_whitened(), frame.whitened(), w)


def dual_connection(frame: Frame, w: Array) -> Array:
    """Γ̃_{ab,c} = Γ_{ab,c} − 2 tr(Bₐ B_b B_c)."""
    first = frame.whitened()
    return _paired(frame.second_whitened() - 2 * frame.products(first), first, w)


def curvature_parts(frame: Frame, w: Array) -> Array:
    """The two four-index means that the curvature of the g-metric needs.

    The metric is induced from the space of all jets, with the flat metric on g and the invariant
    one on G. These are ⟨∇ₐ∂_b, ∇_c∂_d⟩ in that space, and its own curvature ⟨R(∂ₐ, ∂_b)∂_c, ∂_d⟩.
    """
    first = frame.whitened()
    bent = frame.second_whitened() - frame.products(first)
    B = matrices(first, frame.m)
    product = np.einsum("aijn,bjkn->abikn", B, B).reshape(len(B), len(B), frame.m**2, -1)
    bracket = (product - product.swapaxes(0, 1)) / 2
    return np.stack([_paired(bent, bent, w), _paired(bracket, bracket, w)], axis=1)
