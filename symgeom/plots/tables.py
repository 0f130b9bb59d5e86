"""A table beside draws from its model."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from symgeom.errors import InputError, require
from symgeom.numeric.blocks import Array, as_floats
from symgeom.plots.axes import BLUE, ORANGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COLUMNS = 6

_MOST_POINTS = 2000
_HEAVY = 6  # the range of the middle 96% over that of the middle half; a normal has 3


def data_beside_samples(data: ArrayLike, samples: ArrayLike, names: Sequence[str]) -> "Figure":
    """Draw each pair of columns twice, on the same axes: the data below, the samples above.

    The diagonal has both histograms. The axes leave out far outliers, and are logarithmic away
    from 0 for a column with heavy tails.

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
    views = [_view(column) for column in data.T]
    count = min(len(data), len(samples), _MOST_POINTS)
    few = [np.random.default_rng(0).permutation(rows)[:count] for rows in (data, samples)]
    dots = {"s": np.clip(2500 / count, 2, 12), "alpha": 0.55, "linewidths": 0}
    for i, j in np.ndindex(m, m):
        ax = axes[i, j]
        # A panel and its mirror image show the same two axes, so that their shapes compare.
        across, up = min(i, j), max(i, j)
        if i == j:
            bins = views[i][0]
            shares = [np.histogram(rows[:, i], bins)[0] / len(rows) for rows in (data, samples)]
            ax.stairs(shares[0], bins, fill=True, color=BLUE, alpha=0.45, label="data")
            ax.stairs(shares[1], bins, color=ORANGE, label="model")
            ax.set_yticks([])
        else:
            rows, colour = (few[0], BLUE) if i > j else (few[1], ORANGE)
            ax.scatter(rows[:, across], rows[:, up], color=colour, **dots)
            _set_axis(ax, "y", names[up], *views[up])
        _set_axis(ax, "x", names[across], *views[across])
        ax.tick_params(labelsize=7)
        ax.spines[["top", "right"]].set_visible(False)
    entries = axes[0, 0].get_legend_handles_labels()
    title = "the data beside draws from the model"
    figure.legend(*entries, loc="outside upper center", ncols=2, frameon=False, title=title)
    return figure


def _view(column: Array) -> tuple[Array, float]:
    """Return the edges of a column's bins, and how far from 0 its axis is linear, or 0 if all."""
    low, first, third, high = np.quantile(column, [0.02, 0.25, 0.75, 0.98])
    is_heavy = high - low > _HEAVY * (third - first) > 0
    width = float(np.median(np.abs(column[column != 0]))) if is_heavy else 0.0
    if is_heavy:
        column, low, high = (np.arcsinh(part / width) for part in (column, low, high))
    reach = high - low or 1.0
    near = column[(column >= low - reach) & (column <= high + reach)]
    count = int(np.clip(np.sqrt(len(column)) * 1.5, 10, 50))
    edges = np.linspace(near.min() - 0.1 * reach, near.max() + 0.1 * reach, count)
    return width * np.sinh(edges) if is_heavy else edges, width


def _set_axis(ax: "Axes", letter: Literal["x", "y"], name: str, edges: Array, width: float) -> None:
    if width:
        # The scale's own ticks crowd around 0.
        first, last = np.log10([1.5 * width, np.abs(edges).max()])
        decades = 10 ** np.arange(np.ceil(first), last, 1 + (last - first) // 3)
        getattr(ax, f"set_{letter}scale")("asinh", linear_width=width)
        ax.set(**{f"{letter}ticks": [*-decades, 0, *decades]})
        ax.minorticks_off()
    else:
        ax.locator_params(letter, nbins=4)
    label = textwrap.fill(name, 26, max_lines=2, placeholder="…")
    getattr(ax, f"set_{letter}label")(label, fontsize=8, parse_math=False)
    ax.set(**{f"{letter}lim": edges[[0, -1]]})
