"""Give a formula a Taylor branch around each point at which it is 0/0, for use in floats."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise

import sympy as sp

from symgeom.convexity.domain import REALS, WHOLE_SPACE, Domain, Ends
from symgeom.convexity.exact import Substitution, is_finite, value_at
from symgeom.convexity.interval import LINE, as_float
from symgeom.convexity.profiles.piecewise import Piece, cut, singular_parts
from symgeom.convexity.profiles.taylor import taylor_model
from symgeom.convexity.sizes import Unproved, if_proved, unwrapped
from symgeom.convexity.split import Split, T

_TERMS = 26
_NEGLIGIBLE = 2.0**-64


def fill_removable(split: Split, domain: Domain = WHOLE_SPACE) -> Split:
    """Return the split with `filled` profiles."""
    ridges = tuple(
        replace(r, profile=filled(r.profile, domain.range_of(r.direction, r.offset)))
        for r in split.ridges
    )
    return split if ridges == split.ridges else replace(split, ridges=ridges)


@lru_cache(maxsize=1024)
def filled(f: sp.Expr, ends: Ends = REALS) -> sp.Expr:
    """Return a function of T with a polynomial near each removable point, equal to rounding."""
    if f.free_symbols != {T} or not any(singular_parts(f, {T: LINE})):
        return f
    exact = Substitution()(f)
    pieces = if_proved(lambda: tuple(cut(exact, *REALS)))  # this also serves beside an end
    pieces = pieces or if_proved(lambda: tuple(cut(exact, *ends))) or ()
    found = (if_proved(partial(_branch, exact, *pair)) for pair in pairwise(pieces))
    branches = [branch for branch in found if branch]
    return sp.Piecewise(*branches, (f, True), evaluate=False) if branches else f


def _branch(f: sp.Expr, left: Piece, right: Piece) -> tuple[sp.Expr, sp.Basic] | None:
    place = left.stop
    if is_finite(value_at(f, place)):
        return None
    sides = [_coefficients(g, place) for g in dict.fromkeys((left.formula, right.formula))]
    room = min(float(place - left.start), float(right.stop - place)) / 2
    radius = sp.Rational(min(room, *map(_radius, sides)))
    step = T - unwrapped(place)
    before, after = (sum(unwrapped(c) * step**k for k, c in enumerate(sides[i])) for i in (0, -1))
    polynomial = before if before == after else sp.Piecewise((before, step < 0), (after, True))
    return polynomial, (step > -radius) & (step < radius)


def _coefficients(f: sp.Expr, place: sp.Expr) -> list[sp.Expr]:
    model = taylor_model(f, place, sp.S.Zero, _TERMS)
    if model.order < 0 or len(model.coefficients) < _TERMS // 2:
        raise Unproved
    return [sp.S.Zero] * model.order + model.coefficients


def _radius(coefficients: Iterable[sp.Expr]) -> float:
    """Return a distance within which the last terms are negligible beside the first that varies."""
    sizes = [(k, abs(as_float(c))) for k, c in enumerate(coefficients) if k and c != 0]
    if len(sizes) < 3:
        return 0.125
    first, size = sizes[0]
    return float(min((_NEGLIGIBLE * size / c) ** (1 / (k - first)) for k, c in sizes[-2:]))
