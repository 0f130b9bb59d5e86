"""Pictures of scoring: where its steps lead, and how long they are far from the optimum."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom import codegen
from symgeom.asymptotics.location import LocationModel
from symgeom.asymptotics.results import Iteration
from symgeom.errors import InputError
from symgeom.fitting.result import Fit, entries
from symgeom.numeric.blocks import Array, as_floats
from symgeom.plots.axes import GREY, axes_or_new, finish, plain, positions
from symgeom.plots.likelihood import draw_likelihood

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def scoring_paths(
    runs: Any, params: Any = None, *, data: Any = None, given: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the iterates of fits: one parameter against the step, or two against each other.

    A star marks the end of a path that converged. With `data`, the log-likelihood lies behind the
    paths, with other parameters at the best estimate. Values that are not certified are hatched.

    Parameters
    ----------
    runs : Fit or Iteration, or a list of them, or a mapping from labels to them
        An `Iteration` comes from `LocationModel.iterate`.
    params : one or two parameters, optional
        By name, symbol or position; by default the first two.
    data, given : the rows and the covariates that were fitted, optional
    ax : Axes, optional

    Examples
    --------
    >>> import symgeom as sg
    >>> from matplotlib.figure import Figure
    >>> model = sg.GradientModel("a*x^2/2 + b*x", "x", ["a", "b"])
    >>> fits = [model.fit([1.0, 2.0, 4.0], method=kind, start=[1, 0]) for kind in "mg"]
    >>> scoring_paths(fits, ax=Figure().subplots()).get_legend_handles_labels()[1]
    ['m-scoring', 'g-scoring']
    """
    if isinstance(runs, Mapping):
        labelled = list(runs.items())
    else:
        labelled = [(None, run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    paths = [_path(run) for _, run in labelled]
    if not paths or not paths[0][0] or any(names != paths[0][0] for names, _, _ in paths):
        raise InputError("give at least one fit that has parameters, and all with the same ones.")
    names = paths[0][0]
    shown = positions(params, names, "parameters")
    ax, title = axes_or_new(ax), "scoring path" + "s" * (len(paths) > 1)
    if data is not None:
        best = max((run for _, run in labelled), key=lambda run: getattr(run, "loglik", 0))
        draw_likelihood(ax, best, data, given, shown, [path for _, path, _ in paths])
        title += ", with the other parameters at the estimate" * (len(names) > len(shown))
    for (label, run), (_, path, usual) in zip(labelled, paths, strict=True):
        x, y = path[:, shown].T if len(shown) == 2 else (np.arange(len(path)), path[:, shown[0]])
        (line,) = ax.plot(x, y, "o-", markersize=4, label=plain(usual if label is None else label))
        if run.converged:
            ax.plot(x[-1], y[-1], "*", markersize=12, color=line.get_color())
    if len(shown) == 2:
        return finish(ax, names[shown[0]], names[shown[1]], title, legend=True)
    sizes = [np.abs(path[:, shown[0]]) for _, path, _ in paths]
    start = max(size[:2].max() for size in sizes)
    if start and max(size.max() for size in sizes) > 100 * start:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(start)))
    ax.locator_params(axis="x", integer=True)
    return finish(ax, "step", names[shown[0]], title, legend=True)


def _path(run: Any) -> tuple[list[str], Array, str]:
    """Return the names of the parameters, the iterates of shape (steps, d), and a label."""
    if isinstance(run, Iteration):
        return ["u"], np.reshape(run.path, (-1, 1)), run.outcome
    if not isinstance(run, Fit):
        raise InputError(f"a path comes from a Fit or an Iteration, not a {type(run).__name__}.")
    path = np.array([list(entries(iterate.params).values()) for iterate in run.history])
    return list(entries(run.params)), path, f"{run.method}-scoring"


def step_and_series(
    loc: LocationModel,
    kind: str = "g",
    u: ArrayLike | None = None,
    *,
    terms: int = 2,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a location model's step Δu, by quadrature, and its series as u → ∞, dashed.

    The dotted line is Δu = −u, the step that lands on the optimum.

    Parameters
    ----------
    loc : LocationModel
        With values for all its constants.
    kind : {"e", "m", "g"}
    u : array_like of shape (n,), optional
        By default from 0 to 10 standard errors of one observation. The series is drawn for u > 0,
        or for u > 1 if it has logarithms.
    terms : int
    ax : Axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = step_and_series(LocationModel("1/cosh(x/2)^2"), "e", [20, 30], ax=Figure().subplots())
    >>> [line.get_ydata().round(4).tolist() for line in ax.lines[:2]]
    [[-3.0, -3.0], [-3.0, -3.0]]
    """
    if not isinstance(loc, LocationModel):
        raise InputError(f"this picture needs a LocationModel, not a {type(loc).__name__}.")
    if u is None:
        u = np.linspace(0, 10 / np.sqrt(loc.metric("e", 0.0)), 51)
    at = np.sort(as_floats(u, "u").ravel())
    if len(at) < 2:
        raise InputError("u must hold at least two values, as in np.linspace(0, 20, 50).")
    steps, series = loc.step(kind, at), loc.step_series(kind, terms).evalf(15)
    far = at[at > int(series.expr.has(sp.log))]  # a power of log u may have a pole at 1
    with np.errstate(all="ignore"):  # near 0 the series need not be real
        approximation = codegen.compile(series.expr, [loc.u])(far[:, np.newaxis])
    ax = axes_or_new(ax)
    earlier = ax.get_ylim() if ax.has_data() else ()
    (line,) = ax.plot(at, steps, label=f"{kind}-step")
    label = f"its series, {len(series.terms)} term{'s' * (len(series.terms) != 1)}"
    ax.plot(far, approximation, "--", color=line.get_color(), label=label)
    if not any(drawn.get_label() == "−u" for drawn in ax.lines):
        ax.plot(at, -at, ":", color=GREY, label="−u")
    # A series may have poles near 0, so only its far half sets the limits of the axes.
    kept = np.r_[steps, approximation[len(far) // 2 :]]
    low, high = kept[np.isfinite(kept)].min(), kept[np.isfinite(kept)].max()
    margin = 0.05 * (high - low) or 1.0
    ax.set_ylim(min([low - margin, *earlier]), max([high + margin, *earlier]))
    return finish(ax, "u", "Δu", "the scoring step and its series", legend=True)
