"""The factors of G at one point, and what follows from them."""

from collections.abc import Sequence

import sympy as sp

from symgeom.algebra.functions.nodes import Shift
from symgeom.codegen import Program
from symgeom.numeric.linalg import pairs

Vector = Sequence[sp.Expr]

LIMIT = 2.0**18
"""The factor by which rounding errors of 32 ulps may grow, and stay under 1e-9."""


class Factors:
    """G = L D Lᵀ with a unit lower triangle L, unrolled. G is positive definite iff all D > 0."""

    def __init__(self, program: Program, packed: Vector, m: int) -> None:
        self.let = program.let
        self.G = dict(zip(pairs(m), packed, strict=True))
        self.L: dict[tuple[int, int], sp.Expr] = {}
        self.D: list[sp.Expr] = []
        scaled: dict[tuple[int, int], sp.Expr] = {}
        for i, j in pairs(m):
            earlier = sp.Add(*(scaled[i, k] * self.L[j, k] for k in range(j)))
            entry = self.let(self.G[i, j] - earlier)
            if i == j:
                self.D.append(entry)
            else:
                scaled[i, j], self.L[i, j] = entry, self.let(entry / self.D[j])

    def log_determinant(self) -> sp.Expr:
        """Return log det G, which is NaN where G has a negative pivot."""
        return sp.Add(*map(sp.log, self.D))

    def determinant(self, sizes: Vector, spent: sp.Expr) -> tuple[sp.Expr, list[sp.Basic]]:
        """Return det G, and the conditions under which that can be trusted.

        They are that G is positive definite, that no product overflowed or underflowed, and that
        errors relative to the `sizes` of the diagonal grew by less than `LIMIT`/`spent`.
        """
        m = len(self.D)
        if m <= 3:  # eliminate by cross-multiplying, and so wait for no division
            S, pivots = self.G, []
            for k in range(m):
                pivots.append(S[k, k])
                below = ((i, j) for i, j in S if j > k)
                S = {(i, j): self.let(S[k, k] * S[i, j] - S[i, k] * S[j, k]) for i, j in below}
            product = self.let(pivots[-1] / pivots[0] ** (m - 2) if m > 1 else pivots[0])
            is_stable = sp.Mul(*sizes) * spent < LIMIT * product
        else:
            pivots, product = self.D, self.let(sp.Mul(*self.D))
            growth = Shift(*(s / d for s, d in zip(sizes, pivots, strict=True)))
            is_stable = growth**2 * spent < LIMIT
        return product, [is_stable, product < 1e200, *(p > 10.0 ** (-300 // m) for p in pivots)]

    def solve(self, b: Vector) -> list[sp.Expr]:
        """Return G⁻¹b."""
        x, m = list(b), len(b)
        for i in range(m):
            x[i] = self.let(x[i] - sp.Add(*(self.L[i, k] * x[k] for k in range(i))))
        for i in reversed(range(m)):
            later = sp.Add(*(self.L[k, i] * x[k] for k in range(i + 1, m)))
            x[i] = self.let(x[i] / self.D[i] - later)
        return x

    def magnitudes(self, x: Vector) -> list[sp.Expr]:
        """Return Σⱼ |Gᵢⱼ xⱼ|, which sets how far rounding x moves g."""
        products = [
            [self.G[max(i, j), min(i, j)] * x_j for j, x_j in enumerate(x)] for i in range(len(x))
        ]
        return [sp.Add(*map(size, row)) for row in products]


def size(value: sp.Expr) -> sp.Expr:
    """Return the absolute value, unevaluated."""
    return sp.Abs(value, evaluate=False)
