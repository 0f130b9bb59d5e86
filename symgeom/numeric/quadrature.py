"""Means under a distribution on ℝᵐ that is given by its map from the standard normal.

An integrand takes points of shape (n, m) and weights of shape (n,). It returns the weighted sum of
its values, stacked on the weighted sum of their sizes, which sets the scale of the tolerance.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from math import prod

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array

Integrand = Callable[[Array, Array], Array]
Map = Callable[[Array], Array]

_RADII = 8, 12, 18, 27, 36  # in the normal's scale; the mass beyond 8 is below 1e-13 for m ≤ 3
_RIM = 1e3  # at the first radius, the outermost nodes have weights within this factor of the least
_STRETCH = 3.0
_MOST_NODES = {1: 2**22, 2: 2**25, 3: 2**26}
_REPLICATES, _MOST_DRAWS = 8, 2**19
_CHUNK = 2**16


def trapezoid_mean(f: Integrand, from_normal: Map, logpdf: Map, m: int, tolerance: float) -> Array:
    """Return the mean by the trapezoid rule in x, refined until two grids agree.

    The rule converges geometrically for smooth integrands. The grid follows the axes of the
    distribution and widens in the tails, by x = centre + axes·sinh(u). It grows until its
    outermost nodes add nothing.
    """
    centre = from_normal(np.zeros((1, m)))[0]
    axes = _STRETCH * (from_normal(np.eye(m)) - from_normal(-np.eye(m))) / 2
    directions = np.random.default_rng(0).normal(size=(8**m, m))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def sums(low: Array, step: float, counts: list[int], least: float) -> tuple[Array, float]:
        """Return the sums over the inner nodes and over the outermost ones, and the mass."""
        volume, mass = step**m * abs(np.linalg.det(axes)), 0.0
        totals = np.array([f(centre[np.newaxis], np.zeros(1))] * 2)
        u = [first + step * np.arange(count) for first, count in zip(low, counts, strict=True)]
        stretched, widths = list(map(np.sinh, u)), list(map(np.cosh, u))
        for start in range(0, prod(counts), _CHUNK):
            index = np.unravel_index(np.arange(start, min(start + _CHUNK, prod(counts))), counts)
            x = centre + np.transpose(list(map(np.take, stretched, index))) @ axes
            weights = np.exp(logpdf(x)) * prod(map(np.take, widths, index)) * volume
            is_inner, is_kept = weights > rim_factor * least, weights > least
            for total, chosen in zip(totals, (is_inner, is_kept & ~is_inner), strict=True):
                total += f(x.compress(chosen, axis=0), weights[chosen])
            mass += weights[is_kept].sum()
        return totals, mass

    for radius in _RADII:
        u = np.arcsinh(np.linalg.solve(axes.T, (from_normal(radius * directions) - centre).T))
        cut = 1e-9 * tolerance * np.exp((_RADII[0] ** 2 - radius**2) / 2)
        rim_factor = _RIM ** (radius / _RADII[0]) ** 2  # so that no grid steps over the rim
        step, last, error = 0.1, None, np.inf
        while (
            prod(counts := [int(span / step) + 2 for span in np.ptp(u, axis=1)]) <= _MOST_NODES[m]
        ):
            (inner, rim), mass = sums(u.min(axis=1), step, counts, cut * step**m)
            total, size = inner + rim
            if not _relative(rim[1], size) <= tolerance:
                break
            if last is not None:
                error = max(_relative(total - last, size), abs(mass - 1))
                if error <= tolerance:
                    return total
            step, last = step / (1.3 if m == 3 else 2), total
        else:
            raise _missed(error, tolerance)
        if not np.isfinite(size).all():
            break
    raise ConvergenceError(
        "the integrand overflows, or still matters as far out as doubles reach, so it may have no "
        "mean. Pass a sample as `under`."
    )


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
    with np.errstate(invalid="ignore"):
        return float(np.max(np.abs(difference) / np.maximum(size, 1e-300), initial=0))


def _missed(error: float, tolerance: float) -> ConvergenceError:
    return ConvergenceError(
        f"the mean reached a relative error of {error:.1e}, not {tolerance:.1e}. The integrand may "
        "be rough or have no mean. Pass a larger tolerance, or a sample as `under`."
    )
