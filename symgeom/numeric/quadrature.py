"""Means under a distribution on ℝᵐ that is given by its map from the standard normal.

An integrand takes points of shape (n, m) and weights of shape (n,). It returns the weighted sum of
its values, stacked on the weighted sum of their sizes, which sets the scale of the tolerance.
"""

from collections.abc import Callable, Iterator
from math import prod

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array

Integrand = Callable[[Array, Array], Array]
Map = Callable[[Array], Array]

_RADIUS = 8.0  # in the normal's scale; the mass beyond it is below 1e-13 for m ≤ 3
_STRETCH = 3.0
_MOST_NODES = {1: 2**22, 2: 2**25, 3: 2**26}
_REPLICATES, _MOST_DRAWS = 8, 2**19
_CHUNK = 2**16


def trapezoid_mean(f: Integrand, from_normal: Map, logpdf: Map, m: int, tolerance: float) -> Array:
    """Return the mean by the trapezoid rule in x, refined until two grids agree.

    The rule converges geometrically for smooth integrands. The grid follows the axes of the
    distribution and widens in the tails, by x = centre + axes·sinh(u).
    """
    centre = from_normal(np.zeros((1, m)))[0]
    axes = _STRETCH * (from_normal(np.eye(m)) - from_normal(-np.eye(m))) / 2
    directions = np.random.default_rng(0).normal(size=(8**m, m))
    edge = from_normal(_RADIUS * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    u = np.arcsinh(np.linalg.solve(axes.T, (edge - centre).T))
    low, high = u.min(axis=1), u.max(axis=1)

    def nodes(step: float, counts: list[int]) -> Iterator[tuple[Array, Array]]:
        volume = step**m * abs(np.linalg.det(axes))
        for start in range(0, prod(counts), _CHUNK):
            index = np.unravel_index(np.arange(start, min(start + _CHUNK, prod(counts))), counts)
            u = low + step * np.transpose(index)
            x = centre + np.sinh(u) @ axes
            weights = np.exp(logpdf(x)) * np.cosh(u).prod(axis=1) * volume
            matters = weights > 1e-9 * tolerance * step**m
            yield x[matters], weights[matters]

    step, last, error = 0.1, None, np.inf
    while prod(counts := [int(span / step) + 2 for span in high - low]) <= _MOST_NODES[m]:
        total, mass = f(centre[np.newaxis], np.zeros(1)), 0.0
        for x, weights in nodes(step, counts):
            total, mass = total + f(x, weights), mass + weights.sum()
        if last is not None:
            error = max(_relative(total[0] - last, total[1]), abs(mass - 1))
            if error <= tolerance:
                return total[0]
        step, last = step / (1.3 if m == 3 else 2), total[0]
    raise _missed(error, tolerance)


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
