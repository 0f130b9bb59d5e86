"""Tell the parts of a table apart: what stands above it, its header, its body and notes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Cells
from symgeom.io.columns import Column
from symgeom.io.numerals import FILLED, INEXACT, NUMBER, OPEN_COMMA, OPEN_POINT, TEXT
from symgeom.numeric.blocks import Array, Indices, Mask

_FEWEST_ROWS = 10  # that show a first row of numbers to be unlike the others

ABOVE_HEADER = "above the header"


def count_in_rows(cells: Cells, columns: Iterable[int], bits: int) -> NDArray[np.integer]:
    """Return how many cells of these columns have one of the bits, in each row."""
    counts = np.zeros(len(cells), np.min_scalar_type(-2 * len(cells.columns) - 1))  # may be doubled
    for k in columns:
        counts += cells.columns[k].has(bits)
    return counts


def find_numeric(cells: Cells) -> list[int]:
    """Return the columns with more numbers than text. The first row may be the header."""
    counts = ((c.is_value, c.is_text[1:]) for c in cells.columns)
    return [k for k, (a, b) in enumerate(counts) if np.count_nonzero(a) > np.count_nonzero(b)]


def find_header(cells: Cells, numeric: list[int]) -> int:
    """Return the index of the header, or −1: the fullest row of text above the first numbers."""
    columns = cells.columns
    counts, texts = (count_in_rows(cells, numeric, bits) for bits in (NUMBER | INEXACT, TEXT))
    usual = np.median(counts[counts > 0], overwrite_input=True)
    first = int(np.argmax((counts > usual / 2) & (counts > texts)))
    top = np.array([columns[k].least_reading(slice(first, first + 50)) for k in numeric])
    has_names = texts[:first] >= max(len(numeric) - 1, 2)  # an index has none
    if _has_numbers_as_names(top) and not has_names.any():
        if np.isfinite(top[:, 0]).sum() < 3:
            _refuse_doubtful_header(cells, numeric, first, is_taken=True)
        return first

    used = [k for k, column in enumerate(columns) if not column.is_gap[first:].all()]
    filled = count_in_rows(cells, range(len(columns)), NUMBER | INEXACT | TEXT)
    blank = np.flatnonzero(filled[:first] == 0)

    def merit(i: int) -> tuple[int, ...]:
        names = cells.texts(i)
        is_units = all(re.fullmatch(r"[(\[].*[)\]]|", names[k]) for k in numeric)
        count = 0 if is_units else len({names[k] for k in used} - {""})
        spare = sum(map(bool, names[used[-1] + 1 :]))
        # Of two full rows, the upper holds the names, unless it may be a title that was split.
        may_be_title = count <= 2 or cells.separator == " "
        return count, -spare, -counts[i], -(blank > i).sum(), i if may_be_title else -i

    header = max(np.flatnonzero(2 * texts[:first] >= len(numeric)).tolist(), key=merit, default=-1)
    if header < 0 and top.shape[1] >= _FEWEST_ROWS:
        _refuse_doubtful_header(cells, numeric, first, is_taken=False)
    if header >= 0 and counts[header] >= texts[header]:
        _refuse_doubtful_header(cells, numeric, header, is_taken=True)
    return header


def _refuse_doubtful_header(cells: Cells, numeric: list[int], row: int, is_taken: bool) -> None:
    """Refuse a header whose numbers could all be data, or a row of data in which few could be."""

    def could_be_value(column: Column) -> bool:
        own, count = column.least_reading(slice(row, row + 1))[0], column.is_number[row + 1 :].sum()
        if own % 1 != 0 or not count:  # also an inexact one, which is NaN
            return True
        rest = column.least_reading(slice(row + 1, None))
        low, high = np.nanmin(rest), np.nanmax(rest)
        margin = (high - low) / 2
        return low - margin <= own <= high + margin and is_whole(rest).sum() / count > 0.05

    named = [k for k in numeric if cells.columns[k].is_value[row]]
    could_be = [could_be_value(cells.columns[k]) for k in named]
    if all(could_be) if is_taken else 2 * sum(could_be) < len(could_be):
        raise InputError(
            f"{cells.text(row, named[0])!r} in row {row + 1} may be a column's name or "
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
    cells: Cells, numeric: list[int], header: int, skip: Collection[int]
) -> tuple[Mask, dict[str, Indices]]:
    """Return which rows are data, and the indices of the others that are not blank, by reason."""
    is_skipped = np.zeros(len(cells), bool)
    is_skipped[[int(row) - 1 for row in skip if header + 1 < row <= len(cells)]] = True
    is_free = ~is_skipped
    is_free[: header + 1] = False
    is_body = is_free & (count_in_rows(cells, numeric, NUMBER | INEXACT) > 0)
    is_filled = count_in_rows(cells, range(len(cells.columns)), FILLED) > 0
    texts, has_label = count_in_rows(cells, numeric, TEXT), cells.columns[0].is_text

    def words_in(i: int) -> list[str]:
        words = cells.texts(i)
        return [words[k].casefold() for k in numeric]

    start, end = is_body.argmax(), len(cells) - is_body[::-1].argmax()
    own = words_in(header) if header >= 0 else []
    for i in np.flatnonzero(is_free & is_filled & ~is_body & (texts > 0)).tolist():
        words = words_in(i)
        if start < i < end:
            _refuse_second_header(words, own, i, is_set_apart=not is_body[i - 1])
        # One word in each column, such as ND, is data. Units stand above it, and notes are longer.
        is_words = texts[i] == len(numeric) and " " not in "".join(words)
        # Between rows of data, a note starts in the first cell, and a label stands beside values.
        is_labelled = start < i < end and numeric[0] > 0 and has_label[i]
        is_body[i] = (is_words or is_labelled) and words != own and i > start
    rest = np.flatnonzero(is_filled & ~is_body)
    return is_body, {
        ABOVE_HEADER: rest[rest < header],
        "no numbers": rest[is_free[rest]],
        "skipped on request": rest[is_skipped[rest]],
    }


def _refuse_second_header(names: list[str], own: list[str], row: int, is_set_apart: bool) -> None:
    """Refuse a row of other names, as the numbers below it belong to other columns."""
    are_names = len({name for name in names if name[:1].isalpha()}) > max(len(names) / 2, 1)
    if are_names and names != own and (is_set_apart or set(names) & set(own) - {""}):
        raise InputError(
            f"row {row + 1} is the header of a second table. Keep one table, with one header."
        )


def find_names(cells: Cells, header: int, body: Mask, first: Array | None) -> dict[int, str]:
    """Return a distinct name for each column that has a name or holds something.

    `first` holds the numbers of the first column, if it has any.
    """
    used = {k: column for k, column in enumerate(cells.columns) if (body & ~column.is_gap).any()}
    if cells.separator == " ":
        _refuse_uneven_rows(cells, header, body)
    if header < 0:
        return {k: f"x{place}" for place, k in enumerate(used, 1)}
    given = cells.texts(header)
    end = max((k for k, name in enumerate(given) if name), default=-1) + 1
    beyond = [k for k, column in used.items() if k >= end and (body & column.is_number).any()]
    if cells.separator and beyond == [end] and given[0] and _are_row_names(cells, body, first):
        given = ["", *given[:-1]]  # R writes no header above its row names
    elif cells.separator and body.any():
        _refuse_long_rows(cells, header, body, end)
    names = {k: name or f"column {k + 1}" for k, name in enumerate(given) if name or k in used}
    counts = Counter(names.values())
    return {
        k: f"{name} (column {k + 1})" if counts[name] > 1 else name for k, name in names.items()
    }


def _are_row_names(cells: Cells, body: Mask, first: Array | None) -> bool:
    if first is not None and (body & cells.columns[0].is_number).any():
        is_bare = (cells.columns[0].kinds & (NUMBER | OPEN_POINT | OPEN_COMMA)) == NUMBER
        return bool(is_bare[body].all()) and is_counting(first[body])
    return len({cells.row(i)[0] for i in np.flatnonzero(body).tolist()}) == body.sum()


def _refuse_long_rows(cells: Cells, header: int, body: Mask, end: int) -> None:
    """A separator inside a cell pushes a number past the last name, or into a column of text."""
    is_pushed = count_in_rows(cells, range(end, len(cells.columns)), NUMBER) > 0
    if (is_long := body & (cells.widths > cells.widths[header])).any():
        is_long &= cells.widths > np.median(cells.widths[body])
        numbers = (np.count_nonzero(body & column.is_number) for column in cells.columns)
        of_text = [k for k, count in enumerate(numbers) if 2 * count < np.count_nonzero(body)]
        is_pushed |= is_long & (count_in_rows(cells, of_text, NUMBER) > 0)
    for i in np.flatnonzero(body & is_pushed)[:1]:
        raise InputError(
            f"row {i + 1} has more cells than the {end} of the header in row {header + 1}. Name "
            f"every column, and put quotes around a cell that holds {cells.separator!r}."
        )


def _refuse_uneven_rows(cells: Cells, header: int, body: Mask) -> None:
    """Between spaces, a gap or a name of two words moves the later cells to other columns."""
    widths = cells.widths
    usual = np.bincount(widths[body], minlength=1).argmax()
    uneven = [header] * int(header >= 0 and widths[header] > usual)
    for i in [*uneven, *np.flatnonzero(body & (widths != usual))[:1]][:1]:
        raise InputError(
            f"row {i + 1} has {widths[i]} cells between spaces, but most rows have {usual}. Write "
            "NA in each gap and put quotes around text with spaces, or separate by commas."
        )


def is_whole(values: Array) -> Mask:
    """Return which values are whole numbers."""
    return np.rint(values) == values


def is_counting(values: Array) -> bool:
    """Whether the values are distinct whole numbers, most of which follow one another."""
    if not is_whole(values).all():
        return False
    steps = np.diff(np.sort(values))
    return bool(steps.all() and 2 * np.count_nonzero(steps == 1) > len(steps))
