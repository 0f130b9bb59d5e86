"""Tables as people save them: find the header and the numbers, and name all that is left out."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Cells, read_cells
from symgeom.io.numerals import Column, as_text, read_column
from symgeom.numeric.blocks import Array

FEWEST_VALUES = 10

Indices = NDArray[np.intp]

_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average|median|summe|gesamt|somme", re.I)
_LABEL = re.compile(r"|(.*[ _.])?(id|index|idx)|row|no\.?|nr\.?|#|unnamed: \d+|column \d+", re.I)
_DATE = re.compile(r"(.*[ _.])?(date|datetime|timestamp|datum)([ _.].*)?", re.I)
_MOST_LISTED = 12


@dataclass(frozen=True)
class Selection:
    """Complete rows of some columns, shape (n, m), and the file's rows that they came from.

    `rows_left_out` gives the other rows, by reason. Rows count from 1, as in a spreadsheet.
    """

    columns: tuple[str, ...]
    values: Array
    rows: Indices
    rows_left_out: dict[str, list[int]]


@dataclass(frozen=True, repr=False)
class Table:
    """The body of a table, by column name.

    Attributes
    ----------
    numbers : dict of str to ndarray of shape (n,)
        The numeric columns, with NaN where a cell holds no number.
    unusable : dict of str to str
        Why each other column has no numbers.
    rows : ndarray of shape (n,)
        The row of the file for each row of the body, counted from 1.
    skipped : dict of str to list of int
        The rows that are neither blank, header nor body, by reason.
    """

    names: tuple[str, ...]
    numbers: dict[str, Array]
    unusable: dict[str, str]
    rows: Indices
    skipped: dict[str, list[int]]
    has_header: bool
    _words: dict[str, dict[int, str]]
    _doubts: dict[str, str]

    def find(self, name: str) -> str:
        """Return the column of this name, whatever its letter case if only one fits."""
        name = _name(name)
        alike = [n for n in self.names if n.casefold() == name.casefold()]
        if name not in alike and len(alike) != 1:
            raise InputError(f"the table has no column {name!r}. It has {listed(self.names)}.")
        return name if name in alike else alike[0]

    def continuous(self) -> tuple[list[str], dict[str, str]]:
        """Return the columns that can have a density, and the reason against each of the others."""
        reasons = {
            name: self.unusable.get(name) or _why_no_density(name, self.numbers[name])
            for name in self.names
        }
        kept = [name for name, reason in reasons.items() if not reason]
        return kept, {name: reason for name, reason in reasons.items() if reason}

    def select(self, names: Sequence[str]) -> Selection:
        """Return the rows that have a number in each of these columns."""
        columns = tuple(map(self.find, names))
        for name in columns:
            if name in self.unusable:
                raise InputError(f"the column {name!r} is not numeric: {self.unusable[name]}.")
            if name in self._doubts:
                raise InputError(self._doubts[name])
            if columns.count(name) > 1:
                raise InputError(f"the column {name!r} is named twice. Name it once.")
        values = np.column_stack([self.numbers[name] for name in columns])
        gaps, left_out = np.isnan(values), dict(self.skipped)
        for i in np.flatnonzero(incomplete := gaps.any(axis=1)):
            name, row = columns[gaps[i].argmax()], int(self.rows[i])
            word = self._words[name].get(row)
            reason = f"{word!r} in {name} is not a number" if word else f"a gap in {name}"
            left_out.setdefault(reason, []).append(row)
        if incomplete.all():
            raise InputError(
                f"no row has a number in each of {listed(columns)}. Use fewer columns."
            )
        return Selection(columns, values[~incomplete], self.rows[~incomplete], left_out)

    def __repr__(self) -> str:
        return f"Table({len(self.rows)} rows of {listed(self.names)})"


def read_table(
    path: str | os.PathLike[str],
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV or TSV file or a workbook.

    Parameters
    ----------
    path : path
        A local file, or ``-`` for standard input. It is never a pattern or a URL.
    sheet : str, optional
        The sheet of a workbook. It is needed only if several hold numbers.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only if the numbers leave it open.
    encoding : str, optional
        The encoding of a text file, by default UTF-8.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "trees.csv"
    >>> _ = path.write_text("Trees\\n\\nkind;girth\\noak;1,5\\nelm;\\nash;2,25\\n")
    >>> chosen = read_table(path).select(["girth"])
    >>> chosen.values.ravel().tolist(), chosen.rows_left_out
    ([1.5, 2.25], {'above the header': [1], 'no numbers': [5]})
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark is {decimal!r}, but must be '.' or ','.")
    cells = read_cells(Path(path), sheet, encoding)
    grid = list(zip(*cells.rows, strict=True))
    columns = [read_column(column, cells.separator is None) for column in grid]
    numeric = [k for k, c in enumerate(columns) if 2 * c.is_number.sum() > (~c.is_gap).sum()]
    if len(cells.rows) < 2:
        raise InputError(f"{path} is empty, or has one row only. A table needs rows of numbers.")
    if not numeric:
        raise InputError(
            f"{path} has no column of numbers. Give a workbook, or text whose cells are separated "
            "by commas, semicolons, tabs or bars."
        )
    header = _find_header(cells, columns, numeric)
    body, skipped = _find_body(cells, columns, numeric, header)
    names = _column_names(cells, columns, header, body)
    numbers, unusable, words, doubts = {}, {}, {}, {}
    overall = sum(columns[k].evidence(header + 1) for k in numeric)
    for k, name in names.items():
        column = columns[k]
        if reason := _why_not_numeric(column, body):
            unusable[name] = reason
            continue
        two_ways = body[np.abs(column.readings["."][body] - column.readings[","][body]) > 0]
        # One mistyped cell must not decide how a whole column is read.
        votes = (column.evidence(header + 1), overall)
        evidence = next((vote for vote in votes if 20 * abs(vote) > len(two_ways)), 0)
        mark = decimal or ("," if evidence < 0 else ".")
        numbers[name] = column.readings[mark][body]
        unread = body[np.isnan(numbers[name]) & ~column.is_gap[body]]
        words[name] = {int(i) + 1: as_text(grid[k][i])[:30] for i in unread[:_MOST_LISTED]}
        words[name] |= dict.fromkeys((unread[_MOST_LISTED:] + 1).tolist(), "…")
        unclear = (i for i in two_ways if cells.separator == ";" or "," in grid[k][i])
        if not (decimal or evidence) and (i := next(unclear, None)) is not None:
            doubts[name] = (
                f"{as_text(grid[k][i])!r} in row {i + 1} of {name!r} may have a decimal mark or a "
                "thousands separator. Name the decimal mark: --decimal . or --decimal ,"
            )
    every = tuple(names.values())
    return Table(every, numbers, unusable, body + 1, skipped, header >= 0, words, doubts)


def _find_header(cells: Cells, columns: list[Column], numeric: list[int]) -> int:
    """Return the index of the header, or −1: the fullest row of text above the first numbers."""
    is_number = np.array([columns[k].is_number for k in numeric])
    is_text = ~is_number & ~np.array([columns[k].is_gap for k in numeric])
    counts = is_number.sum(axis=0)
    usual = np.median(counts[counts > 0])
    first = int(np.argmax((2 * counts > usual) & (counts > is_text.sum(axis=0))))
    steps = np.diff([columns[k].readings["."][first : first + 50] for k in numeric], axis=0)
    if len(steps) and steps.shape[1] > 9:
        is_run = (steps == steps[0]).all(axis=0) & (steps[0] >= 1) & (steps[0] % 1 == 0)
        if is_run[0] and is_run.sum() == 1 and not is_text[:, :first].all(axis=0).any():
            return first  # years, or the 0, 1, 2 of an unnamed DataFrame

    used = [k for k, column in enumerate(columns) if not column.is_gap[first:].all()]
    blank = np.flatnonzero(np.all([column.is_gap[:first] for column in columns], axis=0))

    def merit(i: int) -> tuple[int, ...]:
        names = [as_text(cell) for cell in cells.rows[i]]
        is_units = all(re.fullmatch(r"[(\[].*[)\]]|", names[k]) for k in numeric)
        count = 0 if is_units else len({names[k] for k in used} - {""})
        spare = sum(map(bool, names[used[-1] + 1 :]))
        # Of two full rows, the upper holds the names. Two cells may be a title with a comma.
        return count, -spare, -(blank > i).sum(), -i if count > 2 else i

    above = [i for i in range(first) if 2 * is_text[:, i].sum() >= len(numeric)]
    return max(above, key=merit, default=-1)


def _find_body(
    cells: Cells, columns: list[Column], numeric: list[int], header: int
) -> tuple[Indices, dict[str, list[int]]]:
    filled = ~np.all([column.is_gap for column in columns], axis=0)
    has_number = np.any([columns[k].is_number for k in numeric], axis=0)
    below = np.arange(len(filled)) > header
    written = np.array([any(map(as_text, row)) for row in cells.rows[: max(header, 0)]], bool)
    empty = [i for i in np.flatnonzero(below & ~has_number) if any(map(as_text, cells.rows[i]))]
    body = np.flatnonzero(below & filled & has_number)
    totals: list[int] = []
    while len(body) > 3 and _is_summary(cells, [columns[k] for k in numeric], body):
        totals, body = [body[-1], *totals], body[:-1]
    found: dict[str, Any] = {
        "above the header": np.flatnonzero(written),
        "no numbers": empty,
        "a total": totals,
    }
    return body, {why: [int(i) + 1 for i in rows] for why, rows in found.items() if len(rows)}


def _is_summary(cells: Cells, columns: list[Column], body: Indices) -> bool:
    """Whether the last row is labelled as a total, or holds the sums of the rows above it."""
    for k, cell in enumerate(cells.rows[body[-1]]):
        if _SUMMARY.fullmatch(as_text(cell).rstrip(":")):
            return all(cells.rows[i][k] != cell for i in body[-50:-1])
    filled = [column for column in columns if column.is_number[body[-1]]]
    return len(body) > 10 and all(
        any(
            abs(values[body[-1]] - np.nansum(values[body[:-1]])) < 1e-6 * abs(values[body[-1]])
            and abs(values[body[-1]]) > 2 * np.nan_to_num(np.abs(values[body[:-1]])).max()
            for values in column.readings.values()
        )
        for column in filled
    )


def _column_names(
    cells: Cells, columns: list[Column], header: int, body: Indices
) -> dict[int, str]:
    """Return a distinct name for each column that has a name or holds something."""
    used = [k for k, column in enumerate(columns) if not column.is_gap[body].all()]
    if header < 0:
        return {k: f"x{place}" for place, k in enumerate(used, 1)}
    given = [_name(as_text(cell)) for cell in cells.rows[header]]
    end = max(k for k, name in enumerate(given) if name) + 1
    beyond = [k for k in used if k >= end and columns[k].is_number[body].any()]
    if beyond and cells.separator:
        labels = [cells.rows[i][0] for i in body]
        is_index = not columns[0].is_number[body].any() or _counts(columns[0].readings["."][body])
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


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _why_not_numeric(column: Column, body: Indices) -> str:
    if column.is_gap[body].all():
        return "empty"
    if 2 * column.is_number[body].sum() <= (~column.is_gap[body]).sum():
        return "text or dates"
    return f"mixed units, {listed(sorted(column.units))}" if len(column.units) > 1 else ""


def _counts(values: Array) -> bool:
    """Whether the values are whole numbers that mostly rise, or mostly fall, by one."""
    steps = np.diff(np.sort(values))
    return bool((values % 1 == 0).all() and steps.all() and 2 * (steps == 1).sum() > len(steps))


def _why_no_density(name: str, column: Array) -> str:
    values = column[~np.isnan(column)]
    distinct, counts = np.unique(values, return_counts=True)
    if 2 * len(values) < len(column):
        return f"gaps in {len(column) - len(values)} of {len(column)} rows"
    if len(distinct) < FEWEST_VALUES:
        return f"only {len(distinct)} distinct value{'s' * (len(distinct) > 1)}"
    if 2 * counts.max() > len(values):
        return f"{distinct[counts.argmax()]:g} in {counts.max()} of {len(values)} rows"
    steps = np.diff(values)
    is_ordered = (steps > 0).all() or (steps < 0).all()
    is_dense = np.ptp(values) == len(values) - 1
    if (_counts(values) and (is_ordered or is_dense)) or np.allclose(steps, steps[0], 1e-9, 0):
        return "row numbers"
    is_whole = (values % 1 == 0).all()
    if _DATE.fullmatch(name) and values.min() > 1e4 and (is_whole or values.max() < 8e4):
        return "dates"  # as a spreadsheet's serial numbers, as 20240131, or as Unix time
    return "identifiers" if _LABEL.fullmatch(name) and is_whole else ""


def listed(items: Iterable[object]) -> str:
    """Join the first items with commas, and count the others."""
    words = list(map(str, items))
    more = len(words) - _MOST_LISTED
    return ", ".join(words[:_MOST_LISTED]) + f" and {more} more" * (more > 0)


def as_ranges(rows: Sequence[int]) -> str:
    """Return increasing row numbers as text such as ``row 3`` or ``rows 3, 7-9``."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(rows), lambda p: p[1] - p[0]))
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)
    return f"row{'s' * (len(rows) > 1)} {listed(spans)}"


def write_csv(file: TextIO, names: Sequence[str], blocks: Iterable[Array]) -> None:
    """Write blocks of rows with all their digits. No name becomes a spreadsheet's formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow("'" * name.lstrip().startswith(tuple("=+-@")) + name for name in names)
    for block in blocks:
        writer.writerows(block.tolist())
