"""Fit a density to a table, with or without a formula.

    symgeom fit wine.csv --out model.json --plot wine.png
    symgeom fit wine.xlsx --columns "alcohol,malic acid"
    symgeom fit trees.csv --potential "a*girth^2/2 + b*girth + c*softplus(girth - 13)"
    symgeom fit engel.csv --potential "s*foodexp^2/2 - (a + b*income)*foodexp" --given income
    symgeom fit rain.csv --potential "a*mm*log(mm) - b*mm" --support "mm > 0"
    symgeom fit iris.csv --potential "Sum(s[i]*x[i]^2/2 - b[i]*x[i], (i, 1, n))" \\
        --arrays "x[n] s[n] b[n]" --columns sepal_length,sepal_width

With no potential, the model is built from the data, and the output gives its held-out gain over a
normal and its strongest interactions. With one, the columns that it mentions are the variables,
unless they are --given, and its other names are the parameters. An array x takes the --columns
as its entries, and an array z those that are --given. Columns and rows that are left out are always
named.
"""

import argparse
import json
from typing import TYPE_CHECKING, Any

from symgeom.cli import _potential, _table
from symgeom.cli._output import check_outputs
from symgeom.errors import InputError

if TYPE_CHECKING:
    from symgeom.cli._fitting import Outcome
    from symgeom.io.tables import Table

_NEED_POTENTIAL = (
    "arrays",
    "bind",
    "given",
    "method",
    "support",
    "reference",
    "positive",
    "nonnegative",
    "assume_convex",
)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    add = parser.add_argument
    add("table", metavar="TABLE", help="a text table, a workbook, Parquet, or - for standard input")
    add("--columns", metavar="NAMES", action="append", help="default: all that can have a density")
    add("--bounds", metavar="NAME=LOW:HIGH", action="append", help="such as age=0: or 'share=0:1'")
    add("--penalty", type=float, help="the L2 weight (default: chosen; 0 with --potential)")
    add("-o", "--out", metavar="FILE", help="save the model as JSON")
    add("--plot", metavar="FILE", help="draw the data beside samples, as PNG, PDF or SVG")
    add("--json", action="store_true", help="print the results as JSON")
    _table.add_options(parser)
    add("--potential", metavar="TEXT", help="a convex formula in the columns and in parameters")
    add("--given", metavar="COLUMNS", action="append", help="fit the density given these columns")
    add("--method", choices=["g", "m", "e"], help="the metric of the scoring steps (default: g)")
    _potential.add_assumptions(parser)


def run(args: argparse.Namespace) -> int:
    """Read, fit, save, draw and report."""
    _check(args)

    from symgeom.cli import _fitting
    from symgeom.io.saved import save

    table = _table.read(args)
    outcome = (_fitting.automatic if args.potential is None else _fitting.declared)(table, args)
    # Files come first, as a reader such as `head` may end the command while it prints.
    if args.out:
        save(outcome.model, args.out)
    if args.plot:
        _draw(outcome, args.plot)
    fields, lines = _about_the_table(outcome, table)
    if args.json:
        print(json.dumps(outcome.fields | fields, indent=2))
    else:
        print(*lines, "", outcome.text, sep="\n")
    return 0


def _check(args: argparse.Namespace) -> None:
    """Refuse at once what would otherwise fail after the fit."""
    check_outputs(args.table, args.out, args.plot)
    if args.out == "-":
        raise InputError("standard output takes the report. Give --out the name of a file.")
    if args.potential is None:
        for option in filter(vars(args).get, _NEED_POTENTIAL):
            raise InputError(f"--{option.replace('_', '-')} applies only with --potential.")
    elif args.bounds:
        raise InputError("--bounds applies only without a potential, which takes --support.")
    elif args.columns and not args.arrays:
        raise InputError("a potential names its own columns. Leave out --columns.")


def _about_the_table(outcome: "Outcome", table: "Table") -> tuple[dict[str, Any], list[str]]:
    from symgeom.io.tables import as_ranges

    used, by_reason = outcome.selection, dict[str, list[str]]()
    for name, reason in outcome.columns_left_out.items():
        by_reason.setdefault(reason, []).append(name)
    left_out = [f"{', '.join(names)}: {reason}" for reason, names in by_reason.items()]
    left_out += [f"{as_ranges(rows)}: {reason}" for reason, rows in used.rows_left_out.items()]
    lines = [f"Rows:      {len(used.values):,}", f"Columns:   {', '.join(used.columns)}"]
    if not table.has_header:
        lines.append("           The table has no header, so its columns are called x1, x2, ...")
    if table.encoding:
        lines.append(f"Encoding:  {table.encoding}")
    lines += [f"{'Left out:' * (k == 0):11}{line}" for k, line in enumerate(left_out)]
    return {
        "columns": list(used.columns),
        "n_rows": len(used.values),
        "has_header": table.has_header,
        "encoding": table.encoding or "UTF-8",
        "columns_left_out": outcome.columns_left_out,
        "rows_left_out": used.rows_left_out,
    }, lines


def _draw(outcome: "Outcome", path: str) -> None:
    from matplotlib.figure import Figure

    from symgeom.plots.regression import quantile_bands
    from symgeom.plots.tables import MOST_COLUMNS, data_beside_samples

    names, data = outcome.selection.columns, outcome.selection.values
    if outcome.covariates == 1 and len(names) == 2:
        figure = Figure((6, 4.5), layout="constrained")
        quantile_bands(outcome.model, *data.T, ax=figure.subplots())
        figure.savefig(path, dpi=130)
        return
    ranked = dict.fromkeys([*outcome.notable, *names])
    shown = sorted(map(names.index, list(ranked)[:MOST_COLUMNS]))
    samples = outcome.sample(10_000)
    figure = data_beside_samples(data[:, shown], samples[:, shown], [names[k] for k in shown])
    if len(shown) < len(names):
        figure.supxlabel(f"{len(shown)} of the model's {len(names)} columns", fontsize=9)
    figure.savefig(path, dpi=130)
