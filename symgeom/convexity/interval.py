"""Interval arithmetic on sympy expressions, with outward rounding and no overflow.

mpmath rounds its arithmetic outward, but not its exponentials and logarithms. So each function is
taken from `mpmath.libmp` with spare bits, and padded. No precision is ever changed.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from mpmath import libmp
from mpmath.ctx_iv import MPIntervalContext

from symgeom.algebra.stand_ins import Opaque
from symgeom.convexity.sizes import Unproved, cancels
from symgeom.convexity.special import enclose_special, turns_of

Interval = Any
"""An mpmath interval; its ends are ``.a`` and ``.b``."""

_PRECISIONS = (128, 512, 2048, 8192)
_SPARE_BITS = 32


@cache
def _context(bits: int) -> MPIntervalContext:
    context = MPIntervalContext()
    context.prec = bits
    return context


iv = _context(_PRECISIONS[0])

LINE = iv.mpf(["-inf", "inf"])
HALF_LINE = iv.mpf([0, "inf"])

_UNIT = iv.mpf([-1, 1])
_HUGE = iv.mpf(2) ** 64  # beyond this, the exponent of an exponential is itself too long


def enclose(expr: sp.Basic, box: Mapping[sp.Basic, Interval] | None = None) -> Interval:
    """Return an interval with every value of `expr` on the box, or raise `Unproved`."""
    return encloser(box or {})(expr)


def encloser(box: Mapping[sp.Basic, Interval]) -> Callable[[sp.Basic], Interval]:
    """Return `enclose` for one box, with a memory of the subexpressions that it has met."""
    known = dict(box)

    def visit(node: sp.Basic) -> Interval:
        if node not in known:
            known[node] = _constant(node) if _is_constant(node) else _read(node, visit, iv)
        return known[node]

    return visit


def combine(node: sp.Basic, args: list[Interval]) -> Interval:
    """Apply the outermost function of `node` to intervals."""
    if node.func in _RULES:
        return _RULES[node.func](*args)
    return enclose_special(node, args[-1], lambda number: _at_precision(number, args[-1].ctx.prec))


def sign(number: sp.Expr) -> int:
    """Return the sign of a real constant, or raise `Unproved`."""
    if number.is_Number and number is not sp.nan:
        return bool(number.is_extended_positive) - bool(number.is_extended_negative)
    value = enclose(number)
    if 0 not in value:
        return 1 if value.a > 0 else -1
    if value.a == value.b or cancels(number):
        return 0
    raise Unproved


def rational(end: Interval) -> sp.Expr:
    """Return a rational, or an infinity, that equals the end of an interval or is just below it."""
    if abs(end) > 2**4096:
        return -sp.oo if end < 0 else sp.Integer(2) ** 4096
    if abs(end) * 2**4096 < 1:
        return sp.S.Zero if end >= 0 else -(sp.S.Half**4096)
    return sp.Rational(*map(int, libmp.to_rational(end._mpi_[0])))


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
    return float(libmp.to_float(value._mpi_[0], rnd=libmp.round_nearest))


def span(start: sp.Expr, stop: sp.Expr) -> Interval:
    """Return an interval that holds [start, stop]."""
    return iv.mpf([enclose(start).a, enclose(stop).b])


def meet(first: Interval, second: Interval) -> Interval:
    """Intersect two enclosures of the same values."""
    return first.ctx.mpf([max(first.a, second.a), min(first.b, second.b)])


def hull(*parts: Interval) -> Interval:
    """Return the least interval that holds all the parts."""
    return parts[0].ctx.mpf([min(x.a for x in parts), max(x.b for x in parts)])


def exp(x: Interval) -> Interval:
    """Return exp of an interval."""
    low = -iv.inf if x.a < -_HUGE else min(x.a, _HUGE)
    high = iv.inf if x.b > _HUGE else max(x.b, -_HUGE)
    return _monotone(libmp.mpf_exp, x.ctx.mpf([low, high]))


def log(x: Interval) -> Interval:
    """Return log of an interval that has no negative part."""
    if x.a < 0 or x.b == 0:
        raise Unproved
    return _monotone(libmp.mpf_log, x)


def power(base: Interval, exponent: Interval) -> Interval:
    """Return a real power of an interval."""
    if exponent.a == exponent.b and abs(exponent) < 2**20 and exponent == int(exponent):
        if base == 0 and exponent < 0:
            raise Unproved
        return base ** int(exponent)
    if base == 0 and exponent.a > 0:
        return base
    if exponent == 0.5 and base.a >= 0:
        return base.ctx.sqrt(base)
    return exp(exponent * log(base))


@lru_cache(maxsize=2**14)
def _is_constant(node: sp.Basic) -> bool:
    return not node.free_symbols


@lru_cache(maxsize=2**14)
def _constant(node: sp.Basic) -> Interval:
    """Enclose a constant, with as many bits as its cancellation needs, up to the last precision."""
    for bits in _PRECISIONS:
        try:
            value = _at_precision(node, bits)
        except Unproved:  # a tiny argument of a logarithm or a root may yet show its sign
            if bits == _PRECISIONS[-1]:
                raise
            continue
        if value.a == value.b or value.delta.b < (abs(value) / 2**100).a:
            break
    return +iv.make_mpf(value._mpi_)


@lru_cache(maxsize=2**14)
def _at_precision(node: sp.Basic, bits: int) -> Interval:
    return _read(node, lambda arg: _at_precision(arg, bits), _context(bits))


def _read(node: sp.Basic, visit: Callable[[sp.Basic], Interval], ctx: Any) -> Interval:
    if node.is_Rational:
        return ctx.mpf(int(node.p)) / int(node.q)
    if node.is_Float or isinstance(node, Opaque):
        return visit(sp.Rational(node) if node.is_Float else node.value)
    if node in (sp.oo, -sp.oo):
        return ctx.inf if node > 0 else -ctx.inf
    if node in (sp.pi, sp.E):
        return 4 * _RULES[sp.atan](ctx.one) if node is sp.pi else exp(ctx.one)
    if isinstance(node, sp.CRootOf) and node.is_real:
        step = sp.S.Half**110
        return visit(node.eval_rational(dx=step)) + visit(step) * ctx.mpf([-1, 1])
    if node.is_Piecewise:
        return _branches(node, visit)
    if node is sp.EulerGamma:
        return -visit(sp.polygamma(0, 1, evaluate=False))
    if node.func is sp.zeta and len(node.args) == 1 and node.args[0].is_Integer:
        slope = sp.polygamma(n := node.args[0] - 1, 1, evaluate=False)
        return abs(visit(slope)) / visit(sp.factorial(n))
    if node.func not in _RULES:
        turns_of(node)  # raises, before any argument that is not a number is visited
    return combine(node, [visit(arg) for arg in node.args])


def _branches(node: sp.Piecewise, visit: Callable[[sp.Basic], Interval]) -> Interval:
    values = []
    for value, condition in node.args:
        holds = _truth(condition, visit)
        if holds is not False:
            values.append(visit(value))
        if holds:
            return hull(*values)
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


def _monotone(function: Callable[..., Any], x: Interval, loss: int = 1) -> Interval:
    """Apply a monotone function of `libmp`, which may need `loss` times the bits that it gives."""
    bits, ends = x.ctx.prec, []
    for end in dict.fromkeys(x._mpi_):
        value = function(end, loss * bits + _SPARE_BITS, libmp.round_nearest)
        is_exact = not value[1] or (end == libmp.fzero and value == libmp.fone)
        slack = libmp.fzero if is_exact else libmp.mpf_shift(libmp.mpf_abs(value), -bits)
        low = libmp.mpf_sub(value, slack, bits, libmp.round_floor)
        ends.append(x.ctx.make_mpf((low, libmp.mpf_add(value, slack, bits, libmp.round_ceiling))))
    return hull(*ends)


def _inverse(function: Callable[..., Any], domain: Interval) -> Callable[[Interval], Interval]:
    """Return the rule for an inverse function, which loses digits at the ends of its domain."""

    def rule(x: Interval) -> Interval:
        if not (domain.a <= x.a and x.b <= domain.b):
            raise Unproved
        return _monotone(function, x, loss=2)

    return rule


def _saturating(
    function: Callable[..., Any], first: float, last: float
) -> Callable[[Interval], Interval]:
    """Return the rule for a function that goes from `first` at −∞ to `last` at ∞."""

    def rule(x: Interval) -> Interval:
        near = x.ctx.mpf([min(max(end, -_HUGE), _HUGE) for end in (x.a, x.b)])
        limits = [first] * (x.a < -_HUGE) + [last] * (x.b > _HUGE)
        values = hull(_monotone(function, near), *map(iv.mpf, limits))
        return meet(values, iv.mpf(sorted([first, last])))

    return rule


def _asinh(x: Any, bits: int, rounding: str) -> Any:
    return x if not x[1] else libmp.mpf_asinh(x, bits, rounding)


def _cosh(x: Interval) -> Interval:
    growth = meet(exp(abs(x)), 1 + HALF_LINE)
    low, high = growth.a, growth.b
    return x.ctx.mpf([(low + 1 / low).a, (high + 1 / high).b]) / 2


_RULES: dict[Any, Any] = {
    sp.Add: lambda *args: reduce(add, args),
    sp.Mul: lambda *args: reduce(mul, args),
    sp.Max: lambda *args: args[0].ctx.mpf([max(x.a for x in args), max(x.b for x in args)]),
    sp.Min: lambda *args: args[0].ctx.mpf([min(x.a for x in args), min(x.b for x in args)]),
    sp.Pow: power,
    sp.Abs: abs,
    sp.exp: exp,
    sp.log: log,
    sp.sin: lambda x: x.ctx.sin(x) if abs(x).b < _HUGE else _UNIT,  # mpmath pads these two
    sp.cos: lambda x: x.ctx.cos(x) if abs(x).b < _HUGE else _UNIT,
    sp.cosh: _cosh,
    sp.sech: lambda x: 1 / _cosh(x),
    sp.sinh: _saturating(libmp.mpf_sinh, -math.inf, math.inf),
    sp.tanh: _saturating(libmp.mpf_tanh, -1, 1),
    sp.erf: _saturating(libmp.mpf_erf, -1, 1),
    sp.erfc: _saturating(libmp.mpf_erfc, 2, 0),
    sp.atan: _inverse(libmp.mpf_atan, LINE),
    sp.asinh: _inverse(_asinh, LINE),
    sp.acosh: _inverse(libmp.mpf_acosh, 1 + HALF_LINE),
    sp.atanh: _inverse(libmp.mpf_atanh, _UNIT),
    sp.asin: _inverse(libmp.mpf_asin, _UNIT),
    sp.acos: _inverse(libmp.mpf_acos, _UNIT),
}
