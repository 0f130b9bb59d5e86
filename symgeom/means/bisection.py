"""Bisection and Newton's method, as an expression that every back end and export can print."""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import sympy as sp

from symgeom import codegen
from symgeom.algebra.breakpoints import without_deltas
from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions.nodes import Composite, Exp, Fold, Gap, Select, below, equal
from symgeom.codegen.plan import repeat
from symgeom.codegen.ranges import in_range
from symgeom.means.curves import curve, precise, rounding
from symgeom.means.inversion import TINY
from symgeom.precise.context import precision

_BISECTIONS = 46
_NEWTON_STEPS = 2  # automatic differentiation is then right to the third derivative
_DEGREE = 9
_WIDEST = 710  # sinh overflows just past this
_TOLERANCE, _LEAST_MARGIN = 1e-10, 1e-290


class Equation(NamedTuple):
    """f(t) = y in stable form, with a bound on the rounding error of the two sides."""

    f: sp.Expr
    y: sp.Expr
    error: sp.Expr


@lru_cache(maxsize=128)
def near_zero(f: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return f in stable form, and its error in units of roundoff.

    If f vanishes at 0 and still cancels there, its Taylor polynomial takes over nearby.
    """
    stable, error = codegen.stabilize(f), rounding(f, t)
    if f.free_symbols != {t} or not curve(error, t)(1e-9) > 1e3 * abs(curve(f, t)(1e-9)):
        return stable, error
    with precision(256) as ctx:
        value = partial(precise, f, t, ctx=ctx)
        terms = ctx.taylor(value, 0, _DEGREE)
        for radius in (10 ** (-k / 2) for k in range(2, 20)):
            points = [radius * share for share in (-1, -0.3, 1e-3, 0.6, 1)]
            if all(
                abs(ctx.polyval(terms[::-1], x) - value(x)) < 1e-15 * abs(value(x)) for x in points
            ):
                break
        else:
            return stable, error
    series = reduce(lambda total, term: Gap(total * t, -float(term)), terms[::-1], sp.S.Zero)
    is_near = below(Fold(t), radius)
    return (
        sp.Piecewise((series, is_near), (stable, True), evaluate=False),
        Select(is_near, 8 * Fold(series), error),
    )


def stable_root(
    equations: Sequence[Equation],
    t: sp.Symbol,
    direction: sp.Expr,
    domain: sp.Interval,
    bracket: tuple[sp.Expr, sp.Expr],
    size: sp.Expr,
    otherwise: sp.Expr = sp.nan,
) -> sp.Expr:
    """Return the root in the bracket, from the first equation that determines it.

    The root is determined if the residual changes sign, by more than its error, within 1e-10 of it.
    That is relative to the root, plus `size`.
    """
    (low, high), direction, size = map(_selected, bracket), _selected(direction), _selected(size)
    branches = []
    for f, y, error in equations:
        f, slope = in_range([f, without_deltas(derivative(f, t))])
        residual, slope = (
            sp.Lambda(t, _selected(e)) for e in (direction * Gap(f, y), direction * slope)
        )
        root = _Iterate(_NEWTON_STEPS, residual, slope, low, high, domain)
        margin = _TOLERANCE * (Fold(root) + size) + _LEAST_MARGIN
        noise, is_determined = _selected(error).xreplace({t: root}) + TINY, sp.S.One
        for sign, end in ((-1, low), (1, high)):
            is_inside = below(margin, sign * Gap(end, root))
            probe = Select(is_inside, Gap(root, -sign * margin), end)
            least = Select(is_inside, noise, -noise)
            is_clear = sp.Le(least, sign * residual.expr.xreplace({t: probe}), evaluate=False)
            is_determined = Select(is_clear, is_determined, 0)
        branches.append((root, below(0, is_determined)))
    if len(branches) == 1:
        return Select(branches[0][1], branches[0][0], otherwise)
    # Unlike Select, Piecewise keeps the NaN of a branch out of automatic derivatives.
    return sp.Piecewise(*branches, (otherwise, True), evaluate=False)


def _selected(expr: sp.Expr) -> sp.Expr:
    """Write each Piecewise with Select, since sympy would multiply it out in every condition."""

    def chain(*pieces: sp.Tuple) -> sp.Expr:
        return reduce(lambda rest, piece: Select(piece[1], piece[0], rest), pieces[::-1], sp.nan)

    return expr.replace(sp.Piecewise, chain)


class _Iterate(Composite):
    """The root after n steps of Newton's method, which give it the slope that bisection lacks.

    Each step refers to the one before by name, so that the expression stays small.
    """

    is_real = True

    def _eval_is_commutative(self) -> bool:
        return True

    def lowered(self) -> sp.Expr:
        n, residual, slope, low, high, domain = self.args
        (t,), f = residual.args
        if n == 0:
            side = 1 if domain.inf >= 0 else -1 if domain.sup <= 0 else 0
            return _bisected(f, t, low, high, side)
        new = Gap(t, f / Select(equal(slope.expr, 0), sp.oo, slope.expr))
        step = Select(below(domain.inf, new), Select(below(new, domain.sup), new, t), t)
        return step.xreplace({t: _Iterate(n - 1, *self.args[1:])})


def _bisected(f: sp.Expr, t: sp.Symbol, low: sp.Expr, high: sp.Expr, side: int) -> sp.Expr:
    """Return the root of an increasing f, by bisecting a coordinate that is logarithmic far from 0.

    `side` is the sign of the domain, or 0 if it has both.
    """

    def position(s: sp.Expr) -> sp.Expr:
        return Gap(side * Exp(side * s) if side else sp.sinh(s, evaluate=False), 0)

    def coordinate(x: sp.Expr) -> sp.Expr:
        if x.is_infinite:
            return sp.sign(x) * _WIDEST
        if side:
            return side * sp.log(Gap(side * x, -TINY), evaluate=False)
        return sp.asinh(x, evaluate=False)

    lower, half = sp.Dummy(real=True), sp.Dummy(real=True)
    middle = lower + half
    excess = f.xreplace({t: position(middle)})
    # Where a formula overflows to NaN, the root lies towards 0.
    is_below = Select(
        below(middle, 0),
        Select(below(0, excess), 0, 1),
        Select(sp.Le(excess, 0, evaluate=False), 1, 0),
    )
    a, b = coordinate(low), coordinate(high)
    state = {lower: (a, Select(below(0, is_below), middle, lower)), half: (Gap(b, a) / 2, half / 2)}
    return position(repeat(_BISECTIONS, state))
