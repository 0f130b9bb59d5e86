"""Short paths for calls on a few points, where setting up would cost more than computing.

Each runs one kernel, screen included, and leaves any doubtful case to the general path.
"""

import math
from collections.abc import Callable

import numpy as np

from symgeom.gradient.kernels.lowering import Fused
from symgeom.gradient.kernels.recompute import KernelTransport
from symgeom.numeric.blocks import Array

_FEW = 1024  # points
_MOST_PARAMS = 16  # the kernel of the score grows with each
_SCORES_BEFORE_DERIVING = 200  # by which they have cost about as much as deriving their kernel


class FusedTransport(KernelTransport):
    """The density of a potential that runs as one kernel, at given values."""

    _kernels: Fused

    def _screened(self, x: Array, out: Array) -> None:
        self._kernels.density_kernel.run(x, self._values, out)

    def logpdf(self, points: Array, undefined: Callable[[Array], float] | None = None) -> Array:
        if 0 < len(points) <= _FEW and self.support.is_whole:
            values = self._kernels.density_kernel.run_few(points.ravel(), self._values)
            if (values.min() if len(values) > 1 else values[0]) > -math.inf:
                return values
        return super().logpdf(points, undefined)

    def _inverted(self, y: Array, start: Array, out: Array | None = None) -> Array:
        if len(y) == 1 and (x := self._kernels.solve_one(self._values, y[0], start)) is not None:
            return x[np.newaxis]
        return super()._inverted(y, start, out)

    def quick_score(self, points: Array) -> Array | None:
        kernels, n, d = self._kernels, len(points), len(self._values)
        if not (0 < n <= _FEW and d <= _MOST_PARAMS and self.support.is_whole):
            return None
        kernels.small_scores += 1
        if kernels.evaluator.backend == "numpy" or self.law.smoothness < 2:
            return None
        if kernels.evaluator.backend == "auto" and kernels.small_scores < _SCORES_BEFORE_DERIVING:
            return None
        values = kernels.score_kernel.run_few(points.ravel(), self._values).reshape(n, 1 + d)
        return values[:, 1:].sum(axis=0) / n if np.abs(values).max() < 1e300 else None
