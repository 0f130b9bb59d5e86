"""A gradient model and its rows as a `Likelihood`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from symgeom.gradient import moments
from symgeom.gradient.distribution import METRICS, GradientDistribution
from symgeom.gradient.rows import Rows
from symgeom.gradient.starts import guesses
from symgeom.gradient.tangents import Chart, Frame, Indices, Tangents, matrices
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

if TYPE_CHECKING:
    from symgeom.gradient.model import GradientModel

_ROWS_FOR_STARTS = 256
_SOBOL_POINTS = 2048


@dataclass(frozen=True)
class GradientLikelihood:
    """The likelihood of `rows`, whose metric is the mean of a `moment`.

    That mean is over the rows, or `under_model` for the e-metric. Any definite metric leads a
    damped fit to the same optimum, so a few Sobol points then stand in for the quadrature.
    """

    model: "GradientModel"
    rows: Rows
    moment: moments.Moment
    under_model: Literal["sobol", "quadrature"] | None

    @classmethod
    def for_method(
        cls, model: "GradientModel", rows: Rows, kind: str, damped: bool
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
        return self.model.tangents.is_flat  # Sei's Theorem 4

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        means = self._mean(moments.likelihood, u)
        return means[0], means[1:]

    def metric(self, u: Array, basis: Array) -> Array:
        if not self.under_model:
            return self._mean(self.moment, u, basis)
        dist = GradientDistribution(self.model, tuple(u.tolist()), "within the feasible set")
        if self.under_model == "quadrature":
            return basis.T @ dist.metric("e", tolerance=1e-3) @ basis
        count = 2 ** int(np.ceil(np.log2(max(_SOBOL_POINTS, 8 * basis.shape[1]))))
        points = dist.from_normal(next(sobol_points(self.rows.m, count)))
        return _total(self.moment, self.model, u, basis, points) / count

    def hessian(self, u: Array, basis: Array) -> Array:
        J = self._mean(moments.g_metric, u, basis)
        if self.model.tangents.is_flat:
            return J
        return J + basis.T @ self._mean(moments.hessian_excess, u) @ basis

    def starts(self) -> Iterator[list[Array]]:
        sample = self.rows.subsample(max(_ROWS_FOR_STARTS, 8 * self.rows.m))
        return guesses(self.model.tangents, sample)

    def subsample(self, size: int) -> "GradientLikelihood":
        return replace(self, rows=Rows(self.rows.subsample(size), self.model.variables))

    def _mean(self, moment: moments.Moment, u: Array, basis: Array | None = None) -> Array:
        return self.rows.sum(partial(_total, moment, self.model, u, basis)) / self.rows.n


def _total(
    moment: moments.Moment, model: "GradientModel", u: Array, basis: Array | None, points: Array
) -> Array:
    only: Indices | None = None if basis is None else basis.argmax(axis=0)
    return moments.total(moment, Chart(model.tangents, u, only), points)[0]


def hessian_tangents(tangents: Tangents, u: Array, points: Array) -> Array:
    """Return L⁻¹GₐL⁻ᵀ for G = L Lᵀ, with shape (d, m, m, n), at points of shape (n, m)."""
    return matrices(Frame(Chart(tangents, u), points.T).whitened(), points.shape[1])
