"""Test points at which a false claim is likely to fail."""

import random
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice, pairwise, product
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.breakpoints import rational_breakpoints, switches
from symgeom.algebra.timelimit import tried
from symgeom.algebra.verdict import assignments
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.typed import opened

Point = dict[Any, Any]

_ORDINARY = "2 -3 1/3 -1/2 7/5 3 -7/4 5/7 5 -2 1/7 11/4 -2/9 4 9/10 13/3 -5 7 -23/5 6 -4"
_SPECIAL = "0 1 -1 1/2 8 11 -10 37/3 -41/3 30 -31"
_EXTREME = "1e-3 101 1001 1e-9 1000003/7 1e6 1e-40 1e15 1e40"
_COMPLEX = (1 + 2 * sp.I, -2 + sp.I / 3, -3 * sp.I, sp.I / 2, -1 - 4 * sp.I, 7 * sp.I)
_IRRATIONAL = (sp.sqrt(2), -sp.pi, sp.E / 5, -sp.sqrt(3) / 4)
_NUDGE = sp.Rational(1, 10**12)


def functions_of(point: Point) -> Point:
    """Return the part of a point that gives its arbitrary functions."""
    return {f: value for f, value in point.items() if isinstance(value, sp.Lambda)}


def at(point: Point) -> str:
    """Return "at x = 1 ", to go before a finding, or nothing for a point with no symbols."""
    place = ", ".join(f"{name} = {value}" for name, value in assignments(point))
    return f"at {place} " if place else ""


@lru_cache(maxsize=1024)
def _pool(symbol: sp.Symbol, tier: str) -> list[sp.Expr]:
    values = [sp.Rational(word) for word in tier.split()]
    if tier == _EXTREME:
        values = [sign * value for value in values for sign in (1, -1)]
    allowed = [v for v in values if allows(symbol, v)]
    if not symbol.is_real and tier != _ORDINARY:
        allowed += [z for v in values if allows(symbol, z := 1 + v * sp.I)]
    if tier == _ORDINARY and not (symbol.is_real and allowed):
        allowed += [v for v in (*_COMPLEX, *_IRRATIONAL, sp.S.Zero) if allows(symbol, v)]
    return allowed


def ordinary_value(symbol: sp.Symbol) -> sp.Expr:
    """Return a small number that meets the assumptions of a symbol."""
    return next(iter(_pool(symbol, _ORDINARY)), symbol)


def allows(symbol: sp.Symbol, value: sp.Expr) -> bool:
    """Say whether a number meets all the assumptions of a symbol."""
    if value.is_Rational and not value.is_Integer:  # all fractions of one sign are alike
        value = sp.Rational(1 if value.p > 0 else -1, 2)
    return _meets(symbol, value)


@lru_cache(maxsize=4096)
def _meets(symbol: sp.Symbol, value: sp.Expr) -> bool:
    facts = symbol.assumptions0.items()
    return all(getattr(value, f"is_{fact}", None) in (truth, None) for fact, truth in facts)


def points(claim: Claim, mild: bool) -> Iterator[Point]:
    """Yield points that meet the symbols' assumptions, the most readable first.

    `mild` leaves out tiny and huge values, where quadrature is not to be trusted.
    """
    symbols, rng = claim.symbols, random.Random(0)
    if not all(_pool(s, _ORDINARY) for s in symbols):
        return
    ties = ties_of(claim)

    def draw(*tiers: str) -> Point:
        return {s: rng.choice(_pool(s, rng.choice(tiers)) or _pool(s, _ORDINARY)) for s in symbols}

    def candidates() -> Iterator[Point]:
        pools = [_pool(s, _ORDINARY) for s in symbols]
        for shift in range(4):
            yield {s: pools[i][(2 * i + shift) % len(pools[i])] for i, s in enumerate(symbols)}
        for signs in list(product((1, -1), repeat=min(len(symbols), 4)))[: 4 if mild else 16]:
            point = draw(_ORDINARY)
            yield {s: abs(v) * signs[i % 4] for i, (s, v) in enumerate(point.items())}
        yield from (dict.fromkeys(symbols, sp.Integer(n)) for n in (1, 0, -1, 2))
        level = {s: _pool(s, _ORDINARY)[0] for s in symbols}
        for base in [draw(_ORDINARY), level, draw(_ORDINARY)][: len(symbols) + (len(symbols) > 1)]:
            axes = _along_axes(claim, base, mild)
            yield from (base | {s: value} for s, values in axes.items() for value in values)
            # A region may be narrow in several directions at once.
            corners = product(*(values[:3] or [base[s]] for s, values in axes.items()))
            yield from (base | dict(zip(axes, c, strict=True)) for c in islice(corners, 30))
        for tier in (_SPECIAL,) if mild else (_SPECIAL, _EXTREME, _ORDINARY):
            for symbol in symbols[:6]:
                yield from (draw(_ORDINARY) | {symbol: value} for value in _pool(symbol, tier))
        if not mild:
            yield from (draw(_ORDINARY, _SPECIAL, _EXTREME) for _ in range(40))
        # A narrow condition rejects most points, so draw more, on a finer grid.
        for _ in range(20 if claim.condition is sp.true else 600):
            scale = rng.choice((1, 1, 3, 10))
            fine = {s: sp.Rational(rng.randint(1, 100) * scale, 101) for s in symbols}
            yield {
                s: v if s.is_integer else fine[s] * sp.sign(v) for s, v in draw(_ORDINARY).items()
            }

    seen = set()
    for point in (tied for drawn in candidates() for tied in on_ties(drawn, ties)):
        key = tuple(point.values())
        if key not in seen and all(allows(s, v) for s, v in point.items()):
            seen.add(key)
            yield point


def ties_of(claim: Claim) -> list[Point]:
    """Solve the equations among the conditions, which no drawn point would meet."""
    equations = [c for c in claim.conditions if isinstance(c, sp.Eq)]
    solutions = tried(1, lambda: sp.solve(equations, dict=True)) if equations else None
    return solutions[::-1] if solutions else [{}]


def has_unsolved_ties(claim: Claim) -> bool:
    """Say whether points may miss solutions, as sympy finds only x = y for Γ(x) = Γ(y)."""
    equations = [c for c in claim.conditions if isinstance(c, sp.Eq)]
    gaps = [c.lhs - c.rhs for c in equations if not c.has(AppliedUndef)]
    is_invertible = (
        any(map(gap.is_rational_function, gap.free_symbols))
        or all(isinstance(f, sp.exp | sp.log | sp.Abs) for f in gap.atoms(sp.Function))
        for gap in gaps
    )
    return bool(gaps) and (not all(is_invertible) or ties_of(claim) == [{}])


def on_ties(point: Point, ties: list[Point]) -> list[Point]:
    """Move a point onto each solution of the equations among the conditions."""
    return [point | {s: v.xreplace(point) for s, v in tie.items() if s in point} for tie in ties]


def _is_solvable(gap: sp.Expr) -> bool:
    """Say whether sympy has a chance of finding the zeros. It spends seconds on the others."""
    return any(gap.count(s) == 1 or gap.is_rational_function(s) for s in gap.free_symbols) and (
        len(gap.free_symbols) == 1 or not gap.has(sp.log, sp.exp)
    )


def _along_axes(claim: Claim, base: Point, mild: bool) -> dict[sp.Symbol, list[sp.Expr]]:
    """Return values between, on and beside the places where the claim changes, by symbol."""
    axes = {}
    margins = (r.lhs - r.rhs for r in claim.relations if r.op != "==")
    gaps = [sp.Abs(gap, evaluate=False) for gap in margins if _is_solvable(gap)]
    formulas = [*opened(claim.parts), *gaps]
    sources = [sp.Abs(s, evaluate=False) for s in switches(formulas)]
    sources += [] if mild else [f for f in formulas if isinstance(f, sp.Expr)]
    constants = sorted(claim.parts.atoms(sp.Rational, sp.Float), key=lambda c: (-abs(c), c))
    sizes = [sp.Rational(c) for c in constants[:2] + constants[-2:] if c and not mild]
    for symbol in list(base)[:6]:
        others = {s: v for s, v in base.items() if s != symbol}
        marks = tried(1, partial(marks_along, sources, others, symbol)) or []
        values = [decimal_between(a, b) for a, b in pairwise(marks)]
        values += [decimal_between((a + 3 * b) / 4, b) for a, b in pairwise(marks)]
        for mark in marks:
            values += [sp.floor(mark) + 1, sp.ceiling(mark) - 1, *[mark][: mark.q < 10**40]]
            if not mild:
                values += [
                    decimal_between(mark, mark + _NUDGE),
                    decimal_between(mark - _NUDGE, mark),
                ]
                values += [2 * sp.floor(mark)]
        values += [v for c in sizes if not 0.1 < abs(c) < 10 for v in (c, -c, 3 / c, -3 / c)]
        axes[symbol] = values
    return axes


def decimal_between(a: sp.Rational, b: sp.Rational) -> sp.Rational:
    """Return a short decimal near the middle of an interval."""
    low, high, scale = Fraction(a.p, a.q), Fraction(b.p, b.q), 1
    while not low < (short := Fraction(round((low + high) * scale / 2), scale)) < high:
        scale *= 10
    return sp.Rational(short)


def marks_along(formulas: list[sp.Expr], values: Point, x: sp.Symbol) -> list[sp.Rational]:
    """Return the breakpoints along `x`. An outer absolute value stays, as the mark of a switch."""
    fixed = [
        sp.Abs(f.args[0].xreplace(values), evaluate=False)
        if isinstance(f, sp.Abs)
        else f.xreplace(values)
        for f in formulas
    ]
    return rational_breakpoints(fixed, x)
