"""The density of a potential that runs as one kernel, with short paths for the usual calls.

Each short path leaves any doubtful point to the general one.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from symgeom.gradient.inversion import Work, tolerance
from symgeom.gradient.kernels.lowering import Fused
from symgeom.gradient.kernels.recompute import KernelTransport
from symgeom.gradient.pointwise.newton import USUAL_MOVES
from symgeom.numeric.blocks import Array, for_blocks

_FEW, _BLOCK = 2**14, 2**13  # points
_FEW_TO_INVERT, _MANY_TO_INVERT = 256, 4096


class FusedTransport(KernelTransport):
    """The density of a potential that runs as one kernel, at given values."""

    _kernels: Fused
    screens_support = True

    def _screened(self, x: Array, out: Array) -> None:
        self._kernels.density_kernel.run(x, self._values, out)

    def _gradient(self, points: Array) -> Array:
        return self._kernels.gradient_kernel.map(points, self._values)

    def _for_density_blocks(self, work: Work, n: int) -> None:
        self._kernels.density_kernel.spread(work, n)

    def logpdf(self, points: Array, undefined: Callable[[Array], float] | None = None) -> Array:
        if 0 < len(points) <= _FEW:
            values = self._kernels.density_kernel.run_few(points.ravel(), self._values)
            if (values.min() if len(values) > 1 else values[0]) > -math.inf:
                return values
        return super().logpdf(points, undefined)

    def _inverted(self, y: Array, start: Array, out: Array | None = None) -> Array:
        if 0 < len(y) <= _FEW_TO_INVERT:
            x = self._kernels.solve_few(self._newton_params, y, start)
            if x is not None:
                return x
        elif self._suits_plain_steps(y, start):
            return self._by_plain_steps(y, start, out)
        return super()._inverted(y, start, out)

    def _suits_plain_steps(self, y: Array, start: Array) -> bool:
        """Say whether Newton's method solves nearly all of a sample of rows with no line search."""
        if len(y) < _MANY_TO_INVERT or not (self.support.is_whole and self.law.box.is_whole):
            return False
        if not self._kernels.plain_newton.prepare(USUAL_MOVES * len(y)):
            return False
        return bool(self._plain_steps(y[:: len(y) // _FEW_TO_INVERT], start)[self.m].mean() > 0.95)

    def _plain_steps(self, y: Array, start: Array) -> Array:
        """Return x, whether it is a solution, and y, with a column for each row."""
        m, state = self.m, np.empty((self.m + 1 + y.shape[1], len(y)))
        state[:m], state[m], state[m + 1 :] = start[:, np.newaxis], 0, y.T
        self._kernels.plain_newton.run(state, self._newton_params, state[: m + 1])
        return state

    def _by_plain_steps(self, y: Array, start: Array, out: Array | None) -> Array:
        m, with_search = self.m, super()._inverted
        x = np.empty((len(y), m)) if out is None else out

        def work(block: slice) -> None:
            state = self._plain_steps(y[block], start)
            if len(left := np.flatnonzero(state[m] == 0)):
                state[:m, left] = with_search(state[m + 1 :, left].T, start).T
            for i in range(m):
                x[block, i] = state[i]

        for_blocks(work, len(y), _BLOCK, parallel=True)
        return x

    @cached_property
    def _newton_params(self) -> Array:
        return np.array([self.law.unit * float(tolerance(0)), *self._values])
