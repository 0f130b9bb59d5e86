"""Plans for automatic differentiation, which needs a right slope as well as a right value."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import sympy as sp

from symgeom.kernels import Plan, Program, make_plan, stabilize
from symgeom.kernels.functions import Gap, Select
from symgeom.means.nodes import ExponentialMean, Exprel, PowerMean
from symgeom.means.roots import Inverse
from symgeom.symbolic.derivatives import derivative

_SERIES_TERMS, _SERIES_RADIUS = 5, 1e-3
_NEWTON_STEPS = 2  # right to the third derivative


def guarded_plan(program: Program, outputs: Iterable[sp.Expr], cusps: bool = False) -> Plan:
    """Return a plan whose gradients hold no NaN from a branch that is not taken, nor from 0·∞.

    With `cusps`, every root has the slope 0 at 0. Otherwise √t keeps its infinite one.
    """

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        if isinstance(e, PowerMean):
            return visit(e.lowered())
        if isinstance(e, Inverse):
            return _refined(Inverse(visit(e.args[0]), *e.args[1:]))
        args = tuple(map(visit, e.args))
        node = e if args == e.args else e.func(*args)
        if isinstance(node, ExponentialMean) and not node.args[0].is_number:
            return _with_series(node)
        if isinstance(node, Exprel):
            is_near, near, far = node.lowered().args
            return sp.Piecewise((near, is_near), (far, True), evaluate=False)
        return _flat_at_zero(node, cusps) if node.is_Pow and not node.is_number else node

    definitions = [(name, visit(value)) for name, value in program.definitions]
    program = replace(program, definitions=definitions)
    return make_plan(program, [visit(sp.S(o)) for o in outputs], guarded=True)


def _flat_at_zero(node: sp.Pow, cusps: bool) -> sp.Expr:
    """Keep the infinite slope of a root at 0 out of t^(3/2), and out of the centre of a norm."""
    base, power = node.args
    if not (power.is_number and power.is_positive) or float(power).is_integer():
        return node
    shift, varying = base.as_coeff_Add()
    is_square = all(map(_is_square, sp.Add.make_args(varying)))
    if (is_square and shift > 0) or not (cusps or power > 1 or (is_square and shift == 0)):
        return node
    is_zero = sp.Eq(base, 0, evaluate=False)
    return Select(is_zero, 0, Select(is_zero, 1, base) ** power)


def _is_square(term: sp.Expr) -> bool:
    factors = sp.Mul.make_args(term)
    return all(f.is_positive or (f.is_Pow and f.exp.is_even) for f in factors)


def _with_series(mean: ExponentialMean) -> sp.Expr:
    """Give a mean a branch around the order 0, where the slope of its formula cancels."""
    (order, *rest), tau = mean.args, sp.Dummy(real=True)
    values, weights = rest[: len(rest) // 2], rest[len(rest) // 2 :]
    near = ExponentialMean(tau, *rest).near_zero(_SERIES_TERMS).removeO().xreplace({tau: order})
    spread = order**2 * sp.Add(*((x - values[0]) ** 2 for x in values))
    is_near = sp.And(sp.Lt(spread, _SERIES_RADIUS**2, evaluate=False), *(w >= 0 for w in weights))
    return sp.Piecewise((near, is_near), (mean, True), evaluate=False)


def _refined(inverse: sp.Expr) -> sp.Expr:
    """Follow a bisection, which has no slope, with Newton steps, which have the root's."""
    y, function = inverse.args[:2]
    t, root = sp.Dummy(real=True), Gap(inverse, 0)
    h = stabilize(function.expr).xreplace({function.variables[0]: t})
    slope = derivative(h, t)
    step = Gap(t, Gap(h, y) / Select(sp.Eq(slope, 0, evaluate=False), sp.oo, slope))
    for _ in range(_NEWTON_STEPS):
        root = step.xreplace({t: root})
    return root
