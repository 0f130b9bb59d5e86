"""Tell the parts of a table apart: what stands above it, its header, its body and notes."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Cells
from symgeom.io.numerals import Column, as_text
from symgeom.numeric.blocks import Array

Indices = NDArray[np.intp]

_FEWEST_ROWS = 10  # that show a first row of numbers to be unlike the others

ABOVE_HEADER = "above the header"


def find_header(cells: Cells, columns: list[Column], numeric: list[int]) -> int:
    """Return the index of the header, or −1: the fullest row of text above the first numbers."""
    is_text = np.array([columns[k].is_text for k in numeric])
    counts = np.sum([columns[k].is_value for k in numeric], axis=0)
    usual = np.median(counts[counts > 0])
    first = int(np.argmax((2 * counts > usual) & (counts > is_text.sum(axis=0))))
    top = np.array([np.fmin(*columns[k].readings.values())[first : first + 50] for k in numeric])
    has_names = is_text[:, :first].sum(axis=0) >= max(len(numeric) - 1, 2)  # an index has none
    if _has_numbers_as_names(top) and not has_names.any():
        if np.isfinite(top[:, 0]).sum() < 3:
            _refuse_doubtful_header(cells, columns, numeric, first, is_taken=True)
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
    header = max(above, key=merit, default=-1)
    if header < 0 and top.shape[1] >= _FEWEST_ROWS:
        _refuse_doubtful_header(cells, columns, numeric, first, is_taken=False)
    if header >= 0 and counts[header] >= is_text[:, header].sum():
        _refuse_doubtful_header(cells, columns, numeric, header, is_taken=True)
    return header


def _refuse_doubtful_header(
    cells: Cells, columns: list[Column], numeric: list[int], row: int, is_taken: bool
) -> None:
    """Refuse a header whose numbers could all be data, or a row of data in which few could be."""

    def could_be_value(column: Column) -> bool:
        values = np.fmin(*column.readings.values())
        own, rest = values[row], values[row + 1 :][column.is_number[row + 1 :]]
        if own % 1 != 0 or not len(rest):  # also an inexact one, which is NaN
            return True
        margin = np.ptp(rest) / 2
        return rest.min() - margin <= own <= rest.max() + margin and np.mean(rest % 1 == 0) > 0.05

    named = [k for k in numeric if columns[k].is_value[row]]
    could_be = [could_be_value(columns[k]) for k in named]
    if all(could_be) if is_taken else 2 * sum(could_be) < len(could_be):
        raise InputError(
            f"{as_text(cells.rows[row][named[0]])!r} in row {row + 1} may be a column's name or "
            f"its first value. Give --header {row + 1}, or --header 0 if the table has no header."
        )


def _has_numbers_as_names(top: Array) -> bool:
    """Whether the first of some rows, shape (m, n), alone holds years, or a run like 0, 1, 2."""
    top = top[~np.isnan(top[:, 0])]
    if len(top) < 2 or top.shape[1] < _FEWEST_ROWS:
        return False
    steps = np.diff(top, axis=0)
    are_years = ((top > 1700) & (top < 2200)).all(axis=0) & steps.all(axis=0)
    is_run = (steps == steps[0]).all(axis=0) & (steps[0] > 0 if len(steps) > 1 else steps[0] == 1)
    are_names = (are_years | is_run) & (top % 1 == 0).all(axis=0)
    return bool(are_names[0] and are_names.sum() == 1)


def find_body(
    cells: Cells, columns: list[Column], numeric: list[int], header: int, skip: Collection[int]
) -> tuple[Indices, dict[str, Indices]]:
    """Return the indices of the rows of data, and of the others that are not blank, by reason."""
    index = np.arange(len(cells.rows))
    is_skipped = np.isin(index + 1, list(skip)) & (index > header)
    is_body = (
        np.any([columns[k].is_value for k in numeric], axis=0) & (index > header) & ~is_skipped
    )
    others = [int(i) for i in np.flatnonzero(~is_body) if any(map(as_text, cells.rows[i]))]
    start, end = is_body.argmax(), len(index) - is_body[::-1].argmax()
    own = [as_text(cells.rows[header][k]).casefold() for k in numeric] if header >= 0 else []
    for i in (i for i in others if i > header and not is_skipped[i]):
        words = [as_text(cells.rows[i][k]).casefold() for k in numeric]
        if start < i < end:
            _refuse_second_header(words, own, i, is_set_apart=not is_body[i - 1])
        # One word in each column, such as ND, is data. Units stand above it, and notes are longer.
        is_words = all(columns[k].is_text[i] for k in numeric) and " " not in "".join(words)
        # Between rows of data, a note starts in the first cell, and a label stands beside values.
        is_labelled = start < i < end and numeric[0] > 0 and columns[0].is_text[i]
        is_words |= is_labelled and any(columns[k].is_text[i] for k in numeric)
        is_body[i] = is_words and words != own and i > start
    rest = np.array([i for i in others if not is_body[i]], np.intp)
    return np.flatnonzero(is_body), {
        ABOVE_HEADER: rest[rest < header],
        "no numbers": rest[(rest > header) & ~is_skipped[rest]],
        "skipped on request": rest[is_skipped[rest]],
    }


def _refuse_second_header(names: list[str], own: list[str], row: int, is_set_apart: bool) -> None:
    """Refuse a row of other names, as the numbers below it belong to other columns."""
    are_names = len({name for name in names if name[:1].isalpha()}) > max(len(names) / 2, 1)
    if are_names and names != own and (is_set_apart or set(names) & set(own) - {""}):
        raise InputError(
            f"row {row + 1} is the header of a second table. Keep one table, with one header."
        )


def find_names(cells: Cells, columns: list[Column], header: int, body: Indices) -> dict[int, str]:
    """Return a distinct name for each column that has a name or holds something."""
    used = [k for k, column in enumerate(columns) if not column.is_gap[body].all()]
    if cells.separator == " ":
        _refuse_uneven_rows(cells, header, body)
    if header < 0:
        return {k: f"x{place}" for place, k in enumerate(used, 1)}
    given = [as_text(cell) for cell in cells.rows[header]]
    end = max((k for k, name in enumerate(given) if name), default=-1) + 1
    beyond = [k for k in used if k >= end and columns[k].is_number[body].any()]
    if cells.separator and beyond == [end] and given[0] and _are_row_names(cells, columns, body):
        given = ["", *given[:-1]]  # R writes no header above its row names
    elif cells.separator:
        _refuse_long_rows(cells, columns, header, body, end)
    names = {k: name or f"column {k + 1}" for k, name in enumerate(given) if name or k in used}
    counts = Counter(names.values())
    return {
        k: f"{name} (column {k + 1})" if counts[name] > 1 else name for k, name in names.items()
    }


def _are_row_names(cells: Cells, columns: list[Column], body: Indices) -> bool:
    first = columns[0]
    is_index = not first.is_number[body].any() or is_counting(first.readings["."][body])
    return is_index and len({cells.rows[i][0] for i in body}) == len(body)


def _refuse_long_rows(
    cells: Cells, columns: list[Column], header: int, body: Indices, end: int
) -> None:
    """A separator inside a cell pushes a number past the last name, or into a column of text."""
    is_number = np.array([column.is_number[body] for column in columns])
    widths = np.array([len(row) - row.count(None) for row in cells.rows])
    is_long = widths[body] > max(widths[header], np.median(widths[body]))
    is_pushed = is_long & is_number[is_number.mean(axis=1) < 0.5].any(axis=0)
    for i in body[is_pushed | is_number[end:].any(axis=0)][:1]:
        raise InputError(
            f"row {i + 1} has more cells than the {end} of the header in row {header + 1}. Name "
            f"every column, and put quotes around a cell that holds {cells.separator!r}."
        )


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
