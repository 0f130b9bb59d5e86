"""Closed forms of integrals, sums and limits for the search, which checks them at points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.stand_ins import is_of_vast_degree
from symgeom.algebra.timelimit import Clock, tried
from symgeom.verification.claims.claim import Claim, equation
from symgeom.verification.claims.rewriting import derivative, free_variable
from symgeom.verification.claims.typed import CALCULUS, Slope, outermost, replace
from symgeom.verification.evidence.search import search
from symgeom.verification.prover.antiderivatives import piecewise_by_rules
from symgeom.verification.prover.cases import regions_of
from symgeom.verification.prover.functions import Smooth
from symgeom.verification.prover.regions import Region
from symgeom.verification.prover.values import Exact


def close(claim: Claim, seconds: float) -> Claim:
    """Replace each outermost integral, sum and limit by a guess, which may hold only in general."""
    clock, forms = Clock(seconds), {}
    for node in (node for node in _outermost(claim.parts) if not isinstance(node, Slope)):
        form = _closed_form(node, claim.condition, clock)
        if form is None and not is_of_vast_degree(node):
            form = tried(clock.left(0.6), node.doit)
        if form is None or form.has(sp.nan, sp.zoo, sp.AccumBounds, sp.Order):
            continue
        hides_divergence = any(power.base in (0, sp.oo, -sp.oo) for power in form.atoms(sp.Pow))
        if not hides_divergence and (isinstance(form, sp.Piecewise) or not form.has(*CALCULUS)):
            forms[node] = form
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
    return outermost(expr, lambda e: isinstance(e, (*CALCULUS, Slope)) and e.has(*CALCULUS))


def _closed_form(node: Any, condition: Any, clock: Clock) -> sp.Expr | None:
    """Return a form that holds wherever the condition does."""
    form = None
    if isinstance(node, sp.Integral | sp.Sum) and not node.has(Slope, sp.Derivative):
        form = tried(clock.left(0.4), partial(piecewise_by_rules, node, condition))
    if form is None:
        region, *others = regions_of(condition)
        form = tried(clock.left(0.5), partial(Exact(Region() if others else region).side, node))
    return None if form is None or form.has(Smooth) or isinstance(form, CALCULUS) else form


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
            is_usable = rate.has(x) and not rate.has(*node.variables)
            is_usable = is_usable and Region().is_regular(rate.diff(x), x)
            if is_usable and (sign := Facts(region).sign(rate.subs(x, point))):
                region &= sign * rate > 0
    changed = change(body, region)
    return slope if changed == body else derivative(changed, x, bound, order, point)


def _interior(condition: Any) -> Any:
    return sp.And(*(c for c in sp.And.make_args(condition) if isinstance(c, sp.Lt | sp.Gt)))
