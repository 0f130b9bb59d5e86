"""The form of a claim on which the prover works: sympy's own, with derivatives carried out.

A derivative stays a `Slope` wherever the rules of differentiation might be wrong: where a formula
changes branch, and over an integral, sum or limit that need not commute with it.
"""

from functools import cache, partial
from typing import Any

import sympy as sp

from symgeom.algebra import vocabulary
from symgeom.algebra.assumptions import Facts
from symgeom.algebra.breakpoints import KINKS, switches
from symgeom.algebra.functions import completed
from symgeom.algebra.timelimit import tried
from symgeom.verification.limits import uniform_limit
from symgeom.verification.signs import branch_near_zero, is_smooth, vanishes
from symgeom.verification.typed import CALCULUS, Slope, held, replace

_LIMIT_SECONDS = 2
_COUNTING = (sp.factorial, sp.factorial2, sp.gamma, sp.loggamma, sp.harmonic, sp.polygamma, sp.zeta)


def evaluated(tree: Any) -> Any:
    """Return a bound tree as sympy would have built it."""

    @cache
    def visit(node: Any) -> Any:
        if not node.args or isinstance(node, sp.Derivative | sp.Subs):
            return node
        if isinstance(node, Slope):
            x = free_variable(node)
            body = visit(replace(node.args[0], {node.args[1]: x}))
            return derivative(body, x, node.args[1], *map(visit, node.args[2:]))
        args = [visit(arg) for arg in node.args]
        is_vast = any(arg.is_Rational and abs(arg) > vocabulary.MAX_COUNT for arg in args[-1:])
        if is_vast and isinstance(node, _COUNTING):
            return held(node.func, *args)
        if node.func is sp.acot and args[0].could_extract_minus_sign():  # odd, except at 0
            return sp.Piecewise((sp.pi / 2, sp.Eq(args[0], 0)), (sp.acot(args[0]), True))
        try:
            return vocabulary.power(*args) if node.func is sp.Pow else node.func(*args)
        except (ValueError, TypeError):  # a vast power, or a comparison with no value
            return held(node.func, *args)

    return visit(tree)


def free_variable(slope: Slope) -> sp.Symbol:
    """Return the point of a derivative if it is a symbol on an open set; else the bound symbol."""
    body, x, _, point = slope.args
    if not point.is_Symbol or body.has(point):
        return x
    kinds = ("real", "positive", "negative", "complex")
    return point if any(point.assumptions0 == _facts(kind) for kind in kinds) else x


@cache
def _facts(kind: str) -> dict[str, bool]:
    return sp.Dummy(**{kind: True}).assumptions0


def derivative(body: sp.Expr, x: sp.Symbol, bound: sp.Symbol, order: Any, point: Any) -> sp.Expr:
    """Differentiate by `x` at `point`. What is left of it is a `Slope` in the variable `bound`."""
    slope = Slope(replace(body, {x: bound}), bound, order, point)
    inner = [node for node in body.atoms(*CALCULUS, Slope) if x in node.free_symbols]
    has_steps = any(node.has(x) for node in body.atoms(sp.floor, sp.ceiling, sp.Mod, sp.frac))
    if has_steps or not order.is_Integer or not all(_commutes(node, x) for node in inner):
        return slope
    general = completed(sp.diff(body, x, order))
    formula = general.subs(x, point)
    if formula.has(sp.nan, sp.zoo) and not formula.has(sp.Piecewise):
        return at_breakpoint(slope)
    moving = [s for s in switches([body]) if x in s.free_symbols]
    moving += [] if point.is_Symbol else _lost_divisors(general, formula, x, point)
    if not moving or (order == 1 and point.is_Symbol and _has_plain_bars(body, x)):
        return formula
    is_breakpoint = sp.Or(*(sp.Eq(s.subs(x, point), 0) for s in moving))
    if is_breakpoint is sp.true or any(s.subs(x, point).has(sp.nan, sp.zoo) for s in moving):
        return at_breakpoint(slope)
    return sp.Piecewise((slope, is_breakpoint), (formula, True))


def _lost_divisors(general: sp.Expr, formula: sp.Expr, x: sp.Symbol, point: Any) -> list[sp.Expr]:
    """Return the divisors that may be 0 at the point, where a zero numerator has hidden them."""

    def divisors(expr: sp.Expr) -> list[sp.Expr]:
        return [power.base for power in sp.ordered(expr.atoms(sp.Pow)) if power.exp.is_negative]

    factors = Facts().open_factors
    kept = {factor for base in divisors(formula) for factor in factors(base)}
    moving = (base for base in divisors(general) if base.has(x))
    return [base for base in moving if not set(factors(base.subs(x, point))) <= kept]


def _commutes(node: Any, x: sp.Symbol) -> bool:
    """Say whether Leibniz's rule is sure to hold."""
    if isinstance(node, sp.Limit | Slope) or node.function.has(*KINKS):
        return False
    ends = sp.Tuple(*(end for _, *pair in node.limits for end in pair))
    is_finite = not ends.has(sp.oo, -sp.oo)
    if not isinstance(node, sp.Integral):
        return is_finite and not ends.has(x)
    if not node.function.has(x) and len(node.limits) == 1:
        return True
    return is_finite and is_smooth(node.function, [x, *node.variables])


def _has_plain_bars(body: sp.Expr, x: sp.Symbol) -> bool:
    """Say whether the only kinks in `x` are absolute values that are not nested.

    With sign(0) = 0, sympy then gives the mean of the two slopes, which is right if they agree.
    """
    kinks = [node for node in body.atoms(*KINKS) if node.has(x)]
    return all(isinstance(node, sp.Abs) and not node.args[0].has(*KINKS) for node in kinks)


def at_breakpoint(slope: Slope) -> sp.Expr:
    """Return a derivative from the branches on its two sides: NaN if there is none."""
    if slope.args[0].has(*CALCULUS, Slope, sp.floor, sp.ceiling, sp.Mod, sp.frac):
        return slope
    value = tried(_LIMIT_SECONDS, partial(_from_both_sides, *slope.args))
    return slope if value is None else value


def _from_both_sides(body: sp.Expr, x: sp.Symbol, order: int, point: sp.Expr) -> sp.Expr | None:
    t, value = sp.Dummy(positive=True), body.subs(x, point)
    sides = {sign: branch_near_zero(body.subs(x, point + sign * t), t) for sign in (1, -1)}
    for k in range(order + 1):
        slopes = (sign**k * side.diff(t, k) for sign, side in sides.items())
        limits: list[Any] = [uniform_limit(slope, t) for slope in slopes]
        limits += [value] * (k == 0)
        if None in limits or sp.Tuple(*limits).has(sp.AccumBounds, sp.oo, -sp.oo, sp.zoo, sp.nan):
            return None
        for other in limits[1:]:
            if not vanishes(other - limits[0]):
                return sp.nan if (other - limits[0]).is_nonzero else None
    return limits[0]
