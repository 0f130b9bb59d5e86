"""Read the cells of a text table or a workbook, as they stand in the file."""

import re
import sys
import tempfile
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
    """Rows of one length, blank ones included. An empty cell is None or empty text.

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
    return _split(text.rstrip("\n\x1a").split("\n"), path)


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
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again.") from None
    tables = [name for name, rows in sheets.items() if sum(map(_has_digits, rows)) > 2]
    if len(tables) > 1:
        raise InputError(f"{path} has numbers on the sheets {tables}. Choose one with --sheet.")
    return list(map(tuple, sheets[tables[0]])) if tables else []


def _has_digits(row: list[Any]) -> bool:
    return any(_ONE_NUMBER.fullmatch(str(cell)) for cell in row)


def _split(lines: list[str], path: Path) -> Cells:
    """Cut the lines at the separator that leaves the most digits in cells of one number.

    DuckDB's own choice is the separator with the most even rows. One short row then makes it skip
    the rows above, or read the whole file as one column, with no error.
    """
    duckdb = require("duckdb", "app")
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        copy = Path(folder, "table.csv")  # DuckDB would read the user's path as a glob or a URL

        def read(some: list[str], separator: str) -> list[Row]:
            width = 2 + max(line.count(separator) for line in some)
            if width > MAX_COLUMNS:
                raise InputError(f"{path} is past the limit of {MAX_COLUMNS:,} columns.")
            # DuckDB drops empty lines, which would shift the numbers of the rows.
            copy.write_text("".join(f"{line or separator}\n" for line in some), encoding="utf-8")
            return database.read_csv(
                str(copy),
                auto_detect=False,
                header=False,
                sep=separator,
                quotechar='"',
                escapechar='"',
                columns={f"c{k}": "VARCHAR" for k in range(width)},
                null_padding=True,
                strict_mode=False,
                parallel=False,
            ).fetchall()

        def merit(separator: str) -> int:
            cells = (cell for row in read(head, separator) for cell in row if cell)
            return sum(map(str.isdigit, "".join(filter(_ONE_NUMBER.fullmatch, cells))))

        head = [line for line in lines if line.strip()][:_LINES_TO_JUDGE] or [""]
        try:
            choices = _possible_separators(head)
            separator = max(choices, key=merit) if len(choices) > 1 else choices[0]
            return Cells(read(lines, separator), separator)
        except duckdb.Error as error:
            cause = " ".join(str(error).split("Possible")[0].split())[:300]
            raise InputError(f"{path} is not a readable table: {cause}") from None


def _possible_separators(lines: list[str]) -> list[str]:
    """Return the separators that a good part of the lines hold, or else one that splits little."""
    found = [s for s in _SEPARATORS if 3 * sum(s in line for line in lines) > len(lines)]
    with_comma = (line for line in lines if "," in line)
    is_one_column = "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, with_comma))
    return found if found and not (found == [","] and is_one_column) else ["\t"]
