"""Solve g(x) = y for many points: the minimisation of ψ(x) − y·x in Sei's Theorem 3."""

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.gradient.evaluator import PotentialAt
from symgeom.gradient.lowering import ByArrays
from symgeom.numeric.blocks import Array

# A last Newton step follows the test, and squares the error. The loose tolerance is for a g whose
# own terms cancel, so that its noise is above the rounding level that G and x suggest.
TOLERANCE, LOOSE_TOLERANCE, STRICT_MOVES, MOST_MOVES = 1e-9, 1e-6, 200, 5000


def invert(
    lowering: ByArrays, potential: PotentialAt, y: Array, start: Array, out: Array | None = None
) -> Array:
    """Return x with g(x) = y, for finite y of shape (n, m), from one start. `out` may be y."""
    x = np.empty(y.shape) if out is None else out

    def work(block: slice) -> None:
        _solve(lowering, potential, y[block].T, start, x[block].T)

    lowering.for_newton_blocks(potential, work, len(y))
    return x


def _solve(lowering: ByArrays, potential: PotentialAt, y: Array, start: Array, out: Array) -> None:
    n, rows, unit = y.shape[1], lowering.layout, lowering.declared.law.unit
    state = np.zeros((lowering.state_rows, n))
    state[rows.x], state[rows.y] = start[:, np.newaxis], y
    pending = np.arange(n)
    for move in range(MOST_MOVES):
        tolerance = TOLERANCE if move < STRICT_MOVES else LOOSE_TOLERANCE
        lowering.advance(potential, state, unit * tolerance)
        done = state[rows.done]
        if 2 * done.sum() > len(done):  # until then, a solved point just stays where it is
            out[:, pending if len(pending) < n else slice(None)] = state[rows.x]
            left = np.flatnonzero(done == 0)
            if not len(left):
                return
            state, pending = state.take(left, axis=1), pending[left]
    stuck = state[:, np.argmin(state[rows.done])].tolist()
    raise ConvergenceError(
        f"g(x) = y was not solved in {MOST_MOVES} steps for y = {stuck[rows.y]}; "
        f"the search ended at x = {stuck[rows.x]}. The potential may not be strictly "
        "convex and superlinear, or x may be past the range of a double."
    )
