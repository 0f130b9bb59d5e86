"""The signs that an expression takes on the whole of a region, and the cases that settle them.

No rule of a proof takes a parameter to be generic. It asks its region for the sign that it needs,
and raises `OpenSign` if that varies. The claim is then proved again in each case.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts, without_bars
from symgeom.algebra.breakpoints import is_linear
from symgeom.convexity.interval import enclose, iv
from symgeom.convexity.sizes import Unproved
from symgeom.verification.claims.typed import RANGED
from symgeom.verification.prover import functions
from symgeom.verification.prover.functions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    domain,
)
from symgeom.verification.prover.identities import vanishes
from symgeom.verification.prover.signs import (
    MAX_OPERATIONS,
    Constraint,
    factors_of,
    is_above,
    is_constant,
    of_constant,
    own_bounds,
    plus,
    positives,
    root_of,
    times,
)

Change = dict[sp.Symbol, sp.Expr]

_MAX_EDGES = 4


class OpenSign(Unproved):
    """A rule needs the sign of `gap`, or with `is_zero_test` only whether it is 0."""

    def __init__(self, gap: sp.Expr, is_zero_test: bool = False) -> None:
        self.gap, self.is_zero_test = gap, is_zero_test


@dataclass(frozen=True)
class Region:
    """The points that meet the assumptions of the symbols, and every constraint."""

    constraints: tuple[Constraint, ...] = ()

    def where(self, gap: sp.Expr, allowed: Signs = POSITIVE) -> "Region":
        """Return the part in which `gap` is real, or complex if it may be 0, with these signs."""
        if self.signs(gap) <= allowed:
            return self
        if allowed in (NEGATIVE, NONPOSITIVE):
            return self.where(-gap, times(allowed, NEGATIVE))
        if allowed <= NONNEGATIVE and 1 in allowed and (bounds := without_bars(gap))[1:]:
            return self.where(bounds[0], allowed).where(bounds[1], allowed)
        known, rest = sp.sift(factors_of(gap), lambda f: self.signs(f) in _STRICT, binary=True)
        upright = (f if is_above(f) else 1 / f for f in rest)
        gap = sp.Mul(*map(self.sign, known), *upright)
        new = [(root_of(f), NONZERO) for f in rest if is_above(f)] * (0 not in allowed)
        if allowed == POSITIVE and gap.is_integer:
            gap, allowed = gap - 1, NONNEGATIVE
        if allowed != NONZERO:
            new = [(gap, allowed), *(new if rest[1:] else ())]
        return Region((*self.constraints, *new))

    def between(
        self, x: sp.Symbol, low: sp.Expr, high: sp.Expr, allowed: Signs = POSITIVE
    ) -> "Region":
        """Return the part in which `x` lies between two ends, which may be infinite."""
        gaps = (gap for gap in (x - low, high - x) if not gap.has(sp.oo, -sp.oo))
        return reduce(lambda region, gap: region.where(gap, allowed), gaps, self)

    def signs(self, expr: sp.Expr) -> Signs:
        """Return all the signs that `expr` may have where it is finite; `ANY` unless it is real."""
        return _signs(self, expr)

    def sign(self, expr: sp.Expr) -> int:
        """Return the one sign of `expr`, or raise `OpenSign`."""
        if len(found := self.signs(expr)) != 1:
            raise OpenSign(expr)
        return min(found)

    def require(self, gap: sp.Expr, allowed: Signs = POSITIVE) -> None:
        """Raise `OpenSign` if `gap` may have another sign, and `Unproved` if it must."""
        found = self.signs(gap)
        if not found <= allowed:
            raise OpenSign(gap, allowed == NONZERO) if found & allowed else Unproved

    def require_regular(self, expr: sp.Expr, *moving: sp.Symbol, at: Change | None = None) -> None:
        """Require that `expr` is real and finite, and analytic in the symbols that are `moving`.

        With `at`, that is asked only near these values of them.
        """
        if isinstance(expr, RANGED) and not expr.has(*moving):
            return  # it was shown to exist when it was built
        if not expr.args:
            return self.require(sp.Integer(bool(expr.is_real)))
        is_whole_power = expr.is_Pow and expr.exp.is_integer and not expr.exp.has(*moving)
        needs = (
            domain(expr) if expr.has(*moving) and not is_whole_power else self._finite_where(expr)
        )
        for arg in expr.args:
            self.require_regular(arg, *moving, at=at)
        for gap, allowed in needs:
            self.require(gap.xreplace(at or {}), allowed)

    def is_regular(self, expr: sp.Expr, *moving: sp.Symbol, at: Change | None = None) -> bool:
        """Say whether `require_regular` is met."""
        with suppress(Unproved):
            self.require_regular(expr, *moving, at=at)
            return True
        return False

    def _finite_where(self, node: sp.Expr) -> list[Constraint]:
        """Return conditions for a value, which are weaker than those for analyticity."""
        last = node.args[-1]
        if node.is_Pow and last.is_integer:
            return [] if self.signs(last) <= NONNEGATIVE else [(node.base, NONZERO)]
        is_polynomial = isinstance(node, sp.binomial | sp.RisingFactorial) and last.is_integer
        if isinstance(node, functions.STEPS) or (is_polynomial and self.signs(last) <= NONNEGATIVE):
            return []
        if isinstance(node, functions.CLOSED) or (node.is_Pow and self.signs(last) <= NONNEGATIVE):
            return [(gap, NONNEGATIVE) for gap, signs in domain(node) if signs == POSITIVE]
        return domain(node)[:1] if isinstance(node, sp.binomial) else domain(node)

    def is_real(self, expr: sp.Expr) -> bool:
        """Say whether every part of `expr` is real wherever it is finite."""
        return _is_real(self, expr)

    def vanishes(self, gap: sp.Expr) -> bool:
        """Say whether `gap` is shown to be 0 wherever it is finite."""
        return vanishes(gap, self.facts)

    @cached_property
    def facts(self) -> Facts:
        """The strict inequalities, which hold throughout."""
        return Facts(self.condition)

    @cached_property
    def condition(self) -> Any:
        """Strict inequalities that the constraints imply."""
        return sp.And(*(sp.Gt(gap, 0, evaluate=False) for gap in positives(self.constraints)))

    def charts(self, expr: sp.Expr) -> list[Change]:
        """Return substitutions of unconstrained symbols that together cover the region."""
        symbols, linked = set(expr.free_symbols), []
        bounds = [
            constraint
            for constraint in self.constraints
            if constraint[1] != NONZERO and not constraint[0].has(*RANGED)
        ]
        for _ in range(3):
            linked = [constraint for constraint in bounds if constraint[0].free_symbols & symbols]
            symbols.update(*(gap.free_symbols for gap, _ in linked))
        if not (linked and all(s.is_real for s in symbols)):
            return [{}]
        own = [constraint for s in sp.ordered(symbols) for constraint in own_bounds(s)]
        return _charts((*linked, *own), _MAX_EDGES)

    def cases(self, need: OpenSign) -> Iterator[tuple[Change, "Region", bool]]:
        """Yield cases that cover the region: a substitution, a region, and whether `gap` is 0."""
        if not (need.is_zero_test and need.gap.is_polynomial()):
            try:  # where it has no real value it has no sign
                self.require_regular(need.gap)
            except OpenSign as earlier:
                yield from self.cases(earlier)
                return
        parts = [ZERO, NONZERO] if need.is_zero_test else [ZERO, POSITIVE, NEGATIVE]
        pivot = next(self._pivots(need.gap, parts), need.gap)
        for allowed in (part for part in parts if part & self.signs(pivot)):
            region = self.where(pivot, allowed)
            for change, case in region.solved(pivot) if allowed == ZERO else [({}, region)]:
                yield change, case, allowed == ZERO

    def _pivots(self, gap: sp.Expr, parts: list[Signs]) -> Iterator[sp.Expr]:
        """Yield the simplest expressions whose signs bear on that of `gap`."""
        for base in map(root_of, factors_of(gap)):
            if not any(self.signs(base) <= part for part in parts):
                yield base

    def without_ties(self, *kept: type) -> list[tuple[Change, "Region"]] | None:
        """Eliminate a symbol by an equation that holds none of the `kept` kinds, or return None."""
        zeros = (gap for gap, signs in self.constraints if signs == ZERO and not gap.has(*kept))
        return next((found for found in map(self.solved, zeros) if found != [({}, self)]), None)

    def solved(self, gap: sp.Expr) -> list[tuple[Change, "Region"]]:
        """Eliminate a symbol from a region in which `gap` is 0, if that can be done."""
        if (roots := self.solutions(gap)) is None:
            return [({}, self)]
        found = []
        for x, root in roots:
            region = Region()
            for old, allowed in (*self.constraints, *own_bounds(x)):
                new = old.xreplace({x: root})
                if new.has(sp.nan, sp.zoo):
                    continue
                if not region.signs(new) & allowed:
                    break
                region = region.where(new, allowed)
            else:
                found.append(({x: root}, region))
        return found

    def solutions(self, gap: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]] | None:
        """Return substitutions that together cover the zeros of `gap`, or None."""
        found = []
        for base in map(root_of, filter(is_above, factors_of(gap))):
            if not base.is_number or 0 in self.signs(base):
                if (roots := self._zeros(base)) is None:
                    return None
                found += [(x, root) for x, root in roots if not _rules_out(x, root)]
        return found

    def _zeros(self, base: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]] | None:
        if _PLANE.signs(base) <= NONZERO:
            return []
        symbols = sorted(sp.ordered(base.free_symbols), key=lambda s: bool(s.is_integer))
        rows = {x: sp.Poly(base, x).all_coeffs() for x in symbols if base.is_polynomial(x)}
        for x, row in rows.items():
            if len(row) == 2 and any(self.signs(c) <= NONZERO for c in row):
                return [(x, sp.cancel(-row[1] / row[0]))]
        for x, row in rows.items():
            if len(symbols) == 1 and all(c.is_Rational for c in row):
                roots = sp.roots(base, x, multiple=True, cubics=False, quartics=False)
                return [(x, root) for root in roots] if len(roots) == len(row) - 1 else None
            is_parabola = len(row) == 3 and self.is_real(base) and self.signs(row[0]) in _STRICT
            if is_parabola and _PLANE.signs(4 * row[0] * row[2] - row[1] ** 2) <= NONNEGATIVE:
                return [(x, sp.cancel(-row[1] / (2 * row[0])))]  # it can only touch 0
        return None

    def line(self, x: sp.Symbol) -> "Line":
        """Return open segments along `x` that cover the region."""
        outer = Region(
            tuple(constraint for constraint in self.constraints if not constraint[0].has(x))
        )
        ends = {1: -sp.oo, -1: sp.oo}
        for gap in positives((*own_bounds(x), *self.constraints)):
            if is_linear(gap, x) and outer.signs(slope := gap.diff(x)) in _STRICT:
                side, end = outer.sign(slope), sp.cancel(-gap.xreplace({x: sp.S.Zero}) / slope)
                if ends[side].is_infinite or not outer.signs(side * (ends[side] - end)) <= POSITIVE:
                    ends[side] = end
        if not (ends[1].is_infinite or ends[-1].is_infinite):
            outer = outer.where(ends[-1] - ends[1])
        return Line(_unconstrained(x), ends[1], ends[-1], outer)


@dataclass(frozen=True)
class Line:
    """The segments low < x < high, over a region `outer` of the other symbols."""

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    outer: Region

    def holds(self, point: sp.Expr) -> bool:
        """Say whether a point is shown to lie on every segment."""
        gaps = (point - self.low, self.high - point)
        return all(gap.has(sp.oo, -sp.oo) or self.outer.signs(gap) == POSITIVE for gap in gaps)

    @cached_property
    def inside(self) -> Region:
        return self.outer.between(self.x, self.low, self.high)


_PLANE = Region()
_STRICT = (POSITIVE, NEGATIVE)


@lru_cache(maxsize=1024)
def _unconstrained(x: sp.Symbol) -> sp.Symbol:
    return x if x.assumptions0 == sp.Dummy(real=True).assumptions0 else sp.Dummy(x.name, real=True)


def _rules_out(x: sp.Symbol, root: sp.Expr) -> bool:
    is_fraction = x.is_integer and root.is_Rational and not root.is_Integer
    return bool(is_fraction or (x.is_real and root.is_number and root.is_real is False))


@lru_cache(maxsize=1024)
def _charts(constraints: tuple[Constraint, ...], edges: int) -> list[Change]:
    """Take the inside and each edge apart, as `Facts` knows strict inequalities only."""
    if any(not _PLANE.signs(gap) & signs for gap, signs in constraints):
        return []
    constraints = tuple(
        c for c in constraints if c[0].free_symbols and not c[0].has(sp.nan, sp.zoo)
    )
    for i, (gap, signs) in enumerate(constraints):
        if 0 in signs and edges and (roots := _PLANE.solutions(gap)) is not None:
            rest = constraints[:i] + constraints[i + 1 :]
            found = [] if signs == ZERO else list(_charts((*rest, (gap, POSITIVE)), edges - 1))
            for x, root in roots:
                there = tuple((g.xreplace({x: root}), s) for g, s in rest)
                found += [chart | {x: root.xreplace(chart)} for chart in _charts(there, edges - 1)]
            return found
    facts = Facts()
    for gap in sorted(positives(constraints), key=lambda g: (len(g.free_symbols), sp.count_ops(g))):
        if _PLANE.signs(gap.xreplace(facts.chart)) <= NONPOSITIVE:
            return []
        facts.add(gap)
    return [facts.chart]


@lru_cache(maxsize=2**15)
def _is_real(region: Region, expr: sp.Expr) -> bool:
    if isinstance(expr, RANGED):
        return region.is_real(_any_term(expr))
    if not expr.args or not isinstance(expr, sp.Expr):
        return bool(getattr(expr, "is_real", False))
    if not all(map(region.is_real, expr.args)):
        return False
    if isinstance(expr, (*functions.MEROMORPHIC, sp.binomial)) or (
        expr.is_Pow and expr.exp.is_integer
    ):
        return True
    try:
        return all(s == NONZERO or region.signs(gap) <= NONNEGATIVE for gap, s in domain(expr))
    except Unproved:
        return False


@lru_cache(maxsize=2**15)
def _signs(region: Region, expr: sp.Expr) -> Signs:
    if expr.is_Rational or expr in (sp.oo, -sp.oo):
        return POSITIVE if expr > 0 else NEGATIVE if expr < 0 else ZERO
    if is_constant(expr):
        return of_constant(expr) if region == _PLANE else _PLANE.signs(expr)
    if not region.is_real(expr):
        return NONZERO if any(_is_stated_nonzero(expr, c) for c in region.constraints) else ANY
    found = _by_form(region, expr)
    for rule in (_by_factors, _by_charts, _by_roots, _by_enclosure):
        if len(found) > 1:
            found &= rule(region, expr)
    return found


def _any_term(node: Any) -> sp.Expr:
    """Return the body in variables of which no constraint speaks."""
    return node.function.xreplace({x: sp.Dummy(**x.assumptions0) for x in node.variables})


def _is_stated_nonzero(expr: sp.Expr, constraint: Constraint) -> bool:
    return constraint[1] == NONZERO and expr in (constraint[0], -constraint[0])


def _by_form(region: Region, expr: sp.Expr) -> Signs:
    signs = region.signs
    if expr.is_Add:
        like: dict[sp.Expr, sp.Expr] = {}
        for term in expr.args:
            constants, others = sp.sift(sp.Mul.make_args(term), is_constant, binary=True)
            part = sp.Mul(*others)
            like[part] = like.get(part, 0) + sp.Mul(*constants)
        return reduce(plus, (times(signs(c), signs(part)) for part, c in like.items()))
    if expr.is_Mul:
        return reduce(times, map(signs, expr.args))
    if expr.is_Pow:
        base = signs(expr.base) - (ZERO if signs(expr.exp) == NEGATIVE else frozenset())
        if expr.exp.is_Integer:
            return base if expr.exp % 2 else frozenset(map(abs, base))
        return POSITIVE | base
    if isinstance(expr, (*functions.ODD, sp.log)):
        return signs(expr.args[0] - int(isinstance(expr, sp.log)))
    if isinstance(expr, sp.Abs):
        return frozenset(map(abs, signs(expr.args[0])))
    if isinstance(expr, sp.Sum):
        return plus(found := signs(_any_term(expr)) | ZERO, found)
    if isinstance(expr, sp.sin | sp.cos):
        angle = expr.args[0] + (sp.pi / 2 if isinstance(expr, sp.cos) else 0)
        if signs(sp.pi - angle) == signs(sp.pi + angle) == POSITIVE:
            return signs(angle)
        return signs(sp.pi - angle) if signs(angle) == signs(2 * sp.pi - angle) == POSITIVE else ANY
    if isinstance(
        expr, sp.gamma | sp.factorial | sp.beta | sp.RisingFactorial | sp.besselk | sp.binomial
    ):
        return POSITIVE if all(signs(gap) == POSITIVE for gap, _ in domain(expr)) else ANY
    if isinstance(expr, sp.exp | sp.cosh | sp.sech | sp.erfc):
        return POSITIVE
    if isinstance(expr, (sp.Symbol, *functions.ARBITRARY)):
        facts = {-1: expr.is_negative, 0: expr.is_zero, 1: expr.is_positive}
        return frozenset(sign for sign, fact in facts.items() if fact is not False)
    return ANY


def _by_factors(region: Region, expr: sp.Expr) -> Signs:
    """Multiply the signs of the factors, and of the constraints that some of them make up."""
    factors = factors_of(expr)
    found = reduce(times, map(region.signs, factors)) if factors[1:] else ANY
    if not factors[1:] and factors[0] != expr:
        found = region.signs(factors[0]) if factors[0].is_Rational else _by_form(region, factors[0])
    for gap, signs in region.constraints:
        if gap.free_symbols <= expr.free_symbols:
            scale, own = sp.sift(factors_of(gap), lambda f: f.is_Rational, binary=True)
            if own and all(f in factors or 1 / f in factors for f in own):
                rest = (*scale, *(f for f in factors if f not in own and 1 / f not in own))
                found &= reduce(times, map(region.signs, rest), signs)
            elif signs != NONZERO:
                for side in (1, -1):
                    if (shift := expr - side * gap).is_number:
                        found &= plus(times(signs, frozenset({side})), region.signs(shift))
    return found


def _by_charts(region: Region, expr: sp.Expr) -> Signs:
    if not region.constraints or sp.count_ops(expr) > MAX_OPERATIONS or expr.has(*RANGED):
        return ANY
    return frozenset().union(*(_PLANE.signs(expr.xreplace(c)) for c in region.charts(expr)))


def _by_roots(region: Region, expr: sp.Expr) -> Signs:
    """Count the roots of a polynomial by Sturm's theorem, or read them off a discriminant."""
    if region.constraints or not expr.is_Add or sp.count_ops(expr) > MAX_OPERATIONS:
        return ANY
    for x in (x for x in sp.ordered(expr.free_symbols) if expr.is_polynomial(x)):
        polynomial = sp.Poly(expr, x)
        if polynomial.domain in (sp.ZZ, sp.QQ) and polynomial:
            low = 0 if x.is_nonnegative else None
            polynomial = polynomial.terms_gcd()[1] if x.is_positive else polynomial
            orders = [n for f, n in polynomial.sqf_list()[1] if f.count_roots(low)]
            if not any(n % 2 for n in orders):
                return region.signs(polynomial.LC()) | (ZERO if orders else frozenset())
        elif polynomial.degree() == 2 and expr.is_polynomial():
            a, b, c = polynomial.all_coeffs()
            ends = plus(region.signs(a), region.signs(c))
            if ends != ANY and -1 not in (room := region.signs(sp.expand(4 * a * c - b**2))):
                return ends | (room & ZERO)
            break
    return ANY


def _by_enclosure(region: Region, expr: sp.Expr) -> Signs:
    if region.constraints or not expr.is_Add:
        return ANY
    box = {}
    for x in expr.free_symbols:
        least = int(bool(x.is_integer and x.is_positive))
        box[x] = iv.mpf([least if x.is_nonnegative else "-inf", 0 if x.is_nonpositive else "inf"])
    try:
        value = enclose(expr, box)
    except Unproved:
        return ANY
    facts = {-1: value.a < 0, 0: 0 in value, 1: value.b > 0}
    return frozenset(sign for sign, fact in facts.items() if fact)
