"""The form of a claim on which the search works: sympy's own, with derivatives carried out.

No proof rests on it. A derivative stays a `Slope` where a formula changes branch, and over an
integral, sum or limit that need not commute with it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sympy as sp

from symgeom.algebra import vocabulary
from symgeom.algebra.breakpoints import KINKS, switches
from symgeom.algebra.functions import completed
from symgeom.verification.claims.typed import CALCULUS, Slope, held, replace
from symgeom.verification.prover.regions import Region

#: sympy works these out exactly at a whole number, however many digits that takes.
COUNTING = (sp.factorial, sp.factorial2, sp.gamma, sp.loggamma, sp.harmonic, sp.polygamma, sp.zeta)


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
        if node.func is sp.acot and args[0].could_extract_minus_sign():  # odd, except at 0
            return sp.Piecewise((sp.pi / 2, sp.Eq(args[0], 0)), (sp.acot(args[0]), True))
        return applied(node.func, args)

    return visit(tree)


def applied(head: Any, args: Sequence[Any]) -> Any:
    """Build one node as sympy would, unless that means computing a vast number."""
    is_vast = any(arg.is_Rational and abs(arg) > vocabulary.MAX_COUNT for arg in args[-1:])
    if is_vast and issubclass(head, COUNTING):
        return held(head, *args)
    try:
        return vocabulary.power(*args) if head is sp.Pow else head(*args)
    except (ValueError, TypeError):  # a vast power, or a comparison with no value
        return held(head, *args)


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
    formula = completed(sp.diff(body, x, order)).subs(x, point)
    gaps = [s.subs(x, point) for s in switches([body]) if x in s.free_symbols]
    is_breakpoint = sp.Or(*(sp.Eq(gap, 0) for gap in gaps))
    if is_breakpoint is sp.true or sp.Tuple(formula, *gaps).has(sp.nan, sp.zoo):
        return slope
    return sp.Piecewise((slope, is_breakpoint), (formula, True))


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
    return is_finite and Region().is_regular(node.function, x, *node.variables)
