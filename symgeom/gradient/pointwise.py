"""What is computed from g and G at one point: the factors of G, and a move towards g(x) = y.

Each is written once, as steps of a `Program`. The kernels and the exported source are printed
from these.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symgeom.algebra.functions.nodes import Select, Shift, below
from symgeom.codegen import Program
from symgeom.numeric.linalg import pairs

Vector = Sequence[sp.Expr]

LIMIT = 2.0**18
"""The factor by which rounding errors of 32 ulps may grow, and stay under 1e-9."""

_ENOUGH_DESCENT = 0.3
_ROUNDING = 2.0**-48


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
        return [sp.Add(*map(_size, row)) for row in products]


def _size(value: sp.Expr) -> sp.Expr:
    return sp.Abs(value, evaluate=False)


def _dot(a: Vector, b: Vector) -> sp.Expr:
    return sp.Add(*(a_i * b_i for a_i, b_i in zip(a, b, strict=True)))


@dataclass(frozen=True)
class Search:
    """The state of Newton's method for g(x) = y, in the middle of a line search.

    The trial point is x = base + t·d. The slope s(t) = d·(g(x) − y) of the convex ψ(x) − y·x
    increases in t, changes sign between `low` and `high`, and had the size `slope` at t = 0.
    A search starts with x at the first guess and everything else 0.
    """

    x: Vector
    base: Vector
    d: Vector
    t: sp.Expr
    low: sp.Expr
    high: sp.Expr
    slope: sp.Expr
    done: sp.Expr

    @classmethod
    def at(cls, x: Vector) -> "Search":
        """Return a state of fresh symbols, apart from `x`."""
        base, d = ([sp.Dummy() for _ in x] for _ in range(2))
        return cls(x, base, d, *(sp.Dummy() for _ in range(5)))

    def flat(self) -> list[sp.Expr]:
        """Return the 3m + 5 numbers of the state."""
        return [*self.x, *self.base, *self.d, self.t, self.low, self.high, self.slope, self.done]


class StateLayout:
    """The rows of an array of searches: `Search.flat`, then y, then what a caller supplies."""

    def __init__(self, m: int) -> None:
        search = Search.at([sp.Dummy() for _ in range(m)])
        flat = search.flat()
        self.x, self.done, self.search = slice(m), flat.index(search.done), slice(len(flat))
        self.y, self.supplied = slice(len(flat), len(flat) + m), slice(len(flat) + m, None)


def advance(
    program: Program, now: Search, residual: Vector, newton: Vector, limits: Vector
) -> Search:
    """Return the next state, given g(x) − y, G⁻¹(g(x) − y), and the residuals that count as 0.

    A trial point is accepted once the slope has shrunk enough; until then t doubles or bisects.
    The test is on the slope, as differences of ψ are lost to rounding. It has no branches, so
    that many points advance together in one vectorised loop.
    """
    let = program.let

    def finite(value: sp.Expr) -> sp.Basic:
        return below(_size(value), sp.oo)

    def flag(*conditions: sp.Basic) -> sp.Basic:
        return let(Select(sp.And(*conditions), 1, 0)) > 0

    r = residual
    # Newton's step fails where g overflows or G is singular. Its slope alone may overflow.
    is_usable = flag(let(_dot(newton, r)) > 0, finite(sp.Add(*newton)))
    d = [
        let(-Select(is_usable, n_i, Select(r_i > 1, 1, Select(r_i < -1, -1, r_i))))
        for n_i, r_i in zip(newton, r, strict=True)
    ]
    done = flag(*(below(_size(r_i), limit) for r_i, limit in zip(r, limits, strict=True)))

    s = let(_dot(now.d, r))
    low, high = let(Select(s < 0, now.t, now.low)), let(Select(s < 0, now.high, now.t))
    has_shrunk = below(_size(s), _ENOUGH_DESCENT * now.slope)
    accept = flag(done | has_shrunk | (low >= (1 - _ROUNDING) * high))

    def either(fresh: sp.Expr, kept: sp.Expr) -> sp.Expr:
        return let(Select(accept, fresh, kept))

    t = either(1, Select(finite(high), (low + high) / 2, 2 * now.t))
    base, along = list(map(either, now.x, now.base)), list(map(either, d, now.d))
    x = [b_i + t * d_i for b_i, d_i in zip(base, along, strict=True)]
    slope = either(-_dot(d, r), now.slope)
    return Search(x, base, along, t, either(0, low), either(sp.oo, high), slope, Select(done, 1, 0))


def residual_limits(program: Program, magnitudes: Vector, y: Vector, tolerance: sp.Expr) -> Vector:
    """Return the tolerance, widened to the rounding level of each entry of g(x) − y."""
    levels = [program.let(size + _size(y_i)) for size, y_i in zip(magnitudes, y, strict=True)]
    return [
        program.let(tolerance + Select(below(level, sp.oo), _ROUNDING * level, 0))
        for level in levels
    ]


def newton_move(
    program: Program, now: Search, jet: Vector, y: Vector, tolerance: sp.Expr
) -> Search:
    """Return the state after `now`, given the jet of ψ at its trial point."""
    m = len(y)
    factors = Factors(program, jet[m:], m)
    r = [program.let(g_i - y_i) for g_i, y_i in zip(jet[:m], y, strict=True)]
    limits = residual_limits(program, factors.magnitudes(now.x), y, tolerance)
    return advance(program, now, r, factors.solve(r), limits)
