"""The bounds that a user gives for the columns of a table."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symgeom.errors import InputError
from symgeom.estimators.densities.layers import SIDES, Bounded, standardising
from symgeom.numeric.blocks import Array

_CURVED = 0.05  # the share of the rows within two widths of a limit


def column_position(column: Any, names: Sequence[str]) -> int:
    """Return where a column stands, which is given by name or by its position from 0."""
    found = {names.index(str(column))} if str(column) in names else set()
    is_position = isinstance(column, numbers.Integral) and not isinstance(column, bool)
    if is_position and -len(names) <= column < len(names):
        found.add(int(column) % len(names))
    if len(found) > 1:
        raise InputError(
            f"{column} is the name of one column and the position of another. Give the name as "
            f"text: '{column}' or {names[column]!r}."
        )
    if found:
        return found.pop()
    raise InputError(
        f"{column!r} is not a column. Give one of {', '.join(names)}, or a position from 0."
    )


def read_limits(bounds: Any, names: Sequence[str]) -> Array:
    """Return the lower and the upper limit of each column, shape (2, m)."""
    limits, seen = SIDES * np.full(len(names), np.inf), set()
    if bounds is not None and not isinstance(bounds, Mapping):
        raise InputError(f"bounds is {bounds!r}. Give a mapping, such as {{'age': (0, None)}}.")
    for column, pair in (bounds or {}).items():
        if (k := column_position(column, names)) in seen:
            raise InputError(f"the column {names[k]} has bounds twice. Give it one pair.")
        seen.add(k)
        try:
            low, high = pair
            limits[:, k] = -np.inf if low is None else low, np.inf if high is None else high
        except (TypeError, ValueError):
            limits[:, k] = np.nan
        if isinstance(pair, str) or not limits[0, k] < limits[1, k]:
            raise InputError(
                f"the bounds of {names[k]} are {pair!r}. Give (low, high) with low < high, "
                "and None for no bound."
            )
    return limits


def check_within(X: Array, limits: Array, names: Sequence[str]) -> None:
    """Refuse a value outside the limits."""
    for i, k in np.argwhere((limits[0] > X) | (limits[1] < X))[:1]:
        raise InputError(
            f"row {i} of the column {names[k]}, counting from 0, is {X[i, k]:g}, which is outside "
            f"its bounds, {limits[0, k]:g} to {limits[1, k]:g}. Mend the value, or widen them."
        )


def reflected(X: Array, limits: Array) -> Array:
    """Return the rows with each value that is just outside a limit mirrored in it."""
    return X + 2 * (X.clip(*limits) - X)


def bounding(X: Array, untied: Array, limits: Array) -> Bounded:
    """Return the layer that opens the limits, and bends few of the rows."""
    spread = standardising(untied).scale
    given, inside = (SIDES * (limits - rows[:, np.newaxis]) for rows in (X, untied))
    nearest = np.minimum(np.where(given > 0, given, np.inf).min(axis=0), spread)
    width = np.minimum(np.quantile(inside, _CURVED, axis=0, method="lower"), spread) / 2
    return Bounded(limits, np.maximum(width, nearest / 8), nearest / 4)
