"""The picture of one variable against a covariate."""

from typing import TYPE_CHECKING, Any

import numpy as np

from symgeom.errors import InputError
from symgeom.gradient.dataset import conditioned
from symgeom.gradient.distribution import GradientDistribution
from symgeom.plots.axes import BLUE, GREY, axes_or_new, finish, positions
from symgeom.plots.distributions import variables_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE, _MOST_POINTS = 200, 5000
_BANDS = {"90%": (0.05, 0.95), "50%": (0.25, 0.75)}


def quantile_bands(
    dist: GradientDistribution,
    x: Any,
    given: Any = None,
    covariate: Any = 0,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw rows against a covariate, with the conditional median and the 50 % and 90 % intervals.

    The other covariates are held at their medians, while the dots are rows as they are.

    Parameters
    ----------
    dist : GradientDistribution
        Of one variable, with covariates.
    x, given : the rows and their covariates, as for `logpdf`
    covariate : name, symbol or position
    ax : Axes, optional

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> dist = sg.GradientModel("(y - 2*z)^2/2", "y", covariates="z")()
    >>> ax = quantile_bands(dist, [0.3, 2.5], given=[0, 1], ax=Figure().subplots())
    >>> ax.lines[0].get_ydata()[[0, -1]].round(6)
    array([0., 2.])
    """
    name, *more = variables_of(dist)
    if more or not (names := [z.name for z in dist.model.covariates]):
        raise InputError("this picture needs a distribution of one variable, with covariates.")
    (j,) = positions(covariate, names, "covariates", 1)
    rows, _ = conditioned(x, given, dist.model.variables, dist.model.covariates)
    if not len(rows):
        raise InputError("this picture needs at least one row.")
    z = np.tile(np.median(rows[:, 1:], axis=0), (_SIZE, 1))
    z[:, j] = np.linspace(rows[:, 1 + j].min(), rows[:, 1 + j].max(), _SIZE)
    ax = axes_or_new(ax)
    for alpha, (label, levels) in zip((0.15, 0.3), _BANDS.items(), strict=True):
        low, high = dist.ppf(np.c_[list(levels)], given=z)
        ax.fill_between(z[:, j], low, high, color=BLUE, alpha=alpha, linewidth=0, label=label)
    ax.plot(z[:, j], dist.ppf(0.5, given=z), color=BLUE, label="median")
    dots = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]]
    ax.scatter(dots[:, 1 + j], dots[:, 0], s=8, color=GREY, linewidths=0)
    title = "conditional quantiles" + ", the other covariates at their medians" * bool(names[1:])
    return finish(ax, names[j], name, title, legend=True)
