"""Means under a distribution on ℝᵐ that is given by its map from the standard normal.

An integrand takes points of shape (n, m) and weights of shape (n,). It returns the weighted sum of
its values, stacked on the weighted sum of their sizes, which sets the scale of the tolerance.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from itertools import pairwise, product

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array

Integrand = Callable[[Array, Array], Array]
Map = Callable[[Array], Array]

_RADII = 8, 10, 13, 18, 27, 36  # in the normal's scale; the mass beyond 8 is below 1e-13 for m ≤ 3
_RIM = 1e3  # at the first radius, the outermost nodes have weights within this factor of the least
_STRETCH = 2.0
_FIRST_STEP = {1: 0.04, 2: 0.16, 3: 0.32}
_REFINEMENT = {1: (2, 2, 4), 2: (1.3, 1.5, 2.5), 3: (1.15, 1.3, 1.6)}  # least, usual and greatest
_MOST_NODES = {1: 2**22, 2: 2**25, 3: 2**26}
_CLEAR = 1e-3  # of the tolerance; the first two grids seldom agree so well by chance
_SHIFTS = 0.25, 0.4, 0.1  # in steps, along each axis
_REPLICATES, _MOST_DRAWS = 8, 2**19
_CHUNK = 2**14


class NoMeanError(ConvergenceError):
    """An integrand does not fall off in the tails."""


def trapezoid_mean(
    f: Integrand,
    from_normal: Map,
    logpdf: Map,
    m: int,
    tolerance: float,
    confirm: bool = False,
    radii: Sequence[float] = _RADII,
) -> Array:
    """Return the mean by the trapezoid rule in x, refined until two grids agree.

    The rule converges geometrically for smooth integrands. The grid follows the axes of the
    distribution and widens in the tails, by x = centre + axes·sinh(u). It grows until its
    outermost nodes add nothing.

    The error from a sharp term swings with its place between the nodes, so two grids can agree by
    chance. The mass is a second test, if the density shows the term. Otherwise `confirm` takes the
    coarser grid again, shifted to where a swing that was at 0 is at its height.
    """
    for radius in radii:
        grid = _Grid(from_normal, m, radius)
        least = 1e-6 * tolerance * math.exp((_RADII[0] ** 2 - radius**2) / 2)
        rim_factor = _RIM ** (radius / _RADII[0]) ** 2  # so that no grid steps over the rim
        step, ratio, last, error = _FIRST_STEP[m], _REFINEMENT[m][1], None, math.inf
        clear = _CLEAR * tolerance if confirm else tolerance
        while grid.size(step) <= _MOST_NODES[m]:
            inner, rim, mass = grid.sums(f, logpdf, step, least * step**m, rim_factor)
            total, size = inner + rim
            if not _relative(rim[1], size) <= tolerance:
                break
            if last is not None:
                error = max(_relative(total - last, size), abs(mass - 1))
                if clear < error <= tolerance:
                    coarse = step * ratio
                    shifted = grid.sums(f, logpdf, coarse, least * coarse**m, 1, _SHIFTS)[0][0]
                    error = max(error, _relative(total - shifted, size))
                if error <= tolerance:
                    return total
                ratio, clear = _next_ratio(m, ratio, error, tolerance), 0 if confirm else clear
            step, last = step / ratio, total
        else:
            raise _missed(error, tolerance)
        if not np.isfinite(size).all():
            break
    raise NoMeanError(
        "the integrand overflows, or still matters as far out as doubles reach, so it may have no "
        "mean. Pass a sample as `under`."
    )


def _next_ratio(m: int, last: float, error: float, tolerance: float) -> float:
    """Return the factor by which to shorten the step, given the error before the `last` factor.

    The digits grow as 1/step. If the present grid should have enough, one that is only a little
    finer confirms it. After that has failed, the convergence may be slower.
    """
    least, usual, greatest = _REFINEMENT[m]
    wanted = math.log(tolerance) / math.log(error) / last if error < 1 else math.inf
    return min(max(wanted, least if last >= usual else usual), greatest)


@cache
def _directions(m: int) -> Array:
    """Return points on the unit sphere."""
    points = np.random.default_rng(0).normal(size=(8**m, m))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


class _Grid:
    """The nodes x = centre + axes·sinh(u), for u in a box that holds the image of a ball."""

    def __init__(self, from_normal: Map, m: int, radius: float) -> None:
        eye = np.eye(m)
        x = from_normal(np.concatenate([np.zeros((1, m)), eye, -eye, radius * _directions(m)]))
        self.centre, self.axes = x[0], _STRETCH / 2 * (x[1 : m + 1] - x[m + 1 : 2 * m + 1])
        u = np.arcsinh(np.linalg.inv(self.axes.T) @ (x[2 * m + 1 :] - self.centre).T)
        self._sides = list(zip(u.min(axis=1).tolist(), u.max(axis=1).tolist(), strict=True))
        self._volume = abs(np.linalg.det(self.axes))

    def size(self, step: float) -> float:
        """Return about how many nodes there are."""
        return math.prod((high - low) / step + 2 for low, high in self._sides)

    def sums(
        self,
        f: Integrand,
        logpdf: Map,
        step: float,
        least: float,
        rim_factor: float,
        shifts: Sequence[float] = (0, 0, 0),
    ) -> tuple[Array, Array, float]:
        """Return the sums over the inner nodes and over the outermost ones, and the mass."""
        inner: list[Array] = []
        rim: list[Array] = []
        mass = 0.0
        for x, volumes in self._blocks(step, shifts):
            weights = np.exp(logpdf(x)) * volumes
            is_inner = weights > rim_factor * least
            for sums, is_chosen in (inner, is_inner), (rim, (weights > least) ^ is_inner):
                if len(chosen := is_chosen.nonzero()[0]):
                    sums.append(f(x.take(chosen, axis=0), kept := weights.take(chosen)))
                    mass += kept.sum()
        total = reduce(np.add, inner) if inner else f(self.centre[np.newaxis], np.zeros(1))
        return total, reduce(np.add, rim, np.zeros(total.shape)), mass

    def _blocks(self, step: float, shifts: Sequence[float]) -> Iterator[tuple[Array, Array]]:
        """Yield nodes and the volumes of their cells, for a few values of u₁ at a time."""
        sides = zip(self._sides, shifts, strict=False)
        first, *others = (np.arange(low - k * step, high + step, step) for (low, high), k in sides)
        layer = self.centre, np.array([self._volume * step ** len(self.axes)])
        for u, axis in zip(others, self.axes[1:], strict=True):
            layer = _swept(*layer, u, axis)
        count = max(1, _CHUNK // len(layer[1]))
        for start in range(0, len(first), count):
            x, volumes = _swept(*layer, first[start : start + count], self.axes[0])
            yield x.reshape(len(volumes), -1), volumes


def _swept(x: Array, volumes: Array, u: Array, axis: Array) -> tuple[Array, Array]:
    """Return a copy of some nodes for each u along an axis. The coordinates are one flat vector."""
    moved = np.sinh(u)[:, np.newaxis] * axis[np.newaxis].repeat(len(volumes), axis=0).ravel()
    moved += x
    return moved.ravel(), (np.cosh(u)[:, np.newaxis] * volumes).ravel()


def transported_mean(
    f: Integrand, from_normal: Map, cuts: list[Array], tolerance: float, far: bool = False
) -> Array:
    """Return the mean by the trapezoid rule in the normal's coordinates.

    The integrand need be smooth only within the boxes that the `cuts` of each coordinate form.
    The first grid reaches `far` for an integrand that may rise again after it has died out.
    """
    m, edges = len(cuts), (np.unique(np.r_[-np.inf, c, np.inf].round(12)) for c in cuts)

    def log_normal(s: Array) -> Array:
        return -(np.square(s) @ np.ones(m) + m * np.log(2 * np.pi)) / 2

    def within(low: Array, high: Array, s: Array, weights: Array) -> Array:
        z, mass = _truncated(s, low, high)
        return f(from_normal(z), weights * mass)

    boxes = (partial(within, *np.transpose(box)) for box in product(*map(pairwise, edges)))
    rule = lambda s: s, log_normal, m, tolerance, True, _RADII[2:] if far else _RADII
    return np.sum([trapezoid_mean(g, *rule) for g in boxes], axis=0)


def _truncated(s: Array, low: Array, high: Array) -> tuple[Array, float]:
    """Map standard normal points to ones that are truncated to a box, and return its mass."""
    from scipy.special import ndtr, ndtri

    if np.isinf([low, high]).all():
        return s, 1.0

    # The points keep a rounding error away from a face, where the integrand may have a pole.
    s = np.clip(s, np.where(low > -np.inf, -7.8, low), np.where(high < np.inf, 7.8, high))
    mass = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
    below, above = ndtr(low) + mass * ndtr(s), ndtr(-high) + mass * ndtr(-s)
    return np.copysign(ndtri(np.minimum(below, above)), below - above), mass.prod()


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
        return float((np.abs(difference) / np.maximum(size, 1e-300)).max(initial=0))


def _missed(error: float, tolerance: float) -> ConvergenceError:
    return ConvergenceError(
        f"the mean reached a relative error of {error:.1e}, not {tolerance:.1e}. The integrand may "
        "be rough or have no mean. Pass a larger tolerance, or a sample as `under`."
    )
