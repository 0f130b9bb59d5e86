"""g and G of an array program, with G in its structure: a sparse matrix plus terms of low rank.

Only elementwise formulas are curved. So G = Σ Jₐᵀ diag(h) J_b, over the pairs of arguments of each
formula, where J is an argument's Jacobian in x and h is the formula's second derivative times the
slope of ψ in it.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from symgeom.codegen.arrays.calculus import dependents, partial, reverse
from symgeom.codegen.arrays.graph import filled, gather, is_zero, times, total
from symgeom.codegen.arrays.matrices import Matrix, added, product
from symgeom.codegen.arrays.nodes import Gather, Linear, Map, Node

Jacobian = dict[Matrix, Node]
"""A sum of matrices, each with a factor for each of its rows."""

NARROW = 12  # entries in a row of a Jacobian; a full block of this order is cheap to factor


class Hessian(NamedTuple):
    """G = S + VᵀM V, given by the `lower` triangle of S. V may have no rows."""

    lower: Matrix
    V: Matrix
    M: Matrix


class Derivatives:
    """The first two derivatives of `psi` in `x`.

    Up to `rank` sums over many variables count as further coordinates, after those of x. Their
    Jacobians become the rows of V, and never fill S.
    """

    def __init__(self, psi: Node, x: Node, rank: int = 0) -> None:
        self.x, self.m, self._width = x, x.size, x.size + rank
        self._through = dependents([psi], [x])
        self._slopes = reverse({psi: filled(1, 1)}, [x])
        self.gradient = self._slopes[x]
        self._wide: list[Matrix] = []
        self._jacobian = cache(self._find_jacobian)
        self._joined = cache(self._join)

    @cached_property
    def _terms(self) -> dict[tuple[Matrix, Matrix], Node]:
        """The h of each pair of Jacobians. Two that differ also stand for the reverse pair."""
        terms = defaultdict(list)
        for node, through in self._through.items():
            if not (isinstance(node, Map) and node in self._slopes):
                continue
            for j, k in combinations_with_replacement(through, 2):
                if not is_zero(second := partial(node, j, k)):
                    (A, a), (B, b) = self._joined(node.args[j]), self._joined(node.args[k])
                    twice = filled(1, 1 + (A is B and j != k))
                    terms[A, B].append(times(twice, self._slopes[node], second, a, b))
        return {pair: total(weights) for pair, weights in terms.items()}

    @cached_property
    def hessian(self) -> Hessian | None:
        """G, or None if the sums over many variables are more than the rank allows."""
        terms, m = self._terms, self.m
        if (rank := self._rank) > self._width - m:
            return None
        parts = [_symmetrised(A, B, weights) for (A, B), weights in terms.items()]
        old, new = np.arange(m), np.arange(m, m + rank)
        lower, beside, corner = (
            added((len(rows), len(columns)), (part.block(rows, columns) for part in parts))
            for rows, columns in ((old, old), (new, old), (new, new))
        )
        V, M = self._wide, [corner.mirrored()]
        if len(beside.rows):  # UᵀC U + UᵀB + BᵀU has the rows of B as further rows of V
            V, unit = [*V, beside], Matrix.identity(rank)
            M += [unit.placed(unit.shape, rank, 0), unit.placed(unit.shape, 0, rank)]
        *starts, rank = np.cumsum([0, *(part.shape[0] for part in V)])
        rows = [part.placed((rank, m), start) for part, start in zip(V, starts, strict=True)]
        return Hessian(lower, added((rank, m), rows), added((rank, rank), M))

    def diagonal_size(self, magnitude: Callable[[Node], Node]) -> Node:
        """Return a bound on the sizes of the terms on the diagonal of S."""
        sizes: list[Node] = [filled(self.m, 0)]
        for (A, B), weights in self._terms.items():
            if A is B and len((old := A.T.block(np.arange(self.m))).rows):
                sizes.append(old.times(old.values).apply(magnitude(weights)))
        return total(sizes)

    @property
    def _rank(self) -> int:
        return sum(part.shape[0] for part in self._wide)

    def _join(self, node: Node) -> tuple[Matrix, Node]:
        """Return the Jacobian as one matrix, with a factor for each row."""
        if len(terms := self._jacobian(node)) == 1:
            return next(iter(terms.items()))
        scaled = (matrix.scaled(factors) for matrix, factors in terms.items())
        return added((node.size, self._width), scaled), filled(node.size, 1)

    def _find_jacobian(self, node: Node) -> Jacobian:
        shape, ones = (node.size, self._width), filled(node.size, 1)
        if node is self.x:
            return {Matrix.identity(self.m).placed(shape): ones}
        inner = [
            (j, *term) for j in self._through[node] for term in self._jacobian(node.args[j]).items()
        ]
        if isinstance(node, Map):
            factors = defaultdict(list)
            for j, matrix, scale in inner:
                factors[matrix].append(times(partial(node, j), scale))
            return {matrix: total(scales) for matrix, scales in factors.items()}
        if isinstance(node, Gather):
            chosen = Matrix.known(node.matrix)
            return {product(chosen, J): gather(scale, node.index) for _, J, scale in inner}
        J = added(shape, [product(_matrix_of(node, j), J, scale) for j, J, scale in inner])
        return {self._narrowed(J) if self._width > self.m else J: ones}

    def _narrowed(self, J: Matrix) -> Matrix:
        """Move the long rows of a Jacobian to V, and put a new coordinate in the place of each."""
        is_old = J.columns < self.m
        lengths = np.bincount(J.rows[is_old], minlength=J.shape[0])
        wide, first = np.flatnonzero(lengths > max(NARROW, self.m / 8)), self.m + self._rank
        if not len(wide):
            return J
        self._wide.append(J.block(wide, np.arange(self.m)))
        columns = np.minimum(first + np.arange(len(wide)), self._width - 1)  # `hessian` checks
        unit = Matrix(J.shape, wide, columns, filled(len(wide), 1))
        return added(J.shape, [J.where(~(is_old & np.isin(J.rows, wide))), unit])


def _matrix_of(node: Node, j: int) -> Matrix:
    """Return the matrix that a linear operation applies to its argument j."""
    if isinstance(node, Linear):
        return Matrix.known(node.matrices[j])
    return Matrix.full((node.size, node.args[1].size), node.args[0])


def _symmetrised(A: Matrix, B: Matrix, weights: Node) -> Matrix:
    """Return the lower triangle of Aᵀ diag(weights) B, plus its transpose unless A is B."""
    if A is B:
        return product(A.T, A, weights, lower=True)
    halves = product(A.T, B, weights, lower=True), product(B.T, A, weights, lower=True)
    return added(halves[0].shape, halves)
