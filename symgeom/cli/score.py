"""Write the log-density of each row of a table under a saved model, as CSV.

    symgeom score model.json new.csv > scores.csv

Columns are matched by name, and others are ignored. The output has the columns row, as the file
counts them, and logpdf. A row that cannot be scored keeps its line, with an empty cell.
"""

import argparse
import sys
from typing import Any

from symgeom.cli import _table
from symgeom.cli._output import check_outputs, writing
from symgeom.cli._potential import add_assume_convex

_BLOCK = 100_000


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from fit --out or sg.save")
    add("table", metavar="TABLE", help="a text table, a workbook, Parquet, or - for standard input")
    add("-o", "--out", metavar="FILE", default="-", help="default: standard output")
    add_assume_convex(parser)
    _table.add_options(parser)


def run(args: argparse.Namespace) -> int:
    """Score the rows, and name on standard error those that have no score."""
    for source in (args.model, args.table):
        check_outputs(source, args.out)

    import numpy as np

    from symgeom.cli import _saved
    from symgeom.io.table_layout import ABOVE_HEADER
    from symgeom.io.tables import as_ranges, write_csv

    model, table = _saved.read(args.model, args.assume_convex), _table.read(args)
    is_in_order = not table.has_header and len(table.names) == len(model.names)
    chosen = table.select(table.names if is_in_order else model.names)
    scores = model.logpdf(chosen.values)
    rows = [chosen.rows]
    for reason, others in chosen.rows_left_out.items():
        if reason != ABOVE_HEADER:
            rows.append(np.array(others))
            print(f"symgeom: no score for {as_ranges(others)}: {reason}", file=sys.stderr)
    every = np.sort(np.concatenate(rows))

    def lines(start: int) -> Any:
        numbers = every[start : start + _BLOCK]
        at = np.searchsorted(chosen.rows, numbers).clip(max=len(scores) - 1)
        cells = np.where(chosen.rows[at] == numbers, scores[at].astype(object), "")
        return np.column_stack([numbers, cells])

    with writing(args.out) as file:
        write_csv(file, ["row", "logpdf"], map(lines, range(0, len(every), _BLOCK)))
    return 0
