"""Read the cells of a text table, a workbook or a Parquet file, as they stand in the file."""

import csv
import io
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from symgeom.errors import InputError, require

MAX_COLUMNS = 20_000

Row = tuple[Any, ...]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = {"utf_8": None, "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_SEPARATORS = "\t;|,"  # the comma loses a tie, as it also stands inside numbers
_LINES_TO_JUDGE = 200
_ONE_NUMBER = re.compile(r"\W*\d+(?:[.,' \u00a0\u202f]\d{3})*(?:[.,]\d*)?(?:[eE][-+]?\d+)?\W*")
_WITH_UNIT = re.compile(_ONE_NUMBER.pattern + r"[^\d\s]+")


@dataclass(frozen=True)
class Cells:
    """Rows of one length, blank ones included. An empty cell is empty text, a missing one None.

    `separator` is None for a workbook or Parquet, whose cells may also hold numbers and dates.
    `encoding` is None for UTF-8. `is_headed` says that the first row is known to be the header.
    """

    rows: list[Row]
    separator: str | None = None
    encoding: str | None = None
    is_headed: bool = False


def read_cells(path: Path, sheet: str | None, encoding: str | None) -> Cells:
    """Return the cells of a file, or of standard input for the path ``-``."""
    data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    if path.suffix.lower() in _WORKBOOKS:
        return Cells(_read_sheet(path, data, sheet))
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, and so has no sheet {sheet!r}.")
    if path.suffix.lower() == ".parquet" or data[:4] == data[-4:] == b"PAR1":
        return Cells(_read_parquet(path, data), is_headed=True)
    text, encoding = _decode(path, data, encoding)
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff").rstrip("\r\n"))
    usual_limit = csv.field_size_limit(min(max(len(text), csv.field_size_limit()), 2**31 - 1))
    try:
        separator = _find_separator([line for line in lines if line.strip()][:_LINES_TO_JUDGE])
        rows = _split(lines, separator)
    except (csv.Error, InputError) as error:
        raise InputError(f"{path} is not a readable table: {error}") from None
    finally:
        csv.field_size_limit(usual_limit)
    if (width := max(map(len, rows))) > MAX_COLUMNS:
        raise InputError(f"{path} is past the limit of {MAX_COLUMNS:,} columns.")
    return Cells([(*row, *[None] * (width - len(row))) for row in rows], separator, encoding)


def _decode(path: Path, data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Return the text, and the name of its encoding unless that is UTF-8."""
    if encoding:
        try:
            return data.decode(encoding), encoding
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{path} is not {encoding} text ({error}). Name another.") from None
    # A sample of one character turns off the guess at the language, which misreads valid UTF-8.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=1e9, cp_isolation=list(_ENCODINGS)
    ).best()
    if match is None or "\0" in str(match).rstrip("\0"):
        raise InputError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Name "
            "its encoding, as in --encoding utf-16-le, or end the name of a workbook in .xlsx."
        )
    return str(match), _ENCODINGS[match.encoding]


def _read_parquet(path: Path, data: bytes) -> list[Row]:
    arrow, parquet = require("pyarrow", "app"), require("pyarrow.parquet", "app")
    try:
        table = parquet.ParquetFile(arrow.BufferReader(data)).read()
        columns = [
            (name, *(c.cast("string") if arrow.types.is_temporal(c.type) else c).to_pylist())
            for name, c in zip(table.column_names, table.columns, strict=True)
        ]
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a readable Parquet file ({error}). Save it again."
        ) from None
    columns.sort(key=lambda column: column[0] != "__index_level_0__")  # pandas puts its index last
    return list(zip(*columns, strict=True))


def _read_sheet(path: Path, data: bytes, sheet: str | None) -> list[Row]:
    calamine, sheets, name = require("python_calamine", "app"), {}, None
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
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
    tables = [name for name, rows in sheets.items() if sum(map(_has_digits, rows)) > 2]
    if len(tables) > 1:
        raise InputError(f"{path} has numbers on the sheets {tables}. Choose one with --sheet.")
    return list(map(tuple, sheets[tables[0]])) if tables else []


def _has_digits(row: list[Any]) -> bool:
    return any(_ONE_NUMBER.fullmatch(str(cell)) for cell in row)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":  # a header is often a comment there, as numpy.savetxt writes it
        lines = [re.sub(r'^# *(?=[^\W\d]|")', "", line.strip()) for line in lines]
    # A quote that is never closed would take the rows below it into one cell.
    strict = any(line.count('"') % 2 for line in lines)
    whole = (f"{line}\n" for line in lines)
    rows: list[list[str]] = []
    reader, start = csv.reader(whole, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            if reader.line_num > start + 1 and _are_rows(lines[start : reader.line_num], separator):
                raise csv.Error(f"it takes in {reader.line_num - start} rows of numbers")
            rows.append(row)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"a quote in row {len(rows) + 1} does not close at the end of a cell ({error}). "
            "Close it, or remove it."
        ) from None
    return rows


def _are_rows(lines: list[str], separator: str) -> bool:
    """Whether lines inside one pair of quotes have numbers in the same places, as rows do.

    That happens when the quotes are ditto marks.
    """
    split = (line.split(separator) for line in lines if line.strip())
    shapes = [[bool(_ONE_NUMBER.fullmatch(cell)) for cell in cells] for cells in split]
    return len(set(map(len, shapes))) == 1 and any(map(all, zip(*shapes, strict=True)))


def _find_separator(lines: list[str]) -> str:
    """Return the separator that leaves the most digits in cells of one number.

    `csv.Sniffer` looks for even rows instead, and so takes decimal commas for separators.
    """

    def merit(separator: str) -> int:
        cells = (cell for row in csv.reader(lines, delimiter=separator) for cell in row)
        return sum(map(str.isdigit, "".join(filter(_ONE_NUMBER.fullmatch, cells))))

    found = [s for s in _SEPARATORS if 3 * sum(s in line for line in lines) > len(lines)]
    words = [line.split() for line in lines]
    with_comma = [word for row in words for word in row if "," in word]
    are_marks = all(_ONE_NUMBER.fullmatch(w) and w.strip(",") == w for w in with_comma)
    if found and not (found == [","] and are_marks):
        return max(found, key=merit)
    several = [line for line in lines if not _ONE_NUMBER.fullmatch(line)]
    has_units = several and len(words[0]) == 1 and all(map(_WITH_UNIT.fullmatch, several[1:]))
    if not has_units and sum(_has_digits(s.split()) for s in several) > min(2, len(lines) // 2):
        return " "
    if found and "," in lines[0] and several:
        return ","
    is_even = len(set(map(len, words))) == 1 and len(lines) > 1
    if (found and "," in lines[0]) or (is_even and all(re.search(r"\d \d", s) for s in lines[1:])):
        raise InputError(
            f"{lines[-1]!r} may be one number or several. For one, start with a header of one "
            "word. For several, give a header, and separate all cells by commas."
        )
    return "\t"  # one column
