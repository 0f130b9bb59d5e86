"""Decide a claim at fixed sizes of its matrices, and for all sizes."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from itertools import product, starmap
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.timelimit import Clock, attempt, tried
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims import (
    Claim,
    Relation,
    by_entries,
    without_antiderivatives,
    working_symbols,
)
from symgeom.verification.decision import decide
from symgeom.verification.matrices import explicit, trial_matrices, trial_sizes
from symgeom.verification.points import Point, ordinary_value
from symgeom.verification.rewriting import evaluated
from symgeom.verification.search import search
from symgeom.verification.typed import CALCULUS, bind, replace

_TRIAL_POINTS, _MAX_SIZE = 8, 32


def judge_claim(claim: Claim, clock: Clock) -> Verdict:
    """Return the verdict on a typed claim, which may hold matrices of symbolic size."""
    shapes = sp.Tuple(*(n for m in claim.parts.atoms(sp.MatrixExpr) for n in m.shape))
    sizes = list(sp.ordered(shapes.free_symbols))
    verdict = _at_small_sizes(claim, sizes, clock) if sizes else _at_fixed_size(claim, clock)
    if not verdict or not (
        sizes or (claim.parts.has(sp.MatrixSymbol) and verdict.verdict != "proved")
    ):
        return verdict
    for values in _trials(claim, sizes):
        found = tried(clock.left(0.2), partial(_counterexample, claim, values, clock.left(0.15)))
        if found is not None:
            return found
        if clock.left() < clock.seconds / 10:
            return Verdict("undecided", "it holds at small sizes, but time ran out at larger ones")
    if not sizes:
        return verdict
    if tried(clock.left(0.8), lambda: all(any(map(_cancels, clause)) for clause in claim.clauses)):
        return Verdict("proved", "the laws of matrix algebra; checked at sizes up to 12")
    if _largest_constant(claim) >= _MAX_SIZE:
        return Verdict("undecided", f"it holds up to size {_MAX_SIZE}, but has a larger constant")
    return Verdict("supported", "it holds at small sizes, and for trial matrices of larger ones")


def _largest_constant(claim: Claim) -> int:
    """An inequality such as tr(A)² ≤ 20 tr(AᵀA) holds up to the size of its constant."""
    is_smooth = claim.is_equation and not claim.parts.has(*KINKS)
    numbers = () if is_smooth else claim.parts.atoms(sp.Rational, sp.Float)
    return int(max((max(abs(c), 1 / abs(c)) for c in numbers if c), default=0))


def _scalar_claim(claim: Claim) -> tuple[Claim, dict[sp.Symbol, sp.Symbol]]:
    """Return the claim entry by entry, in its working symbols, and the map to those."""
    claim = by_entries(claim.map(explicit))
    claim = claim.with_parts(bind(claim.parts))
    changes = working_symbols(claim)
    *sides, condition = replace(claim.parts, changes)
    condition = evaluated(condition)
    if condition is sp.false:
        raise InputError("the assumptions contradict each other. Drop one of them.")
    return claim.with_parts([*sides, condition]), changes


def _restore(claim: Claim, changes: dict[Any, Any], point: Point) -> dict[Any, Any]:
    """Return a point in the user's symbols, with a value for each symbol that cancelled."""
    found = {f: value for f, value in point.items() if isinstance(value, sp.Lambda)}
    parts = claim.parts if claim.parts.has(sp.MatrixSymbol) else bind(claim.parts)
    for symbol in sorted(parts.free_symbols, key=str):
        if isinstance(symbol, sp.MatrixSymbol):
            found[symbol] = explicit(symbol).applyfunc(lambda e: point.get(changes.get(e, e), 2))
        elif isinstance(symbol, sp.Symbol):
            working = changes.get(symbol, symbol)
            found[symbol] = point.get(working, ordinary_value(working))
    return found


def _at_fixed_size(claim: Claim, clock: Clock) -> Verdict:
    scalar, changes = _scalar_claim(claim)
    derived = without_antiderivatives(scalar)
    verdict = decide(derived, clock, partial(_restore, claim, changes))
    note = "as to the derivatives of both sides, " * (derived is not scalar)
    return dataclasses.replace(verdict, method=note + verdict.method)


def _at_small_sizes(claim: Claim, sizes: list[sp.Symbol], clock: Clock) -> Verdict:
    """Decide with symbolic entries at the first two sizes at which the claim means something."""
    verdicts: list[Verdict] = []
    refusals = []
    candidates = [dict.fromkeys(sizes, sp.Integer(n)) for n in (2, 1)] + list(trial_sizes(sizes))
    for index, values in enumerate(candidates):
        if index >= 2 and verdicts:
            break
        sized = claim.map(partial(replace, changes=values))
        try:
            verdict = attempt(
                clock.left(0.5), partial(_at_fixed_size, sized, Clock(clock.left(0.4)))
            )
        except InputError as refusal:  # no inverse at this size, or the assumptions exclude it
            refusals.append(refusal)
            continue
        if verdict is None:
            return Verdict("undecided", "no answer in time, even for small sizes")
        if verdict.counterexample is not None:
            named = {str(m): m for m in claim.parts.free_symbols}
            point = {named.get(str(k), k): v for k, v in verdict.counterexample.items()}
            return dataclasses.replace(verdict, counterexample=values | point)
        verdicts.append(verdict)
    if not verdicts:
        raise refusals[0]
    return verdicts[0]


def _trials(claim: Claim, sizes: list[sp.Symbol]) -> Iterator[dict[Any, Any]]:
    symbols = sorted(claim.parts.atoms(sp.MatrixSymbol), key=str)
    for values in trial_sizes(sizes, min(_largest_constant(claim) + 1, _MAX_SIZE)):
        for matrices in trial_matrices([m.xreplace(values) for m in symbols]):
            yield values | dict(zip(symbols, matrices.values(), strict=True))


def _counterexample(claim: Claim, values: dict[Any, Any], seconds: float) -> Verdict | None:
    if any(v.has(sp.MatrixSymbol) for d in claim.parts.atoms(sp.Derivative) for v in d.variables):
        return None
    concrete = claim.map(partial(replace, changes=values))
    scalar, changes = _scalar_claim(concrete)
    distinct = tuple(c for c in scalar.clauses if not all(r[0] == r[1] and r.op == "==" for r in c))
    scalar = dataclasses.replace(scalar, clauses=distinct)
    found = search(scalar.evaluated(), seconds, _TRIAL_POINTS, scalar).counterexample
    return found and Verdict("refuted", found[1], values | _restore(concrete, changes, found[0]))


def _cancels(relation: Relation) -> bool:
    if relation.op != "==" or sp.Tuple(*relation[:2]).has(sp.Derivative, sp.Subs, *CALCULUS):
        return False
    lhs, rhs = (_multiplied_out(side.doit()).doit() for side in relation[:2])
    gap = lhs if rhs == 0 else rhs if lhs == 0 else (lhs - rhs).doit()
    return gap == 0 or isinstance(gap, sp.ZeroMatrix)


def _multiplied_out(side: Any) -> Any:
    def is_power_of_sum(node: Any) -> bool:
        return isinstance(node, sp.MatPow) and node.base.is_Add and node.exp in range(2, 7)

    def product_of_sums(power: sp.MatPow) -> Any:
        return sp.MatAdd(*starmap(sp.MatMul, product(power.base.args, repeat=power.exp)))

    return side.replace(is_power_of_sum, product_of_sums).expand()
