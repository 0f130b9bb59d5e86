"""Tables as people save them: read the numbers, and name all that is left out."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TextIO

import numpy as np

from symgeom.errors import InputError
from symgeom.io.cells import Cells, read_cells
from symgeom.io.numerals import Column, as_text, read_column, without_codes
from symgeom.io.outline import Indices, find_body, find_header, find_names, is_counting
from symgeom.numeric.blocks import Array

FEWEST_VALUES = 10

_LABEL = re.compile(
    r"(.*[ _.])?(id|index|idx|zip|(zip|post|postal)?code)|.*(?-i:[a-z]I[Dd])|row|no\.?|nr\.?|#"
    r"|unnamed: \d+|column \d+",
    re.I,
)
_DATE = re.compile(r"(.*[ _.])?(date|datetime|timestamp|datum)([ _.].*)?|day", re.I)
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
        name = as_text(name)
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
            if self._doubts.get(name):
                raise InputError(self._doubts[name])
            if columns.count(name) > 1:
                raise InputError(f"the column {name!r} is named twice. Name it once.")
        values = np.column_stack([self.numbers[name] for name in columns])
        gaps, left_out = np.isnan(values), dict(self.skipped)
        for i in np.flatnonzero(incomplete := gaps.any(axis=1)):
            name, row = columns[gaps[i].argmax()], int(self.rows[i])
            reason = f"a gap in {name}"
            if word := self._words[name].get(row):
                reason = f"{word!r} is not like the numbers in {name}"
                if reason not in left_out and len(left_out) >= _MOST_LISTED:
                    reason = f"other text in {name}"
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
    """Read a text table or a workbook.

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
    if len(cells.rows) < 2:
        raise InputError(f"{path} is empty, or has one row only. A table needs rows of numbers.")
    columns = [read_column(c, cells.separator is None) for c in zip(*cells.rows, strict=True)]
    numeric = [k for k, c in enumerate(columns) if c.is_number.sum() > c.is_text.sum()]
    if not numeric:
        raise InputError(
            f"{path} has no column of numbers. Give a workbook, or text whose cells are separated "
            "by commas, semicolons, tabs, bars or spaces."
        )
    header = find_header(cells, columns, numeric)
    overall = sum(columns[k].evidence(header + 1) for k in numeric)
    marks = [decimal or _decimal_mark(column, header + 1, overall) for column in columns]
    values = np.column_stack([c.readings[m or "."] for c, m in zip(columns, marks, strict=True)])
    has_number = np.any([columns[k].is_number for k in numeric], axis=0)
    body, skipped = find_body(cells, values[:, numeric], numeric, header, has_number)
    names = find_names(cells, columns, header, body)
    numbers, unusable, words, doubts = {}, {}, {}, {}
    for k, name in names.items():
        if reason := _why_not_numeric(columns[k], body):
            unusable[name] = reason
            continue
        numbers[name] = without_codes(values[body, k])
        unread = body[np.isnan(numbers[name]) & ~columns[k].is_gap[body]]
        words[name] = {int(i) + 1: as_text(cells.rows[i][k])[:30] for i in unread}
        if not marks[k]:
            doubts[name] = _doubt(cells, k, columns[k], body, name)
    every = tuple(names.values())
    return Table(every, numbers, unusable, body + 1, skipped, header >= 0, words, doubts)


def _decimal_mark(column: Column, first: int, overall: int) -> str | None:
    """Return the mark that the column needs from row `first` on, or else that the table needs."""
    # One mistyped cell must not decide how a whole column is read.
    needed = column.reads_two_ways[first:].sum() / 20
    votes = (column.evidence(first), overall)
    return next(("." if vote > 0 else "," for vote in votes if abs(vote) > needed), None)


def _doubt(cells: Cells, k: int, column: Column, body: Indices, name: str) -> str:
    """Return why a column with no known decimal mark cannot be read, if it cannot."""
    has_hundreds = (np.abs(column.readings["."][body[~column.reads_two_ways[body]]]) >= 100).any()
    for i in body[column.reads_two_ways[body]]:
        if cells.separator == ";" or has_hundreds or "," in cells.rows[i][k]:
            return (
                f"{as_text(cells.rows[i][k])!r} in row {i + 1} of {name!r} may have a decimal mark "
                "or a thousands separator. Name the decimal mark: --decimal . or --decimal ,"
            )
    return ""


def _why_not_numeric(column: Column, body: Indices) -> str:
    if column.is_gap[body].all():
        return "empty"
    if column.is_number[body].sum() <= column.is_text[body].sum():
        return "text or dates"
    signs = sorted(column.currencies)
    return f"mixed currencies, {listed(signs)}" if len(signs) > 1 else ""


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
    if (is_counting(values) and (is_ordered or is_dense)) or np.allclose(steps, steps[0], 1e-9, 0):
        return "row numbers"
    is_whole = (values % 1 == 0).all()
    if _DATE.fullmatch(name) and values.min() > 1e4 and (is_whole or values.max() < 8e4):
        return "dates"  # as a spreadsheet's serial numbers, as 20240131, or as Unix time
    if name.casefold() == "year" and is_whole:
        return "dates"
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
