"""Evaluate a real formula at a point. Infinities and NaN behave as they do in doubles.

A ball whose midpoint is NaN has no real value; with an infinite radius, its value is unknown.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp
from mpmath.libmp import to_rational
from sympy.core.relational import Relational

from symgeom.algebra.functions import RECORDS, Function, rewritten
from symgeom.algebra.functions.nodes import Composite, Exp, Gap, Primitive, Select, Shift
from symgeom.errors import InputError
from symgeom.precise.ball_arithmetic import FAILURES, TESTS, Ball, Imprecise, Scope, Value

_LARGEST_ARGUMENT = 4096  # bits before the point; sin would need as many digits of π


def enclose(expr: sp.Expr, values: Mapping[sp.Symbol, Any], ctx: Any) -> Ball:
    """Return `expr` at exact values, in a context from `precision`."""
    return RealScope(ctx, values, ties=True).enclose(expr)


class RealScope(Scope):
    """A scope whose functions are those of the records, and in which floats are exact.

    With `ties`, the two sides of a condition count as equal unless they can be told apart.
    """

    def __init__(self, ctx: Any, values: Mapping[sp.Symbol, Any], ties: bool) -> None:
        super().__init__(ctx, {})
        self.values |= {symbol: self._exact(v) for symbol, v in values.items()}
        self.is_on_root = ties
        self.unknown, self.undefined = Ball(ctx.nan, ctx.inf), Ball(ctx.nan, ctx.zero)

    def enclose(self, node: sp.Basic) -> Ball:
        return self.ball(self.value(node))

    def not_finite(self, mid: Any) -> Ball:
        return Ball(mid, self.ctx.zero)

    def compute(self, node: Any) -> Value:
        if node.is_Rational or node.is_NumberSymbol:
            return super().compute(node)
        if node.is_Number:
            return self._exact(self.ctx.make_mpf(node._as_mpf_val(self.ctx.prec)))
        if isinstance(node, Select | sp.Piecewise):
            return self._branch(node)
        if hasattr(node, "precise"):
            return self._delegated(node)
        if (other := _unfolded(node)) is not None:
            return self.value(other)
        record = RECORDS.get(node.func)
        record = record if record and record.precise else None
        values = [self.value(arg) for arg in (record.arguments(node) if record else node.args)]
        if lost := [v for v in values if isinstance(v, Ball) and v.mid != v.mid]:
            return max(lost, key=lambda ball: ball.radius)
        try:
            value = self._operation(node, record, values) if values else self.undefined
        except Imprecise:
            return self.unknown
        return self._exact(value.mid) if isinstance(value, Ball) and not value.radius else value

    def _operation(self, node: Any, record: Function | None, values: list[Value]) -> Value:
        if node.is_Add or node.is_Mul:
            return self.add(values) if node.is_Add else self.multiply(values)
        if node.is_Pow:
            return self.power(*values)
        if isinstance(node, Gap):
            return self.subtract(*values)
        if isinstance(node, sp.Max | sp.Min | Shift):
            return self.extreme(min if isinstance(node, sp.Min) else max, values)
        if isinstance(node, sp.exp | Exp | sp.log):
            return (self.log if isinstance(node, sp.log) else self.exp)(*values)
        if record is None:
            if node.is_number and (constant := node._evalf(self.ctx.prec)).is_Float:
                return self.rounded(self.ctx.make_mpf(constant._mpf_))
            raise InputError(f"{type(node).__name__} has no numeric value. Write it another way.")
        domain = record.domain if record.lenient else None
        if domain and self._holds(domain(*record.arguments(node))) is False:
            return self.undefined
        return self._apply(record, list(map(self.ball, values)))

    def _delegated(self, node: Any) -> Ball:
        """Call a node's own `precise` method, whose arguments must keep half of the digits."""
        ctx, used = self.ctx, []

        def argument(expr: sp.Basic) -> Any:
            used.append(self.enclose(expr))
            return used[-1].mid

        try:
            mid = ctx.mpf(node.precise(ctx, argument))
        except FAILURES:
            return self.unknown
        if any(radius and not radius <= ctx.ldexp(abs(m), -ctx.prec // 2) for m, radius in used):
            return self.unknown
        return self.rounded(mid, ctx.ldexp(abs(mid), -ctx.prec // 2))

    def _exact(self, number: Any) -> Value:
        if isinstance(number, float) and math.isfinite(number):
            return Fraction(number)
        number = self.ctx.convert(number)
        if not number or (self.ctx.isnormal(number) and abs(number.exp) < _LARGEST_ARGUMENT):
            return Fraction(*map(int, to_rational(number._mpf_)))
        return Ball(number, self.ctx.zero)

    def power(self, base: Value, exponent: Value) -> Value:
        ctx, (mid, radius) = self.ctx, self.ball(base)
        n = None if isinstance(exponent, Ball) or exponent.denominator > 1 else exponent.numerator
        if n is not None and abs(n) < 2**20 and (mid or radius or n >= 0):
            return self.whole_power(base, n) if n else Fraction(1)
        p, spread = self.ball(exponent)
        if abs(mid) <= radius:
            if spread < p < 2**64:
                return Ball(ctx.zero, 2 * (2 * radius) ** p)
            return self.unknown if radius else Ball(ctx.inf if p < 0 else mid, radius)
        if not spread and p == 0.5 and 0 < mid < ctx.inf:
            return self.rounded(root := ctx.sqrt(mid), radius / root)
        size = self.log(Ball(mid if n is None else abs(mid), radius))
        value, error = self.ball(self.exp(self.multiply([exponent, size])))
        return Ball(-value if mid < 0 and n and n % 2 else value, error)

    def exp(self, value: Value) -> Value:
        if isinstance(value, Ball) and not self.ctx.isnormal(value.mid) and not value.radius:
            return Ball(self.ctx.exp(value.mid), value.radius)
        return super().exp(value)

    def log(self, value: Value) -> Ball:
        ball = mid, radius = self.ball(value)
        if mid < -2 * radius:
            return self.undefined
        return super().log(ball) if mid or radius else Ball(self.ctx.ninf, radius)

    def _apply(self, record: Function, balls: list[Ball]) -> Ball:
        """Apply a function, and bound the error by moving each argument within its own."""
        ctx, mids = self.ctx, [ball.mid for ball in balls]
        if record.condition is not None and balls[0].radius < abs(mids[0]) / 2**20:
            far = ctx.ldexp(ctx.sign(mids[0]), 64)
            is_flat = abs(mids[0]) > 2**64 and self._call(record, [far]) in (-1, 1)
            value = self._call(record, [far] if is_flat else mids)  # tanh would form exp(2t)
            return self.rounded(
                value, 2 * record.condition * balls[0].radius * abs(value / mids[0])
            )
        if any(b.radius > 2.0**-20 or _LARGEST_ARGUMENT < ctx.mag(b.mid) < ctx.inf for b in balls):
            return self.unknown
        if self.is_on_root and record.steps and abs(mids[0] - ctx.nint(mids[0])) <= balls[0].radius:
            return Ball(self._call(record, [ctx.nint(mids[0])]), ctx.zero)
        try:
            values = [self._call(record, mids)]
            for i, ball in enumerate(balls):
                step = self.rounded(*ball).radius
                for moved in (ball.mid - step, ball.mid + step) if ball.radius else ():
                    values.append(self._call(record, [*mids[:i], moved, *mids[i + 1 :]]))
        except FAILURES:
            return self.unknown
        real = [value for value in values if value == value]
        if not real:
            return self.undefined
        if len(set(real)) > 1 and not all(map(ctx.isfinite, real)):
            return self.unknown
        spread = 2 * len(balls) * (max(real) - min(real)) if len(set(real)) > 1 else ctx.zero
        if len(real) < len(values):  # at the end of a domain, where the slope may be infinite
            spread += 8 * ctx.sqrt(max(ball.radius for ball in balls))
        return Ball(real[0], spread) if record.ulps == 0 else self.rounded(real[0], spread)

    def _call(self, record: Function, mids: list[Any]) -> Any:
        ctx, how = self.ctx, record.precise
        sizes = [0, *(ctx.mag(mid) for mid in mids if ctx.isnormal(mid))] if mids[1:] else [0]
        # mpmath adds some arguments, as in Γ(a + b), and must not round the sum to a pole.
        with ctx.extraprec(min(max(sizes) - min(sizes), _LARGEST_ARGUMENT)):
            value = how(ctx, *mids) if callable(how) else getattr(ctx, str(how))(*mids)
        return ctx.nan if value.imag else ctx.mpf(value.real)

    def _branch(self, node: sp.Basic) -> Value:
        pieces = node.args
        if isinstance(node, Select):
            pieces = ((pieces[1], pieces[0]), (pieces[2], sp.true))
        for value, condition in pieces:
            if (holds := self._holds(condition)) is not False:
                return self.value(value) if holds else self.unknown
        return self.undefined

    def _holds(self, condition: Any) -> bool | None:
        if not condition.args:
            return bool(condition)
        if isinstance(condition, Relational):
            a, b = map(self.enclose, condition.args)
            compare, radius = TESTS[condition.rel_op], a.radius + b.radius
            if not radius or abs(a.mid - b.mid) > radius:
                return bool(compare(a.mid, b.mid))
            return compare(0, 0) if self.is_on_root and radius < self.ctx.inf else None
        parts = [self._holds(part) for part in condition.args]
        if isinstance(condition, sp.And | sp.Or) and isinstance(condition, sp.Or) in parts:
            return isinstance(condition, sp.Or)
        return None if None in parts else bool(condition.func(*parts))


@lru_cache(maxsize=4096)
def _unfolded(node: sp.Basic) -> sp.Basic | None:
    """Return a node in other functions, if it has no many-digit value of its own."""
    if (other := rewritten(node)) is not None:
        return other
    record = RECORDS.get(node.func)
    if (
        not isinstance(node, Primitive)
        or isinstance(node, Gap | Shift)
        or (record and record.precise)
    ):
        return None
    return node.lowered() if isinstance(node, Composite) and not record else node.plain()
