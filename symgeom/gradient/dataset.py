"""The user's points and rows: arrays, DataFrames, and Dask arrays, which are summed by chunks."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import sympy as sp

from symgeom.errors import InputError, listed
from symgeom.gradient.box import Box
from symgeom.numeric.blocks import Array, as_floats, as_points

_SCAN, _FEW = 2**16, 32
_DOUBLE = np.dtype(np.float64)


def points_of(x: Any, variables: Sequence[sp.Symbol]) -> tuple[Array, tuple[int, ...]]:
    """Return points as (n, m), and their leading shape. Labelled data is read by name."""
    if type(x) is np.ndarray and x.dtype == _DOUBLE:  # the usual case, which has to be quick
        if (m := len(variables)) == 1 and x.ndim == 1:
            return x[:, np.newaxis], x.shape
        if x.ndim and x.shape[-1] == m:
            return x.reshape(-1, m), x.shape[:-1]
    names = [v.name for v in variables]
    points = as_floats(_by_name(x, _labels(x, len(names) > 1), names), "the points")
    if len(names) > 1 and points.shape[-1:] != (len(names),) and points.shape != (0,):
        raise InputError(
            f"the points have shape {points.shape}, but shape (..., {len(names)}) is needed: one "
            f"column for each variable, of {listed(names)}."
        )
    points, shape = as_points(points, len(names))
    if len(shape) > 1 and np.ndim(x) == len(shape):
        raise InputError(
            f"the points have shape {shape}, but shape (..., 1) or (n,) is needed for one "
            f"variable, {names[0]}."
        )
    return points, shape


def covariates_of(
    given: Any, covariates: Sequence[sp.Symbol], beside: Any = None
) -> tuple[Array, tuple[int, ...]]:
    """Return finite covariates as (n, k), and their leading shape.

    If none are `given`, they are looked for by name in the frame `beside`.
    """
    names = [z.name for z in covariates]
    if not names:
        if given is not None:
            raise InputError("`given` is for covariates, and this model has none. Leave it out.")
        return np.empty((1, 0)), ()
    if given is None and set(names) <= set(labels_of(beside)):
        given = beside
    if given is None:
        raise InputError(
            f"the model is conditional on {listed(names)}. Pass the values as `given`."
        )
    is_plain = type(given) is float or (type(given) is np.ndarray and given.dtype == _DOUBLE)
    table = as_floats(given if is_plain else _named_covariates(given, names), "the covariates")
    table = table[..., np.newaxis] if len(names) == 1 and table.ndim < 2 else table
    if table.shape[-1:] != (len(names),):
        raise InputError(
            f"`given` has shape {table.shape}, but needs one column for each of {listed(names)}."
        )
    require_finite(rows := table.reshape(-1, len(names)), covariates)
    if any(z.is_nonnegative for z in covariates):
        require_signs(rows.min(axis=0, initial=np.inf), covariates)
    return rows, table.shape[:-1]


def require_signs(least: Array, covariates: Sequence[sp.Symbol]) -> None:
    """Refuse covariates whose `least` values break a declared sign."""
    for z, value in zip(covariates, least, strict=True):
        if (z.is_positive and value <= 0) or (z.is_nonnegative and value < 0):
            sign = "positive" if z.is_positive else "nonnegative"
            raise InputError(f"the covariate {z} is declared {sign}, but has the value {value:g}.")


def _entries_of_arrays(given: Mapping[str, Any], names: list[str]) -> dict[str, Array]:
    """Return the columns z[1], z[2] and so on of each array z, whose last axes are its own."""
    columns: dict[str, Array] = {}
    for stem in given.keys() - set(names):
        if own := [name for name in names if name.startswith(f"{stem}[")]:
            shape, array = tuple(map(int, own[-1][len(stem) + 1 : -1].split(","))), given[stem]
            if (array := as_floats(array, stem)).shape[-len(shape) :] != shape:
                raise InputError(f"{stem} has shape {array.shape}, which must end with {shape}.")
            table = array.reshape(*array.shape[: -len(shape)], len(own))
            columns |= dict(zip(own, np.moveaxis(table, -1, 0), strict=True))
    return columns


def _named_covariates(given: Any, names: list[str]) -> Any:
    """Read labelled covariates by name. A frame that has none of the names is read in order."""
    if is_mapping := isinstance(given, Mapping):
        given = {getattr(key, "name", key): value for key, value in given.items()}
        given |= _entries_of_arrays(given, names)
    labels = _labels(given, may_be_row=True)
    present = set(map(str, labels))
    missing = [name for name in names if name not in present]
    if missing and (is_mapping or missing != names):
        raise InputError(f"`given` lacks the covariate {listed(missing)}. Add it by that name.")
    return _by_name(given, labels, names)


def conditioned(
    x: Any, given: Any, variables: Sequence[sp.Symbol], covariates: Sequence[sp.Symbol]
) -> tuple[Array, tuple[int, ...]]:
    """Return points with their covariates as (n, m + k), and the leading shape of the pairs."""
    if given is None and not covariates:
        return points_of(x, variables)
    (points, shape), (z, others) = points_of(x, variables), covariates_of(given, covariates, x)
    if len(points) == len(z) and (shape == others or not shape or not others):
        return np.concatenate([points, z], axis=1), shape or others
    both, m = _common_shape(shape, others), len(variables)
    table = np.empty((*both, m + len(covariates)))
    table[..., :m], table[..., m:] = points.reshape(*shape, m), z.reshape(*others, len(covariates))
    return table.reshape(-1, table.shape[-1]), both


def with_covariates(
    X: Any, given: Any, variables: Sequence[sp.Symbol], covariates: Sequence[sp.Symbol]
) -> Any:
    """Return the table of a fit: each row followed by its covariates. A Dask array stays lazy."""
    if given is None and not covariates:
        return X
    if not _is_lazy(X):
        rows, _ = conditioned(X, given, variables, covariates)
        n = len(points_of(X, variables)[0])
        if len(rows) != n:
            raise InputError(f"the table has {n} row(s), and `given` has more. Give one for each.")
        return rows
    import dask.array

    X = _lazy_table(X, len(variables))
    is_lazy = _is_lazy(given) and covariates
    z = _lazy_table(given, len(covariates)) if is_lazy else covariates_of(given, covariates)[0]
    if len(z) not in (1, len(X)):
        raise InputError(f"the table has {len(X)} rows, and `given` {len(z)}. Give one for each.")
    return dask.array.hstack([X, dask.array.broadcast_to(z, (len(X), len(covariates)))])


def joined(points: Array, given: Array) -> Array:
    """Return points followed by covariates, of which there is one row, or one for each point."""
    if not (k := given.shape[-1]):
        return points
    table = np.empty((len(points), points.shape[1] + k))
    table[:, :-k], table[:, -k:] = points, given
    return table


def _common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(
            f"the points and covariates have {' and '.join(map(str, shapes))} rows. `given` must "
            "be one row, or one for each point."
        ) from None


def labels_of(table: Any) -> list[Any]:
    """Return the labels of the columns of a frame, an Arrow table, a mapping or a record array."""
    if isinstance(table, np.ndarray):
        return list(table.dtype.names or ())
    if isinstance(table, Mapping) and not hasattr(table, "toarray"):  # a sparse one is a mapping
        return list(table)
    is_arrow = hasattr(type(table), "column_names")
    return list(table.column_names if is_arrow else getattr(table, "columns", ()))


def named_columns(table: Any, labels: list[Any], names: Sequence[str]) -> list[Array]:
    """Return the one column of each name, given the table's `labels`."""
    counts, places = Counter(map(str, labels)), {str(label): label for label in labels}
    for name in (name for name in names if counts[name] != 1):
        raise InputError(
            f"the table has {counts[name] or 'no'} columns named {name!r}. Give it one of each of "
            f"{listed(dict.fromkeys(names))}."
        )
    return [as_floats(table[places[name]], f"the column {name}") for name in names]


def _labels(x: Any, may_be_row: bool) -> list[Any]:
    """Return those of a table's columns, or those of the entries of one row of a frame."""
    index = getattr(x, "index", None) if may_be_row and not hasattr(x, "columns") else None
    return labels_of(x) if index is None or callable(index) else list(index)


def _by_name(x: Any, labels: list[Any], names: list[str]) -> Any:
    """Order labelled columns as the names. If the labels are others, they are read in order."""
    if not labels:
        return x
    if isinstance(x, Mapping) or set(names) <= set(map(str, labels)):
        columns = named_columns(x, labels, names)
        _common_shape(*(column.shape for column in columns))
        return np.stack(np.broadcast_arrays(*columns), axis=-1)
    folded = [str(label).casefold() for label in labels]
    for position, name in enumerate(name.casefold() for name in names):
        if name in folded and folded[position : position + 1] != [name]:
            raise InputError(
                f"the labels {labels} match the variables {names} only in part, and not in "
                "order. Rename the columns, or pass an array."
            )
    return x


def require_finite(points: Array, variables: Sequence[sp.Symbol], first_row: int = 0) -> None:
    """Refuse NaN and infinite values, by row and column."""
    if points.size <= _FEW and math.isfinite(sum(points.ravel().tolist())):
        return
    for start in range(0, len(points), _SCAN):
        finite = np.isfinite(points[start : start + _SCAN])
        if not finite.all():
            row, column = np.argwhere(~finite)[0] + (start, 0)
            raise InputError(
                f"row {first_row + row}, column {column} ({variables[column]}) is "
                f"{points[row, column]}, counting from 0. Drop or mend such rows."
            )


def require_inside(points: Array, variables: Sequence[sp.Symbol], box: Box, what: str) -> None:
    """Refuse a point that lies beyond an end of a box, by row and column."""
    for row, i in () if box.is_whole else np.argwhere(box.room(points) < 0)[:1]:
        raise InputError(
            f"row {row}, column {i} ({variables[i]}) is {points[row, i]}, counting from 0, which "
            f"is outside {what}, {box.side(i)}."
        )


def _is_lazy(table: Any) -> bool:
    return hasattr(table, "to_delayed") and hasattr(table, "rechunk")


def _lazy_table(table: Any, width: int) -> Any:
    table = table.copy().compute_chunk_sizes() if np.isnan(table.shape).any() else table
    table = table[:, np.newaxis] if table.ndim == 1 and width == 1 else table
    if table.shape[1:] != (width,):
        raise InputError(f"the table has shape {table.shape}, but (n, {width}) is needed.")
    return table.rechunk({1: -1})


class Dataset:
    """A finite table of n rows, with a column for each symbol, which is never gathered whole."""

    def __init__(self, table: Any, variables: Sequence[sp.Symbol]) -> None:
        self._is_lazy = _is_lazy(table)
        if self._is_lazy:
            self._table = _lazy_table(table, len(variables))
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
