"""Elementary functions for numba, in arithmetic alone.

A call into the C library stops a loop from vectorising. These have no call and no jump, so they
are compiled into the loop's own vector code. They are accurate to a few units in the last place,
and treat NaN, infinities, overflow and subnormal numbers as the C library does.
"""

import math
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

_inline: Any = njit(forceinline=True, error_model="numpy")
_intrinsic: Any = intrinsic

_LOG2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # times an exponent, this is still exact
_LOG2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # a sum with this has the nearest integer in its low bits
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(k) for k in range(14))


@_intrinsic
def _fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = args[0].type
        kind = builder.function.function_type.__class__(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), args)

    return types.float64(types.float64, types.float64, types.float64), emit


@_intrinsic
def _reinterpret(context: Any, value: Any) -> Any:
    """Return the bits of a double as an integer, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(other))

    return other(value), emit


@_inline
def _reduce(x: float) -> tuple[float, float, float]:
    """Return (q, a, b) with exp(x) = (1 + q)·a·b, for powers of two a and b."""
    x = -746.0 if x < -746.0 else x
    x = 710.0 if x > 710.0 else x
    rounded = _fma(x, 1 / math.log(2.0), _ROUNDER)
    k = rounded - _ROUNDER
    r = _fma(k, -_LOG2_LOW, _fma(k, -_LOG2_HIGH, x))
    s = r * r
    even = _fma(_fma(_fma(_fma(_fma(_E[12], s, _E[10]), s, _E[8]), s, _E[6]), s, _E[4]), s, _E[2])
    odd = _fma(_fma(_fma(_fma(_fma(_E[13], s, _E[11]), s, _E[9]), s, _E[7]), s, _E[5]), s, _E[3])
    biased = _reinterpret(rounded) - _reinterpret(_ROUNDER) + 2 * 1023
    half = (biased & 0xFFF) >> 1
    return (
        _fma(_fma(odd, r, even), s, r),
        _reinterpret(half << 52),
        _reinterpret(biased - half << 52),
    )


@_inline
def exp(x: float) -> float:
    q, a, b = _reduce(x)
    return _fma(q, a, a) * b


@_inline
def expm1(x: float) -> float:
    q, a, b = _reduce(x)
    large, small = _fma(q, a, a) * b, _fma(q, a * b, a * b - 1.0)
    return large if x > 40.0 else small


@_inline
def log(x: float) -> float:
    is_tiny = x < 2.0**-1000
    bits = _reinterpret(x * (2.0**100 if is_tiny else 1.0))
    power = (bits - _SQRT_HALF_BITS) >> 52
    f = _reinterpret(bits - (power << 52)) - 1.0
    k = np.float64(np.int32(power)) - (100.0 if is_tiny else 0.0)
    z = f / (2.0 + f)  # log(1 + f) = 2 artanh z, and 2z = f − f·z
    s = z * z
    t = s * s
    even = _fma(_fma(_fma(_fma(2 / 19, t, 2 / 15), t, 2 / 11), t, 2 / 7), t, 2 / 3)
    odd = _fma(_fma(_fma(_fma(2 / 21, t, 2 / 17), t, 2 / 13), t, 2 / 9), t, 2 / 5)
    value = _fma(k, _LOG2_HIGH, f + _fma(z, _fma(_fma(odd, s, even), s, -f), k * _LOG2_LOW))
    value = value if x < math.inf else x
    value = -math.inf if x == 0.0 else value
    return math.nan if x < 0.0 else value


@_inline
def log1p(x: float) -> float:
    u = 1.0 + x
    lost = (x - (u - 1.0)) / u
    return log(u) + (lost if abs(lost) < 1.0 else 0.0)


@_inline
def tanh(x: float) -> float:
    e = expm1(-abs(2.0 * x))  # as in its derivative, so that the compiler shares the work
    return math.copysign(e / (2.0 + e), x)


@_inline
def cosh(x: float) -> float:
    root = exp(0.5 * abs(x))
    return 0.5 * root * root + 0.5 / (root * root)


@_inline
def sinh(x: float) -> float:
    e = expm1(0.5 * abs(x))
    ratio = (e + 2.0) / (e + 1.0) if e < 1e20 else 1.0
    return math.copysign(0.5 * e * ratio * (e + 1.0 + 1.0 / (e + 1.0)), x)
