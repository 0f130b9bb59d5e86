"""g, G, log p and the score of a potential with arrays, in index notation and for every size."""

from functools import cached_property

import sympy as sp

from symgeom.algebra.derivatives import branchwise
from symgeom.algebra.entries import (
    Block,
    Entries,
    LogDeterminant,
    RelativeTrace,
    with_plain_indices,
)
from symgeom.algebra.index_calculus import block_derivative, gradient_of, jacobian_of
from symgeom.algebra.indices import substituted, summed
from symgeom.algebra.log_density import log_density, normal_log_density
from symgeom.errors import InputError
from symgeom.gradient.indexed.declaration import Declaration
from symgeom.gradient.laws import ProductLaw


class IndexFormulas:
    """What follows from a declaration by differentiation.

    Parameters
    ----------
    declaration : Declaration
    law : ProductLaw or None
        The reference of one coordinate, if all have the same and are independent.
    """

    def __init__(self, declaration: Declaration, law: ProductLaw | None) -> None:
        self._g = gradient_of(branchwise(declaration.psi, ()), declaration.variables)
        self._rows, self._params = self._g.blocks[0], list(map(Block.of, declaration.params))
        self._law = law

    def gradient(self) -> Entries:
        """Return g = ∇ψ."""
        return with_plain_indices(self._g)

    def hessian(self) -> Entries:
        """Return G = ∇∇ψ."""
        return with_plain_indices(self._G)

    def log_density(self) -> sp.Expr:
        """Return log p = log q(g) + log det G."""
        return with_plain_indices(log_density(self._log_q, self._log_determinant))

    def score(self) -> Entries:
        """Return ∂ₐ log p."""

        def entry(a: Block) -> sp.Expr:
            if self._diagonal is not None:
                return block_derivative(log_density(self._log_q, self._log_determinant), a, {})
            G_a = Entries(f"G_{a.declared}", *_moved(self._G, a).args[1:])
            trace = RelativeTrace(self._G, G_a) if any(f != 0 for f in G_a.formulas) else sp.S.Zero
            return log_density(block_derivative(self._log_q, a, {}), trace)

        return with_plain_indices(Entries.of("score", self._params, (), entry))

    def tangents(self) -> list[sp.Tuple]:
        """Return the general entry of each parameter with the derivative of g by it, then of G."""
        pairs = (sp.Tuple(a.entry, _moved(M, a)) for a in self._params for M in (self._g, self._G))
        return list(map(with_plain_indices, pairs))

    @property
    def is_separable(self) -> bool:
        """Whether no term links two variables."""
        return self._diagonal is not None

    @cached_property
    def is_g_flat(self) -> bool:
        """Whether g is shown to be affine in the parameters."""
        params = [a.declared for a in self._params]
        slopes = (
            block_derivative(f, a, row.ranges)
            for row, _, f in self._g.cells()
            for a in self._params
        )
        return not any(slope.has(*params) for slope in slopes)

    @cached_property
    def _G(self) -> Entries:
        return jacobian_of(self._g)

    @cached_property
    def _diagonal(self) -> list[sp.Expr] | None:
        """The general entry of the diagonal in each block, if G has no others."""
        found = []
        for row, column, formula in self._G.cells():
            if row.declared != column.declared:
                if formula != 0:
                    return None
                continue
            deltas = map(sp.KroneckerDelta, row.ranges, column.ranges)
            if any(formula.xreplace({delta: sp.S.Zero}) != 0 for delta in deltas):
                return None
            found.append(substituted(formula, dict(zip(column.ranges, row.ranges, strict=True))))
        return found

    def _total(self, terms: list[sp.Expr]) -> sp.Expr:
        return sp.Add(*(summed(t, row.ranges) for t, row in zip(terms, self._rows, strict=True)))

    @cached_property
    def _log_q(self) -> sp.Expr:
        if self._law is None:
            raise InputError(
                "in index notation, log q needs one Reference for all the entries. Give one, or "
                "ask model.expanded()."
            )
        if self._law.is_normal:
            return normal_log_density(self._total([f**2 for f in self._g.formulas]), self._g.rows)
        return self._total([self._law.log_density([f]) for f in self._g.formulas])

    @cached_property
    def _log_determinant(self) -> sp.Expr:
        if self._diagonal is None:
            return LogDeterminant(self._G)
        return self._total(list(map(sp.log, self._diagonal)))


def _moved(matrix: Entries, by: Block) -> Entries:
    return matrix.mapped(lambda formula, ranges: block_derivative(formula, by, ranges))
