"""The integrands of the metric and the connections at one point, as steps of a program.

Each is a derivative of −log p in (g, G), applied to tangents. A tangent is held as (gₐ, Bₐ).
"""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.codegen import Program
from symgeom.convexity.split import Split
from symgeom.gradient.pointwise.factors import Factors, Vector
from symgeom.gradient.pointwise.jets import jet
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.numeric.linalg import pairs

INTEGRANDS = {
    "metric": (2, 2, "The g-metric of one point, whose mean is the Fisher information"),
    "connection": (2, 3, "The term whose mean is the connection Gamma_ab,c"),
    "dual_connection": (3, 3, "The term whose mean is the dual connection"),
}
"""The order of the derivatives of log q that each needs, its number of indices, and a summary."""


def unpacked(packed: Vector, m: int) -> list[list[sp.Expr]]:
    """Return the rows of a symmetric matrix."""
    entries = dict(zip(pairs(m), packed, strict=True))
    return [[entries[max(i, j), min(i, j)] for j in range(m)] for i in range(m)]


class Integrands:
    """The entries of the `INTEGRANDS`, given g, the factors of G and each ∂ₐψ."""

    def __init__(
        self,
        program: Program,
        declared: LogDensity,
        g: Vector,
        factors: Factors,
        split: Split,
        derived: Vector,
    ) -> None:
        self._let, self._factors, self._split, self._derived = program.let, factors, split, derived
        self._weight, self._m = declared.determinant_weight, len(g)
        self._by_g = cache(lambda order: declared.derivatives(program, g, order))
        self._tangent, self._form = cache(self._new_tangent), cache(self._new_form)

    def metric(self, a: int, b: int) -> sp.Expr:
        """gₐᵀV″g_b + tr(Bₐ B_b)."""
        return self._form(*sorted([(a,), (b,)]))

    def connection(self, a: int, b: int, c: int) -> sp.Expr:
        """g_abᵀV″g_c + tr(B_ab B_c)."""
        return self._form((min(a, b), max(a, b)), (c,))

    def dual_connection(self, a: int, b: int, c: int) -> sp.Expr:
        """Γ_ab,c + V‴[gₐ, g_b, g_c] − 2 tr(Bₐ B_b B_c)."""
        return self.connection(a, b, c) + self._form(*sorted([(a,), (b,), (c,)]))

    def _new_tangent(self, key: Sequence[int]) -> tuple[Vector, list[Vector]]:
        """Return the derivative of g in the parameters `key`, and the columns of its B."""
        psi, m = self._derived[key[0]], self._m
        for b in key[1:]:
            psi = derivative(psi, self._split.params[b])
        values = list(map(self._let, jet(psi, self._split.variables)))
        return values[:m], list(map(self._factors.solve, unpacked(values[m:], m)))

    def _new_form(self, *keys: Sequence[int]) -> sp.Expr:
        """Return the second or third derivative of −log p along these tangents."""
        gs, Bs = zip(*map(self._tangent, keys), strict=True)
        order, by_g = len(keys), self._by_g(len(keys))
        terms = [
            -slope * sp.Mul(*(g[i] for g, i in zip(gs, permuted, strict=True)))
            for indices, slope in by_g.items()
            for permuted in sorted(set(permutations(indices)))
        ]
        trace = sp.Add(
            *(
                sp.Mul(*(B[cycle[k - 1]][cycle[k]] for k, B in enumerate(Bs)))
                for cycle in product(range(self._m), repeat=order)
            )
        )
        return self._let(
            sp.Add(*terms) + self._weight * (1 if order == 2 else -2) * self._let(trace)
        )
