"""Solve ∇ψ(x) = y in a domain, with the Newton moves that sample a gradient model.

There a solution always exists. Here y may lie outside the image, and ψ need not be steep at an
edge. Points run along the last axis.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Select, Shift, below, equal
from symgeom.codegen.plan import Program
from symgeom.codegen.runner import Runner, runner_for
from symgeom.errors import InputError
from symgeom.geometry.potential import Potential
from symgeom.gradient.pointwise.factors import Vector, size
from symgeom.gradient.pointwise.newton import Goal, Search, advance
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, Mask, for_blocks

_MOVES = 8  # between two tests of convergence
_MOST_ROUNDS, _BARRIER_ROUNDS = 800, 30
_PATIENCE = 10  # rounds for one line search
_WEIGHTS = 30.0 ** -np.arange(10)  # of the barrier, relative to the first decrement
_NARROW = 1.001  # a bracket that ends at its lower end, which is inside the domain
_BLOCK = 2**16  # entries of the Hessians


def invert_gradient(potential: Potential, y: Array) -> Array:
    """Return the x with ∇ψ(x) = y, for y of shape (..., d)."""
    rows = y.reshape(-1, d := y.shape[-1])
    x = np.empty_like(rows)

    def work(block: slice) -> None:
        found, is_solved = _solved(potential, np.ascontiguousarray(rows[block].T))
        for point in rows[block][~is_solved][:1]:
            raise InputError(
                f"the dual point {point.tolist()} is outside the image of the gradient, or too "
                "near its edge for doubles: no point of the domain was found that maps to it. Give "
                "the gradient at a point of the domain."
            )
        x[block] = found.T

    for_blocks(work, len(rows), max(256, _BLOCK // d**2))
    return x.reshape(y.shape)


def _solved(potential: Potential, y: Array) -> tuple[Array, Mask]:
    start = np.repeat(potential.start[:, None], y.shape[1], axis=1)
    x, is_solved = _descend(potential, start, y, _MOST_ROUNDS)
    if potential.region.positives and (left := ~is_solved).any():
        # Where ψ is not steep, the steps can jam at an edge. A barrier keeps them off it.
        z, targets = start[:, left], y[:, left]
        residual, step, _ = _newton(potential, z, targets)
        for weight in _WEIGHTS * np.nanmax([0, *(residual * step).sum(axis=0)]):
            z = _descend(potential, z, targets, _BARRIER_ROUNDS, weight)[0]
        x[:, left], is_solved[left] = _descend(potential, z, targets, _BARRIER_ROUNDS)
    _, step, L = _newton(potential, x, y)
    x -= step
    # On the edge of the image, ∇ψ rounds to y somewhere, but that does not determine x.
    for axis in np.eye(len(y)):
        change = _solve(L, 1e3 * np.spacing(y) * axis[:, None])
        for moved in x + change, x - change:
            is_solved &= _is_steady(potential, L, moved, 0.5)
    return x, is_solved


def _descend(
    potential: Potential, start: Array, y: Array, rounds: int, barrier: float = 0
) -> tuple[Array, Mask]:
    """Minimise ψ(x) − y·x. Return x, and where its last step was in Newton's quadratic range."""
    d, n = y.shape
    x, is_solved, left = start.copy(), np.zeros(n, dtype=bool), np.arange(n)
    state = np.vstack([start, np.zeros((2 * d + 5, n))])
    last_moved = np.zeros(n, dtype=int)
    for now in range(rounds):
        for _ in range(_MOVES):
            residual, step, _ = _newton(potential, state[:d], y, barrier)
            state = _move(d).run(np.vstack([state, residual, step]), np.empty(0))
        base = state[d : 2 * d]
        residual, step, L = _newton(potential, base, y, barrier)
        is_near = (residual * step).sum(axis=0) < 1e-12
        is_near |= (np.abs(step) <= 1e-10 * np.abs(base)).all(axis=0)
        is_near &= _is_steady(potential, L, base - step, 1e-4, barrier)
        last_moved[left[(base != x[:, left]).any(axis=0)]] = now
        x[:, left], is_solved[left] = np.where(is_near, base - step, base), is_near
        can_move = np.isfinite(step).all(axis=0) & (now < last_moved[left] + _PATIENCE)
        goes_on = can_move & ~is_near
        if not goes_on.any():
            break
        left, state, y = left[goes_on], state[:, goes_on], y[:, goes_on]
    return x, is_solved


@dataclass(frozen=True)
class _InDomain(Goal):
    """A goal whose line search, now at the multiple `t`, may be blocked by an edge.

    It bisects the logarithm, as a first step may be off by any factor.
    """

    t: sp.Expr

    def is_exhausted(self, low: sp.Expr, high: sp.Expr) -> sp.Basic:
        return (low * _NARROW >= high) & equal(low, self.t)

    def next_multiple(self, t: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        shorter = high * Select(high > 0.5, 0.5, Select(high > 1e-20, high, 1e-20))
        longer = t * Select(t < 2, 2, Select(t < 1e20, t, 1e20))
        between = Select(low > 0, sp.sqrt(low) * sp.sqrt(high), shorter)
        return Select(low * _NARROW >= high, low, Select(below(high, sp.oo), between, longer))

    def progress(
        self, program: Program, now: Search, residual: Vector, newton: Vector, magnitudes: Vector
    ) -> tuple[Vector, Vector, sp.Basic]:
        return residual, newton, program.every(equal(r, 0) for r in residual)

    def slope(self, program: Program, d: Vector, r: Vector) -> sp.Expr:
        largest = program.let(Shift(*map(size, d)) + 1e-300)
        return super().slope(program, [program.let(entry / largest) for entry in d], r)


@cache
def _move(d: int) -> Runner:
    """Compile the map from a search, its residual and its Newton step to the next search."""
    x, residual, step = ([sp.Dummy() for _ in range(d)] for _ in range(3))
    now = Search.at(x)
    program = Program([*now.flat(), *residual, *step])
    after = advance(program, now, _InDomain((), sp.S.Zero, now.t), residual, step, ())
    return runner_for(program, after.flat(), "auto")


def _newton(potential: Potential, x: Array, y: Array, barrier: float = 0) -> tuple[Array, ...]:
    """Return ∇ψ(x) − y, its product with G⁻¹, and the Cholesky factor of G."""
    g, G = potential.jet(x, barrier)
    return g - y, _solve(L := linalg.cholesky(G), g - y), L


def _is_steady(
    potential: Potential, L: Array, x: Array, tolerance: float, barrier: float = 0
) -> Mask:
    """Return where x is inside, and the pivots of G there are near those of the factor L."""
    ratios = np.diagonal(linalg.cholesky(potential.jet(x, barrier)[1])) / np.diagonal(L)
    return np.asarray((np.abs(ratios.T**2 - 1) < tolerance).all(axis=0))


def _solve(L: Array, b: Array) -> Array:
    """Return the x with L Lᵀ x = b."""
    inverse = linalg.invert_lower(L)
    return np.einsum("kin,kn->in", inverse, np.einsum("kjn,jn->kn", inverse, b))
