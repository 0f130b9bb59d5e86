"""What to tell about a fitted density: its held-out gain, interactions and unusual rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.base import clone
from sklearn.model_selection import KFold

from symgeom.estimators.densities.layers import Chain, log_density
from symgeom.estimators.densities.mixture import HeldOut
from symgeom.estimators.densities.prediction import quantiles
from symgeom.estimators.densities.table import dependent_columns, whitening
from symgeom.numeric.blocks import Array

_FOLDS = 5
_ENOUGH_HELD_OUT = 400  # rows
_MOST_COLUMN_FITS = 30
_ROWS_PREDICTED = 60
_DETERMINED = 0.05  # of a column's spread; in a normal, a multiple correlation of 0.9987
_CONFIRMED = 0.5  # the same, on held-out rows
_FALSE_ALARMS = 0.01  # expected in a table


class DeterminedColumnsWarning(UserWarning):
    """Some columns are almost functions of the others, which inflates the likelihood."""


@dataclass(frozen=True)
class Interaction:
    """The joint dependence of two or three columns under a model.

    Attributes
    ----------
    columns : tuple of str
    strength : float
        The mean product of their normal scores: a correlation, or a third cumulant. The latter is
        0 for every normal distribution and Gaussian copula.
    correlations : (float, float) or None
        For three columns, the correlation of the first two where the third is below its median,
        and where it is above.
    """

    columns: tuple[str, ...]
    strength: float
    correlations: tuple[float, float] | None = None


def unusual_rows(scores: Array) -> NDArray[np.intp]:
    """Return the rows whose log-density is far below that of the others.

    The lower tail of the scores is taken as exponential through their median and first decile.
    """
    decile, median = np.quantile(scores, [0.1, 0.5])
    scale = max((median - decile) / np.log(5), 1.0)
    return np.flatnonzero(scores < decile - scale * np.log(0.1 * len(scores) / _FALSE_ALARMS))


def determined_columns(chain: Chain, rows: Array, held_out: HeldOut) -> list[int]:
    """Return the columns whose medians given the others leave almost none of their spread.

    A short, wide table is fitted that closely whatever it holds, so unseen rows must confirm it.
    """
    rows, (mixture, unseen) = rows[:: -(-len(rows) // _ROWS_PREDICTED)], held_out[0]

    def left(chain: Chain, rows: Array, k: int) -> float:
        misses = rows[:, [k]] - quantiles(chain, rows, k, np.zeros(1))
        spread = np.quantile(np.abs(rows[:, k] - np.median(rows[:, k])), 0.8)
        return float(np.quantile(np.abs(misses), 0.8) / spread) if spread else 1.0

    found = (k for k in range(rows.shape[1]) if left(chain, rows, k) < _DETERMINED)
    return [k for k in found if left((mixture,), unseen[:_ROWS_PREDICTED], k) < _CONFIRMED]


def about_determined(names: Sequence[str]) -> str:
    """Return what to tell a user of these columns."""
    return (
        f"the other columns almost determine {'each of ' * (len(names) > 1)}{', '.join(names)}, "
        "which inflates the likelihood. If one is computed from others, leave it out."
    )


def normal_scores(rows: Array) -> Array:
    """Return each column as the normal quantiles of its ranks."""
    return special.ndtri((stats.rankdata(rows, axis=0) - 0.5) / len(rows))


def strongest(draws: Array, names: Sequence[str], order: int, count: int) -> list[Interaction]:
    """Return the interactions of this order in a model's draws, the largest in size first."""
    z = np.asfortranarray(normal_scores(draws))
    means = z.T @ z if order == 2 else np.array([(z.T * column) @ z for column in z.T])
    groups = sorted(combinations(range(len(names)), order), key=lambda group: -abs(means[group]))

    def halves(i: int, j: int, k: int) -> tuple[float, float]:
        low, high = (
            np.corrcoef(z[side, i], z[side, j])[0, 1] for side in (z[:, k] < 0, z[:, k] > 0)
        )
        return float(low), float(high)

    def described(group: tuple[int, ...]) -> Interaction:
        if order == 3:
            turns = (group[k:] + group[:k] for k in range(3))
            group = max(turns, key=lambda turn: np.ptp(halves(*turn)))
        strength = float(means[group] / len(z))
        return Interaction(
            tuple(names[i] for i in group), strength, halves(*group) if order == 3 else None
        )

    return list(map(described, groups[:count]))


def held_out_folds(rows: Array) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Return the training and test rows of some of five folds: fewer for a long or wide table.

    A fold is left out if its training rows are too few, or too alike, to have a density.
    """
    n, m = rows.shape
    count = min(-(-_ENOUGH_HELD_OUT * _FOLDS // n), max(_MOST_COLUMN_FITS // m, 1))
    folds = KFold(min(_FOLDS, n), shuffle=True, random_state=0).split(rows)
    usable = (f for f in folds if len(f[0]) >= 2 * m + 2 and not dependent_columns(rows[f[0]]))
    return list(islice(usable, count))


def held_out_gains(density: Any, rows: Array, progress: Callable[[str], object]) -> Array:
    """Return log p less the normal's for each held-out row, with both fitted to the other rows."""
    gains = [np.empty(0)]
    for train, test in held_out_folds(rows):
        fitted = clone(density).fit(rows[train], progress=progress)
        normal = log_density((whitening(rows[train]),), rows[test])
        gains.append(fitted.score_samples(rows[test]) - normal)
    return np.concatenate(gains)
