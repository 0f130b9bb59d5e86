"""Tell the parts of a table apart: what stands above it, its header, its body and its totals."""

import re
from collections import Counter
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Cells, Row
from symgeom.io.numerals import Column, as_text
from symgeom.numeric.blocks import Array

Indices = NDArray[np.intp]

_TOTAL = re.compile(r"\b((sub)?totals?|sum|summe|gesamt|somme)\b|^(over)?all$", re.I)
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|median|summe|gesamt|somme|all)( \(.*\))?", re.I
)
_STATISTIC = re.compile(r"count|n|std?|sd|st(d|andard)?\.? ?dev\w*|min\w*|max\w*|\d\d%", re.I)


def find_header(cells: Cells, columns: list[Column], numeric: list[int]) -> int:
    """Return the index of the header, or −1: the fullest row of text above the first numbers."""
    is_text = np.array([columns[k].is_text for k in numeric])
    counts = np.sum([columns[k].is_number for k in numeric], axis=0)
    usual = np.median(counts[counts > 0])
    first = int(np.argmax((2 * counts > usual) & (counts > is_text.sum(axis=0))))
    top = np.array([columns[k].readings["."][first : first + 50] for k in numeric])
    if _has_numbers_as_names(top) and not is_text[:, :first].all(axis=0).any():
        return first

    used = [k for k, column in enumerate(columns) if not column.is_gap[first:].all()]
    blank = np.flatnonzero(np.all([column.is_gap[:first] for column in columns], axis=0))

    def merit(i: int) -> tuple[int, ...]:
        names = [as_text(cell) for cell in cells.rows[i]]
        is_units = all(re.fullmatch(r"[(\[].*[)\]]|", names[k]) for k in numeric)
        count = 0 if is_units else len({names[k] for k in used} - {""})
        spare = sum(map(bool, names[used[-1] + 1 :]))
        # Of two full rows, the upper holds the names, unless it may be a title that was split.
        may_be_title = count <= 2 or cells.separator == " "
        return count, -spare, -counts[i], -(blank > i).sum(), i if may_be_title else -i

    above = [i for i in range(first) if 2 * is_text[:, i].sum() >= len(numeric)]
    return max(above, key=merit, default=-1)


def _has_numbers_as_names(top: Array) -> bool:
    """Whether the first of some rows, shape (m, n), alone holds years, or a run like 0, 1, 2."""
    top = top[~np.isnan(top[:, 0])]
    if len(top) < 2 or top.shape[1] < 10:
        return False
    steps = np.diff(top, axis=0)
    are_years = ((top > 1700) & (top < 2200)).all(axis=0) & steps.all(axis=0)
    is_run = (steps == steps[0]).all(axis=0) & (steps[0] > 0 if len(steps) > 1 else steps[0] == 1)
    are_names = (are_years | is_run) & (top % 1 == 0).all(axis=0)
    return bool(are_names[0] and are_names.sum() == 1)


def find_body(
    cells: Cells, values: Array, numeric: list[int], header: int, has_number: NDArray[np.bool_]
) -> tuple[Indices, dict[str, list[int]]]:
    """Return the indices of the rows of data, and the other rows, counted from 1, by reason.

    `values` holds the `numeric` columns of all rows.
    """
    body = np.flatnonzero(has_number[header + 1 :]) + header + 1
    written = [int(i) for i in np.flatnonzero(~has_number) if any(map(as_text, cells.rows[i]))]
    for i in written:
        if len(body) and body[0] < i < body[-1]:
            _refuse_second_header(cells, numeric, header, i, is_set_apart=not has_number[i - 1])
    is_total = _totals([cells.rows[i] for i in body], values[body])
    found = {
        "above the header": [i for i in range(header) if any(map(as_text, cells.rows[i]))],
        "no numbers": [i for i in written if i > header],
        "a total or summary": body[is_total].tolist(),
    }
    return body[~is_total], {why: [int(i) + 1 for i in rows] for why, rows in found.items() if rows}


def _refuse_second_header(
    cells: Cells, numeric: list[int], header: int, row: int, is_set_apart: bool
) -> None:
    """Refuse a row of other names, as the numbers below it belong to other columns."""
    names, own = ([as_text(cells.rows[i][k]).casefold() for k in numeric] for i in (row, header))
    own = own if header >= 0 else []
    are_names = len({name for name in names if name[:1].isalpha()}) > max(len(names) / 2, 1)
    if are_names and names != own and (is_set_apart or set(names) & set(own) - {""}):
        raise InputError(
            f"row {row + 1} is the header of a second table. Keep one table, with one header."
        )


def _totals(rows: list[Row], values: Array) -> NDArray[np.bool_]:
    """Return which rows sum up the others, by their labels and by their numbers."""
    if len(rows) < 4:
        return np.zeros(len(rows), bool)
    texts = {cell for cell in chain(*rows) if isinstance(cell, str) and not cell[-1:].isdigit()}
    words = set(filter(_TOTAL.search, texts))
    labels = np.array([min(words.intersection(row), default="") for row in rows], object)
    is_total, is_labelled = np.arange(len(rows)) >= _start_of_summary(rows), labels != ""
    parts = np.where((is_total | is_labelled)[:, None], 0, np.nan_to_num(values))
    with np.errstate(over="ignore", invalid="ignore"):
        # A firm may be called Total, so most of a label's rows must add up.
        _, kinds = np.unique(labels[is_labelled], return_inverse=True)
        votes = np.bincount(kinds, _add_up(values, parts, np.flatnonzero(is_labelled)))
        is_total[is_labelled] |= (2 * votes > np.bincount(kinds))[kinds]
        return is_total | _are_plain_sums(parts) | _are_plain_sums(parts[::-1])[::-1]


def _add_up(values: Array, parts: Array, at: Indices) -> NDArray[np.bool_]:
    """Whether half the numbers of each row `at` sum the group of `parts` above, below, or all."""
    sums, given = np.cumsum(parts, axis=0), np.where(values[at] == 0, np.nan, values[at])
    groups = np.diff(sums[at], axis=0, prepend=0, append=sums[-1:])
    is_rounded = np.diff(at, prepend=-1, append=len(parts))[:, None] > 2  # a sum of two or more
    slack = np.where(is_rounded, 1e-2, 1e-12)
    found = np.zeros(len(at), bool)
    for total, near in ((groups[:-1], slack[:-1]), (groups[1:], slack[1:]), (sums[-1], 1e-2)):
        agree = (np.abs(given - total) < near * np.abs(given)).sum(axis=1)
        found |= 2 * agree >= np.isfinite(given).sum(axis=1).clip(1)
    return found


def _are_plain_sums(values: Array) -> NDArray[np.bool_]:
    """Whether a row near the end has a cell that is the very sum of many above, and dwarfs them."""
    sizes = np.abs(values)
    is_sum = np.abs(np.cumsum(values, axis=0) - 2 * values) < 1e-6 * sizes
    is_sum &= (np.cumsum(sizes > 0, axis=0) > 10) & (sizes > 2 * np.sort(sizes, axis=0)[-2])
    is_sum[:-5] = False
    return np.asarray(is_sum.any(axis=1))


def _start_of_summary(rows: list[Row]) -> int:
    """Return where closing rows such as Total, or mean, std and max, start."""
    start, labels = len(rows), list[str]()
    while start > 3 and (label := _summary_label(rows[max(start - 50, 0) : start])):
        start, labels = start - 1, [*labels, label]
    return start if any(map(_SUMMARY.fullmatch, labels)) else len(rows)


def _summary_label(rows: list[Row]) -> str:
    """Return the name of a statistic in the last row, unless it is one of its column's values."""
    for k, cell in enumerate(rows[-1]):
        label = as_text(cell).rstrip(":")
        is_named = _SUMMARY.fullmatch(label) or (k == 0 and _STATISTIC.fullmatch(label))
        if is_named and all(row[k] != cell for row in rows[:-1]):
            return label
    return ""


def find_names(cells: Cells, columns: list[Column], header: int, body: Indices) -> dict[int, str]:
    """Return a distinct name for each column that has a name or holds something."""
    used = [k for k, column in enumerate(columns) if not column.is_gap[body].all()]
    if cells.separator == " ":
        _refuse_uneven_rows(cells, header, body)
    if header < 0:
        return {k: f"x{place}" for place, k in enumerate(used, 1)}
    given = [as_text(cell) for cell in cells.rows[header]]
    end = max(k for k, name in enumerate(given) if name) + 1
    beyond = [k for k in used if k >= end and columns[k].is_number[body].any()]
    if beyond and cells.separator:
        labels = [cells.rows[i][0] for i in body]
        is_index = not columns[0].is_number[body].any() or is_counting(
            columns[0].readings["."][body]
        )
        if beyond == [end] and given[0] and is_index and len(set(labels)) == len(labels):
            given = ["", *given[:-1]]  # R writes no header above its row names
        else:
            row = body[columns[beyond[0]].is_number[body].argmax()] + 1
            raise InputError(
                f"row {row} has more cells than the {end} of the header in row {header + 1}. Name "
                f"every column, and put quotes around a cell that holds {cells.separator!r}."
            )
    names = {k: name or f"column {k + 1}" for k, name in enumerate(given) if name or k in used}
    counts = Counter(names.values())
    return {
        k: f"{name} (column {k + 1})" if counts[name] > 1 else name for k, name in names.items()
    }


def _refuse_uneven_rows(cells: Cells, header: int, body: Indices) -> None:
    """Between spaces, a gap or a name of two words moves the later cells to other columns."""
    widths = np.array([len(row) - row.count(None) for row in cells.rows])
    usual = np.bincount(widths[body], minlength=1).argmax()
    uneven = [header] * int(header >= 0 and widths[header] > usual)
    for i in [*uneven, *body[widths[body] != usual]][:1]:
        raise InputError(
            f"row {i + 1} has {widths[i]} cells between spaces, but most rows have {usual}. Write "
            "NA in each gap and put quotes around text with spaces, or separate by commas."
        )


def is_counting(values: Array) -> bool:
    """Whether the values are distinct whole numbers, most of which follow one another."""
    steps = np.diff(np.sort(values))
    return bool((values % 1 == 0).all() and steps.all() and 2 * (steps == 1).sum() > len(steps))
