"""The density of a potential in a few variables, at given values."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from symgeom.gradient.inversion import Work, tolerance
from symgeom.gradient.kernels.evaluator import PotentialAt
from symgeom.gradient.kernels.lowering import Fused, Unrolled
from symgeom.gradient.kernels.recompute import Recomputation
from symgeom.gradient.pointwise.newton import USUAL_MOVES
from symgeom.gradient.transport import TOLERANCE, Transport
from symgeom.numeric.blocks import Array, for_blocks

_FEW, _BLOCK = 2**14, 2**13  # points
_FEW_TO_INVERT, _MANY_TO_INVERT = 256, 4096


class KernelTransport(Transport):
    """Matrix products give g and G, and a kernel does the rest."""

    def __init__(
        self, lowering: Unrolled, recomputation: Recomputation, values: Sequence[float] | Array
    ) -> None:
        super().__init__(lowering)
        self._kernels, self._recomputation = lowering, recomputation
        self._values = np.array(values, np.float64)

    @cached_property
    def potential(self) -> PotentialAt:
        return self._kernels.evaluator.at(self._values)

    @cached_property
    def _scales(self) -> Array:
        return self._kernels.screen.scales(self.potential)

    @cached_property
    def _extended(self) -> PotentialAt:
        evaluator, values = self._recomputation.evaluator, self.potential.values
        return PotentialAt(evaluator, values, evaluator.table.extended(values))

    def _exact_gradient(self, points: Array) -> Array:
        return self._recomputation.gradient(points, self._values)

    def _screened(self, x: Array, out: Array) -> None:
        self._kernels.log_density(self.potential, self._scales, x, out)

    def _recomputed(self, points: Array, undefined: Callable[[Array], float] | None) -> Array:
        values, errors = self._recomputation.extended(self._extended, points.T)
        is_finite = np.isfinite(points).all(axis=1)
        is_right = errors <= TOLERANCE * np.abs(values).clip(1)
        for k in np.flatnonzero(is_finite & ~is_right) if undefined else ():
            value = self._recomputation.precise(points[k], self.potential.values)
            values[k] = undefined(points[k]) if undefined and np.isnan(value) else value
        return np.where(is_finite, values, np.where(np.isnan(points).any(axis=1), np.nan, -np.inf))


class FusedTransport(KernelTransport):
    """One kernel from x on, with short paths that leave any doubtful point to the general one."""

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
