"""Interval arithmetic on sympy expressions, with outward rounding and no overflow."""

from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from operator import add, mul
from typing import Any, TypeVar

import sympy as sp
from mpmath.ctx_iv import MPIntervalContext
from mpmath.ctx_mp import MPContext
from mpmath.libmp import to_float, to_rational

Interval = Any
"""An mpmath interval; its ends are ``.a`` and ``.b``."""

R = TypeVar("R", bound=sp.Basic)

iv, _mp = MPIntervalContext(), MPContext()
iv.prec, _mp.prec = 128, 160

LINE = iv.mpf(["-inf", "inf"])
HALF_LINE = iv.mpf([0, "inf"])

_HUGE = iv.mpf(2) ** 64  # beyond this, the exponent of an exponential is itself too long
_PADDING = 1 + iv.mpf([-1, 1]) / 2**120


class Exponent(sp.AtomicExpr):
    """A rational exponent with a large denominator, which sympy treats as it treats π.

    As a plain rational it could make sympy spend for ever on a root of a number.
    """

    __slots__ = ("value",)
    value: sp.Rational
    is_number = is_real = is_commutative = True
    is_integer = False

    def __new__(cls, value: sp.Rational) -> "Exponent":
        self = super().__new__(cls)
        self.value = value
        return self

    def _hashable_content(self) -> tuple[sp.Rational]:
        return (self.value,)

    def _eval_evalf(self, prec: int) -> sp.Float:
        return self.value._eval_evalf(prec)


def plain(expr: R) -> R:
    """Return an expression or a matrix with a rational for each `Exponent`."""
    return expr.xreplace({e: e.value for e in expr.atoms(Exponent)})


class Unproved(Exception):
    """A method does not apply. This says nothing about the claim."""


def enclose(expr: sp.Basic, box: Mapping[sp.Basic, Interval] | None = None) -> Interval:
    """Return an interval with every value of `expr` on the box, or raise `Unproved`."""
    return encloser(box or {})(expr)


def encloser(box: Mapping[sp.Basic, Interval]) -> Callable[[sp.Basic], Interval]:
    """Return `enclose` for one box, with a memory of the subexpressions that it has met."""
    known = dict(box)

    def visit(node: sp.Basic) -> Interval:
        if node not in known:
            if node.is_Piecewise:
                known[node] = _branches(node, visit)
            elif not node.args or isinstance(node, sp.CRootOf):
                known[node] = _constant(node)
            else:
                known[node] = combine(node, [visit(arg) for arg in node.args])
        return known[node]

    return visit


def combine(node: sp.Basic, args: list[Interval]) -> Interval:
    """Apply the outermost function of `node` to intervals."""
    if node.func not in _RULES:
        raise Unproved
    return _RULES[node.func](*args)


def sign(number: sp.Expr) -> int:
    """Return the sign of a real constant, or raise `Unproved`."""
    if number.is_Number and number is not sp.nan:
        return bool(number.is_extended_positive) - bool(number.is_extended_negative)
    value = enclose(number)
    if 0 not in value:
        return 1 if value.a > 0 else -1
    if value == 0 or sp.expand(number) == 0 or sp.simplify(number) == 0:
        return 0
    raise Unproved


def rational(end: Interval) -> sp.Expr:
    """Return a rational, or an infinity, that equals the end of an interval or is just below it."""
    if abs(end) > 2**4096:
        return -sp.oo if end < 0 else sp.Integer(2) ** 4096
    if abs(end) * 2**4096 < 1:
        return sp.S.Zero if end >= 0 else -(sp.S.Half**4096)
    return sp.Rational(*to_rational(end._mpi_[0]))


def as_float(number: sp.Expr) -> float:
    """Return 0 or a float of moderate size, within a relative 2⁻⁵², or raise `Unproved`."""
    if number == 0:
        return 0.0
    if number.is_Rational and abs(number.p.bit_length() - number.q.bit_length()) < 300:
        return number.p / number.q
    value = enclose(number)
    if not (abs(value).a > 2.0**-300 and abs(value).b < 2.0**300):
        raise Unproved
    if not value.delta < (abs(value) / 2**60).a:
        raise Unproved
    return to_float(value._mpi_[0], rnd="n")


def span(start: sp.Expr, stop: sp.Expr) -> Interval:
    """Return an interval that holds [start, stop]."""
    return iv.mpf([enclose(start).a, enclose(stop).b])


def meet(first: Interval, second: Interval) -> Interval:
    """Intersect two enclosures of the same values."""
    return iv.mpf([max(first.a, second.a), min(first.b, second.b)])


def exp(x: Interval) -> Interval:
    """Return exp of an interval."""
    low = -iv.inf if x.a < -_HUGE else min(x.a, _HUGE)
    high = iv.inf if x.b > _HUGE else max(x.b, -_HUGE)
    return iv.exp(iv.mpf([low, high]))


def log(x: Interval) -> Interval:
    """Return log of an interval that has no negative part."""
    if x.a < 0 or x.b == 0:
        raise Unproved
    return iv.ln(x)


def power(base: Interval, exponent: Interval) -> Interval:
    """Return a real power of an interval."""
    if exponent.a == exponent.b and abs(exponent) < 2**20 and exponent == int(exponent):
        if base == 0 and exponent < 0:
            raise Unproved
        return base ** int(exponent)
    if base == 0 and exponent.a > 0:
        return base
    return iv.sqrt(base) if exponent == 0.5 and base.a >= 0 else exp(exponent * log(base))


@lru_cache(maxsize=4096)
def _constant(node: sp.Basic) -> Interval:
    if node.is_Rational:
        return iv.mpf(node.p) / node.q
    if isinstance(node, Exponent):
        return _constant(node.value)
    if node.is_Float:
        return _constant(sp.Rational(node))
    if isinstance(node, sp.CRootOf) and node.is_real:
        step = sp.S.Half**100
        middle = node.eval_rational(dx=step)
        return span(middle - step, middle + step)
    if node in _NAMED:
        return _NAMED[node]
    raise Unproved


def _branches(node: sp.Piecewise, visit: Callable[[sp.Basic], Interval]) -> Interval:
    values = []
    for value, condition in node.args:
        holds = _truth(condition, visit)
        if holds is not False:
            values.append(visit(value))
        if holds:
            return iv.mpf([min(v.a for v in values), max(v.b for v in values)])
    raise Unproved


def _truth(condition: sp.Basic, visit: Callable[[sp.Basic], Interval]) -> bool | None:
    if condition is sp.true:
        return True
    if isinstance(condition, sp.And | sp.Or):
        parts, decisive = [_truth(c, visit) for c in condition.args], condition.func is sp.Or
        return decisive if decisive in parts else None if None in parts else not decisive
    if not condition.is_Relational:
        return None
    gap = visit(condition.lhs) - visit(condition.rhs)
    signs = [s for s, occurs in ((-1, gap.a < 0), (0, 0 in gap), (1, gap.b > 0)) if occurs]
    answers = {bool(condition.func(s, 0)) for s in signs}
    return answers.pop() if len(answers) == 1 else None


def _monotone(name: str, values: Interval = LINE, domain: Interval = LINE) -> Any:
    function = getattr(_mp, name)

    def at(end: Interval) -> Interval:
        if abs(end) > _HUGE and name in ("sinh", "tanh", "erf", "erfc"):
            side = 1 if end > 0 else -1
            ends = [at(side * _HUGE), iv.mpf(function(side * _mp.inf))]
            return iv.mpf([min(e.a for e in ends), max(e.b for e in ends)])
        return iv.mpf(function(_mp.make_mpf(end._mpi_[0]))) * _PADDING

    def rule(x: Interval) -> Interval:
        if x not in domain:
            raise Unproved
        first, last = at(x.a), at(x.b)
        return meet(iv.mpf([min(first.a, last.a), max(first.b, last.b)]), values)

    return rule


def _cosh(x: Interval) -> Interval:
    low, high = exp(abs(x).a).a, exp(abs(x).b).b
    return iv.mpf([(low + 1 / low).a, (high + 1 / high).b]) / 2


_UNIT = iv.mpf([-1, 1])
_NAMED = {sp.pi: +iv.pi, sp.E: +iv.e, sp.oo: iv.inf, -sp.oo: -iv.inf}
_RULES: dict[type, Callable[..., Interval]] = {
    sp.Add: lambda *args: reduce(add, args),
    sp.Mul: lambda *args: reduce(mul, args),
    sp.Max: lambda *args: iv.mpf([max(x.a for x in args), max(x.b for x in args)]),
    sp.Min: lambda *args: iv.mpf([min(x.a for x in args), min(x.b for x in args)]),
    sp.Pow: power,
    sp.Abs: abs,
    sp.exp: exp,
    sp.log: log,
    sp.sin: lambda x: iv.sin(x) if abs(x).b < _HUGE else _UNIT,
    sp.cos: lambda x: iv.cos(x) if abs(x).b < _HUGE else _UNIT,
    sp.cosh: _cosh,
    sp.sech: lambda x: 1 / _cosh(x),
    sp.sinh: _monotone("sinh"),
    sp.tanh: _monotone("tanh", _UNIT),
    sp.asinh: _monotone("asinh"),
    sp.acosh: _monotone("acosh", domain=1 + HALF_LINE),
    sp.atanh: _monotone("atanh", domain=_UNIT),
    sp.asin: _monotone("asin", domain=_UNIT),
    sp.acos: _monotone("acos", domain=_UNIT),
    sp.atan: _monotone("atan"),
    sp.erf: _monotone("erf", _UNIT),
    sp.erfc: _monotone("erfc", 1 + _UNIT),
}
