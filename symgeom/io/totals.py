"""Find the rows of a table that sum up the others. Their label and their numbers must agree."""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Row
from symgeom.io.numerals import as_text
from symgeom.io.table_layout import Indices
from symgeom.numeric.blocks import Array

Mask = NDArray[np.bool_]

_TOTAL = re.compile(r"\b((sub)?totals?|sum|summe|gesamt|insgesamt|somme)\b|^(over)?all$", re.I)
_MEAN = "mean|average|avg|mittelwert|moyenne"
_STATISTICS: dict[str, Callable[..., Any]] = {
    _MEAN: np.nanmean,
    r"std?|sd|st(d|andard)?\.? ?dev\w*": partial(np.nanstd, ddof=1),
    "min(imum)?": np.nanmin,
    "max(imum)?": np.nanmax,
    "median|50%": np.nanmedian,
    "25%": partial(np.nanpercentile, q=25),
    "75%": partial(np.nanpercentile, q=75),
    "count|n": lambda values, axis: np.isfinite(values).sum(axis),
}
_ROUNDING = 1e-2
_FEWEST_PARTS = 5  # of a total with no label, since a few small numbers add up by chance


def find_totals(rows: list[Row], values: Array, places: Indices) -> Mask:
    """Return which rows are labelled as a total or a closing statistic, and are one.

    `values` holds the rows' numbers, and `places` their row numbers in the file. A row that looks
    like a total by its label or by its numbers, but not by both, raises `InputError`.
    """
    is_total = np.zeros(len(rows), bool)
    if len(rows) < 3:
        return is_total
    texts = {cell for cell in chain(*rows) if isinstance(cell, str) and not cell[-1:].isdigit()}
    words = set(filter(_TOTAL.search, texts))
    marked = ((c for c in row if isinstance(c, str) and c in words) for row in rows)
    labels = np.array([min(cells, default="") for cells in marked], object)
    with np.errstate(over="ignore", invalid="ignore"):
        is_labelled = labels != ""
        is_statistic, is_doubtful = _closing_statistics(rows, values, is_labelled)
        parts = np.where(
            (is_statistic | is_doubtful | is_labelled)[:, None], 0, np.nan_to_num(values)
        )
        at = np.flatnonzero(is_labelled)
        # A firm may be called Total, so most of a label's rows must add up.
        adds_up, kinds = _add_up(values, parts, at), np.unique(labels[at], return_inverse=True)[1]
        is_usual = (2 * np.bincount(kinds, adds_up) > np.bincount(kinds))[kinds]
        is_total[at] = is_usual & adds_up
        is_doubtful[at] = is_usual & ~adds_up
        for end in (0, -1):
            is_doubtful[end] |= not is_total[end] and _may_be_total(values, parts, end, labels[end])
    for i in np.flatnonzero(is_doubtful)[:1]:
        start, row = next(filter(None, map(as_text, rows[i])))[:30], places[i]
        raise InputError(
            f"row {row}, which starts with {start!r}, may sum up other rows. Leave it out with "
            f"--skip {row}, or give --keep-all if every row is data."
        )
    return is_total | is_statistic


def _add_up(values: Array, parts: Array, at: Indices) -> Mask:
    """Whether half the numbers of each row `at` sum the group of `parts` above, below, or all."""
    sums, given = np.cumsum(parts, axis=0), np.where(values[at] == 0, np.nan, values[at])
    groups = np.diff(sums[at], axis=0, prepend=0, append=sums[-1:])
    is_rounded = np.diff(at, prepend=-1, append=len(parts))[:, None] > 2  # a sum of two or more
    slack = np.where(is_rounded, _ROUNDING, 1e-12)
    found = np.zeros(len(at), bool)
    for total, near in ((groups[:-1], slack[:-1]), (groups[1:], slack[1:]), (sums[-1], _ROUNDING)):
        agree = (np.abs(given - total) < near * np.abs(given)).sum(axis=1)
        found |= 2 * agree >= np.isfinite(given).sum(axis=1).clip(1)
    return found


def _may_be_total(values: Array, parts: Array, row: int, label: str) -> bool:
    """Whether a row is the very sum of the others, or is labelled a total and dwarfs them all."""
    known = np.isfinite(values[row]) & (values[row] != 0)
    own, rest = values[row, known], np.delete(parts[:, known], row, axis=0)
    if label:
        return bool(known.any() and (np.abs(own) > 2 * np.abs(rest).max(axis=0)).all())
    is_sum = np.isclose(own, rest.sum(axis=0), rtol=1e-6, atol=0)
    is_sum &= (np.count_nonzero(rest, axis=0) >= _FEWEST_PARTS) & (own != rest).all(axis=0)
    return bool(2 * is_sum.sum() > len(own))


def _closing_statistics(rows: list[Row], values: Array, is_total: Mask) -> tuple[Mask, Mask]:
    """Return which of the last rows are the statistic that they name, and which of them fail."""
    named, start = {}, len(rows)
    while start > 3 and ((name := _statistic(rows[start - 1])) or is_total[start - 1]):
        start -= 1
        named[start] = name
    is_statistic, is_named = np.zeros((2, len(rows)), bool)
    data = values[:start][~is_total[:start]]
    for i, name in named.items():
        known = np.isfinite(values[i]) & (np.isfinite(data).sum(axis=0) > 1)
        if name and known.any():
            own, expected = values[i, known], _STATISTICS[name](data[:, known], axis=0)
            is_named[i] = True
            is_statistic[i] = (np.abs(own - expected) <= _half_step(own)).all()
    # "Max" may be a person's name and "Average" a rating. So these rows count as statistics only if
    # one of them is the mean, to more decimals than would match by chance.
    means = [i for i, name in named.items() if name == _MEAN and is_statistic[i]]
    spread = np.nan_to_num(data).std(axis=0)
    if not any(np.nanprod(np.fmin(_half_step(values[i]) / spread, 1)) < 1e-2 for i in means):
        return np.zeros(len(rows), bool), is_statistic & bool(means and len(named) > 1)
    return is_statistic, is_named & ~is_statistic


def _statistic(row: Row) -> str:
    labels = [as_text(cell).rstrip(":") for cell in row if isinstance(cell, str)]
    found = (name for name in _STATISTICS for text in labels if re.fullmatch(name, text, re.I))
    return next(found, "")


def _half_step(values: Array) -> Array:
    """Return how far numbers may be from those that they were rounded from."""
    decimals = [len(np.format_float_positional(v).partition(".")[2]) for v in values]
    return np.maximum(0.51 * 10.0 ** -np.array(decimals), 1e-9 * np.abs(values))
