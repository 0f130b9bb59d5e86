"""Make the floats of a density exact, so that terms cancel exactly, without long fractions.

sympy would factorise a fraction of sixteen digits to take its power, and read its exponential as a
polynomial of degree 10¹⁶. So such a number is an atom, as π is.
"""

from collections import defaultdict
from typing import Any

import sympy as sp

from symgeom.algebra.decimals import nearby_fraction
from symgeom.algebra.stand_ins import Opaque

_LARGEST_DENOMINATOR, _LARGEST_RATIO = 1000, 12
_LONGEST = 12


class Decimal(Opaque):
    """A positive number that evaluates, but that sympy's algebra treats as an atom."""

    is_positive = True

    def _sympystr(self, printer: Any) -> str:
        return sp.sstr(self.evalf(), full_prec=False)


def exact(expr: sp.Expr) -> sp.Expr:
    """Return `expr` with each float as a short fraction, or else a multiple of a `Decimal`."""
    units: list[Decimal] = []

    def replacement(number: sp.Float) -> sp.Expr:
        value = sp.Rational(number)
        if (short := nearby_fraction(value, _LARGEST_DENOMINATOR)) is not None:
            return short
        for unit in units:  # rates such as a and 3a must stay in proportion
            ratio = nearby_fraction(value / unit.value, _LARGEST_RATIO)
            if ratio is not None and abs(ratio) <= _LARGEST_RATIO:
                return ratio * unit
        units.append(Decimal(abs(value)))
        return sp.sign(value) * units[-1]

    return expr.xreplace({v: replacement(v) for v in sorted(expr.atoms(sp.Float), key=abs)})


def as_floats_again(expr: sp.Basic) -> sp.Basic:
    """Return `expr` with each `Decimal` as a float."""
    return expr.xreplace({atom: atom.evalf() for atom in expr.atoms(Decimal)})


def condensed(total: sp.Expr) -> sp.Expr:
    """Return a sum with like terms merged, and each long coefficient worked out as a `Decimal`."""
    values = {atom: atom.value for atom in total.atoms(Decimal)}
    groups: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for term in sp.Add.make_args(total):
        plain, rest = sp.sift(sp.Mul.make_args(term), _is_arithmetic, binary=True)
        groups[sp.Mul(*rest)] += sp.Mul(*plain)
    for rest, coefficient in groups.items():
        if sp.count_ops(coefficient) > _LONGEST:
            value = coefficient.xreplace(values)
            is_short = max(abs(value.p), value.q) < 10**9
            groups[rest] = value if is_short else sp.sign(value) * Decimal(abs(value))
    return sp.Add(*(c * rest for rest, group in groups.items() for c in sp.Add.make_args(group)))


def _is_arithmetic(expr: sp.Expr) -> bool:
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return all(map(_is_arithmetic, expr.args))
    return bool(expr.is_Rational) or isinstance(expr, Decimal)
