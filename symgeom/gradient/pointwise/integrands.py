"""The integrands of the metric and the connections at one point, as steps of a program.

Each is a derivative of −log p in (g, G), applied to tangents. A tangent is held as (gₐ, Bₐ).
"""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions.nodes import Sqrt
from symgeom.codegen import Program
from symgeom.convexity.split import Split
from symgeom.gradient.pointwise.factors import Factors, Vector, size
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.numeric.linalg import pairs

Key = tuple[int, ...]
"""The sorted indices of the parameters by which a tangent is a derivative."""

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
    """The entries of the `INTEGRANDS`, given g, the factors of G and the jet of each ∂ₐψ."""

    def __init__(
        self,
        program: Program,
        declared: LogDensity,
        g: Vector,
        factors: Factors,
        split: Split,
        derived: Sequence[Vector],
    ) -> None:
        self._let, self._factors, self._split, self._derived = program.let, factors, split, derived
        self._weight, self._m = declared.determinant_weight, len(g)
        self._by_g = cache(lambda order: declared.derivatives(program, g, order))
        self._tangent, self._form = cache(self._new_tangent), cache(self._new_form)
        self._product, self._norm = cache(self._new_product), cache(self._new_norm)
        self._bound = cache(self._new_bound)

    def score(self, a: int) -> sp.Expr:
        """−∇V·gₐ + tr Bₐ."""
        trace = sp.Add(*(column[i] for i, column in enumerate(self._tangent((a,))[1])))
        return self._let(self._weight * trace - sp.Add(*self._terms_in_g([(a,)])))

    def metric(self, a: int, b: int) -> sp.Expr:
        """gₐᵀV″g_b + tr(Bₐ B_b)."""
        return self._form(*sorted([(a,), (b,)]))

    def connection(self, a: int, b: int, c: int) -> sp.Expr:
        """g_abᵀV″g_c + tr(B_ab B_c)."""
        return self._form((min(a, b), max(a, b)), (c,))

    def dual_connection(self, a: int, b: int, c: int) -> sp.Expr:
        """Γ_ab,c + V‴[gₐ, g_b, g_c] − 2 tr(Bₐ B_b B_c)."""
        return self.connection(a, b, c) + self._form(*sorted([(a,), (b,), (c,)]))

    def size(self, name: str, a: int, b: int, c: int = 0) -> sp.Expr:
        """Return the scale of an entry's rounding errors, which is not 0 where its terms cancel.

        For the metric that is needed on the diagonal alone, which bounds the other entries.
        """
        if name == "metric":
            return self._bound((a,), (a,)) if a == b else sp.S.Zero
        bound = self._bound((min(a, b), max(a, b)), (c,))
        return bound if name == "connection" else bound + self._bound(*sorted([(a,), (b,), (c,)]))

    def _new_tangent(self, key: Key) -> tuple[Vector, list[Vector]]:
        """Return the derivative of g in the parameters `key`, and the columns of its B."""
        jet, m = self._derived[key[0]], self._m
        for b in key[1:]:
            jet = [derivative(entry, self._split.params[b]) for entry in jet]
        values = list(map(self._let, jet))
        return values[:m], list(map(self._factors.solve, unpacked(values[m:], m)))

    def _new_form(self, *keys: Key) -> sp.Expr:
        """Return the second or third derivative of −log p along these tangents."""
        trace = self._trace(self._product(*keys[:-1]), self._tangent(keys[-1])[1])
        return self._let(sp.Add(*self._terms_in_g(keys)) + self._trace_weight(keys) * trace)

    def _new_bound(self, *keys: Key) -> sp.Expr:
        in_G = abs(self._trace_weight(keys)) * sp.Mul(*map(self._norm, keys))
        terms = (size(term) for term in self._terms_in_g(keys) if term != 0)
        return self._let(sp.Add(*terms, in_G))

    def _new_norm(self, key: Key) -> sp.Expr:
        square = self._trace(B := self._tangent(key)[1], B)
        return self._let(Sqrt(size(square))) if square != 0 else square

    def _terms_in_g(self, keys: Sequence[Key]) -> list[sp.Expr]:
        gs = [self._tangent(key)[0] for key in keys]
        return [
            -slope * sp.Mul(*(g[i] for g, i in zip(gs, permuted, strict=True)))
            for indices, slope in self._by_g(len(keys)).items()
            for permuted in sorted(set(permutations(indices)))
        ]

    def _trace_weight(self, keys: Sequence[Key]) -> sp.Expr:
        return self._weight * (1 if len(keys) == 2 else -2)

    def _new_product(self, *keys: Key) -> list[Vector]:
        """Return the columns of the product of one or two matrices B."""
        A, *others = (self._tangent(key)[1] for key in keys)
        if not others:
            return A
        rows = list(zip(*A, strict=True))
        return [[self._let(sp.Add(*map(sp.Mul, r, column))) for r in rows] for column in others[0]]

    def _trace(self, A: list[Vector], B: list[Vector]) -> sp.Expr:
        entries = product(range(self._m), repeat=2)
        return self._let(sp.Add(*(A[i][j] * B[j][i] for i, j in entries)))
