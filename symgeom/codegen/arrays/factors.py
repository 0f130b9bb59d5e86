"""The determinant of a positive definite matrix, and solutions with it, as array programs.

Sparse elimination serves diagonals, blocks, bands and any other pattern. Each round eliminates
many variables that share no entry, so a chain of m variables takes log₂ m rounds, as in cyclic
reduction. A large full remainder goes to LAPACK, and terms of low rank to Woodbury's identity.
The slopes of the log determinant, which are entries of the inverse, come by differentiation.
"""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from symgeom.codegen.arrays.graph import formula, gather, stacked, summed, total
from symgeom.codegen.arrays.matrices import Matrix, added, full_product, product
from symgeom.codegen.arrays.nodes import Inverse, LogDeterminant, Node, Pivots, argument
from symgeom.numeric.blocks import Indices

_LARGEST_ELIMINATED = 20  # variables of a full matrix; LAPACK is quicker beyond
_MOST_NEIGHBOURS = 48


class Elimination:
    """The factors of a matrix, given its lower triangle with one value at each place.

    Attributes
    ----------
    order : ndarray of int
        The variables, as they are eliminated.
    pivots : Node
        In that order.
    log_determinant : Node
        NaN where the matrix is not positive definite.
    """

    def __init__(self, lower: Matrix) -> None:
        self._rounds: list[tuple[Indices, Indices, Node, Matrix]] = []
        self._blocks: list[tuple[Indices, Inverse, Pivots]] = []
        left, order = np.arange(lower.shape[0]), []
        while len(left):
            pattern = _neighbours(lower)
            if not len(chosen := _independent(pattern)):
                self._blocks = list(_full_blocks(lower, pattern))
                break
            others, whole = np.setdiff1d(np.arange(len(left)), chosen), lower.mirrored()
            pivots, beside = whole.block(chosen, chosen).diagonal(), whole.block(chosen, others)
            multipliers = -_divided(beside, pivots).T
            order.append(left[chosen])
            self._rounds.append((chosen, others, pivots, multipliers))
            terms = lower.block(others, others), product(multipliers, beside, lower=True)
            lower, left = added(terms[0].shape, terms), left[others]
        self.order = np.concatenate([*order, *(left[block] for block, _, _ in self._blocks)])
        eliminated = [stacked([d for _, _, d, _ in self._rounds])] if self._rounds else []
        logs = [summed(formula(sp.log(argument(0)), d)) for d in eliminated]
        self.pivots = stacked([*eliminated, *(d for _, _, d in self._blocks)])
        self.log_determinant = total([*logs, *(LogDeterminant(H, d) for _, H, d in self._blocks)])

    def solve(self, B: Matrix) -> Matrix:
        """Return X with A X = B."""
        eliminated = []
        for chosen, others, _, multipliers in self._rounds:
            eliminated.append(B.block(chosen))
            terms = B.block(others), product(multipliers, eliminated[-1])
            B = added(terms[0].shape, terms)
        parts = [
            _at_rows(product(Matrix.full((H.order,) * 2, H), B.block(block)), block, B.shape[0])
            for block, H, _ in self._blocks
        ]
        X = added(B.shape, parts)
        for chosen, others, pivots, multipliers in reversed(self._rounds):
            own = _divided(eliminated.pop(), pivots)
            size, found = len(chosen) + len(others), [own, product(multipliers.T, X)]
            terms = _at_rows(added(own.shape, found), chosen, size), _at_rows(X, others, size)
            X = added(terms[0].shape, terms)
        return X


def _full_blocks(
    lower: Matrix, pattern: sparse.csr_array
) -> Iterator[tuple[Indices, Inverse, Pivots]]:
    count, labels = connected_components(pattern, directed=False)
    for block in (np.flatnonzero(labels == k) for k in range(count)):
        full = lower.block(block, block).mirrored().dense()
        yield block, Inverse(full, len(block)), Pivots(full, len(block))


def _divided(matrix: Matrix, pivots: Node) -> Matrix:
    return matrix.times(gather(formula(1 / argument(0), pivots), matrix.rows))


def _at_rows(matrix: Matrix, rows: Indices, count: int) -> Matrix:
    return Matrix((count, matrix.shape[1]), rows[matrix.rows], matrix.columns, matrix.values)


def _neighbours(lower: Matrix) -> sparse.csr_array:
    off = lower.rows != lower.columns
    entries = np.ones(off.sum(), dtype=bool), (lower.rows[off], lower.columns[off])
    pattern = sparse.csr_array(entries, lower.shape)
    return sparse.csr_array(pattern + pattern.T)


def _independent(pattern: sparse.csr_array) -> Indices:
    """Return variables of low degree that share no entry, or none if the matrix is too full."""
    degrees = np.diff(pattern.indptr)
    least = degrees.min()
    if least > _MOST_NEIGHBOURS or (least >= _LARGEST_ELIMINATED and 4 * least > len(degrees)):
        return np.empty(0, np.intp)
    # A few variables of low degree, as at the ends of a band, must not make the rounds short.
    is_chosen = degrees <= max(2 * least, 2, np.quantile(degrees, 0.25))
    for k in np.argsort(degrees, kind="stable"):
        if is_chosen[k]:
            is_chosen[pattern.indices[pattern.indptr[k] : pattern.indptr[k + 1]]] = False
    return np.flatnonzero(is_chosen)


class Woodbury:
    """The factors of S + VᵀM V, from those of S, for a V with few rows.

    Attributes
    ----------
    capacitance : Node
        The full matrix I + M V S⁻¹Vᵀ.
    log_ratio : Node
        Its log determinant.
    """

    def __init__(self, base: Elimination, V: Matrix, M: Matrix) -> None:
        self._base, self._V, self._M, self._solved = base, V, M, base.solve(V.T)
        rank = V.shape[0]
        terms = Matrix.identity(rank), product(M, product(V, self._solved))
        self.capacitance = added(M.shape, terms).dense()
        if rank == 1:
            self._inverse = formula(1 / argument(0), self.capacitance)
            self.log_ratio = formula(sp.log(argument(0)), self.capacitance)
        else:
            self._inverse = Inverse(self.capacitance, rank)
            self.log_ratio = LogDeterminant(self._inverse)
        self.log_determinant = total([base.log_determinant, self.log_ratio])

    def solve(self, B: Matrix) -> Matrix:
        """Return X with (S + VᵀM V) X = B."""
        X, rank, count = self._base.solve(B), self._V.shape[0], B.shape[1]
        seen = product(self._M, product(self._V, X)).dense()
        weights = Matrix.full((rank, count), full_product(self._inverse, seen, rank, rank, count))
        return added(B.shape, [X, product(self._solved, -weights)])
