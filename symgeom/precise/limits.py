"""Limits: numeric ones, and those of sympy, which are checked against the formula's values."""

import math
from collections.abc import Callable
from itertools import islice, product

import sympy as sp

from symgeom.algebra.timelimit import tried
from symgeom.errors import InputError
from symgeom.precise.ball_arithmetic import Arithmetic, Ball, Imprecise, Value
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

_EXPONENTS = (256, 512, 1024)  # the formula is evaluated at 2 to the minus these
_BITS, _SECONDS = 6000, 3
_TRIALS = [sp.Rational(n, 7) for n in (3, 12, -3, -12, 7, 21, -14)]


def numeric_limit(on: Arithmetic, f: Callable[[int], Value]) -> Ball:
    """Return a limit, which may be infinite, from the values f(n) at a distance of 2⁻ⁿ.

    It tries n near the precision, and then n up to 10³² for functions that converge like 1/log.
    """
    ctx, bits = on.ctx, on.ctx.prec
    for ladder in ((bits, 2 * bits, 4 * bits), (10**8, 10**20, 10**32)):
        try:
            with ctx.extraprec(40 * bits):
                a, b, c = (on.ball(f(n)) for n in ladder)
        except Imprecise:
            continue
        if max(a.radius, b.radius, c.radius) > 1e-12 * max(abs(c.mid), 1):
            continue
        change, noise = abs(c.mid - b.mid), b.radius + c.radius
        if change <= abs(b.mid - a.mid) / 10**6 + noise:
            return on.rounded(c.mid, 2 * (change + noise))
        if not on.is_complex(c) and 10**6 < abs(a.mid) < abs(b.mid) / 100:
            if a.mid * b.mid > 0 and c.mid / b.mid > 100:
                return Ball(ctx.inf * ctx.sign(c.mid), ctx.zero)
            break
    raise Imprecise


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
    """Say whether the values approach the limit, at a rate that can reach it."""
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
