"""Mixtures of multivariate Student laws, with their margins and conditional laws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from symgeom.numeric.blocks import Array, Indices


@dataclass(frozen=True, eq=False)
class Students:
    """K weighted Student laws in m variables, with `dof` degrees of freedom.

    `roots[k] @ (y − centres[k])` has the standard law, and each root is lower triangular. The
    weights need not add up to 1.
    """

    dof: int
    weights: Array
    centres: Array
    roots: Array

    @cached_property
    def _shifts(self) -> Array:
        return np.einsum("kij,kj->ki", self.roots, self.centres)

    def _coordinate(self, y: Array, j: int) -> Array:
        """Return the jth standard coordinate under each law, shape (n, K), as far as `y` goes."""
        used = min(j + 1, y.shape[1])
        z = y[:, :used] @ self.roots[:, j, :used].T
        z -= self._shifts[:, j]
        return z

    def distances(self, y: Array) -> Array:
        """Return the squared distances, shape (n, K), in the first variables, which `y` holds."""
        total = np.zeros((len(y), len(self.weights)))
        for j in range(y.shape[1]):
            z = self._coordinate(y, j)
            total += np.square(z, out=z)
        return total

    def log_terms(self, distances: Array, width: int) -> Array:
        """Return the log of weight times density in the first `width` variables, shape (n, K)."""
        power = (self.dof + width) / 2
        constant = special.gammaln(power) - special.gammaln(self.dof / 2)
        constant += self.dof / 2 * np.log(self.dof) - width / 2 * np.log(np.pi)
        slopes = np.log(np.einsum("kii->ki", self.roots)[:, :width]).sum(axis=1)
        return np.log(self.weights) + slopes + constant - power * np.log(self.dof + distances)

    def next_variable(self, y: Array) -> tuple[Array, Array, Array]:
        """Return the `log_terms` of `y`, and the centres and scales of the variable after it.

        That variable has one more degree of freedom for each column of `y`.
        """
        k, distances = y.shape[1], self.distances(y)
        slopes = self.roots[:, k, k]
        scales = np.sqrt((self.dof + distances) / (self.dof + k)) / slopes
        return self.log_terms(distances, k), -self._coordinate(y, k) / slopes, scales

    def reordered(self, order: Indices) -> Self:
        """Return the laws of the variables in this order."""
        return replace(
            self, centres=self.centres[:, order], roots=lower_roots(self.roots[:, :, order])
        )

    def sample(self, chosen: Indices, rng: np.random.Generator) -> Array:
        """Return one draw from each of the `chosen` laws."""
        z = rng.standard_normal((len(chosen), self.centres.shape[1]))
        z *= np.sqrt(self.dof / rng.chisquare(self.dof, (len(chosen), 1)))
        factors, y = np.linalg.inv(self.roots), self.centres[chosen]
        for j in range(y.shape[1]):
            y[:, j] += np.einsum("ni,ni->n", factors[chosen, j], z)
        return y


def lower_roots(factors: Array) -> Array:
    """Return, for each square B, the lower triangular A with AᵀA = BᵀB and a positive diagonal."""
    lower = np.asarray(np.linalg.qr(factors[..., ::-1], mode="r"))[..., ::-1, ::-1]
    return lower * np.sign(np.einsum("...ii->...i", lower))[..., np.newaxis]


def log_sum(terms: Array) -> Array:
    """Return the log of the sum of the exponentials of each row, several times as fast as SciPy."""
    top = terms.max(axis=1)
    return top + np.log(np.exp(terms - top[:, np.newaxis]).sum(axis=1))


def rough_cdf(dof: int, t: Array) -> Array:
    """Return Student's distribution function to an absolute 1e-15, several times as fast as SciPy.

    For whole degrees of freedom it is a finite series in cos²θ, where tan θ = t/√dof.
    """
    is_odd, cosine2 = dof % 2, dof / (dof + t * t)
    j = np.arange(1, dof // 2)
    series = np.zeros_like(t)
    for coefficient in np.cumprod(np.r_[1, 1 - 1 / (2 * j + is_odd)])[: dof // 2][::-1]:
        series *= cosine2
        series += coefficient
    tangent = t / np.sqrt(dof)
    if is_odd:
        return 0.5 + (np.arctan(tangent) + tangent * cosine2 * series) / np.pi
    return 0.5 + tangent * np.sqrt(cosine2) * series / 2
