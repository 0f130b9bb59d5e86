"""The factors of G at one point, and what follows from them."""

from collections.abc import Sequence

import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Shift, below
from symgeom.codegen import Program
from symgeom.numeric.linalg import pairs

Vector = Sequence[sp.Expr]
Update = tuple[sp.Expr, Vector]
"""The pair (c, u) of a term c·u·uᵀ."""

LIMIT = 2.0**18
"""The factor by which rounding errors of 32 ulps may grow, and stay under 1e-9."""

_MOST_CROSSED = 4  # rows; each step of cross-multiplying squares the sizes of the entries
_LARGEST_UPDATE = 2**10  # relative to the diagonal; the determinant lemma loses this factor


class Factors:
    """G = L D Lᵀ with a unit lower triangle L, unrolled. G is positive definite iff all D > 0."""

    def __init__(self, program: Program, packed: Vector, m: int) -> None:
        self._program, self.let = program, program.let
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
        if m <= 3:
            product, tests = determinant(self._program, list(self.G.values()), m)
            return product, [sp.Mul(*sizes) * spent < LIMIT * product, *tests]
        product, tests = _product(self._program, [(pivot, 1) for pivot in self.D])
        growth = Shift(*(s / d for s, d in zip(sizes, self.D, strict=True)))
        return product, [growth**2 * spent < LIMIT, *tests]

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


def determinant(program: Program, packed: Vector, m: int) -> tuple[sp.Expr, list[sp.Basic]]:
    """Return det G, and the conditions that G is positive definite and no product left the range.

    The sparsest row is eliminated first, and of those one that waits for the fewest others. The
    last rows go by cross-multiplying, which needs no division.
    """
    S, powers, let = dict(zip(pairs(m), packed, strict=True)), [], program.let
    depths = dict.fromkeys(range(m), 0)  # of the rows that are left

    def column(k: int) -> dict[int, sp.Expr]:
        return {i: e for i in depths if i != k and (e := S[max(i, k), min(i, k)]) != 0}

    while depths:
        k = min(depths, key=lambda k: (len(column(k)), depths[k]))
        pivot, u, depth = S[k, k], column(k), depths.pop(k)
        is_crossed = bool(u) and len(depths) < _MOST_CROSSED
        scale = pivot if is_crossed else 1
        v = u if is_crossed else {i: let(entry / pivot) for i, entry in u.items()}
        left = (pair for pair in S if k not in pair)
        S = {(i, j): let(scale * S[i, j] - u.get(i, 0) * v.get(j, 0)) for i, j in left}
        powers.append((pivot, 1 - len(depths) * is_crossed))
        depths |= {i: max(depths[i], depth + 1) for i in u}
    return _product(program, powers)


def updated_determinant(
    program: Program, diagonal: Vector, updates: Sequence[Update]
) -> tuple[sp.Expr, list[sp.Basic]]:
    """Return the same as `determinant`, for G = diag(d) + Σ c·u·uᵀ.

    Each update multiplies the determinant by 1 + c·uᵀG⁻¹u, for the G before it. M holds the
    products uᵀG⁻¹v times `unit`, so that a diagonal of equal entries needs no division.
    """
    let, (weights, vectors) = program.let, zip(*updates, strict=True)
    unit = diagonal[0] if len(set(diagonal)) == 1 else sp.S.One
    scaled = [[let(u_i * (unit / d)) for u_i, d in zip(u, diagonal, strict=True)] for u in vectors]
    M = {(a, b): let(sp.Add(*map(sp.Mul, scaled[a], vectors[b]))) for a, b in pairs(len(updates))}
    size = sp.Add(*(Fold(c) * M[a, a] for a, c in enumerate(weights)))
    pivots = list(diagonal[len(updates) :] if unit != 1 else diagonal)
    for k, c in enumerate(weights):
        pivots.append(let(unit + c * M[k, k]))
        ratio = let(c / pivots[-1])
        M = {(a, b): let(M[a, b] - M[a, k] * M[b, k] * ratio) for a, b in M if b > k}
    product, tests = _product(program, [(pivot, 1) for pivot in pivots])
    return product, [*tests, below(size, _LARGEST_UPDATE * unit)]


def _product(
    program: Program, powers: Sequence[tuple[sp.Expr, int]]
) -> tuple[sp.Expr, list[sp.Basic]]:
    """Return a product of powers of pivots, and the conditions that they are safely positive."""
    top = program.let(sp.Mul(*(pivot**n for pivot, n in powers if n > 0)))
    bottom = program.let(sp.Mul(*(pivot**-n for pivot, n in powers if n < 0)))
    product, least = program.let(top / bottom), 10.0 ** (-200 // len(powers))
    tests = [below(product, 1e200), below(bottom, 1e100), *(below(least, p) for p, _ in powers)]
    return product, [test for test in dict.fromkeys(tests) if test is not sp.true]
