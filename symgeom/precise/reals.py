"""Evaluate a real formula at a point. Infinities and NaN behave as they do in doubles.

A ball whose midpoint is NaN has no real value; with an infinite radius, its value is unknown.
"""

from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any

import mpmath
import sympy as sp
from sympy.core.relational import Relational

from symgeom.errors import InputError
from symgeom.precise.balls import TESTS, Ball
from symgeom.symbolic.functions import RECORDS, Function, rewritten
from symgeom.symbolic.functions.nodes import Composite, Exp, Gap, Primitive, Select, Shift

_LARGEST_ARGUMENT = 4096  # bits before the point; sin would need as many digits of π
_FAILURES = (ValueError, ArithmeticError, NotImplementedError, mpmath.libmp.NoConvergence)


def enclose(expr: sp.Expr, values: Mapping[sp.Symbol, Any], ctx: Any) -> Ball:
    """Return `expr` at exact values, in a context from `precision`."""
    point = RealScope(ctx, ties=True)
    point.known |= {symbol: Ball(value, ctx.zero) for symbol, value in values.items()}
    return point.value(expr)


class RealScope:
    """The values of expressions at one point and one precision."""

    def __init__(self, ctx: Any, ties: bool) -> None:
        self.ctx, self.ties = ctx, ties
        self.known: dict[sp.Basic, Ball] = {}
        self.unknown, self.undefined = Ball(ctx.nan, ctx.inf), Ball(ctx.nan, ctx.zero)

    def value(self, node: sp.Basic) -> Ball:
        if (ball := self.known.get(node)) is None:
            ball = self.known[node] = self._compute(node)
        return ball

    def _compute(self, node: sp.Basic) -> Ball:
        if not node.args:
            return self._number(node)
        if isinstance(node, Select | sp.Piecewise):
            return self._branch(node)
        if hasattr(node, "precise"):
            return self._delegated(node)
        if (other := _unfolded(node)) is not None:
            return self.value(other)
        record = RECORDS.get(node.func)
        has_value = record is not None and record.precise is not None
        args = record.arguments(node) if record and has_value else node.args
        balls = [self.value(arg) for arg in args]
        if self.unknown in balls:
            return self.unknown
        if any(ball.mid != ball.mid for ball in balls):
            return self.undefined
        if node.is_Add or node.is_Mul:
            return reduce(self._add if node.is_Add else self._multiply, balls)
        if node.is_Pow:
            return self._power(*balls)
        if isinstance(node, Gap):
            return self._subtract(*balls)
        if isinstance(node, sp.Max | sp.Min | Shift):
            return self._extreme(node, balls)
        if isinstance(node, sp.exp | Exp | sp.log):
            return (self._log if isinstance(node, sp.log) else self._exp)(*balls)
        if record is None or not has_value:
            if node.is_number and (constant := node._evalf(self.ctx.prec)).is_Float:
                return self._rounded(self._number(constant).mid)
            raise InputError(f"{type(node).__name__} has no numeric value. Write it another way.")
        if record.lenient and record.domain and self._holds(record.domain(*args)) is False:
            return self.undefined
        return self._apply(record, balls)

    def _delegated(self, node: Any) -> Ball:
        """Have a node compute itself, from arguments that keep half of the digits."""
        ctx, used = self.ctx, []

        def argument(expr: sp.Basic) -> Any:
            used.append(self.value(expr))
            return used[-1].mid

        try:
            mid = ctx.mpf(node.precise(ctx, argument))
        except _FAILURES:
            return self.unknown
        if any(radius and not radius <= ctx.ldexp(abs(m), -ctx.prec // 2) for m, radius in used):
            return self.unknown
        return self._rounded(mid, ctx.ldexp(abs(mid), -ctx.prec // 2))

    def _rounded(self, mid: Any, radius: Any = 0) -> Ball:
        if mid and not self.ctx.isnormal(mid):
            return Ball(mid, self.ctx.zero)
        return Ball(mid, self.ctx.ldexp(abs(mid), 4 - self.ctx.prec) + radius)

    def _number(self, node: Any) -> Ball:
        ctx = self.ctx
        if node.is_Rational:
            is_exact = node.q & (node.q - 1) == 0 and node.p.bit_length() <= ctx.prec
            mid = ctx.mpf(node.p) / node.q
            return Ball(mid, ctx.zero) if is_exact else self._rounded(mid)
        if node.is_Number:
            return Ball(ctx.make_mpf(node._as_mpf_val(ctx.prec)), ctx.zero)
        if node.is_NumberSymbol:
            return self._rounded(ctx.make_mpf(node._as_mpf_val(ctx.prec)))
        return self.undefined

    def _add(self, a: Ball, b: Ball) -> Ball:
        total, radius = a.mid + b.mid, a.radius + b.radius
        is_exact = not radius and total - a.mid == b.mid and total - b.mid == a.mid
        return Ball(total, radius) if is_exact else self._rounded(total, radius)

    def _subtract(self, a: Ball, b: Ball) -> Ball:
        return self._add(a, Ball(-b.mid, b.radius))

    def _multiply(self, a: Ball, b: Ball) -> Ball:
        product = a.mid * b.mid
        if not (a.radius or b.radius) and a.mid.bc + b.mid.bc <= self.ctx.prec:
            return Ball(product, a.radius)
        return self._rounded(product, abs(a.mid) * b.radius + (abs(b.mid) + b.radius) * a.radius)

    def _power(self, base: Ball, exponent: Ball) -> Ball:
        ctx, (mid, radius), p = self.ctx, base, exponent.mid
        if not (p or exponent.radius):
            return Ball(ctx.one, ctx.zero)
        if abs(mid) <= radius:
            if exponent.radius < p < 2**64:
                return Ball(ctx.zero, 2 * (2 * radius) ** p)
            return self.unknown if radius else Ball(ctx.inf if p < 0 else mid, radius)
        is_whole = not exponent.radius and ctx.isint(p)
        if is_whole and abs(p) < 2**20 and 4 * radius * abs(p) < abs(mid):
            value = mid ** int(p)
            if not radius and 0 < p * mid.bc <= ctx.prec:
                return Ball(value, radius)
            return self._rounded(value, radius and 2 * radius * abs(p * value / mid))
        size = self._log(Ball(abs(mid), radius) if is_whole else base)
        if size.mid != size.mid:
            return size
        value, error = self._exp(self._multiply(exponent, size))
        return Ball(-value if mid < 0 and not ctx.isint(p / 2) else value, error)

    def _exp(self, t: Ball) -> Ball:
        ctx, (mid, radius) = self.ctx, t
        if not radius and not ctx.isnormal(mid):
            return Ball(ctx.exp(mid), radius)
        if radius < 0.5 and ctx.mag(mid) < _LARGEST_ARGUMENT:
            value = ctx.exp(mid)
            return self._rounded(value, 2 * radius * value)
        is_negligible = mid + radius < -(2**64)
        return Ball(ctx.zero, ctx.ldexp(1, -(2**64))) if is_negligible else self.unknown

    def _log(self, t: Ball) -> Ball:
        mid, radius = t
        if radius and abs(mid) <= 2 * radius:
            return self.unknown
        if mid < 0:
            return self.undefined
        return self._rounded(self.ctx.ln(mid), radius and 2 * radius / mid)

    def _extreme(self, node: sp.Basic, balls: list[Ball]) -> Ball:
        best = (min if isinstance(node, sp.Min) else max)(balls)
        rivals = [b for b in balls if not abs(b.mid - best.mid) > b.radius + best.radius]
        return Ball(best.mid, max(b.radius for b in rivals))

    def _apply(self, record: Function, balls: list[Ball]) -> Ball:
        """Apply a function, and bound the error by moving each argument within its own."""
        ctx, mids = self.ctx, [ball.mid for ball in balls]
        if record.condition is not None and balls[0].radius < abs(mids[0]) / 2**20:
            far = ctx.ldexp(ctx.sign(mids[0]), 64)
            is_flat = abs(mids[0]) > 2**64 and self._call(record, [far]) in (-1, 1)
            value = self._call(record, [far] if is_flat else mids)  # tanh would form exp(2t)
            return self._rounded(
                value, 2 * record.condition * balls[0].radius * abs(value / mids[0])
            )
        if any(b.radius > 2.0**-20 or _LARGEST_ARGUMENT < ctx.mag(b.mid) < ctx.inf for b in balls):
            return self.unknown
        if self.ties and record.steps and abs(mids[0] - ctx.nint(mids[0])) <= balls[0].radius:
            return Ball(self._call(record, [ctx.nint(mids[0])]), ctx.zero)
        try:
            values = [self._call(record, mids)]
            for i, ball in enumerate(balls):
                step = self._rounded(*ball).radius
                for moved in (ball.mid - step, ball.mid + step) if ball.radius else ():
                    values.append(self._call(record, [*mids[:i], moved, *mids[i + 1 :]]))
        except _FAILURES:
            return self.unknown
        real = [value for value in values if value == value]
        if not real:
            return self.undefined
        if len(set(real)) > 1 and not all(map(ctx.isfinite, real)):
            return self.unknown
        spread = 2 * len(balls) * (max(real) - min(real))
        if len(real) < len(values):  # at the end of a domain, where the slope may be infinite
            spread += 8 * ctx.sqrt(max(ball.radius for ball in balls))
        return Ball(real[0], spread) if record.ulps == 0 else self._rounded(real[0], spread)

    def _call(self, record: Function, mids: list[Any]) -> Any:
        ctx, how = self.ctx, record.precise
        sizes = [0, *(ctx.mag(mid) for mid in mids if ctx.isnormal(mid))] if mids[1:] else [0]
        # mpmath adds some arguments, as in Γ(a + b), and must not round the sum to a pole.
        with ctx.extraprec(min(max(sizes) - min(sizes), _LARGEST_ARGUMENT)):
            value = how(ctx, *mids) if callable(how) else getattr(ctx, str(how))(*mids)
        return ctx.nan if value.imag else ctx.mpf(value.real)

    def _branch(self, node: sp.Basic) -> Ball:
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
            a, b = map(self.value, condition.args)
            compare, radius = TESTS[condition.rel_op], a.radius + b.radius
            if not radius or abs(a.mid - b.mid) > radius:
                return bool(compare(a.mid, b.mid))
            return compare(0, 0) if self.ties and radius < self.ctx.inf else None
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
