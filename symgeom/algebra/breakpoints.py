"""Where a formula changes its branch or stops being analytic.

A *switch* is an expression whose sign chooses a branch, as u does in |u|. An *edge* is a switch, or
an expression at whose zeros a function ends or has a pole. A *breakpoint* is a zero of an edge.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial, reduce
from itertools import combinations

import sympy as sp

from symgeom.algebra.timelimit import tried
from symgeom.errors import InputError

SignOf = Callable[[sp.Expr], int]

_BY_SIGN = (sp.Abs, sp.sign, sp.Heaviside, sp.DiracDelta)
KINKS = (*_BY_SIGN, sp.Max, sp.Min, sp.Piecewise)

#: The edges of each function, from its arguments.
_EDGES: dict[tuple[type, ...], Callable[..., Iterable[sp.Expr]]] = {
    (sp.Rel,): lambda a, b: [a - b],
    (sp.Max, sp.Min): lambda *args: (a - b for a, b in combinations(args, 2)),
    (*_BY_SIGN, sp.log, sp.gamma, sp.loggamma, sp.coth, sp.Ei): lambda u, *_: [u],
    (sp.Pow,): lambda base, power: [] if power.is_Integer and power > 0 else [base],
    (sp.floor, sp.ceiling): lambda u: [sp.sin(sp.pi * u)],
    (sp.asin, sp.acos, sp.atanh, sp.acosh, sp.erfinv): lambda u: [u - 1, u + 1],
    (sp.erfcinv,): lambda u: [u, u - 2],
    (sp.polygamma,): lambda _, u: [u],
    (sp.LambertW,): lambda u, *_: [u + sp.exp(-1)],
    (sp.tan, sp.sec): lambda u: [sp.cos(u)],
    (sp.cot, sp.csc): lambda u: [sp.sin(u)],
}

_SOLVE_SECONDS = 3
_MAX_DEGREE = 10
_MAX_SOURCES = 40
_DIGITS = 80


def edges_of(node: sp.Basic) -> list[sp.Expr]:
    """Return the edges of the outermost function of `node`."""
    rules = (rule for kinds, rule in _EDGES.items() if isinstance(node, kinds))
    return [edge for rule in rules for edge in rule(*node.args)]


def edges(formulas: Iterable[sp.Basic], *kinds: type) -> list[sp.Expr]:
    """Return the edges of all parts of the formulas, or of the parts of some kinds."""
    nodes = sp.preorder_traversal(sp.Tuple(*formulas))
    chosen = (node for node in nodes if isinstance(node, kinds or sp.Basic))
    return list(dict.fromkeys(edge for node in chosen for edge in edges_of(node)))


def switches(formulas: Iterable[sp.Basic]) -> list[sp.Expr]:
    """Return the expressions whose signs choose between branches."""
    return edges(formulas, sp.Rel, *KINKS)


def kinks(f: sp.Expr) -> list[tuple[sp.Basic, sp.Expr]]:
    """Return each part of f that has two branches, with its switch, unless that is complex."""
    nodes = sp.ordered(f.atoms(sp.Abs, sp.sign, sp.Heaviside, sp.Rel))
    return [(node, switch) for node in nodes for switch in edges_of(node) if not switch.has(sp.I)]


def branch(node: sp.Basic, sign: int) -> sp.Basic:
    """Return what a node with one switch equals where that has the given sign."""
    if isinstance(node, sp.Rel):
        return node.func(sign, 0)
    return sign * node.args[0] if isinstance(node, sp.Abs) else node.func(sign, *node.args[1:])


def one_branch(
    expr: sp.Expr, x: sp.Symbol, sign_of: SignOf, otherwise: sp.Expr = sp.nan
) -> sp.Expr:
    """Return the smooth formula that `expr` follows where `sign_of` gives the signs of switches.

    A `Piecewise` is `otherwise` where none of its conditions holds.
    """

    def choose(node: sp.Basic) -> sp.Basic:
        if not node.args or not node.has(x):
            return node
        if isinstance(node, sp.Piecewise):
            pieces = []
            for value, condition in node.args:
                if (holds := choose(condition)) is not sp.false:
                    pieces.append((choose(value), holds))
                if holds is sp.true:
                    break
            return sp.Piecewise(*pieces) if pieces else otherwise
        if isinstance(node, (sp.Rel, *_BY_SIGN)):
            return choose(branch(node, sign_of(choose(*edges_of(node)))))
        if isinstance(node, sp.Max | sp.Min):
            side = 1 if isinstance(node, sp.Max) else -1
            return reduce(lambda a, b: a if sign_of(a - b) == side else b, map(choose, node.args))
        return node.func(*map(choose, node.args))

    return choose(expr)


def is_linear(expr: sp.Expr, x: sp.Symbol) -> bool:
    """Say whether `expr` is a polynomial in `x` of the first degree."""
    return expr.has(x) and bool(expr.is_polynomial(x)) and not expr.diff(x).has(x)


def exact_zeros(
    expr: sp.Expr, x: sp.Symbol, domain: sp.Set = sp.S.Reals, seconds: float = _SOLVE_SECONDS
) -> list[sp.Expr] | None:
    """Return all the zeros of `expr` in the domain, or None unless sympy finds finitely many."""
    if expr.is_zero is False:
        return []
    if domain == sp.S.Reals and is_linear(expr, x) and (slope := expr.diff(x)) != 0:
        return [sp.cancel(-expr.xreplace({x: sp.S.Zero}) / slope)]
    found = tried(seconds, lambda: sp.solveset(expr, x, domain))
    return list(found) if found is sp.S.EmptySet or isinstance(found, sp.FiniteSet) else None


def exact_breakpoints(formulas: list[sp.Expr], x: sp.Symbol) -> list[sp.Expr]:
    """Return the points where a density changes its branch, or a root or a logarithm meets 0.

    Zeros of a root or a logarithm that are hard to solve for are sought among its `named_points`.
    """
    branching, points = switches(formulas), set()
    for edge in {*branching, *edges(formulas, sp.Pow, sp.log)}:
        if not edge.has(x) or edge.is_positive:
            continue
        is_algebraic = all(isinstance(f, sp.Abs) for f in edge.atoms(sp.Function))
        is_solved = edge in branching or is_algebraic or edge.count(x) == 1
        if (zeros := exact_zeros(edge, x) if is_solved else None) is None:
            if edge in branching:
                raise InputError(
                    f"the points where {edge} changes sign cannot be listed, so the kinks of "
                    "the density are not known. Write it as a Piecewise with explicit bounds."
                )
            zeros = [p for p in (sp.S.Zero, *named_points(edge, x)) if edge.xreplace({x: p}) == 0]
        points.update(zeros)
    return list(sp.ordered(points))


def named_points(f: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """Return the values of x, read off the formula, at which it may have a kink, a pole or a peak.

    They are the zeros and vertices of its inner lines and parabolas in x or log x.
    """
    inner = [
        arg for node in f.atoms(sp.Function, sp.Pow) if isinstance(arg := node.args[0], sp.Expr)
    ]
    points, log = set(), sp.Dummy()
    for expr in (e for e in {*switches([f]), *inner} if e.has(x)):
        for t, g, back in ((x, expr, sp.Id), (log, expr.subs(sp.log(x), log), sp.exp)):
            if g.is_polynomial(t) and (t == x or not g.has(x)):
                line = g if is_linear(g, t) else g.diff(t)
                if is_linear(line, t) and (slope := line.diff(t)) != 0:
                    points.add(back(-line.xreplace({t: sp.S.Zero}) / slope))
    return list(sp.ordered(points))


def rational_breakpoints(formulas: list[sp.Basic], x: sp.Symbol) -> list[sp.Rational]:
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


def without_deltas(slope: sp.Expr) -> sp.Expr:
    """Return a derivative as it is away from the jumps."""
    return slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
