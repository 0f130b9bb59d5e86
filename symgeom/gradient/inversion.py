"""Solve g(x) = y for many points: the minimisation of ψ(x) − y·x in Sei's Theorem 3."""

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.gradient.evaluator import Potential
from symgeom.numeric.blocks import Array, for_blocks

# A last Newton step follows the test, and squares the error. The loose tolerance is for a g whose
# own terms cancel, so that its noise is above the rounding level that G and x suggest.
TOLERANCE, LOOSE_TOLERANCE, STRICT_MOVES, MOST_MOVES = 1e-9, 1e-6, 200, 5000

_SMALL_BLOCK = 8192
_USUAL_MOVES = 6


def invert(potential: Potential, y: Array, start: Array, out: Array | None = None) -> Array:
    """Return x with g(x) = y, for finite y of shape (n, m), from one start. `out` may be y."""
    evaluator, n = potential.evaluator, len(y)
    x = np.empty(y.shape) if out is None else out

    def work(block: slice) -> None:
        _solve(potential, y[block].T, start, x[block].T)

    is_fused = evaluator.newton.prepare(_USUAL_MOVES * n)
    if evaluator.is_small:
        for_blocks(work, n, _SMALL_BLOCK, is_fused)
    else:
        for_blocks(work, n, potential.block, potential.prepare(_USUAL_MOVES * n) and is_fused)
    return x


def _solve(potential: Potential, y: Array, start: Array, out: Array) -> None:
    m, n = y.shape
    state = np.zeros((potential.evaluator.newton_width, n))
    state[:m], state[3 * m + 5 : 4 * m + 5] = start[:, np.newaxis], y
    pending = np.arange(n)
    for move in range(MOST_MOVES):
        potential.advance(state, TOLERANCE if move < STRICT_MOVES else LOOSE_TOLERANCE)
        done = state[3 * m + 4]
        if 2 * done.sum() > len(done):  # until then, a solved point just stays where it is
            out[:, pending if len(pending) < n else slice(None)] = state[:m]
            left = np.flatnonzero(done == 0)
            if not len(left):
                return
            state, pending = state.take(left, axis=1), pending[left]
    stuck = state[:, np.argmin(state[3 * m + 4])].tolist()
    raise ConvergenceError(
        f"g(x) = y was not solved in {MOST_MOVES} steps for y = {stuck[3 * m + 5 : 4 * m + 5]}; "
        f"the search ended at x = {stuck[:m]}. The potential may not be strictly "
        "convex and superlinear, or x may be past the range of a double."
    )
