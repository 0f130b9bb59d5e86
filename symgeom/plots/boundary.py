"""The picture of a quasi-linear classifier."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from symgeom.errors import InputError
from symgeom.means import generalized_mean
from symgeom.numeric.blocks import Array, as_floats
from symgeom.plots.axes import (
    BLUE,
    GREY,
    ORANGE,
    axes_or_new,
    finish,
    plain,
    plane,
    positions,
    set_layer,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE, _MOST_POINTS = 150, 2000


def decision_boundary(
    classifier: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    columns: Any = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a quasi-linear classifier's probability over two columns, and where it is one half.

    Dashed lines show where a single block's score is 0. The other columns are held at their
    medians, while the dots are rows as they are. Over one column the probability is a curve.

    Parameters
    ----------
    classifier : QuasiLinearLogisticRegression
        Fitted.
    X : array or DataFrame of shape (n, n_features)
        The rows that set the view.
    y : array_like of shape (n,), optional
        Their labels. With these, up to 2,000 of the rows are drawn.
    columns : one or two columns, optional
        By name or position; by default the first two.
    ax : Axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from symgeom.estimators import QuasiLinearLogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = QuasiLinearLogisticRegression([[0], [1]], tau=1).fit(X, X.max(axis=1) > 1)
    >>> decision_boundary(model, X, ax=Figure().subplots()).get_xlabel()
    'x0'
    """
    if not (hasattr(classifier, "block_scores") and hasattr(classifier, "classes_")):
        raise InputError("this picture needs a QuasiLinearLogisticRegression. Fit one first.")
    classifier.block_scores(X)  # checks the columns and their names
    rows = as_floats(X, "X")
    names = list(getattr(classifier, "feature_names_in_", [f"x{j}" for j in range(rows.shape[1])]))
    shown = positions(columns, names, "columns")
    labels = None if y is None else np.ravel(y)
    if labels is not None and not (
        len(labels) == len(rows) and np.isin(labels, classifier.classes_).all()
    ):
        raise InputError(f"y must hold one of {classifier.classes_.tolist()} for each row of X.")
    lines = [_line(rows[:, j]) for j in shown]
    scores = plane(np.median(rows, axis=0), shown, lines) @ classifier.block_coef_.T
    scores += classifier.block_intercept_
    log_odds = generalized_mean(scores, classifier.generator_)

    ax = axes_or_new(ax)
    if len(shown) == 1:
        ax.plot(lines[0], expit(log_odds), color="black", label="probability")
    else:
        levels = np.linspace(0, 1, 11)
        shades = ax.contourf(*lines, expit(log_odds), levels, cmap="coolwarm", alpha=0.3)
        set_layer(ax, shades, f"probability of {classifier.classes_[1]}")
        _zero_lines(ax, lines, [log_odds], "black", "solid", "probability 1/2")
        _zero_lines(
            ax, lines, list(np.moveaxis(scores, -1, 0)), GREY, "dashed", "a block's score is 0"
        )
    if labels is not None:
        few = np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS]
        for level, (name, colour) in enumerate(
            zip(classifier.classes_, (BLUE, ORANGE), strict=True)
        ):
            dots = rows[few][labels[few] == name]
            up = dots[:, shown[1]] if len(shown) == 2 else np.full(len(dots), level)
            style: dict[str, Any] = {"s": 9, "alpha": 0.6, "linewidths": 0, "color": colour}
            ax.scatter(dots[:, shown[0]], up, label=plain(name), **style)
    up_name = names[shown[1]] if len(shown) == 2 else f"probability of {classifier.classes_[1]}"
    title = "decision boundary" + ", the other columns at their medians" * (len(names) > len(shown))
    return finish(ax, names[shown[0]], up_name, title, bool(ax.get_legend_handles_labels()[0]))


def _line(column: Array) -> Array:
    margin = 0.05 * np.ptp(column) or 1.0
    return np.linspace(column.min() - margin, column.max() + margin, _SIZE)


def _zero_lines(
    ax: "Axes", lines: list[Array], surfaces: list[Array], colour: str, style: str, label: str
) -> None:
    crossing = [surface for surface in surfaces if surface.min() < 0 < surface.max()]
    for surface in crossing:
        ax.contour(*lines, surface, [0], colors=colour, linestyles=style, linewidths=1.3)
    if crossing:  # contours have no entry of their own in a legend
        ax.plot([], [], color=colour, linestyle=style, label=label)
