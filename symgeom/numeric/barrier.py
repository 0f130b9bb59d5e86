"""The barrier of the inequality M = base + Σₖ min(alternativesₖ) wₖ wₖᵀ ≻ 0.

Each minimum is replaced by a level sₖ below all its alternatives, and the levels are minimised out
of −log det M − Σ log(alternative − s). That leaves a smooth, self-concordant function, also where
two alternatives tie, as they do when a weight changes sign.
"""

from dataclasses import dataclass

import numpy as np

from symgeom.numeric.blocks import Array, Indices


@dataclass(frozen=True)
class MatrixInequality:
    """Its arrays: `base` (m, m), `directions` (K, m), and `alternatives` with their `owners` k."""

    base: Array
    directions: Array
    alternatives: Array
    owners: Indices

    def minima(self) -> Array:
        """Return the least alternative of each term."""
        least = np.full(len(self.directions), np.inf)
        np.minimum.at(least, self.owners, self.alternatives)
        return least

    def matrix(self, levels: Array) -> Array:
        """Return M with these levels."""
        return self.base + (self.directions.T * levels) @ self.directions

    def whitener(self, levels: Array) -> Array:
        """Return L⁻¹ for M = L Lᵀ. Raises `LinAlgError` outside."""
        return np.linalg.inv(np.linalg.cholesky(self.matrix(levels)))

    def _in_levels(self, levels: Array) -> tuple[float, Array, Array]:
        """Return the barrier, and its gradient and Hessian in the levels."""
        R, gaps = self.whitener(levels), self.alternatives - levels[self.owners]
        u = self.directions @ R.T
        inner = u @ u.T
        value = 2 * np.log(R.diagonal()).sum() - np.log(gaps).sum()
        gradient = np.bincount(self.owners, 1 / gaps, len(levels)) - inner.diagonal()
        return value, gradient, inner**2 + np.diag(np.bincount(self.owners, gaps**-2, len(levels)))

    def centre(self) -> tuple[float, Array]:
        """Return the barrier and the levels that minimise it, by damped Newton steps."""
        least = self.minima()
        reach = ((self.directions @ self.whitener(least).T) ** 2).sum(axis=1)
        levels = least - 1 / ((1 + len(least)) * np.maximum(reach, 1e-100))  # keeps M ≻ 0
        for _ in range(100):
            value, gradient, hessian = self._in_levels(levels)
            step = np.linalg.solve(hessian, -gradient)
            if not (decrement := -gradient @ step) > 1e-12:
                break
            levels = levels + step / (1 + np.sqrt(abs(step @ hessian @ step)) * (decrement > 0.05))
        return value, levels

    def derivatives(self, levels: Array, tangents: Array, slopes: Array) -> tuple[Array, Array]:
        """Return the gradient and Hessian of the barrier in d coordinates, at the `centre`.

        `tangents` (d, m, m) are the derivatives of M at fixed levels, and `slopes` those of the
        alternatives, of shape (alternatives, d). Second derivatives of either are left out.
        """
        R, gaps = self.whitener(levels), self.alternatives - levels[self.owners]
        white, u = R @ tangents @ R.T, self.directions @ R.T
        flat, scaled = white.reshape(len(white), -1), slopes / gaps[:, np.newaxis]
        gradient = -np.einsum("aii->a", white) - scaled.sum(axis=0)
        # The Hessian is a Gram matrix. Projecting the levels out of it keeps it semidefinite.
        in_levels = np.zeros((len(gaps), len(levels)))
        in_levels[np.arange(len(gaps)), self.owners] = -1 / gaps
        squares = np.einsum("ki,kj->ijk", u, u).reshape(flat.shape[1], len(levels))
        basis, rows = np.linalg.qr(np.vstack([squares, in_levels]))[0], np.vstack([flat.T, scaled])
        rows -= basis @ (basis.T @ rows)
        return gradient, rows.T @ rows
