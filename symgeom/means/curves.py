"""Functions of one real variable: their values, domain and direction."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom import codegen
from symgeom.algebra.breakpoints import edges, exact_zeros, without_deltas
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array
from symgeom.numeric.roots import search_grid, sign_changes
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

Curve = Callable[[ArrayLike], Array]

SECONDS = 3.0


def layout(x: Array) -> Literal["C", "F"]:
    """Return the order in which an array is quickest to read."""
    return "F" if x.flags.f_contiguous else "C"


def elementwise(
    exprs: list[sp.Expr], variables: list[sp.Symbol], guard: bool = False
) -> Callable[..., list[Array]]:
    """Compile expressions for an array of each variable, which all broadcast to the first."""
    kernel = codegen.compile(exprs, variables, guard=guard)

    def values(first: ArrayLike, *others: ArrayLike) -> list[Array]:
        x = np.asarray(first, dtype=float)
        rows = [x.ravel(order := layout(x))]
        rows += [np.broadcast_to(other, x.shape).ravel(order) for other in others]
        with np.errstate(all="ignore"):
            results = kernel(np.array(rows).T if others else rows[0][:, None])
        return [result.reshape(x.shape, order=order) for result in results.T]

    return values


@lru_cache(maxsize=256)
def curve(expr: sp.Expr, t: sp.Symbol) -> Curve:
    """Compile an expression to an elementwise function that is NaN where it is not real."""
    values = elementwise([expr], [t])
    return lambda x: values(x)[0]


@lru_cache(maxsize=256)
def slope(expr: sp.Expr, t: sp.Symbol) -> sp.Expr:
    """Return the derivative of a continuous function, in a stable form."""
    return without_deltas(sp.diff(codegen.stabilize(expr), t))


@lru_cache(maxsize=256)
def rounding(expr: sp.Expr, t: sp.Symbol) -> sp.Expr:
    """Return the error of `curve` in units of roundoff, which grows where a sum cancels."""
    stable, u = codegen.stabilize(expr), sp.Dummy(real=True)
    size = partial(sp.Abs, evaluate=False)
    error = size(stable)
    for node in stable.atoms(sp.Add):
        if node.has(t):
            gain = slope(stable.xreplace({node: u}), u).xreplace({u: node})
            error += size(gain) * sp.Add(*map(size, node.args))
    return error


def precise(expr: sp.Expr, t: sp.Symbol, x: Any, ctx: Any) -> Any:
    """Return the value at x in an mpmath context, or NaN where it is not real."""
    return enclose(expr, {t: ctx.mpf(x)}, ctx).mid


def samples(domain: sp.Interval) -> list[float]:
    """Return a few generic points of an interval, in order."""
    low, high = float(domain.inf), float(domain.sup)
    if np.isfinite(high - low):
        return [low + (high - low) * share for share in (0.03, 0.31, 0.62, 0.97)]
    steps = (0.07, 0.6, 1.7, 4.3)
    if np.isfinite(low):
        return [low + step for step in steps]
    if np.isfinite(high):
        return sorted(high - step for step in steps)
    return [-4.3, -1.7, -0.07, 0.6, 4.3]


@lru_cache(maxsize=256)
def breakpoints(expr: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Return, in order, the points where an expression may end, or have a jump, kink or pole."""
    found = {float(z): z for edge in edges([expr]) if edge.has(t) for z in _zeros(edge, t)}
    return tuple(found[key] for key in sorted(found))


def _exact_zeros(expr: sp.Expr, t: sp.Symbol, domain: sp.Set) -> list[sp.Expr] | None:
    """Return all zeros, or None unless sympy finds finitely many."""
    if any(sp.Rational(p.exp).q > 12 for p in expr.atoms(sp.Pow) if p.exp.is_Number):
        return [] if expr.is_zero is False else None  # its degree would be enormous to sympy
    zeros = exact_zeros(expr, t, domain, SECONDS / 3)
    return zeros if zeros is None or all(z.is_comparable for z in zeros) else None


def _zeros(expr: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """Return all zeros where sympy lists them, and otherwise the sign changes nearest to 0."""
    if (zeros := _exact_zeros(expr, t, sp.S.Reals)) is not None:
        return zeros
    roots = sign_changes(curve(expr, t), search_grid(-np.inf, np.inf))
    return [sp.nsimplify(root, [sp.pi], tolerance=1e-14) for root in roots]


def pieces(h: sp.Expr, t: sp.Symbol, within: sp.Interval) -> list[sp.Interval]:
    """Return the largest intervals on which h is real and has no pole. A jump is refused."""
    cuts = [b for b in breakpoints(h, t) if within.inf < b < within.sup]
    found: list[sp.Interval] = []
    for low, high in pairwise([within.inf, *cuts, within.sup]):
        with precision(200) as ctx:
            if not all(
                ctx.isfinite(precise(h, t, x, ctx)) for x in samples(sp.Interval(low, high))
            ):
                continue
        if found and found[-1].sup == low and _joins(h, t, low):
            low = found.pop().inf
        closed = [end in within and bool(h.subs(t, end).is_real) for end in (low, high)]
        found.append(sp.Interval(low, high, not closed[0], not closed[1]))
    return found


def _joins(h: sp.Expr, t: sp.Symbol, point: sp.Expr) -> bool:
    """Say whether h is continuous at a point, as opposed to having a pole."""
    with precision(500) as ctx:
        f, centre = partial(precise, h, t, ctx=ctx), ctx.mpf(point.evalf(150))
        # A rounded breakpoint is only known to a double's precision.
        steps = (1e-7, 1e-13) if h.has(sp.Float, sp.tan, sp.cot) else (1e-30, 1e-60)
        (far_left, far_right), (left, right) = ([f(centre - d), f(centre + d)] for d in steps)
        if not abs(left) + abs(right) < 1.5 * (abs(far_left) + abs(far_right)) + 1e-6:
            return False
        if abs(right - left) > 0.9 * abs(far_right - far_left) + 1e-12 * abs(left):
            raise InputError(
                f"the generator {h} jumps at {t} = {point}, so some averages have no inverse. "
                "Make it continuous, or give a domain on one side."
            )
    return True


def direction(h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> tuple[bool, str]:
    """Return whether h increases, and "proved" or "supported". Refuse it unless it is monotone."""
    derivative = sp.diff(h, t)
    is_smooth = not any(b in domain.interior for b in breakpoints(h, t))
    if is_smooth and (derivative.is_positive or derivative.is_negative):
        return bool(derivative.is_positive), "proved"
    stationary = _exact_zeros(derivative, t, domain.interior)
    # h can turn within a narrow range where some a·t + b in the formula vanishes.
    lines = (part.as_poly(t) for part in h.atoms(sp.Add))
    centres = [-line.nth(0) / line.nth(1) for line in lines if line and line.degree() == 1]
    turns = sorted(map(float, stationary or ()))
    centres += [*turns, *((a + b) / 2 for a, b in pairwise(turns))]
    x = search_grid(float(domain.inf), float(domain.sup), map(float, centres))
    rises, falls = (_witness(h, t, x, sign) for sign in (1, -1))
    remedy = "Give a domain on which it is strictly monotone, or declare the symbol positive."
    if rises is not None and falls is not None:
        raise InputError(
            f"the generator {h} is not monotone on {show(domain)}: it rises at {t} = {rises:.6g} "
            f"and falls at {t} = {falls:.6g}. {remedy}"
        )
    flat = _flat_point(h, t, domain)
    if flat is not None or (rises is None and falls is None):
        where = "" if flat is None else f" around {t} = {flat:.6g}"
        raise InputError(
            f"the generator {h} is not strictly monotone on {show(domain)}: it is constant{where}. "
            f"{remedy}"
        )
    return rises is not None, "proved" if stationary == [] and is_smooth else "supported"


def _witness(h: sp.Expr, t: sp.Symbol, x: Array, sign: int) -> float | None:
    """Return a point where the slope has this sign at high precision, trying those near 1 first."""
    candidates = x[sign * curve(slope(h, t), t)(x) > 0]
    candidates = candidates[np.argsort(np.abs(candidates - 1))]
    with precision(500) as ctx:
        for point in [*candidates[:: max(1, len(candidates) // 24)], *candidates[-1:]]:
            step = ctx.ldexp(abs(point) or 1, -100)
            after, before = (enclose(h, {t: ctx.mpf(point) + d}, ctx) for d in (step, -step))
            if sign * (after.mid - before.mid) > after.radius + before.radius:
                return float(point)
    return None


def _flat_point(h: sp.Expr, t: sp.Symbol, domain: sp.Interval) -> float | None:
    """Return a point inside a stretch between breakpoints on which h is constant."""
    cuts = [b for b in breakpoints(h, t) if domain.inf < b < domain.sup]
    with precision(1300) as ctx:
        for low, high in pairwise([domain.inf, *cuts, domain.sup]) if cuts else ():
            points = samples(sp.Interval(low, high))
            if precise(h, t, points[0], ctx) == precise(h, t, points[-1], ctx):
                return points[1]
    return None


def show(domain: sp.Interval) -> str:
    """Write an interval as on paper."""
    left = "(" if domain.left_open or domain.inf.is_infinite else "["
    right = ")" if domain.right_open or domain.sup.is_infinite else "]"
    return f"{left}{domain.inf}, {domain.sup}{right}"
