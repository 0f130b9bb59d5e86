"""The loop of an iterative method on many problems at once. NumPy exports carry a copy of it."""

from collections.abc import Callable

import numpy as np

from symgeom.numeric.blocks import Array


def iterate(
    step: Callable[[int, Array], Array], count: int, state: Array, done: int, out: Array
) -> np.ndarray:
    """Apply `step(iteration, state)` until the row `done` is 1, or `count` times.

    The first rows of each column end in `out`. Return the columns that are still in the search.
    """
    pending = np.arange(state.shape[1])
    for iteration in range(count):
        state = step(iteration, state)
        if 2 * state[done].sum() >= len(pending):  # until then, a solved column stays where it is
            out[:, pending if len(pending) < out.shape[1] else slice(None)] = state[: len(out)]
            left = np.flatnonzero(state[done] == 0)
            state, pending = state.take(left, axis=1), pending[left]
            if not len(left):
                break
    return state
