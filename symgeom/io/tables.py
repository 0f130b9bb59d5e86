"""Tables as people save them: read the numbers, and name all that is left out."""

import csv
import os
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError
from symgeom.io.cells import Cells, read_cells
from symgeom.io.numerals import Column, as_text, read_column
from symgeom.io.table_layout import Indices, find_body, find_header, find_names, is_counting
from symgeom.io.totals import find_totals
from symgeom.numeric.blocks import Array

FEWEST_VALUES = 10

_NO_NAME = re.compile(r"column \d+|unnamed: [\d.]+|\.\.\.\d+|__index_level_0__|rownames", re.I)
_ROW_COUNT = re.compile(
    r"(.*[ _.])?id|.*(?-i:[a-z]I[Dd])|(row|line|case|obs)?[ _.]?(no|nr|num|number|#|n°|№)?\.?"
    r"|index|idx",
    re.I,
)
_DATE = re.compile(r"(?!.*to.date)(.*[ _.])?(date|datum)", re.I)
_CODES = [-float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 9) for part in range(5)]
_MOST_LISTED = 12

_TWO_READINGS = (
    "may have a decimal mark or a thousands separator. Name the decimal mark: --decimal . or "
    "--decimal ,"
)
_NO_NUMBER = (
    "is not a number like the others there. Correct it, count it as a gap with --missing {cell}, "
    "or fit other --columns."
)
_CODE = "may be a code for a gap. If so, give --missing {cell}, and if it is data, --keep-all."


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
    encoding : str or None
        The encoding of a text file that is not UTF-8.
    """

    names: tuple[str, ...]
    numbers: dict[str, Array]
    unusable: dict[str, str]
    rows: Indices
    skipped: dict[str, list[int]]
    has_header: bool
    encoding: str | None
    _no_density: dict[str, str]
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
        reasons = self.unusable | self._no_density
        kept = [name for name in self.names if name not in reasons]
        return kept, {name: reasons[name] for name in self.names if name in reasons}

    def select(self, names: Sequence[str]) -> Selection:
        """Return the rows that have a number in each of these columns.

        Only a gap leaves a row out. A cell that is not plainly a number raises `InputError`.
        """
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
            reason = f"a gap in {columns[gaps[i].argmax()]}"
            left_out.setdefault(reason, []).append(int(self.rows[i]))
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
    *,
    header: int | None = None,
    missing: Collection[str | float] = (),
    skip: Collection[int] = (),
    keep_all: bool = False,
) -> Table:
    """Read a text table, a workbook or a Parquet file.

    The options settle what a file leaves open, and an error says which one is needed.

    Parameters
    ----------
    path : path
        A local file, or ``-`` for standard input. It is never a pattern or a URL.
    sheet : str, optional
        The sheet of a workbook. It is needed only if several hold numbers.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only if the numbers leave it open.
    encoding : str, optional
        It is needed only for text that is not UTF-8, Windows-1252, or UTF-16 with its mark.
    header : int, optional
        The row of the names, counted from 1, or 0 if there is none.
    missing : collection of str or float
        Further cells that are gaps, such as ``"ND"`` or ``-999``.
    skip : collection of int
        Rows to leave out, counted from 1.
    keep_all : bool
        Whether every number is data, even one that looks like a total or a code for a gap.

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
    if header is not None and not 0 <= header < len(cells.rows):
        raise InputError(f"the header must be one of the rows 1 to {len(cells.rows) - 1}, or 0.")
    gaps = [as_text(word) for word in ([missing] if isinstance(missing, str) else missing)]
    columns = [read_column(c, cells.separator is None, gaps) for c in zip(*cells.rows, strict=True)]
    numeric = [k for k, c in enumerate(columns) if c.is_value.sum() > c.is_text[1:].sum()]
    if not numeric:
        raise InputError(
            f"{path} has no column of numbers. Give a workbook, a Parquet file, or text whose "
            "cells are separated by commas, semicolons, tabs, bars or spaces."
        )
    header = 1 if cells.is_headed else header
    top = find_header(cells, columns, numeric) if header is None else header - 1
    body, skipped = find_body(cells, columns, numeric, top, skip)
    marks, is_open = _decimal_marks(cells, columns, numeric, body, decimal)
    values = np.column_stack([c.readings[mark] for c, mark in zip(columns, marks, strict=True)])
    if not keep_all:
        is_total = find_totals([cells.rows[i] for i in body], values[body][:, numeric], body + 1)
        body, skipped["a total or summary"] = body[~is_total], body[is_total]
    names = find_names(cells, columns, top, body)
    numbers, unusable, no_density, doubts = {}, {}, {}, {}
    is_leading = True
    for k, name in names.items():
        column = columns[k]
        if column.is_value[body].sum() <= column.is_text[body].sum():
            unusable[name] = "empty" if column.is_gap[body].all() else "text or dates"
            is_leading = False
            continue
        own = numbers[name] = values[body, k]
        unread = body[np.isnan(own) & ~column.is_gap[body]]
        is_leading = is_leading and _counts_rows(name if top >= 0 else "#", own)
        words = [as_text(cells.rows[i][k]) for i in unread]
        reason = "row numbers" if is_leading else "dates" if _holds_dates(name, own) else ""
        if reason := reason or _why_no_density(own, words):
            no_density[name] = reason
        for rows, problem in (
            (body[column.reads_two_ways[body] & is_open[k]], _TWO_READINGS),
            (unread, _NO_NUMBER),
            (body[_is_code(own) & (not keep_all)], _CODE),
        ):
            if len(rows) and name not in doubts:
                cell = as_text(cells.rows[rows[0]][k])[:60]
                remedy = problem.format(cell=shlex.quote(cell))
                doubts[name] = f"{cell!r} in row {rows[0] + 1} of {name!r} {remedy}"
    left_out = {why: (rows + 1).tolist() for why, rows in skipped.items() if len(rows)}
    every, about = tuple(names.values()), (left_out, top >= 0, cells.encoding)
    return Table(every, numbers, unusable, body + 1, *about, no_density, doubts)


def _decimal_marks(
    cells: Cells, columns: list[Column], numeric: list[int], body: Indices, given: str | None
) -> tuple[list[str], list[bool]]:
    """Return each column's decimal mark, and whether it is too unsure for a cell such as 1.234."""
    overall = sum(columns[k].evidence(body) for k in numeric)
    thousands = {mark for k in numeric for mark in columns[k].thousands}
    thousands |= {","} if cells.separator == "," else set()
    marks, is_open = [], []
    for k, column in enumerate(columns):
        vote, twofold = column.evidence(body) or overall, body[column.reads_two_ways[body]]
        marks.append(given if given and len(twofold) else ".,"[vote < 0])
        other = ".,"[marks[-1] == "."]
        is_grouped = any(other in cells.rows[i][k] for i in twofold)
        if vote:
            # A thousands separator needs evidence: among decimal commas, 6.096 may be a typo.
            is_unsure = is_grouped and other not in thousands
        else:
            plain = column.readings["."][body[~column.reads_two_ways[body]]]
            is_unsure = is_grouped or cells.separator == ";" or bool((np.abs(plain) >= 100).any())
        is_open.append(is_unsure and not given)
    return marks, is_open


def _is_code(values: Array) -> NDArray[np.bool_]:
    """Return which values are like -999, and so far below the rest that they may mark gaps."""
    is_nines = np.isin(values, _CODES)
    rest = values[~np.isnan(values) & ~is_nines]
    if not len(rest):
        return np.zeros_like(is_nines)
    return is_nines & (values < (0 if rest.min() >= 0 else rest.min() - 2 * np.ptp(rest)))


def _counts_rows(name: str, values: Array) -> bool:
    """Whether a leading column counts rows, by its values and by its name or the lack of one."""
    if np.isnan(values).any() or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    if _NO_NAME.fullmatch(name):  # a filter leaves gaps in an index, and sampling shuffles it
        return bool(values.min() >= 0)
    is_ordered = (np.diff(values) > 0).all()
    is_count = (is_ordered and is_counting(values)) or np.ptp(values) == len(values) - 1
    return bool(is_count and _ROW_COUNT.fullmatch(name))


def _holds_dates(name: str, values: Array) -> bool:
    """Whether a column is named as dates, and holds them as serial numbers or as 20240131."""
    is_serial = (values > 1e4) & (values < 8e4)
    is_spelled = (values > 1.7e7) & (values < 2.2e7) & (values % 1e4 <= 1231) & (values % 100 <= 31)
    return bool(_DATE.fullmatch(name) and (is_serial | is_spelled | np.isnan(values)).all())


def _why_no_density(column: Array, words: list[str]) -> str:
    """`words` are the cells that are neither numbers nor gaps."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    filled, distinct = counts.sum() + len(words), len(values) + len(set(words))
    if 2 * filled < len(column):
        return f"gaps in {len(column) - filled} of {len(column)} rows"
    if distinct < FEWEST_VALUES:
        return f"only {distinct} distinct value{'s' * (distinct > 1)}"
    if 2 * counts.max(initial=0) > filled:
        return f"{values[counts.argmax()]:g} in {counts.max()} of {filled} rows"
    return ""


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
