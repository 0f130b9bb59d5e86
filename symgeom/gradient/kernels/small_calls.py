"""Short paths for calls on a few points, where setting up would cost more than computing.

Each runs one kernel, screen included, and leaves any doubtful case to the general path.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from symgeom.gradient.inversion import Work, tolerance
from symgeom.gradient.kernels.lowering import Fused
from symgeom.gradient.kernels.recompute import KernelTransport
from symgeom.numeric.blocks import Array

_FEW, _FEW_TO_INVERT = 2**14, 256  # points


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
        return super()._inverted(y, start, out)

    @cached_property
    def _newton_params(self) -> Array:
        return np.array([self.law.unit * float(tolerance(0)), *self._values])
