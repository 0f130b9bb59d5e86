"""Integrals and expectations over several variables: by the rules, or left for quadrature."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symgeom.errors import InputError
from symgeom.symbolic.expectations import support as read
from symgeom.symbolic.expectations.facts import Bound, Facts, NoRule
from symgeom.symbolic.expectations.integrals import integral
from symgeom.symbolic.expectations.sums import summation
from symgeom.symbolic.expectations.support import Cell, RealSymbols, Span
from symgeom.symbolic.expectations.tidy import tidy
from symgeom.symbolic.expectations.unevaluated import unevaluated
from symgeom.symbolic.timelimit import attempt

#: The rules give up on one integral after this many seconds.
RULE_SECONDS = 10


def integrate_by_rules(
    integrand: sp.Expr, limits: Sequence[Sequence[Any]], domain: Any = True
) -> sp.Expr | None:
    """Return a definite integral in closed form, or None if no rule applies.

    A value comes back only where convergence follows from the symbols' assumptions and `domain`.
    Symbols are taken to be real.

    Parameters
    ----------
    integrand : Expr
    limits : sequence of (x, lo, hi)
        Innermost first, as for `sympy.Integral`.
    domain : condition, optional
        Inequalities on the other symbols. The result holds in the interior of this region.

    Examples
    --------
    >>> x, a = sp.symbols("x a")
    >>> integrate_by_rules(x * sp.exp(-a * x), [(x, 0, sp.oo)], a > 0)
    a**(-2)
    >>> integrate_by_rules(x * sp.exp(-a * x), [(x, 0, sp.oo)]) is None
    True
    """
    if any(len(limit) != 3 for limit in limits):
        return None
    known = read.symbols_by_name(integrand) if isinstance(domain, str) else {}
    cell = tuple(
        Span(x, read.read_formula(lo, known, "a limit"), read.read_formula(hi, known, "a limit"))
        for x, lo, hi in reversed(limits)
    )
    condition = read.read_condition(domain, known)
    return _closed_form(sp.S.One * integrand, [cell], condition)


def sum_by_rules(term: sp.Expr, limits: Sequence[Sequence[Any]], domain: Any) -> sp.Expr | None:
    """Return a sum in closed form, or None, as `integrate_by_rules` does for an integral."""
    if not all((hi - lo).is_extended_nonnegative for _, lo, hi in limits):
        return None
    cell = tuple(Span(k, lo, hi, discrete=True) for k, lo, hi in reversed(limits))
    return _closed_form(term, [cell], domain)


def expectation(
    expr: Any, density: Any, variables: Any, support: Any, domain: Any = True
) -> sp.Expr:
    """Return the integral, or sum, of `expr` times `density` over the support.

    Where no rule applies, the result is an unevaluated ``Integral`` or ``Sum``. Once its symbols
    have values, ``float``, ``evalf`` and ``sympy.N`` give it to 1e-10 of the mean of ``abs(expr)``
    (1e-8 in several variables), or raise `ConvergenceError`.

    Parameters
    ----------
    expr, density : Expr or str
        The density is used as given; it is not normalised.
    variables : Symbol or str, or a sequence of them
    support : Set, or one for each variable
        A variable's set may depend on the variables before it.
    domain : condition or str, optional
        Inequalities on the other symbols, beyond their assumptions.

    Examples
    --------
    >>> expectation("log(x)", "b*exp(-b*x)", "x", sp.Interval(0, sp.oo), domain="b > 0")
    -log(b) - EulerGamma
    >>> mean = expectation("tanh(x)^2", "normpdf(x)", "x", sp.Reals)
    >>> isinstance(mean, sp.Integral), round(float(mean), 10)
    (True, 0.3942944904)
    """
    names, sets = read.as_list(variables), read.as_list(support)
    known = read.symbols_by_name(expr, density, domain, *names, *sets)
    cells = read.read_support(read.declare(names, known), sets)
    weight = read.read_formula(density, known, "the density")
    integrand = read.read_formula(expr, known, "the expression") * weight
    condition = read.read_condition(domain, known)
    if condition == sp.false:
        raise InputError("the domain is empty. Check it against the symbols' assumptions.")
    closed = _closed_form(integrand, cells, condition)
    return unevaluated(integrand, cells) if closed is None else closed


def _closed_form(integrand: sp.Expr, cells: Sequence[Cell], domain: sp.Basic) -> sp.Expr | None:
    ends = [part for cell in cells for span in cell for part in span[:3]]
    real = RealSymbols(sp.Tuple(integrand, domain, *ends).free_symbols)
    value = by_rules(
        real.inward(integrand), list(map(real.cell, cells)), Facts(real.inward(domain))
    )
    return None if value is None else real.outward(value)


def by_rules(integrand: sp.Expr, cells: Sequence[Cell], facts: Facts) -> sp.Expr | None:
    """Return the total over the cells, in real symbols, or None. Only success adds to `facts`."""
    before = facts.copy()
    try:
        value = attempt(
            RULE_SECONDS,
            lambda: tidy(sp.Add(*(_iterated(integrand, cell, facts) for cell in cells)), facts),
        )
    except (NoRule, ZeroDivisionError):
        value = None
    if value is None or value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        facts.restore(before)
        return None
    return value


def _iterated(f: sp.Expr, cell: Cell, facts: Facts) -> sp.Expr:
    (old, lo, hi, discrete), inner = cell[0], cell[1:]
    if discrete and lo == hi:
        x = lo
    elif discrete:
        x = Bound(old.name, integer=True, nonnegative=lo.is_nonnegative or None)
    else:
        x = Bound(old.name, real=True, positive=(lo.is_nonnegative and hi.is_nonnegative) or None)
    f = f.xreplace({old: x})
    if inner:
        inner = _at(inner, old, x)
        if discrete and (hi - lo).is_Integer and any(s.hi.has(x) or s.lo.has(x) for s in inner):
            points = [lo + i for i in range(hi - lo + 1)]
            return sp.Add(*(_iterated(f.xreplace({x: p}), _at(inner, x, p), facts) for p in points))
        scoped = facts.copy()
        if not discrete and facts.sign(hi - lo) == 1:
            scoped.add(x - lo)
            scoped.add(hi - x)
        f = tidy(_iterated(f, inner, scoped), scoped)
        for positive in scoped.positives:
            if not positive.has(Bound):
                facts.add(positive)
    if discrete:
        return f if lo == hi else summation(f, x, lo, hi, facts)
    return _real(integral(f, x, lo, hi, facts), f, facts)


def _at(cell: Cell, x: sp.Symbol, value: sp.Expr) -> Cell:
    at = {x: value}
    return tuple(s._replace(lo=s.lo.xreplace(at), hi=s.hi.xreplace(at)) for s in cell)


def _real(value: sp.Expr, integrand: sp.Expr, facts: Facts) -> sp.Expr:
    """Turn back into sines and cosines what went through the rules as complex exponentials."""
    if integrand.has(sp.I) or not value.has(sp.I):
        return value

    def rectangular(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.exp):
            size, angle = sp.expand(node.args[0]).as_independent(sp.I, as_Add=True)
            angle = sp.expand(angle / sp.I)
            return sp.exp(size) * (sp.cos(angle) + sp.I * sp.sin(angle))
        conjugate = node.base.xreplace({sp.I: -sp.I})
        return (conjugate / sp.expand(node.base * conjugate)) ** -node.exp

    def is_complex(node: sp.Expr) -> bool:
        is_reciprocal = node.is_Pow and node.exp.is_Integer and node.exp < 0
        return (is_reciprocal or isinstance(node, sp.exp)) and node.has(sp.I)

    value = tidy(value.replace(is_complex, rectangular), facts)
    if value.has(sp.I):
        raise NoRule
    return value
