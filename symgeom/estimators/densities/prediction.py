"""The quantiles of one column of a density, given the others."""

import numpy as np
from scipy import special

from symgeom.estimators.densities.layers import Chain, draws, from_normal, log_density, through
from symgeom.estimators.densities.mixture import HeldOut, Mixture
from symgeom.numeric.blocks import Array

_COVERAGES = np.array([0.5, 0.8, 0.9, 0.97])
NOMINAL = special.ndtri((1 + _COVERAGES) / 2)
_SIGNIFICANT = 2.5  # standard errors of a coverage
_SCORES = np.linspace(-5, 5, 201)
_REFINEMENTS = 3


def calibration(held_out: HeldOut, m: int) -> Array:
    """Return the normal scores within which `_COVERAGES` of unseen rows lie, for each column.

    They are `NOMINAL` unless the rows show otherwise. A mixture approximates a thin curved sheet by
    flat pieces that miss it on both sides, so there its own intervals are too wide.
    """
    found = np.tile(NOMINAL, (m, 1))
    for k in range(m):
        sizes = np.abs(np.concatenate([mixture.scores(x, k) for mixture, x in held_out]))
        excess = np.mean(sizes[:, np.newaxis] < NOMINAL, axis=0) - _COVERAGES
        if (len(sizes) * excess**2 > _SIGNIFICANT**2 * _COVERAGES * (1 - _COVERAGES)).any():
            found[k] = np.quantile(sizes.clip(max=6), _COVERAGES)
    return found


def calibrated(levels: Array, scores: Array) -> Array:
    """Return the normal scores that stand for these levels, under one column's `calibration`."""
    z = special.ndtri(levels)
    shift = np.interp(np.abs(z), np.r_[0, NOMINAL], np.r_[0, scores - NOMINAL])
    return z + np.sign(z) * shift


def quantiles(chain: Chain, rows: Array, column: int, scores: Array) -> Array:
    """Return them at k normal scores, with shape (n, k), and NaN for a row that has no density.

    The rows' own values in the column are not used.
    """
    rows, (n, m) = rows.copy(), rows.shape
    if not isinstance(mixture := chain[-1], Mixture):
        start = np.sort(draws(chain, 200, m, np.random.default_rng(0))[:, column])
        found = [_integrated(chain, row, column, special.ndtr(scores), start) for row in rows]
        return np.reshape(found, (n, len(scores)))
    # The layers before a mixture act on each column by itself.
    rows[:, column] = from_normal(chain[:-1], np.zeros((1, m)))[0, column]
    x, log_jacobian = through(chain[:-1], rows)
    scores = np.broadcast_to(scores, (n, len(scores)))
    images = np.zeros((scores.size, m))
    others = [k for k in range(m) if k != column]
    images[:, column] = mixture.quantiles(x, column, others, scores).ravel()
    values = from_normal(chain[:-1], images)[:, column].reshape(scores.shape)
    return np.where(np.isinf(log_jacobian)[:, np.newaxis], np.nan, values)


def _integrated(chain: Chain, row: Array, column: int, levels: Array, start: Array) -> Array:
    """Integrate the density along the column, on a grid that gains its own quantiles each time."""
    far = np.ptp(start) * np.geomspace(0.01, 100, 40)
    grid = np.concatenate([start[0] - far[::-1], start, start[-1] + far])
    for _ in range(_REFINEMENTS + 1):
        logs = log_density(chain, np.where(np.arange(len(row)) == column, grid[:, np.newaxis], row))
        if np.isinf(logs).all():
            return np.full(len(levels), np.nan)
        density = np.exp(logs - logs.max())
        mass = np.cumsum(np.r_[0, np.diff(grid) * (density[1:] + density[:-1])])
        found = np.interp(np.r_[levels, special.ndtr(_SCORES)], mass / mass[-1], grid)
        grid = np.union1d(grid, found[len(levels) :])
    return found[: len(levels)]
