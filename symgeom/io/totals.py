"""Find the rows of a table that sum up the others. Their label and their numbers must agree."""

import math
import re
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from symgeom.errors import InputError
from symgeom.io.cells import Cells, Row
from symgeom.io.numerals import LABEL, as_text, is_label
from symgeom.io.table_layout import count_in_rows
from symgeom.numeric.blocks import Array, Indices, Mask

_MEAN = "mean|average|avg|mittelwert|moyenne"
_STATISTICS: dict[str, Callable[..., Any]] = {
    _MEAN: np.nanmean,
    r"std?|sd|st(d|andard)?\.? ?dev\w*": partial(np.nanstd, ddof=1),
    "min(imum)?": np.nanmin,
    "max(imum)?": np.nanmax,
    "median|50%": np.nanmedian,
    "25%": partial(np.nanpercentile, q=25),
    "75%": partial(np.nanpercentile, q=75),
    "count|n": lambda values: np.isfinite(values).sum(),
}
_ROUNDING = 1e-2
_FEWEST_PARTS = 5  # of a total with no label, since a few small numbers add up by chance


def find_totals(cells: Cells, body: Mask, columns: list[Array]) -> Indices:
    """Return the rows of the body that are labelled as a total or closing statistic, and are one.

    `columns` holds the numbers of all rows. A row that looks like a total by its label or by its
    numbers, but not by both, raises `InputError`.
    """
    if np.count_nonzero(body) < 3:
        return np.zeros(0, np.intp)
    marked = np.flatnonzero(body & (count_in_rows(cells, range(len(cells.columns)), LABEL) > 0))
    words = (map(str.lstrip, filter(is_label, cells.row(i))) for i in marked.tolist())
    labels = np.array([min(found, default="") for found in words], object)
    at, labels = marked[labels != ""], labels[labels != ""]
    is_part = body.copy()
    is_part[at] = False
    with np.errstate(all="ignore"):
        totals, doubtful = _closing_statistics(cells, body, columns, is_part)
        is_part[totals + doubtful] = False
        sums = []
        if len(at):
            # A firm may be called Total, so most of a label's rows must add up.
            adds_up = _add_up(columns, body, is_part, at)
            kinds = np.unique(labels, return_inverse=True)[1]
            is_usual = (2 * np.bincount(kinds, adds_up) > np.bincount(kinds))[kinds]
            sums, failed = at[is_usual & adds_up].tolist(), at[is_usual & ~adds_up].tolist()
            doubtful = [i for i in doubtful if i not in at] + failed
        for end in {int(body.argmax()), len(body) - 1 - int(body[::-1].argmax())} - set(sums):
            if _may_be_total(columns, is_part, end, end in at):
                doubtful.append(end)
    if doubtful:
        start, row = next(filter(None, cells.texts(min(doubtful))))[:30], min(doubtful) + 1
        raise InputError(
            f"row {row}, which starts with {start!r}, may sum up other rows. Leave it out with "
            f"--skip {row}, or give --keep-all if every row is data."
        )
    return np.array(sorted({*totals, *sums}), np.intp)


def _add_up(columns: list[Array], body: Mask, is_part: Mask, at: Indices) -> Mask:
    """Whether half the numbers of each row `at` sum the group of parts above, below, or all."""

    def running_sums(column: Array) -> Array:
        parts = np.where(is_part & ~np.isnan(column), column, 0.0)
        return np.cumsum(parts, out=parts)[np.r_[at, -1]]

    sums = np.column_stack(list(map(running_sums, columns)))
    given = np.column_stack([column[at] for column in columns])
    given[given == 0] = np.nan
    groups = np.diff(sums, axis=0, prepend=0)
    between = np.split(body, np.c_[at, at + 1].ravel())[::2]
    is_rounded = np.array([[np.count_nonzero(rows) > 1] for rows in between])
    slack = np.where(is_rounded, _ROUNDING, 1e-12)
    found = np.zeros(len(at), bool)
    for total, near in ((groups[:-1], slack[:-1]), (groups[1:], slack[1:]), (sums[-1], _ROUNDING)):
        agree = (np.abs(given - total) < near * np.abs(given)).sum(axis=1)
        found |= 2 * agree >= np.isfinite(given).sum(axis=1).clip(1)
    return found


def _may_be_total(columns: list[Array], is_part: Mask, row: int, is_labelled: bool) -> bool:
    """Whether a row is the very sum of the others, or is labelled a total and dwarfs them all."""

    def stands_out(column: Array) -> bool:
        own, is_other = column[row], is_part & ~np.isnan(column)
        is_other[row] = False
        if is_labelled:
            return abs(own) > 2 * np.abs(column[is_other]).max(initial=0)
        if not math.isclose(own, column.sum(where=is_other), rel_tol=1e-6):
            return False
        others = column[is_other]
        return bool(np.count_nonzero(others) >= _FEWEST_PARTS) and own not in others

    votes = [stands_out(column) for column in columns if abs(column[row]) > 0]
    return any(votes) and (all(votes) if is_labelled else 2 * sum(votes) > len(votes))


def _closing_statistics(
    cells: Cells, body: Mask, columns: list[Array], is_unlabelled: Mask
) -> tuple[list[int], list[int]]:
    """Return the last rows that are the statistic that they name, and those that fail to be."""
    named, start, above = {}, len(body), np.count_nonzero(body)
    for i in compress(reversed(range(len(body))), body[::-1]):
        name = _statistic(cells.row(i))
        if above <= 3 or (not name and is_unlabelled[i]):
            break
        named[i], start, above = name, i, above - 1
    if _MEAN not in named.values():
        return [], []

    def data(column: Array) -> Array:
        return column[:start][is_unlabelled[:start]]

    values = {i: np.array([column[i] for column in columns]) for i in named}
    is_enough = np.array([np.isfinite(data(column)).sum() > 1 for column in columns])
    right, wrong = list[int](), list[int]()
    for i, name in named.items():
        known = np.isfinite(values[i]) & is_enough
        if name and known.any():
            expected = [_STATISTICS[name](data(column)) for column in compress(columns, known)]
            own = values[i][known]
            (right if (np.abs(own - expected) <= _half_step(own)).all() else wrong).append(i)
    # "Max" may be a person's name and "Average" a rating. So these rows count as statistics only if
    # one of them is the mean, to more decimals than would match by chance.
    means = [i for i in right if named[i] == _MEAN]
    spread = [np.nan_to_num(data(column), copy=False).std() for column in columns]
    if any(np.nanprod(np.fmin(_half_step(values[i]) / spread, 1)) < 1e-2 for i in means):
        return right, wrong
    return [], right if means and len(named) > 1 else []


def _statistic(row: Row) -> str:
    labels = [as_text(cell).rstrip(":") for cell in row if isinstance(cell, str)]
    found = (name for name in _STATISTICS for text in labels if re.fullmatch(name, text, re.I))
    return next(found, "")


def _half_step(values: Array) -> Array:
    """Return how far numbers may be from those that they were rounded from."""
    decimals = [len(np.format_float_positional(v).partition(".")[2]) for v in values]
    return np.maximum(0.51 * 10.0 ** -np.array(decimals), 1e-9 * np.abs(values))
