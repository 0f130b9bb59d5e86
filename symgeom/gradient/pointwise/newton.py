"""One move of Newton's method towards g(x) = y."""

from dataclasses import dataclass

import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen import Program
from symgeom.gradient.pointwise.factors import Factors, Vector, size

USUAL_MOVES = 6
"""Of one search, for estimates of its cost."""

_ENOUGH_DESCENT = 0.3
_ROUNDING = 2.0**-48


def _is_finite(value: sp.Expr) -> sp.Basic:
    return below(size(value), sp.oo)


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
    """The rows of an array of searches: `Search.flat`, y, k covariates, and what is supplied."""

    def __init__(self, m: int, k: int = 0) -> None:
        search = Search.at([sp.Dummy() for _ in range(m)])
        flat = search.flat()
        self.x, self.done, self.search = slice(m), flat.index(search.done), slice(len(flat))
        self.y = slice(len(flat), len(flat) + m)
        self.given = slice(self.y.stop, self.y.stop + k)
        self.supplied = slice(self.given.stop, None)


@dataclass(frozen=True)
class Goal:
    """The equation g(x) = y on the whole space, and the rules of a search for its solution."""

    y: Vector
    tolerance: sp.Expr

    def rounding(self, program: Program, magnitudes: Vector) -> Vector:
        """Return the rounding level of each entry of g(x) − y."""
        levels = (program.let(a + size(y)) for a, y in zip(magnitudes, self.y, strict=True))
        return [Select(below(level, sp.oo), _ROUNDING * level, 0) for level in levels]

    def progress(
        self, program: Program, now: Search, residual: Vector, newton: Vector, magnitudes: Vector
    ) -> tuple[Vector, Vector, sp.Basic]:
        """Return the residual and the Newton step to go on with, and whether the goal is met."""
        limits = (program.let(self.tolerance + e) for e in self.rounding(program, magnitudes))
        return residual, newton, program.every(map(below, map(size, residual), limits))

    def slope(self, program: Program, d: Vector, r: Vector) -> sp.Expr:
        """Return the slope of ψ(x) − y·x along d, up to a factor that depends on d alone."""
        return program.let(program.total(map(sp.Mul, d, r)))

    def next_multiple(self, t: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        """Return the multiple of the step to try after t, given the bracket."""
        return Select(_is_finite(high), (low + high) / 2, 2 * t)

    def is_exhausted(self, low: sp.Expr, high: sp.Expr) -> sp.Basic:
        """Return the condition that a bracket has nothing left to try."""
        return low >= (1 - _ROUNDING) * high

    def moved(self, program: Program, base: Vector, step: Vector) -> Vector:
        """Return the trial point."""
        return list(map(sp.Add, base, step))


def advance(
    program: Program, now: Search, goal: Goal, residual: Vector, newton: Vector, magnitudes: Vector
) -> Search:
    """Return the next state, given g(x) − y, G⁻¹(g(x) − y) and `Factors.magnitudes`.

    A trial point is accepted once the slope has shrunk enough; until then t grows or bisects.
    The test is on the slope, as differences of ψ are lost to rounding. It has no branches, so
    that many points advance together in one vectorised loop.
    """
    let = program.let

    def flag(*conditions: sp.Basic) -> sp.Basic:
        return let(Select(sp.And(*conditions), 1, 0)) > 0

    r, newton, is_met = goal.progress(program, now, residual, newton, magnitudes)
    done = flag(is_met)
    # Newton's step fails where g overflows or G is singular. Its slope alone may overflow.
    is_usable = flag(done | (goal.slope(program, newton, r) > 0), _is_finite(program.total(newton)))
    d = [
        let(-Select(is_usable, n_i, Select(r_i > 1, 1, Select(r_i < -1, -1, r_i))))
        for n_i, r_i in zip(newton, r, strict=True)
    ]

    s = goal.slope(program, now.d, r)
    low, high = let(Select(s < 0, now.t, now.low)), let(Select(s < 0, now.high, now.t))
    # Past the minimum ψ may have risen, unless half of the way is known to lead down.
    may_overshoot = (s < 0) | (now.low > 0) | (now.t >= 1)
    has_shrunk = below(size(s), _ENOUGH_DESCENT * now.slope) & may_overshoot
    accept = flag(done | has_shrunk | goal.is_exhausted(low, high))

    def either(fresh: sp.Expr, kept: sp.Expr) -> sp.Expr:
        return let(Select(accept, fresh, kept))

    t = either(1, goal.next_multiple(now.t, low, high))
    base, along = list(map(either, now.x, now.base)), list(map(either, d, now.d))
    x = goal.moved(program, base, [t * d_i for d_i in along])
    slope = either(-goal.slope(program, d, r), now.slope)
    return Search(x, base, along, t, either(0, low), either(sp.oo, high), slope, Select(done, 1, 0))


def newton_move(program: Program, now: Search, jet: Vector, goal: Goal) -> Search:
    """Return the state after `now`, given the jet of ψ at its trial point."""
    m = len(goal.y)
    factors = Factors(program, jet[m:], m)
    r = [program.let(g_i - y_i) for g_i, y_i in zip(jet[:m], goal.y, strict=True)]
    return advance(program, now, goal, r, factors.solve(r), factors.magnitudes(now.x))


def plain_move(
    program: Program, x: Vector, jet: Vector, y: Vector, tolerance: sp.Expr
) -> list[sp.Expr]:
    """Return x after a whole Newton step, and then 1 if g(x) = y held before it, or else 0.

    It takes half the operations of `newton_move`, but may cycle or diverge.
    """
    m = len(y)
    r = [program.let(g_i - y_i) for g_i, y_i in zip(jet[:m], y, strict=True)]
    step = Factors(program, jet[m:], m).solve(r)
    moved = [program.let(x_i - d_i) for x_i, d_i in zip(x, step, strict=True)]
    is_met = sp.And(*(below(size(r_i), tolerance) for r_i in r), _is_finite(sp.Add(*moved)))
    return [*moved, Select(is_met, 1, 0)]
