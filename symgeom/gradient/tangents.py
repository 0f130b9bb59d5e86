"""Numbers for the derivatives of g and G in the parameters.

Most parameters only weigh a fixed function of x: an entry of b or A, or a ridge. The tangents of
those features are known from the jet itself. Each other term is differentiated symbolically.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from scipy import sparse

from symgeom.gradient.evaluator import Evaluator, Potential
from symgeom.gradient.gram import feature_metric
from symgeom.gradient.jets import jet, prepared
from symgeom.gradient.seams import require_smooth_likelihood
from symgeom.gradient.table import Table
from symgeom.kernels import Program
from symgeom.kernels.kernel import Runner, runner_for
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array
from symgeom.symbolic.derivatives import derivative

Indices = NDArray[np.intp]
Derived = dict[tuple[int, ...], sp.Expr]
"""Derivatives of ψ, by the sorted indices of the parameters. Those that vanish are left out."""


class Tangents:
    """The kernels for the first and second derivatives of a jet in the parameters."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, split = evaluator, evaluator.split
        self._index = {p: a for a, p in enumerate(split.params)}
        x, A = split.variables, split.quadratic.tolist()
        self._weights = [*split.linear, *(A[i][j] for i, j in linalg.pairs(len(x)))]
        self._curved = [term for term in [sp.Add(*split.rest)] if self._params_in(term)]
        for ridge in evaluator.ridges:
            is_curved = self._params_in(sp.Tuple(ridge.profile, ridge.offset, *ridge.direction))
            self._weights.append(sp.S.Zero if is_curved else ridge.weight)
            self._curved += [ridge.term(x)] if is_curved else []
        require_smooth_likelihood(evaluator, self._curved)
        self._table = Table(self._weights, split.params)
        self._bent = sorted({k for (k, _), s in self._table.slopes.items() if s.free_symbols})

    def _params_in(self, expr: sp.Basic) -> list[int]:
        return sorted(self._index[s] for s in expr.free_symbols if s in self._index)

    def _derive(self, terms: Iterable[tuple[tuple[int, ...], sp.Expr]]) -> Derived:
        sums, params = defaultdict(list), self.evaluator.split.params
        for key, term in terms:
            for a in self._params_in(term):
                if not key or a >= key[-1]:
                    sums[*key, a].append(derivative(term, params[a]))
        return {key: sp.Add(*parts) for key, parts in sums.items()}

    def _kernel(self, derived: Derived) -> tuple[Indices, Runner | None]:
        split = self.evaluator.split
        outputs = [entry for psi in derived.values() for entry in jet(psi, split.variables)]
        program = Program(split.variables, split.params)
        runner = runner_for(program, outputs, self.evaluator.backend) if outputs else None
        return np.array(list(derived), dtype=np.intp), runner

    def _first_of(self, terms: Iterable[sp.Expr]) -> Derived:
        return self._derive(((), prepared(term, self.evaluator.split.variables)) for term in terms)

    def _weighted(self, k: int) -> sp.Expr:
        """Return the term of feature k."""
        x = self.evaluator.split.variables
        entries = linalg.pairs(len(x))
        if k < len(x):
            return self._weights[k] * x[k]
        if k >= len(x) + len(entries):
            return self.evaluator.ridges[k - len(x) - len(entries)].term(x)
        i, j = entries[k - len(x)]
        return self._weights[k] * x[i] * x[j] / (2 if i == j else 1)

    @property
    def is_flat(self) -> bool:
        """Whether ψ is plainly affine in the parameters."""
        return not len(self.second[0])

    def first_derivatives(self) -> Derived:
        """Return every ∂ₐψ, in prepared form."""
        return self._first_of([*self._curved, *map(self._weighted, self._table.varying)])

    @cached_property
    def first(self) -> tuple[Indices, Runner | None]:
        """The parameters of the curved terms, and the kernel of the jets of those terms' ∂ₐψ."""
        return self._kernel(self._first_of(self._curved))

    @cached_property
    def second(self) -> tuple[Indices, Runner | None]:
        """The pairs a ≤ b with ∂ₐ∂_bψ ≠ 0, and the kernel of their jets."""
        first = self._first_of([*self._curved, *map(self._weighted, self._bent)])
        return self._kernel(self._derive(first.items()))

    def chain(self, values: Array) -> sparse.csr_array:
        """Return the matrix from the tangents of the features and of `first` to the parameters'."""
        return self._chain_at(values) if self._bent else self._constant_chain

    @cached_property
    def _constant_chain(self) -> sparse.csr_array:
        return self._chain_at(np.zeros(len(self._index)))

    def _chain_at(self, values: Array) -> sparse.csr_array:
        own = sparse.eye_array(len(values), format="csc")[:, self.first[0].reshape(-1)]
        return sparse.hstack([self._table.jacobian(values).T, own], format="csr")


class Chart:
    """The tangents at given values, of all the parameters or `only` of some."""

    def __init__(self, tangents: Tangents, values: Array, only: Indices | None = None) -> None:
        self.tangents = tangents
        self.potential: Potential = tangents.evaluator.at(values)
        chain = tangents.chain(values)
        self.chain = chain if only is None or len(only) == len(values) else chain[only]
        self.used = np.unique(self.chain.indices)

    @cached_property
    def used_chain(self) -> sparse.csr_array:
        """The columns of `chain` that are not zero."""
        return self.chain[:, self.used]


class Frame:
    """A block of points, shape (m, n), in a chart.

    A whitened tangent is gₐ above the packed L⁻¹GₐL⁻ᵀ, for G = L Lᵀ, with the entries off the
    diagonal scaled by √2. The dot product of two of them is the integrand of the g-metric.
    """

    def __init__(self, chart: Chart, x: Array) -> None:
        self.chart, self.x, self.m = chart, x, len(x)
        values, self._profiles = chart.potential.jet_and_profiles(x)
        self.g, self._factor = values[: self.m], linalg.cholesky(linalg.unpack(values[self.m :]))

    def log_density(self) -> Array:
        """Return log p."""
        square = np.einsum("in,in->n", self.g, self.g) + self.m * np.log(2 * np.pi)
        return linalg.log_determinant(self._factor) - square / 2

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
        """The derivative of log p in the jet: −g above the packed G⁻¹, doubled off the diagonal."""
        i, j = linalg.triangle(self.m)
        return np.concatenate([-self.g, self._inverse * np.where(i == j, 1.0, 2.0)[:, np.newaxis]])

    def _jets(self, runner: Runner | None) -> Array:
        shape = -1, self.m + len(linalg.pairs(self.m)), self.x.shape[1]
        jets = runner.run(self.x, self.chart.potential.values) if runner else np.empty(0)
        return jets.reshape(shape)

    def scores(self) -> Array:
        """Return ∂ₐ log p = −g·gₐ + tr(G⁻¹Gₐ), with shape (d, n)."""
        m, x, potential, (i, j) = self.m, self.x, self.chart.potential, linalg.triangle(self.m)
        v, H = self._covector[:m], self._covector[m:]
        quadratic = H + v[i] * x[j] + v[j] * x[i] * (i != j)[:, np.newaxis]
        slopes, bends = self._profiles
        ridges = slopes * (potential.directions @ v) + bends * (potential.squares @ H)
        own = self._paired(self.chart.tangents.first[1])
        return self.chart.chain @ np.concatenate([v, quadratic, ridges, own])

    def score_sum(self) -> Array:
        """Return the sum of `scores` over the points, by matrix products."""
        m, potential, (i, j) = self.m, self.chart.potential, linalg.triangle(self.m)
        v, H, (slopes, bends) = self._covector[:m], self._covector[m:], self._profiles
        outer = v @ self.x.T
        quadratic = H.sum(axis=1) + outer[i, j] + outer[j, i] * (i != j)
        ridges = np.vecdot(slopes @ v.T, potential.directions)
        ridges += np.vecdot(bends @ H.T, potential.squares)
        own = self._paired(self.chart.tangents.first[1]).sum(axis=1)
        return self.chart.chain @ np.concatenate([v.sum(axis=1), quadratic, ridges, own])

    def metric_sum(self, weights: Array) -> Array:
        """Return the weighted sum of the integrand of the g-metric, where no term is curved."""
        chart, size = self.chart, len(self._covector)
        ridges = chart.used[chart.used >= size] - size
        given = chart.potential.directions[ridges], self._profiles[:, ridges], weights
        metric = feature_metric(self.x, linalg.unpack(self._inverse), *given)
        chain = chart.chain[:, np.r_[:size, size + ridges]]
        return chain @ (chain @ metric).T

    def second_scores(self) -> Array:
        """Return −g·g_ab + tr(G⁻¹G_ab), for the pairs of `Tangents.second`."""
        return self._paired(self.chart.tangents.second[1])

    def _paired(self, runner: Runner | None) -> Array:
        return np.einsum("akn,kn->an", self._jets(runner), self._covector)

    def whitened(self) -> Array:
        """Return the whitened tangents, with shape (d, jet, n)."""
        m, n, R = self.m, self.x.shape[1], self._whitener
        size, directions = m + len(linalg.pairs(m)), self.chart.potential.directions
        used = self.chart.used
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
            jets = self._jets(self.chart.tangents.first[1])
            Zs[3][:] = self._whiten(jets[own - size - len(directions)])
        return (self.chart.used_chain @ Z.reshape(len(used), size * n)).reshape(-1, size, n)

    def second_whitened(self) -> Array:
        """Return the whitened second tangents, with shape (d, d, jet, n)."""
        keys, runner = self.chart.tangents.second
        Z, (a, b), d = (
            self._whiten(self._jets(runner)),
            keys.reshape(-1, 2).T,
            self.chart.chain.shape[0],
        )
        full = np.zeros((d, d, *Z.shape[1:]))
        full[a, b] = full[b, a] = Z
        return full

    def products(self, whitened: Array) -> Array:
        """Return (Bₐ B_b + B_b Bₐ)/2 as whitened vectors, with shape (d, d, jet, n)."""
        m, B, (i, j) = self.m, matrices(whitened, self.m), linalg.triangle(self.m)
        product = np.einsum("apkn,bpkn->abpn", B[:, i], B[:, j])
        out = np.zeros((len(B), *whitened.shape))
        out[:, :, m:] = (product + product.swapaxes(0, 1)) / 2 * _scales(m)
        return out

    def _whiten(self, jets: Array) -> Array:
        m, R, (i, j) = self.m, self._whitener, linalg.triangle(self.m)
        half = np.einsum("ikn,akln->ailn", R, linalg.unpack(jets[:, m:], axis=1))
        jets[:, m:] = np.einsum("ailn,jln->aijn", half, R)[:, i, j] * _scales(m)
        return jets


def _scales(m: int) -> Array:
    i, j = linalg.triangle(m)
    return np.where(i == j, 1, np.sqrt(2))[:, np.newaxis]


def matrices(whitened: Array, m: int) -> Array:
    """Return the matrices L⁻¹GₐL⁻ᵀ, shape (..., m, m, n), of whitened tangents."""
    return linalg.unpack(whitened[..., m:, :] / _scales(m), axis=whitened.ndim - 2)


def _outer(u: Array, v: Array, out: Array) -> Array:
    """Write the scaled lower triangle of u vᵀ, for u and v of shape (k, m, n)."""
    scaled = np.sqrt(2) * u
    for i in range(u.shape[1]):
        start = i * (i + 1) // 2
        np.multiply(scaled[:, i, np.newaxis], v[:, :i], out=out[:, start : start + i])
        np.multiply(u[:, i], v[:, i], out=out[:, start + i])
    return out
