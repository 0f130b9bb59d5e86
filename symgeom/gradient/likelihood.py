"""A gradient model and its rows as a `Likelihood`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from symgeom.gradient import integrands
from symgeom.gradient.base import ModelBase
from symgeom.gradient.distribution import METRICS
from symgeom.gradient.rows import Rows
from symgeom.gradient.starts import guesses
from symgeom.gradient.tangents import Indices, TangentsAt
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

_ROWS_FOR_STARTS = 256
_SOBOL_POINTS = 2048


@dataclass(frozen=True)
class GradientLikelihood:
    """The likelihood of `rows`, whose metric is the mean of an `integrand`.

    That mean is over the rows, or `under_model` for the e-metric. Any definite metric leads a
    damped fit to the same optimum, so a few Sobol points then stand in for the quadrature.
    """

    model: ModelBase
    rows: Rows
    integrand: integrands.Integrand
    under_model: Literal["sobol", "quadrature"] | None

    @classmethod
    def for_method(
        cls, model: ModelBase, rows: Rows, kind: str, damped: bool
    ) -> "GradientLikelihood":
        """Return the likelihood for e-, m- or g-scoring."""
        if kind == "e":
            return cls(model, rows, METRICS[kind], "sobol" if damped else "quadrature")
        return cls(model, rows, METRICS[kind], None)

    @property
    def n_rows(self) -> int:
        return self.rows.n

    @property
    def is_concave(self) -> bool:
        return self.model.tangents.is_convex

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        means = self._mean(integrands.likelihood, u)
        return means[0], means[1:]

    def metric(self, u: Array, basis: Array) -> Array:
        if not self.under_model:
            return self._mean(self.integrand, u, basis)
        dist = self.model.density_at(u)
        if self.under_model == "quadrature":
            at = TangentsAt(self.model.tangents, u, basis)
            return integrands.mean_under(self.integrand, at, dist, 1e-3)
        count = 2 ** int(np.ceil(np.log2(max(_SOBOL_POINTS, 8 * basis.shape[1]))))
        points = dist.from_normal(next(sobol_points(self.rows.m, count)))
        return _total(self.integrand, self.model, u, basis, points) / count

    def hessian(self, u: Array, basis: Array) -> Array:
        J = self._mean(integrands.g_metric, u, basis)
        if self.model.tangents.is_flat:
            return J
        return J + basis.T @ self._mean(integrands.hessian_excess, u) @ basis

    def starts(self) -> Iterator[list[Array]]:
        sample = self.rows.subsample(max(_ROWS_FOR_STARTS, 8 * self.rows.m))
        return guesses(self.model.tangents, sample)

    def subsample(self, size: int) -> "GradientLikelihood":
        return replace(self, rows=Rows(self.rows.subsample(size), self.model.variables))

    def _mean(self, integrand: integrands.Integrand, u: Array, basis: Array | None = None) -> Array:
        return self.rows.sum(partial(_total, integrand, self.model, u, basis)) / self.rows.n


def _total(
    integrand: integrands.Integrand, model: ModelBase, u: Array, basis: Array | None, points: Array
) -> Array:
    only: Indices | None = None if basis is None else basis.argmax(axis=0)
    return integrands.total(integrand, TangentsAt(model.tangents, u, only), points)[0]
