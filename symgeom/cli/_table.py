"""The options that settle what a table's file leaves open."""

import argparse
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symgeom.io.tables import Table


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add one option for each of `read_table`."""
    add = parser.add_argument_group("reading the table; an error says which is needed").add_argument
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--header", metavar="ROW", type=int, help="the row of the names, or 0 for none")
    add("--missing", metavar="CELL", action="append", default=[], help="a gap; may be repeated")
    add("--skip", metavar="ROWS", type=_rows, action="extend", default=[], help="such as 7,20-22")
    add("--keep-all", action="store_true", help="no number is a total, or a code for a gap")


def read(args: argparse.Namespace) -> "Table":
    """Return the table that the arguments describe."""
    from symgeom.io.tables import read_table

    options = ("sheet", "decimal", "encoding", "header", "missing", "skip", "keep_all")
    with _without_stderr():
        return read_table(args.table, **{name: getattr(args, name) for name in options})


def _rows(text: str) -> list[int]:
    spans = [re.fullmatch(r" *(\d{1,7})(?:-(\d{1,7}))? *", part) for part in text.split(",")]
    if not all(spans):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of rows such as 7,20-22")
    return [row for s in spans if s for row in range(int(s[1]), int(s[2] or s[1]) + 1)]


@contextmanager
def _without_stderr() -> Iterator[None]:
    """The workbook reader prints a Rust backtrace before it raises the error that we explain."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
