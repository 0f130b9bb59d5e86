"""Open a text table, a workbook or a Parquet file as columns of cells."""

import csv
import io
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import InputError, require
from symgeom.io.columns import Column, ColumnReader
from symgeom.io.delimited import ENCODINGS, DelimitedText, find_encoding, has_digits
from symgeom.io.numerals import as_text

MAX_COLUMNS = 20_000

Row = Sequence[Any]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_ROWS = 2**15  # that are read at a time


@dataclass(frozen=True)
class Cells:
    """All rows of a file, blank ones included.

    `row` gives the cells of a row as they stand in the file, and `widths` how many each row has.
    `separator` is None for a workbook or Parquet, whose cells may also hold numbers and dates.
    `encoding` is None for UTF-8. `is_headed` says that the first row is known to be the header.
    """

    columns: list[Column]
    row: Callable[[int], Row]
    widths: NDArray[np.integer]
    separator: str | None = None
    encoding: str | None = None
    is_headed: bool = False

    def __len__(self) -> int:
        return len(self.widths)

    def text(self, i: int, k: int) -> str:
        """Return the text in row i of column k."""
        row = self.row(i)
        return as_text(row[k]) if k < len(row) else ""

    def texts(self, i: int) -> list[str]:
        """Return the text in row i of every column."""
        return list(map(as_text, self.row(i))) + [""] * (len(self.columns) - int(self.widths[i]))


@contextmanager
def open_cells(
    path: Path, sheet: str | None, encoding: str | None, missing: Collection[str]
) -> Iterator[Cells]:
    """Yield the cells of a file, or of standard input for the path ``-``."""
    reader = ColumnReader(missing)
    with io.BytesIO(sys.stdin.buffer.read()) if str(path) == "-" else path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read())
        if path.suffix.lower() in _WORKBOOKS:
            rows = _read_sheet(path, file, sheet)
            for k, column in enumerate(zip(*rows, strict=True)):
                reader.add_cells(k, 0, column)
            widths = np.full(len(rows), max(map(len, rows), default=0))
            yield Cells(reader.columns(len(rows)), rows.__getitem__, widths)
        elif sheet is not None:
            raise InputError(f"{path} is not a workbook, and so has no sheet {sheet!r}.")
        elif path.suffix.lower() == ".parquet" or _is_parquet(file):
            yield _read_parquet(path, file, reader)
        else:
            usual_limit = csv.field_size_limit(2**31 - 1)
            try:
                yield _read_text(path, file, encoding, reader)
            finally:
                csv.field_size_limit(usual_limit)


def _read_text(path: Path, file: BinaryIO, encoding: str | None, reader: ColumnReader) -> Cells:
    widths, n = [np.zeros(0, np.uint16)], 0
    try:
        codec = encoding or find_encoding(file)
        text = DelimitedText(file, codec)
        for cells, own in text.blocks():
            widths.append(own.clip(max=MAX_COLUMNS + 1).astype(np.uint16))
            if own.max() > MAX_COLUMNS:
                break
            reader.add_rows(n, cells, own)
            n += len(own)
    except (csv.Error, InputError) as error:
        raise InputError(f"{path} is not a readable table: {error}") from None
    except (UnicodeError, LookupError) as error:
        if encoding:
            raise InputError(f"{path} is not {encoding} text ({error}). Name another.") from None
        raise InputError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Name "
            "its encoding, as in --encoding utf-16-le, or end the name of a workbook in .xlsx."
        ) from None
    if (widths[-1] > MAX_COLUMNS).any():
        raise InputError(f"{path} is past the limit of {MAX_COLUMNS:,} columns.")
    named = encoding or ENCODINGS[codec]
    return Cells(reader.columns(n), text.row, np.concatenate(widths), text.separator, named)


def _is_parquet(file: BinaryIO) -> bool:
    if file.read(4) != b"PAR1":
        return False
    file.seek(-4, io.SEEK_END)
    return file.read() == b"PAR1"


def _read_parquet(path: Path, file: BinaryIO, reader: ColumnReader) -> Cells:
    arrow, parquet = require("pyarrow", "app"), require("pyarrow.parquet", "app")
    try:
        table = parquet.ParquetFile(file).read()
        pairs = zip(table.column_names, table.columns, strict=True)
        named = [(n, c.cast("string") if arrow.types.is_temporal(c.type) else c) for n, c in pairs]
        named.sort(key=lambda pair: pair[0] != "__index_level_0__")  # pandas puts its index last
        for k, (name, column) in enumerate(named):
            reader.add_cells(k, 0, [name])
            for start in range(0, len(column), _PARQUET_ROWS):
                _add_arrow(arrow.types, reader, k, start + 1, column.slice(start, _PARQUET_ROWS))
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a readable Parquet file ({error}). Save it again."
        ) from None

    def row(i: int) -> Row:
        return [column[int(i) - 1].as_py() if i else name for name, column in named]

    n = table.num_rows + 1 if named else 0
    return Cells(reader.columns(n), row, np.broadcast_to(len(named), n), is_headed=True)


def _add_arrow(types: Any, reader: ColumnReader, k: int, start: int, part: Any) -> None:
    part = part.combine_chunks()
    part = part.dictionary_decode() if types.is_dictionary(part.type) else part
    if types.is_floating(part.type) or types.is_integer(part.type):
        numbers, is_filled = (a.to_numpy(zero_copy_only=False) for a in (part, part.is_valid()))
        reader.add_numbers(k, start, numbers, is_filled)
    elif types.is_string(part.type) or types.is_large_string(part.type):
        coded = part.dictionary_encode(null_encoding="encode")
        reader.add_cells(k, start, coded.dictionary.to_pylist(), coded.indices.to_numpy())
    else:
        reader.add_cells(k, start, part.to_pylist())


def _read_sheet(path: Path, file: BinaryIO, sheet: str | None) -> list[Row]:
    calamine, sheets, name = require("python_calamine", "app"), {}, None
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {book.sheet_names}.")
        for name in book.sheet_names if sheet is None else [sheet]:
            sheets[name] = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
    except calamine.CalamineError as error:
        raise InputError(
            f"{path} is not a readable workbook ({error}). Save it again, or end its name in .csv "
            "if it is text."
        ) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # from Rust, with no class to import
            raise
        raise InputError(
            f"the sheet {name!r} of {path} has a cell that cannot be read ({error}), such as a "
            "date far outside the calendar. Format it as a number, or save the sheet as CSV."
        ) from None
    tables = [name for name, rows in sheets.items() if _has_numbers(rows)]
    if len(tables) > 1:
        raise InputError(f"{path} has numbers on the sheets {tables}. Choose one with --sheet.")
    return sheets[tables[0]] if tables else []


def _has_numbers(rows: list[Row]) -> bool:
    return len(list(islice(filter(has_digits, rows), 3))) == 3
