"""Cut a function of one variable into analytic pieces, and see whether they join smoothly."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cmp_to_key, lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.breakpoints import branch, edges, edges_of
from symgeom.algebra.derivatives import derivative
from symgeom.convexity.exact import (
    RoundedPiecewise,
    factored,
    holds_at,
    is_finite,
    value_at,
)
from symgeom.convexity.interval import Interval, enclose, iv, rational, sign, span
from symgeom.convexity.profiles.subdivision import lower_bound
from symgeom.convexity.profiles.tails import exact_limit, last_zero
from symgeom.convexity.profiles.taylor import SWITCHES, near
from symgeom.convexity.sizes import Unproved, is_small, unwrapped
from symgeom.convexity.special import turns_of
from symgeom.convexity.split import T

_ODD = (sp.sinh, sp.tanh, sp.asinh, sp.atan, sp.erf)
ANALYTIC = (sp.Add, sp.Mul, sp.exp, sp.sin, sp.cos, sp.cosh, sp.sech, sp.erfc, *_ODD)
_WITH_SIMPLER_SLOPE = (sp.log, sp.atan, sp.asinh, sp.erf, sp.erfc)
_MOST_DERIVATIVES = 3

_ROUNDING = 1 + iv.mpf([-1, 1]) / 2**44
"""How far a float in a `Piecewise`, as in Huber's function, may be from the number meant."""

UNDEFINED, JUMP, KINK = "undefined", "jump", "kink"


class Piece(NamedTuple):
    """A formula in T that is real and analytic on the open interval (start, stop)."""

    start: sp.Expr
    stop: sp.Expr
    formula: sp.Expr


class Fault(Unproved):
    """A point where a function is shown to be undefined, or to have a jump or a kink."""

    def __init__(self, kind: str, place: sp.Expr) -> None:
        self.kind, self.place = kind, place


def singular_parts(expr: sp.Basic, box: Mapping[sp.Basic, Interval]) -> Iterator[sp.Basic]:
    """Yield the parts of `expr` that may not be analytic on the box, innermost first."""
    if not expr.args or not expr.has(*box):
        return
    if expr.is_Piecewise:  # a branch matters only where its condition holds
        for gap in _gaps(expr):
            yield from singular_parts(gap, box)
        yield expr
        return
    for arg in expr.args:
        yield from singular_parts(arg, box)
    if expr.func in ANALYTIC or (expr.is_Pow and expr.exp.is_Integer and expr.exp >= 0):
        return
    with suppress(Unproved):
        if all(u.is_positive or enclose(u, box).a > 0 for u in margins(expr)):
            return
    yield expr


def margins(node: sp.Basic) -> list[sp.Expr]:
    """Return expressions such that the outermost function is analytic where all are positive."""
    if node.is_Pow or node.func is sp.log:
        return [node.args[0]]
    turns, t = turns_of(node), node.args[-1]
    return [gap for gap in (t - turns[0][0], turns[-1][1] - t) if not gap.has(sp.oo, -sp.oo)]


@lru_cache(maxsize=1024)
def smooth_pieces(f: sp.Expr, start: sp.Expr = -sp.oo, stop: sp.Expr = sp.oo) -> tuple[Piece, ...]:
    """Return the pieces of an f that is proved C¹ on (start, stop); else raise `Unproved`.

    Where the formula is 0/0, f is taken to be its limit.
    """
    pieces = tuple(cut(f, start, stop))
    is_rounded = f.has(RoundedPiecewise)
    for left, right in pairwise(pieces):
        place, before, after = left.stop, left.formula, right.formula
        if not is_finite(value := value_at(f, place)):
            if not _has_limit(before, after, place):
                raise Fault(UNDEFINED, place)
        elif not _meet(before, after, place, is_rounded) or not (
            _meet(before, value, place, is_rounded) or _meet(value, after, place, is_rounded)
        ):
            raise Fault(JUMP, place)
        if not _meet(before.diff(T), after.diff(T), place, is_rounded):
            raise Fault(KINK, place)
    return pieces


def limit(expr: sp.Expr, place: sp.Expr, side: int) -> sp.Expr:
    """Return the limit of a piece's formula at one of its ends, from the left if `side` is −1."""
    if not expr.has(T):
        return expr
    if place.is_infinite:
        return exact_limit(expr.xreplace({T: -side * T}))
    if is_finite(value := value_at(expr, place)):
        return value
    if model := near(expr, place):
        lead = sign(model.coefficients[0]) * side ** (model.order % 2)
        return lead * sp.oo if model.order < 0 else model.coefficient(0)
    return exact_limit(expr.xreplace({T: place + side / T}))


def zeros(expr: sp.Expr, start: sp.Expr, stop: sp.Expr) -> list[sp.Expr]:
    """Return sorted points of (start, stop) that include every zero of an analytic `expr`."""
    return _within(_zeros(expr, start, stop), start, stop)


def _within(points: set[sp.Expr], start: sp.Expr, stop: sp.Expr) -> list[sp.Expr]:
    found = (z for z in points if sign(z - start) > 0 and sign(stop - z) > 0)
    return sorted(found, key=cmp_to_key(_compare))


def _zeros(expr: sp.Expr, start: sp.Expr, stop: sp.Expr, depth: int = 0) -> set[sp.Expr]:
    """`depth` counts the derivatives that led here. Only the function itself gets intervals."""
    if not expr.has(T) or expr.func is sp.exp:
        return set()
    if expr.is_Mul:
        return set().union(*(_zeros(factor, start, stop, depth) for factor in expr.args))
    if expr.is_Pow:
        return set() if expr.exp.is_negative else _zeros(expr.base, start, stop, depth)
    if expr.func in _ODD or expr.func is sp.log:
        return _zeros(expr.args[0] - int(expr.func is sp.log), start, stop, depth)
    if expr.is_positive or expr.is_negative:
        return set()
    if expr.func in (sp.sin, sp.cos) and not (rate := expr.args[0].diff(T)).has(T):
        turns = enclose(expr.args[0] * 2 / sp.pi, {T: span(start, stop)})
        if turns.delta < 64:
            steps = range(int(turns.a) - 1, int(turns.b) + 2)
            return {(k * sp.pi / 2 - expr.args[0].xreplace({T: 0})) / rate for k in steps}
        raise Unproved
    if expr.is_polynomial(T) and not (slope := expr.diff(T)).has(T):
        return {-value_at(expr, sp.S.Zero) / slope} if sign(slope) else set()
    if is_small(expr) and expr.is_polynomial(T):
        return set(_real_roots(expr))
    rates = [e.exp / T for e in expr.atoms(sp.exp) if e.has(T)]
    if rates and is_small(expr) and all(rate.is_Rational and rate > 0 for rate in rates):
        rate, u = sp.gcd(rates), sp.Dummy()
        inner = expr.xreplace({sp.exp(r * T): u ** (r / rate) for r in rates})
        if not inner.has(T) and inner.is_polynomial(u) and is_small(inner):
            roots = _real_roots(inner.xreplace({u: T}))
            return {sp.log(root) / rate for root in roots if sign(root) > 0}
    if (product := factored(expr)).is_Mul and not product.has(expr, -expr):
        return _zeros(product, start, stop, depth)
    terms = [term.as_independent(T, as_Add=False) for term in sp.Add.make_args(expr)]
    if len(terms) == 2 and all(body.func is sp.exp for _, body in terms):
        (a, p), (b, q) = terms
        gap = sp.expand(p.exp - q.exp) + sp.log(-a / b) if sign(a * b) < 0 else sp.S.One
        if gap.has(T) or sign(gap):
            return _zeros(gap, start, stop, depth)
    with suppress(Unproved):
        if depth < _MOST_DERIVATIVES and _keeps_sign(expr, start, stop, depth):
            return set()
    if depth:
        raise Unproved
    side = sign(value_at(expr, inside(start, stop)))
    start, stop = _past_zero(expr, start, 1), _past_zero(expr, stop, -1)
    if sign(stop - start) < 0 or (side and lower_bound(side * expr, start, stop, enough=0).a > 0):
        return set()
    raise Unproved


def _keeps_sign(expr: sp.Expr, start: sp.Expr, stop: sp.Expr, depth: int) -> bool:
    """Judge by the critical points and the ends, where a derivative has one function less.

    So u − log(1 + u) is positive, although it cancels at an end.
    """
    calls = [call for call in expr.atoms(*_WITH_SIMPLER_SLOPE) if call.has(T)]
    if not calls or sp.count_ops(expr) > 60:
        return False
    size = expr.xreplace({min(calls, key=sp.default_sort_key): (u := sp.Dummy())}).diff(u)
    if size.has(u) or _has_zeros(size, start, stop):
        return False
    f = sp.Add(*(factored(term / size) for term in sp.Add.make_args(expr)))
    if (slope := factored(derivative(f, T))) == 0:
        return False
    places = _within(_zeros(slope, start, stop, depth + 1), start, stop)
    signs = {sign(value_at(f, t)) for t in (*places, inside(start, stop))}
    at_ends = {sign(limit(f, start, 1)), sign(limit(f, stop, -1))}
    return signs in ({1}, {-1}) and at_ends <= signs | {0}


def _has_zeros(expr: sp.Expr, start: sp.Expr, stop: sp.Expr) -> bool:
    found = _zeros(expr, start, stop, _MOST_DERIVATIVES)
    return bool(_within(found, start, stop)) or not sign(value_at(expr, inside(start, stop)))


def _past_zero(expr: sp.Expr, end: sp.Expr, side: int) -> sp.Expr:
    """Move an end at which `expr` may vanish inward, over an interval that has no other zero."""
    if end.is_infinite:
        far = last_zero(expr.xreplace({T: -side * T}))
        return end if far is None else -side * far
    if value_at(expr, end) in (0, sp.nan) and (model := near(expr, end)):
        for halvings in range(16):
            if 0 not in model.horner(reach := model.reach / 2**halvings)[0]:
                return end + side * rational(reach.b)
    return end


def _real_roots(expr: sp.Expr) -> list[sp.Expr]:
    polynomial = sp.Poly(unwrapped(expr), T)
    if polynomial.degree() < 1:
        return []
    if polynomial.degree() == 1:
        return [-polynomial.TC() / polynomial.LC()]
    if polynomial.domain.is_ZZ or polynomial.domain.is_QQ:
        return list(polynomial.real_roots())
    if polynomial.degree() == 2:
        a, b, c = polynomial.all_coeffs()
        gap = b**2 - 4 * a * c
        return [(s * sp.sqrt(gap) - b) / (2 * a) for s in (-1, 1)] if sign(gap) >= 0 else []
    raise Unproved


def cut(f: sp.Expr, start: sp.Expr, stop: sp.Expr) -> Iterator[Piece]:
    """Yield the analytic pieces of f, by resolving its innermost singular part in turn."""
    for node in singular_parts(f, {T: span(start, stop)}):
        cuts: list[sp.Expr] = []
        for gap in _gaps(node):
            if cuts := zeros(gap, start, stop):
                for a, b in pairwise([start, *cuts, stop]):
                    yield from cut(f, a, b)
                return
        point = inside(start, stop)
        if isinstance(node, SWITCHES):
            yield from cut(f.xreplace({node: _branch(node, point)}), start, stop)
            return
        base = min(sign(value_at(u, point)) for u in margins(node))
        if base == 0 or (base < 0 and not (node.is_Pow and node.exp.is_Integer)):
            if is_finite(value_at(f, point)):
                raise Unproved
            raise Fault(UNDEFINED, point)
    if not f.has(T) and not is_finite(f):
        raise Fault(UNDEFINED, inside(start, stop))
    yield Piece(start, stop, f)


def _gaps(node: sp.Basic) -> list[sp.Expr]:
    """Return expressions that vanish wherever the node stops being analytic."""
    if node.is_Piecewise:
        return edges([when for _, when in node.args], sp.Rel)
    is_listed = node.func in SWITCHES or node.is_Pow or node.func is sp.log
    return edges_of(node) if is_listed else margins(node)


def _branch(node: sp.Basic, point: sp.Expr) -> sp.Expr:
    """Return the formula that a switch follows around the point."""
    if node.is_Piecewise:
        return next((value for value, when in node.args if holds_at(when, point)), sp.nan)
    if node.func in (sp.Max, sp.Min):
        order, best = cmp_to_key(_compare), max if node.func is sp.Max else min
        return best(node.args, key=lambda e: order(value_at(e, point)))
    value = value_at(node.args[0], point)
    if node.func in (sp.floor, sp.ceiling):
        return node.func(value)
    return branch(node, sign(value))


def _compare(first: sp.Expr, second: sp.Expr) -> int:
    return sign(first - second)


def inside(start: sp.Expr, stop: sp.Expr) -> sp.Expr:
    """Return a simple point of (start, stop)."""
    if start.is_infinite and stop.is_infinite:
        return sp.S.One
    if start.is_infinite or stop.is_infinite:
        return sp.floor(start) + 2 if start.is_finite else sp.ceiling(stop) - 2
    middle = rational(span(start, stop).mid)
    return middle if sign(middle - start) > 0 < sign(stop - middle) else (start + stop) / 2


def _has_limit(before: sp.Expr, after: sp.Expr, place: sp.Expr) -> bool:
    with suppress(Unproved):
        return _meet(before, after, place, is_rounded=False)
    return False


def _meet(before: sp.Expr, after: sp.Expr, place: sp.Expr, is_rounded: bool) -> bool:
    """Return whether two formulas have one finite limit, from the left and from the right."""
    first, second = limit(before, place, -1), limit(after, place, 1)
    if not (is_finite(first) and is_finite(second)):
        return False
    if is_rounded:
        box = {T: enclose(place) * _ROUNDING}
        with suppress(Unproved):
            terms = sp.Add.make_args(before - after)
            gap: Interval = sum(enclose(term, box) * _ROUNDING for term in terms)
            if gap.delta == iv.inf:
                gap = enclose(first) * _ROUNDING - enclose(second)
            if 0 in gap:
                return True
    return sign(first - second) == 0
