"""A gradient model and its rows as a `Likelihood`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, cast

import numpy as np

from symgeom.gradient import integrands
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.arrays.guesses import ArrayGuesser
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import Dataset, joined
from symgeom.gradient.fitting.starts import Guesser, nonlinear_in, terms_of
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.quadrature import sobol_points

_ROWS_FOR_STARTS = 256
_SOBOL_POINTS = 2048
_ROWS_PER_PARAMETER = 4
_ROWS_COMPARED = 2**16
_MOST_WORK = 2**29  # entries of arrays, for one Hessian
_ROWS_FOR_SCORES = 8  # for each parameter; with fewer, their outer product is a poor estimate
_FEWEST_ROWS, _WIDE = 64, 16  # rows, variables
_HESSIAN_ERROR, _MOST_GUARDED = 1e-2, 4096  # the rows may each need mpmath
_MOST_GIVEN = 2**14  # rows of covariates, over which the e-metric is a mean


@dataclass(frozen=True)
class GradientLikelihood:
    """The likelihood of `rows`, whose metric is the mean of an `integrand`.

    That mean is over the rows, or `under_model` for the e-metric. Any definite metric leads a
    damped fit to the same optimum, so a few Sobol points serve unless it is `by_quadrature`.
    """

    model: ModelBase
    rows: Dataset
    integrand: integrands.Integrand
    under_model: bool
    by_quadrature: bool

    @property
    def n_rows(self) -> int:
        return self.rows.n

    @property
    def is_concave(self) -> bool:
        """Whether Sei's Theorem 4 applies."""
        return self.model.tangents.is_flat and self.model.law.is_log_concave

    @property
    def nonlinear(self) -> Mask:
        return nonlinear_in(terms_of(self.model), len(self.model.params))

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        means = self._mean(integrands.likelihood, u)
        return means[0], means[1:]

    def metric(self, u: Array, basis: Array) -> Array:
        if not self.under_model:
            return self._mean(self.integrand, u, basis)
        dist, m = self.model.density_at(u), len(self.model.variables)
        if self.by_quadrature:
            at = self.model.tangents.at(u, basis)
            return dist.mean(partial(integrands.total, self.integrand, at), 1e-3, self._given)
        count = 2 ** int(np.ceil(np.log2(max(_SOBOL_POINTS, 8 * basis.shape[1]))))
        order = np.random.default_rng(0).permutation(len(self._given))
        given = self._given[np.resize(order, count)]
        points = dist.from_normal(joined(next(sobol_points(m, count)), given))
        return _total(self.integrand, self.model, u, basis, joined(points, given)) / count

    @cached_property
    def _given(self) -> Array:
        """The covariates of the rows."""
        if not self.model.covariates:
            return np.empty((1, 0))
        return self.rows.subsample(_MOST_GIVEN)[:, len(self.model.variables) :]

    def hessian(self, u: Array, basis: Array) -> Array:
        if self.model.law.smoothness < 2:  # under a kink, the scores' outer product estimates it
            return self._mean(integrands.m_metric, u, basis)
        probes = self.rows.subsample
        model = self.model.sound_for(integrands.hessian_excess, u, probes, _HESSIAN_ERROR)
        if model is not self.model:
            return replace(self.subsample(_MOST_GUARDED), model=model).hessian(u, basis)
        J = self._mean(integrands.g_metric, u, basis)
        if self.model.tangents.is_flat:
            return J
        excess = basis.T @ self._mean(integrands.hessian_excess, u) @ basis
        if not _is_selection(basis):
            # The problem is ill-conditioned. Where the last bits of u decide the excess, leave it
            # out: its mean under the model is 0.
            beside = u + np.spacing(u) * np.random.default_rng(0).integers(-4, 5, len(u))
            noise = excess - basis.T @ self._mean(integrands.hessian_excess, beside) @ basis
            if np.abs(noise).max() > 1e-3:
                return J
        return J + excess

    def starts(self) -> Iterator[list[Array]]:
        return self._guesser(0).batches()

    def restarts(self, u: Array | None, seed: int) -> list[Array]:
        guesser = self._guesser(1 + seed)
        return guesser.placing_all_terms() if u is None else guesser.replacing_one_term(u)

    def _guesser(self, seed: int) -> Guesser | ArrayGuesser:
        sample = self.rows.subsample(max(_ROWS_FOR_STARTS, 8 * len(self.model.inputs)))
        return Guesser(self.model, sample, seed)

    def degenerate(self, u: Array) -> Mask:
        """Return the nonlinear parameters of the terms that act on few rows.

        With sᵢ the size of G⁻¹Gₐ at the distinct rows, a parameter acts on (Σs)²/Σs² of them.
        A term needs a few for each nonlinear parameter, or else a fifth of all rows.
        A parameter that G does not hold, such as the intercept of a regression, acts on g alone.
        """
        return self._short_of(self._rows_acted_on(u), u) if self.nonlinear.any() else self.nonlinear

    def _rows_acted_on(self, u: Array) -> Array:
        nonlinear, rows = self.nonlinear, np.zeros(len(u))
        basis = np.eye(len(u))[:, nonlinear]
        sizes, squares = self.rows.sum(partial(_sizes_at_distinct, self.model, u, basis))
        rows[nonlinear] = np.nan_to_num(sizes**2 / squares, posinf=0)
        return rows

    def _short_of(self, rows: Array, u: Array) -> Mask:
        found = np.zeros(len(u), dtype=bool)
        for term in terms_of(self.model):
            is_few = rows < self._rows_needed(term.nonlinear.sum())
            found |= term.nonlinear & is_few & term.weight(u).any()
        if found.any():
            in_G = self.model.formulas.hessian().free_symbols
            found &= [p in in_G for p in self.model.split.params]
        return found

    def _rows_needed(self, parameters: float) -> float:
        return min(_ROWS_PER_PARAMETER * parameters, self.rows.n / 5)

    def subsample(self, size: int) -> Self:
        return replace(self, rows=Dataset(self.rows.subsample(size), self.model.inputs))

    def _mean(self, integrand: integrands.Integrand, u: Array, basis: Array | None = None) -> Array:
        return self.rows.sum(partial(_total, integrand, self.model, u, basis)) / self.rows.n


class ArrayLikelihood(GradientLikelihood):
    """The likelihood of a model whose tangents come from its array program."""

    @property
    def _tangents(self) -> ArrayTangents:
        return cast(ArrayTangents, self.model.tangents)

    @property
    def nonlinear(self) -> Mask:
        return self._tangents.layers.nonlinear

    def metric(self, u: Array, basis: Array) -> Array:
        """Where G as one matrix would be slow, the Hessian stands in for the g-metric."""
        if self.by_quadrature or self.under_model:
            return super().metric(u, basis)
        is_slow = self.integrand is integrands.g_metric and self._tangents.lowering.rank
        integrand = integrands.hessian if is_slow else self.integrand
        return self._thinned._mean(integrand, u, basis)

    @cached_property
    def _thinned(self) -> GradientLikelihood:
        """Fewer rows, if each has so many variables that it tells much about few parameters."""
        rows = max(_FEWEST_ROWS, self.rows.n * _WIDE // len(self.model.variables))
        is_wide = rows < self.rows.n and self.integrand is integrands.g_metric
        return self.subsample(rows) if is_wide else self

    def hessian(self, u: Array, basis: Array) -> Array:
        """Return the Hessian, or an estimate of it where it would take many seconds."""
        key, last = u.tobytes() + basis.tobytes(), self._last_hessian
        if key not in last:  # the test for a saddle and the standard errors need the same one
            last.clear()
            last[key] = self._hessian(u, basis)
        return last[key]

    @cached_property
    def _last_hessian(self) -> dict[bytes, Array]:
        return {}

    def _hessian(self, u: Array, basis: Array) -> Array:
        d, n = len(u), self.rows.n
        rows = max(_MOST_WORK // (d * self._tangents.likelihood_work), _FEWEST_ROWS)
        if self.model.law.smoothness < 2 or n > max(rows, _ROWS_FOR_SCORES * d):
            return self._mean(integrands.m_metric, u, basis)
        return (self.subsample(rows) if rows < n else self)._mean(integrands.hessian, u, basis)

    def _guesser(self, seed: int) -> ArrayGuesser:
        region, sample = self.model.feasible_set, self.rows.subsample(_ROWS_FOR_STARTS)
        signed = np.array([bool(p.is_nonnegative) for p in self.model.params])
        signed |= (region.bounds.side > 0) & (region.bounds.limit >= 0) if region else False
        return ArrayGuesser(self._tangents.lowering, self._tangents.layers, signed, sample, seed)

    def _short_of(self, rows: Array, u: Array) -> Mask:
        """Leave out those that act on no row at other values either, as beside a weight of 0."""
        has_effect = rows > 0
        if (is_idle := self.nonlinear & ~has_effect).any():
            moved = np.where(is_idle, np.random.default_rng(0).uniform(0.1, 0.2, len(u)), u)
            has_effect |= self.subsample(_FEWEST_ROWS)._rows_acted_on(moved) > 0
        return has_effect & (rows < self._rows_needed(self._tangents.layers.per_term))


def _total(
    integrand: integrands.Integrand, model: ModelBase, u: Array, basis: Array | None, points: Array
) -> Array:
    only = basis.argmax(axis=0) if basis is not None and _is_selection(basis) else basis
    return integrands.total(integrand, model.tangents.at(u, only), points)[0]


def _is_selection(basis: Array) -> bool:
    return bool(np.count_nonzero(basis) == basis.shape[1] == np.count_nonzero(basis == 1))


def _sizes_at_distinct(model: ModelBase, u: Array, basis: Array, points: Array) -> Array:
    """Sum `hessian_sizes` with tied rows counted once in each block."""
    blocks = np.split(points, range(_ROWS_COMPARED, len(points), _ROWS_COMPARED))
    mix = np.random.default_rng(0).normal(size=points.shape[1])
    distinct = (x[np.unique((x * mix).sum(axis=1), return_index=True)[1]] for x in blocks)
    return np.sum([_total(integrands.hessian_sizes, model, u, basis, x) for x in distinct], axis=0)
