"""Integrals to infinity of a slowly falling amplitude times one sine or cosine."""

from collections.abc import Callable
from itertools import count
from typing import Any

import sympy as sp

from symgeom.precise.ball_arithmetic import Ball, Imprecise

_LEVELS = range(3, 8)
_MAX_REACH = 12


def as_wave(body: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return A and θ such that `body` is A sin θ, with θ linear in `x` and A not oscillating."""
    for factor in sp.Mul.make_args(body):
        if isinstance(factor, sp.sin | sp.cos) and factor.has(x):
            angle, amplitude = factor.args[0], body / factor
            is_steady = not any(w.has(x) for w in amplitude.atoms(sp.sin, sp.cos, sp.tan))
            if is_steady and angle.is_polynomial(x) and not angle.diff(x).has(x):
                return amplitude, angle + (sp.pi / 2 if isinstance(factor, sp.cos) else 0)
    return None


def wave_tail(ctx: Any, f: Callable[[Any], Ball], frequency: Any, phase: Any) -> Ball:
    """Integrate f(y) = A(y) sin(frequency y + phase) over y > 0, by Ooura and Mori's rule.

    Its nodes close in on the zeros of the sine double-exponentially, so the far terms vanish.
    """
    tolerance, previous = ctx.ldexp(1, -ctx.prec // 2), None
    shift = ctx.frac(-ctx.sign(frequency) * phase / ctx.pi)
    for level in _LEVELS:
        step, scale = ctx.ldexp(1, -level), ctx.ldexp(ctx.pi, level)
        alpha = 1 / ctx.sqrt(16 + 4 * scale * ctx.log(1 + scale) / ctx.pi)
        total = size = noise = ctx.zero
        for indices in (count(0), count(-1, -1)):
            for k in indices:
                t = (k + shift) * step
                place, slope = (scale * v / abs(frequency) for v in _stretch(ctx, t, alpha))
                mid, radius = (v * slope * step for v in f(place))
                total, size, noise = total + mid, size + abs(mid), noise + radius
                if abs(t) > 3 and abs(mid) <= tolerance * size / 2**20 + radius:
                    break
                if abs(t) > _MAX_REACH:
                    raise Imprecise
        if size and previous is not None and abs(total - previous) <= tolerance * size + noise:
            return Ball(total, 2 * (tolerance * size + noise))
        previous = total
    raise Imprecise


def _stretch(ctx: Any, t: Any, alpha: Any) -> tuple[Any, Any]:
    """Return φ(t) = t/(1 - exp(-u(t))) and its derivative."""
    t = t or ctx.ldexp(1, -ctx.prec)
    with ctx.extraprec(2 * max(0, -ctx.mag(t))):  # the derivative cancels near 0
        u = 2 * t - alpha * ctx.expm1(-t) + ctx.expm1(t) / 4
        speed, rest = 2 + alpha * ctx.exp(-t) + ctx.exp(t) / 4, -ctx.expm1(-u)
        return t / rest, (rest - t * speed * ctx.exp(-u)) / rest**2
