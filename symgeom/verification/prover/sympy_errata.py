"""Withdraw the false inferences of sympy 1.14 that its automatic evaluation would act on.

Each correction turns a wrong answer into "unknown". They patch sympy itself, since it consults its
assumptions whenever it builds `Abs`, `sign`, a root or a relation, and last only for one verdict.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial

import sympy as sp
from sympy.core import exprtools

_monotonic_sign = exprtools._monotonic_sign


@lru_cache(maxsize=4096)
def _nearest_to_zero(expr: sp.Expr) -> sp.Expr | None:
    """Of a quotient in several symbols sympy gives the farthest value, so that 1/(mn) > 1/2."""
    is_quotient = len(expr.free_symbols) > 1 and not expr.as_numer_denom()[1].is_number
    return None if is_quotient else _monotonic_sign(expr)


def _is_rational_angle(root: int, angle: sp.Expr) -> bool | None:
    """sympy holds atan(k) irrational for a whole k, and so not 0, even if k may be 0."""
    offset = angle.args[0] - root
    return False if offset.is_rational and offset.is_nonzero else None


def _is_imaginary_power(power: sp.Pow) -> bool | None:
    """sympy holds (-1)^(n/2) imaginary for a whole n, even if n may be even."""
    is_open = power.base.is_extended_real and power.exp.is_rational and power.exp.is_integer is None
    found = power._eval_is_imaginary()
    return None if found and is_open else found


_CORRECTIONS = [
    (vars(exprtools), "_monotonic_sign", _nearest_to_zero),
    (sp.asin._prop_handler, "rational", partial(_is_rational_angle, 0)),
    (sp.acos._prop_handler, "rational", partial(_is_rational_angle, 1)),
    (sp.atan._prop_handler, "rational", partial(_is_rational_angle, 0)),
    (sp.Pow._prop_handler, "imaginary", _is_imaginary_power),
]
_ORIGINALS = [(table, key, table[key]) for table, key, _ in _CORRECTIONS]


@contextmanager
def corrected_sympy() -> Iterator[None]:
    """Put the corrections in place, and then sympy's own rules again."""
    try:
        for table, key, rule in _CORRECTIONS:
            table[key] = rule
        yield
    finally:
        for table, key, rule in _ORIGINALS:
            table[key] = rule
