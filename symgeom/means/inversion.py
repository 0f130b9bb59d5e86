"""The inverse of a monotone function: by formula where sympy has one, by a search elsewhere."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom.algebra.timelimit import tried
from symgeom.codegen import stabilize
from symgeom.errors import InputError
from symgeom.means.curves import SECONDS, curve, precise, samples, slope
from symgeom.numeric.blocks import Array
from symgeom.numeric.roots import monotone_root
from symgeom.precise.ball_arithmetic import Ball
from symgeom.precise.context import precision
from symgeom.precise.limits import sympy_limit
from symgeom.precise.reals import enclose

EPS = float(np.finfo(float).eps)
HUGE = float(np.finfo(float).max)
TINY = float(np.finfo(float).tiny)

MOST_BITS = 32768

_Y = sp.Dummy("y", real=True)
_RANGE = 4000  # of the binary exponent of a root that is found in many digits


@lru_cache(maxsize=256)
def closed_form(h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> sp.Lambda | None:
    """Return the branch of sympy's solution of h(t) = y that holds on the domain, if any."""
    # As symbols, decimals and fine fractions do not turn into polynomials of enormous degree.
    h = h.doit().replace(
        lambda e: e.is_Pow and e.base.is_number and e.exp.has(t),
        lambda e: sp.exp(e.exp * sp.log(e.base)),
    )
    awkward = h.atoms(sp.Float) | {n for n in h.atoms(sp.Rational) if n.q > 4 or abs(n) > 12}
    awkward |= {n for n in h.atoms(sp.log) if n.is_number}
    names = {n: sp.Dummy(positive=bool(n > 0), real=True) for n in awkward}
    unknown = sp.Dummy(real=True, **({"positive": True} if domain.inf >= 0 else {}))
    equation = h.xreplace(names | {t: unknown}) - _Y
    roots = tried(SECONDS, lambda: sp.solve(equation, unknown, check=False, simplify=False))
    numbers = {name: n for n, name in names.items()}
    roots = [root.xreplace(numbers) for root in roots or ()]
    if branches := [root.args[0] for root in roots if isinstance(root, sp.Piecewise)]:
        roots.append(sp.Piecewise(*branches))
    candidates = [root for root in roots if not root.has(sp.I, sp.nan, sp.zoo)]
    if h.free_symbols != {t}:
        return sp.Lambda(_Y, candidates[0]) if len(candidates) == 1 else None
    candidates += [sp.sign(_Y) * root.xreplace({_Y: sp.Abs(_Y)}) for root in candidates]
    return next((sp.Lambda(_Y, root) for root in candidates if _undoes(root, h, t, domain)), None)


def _undoes(root: sp.Expr, h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> bool:
    try:
        curve(root, _Y)
    except InputError:
        return False
    points = samples(domain)
    # Two branches may meet far from the middle of the domain.
    points += [x for x in (-11.3, 11.3) if x in domain]
    with precision(500) as ctx:
        images = ((x, precise(root, _Y, precise(h, t, x, ctx), ctx)) for x in points)
        return all(abs(image - x) <= 1e-12 * (1 + abs(x)) for x, image in images)


def centred(h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> sp.Expr:
    """Return h − h(0), which keeps the digits of values near 0, or h if that has no value."""
    level = h.doit().subs(t, 0) if 0 in domain else sp.nan
    return h if level.has(sp.nan, sp.zoo, sp.oo, -sp.oo) or level == 0 else h - level


def equivalents(h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> Iterator[sp.Expr]:
    """Yield generators of one mean: h, `centred`, and h less each finite limit at infinity."""
    yield h
    if (form := centred(h, t, domain)) != h:
        yield form
    for end in (domain.sup, domain.inf) if h.free_symbols == {t} else ():
        if end.is_infinite and (form := _less_limit(h, t, end)) is not None:
            yield form


@lru_cache(maxsize=128)
def _less_limit(h: sp.Expr, t: sp.Symbol, end: sp.Expr) -> sp.Expr | None:
    # The limit needs no check, since subtracting any constant leaves the mean as it is.
    level = sympy_limit(h.doit(), t, end)
    if level is None or not (level.is_comparable and level.is_finite):
        return None
    return sp.together(h.doit().replace(sp.tanh, lambda z: sp.tanh(z).rewrite(sp.exp)) - level)


def solve(
    h: sp.Expr, t: sp.Symbol, domain: sp.Interval, y: Array, low: ArrayLike, high: ArrayLike
) -> Array:
    """Return the x in [low, high] with h(x) = y for an increasing h, or else the nearer end."""
    f = curve(h, t)
    y, low, high = np.broadcast_arrays(y, np.maximum(low, -HUGE), np.minimum(high, HUGE))
    x, unsolved = np.empty(y.shape), np.ones(y.shape, dtype=bool)
    if (formula := closed_form(h, t, domain)) is not None:
        x = np.array(np.clip(curve(formula.expr, *formula.variables)(y), low, high))
        with np.errstate(all="ignore"):  # a formula such as Cardano's can lose every digit
            excess = f(x) - y
            rounding = 8 * EPS * (np.abs(y) + np.abs(x * curve(slope(h, t), t)(x)))
        is_beyond = ((x == low) & (excess >= 0)) | ((x == high) & (excess <= 0))
        unsolved = ~(is_beyond | (np.isfinite(excess) & (np.abs(excess) <= rounding)))
    if unsolved.any():

        def defined(points: Array) -> Array:  # NaN is overflow, far out
            values = f(points)
            return np.where(np.isnan(values), np.where(points < 1, -np.inf, np.inf), values)

        x[unsolved] = monotone_root(defined, y[unsolved], low[unsolved], high[unsolved])
    return x


def precise_mean(
    h: sp.Expr,
    t: sp.Symbol,
    domain: sp.Interval,
    pairs: Sequence[tuple[Any, Any]],
    bits: int,
    params: Mapping[sp.Symbol, Any] | None = None,
) -> Any:
    """Return the mean of exact (value, weight) pairs to `bits` bits, for an increasing h.

    It is NaN if there is none, or if `MOST_BITS` do not determine it.
    """
    forms = list(map(stabilize, equivalents(h, t, domain)))
    values = [x for x, w in pairs if w]
    for working in (max(128, 2 * bits) * 4**k for k in range(5)):
        with precision(min(working, max(MOST_BITS, 2 * bits))) as ctx:
            weights = [ctx.mpf(w) for _, w in pairs if w]
            if not all(weight > 0 for weight in weights):
                return ctx.nan
            total, low, high = ctx.fsum(weights), ctx.mpf(min(values)), ctx.mpf(max(values))
            for form in forms:

                def f(x: Any, form: sp.Expr = form, ctx: Any = ctx) -> Ball:
                    return enclose(form, {**(params or {}), t: ctx.mpf(x)}, ctx)

                balls = list(map(f, values))
                if any(not (ctx.isfinite(mid) or radius) for mid, radius in balls):
                    return ctx.nan
                errors = [radius + 4 * ctx.eps * abs(mid) for mid, radius in balls]
                mid, radius = (
                    ctx.fdot(weights, v) / total for v in ([b.mid for b in balls], errors)
                )
                if not f(high).mid - f(low).mid > ctx.ldexp(radius, bits):
                    continue
                root = precise_root(f, Ball(mid, radius), low, high, bits, ctx)
                if not ctx.isnan(root):
                    return root
    return ctx.nan


def precise_root(
    f: Callable[[Any], Ball], y: Ball, low: Any, high: Any, bits: int, ctx: Any
) -> Any:
    """Return the x with f(x) = y to `bits` bits for an increasing f, or NaN if in doubt."""
    unit = ctx.ldexp(1, -_RANGE)
    low, high = max(low, -1 / unit), min(high, 1 / unit)

    def side(x: Any) -> int:
        mid, radius = f(x)
        return 0 if not abs(mid - y.mid) > radius + y.radius else 1 if mid > y.mid else -1

    # Below every double, a root counts as 0: no precision gives it a relative error.
    floor = ctx.ldexp(min(1, max(-low, high)), -1100)
    a, b = ctx.asinh(low / unit), ctx.asinh(high / unit)
    while ctx.ldexp(b - a, bits + 3) > 1:
        x = unit * ctx.sinh(middle := (a + b) / 2)
        value = f(x).mid
        if value == y.mid:
            a = b = middle
        a, b = (middle, b) if (x < 1 if ctx.isnan(value) else value < y.mid) else (a, middle)
    root = min(max(unit * ctx.sinh((a + b) / 2), low), high)
    step = ctx.ldexp(abs(root), -bits) + floor
    is_above = side(root - step) < 0 if root - step > low else side(low) <= 0
    is_below = side(root + step) > 0 if root + step < high else side(high) >= 0
    return ctx.nan if not (is_above and is_below) else root if abs(root) > floor else ctx.zero
