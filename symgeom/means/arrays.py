"""Means of the columns of a (K, n) array, for values and weights that are already checked.

Weights have shape (K, n) or (K, 1), and each column of them adds up to 1.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import mpmath
import numpy as np
import sympy as sp

from symgeom import kernels
from symgeom.errors import ConvergenceError
from symgeom.means.curves import SECONDS, Array, curve, precise, rounding, slope
from symgeom.means.generator import Generator
from symgeom.means.inversion import EPS, TINY, solve
from symgeom.means.roots import root_of
from symgeom.symbolic.timelimit import attempt

_TOLERANCE = 1e-13
_BITS = (128, 512, 2048, 8192, 32768)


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
    for h in _forms(generator):
        values, weights, a, b = x[:, left], w[:, left], low[left], high[left]
        mean = solve(h, t, generator.domain, (weights * curve(h, t)(values)).sum(axis=0), a, b)
        # Where h overflows, cancels or flattens out, its rounding leaves the mean undetermined.
        error = EPS * (weights * rounding(h, t)(values)).sum(axis=0) + TINY
        doubt = error / np.abs(curve(slope(h, t), t)(mean))
        means[left] = np.where(doubts[left] < np.fmin(doubt, np.inf), means[left], mean)
        doubts[left] = np.fmin(doubt, doubts[left])
        size = np.abs(mean) if generator.domain.inf >= 0 else np.maximum(-a, b)
        if not len(left := left[~(doubt <= _TOLERANCE * size)]):
            break
    for i in left if refine else ():
        means[i] = _precise_mean(x[:, i], w[:, i], generator)
    return means


def _forms(generator: Generator) -> Iterator[sp.Expr]:
    """Yield increasing generators of one mean: ±h, and then that less each of its finite limits."""
    h = generator.formula() * (1 if generator.increasing else -1)
    yield h
    for end in (generator.domain.sup, generator.domain.inf):
        if end.is_infinite and (form := _less_limit(h, generator.t, end)) is not None:
            yield form


@lru_cache(maxsize=128)
def _less_limit(h: sp.Expr, t: sp.Symbol, end: sp.Expr) -> sp.Expr | None:
    try:
        level = attempt(SECONDS, lambda: sp.limit(h.doit(), t, end))
    except (NotImplementedError, ValueError, TypeError, sp.PoleError):
        return None
    if level is None or not (level.is_comparable and level.is_finite):
        return None
    return sp.together(h.doit().replace(sp.tanh, lambda z: sp.tanh(z).rewrite(sp.exp)) - level)


def _precise_mean(x: Array, w: Array, generator: Generator) -> float:
    """Return one mean, at the first precision that tells it from its neighbours."""
    for bits, h in product(_BITS, _forms(generator)):
        f = precise(h, generator.t)
        with mpmath.workprec(2 * bits):
            closer = [f(value) for value in x]
        with mpmath.workprec(bits):
            values = [f(value) for value in x]
            pairs = zip(values, closer, strict=True)
            errors = [abs(a - b) + mpmath.ldexp(abs(b), -bits) for a, b in pairs]
            noise = 2**16 * mpmath.fdot(w, errors)
            low, high = mpmath.mpf(x.min()), mpmath.mpf(x.max())
            if not values[x.argmax()] - values[x.argmin()] > noise / _TOLERANCE:
                continue
            root = root_of(f, mpmath.fdot(w, values) / mpmath.fsum(w), low, high, 55)
            step = _TOLERANCE * (abs(root) or high - low) / 8
            if f(min(root + step, high)) - f(max(root - step, low)) > noise:
                return float(root)
    raise ConvergenceError(
        f"{generator} is flat to {_BITS[-1]} bits between {x.min():g} and {x.max():g}, so their "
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
    return kernels.compile(ratio, [x, m], [order], backend="numpy", guard=False)
