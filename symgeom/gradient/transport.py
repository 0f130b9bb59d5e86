"""A gradient model at given values, on arrays, with no check of either.

Each row that goes in is followed by the model's k covariates. Rows that come out are not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from symgeom.gradient.dataset import joined
from symgeom.gradient.inversion import Lowering, Work, invert
from symgeom.numeric import quadrature
from symgeom.numeric.blocks import Array

TOLERANCE = 1e-9
"""Of log p, absolute or relative."""

_NO_COVARIATES = np.empty((1, 0))
_NEAR = 1e-6  # in the scale of q
_CORRECTIONS = 5
_MOST_POINTS = 2**18  # that are formed at once for a mean


class Transport(ABC):
    """The map g from a density p to its reference q, its inverse, and p itself."""

    potential: Any
    """The lowering's record of the values, with their `gradient` and a good size of `block`."""
    screens_support = False
    """Whether `_screened` itself gives NaN at a point that is not strictly inside the support."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering = lowering
        self.law, self.m, self.support = lowering.declared.law, lowering.m, lowering.support

    @abstractmethod
    def _screened(self, x: Array, out: Array) -> None:
        """Write log p to `out`, of shape (1, n), with NaN where it may have lost digits."""

    @abstractmethod
    def _recomputed(self, points: Array, undefined: Callable[[Array], float] | None) -> Array:
        """Return log p with more care."""

    @abstractmethod
    def _exact_gradient(self, points: Array) -> Array:
        """Return g to a relative 1e-9 even where its terms cancel, or else NaN."""

    def logpdf(self, points: Array, undefined: Callable[[Array], float] | None = None) -> Array:
        """Return log p to 1e-9, or `undefined(point)` at a finite point that has none.

        Without that function no point goes to mpmath, and a result may be less accurate or NaN.
        """
        out = np.empty((1, len(points)))

        def work(block: slice) -> None:
            x, values = points[block], out[0, block]
            self._screened(x.T, out[:, block])
            if not (self.support.is_whole or self.screens_support):
                values[~(self.support.room(x[:, : self.m]) > 0).all(axis=1)] = np.nan
            if not values.min() > -np.inf:
                failed, size = np.flatnonzero(~(values > -np.inf)), self.potential.block
                for part in np.split(failed, range(size, len(failed), size)):
                    values[part] = self._doubtful(x[part], undefined)

        self._for_density_blocks(work, len(points))
        return out[0]

    def _for_density_blocks(self, work: Work, n: int) -> None:
        self.lowering.for_density_blocks(self.potential, work, n)

    def _doubtful(self, points: Array, undefined: Callable[[Array], float] | None) -> Array:
        """Return log p at points that the screen did not pass, or that are not strictly inside."""
        if self.support.is_whole:
            return self._recomputed(points, undefined)
        x, out = points[:, : self.m], np.full(len(points), -np.inf)
        is_kept = ~self.support.excludes(x).any(axis=1)
        on_end = (self.support.room(x) == 0).any(axis=1)  # where G may be singular
        for chosen, otherwise in (~on_end, undefined), (on_end, lambda _: -np.inf):
            if (rows := is_kept & chosen).any():
                out[rows] = self._recomputed(points[rows], otherwise)
        return np.where(np.isnan(x).any(axis=1), np.nan, out)

    def to_reference(self, points: Array) -> Array:
        """Return g, for points in the closure of the support.

        Beside an end of q's support at 0, a probability needs the relative digits of g.
        """
        support, image = self.support, self.law.box
        if support.is_whole and image.is_whole:
            return self._gradient(points)
        x, given = np.split(points, [self.m], axis=1)
        y = self._gradient(joined(x.clip(*support.innermost), given))
        ends = [x <= support.low, x >= support.high]
        y = np.select(ends, [image.low, image.high], y.clip(image.low, image.high))
        if image.is_whole:
            return y
        is_small = (abs(y) < _NEAR * self.law.unit) & ((image.low == 0) | (image.high == 0))
        if (rows := is_small.any(axis=1) & (support.room(x) > 0).all(axis=1)).any():
            exact = self._exact_gradient(points[rows])
            y[rows] = np.where(np.isfinite(exact), exact.clip(image.low, image.high), y[rows])
        return y

    def _gradient(self, points: Array) -> Array:
        return self.potential.gradient(points)

    def from_reference(self, y: Array, out: Array | None = None) -> Array:
        """Return the x with g(x) = y, for finite y. It lies inside the support. `out` may be y."""
        if not self.law.box.is_whole:
            y = joined(y[:, : self.m].clip(*self.law.box.innermost), y[:, self.m :])
        start = self._median if y.shape[1] == self.m else self.support.centre
        return self._inverted(y, start, out)

    def _inverted(self, y: Array, start: Array, out: Array | None = None) -> Array:
        return invert(self.lowering, self.potential, y, start, out)

    def from_normal(self, z: Array) -> Array:
        """Return the points that correspond to standard normal ones."""
        if self.law.is_normal:
            return self.from_reference(z)
        return self.from_reference(joined(self.law.from_normal(z[:, : self.m]), z[:, self.m :]))

    def quantiles(self, z: Array) -> Array:
        """Return `from_normal` in one variable, with the care that a small probability needs.

        Where g sends an end at 0 to 0 and its terms cancel, x is corrected as if g were a power.
        """
        if not all(0 in (box.low[0], box.high[0]) for box in (self.support, self.law.box)):
            return self.from_normal(z)
        y, given = self.law.from_normal(z[:, :1]), z[:, 1:]
        x = self.from_reference(joined(y, given))
        rows = np.flatnonzero((abs(y) < _NEAR * self.law.unit) & (y != 0))
        for _ in range(_CORRECTIONS):
            if not len(rows):
                break
            g, half = (self.to_reference(joined(x[rows] / k, given[rows])) for k in (1, 2))
            with np.errstate(all="ignore"):
                excess = np.log(g / y[rows])
                better = x[rows] * np.exp(-excess / np.log2(g / half))
            is_better = ((abs(excess) > TOLERANCE) & (self.support.room(better) > 0))[:, 0]
            rows = rows[is_better]
            x[rows] = better[is_better]
        return x

    @cached_property
    def _median(self) -> Array:
        y = self.law.from_normal(np.zeros((1, self.m)))
        return self._inverted(y, self.support.centre)[0]

    def tolerance(self, wanted: float | None) -> float:
        """Return the tolerance of a mean. The default is loose where only Sobol points serve."""
        return wanted or (1e-3 if self.m > 3 or (self.m == 3 and self.law.is_heavy) else 1e-7)

    def mean(
        self,
        f: quadrature.Integrand,
        tolerance: float | None = None,
        given: Array = _NO_COVARIATES,
        kinks: Array | None = None,
    ) -> Array:
        """Return the mean of an integrand over x, and over the rows of covariates `given`."""

        def total(points: Array, weights: Array) -> Array:
            flat = points.reshape(-1, points.shape[-1])
            return f(flat, np.tile(weights / len(given), len(given)) if len(given) > 1 else weights)

        return self.integral(total, tolerance, given, kinks)

    def integral(
        self,
        f: quadrature.Integrand,
        tolerance: float | None,
        given: Array,
        kinks: Array | None = None,
        far: bool = False,
    ) -> Array:
        """Integrate a function of points of shape (len(given), n, m + k) and their n weights.

        In one variable, `kinks` are where it is not smooth. `far` is as in `transported_mean`.
        """

        def total(y: Array, weights: Array) -> Array:
            size, sums = max(1, _MOST_POINTS // len(given)), []
            for part in (slice(k, k + size) for k in range(0, max(len(y), 1), size)):
                z = np.repeat(given, len(y[part]), axis=0)
                x = self.from_reference(joined(np.tile(y[part], (len(given), 1)), z))
                points = joined(x, z).reshape(len(given), -1, self.m + z.shape[1])
                sums.append(f(points, weights[part]))
            return np.sum(sums, axis=0)

        tolerance, is_heavy = self.tolerance(tolerance), self.law.is_heavy
        if self.m > 3 or (self.m == 3 and is_heavy and tolerance >= 1e-4):
            return quadrature.sobol_mean(total, self.law.from_normal, self.m, tolerance)
        if kinks is None and self.has_grid_in_x(given):
            return quadrature.trapezoid_mean(
                lambda x, w: f(x[np.newaxis], w), self.from_normal, self.logpdf, self.m, tolerance
            )
        cuts = self.law.normal_breakpoints
        if kinks is not None:
            cuts = [np.r_[cuts[0], self.law.to_normal(self.to_reference(kinks))[:, 0]]]
        return quadrature.transported_mean(total, self.law.from_normal, cuts, tolerance, far)

    def has_grid_in_x(self, given: Array) -> bool:
        """Say whether means take a grid in x, which needs no inversion and checks its own mass.

        It serves unless there are ends, breakpoints or heavy tails, which only a grid along q's own
        axes can follow, or covariates, all of whose rows share such a grid.
        """
        if self.m > 3 or given.size or not (self.support.is_whole and self.law.box.is_whole):
            return False
        return not (self.law.is_heavy or any(map(len, self.law.normal_breakpoints)))


def value_or_limit(f: Callable[[Array], float], point: Array, m: int) -> float:
    """Return f at a point or, if that is NaN, the value that two neighbours in x agree on."""
    if not np.isnan(value := f(point)):
        return value
    step = np.maximum(np.spacing(np.abs(point)), 1e-40) * np.arange(1, len(point) + 1) ** 2
    step[m:] = 0
    near, far = (f(point + k * step) for k in (1, -4))
    return near if abs(near - far) < TOLERANCE * max(1, abs(near)) / 2 else np.nan
