"""The user's points and rows: arrays, DataFrames, and Dask arrays, which are summed by chunks."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
import sympy as sp

from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, as_floats, as_points

_SCAN = 2**16


def points_of(x: Any, variables: Sequence[sp.Symbol]) -> tuple[Array, tuple[int, ...]]:
    """Return points as (n, m), and their leading shape. Labelled data is read by name."""
    points, shape = as_points(_by_name(x, [v.name for v in variables]), len(variables))
    if len(shape) > 1 and np.ndim(x) == len(shape):
        raise InputError(
            f"the points have shape {shape}, but shape (..., 1) or (n,) is needed for one variable."
        )
    return points, shape


def _by_name(x: Any, names: list[str]) -> Any:
    """Order the columns of a DataFrame, or the entries of one of its rows, as the variables."""
    labels = getattr(x, "columns", getattr(x, "index", None) if len(names) > 1 else None)
    if labels is None or callable(labels):
        return x
    if set(names) <= set(labels):
        return x[names]
    folded = [str(label).casefold() for label in labels]
    for position, name in enumerate(name.casefold() for name in names):
        if name in folded and folded[position : position + 1] != [name]:
            raise InputError(
                f"the labels {list(labels)} match the variables {names} only in part, and not in "
                "order. Rename the columns, or pass an array."
            )
    return x


def require_finite(points: Array, variables: Sequence[sp.Symbol], first_row: int = 0) -> None:
    """Refuse NaN and infinite values, by row and column."""
    for start in range(0, len(points), _SCAN):
        finite = np.isfinite(points[start : start + _SCAN])
        if not finite.all():
            row, column = np.argwhere(~finite)[0] + (start, 0)
            raise InputError(
                f"row {first_row + row}, column {column} ({variables[column]}) is "
                f"{points[row, column]}, counting from 0. Drop or mend such rows."
            )


class Dataset:
    """A finite table of n rows and m columns, which is never gathered whole."""

    def __init__(self, table: Any, variables: Sequence[sp.Symbol]) -> None:
        self.m = len(variables)
        self._is_lazy = hasattr(table, "to_delayed") and hasattr(table, "rechunk")
        if self._is_lazy:
            table = table.copy().compute_chunk_sizes() if np.isnan(table.shape).any() else table
            table = table[:, np.newaxis] if table.ndim == 1 and self.m == 1 else table
            if table.shape[1:] != (self.m,):
                raise InputError(f"the table has shape {table.shape}, but (n, {self.m}) is needed.")
            self._table = table.rechunk({1: -1})
        else:
            self._table, _ = points_of(table, variables)
        self.n = len(self._table)
        if not self.n:
            raise InputError("the table has no rows. A fit needs data.")
        ranges = np.array(self._map(lambda rows, first: _range(rows, variables, first)))
        self.low, self.high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)

    def _map(self, function: Callable[[Array, int], Array]) -> Sequence[Array]:
        if not self._is_lazy:
            return [function(self._table, 0)]
        import dask

        sizes = self._table.chunks[0]
        task = dask.delayed(lambda rows, first: function(as_floats(rows, "the rows"), first))
        chunks = zip(self._table.to_delayed().flat, np.cumsum((0, *sizes)), sizes, strict=False)
        return dask.compute(*(task(chunk, first) for chunk, first, size in chunks if size))

    def sum(self, function: Callable[[Array], Array]) -> Array:
        """Return the sum of `function`, which must pickle, over the chunks of rows."""
        return np.sum(self._map(lambda rows, _: function(rows)), axis=0)

    def less(self, centre: Array) -> "Dataset":
        """Return a copy with `centre` taken off each row."""
        moved = copy(self)
        moved._table = self._table - centre
        moved.low, moved.high = self.low - centre, self.high - centre
        return moved

    def subsample(self, size: int) -> Array:
        """Return the same random `size` rows on every call, or all if there are no more."""
        if size >= self.n:
            return as_floats(self._table, "the rows")
        chosen = np.random.default_rng(0).integers(self.n, size=size)
        return as_floats(self._table[np.sort(chosen)], "the rows")


def _range(rows: Array, variables: Sequence[sp.Symbol], first_row: int) -> Array:
    require_finite(rows, variables, first_row)
    return np.stack([rows.min(axis=0), rows.max(axis=0)])
