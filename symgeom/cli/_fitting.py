"""The two ways in which ``symgeom fit`` fits a table."""

import argparse
import csv
import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from symgeom.cli import _potential
from symgeom.errors import InputError, listed, require
from symgeom.gradient.model import GradientModel, IndexedModel
from symgeom.io.tables import Selection, Table, as_ranges
from symgeom.numeric.blocks import Array

if TYPE_CHECKING:
    from symgeom.estimators.densities.report import Interaction

_ONE_BOUND = re.compile(r"(.+?=[^,=]*|.+)(?:,|$)")  # a name may hold commas


@dataclass(frozen=True)
class Outcome:
    """A fitted model, its data, its results as JSON and as text, and the columns to draw first.

    The last few columns of the selection may be `covariates`.
    """

    model: Any
    selection: Selection
    columns_left_out: dict[str, str]
    fields: dict[str, Any]
    text: str
    notable: tuple[str, ...] = ()
    covariates: int = 0

    def sample(self, n: int) -> Array:
        """Return n draws in the columns of the selection. Covariates are taken from its rows."""
        if not self.covariates:
            return self.model.sample(n, 0)
        rng = np.random.default_rng(0)
        given = rng.choice(self.selection.values[:, -self.covariates :], n)
        return np.hstack([self.model.sample(n, rng, given=given), given])


def declared(table: Table, args: argparse.Namespace) -> Outcome:
    """Fit the potential to the columns that it mentions."""
    text, arrays = unicodedata.normalize("NFC", args.potential), _potential.declared_arrays(args)
    names = _potential.names_of(text, arrays, table.names)
    given = [table.find(name) for text in args.given or () for name in _split_columns(text, table)]
    variables = [name for name in table.names if name in names and name not in given]
    columns_of = {"x": variables, "z": given}
    columns_of = {name: columns for name, columns in columns_of.items() if name in arrays}
    if "x" in columns_of:
        if variables or not args.columns:
            raise InputError(
                "the array x takes the columns that --columns names. Name them there, and none in "
                "the potential unless it is --given."
            )
        variables += [table.find(n) for text in args.columns for n in _split_columns(text, table)]
    elif args.columns:
        raise InputError("--columns gives the entries of an array x, but --arrays declares none.")
    alike = {_plain(column): column for column in table.names}
    others = (name for name in names if name not in table.names and name not in arrays)
    for name in (name for name in others if _plain(name) in alike):
        raise InputError(
            f"{name!r} is not a column, but {alike[_plain(name)]!r} is. Spell it as the table "
            "does, or give the parameter another name."
        )
    if not variables:
        free = listed(name for name in table.names if name not in given) or "that are not given"
        raise InputError(f"the potential mentions none of the columns {free}.")
    selection = table.select(variables + given)
    x, z = ([n] if n in columns_of else group for n, group in (("x", variables), ("z", given)))
    model = _potential.declared_model(text, args, x, z)
    if isinstance(model, IndexedModel):
        model = model.with_columns(**columns_of)
    X, Z = np.split(selection.values, [len(variables)], axis=1)
    _require_support(model, selection)
    fit = model.fit(
        X,
        given=Z if given else None,
        method=args.method or "g",
        penalty=args.penalty or 0.0,
        assume_convex=args.assume_convex,
    )
    params = list(fit.params)
    unused = {name: "not in the potential" for name in table.names if name not in selection.columns}
    lines = [f"Variables:  {', '.join(variables)}", f"Parameters: {', '.join(params) or 'none'}"]
    lines[1:1] = [f"Given:      {', '.join(given)}"] if given else []
    fields = fit.to_dict() | {"parameters": params, "given": given}
    text = "\n".join([*lines, "", fit.summary()])
    return Outcome(fit.distribution, selection, unused, fields, text, covariates=len(given))


def _require_support(model: GradientModel, selection: Selection) -> None:
    """Refuse values outside the support by the rows of the file, which the fit does not know."""
    outside = model.box.excludes(selection.values[:, : len(model.variables)])
    for i in np.flatnonzero(outside.any(axis=0))[:1]:
        raise InputError(
            f"{selection.columns[i]} lies outside its support {model.box.side(i)} in "
            f"{as_ranges(selection.rows[outside[:, i]].tolist())}. Mend the values, widen "
            "--support, or leave such rows out with --skip."
        )


def _plain(name: str) -> str:
    """Return a name without its letter case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold()))) or name


def automatic(table: Table, args: argparse.Namespace) -> Outcome:
    """Fit a `GradientDensity`, and judge it on held-out rows."""
    from symgeom.estimators.densities.report import (
        DeterminedColumnsWarning,
        about_determined,
        held_out_folds,
        held_out_gains,
    )
    from symgeom.estimators.density import GradientDensity

    selection, left_out = _choose(table, args.columns)
    rows, names = selection.values, selection.columns
    bounds = _bounds(args.bounds or [], table, selection)
    density = GradientDensity(
        penalty="auto" if args.penalty is None else args.penalty, bounds=bounds
    )
    bar = require("tqdm", "app").tqdm(
        total=1 + len(held_out_folds(rows)), unit="fit", disable=None, leave=False
    )

    def progress(stage: str) -> None:
        bar.update(stage == "done")
        bar.set_postfix_str(stage)

    with bar, warnings.catch_warnings(action="ignore", category=DeterminedColumnsWarning):
        density.fit(rows, names=names, progress=progress)
        gains = held_out_gains(density, rows, progress)
    unusual = selection.rows[density.outliers_].tolist()
    loglik = float(density.score_samples(dict(zip(names, rows.T, strict=True))).sum())
    every = density.interactions()
    pairs, triples = ([found for found in every if len(found.columns) == k] for k in (2, 3))
    gain, error, verdict = None, None, "unknown, as too few rows are left to fit without a fifth"
    if len(gains) > 1:
        gain, error = float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(gains)))
        verdict = f"{gain:.2f} +/- {error:.2f} nats a row, on {len(gains):,} rows"
    fields = {
        "loglik": loglik,
        "held_out_gain": gain,
        "held_out_gain_stderr": error,
        "held_out_rows": len(gains),
        "unusual_rows": unusual,
        "determined_columns": density.determined_,
        "penalty": density.penalty_,
        "interactions": [vars(found) for found in every],
    }
    lines = [
        f"Log-likelihood: {loglik:.2f}, or {loglik / len(rows):.3f} a row",
        f"Held-out gain over a normal: {verdict}",
        *([f"Warning: {about_determined(density.determined_)}"] if density.determined_ else []),
        *([f"Unusual, and kept: {as_ranges(unusual)}"] if unusual else []),
        *_interaction_lines(pairs, triples, len(rows)),
    ]
    notable = tuple(name for found in triples[:1] + pairs for name in found.columns)
    return Outcome(density, selection, left_out, fields, "\n".join(lines), notable)


def _bounds(given: list[str], table: Table, used: Selection) -> dict[int, tuple[float, float]]:
    """Read texts such as ``age=0:,share=0:1``, and refuse a row that is outside."""
    bounds = {}
    for text in (part for each in given for part in _ONE_BOUND.findall(each) or [each]):
        name, _, ends = text.rpartition("=")
        try:
            low, high = (end.strip() for end in ends.split(":"))
            pair = float(low or "-inf"), float(high or "inf")
        except ValueError:
            name = ""
        if not name or not pair[0] < pair[1]:
            raise InputError(
                f"--bounds is {text!r}. Write NAME=LOW:HIGH with LOW < HIGH, as in share=0:1, "
                "and leave out an end that has no bound, as in age=0:"
            )
        if (name := table.find(name.strip())) not in used.columns:
            raise InputError(f"{name!r} has bounds, but is not fitted. Add it with --columns.")
        if (k := used.columns.index(name)) in bounds:
            raise InputError(f"{name!r} has bounds twice. Give it one pair.")
        if len(rows := used.rows[used.values[:, k].clip(*pair) != used.values[:, k]]):
            raise InputError(
                f"{name!r} is outside {ends.strip()} in {as_ranges(rows.tolist())}. Mend the "
                "values, or widen the bounds."
            )
        bounds[k] = pair
    return bounds


def _choose(table: Table, wanted: list[str] | None) -> tuple[Selection, dict[str, str]]:
    """Return the data, and the reason against each other column."""
    from symgeom.estimators.densities.table import MAX_COLUMNS, dependent_columns

    if wanted:
        names = [name for text in wanted for name in _split_columns(text, table)]
        selection = table.select(names)
        return selection, {n: "not asked for" for n in table.names if n not in selection.columns}
    names, left_out = table.continuous()
    if not names:
        reasons = listed(f"{name} ({reason})" for name, reason in left_out.items())
        raise InputError(f"no column can have a density: {reasons}. Name some with --columns.")
    if len(names) > 2 * MAX_COLUMNS:  # no need to search, as the fit will refuse it
        return table.select(names), left_out
    for k, others in dependent_columns(table.select(names).values).items():
        sources = listed(names[j] for j in others)
        left_out[names[k]] = f"a linear function of {sources}" if others else "constant"
    return table.select([name for name in names if name not in left_out]), left_out


def _split_columns(text: str, table: Table) -> list[str]:
    if text.strip() in table.names:
        return [text]
    names = next(csv.reader([" ".join(text.split())], skipinitialspace=True))
    return [name for name in names if name.strip()] or [text]


def _interaction_lines(
    pairs: list["Interaction"], triples: list["Interaction"], n: int
) -> list[str]:
    lines = ["", "Strongest two-way interactions (correlation of normal scores)"] * bool(pairs)
    lines += [f"  {found.strength:+.2f}  {' & '.join(found.columns)}" for found in pairs]
    if triples:
        noise = f"third cumulant of normal scores; sampling noise is about {n**-0.5:.2g}"
        lines += ["", f"Strongest three-way interactions ({noise})"]
    for found in triples:
        (a, b, c), (low, high) = found.columns, found.correlations or (0, 0)
        lines += [
            f"  {found.strength:+.2f}  {a} & {b} & {c}",
            f"         the first two correlate {low:+.2f} where {c} is low, {high:+.2f} where high",
        ]
    return lines
