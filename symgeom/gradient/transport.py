"""A gradient model at given values, on arrays of shape (n, m), with no check of either."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from symgeom.gradient.evaluator import PotentialAt
from symgeom.gradient.inversion import invert
from symgeom.gradient.lowering import ByArrays
from symgeom.gradient.recompute import TOLERANCE, Recomputation
from symgeom.numeric import quadrature
from symgeom.numeric.blocks import Array

_HEAVY = 100  # the ratio of the quantiles at 8 and at 1 standard deviations; 8 for the normal


class Transport:
    """The map g from a density p to its reference q, its inverse, and p itself."""

    def __init__(
        self, lowering: ByArrays, recomputation: Recomputation, values: Sequence[float] | Array
    ) -> None:
        self.lowering, self.potential = lowering, lowering.evaluator.at(values)
        self.law, self.m, self._recomputation = lowering.declared.law, lowering.m, recomputation

    @cached_property
    def _scales(self) -> Array:
        return self.lowering.screen.scales(self.potential)

    @cached_property
    def _extended(self) -> PotentialAt:
        evaluator, values = self._recomputation.evaluator, self.potential.values
        return PotentialAt(evaluator, values, evaluator.table.extended(values))

    def logpdf(self, points: Array, undefined: Callable[[Array], float] | None = None) -> Array:
        """Return log p to 1e-9, or `undefined(point)` at a finite point that has none.

        Without that function no point goes to mpmath, and a result may be less accurate or NaN.
        """
        lowering, potential, out = self.lowering, self.potential, np.empty((1, len(points)))

        def work(block: slice) -> None:
            x, values = points[block], out[0, block]
            lowering.log_density(potential, self._scales, x.T, out[:, block])
            if not values.min() > -np.inf:
                failed = np.flatnonzero(~(values > -np.inf))
                for part in np.split(failed, range(potential.block, len(failed), potential.block)):
                    values[part] = self._recomputed(x[part], undefined)

        lowering.for_density_blocks(potential, work, len(points))
        return out[0]

    def _recomputed(self, points: Array, undefined: Callable[[Array], float] | None) -> Array:
        values, errors = self._recomputation.extended(self._extended, points.T)
        is_finite = np.isfinite(points).all(axis=1)
        is_right = errors <= TOLERANCE * np.abs(values).clip(1)
        for k in np.flatnonzero(is_finite & ~is_right) if undefined else ():
            value = self._recomputation.precise(points[k], self.potential.values)
            values[k] = undefined(points[k]) if undefined and np.isnan(value) else value
        return np.where(is_finite, values, np.where(np.isnan(points).any(axis=1), np.nan, -np.inf))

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
        is_heavy = (self.law.spread(8) > _HEAVY * self.law.spread(1)).any()
        if self.m > 3 or (self.m == 3 and is_heavy and (tolerance or 1e-3) >= 1e-4):
            return quadrature.sobol_mean(f, self.from_normal, self.m, tolerance or 1e-3)
        cuts, tolerance = self.law.normal_breakpoints, tolerance or 1e-7
        if kinks is not None:
            cuts = [np.r_[cuts[0], self.law.to_normal(self.to_reference(kinks))[:, 0]]]
        if any(map(len, cuts)) or is_heavy:
            return quadrature.transported_mean(f, self.from_normal, cuts, tolerance)
        return quadrature.trapezoid_mean(f, self.from_normal, self.logpdf, self.m, tolerance)
