"""Tables as people save them: read the numbers, and name all that is left out."""

import csv
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError, listed
from symgeom.io.cells import Cells, open_cells
from symgeom.io.column_checks import decimal_marks, find_doubt, why_no_density, why_unusable
from symgeom.io.numerals import as_text
from symgeom.io.table_layout import find_body, find_header, find_names, find_numeric
from symgeom.io.totals import find_totals
from symgeom.numeric.blocks import Array, Indices, Mask

_WRITTEN_AT_ONCE = 4096  # rows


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
    skipped: dict[str, list[int]]
    has_header: bool
    encoding: str | None
    _body: Mask
    _no_density: dict[str, str]
    _doubts: dict[str, str]

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(np.r_[False, self._body])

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
        is_complete, gaps = np.ones(len(self.rows), bool), {}
        for name in columns:
            is_gap = is_complete & np.isnan(self.numbers[name])
            if is_gap.any():
                gaps[f"a gap in {name}"] = self.rows[is_gap].tolist()
                is_complete &= ~is_gap
        if not is_complete.any():
            raise InputError(
                f"no row has a number in each of {listed(columns)}. Use fewer columns."
            )
        kept = is_complete if gaps else slice(None)
        values = np.empty((np.count_nonzero(is_complete), len(columns)))
        for k, name in enumerate(columns):
            values[:, k] = self.numbers[name][kept]
        left_out = self.skipped | dict(sorted(gaps.items(), key=lambda item: item[1][0]))
        return Selection(columns, values, self.rows[kept], left_out)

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
    gaps = [as_text(word) for word in ([missing] if isinstance(missing, str) else missing)]
    with open_cells(Path(path), sheet, encoding, gaps) as cells:
        if len(cells) < 2:
            raise InputError(
                f"{path} is empty, or has one row only. A table needs rows of numbers."
            )
        if header is not None and not 0 <= header < len(cells):
            raise InputError(f"the header must be one of the rows 1 to {len(cells) - 1}, or 0.")
        if not (numeric := find_numeric(cells)):
            raise InputError(
                f"{path} has no column of numbers. Give a workbook, a Parquet file, or text whose "
                "cells are separated by commas, semicolons, tabs, bars or spaces."
            )
        header = 1 if cells.is_headed else header
        top = find_header(cells, numeric) if header is None else header - 1
        return _read_body(cells, numeric, top, decimal, skip, keep_all)


def _read_body(
    cells: Cells,
    numeric: list[int],
    header: int,
    decimal: str | None,
    skip: Collection[int],
    keep_all: bool,
) -> Table:
    """Return the table below the row of index `header`. Its numbers replace those of the cells."""
    body, skipped = find_body(cells, numeric, header, skip)
    marks, is_open = decimal_marks(cells, numeric, body, decimal)
    values = {
        k: column.reading(marks[k], in_place=True)
        for k, column in enumerate(cells.columns)
        if k in numeric or (body & column.is_value).any()
    }
    if not keep_all:
        skipped["a total or summary"] = find_totals(cells, body, [values[k] for k in numeric])
        body[skipped["a total or summary"]] = False
    names = find_names(cells, header, body, values.get(0))
    unusable = {k: why for k in names if (why := why_unusable(cells.columns[k], body))}
    numbers = {k: _compact(values[k], body) for k in names if k not in unusable}
    no_density = why_no_density(cells, header, body, names, numbers)
    doubts = {
        names[k]: find_doubt(cells, k, names[k], body, own, is_open[k], keep_all)
        for k, own in numbers.items()
    }
    return Table(
        names=tuple(names.values()),
        numbers={names[k]: own for k, own in numbers.items()},
        unusable={names[k]: why for k, why in unusable.items()},
        skipped={why: (at + 1).tolist() for why, at in skipped.items() if len(at)},
        has_header=header >= 0,
        encoding=cells.encoding,
        _body=body,
        _no_density=no_density,
        _doubts=doubts,
    )


def _compact(column: Array, rows: Mask) -> Array:
    """Return some rows of a column, in the column's own memory."""
    start, n = rows.argmax(), np.count_nonzero(rows)
    if not rows[start : start + n].all():
        column[start : start + n] = column[rows]
    return column[start : start + n]


def as_ranges(rows: Sequence[int]) -> str:
    """Return increasing row numbers as text such as ``row 3`` or ``rows 3, 7-9``."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(rows), lambda p: p[1] - p[0]))
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)
    return f"row{'s' * (len(rows) > 1)} {listed(spans)}"


def write_csv(file: TextIO, names: Sequence[str], blocks: Iterable[NDArray[Any]]) -> None:
    """Write blocks of numbers with all their digits. No name becomes a spreadsheet's formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow("'" * name.lstrip().startswith(tuple("=+-@")) + name for name in names)
    for block in blocks:
        line = ",".join(["%s"] * block.shape[1]) + "\n"
        for rows in np.split(block, range(_WRITTEN_AT_ONCE, len(block), _WRITTEN_AT_ONCE)):
            file.write(line * len(rows) % tuple(rows.ravel().tolist()))
