"""Formulas as functions of arrays, also where the back end lacks one of their functions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

import numpy as np
import sympy as sp

from symgeom import codegen
from symgeom.algebra.functions.nodes import Primitive
from symgeom.codegen.ranges import in_range
from symgeom.codegen.runner import Runner, runner_for
from symgeom.errors import InputError
from symgeom.integrals.partials import NumericDerivative, numeric_derivatives
from symgeom.numeric.blocks import Array


def compiled(
    outputs: Iterable[sp.Expr], symbols: Sequence[sp.Symbol], wide: bool = False
) -> Callable[[Array], Array]:
    """Return a function from arrays of shape (..., len(symbols)) to (..., len(outputs)).

    A function that the back end lacks, such as ζ′, comes from `evalf`. With `wide`, values that
    are not finite are computed again through logarithms, as a part may have overflowed.
    """
    entries, names = named_calls(outputs)
    kernel = codegen.compile(list(entries), [*symbols, *names.values()], guard=False)
    used = [[i for i, s in enumerate(symbols) if call.has(s)] for call in names]

    @cache
    def by_logs() -> Runner:
        program, stable = kernel.declared.stable
        return runner_for(program, in_range(stable, fewest=1), "numpy", "points")

    def evaluate(points: Array) -> Array:
        columns = [rows := points.reshape(-1, len(symbols))]
        for call, indices in zip(names, used, strict=True):
            inputs = tuple(symbols[i] for i in indices)
            found = (evaluated(call, inputs, tuple(row), 17) for row in rows[:, indices].tolist())
            columns.append(np.fromiter(found, float)[:, None])
        with np.errstate(all="ignore"):
            values = kernel(rows := np.hstack(columns) if names else rows)
            if wide and not np.isfinite(values).all():
                lost = ~np.isfinite(values).all(axis=1)
                values[lost] = by_logs().map(rows[lost], np.empty(0))
        return values.reshape(*points.shape[:-1], len(entries))

    return evaluate


def named_calls(exprs: Iterable[sp.Expr]) -> tuple[sp.Tuple, dict[sp.Expr, sp.Symbol]]:
    """Return the expressions with a symbol for each call that the back end lacks, and those."""
    entries = numeric_derivatives(sp.Tuple(*exprs))
    calls = entries.atoms(NumericDerivative) | set(filter(_is_missing, entries.atoms(sp.Function)))
    names = {call: sp.Dummy(real=True) for call in sp.ordered(calls)}
    return entries.xreplace(names), names


@lru_cache(maxsize=2**14)
def evaluated(
    call: sp.Expr, symbols: tuple[sp.Symbol, ...], values: tuple[float, ...], digits: int
) -> sp.Expr:
    """Return the value of such a call by sympy, or NaN."""
    given = {s: sp.Float(value, digits) for s, value in zip(symbols, values, strict=True)}
    value = call.xreplace(given).evalf(digits)
    return value if value.is_Number else sp.nan


@lru_cache(maxsize=256)
def _is_missing(call: sp.Expr) -> bool:
    """Say whether the back end lacks the outermost function of a call."""
    if isinstance(call, sp.Piecewise | sp.exp | sp.log | Primitive) or call.is_number:
        return False
    args = [arg if arg.is_number else sp.Dummy(real=True) for arg in call.args]
    try:
        codegen.compile(
            call.func(*args), [a for a in args if a.is_Dummy], backend="numpy", guard=False
        )
    except InputError:
        return True
    return False
