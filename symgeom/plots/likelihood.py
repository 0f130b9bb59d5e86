"""The log-likelihood as a background for scoring paths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symgeom.errors import InputError
from symgeom.fitting.result import entries
from symgeom.gradient.dataset import conditioned
from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array
from symgeom.plots.axes import GREY, plane, set_layer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EVALUATIONS = 4_000_000  # of the density, which set the size of the grid
_SIZES = 16, 48  # the fewest and the most points along an axis
_MOST_LEVELS = 9


def draw_likelihood(
    ax: "Axes", fit: Any, data: Any, given: Any, shown: list[int], paths: Sequence[Array]
) -> None:
    """Shade how far the log-likelihood lies below its highest value, around the paths.

    One parameter runs up the axes, and the steps run across.
    """
    if not isinstance(dist := getattr(fit, "distribution", None), GradientDistribution):
        raise InputError("only the fit of a gradient model has a likelihood. Leave out `data`.")
    model, estimate = dist.model, np.array(dist.values)
    rows, _ = conditioned(data, given, model.variables, model.covariates)

    def loglik(u: Array) -> float:
        if (feasible := model.feasible_set) is not None:
            is_within = (feasible.bounds.side * (u - feasible.bounds.limit) >= 0).all()
            if not (is_within and feasible.contains(u)):
                return np.nan
        return float(model.density_at(u).logpdf(rows).sum())

    total = model.density_at(estimate).logpdf(rows).sum()
    if not np.isclose(total, fit.loglik, rtol=1e-6, atol=1e-6 * len(rows)):
        raise InputError(
            f"`data` has the log-likelihood {total:.8g} at the estimate, and the fit has "
            f"{fit.loglik:.8g}. Give the rows and the covariates that were fitted."
        )
    reach = 4 * np.nan_to_num(list(entries(fit.stderr).values()), posinf=0)
    points = np.vstack([*paths, estimate - reach, estimate + reach])[:, shown]
    points = points[np.isfinite(points).all(axis=1)]
    margins = 0.1 * np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
    size = int(np.clip(np.sqrt(_EVALUATIONS / len(rows)), *_SIZES)) * (1 if shown[1:] else 4)
    lines = list(np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, size).T)
    with np.errstate(all="ignore"):  # where there is no density
        values = np.apply_along_axis(loglik, -1, plane(estimate, shown, lines))
    if len(shown) == 1:
        lines, values = (
            [np.array([-0.5, max(map(len, paths)) - 0.5]), *lines],
            np.c_[values, values],
        )
    drop = np.ma.masked_invalid(np.max(values, where=np.isfinite(values), initial=total) - values)
    _shade(ax, lines, drop)


def _shade(ax: "Axes", lines: list[Array], drop: np.ma.MaskedArray) -> None:
    """Fill the contours at 1, 3, 10, 30 and so on, and hatch where there is no value."""
    ladder = np.outer(10.0 ** np.arange(16), [1, 3]).ravel()
    ladder = ladder[: max(2, 1 + np.searchsorted(ladder, drop.filled(0).max()))]
    levels = np.r_[0, ladder[:: -(-len(ladder) // _MOST_LEVELS)]]
    greys = [str(shade) for shade in np.linspace(1, 0.6, len(levels))]
    # The drop is nearly quadratic, so its root is the better one to interpolate between points.
    root, roots = np.ma.sqrt(drop), np.sqrt(levels)
    filled = ax.contourf(*lines, root, roots, colors=greys, extend="max", zorder=0.2)
    others: list[Any] = [
        ax.contour(*lines, root, roots[1:], colors=GREY, linewidths=0.5, zorder=0.3)
    ]
    if np.ma.is_masked(drop):
        hatch: Any = {"hatch": "///", "facecolor": "white", "edgecolor": GREY, "linewidth": 0}
        ends = lines[1][[0, -1]]
        others.append(ax.fill_between(lines[0], *ends, zorder=0.1, label="not certified", **hatch))
    label = "log-likelihood below its highest"
    set_layer(ax, filled, label, *others, ticks=roots, format=lambda root, _: f"{root**2:g}")
