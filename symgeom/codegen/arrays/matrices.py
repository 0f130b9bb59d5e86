"""Matrices with a known pattern, whose entries are a node of an array program."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from symgeom.codegen.arrays.graph import filled, gather, linear, scatter, times, total
from symgeom.codegen.arrays.nodes import DENSE, Constant, Gather, Node, Product
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, Indices, Mask

Shape = tuple[int, int]

_MOST_ENTRIES = 2**25
_LARGEST_TABLE = 2**16  # products of two entries that are worth forming once for all points


@dataclass(frozen=True, eq=False)
class Matrix:
    """The `values` at `rows` and `columns`, and 0 elsewhere. Values at one place add up."""

    shape: Shape
    rows: Indices
    columns: Indices
    values: Node

    @classmethod
    def full(cls, shape: Shape, values: Node) -> Self:
        """Return the matrix whose rows follow each other in `values`."""
        return cls(shape, *np.divmod(np.arange(values.size), shape[1]), values)

    @classmethod
    def known(cls, matrix: sparse.sparray) -> Self:
        """Return a matrix of numbers."""
        entries = sparse.coo_array(matrix)
        rows, columns = (index.astype(np.intp) for index in entries.coords)
        return cls(entries.shape, rows, columns, Constant(entries.data))

    @classmethod
    def identity(cls, size: int) -> Self:
        """Return I."""
        return cls.known(sparse.eye_array(size))

    @property
    def T(self) -> "Matrix":
        """The transpose."""
        return Matrix(self.shape[::-1], self.columns, self.rows, self.values)

    def dense(self) -> Node:
        """Return all the entries, by rows."""
        rows, columns = self.shape
        return scatter(self.values, self.rows * columns + self.columns, rows * columns)

    def diagonal(self) -> Node:
        """Return the diagonal of a square matrix."""
        part = self.where(self.rows == self.columns)
        return scatter(part.values, part.rows, self.shape[0])

    def where(self, kept: Mask) -> "Matrix":
        """Return the matrix with some of its entries."""
        values = gather(self.values, np.flatnonzero(kept))
        return Matrix(self.shape, self.rows[kept], self.columns[kept], values)

    def block(self, rows: Indices, columns: Indices | None = None) -> "Matrix":
        """Return the submatrix at distinct rows, and at distinct columns or all."""
        columns = np.arange(self.shape[1]) if columns is None else columns
        down, across = np.full(self.shape[0], -1), np.full(self.shape[1], -1)
        down[rows], across[columns] = np.arange(len(rows)), np.arange(len(columns))
        part = self.where((down[self.rows] >= 0) & (across[self.columns] >= 0))
        return Matrix((len(rows), len(columns)), down[part.rows], across[part.columns], part.values)

    def placed(self, shape: Shape, row: int = 0, column: int = 0) -> "Matrix":
        """Return a larger matrix in which this one begins at a row and a column."""
        return Matrix(shape, self.rows + row, self.columns + column, self.values)

    def times(self, factor: Node) -> "Matrix":
        """Return the matrix with each stored value multiplied by its own factor, or all by one."""
        values = times(self.values, factor) if len(self.rows) else self.values
        return Matrix(self.shape, self.rows, self.columns, values)

    def scaled(self, factors: Node) -> "Matrix":
        """Return the matrix with each row multiplied by its factor."""
        return self.times(gather(factors, self.rows))

    def __neg__(self) -> "Matrix":
        return self.times(filled(1, -1))

    def mirrored(self) -> "Matrix":
        """Return the symmetric matrix whose lower triangle this is."""
        below = np.flatnonzero(self.rows != self.columns)
        rows, columns = np.r_[self.rows, self.columns[below]], np.r_[self.columns, self.rows[below]]
        values = gather(self.values, np.r_[: len(self.rows), below])
        return Matrix(self.shape, rows, columns, values)

    def apply(self, vector: Node) -> Node:
        """Return the product with a vector."""
        if isinstance(vector, Gather):
            columns, vector = vector.index[self.columns], vector.args[0]
            return Matrix((self.shape[0], vector.size), self.rows, columns, self.values).apply(
                vector
            )
        (p, q), values = self.shape, self.values
        if isinstance(values, Constant):
            matrix = sparse.csr_array((values.values, (self.rows, self.columns)), self.shape)
            return linear(matrix, vector)
        if min(p, q) > 1 and DENSE * values.size > p * q > 2 * (p + q):
            return full_product(self.dense(), vector, p, q, 1)
        return scatter(self.times(gather(vector, self.columns)).values, self.rows, p)


def full_product(A: Node, B: Node, p: int, q: int, r: int) -> Node:
    """Return the product of full matrices of shapes (p, q) and (q, r)."""
    return Product((A, B), ("ik", "kj", "ij"), {"i": p, "k": q, "j": r})


def added(shape: Shape, terms: Iterable[Matrix]) -> Matrix:
    """Return the sum, with one value at each place, in the order of the rows."""
    kept = [
        term.where(term.values.values != 0) if isinstance(term.values, Constant) else term
        for term in terms
    ]
    keys = [term.rows * shape[1] + term.columns for term in kept]
    places = np.unique(np.concatenate([np.empty(0, np.intp), *keys]))
    parts = [
        scatter(term.values, np.searchsorted(places, key), len(places))
        for term, key in zip(kept, keys, strict=True)
        if len(key)
    ]
    return Matrix(shape, *np.divmod(places, shape[1]), total(parts) if parts else Constant([]))


def product(A: Matrix, B: Matrix, weights: Node | None = None, lower: bool = False) -> Matrix:
    """Return A diag(weights) B, or only its `lower` triangle."""
    (p, q), r = A.shape, B.shape[1]
    weights = weights or filled(q, 1)
    counts = np.bincount(B.rows, minlength=q)
    work = int(counts[A.columns].sum())
    are_shared = weights.per_point and not (A.values.per_point or B.values.per_point)
    is_full = min(q, p * r) > 1 and DENSE * work > p * q * r > 64
    if (size := p * r if is_full else work) > _MOST_ENTRIES:
        raise InputError(
            f"a matrix in the derivatives has {size:,} entries at each point, and the limit is "
            f"{_MOST_ENTRIES:,}. Use smaller sizes, or terms that couple fewer variables."
        )
    if is_full and not (are_shared and work <= _LARGEST_TABLE):
        result = _dense_product(A, B, weights)
        return result.where(result.rows >= result.columns) if lower else result

    # Pair each entry (i, k) of A with each entry (k, j) of B.
    left, offsets = runs(counts[A.columns])
    right = np.argsort(B.rows, kind="stable")[(counts.cumsum() - counts)[A.columns[left]] + offsets]
    if lower:
        is_lower = A.rows[left] >= B.columns[right]
        left, right = left[is_lower], right[is_lower]
    if not len(left):
        return added((p, r), [])
    places, targets = np.unique(A.rows[left] * r + B.columns[right], return_inverse=True)
    pairs = times(gather(A.values, left), gather(B.values, right))
    if pairs.per_point:
        terms = times(pairs, gather(weights, A.columns[left]))
        values = scatter(terms, targets, len(places))
    else:
        values = Matrix((len(places), q), targets, A.columns[left], pairs).apply(weights)
    return Matrix((p, r), *np.divmod(places, r), values)


def _dense_product(A: Matrix, B: Matrix, weights: Node) -> Matrix:
    """The weights go to a factor that already varies from point to point, or else the smaller."""
    (p, q), r = A.shape, B.shape[1]
    if (not A.values.per_point, p) < (not B.values.per_point, r):
        A = A.T.scaled(weights).T
    else:
        B = B.scaled(weights)
    (left, rows), (right, columns) = _stored(A, "ik"), _stored(B, "kj")
    values = Product((left, right), (rows, columns, "ij"), {"i": p, "k": q, "j": r})
    return Matrix.full((p, r), values).where((_pattern(A) @ _pattern(B)).ravel() > 0)


def _pattern(matrix: Matrix) -> Array:
    ones = np.zeros(matrix.shape)
    ones[matrix.rows, matrix.columns] = 1
    return ones


def _stored(matrix: Matrix, axes: str) -> tuple[Node, str]:
    """Return the full matrix or its transpose, whichever needs no reordering, with its axes."""
    is_by_rows = (np.diff(matrix.rows) >= 0).all()
    return (matrix.dense(), axes) if is_by_rows else (matrix.T.dense(), axes[::-1])


def runs(lengths: Indices) -> tuple[Indices, Indices]:
    """Lay runs of these lengths end to end, and return each entry's run and its place in that."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
