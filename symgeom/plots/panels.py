"""One figure with the pictures that suit a model."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from symgeom.errors import require
from symgeom.fitting.result import Fit
from symgeom.gradient.distribution import GradientDistribution
from symgeom.plots.axes import plain
from symgeom.plots.distributions import (
    conditional_scatter,
    density,
    marginal,
    transport_grid,
    values_of,
    variables_of,
)
from symgeom.plots.scoring import scoring_paths

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def overview(
    dist: GradientDistribution,
    fit: Fit | None = None,
    rng: Any = 0,
    *,
    given: Any = None,
    data: Any = None,
    data_given: Any = None,
) -> "Figure":
    """Return a figure of the density, the transport grid and what else suits a distribution.

    Two or more variables add the marginals of the first two, three or more a conditional scatter,
    and a `fit` its scoring path, over the likelihood of the fitted rows `data` and the covariates
    `data_given`. A conditional distribution is drawn at the one row `given`.

    Examples
    --------
    >>> import symgeom as sg
    >>> [ax.get_ylabel() for ax in overview(sg.GradientModel("cosh(x)", "x")()).axes]
    ['density', 'g']
    """
    m = len(variables_of(dist))
    panels: list[Callable[..., Any]] = [
        partial(draw, dist, given=given) for draw in (density, transport_grid)
    ]
    if m >= 3:
        panels.append(partial(conditional_scatter, dist, rng=rng, covariates=given))
    if m >= 2:
        panels += [partial(marginal, dist, i, n=20_000, rng=rng, given=given) for i in range(2)]
    if fit is not None:
        panels.append(partial(scoring_paths, fit, data=data, given=data_given))
    if len(panels) == 5:  # fill the second row
        panels.insert(2, partial(marginal, dist, [0, 1], rng=rng, given=given))
    rows = 1 if len(panels) <= 3 else 2
    columns = -(-len(panels) // rows)
    size = (4.3 * columns, 3.6 * rows)
    figure = require("matplotlib.figure", "app").Figure(size, layout="constrained")
    for index, panel in enumerate(panels, 1):
        panel(ax=figure.add_subplot(rows, columns, index))
    figure.suptitle(plain(values_of(dist)), usetex=False, parse_math=True)
    return figure
