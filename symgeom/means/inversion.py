"""The inverse of a monotone function: by formula where sympy has one, by bisection elsewhere."""

from functools import lru_cache

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from symgeom.errors import InputError
from symgeom.means.curves import SECONDS, Array, Curve, curve, precise, samples, slope
from symgeom.symbolic.timelimit import attempt

EPS = float(np.finfo(float).eps)
HUGE = float(np.finfo(float).max)
TINY = float(np.finfo(float).tiny)

_Y = sp.Dummy("y", real=True)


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
    try:
        roots = attempt(SECONDS, lambda: sp.solve(equation, unknown, check=False, simplify=False))
    except (NotImplementedError, ValueError, TypeError, sp.PolynomialError):
        return None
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
        forward, back = precise(h, t), precise(root, _Y)
        curve(root, _Y)
    except InputError:
        return False
    points = samples(domain)
    # Two branches may meet far from the middle of the domain.
    points += [x for x in (-11.3, 11.3) if x in domain]
    with mpmath.workdps(150):
        return all(abs(back(forward(x)) - x) <= 1e-12 * (1 + abs(x)) for x in points)


def solve(
    h: sp.Expr, t: sp.Symbol, domain: sp.Interval, y: Array, low: ArrayLike, high: ArrayLike
) -> Array:
    """Return the x in [low, high] with h(x) = y for an increasing h, or else the nearer end."""
    f = curve(h, t)
    y, low, high = np.broadcast_arrays(y, np.maximum(low, -HUGE), np.minimum(high, HUGE))
    x, unsolved = np.empty(y.shape), np.ones(y.shape, dtype=bool)
    if (formula := closed_form(h, t, domain)) is not None:
        x = np.array(np.clip(curve(formula(_Y), _Y)(y), low, high))
        with np.errstate(all="ignore"):  # a formula such as Cardano's can lose every digit
            excess = f(x) - y
            rounding = 8 * EPS * (np.abs(y) + np.abs(x * curve(slope(h, t), t)(x)))
        is_beyond = ((x == low) & (excess >= 0)) | ((x == high) & (excess <= 0))
        unsolved = ~(is_beyond | (np.isfinite(excess) & (np.abs(excess) <= rounding)))
    if unsolved.any():
        x[unsolved] = _bisect(f, y[unsolved], low[unsolved], high[unsolved])
    return x


def _bisect(f: Curve, y: Array, low: Array, high: Array) -> Array:
    """Bisect on the rank of the doubles, which ends within 64 steps at any scale."""
    a, b = _reflect(low.view(np.int64)), _reflect(high.view(np.int64))
    while (a + 1 < b).any():
        middle = (a >> 1) + (b >> 1) + (a & b & 1)
        x = _reflect(middle).view(float)
        value = f(x)
        below = np.where(np.isnan(value), x < 1, value < y)  # NaN is overflow, far out
        a, b = np.where(below, middle, a), np.where(below, b, middle)
    left, right = _reflect(a).view(float), _reflect(b).view(float)
    return np.where(f(left) >= y, left, right)


def _reflect(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Map the bits of a double to its rank among the doubles, and back."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
