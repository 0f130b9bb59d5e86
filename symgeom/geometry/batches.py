"""The lengths of many geodesics at once, by Newton's method on paths with the same breaks."""

import numpy as np

from symgeom.geometry.geodesics import (
    DEGREE,
    Path,
    Space,
    energies,
    energy_derivatives,
    measure,
    times,
)
from symgeom.numeric.blocks import Array, Mask

_PIECES, _MOST_STEPS, _MOST_HALVINGS = (1, 2, 4, 8), 15, 8
_PATH_ERROR = 3e-6  # relative; the error of the length is of second order in it
_MOST_ENTRIES = 2**20  # of the Hessians that are held at once


def lengths(space: Space, a: Array, b: Array) -> Array:
    """Return the distances between rows of parameters, and NaN for those that need more care."""
    start, end, d = space.coordinates(a), space.coordinates(b), a.shape[1]
    found = np.where((a == b).all(axis=1), 0.0, np.nan)
    left, breaks = np.flatnonzero(np.isnan(found)), np.array([0.0, 1.0])
    values = start[left, None] + times(breaks)[:, None] * (end - start)[left, None]
    for pieces in _PIECES:
        finer = np.linspace(0, 1, pieces + 1)
        values = Path(breaks, np.eye(values.shape[1]))(times(finer)) @ values
        breaks, settled = finer, np.zeros(len(left), dtype=bool)
        size = max(1, _MOST_ENTRIES // (values.shape[1] * d) ** 2)
        for block in (slice(i, i + size) for i in range(0, len(left), size)):
            settled[block] = _descend(space, breaks, values[block])
            parts = measure(space, Path(breaks, values[block]))
            length, error = (part.reshape(-1, pieces).sum(axis=1) for part in parts)
            is_good = settled[block] & (error <= _PATH_ERROR * length)
            found[left[block][is_good]] = length[is_good]
        again = np.isnan(found[left])
        left, values = left[again], values[again]
    return found


def _descend(space: Space, breaks: Array, values: Array) -> Mask:
    """Lower the energies in place, and return which have reached their minimum."""
    energy, settled = energies(space, Path(breaks, values)), np.zeros(len(values), dtype=bool)
    moving = np.flatnonzero(np.isfinite(energy))
    for _ in range(_MOST_STEPS):
        if not len(moving):
            break
        step, gain = _newton_steps(space, Path(breaks, values[moving]))
        settled[moving] = np.abs(gain) <= 1e-11 * energy[moving]
        size = 1 / np.maximum(1, np.abs(step * space.signs).max(axis=(1, 2)) / 2)
        waiting = ~settled[moving]
        for _ in range(_MOST_HALVINGS):
            if not waiting.any():
                break
            rows = moving[waiting]
            trial = values[rows] + (size[:, None, None] * step)[waiting]
            lower = energies(space, Path(breaks, trial))
            gains = lower < energy[rows] - 0.1 * (size * gain)[waiting]
            values[rows[gains]], energy[rows[gains]] = trial[gains], lower[gains]
            waiting[waiting], size = ~gains, size / 2
        moving = moving[~(waiting | settled[moving])]
    return settled


def _newton_steps(space: Space, paths: Path) -> tuple[Array, Array]:
    """Return steps that keep the ends, and the rates at which they lower the energies."""
    (k, nodes, d), pieces = paths.values.shape, len(paths.breaks) - 1
    force, parts = energy_derivatives(space, paths)
    gradient, hessian = np.zeros((k, nodes * d, 1)), np.zeros((2, k, nodes * d, nodes * d))
    width = (DEGREE + 1) * d
    for p in range(pieces):
        own = slice(p * DEGREE * d, p * DEGREE * d + width)
        gradient[:, own] += force[p::pieces].reshape(k, width, 1)
        hessian[:, :, own, own] += parts[:, p::pieces].reshape(2, k, width, width)
    (stiffness, rest), gradient = hessian[:, :, d:-d, d:-d], gradient[:, d:-d]
    step, gain = np.zeros((k, nodes * d, 1)), np.full(k, np.nan)
    for share in (1, 0):
        rows = ~(gain > 0)
        try:
            step[rows, d:-d] = -np.linalg.solve(
                stiffness[rows] + share * rest[rows], gradient[rows]
            )
        except np.linalg.LinAlgError:
            break
        gain = -(gradient * step[:, d:-d]).sum(axis=(1, 2))
    return step.reshape(k, nodes, d), gain
