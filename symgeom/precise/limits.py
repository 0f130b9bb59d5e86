"""Limits at 0, which sympy proposes and the values of the formula must bear out."""

import math
from itertools import islice, product

import sympy as sp

from symgeom.errors import InputError
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose
from symgeom.symbolic.timelimit import tried

_EXPONENTS = (256, 512, 1024)  # the formula is evaluated at 2 to the minus these
_BITS, _SECONDS = 6000, 3
_TRIALS = [sp.Rational(n, 7) for n in (3, 12, -3, -12, 7, 21, -14)]


def sympy_limit(expr: sp.Expr, t: sp.Symbol, point: sp.Expr) -> sp.Expr | None:
    """Return sympy's limit, from the right at a finite point, or None if it finds none."""
    limit = tried(_SECONDS, lambda: sp.limit(expr, t, point, "+"))
    is_value = limit is not None and not limit.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo)
    return limit if is_value else None


def right_limit(expr: sp.Expr, t: sp.Symbol) -> sp.Expr | None:
    """Return the limit as t falls to 0, or None. It is checked at trial values of other symbols."""
    if (limit := sympy_limit(expr, t, sp.S.Zero)) is None:
        return None
    others = list(sp.ordered(expr.free_symbols - {t}))
    for values in islice(product(*map(_allowed, others)), 16):
        trial = dict(zip(others, values, strict=True))
        if not _approaches(expr.xreplace(trial), t, limit.xreplace(trial)):
            return None
    return limit


def _allowed(symbol: sp.Symbol) -> list[sp.Expr]:
    facts = symbol.assumptions0.items()
    return [v for v in _TRIALS if all(getattr(v, f"is_{name}") == truth for name, truth in facts)]


def _approaches(expr: sp.Expr, t: sp.Symbol, limit: sp.Expr) -> bool:
    """Say whether the values head for the limit, at a pace that can reach it."""
    if not limit.is_extended_real:
        return False
    with precision(_BITS) as ctx:
        try:
            balls = [enclose(expr, {t: ctx.ldexp(1, -n)}, ctx) for n in _EXPONENTS]
            end = None if limit.is_infinite else enclose(limit, {}, ctx)
        except InputError:
            return False
        a, b, c = (ball.mid for ball in balls)
        if end is None:  # the steps of log log t stay the same, and those of 1/log t halve
            sign = math.copysign(1, limit)
            return bool(sign * (c - b) > 0.9 * sign * (b - a) > 0)
        noise = 20 * (end.radius + sum(ball.radius for ball in balls))
        is_slowing = abs(c - b) <= 0.9 * abs(b - a) + noise
        return is_slowing and abs(c - end.mid) <= min(abs(a - end.mid), 20 * abs(c - b)) + noise
