"""A constant lower bound on the Hessian of each term of a potential."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.convexity.domain import REALS, Ends
from symgeom.convexity.exact import Vector, dot
from symgeom.convexity.interval import Interval, enclose, encloser, iv, rational, span
from symgeom.convexity.joint.boxes import grid
from symgeom.convexity.parameter_conditions import ParameterConditions, known_sign
from symgeom.convexity.profiles.infimum import derived, infimum, rounded_down
from symgeom.convexity.profiles.piecewise import singular_parts
from symgeom.convexity.sizes import Unproved, is_small
from symgeom.convexity.split import Split, T
from symgeom.convexity.terms.composition import Convex, Rules, superlinear_sides
from symgeom.convexity.terms.minors import require_semidefinite
from symgeom.convexity.terms.powers import require_convex_power
from symgeom.convexity.terms.radial import (
    Square,
    as_function_of_norm,
    as_radial,
    merge_radials,
    merge_ridges,
)

_SAMPLES = (0.1, -0.1, 0.6, -0.6, 1.5, -1.5, 4, -4)


class TermBound(NamedTuple):
    """A term is ½ min(alternatives) Σ c (w·x)², over the squares, plus a convex remainder."""

    alternatives: tuple[sp.Expr, ...]
    squares: tuple[Square, ...]
    remainder: Callable[[], Convex]
    """Computed on demand, since it matters only where the lower bound is singular."""
    can_help: bool = False
    """Whether the least alternative can be positive."""


def term_bounds(
    split: Split, required: ParameterConditions, merge: bool, flat: tuple[Vector, ...] = ()
) -> Iterator[TermBound]:
    """Bound each term. One that varies along a `flat` direction must be strictly convex."""
    rules = Rules(split.variables, required, split.domain)

    def meets_flat(squares: tuple[Square, ...]) -> bool:
        return any(dot(w, v) != 0 for _, w in squares for v in flat)

    def by_rules(term: sp.Expr, *routes: Callable[[sp.Expr, Rules], TermBound]) -> TermBound:
        required.prefers_strict = any(
            v[i] != 0 for v in flat for i, x in enumerate(split.variables) if term.has(x)
        )
        routes = routes or (_of_log_sum_exp, _of_convex, _of_norm, _of_minors, _of_entries)
        return rules.first(*(partial(route, term, rules) for route in routes))

    def by_profile(
        weight: sp.Expr, profile: sp.Expr, squares: tuple[Square, ...], ends: Ends = REALS
    ) -> TermBound:
        required.prefers_strict = meets_flat(squares)
        route = _of_profile if profile.free_symbols <= {T} else _of_power
        return route(weight, profile, squares, required, ends)

    for r in merge_ridges(split.ridges) if merge else split.ridges:
        routes = [
            partial(by_profile, r.weight, r.profile, ((sp.S.One, r.direction),), split.range_of(r))
        ]
        if r.profile.free_symbols - {T}:
            routes.append(partial(by_rules, r.term(split.variables)))
        elif _may_be_convex(r.weight, r.profile, split.range_of(r)):
            routes.insert(0, partial(by_rules, r.term(split.variables), _of_convex))
        yield required.first(*routes)
    radials, terms = [], {}
    for term in split.rest:
        with suppress(Unproved):
            radials.append(rules.first(partial(as_radial, term, split.variables, required)))
            terms[term] = radials[-1]
    for radial in merge_radials(radials) if merge else radials:
        routes = [partial(by_profile, radial.weight, radial.profile, radial.squares)]
        typed = next((term for term in terms if terms[term] == radial), None)
        if typed is not None and _may_be_convex(radial.weight, radial.profile, REALS):
            routes.insert(0, partial(by_rules, typed, _of_convex))
        yield required.first(*routes)
    yield from (by_rules(term) for term in split.rest if term not in terms)


def _may_be_convex(weight: sp.Expr, profile: sp.Expr, ends: Ends) -> bool:
    """Return whether intervals leave the sign of f″ open, so that composition is worth a try."""
    side = known_sign(weight)
    bound = infimum(profile := (side or 1) * profile, 2, *ends)
    if bound.is_sharp or bound.value >= 0 or (side is None and bound.value.is_finite):
        return False
    bend, points = derived(profile, 2, False), (t for t in _SAMPLES if ends[0] < t < ends[1])
    with suppress(Unproved):
        return all(enclose(bend, {T: iv.mpf(t)}).b >= 0 for t in points)
    return False


def _of_convex(term: sp.Expr, rules: Rules) -> TermBound:
    shape = rules.term(term)
    return TermBound((), (), lambda: shape)


def _of_norm(term: sp.Expr, rules: Rules) -> TermBound:
    """Bound h(N) for a rising h and a norm N. As N is convex, the Hessian is at least h″ ∇N∇Nᵀ."""
    weight, body = term.as_independent(*rules.variables, as_Add=False)
    side = known_sign(weight) or 1
    h, start, squares = as_function_of_norm(side * body, rules.variables)
    least = sp.Min(0, infimum(h, 2, start, closed=True).value)
    if least.is_infinite or infimum(h, 1, start / 2).value < 0:
        raise Unproved
    rules.required.nonnegative(side * weight)
    return TermBound((side * weight * least,) if least else (), squares, Convex)


def _of_minors(term: sp.Expr, rules: Rules) -> TermBound:
    weight, body = term.as_independent(*rules.variables, as_Add=False)
    side = known_sign(weight) or 1
    require_semidefinite(side * body, rules.variables, rules.domain)
    rules.required.nonnegative(side * weight)
    return TermBound((), (), Convex)


def _of_log_sum_exp(term: sp.Expr, rules: Rules) -> TermBound:
    """Allow a negative weight. The Hessian is a covariance of the slopes, at most ½ Σ (w − w̄)²."""
    weight, body = term.as_independent(*rules.variables, as_Add=False)
    side = known_sign(weight)
    if side == 1 or (side is None and rules.required.prefers_strict):
        raise Unproved
    slopes = [sp.Matrix(w) for w in rules.exponents(body)]
    mean = sum(slopes[1:], slopes[0]) / len(slopes)
    squares = tuple((sp.S.Half, tuple(w - mean)) for w in slopes)
    return TermBound((weight,) if side == -1 else (sp.S.Zero, weight), squares, Convex)


def _of_entries(term: sp.Expr, rules: Rules) -> TermBound:
    """Bound each entry of the Hessian on the support, and apply Gershgorin's theorem."""
    weight, body = term.as_independent(*rules.variables, as_Add=False)
    box = {x: side for x, side in rules.box.items() if body.has(x)}
    if any(singular_parts(body, box)):
        raise Unproved
    ranges: dict[sp.Basic, Interval] = {}
    rows = {
        x: {y: _with_ranges(derivative(derivative(body, x), y), rules, ranges) for y in box}
        for x in box
    }
    discs, cells = [], (encloser({**cell, **ranges}) for cell in grid(box))
    for on_cell, (x, entries) in product(cells, rows.items()):
        row = {y: on_cell(entry) for y, entry in entries.items()}
        discs.append(row.pop(x) + iv.mpf([-1, 1]) * sum(map(abs, row.values())))
        if discs[-1].delta == iv.inf:
            raise Unproved
    low, high = rational(min(d.a for d in discs)), -rational(min(-d.b for d in discs))
    low, high = rounded_down(low), -rounded_down(-high)
    axes = tuple((sp.S.One, tuple(sp.Integer(x == y) for y in rules.variables)) for x in box)
    sides = {1: (low,), -1: (high,)}.get(known_sign(weight) or 0, (low, high))
    return TermBound(tuple(weight * side for side in sides), axes, Convex)


def _with_ranges(entry: sp.Expr, rules: Rules, ranges: dict[sp.Basic, Interval]) -> sp.Expr:
    """Put a symbol for the factors in one variable, where intervals miss that they are bounded."""
    terms = list(sp.Add.make_args(entry))
    for k, (i, x) in product(range(len(terms)), enumerate(rules.variables)):
        factors = sp.sift(sp.Mul.make_args(terms[k]), lambda f, x=x: f.free_symbols == {x})
        own = sp.Mul(*factors[True])
        if own.args and is_small(own) and enclose(own, rules.box).delta == iv.inf:
            f, ends = own.xreplace({x: T}), rules.domain.ends(i)
            name = sp.Dummy()
            ranges[name] = span(infimum(f, 0, *ends).value, -infimum(-f, 0, *ends).value)
            terms[k] = sp.Mul(name, *factors[False])
    return sp.Add(*terms)


def _of_power(
    weight: sp.Expr,
    profile: sp.Expr,
    squares: tuple[Square, ...],
    required: ParameterConditions,
    ends: Ends,
) -> TermBound:
    """Bound c·tᵖ, with a parameter in p, on a range of positive t."""
    is_strict = require_convex_power(weight, profile, ends, required)
    directions = tuple(w for _, w in squares) if is_strict else ()

    def remainder() -> Convex:
        is_fast = is_strict and ends[1].is_infinite and required.sign(profile.exp - 1) > 0
        return Convex(directions, directions if is_fast else ())

    return TermBound((), squares, remainder)


def _of_profile(
    weight: sp.Expr,
    profile: sp.Expr,
    squares: tuple[Square, ...],
    required: ParameterConditions,
    ends: Ends,
) -> TermBound:
    """Use inf f″ ≤ f″ ≤ sup f″. For f(|z|) the other eigenvalue f′/|z| is a mean of f″."""
    side = known_sign(weight)
    if side is None:
        low, high = infimum(profile, 2, *ends).value, -infimum(-profile, 2, *ends).value
        can_be_strict = required.prefers_strict and (low >= 0 or high <= 0)
        if low.is_finite and high.is_finite and not can_be_strict:
            can_help = bool(low > 0 or high < 0)
            return TermBound((weight * low, weight * high), squares, Convex, can_help)
        side = -1 if low.is_infinite or high <= 0 else 1
    weight, profile = (weight, profile) if side >= 0 else (-weight, -profile)
    bound = infimum(profile, 2, *ends)
    if bound.value.is_infinite:
        raise Unproved
    is_present = required.nonnegative(weight)

    def remainder() -> Convex:
        directions = tuple(w for _, w in squares) if is_present else ()
        superlinear = superlinear_sides(profile - bound.value * T**2 / 2, directions, ends)
        return Convex(directions if bound.is_strict else (), superlinear)

    alternatives = (weight * bound.value,) if bound.value != 0 else ()
    return TermBound(alternatives, squares, remainder, bool(bound.value > 0))
