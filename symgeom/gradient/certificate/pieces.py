"""Cut a function of one variable into analytic pieces, and see whether they join smoothly."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cmp_to_key, lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import sympy as sp

from symgeom.gradient.certificate.exact import factored, is_tame, value_at
from symgeom.gradient.certificate.interval import (
    Interval,
    Unproved,
    enclose,
    iv,
    plain,
    rational,
    sign,
    span,
)
from symgeom.gradient.certificate.subdivision import lower_bound
from symgeom.gradient.certificate.tails import enclose_tail, limit_at_infinity
from symgeom.gradient.split import T

_ODD = (sp.sinh, sp.tanh, sp.asinh, sp.atan, sp.erf)
_ANALYTIC = (sp.Add, sp.Mul, sp.exp, sp.sin, sp.cos, sp.cosh, sp.sech, sp.erfc, *_ODD)
_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Piecewise, sp.floor, sp.ceiling)

_ROUNDING = 1e-13
"""Pieces typed with floats, as in Huber's function, meet only to this relative error."""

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


def hazards(expr: sp.Basic, box: Mapping[sp.Basic, Interval]) -> Iterator[sp.Basic]:
    """Yield the parts of `expr` that may not be analytic on the box, innermost first."""
    if not expr.args or not expr.has(*box):
        return
    if expr.is_Piecewise:  # a branch matters only under its guard
        for relation in sp.Tuple(*(c for _, c in expr.args)).atoms(sp.Rel):
            yield from hazards(relation.lhs - relation.rhs, box)
        yield expr
        return
    for arg in expr.args:
        yield from hazards(arg, box)
    if expr.func in _ANALYTIC or (expr.is_Pow and expr.exp.is_Integer and expr.exp >= 0):
        return
    if expr.is_Pow or expr.func is sp.log:
        if expr.args[0].is_positive:
            return
        with suppress(Unproved):
            if enclose(expr.args[0], box).a > 0:
                return
    yield expr


@lru_cache(maxsize=1024)
def smooth_pieces(f: sp.Expr, start: sp.Expr = -sp.oo, stop: sp.Expr = sp.oo) -> tuple[Piece, ...]:
    """Return the pieces of an f that is proved C¹ on (start, stop); else raise `Unproved`."""
    pieces = tuple(_cut(f, start, stop))
    for left, right in pairwise(pieces):
        place = left.stop
        value = value_at(f, place)
        if not is_finite(value):
            raise Fault(UNDEFINED, place)
        sides = (left.formula, -1), (right.formula, 1)
        if not _agree([value, *(limit(g, place, side) for g, side in sides)], sides, place):
            raise Fault(JUMP, place)
        sides = (left.formula.diff(T), -1), (right.formula.diff(T), 1)
        if not _agree([limit(g, place, side) for g, side in sides], sides, place):
            raise Fault(KINK, place)
    return pieces


def limit(expr: sp.Expr, place: sp.Expr, side: int) -> sp.Expr:
    """Return the limit of a piece's formula at one of its ends, from the left if `side` is −1."""
    if not expr.has(T):
        return expr
    if place.is_finite and is_finite(value := value_at(expr, place)):
        return value
    outward = expr.xreplace({T: place + side / T if place.is_finite else -side * T})
    if (value := limit_at_infinity(outward)) is not None:
        return value
    if is_tame(outward) and sp.count_ops(outward) < 60:
        with suppress(NotImplementedError, ValueError, sp.PoleError):
            value = sp.limit(outward, T, sp.oo)  # believed only if the intervals allow it
            is_number = value in (sp.oo, -sp.oo) or is_finite(value)
            far = enclose_tail(outward, iv.mpf(2**30))
            if is_number and far.a <= enclose(value).b and enclose(value).a <= far.b:
                return value
    raise Unproved


def zeros(expr: sp.Expr, start: sp.Expr, stop: sp.Expr) -> list[sp.Expr]:
    """Return sorted points of (start, stop) that include every zero of an analytic `expr`."""
    inside = (z for z in _zeros(expr, start, stop) if sign(z - start) > 0 and sign(stop - z) > 0)
    return sorted(inside, key=cmp_to_key(_compare))


def _zeros(expr: sp.Expr, start: sp.Expr, stop: sp.Expr) -> set[sp.Expr]:
    if not expr.has(T) or expr.func is sp.exp:
        return set()
    if expr.is_Mul:
        return set().union(*(_zeros(factor, start, stop) for factor in expr.args))
    if expr.is_Pow:
        return set() if expr.exp.is_negative else _zeros(expr.base, start, stop)
    if expr.func in _ODD or expr.func is sp.log:
        return _zeros(expr.args[0] - int(expr.func is sp.log), start, stop)
    if expr.is_positive or expr.is_negative:
        return set()
    if expr.func in (sp.sin, sp.cos) and not (rate := expr.args[0].diff(T)).has(T):
        turns = enclose(expr.args[0] * 2 / sp.pi, {T: span(start, stop)})
        if turns.delta < 64:
            steps = range(int(turns.a) - 1, int(turns.b) + 2)
            return {(k * sp.pi / 2 - expr.args[0].xreplace({T: 0})) / rate for k in steps}
        raise Unproved
    if is_tame(expr) and expr.is_polynomial(T):
        return set(_real_roots(expr))
    rates = [e.exp / T for e in expr.atoms(sp.exp) if e.has(T)]
    if rates and is_tame(expr) and all(rate.is_Rational and rate > 0 for rate in rates):
        rate, u = sp.gcd(rates), sp.Dummy()
        inner = expr.xreplace({sp.exp(r * T): u ** (r / rate) for r in rates})
        if not inner.has(T) and inner.is_polynomial(u) and is_tame(inner):
            roots = _real_roots(inner.xreplace({u: T}))
            return {sp.log(root) / rate for root in roots if sign(root) > 0}
    if (product := factored(expr)).is_Mul and not product.has(expr, -expr):
        return _zeros(product, start, stop)
    side = sign(expr.xreplace({T: _inside(start, stop)}))
    if side and lower_bound(side * expr, start, stop, enough=0).a > 0:
        return set()
    raise Unproved


def _real_roots(expr: sp.Expr) -> list[sp.Expr]:
    polynomial = sp.Poly(plain(expr), T)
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


def _cut(f: sp.Expr, start: sp.Expr, stop: sp.Expr) -> Iterator[Piece]:
    """Resolve the innermost hazard, and go on with the pieces that this leaves."""
    for node in hazards(f, {T: span(start, stop)}):
        cuts: list[sp.Expr] = []
        for gap in _gaps(node):
            if cuts := zeros(gap, start, stop):
                for a, b in pairwise([start, *cuts, stop]):
                    yield from _cut(f, a, b)
                return
        point = _inside(start, stop)
        if node.func in _SWITCHES:
            yield from _cut(f.xreplace({node: _branch(node, point)}), start, stop)
            return
        base = sign(node.args[0].xreplace({T: point}))
        if base == 0 or (base < 0 and not (node.is_Pow and node.exp.is_Integer)):
            if is_finite(value_at(f, point)):
                raise Unproved
            raise Fault(UNDEFINED, point)
    if not f.has(T) and not is_finite(f):
        raise Fault(UNDEFINED, _inside(start, stop))
    yield Piece(start, stop, f)


def _gaps(node: sp.Basic) -> list[sp.Expr]:
    """Return expressions that vanish wherever the node stops being analytic."""
    if node.is_Piecewise:
        return [r.lhs - r.rhs for r in sp.Tuple(*(c for _, c in node.args)).atoms(sp.Rel)]
    if node.func in (sp.Max, sp.Min):
        return [a - b for a, b in combinations(node.args, 2)]
    if node.func in (sp.floor, sp.ceiling):
        return [sp.sin(sp.pi * node.args[0])]
    if node.func in _SWITCHES or node.is_Pow or node.func is sp.log:
        return [node.args[0]]
    raise Unproved


def _branch(node: sp.Basic, point: sp.Expr) -> sp.Expr:
    """Return the formula that a switch follows around the point."""
    at = {T: point}
    if node.is_Piecewise:
        return next((v for v, condition in node.args if condition.xreplace(at)), sp.nan)
    if node.func in (sp.Max, sp.Min):
        order = cmp_to_key(_compare)
        return (max if node.func is sp.Max else min)(node.args, key=lambda e: order(e.xreplace(at)))
    if node.func is sp.Abs:
        return sign(node.args[0].xreplace(at)) * node.args[0]
    return node.xreplace(at)


def _compare(first: sp.Expr, second: sp.Expr) -> int:
    return sign(first - second)


def _inside(start: sp.Expr, stop: sp.Expr) -> sp.Expr:
    if start.is_finite and stop.is_finite:
        return rational(span(start, stop).mid)
    return (
        sp.floor(start) + 2
        if start.is_finite
        else sp.ceiling(stop) - 2
        if stop.is_finite
        else sp.S.One
    )


def is_finite(value: sp.Expr) -> bool:
    """Return False for a constant that is shown not to be a real number."""
    if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds, sp.Limit):
        return False
    if value.is_real is not None:
        return bool(value.is_real)
    try:
        return bool(value.evalf(strict=True).is_real)
    except sp.PrecisionExhausted:
        return True


def _agree(values: list[sp.Expr], sides: tuple[tuple[sp.Expr, int], ...], place: sp.Expr) -> bool:
    """Return whether limits are finite and equal, up to the rounding of the terms behind them."""
    if not all(map(is_finite, values)):
        return False
    terms = (term.xreplace({T: place}) for g, _ in sides for term in sp.Add.make_args(g))
    size = max(abs(enclose(v)).b for v in (*values, *filter(is_finite, terms)))
    return all(abs(enclose(v - values[0])).a <= _ROUNDING * size for v in values[1:])
