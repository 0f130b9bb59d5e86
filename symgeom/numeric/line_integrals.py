"""Integrals over intervals in doubles, by the double-exponential rule between given cuts.

A point is a pair (cut, offset), which stands for their exact sum. An integrand that uses both keeps
its digits beside a pole at 1, or in a narrow peak at 1e9. Any other just adds them.
"""

from collections.abc import Iterable

import numpy as np

from symgeom.numeric.blocks import Array, Indices
from symgeom.numeric.roots import Function

LEVELS = range(3, 11)
"""The steps of the rule are 2^-level."""

_HALVING_LEVEL, _MOST_HALVINGS, _MOST_INTERVALS = 6, 30, 2000
_ROUGH = 1e-10  # a smaller relative error may be rounding, which halving cannot mend
_MOST_PEAKS, _MOST_SCALES = 16, 3
_LEAST_PROMINENCE = 1e-3
_SCALES = 2.0 ** np.arange(-330, 331)
_SECTIONS = np.linspace(0, 1, 33)


def rule(
    low: Array, high: Array, level: int, reach: float = 6, scale: float = 1
) -> tuple[Array, Array]:
    """Return the points (..., n, 2) of each interval, and the weights (2, ..., n) of two rules.

    One end of an interval may be infinite, and its points then lie around `scale` from the other.
    The second rule has half the points and stops sooner, so the difference covers both kinds of
    error. With a `reach` of 6 the points come within 1e-275 widths of an end; with 4.5, 1e-61.
    """
    low, high = (end[..., None] for end in np.broadcast_arrays(low, high))
    steps = np.arange(-int(reach * 2**level), int(reach * 2**level) + 1)
    t = steps / 2**level
    u, du = np.pi / 2 * np.sinh(t), np.pi / 2 * np.cosh(t) / 2**level
    width, share = high - low, 1 / (1 + np.exp(2 * np.abs(u)))
    is_finite = np.isfinite(width)
    is_from_high = np.where(is_finite, t > 0, np.isinf(low))
    distance = np.where(is_finite, width * share, scale * np.exp(u))
    points = np.stack([np.where(is_from_high, high, low), distance * (1 - 2 * is_from_high)], -1)
    weights = distance * du * np.where(is_finite, 2 * (1 - share), 1)
    return points, np.stack([weights, weights * 2 * (steps % 2 == 0) * (np.abs(t) < reach - 0.2)])


def typical_width(cuts: Array) -> float:
    """Return the median distance between finite cuts, or 1 if there is none."""
    gaps = np.diff(np.unique(cuts[np.isfinite(cuts)]))
    return float(np.median(gaps)) if len(gaps) else 1.0


def integrate(f: Function, cuts: Iterable[float], tolerance: float = 1e-13) -> tuple[float, float]:
    """Return the integral of f from the least cut to the greatest, and an estimate of its error.

    `f` maps points of shape (..., 2) to values. It should be smooth between cuts, of which one is
    finite. Each interval is refined until its error is within `tolerance` of the integral of |f|,
    and is halved if that is not enough. The caller judges the error, which is large if the integral
    diverges.
    """
    edges = np.unique(list(cuts))
    table = np.vstack([edges[:-1], edges[1:], np.zeros((3, len(edges) - 1))])
    left, scale = np.ones(len(edges) - 1, dtype=bool), typical_width(edges)
    with np.errstate(all="ignore"):
        for level in LEVELS[1:]:
            table[:, left] = _estimates(f, table[0, left], table[1, left], level, scale)
            if not (left := table[3] > tolerance * table[4].sum()).any():
                break
        for _ in range(_MOST_HALVINGS):
            low, high, _, errors, sizes = table
            left = (errors > _ROUGH * sizes.sum() / len(errors)) & np.isfinite(high - low)
            is_rough = errors.sum() > _ROUGH * sizes.sum()
            if not (is_rough and left.any()) or len(errors) > _MOST_INTERVALS:
                break
            middle = (low[left] + high[left]) / 2
            halves = np.append(low[left], middle), np.append(middle, high[left])
            table = np.hstack([table[:, ~left], _estimates(f, *halves, _HALVING_LEVEL, scale)])
        return float(table[2].sum()), float(table[3].sum())


def _estimates(f: Function, low: Array, high: Array, level: int, scale: float) -> Array:
    """Return five rows: the ends, the integrals of f, their errors, and the integrals of |f|."""
    points, weights = rule(low, high, level, scale=scale)
    terms = f(points) * weights
    # Towards an end a formula may be 0/0. What is lost there is judged by its neighbours.
    is_lost = ~np.isfinite(terms[0])
    is_lost[:, is_lost.shape[1] // 2] = False
    terms[:, is_lost] = 0
    (fine, coarse), sizes = terms.sum(axis=-1), np.abs(terms[0])
    lost = ((sizes[:, 1:] + sizes[:, :-1]) * np.diff(is_lost)).sum(axis=1) * 2**level
    return np.stack([low, high, fine, np.abs(fine - coarse) + lost, sizes.sum(axis=1)])


def peak_cuts(log_f: Function, grid: Array) -> set[float]:
    """Return cuts at the highest peaks of a function, and at the distances that hold their mass.

    `log_f` is its logarithm, on which a coarse grid finds a narrow peak. It takes plain numbers.
    The search starts from a sorted grid, whose ends count as peaks too.
    """

    def heights(x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(log_f(x), nan=-np.inf, posinf=np.inf, neginf=-np.inf)

    tops = _maxima(heights(grid), _MOST_PEAKS)
    a, b, rows = grid[tops - 1], grid[tops + 1], np.arange(len(tops))
    for _ in range(14):
        x = a[:, None] + (b - a)[:, None] * _SECTIONS
        top = heights(x).argmax(axis=1).clip(1, len(_SECTIONS) - 2)
        a, b = x[rows, top - 1], x[rows, top + 1]
    peaks = x[rows, top]
    cuts = set(peaks)
    for centre in {*peaks, *grid[[0, -1]]}:
        for ladder in (centre - _SCALES, centre + _SCALES):
            ladder = ladder[(grid[0] < ladder) & (ladder < grid[-1]) & (ladder != centre)]
            masses = heights(ladder) + np.log(np.abs(ladder - centre))
            if len(ladder) and (centre in peaks or abs(centre) < _SCALES[-2]):
                cuts |= set(ladder[_maxima(masses, _MOST_SCALES)])
    return set(map(float, cuts))


def _maxima(y: Array, most: int) -> Indices:
    """Return the positions of the highest local maxima, but not of those due to rounding noise."""
    found: list[int] = []
    tops = 1 + np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:]))
    for i in tops[np.argsort(-y[tops])][: 20 * most]:
        valleys = [y[: i + 1].min(), y[i:].min()]
        valleys += [y[min(i, j) : max(i, j)].min() for j in found]
        if len(found) < most and max(valleys) < y[i] - _LEAST_PROMINENCE:
            found.append(i)
    return np.array(found, dtype=np.intp)
