"""A table beside draws from its model."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from symgeom.errors import InputError, require
from symgeom.numeric.blocks import as_floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COLUMNS = 6

_MOST_POINTS = 2000
_DATA, _MODEL = "#1f5fa8", "#d9730d"


def data_beside_samples(data: ArrayLike, samples: ArrayLike, names: Sequence[str]) -> "Figure":
    """Draw each pair of columns twice, on the same axes: the data below, the samples above.

    The diagonal has both histograms. The axes leave out far outliers.

    Parameters
    ----------
    data, samples : arrays of shape (n, m) and (k, m), with m at most 6
    names : m strings

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(2, 100, 2))
    >>> len(data_beside_samples(rows[0], rows[1], ["a", "b"]).axes)
    4
    """
    data, samples, m = as_floats(data, "the data"), as_floats(samples, "the samples"), len(names)
    for rows in (data, samples):
        if rows.shape[1:] != (m,) or not rows.size or not np.isfinite(rows).all():
            raise InputError(f"give finite rows of shape (n, {m}), but one shape is {rows.shape}.")
    if m > MOST_COLUMNS:
        raise InputError(f"{m} columns are past the limit of {MOST_COLUMNS} for one picture.")
    side = max(1.9 * m + 0.6, 5)
    figure = require("matplotlib.figure", "app").Figure((side, side), layout="constrained")
    axes = figure.subplots(m, m, squeeze=False)
    limits = [_limits(column) for column in data.T]
    count = min(len(data), len(samples), _MOST_POINTS)
    few = [np.random.default_rng(0).permutation(rows)[:count] for rows in (data, samples)]
    dots = {"s": np.clip(2500 / count, 2, 12), "alpha": 0.55, "linewidths": 0}
    for i, j in np.ndindex(m, m):
        ax = axes[i, j]
        # A panel and its mirror image show the same two axes, so that their shapes compare.
        across, up = min(i, j), max(i, j)
        if i == j:
            bins = np.linspace(*limits[i], int(np.clip(np.sqrt(len(data)) * 1.5, 10, 50)))
            ax.hist(data[:, i], bins, density=True, color=_DATA, alpha=0.45, label="data")
            ax.hist(samples[:, i], bins, density=True, color=_MODEL, histtype="step", label="model")
            ax.set_yticks([])
        else:
            rows, colour = (few[0], _DATA) if i > j else (few[1], _MODEL)
            ax.scatter(rows[:, across], rows[:, up], color=colour, **dots)
            ax.set_ylim(limits[up])
            ax.set_ylabel(_wrapped(names[up]), fontsize=8, parse_math=False)
        ax.set_xlim(limits[across])
        ax.set_xlabel(_wrapped(names[across]), fontsize=8, parse_math=False)
        ax.tick_params(labelsize=7)
        ax.locator_params(nbins=4)
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def _limits(column: Any) -> tuple[float, float]:
    low, high = np.quantile(column, [0.02, 0.98])
    reach = high - low or 1.0
    near = column[(column >= low - reach) & (column <= high + reach)]
    return near.min() - 0.1 * reach, near.max() + 0.1 * reach


def _wrapped(name: str) -> str:
    return textwrap.fill(name, 26, max_lines=2, placeholder="…")
