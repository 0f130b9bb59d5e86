"""Solve g(x) = y for many points: the minimisation of ψ(x) − y·x in Sei's Theorem 3."""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.errors import ConvergenceError
from symgeom.gradient.box import Box
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.gradient.pointwise.newton import StateLayout
from symgeom.numeric.blocks import Array
from symgeom.numeric.iteration import iterate

Work = Callable[[slice], None]

MOST_MOVES = 10_000


class Lowering(Protocol):
    """A way to run a potential. Each `potential` is its own record of values for the parameters."""

    declared: LogDensity
    support: Box
    layout: StateLayout
    m: int

    @property
    def state_rows(self) -> int:
        """The rows of the array that `advance` works on."""

    def advance(self, potential: Any, state: Array, tolerance: float) -> None:
        """Move the search in each column of `state` one step on."""

    def for_newton_blocks(self, potential: Any, work: Work, n: int) -> None:
        """Call `work`, which calls `advance`, on blocks of n points."""

    def for_density_blocks(self, potential: Any, work: Work, n: int) -> None:
        """Call `work`, which computes log p, on blocks of n points."""


@cache
def tolerance(move: sp.Expr | int) -> sp.Expr:
    """Return the residual that counts as 0. A last Newton step follows, and squares the error.

    The loose one is for a g whose own terms cancel, so that its noise is above the rounding level
    that G and x suggest.
    """
    return Select(below(move, 200), 1e-9, 1e-6)


def invert(
    lowering: Lowering, potential: Any, y: Array, start: Array, out: Array | None = None
) -> Array:
    """Return x with g(x) = y, from one start. `out` may be y.

    Each row of y is finite and inside the support of the reference, and is followed by covariates.
    """
    x = np.empty((len(y), len(start))) if out is None else out

    def work(block: slice) -> None:
        _solve(lowering, potential, y[block].T, start, x[block].T)

    lowering.for_newton_blocks(potential, work, len(y))
    return x


def _solve(lowering: Lowering, potential: Any, y: Array, start: Array, out: Array) -> None:
    n, rows, unit = y.shape[1], lowering.layout, lowering.declared.law.unit
    state = np.zeros((lowering.state_rows, n))
    state[rows.x], state[rows.y.start : rows.given.stop] = start[:, np.newaxis], y

    def step(move: int, state: Array) -> Array:
        lowering.advance(potential, state, unit * float(tolerance(move)))
        return state

    if not (state := iterate(step, MOST_MOVES, state, rows.done, out)).size:
        return
    stuck = state[:, np.argmin(state[rows.done])].tolist()
    raise ConvergenceError(
        f"g(x) = y was not solved in {MOST_MOVES} steps for y = {stuck[rows.y]}; "
        f"the search ended at x = {stuck[rows.x]}. The potential may not be strictly "
        "convex and superlinear, or x may be past the range of a double."
    )
