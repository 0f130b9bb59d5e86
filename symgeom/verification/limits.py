"""When sympy's limit, which takes parameters to be generic, holds for all of their values."""

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.precise.limits import sympy_limit
from symgeom.verification.antiderivatives import all_edges
from symgeom.verification.signs import SMOOTH
from symgeom.verification.typed import CALCULUS, Slope

#: sympy may take the value of these at a jump, and not the one beside it.
_JUMPING = (sp.Piecewise, sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.acot, sp.atan2)
_POWER_LIKE = (sp.log, sp.Abs, sp.atan, sp.asinh)  # they have a series at infinity too
_ANALYTIC = (*SMOOTH, sp.tan, sp.gamma, sp.loggamma, AppliedUndef)


def exceptions(node: sp.Limit, facts: Facts) -> list[sp.Expr] | None:
    """Return expressions away from whose zeros the generic limit holds; None if that is not shown.

    The body must be a series in the distance t, with fixed powers and continuous coefficients. So
    it is, if whatever is divided by, or decides a branch, keeps its leading term. An exponential
    such as exp(-a/t) with a > 0 may serve as a second, smaller distance.
    """
    body, x, point, direction = node.args
    if any(x in jump.free_symbols for jump in body.atoms(*_JUMPING)):
        return None
    if not _varies(node):
        return []
    if body.has(*CALCULUS, Slope):
        return None
    t, found = sp.Dummy(positive=True), []
    steps = [step for side, step in (("+", t), ("-", -t)) if side in str(direction)]
    for near in [sp.sign(point) / t] if point.is_infinite else [point + step for step in steps]:
        f = body.subs(x, near)
        if (more := _at_zero(f, t, facts)) is None:
            more = _at_zero(tidy(f, facts), t, facts)  # it takes common factors out of logarithms
        if more is None:
            return None
        found += more
    return found


def uniform_limit(f: sp.Expr, t: sp.Dummy) -> sp.Expr | None:
    """Return the limit as t falls to 0, if no value of a parameter is an exception to it."""
    found = exceptions(sp.Limit(f, t, 0, "+"), Facts())
    is_uniform = found is not None and all(c.is_zero is False for c in found)
    return sympy_limit(f, t, sp.S.Zero) if is_uniform else None


def _at_zero(f: sp.Expr, t: sp.Dummy, facts: Facts) -> list[sp.Expr] | None:
    u = sp.Dummy(positive=True)
    f = _with_small_exponential(f, t, u, facts)

    def leading(expr: sp.Expr) -> tuple[sp.Expr, bool]:
        """Return the leading coefficient, and whether `expr` is bounded."""
        outer, power = expr.leadterm(u)
        c, order = outer.leadterm(t)
        is_bounded = order.is_positive or (order == 0 and not c.has(t, u))
        return c, bool(power.is_positive or (power == 0 and is_bounded))

    for part in f.atoms(sp.Function, sp.Pow):
        if not (part.has(t, u) and (f.has(u) or _varies(part, t))):
            continue
        if part.is_Pow and not part.exp.is_number:
            arguments = [part.exp * sp.log(part.base)]
        elif isinstance(part, _POWER_LIKE) or part.is_Pow:
            arguments = []
        elif isinstance(part, _ANALYTIC):
            arguments = part.args
        else:
            return None
        if not all(leading(argument)[1] for argument in arguments):
            return None
    powers = [p for p in f.atoms(sp.Pow) if p.has(t, u)]
    branching = {p.base for p in powers if not p.exp.is_Integer}
    branching |= {edge for g in f.atoms(sp.Function) for x in (t, u) for edge in all_edges(g, x)}
    branching |= {g.args[0] for g in f.atoms(*_POWER_LIKE) if not leading(g.args[0])[1]}
    branching |= set() if leading(f)[1] else {f}
    divisors = {p.base for p in powers if p.exp.is_negative}
    found = []
    for edge in sp.ordered(e for e in branching | divisors if _varies(e, t, u)):
        c, logs = leading(edge)[0].as_independent(t, u, as_Add=False)
        if _varies(logs, t, u) or (edge in branching and not facts.sign(c)):
            return None
        found.append(c)
    return found


def _with_small_exponential(f: sp.Expr, t: sp.Dummy, u: sp.Dummy, facts: Facts) -> sp.Expr:
    """Write `u` for one exponential exp(-c/t), where c is positive and has a parameter."""
    pairs = {p: p.as_base_exp() for p in sp.ordered(f.atoms(sp.exp, sp.Pow))}
    rates = {p: e * t * sp.log(base) for p, (base, e) in pairs.items() if e.has(t)}
    for c in rates.values():
        if _varies(c) and not c.has(t) and (sign := facts.sign(c)):
            return f.xreplace(
                {p: u ** (-sign * r / c) for p, r in rates.items() if (r / c).is_Rational}
            )
    return f


def _varies(expr: sp.Expr, *fixed: sp.Symbol) -> bool:
    return bool(expr.free_symbols - set(fixed)) or expr.has(AppliedUndef)
