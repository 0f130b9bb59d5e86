"""A gradient model at given values, on arrays of shape (n, m), with no check of either."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from symgeom.gradient.inversion import invert
from symgeom.gradient.lowering import ByArrays
from symgeom.numeric import quadrature
from symgeom.numeric.blocks import Array

_HEAVY = 100  # the ratio of the quantiles at 8 and at 1 standard deviations; 8 for the normal


class Transport:
    """The map g from a density p to its reference q, its inverse, and p itself."""

    def __init__(self, lowering: ByArrays, values: Sequence[float] | Array) -> None:
        self.lowering, self.potential = lowering, lowering.evaluator.at(values)
        self.law, self.m = lowering.declared.law, lowering.m

    def logpdf(self, points: Array, undefined: Callable[[Array], Array] | None = None) -> Array:
        """Return log p. Where doubles do not suffice, it is `undefined(points)` or NaN."""
        lowering, potential, out = self.lowering, self.potential, np.empty((1, len(points)))

        def work(block: slice) -> None:
            x, values = points[block], out[0, block]
            lowering.log_density(potential, x.T, out[:, block])
            if np.isnan(values.min()):  # an unrolled log det G may only have been out of range
                for repair in filter(None, (self._by_arrays, undefined)):
                    failed = np.flatnonzero(np.isnan(values))
                    for start in range(0, len(failed), potential.block):
                        part = failed[start : start + potential.block]
                        values[part] = repair(x[part])

        lowering.for_density_blocks(potential, work, len(points))
        return out[0]

    def _by_arrays(self, points: Array) -> Array:
        out = np.empty((1, len(points)))
        ByArrays.log_density(self.lowering, self.potential, points.T, out)
        return out[0]

    def to_reference(self, points: Array) -> Array:
        """Return g."""
        return self.lowering.gradient(self.potential, points)

    def from_reference(self, y: Array, out: Array | None = None) -> Array:
        """Return the x with g(x) = y, for finite y. `out` may be y."""
        return invert(self.lowering, self.potential, y, self._minimiser, out)

    def from_normal(self, z: Array) -> Array:
        """Return the points that correspond to standard normal ones."""
        return self.from_reference(self.law.from_normal(z))

    @cached_property
    def _minimiser(self) -> Array:
        origin = np.zeros((1, self.m))
        return invert(self.lowering, self.potential, origin, origin[0])[0]

    def mean(
        self, f: quadrature.Integrand, tolerance: float | None = None, kinks: Array | None = None
    ) -> Array:
        """Return the mean of an integrand. In one variable, `kinks` are where it is not smooth.

        A grid in x needs no inversion. It serves unless q has breakpoints or heavy tails, which
        only a grid along q's own axes can follow.
        """
        if self.m > 3:
            return quadrature.sobol_mean(f, self.from_normal, self.m, tolerance or 1e-3)
        cuts, tolerance = self.law.normal_breakpoints, tolerance or 1e-7
        if kinks is not None:
            cuts = [np.r_[cuts[0], self.law.to_normal(self.to_reference(kinks))[:, 0]]]
        if any(map(len, cuts)) or (self.law.spread(8) > _HEAVY * self.law.spread(1)).any():
            return quadrature.transported_mean(f, self.from_normal, cuts, tolerance)
        return quadrature.trapezoid_mean(f, self.from_normal, self.logpdf, self.m, tolerance)
