"""Curvature from a metric and a connection, computed among rational functions of atoms.

Indices: Γ[i, j, k] = g(∇_i ∂_j, ∂_k) and R[i, j, k, l] = g(R(∂_i, ∂_j) ∂_k, ∂_l).
"""

import itertools
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import sympy as sp

from symgeom.errors import InputError
from symgeom.geometry.density import invert
from symgeom.symbolic.expectations.facts import Facts
from symgeom.symbolic.expectations.tidy import AtomField


def tensor(size: int, rank: int, entry: Callable[..., sp.Expr]) -> sp.ImmutableDenseNDimArray:
    """Return the array whose entries `entry` gives."""
    indices = itertools.product(range(size), repeat=rank)
    return sp.ImmutableDenseNDimArray([entry(*index) for index in indices], (size,) * rank)


def levi_civita(metric: sp.Matrix, params: Sequence[sp.Symbol], i: int, j: int, k: int) -> sp.Expr:
    """Return the Christoffel symbol of the first kind."""
    g = metric
    return (g[j, k].diff(params[i]) + g[i, k].diff(params[j]) - g[i, j].diff(params[k])) / 2


class Curvature:
    """The curvature of a torsion-free connection, given with its dual as Γ[i, j, k]."""

    def __init__(
        self,
        metric: sp.Matrix,
        connection: Any,
        dual: Any,
        params: Sequence[sp.Symbol],
        facts: Facts,
    ) -> None:
        d = self._size = len(params)
        triples = list(itertools.product(range(d), repeat=3))
        quadruples = [(i, j, k, n) for i, j, k in triples for n in range(d) if i < j]
        slope = cache(sp.diff)
        curls = [
            slope(connection[j, k, n], params[i]) - slope(connection[i, k, n], params[j])
            for i, j, k, n in quadruples
        ]
        exprs = [*metric, *(connection[t] for t in triples), *(dual[t] for t in triples), *curls]
        self._atoms = AtomField(exprs, facts)
        inverse = invert(self._atoms, d)
        if inverse is None:
            raise InputError(
                "the Fisher metric is singular, so there is no curvature: the density does not "
                "tell the parameters apart. Remove a redundant parameter."
            )
        self._inverse = inverse
        elements = iter(self._atoms.elements[d * d :])
        lower, self._dual, self._curl = (
            {index: next(elements) for index in indices}
            for indices in (triples, triples, quadruples)
        )
        self._raised = {
            (i, j, k): self._dot((inverse[k][n], lower[i, j, n]) for n in range(d))
            for i, j, k in triples
        }
        self._riemann = cache(self._riemann_entry)
        self._ricci = cache(self._ricci_entry)

    def riemann(self) -> sp.ImmutableDenseNDimArray:
        return tensor(self._size, 4, lambda *index: self._atoms.to_expr(self._riemann(*index)))

    def ricci(self) -> sp.ImmutableMatrix:
        d = self._size
        return sp.ImmutableMatrix(
            d, d, lambda j, k: self._atoms.to_expr(self._ricci(int(j), int(k)))
        )

    def scalar(self) -> sp.Expr:
        return self._atoms.to_expr(self._trace(self._ricci))

    def _riemann_entry(self, i: int, j: int, k: int, n: int) -> Any:
        if i >= j:
            return -self._riemann(j, i, k, n) if i > j else self._atoms.field.zero
        terms = [(self._raised[i, k, m], self._dual[j, n, m]) for m in range(self._size)]
        terms += [(-self._raised[j, k, m], self._dual[i, n, m]) for m in range(self._size)]
        return self._dot([(self._curl[i, j, k, n], self._atoms.field.one), *terms])

    def _ricci_entry(self, j: int, k: int) -> Any:
        return self._trace(lambda i, n: self._riemann(i, j, k, n))

    def _trace(self, entry: Callable[[int, int], Any]) -> Any:
        pairs = itertools.product(range(self._size), repeat=2)
        return self._dot(
            (self._inverse[i][j], entry(i, j)) for i, j in pairs if self._inverse[i][j]
        )

    def _dot(self, pairs: Any) -> Any:
        """Add products of fractions, cancelling only once."""
        return self._atoms.total(
            (a.numer * b.numer, a.denom * b.denom) for a, b in pairs if a and b
        )
