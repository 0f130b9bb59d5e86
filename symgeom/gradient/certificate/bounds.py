"""A constant lower bound on the Hessian of each term of a potential."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import sympy as sp

from symgeom.gradient.certificate.composition import Convex, Rules, steep_sides
from symgeom.gradient.certificate.exact import Vector, dot
from symgeom.gradient.certificate.interval import Unproved
from symgeom.gradient.certificate.needs import Needs, known_sign
from symgeom.gradient.certificate.profiles import floor
from symgeom.gradient.certificate.radial import Square, as_radial, merge_radials, merge_ridges
from symgeom.gradient.split import Split, T


class Bound(NamedTuple):
    """A term is ½ min(alternatives) Σ c (w·x)², over the squares, plus a convex remainder."""

    alternatives: tuple[sp.Expr, ...]
    squares: tuple[Square, ...]
    remainder: Callable[[], Convex]
    """Deferred, since growth is rarely needed."""
    can_help: bool = False
    """Whether the least alternative can be positive."""


def term_bounds(
    split: Split, needs: Needs, merge: bool, flat: tuple[Vector, ...] = ()
) -> Iterator[Bound]:
    """Bound each term. Those that vary along a `flat` direction are asked for strictness."""
    rules = Rules(split.variables, needs)

    def meets_flat(squares: tuple[Square, ...]) -> bool:
        return any(dot(w, v) != 0 for _, w in squares for v in flat)

    def by_rules(term: sp.Expr) -> Bound:
        needs.eager = any(
            v[i] != 0 for v in flat for i, x in enumerate(split.variables) if term.has(x)
        )
        shape = rules.term(term)
        return Bound((), (), lambda: shape)

    def by_profile(weight: sp.Expr, profile: sp.Expr, squares: tuple[Square, ...]) -> Bound:
        needs.eager = meets_flat(squares)
        return _of_profile(weight, profile, squares, needs)

    for r in merge_ridges(split.ridges) if merge else split.ridges:
        if r.profile.free_symbols - {T}:
            yield by_rules(r.term(split.variables))
        else:
            yield by_profile(r.weight, r.profile, ((sp.S.One, r.direction),))
    radials = {}
    for term in split.rest:
        with suppress(Unproved):
            radials[term] = rules.first(partial(as_radial, term, split.variables, needs))
    for radial in merge_radials(radials.values()) if merge else radials.values():
        yield by_profile(radial.weight, radial.profile, radial.squares)
    yield from (by_rules(term) for term in split.rest if term not in radials)


def _of_profile(
    weight: sp.Expr, profile: sp.Expr, squares: tuple[Square, ...], needs: Needs
) -> Bound:
    """Use inf f″ ≤ f″ ≤ sup f″. For f(|z|) the other eigenvalue f′/|z| is a mean of f″."""
    side = known_sign(weight)
    if side is None:
        low, high = floor(profile).value, -floor(-profile).value
        if low.is_finite and high.is_finite and not (needs.eager and (low >= 0 or high <= 0)):
            return Bound((weight * low, weight * high), squares, Convex, bool(low > 0 or high < 0))
        side = -1 if low.is_infinite or high <= 0 else 1
    weight, profile = (weight, profile) if side >= 0 else (-weight, -profile)
    bound = floor(profile)
    if bound.value.is_infinite:
        raise Unproved
    is_present = needs.nonnegative(weight)

    def remainder() -> Convex:
        directions = tuple(w for _, w in squares) if is_present else ()
        steep = steep_sides(profile - bound.value * T**2 / 2, directions)
        return Convex(directions if bound.is_strict else (), steep)

    alternatives = (weight * bound.value,) if bound.value != 0 else ()
    return Bound(alternatives, squares, remainder, bool(bound.value > 0))
