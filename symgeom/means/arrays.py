"""Means of the columns of a (K, n) array, for values and weights that are already checked.

Weights have shape (K, n) or (K, 1), and each column of them adds up to 1.
"""

from functools import lru_cache

import mpmath
import numpy as np
import sympy as sp

from symgeom import kernels
from symgeom.errors import ConvergenceError
from symgeom.means.curves import Array, curve, precise, slope
from symgeom.means.generator import Generator
from symgeom.means.inversion import EPS, TINY
from symgeom.means.roots import root_of

_TOLERANCE = 1e-13
_MOST_BITS = 2**15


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
            mean = (w * x).sum(axis=0) if abs(tau) < 1e-290 else edge + _excess(x - edge, w, tau)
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
    h, t = generator.formula(), generator.t
    terms = w * curve(h, t)(x)
    mean = generator.solve(terms.sum(axis=0), low, high)
    if refine:
        # Where h overflows or flattens out, its rounding leaves the mean undetermined.
        rounding = EPS * np.abs(terms).sum(axis=0) + TINY
        doubt = rounding / np.abs(curve(slope(h, t), t)(mean))
        size = np.abs(mean) if generator.domain.inf >= 0 else np.maximum(-low, high)
        for i in np.flatnonzero(~(doubt <= _TOLERANCE * size) & (low < high)):
            mean[i] = _precise_mean(x[:, i], np.broadcast_to(w, x.shape)[:, i], generator)
    return mean


def _precise_mean(x: Array, w: Array, generator: Generator) -> float:
    """Return one mean, at the first precision that tells it from its neighbours."""
    f = precise(generator.formula() * (1 if generator.increasing else -1), generator.t)
    bits = 128
    while bits <= _MOST_BITS:
        with mpmath.workprec(bits):
            values = [f(value) for value in x]
            target = mpmath.fdot(w, values) / mpmath.fsum(w)
            low, high = mpmath.mpf(x.min()), mpmath.mpf(x.max())
            root = root_of(f, target, low, high, 55)
            step = _TOLERANCE * (abs(root) or high - low) / 8
            change = f(min(root + step, high)) - f(max(root - step, low))
            if change > mpmath.ldexp(mpmath.fdot(w, map(abs, values)), 16 - bits):
                return float(root)
        bits *= 4
    raise ConvergenceError(
        f"{generator} is flat to {_MOST_BITS} bits between {x.min():g} and {x.max():g}, so their "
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
    points = np.empty((*x.shape, 2))
    points[..., 0], points[..., 1] = x, means
    with np.errstate(all="ignore"):
        ratio = kernel(points, [float(generator.order or 0)])
        if refine and generator.family is None:
            f = precise(slope(generator.h, generator.t), generator.t)
            for k, i in np.argwhere(~np.isfinite(ratio)):
                with mpmath.workdps(30):
                    ratio[k, i] = f(x[k, i]) / (f(means[i]) or mpmath.nan)
        gradients = np.where(w > 0, w * np.where(x == means, 1.0, ratio), 0.0)
    if generator.family == "exponential":  # they add up to 1, which undoes the rounding of τ·mean
        gradients /= gradients.sum(axis=0)
    return gradients


@lru_cache(maxsize=64)
def _sensitivity(source: str | sp.Expr, t: sp.Symbol) -> kernels.Kernel:
    """Compile ∂m/∂x per unit of weight, by implicit differentiation of Σ w (h(x) − h(m)) = 0."""
    x, m, order = (sp.Dummy(real=True) for _ in range(3))
    if isinstance(source, str):
        # In both families the ratio depends on one contrast, in which nothing large cancels.
        u, scale = sp.Dummy(positive=True), sp.Dummy(positive=True)
        moved, contrast = (scale * u, x / m) if source == "power" else (scale + u, x - m)
        member = getattr(Generator, source)(order)
        t, derivative = member.t, sp.diff(member.h, member.t)
        ratio = sp.simplify(derivative.subs(t, moved) / derivative.subs(t, scale)).subs(u, contrast)
    else:
        ratio = slope(source, t).xreplace({t: x}) / slope(source, t).xreplace({t: m})
    return kernels.compile(ratio, [x, m], [order], backend="numpy")
