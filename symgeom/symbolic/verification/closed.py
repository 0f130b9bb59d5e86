"""Closed forms of integrals, sums and limits. None is trusted before it is checked at points."""

from typing import Any

import sympy as sp

from symgeom.symbolic.expectations import integrate_by_rules, sum_by_rules
from symgeom.symbolic.expectations.factoring import is_of_vast_degree
from symgeom.symbolic.verification.claims import CALCULUS, Claim, equation
from symgeom.symbolic.verification.clock import Clock, tried
from symgeom.symbolic.verification.search import search


def close(claim: Claim, seconds: float) -> Claim:
    """Replace each outermost integral, sum and limit by a closed form, where one is found."""
    clock = Clock(seconds)
    forms = {
        node: form
        for node in _outermost(claim.parts)
        if (form := _closed_form(node, claim.condition, clock)) is not None
    }
    return claim.map(lambda part: part.xreplace(forms))


def flatten(claim: Claim, seconds: float) -> Claim:
    """Replace inner integrals, sums and limits by checked closed forms.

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
        if isinstance(node, sp.Limit):
            return node.func(reduce(node.args[0], condition, True), *node.args[1:])
        *inner, (x, *bounds) = node.limits
        body = node.func(node.function, *inner) if inner else node.function
        if not body.has(*CALCULUS) or len(bounds) != 2:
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
    if isinstance(expr, CALCULUS):
        return [expr]
    return list(dict.fromkeys(node for arg in expr.args for node in _outermost(arg)))


def _closed_form(node: Any, condition: Any, clock: Clock) -> sp.Expr | None:
    form = None
    if isinstance(node, sp.Integral | sp.Sum):
        rules = integrate_by_rules if isinstance(node, sp.Integral) else sum_by_rules
        # The rules hold in the interior of a region, so they are told of open bounds only.
        region = sp.And(*(c for c in sp.And.make_args(condition) if isinstance(c, sp.Lt | sp.Gt)))
        form = tried(clock.left(0.4), lambda: rules(node.function, node.limits, region))
    if form is None and not (isinstance(node, sp.Sum | sp.Product) and is_of_vast_degree(node)):
        form = tried(clock.left(0.7), node.doit)
    if form is None or form.has(sp.nan, sp.zoo, sp.AccumBounds, sp.Order):
        return None
    return form if isinstance(form, sp.Piecewise) or not form.has(*CALCULUS) else None
