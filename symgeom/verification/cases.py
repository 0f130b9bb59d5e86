"""Cover the region of a claim with cases in which signs and branches are settled.

Each case is a change of variables, such as x = (a + b·t)/(1 + t) with t > 0 for a < x < b. The
cases cover every real value wherever the cuts lie, so a poor cut cannot cause a false proof.
"""

from itertools import pairwise, product
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import KINKS, edges, switches
from symgeom.algebra.stand_ins import between, factor
from symgeom.verification.signs import factor_inside

_MAX_CASES = 130


def cases(gaps: list[sp.Expr], condition: Any, pivot: int | None) -> list[list[sp.Expr]] | None:
    """Return the gaps in each case that `condition` does not rule out; None if there are too many.

    A claim in one symbol is also cut at `pivot`, where an inequality may be sharp.
    """
    parts = sp.Tuple(condition, *(gap.rewrite((sp.Max, sp.Min), sp.Piecewise) for gap in gaps))
    parts = _straighten(parts)
    sources = edges(parts, sp.Rel, *KINKS, sp.Pow, sp.log)
    sources += parts[1:] if len(gaps) > 1 else []  # where another alternative starts to hold
    symbols = [s for s in sp.ordered(parts.free_symbols) if s.is_real]
    charts = [_charts(s, sources, pivot if len(symbols) == 1 else None) for s in symbols]
    if sp.prod(map(len, charts)) > _MAX_CASES:
        return None
    found = []
    for choice in product(*charts):
        change = dict(zip(symbols, choice, strict=True))
        if factor_inside(parts[0].subs(change)) is not sp.false:
            found.append([factor_inside(gap.subs(change)) for gap in parts[1:]])
    return found


def split_at_equation(gaps: list[sp.Expr], condition: Any) -> list[tuple[list[sp.Expr], Any]]:
    """Return gaps and conditions off the solutions of one equation in a branch, and on them."""
    parts = sp.Tuple(*gaps)
    for test in sp.ordered(parts.atoms(sp.Eq, sp.Ne)):
        if test.free_symbols <= parts.free_symbols and (found := solutions(test.lhs - test.rhs)):
            generic = parts.xreplace({test: sp.S(isinstance(test, sp.Ne))})
            split = [(list(generic), condition)]
            for x, root in found:
                rest = parts.xreplace({test: sp.S(isinstance(test, sp.Eq))})
                split.append((list(rest.subs(x, root)), condition.subs(x, root)))
            return [(case, where) for case, where in split if where is not sp.false]
    return []


def solutions(expr: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]] | None:
    """Return substitutions that together cover the zeros of `expr`; None if they are not found."""
    found = []
    for part in sp.Mul.make_args(factor(expr.as_numer_denom()[0])):
        base = part.base if part.is_Pow and part.exp.is_positive else part
        base = base.args[0] if isinstance(base, sp.Abs) else base
        base = base.args[0] - 1 if isinstance(base, sp.log) else base
        if base.is_zero is False:
            continue
        symbols = [s for s in sp.ordered(base.free_symbols) if base.is_polynomial(s)]
        if linear := [s for s in symbols if sp.degree(base, s) == 1 and base.diff(s).is_nonzero]:
            x = linear[0]
            roots = [sp.expand(-base.subs(x, 0) / base.diff(x))]
        elif len(base.free_symbols) == len(symbols) == 1:
            x = symbols[0]
            roots = sp.roots(base, x, multiple=True, cubics=False, quartics=False)
            if len(roots) < sp.degree(base, x):
                return None
        else:
            return None
        found += [(x, root) for root in roots if sp.Eq(x, root) is not sp.false]
    return found


def _straighten(parts: sp.Tuple) -> sp.Tuple:
    """Make a switch such as x - y a variable of its own, and solve linear equality conditions."""
    fresh: set[sp.Symbol] = set()
    for _ in range(3):
        conditions = [c for c in sp.And.make_args(parts[0]) if isinstance(c, sp.Rel)]
        ties = [c.lhs - c.rhs for c in conditions if isinstance(c, sp.Eq)]
        bounds = [c.gts - c.lts for c in conditions if c.rel_op not in ("==", "!=")]
        options = [
            (switch, x, slope)
            for switch in (*ties, *bounds, *switches(parts))
            if len(switch.free_symbols) > 1 and switch.free_symbols <= parts.free_symbols
            if switch.is_real and switch.is_polynomial()
            for slope, x in _slopes(switch, fresh)
        ]
        if not options:
            break
        switch, x, slope = options[0]
        value = sp.S.Zero if switch in ties else sp.Dummy(real=True)
        fresh.add(value)
        parts = parts.subs(x, sp.expand(x + (value - switch) / slope))
    return parts


def _slopes(switch: sp.Expr, fixed: set[sp.Symbol]) -> list[tuple[sp.Rational, sp.Symbol]]:
    """Return the real symbols in which `switch` is linear, those that raise it first."""
    slopes = [(switch.diff(x), x) for x in sp.ordered(switch.free_symbols - fixed) if x.is_real]
    return sorted(((m, x) for m, x in slopes if m.is_Rational and m), key=lambda pair: -pair[0])


def _charts(x: sp.Symbol, sources: list[sp.Expr], pivot: int | None) -> list[sp.Expr]:
    cuts = set() if pivot is None else {sp.Integer(pivot)}
    for edge in sources:
        if edge.free_symbols == {x} and edge.is_rational_function(x):
            for part in edge.as_numer_denom():
                cuts |= {root for root in sp.roots(sp.Poly(part, x), cubics=False) if root.is_real}
        elif x in sp.Mul.make_args(edge):
            cuts.add(sp.S.Zero)
    if not cuts or x.is_integer:
        return [x]
    t = sp.Dummy(positive=True)
    ends = sorted(cuts | {sp.S.Zero} if x.is_nonnegative or x.is_nonpositive else cuts)
    charts = [*(between(a, b, t) for a, b in pairwise([-sp.oo, *ends, sp.oo])), *ends]
    facts = [fact for fact in ("positive", "negative", "zero") if x.assumptions0.get(fact) is False]
    return [c for c in charts if not any(getattr(c, f"is_{fact}") for fact in facts)]
