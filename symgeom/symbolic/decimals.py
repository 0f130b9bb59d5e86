"""The two ways in which exact algebra reads a float. For its binary value, use `sympy.Rational`."""

from typing import Any

import sympy as sp


def shortest_decimals(expr: Any) -> Any:
    """Return `expr` with each float as the decimal that it prints as, so that 0.1 is 1/10."""
    return expr.xreplace({number: _decimal(number) for number in expr.atoms(sp.Float)})


def simplest_fractions(expr: Any) -> Any:
    """Do as `shortest_decimals`, but read a double that is a rounded 1/3, say, as that fraction."""
    return expr.xreplace({number: _fraction(number) for number in expr.atoms(sp.Float)})


def _decimal(number: sp.Float) -> sp.Rational:
    is_double = number._prec == 53 and 1e-300 < abs(number) < 1e300
    return sp.Rational(repr(float(number)) if is_double else str(number))


def _fraction(number: sp.Float) -> sp.Rational:
    decimal = _decimal(number)
    simple = decimal.limit_denominator(10**4)
    is_rounded = number._prec <= 53 and abs(simple - decimal) <= abs(decimal) / 10**15
    return simple if is_rounded else decimal
