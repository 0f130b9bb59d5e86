"""What a fit minimises: the negative penalised log-likelihood, per row."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from symgeom.gradient import moments
from symgeom.gradient.distribution import METRICS, GradientDistribution
from symgeom.gradient.rows import Rows
from symgeom.gradient.tangents import Chart, Indices
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

if TYPE_CHECKING:
    from symgeom.gradient.model import GradientModel


@dataclass(frozen=True)
class Point:
    """The objective at the parameters `u`. Its value is infinite where it is not defined."""

    u: Array
    value: float
    gradient: Array
    loglik: float


@dataclass(frozen=True)
class Objective:
    """A model, its data, and the weights of the penalty."""

    model: "GradientModel"
    rows: Rows
    penalty: Array

    def mean(
        self,
        moment: moments.Moment,
        u: Array,
        only: Indices | None = None,
        sample: Array | None = None,
    ) -> Array:
        """Return the mean of a moment over the rows, or over a `sample` in their place."""
        total = partial(_total, moment, self.model, u, only)
        return self.rows.sum(total) / self.rows.n if sample is None else total(sample) / len(sample)

    def at(self, u: Array, sample: Array | None = None) -> Point:
        """Return the value and the gradient."""
        means, n = self.mean(moments.likelihood, u, sample=sample), self.rows.n
        value = self.penalty @ u**2 / (2 * n) - means[0] if np.isfinite(means).all() else np.inf
        return Point(u, float(value), self.penalty * u / n - means[1:], float(n * means[0]))

    def metric(self, kind: str, u: Array, only: Indices, sample: Array | None = None) -> Array:
        """Return the metric in `only` some parameters, with the Hessian of the penalty added.

        The e-metric is a mean under the model. With a `sample`, as many Sobol points stand in for
        that; any positive definite metric leads a damped fit to the same optimum.
        """
        if kind != "e":
            J = self.mean(METRICS[kind], u, only, sample)
        else:
            dist = GradientDistribution(self.model, tuple(u.tolist()), "within the fence")
            if sample is None:
                J = dist.metric("e", tolerance=1e-3)[np.ix_(only, only)]
            else:
                count = 2 ** int(np.ceil(np.log2(max(len(sample), 1024, 8 * len(only)))))
                points = dist.from_normal(next(sobol_points(self.rows.m, count)))
                J = self.mean(METRICS[kind], u, only, points)
        return J + np.diag(self.penalty[only] / self.rows.n)

    def hessian(self, u: Array, only: Indices) -> Array:
        """Return the observed Hessian. For a g-flat model it is the g-metric (Sei's Theorem 4)."""
        J = self.metric("g", u, only)
        if self.model.tangents.is_flat:
            return J
        return J + self.mean(moments.hessian_excess, u)[np.ix_(only, only)]


def _total(
    moment: moments.Moment, model: "GradientModel", u: Array, only: Indices | None, points: Array
) -> Array:
    return moments.total(moment, Chart(model.tangents, u, only), points)[0]
