"""Integrals and expectations over several variables: by the rules, or left for quadrature."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Bound, Facts, NoRule, is_misjudged
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.signature import RealSymbols, Signature
from symgeom.algebra.support import (
    Cell,
    Span,
    as_sets,
    assumes_too_much,
    mapped,
    parts_of,
    read_support,
    substituted,
)
from symgeom.algebra.timelimit import attempt
from symgeom.errors import InputError
from symgeom.integrals.cases import Problem, open_divisors, with_cases
from symgeom.integrals.integrals import first_that_applies, integral
from symgeom.integrals.sums import summation
from symgeom.integrals.unevaluated import unevaluated

#: The rules give up on one integral after this many seconds.
RULE_SECONDS = 10

_BINDERS = (sp.Integral, sp.Sum, sp.Product, sp.Limit, sp.Subs, sp.Derivative)


def integrate_by_rules(
    integrand: sp.Expr, limits: Sequence[Sequence[Any]], domain: Any = True
) -> sp.Expr | None:
    """Return a definite integral in closed form, or None if no rule applies.

    A value comes back only where convergence follows from the symbols' assumptions and `domain`.
    Symbols are taken to be real. Values of them at which the form differs get cases of their own
    in a ``Piecewise``; a case that no rule covers holds its integral.

    Parameters
    ----------
    integrand : Expr
    limits : sequence of (x, lo, hi)
        Innermost first, as for `sympy.Integral`.
    domain : condition, optional
        Inequalities on the other symbols.

    Examples
    --------
    >>> x, a = sp.symbols("x a")
    >>> integrate_by_rules(x * sp.exp(-a * x), [(x, 0, sp.oo)], a > 0)
    a**(-2)
    >>> integrate_by_rules(x * sp.exp(-a * x), [(x, 0, sp.oo)]) is None
    True
    >>> integrate_by_rules(x**a, [(x, 1, 2)])
    Piecewise((log(2), Eq(a, -1)), ((2*2**a - 1)/(a + 1), True))
    """
    if any(len(limit) != 3 for limit in limits):
        return None
    known = sp.S.One * integrand if isinstance(domain, str) else sp.S.One
    signature = Signature((), (), tuple(known.free_symbols), exact=True)
    limits = [(x, *(signature.formula(e, "a limit") for e in ends)) for x, *ends in limits]
    return _over_limits(sp.S.One * integrand, limits, signature.condition(domain), discrete=False)


def sum_by_rules(term: sp.Expr, limits: Sequence[Sequence[Any]], domain: Any) -> sp.Expr | None:
    """Return a sum in closed form, or None, as `integrate_by_rules` does for an integral."""
    return _over_limits(term, limits, sp.S(domain), discrete=True)


def expectation(
    expr: Any, density: Any, variables: Any, support: Any, domain: Any = True
) -> sp.Expr:
    """Return the integral, or sum, of `expr` times `density` over the support.

    A closed form is a ``Piecewise`` if it differs at special values of the other symbols. Where no
    rule applies, the result is an unevaluated ``Integral`` or ``Sum``. Once its symbols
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
    sets = as_sets(support)
    signature = Signature.read(variables, (), [expr, density, domain, *sets], exact=True)
    cells = read_support(xs := signature.variables, sets)
    plain = {x: type(x)(x.name, real=True) for x in xs if assumes_too_much(x, cells)}
    signature = replace(signature, variables=tuple(plain.get(x, x) for x in xs))
    cells = mapped(cells, lambda part: part.xreplace(plain))
    weight = signature.formula(density, "the density").xreplace(plain)
    integrand = signature.formula(expr, "the expression").xreplace(plain) * weight
    condition = signature.condition(domain)
    if condition == sp.false:
        raise InputError("the domain is empty. Check it against the symbols' assumptions.")
    closed = _closed_form(integrand, cells, condition)
    return unevaluated(integrand, cells) if closed is None else closed


def _over_limits(
    f: sp.Expr, limits: Sequence[Sequence[Any]], domain: sp.Basic, discrete: bool
) -> sp.Expr | None:
    """Give each variable a symbol of its own, since a name may also be free, or bound twice."""
    cell: Cell = ()
    for old, lo, hi in limits:
        x = sp.Dummy(old.name, real=True, integer=discrete or None)
        f = f.subs(old, x)
        cell = (Span(x, lo, hi, discrete), *substituted(cell, old, x))
    if discrete and not _runs_forward(cell):
        return None
    return _closed_form(f, [cell], domain)


def _runs_forward(cell: Cell) -> bool:
    """Say whether no sum has reversed limits, which sympy reads as a negative sum."""
    if not cell:
        return True
    x, lo, hi, _ = cell[0]
    step = sp.Dummy(integer=True, nonnegative=True)
    ways = [value for value in (lo + step, hi - step) if value.is_finite] or [x]
    is_forward = (hi - lo + 1).is_extended_nonnegative
    return bool(is_forward) and any(_runs_forward(substituted(cell[1:], x, v)) for v in ways)


def _closed_form(integrand: sp.Expr, cells: Sequence[Cell], domain: sp.Basic) -> sp.Expr | None:
    real = RealSymbols(sp.Tuple(integrand, domain, parts_of(cells)).free_symbols)
    facts = Facts(real.exact(domain))
    value = by_rules(real.exact(integrand), mapped(cells, real.exact), facts, every_case=True)
    return None if value is None else real.outward(value)


def by_rules(
    integrand: sp.Expr, cells: Sequence[Cell], facts: Facts, every_case: bool = False
) -> sp.Expr | None:
    """Return the total over the cells, in real symbols, or None. Only success adds to `facts`.

    Special values of integer symbols get cases of their own. With `every_case`, so do those of
    real symbols, where the plain form is right only as a limit.
    """

    def derive() -> sp.Expr | None:
        problem = Problem(integrand, cells, facts)
        value = _generic(problem)
        return None if value is None else with_cases(value, problem, _generic, every_case)

    before = facts.copy()
    if (value := attempt(RULE_SECONDS, derive)) is None:
        facts.restore(before)
    facts.divisors = before.divisors
    return value


def _generic(problem: Problem) -> sp.Expr | None:
    """Return the total where no divisor is 0, or None."""
    integrand, cells, facts = problem
    if not _is_readable(integrand, cells, facts.condition):
        return None
    try:
        value = tidy(sp.Add(*(_iterated(integrand, cell, facts) for cell in cells)), facts)
    except (NoRule, ZeroDivisionError):
        return None
    return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else value


def _is_readable(integrand: sp.Expr, cells: Sequence[Cell], domain: sp.Basic) -> bool:
    """Say whether values may be put for the variables, and the signs of constants trusted."""
    variables = {span.x for cell in cells for span in cell}
    if any(node.has(*variables) for node in integrand.atoms(*_BINDERS)):
        return False
    whole = sp.Tuple(integrand, domain, parts_of(cells))
    constants = (c for c in whole.atoms(sp.Add, sp.Function) if c.is_number)
    return not any(is_misjudged(c) for c in constants if not c.has(*_BINDERS))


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
        inner = substituted(inner, old, x)
        routes = [partial(_inner_first, f, Span(x, lo, hi, discrete), inner, facts)]
        if discrete and lo != hi and (hi - lo).is_Integer:
            pointwise = partial(_point_by_point, f, Span(x, lo, hi, discrete), inner, facts)
            is_dependent = any(s.hi.has(x) or s.lo.has(x) for s in inner)
            routes = [pointwise] if is_dependent else [*routes, pointwise]
        return first_that_applies(iter(routes), facts)
    return _single(f, Span(x, lo, hi, discrete), facts)


def _single(f: sp.Expr, span: Span, facts: Facts) -> sp.Expr:
    x, lo, hi, discrete = span
    if discrete:
        return f if lo == hi else summation(f, x, lo, hi, facts)
    return _real(integral(f, x, lo, hi, facts), f, facts)


def _point_by_point(f: sp.Expr, span: Span, inner: Cell, facts: Facts) -> sp.Expr:
    x, lo, hi, _ = span
    points = (lo + i for i in range(hi - lo + 1))
    return sp.Add(*(_iterated(f.xreplace({x: p}), substituted(inner, x, p), facts) for p in points))


def _inner_first(f: sp.Expr, span: Span, inner: Cell, facts: Facts) -> sp.Expr:
    x, lo, hi, discrete = span
    if discrete and lo == hi:
        return _iterated(f, inner, facts)
    scoped = facts.copy()
    scoped.divisors = []
    if discrete or facts.sign(hi - lo) == 1:
        scoped.add(x - lo + int(discrete))
        scoped.add(hi - x + int(discrete))
    total = tidy(_iterated(f, inner, scoped), scoped)
    for positive in scoped.positives:
        if not positive.has(Bound):
            facts.add(positive)
    for divisor in open_divisors(total, f, scoped):
        if not divisor.has(x):
            facts.divisors.append(divisor)
        elif discrete or not divisor.is_polynomial(x):
            raise NoRule
        else:  # single zeros do not change an integral, so it must only not vanish throughout
            coefficients = sp.Poly(divisor, x).coeffs()
            if not any(map(facts.sign, coefficients)):
                facts.divide_by(coefficients[0])
    return _single(total, span, facts)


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
