"""Fit arrays with more entries than ψ can tell apart.

Of the A in xᵀAx only the symmetric part counts, and a sum over j > i reaches no other entries.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.shapes import array
from symgeom.algebra.sums import sum_normal_form
from symgeom.algebra.timelimit import attempt
from symgeom.convexity.interval import Unproved
from symgeom.errors import ConvergenceError
from symgeom.fitting.result import Fit
from symgeom.gradient.dataset import Dataset
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.fitting.driver import FitOptions, fit_model, penalty_weights
from symgeom.gradient.indexed.declaration import Declaration, shape_of
from symgeom.gradient.indexed.parts import IndexedParts
from symgeom.numeric.blocks import Array, Mask

_SECONDS = 2


def symmetric_params(declaration: Declaration) -> list[sp.IndexedBase]:
    """Return the square parameters to which a skew matrix can be added with no change to ψ."""

    def is_symmetric(A: sp.IndexedBase) -> bool:
        calls = declaration.psi.atoms(sp.Function)
        if any(set(e.indices) & call.free_symbols for call in calls for e in _entries(call, A)):
            return False  # each row acts through a function of its own, as in a network
        S = array(f"{A} skew", A.shape)
        moved = {e: e + S[e.indices] - S[e.indices[::-1]] for e in _entries(declaration.psi, A)}
        change = declaration.psi.xreplace(moved) - declaration.psi
        open_ = {size: sp.Dummy(integer=True, positive=True) for size in _ends(change)}
        return attempt(_SECONDS, lambda: sum_normal_form(_with_ends(change, open_))) == 0

    square = (p for p in declaration.params if len(s := shape_of(p)) == 2 and s[0] == s[1] > 1)
    return [A for A in square if not A.assumptions0.get("nonnegative") and is_symmetric(A)]


def _entries(psi: sp.Expr, A: sp.IndexedBase) -> list[sp.Indexed]:
    return [entry for entry in psi.atoms(sp.Indexed) if entry.base == A]


def _ends(expr: sp.Expr) -> set[sp.Integer]:
    return {last for total in expr.atoms(sp.Sum) for *_, last in total.limits if last.is_Integer}


def _with_ends(expr: sp.Expr, ends: dict[sp.Integer, sp.Dummy]) -> sp.Expr:
    """Give the sums symbolic last values, since the normal form writes short sums out."""

    def opened(body: sp.Expr, *limits: sp.Tuple) -> sp.Sum:
        return sp.Sum(body, *((i, first, ends.get(last, last)) for i, first, last in limits))

    return expr.replace(sp.Sum, opened)


def on_upper_triangles(declaration: Declaration, matrices: list[sp.IndexedBase]) -> Declaration:
    """Return the same potentials, with the entries below each diagonal taking no part."""
    psi, constants = declaration.psi, dict(declaration.constants)
    for A in matrices:
        weights = array(f"{A} weights", A.shape)
        constants[weights] = _folded(np.ones(tuple(map(int, A.shape))))
        psi = psi.xreplace({e: weights[e.indices] * e for e in _entries(psi, A)})
    return replace(declaration, psi=psi, constants=constants)


def _folded(matrix: Array) -> Array:
    """Add each entry below the diagonal to its mirror image, and leave 0 in its place."""
    return np.triu(matrix) + np.tril(matrix, -1).T


def _unreached(model: IndexedParts) -> dict[str, Mask]:
    """Return the entries that no index reaches, for each array of either sign that has some."""
    terms, at = model.certificate.terms, model.certificate.values(np.arange(len(model.params)))
    found = {}
    for A in (p for p in model.declaration.params if not p.assumptions0.get("nonnegative")):
        with suppress(Unproved):
            reached = [at.over(e, terms.ranges_in(e)).middle for e in _entries(terms.psi, A)]
            if reached and (idle := ~np.isin(at.arrays[A], np.concatenate(reached))).any():
                found[A.name] = idle
    return found


def fit_reduced(
    model: IndexedParts, upper: IndexedParts, names: list[str], rows: Dataset, options: FitOptions
) -> Fit:
    """Fit `model` as `fit_model` would, by way of the `upper` triangles of the named matrices.

    Entries that ψ does not hold stay at 0.
    """
    start, assume_convex = options.start, options.assume_convex
    signature = model.signature
    unreached = {name: idle for name, idle in _unreached(model).items() if name not in names}
    if not (names or unreached):
        return fit_model(model, rows, options)

    def filled(values: dict[str, Any], value: float) -> dict[str, Any]:
        return values | {a: np.where(idle, value, values[a]) for a, idle in unreached.items()}

    def changed(values: dict[str, Any], change: Callable[[Array], Array]) -> dict[str, Any]:
        return values | {name: change(values[name]) for name in names}

    def whole(values: dict[str, Any]) -> dict[str, Any]:
        return changed(values, lambda A: np.triu(A) + np.triu(A, 1).T)

    def mirrored(fit: Fit) -> Fit:
        return replace(
            fit,
            distribution=GradientDistribution(model, filled(whole(fit.params), 0), assume_convex),
            stderr=filled(whole(fit.stderr), np.inf),
            history=tuple(replace(step, params=whole(step.params)) for step in fit.history),
            repeated=sum(math.comb(len(fit.params[name]), 2) for name in names)
            + sum(int(idle.sum()) for idle in unreached.values()),
        )

    if start is not None:
        start = changed(signature.grouped(signature.floats(start)), lambda A: np.triu(A + A.T) / 2)
    # A penalty holds the entries that take no part at 0.
    weights = signature.grouped(penalty_weights(model, options.penalty).tolist())
    weights = filled(changed(weights, lambda A: _folded(A) + np.tri(len(A), k=-1)), 1)
    try:
        return mirrored(fit_model(upper, rows, options._replace(start=start, penalty=weights)))
    except ConvergenceError as error:
        error.attempt = error.attempt and mirrored(error.attempt)
        raise
