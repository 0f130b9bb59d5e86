"""Enclosures on a half-line t ≥ R, where plain intervals end in ∞ − ∞ or 0·∞.

A function is held as an interval times a scale exp(polynomial)·tᵃ·(log t)ᵇ. A sum takes the scale
of its largest term, and the other terms only widen the interval.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.functions import RECORDS
from symgeom.convexity import interval
from symgeom.convexity.exact import is_finite
from symgeom.convexity.interval import HALF_LINE, Interval, enclose, iv, sign
from symgeom.convexity.sizes import Unproved, is_small, rebuilt
from symgeom.convexity.special import turns_of
from symgeom.convexity.split import T

LogScale = dict[int, sp.Expr]
"""The logarithm of a scale. Key k > 0 holds the coefficient of tᵏ; the other keys follow."""
_LOG, _LOG_LOG, _ONE = 0, -1, -2

_SHARE = iv.mpf([0, 1])
_MOST_OPERATIONS = 200
_STARTS = (4, 2**6, 2**12, 2**24, 2**60, 2**1000)


class _Tail(NamedTuple):
    factor: Interval
    scale: LogScale


def enclose_tail(expr: sp.Expr, start: Interval) -> Interval:
    """Return an interval with every value of `expr` for T ≥ `start` > 1."""
    reader = _Reader(start)
    return reader.values(reader.read(expr))


@lru_cache(maxsize=1024)
def limit_at_infinity(expr: sp.Expr) -> sp.Expr | None:
    """Return the limit as T → ∞ if it is shown to be 0 or ±∞."""
    for _, (factor, _), trend in _readings(expr):
        if trend < 0 and abs(factor).b < iv.inf:
            return sp.S.Zero
        if trend > 0 and 0 not in factor:
            return sp.oo if factor.a > 0 else -sp.oo
    return None


def exact_limit(expr: sp.Expr) -> sp.Expr:
    """Return the limit as T → ∞, which may be infinite, or raise `Unproved`."""
    if not expr.has(T):
        return expr
    if (value := limit_at_infinity(expr)) is not None:
        return value
    for reader, _, trend in _readings(expr):
        with suppress(Unproved):
            if trend == 0:
                return reader.leading(expr)
    raise Unproved


def last_zero(expr: sp.Expr) -> sp.Expr | None:
    """Return a moderate number beyond which `expr` is shown to have no zero."""
    for reader, tail, _ in _readings(expr, _STARTS[:3]):
        if 0 not in tail.factor:
            return sp.Integer(int(reader.start))
    return None


def is_bounded_above(expr: sp.Expr) -> bool:
    """Return whether `expr` is shown to stay below a constant as T → ∞."""
    for reader, tail, trend in _readings(expr):
        if trend > 0 and tail.factor.a > 0:  # it tends to ∞, so no later start will do
            return False
        with suppress(Unproved):
            if reader.values(tail).b < iv.inf:
                return True
    return False


def _readings(
    expr: sp.Expr, starts: Iterable[int] = _STARTS
) -> Iterator[tuple["_Reader", _Tail, int]]:
    """Yield the tail from each start at which it can be read, with the trend of its scale."""
    for start in starts:
        reader = _Reader(iv.mpf(start))
        try:
            trend = _trend((tail := reader.read(expr)).scale)
        except Unproved:
            continue
        yield reader, tail, trend


def _trend(scale: LogScale) -> int:
    """Return 1 for a scale that grows without bound, −1 for one that vanishes, else 0."""
    key = max(scale, default=_ONE)
    return 0 if key == _ONE else sign(scale[key])


def _shifted(scale: LogScale, other: LogScale, multiple: sp.Expr | int) -> LogScale:
    sums = {k: scale.get(k, 0) + multiple * other.get(k, sp.S.Zero) for k in scale | other}
    return {k: c for k, c in sums.items() if sign(c)}


def _product(tails: Iterable[_Tail]) -> _Tail:
    factor, scale = iv.one, LogScale()
    for tail in tails:
        factor, scale = factor * tail.factor, _shifted(scale, tail.scale, 1)
    return _Tail(factor, scale)


def _power(base: _Tail, exponent: sp.Expr) -> _Tail:
    return _Tail(interval.power(base.factor, enclose(exponent)), _shifted({}, base.scale, exponent))


@lru_cache(maxsize=256)
def _logarithms(t: Interval) -> tuple[Interval, Interval]:
    return (log := interval.log(t)), interval.log(log)


class _Reader:
    """Gives the tail of each part of a formula, for T ≥ `start`."""

    def __init__(self, start: Interval) -> None:
        self.start = start
        self.known = {T: _Tail(iv.one, {_LOG: sp.S.One})}
        self.shares: dict[sp.Expr, sp.Dummy] = {}
        """For each special function, the unknown share in [0, 1] of its series' last term."""
        self.cancelled: set[sp.Expr] = set()

    def read(self, expr: sp.Expr) -> _Tail:
        if expr not in self.known:
            box = dict.fromkeys(self.shares.values(), _SHARE)
            self.known[expr] = self._read(expr) if expr.has(T) else _Tail(enclose(expr, box), {})
        return self.known[expr]

    def values(self, tail: _Tail) -> Interval:
        """Return the range of a tail, which needs its scale to be monotone."""
        if not tail.scale:
            return tail.factor
        trend, t = _trend(tail.scale), self.start
        log, log_log = _logarithms(t)
        basis = {_LOG: log, _LOG_LOG: log_log, _ONE: iv.one}
        slopes = {_LOG: iv.one, _LOG_LOG: 1 / log, _ONE: iv.zero}  # t times the derivative
        first, slope = iv.zero, iv.zero
        for k, c in tail.scale.items():
            first += enclose(c) * (t**k if k > 0 else basis[k])
            if k == max(tail.scale) or sign(c) != trend:  # the others have the sign of the trend
                slope += enclose(c) * (k * t**k if k > 0 else slopes[k])
        if (trend * slope).a < 0:
            raise Unproved
        spread = {1: 1 + HALF_LINE, 0: iv.one, -1: iv.mpf([0, 1])}[trend]
        return tail.factor * interval.exp(first) * spread

    def leading(self, expr: sp.Expr) -> sp.Expr:
        """Return the limit of `expr` divided by the varying part of its scale."""
        factor, scale = self.read(expr)
        if not expr.has(T) or expr == T:
            return sp.S.One if expr == T else expr
        if expr in self.cancelled:
            raise Unproved
        if expr.is_Add:
            tails = {term: self.read(term) for term in expr.args}
            top = [e for e, tail in tails.items() if not _trend(_shifted(tail.scale, scale, -1))]
            value = sp.Add(*map(self.leading, top)) if factor.delta < iv.inf else sp.nan
        elif expr.is_Mul:
            value = sp.Mul(*map(self.leading, expr.args))
        elif expr.is_Pow and not expr.exp.has(T):
            value = rebuilt(expr, [self.leading(expr.base), expr.exp])
        elif expr.func is sp.exp and _is_polynomial(expr.exp):
            value = sp.exp(scale.get(_ONE, 0))
        elif expr.func in (sp.cosh, sp.sinh, sp.sech) and _trend(scale):
            value = self.leading(expr.rewrite(sp.exp, deep=False))
        elif expr.is_Pow or _trend(scale):
            raise Unproved
        else:  # each function that has an enclosure is continuous
            value = rebuilt(expr, list(map(exact_limit, expr.args)))
        if not is_finite(value):
            raise Unproved
        return value

    def _read(self, expr: sp.Expr) -> _Tail:
        if expr.is_Add:
            total = self._sum([self.read(term) for term in expr.args])
            with suppress(Unproved):
                if 0 in total.factor and (finer := self._multiplied_out(expr)):
                    self.cancelled.add(expr)
                    return finer
            return total
        if expr.is_Mul:
            return _product(map(self.read, expr.args))
        if expr.is_Pow and expr.exp.has(T):
            return self._exp(expr.exp * sp.log(expr.base))
        if expr.is_Pow:
            return _power(self.read(expr.base), expr.exp)
        if expr.func is sp.exp:
            return self._exp(expr.args[0])
        if expr.func is sp.log:
            return self._log(expr.args[0])
        if expr.func is sp.Abs:
            factor, scale = self.read(expr.args[0])
            return _Tail(abs(factor), scale)
        if expr.func in (sp.cosh, sp.sinh, sp.sech):
            return self.read(expr.rewrite(sp.exp, deep=False))
        if expr.func in (sp.asinh, sp.acosh):
            return self.read(expr.rewrite(sp.log, deep=False))
        if expr.func is sp.gamma and _trend(self.read(expr.args[0]).scale) > 0:
            return self._exp(sp.loggamma(*expr.args))
        if expr.is_Piecewise:
            raise Unproved
        args = [self.values(self.read(arg)) for arg in expr.args]
        if (formula := self._asymptotic(expr)) is not None:
            return self.read(formula)
        return _Tail(interval.combine(expr, args), {})

    def _asymptotic(self, call: sp.Expr) -> sp.Expr | None:
        """Return a special function's formula for a large or small argument, from its record."""
        record = RECORDS.get(call.func)
        if not (record and (record.at_infinity or record.at_zero) and call.has(T)):
            return None
        if record.turns:
            turns_of(call)
        argument = self.read(call.args[-1])
        if record.at_zero and _trend(argument.scale) < 0 and argument.factor.a > 0:
            return record.at_zero(*call.args)
        if record.at_infinity and _trend(argument.scale) > 0 and self.values(argument).a >= 1:
            share = self.shares.setdefault(call, sp.Dummy("s", nonnegative=True))
            return record.at_infinity(*call.args, share)
        return None

    def _multiplied_out(self, total: sp.Expr) -> _Tail | None:
        """Read a sum again with the series of its special functions, whose first terms cancel."""
        formulas = {call: self._asymptotic(call) for call in total.atoms(sp.Function)}
        if any(formulas.values()):
            series = total.xreplace({call: f for call, f in formulas.items() if f is not None})
            if sp.count_ops(series) < _MOST_OPERATIONS:
                return self.read(sp.expand_mul(series))
        return None

    def _sum(self, terms: list[_Tail]) -> _Tail:
        top = terms[0].scale
        for term in terms[1:]:
            if _trend(_shifted(term.scale, top, -1)) > 0:
                top = term.scale
        parts = (self.values(_Tail(factor, _shifted(scale, top, -1))) for factor, scale in terms)
        return _Tail(sum(parts, iv.zero), top)

    def _exp(self, exponent: sp.Expr) -> _Tail:
        for term in sp.Add.make_args(exponent):
            size, body = term.as_independent(T, as_Add=False)
            if body.func in (sp.log, sp.asinh):
                base = self.read(body.rewrite(sp.log, deep=False).args[0])
                return _product([_power(base, size), self._exp(exponent - term)])
        plain, others = sp.sift(sp.Add.make_args(exponent), _is_polynomial, binary=True)
        terms = sp.Poly(sp.Add(*plain), T, domain="EX").terms()
        scale = {k or _ONE: c for (k,), c in terms if c != 0}
        other = self.read(sp.Add(*others))
        values = self.values(other)
        if _trend(other.scale) > 0 and 0 not in other.factor:  # eᵘ ≥ (u/8)⁸ for u ≥ 0
            n = 8 if other.factor.a > 0 else -8
            slack = (8.0**-8 + HALF_LINE) ** (n // 8)
            return _Tail(other.factor**n * slack, _shifted(scale, other.scale, n))
        return _Tail(interval.exp(values), scale)

    def _log(self, argument: sp.Expr) -> _Tail:
        factor, scale = self.read(argument)
        if not scale and 1 in factor and factor.a > 0:  # log u = (u − 1)/ξ with ξ between 1 and u
            excess = self.read(argument - 1)
            return _Tail(excess.factor / factor, excess.scale)
        terms = [_Tail(interval.log(factor), {})]
        for k, c in scale.items():
            if k == _LOG_LOG:
                least = _logarithms(self.start)[1]
                terms.append(_Tail(enclose(c) * (least + HALF_LINE), {}))
            else:
                size = {_LOG: sp.Integer(k)} if k > 0 else {_LOG_LOG: sp.S.One} if k == _LOG else {}
                terms.append(_Tail(enclose(c), size))
        return self._sum(terms)


def _is_polynomial(expr: sp.Expr) -> bool:
    return bool(expr.is_polynomial(T)) and (not expr.has(T) or is_small(expr.as_independent(T)[1]))
