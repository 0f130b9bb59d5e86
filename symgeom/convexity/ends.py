"""Prove or refute that g sends each end of the support to the same end of the reference's.

A convex ψ has the gradient η at some point just when ψ − η·x has a minimum inside the support.
That holds for each η of the reference's box, and for no other η, if each end is of one kind:

    support   reference   what is needed
    finite    infinite    ψ is steep: gᵢ tends to ±∞
    finite    finite      gᵢ equals that end on the whole face, and is continuous up to it
    infinite  finite      gᵢ tends to that end, and no term links two such variables
    infinite  infinite    ψ is superlinear, which `region` shows for all such ends together
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.convexity.domain import Ends
from symgeom.convexity.exact import Substitution, Vector, dot, is_finite, locate, on_line, unit
from symgeom.convexity.interval import LINE, enclose, iv, sign
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.profiles.infimum import derived
from symgeom.convexity.profiles.piecewise import inside, limit, singular_parts, smooth_pieces
from symgeom.convexity.sizes import Obstacle, Unproved, cancels
from symgeom.convexity.split import Ridge, Split, T
from symgeom.convexity.terms.powers import power_limit
from symgeom.convexity.terms.radial import merge_ridges

_ROUNDING = 2.0**-50


class End(NamedTuple):
    """As variable `axis` tends to `place`, its coordinate of g must tend to `target`."""

    axis: int
    side: int
    """−1 at the lower end, and 1 at the upper."""
    place: sp.Expr
    target: sp.Expr

    @property
    def saturates(self) -> bool:
        """Whether g must level off at an infinite end."""
        return bool(self.place.is_infinite and self.target.is_finite)


def _ends_of(split: Split) -> Iterator[End]:
    """Yield the ends at which the support or the reference is finite."""
    domain = split.domain
    if domain.is_onto and (domain.support or domain.image):
        for i in range(len(split.variables)):
            for side, place, target in zip((-1, 1), domain.ends(i), domain.targets(i), strict=True):
                if place.is_finite or target.is_finite:
                    yield End(i, side, place, target)


def require_ends(split: Split, required: ParameterConditions, is_rounded: bool) -> None:
    """Add the conditions under which g is right at those ends, or raise `Obstacle`.

    This takes for granted that each merged ridge and each other term is convex up to a quadratic,
    as the bounds on G show. If ψ `is_rounded`, g may miss a finite end by the rounding of floats.
    """
    for end in _ends_of(split):
        try:
            if end.target.is_infinite:
                ridges = [r for r in merge_ridges(split.ridges) if r.axes == {end.axis}]
                required.first(*(partial(_require_steep, split, r, end, required) for r in ridges))
            elif not _vanishes([*_slopes(split, end, required), -end.target], is_rounded):
                raise Unproved
        except Unproved:
            x, place, target = split.variables[end.axis], *map(_as_typed, end[2:])
            raise Obstacle(
                f"{_slope_name(split, end)} is not shown to tend to {target} as {x} -> {place}"
            ) from None


def growth_directions(split: Split, superlinear: Iterable[Vector]) -> list[Vector]:
    """Return the directions that need no more growth: the given ones, and those of the ends."""
    ends, m = list(_ends_of(split)), len(split.variables)
    level = {end.axis for end in ends if end.saturates}
    kept = [w for w in superlinear if w.count(0) == m - 1 or all(w[i] == 0 for i in level)]
    return kept + [tuple(end.side * entry for entry in unit(end.axis, m)) for end in ends]


def without_links(split: Split) -> Split:
    """Drop the terms that link variables, once their gradient is shown to be bounded.

    If ψ is convex and the other terms have a gradient onto the whole space, then so has ψ.
    """
    x, box = split.variables, split.domain.box(split.variables)
    linking, single = sp.sift(split.ridges, lambda r: len(r.axes) > 1, binary=True)
    links = sp.Add(*(ridge.term(x) for ridge in linking), *split.rest)
    if split.domain.image or any(abs(enclose(derivative(links, y), box)).b == iv.inf for y in x):
        raise Unproved
    return replace(split, ridges=tuple(single), rest=())


def failing_end(split: Split, is_rounded: bool) -> tuple[str, str] | None:
    """Describe an end at which g is shown to have the wrong limit, and give a remedy."""
    m, domain = len(split.variables), split.domain
    for end in _ends_of(split):
        i, axis = end.axis, unit(end.axis, m)
        for within in dict.fromkeys([domain.centre(m), domain.generic_point(m)][:m]):
            point = (*within[:i], sp.S.Zero, *within[i + 1 :])
            with suppress(Unproved):
                found = _slope_at(on_line(split, point, axis), end.place, end.side, within[i])
                if _differs(found, end.target, is_rounded):
                    return _failure(split, end, found, within)
    return None


def _differs(found: sp.Expr, target: sp.Expr, is_rounded: bool) -> bool:
    if found.is_infinite or target.is_infinite:
        return bool(found != target)
    return sign(found - target) != 0 and not _vanishes([found, -target], is_rounded)


def _failure(split: Split, end: End, found: sp.Expr, point: Vector) -> tuple[str, str]:
    i, x = end.axis, split.variables
    others = locate([*x[:i], *x[i + 1 :]], [*point[:i], *point[i + 1 :]])
    value = found if found.is_infinite else f"{float(enclose(found).mid):.12g}"
    end = end._replace(place=_as_typed(end.place), target=_as_typed(end.target))
    remedy = "Scale and shift psi so that it does, or choose a reference with that end."
    if end.target.is_infinite:
        gap = end.side * (end.place - x[i])
        remedy = f"Add a term that is steep there, such as {gap * sp.log(gap)}."
        remedy += " Write the end the same way in psi and in the support." * end.place.is_Float
    return (
        f"{_slope_name(split, end)} tends to {value} as {x[i]} -> {end.place}"
        f"{f' at {others}' if len(x) > 1 else ''}, but the {'lower' if end.side < 0 else 'upper'} "
        f"end of the reference's support is {end.target}. So g is not onto that support, and there "
        "is no density."
    ), remedy


def _as_typed(end: sp.Expr) -> sp.Expr:
    """Write as a decimal the long rational that came from a float."""
    return sp.Float(repr(float(end)), "") if end.is_Rational and end.q > 10**6 else end


def _slope_name(split: Split, end: End) -> str:
    return "g" if len(split.variables) == 1 else f"dpsi/d{split.variables[end.axis]}"


def _require_steep(split: Split, ridge: Ridge, end: End, required: ParameterConditions) -> None:
    size, slope = _ridge_slope(split, ridge, end, required)
    if not slope.is_infinite:
        raise Unproved
    required.positive(end.side * sign(slope) * size)


def _slopes(split: Split, end: End, required: ParameterConditions) -> Iterator[sp.Expr]:
    """Yield the finite limit of each term's derivative."""
    i, x = end.axis, split.variables
    face = [end.place if j == i else y for j, y in enumerate(x)]
    yield split.linear[i] + dot(split.quadratic[i, :], face)
    linked = [term for term in split.rest if term.has(x[i])]
    level = {other.axis for other in _ends_of(split) if other.saturates}
    for ridge in merge_ridges(r for r in split.ridges if r.direction[i] != 0):
        axes = ridge.axes
        if len(axes) == 1 or (end.saturates and axes & level == {i}):
            size, slope = _ridge_slope(split, ridge, end, required)
            if not is_finite(slope):
                raise Unproved
            yield size * slope
        else:
            linked.append(ridge.term(x))
    for term in linked:
        if end.saturates or any(singular_parts(term, split.domain.box(x))):
            raise Unproved
        yield Substitution({x[i]: end.place})(derivative(term, x[i]))


def _ridge_slope(
    split: Split, ridge: Ridge, end: End, required: ParameterConditions
) -> tuple[sp.Expr, sp.Expr]:
    """Return the limit of a ridge's derivative as a finite factor times a number, maybe ±∞."""
    w = ridge.direction[end.axis]
    size, place = ridge.weight * w, w * end.place + ridge.offset
    is_plain = ridge.profile.free_symbols == {T}
    is_entire = not any(singular_parts(ridge.profile, {T: LINE}))
    if end.place.is_finite and is_entire:
        return size * Substitution({T: place})(derived(ridge.profile, 1, False)), sp.S.One
    side = end.side * required.sign(w)
    if end.place.is_infinite:
        place = side * sp.oo
    if not is_plain:
        return power_limit(size * derived(ridge.profile, 1, False), place, required)
    if not place.is_number:
        raise Unproved
    return size, _slope_at(ridge.profile, place, side, _before(place, side, split.range_of(ridge)))


def _before(place: sp.Expr, side: int, ends: Ends) -> sp.Expr:
    """Return a point of the range, not far from one of its ends."""
    if place.is_infinite:
        return inside(*ends)
    return place - side * sp.Min(1, ends[1] - ends[0]) / 2**20


def _slope_at(f: sp.Expr, place: sp.Expr, side: int, start: sp.Expr) -> sp.Expr:
    """Return the limit of f′ from `start` to a lower end (`side` −1) or an upper end (1)."""
    piece = smooth_pieces(f, *(start, place)[::side])[0 if side < 0 else -1]
    for is_tidy in False, True:
        with suppress(Unproved):
            return limit(derived(piece.formula, 1, is_tidy), place, -side)
    raise Unproved


def _vanishes(terms: list[sp.Expr], is_rounded: bool) -> bool:
    """Return whether the terms add up to 0, whatever their symbols are."""
    total = sp.Add(*terms)
    if total.has(sp.nan, sp.oo, -sp.oo, sp.zoo):
        return False
    if total.is_number and is_rounded:
        size = sum((abs(enclose(term)) for term in terms), iv.zero)
        return bool(abs(enclose(total)).b <= _ROUNDING * size.a)
    return total == 0 or cancels(total)
