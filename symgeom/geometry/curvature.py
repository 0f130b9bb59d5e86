"""Curvature from a metric and a connection, computed among rational functions of atoms.

Indices: Γ[i, j, k] = g(∇_i ∂_j, ∂_k) and R[i, j, k, l] = g(R(∂_i, ∂_j) ∂_k, ∂_l).
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import AtomField
from symgeom.errors import InputError
from symgeom.geometry.density import invert
from symgeom.integrals.unevaluated import NumericFormula

MOST_PARAMS_UNCANCELLED = 3


def tensor(size: int, rank: int, entry: Callable[..., sp.Expr]) -> sp.ImmutableDenseNDimArray:
    """Return the array whose entries `entry` gives."""
    indices = itertools.product(range(size), repeat=rank)
    return sp.ImmutableDenseNDimArray([entry(*index) for index in indices], (size,) * rank)


class Curvature:
    """The curvature of a torsion-free connection, given with its dual as Γ[i, j, k].

    ``curl(i, j, k, n)`` is ∂_i Γ[j, k, n] - ∂_j Γ[i, k, n]. Closed forms cancel, given `facts`.
    """

    def __init__(
        self,
        metric: sp.Matrix,
        connection: Any,
        dual: Any,
        curl: Callable[[int, int, int, int], sp.Expr],
        facts: Facts | None,
    ) -> None:
        d = self._size = metric.rows
        triples = list(itertools.product(range(d), repeat=3))
        quadruples = [(i, j, k, n) for i, j, k in triples for n in range(d) if i < j]
        curls = [curl(*index) for index in quadruples]
        exprs = [*metric, *(connection[t] for t in triples), *(dual[t] for t in triples), *curls]
        self._numbers = arithmetic(exprs, d, facts)
        elements = iter(self._numbers.elements[d * d :])
        lower, self._dual, self._curl = (
            {index: next(elements) for index in indices}
            for indices in (triples, triples, quadruples)
        )
        self._raised = {
            (i, j, k): self._numbers.dot(
                (self._numbers.inverse[k][n], lower[i, j, n]) for n in range(d)
            )
            for i, j, k in triples
        }
        self._riemann = cache(self._riemann_entry)
        self._ricci = cache(self._ricci_entry)

    def riemann(self) -> sp.ImmutableDenseNDimArray:
        return tensor(self._size, 4, lambda *index: self._numbers.to_expr(self._riemann(*index)))

    def ricci(self) -> sp.ImmutableMatrix:
        entries = tensor(self._size, 2, lambda j, k: self._numbers.to_expr(self._ricci(j, k)))
        return sp.ImmutableMatrix(entries.tolist())

    def scalar(self) -> sp.Expr:
        return self._numbers.to_expr(self._trace(self._ricci))

    def _riemann_entry(self, i: int, j: int, k: int, n: int) -> Any:
        if i >= j:
            return -self._riemann(j, i, k, n) if i > j else self._numbers.dot([])
        terms = [(self._raised[i, k, m], self._dual[j, n, m]) for m in range(self._size)]
        terms += [(-self._raised[j, k, m], self._dual[i, n, m]) for m in range(self._size)]
        return self._curl[i, j, k, n] + self._numbers.dot(terms)

    def _ricci_entry(self, j: int, k: int) -> Any:
        return self._trace(lambda i, n: self._riemann(i, j, k, n))

    def _trace(self, entry: Callable[[int, int], Any]) -> Any:
        inverse, pairs = self._numbers.inverse, itertools.product(range(self._size), repeat=2)
        return self._numbers.dot(
            (inverse[i][j], entry(i, j)) for i, j in pairs if inverse[i][j] != 0
        )


def arithmetic(exprs: Sequence[sp.Expr], size: int, facts: Facts | None) -> Any:
    """Return `exprs` as elements that cancel, given `facts`. The first ones are the metric."""
    return _Formulas(exprs, size) if facts is None else _Fractions(exprs, size, facts)


class _Fractions(AtomField):
    """Arithmetic that cancels, for closed forms. The first expressions are the metric."""

    def __init__(self, exprs: Sequence[sp.Expr], size: int, facts: Facts) -> None:
        super().__init__(exprs, facts)
        if (inverse := invert(self, size)) is None:
            raise InputError(
                "the Fisher metric is singular, so there is no curvature: the density does not "
                "tell the parameters apart. Remove a redundant parameter."
            )
        self.inverse = inverse

    def dot(self, pairs: Iterable[tuple[Any, Any]]) -> Any:
        return self.total((a.numer * b.numer, a.denom * b.denom) for a, b in pairs if a and b)


class _Formulas:
    """Arithmetic that expands nothing, for unevaluated integrals and for long closed forms."""

    def __init__(self, exprs: Sequence[sp.Expr], size: int) -> None:
        if size > MOST_PARAMS_UNCANCELLED:
            raise InputError(
                f"curvature with unevaluated integrals is limited to {MOST_PARAMS_UNCANCELLED} "
                f"parameters, and this family has {size}. Give some of them values."
            )
        self.elements = exprs
        entries = {sp.Dummy(): expr for expr in exprs[: size * size]}
        g = sp.Matrix(size, size, list(entries))
        self.inverse = (g.adjugate() / g.det()).xreplace(entries).tolist()

    def dot(self, pairs: Iterable[tuple[Any, Any]]) -> Any:
        return sp.Add(*(a * b for a, b in pairs))

    def to_expr(self, element: sp.Expr) -> sp.Expr:
        return NumericFormula(element) if element.args else element
