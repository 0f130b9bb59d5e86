"""Linear algebra on many small symmetric matrices at once.

The points run along the last axis. A packed matrix holds its lower triangle, row by row. A matrix
that is not positive definite gives NaN, at its own point only.
"""

from contextlib import suppress
from functools import cache
from math import isqrt

import numpy as np

from symgeom.numeric.blocks import Array, Indices, Mask

_SMALL_PRODUCT = 2**18  # multiplications


@cache
def pairs(m: int) -> tuple[tuple[int, int], ...]:
    """Return the (row, column) of each packed entry."""
    return tuple((i, j) for i in range(m) for j in range(i + 1))


@cache
def triangle(m: int) -> tuple[Indices, Indices]:
    """Return the rows and the columns of the packed entries."""
    return np.tril_indices(m)


@cache
def positions(m: int) -> Indices:
    """Return where each entry of the matrix is packed."""
    high, low = np.maximum.outer(range(m), range(m)), np.minimum.outer(range(m), range(m))
    return high * (high + 1) // 2 + low


def unpack(packed: Array, axis: int = 0) -> Array:
    """Replace an axis of packed entries by the two axes of the matrix."""
    return packed.take(positions(isqrt(2 * packed.shape[axis])), axis=axis)


def product(matrix: Array, columns: Array, out: Array) -> Array:
    """Write `matrix @ columns` to `out`, in pieces so small that BLAS keeps each on this thread.

    BLAS's threads would compete with ours. On such small pieces it also skips its packing copies.
    """
    n, width = columns.shape[1], 32
    while 2 * width * matrix.size <= _SMALL_PRODUCT and 2 * width <= n:
        width *= 2
    whole = n - n % width if width * matrix.size <= _SMALL_PRODUCT else 0

    def pieces(array: Array) -> Array:
        return array[:, :whole].reshape(len(array), whole // width, width).swapaxes(0, 1)

    np.matmul(matrix, pieces(columns), out=pieces(out))
    if whole < n:
        np.matmul(matrix, columns[:, whole:], out=out[:, whole:])
    return out


def cholesky(matrices: Array) -> Array:
    """Return the lower factors L of matrices of shape (m, m, n)."""
    L = np.zeros_like(matrices)
    for j in range(len(L)):
        column = matrices[j:, j] - np.einsum("ikn,kn->in", L[j:, :j], L[j, :j])
        L[j:, j] = column / np.sqrt(column[0])
    return L


def invert_lower(L: Array) -> Array:
    """Return the inverses of lower triangular matrices of shape (m, m, n)."""
    inverse = np.zeros_like(L)
    for i in range(len(L)):
        inverse[i, i] = 1 / L[i, i]
        inverse[i, :i] = np.einsum("kn,kjn->jn", L[i, :i], inverse[:i, :i]) * -inverse[i, i]
    return inverse


def log_determinant(L: Array) -> Array:
    """Return log det(L Lᵀ)."""
    return 2 * np.log(np.einsum("iin->in", L)).sum(axis=0)


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """Return (C, s) with matrix = s C s for one symmetric matrix, so that units drop out of C."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = 1
    return matrix / np.outer(scale, scale), scale


def null_support(matrix: Array, definite: bool = True) -> Mask:
    """Return which coordinates move along the flat directions of a symmetric matrix.

    If it should be `definite`, negative directions count as flat.
    """
    unit, least = unit_diagonal(matrix)[0], 2e-15 * (4 + len(matrix))
    with suppress(np.linalg.LinAlgError):  # the usual answer, at a tenth of the cost
        if np.isfinite(np.linalg.cholesky(unit - 2 * least * np.eye(len(unit)))).all():
            return np.zeros(len(unit), dtype=bool)
    values, vectors = np.linalg.eigh(unit)
    is_flat = (values if definite else np.abs(values)) < least
    return np.linalg.norm(vectors[:, is_flat], axis=1) > 1e-3
