"""Means of the columns of a (K, n) array, for values and weights that are already checked.

Weights have shape (K, n) or (K, 1), and each column of them adds up to 1.
"""

from functools import lru_cache

import numpy as np
import sympy as sp

from symgeom.errors import ConvergenceError
from symgeom.means.curves import Curve, compiled, curve, precise, rounding, slope
from symgeom.means.generator import Generator
from symgeom.means.inversion import EPS, MOST_BITS, TINY, equivalents, precise_mean, solve
from symgeom.numeric.blocks import Array
from symgeom.precise.context import precision

_TOLERANCE = 1e-13


def column_means(x: Array, w: Array, generator: Generator, refine: bool = True) -> Array:
    """Return the n means. `refine` recomputes in mpmath those for which doubles do not suffice."""
    if not w.all():  # a value with no weight must not set the scale, or overflow
        x = np.where(w > 0, x, np.take_along_axis(x, w.argmax(axis=0)[None], axis=0))
    low, high = x.min(axis=0), x.max(axis=0)
    with np.errstate(all="ignore"):
        if generator.order is None:
            return _general(x, w, generator, low, high, refine)
        order = float(generator.order)
        edge = high if order > 0 else low
        if np.isinf(order):
            return edge
        if generator.family == "exponential" or order == 1:
            tau = order if generator.family == "exponential" else 0
            mean = (w * x).sum(axis=0)
            if (is_bent := abs(tau) * (high - low) > EPS**2).any():
                mean = np.where(is_bent, edge + _excess(x - edge, w, tau), mean)
        else:
            mean = _power(x, w, order, edge)
    return np.clip(mean, low, high)


def _excess(gaps: Array, w: Array, tau: float) -> Array:
    """Return the exponential mean of gaps with τ·gap ≤ 0."""
    exponents = tau * gaps
    near = (w * np.expm1(exponents)).sum(axis=0)
    logs = np.log1p(near)
    if (far := near < -0.5).any():
        logs = np.where(far, np.log((w * np.exp(exponents)).sum(axis=0)), logs)
    return logs / tau


def _power(x: Array, w: Array, p: float, edge: Array) -> Array:
    """Return the power mean, which is the exponential mean in logarithms."""
    gaps = np.log(x / edge)
    gaps = np.where(np.abs(gaps) < 700, gaps, np.log(x) - np.log(edge))
    excess = (w * gaps).sum(axis=0) if abs(p) < 1e-290 else _excess(gaps, w, p)
    mean = np.where(np.abs(excess) < 700, edge * np.exp(excess), np.exp(np.log(edge) + excess))
    return np.where(edge > 0, mean, 0.0)


def _general(
    x: Array, w: Array, generator: Generator, low: Array, high: Array, refine: bool
) -> Array:
    t, w = generator.t, np.broadcast_to(w, x.shape)
    means, doubts, left = low.copy(), np.full(len(low), np.inf), np.flatnonzero(low < high)
    increasing = generator.formula() * (1 if generator.increasing else -1)
    for h in equivalents(increasing, t, generator.domain):
        values, weights, a, b = x[:, left], w[:, left], low[left], high[left]
        mean = solve(h, t, generator.domain, (weights * curve(h, t)(values)).sum(axis=0), a, b)
        # Where h overflows, cancels or flattens out, its rounding leaves the mean undetermined.
        error = EPS * (weights * curve(rounding(h, t), t)(values)).sum(axis=0) + TINY
        doubt = error / np.abs(curve(slope(h, t), t)(mean))
        means[left] = np.where(doubts[left] < np.fmin(doubt, np.inf), means[left], mean)
        doubts[left] = np.fmin(doubt, doubts[left])
        size = np.abs(mean) if generator.domain.inf >= 0 else np.maximum(-a, b)
        if not len(left := left[~(doubt <= _TOLERANCE * size)]):
            break
    for i in left if refine else ():
        means[i] = _precise_mean(x[:, i], w[:, i], increasing, generator)
    return means


def _precise_mean(x: Array, w: Array, h: sp.Expr, generator: Generator) -> float:
    pairs = list(zip(x.tolist(), w.tolist(), strict=True))
    if not np.isnan(mean := float(precise_mean(h, generator.t, generator.domain, pairs, 55))):
        return mean
    raise ConvergenceError(
        f"{generator} is flat to {MOST_BITS} bits between {x.min():g} and {x.max():g}, so their "
        "mean cannot be found. Rescale the values, or drop the generator's additive constant."
    )


def column_gradients(
    x: Array, w: Array, generator: Generator, means: Array, refine: bool = False
) -> Array:
    """Return the derivative of each mean by each of its values, shape (K, n).

    `refine` recomputes in mpmath those for which h′ overflows or underflows.
    """
    if generator.h is None:  # ties share the slope, as they do for a large finite order
        attained = w * (x == means)
        return attained / attained.sum(axis=0)
    kernel = _sensitivity(generator.family or generator.h, generator.t)
    points = np.stack(np.broadcast_arrays(x, means, float(generator.order or 0)), axis=-1)
    with np.errstate(all="ignore"):
        ratio = kernel(points)
        if refine and generator.family is None:
            derivative, t = slope(generator.h, generator.t), generator.t
            for k, i in np.argwhere(~np.isfinite(ratio)):
                with precision(128) as ctx:
                    top, bottom = (precise(derivative, t, at, ctx) for at in (x[k, i], means[i]))
                    ratio[k, i] = top / (bottom or ctx.nan)
        gradients = np.where(w > 0, w * np.where(x == means, 1.0, ratio), 0.0)
    if generator.family == "exponential":  # they add up to 1, which undoes the rounding of τ·mean
        gradients /= gradients.sum(axis=0)
    return gradients


@lru_cache(maxsize=64)
def _sensitivity(source: str | sp.Expr, t: sp.Symbol) -> Curve:
    """Compile ∂m/∂x per unit of weight, by implicit differentiation of Σ w (h(x) − h(m)) = 0."""
    x, m, order = (sp.Dummy(real=True) for _ in range(3))
    if isinstance(source, str):
        # In both families the ratio depends only on x − m or x/m, so nothing large cancels.
        u, scale = sp.Dummy(positive=True), sp.Dummy(positive=True)
        moved, contrast = (scale * u, x / m) if source == "power" else (scale + u, x - m)
        member = getattr(Generator, source)(order)
        t, derivative = member.t, sp.diff(member.h, member.t)
        ratio = sp.simplify(derivative.subs(t, moved) / derivative.subs(t, scale)).subs(u, contrast)
    else:
        ratio = slope(source, t).xreplace({t: x}) / slope(source, t).xreplace({t: m})
    return compiled(ratio, x, m, order)
