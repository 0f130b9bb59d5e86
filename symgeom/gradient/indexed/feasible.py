"""The feasible set of a model with arrays: the certificate's region, on the flat parameters."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import sympy as sp

from symgeom.algebra.derivatives import branchwise
from symgeom.algebra.entries import Block, Entries
from symgeom.algebra.index_calculus import block_derivative
from symgeom.convexity.indexed.certificate import IndexCertificate
from symgeom.convexity.indexed.region import IndexRegion
from symgeom.convexity.interval import Unproved
from symgeom.errors import InputError
from symgeom.fitting.feasible import FeasibleSet
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array
from symgeom.numeric.newton import Bounds

_MARGIN = 1e-9  # of a matrix with unit diagonal, so that rounding cannot decide the proof


class IndexedSet(FeasibleSet):
    """Closed bounds on entries, other inequalities over indices, and definite matrices."""

    def __init__(self, certificate: IndexCertificate, region: IndexRegion, d: int) -> None:
        self._at, self._matrices, terms = certificate.values, region.matrices, certificate.terms
        self._params = list(map(Block.of, certificate.params))
        self._slopes = cache(self._derive)
        bounds, positions, self._scalars = Bounds(np.zeros(d), np.zeros(d)), np.arange(d), []
        conditions = [(terms.unmasked(e), is_strict) for e, is_strict in region.strict.items()]
        ranges = [terms.ranges_in(expr) for expr, _ in conditions]
        for block in map(Block.of, certificate.params):
            if (facts := block.declared.assumptions0).get("nonnegative"):
                conditions.append((block.entry, bool(facts.get("positive"))))
                ranges.append(block.ranges)
        for (expr, is_strict), over in zip(conditions, ranges, strict=True):
            shift, varying = expr.as_coeff_Add()
            side, entry = varying.as_coeff_Mul()
            if not is_strict and abs(side) == 1 and Block(entry).declared in certificate.params:
                held = self._at(positions).over(entry, over).middle.astype(int)
                if sp.Rational(float(shift)) == shift and not bounds.side[held].any():
                    bounds.side[held], bounds.limit[held] = side, -side * shift
                    continue
            self._scalars.append((expr, over))
        with np.errstate(all="ignore"):
            count = len(self._scalar_margins(np.ones(d)))
        super().__init__(bounds, count + sum(int(matrix.rows) for matrix in self._matrices))

    def _scalar_margins(self, u: Array) -> Array:
        at = self._at(u)
        return np.concatenate([[], *(at.over(*scalar).middle for scalar in self._scalars)])

    def _matrix_values(self, u: Array) -> Iterator[Array]:
        return (self._at(u).matrix(matrix).middle[..., 0] for matrix in self._matrices)

    def margins(self, u: Array) -> Array:
        units = (linalg.unit_diagonal(matrix)[0] for matrix in self._matrix_values(u))
        least = (np.linalg.eigvalsh(M)[0] if np.isfinite(M).all() else -np.inf for M in units)
        return np.r_[self._scalar_margins(u), [value - _MARGIN for value in least]]

    def barrier(self, u: Array) -> float:
        determinants = (np.linalg.slogdet(matrix)[1] for matrix in self._matrix_values(u))
        return float(-np.log(self._scalar_margins(u)).sum() - sum(determinants))

    def barrier_derivatives(self, u: Array) -> tuple[Array, Array]:
        """The Hessian leaves out the curvature of the conditions themselves."""
        at, gradient, hessian = self._at(u), np.zeros(len(u)), np.zeros((len(u), len(u)))
        try:
            for expr, over in self._scalars:
                h, slopes = at.over(expr, over).middle, self._slopes(expr, tuple(over.items()))
                parts = (at.over(slope, {**over, **a.ranges}).middle for a, slope in slopes)
                scaled = np.hstack([part.reshape(len(h), -1) for part in parts]) / h[:, np.newaxis]
                gradient, hessian = gradient - scaled.sum(axis=0), hessian + scaled.T @ scaled
            for matrix, M in zip(self._matrices, self._matrix_values(u), strict=True):
                parts = (at.matrix(slope, a.ranges).middle for a, slope in self._slopes(matrix, ()))
                R = np.linalg.inv(np.linalg.cholesky(M))
                B = R @ np.moveaxis(np.dstack(list(parts)), 2, 0) @ R.T
                flat = B.reshape(len(u), -1)
                gradient, hessian = gradient - np.einsum("aii->a", B), hessian + flat @ flat.T
        except Unproved:
            raise InputError(
                "the condition on the parameters is too large for a fit to follow. Bind some of "
                "them, or write them in a form that needs none, such as exp(s[i]) or norm(L*x)^2."
            ) from None
        return gradient, hessian

    def _derive(self, expr: sp.Expr, ranges: tuple) -> list[tuple[Block, sp.Expr]]:
        """Return the derivative of a scalar or a matrix by each block of parameters."""

        def slope(a: Block) -> sp.Expr:
            if not isinstance(expr, Entries):
                return block_derivative(branchwise(expr, ()), a, dict(ranges))
            return expr.mapped(lambda f, over: block_derivative(branchwise(f, ()), a, over))

        return [(a, slope(a)) for a in self._params]
