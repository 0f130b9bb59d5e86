"""The infimum of a profile's second derivative, and whether a profile is superlinear."""

from contextlib import suppress
from functools import cmp_to_key, lru_cache
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.convexity.domain import REALS, Ends
from symgeom.convexity.exact import factored, value_at
from symgeom.convexity.interval import enclose, rational, sign
from symgeom.convexity.profiles.log_concavity import integrands, recorded_curvature
from symgeom.convexity.profiles.piecewise import (
    Piece,
    inside,
    limit,
    smooth_pieces,
    zeros,
)
from symgeom.convexity.profiles.subdivision import lower_bound
from symgeom.convexity.profiles.tails import limit_at_infinity
from symgeom.convexity.sizes import Unproved, is_small
from symgeom.convexity.split import T

_PLAIN = {sp.exp, sp.cosh, sp.sinh, sp.tanh, sp.sech}
"""In these functions alone, the critical points often give a sharp bound."""


class Infimum(NamedTuple):
    """A lower bound on a function; `value` may be −∞."""

    value: sp.Expr
    is_strict: bool = False
    """The function is proved to stay above the value."""
    is_sharp: bool = False
    """The value is proved to be the infimum."""
    places: tuple[sp.Expr, ...] = ()
    """Points at which the function equals the value."""

    @property
    def is_positive(self) -> bool:
        """Whether the function is proved positive."""
        return bool(self.value > 0 or (self.value == 0 and self.is_strict))


def infimum(
    f: sp.Expr, order: int = 2, start: sp.Expr = -sp.oo, stop: sp.Expr = sp.oo, closed: bool = False
) -> Infimum:
    """Bound a derivative of f from below on (start, stop), once f is proved C¹ there.

    The finite ends count too if the interval is `closed`.
    """
    return _infimum(f, order, start, stop, closed)  # one cache entry, with or without the defaults


@lru_cache(maxsize=1024)
def _infimum(f: sp.Expr, order: int, start: sp.Expr, stop: sp.Expr, closed: bool) -> Infimum:
    known = Infimum(-sp.oo)
    size, body = f.as_independent(T, as_Add=False)
    if order == 2 and body.func is sp.log:
        with suppress(Unproved):
            known = _of_logarithm(size, body.args[0], (start, stop))
        if known.value.is_finite and {c.func for c in body.args[0].atoms(sp.Function)} - _PLAIN:
            return known
    found = _directly(f, order, start, stop, closed)
    return known if known.value > found.value else found


def _directly(
    f: sp.Expr, order: int, start: sp.Expr = -sp.oo, stop: sp.Expr = sp.oo, closed: bool = False
) -> Infimum:
    with suppress(Unproved):
        left_out = REALS if closed else (*REALS, start, stop)
        *inner, last = smooth_pieces(f, start, stop)
        if (far := _on_piece(last, order, left_out)).value == -sp.oo and far.is_sharp:
            return far
        return _lowest([*(_on_piece(piece, order, left_out) for piece in inner), far])
    return Infimum(-sp.oo)


@lru_cache(maxsize=1024)
def is_superlinear(f: sp.Expr, start: sp.Expr = -sp.oo) -> bool:
    """Return whether f(T)/T is shown to tend to ∞ with T."""
    with suppress(Unproved):
        last = smooth_pieces(f, start)[-1].formula
        return sp.oo in (limit_at_infinity(last / T), limit_at_infinity(derived(last, 1)))
    return False


@lru_cache(maxsize=1024)
def derived(f: sp.Expr, order: int, tidy: bool = True) -> sp.Expr:
    """Return a derivative with respect to T, with each term factored if `tidy`."""
    terms = [part for term in sp.Add.make_args(f) for part in _split_logarithm(term)]
    for _ in range(order):
        terms = [derivative(term, T) for term in terms]
    if not tidy:
        return sp.Add(*terms)
    total = sp.Add(*map(factored, terms))
    return min(factored(total), total, key=sp.count_ops) if 1 < len(terms) <= 6 else total


def _split_logarithm(term: sp.Expr) -> list[sp.Expr]:
    """Return terms with the same derivative, which does not depend on the signs of the factors."""
    size, body = term.as_independent(T, as_Add=False)
    if body.func is not sp.log:
        return [term]
    return [size * sp.log(factor) for factor in sp.Mul.make_args(body.args[0]) if factor.has(T)]


def _on_piece(piece: Piece, order: int, left_out: tuple[sp.Expr, ...]) -> Infimum:
    """Bound a derivative on a piece with its ends, but for those that are left out."""
    tidy, raw = (piece._replace(formula=derived(piece.formula, order, t)) for t in (True, False))
    with suppress(Unproved):
        return _by_critical_points(tidy, left_out)
    found = _by_subdivision(tidy, left_out)
    return found if found.is_sharp or found.value.is_finite else _by_subdivision(raw, left_out)


def _by_critical_points(piece: Piece, left_out: tuple[sp.Expr, ...]) -> Infimum:
    start, stop, h = piece
    if not h.has(T):
        places = [t for t in (start, stop) if t not in left_out]
        usual = sp.S.Zero if piece[:2] == REALS else inside(start, stop)
        return Infimum(h, False, True, (places[0] if places else usual,))
    if sp.count_ops(h) > 60:
        raise Unproved
    if (slope := factored(derivative(h, T))) == 0:  # h is constant, though not written so
        raise Unproved
    places = zeros(slope, start, stop)
    bounds = [Infimum(_tidy(value_at(h, t)), False, True, (t,)) for t in places]
    for end, side in (start, 1), (stop, -1):
        reached = () if end in left_out else (end,)
        bounds.append(Infimum(limit(h, end, side), not reached, True, reached))
    best = _lowest(bounds)
    if best.value.has(sp.CRootOf) or sp.count_ops(best.value) > 12:
        return Infimum(rounded_down(rational(enclose(best.value).a)), places=best.places)
    return best


def _tidy(number: sp.Expr) -> sp.Expr:
    if not is_small(number):
        return number
    is_surd = not (number.is_Rational or number.has(sp.Function, sp.CRootOf))
    return sp.expand(sp.radsimp(number) if is_surd else number)


def _of_logarithm(size: sp.Expr, F: sp.Expr, ends: Ends) -> Infimum:
    """Bound the second derivative of size·log F by what is known of F."""
    side = sign(size)
    with suppress(Unproved):
        low, high = recorded_curvature(F, ends)
        return Infimum(size * low, is_strict=True) if side > 0 else Infimum(size * high)
    for density in integrands(F):
        if sign(value_at(density, sp.S.Zero)) > 0:
            bound = infimum if sp.count_ops(density) < sp.count_ops(F) else _directly
            least = bound(-sp.log(density), 2)
            if least.value >= 0 and side < 0:
                return Infimum(sp.S.Zero, least.is_positive)
            if least.value >= 0:
                return Infimum(size * bound(sp.log(density), 2).value)
    raise Unproved


def _by_subdivision(piece: Piece, left_out: tuple[sp.Expr, ...]) -> Infimum:
    start, stop, h = piece
    for end, side in (start, 1), (stop, -1):
        near_end = -side * T if end.is_infinite else end + side / T
        if limit_at_infinity(h.xreplace({T: near_end})) == -sp.oo:
            return Infimum(-sp.oo, True, True)
    size, shape = h.as_independent(T, as_Add=False)
    size, shape = abs(size), sign(size) * shape
    least = lower_bound(shape, start, stop)
    value = rounded_down(rational(least.a))
    if value <= 0 < least.b:  # a function that tends to 0 may still be positive
        lifted = lower_bound(shape * sp.exp(T**2), start, stop, enough=0)
        if lifted.a > 0:
            return Infimum(sp.S.Zero, is_strict=True)
        with suppress(Unproved):  # or it cancels as it nears 0
            if sign(value_at(h, inside(start, stop))) > 0 and not zeros(h, start, stop):
                return Infimum(sp.S.Zero, start in left_out and stop in left_out)
    if value <= 0 and shape.is_nonnegative:
        value = sp.S.Zero
    guesses = (k * sp.pi / 2 for k in (0, 1, -1, 2))
    places = tuple(t for t in guesses if start < t < stop and value_at(shape, t) == value)
    return Infimum(size * value, value == 0 and bool(shape.is_positive), bool(places), places)


def rounded_down(value: sp.Expr) -> sp.Expr:
    """Keep ten digits, for the sake of the printed condition."""
    if value == 0 or value.is_infinite or value.q <= 1024:
        return value
    digits = int(0.30103 * (abs(value.p).bit_length() - value.q.bit_length()))
    unit = sp.Integer(10) ** (digits - 10)
    return sp.floor(value / unit) * unit


def _lowest(bounds: list[Infimum]) -> Infimum:
    def compare(a: Infimum, b: Infimum) -> int:
        if a.value == b.value:
            return 0
        if a.value.is_infinite or b.value.is_infinite:
            return 1 if a.value == sp.oo or b.value == -sp.oo else -1
        return sign(a.value - b.value)

    best = min(bounds, key=cmp_to_key(compare))
    ties = [other for other in bounds if compare(other, best) == 0]
    return Infimum(
        best.value,
        all(tie.is_strict for tie in ties),
        any(tie.is_sharp for tie in ties),
        tuple(dict.fromkeys(place for tie in ties for place in tie.places)),
    )
