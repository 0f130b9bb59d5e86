"""The special values at which a closed form differs from its generic one.

A derivation is generic: it holds where its divisors are not 0, and inside the domain. Each set
that this leaves out is solved for one symbol, and the problem is derived again on it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.solvers.solveset import invert_real

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.support import Cell, substituted
from symgeom.integrals.unevaluated import unevaluated

_Branch = tuple[sp.Expr, sp.Basic]


class Problem(NamedTuple):
    """An integrand, the cells to total it over, and what is known of its other symbols."""

    integrand: sp.Expr
    cells: Sequence[Cell]
    facts: Facts


def with_cases(
    generic: sp.Expr,
    problem: Problem,
    derive: Callable[[Problem], sp.Expr | None],
    every_case: bool,
) -> sp.Expr:
    """Return `generic`, which `derive` gave for `problem`, with the cases in which it differs.

    Without `every_case`, only those at values of integer symbols are kept. In a real symbol the
    generic form is still right as a limit, while sin(πn)/(n - 1) has become 0 for an integer n.
    """

    def special(value: sp.Expr, problem: Problem) -> Iterator[_Branch]:
        if not (every_case or problem.facts.divisors):
            return
        for divisor in open_divisors(value, problem.integrand, problem.facts):
            if not (every_case or any(s.is_integer for s in divisor.free_symbols)):
                continue
            if (roots := _roots(divisor, problem.facts)) is None:
                yield unevaluated(*problem[:2]), sp.Eq(divisor, 0)
            for symbol, root in roots or ():
                for form, condition in at(value, problem, symbol, root):
                    yield form, sp.Eq(symbol, root) & condition

    def at(value: sp.Expr, problem: Problem, symbol: sp.Symbol, root: sp.Expr) -> Iterator[_Branch]:
        if (case := _restricted(problem, symbol, root)) is None:
            return
        if (form := derive(case)) is None:
            yield unevaluated(*case[:2]), sp.true
            return
        yield from special(form, case)
        if not _agree(_at(value, symbol, root), form, case.facts):
            yield form, sp.true

    return sp.Piecewise(*special(generic, problem), (generic, True))


def open_divisors(value: sp.Expr, integrand: sp.Expr, facts: Facts) -> list[sp.Expr]:
    """Return expressions that may be 0, and outside whose zeros `value` is right."""
    poles = [p.base for p in integrand.atoms(sp.Pow) if p.exp.is_negative]
    undefined = {f for base in poles for f in facts.open_factors(base)}
    if integrand.has(sp.Piecewise):  # a branch may give the integrand a value at the pole
        undefined = set()
    divisors = [*facts.divisors, *facts.edges, *_singular(value, integrand, facts)]
    factors = {f for divisor in divisors for f in facts.open_factors(divisor)}
    return list(sp.ordered(factors - undefined))


def _singular(value: sp.Expr, integrand: sp.Expr, facts: Facts) -> Iterable[sp.Expr]:
    """Yield the parts of a closed form that leave it without a value when they are 0."""
    for node in value.atoms(sp.Pow):
        if not (node.exp.is_nonnegative or facts.sign(node.exp) == 1):
            yield node.base
    with_poles = sp.log, sp.gamma, sp.lowergamma
    for node in value.atoms(*with_poles) - integrand.atoms(*with_poles):
        yield node.args[0]
        if not isinstance(node, sp.log):  # Γ(z + 2) has become z (z + 1) Γ(z)
            yield from (step for step in value.atoms(sp.Add) if (step - node.args[0]).is_Integer)


def _roots(divisor: sp.Expr, facts: Facts) -> list[tuple[sp.Symbol, sp.Expr]] | None:
    """Return equations, each for one symbol, that cover the zeros. None if there are none such."""
    symbols = sorted(divisor.free_symbols, key=lambda s: (bool(s.is_integer), s.name))
    for symbol in symbols:
        if divisor.is_polynomial(symbol) and not (slope := divisor.diff(symbol)).has(symbol):
            offset = divisor.xreplace({symbol: sp.S.Zero})
            if not (facts.open_factors(slope) and facts.open_factors(offset)):
                return [(symbol, tidy(-offset / slope, facts))]
    if len(symbols) == 1:
        isolated, values = invert_real(divisor, 0, symbols[0])
        if isolated == symbols[0] and (isinstance(values, sp.FiniteSet) or values.is_empty):
            return [(isolated, root) for root in sp.ordered(values.args)]
    if divisor.is_Add and all(term.is_nonnegative for term in divisor.args):
        parts = [_roots(factor, facts) for factor in facts.open_factors(divisor.args[0])]
        if None not in parts:
            return [root for part in parts for root in part or ()]
    return None


def _restricted(problem: Problem, symbol: sp.Symbol, root: sp.Expr) -> Problem | None:
    """Return the problem at one value of a symbol, or None if it is not posed there."""
    if check_assumptions(root, symbol) is False or sp.Eq(symbol, root) == sp.false:
        return None
    sign = root > 0 if symbol.is_positive else root < 0 if symbol.is_negative else True
    domain = _at(problem.facts.condition, symbol, root) & sign
    integrand = _at(problem.integrand, symbol, root)
    cells = [substituted(cell, symbol, root) for cell in problem.cells]
    ends = [end for cell in cells for span in cell for end in span[1:3]]
    if domain == sp.false or sp.Tuple(integrand, *ends).has(sp.nan, sp.zoo):
        return None
    return Problem(integrand, cells, Facts(domain))


def _at(expr: sp.Basic, symbol: sp.Symbol, value: sp.Expr) -> sp.Basic:
    try:
        return expr.subs(symbol, value)
    except TypeError:  # sympy refuses to compare what has no value
        return sp.nan if isinstance(expr, sp.Expr) else sp.true


def _agree(a: sp.Expr, b: sp.Expr, facts: Facts) -> bool:
    try:
        return not a.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and tidy(a - b, facts) == 0
    except ZeroDivisionError:
        return False
