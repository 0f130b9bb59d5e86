"""The standardised columns of a regression, and bases in which they are uncorrelated."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from symgeom.means.inversion import EPS
from symgeom.numeric.blocks import Array, for_blocks

_BLOCK = 2**16  # values that stay in the cache
_CONDITION = 1e8  # up to which a Gram matrix has digits to spare


class Design:
    """The columns of weighted rows, with mean 0 and variance 1.

    A column that is constant but for rounding, as 0.3 beside 0.1 + 0.2, becomes 0.

    Attributes
    ----------
    Z : ndarray of shape (p, n)
        Each column of the table is a row here.
    total : float
        The sum of the weights.
    shares : ndarray of shape (n,)
        The weights over their sum.
    centre, scale, varies : ndarray of shape (p,)
    """

    def __init__(self, X: Array, weights: Array) -> None:
        self.total = float(weights.sum())
        self.shares = weights / self.total
        self.centre = self.shares @ X
        self._with_ones = np.empty((X.shape[1] + 1, len(X)))
        self._with_ones[0], self.Z = 1, self._with_ones[1:]
        Z, variance = self.Z, np.zeros(X.shape[1])

        def centred(rows: slice) -> None:
            Z[:, rows] = (part := X[rows] - self.centre).T
            variance[:] += self.shares[rows] @ (part * part)

        for_blocks(centred, len(X), max(64, _BLOCK // len(Z)))
        self.scale, self.varies = np.sqrt(variance), np.ones(len(Z), dtype=bool)
        is_plain = (1e-9 * np.abs(self.centre) + 1e-140 < self.scale) & (self.scale < 1e140)
        for j in np.flatnonzero(~is_plain):  # constant, or with squares beyond the range of doubles
            if np.ptp(X[:, j]) > 4 * EPS * abs(self.centre[j]):
                size = np.abs(Z[j]).max()
                self.scale[j] = size * np.sqrt(self.shares @ (Z[j] / size) ** 2)
            else:
                Z[j], self.scale[j], self.varies[j] = 0, 1, False
        Z /= self.scale[:, None]
        self._axes: dict[tuple[int, ...], tuple[Array, Array]] = {}

    def with_ones(self, columns: Sequence[int]) -> Array:
        """Return a row of ones above these rows of Z."""
        is_all = list(columns) == list(range(len(self.Z)))
        return self._with_ones if is_all else self._with_ones[[0, *(j + 1 for j in columns)]]

    @cached_property
    def correlations(self) -> Array:
        return gram(self.Z, self.shares)

    def whitening(self, columns: Sequence[int], ridge: float = 0.0) -> Array:
        """Return a basis T with Tᵀ(C + ridge·I)T = I, for the correlations C of these columns.

        It may leave out directions in which the rows do not differ.
        """
        if len(columns) < len(self.shares):
            is_tall = len(self.Z) < len(self.shares)
            C = (
                self.correlations[np.ix_(columns, columns)]
                if is_tall
                else gram(self.Z[columns], self.shares)
            )
            if (T := inverse_root(C + ridge * np.eye(len(C)))) is not None:
                return T
        axes, variances = self.principal_axes(columns)
        return axes / np.sqrt(variances + ridge)

    def principal_axes(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """Return orthonormal directions that span these columns' rows, and their variances."""
        if (key := tuple(columns)) not in self._axes:
            self._axes[key] = _principal_axes(self.Z[columns] * np.sqrt(self.shares))
        return self._axes[key]


def _principal_axes(A: Array) -> tuple[Array, Array]:
    if len(A) >= A.shape[1] > 1:
        variances, vectors = np.linalg.eigh(A.T @ A)
        if _CONDITION * variances[1] > variances[-1]:  # centring has made the first one 0
            return _signed(A @ (vectors[:, 1:] / np.sqrt(variances[1:]))), variances[1:]
    _, spread, axes = np.linalg.svd(np.linalg.qr(A.T, mode="r"), full_matrices=False)
    keep = spread > 1e-10 * spread.max(initial=0)
    return _signed(axes[keep].T), spread[keep] ** 2


def _signed(axes: Array) -> Array:
    """Give directions signs that do not depend on the order of the rows."""
    return axes * np.copysign(1, axes.sum(axis=0))


def median_and_spread(X: Array) -> tuple[Array, Array]:
    """Return each column's median, and the median of its distances from that which are not 0."""
    median = np.quantile(X, 0.5, axis=0, method="lower")
    distances = np.sort(np.abs(X - median), axis=0)
    middle = (len(X) - 1 + (distances == 0).sum(axis=0)) // 2
    spread = distances[middle, np.arange(X.shape[1])]
    return median, np.where(spread > 0, spread, np.inf)


def gram(A: Array, weights: Array) -> Array:
    """Return A diag(weights) Aᵀ, for weights that are not negative."""
    roots, size = np.sqrt(weights), max(len(A), 512, _BLOCK // (1 + len(A)))
    parts = (A[:, i : i + size] * roots[i : i + size] for i in range(0, len(roots), size))
    return sum((part @ part.T for part in parts), np.zeros(()))


def inverse_root(matrix: Array) -> Array | None:
    """Return a T with TᵀMT = I, or None unless M is positive definite and well conditioned."""
    factor, failed = lapack.dpotrf(matrix)
    if failed or not matrix.size:
        return None
    T = lapack.dtrtri(factor, overwrite_c=True)[0]
    return T if np.abs(T).max() ** 2 * matrix.diagonal().max() < _CONDITION else None
