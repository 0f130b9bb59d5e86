"""Evaluate a formula at a point, together with a bound on the error.

Comparing two precisions is not enough: log(1 + exp(-10⁶))·exp(10⁶) is 0 at both, and is really 1.
So a value is an exact fraction where it can be, and otherwise a ball that carries its rounding
errors along. Radii of special functions are estimates, which is why balls never prove anything.
"""

import operator
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import sympy as sp
from mpmath.libmp import NoConvergence, fzero

_GUARD_BITS = 10
_FLOAT_SLACK_BITS = 6  # sympy has already rounded a few times when it combined the user's floats
_MAX_EXACT_BITS = 8000
_MAX_ARGUMENT_BITS = 3000  # beyond this, one call into mpmath could outlast any time limit
FAILURES = (ValueError, ArithmeticError, NotImplementedError, NoConvergence)

_SAME_NAME = (
    "sin cos tan cot sec csc asin acos atan acot atan2 sinh cosh tanh coth sech csch asinh acosh "
    "atanh erf erfc erfi erfinv gamma loggamma factorial binomial beta besseli besselj besselk "
    "bessely re im arg"
)
MPMATH_NAMES = {getattr(sp, name): name for name in _SAME_NAME.split()}
_DISCRETE = (sp.factorial, sp.factorial2, sp.binomial, sp.gamma, sp.harmonic, sp.Mod, sp.rf, sp.ff)
# On the real line, the slope of each of these is at most 2·(1 + |value|).
_TAME = {sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asinh, sp.erf}
_OPERATIONS = (sp.Pow, sp.Function, sp.Max, sp.Min)
_OF_ANY_SIZE = (sp.atan, sp.asinh, sp.acosh, sp.re, sp.im)
TESTS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Imprecise(Exception):
    """The value could not be computed at this precision."""


class Undefined(Exception):
    """The formula has no value at this point."""


class Divergent(Undefined):
    """An integral, sum or limit does not converge at this point."""


class Ball(NamedTuple):
    """A real or complex number within `radius` of `mid`."""

    mid: Any
    radius: Any


Value = Fraction | Ball


class Arithmetic:
    """Operations on values, at the current precision of an mpmath context."""

    def __init__(self, ctx: Any) -> None:
        self.ctx = ctx
        self.left_reals = False
        self.is_on_root = False  # at a root of a switch, sides that nearly agree count as equal

    def rounded(self, mid: Any, radius: Any = 0) -> Ball:
        _, digits, exponent, size = getattr(mid, "_mpf_", fzero)
        if digits:  # the usual case, in which the last line would take three times as long
            error = self.ctx.make_mpf((0, digits, exponent + _GUARD_BITS - self.ctx.prec, size))
            return Ball(mid, radius + error if radius else error)
        if not self.ctx.isnormal(mid) and mid:
            return self.not_finite(mid)
        return Ball(mid, radius + self.ctx.ldexp(abs(mid), _GUARD_BITS - self.ctx.prec))

    def not_finite(self, mid: Any) -> Ball:
        raise Undefined

    def ball(self, value: Value) -> Ball:
        if isinstance(value, Ball):
            return value
        p, q = value.numerator, value.denominator
        if q & (q - 1) == 0 and p.bit_length() - (p & -p).bit_length() < self.ctx.prec:
            return Ball(self.ctx.mpf((p, 1 - q.bit_length())), self.ctx.zero)
        return self.rounded(self.ctx.mpf(p) / q)

    def is_complex(self, ball: Ball) -> bool:
        return isinstance(ball.mid, self.ctx.mpc)

    def add(self, values: list[Value]) -> Value:
        return self._folded(values, 0, operator.add, self._plus)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.add([a, Ball(-b.mid, b.radius) if isinstance(b, Ball) else -b])

    def multiply(self, values: list[Value]) -> Value:
        product = self._folded(values, 1, operator.mul, self._times)
        return product if all(values) or self.ball(product).mid else Fraction(0)  # 0·∞ is not 0

    def _folded(self, values: list[Value], neutral: int, exactly: Any, roughly: Any) -> Value:
        """Combine the fractions exactly, and their result with the balls."""
        balls = [v for v in values if isinstance(v, Ball)]
        fractions: list[Any] = [v for v in values if not isinstance(v, Ball)]
        exact = reduce(exactly, fractions or [neutral])
        if not balls and _bits(exact) < _MAX_EXACT_BITS:
            return exact if values else Fraction(neutral)
        return reduce(roughly, balls if exact == neutral else [*balls, self.ball(exact)])

    def _plus(self, a: Ball, b: Ball) -> Ball:
        return self.rounded(a.mid + b.mid, a.radius + b.radius)

    def _times(self, a: Ball, b: Ball) -> Ball:
        radius = abs(b.mid) * a.radius
        if b.radius:
            radius += (abs(a.mid) + a.radius) * b.radius
        return self.rounded(a.mid * b.mid, radius)

    def power(self, base: Value, exponent: Value) -> Value:
        if isinstance(exponent, Fraction) and exponent.denominator == 1:
            return self.whole_power(base, exponent.numerator)
        b = self.ball(base)
        if not b.mid and not b.radius:
            if self.sign(exponent) > 0:
                return Fraction(0)
            raise Undefined
        return self.exp(self.multiply([exponent, self.log(base)]))

    def whole_power(self, base: Value, n: int) -> Value:
        if isinstance(base, Fraction):
            if n < 0 and not base:
                raise Undefined
            if base in (-1, 0, 1) or _bits(base) * abs(n) < _MAX_EXACT_BITS:
                return base**n
        mid, radius = self.ball(base)
        if n.bit_length() > _MAX_ARGUMENT_BITS:
            raise Imprecise
        if 4 * radius * abs(n) < abs(mid):
            value = mid**n
            return self.rounded(value, 2 * abs(n) * radius * abs(value / mid))
        if n < 0:
            raise Imprecise
        return Ball(self.ctx.zero, 2 * (abs(mid) + radius) ** n)

    def exp(self, value: Value) -> Value:
        mid, radius = self.ball(value)
        if not mid and not radius:
            return Fraction(1)
        if radius > 0.5 or self.ctx.mag(mid) > _MAX_ARGUMENT_BITS:
            if mid.real + radius < -(2**64):
                return Ball(self.ctx.zero, self.ctx.ldexp(1, -(2**64)))
            raise Imprecise
        result = self.ctx.exp(mid)
        return self.rounded(result, 2 * radius * abs(result))

    def log(self, value: Value) -> Ball:
        ball = mid, radius = self.ball(value)
        if not mid and not radius:
            raise Undefined
        is_on_cut = self.is_complex(ball) and mid.real < 0 and abs(mid.imag) <= radius
        if 2 * radius >= abs(mid) or is_on_cut:
            raise Imprecise
        self.left_reals |= not self.is_complex(ball) and mid < 0
        return self.rounded(self.ctx.log(mid), 2 * radius / abs(mid))

    def sign(self, value: Value) -> int:
        if isinstance(value, Ball):
            if abs(value.mid.imag) > value.radius:
                raise Undefined
            if value.radius and abs(value.mid.real) <= value.radius:
                if self.is_on_root:
                    return 0
                raise Imprecise
        number = value.mid.real if isinstance(value, Ball) else value
        return (number > 0) - (number < 0)

    def apply(self, function: Any, values: list[Value]) -> Ball:
        """Apply a sympy function. Its radius comes from moving each argument within its own."""
        balls = [self.ball(v) for v in values]
        mids = [b.mid for b in balls]
        # mpmath adds the arguments of a quotient of gamma functions at a limited precision.
        is_quotient = function in (sp.binomial, sp.beta, sp.RisingFactorial)
        most = self.ctx.prec // 2 if is_quotient else _MAX_ARGUMENT_BITS
        if function not in _OF_ANY_SIZE and max(map(self.ctx.mag, mids)) > most:
            raise Imprecise
        if any(self.ctx.isint(order) and order.real < -(2**52) for order in mids[:-1]):
            raise Imprecise  # mpmath finds the parity of a negative order in double precision
        centre = self.rounded(self._call(function, mids))
        radius = centre.radius
        if function in _TAME and not self.is_complex(balls[0]):
            spread = 4 * (1 + abs(centre.mid)) * balls[0].radius
            if spread <= radius * 2**_GUARD_BITS:
                return Ball(centre.mid, radius + spread)
        for i, ball in enumerate(balls):
            step = ball.radius and self.rounded(*ball).radius
            for move in [step, step * 1j][: bool(step) * (1 + self.is_complex(ball))]:
                up, down = (
                    self._call(function, [*mids[:i], ball.mid + s, *mids[i + 1 :]]) - centre.mid
                    for s in (move, -move)
                )
                spread = abs(up) + abs(down)
                is_linear = step < 1e-6 and abs(up + down) < spread / 1000
                if not (is_linear or spread <= abs(centre.mid) / 10**6):  # a pole, jump or cut
                    raise Imprecise
                radius += 2 * spread
        self.left_reals |= bool(centre.mid.imag) and not any(map(self.is_complex, balls))
        return Ball(centre.mid, radius)

    def _call(self, function: Any, mids: list[Any]) -> Any:
        ctx = self.ctx
        try:
            if function in MPMATH_NAMES:
                return getattr(ctx, MPMATH_NAMES[function])(*mids)
            if function is sp.lowergamma:
                return ctx.gammainc(mids[0], 0, mids[1])
            if function is sp.uppergamma:
                return ctx.gammainc(*mids)
            args = [self._to_sympy(m.real) + sp.I * self._to_sympy(m.imag) for m in mids]
            result = function(*args).evalf(ctx.dps + 5)
            if result.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
                raise Undefined
            if not all(part.is_Number for part in result.as_real_imag()):
                raise Imprecise
            real, imaginary = (ctx.mpf(part._to_mpmath(ctx.prec)) for part in result.as_real_imag())
            return ctx.mpc(real, imaginary) if imaginary else real
        except (*FAILURES, TypeError):
            raise Imprecise from None

    def _to_sympy(self, number: Any) -> sp.Expr:
        if abs(number) < 100 and self.ctx.isint(number):
            return sp.Integer(int(number))
        return sp.Float(number._mpf_, precision=self.ctx.prec)


class Scope(Arithmetic):
    """The values of formulas at one point."""

    def __init__(self, ctx: Any, values: dict[Any, Value]) -> None:
        super().__init__(ctx)
        self.values = dict(values)

    def value(self, node: Any) -> Value:
        if (value := self.values.get(node)) is None:
            value = self.values[node] = self.compute(node)
        return value

    def holds(self, condition: Any) -> bool:
        if condition in (sp.true, sp.false):
            return bool(condition)
        if isinstance(condition, sp.And | sp.Or):
            return (all if isinstance(condition, sp.And) else any)(map(self.holds, condition.args))
        if isinstance(condition, sp.Rel):
            if condition.has(sp.nan, sp.zoo):
                raise Undefined
            gap = condition.lhs - condition.rhs
            sign = int(sp.sign(gap)) if gap in (sp.oo, -sp.oo) else None
            if sign is None and gap.has(sp.oo, -sp.oo):
                sign = -1 if sp.oo in (condition.rhs, -condition.lhs) else 1
            return bool(TESTS[condition.rel_op](sign or self.sign(self.value(gap)), 0))
        plain = condition.to_nnf() if hasattr(condition, "to_nnf") else condition
        if plain == condition:
            raise Imprecise
        return self.holds(plain)

    def compute(self, node: Any) -> Value:
        ctx = self.ctx
        if node.is_Add or node.is_Mul:
            terms = [self.value(arg) for arg in node.args]
            return self.add(terms) if node.is_Add else self.multiply(terms)
        if node.is_Rational:
            return Fraction(node.p, node.q)
        if node.is_Float:
            mid = ctx.mpf(node._mpf_)
            return self.rounded(mid, ctx.ldexp(abs(mid), _FLOAT_SLACK_BITS - node._prec))
        if node.is_NumberSymbol:
            return self.rounded(ctx.mpf(node._as_mpf_val(ctx.prec)))
        if node is sp.I:
            return Ball(ctx.mpc(0, 1), ctx.zero)
        if node.is_Atom and node in (sp.oo, -sp.oo, sp.zoo, sp.nan):
            raise Undefined
        if isinstance(node, sp.Piecewise):
            for branch, condition in node.args:
                if self.holds(condition):
                    return self.value(branch)
            raise Undefined
        if node.is_Pow and node.exp.is_Float and (2 * node.exp - int(2 * node.exp)).is_zero:
            return self.power(self.value(node.base), Fraction(int(2 * node.exp), 2))
        if not isinstance(node, _OPERATIONS):
            raise Imprecise
        args = [self.value(arg) for arg in node.args]
        return self.power(*args) if node.is_Pow else self.function(node.func, args)

    def function(self, function: Any, args: list[Value]) -> Value:
        first = args[0]
        if function is sp.exp:
            return self.exp(first)
        if function is sp.log and len(args) == 1:
            return self.log(first)
        if function is sp.Abs:
            return Ball(abs(first.mid), first.radius) if isinstance(first, Ball) else abs(first)
        if function in (sp.Max, sp.Min):
            return self.extreme(max if function is sp.Max else min, args)
        if function is sp.sign:
            return Fraction(self.sign(first))
        if function is sp.Heaviside:
            return [Fraction(0), args[1], Fraction(1)][self.sign(first) + 1]
        if function is sp.DiracDelta:
            if not self.sign(first):
                raise Undefined
            return Fraction(0)
        if function is sp.KroneckerDelta:
            return Fraction(not self.sign(self.subtract(first, args[1])))
        if function in (sp.floor, sp.ceiling):
            return self.whole_part(first, function is sp.floor)
        if function in _DISCRETE and all(isinstance(a, Fraction) and abs(a) < 300 for a in args):
            try:
                exact = function(*map(sp.Rational, args))
            except (ValueError, ZeroDivisionError):
                raise Undefined from None
            if exact.is_Rational or exact is sp.zoo:
                return self.compute(exact)
        return self.apply(function, args)

    def extreme(self, choose: Any, args: list[Value]) -> Value:
        if all(isinstance(a, Fraction) for a in args):
            return choose(args)
        balls = [self.ball(a) for a in args]
        if any(map(self.is_complex, balls)):
            raise Undefined
        best = choose(balls)
        rivals = [b for b in balls if not abs(b.mid - best.mid) > b.radius + best.radius]
        return Ball(best.mid, max(b.radius for b in rivals))

    def whole_part(self, value: Value, down: bool) -> Value:
        if isinstance(value, Fraction):
            nearest = round(value)
        elif self.ctx.mag(value.mid) < self.ctx.prec:
            nearest = int(self.ctx.nint(value.mid.real))
        else:
            return Ball(value.mid, value.radius + 1)
        side = self.sign(self.subtract(value, Fraction(nearest)))
        return Fraction(nearest - (side < 0) if down else nearest + (side > 0))


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())
