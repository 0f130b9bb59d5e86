"""Roots of functions of one variable, in doubles, at any scale."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symgeom.numeric.blocks import Array

Function = Callable[[Array], Array]

_SPARSE = np.geomspace(1e-100, 1e100, 801)
_OFFSETS = np.concatenate([_SPARSE, np.geomspace(1e-9, 1e9, 3001), np.linspace(0.02, 100, 5000)])
_MOST_CHANGES = 16


def monotone_root(
    f: Function,
    y: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    sign: ArrayLike = 1,
    tolerance: float = 0,
) -> Array:
    """Return the x in [low, high] with f(x) = y, or else the nearer end.

    `f` is elementwise, and rises or falls as `sign` says. The other arguments broadcast. The search
    ends between neighbouring doubles, or where f is within `tolerance` of y. Secant steps are
    safeguarded by bisection on the rank of the doubles, so that it takes under 200 steps.
    """
    table = np.array(np.broadcast_arrays(y, sign, low, high), dtype=float)
    y, sign, a, b = table.reshape(4, -1)
    with np.errstate(all="ignore"):
        fa, fb = (sign * (f(end) - y) for end in (a, b))
        roots = np.asarray(np.where(fa >= -tolerance, a, b), dtype=float)
        left = np.arange(len(a))
        best, f_best, other, f_other = a, fa, b, fb
        is_open = ~(fa >= -tolerance) & ~(fb <= tolerance)
        gained, step = is_open, 0
        while True:
            i, j = _rank(a.view(np.int64)), _rank(b.view(np.int64))
            if not (is_open := is_open & (i + 1 < j)).any():
                return roots.reshape(table.shape[1:])
            if not is_open.all():
                state = (left, y, sign, a, b, i, j, best, f_best, other, f_other, gained)
                left, y, sign, a, b, i, j, best, f_best, other, f_other, gained = (
                    part[is_open] for part in state
                )
            secant = best - f_best * ((best - other) / (f_best - f_other))
            is_trusted = gained & (a <= secant) & (secant <= b) & (step % 3 < 2)
            middle = (i >> 1) + (j >> 1) + (i & j & 1)
            chosen = np.where(is_trusted, _rank(secant.view(np.int64)), middle)
            x = _rank(chosen.clip(i + 1, j - 1)).view(float)
            value = sign * (f(x) - y)
            a, b = np.where(value < 0, x, a), np.where(value < 0, b, x)
            gained = ~is_trusted | (np.abs(value) < np.abs(f_best) / 2)
            is_best = ~(np.abs(value) > np.abs(f_best))
            is_other = ~(np.abs(value) > np.abs(f_other))
            other = np.where(is_best, best, np.where(is_other, x, other))
            f_other = np.where(is_best, f_best, np.where(is_other, value, f_other))
            best, f_best = np.where(is_best, x, best), np.where(is_best, value, f_best)
            is_open, step = ~(np.abs(value) <= tolerance), step + 1
            roots[left] = np.where(is_open, b, x)


def _rank(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Map the bits of a double to its rank among the doubles, and back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def search_grid(low: float, high: float, centres: Iterable[float] = ()) -> Array:
    """Return sorted points inside (low, high), at every scale around its ends, 0 and `centres`."""
    marks = [c for c in {0.0, low, high, *centres} if np.isfinite(c)]
    parts = [np.array(marks), *(c + side * _OFFSETS for c in marks for side in (-1, 1))]
    if np.isfinite(high - low):
        parts.append(np.linspace(low, high, 2001))
    points = np.unique(np.concatenate(parts))
    return points[(low < points) & (points < high)]


def sign_changes(f: Function, x: Array) -> list[float]:
    """Return where f changes sign between the sorted points x; of many, the 16 nearest to 0."""
    with np.errstate(all="ignore"):
        signs = np.sign(f(x))
    x, signs = x[np.abs(signs) == 1], signs[np.abs(signs) == 1]
    changes = np.flatnonzero(np.diff(signs))
    i = changes[np.argsort(np.abs(x[changes]))[:_MOST_CHANGES]]
    return monotone_root(f, 0, x[i], x[i + 1], signs[i + 1]).tolist() if len(i) else []
