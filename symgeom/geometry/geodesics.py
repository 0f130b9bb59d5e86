"""Geodesics between two points, as the paths of least energy.

Newton's method lowers the energy, so it converges from the straight line even where shooting
would not. The error of the length is of second order in that of the path.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from symgeom.errors import ConvergenceError
from symgeom.geometry.paths import (
    DEGREE,
    STEP,
    Path,
    Space,
    energies,
    energy_derivatives,
    measure,
    rounding,
    times,
)
from symgeom.numeric.blocks import Array, Mask

_MOST_PIECES, _MOST_ROUNDS, _STEPS_PER_ROUND, _MOST_HALVINGS = 128, 20, 30, 20
_TOLERANCE, _MOST_NOISE = 1e-8, 1e-9
_SHARES = (1, 0.99, 0.9, 0.7, 0.4, 0.1, 0)  # of the part of a Hessian that may be indefinite

_EQUAL_PIECES = (1, 2, 4, 8)
_PATH_ERROR = 3e-6  # relative
_MOST_ENTRIES = 2**18  # of the Hessians that are held at once


def lengths(space: Space, a: Array, b: Array) -> Array:
    """Return the distances between rows of parameters, and NaN for those that need more care.

    Unlike in `shortest_path`, all paths have the same few pieces, so that they move together.
    """
    start, end, d = space.coordinates(a), space.coordinates(b), a.shape[1]
    found = np.where((a == b).all(axis=1), 0.0, np.nan)
    left, breaks = np.flatnonzero(np.isnan(found)), np.array([0.0, 1.0])
    values = start[left, None] + times(breaks)[:, None] * (end - start)[left, None]
    for pieces in _EQUAL_PIECES:
        finer = np.linspace(0, 1, pieces + 1)
        breaks, values = finer, Path(breaks, np.eye(values.shape[1]))(times(finer)) @ values
        size = max(1, _MOST_ENTRIES // (pieces * (DEGREE * d) ** 2))
        for block in (slice(i, i + size) for i in range(0, len(left), size)):
            settled = _descend(space, breaks, values[block], _STEPS_PER_ROUND // 2)
            parts = measure(space, Path(breaks, values[block]))
            length, error = (part.reshape(-1, pieces).sum(axis=1) for part in parts)
            is_good = settled & (error <= _PATH_ERROR * length)
            found[left[block][is_good]] = length[is_good]
        again = np.isnan(found[left])
        left, values = left[again], values[again]
    return found


def shortest_path(space: Space, a: Array, b: Array) -> tuple[Path, float]:
    """Return the geodesic from parameters a to b, in the coordinates of `space`, and its length."""
    breaks = np.array([0.0, 1.0])
    start, end = space.coordinates(a), space.coordinates(b)
    path = Path(breaks, start + times(breaks)[:, None] * (end - start))
    if np.array_equal(start, end):
        return path, 0.0
    with np.errstate(all="ignore"):
        if energies(space, path) == np.inf:  # the domain may be convex only in the parameters
            path = _polygon(space, a, b)
        if np.isnan(space.g(path.samples()[0])).any():
            raise ConvergenceError("the path leaves the domain")
        precise = replace(space, precise=True)
        for _ in range(_MOST_ROUNDS):
            u = path.samples()[0]
            noise = np.abs(np.einsum("naa->na", space.g(u) / precise.g(u)) - 1).max()
            if noise > _MOST_NOISE:  # the closed form cancels here
                space, noise = precise, 0
            (settled,) = _descend(space, path.breaks, path.values[None], _STEPS_PER_ROUND)
            if np.isnan(path.values).any():
                raise ConvergenceError(
                    "the metric is singular on the way, or the path meets the edge"
                )
            parts, errors = measure(space, path)
            allowed = (_TOLERANCE + noise / STEP) * parts.sum() + rounding(space, path)
            if settled and errors.max() <= allowed:
                return path, float(measure(precise, path)[0].sum())
            path = path.split(~(errors < errors.max() / 10))
            if len(path.breaks) > _MOST_PIECES:
                break
    raise ConvergenceError("the path does not settle")


def _polygon(space: Space, a: Array, b: Array) -> Path:
    """Return a path along the straight line in the parameters, finer towards its ends."""
    half = 0.5 ** np.arange(8, 0, -1)
    breaks = np.concatenate([[0], half, 1 - half[-2::-1], [1]])
    t = times(breaks)[:, None]
    return Path(breaks, space.coordinates((1 - t) * a + t * b))


def _descend(space: Space, breaks: Array, values: Array, steps: int) -> Mask:
    """Lower the energies of k paths in place, and return which have reached their minimum.

    A path that has no Newton step becomes NaN.
    """
    energy, settled = energies(space, Path(breaks, values)), np.zeros(len(values), dtype=bool)
    moving = np.arange(len(values))
    for _ in range(steps):
        step, gain = _newton_steps(space, Path(breaks, values[moving]))
        settled[moving] = (gain <= 1e-12 * energy[moving]) & np.isfinite(energy[moving])
        is_last = settled[moving] | np.isnan(gain)
        values[moving[is_last]] += step[is_last]
        size = 1 / np.maximum(1, np.abs(step * space.signs).max(axis=(1, 2)) / 2)  # e² at most
        waiting = ~is_last
        for _ in range(_MOST_HALVINGS):
            if not len(rows := moving[waiting]):
                break
            trial = values[rows] + (size[:, None, None] * step)[waiting]
            lower = energies(space, Path(breaks, trial))
            gains = lower < energy[rows] - 0.1 * (size * gain)[waiting]
            values[rows[gains]], energy[rows[gains]] = trial[gains], lower[gains]
            waiting[waiting], size = ~gains, size / 2
        for i, promised in zip(moving[waiting], gain[waiting], strict=True):
            noise = 10 * rounding(space, Path(breaks, values[i])) * np.sqrt(energy[i])
            settled[i] = promised <= 1e-9 * energy[i] + noise < np.inf
        if not len(moving := moving[~(waiting | is_last)]):
            break
    return settled


def _newton_steps(space: Space, paths: Path) -> tuple[Array, Array]:
    """Return steps that keep the ends, and the rates at which they lower the energies."""
    (k, nodes, d), pieces = paths.values.shape, len(paths.breaks) - 1
    force, parts = energy_derivatives(space, paths)
    width = (DEGREE + 1) * d
    gradient, bands = np.zeros((k, nodes * d)), np.zeros((2, k, width, nodes * d))
    rows, columns = np.triu_indices(width)
    for p in range(pieces):
        start = p * DEGREE * d
        gradient[:, start : start + width] += force[p::pieces].reshape(k, width)
        upper = parts[:, p::pieces].reshape(2, k, width, width)[..., rows, columns]
        bands[:, :, width - 1 + rows - columns, start + columns] += upper
    stiffness, rest = bands[..., d:-d]
    stiffness[:, -1] *= 1 + 1e-13
    step = np.zeros((k, nodes * d))
    for i in range(k):
        for share in _SHARES:
            _, solved, failed = lapack.dpbsv(stiffness[i] + share * rest[i], gradient[i, d:-d])
            if not failed:
                break
        step[i, d:-d] = np.nan if failed else -solved
    return step.reshape(k, nodes, d), -(gradient * step).sum(axis=1)
