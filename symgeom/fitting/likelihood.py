"""All that a fit knows of a model, and the objective that it makes of that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from symgeom.numeric.blocks import Array, Mask


class Likelihood(Protocol):
    """A log-likelihood in d parameters. Every value is a mean over the rows.

    A matrix M is asked for in a `basis` B of shape (d, k), as BᵀMB.
    """

    @property
    def n_rows(self) -> int:
        """The number of observations."""

    @property
    def is_concave(self) -> bool:
        """Whether it is known to be concave, so that one start is enough."""

    @property
    def nonlinear(self) -> Mask:
        """The parameters, such as knots, that stay at a guess while the others adapt to it."""

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        """Return log p and its gradient. They may be NaN or infinite."""

    def metric(self, u: Array, basis: Array) -> Array:
        """Return the symmetric J of the steps J⁻¹S. It need not be definite."""

    def hessian(self, u: Array, basis: Array) -> Array:
        """Return the Hessian of −log p."""

    def starts(self) -> Iterator[list[Array]]:
        """Yield batches of guesses. A batch is used only if the earlier ones were all unusable."""

    def restarts(self, u: Array | None, seed: int) -> list[Array]:
        """Return guesses that each replace one part of a local optimum `u`, or else new ones."""

    def degenerate(self, u: Array) -> Mask:
        """Return the parameters that act on too few rows for `u` to count as an estimate."""

    def subsample(self, size: int) -> "Likelihood":
        """Return the likelihood of so many rows, the same on every call."""


@dataclass(frozen=True)
class Evaluation:
    """The objective at `u`, infinite where undefined, and the `length` of the step to there."""

    u: Array
    value: float
    gradient: Array
    loglik: float
    length: float = 0.0


@dataclass(frozen=True)
class Objective:
    """What a fit minimises: ½ Σ `penalty` u² less the mean log-likelihood.

    One that `is_large` has too many parameters for exact metrics and for a search of many starts.
    """

    likelihood: Likelihood
    penalty: Array
    is_large: bool = False

    def at(self, u: Array, length: float = 0.0) -> Evaluation:
        """Return the value and the gradient."""
        mean, score = self.likelihood.value_and_score(u)
        value = self.penalty @ u**2 / 2 - mean if np.isfinite(mean + score.sum()) else np.inf
        loglik = float(self.likelihood.n_rows * mean)
        return Evaluation(u, float(value), self.penalty * u - score, loglik, length)

    def metric(self, u: Array, basis: Array) -> Array:
        """Return the likelihood's metric plus the penalty's Hessian."""
        return self.likelihood.metric(u, basis) + self._of_penalty(basis)

    def hessian(self, u: Array, basis: Array) -> Array:
        """Return the objective's Hessian."""
        return self.likelihood.hessian(u, basis) + self._of_penalty(basis)

    def _of_penalty(self, basis: Array) -> Array | float:
        return (basis.T * self.penalty) @ basis if self.penalty.any() else 0.0

    def subsample(self, size: int) -> "Objective":
        """Return an estimate of this objective from at most `size` rows."""
        if size >= self.likelihood.n_rows:
            return self
        return replace(self, likelihood=self.likelihood.subsample(size))
