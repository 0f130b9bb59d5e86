"""A claim about arbitrary variables, on a law with a few outcomes.

Each moment becomes the finite sum that defines it, and the values of the variables become
symbols. What results is an ordinary claim, and no rule of `linearity` has touched it.
"""

import dataclasses
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.statistics import Covariance, Moment, Probability, Variance
from symgeom.algebra.timelimit import tried
from symgeom.algebra.vocabulary import is_condition
from symgeom.verification.claims.claim import Claim, working_symbols
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import (
    bind,
    branches,
    counts,
    difference,
    held,
    peeled,
    quotient,
    rebuild,
    replace,
)
from symgeom.verification.evidence.points import Point, allows, functions_of, ordinary_value
from symgeom.verification.evidence.search import Evidence, search
from symgeom.verification.moments.linearity import Indicator
from symgeom.verification.moments.variables import OutOfScope, Variables, stem

_MAX_OUTCOMES, _MAX_TERMS = 64, 12


def indices_of(tree: sp.Basic, variables: Variables) -> list[sp.Symbol]:
    """Return the free symbols that index a random array."""
    entries = sp.Tuple(*(v for v in variables.anywhere_in(tree) if v.args))
    return list(sp.ordered(entries.free_symbols & tree.free_symbols))


def sized(claim: Claim, variables: Variables, size: int) -> tuple[Claim, Point]:
    """Return the claim with its arrays of one length and its sums written out, and that choice."""
    if not any(v.args for v in variables.anywhere_in(claim.parts)):
        return claim, {}
    sides = bind(claim.sides)
    fixed = {i: sp.Integer(k % size + 1) for k, i in enumerate(indices_of(sides, variables))}
    fixed |= dict.fromkeys(counts(sides) & sides.free_symbols, sp.Integer(size))

    def unrolled(tree: Any) -> Any:
        if not (isinstance(tree, sp.Sum | sp.Product) and tree.has(AppliedUndef)):
            return (
                held(tree.func, *map(unrolled, tree.args)) if tree.has(sp.Sum, sp.Product) else tree
            )
        body, (i, *ends) = peeled(tree)
        first, last = map(evaluated, ends)
        if not (first.is_Integer and last.is_Integer and -1 <= last - first < _MAX_TERMS):
            raise OutOfScope("a sum of random variables is too long to be checked term by term")
        terms = [unrolled(replace(body, {i: sp.Integer(k)})) for k in range(first, last + 1)]
        return held(sp.Add if isinstance(tree, sp.Sum) else sp.Mul, *terms)

    def with_plain_indices(node: Any, args: list[Any]) -> Any:
        return node.func(*map(evaluated, args)) if variables.is_random(node) and args else None

    sides = rebuild(unrolled(replace(sides, fixed)), with_plain_indices)
    places = {index for v in variables.anywhere_in(sides) for index in v.args}
    conditions = []
    for part in claim.conditions:
        generic = indices_of(claim.condition, variables) if part.has(AppliedUndef) else []
        own = [i for i in generic if i in part.free_symbols]
        for values in product(sp.ordered(places), repeat=len(own)):
            conditions.append(unrolled(replace(part, fixed | dict(zip(own, values, strict=True)))))
    return claim.with_parts([*sides, sp.And(*conditions)]), fixed


class FiniteLaw(NamedTuple):
    """A claim on one kind of law, and what to show of a point: the values and their chances."""

    claim: Claim
    shown: dict[Any, Any]

    def restored(self, point: Point) -> Point | None:
        """Return the law and the parameters at a point, unless they break their assumptions."""
        found = functions_of(point)
        for name, value in self.shown.items():
            numbers = {s: point.get(s, ordinary_value(s)) for s in value.free_symbols}
            found[name] = value.xreplace(numbers)
            if name.is_Symbol and isinstance(value, sp.Expr) and not allows(name, found[name]):
                return None
        return found

    def check(self, seconds: float, enough: int) -> Evidence:
        """Evaluate the claim as it stands."""
        return search(self.claim, seconds, enough)

    def search(self, seconds: float, enough: int) -> Evidence:
        return search(self.claim.evaluated(), seconds, enough, self.claim)


def on_outcomes(claim: Claim, variables: Variables, weights: tuple[int, ...]) -> FiniteLaw | None:
    """Return the claim on a product of spaces, or None if that is too large or has no such law.

    Variables that must be independent live on different factors. The outcomes of each have these
    `weights`. With no weights there are two outcomes, whose odds are a symbol too.
    """
    parts, count = bind(claim.parts), len(weights) or 2
    factor_of = _factors(variables.anywhere_in(parts), variables)
    factors = sorted({f for own in factor_of.values() for f in own}) or [0]
    if count ** len(factors) > (_MAX_OUTCOMES if count == 2 else _MAX_OUTCOMES / 4):
        return None
    chances = [[sp.Rational(w, sum(weights)) for w in weights] for _ in factors]
    if not weights:
        odds = [sp.Dummy("odds", positive=True) for _ in factors]
        chances = [[w / (1 + w), 1 / (1 + w)] for w in odds]
    space = _Space(variables, factor_of, chances, _conditioning(parts, variables))
    *sides, condition = space.summed(parts)
    conditions = [space.at(condition, w) for w in space.outcomes(condition)]
    clauses = [
        clause
        for w in space.outcomes(sp.Tuple(*sides))
        for clause in claim.with_parts([*(space.at(side, w) for side in sides), sp.true]).clauses
    ]
    everywhere = space.outcomes(sp.Tuple(*factor_of))
    stated = (c for c in sp.And.make_args(parts[-1]) if not isinstance(c, sp.Contains))
    used = sp.Tuple(*parts[:-1], *stated).free_symbols
    shown = {s: s for s in sp.ordered(parts.free_symbols) if s in used - factor_of.keys()}
    shown |= {_named(v): sp.Tuple(*(space.at(v, w) for w in everywhere)) for v in factor_of}
    shown[sp.Symbol("probability")] = sp.Tuple(*map(space.chance, everywhere))
    condition = evaluated(sp.And(*conditions))
    return _solved(FiniteLaw(Claim(tuple(clauses), condition, is_typed=True), shown))


def _named(variable: Any) -> sp.Symbol:
    if not variable.args:
        return variable
    return sp.Symbol("_".join([stem(variable.name), *map(str, variable.args)]), real=True)


def _factors(found: list[Any], variables: Variables) -> dict[Any, tuple[int, ...]]:
    """Colour the variables so that independent ones differ. One that is free depends on all."""
    colours: dict[Any, int] = {}
    for v in found:
        if others := [u for u in found if u != v and variables.are_independent([u, v])]:
            colours[v] = min(set(range(len(found))) - {colours.get(u) for u in others})
    every = tuple(sorted(set(colours.values()))) or (0,)
    return {v: (colours[v],) if v in colours else every for v in found}


def _conditioning(tree: sp.Basic, variables: Variables) -> list[Any]:
    givens = [node.args[-1] for node in tree.atoms(Moment)]
    return variables.anywhere_in(sp.Tuple(*(g for g in givens if not is_condition(g))))


Outcome = dict[int, int]


@dataclasses.dataclass
class _Space:
    variables: Variables
    factor_of: dict[Any, tuple[int, ...]]
    chances: list[list[sp.Expr]]
    conditioning: list[Any]
    symbols: dict[Any, sp.Dummy] = dataclasses.field(default_factory=dict)

    def outcomes(self, tree: sp.Basic) -> list[Outcome]:
        """Return the outcomes of just those factors on which a tree depends."""
        used = sorted({f for v in self.variables.of(tree) for f in self.factor_of[v]})
        choices = product(range(len(self.chances[0])), repeat=len(used))
        return [dict(zip(used, choice, strict=True)) for choice in choices]

    def chance(self, outcome: Outcome) -> sp.Expr:
        return sp.Mul(*(self.chances[factor][k] for factor, k in outcome.items()))

    def at(self, tree: Any, outcome: Outcome) -> Any:
        values = {}
        for v in self.variables.of(tree):
            place = [outcome[factor] for factor in self.factor_of[v]]
            if v in self.conditioning and len(self.chances[0]) > 2:
                # What is given must not tell the whole outcome.
                place = [k % 2 if self.conditioning.index(v) % 2 else k // 2 for k in place]
            name = f"{v}{place}"
            values[v] = self.symbols.setdefault(
                name, sp.Dummy(name, **{"real": True, **v.assumptions0})
            )
        return replace(tree, values)

    def summed(self, tree: Any) -> Any:
        """Replace each moment by its definition."""

        def step(node: Any, args: list[Any]) -> Any:
            if isinstance(node, Indicator):
                return _indicator(*args)
            if not isinstance(node, Moment):
                return None
            *operands, given = args
            mean = partial(self._mean, given=given)
            if isinstance(node, Variance | Covariance):
                f, h = (difference(f, mean(f)) for f in (operands[0], operands[-1]))
                return mean(held(sp.Mul, f, h))
            return mean(_indicator(*operands) if isinstance(node, Probability) else operands[0])

        return rebuild(tree, step)

    def _mean(self, f: sp.Expr, given: Any) -> sp.Expr:
        weights, terms = [], []
        for w in self.outcomes(sp.Tuple(f, given)):
            weight, event = self.chance(w), self.at(given, w)
            if not is_condition(given):
                pairs = zip(
                    *(g if isinstance(g, sp.Tuple) else [g] for g in (event, given)), strict=True
                )
                event = sp.And(*(held(sp.Eq, *pair) for pair in pairs))
            weights.append(weight if event is sp.true else held(sp.Mul, weight, _indicator(event)))
            term = held(sp.Mul, weight, self.at(f, w))
            terms.append(term if event is sp.true else _indicator(event, term))
        total, mass = held(sp.Add, *terms), held(sp.Add, *weights)
        return total if given is sp.true else quotient(total, mass)


def _indicator(event: Any, value: sp.Expr = sp.S.One) -> sp.Expr:
    """Return `value` in the event, and 0 outside it, where `value` need not exist."""
    return branches((value, event), (0, True))


def _solved(law: FiniteLaw) -> FiniteLaw | None:
    """Meet each assumed equation, such as Var[X] = 1, by solving it for one symbol."""
    for _ in law.claim.conditions:
        parts = sp.ordered(law.claim.conditions)
        if found := next((pair for part in parts for pair in _solutions(part)), None):
            equation, change = found
            law = _changed(law, change, law.claim.condition.xreplace({equation: sp.true}))
    if law.claim.condition is sp.false:
        return None
    law = _changed(law, working_symbols(law.claim), law.claim.condition)
    return None if law.claim.condition is sp.false else law


def _changed(law: FiniteLaw, change: Point, condition: Any) -> FiniteLaw:
    claim = law.claim.replace(change).where(condition.xreplace(change))
    return FiniteLaw(claim, {name: value.xreplace(change) for name, value in law.shown.items()})


def _solutions(condition: Any) -> Iterator[tuple[Any, Point]]:
    if not isinstance(condition, sp.Eq):
        return
    gap = condition.lhs - condition.rhs
    symbols = [s for s in sp.ordered(gap.free_symbols) if not s.is_integer and gap.is_polynomial(s)]
    for s in sorted(symbols, key=lambda s: (isinstance(s, sp.Dummy), sp.degree(gap, s))):
        roots = (
            tried(1, partial(sp.roots, gap, s, multiple=True)) if sp.degree(gap, s) < 3 else None
        )
        if roots:
            yield condition, {s: min(roots, key=lambda root: root.could_extract_minus_sign())}
