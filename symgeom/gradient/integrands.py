"""Weighted sums over points of the integrands of the score, the metrics and the connections.

Each function takes a batch and the weights of its points. It returns the sum stacked on the sum of
a bound on the integrand's size, as `symgeom.numeric.quadrature` asks.

Each is a derivative of −log p in (g, G), applied to tangents. Below, V = −log q and Bₐ = G⁻¹Gₐ.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from symgeom.gradient.arrays.batch import ArrayBatch, ArrayTangentsAt
from symgeom.gradient.kernels.batch import Batch
from symgeom.gradient.kernels.integrands import FusedTangents
from symgeom.gradient.kernels.tangents import TangentsAt
from symgeom.numeric.blocks import Array

AnyBatch = Batch | ArrayBatch
Integrand = Callable[[Any, Array], Array]

_BLOCK_DOUBLES, _KERNEL_ROWS = 2**18, 2**14
_MOST_CANCELLED = 1e5  # the size of the terms of a sum, over the sum


def batch_of(at: TangentsAt | ArrayTangentsAt, points: Array, rows: int = 0) -> AnyBatch:
    """Return points of shape (n, m + k) as a batch, which may be a part of so many `rows`."""
    if isinstance(at, TangentsAt):
        return Batch(at, np.ascontiguousarray(points.T))
    return ArrayBatch(at, points.T, rows)


def total(
    integrand: Integrand,
    at: TangentsAt | ArrayTangentsAt,
    points: Array,
    weights: Array | None = None,
) -> Array:
    """Return the sum of an integrand over points of shape (n, m + k), in bounded memory."""
    if isinstance(at, ArrayTangentsAt):
        parts = [
            _by_batches(integrand, part, points[rows], None if weights is None else weights[rows])
            for part, rows in at.parts(points)
        ]
        return sum(parts, np.zeros(()))
    if not isinstance(at.tangents, FusedTangents):
        return _by_batches(integrand, at, points, weights)
    result = np.zeros(())
    for x, w in _blocks(points, weights, _KERNEL_ROWS):
        found = _by_kernel([integrand], at, x, w)
        result = result + (found[0] if found else _by_batches(integrand, at, x, w))
    return result


def beside_score(
    integrand: Integrand, at: TangentsAt | ArrayTangentsAt, points: Array, w: Array
) -> Array:
    """Return the `total` of an integrand, with that of the score as one more row.

    A sharp term has a narrow peak in Gₐ, which can lie between the nodes of two grids, and a step
    in gₐ, which a product of tangents can hide. The score is linear in them and shows the step, so
    its mean converges only on a grid that resolves the term, whatever its weight.
    """
    both = [integrand, score]
    sums, scores = _by_kernel(both, at, points, w) or (total(f, at, points, w) for f in both)
    out = np.empty((2, len(scores[0]) + 1, *sums.shape[2:]))
    out[:, :-1], (out[0, -1], out[1, -1]) = sums, scores
    return out


def _blocks(points: Array, weights: Array | None, size: int) -> Iterator[tuple[Array, Array]]:
    for start in range(0, len(points), size):
        x = points[start : start + size]
        yield x, np.ones(len(x)) if weights is None else weights[start : start + size]


def _by_batches(
    integrand: Integrand, at: TangentsAt | ArrayTangentsAt, points: Array, weights: Array | None
) -> Array:
    chosen: Any
    if isinstance(at, ArrayTangentsAt):
        chosen = hessian if integrand is g_metric and at.tangents.is_flat else integrand
        size = _array_block_size(chosen, at)
    else:
        if integrand is g_metric and _sums_by_feature(at) and len(points):
            metric, terms = _by_batches(_g_metric_by_feature, at, points, weights)
            if (terms.diagonal() / _MOST_CANCELLED <= metric.diagonal()).all():
                return _with_sizes(metric)
        chosen, size = integrand, _block_size(integrand, at)
    with np.errstate(all="ignore"):
        sums = (chosen(batch_of(at, x, len(points)), w) for x, w in _blocks(points, weights, size))
        return sum(sums, np.zeros(()))


def _by_kernel(
    wanted: list[Integrand], at: TangentsAt | ArrayTangentsAt, points: Array, w: Array
) -> list[Array]:
    """Return the sums of an integrand and perhaps the score, unless no kernel has them soundly.

    Directions that mix the parameters are left to `Batch`, where they cancel before any product.
    """
    if not (isinstance(at, TangentsAt) and isinstance(at.tangents, FusedTangents)) or at.is_mixed:
        return []
    found, tangents, u, only = [], at.tangents, at.values, cast(Any, at.only)
    with np.errstate(all="ignore"):
        if wanted[0] in (likelihood, score, m_metric):
            if (rows := tangents.scores(u, points)) is not None:
                batch = _Scores(rows if only is None else rows[np.r_[0, 1 + only]])
                found = [integrand(batch, w) for integrand in wanted]
        elif (name := _TENSORS.get(wanted[0])) and (sums := tangents.total(name, u, points, w)):
            found = [s if only is None else s[np.ix_([0, 1], *[only] * (s.ndim - 1))] for s in sums]
            if name == "metric":
                found[0] = _with_sizes(found[0][0], found[0][1].diagonal())
    return found if found and np.abs(found[0]).max() < 1e300 else []


class _Scores(NamedTuple):
    """A batch of which log p and the scores are known."""

    rows: Array

    def likelihood(self) -> Array:
        return self.rows.sum(axis=1)

    def scores(self) -> Array:
        return self.rows[1:]


def _sums_by_feature(at: TangentsAt) -> bool:
    """Whether to try summing the metric of the features first, and only then combining them.

    That needs every term to be a feature, and few features to a parameter. It squares any
    cancellation between the features, as happens far from 0 or with nearly collinear columns.
    """
    return not (at.is_mixed or len(at.tangents.first[0]) or len(at.used) > 2 * at.chain.shape[0])


def _block_size(integrand: Integrand, at: TangentsAt) -> int:
    (d, features), m = at.chain.shape, at.potential.m
    if integrand in (likelihood, score, m_metric, _g_metric_by_feature):
        # These have a fixed cost of d² for each block, so a block must not be too short.
        return int(np.clip(_BLOCK_DOUBLES // (features + m * m), 256, 4096))
    copies = 1 if integrand in (g_metric, gradient_gram) else d
    return int(np.clip(_BLOCK_DOUBLES // ((features + d * copies) * m * m), 16, 4096))


def _array_block_size(integrand: Integrand, at: ArrayTangentsAt) -> int:
    tangents, programs = at.tangents, at.potential.programs
    if integrand in (likelihood, hessian):
        return tangents.likelihood(programs).block
    if integrand in (score, m_metric, steadied_metric, hessian_sizes):
        schedule = tangents.scores(programs, integrand is steadied_metric)
        return max(schedule.block, min(256, 16 * _BLOCK_DOUBLES // at.count))
    copies = at.count if integrand in (g_metric, gradient_gram) else at.count**2
    most = 16 * _BLOCK_DOUBLES // (copies * tangents.first.outputs[0].size)
    return int(np.clip(most, 1, tangents.first.block))


def likelihood(batch: AnyBatch | _Scores, w: Array) -> Array:
    """log p followed by the score, for rows of weight 1, and so with no sizes."""
    return batch.likelihood()[np.newaxis]


def score(batch: AnyBatch | _Scores, w: Array) -> Array:
    """∂ₐ log p."""
    values = batch.scores()
    return np.array([values @ w, np.abs(values) @ w])


def _with_sizes(gram: Array, squares: Array | None = None) -> Array:
    """Cauchy–Schwarz bounds the entries of a Gram matrix, given the squares of the lengths."""
    lengths = np.sqrt(np.abs(gram.diagonal()) if squares is None else squares)
    return np.array([gram, lengths[:, np.newaxis] * lengths])


def _gram(vectors: Array, lowered: Array, w: Array) -> Array:
    """Return Σ w loweredₐ·v_b for vectors of shape (d, k, n)."""
    roots = np.sqrt(w) if (w != 1).any() else None
    flat = (vectors if roots is None else vectors * roots).reshape(len(vectors), -1)
    if lowered is vectors:
        return _with_sizes(flat @ flat.T)
    lowered = lowered if roots is None else lowered * roots
    gram = (lowered := lowered.reshape(flat.shape)) @ flat.T
    return _with_sizes((gram + gram.T) / 2, np.abs(lowered * flat).sum(axis=1))


def m_metric(batch: AnyBatch | _Scores, w: Array) -> Array:
    """∂ₐ log p ∂_b log p."""
    return _gram(scores := batch.scores()[:, np.newaxis], scores, w)


def steadied_metric(batch: ArrayBatch, w: Array) -> Array:
    """The m-metric plus about a quarter of gₐ·g_b, at the cost of the first alone.

    Far from a maximum the m-metric alone can be much too small, wherever g is.
    """
    scores = batch.perturbed_scores(0.5)[:, np.newaxis]
    return _gram(scores, scores, w)


def g_metric(batch: AnyBatch, w: Array) -> Array:
    """gₐᵀV″g_b + tr(Bₐ B_b)."""
    return _gram(*batch.first(), w)


def _g_metric_by_feature(batch: Batch, w: Array) -> Array:
    return _with_sizes(*batch.metric_sum(w))


def gradient_gram(batch: AnyBatch, w: Array) -> Array:
    """gₐ·g_b alone."""
    return _gram(g := batch.first()[0][:, : batch.m], g, w)


def hessian(batch: ArrayBatch, w: Array) -> Array:
    """−∂ₐ∂_b log p."""
    return _with_sizes(batch.hessian(w))


def hessian_sizes(batch: AnyBatch, w: Array) -> Array:
    """The size of Bₐ above its square, with no bound."""
    sizes = batch.hessian_sizes()
    return np.stack([sizes @ w, sizes**2 @ w])[np.newaxis]


def hessian_excess(batch: Batch, w: Array) -> Array:
    """∇V·g_ab − tr B_ab: the Hessian of −log p less the g-metric."""
    (a, b), d = batch.at.tangents.second[0].reshape(-1, 2).T, batch.at.chain.shape[0]
    values, out = batch.second_scores(), np.zeros((2, d, d))
    out[:, a, b] = out[:, b, a] = -values @ w, np.abs(values) @ w
    return out


def _paired(left: Array, right: Array, w: Array, m: int) -> Array:
    """Return Σ w left·right, for whitened vectors with any leading axes."""

    def lengths(vectors: Array) -> Array:
        parts = vectors[..., :m, :], vectors[..., m:, :]  # g and G have different units
        return np.sqrt(np.stack([np.einsum("...kn,...kn->...n", v, v) for v in parts], axis=-2))

    pairs = (left, right), (lengths(left), lengths(right))
    return np.stack([np.tensordot(a, b * w, axes=([-2, -1], [-2, -1])) for a, b in pairs])


def connection(batch: AnyBatch, w: Array) -> Array:
    """Γ_{ab,c} = g_abᵀV″g_c + tr(B_ab B_c)."""
    return _paired(batch.second, batch.first()[1], w, batch.m)


def dual_connection(batch: AnyBatch, w: Array) -> Array:
    """Γ̃_{ab,c} = Γ_{ab,c} + V‴[gₐ, g_b, g_c] − 2 tr(Bₐ B_b B_c)."""
    return _dual_paired(batch, batch.first()[0], w)


def gauss_term(batch: AnyBatch, w: Array) -> Array:
    """Γ̃_{ab,·} applied to the second tangent (g_cd, G_cd), which the curvature needs."""
    return _dual_paired(batch, batch.second, w)


def _dual_paired(batch: AnyBatch, other: Array, w: Array) -> Array:
    """Pair the two terms of Γ̃ separately, so that their sizes add even where they cancel."""
    return np.sum([_paired(term, other, w, batch.m) for term in batch.dual_terms()], axis=0)


_TENSORS: dict[Integrand, str] = {
    g_metric: "metric",
    connection: "connection",
    dual_connection: "dual_connection",
}
