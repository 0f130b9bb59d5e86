"""Where along one variable a formula changes: branches, poles, peaks and troughs."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import combinations

import sympy as sp

from symgeom.symbolic.timelimit import tried
from symgeom.symbolic.verification.typed import Slope, rebuild, replace

KINKS = (sp.Abs, sp.sign, sp.Heaviside, sp.DiracDelta, sp.Max, sp.Min, sp.Piecewise)
_MAX_DEGREE = 10
_MAX_SOURCES = 40
_DIGITS = 80


def opened(tree: sp.Basic) -> sp.Basic:
    """Put each function in the place of its derivative, which has the same breakpoints."""

    def step(node: sp.Basic, args: list[sp.Basic]) -> sp.Basic | None:
        return replace(args[0], {args[1]: args[3]}) if isinstance(node, Slope) else None

    return rebuild(tree, step) if tree.has(Slope) else tree


def switches(formulas: Iterable[sp.Basic]) -> list[sp.Expr]:
    """Return the expressions whose signs choose between branches."""
    found = []
    for node in sp.preorder_traversal(sp.Tuple(*formulas)):
        if isinstance(node, sp.Rel):
            found.append(node.lhs - node.rhs)
        elif isinstance(node, sp.Max | sp.Min):
            found += [a - b for a, b in combinations(node.args, 2)]
        elif isinstance(node, sp.Abs | sp.sign | sp.Heaviside | sp.DiracDelta):
            found.append(node.args[0])
    return list(dict.fromkeys(found))


def breakpoints(formulas: list[sp.Basic], x: sp.Symbol) -> list[sp.Rational]:
    """Return, in order, the zeros and turning points of the inner parts of formulas in `x` alone.

    Irrational ones are rounded to 80 digits. The list is a guide and may be incomplete.
    """
    branching = switches(formulas)
    inner = [
        arg
        for node in sp.preorder_traversal(sp.Tuple(*formulas))
        if node.is_Function or node.is_Pow
        for arg in node.args
        if isinstance(arg, sp.Expr)
    ]
    sources = [s for s in dict.fromkeys([*branching, *inner]) if s.free_symbols == {x}]
    found = set()
    for source in sources[:_MAX_SOURCES]:
        seconds = 5 if source.is_rational_function(x) else 0.4
        for root in tried(seconds, partial(_roots, source, x, source in branching)) or ():
            number = root if root.is_Rational else root.evalf(_DIGITS)
            if number.is_Rational or (number.is_Float and 1e-300 < abs(number) < 1e300):
                found.add(sp.Rational(number))
    return sorted(found)


@lru_cache(maxsize=512)
def _roots(source: sp.Expr, x: sp.Symbol, is_switch: bool) -> list[sp.Expr]:
    if source == x:
        return [sp.S.Zero]
    if source.is_rational_function(x):
        parts = [*source.as_numer_denom(), source.diff(x).as_numer_denom()[0]]
        return [root for part in parts for root in _real_roots(sp.Poly(part, x))]
    if is_switch or (source.is_Add and source.count(x) == 1):
        t = sp.Dummy(real=True)
        return list(sp.solve(source.xreplace({x: t}), t, simplify=False, check=False))
    return []


def _real_roots(polynomial: sp.Poly) -> list[sp.Expr]:
    if not 0 < polynomial.degree() <= _MAX_DEGREE:
        return []
    terms = [c if c.is_Rational else sp.Rational(c.evalf(_DIGITS)) for c in polynomial.all_coeffs()]
    rational = sp.Poly(terms, polynomial.gen).sqf_part()
    if rational.degree() <= 2:
        return [root for root in sp.roots(rational) if root.is_real]
    exact = list(rational.ground_roots())
    boxes = rational.intervals(eps=sp.Rational(1, 10**_DIGITS), fast=True)
    return exact + [a for (a, b), _ in boxes if not any(a <= root <= b for root in exact)]
