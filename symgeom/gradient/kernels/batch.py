"""A block of points, with log p, its derivatives in g and G, and the tangents that they act on."""

from functools import cached_property

import numpy as np

from symgeom.codegen.runner import Runner
from symgeom.gradient.kernels.gram import feature_metric
from symgeom.gradient.kernels.tangents import TangentsAt
from symgeom.gradient.pointwise.log_density import DOMINANT, LIFT
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array


class Batch:
    """A block of points, shape (m + k, n), at given values of the parameters.

    A whitened tangent is gₐ above the packed L⁻¹GₐL⁻ᵀ, for G = L Lᵀ, with the entries off the
    diagonal scaled by √2. In these coordinates the Hessian of −log det G is the identity.
    """

    def __init__(self, at: TangentsAt, points: Array) -> None:
        self.at, self.points, self.m = at, points, at.potential.m
        self.x = x = points[: self.m]
        values, self._profiles = at.potential.jet_and_profiles(points)
        self._declared = at.tangents.log_density
        self._kappa = float(self._declared.determinant_weight)
        self.g, G = values[: self.m], linalg.unpack(values[self.m :])
        self._factor = linalg.cholesky(G)
        if not self._factor[-1, -1].min(initial=1) > 0:  # by rounding, if g is huge
            is_dominated = self._declared(self.g, np.zeros(x.shape[1])) < DOMINANT
            np.einsum("iin->in", G)[:, is_dominated] *= LIFT
            self._factor = linalg.cholesky(G)

    def likelihood(self) -> Array:
        """Return the sum of log p, followed by that of the scores."""
        values = self._declared(self.g, linalg.log_determinant(self._factor))
        return np.r_[values.sum(), self._score_sum()]

    @cached_property
    def _whitener(self) -> Array:
        return linalg.invert_lower(self._factor)

    @cached_property
    def _inverse(self) -> Array:
        """The packed G⁻¹."""
        R, out = self._whitener, np.empty((len(linalg.pairs(self.m)), self.x.shape[1]))
        for i, rows in enumerate(np.split(out, np.cumsum(range(1, self.m)))):
            np.einsum("kn,kjn->jn", R[i:, i], R[i:, : i + 1], out=rows)
        return out

    @cached_property
    def _covector(self) -> Array:
        """The derivative of log p in g, above that in the packed G."""
        i, j = linalg.triangle(self.m)
        repeats = self._kappa * np.where(i == j, 1.0, 2.0)[:, np.newaxis]
        return np.concatenate([self._by_g(1), self._inverse * repeats])

    def _by_g(self, order: int) -> Array:
        self._declared.law.require_derivatives(order)
        return self._declared.tensor(order, self.g)

    @cached_property
    def _V2(self) -> Array:
        return -self._by_g(2)

    def _jets(self, runner: Runner | None) -> Array:
        shape = -1, self.m + len(linalg.pairs(self.m)), self.x.shape[1]
        jets = runner.run(self.points, self.at.potential.values) if runner else np.empty(0)
        return jets.reshape(shape)

    def scores(self) -> Array:
        """Return ∂ₐ log p, with shape (d, n)."""
        m, x, potential, (i, j) = self.m, self.x, self.at.potential, linalg.triangle(self.m)
        v, H = self._covector[:m], self._covector[m:]
        quadratic = H + v[i] * x[j] + v[j] * x[i] * (i != j)[:, np.newaxis]
        slopes, bends = self._profiles
        ridges = slopes * (potential.directions @ v) + bends * (potential.squares @ H)
        own = self._paired(self.at.tangents.first[1])
        return self.at.chain @ np.concatenate([v, quadratic, ridges, own])

    def _score_sum(self) -> Array:
        """Return the sum of `scores` over the points, by matrix products."""
        m, potential, (i, j) = self.m, self.at.potential, linalg.triangle(self.m)
        v, H, (slopes, bends) = self._covector[:m], self._covector[m:], self._profiles
        outer = v @ self.x.T
        quadratic = H.sum(axis=1) + outer[i, j] + outer[j, i] * (i != j)
        ridges = np.vecdot(slopes @ v.T, potential.directions)
        ridges += np.vecdot(bends @ H.T, potential.squares)
        own = self._paired(self.at.tangents.first[1]).sum(axis=1)
        return self.at.chain @ np.concatenate([v.sum(axis=1), quadratic, ridges, own])

    def metric_sum(self, weights: Array) -> tuple[Array, Array]:
        """Return the weighted sum of the integrand of the g-metric, where no term is curved.

        It is followed by a bound on the terms of each entry on its diagonal.
        """
        at, size = self.at, self.m + len(self._inverse)
        ridges = at.used[at.used >= size] - size
        given = at.potential.directions[ridges], self._profiles[:, ridges], weights
        metric = feature_metric(self.x, linalg.unpack(self._inverse), *given, self._V2, self._kappa)
        chain = at.chain[:, np.r_[:size, size + ridges]]
        return chain @ (chain @ metric).T, (abs(chain) @ np.sqrt(abs(metric.diagonal()))) ** 2

    def second_scores(self) -> Array:
        """Return the derivative of log p along (g_ab, G_ab), for the pairs of `Tangents.second`."""
        return self._paired(self.at.tangents.second[1])

    def _paired(self, runner: Runner | None) -> Array:
        return np.einsum("akn,kn->an", self._jets(runner), self._covector)

    @cached_property
    def whitened(self) -> Array:
        """The whitened tangents, with shape (d, jet, n)."""
        m, n, R = self.m, self.x.shape[1], self._whitener
        size, directions = m + len(linalg.pairs(m)), self.at.potential.directions
        used = self.at.used
        Z = np.zeros((len(used), size, n))
        cuts = np.searchsorted(used, [m, size, size + len(directions)])
        (linear, quadratic, ridges, own), Zs = np.split(used, cuts), np.split(Z, cuts)
        Zs[0][np.arange(len(linear)), linear] = 1

        i, j = (index[quadratic - m] for index in linalg.triangle(m))
        Zs[1][np.arange(len(i)), i], Zs[1][np.arange(len(i)), j] = self.x[j], self.x[i]
        u, v = R.swapaxes(0, 1)[i], R.swapaxes(0, 1)[j] * np.where(i == j, 0.5, 1)[:, None, None]
        _outer(u, v, Zs[1][:, m:])
        Zs[1][:, m:] += _outer(v, u, np.empty_like(Zs[1][:, m:]))

        w, (slopes, bends) = directions[ridges - size], self._profiles[:, ridges - size, np.newaxis]
        np.multiply(w[:, :, np.newaxis], slopes, out=Zs[2][:, :m])
        u = np.matmul(w, R).swapaxes(0, 1)
        _outer(u * bends, u, Zs[2][:, m:])

        if len(own):
            jets = self._jets(self.at.tangents.first[1])
            Zs[3][:] = self._whiten(jets[own - size - len(directions)])
        return (self.at.used_chain @ Z.reshape(len(used), size * n)).reshape(-1, size, n)

    def first(self) -> tuple[Array, Array]:
        """Return the whitened tangents, and the Hessian of −log p applied to them."""
        return self.whitened, self._lowered(self.whitened)

    def dual_terms(self) -> list[Array]:
        """Return the terms of the second derivatives of the slopes of −log p in g and G."""
        third = self._third_derivative(self.whitened)
        return [third] if self.at.tangents.is_flat else [self._lowered(self.second), third]

    @cached_property
    def second(self) -> Array:
        """The whitened second tangents, with shape (d, d, jet, n)."""
        keys, runner = self.at.tangents.second
        Z, (a, b) = self._whiten(self._jets(runner)), keys.reshape(-1, 2).T
        d = self.at.chain.shape[0]
        full = np.zeros((d, d, *Z.shape[1:]))
        full[a, b] = full[b, a] = Z
        return full

    def _lowered(self, whitened: Array) -> Array:
        """Apply the Hessian of −log p to whitened tangents, of shape (..., jet, n)."""
        m, V2 = self.m, self._V2
        if V2.shape == (1, 1) and V2.item() == self._kappa == 1:
            return whitened
        out, g = self._kappa * whitened, whitened[..., :m, :]
        out[..., :m, :] = V2 * g if V2.ndim == 2 else np.einsum("ijn,...jn->...in", V2, g)
        return out

    def _third_derivative(self, whitened: Array) -> Array:
        """Apply the third derivative of −log p to each pair of tangents: shape (d, d, jet, n)."""
        m, B, (i, j) = self.m, self._matrices(whitened), linalg.triangle(self.m)
        g, V3 = whitened[:, :m], -self._by_g(3)
        product = np.einsum("apkn,bpkn->abpn", B[:, i], B[:, j])
        out = np.empty((len(B), *whitened.shape))
        out[:, :, m:] = -self._kappa * (product + product.swapaxes(0, 1)) * _scales(m)
        if V3.ndim == 2:
            out[:, :, :m] = V3 * g * g[:, np.newaxis]
        else:
            out[:, :, :m] = np.einsum("ajkn,bjn->abkn", np.einsum("ijkn,ain->ajkn", V3, g), g)
        return out

    def hessian_tangents(self) -> Array:
        """Return the matrices L⁻¹GₐL⁻ᵀ, with shape (d, m, m, n)."""
        return self._matrices(self.whitened)

    def hessian_sizes(self) -> Array:
        """Return the norms of L⁻¹GₐL⁻ᵀ, with shape (d, n)."""
        return np.linalg.norm(self.whitened[:, self.m :], axis=1)

    def _matrices(self, whitened: Array) -> Array:
        return linalg.unpack(whitened[:, self.m :] / _scales(self.m), axis=1)

    def _whiten(self, jets: Array) -> Array:
        m, R, (i, j) = self.m, self._whitener, linalg.triangle(self.m)
        half = np.einsum("ikn,akln->ailn", R, linalg.unpack(jets[:, m:], axis=1))
        jets[:, m:] = np.einsum("ailn,jln->aijn", half, R)[:, i, j] * _scales(m)
        return jets


def _scales(m: int) -> Array:
    i, j = linalg.triangle(m)
    return np.where(i == j, 1, np.sqrt(2))[:, np.newaxis]


def _outer(u: Array, v: Array, out: Array) -> Array:
    """Write the scaled lower triangle of u vᵀ, for u and v of shape (k, m, n)."""
    scaled = np.sqrt(2) * u
    for i in range(u.shape[1]):
        start = i * (i + 1) // 2
        np.multiply(scaled[:, i, np.newaxis], v[:, :i], out=out[:, start : start + i])
        np.multiply(u[:, i], v[:, i], out=out[:, start + i])
    return out
