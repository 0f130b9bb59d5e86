"""A family at given values of its parameters."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symgeom.geometry.log_density import LogDensity
from symgeom.geometry.sampling import Sampler, sampler
from symgeom.gradient.dataset import points_of
from symgeom.gradient.reference import normal_draws
from symgeom.numeric.blocks import Array


class FamilyDistribution:
    """A distribution of a `Family`, as ``family(values)`` and a fit give it.

    Attributes
    ----------
    model : Family
    values : ndarray of shape (d,)

    Examples
    --------
    >>> import sympy as sp
    >>> from symgeom import Family
    >>> poisson = Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0)(r=2)
    >>> poisson.logpdf([0, 0.5]).tolist(), poisson.sample(3, rng=0).shape
    ([-2.0, -inf], (3, 1))
    """

    proof = "the values lie in the domain of the family"

    def __init__(self, model: Any, log_density: LogDensity, values: Array) -> None:
        self.model, self._log_density, self.values = model, log_density, values

    @property
    def params(self) -> dict[str, float]:
        """The values, by name."""
        return {p.name: v for p, v in zip(self.model.params, self.values.tolist(), strict=True)}

    def logpdf(self, x: ArrayLike) -> Array:
        """Return log p, of shape (...), at points of shape (..., m). It is −∞ off the support."""
        points, shape = points_of(x, self.model.variables)
        with np.errstate(all="ignore"):
            return self._log_density.logpdf(points, self.values).reshape(shape)[()]

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density, or the probability of a discrete point."""
        return np.exp(self.logpdf(x))

    def sample(self, n: int = 1, rng: int | np.random.Generator | None = None) -> Array:
        """Return n independent draws, of shape (n, m).

        One variable is drawn by inverting its distribution function, and several by rejection.
        """
        z = normal_draws(n, 2, rng)
        with np.errstate(all="ignore"):
            return self._sampler(z)

    @cached_property
    def _sampler(self) -> Sampler:
        return sampler(self._log_density, self.values)

    def __repr__(self) -> str:
        return f"FamilyDistribution({', '.join(f'{k}={v:g}' for k, v in self.params.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.model, (self.values,)
