"""Means of columns of numbers, and their derivatives, for values that are already checked."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeom.errors import ConvergenceError
from symgeom.means.columns import Columns
from symgeom.means.curves import curve, elementwise, precise, rounding, slope
from symgeom.means.generator import Generator
from symgeom.means.inversion import EPS, MOST_BITS, TINY, equivalents, precise_mean, solve
from symgeom.numeric.blocks import Array
from symgeom.precise.context import precision

_TOLERANCE = 1e-13
_SMALL_LOG = 1 / 8  # below it, the logarithm of a sum near 1 would lose more than three bits
_ARITHMETIC_POWERS = (-1, 0.5, 2)  # which NumPy takes without a logarithm


def column_means(columns: Columns, generator: Generator, refine: bool = True) -> Array:
    """Return the n means. `refine` recomputes in mpmath those for which doubles do not suffice."""
    low, high = columns.low, columns.high
    if generator.on_positives and low.min(initial=1) > 0:
        generator = generator.on_positives
    order = generator.float_order
    with np.errstate(all="ignore"):
        if order is None:
            return _general(columns, generator, refine)
        edge = high if order > 0 else low
        if abs(order) == np.inf:
            return edge
        if generator.family == "exponential":
            mean = _exponential(columns, order, edge)
        else:
            mean = columns.average(np.asarray) if order == 1 else _power(columns, order, edge)
    return np.minimum(np.maximum(mean, low, out=mean), high, out=mean)


def _exponential(columns: Columns, tau: float, edge: Array) -> Array:
    if tau == 0:
        return columns.average(np.asarray)
    spread = columns.high - columns.low
    mean = edge + _excess(columns, np.subtract, edge, tau, spread, np.abs(edge))
    if (is_straight := abs(tau) * spread <= EPS**2).any():
        mean[is_straight] = columns[is_straight].average(np.asarray)
    return mean


def _power(columns: Columns, p: float, edge: Array) -> Array:
    """Return the power mean, which is the exponential mean in logarithms."""
    spread = columns.high / columns.low
    # Under a large enough power, a ratio that underflows adds nothing to the sum.
    is_in_range = (spread < 1e300).all() or (p >= 0.5 and columns.w.min() > 1e-100)
    if p in _ARITHMETIC_POWERS and is_in_range:
        mean = edge * columns.average(lambda x, e: (x / e) ** p, edge) ** (1 / p)
        return np.fmax(mean, 0, out=mean)  # 0/0 in a column of zeros

    def gap(x: Array, e: Array) -> Array:
        gaps = np.log(x / e)
        return gaps if is_in_range else np.where(np.abs(gaps) < 700, gaps, np.log(x) - np.log(e))

    if abs(p) < 1e-290:
        excess = columns.average(gap, edge)
    else:
        widest = np.log(spread) if abs(p) < _SMALL_LOG else np.inf
        excess = _excess(columns, gap, edge, p, widest, 1)
    mean = edge * np.exp(excess)
    if not is_in_range:
        mean = np.where(np.abs(excess) < 700, mean, np.exp(np.log(edge) + excess))
    return np.fmax(mean, 0, out=mean)


def _excess(
    columns: Columns,
    gap: Callable[[Array, Array], Array],
    edge: Array,
    tau: float,
    spread: Array | float,
    unit: Array | float,
) -> Array:
    """Return the exponential mean of gap(x, edge), where τ·gap ≤ 0 and |gap| ≤ `spread`.

    The caller's own rounding is relative to `unit`. expm1 takes twice as long as exp, so it is used
    only where exp would add to that error.
    """
    logs, hidden = np.zeros(len(edge)), abs(tau) * unit
    if np.greater_equal(abs(tau) * spread + hidden, _SMALL_LOG).any():
        logs = np.log(columns.average(lambda x, e: np.exp(tau * gap(x, e)), edge))
    if (near := logs > hidden - _SMALL_LOG).any():
        sums = columns[near].average(lambda x, e: np.expm1(tau * gap(x, e)), edge[near])
        logs[near] = np.log1p(sums)
    return np.divide(logs, tau, out=logs)


def _general(columns: Columns, generator: Generator, refine: bool) -> Array:
    t, low, high = generator.t, columns.low, columns.high
    means, doubts, left = low.copy(), np.full(len(low), np.inf), low < high
    for h in equivalents(generator.rising, t, generator.domain):
        a, b = low[left], high[left]
        y, noise = columns[left].averages(_with_rounding(h, t), 2)
        mean = solve(h, t, generator.domain, y, a, b)
        # Where h overflows, cancels or flattens out, its rounding leaves the mean undetermined.
        doubt = (EPS * noise + TINY) / np.abs(curve(slope(h, t), t)(mean))
        means[left] = np.where(doubts[left] < np.fmin(doubt, np.inf), means[left], mean)
        doubts[left] = np.fmin(doubt, doubts[left])
        size = np.abs(mean) if generator.ends[0] >= 0 else np.maximum(-a, b)
        left[left] = ~(doubt <= _TOLERANCE * size)
        if not left.any():
            return means
    w = np.broadcast_to(columns.w, columns.x.shape)
    for i in np.flatnonzero(left) if refine else ():
        means[i] = _precise_mean(columns.x[:, i], w[:, i], generator)
    return means


@lru_cache(maxsize=128)
def _with_rounding(h: sp.Expr, t: sp.Symbol) -> Callable[[Array], list[Array]]:
    return elementwise([h, rounding(h, t)], [t])


def _precise_mean(x: Array, w: Array, generator: Generator) -> float:
    pairs = list(zip(x.tolist(), w.tolist(), strict=True))
    mean = float(precise_mean(generator.rising, generator.t, generator.domain, pairs, 55))
    if not np.isnan(mean):
        return mean
    raise ConvergenceError(
        f"{generator} is flat to {MOST_BITS} bits between {x.min():g} and {x.max():g}, so their "
        "mean cannot be found. Rescale the values, or drop the generator's additive constant."
    )


def column_gradients(
    columns: Columns, generator: Generator, means: Array, refine: bool = False
) -> Array:
    """Return the derivative of each mean m by each of its values, w h′(x)/h′(m), shape (K, n).

    `refine` recomputes in mpmath those for which h′ overflows or underflows.
    """
    x, w, order = columns.x, columns.w, generator.float_order
    if order == (1 if generator.family == "power" else 0):
        return w * np.ones_like(x)
    with np.errstate(all="ignore"):
        if order is None:
            ratio = _slope_ratio(generator, x, means, refine)
        elif generator.h is None or generator.family == "exponential":
            # Ties share the slope of an extreme, as they do for a large finite order.
            shares = w * (x == means if generator.h is None else np.exp(order * (x - means)))
            shares /= shares.sum(axis=0)  # which undoes the rounding of τm
            return shares
        else:
            ratio = (x / means) ** (order - 1)
        ratio[x == means] = 1
        return w * ratio if w.all() else np.where(w > 0, w * ratio, 0.0)


def _slope_ratio(generator: Generator, x: Array, means: Array, refine: bool) -> Array:
    derivative, t = slope(generator.formula(), generator.t), generator.t
    (ratio,) = _ratio_kernel(derivative, t)(x, means)
    for k, i in np.argwhere(~np.isfinite(ratio)) if refine else ():
        with precision(128) as ctx:
            top, bottom = (precise(derivative, t, at, ctx) for at in (x[k, i], means[i]))
            ratio[k, i] = top / (bottom or ctx.nan)
    return ratio


@lru_cache(maxsize=64)
def _ratio_kernel(f: sp.Expr, t: sp.Symbol) -> Callable[[Array, Array], list[Array]]:
    m = sp.Dummy(real=True)
    return elementwise([f / f.xreplace({t: m})], [t, m])
