"""The functions of a plan, on the vectors of `llvm`.

The exponential, the logarithm, erf and their relatives are written in arithmetic alone, as a call
into the C library takes one lane at a time. They are accurate to a few units in the last place,
and treat NaN, infinities, overflow and subnormal numbers as the C library does.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from mpmath import MPContext

from symgeom.codegen.llvm import Code, Value
from symgeom.codegen.printer import defined


def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


_LOG2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # times an exponent, this is still exact
_LOG2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # a sum with this has the nearest integer in its low bits
_SQRT_HALF = _bits(math.sqrt(0.5))
_BIAS, _MANTISSA = 1023, 52
_ERFC_CENTRE = 3.75
_C_NAMES = {"gamma": "tgamma"}


def traced(code: Code, source: str, inputs: Sequence[Value]) -> list[Value]:
    """Write the instructions of a plan, given its Python source, and return its outputs."""
    modules = dict.fromkeys(["math", "np", "vector"], _Functions(code))
    return list(map(code.vector, defined(source, modules)(*inputs)))


class _Functions:
    """What the source of a plan finds in a module: a function of this one, or of the C library."""

    inf, nan = math.inf, math.nan

    def __init__(self, code: Code) -> None:
        self._code = code

    def __getattr__(self, name: str) -> Callable[..., Value]:
        function = _FUNCTIONS.get(name) or partial(_by_lane, _C_NAMES.get(name, name))
        return lambda *args: function(*map(self._code.vector, args))


def _by_lane(name: str, *args: Value) -> Value:
    code, lanes = args[0].code, zip(*(arg.split() for arg in args), strict=True)
    return code.joined([code.call(name, *lane) for lane in lanes])


def _intrinsic(name: str, first: Value, *others: Value | float) -> Value:
    code = first.code
    return code.call(f"llvm.{name}.v{code.lanes}f64", first, *map(code.vector, others))


fma = partial(_intrinsic, "fmuladd")
absolute, _copysign = partial(_intrinsic, "fabs"), partial(_intrinsic, "copysign")


def select(condition: Value, a: Value | float, b: Value | float) -> Value:
    """Return `a` where the condition holds, and `b` elsewhere."""
    return condition.code.select(condition, a, b)


def maximum(a: Value, b: Value) -> Value:
    """Return the larger, or NaN if either is."""
    return select((a > b) | (a != a), a, b)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule. The highest coefficient comes last."""
    *lower, highest = coefficients
    return reduce(lambda total, c: fma(total, x, c), reversed(lower), x.code.vector(highest))


def _reduced(x: Value) -> tuple[Value, Value, Value]:
    """Return (q, a, b) with exp(x) = (1 + q)·a·b, for powers of two a and b."""
    x = select(x < -746.0, -746.0, x)
    x = select(x > 710.0, 710.0, x)
    rounded = fma(x, 1 / math.log(2.0), _ROUNDER)
    k = rounded - _ROUNDER
    r = fma(k, -_LOG2_LOW, fma(k, -_LOG2_HIGH, x))
    s = r * r
    even, odd = (_polynomial(s, [1 / math.factorial(n) for n in range(j, 14, 2)]) for j in (2, 3))
    biased = rounded.reinterpreted() + (2 * _BIAS - _bits(_ROUNDER))
    half = biased >> 1
    a, b = ((exponent << _MANTISSA).reinterpreted() for exponent in (half, biased - half))
    return fma(fma(odd, r, even), s, r), a, b


def _exp(x: Value) -> Value:
    q, a, b = _reduced(x)
    return fma(q, a, a) * b


def _expm1(x: Value) -> Value:
    return select(x > 40.0, _exp(x), _moderate_expm1(x))


def _moderate_expm1(x: Value) -> Value:
    """For an x whose exponential is far from overflowing."""
    q, a, b = _reduced(x)
    return fma(q, a * b, a * b - 1.0)


def log(x: Value) -> Value:
    """Return the natural logarithm."""
    is_tiny = x < 2.0**-1000
    bits = (x * select(is_tiny, 2.0**100, 1.0)).reinterpreted() + (_bits(1.0) - _SQRT_HALF)
    f = ((bits & (2**_MANTISSA - 1)) + _SQRT_HALF).reinterpreted() - 1.0
    biased = ((bits >> _MANTISSA) + _bits(_ROUNDER)).reinterpreted()
    k = biased - select(is_tiny, _ROUNDER + _BIAS + 100, _ROUNDER + _BIAS)
    z = f / (2.0 + f)  # log(1 + f) = 2 artanh z, and 2z = f − f·z
    s = z * z
    even, odd = (_polynomial(s * s, [2 / n for n in range(j, 22, 4)]) for j in (3, 5))
    value = fma(k, _LOG2_HIGH, f + fma(z, fma(fma(odd, s, even), s, -f), k * _LOG2_LOW))
    value = select(x == 0.0, -math.inf, select(x < math.inf, value, x))
    return select(x < 0.0, math.nan, value)


def _log1p(x: Value) -> Value:
    u = 1.0 + x
    lost = (x - (u - 1.0)) / u
    return log(u) + select(absolute(lost) < 1.0, lost, 0.0)


def _tanh(x: Value) -> Value:
    e = _moderate_expm1(-absolute(2.0 * x))  # as in its derivative, so that the two share the work
    return _copysign(e / (2.0 + e), x)


def _cosh(x: Value) -> Value:
    root = _exp(0.5 * absolute(x))
    return 0.5 * root * root + 0.5 / (root * root)


def _sinh(x: Value) -> Value:
    e = _expm1(0.5 * absolute(x))
    ratio = select(e < 1e20, (e + 2.0) / (e + 1.0), 1.0)
    return select(e < 1e-9, x, _copysign(0.5 * e * ratio * (e + 1.0 + 1.0 / (e + 1.0)), x))


@cache
def _scaled_erfc_coefficients() -> list[float]:
    """Return (1 + 2a) exp(a²) erfc a as a polynomial in (a − K)/(a + K), for 0 ≤ a ≤ 28."""
    ctx = MPContext()
    ctx.prec = 96

    @cache
    def scaled(t: Any) -> Any:
        a = _ERFC_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * a) * ctx.exp(a * a) * ctx.erfc(a)

    return list(map(float, ctx.chebyfit(scaled, [-1, 0.77], 24)))[::-1]


def _erfc(x: Value) -> Value:
    a = select(absolute(x) > 28.0, 28.0, absolute(x))
    ratio = (a - _ERFC_CENTRE) / (a + _ERFC_CENTRE)
    scaled = _polynomial(ratio, _scaled_erfc_coefficients()) / (1.0 + 2.0 * a)
    high = (a.reinterpreted() & -(2**27)).reinterpreted()  # so short that its square is exact
    rest = _polynomial((high - a) * (high + a), [1, 1, 1 / 2, 1 / 6])
    tail = _exp(-high * high) * (rest * scaled)
    return select(a < 0.5, 1.0 - _small_erf(x), select(x < 0.0, 2.0 - tail, tail))


def _small_erf(x: Value) -> Value:
    """For |x| < 1/2, by Taylor's series."""
    taylor = [2 * (-1) ** n / (math.factorial(n) * (2 * n + 1) * math.pi**0.5) for n in range(12)]
    return x * _polynomial(x * x, taylor)


def _erf(x: Value) -> Value:
    return select(absolute(x) < 0.5, _small_erf(x), _copysign(1.0 - _erfc(absolute(x)), x))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "constant": lambda x: x,
    "negation": operator.invert,
    "select": select,
    "maximum": maximum,
    "minimum": lambda a, b: -maximum(-a, -b),
    "sign": lambda x: select(x > 0.0, 1.0, select(x < 0.0, -1.0, x + 0.0)),
    "abs": absolute,
    "exp": _exp,
    "expm1": _expm1,
    "log": log,
    "log1p": _log1p,
    "tanh": _tanh,
    "cosh": _cosh,
    "sinh": _sinh,
    "erf": _erf,
    "erfc": _erfc,
    **{name: partial(_intrinsic, name) for name in ("sqrt", "floor", "ceil")},
}
