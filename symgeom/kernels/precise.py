"""Evaluate real expressions at one point, with as many digits as their cancellations need.

Two precisions can agree on a wrong value, so each value carries a bound on its error, and the
precision rises until that is small. Infinities and NaN behave as they do in doubles.
"""

import math
import operator
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache, partial, reduce
from typing import Any, NamedTuple

import mpmath
import sympy as sp
from sympy.core.relational import Relational

from symgeom.errors import InputError
from symgeom.kernels.plan import Program
from symgeom.symbolic.functions import ELEMENTARY, RECORDS, Function, rewritten
from symgeom.symbolic.functions.nodes import Composite, Exp, Gap, Primitive, Select, Shift
from symgeom.symbolic.timelimit import attempt

PRECISIONS = (128, 384, 1280, 4352)  # bits; the third tells 0 from the smallest double
SECONDS = 3  # for one point; mpmath sums some series for longer, at extreme arguments

_WANTED_BITS = 55
_LARGEST_ARGUMENT = 4096  # bits before the point; sin would need as many digits of π
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FAILURES = (ValueError, ArithmeticError, NotImplementedError, mpmath.libmp.NoConvergence)
_lock = threading.RLock()  # mpmath's caches of constants are shared, and not safe across threads


class Precise:
    """The outputs of a program as a function of one point, right to the last digit of a double.

    Parameters
    ----------
    program : Program
    outputs : sequence of expressions
        Plain or stable. Floats in them count as exact.
    absolute : float
        An error that is small enough whatever the value. By default it is below any double.

    Examples
    --------
    >>> x = sp.Symbol("x")
    >>> Precise(Program([x]), [(1 - sp.cos(x)) / x**2, sp.log(-x)])([1e-9])
    [0.5, nan]
    """

    def __init__(self, program: Program, outputs: Iterable[sp.Expr], absolute: float = 0.0) -> None:
        self.program, self.outputs, self.absolute = program, list(map(sp.S, outputs)), absolute

    def __call__(self, point: Iterable[float], params: Iterable[float] = ()) -> list[float]:
        """Return the outputs. One that has no real value, or that does not settle, is NaN."""
        found = self.settled([*point, *params], range(len(self.outputs)))
        return [found.get(k, math.nan) for k in range(len(self.outputs))]

    def settled(
        self, inputs: Sequence[float], wanted: Iterable[int], last: bool = True
    ) -> dict[int, float]:
        """Return those of the `wanted` outputs that settle, by position.

        Only the `last` resort uses the highest precision, at which the two sides of a condition
        count as equal unless they can be told apart.
        """
        found: dict[int, float] = {}
        refine = partial(self._refine, inputs, set(wanted), last, found)
        with precision(PRECISIONS[0]):
            refine() if self._is_elementary else attempt(SECONDS, refine)
        return found

    @cached_property
    def _is_elementary(self) -> bool:
        """Whether the time is bounded without a watchdog, which is slow to start."""
        exprs = [*self.outputs, *(expr for _, expr in self.program.definitions)]
        return all(f.func in ELEMENTARY for e in exprs for f in e.atoms(sp.Function))

    def _refine(
        self, inputs: Sequence[float], wanted: set[int], last: bool, found: dict[int, float]
    ) -> None:
        ctx, program = _context(), self.program
        enough = max(ctx.mpf(self.absolute), ctx.ldexp(1, -1076))
        for ctx.prec in PRECISIONS if last else PRECISIONS[:-1]:
            point = _Point(ctx, ctx.prec == PRECISIONS[-1])
            for symbol, value in zip((*program.variables, *program.params), inputs, strict=True):
                point.known[symbol] = Ball(ctx.mpf(float(value)), ctx.zero)
            for symbol, expr in program.definitions:
                point.known[symbol] = point.value(expr)
            for k in wanted - set(found):
                mid, radius = point.value(self.outputs[k])
                if radius <= enough or radius <= ctx.ldexp(abs(mid), -_WANTED_BITS):
                    found[k] = 0.0 if abs(mid) <= radius else float(mid)
            if len(found) == len(wanted):
                return


@lru_cache(maxsize=4096, typed=True)
def as_double(constant: sp.Expr) -> float:
    """Return the double nearest to a real constant."""
    try:
        if not constant.args:
            return float(constant)
        (value,) = Precise(Program(()), [constant])(())
        return value if value == value else float(constant.doit().evalf(30))
    except TypeError:
        raise InputError(f"{constant} is not a real number. Kernels compute with reals.") from None


@cache
def _context() -> Any:
    """Return a context of our own, so that the precision of `mpmath.mp` never changes."""
    return mpmath.MPContext()


class Ball(NamedTuple):
    """A number within `radius` of `mid`. NaN has no real value, unless the radius is infinite."""

    mid: Any
    radius: Any


@contextmanager
def precision(bits: int) -> Iterator[Any]:
    """Yield the private mpmath context, set to `bits`, for the use of this thread alone."""
    with _lock, _context().workprec(bits):
        yield _context()


def enclose(expr: sp.Expr, values: Mapping[sp.Symbol, Any], ctx: Any) -> Ball:
    """Return `expr` at exact values, in a context from `precision`."""
    point = _Point(ctx, ties=True)
    point.known |= {symbol: Ball(value, ctx.zero) for symbol, value in values.items()}
    return point.value(expr)


class _Point:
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
            compare, radius = _COMPARISONS[condition.rel_op], a.radius + b.radius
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
