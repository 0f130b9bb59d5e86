"""Read the cells of a text table or a workbook, as they stand in the file."""

import csv
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symgeom.errors import InputError, require

MAX_COLUMNS = 20_000

Row = tuple[Any, ...]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = "\t;|,"  # the comma loses a tie, as it also stands inside numbers
_LINES_TO_JUDGE = 200
_ONE_NUMBER = re.compile(r"\W*\d+(?:[.,' \u00a0\u202f]\d{3})*(?:[.,]\d*)?(?:[eE][-+]?\d+)?\W*")


@dataclass(frozen=True)
class Cells:
    """Rows of one length, blank ones included. An empty cell is empty text, a missing one None.

    `separator` is None for a workbook, whose cells may also hold numbers and dates.
    """

    rows: list[Row]
    separator: str | None


def read_cells(path: Path, sheet: str | None, encoding: str | None) -> Cells:
    """Return the cells of a file, or of standard input for the path ``-``."""
    if path.suffix.lower() in _WORKBOOKS:
        return Cells(_read_sheet(path, sheet), None)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, and so has no sheet {sheet!r}.")
    source = sys.stdin.fileno() if str(path) == "-" else path
    try:
        with open(source, encoding=encoding or "utf-8-sig", closefd=source is path) as file:
            text = file.read()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    lines = text.rstrip("\n").split("\n")
    try:
        separator = _find_separator([line for line in lines if line.strip()][:_LINES_TO_JUDGE])
        rows = _split(lines, separator)
    except (csv.Error, InputError) as error:
        raise InputError(f"{path} is not a readable table: {error}") from None
    if (width := max(map(len, rows))) > MAX_COLUMNS:
        raise InputError(f"{path} is past the limit of {MAX_COLUMNS:,} columns.")
    return Cells([(*row, *[None] * (width - len(row))) for row in rows], separator)


def _read_sheet(path: Path, sheet: str | None) -> list[Row]:
    calamine = require("python_calamine", "app")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {book.sheet_names}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            for name in (book.sheet_names if sheet is None else [sheet])
        }
    except calamine.CalamineError as error:
        raise InputError(
            f"{path} is not a readable workbook ({error}). Save it again, or end its name in .csv "
            "if it is text."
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
    try:
        for row in csv.reader(whole, delimiter=separator, skipinitialspace=True, strict=strict):
            rows.append(row)
    except csv.Error as error:
        raise InputError(
            f"a quote in row {len(rows) + 1} does not close at the end of a cell ({error}). "
            "Close it, or remove it."
        ) from None
    return rows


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
    if sum(_has_digits(line.split()) for line in several) > min(2, len(lines) // 2):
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
