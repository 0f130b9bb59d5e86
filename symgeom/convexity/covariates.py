"""Values of the covariates at which to look for a counterexample, and shifts that they make."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symgeom.convexity.exact import Substitution, Vector, dot
from symgeom.convexity.profiles.piecewise import zeros
from symgeom.convexity.sizes import Unproved, is_small
from symgeom.convexity.split import Split, T

_SPREAD = (0, 3, -3, 100, -100)
_MOST_TRIALS = 24


def trial_values(split: Split, coefficients: list[sp.Expr]) -> list[Vector]:
    """Return rows of covariates: where a part of a coefficient vanishes, beyond, and far apart."""
    covariates = split.domain.covariates
    start = tuple(sp.Integer(bool(z.is_positive)) for z in covariates)
    is_shaping = sp.Tuple(*split.parts(), *(split.linear if split.domain.image else ())).has
    parts = [*sp.Tuple(*coefficients).atoms(sp.Add), *split.quadratic]
    rows = [start]
    for i, z in enumerate(covariates):
        line = Substitution(dict(zip(covariates, start, strict=True)) | {z: T})
        roots = []
        for part in sp.ordered({line(e) for e in parts if e.free_symbols <= set(covariates)}):
            with suppress(Unproved):
                roots += zeros(part, -sp.oo, sp.oo) if is_small(part) else []
        values = [*roots, sp.Integer(-1)]
        if is_shaping(z):
            values += [*(2 * root for root in roots), *map(sp.Integer, _SPREAD)]
        allowed = (t for t in values if t > 0 or not z.is_nonnegative)
        rows += [(*start[:i], t, *start[i + 1 :]) for t in allowed]
    return list(dict.fromkeys(rows))[:_MOST_TRIALS]


def without_shift(split: Split) -> Split:
    """Take the covariates out of the offsets, if they only translate the whole space.

    A translation changes neither convexity nor growth. With no covariate left in G, the methods
    for given values apply. The linear part is not kept up, so the ends must be dealt with first.
    """
    covariates = split.domain.covariates
    if not covariates:
        return split
    moves = [r.offset.as_independent(*covariates, as_Add=True)[1] for r in split.ridges]
    if any(moves) and not (split.domain.support or split.rest):
        W = sp.Matrix([r.direction for r in split.ridges])
        if all(entry.is_Rational for entry in W) and not any(
            sp.expand(dot(relation, moves)) for relation in W.T.nullspace()
        ):
            pairs = zip(split.ridges, moves, strict=True)
            split = replace(split, ridges=tuple(replace(r, offset=r.offset - s) for r, s in pairs))
    left = sp.Tuple(*split.parts()).free_symbols
    return replace(split, params=tuple(p for p in split.params if p in left or p not in covariates))
