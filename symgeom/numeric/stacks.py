"""Linear algebra on stacks of full matrices of any order, with the points along the last axis.

A last axis of length 1 is one matrix for all points. Doubles go to BLAS and LAPACK. Long doubles
and arrays of mpmath's numbers work too, slowly.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from symgeom.numeric.blocks import Array

_SMALL_PRODUCT = 2**13  # multiplications for one point


def joined(arrays: Sequence[Array]) -> Array:
    """Return arrays of shape (size, n) or (size, 1), one above the other."""
    if len(arrays) == 1:
        return arrays[0]
    n = max(array.shape[1] for array in arrays)
    return np.concatenate([a if a.shape[1] == n else np.repeat(a, n, axis=1) for a in arrays])


def apply(matrix: sparse.csr_array | Array, columns: Array) -> Array:
    """Return ``matrix @ columns``."""
    if columns.dtype != object:
        return matrix @ columns
    entries, out = sparse.coo_array(matrix), np.full((matrix.shape[0], 1), 0 * columns[0, 0])
    out = np.repeat(out, columns.shape[1], axis=1)
    np.add.at(out, entries.row, entries.data[:, np.newaxis] * columns[entries.col])
    return out


def product(A: Array, B: Array) -> Array:
    """Return the products of matrices of shapes (p, q, n) and (q, r, n)."""
    (p, q, _), r = A.shape, B.shape[1]
    if q == 1:
        return A * B
    if A.shape[2] == 1:
        return (A[:, :, 0] @ B.reshape(q, -1)).reshape(p, r, -1)
    if B.shape[2] == 1:
        return np.matmul(B[:, :, 0].T, A)
    if p * q * r <= _SMALL_PRODUCT or min(p, r) < 4:
        return np.einsum("ikn,kjn->ijn", A, B)
    return np.matmul(_by_point(A), _by_point(B)).transpose(1, 2, 0)


def _by_point(matrices: Array) -> Array:
    return np.ascontiguousarray(matrices.transpose(2, 0, 1))


def log(values: Array) -> Array:
    """Return the logarithms, and NaN for a negative number."""
    if values.dtype != object:
        return np.log(values)
    return np.frompyfunc(lambda v: v.context.log(v) if v > 0 else v.context.nan, 1, 1)(values)


def pivots(matrices: Array) -> Array:
    """Return the D of symmetric matrices L D Lᵀ, with NaN where one is not positive definite."""
    if matrices.dtype != np.float64:
        found, A = [], matrices
        while len(A):
            found.append(np.where(A[0, 0] > 0, A[0, 0], np.nan * A[0, 0]))
            A = A[1:, 1:] - A[1:, :1] * (A[:1, 1:] / found[-1])
        return np.array(found)
    out = np.empty(matrices.shape[1:])
    for k, matrix in enumerate(matrices.transpose(2, 0, 1).copy()):
        factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        out[:, k] = np.nan if failed else factor.diagonal()
    return out**2


def log_determinant(matrices: Array) -> Array:
    """Return log det, or NaN where the determinant is not positive."""
    if matrices.dtype != np.float64:
        return log(_gauss_jordan(matrices)[1])
    sign, value = np.linalg.slogdet(_by_point(matrices))
    return np.where(sign > 0, value, np.nan)


def inverse(matrices: Array) -> Array:
    """Return the inverses, which are not finite where there is none."""
    if matrices.dtype == np.float64:
        try:
            return np.ascontiguousarray(np.linalg.inv(_by_point(matrices)).transpose(1, 2, 0))
        except np.linalg.LinAlgError:  # it gives up all for one that is singular
            pass
    return _gauss_jordan(matrices)[0]


def _gauss_jordan(matrices: Array) -> tuple[Array, Array]:
    """Return the inverses and the determinants, with partial pivoting."""
    order, _, n = matrices.shape
    unit = np.broadcast_to(np.eye(order)[:, :, np.newaxis], matrices.shape)
    A, points = np.concatenate([matrices, unit], axis=1), np.arange(n)
    determinant = np.ones(n, matrices.dtype)
    for k in range(order):
        best = k + np.abs(A[k:, k]).argmax(axis=0)
        row, A[best, :, points] = A[best, :, points].T, A[k].T.copy()
        determinant = determinant * row[k] * np.where(best == k, 1, -1)
        row = row / np.where(row[k] == 0, np.nan, row[k])
        A = A - A[:, k, np.newaxis] * row
        A[k] = row
    return A[:, order:], determinant
