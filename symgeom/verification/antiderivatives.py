"""sympy's definite integrals, where the fundamental theorem of calculus is shown to apply."""

from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.integrals.meijerint import meijerint_definite

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.breakpoints import KINKS, edges, edges_of, exact_zeros, switches
from symgeom.precise.limits import sympy_limit
from symgeom.verification.signs import SMOOTH, branch_near_zero, vanishes

_ENTIRE = (*SMOOTH, *KINKS, AppliedUndef, sp.sech, sp.erfi, sp.Si, sp.Shi, sp.fresnels, sp.fresnelc)


def checked_integral(node: sp.Integral, condition: Any) -> sp.Expr | None:
    """Return sympy's value, unless the range may hold a pole or a jump of the antiderivative."""
    if len(node.limits) > 1:  # the inner one has no closed form
        return None
    f, (x, low, high) = node.function.doit(), node.limits[0]
    if _jumps(f, x, low, high, condition) is None:
        return None
    if low.is_infinite or high.is_infinite:
        value, converges = meijerint_definite(f, x, low, high) or (None, sp.false)
        if converges != sp.false:
            return sp.Piecewise((value, converges), (node, True))
    antiderivative = sp.integrate(f, x)
    if antiderivative.has(sp.Integral):
        return None
    jumps = _jumps(antiderivative, x, low, high, condition)
    return node.doit() if jumps is not None and all(map(vanishes, jumps)) else None


def _jumps(
    f: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, condition: Any
) -> list[sp.Expr] | None:
    """Return the jumps of `f` between two ends. None if it may have a pole, or endless jumps."""
    order = Facts(condition).sign(high - low)
    spans = [(low, high)] * (order != -1) + [(high, low)] * (order != 1)
    regions = [Facts(sp.And(condition, x > a, x < b)) for a, b in spans]
    bounds = (side for relation in condition.atoms(sp.Rel) for side in relation.args)
    marks = [c for c in (low, high, *bounds) if c.is_number and c.is_real]
    below = [c for c in marks if all(facts.sign(x - c) == 1 for facts in regions)]
    above = [c for c in marks if all(facts.sign(c - x) == 1 for facts in regions)]
    domain = sp.Interval.open(max(below, default=-sp.oo), min(above, default=sp.oo))
    points = set()
    for edge in all_edges(f, x):
        if all(_avoids_the_cut(edge, facts) for facts in regions):
            continue
        # sympy solves a periodic condition within one period only.
        if edge.has(sp.I) or (edge in switches([f]) and not edge.is_polynomial(x)):
            return None
        if (zeros := exact_zeros(edge, x, domain)) is None:
            return None
        points.update(zeros)
    t, jumps = sp.Dummy(positive=True), []
    for point in sp.ordered(points):
        sides = (branch_near_zero(f.subs(x, point + step), t) for step in (t, -t))
        after, before = (sympy_limit(side, t, sp.S.Zero) for side in sides)
        if after is None or before is None or sp.Tuple(after, before).has(sp.oo, -sp.oo):
            return None
        jumps.append(after - before)
    return jumps


def all_edges(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return expressions away from whose zeros `f` is continuous, as long as they are real."""
    found = edges([f])
    for node in f.atoms(sp.Function):
        u = node.args[-1]
        if isinstance(node, sp.gamma | sp.loggamma | sp.polygamma | sp.factorial | sp.beta):
            found += [sp.sin(sp.pi * a) for a in node.args if not a.is_positive]
        elif isinstance(node, sp.polylog | sp.hyper | sp.zeta):
            found.append(1 - u)
        elif isinstance(node, sp.atan | sp.asinh | sp.tanh) and u.has(sp.I):
            found.append(1 + u**2)
        elif not (isinstance(node, _ENTIRE) or edges_of(node)):
            found += [a for a in node.args if isinstance(a, sp.Expr)]
    return [edge for edge in found if edge.has(x)]


def _avoids_the_cut(edge: sp.Expr, facts: Facts) -> bool:
    """Say whether `edge` neither vanishes nor crosses the negative axis."""
    if not edge.has(sp.I):
        return bool(facts.sign(edge))
    real, imaginary = edge.as_real_imag()
    return facts.sign(real) == 1 or bool(facts.sign(imaginary))
