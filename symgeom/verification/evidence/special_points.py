"""Points at which a formula may change its nature: a branch, a pole, or the end of convergence."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, islice, pairwise

import sympy as sp

from symgeom.algebra.breakpoints import edges, switches
from symgeom.algebra.timelimit import tried
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.typed import CALCULUS, opened, replace
from symgeom.verification.evidence.points import (
    Point,
    allows,
    decimal_between,
    marks_along,
    on_ties,
    ties_of,
)

_ROOT_DIGITS = 70
_BRANCH_POINTS, _MAX_CENTRES = 60, 4
_LONG = 10**40  # a mark with such a denominator stands for an irrational number


def special_points(
    claim: Claim, guides: Sequence[sp.Basic], base: Point, is_proved: bool
) -> Iterator[Point]:
    """Yield points on, between and beyond the edges of the claim and of the `guides`.

    Each moves one symbol of `base`. An irrational point at which a branch changes is a `Float`. For
    a claim that `is_proved`, an edge that is positive throughout is left out.
    """
    tree, ties = opened(sp.Tuple(*guides, *claim.parts)), ties_of(claim)
    jumps = switches([tree]) + [c for f in tree.atoms(sp.Limit) for c in coefficients(*f.args[:2])]
    found = [edge for edge in _edges(tree) if not (is_proved and edge.is_positive)]
    changes, branching = _as_switches(found), _as_switches(jumps)
    for symbol in base:
        others = {s: v for s, v in base.items() if s != symbol}
        marks, roots = (
            tried(2, partial(marks_along, sources, others, symbol)) or []
            for sources in (changes, branching)
        )
        values = [mark for mark in marks if mark.q < _LONG]
        values += [decimal_between(a, b) for a, b in pairwise(marks)]
        # Beyond a lone edge at 0, an unproved integral may diverge.
        farthest = max(map(abs, marks), default=sp.S.Zero)
        if far := farthest or sp.Integer(int(bool(marks) and not is_proved)):
            reach = (far if far.q < _LONG else decimal_between(far, 2 * far), 2 * sp.ceiling(far))
            values += [sign * value for value in reach for sign in (1, -1)]
        if symbol.is_integer:
            values += [whole(mark) for mark in marks for whole in (sp.floor, sp.ceiling)]
            values += map(sp.Integer, _far_integers(claim))
        else:
            values += [sp.Float(root, _ROOT_DIGITS) for root in roots if root.q >= _LONG]
        for value in dict.fromkeys(values):
            for point in on_ties(base | {symbol: value}, ties):
                if all(allows(s, v) for s, v in point.items()):
                    yield point


def one_per_branch(claim: Claim, base: Point, others: Iterator[Point]) -> Iterator[Point]:
    """Yield `base` and a point of each other branch, as an integral may count in only one."""
    yield base
    tree = opened(claim.sides)
    choosing = [s for s in switches([tree]) if s.free_symbols and s.free_symbols <= base.keys()]
    if not (choosing and len(base) > 1 and tree.has(*CALCULUS)):
        return

    def branch(point: Point) -> tuple[bool | None, ...]:
        values = [switch.xreplace(point) for switch in choosing]
        return tuple(v.is_positive for v in values) + tuple(v.is_zero for v in values)

    seen = {branch(base)}
    for point in islice(others, _BRANCH_POINTS):
        if (signs := branch(point)) not in seen:
            seen.add(signs)
            yield point


def centres(tree: sp.Basic) -> list[Point]:
    """Return the points at which the squares in a sum all vanish, or a quadratic is stationary.

    A divisor or a branch that turns on such a sum may matter only there, or in a small disc.
    """
    found: list[Point] = []
    free = tree.free_symbols
    for node in sp.ordered(node for node in opened(tree).atoms(sp.Add)):
        squares = [p for p in node.atoms(sp.Pow) if p.exp.is_even and p.exp.is_positive]
        bases = {part.args[0] for part in (*squares, *node.atoms(sp.Abs))}
        bases = {base for base in bases if base.is_Add and base.free_symbols <= free}
        symbols = list(sp.ordered(node.free_symbols & free))
        if not bases and squares and symbols[1:] and node.free_symbols <= free:
            bases = {node.diff(s) for s in symbols} if node.is_polynomial() else bases
        lines = [
            base
            for base in sp.ordered(bases)
            if base.is_polynomial() and sp.total_degree(base) == 1
        ]
        if lines[1:] and len(found) < _MAX_CENTRES:
            found += [point for point in sp.solve(lines, dict=True) if point not in found]
    return found


def at_values(base: Point, changes: list[Point]) -> Iterator[Point]:
    """Yield `base` with each change, which gives some of its symbols in terms of the others."""
    for change in changes:
        point = base | {s: value.xreplace(base) for s, value in change.items() if s in base}
        if all(v.is_number and v.is_finite and allows(s, v) for s, v in point.items()):
            yield point


def remote_points(base: Point) -> Iterator[Point]:
    """Yield points so near to 0 and to infinity that even a logarithm is large there."""
    sizes = [sp.exp(sign * 10**n) for n in (3, 40) for sign in (1, -1)]
    for symbol in (s for s in list(base)[:6] if not s.is_integer):
        values = (sign * size for size in sizes for sign in (1, -1))
        yield from (base | {symbol: value} for value in values if allows(symbol, value))


def _far_integers(claim: Claim) -> list[int]:
    """An inequality such as (Σ xᵢ)² ≤ 50 Σ xᵢ² holds for counts up to its constant."""
    numbers = () if claim.is_equation else claim.parts.atoms(sp.Rational)
    sizes = sorted(int(max(abs(c), 1 / abs(c))) for c in numbers if c)
    return [29, -30, *[2 * size for size in sizes if 14 < size < 1500][-1:]]


def _as_switches(found: list[sp.Expr]) -> list[sp.Expr]:
    return [sp.Abs(edge, evaluate=False) for edge in found]


def _edges(tree: sp.Basic) -> list[sp.Expr]:
    """Return expressions at whose zeros a branch, a pole or convergence may change."""
    found = switches([tree]) + edges([tree], sp.log, sp.Pow, sp.tan, sp.cot)
    for node in sp.preorder_traversal(tree):
        if isinstance(node, sp.KroneckerDelta | sp.binomial):
            found += [node.args[0] - node.args[1], node.args[0] + 1]
        elif isinstance(node, sp.floor | sp.ceiling):
            found += [node.args[0] + shift for shift in (-1, 0, 1)]
        elif isinstance(node, CALCULUS):
            x, *ends = node.args[1:3] if isinstance(node, sp.Limit) else node.limits[-1]
            found += coefficients(node.args[0], x) + _resonances(node, x) + _rival_rates(node, x)
            inner = [edge for edge in _edges(node.args[0]) if edge.has(x)]
            ends = [end for end in ends if end.free_symbols or (x.is_integer and end.is_finite)]
            found += [replace(e, {x: end}) for e in inner for end in ends]
    free = tree.free_symbols
    return [edge for edge in dict.fromkeys(found) if edge.free_symbols & free]


def coefficients(body: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """Return the largest parts that are free of `x`. A base that is raised to `x` matters at ±1."""
    if not body.has(x):
        return [body] if isinstance(body, sp.Expr) else []
    if body.is_Pow and not body.base.has(x):
        return [body.base, body.base - 1, body.base + 1, *coefficients(body.exp, x)]
    if body.is_Pow and not body.exp.has(x):
        return [body.exp, body.exp + 1, *coefficients(body.base, x)]
    if body.is_Add:  # like terms may cancel, as in a*x + b*x
        pairs = sp.sift((t.as_independent(x, as_Add=False) for t in body.args), lambda p: p[1])
        sums = [sp.Add(*(c for c, _ in like)) for like in pairs.values() if like[1:]]
        return sums + [found for arg in body.args for found in coefficients(arg, x)]
    return [found for arg in body.args for found in coefficients(arg, x)]


def _rival_rates(node: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """Return the differences of the exponential rates under a limit, where the fastest decides."""
    powers = node.atoms(sp.Pow, sp.exp) if isinstance(node, sp.Limit) else ()
    pairs = (power.as_base_exp() for power in sp.ordered(powers))
    rates = [sp.log(base) * power.diff(x) for base, power in pairs if not base.has(x)]
    return [a - b for a, b in combinations(filter(None, rates), 2) if not (a - b).has(x)]


def _resonances(node: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """Return expressions that are 0 where oscillations do not average out.

    That is where two frequencies agree, or where a sum's frequency is π or 2π.
    """
    angles = [wave.args[0] for wave in sp.ordered(node.atoms(sp.sin, sp.cos)) if wave.has(x)]
    angles += [e.exp / sp.I for e in sp.ordered(node.atoms(sp.exp)) if e.has(x) and e.has(sp.I)]
    rates = [rate for angle in angles if not (rate := sp.expand(angle).diff(x)).has(x)]
    found = [a + sign * b for a, b in combinations(rates, 2) for sign in (1, -1)]
    if not isinstance(node, sp.Integral):
        found += [rate / sp.pi - turns for rate in rates for turns in (1, 2)]
    return [
        sp.factor_terms(edge).as_independent(*edge.free_symbols, as_Add=False)[1] for edge in found
    ]
