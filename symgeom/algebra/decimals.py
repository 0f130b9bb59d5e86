"""The two ways in which exact algebra reads a float. For its binary value, use `sympy.Rational`."""

from typing import Any

import sympy as sp


def shortest_decimals(expr: Any) -> Any:
    """Return `expr` with each float as the decimal that it prints as, so that 0.1 is 1/10."""
    return expr.xreplace({number: _decimal(number) for number in expr.atoms(sp.Float)})


def simplest_fractions(expr: Any) -> Any:
    """Do as `shortest_decimals`, but read a double that is a rounded 1/3, say, as that fraction."""
    near = {f: nearby_fraction(_decimal(f), 10**4) for f in expr.atoms(sp.Float) if f._prec <= 53}
    return expr.xreplace({f: near.get(f) or _decimal(f) for f in expr.atoms(sp.Float)})


def _decimal(number: sp.Float) -> sp.Rational:
    is_double = number._prec == 53 and 1e-300 < abs(number) < 1e300
    return sp.Rational(repr(float(number)) if is_double else str(number))


def nearby_fraction(value: sp.Rational, denominator: int) -> sp.Rational | None:
    """Return the short fraction that differs from `value` by rounding alone, if there is one."""
    short = value.limit_denominator(denominator)
    return short if abs(short - value) <= abs(value) / 10**15 and abs(short.p) < 10**9 else None
