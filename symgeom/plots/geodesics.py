"""Pictures of geodesics: of the Fisher metric, and of generalized means."""

from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from symgeom import codegen
from symgeom.algebra.parser import as_expression
from symgeom.errors import InputError
from symgeom.geometry import Family
from symgeom.means import generalized_geodesic
from symgeom.means.generator import as_generator
from symgeom.numeric.blocks import Array
from symgeom.plots.axes import GREY, axes_or_new, checked_limits, finish, plain, positions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIMES, _MARK_EVERY = np.linspace(0, 1, 81), 10
_CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])


def geodesic(
    family: Family, a: Any, b: Any, params: Any = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw the Fisher–Rao geodesic from `a` to `b`, with dots at equal distances.

    Parameters
    ----------
    family : Family
    a, b : array_like of shape (d,), or mapping
    params : one or two parameters, optional
        By default the first two. One alone is drawn against the time t.
    ax : Axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> exponential = Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo))
    >>> geodesic(exponential, 1, 4, ax=Figure().subplots()).get_legend_handles_labels()[1]
    ['length 1.386']
    """
    if not isinstance(family, Family):
        raise InputError(f"this picture needs a Family, not a {type(family).__name__}.")
    shown = positions(params, family.params, "parameters")
    columns = [_TIMES, *family.geodesic(a, b, _TIMES)[:, shown].T]
    names = ["t", *(family.params[i].name for i in shown)]
    label = f"length {family.distance(a, b):.4g}"
    ax = axes_or_new(ax)
    ax.plot(*columns[-2:], "o-", markersize=4, markevery=_MARK_EVERY, label=label)
    return finish(ax, names[-2], names[-1], legend=True)


def generalized_geodesics(
    q: Any,
    r: Any,
    generators: Any = ("t", "log(t)"),
    *,
    t: float = 0.5,
    support: Any = None,
    limits: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the geodesic from `q` to `r` under each generator.

    Vectors of three probabilities give whole paths in the simplex. Other vectors, and densities,
    give the point at time `t`, beside both ends.

    Parameters
    ----------
    q, r, support
        As for `generalized_geodesic`.
    generators : Generator or formula, or a list of them
        By default those of the mixture and the exponential geodesic.
    t : float
    limits : (low, high), optional
        The range over which densities are drawn; by default where their mass is.
    ax : Axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = generalized_geodesics([0.8, 0.1, 0.1], [0.1, 0.2, 0.7], ax=Figure().subplots())
    >>> ax.get_legend_handles_labels()[1]
    ['h = t', 'h = log(t)']
    """
    given = generators if isinstance(generators, list | tuple) else [generators]
    if not given or np.ndim(t):
        raise InputError("give at least one generator, and one time t.")
    made = [as_generator(h) for h in given]
    labels = [plain(f"h = {h.formula().doit()}") for h in made]
    if np.shape(q) == (3,):
        paths = [generalized_geodesic(q, r, _TIMES, h, support) @ _CORNERS for h in made]
        return _simplex(axes_or_new(ax), paths, labels)
    middles = [generalized_geodesic(q, r, t, h, support) for h in made]
    if np.ndim(q):
        curves = np.array([q, r, *middles], dtype=float)
        x, names, marker = np.arange(len(q), dtype=float), ("outcome", "probability"), "o"
    else:
        x, curves, name = _densities([q, r, *middles], support, limits)
        names, marker = (name, "density"), ""
    ax = axes_or_new(ax)
    for curve, style, label in zip(curves[:2], ("--", ":"), "qr", strict=True):
        ax.plot(x, curve, style, marker=marker, color=GREY, label=label)
    for curve, label in zip(curves[2:], labels, strict=True):
        ax.plot(x, curve, marker=marker, label=label)
    if marker:
        ax.locator_params(axis="x", integer=True)
    return finish(ax, *names, title=f"t = {float(t):g}", legend=True)


def _simplex(ax: "Axes", paths: list[Array], labels: list[str]) -> "Axes":
    for path, label in zip(paths, labels, strict=True):
        ax.plot(*path.T, "o-", markersize=3, markevery=_MARK_EVERY, label=label)
    ax.fill(*_CORNERS.T, fill=False, edgecolor=GREY)
    places = [*_CORNERS, paths[0][0], paths[0][-1]]
    offsets = [(0, -11), (0, -11), (0, 5), (-7, 4), (7, 4)]
    texts = ["(1, 0, 0)", "(0, 1, 0)", "(0, 0, 1)", "q", "r"]
    for text, place, offset in zip(texts, places, offsets, strict=True):
        ax.annotate(text, tuple(place), offset, textcoords="offset points", ha="center")
    ax.set_aspect("equal")
    ax.set_axis_off()
    return finish(ax, "", "", legend=True)


def _densities(formulas: list[Any], support: Any, limits: Any) -> tuple[Array, Array, str]:
    """Return a grid, each density on it, and the name of their variable."""
    exprs = [as_expression(formula) for formula in formulas]
    symbols = set().union(*(expr.free_symbols for expr in exprs))
    x = sp.Symbol(min((s.name for s in symbols), default="x"), real=True)
    kernel = codegen.compile([e.xreplace(dict.fromkeys(symbols, x)) for e in exprs], [x])
    span = sp.Reals if support is None else support
    low, high = map(float, (span.inf, span.sup) if isinstance(span, sp.Set) else span)

    def inside(grid: Array) -> tuple[Array, Array]:
        grid = grid[(low < grid) & (grid < high)]
        with np.errstate(all="ignore"):
            return grid, kernel(grid[:, np.newaxis]).T

    if limits is None and np.isfinite([low, high]).all():
        limits = low, high
    if limits is None:
        anchor = next((end for end in (low, high) if np.isfinite(end)), 0.0)
        grid, curves = inside(anchor + 1e-6 * np.sinh(np.linspace(-35, 35, 200_001)))
        ends = np.nan_to_num(curves[:2])
        masses = np.cumsum(ends * np.gradient(grid), axis=1)
        if (np.abs(masses[:, -1] - 1) > 0.05).any():
            raise InputError("the mass of these densities was not found. Give limits=(low, high).")
        # The height at the quartiles sets the scale, as the highest may be infinite.
        quartiles = np.array([np.searchsorted(mass, [0.25, 0.75]) for mass in masses])
        floor = 0.005 * np.take_along_axis(ends, quartiles, 1).max(axis=1, keepdims=True)
        visible = grid[(ends > floor).any(axis=0)]
        limits = visible[0], visible[-1]
    left, right = checked_limits(limits, 1)[0]
    return *inside(np.linspace(left, right, 801)), x.name
