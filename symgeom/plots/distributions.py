"""Pictures of a gradient distribution. A variable is given by name, symbol or position.

A conditional distribution is drawn at one row of covariates, which is `given`.
"""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage, special

from symgeom.errors import InputError
from symgeom.gradient.dataset import covariates_of
from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array, as_floats
from symgeom.plots.axes import (
    BLUE,
    GREY,
    ORANGE,
    axes_or_new,
    checked_count,
    checked_limits,
    finish,
    plain,
    plane,
    positions,
    set_layer,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RADIUS = 3.5  # of the default view, in standard normal scores
_REACH = 4  # the most that a view spans of the reference, in widths of its central 68%
_MOST_DRAWS, _MOST_SIZE = 10**7, 2000


class _Shown:
    """A distribution with its covariates held at one row."""

    def __init__(self, dist: GradientDistribution, given: Any) -> None:
        self.names, self.model = variables_of(dist), dist.model
        rows, _ = covariates_of(given, dist.model.covariates)
        if len(rows) != 1:
            raise InputError(f"a picture takes one row of covariates, but there are {len(rows)}.")
        row = rows[0] if rows.size else None
        methods = dist.pdf, dist.sample, dist.from_normal, dist.from_reference
        self.pdf, self.sample, self.from_normal, self.from_reference = (
            partial(method, given=row) for method in methods
        )
        self.held = [f"{z} = {v:.3g}" for z, v in zip(dist.model.covariates, rows[0], strict=True)]

    def title(self, text: str) -> str:
        """Return a title that also names the covariates."""
        return text + f", given {', '.join(self.held)}" * bool(self.held)


def density(
    dist: GradientDistribution,
    variables: Any = None,
    *,
    at: Mapping[Any, float] | None = None,
    limits: Any = None,
    size: int = 200,
    given: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the density: a curve over one variable, or an image with contours over two.

    Any other variable is held fixed, so this is a slice; `marginal` integrates them out. A second
    image in the same axes replaces the first, and curves add up.

    Parameters
    ----------
    dist : GradientDistribution
    variables : one or two variables, optional
        By default the first two.
    at : mapping, optional
        Values of the other variables; by default those of the point where g is the median of q.
    limits : (low, high), or one such pair for each axis, optional
    size : int
        The number of grid points along an axis.
    given : one row of covariates, optional
    ax : Axes, optional

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> ax = density(sg.models.arctan()(epsilon=0.2), at={"x3": 1}, ax=Figure().subplots())
    >>> ax.images[0].get_array().shape, ax.get_title()
    ((200, 200), 'density at x3 = 1')
    """
    names = (held := _Shown(dist, given)).names
    shown, size = positions(variables, names, "variables"), checked_count(size, "size", _MOST_SIZE)
    fixed = {
        positions(key, names, "variables", 1)[0]: _number(value, f"the value of {key}")
        for key, value in (at or {}).items()
    }
    if both := fixed.keys() & set(shown):
        raise InputError(f"{names[min(both)]} is on an axis, so `at` cannot hold it fixed.")
    others = [i for i in range(len(names)) if i not in shown]
    base = _centre(held) if len(fixed) < len(others) else np.zeros(len(names))
    base[list(fixed)] = list(fixed.values())
    view = _view(held, shown) if limits is None else checked_limits(limits, len(shown))
    lines = [np.linspace(low, high, size) for low, high in view]
    if len(names) == 1:  # the quantiles find a peak that is narrower than the grid
        quantiles = held.from_normal(np.linspace(-_RADIUS, _RADIUS, size))
        lines = [np.union1d(lines[0], quantiles.clip(*view[0]))]
    values = held.pdf(plane(base, shown, lines))
    rest = ", ".join(f"{names[i]} = {base[i]:.3g}" for i in others)
    title = held.title(f"density at {rest}" if rest else "density")
    ax = axes_or_new(ax)
    if len(shown) == 1:
        label = ", ".join(filter(None, [*held.held, values_of(dist)]))
        ax.plot(lines[0], values, label=plain(label))
        has_legend = bool(label and ax.lines[1:])  # which then names each curve's covariates
        title = "density" if has_legend and not others else title
        return finish(ax, names[shown[0]], "density", title, has_legend)
    edges = view + np.diff(view) / (size - 1) * [-0.5, 0.5]
    _image(ax, values, edges)
    return finish(ax, names[shown[0]], names[shown[1]], title)


def marginal(
    dist: GradientDistribution,
    variables: Any = 0,
    *,
    n: int = 50_000,
    rng: Any = 0,
    given: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the marginal density of one or two variables, as a histogram of `n` exact draws.

    One variable is shown beside the normal density of the same mean and variance. Under another
    reference those may not exist, so the normal has the same median and interquartile range.

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> dist = sg.models.arctan()(epsilon=0.2)
    >>> marginal(dist, "x2", n=1000, ax=Figure().subplots()).get_xlabel()
    'x2'
    """
    names = (held := _Shown(dist, given)).names
    shown = positions(variables, names, "variables")
    rows = held.sample(checked_count(n, "n", _MOST_DRAWS), rng)[:, shown]
    view = _bulk(held, rows, shown)
    bins = int(np.clip(2 * n ** (1 / 3), 10, 100)) * 2 // (1 + len(shown))
    counts, edges = np.histogramdd(rows, bins, view.tolist())
    heights = counts / (n * np.prod(np.diff(view) / bins))
    ax = axes_or_new(ax)
    if len(shown) == 2:
        # Fuller cells are less noisy, and more blur would widen a narrow ridge.
        _image(ax, heights.T, view, blur=min(1.5, 18 / np.sqrt(max(counts.max(), 1))))
        return finish(ax, names[shown[0]], names[shown[1]], held.title("marginal density"))
    ax.stairs(heights, edges[0], fill=True, color=BLUE, alpha=0.55, label="marginal")
    if dist.model.law.is_normal:
        centre, scale = rows.mean(), rows.std()
    else:
        low, centre, high = np.quantile(rows, [0.25, 0.5, 0.75])
        scale = (high - low) / (2 * special.ndtri(0.75))
    x = np.linspace(view[0, 0], view[0, 1], 200)
    normal = np.exp(-0.5 * ((x - centre) / scale) ** 2) / (scale * np.sqrt(2 * np.pi))
    ax.plot(x, normal, "--", color=ORANGE, label="normal")
    return finish(ax, names[shown[0]], "density", held.title("marginal density"), legend=True)


def conditional_scatter(
    dist: GradientDistribution,
    variables: Any = None,
    given: Any = None,
    *,
    threshold: float | None = None,
    side: str = "both",
    n: int = 3000,
    rng: Any = 0,
    covariates: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw two variables of a sample, coloured by the side of a threshold that a third lies on.

    The legend gives the correlation on each side. Under a reference other than the normal it is
    that of the ranks, and the axes leave out the far tails.

    Parameters
    ----------
    dist : GradientDistribution
        Of at least three variables.
    variables, given : two variables and one variable, optional
        By default the first three.
    threshold : float, optional
        By default the value of `given` at the point where g is the median of q.
    side : {"both", "above", "below"}
    n : int
        The size of the sample, before it is split.
    rng : int or Generator
    covariates : one row of covariates, optional
    ax : Axes, optional

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> ax = conditional_scatter(sg.models.arctan()(epsilon=0.35), ax=Figure().subplots())
    >>> ax.get_legend_handles_labels()[1]
    ['x3 > 0: r = 0...', 'x3 < 0: r = -0...']
    """
    names = (held := _Shown(dist, covariates)).names
    third = [] if given is None else positions(given, names, "variables", 1)
    free = [i for i in range(len(names)) if i not in third]
    shown = free[:2] if variables is None else positions(variables, names, "variables")
    chosen = shown + (third or [i for i in free if i not in shown][:1])
    if len(set(chosen)) != 3:
        raise InputError("this picture needs three different variables. For fewer, use `density`.")
    if side not in ("both", "above", "below"):
        raise InputError(f"side is {side!r}, but must be 'both', 'above' or 'below'.")
    cut = _centre(held)[chosen[2]] if threshold is None else _number(threshold, "threshold")
    x, y, z = held.sample(checked_count(n, "n", _MOST_DRAWS), rng)[:, chosen].T
    sides = {"above": (z > cut, ">", BLUE), "below": (z < cut, "<", ORANGE)}
    ax, is_normal = axes_or_new(ax), dist.model.law.is_normal
    for kept, sign, colour in sides.values() if side == "both" else [sides[side]]:
        label = f"{plain(names[chosen[2]])} {sign} {cut:.3g}"
        if kept.sum() < 3:
            raise InputError(f"{kept.sum()} draws have {label}. Move the threshold, or raise n.")
        pair = np.array([x[kept], y[kept]])
        name, scores = ("r", pair) if is_normal else ("rank r", pair.argsort().argsort())
        label += f": {name} = {np.corrcoef(*scores)[0, 1]:.2f}"
        ax.scatter(x[kept], y[kept], s=7, alpha=0.5, linewidths=0, color=colour, label=label)
    if not is_normal:
        across, up = _bulk(held, np.column_stack([x, y]), chosen[:2])
        ax.set(xlim=across, ylim=up)
    title = held.title(f"draws, split by {names[chosen[2]]}")
    return finish(ax, names[chosen[0]], names[chosen[1]], title, legend=True)


def transport_grid(
    dist: GradientDistribution,
    variables: Any = None,
    *,
    lines: int = 13,
    given: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the curves that g maps to an even grid over the bulk of q: [−3, 3] for the normal.

    With more than two variables, the rest of g is at the median of q and the curves are projected.
    For one variable this is the graph of g, with the quantiles that the grid picks.

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> dist = sg.GradientModel("x^2/2 + y^2/2 + log(cosh(x + y))", ["x", "y"])()
    >>> len(transport_grid(dist, lines=7, ax=Figure().subplots()).lines)
    14
    """
    names = (held := _Shown(dist, given)).names
    shown = positions(variables, names, "variables")
    law = dist.model.law
    box = _ranges(
        law.from_normal(_radii(held).clip(max=3) * _directions(len(names), shown))[:, shown]
    )
    levels = np.linspace(box[:, 0], box[:, 1], checked_count(lines, "lines", 200)).T
    fine = np.linspace(box[:, 0], box[:, 1], 241).T
    median = law.from_normal(np.zeros((1, len(names))))[0]

    def pulled_back(*grid: Array) -> Array:
        return held.from_reference(plane(median, shown, grid))[..., shown]

    rest = f", with the rest of g at {'0' if law.is_normal else 'its median'}"
    title = held.title("transport of a grid" + rest * (len(names) > len(shown)))
    if len(shown) == 1:
        x, marks = pulled_back(*fine)[:, 0], pulled_back(*levels)[:, 0]
        ax = axes_or_new(ax)
        ax.hlines(levels[0], x[0], marks, GREY, linewidths=0.6)
        ax.vlines(marks, box[0, 0], levels[0], GREY, linewidths=0.6)
        ax.plot(x, fine[0], color=BLUE)
        return finish(ax, names[shown[0]], "g", title)
    upright = pulled_back(levels[0], fine[1]).T.swapaxes(1, 2)
    level = pulled_back(fine[0], levels[1]).T
    ax = axes_or_new(ax)
    ax.plot(*upright, color=BLUE, linewidth=0.9)
    ax.plot(*level, color=ORANGE, linewidth=0.9)
    return finish(ax, names[shown[0]], names[shown[1]], title)


def variables_of(dist: Any) -> list[str]:
    """Return the names of a distribution's variables, and refuse anything else."""
    if not isinstance(dist, GradientDistribution):
        raise InputError(
            f"this picture needs a gradient distribution, not a {type(dist).__name__}. Call a "
            "model with values, as in model(a=1), or take a fit's .distribution."
        )
    return [x.name for x in dist.model.variables]


def values_of(dist: GradientDistribution) -> str:
    """Return the values of the parameters, as a caption."""
    return ", ".join(
        f"{name} of shape {value.shape}" if np.ndim(value) else f"{name} = {value:.3g}"
        for name, value in dist.params.items()
    )


def _number(value: Any, what: str) -> float:
    number = as_floats(value, what)
    if number.ndim or not np.isfinite(number):
        raise InputError(f"{what} is {value!r}, but must be one finite number.")
    return float(number)


def _centre(dist: _Shown) -> Array:
    """Return the point where g is the median of q, with an exact 0 where rounding alone is left."""
    m = len(dist.model.variables)
    centre, *near = dist.from_normal(np.eye(m + 1, m, -1))
    return np.where(np.abs(centre) < 1e-9 * np.abs(np.diagonal(near - centre)), 0.0, centre)


def _radii(dist: _Shown) -> Array:
    """Return the normal score at which each variable's view ends: nearer for heavy tails."""

    # A map onto a half line can make a tail heavy, so there the draws count, and not the reference.
    source = dist.model.law if dist.model.box.is_whole else dist

    def spread(z: float) -> Array:
        return np.ptp(source.from_normal(np.outer([z, -z], np.ones(len(dist.names)))), axis=0)

    radii = np.linspace(_RADIUS, 1, 26)
    most = _REACH * spread(1)
    return radii[np.argmax([spread(z) <= most for z in radii], axis=0)]


def _directions(m: int, shown: list[int]) -> Array:
    """Return points of the unit ball: a circle in the shown coordinates, and random ones."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.zeros((len(angles), m))
    circle[:, shown] = np.column_stack([np.cos(angles), np.sin(angles)])[:, : len(shown)]
    directions = np.vstack([circle, np.random.default_rng(0).normal(size=(64, m))])
    return directions / np.linalg.norm(directions, axis=1, keepdims=True).clip(min=1)


def _ranges(points: Array) -> Array:
    return np.column_stack([points.min(axis=0), points.max(axis=0)])


def _view(dist: _Shown, shown: list[int]) -> Array:
    """Return the range of each shown variable over the image of a ball of normal scores.

    It reaches an end of the support that is near.
    """
    ball = _radii(dist) * _directions(len(dist.model.variables), shown)
    view, box = _ranges(dist.from_normal(ball)[:, shown]), dist.model.box
    ends = np.column_stack([box.low, box.high])[shown]
    return np.where(np.abs(ends - view) < np.diff(view) / 10, ends, view)


def _bulk(dist: _Shown, rows: Array, shown: list[int]) -> Array:
    """Return the range of each column of a sample, without its far tails."""
    tails = special.ndtr(-_radii(dist)[shown]).clip(min=0.0005)
    return np.array([np.quantile(x, [p, 1 - p]) for x, p in zip(rows.T, tails, strict=True)])


def _image(ax: "Axes", values: Array, edges: Array, blur: float = 0) -> None:
    """Draw a density's cells, with contours of their average over about `blur` cells."""
    finite = values[np.isfinite(values)]
    # A pole at an end of the support would leave all the other cells white.
    peak, bulk = np.quantile(finite, [1, 0.998]) if finite.size else (0, 0)
    top = (bulk if 0 < 3 * bulk < peak else peak) or 1.0
    style: Any = {"origin": "lower", "extent": edges.ravel().tolist()}
    cells: Any = {"aspect": "auto", "interpolation": "nearest", "interpolation_stage": "rgba"}
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=top, **style, **cells)
    smooth = ndimage.gaussian_filter(np.nan_to_num(values).clip(max=2 * top), blur)
    levels = top * np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9])
    lines = ax.contour(smooth, levels, colors="#0b2545", linewidths=0.5, alpha=0.7, **style)
    set_layer(ax, image, "density", lines, extend="max" if top < peak else "neither")
