"""Closed forms of integrals, sums and limits. None is trusted before it is checked at points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.stand_ins import is_of_vast_degree
from symgeom.algebra.timelimit import Clock, tried
from symgeom.integrals import integrate_by_rules, sum_by_rules
from symgeom.verification.antiderivatives import checked_integral
from symgeom.verification.cases import solutions
from symgeom.verification.claims import Claim, equation
from symgeom.verification.limits import exceptions
from symgeom.verification.rewriting import derivative, free_variable
from symgeom.verification.search import search
from symgeom.verification.signs import is_smooth, vanishes
from symgeom.verification.special import coefficients
from symgeom.verification.typed import CALCULUS, Slope, replace

_FEW_TERMS = 20


def close(claim: Claim, seconds: float) -> Claim:
    """Replace each outermost integral, sum and limit by a closed form, where one is found."""
    clock = Clock(seconds)
    forms = {
        node: form
        for node in _outermost(claim.parts)
        if (form := _closed_form(node, claim.condition, clock)) is not None
    }
    return tried(clock.seconds, lambda: claim.map(lambda part: part.xreplace(forms))) or claim


def flatten(claim: Claim, seconds: float) -> Claim:
    """Replace integrals, sums and limits inside others, or under a derivative, by closed forms.

    Nested quadrature at high precision is too slow, so each level is checked on its own.
    """
    clock = Clock(seconds)

    def reduce(expr: Any, condition: Any, is_inner: bool) -> Any:
        forms = {}
        for node in _outermost(expr):
            form = forms[node] = inside(node, condition)
            if not is_inner or not isinstance(form, CALCULUS):
                continue
            closed = _closed_form(form, condition, clock)
            if closed is not None and not closed.has(*CALCULUS):
                evidence = search(equation(form, closed, condition), clock.left(0.3), enough=3)
                if evidence.agreed and not (evidence.counterexample or evidence.lopsided):
                    forms[node] = closed
        return expr.xreplace(forms)

    def inside(node: Any, condition: Any) -> Any:
        if isinstance(node, Slope):
            return _under_derivative(node, condition, partial(reduce, is_inner=True))
        if isinstance(node, sp.Limit):
            return node.func(reduce(node.args[0], condition, True), *node.args[1:])
        *inner, (x, *bounds) = node.limits
        body = node.func(node.function, *inner) if inner else node.function
        if not body.has(*CALCULUS):
            return node
        low, high = bounds
        if isinstance(node, sp.Integral):
            is_positive = low.is_nonnegative and high.is_extended_nonnegative
            y = sp.Dummy(x.name, **{"positive" if is_positive else "real": True})
        else:
            sign = (
                "positive" if low.is_positive else "nonnegative" if low.is_nonnegative else "real"
            )
            y = sp.Dummy(x.name, integer=True, **{sign: True})
        if (high - low).is_extended_positive and isinstance(node, sp.Integral):
            condition = sp.And(condition, y > low, y < high)
        return node.func(reduce(body.subs(x, y), condition, True), (y, low, high))

    return claim.map(lambda part: reduce(part, claim.condition, False))


def _outermost(expr: Any) -> list[Any]:
    if isinstance(expr, CALCULUS) or (isinstance(expr, Slope) and expr.has(*CALCULUS)):
        return [expr]
    return list(dict.fromkeys(node for arg in expr.args for node in _outermost(arg)))


def _closed_form(node: Any, condition: Any, clock: Clock) -> sp.Expr | None:
    if isinstance(node, Slope):  # `flatten` has tried it
        return None
    return tried(clock.left(), partial(_with_special_values, node, condition, clock, 2))


def _with_special_values(node: Any, condition: Any, clock: Clock, depth: int) -> sp.Expr | None:
    """Return a closed form, with a branch for each special value at which it has no value."""
    # sin(2πn)/(n − 9) must show its denominator before a whole n makes it 0.
    relaxed = {n: _as_real(n) for n in _whole_frequencies(node)}
    form = _generic_form(node.xreplace(relaxed), condition.xreplace(relaxed), clock)
    if form is None:
        return None
    if isinstance(node, sp.Limit):
        return sp.Piecewise(*_degenerate_limits(node, form, condition, clock), (form, True))
    back = {real: n for n, real in relaxed.items()}
    branches = []
    for x, root in tried(clock.left(0.3), partial(_poles, form)) or []:
        special = {back.get(x, x): root.xreplace(back)}
        test, where = sp.Eq(*next(iter(special.items()))), condition.subs(special)
        if sp.false not in (test, where) and _is_singular(form, x, root):
            there = node.subs(special)
            is_open = depth and isinstance(there, CALCULUS)
            value = _with_special_values(there, where, clock, depth - 1) if is_open else None
            branches.append((there if value is None else value, test))
    return sp.Piecewise(*branches, (form.xreplace(back), True))


def _degenerate_limits(node: sp.Limit, form: sp.Expr, condition: Any, clock: Clock) -> list[Any]:
    """Return the branches where a limit differs because a divisor loses its leading term."""
    facts = Facts(_interior(condition))
    if (found := tried(clock.left(0.6), partial(exceptions, node, facts))) is None:
        return [(node, True)]
    zeros = dict.fromkeys(_poles(form))
    for c in found:
        if c.is_zero is not False and not facts.sign(c):
            roots = solutions(c)
            zeros |= dict.fromkeys([(c, sp.S.Zero)] if roots is None else roots)
    branches = []
    for part, root in zeros:
        test, where, there = sp.Eq(part, root), condition.subs(part, root), node.subs(part, root)
        if sp.false in (test, where) or there.has(sp.nan, sp.zoo):
            continue
        value = None if there == node else _closed_form(there, where, clock)
        if value is None or _is_singular(form, part, root):
            branches.append((there if value is None else value, test))
        elif value != (generic := form.subs(part, root)) and not vanishes(value - generic):
            branches.append((value, test))
    return branches


def _under_derivative(slope: Slope, condition: Any, change: Callable[[Any, Any], Any]) -> sp.Expr:
    """Differentiate what `change` makes of the body, given a region all around the point."""
    body, bound, order, point = slope.args
    x, region = free_variable(slope), _interior(condition)
    body = replace(body, {bound: x})
    # A generating function converges near a point at which its terms fall exponentially.
    for node in body.atoms(sp.Integral, sp.Sum) if x != point else ():
        k = node.variables[-1]
        exponent = sp.expand(sp.expand_log(sp.log(node.function), force=True))
        for rate in (exponent.coeff(k), exponent.coeff(k**2)):
            is_usable = (
                rate.has(x) and not rate.has(*node.variables) and is_smooth(rate.diff(x), [x])
            )
            if is_usable and (sign := Facts(region).sign(rate.subs(x, point))):
                region &= sign * rate > 0
    changed = change(body, region)
    return slope if changed == body else derivative(changed, x, bound, order, point)


def _whole_frequencies(node: Any) -> set[sp.Symbol]:
    if isinstance(node, sp.Limit):
        return set()
    waves = [*node.atoms(TrigonometricFunction), *(e for e in node.atoms(sp.exp) if e.has(sp.I))]
    found = {s for wave in waves if wave.has(*node.variables) for s in wave.free_symbols}
    counted = set() if isinstance(node, sp.Integral) else sp.Tuple(*node.limits).free_symbols
    return {s for s in (found & node.free_symbols) - counted if s.is_integer}


def _as_real(n: sp.Symbol) -> sp.Dummy:
    signs = ("real", "positive", "negative", "nonnegative", "nonpositive")
    return sp.Dummy(n.name, **{sign: True for sign in signs if getattr(n, f"is_{sign}")})


def _divisors(form: sp.Expr) -> list[sp.Expr]:
    bases = {p.base for p in form.atoms(sp.Pow) if p.exp.is_negative and p.base.free_symbols}
    return [base for base in sp.ordered(bases) if base.free_symbols <= form.free_symbols]


def _poles(form: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]]:
    return list(dict.fromkeys(pole for base in _divisors(form) for pole in solutions(base) or []))


def _is_singular(form: sp.Expr, x: sp.Symbol, root: sp.Expr) -> bool:
    try:
        return form.subs(x, root).has(sp.nan, sp.zoo)
    except TypeError:  # a comparison with NaN
        return True


def _interior(condition: Any) -> Any:
    return sp.And(*(c for c in sp.And.make_args(condition) if isinstance(c, sp.Lt | sp.Gt)))


def _may_meet_a_pole(node: sp.Sum | sp.Product, condition: Any) -> bool:
    """Say whether a term may be infinite, which telescoping would hide."""
    facts, poles = Facts(_interior(condition)), _poles(node.function)
    return any(
        x == k and root.is_Integer and 1 not in (facts.sign(first - root), facts.sign(root - last))
        for k, first, last in node.limits
        for x, root in poles
    )


def _has_unreached_zeros(node: Any, condition: Any) -> bool:
    """Say whether a coefficient may vanish only at isolated points, which no search meets.

    sympy takes coefficients to be generic, so its form counts only if it is checked at their zeros.
    """
    if not isinstance(node, sp.Integral | sp.Sum):
        return False
    facts = Facts(_interior(condition))
    return any(
        len(part.free_symbols) > 1 and all(part.diff(s).has(s) for s in part.free_symbols)
        for c in coefficients(node.function, node.variables[0])
        for part in facts.open_factors(c)
    )


def _generic_form(node: Any, condition: Any, clock: Clock) -> sp.Expr | None:
    form = None
    if isinstance(node, sp.Sum | sp.Product) and _may_meet_a_pole(node, condition):
        return None
    if isinstance(node, sp.Sum) and len(node.limits) == 1 and not node.function.has(*CALCULUS):
        k, first, last = node.limits[0]
        if first.is_Integer and last.is_Integer and 0 <= last - first < _FEW_TERMS:
            form = sp.Add(*(node.function.subs(k, i) for i in range(first, last + 1)))
    if form is None and isinstance(node, sp.Integral | sp.Sum) and not node.has(Slope):
        rules = integrate_by_rules if isinstance(node, sp.Integral) else sum_by_rules
        form = tried(clock.left(0.4), lambda: rules(node.function, node.limits, condition))
    if form is None and _has_unreached_zeros(node, condition):
        return None
    if form is None and isinstance(node, sp.Integral):
        form = tried(clock.left(0.7), partial(checked_integral, node, _interior(condition)))
    elif form is None and not (isinstance(node, sp.Sum | sp.Product) and is_of_vast_degree(node)):
        form = tried(clock.left(0.7), node.doit)
    if form is None or form.has(sp.nan, sp.zoo, sp.AccumBounds, sp.Order):
        return None
    if any(
        power.base in (0, sp.oo, -sp.oo) for power in form.atoms(sp.Pow)
    ):  # it hides a divergence
        return None
    return form if isinstance(form, sp.Piecewise) or not form.has(*CALCULUS) else None
