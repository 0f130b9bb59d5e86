"""Draw exact samples from a saved model, and write them as CSV.

    symgeom sample model.json -n 1000 --seed 0 > draws.csv
    symgeom sample conditional.json --given income=800
    symgeom sample conditional.json --given households.csv

A conditional model needs --given: values for all the draws, or a table with a row for each draw.
The covariates are written after the variables.
"""

import argparse
from typing import TYPE_CHECKING

from symgeom.cli._output import check_outputs, writing
from symgeom.cli._potential import add_assume_convex, given_values
from symgeom.errors import InputError

if TYPE_CHECKING:
    from symgeom.algebra.signature import Symbols
    from symgeom.numeric.blocks import Array

_BLOCK, _USUAL_ROWS = 100_000, 1000


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("model", metavar="MODEL", help="a file from fit --out or sg.save")
    parser.add_argument("-n", type=int, help=f"the number of rows (default: {_USUAL_ROWS})")
    parser.add_argument("--given", metavar="NAME=VALUE|TABLE", help="the covariates, if any")
    parser.add_argument("--seed", type=int, help="makes the draws repeatable")
    parser.add_argument("-o", "--out", metavar="FILE", default="-", help="default: standard output")
    add_assume_convex(parser)


def run(args: argparse.Namespace) -> int:
    """Write the draws, a block at a time."""
    for option, value in (("-n", args.n or 0), ("--seed", args.seed or 0)):
        if value < 0:
            raise InputError(f"{option} is {value}, but must be 0 or more.")
    for source in filter(None, (args.model, args.given)):
        check_outputs(source, args.out)

    import numpy as np

    from symgeom.cli import _saved
    from symgeom.io.tables import write_csv

    model, rng = _saved.read(args.model, args.assume_convex), np.random.default_rng(args.seed)
    given = _given(args.given, model.covariates, args.n)
    blocks = (model.sample(given[at : at + _BLOCK], rng) for at in range(0, len(given), _BLOCK))
    with writing(args.out) as file:
        write_csv(file, model.names, blocks)
    return 0


def _given(text: str | None, covariates: "Symbols", n: int | None) -> "Array":
    """Return a row of covariates for each draw."""
    import numpy as np

    from symgeom.gradient.dataset import covariates_of
    from symgeom.io.tables import as_ranges, read_table

    names, values = [z.name for z in covariates], None
    if bool(text) != bool(names):
        kind = f"is conditional on {', '.join(names)}" if names else "has no covariates"
        raise InputError(f"the model {kind}, so {'add' if names else 'leave out'} --given.")
    if text and "=" not in text:
        if n is not None:
            raise InputError("a table gives one draw for each of its rows. Leave out -n.")
        selection = (table := read_table(text)).select(names)
        if len(gaps := np.setdiff1d(table.rows, selection.rows)):
            raise InputError(f"{text} lacks a covariate in {as_ranges(gaps.tolist())}. Fill it in.")
        return covariates_of(selection.values, covariates)[0]
    if text and (unknown := (values := given_values([text], "--given")).keys() - set(names)):
        raise InputError(f"{', '.join(unknown)} is not one of the covariates, {', '.join(names)}.")
    row = covariates_of(values, covariates)[0]
    return np.broadcast_to(row, (_USUAL_ROWS if n is None else n, len(names)))
