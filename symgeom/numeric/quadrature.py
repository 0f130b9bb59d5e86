"""Means under a distribution on ℝᵐ that is given by its map from the standard normal.

An integrand takes points of shape (n, m) and weights of shape (n,). It returns the weighted sum of
its values, stacked on the weighted sum of their sizes, which sets the scale of the tolerance.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise, product
from math import prod

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array

Integrand = Callable[[Array, Array], Array]
Map = Callable[[Array], Array]

_RADII = 8, 12, 18, 27, 36  # in the normal's scale; the mass beyond 8 is below 1e-13 for m ≤ 3
_STRETCH = 3.0
_MOST_NODES = {1: 2**22, 2: 2**25, 3: 2**26}
_REPLICATES, _MOST_DRAWS = 8, 2**19
_CHUNK = 2**16


def trapezoid_mean(f: Integrand, from_normal: Map, logpdf: Map, m: int, tolerance: float) -> Array:
    """Return the mean by the trapezoid rule in x, refined until two grids agree.

    The rule converges geometrically for smooth integrands. The grid follows the axes of the
    distribution, widens in the tails, and reaches as far as the integrand matters.
    """
    grid = _Grid(f, from_normal, logpdf, m, tolerance)
    radius, step, last, error = grid.reach(), 0.1, None, np.inf
    while prod(map(len, grid.ticks(radius, step))) <= _MOST_NODES[m]:
        total, mass = grid.total(radius, step)
        if last is not None:
            error = max(_relative(total[0] - last, total[1]), abs(mass - 1))
            if error <= tolerance:
                return total[0]
        step, last = step / (1.3 if m == 3 else 2), total[0]
    raise _missed(error, tolerance)


class _Grid:
    """The nodes x = centre + sinh(u)·axes, for u on a lattice."""

    def __init__(
        self, f: Integrand, from_normal: Map, logpdf: Map, m: int, tolerance: float
    ) -> None:
        self.f, self.logpdf, self.m, self.tolerance = f, logpdf, m, tolerance
        self.centre = from_normal(np.zeros((1, m)))[0]
        self.axes = _STRETCH * (from_normal(np.eye(m)) - from_normal(-np.eye(m))) / 2
        directions = np.random.default_rng(0).normal(size=(8**m, m))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        self._sphere = cache(lambda radius: from_normal(radius * directions))

    def ticks(self, radius: float, step: float) -> list[Array]:
        """Return the values of u on each axis, over a box that holds the image of a ball."""
        u = np.arcsinh(np.linalg.solve(self.axes.T, (self._sphere(radius) - self.centre).T)) / step
        return [step * np.arange(np.floor(row.min()), np.ceil(row.max()) + 1) for row in u]

    def total(self, radius: float, step: float) -> tuple[Array, float]:
        """Return the sum of the integrand, and of the weights, over the nodes within a radius."""
        ticks, cell = self.ticks(radius, step), step**self.m
        counts, volume = list(map(len, ticks)), cell * abs(np.linalg.det(self.axes))
        least = 1e-9 * self.tolerance * cell * np.exp((_RADII[0] ** 2 - radius**2) / 2)
        total, mass = self.f(self.centre[np.newaxis], np.zeros(1)), 0.0
        for start in range(0, prod(counts), _CHUNK):
            index = np.unravel_index(np.arange(start, min(start + _CHUNK, prod(counts))), counts)
            u = np.column_stack([values[i] for values, i in zip(ticks, index, strict=True)])
            x = self.centre + np.sinh(u) @ self.axes
            weights = np.exp(self.logpdf(x)) * np.cosh(u).prod(axis=1) * volume
            matters = weights > least
            total, mass = (
                total + self.f(x[matters], weights[matters]),
                mass + weights[matters].sum(),
            )
        return total, mass

    def reach(self) -> float:
        """Return the radius beyond which a coarse grid finds nothing that matters."""
        step, sizes, needed = 0.1 if self.m < 3 else 0.2, [], 0
        with suppress(ConvergenceError), np.errstate(all="ignore"):
            for radius in _RADII:
                if not np.isfinite(size := self.total(radius, step)[0][1]).all():
                    break
                if sizes and _relative(size - sizes[-1], size) > self.tolerance / 100:
                    needed = len(sizes)
                sizes.append(size)
                if len(sizes) > needed + 2:
                    break
        if 0 < needed == len(sizes) - 1:
            raise ConvergenceError(
                "the integrand still matters as far out as doubles reach, so it may have no mean. "
                "Pass a sample as `under`."
            )
        return _RADII[needed]


def transported_mean(f: Integrand, from_normal: Map, cuts: list[Array], tolerance: float) -> Array:
    """Return the mean by the trapezoid rule in the normal's coordinates.

    The integrand need be smooth only within the boxes that the `cuts` of each coordinate form.
    """
    m, edges = len(cuts), (np.unique(np.r_[-np.inf, c, np.inf].round(12)) for c in cuts)

    def log_normal(s: Array) -> Array:
        return -(np.square(s).sum(axis=1) + m * np.log(2 * np.pi)) / 2

    def within(low: Array, high: Array, s: Array, weights: Array) -> Array:
        z, mass = _truncated(s, low, high)
        return f(from_normal(z), weights * mass)

    boxes = (partial(within, *np.transpose(box)) for box in product(*map(pairwise, edges)))
    return np.sum([trapezoid_mean(g, lambda s: s, log_normal, m, tolerance) for g in boxes], axis=0)


def _truncated(s: Array, low: Array, high: Array) -> tuple[Array, float]:
    """Map standard normal points to ones that are truncated to a box, and return its mass."""
    from scipy.special import ndtr, ndtri

    # The points keep a rounding error away from a face, where the integrand may have a pole.
    s = np.clip(s, np.where(low > -np.inf, -7.8, low), np.where(high < np.inf, 7.8, high))
    mass = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
    below, above = ndtr(low) + mass * ndtr(s), ndtr(-high) + mass * ndtr(-s)
    return np.where(below < above, ndtri(below), -ndtri(above)), mass.prod()


def sobol_points(m: int, n: int, seed: int = 0) -> Iterator[Array]:
    """Yield successive blocks of n standard normal points of one scrambled Sobol sequence."""
    from scipy import special
    from scipy.stats import qmc

    sequence = qmc.Sobol(m, rng=seed, bits=32)
    while True:
        yield special.ndtri(sequence.random(n) + 2.0**-33)


def sobol_mean(f: Integrand, from_normal: Map, m: int, tolerance: float) -> Array:
    """Return the mean over scrambled Sobol points, doubled until the replicates agree."""
    size = 2**10
    streams = [sobol_points(m, size, seed) for seed in range(_REPLICATES)]

    def sums(blocks: int) -> Array:
        points = (np.concatenate([next(stream) for _ in range(blocks)]) for stream in streams)
        return np.array([f(from_normal(y), np.ones(len(y))) for y in points])

    totals, n = sums(1), size
    while True:
        spread = totals[:, 0].std(axis=0, ddof=1) / np.sqrt(_REPLICATES)
        error = _relative(2 * spread, totals[:, 1].mean(axis=0))
        if error <= tolerance:
            return totals[:, 0].mean(axis=0) / n
        if n >= _MOST_DRAWS:
            raise _missed(error, tolerance)
        totals, n = totals + sums(n // size), 2 * n


def _relative(difference: Array, size: Array) -> float:
    return float(np.max(np.abs(difference) / np.maximum(size, 1e-300), initial=0))


def _missed(error: float, tolerance: float) -> ConvergenceError:
    return ConvergenceError(
        f"the mean reached a relative error of {error:.1e}, not {tolerance:.1e}. The integrand may "
        "be rough or have no mean. Pass a larger tolerance, or a sample as `under`."
    )
