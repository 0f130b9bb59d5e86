"""`verify`, as the list of its stages."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symgeom.errors import InputError, TimeLimitError
from symgeom.symbolic.timelimit import attempt, within
from symgeom.symbolic.verification.claims import (
    Claim,
    Relation,
    clauses_of,
    state,
    unfold,
    working_symbols,
)
from symgeom.symbolic.verification.clock import Clock, tried
from symgeom.symbolic.verification.decision import decide
from symgeom.symbolic.verification.points import Point, ordinary_value
from symgeom.symbolic.verification.reading import read
from symgeom.symbolic.verification.verdict import Verdict

Clauses = list[list[Relation]]


def verify(
    lhs: Any,
    rhs: Any = None,
    *,
    assuming: Any = None,
    symbols: Iterable[sp.Symbol | str] = (),
    seconds: float = 25,
) -> Verdict:
    """Decide whether two formulas are equal, or whether one relation holds.

    Parameters
    ----------
    lhs, rhs : sympy object, text, number, or nested list of them
        Scalars, or matrices or arrays of one shape, which may hold derivatives, sums, integrals,
        limits and arbitrary functions. With `lhs` alone: a relation, or And and Or of relations.
        Symbols are real unless declared complex. Decimals in text are exact.
    assuming : condition, text, or list of them, optional
        The region in which the claim is made, such as ``"0 < p < 1"``.
    symbols : iterable of Symbol
        Symbols, with their assumptions, for the names in text.
    seconds : float
        The time after which the answer is "undecided".

    Returns
    -------
    Verdict

    Examples
    --------
    >>> verify("sqrt(x^2)", "x")
    refuted at x = -3: the sides are 3.0 and -3.0
    >>> verify("sqrt(x^2)", "x", assuming="x > 0").verdict
    'proved'
    >>> verify("log(x) <= x - 1", assuming="x > 0").verdict
    'proved'
    """
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"seconds is {seconds!r}. Give a positive number.")
    try:
        return within(seconds, lambda: _verify(lhs, rhs, assuming, symbols, Clock(0.95 * seconds)))
    except TimeLimitError:
        return Verdict("undecided", f"no answer within {seconds:g} s")
    except RecursionError:
        return Verdict("undecided", "the formula is nested too deeply for sympy")


def _verify(lhs: Any, rhs: Any, assuming: Any, symbols: Any, clock: Clock) -> Verdict:
    for side, other in ((lhs, rhs), (rhs, lhs)):
        if hasattr(side, "_verify_against"):
            if assuming is not None or other is None:
                raise InputError("an identity for any potential takes two sides and no `assuming`.")
            return side._verify_against(other)
    sides, condition = read([lhs] if rhs is None else [lhs, rhs], assuming, symbols)
    if rhs is None and sides[0] is sp.true:
        return Verdict("proved", "sympy reduced the relation to True as it was built")
    if rhs is None and sides[0] is sp.false:
        return Verdict("refuted", "sympy reduced the relation to False as it was built", {})
    clauses = clauses_of(sides[0]) if rhs is None else [[Relation(*sides)]]
    parts = sp.Tuple(*(side for clause in clauses for r in clause for side in r[:2]), condition)
    shapes = sp.Tuple(*(n for m in parts.atoms(sp.MatrixExpr) for n in m.shape))
    if shapes.free_symbols:
        return _for_any_size(clauses, condition, list(sp.ordered(shapes.free_symbols)), clock)
    return _for_fixed_size(clauses, condition, clock)


def _for_fixed_size(clauses: Clauses, condition: Any, clock: Clock) -> Verdict:
    parts = sp.Tuple(*(side for clause in clauses for r in clause for side in r[:2]), condition)
    changes = working_symbols(parts, condition)
    condition = condition.xreplace(changes)
    if condition is sp.false:
        raise InputError("the assumptions contradict each other. Drop one of them.")
    claim, note = _without_antiderivatives(state(_replaced(clauses, changes), condition))

    def restore(point: Point) -> dict[Any, Any]:
        """Also give a value to each symbol that cancelled."""
        found = {f: value for f, value in point.items() if isinstance(value, sp.Lambda)}
        labels = {base.label for base in parts.atoms(sp.IndexedBase)}
        for symbol in sorted(parts.free_symbols - labels, key=str):
            if isinstance(symbol, sp.MatrixSymbol):
                found[symbol] = unfold(symbol).applyfunc(lambda e: point.get(e, 1))
            elif isinstance(symbol, sp.Symbol):
                working = changes.get(symbol, symbol)
                found[symbol] = point.get(working, ordinary_value(working))
        return found

    verdict = decide(claim, clock, restore)
    return replace(verdict, method=note + verdict.method)


def _for_any_size(clauses: Clauses, condition: Any, sizes: list[Any], clock: Clock) -> Verdict:
    """Try small sizes for a counterexample, then the laws of matrix algebra for a proof."""
    verdicts = []
    for first, second in ((2, 2), (1, 1), (2, 3), (3, 2))[: 2 + 2 * len(sizes)]:
        values = {n: sp.Integer((first, second)[i % 2]) for i, n in enumerate(sizes)}
        share = Clock(clock.left(0.4))
        sized = partial(
            _for_fixed_size, _replaced(clauses, values), condition.xreplace(values), share
        )
        verdict = attempt(clock.left(0.5), sized)
        if verdict is None:
            verdict = Verdict("undecided", "no answer in time, even for small sizes")
        if verdict.counterexample is not None:
            named = {str(m): m for c in clauses for r in c for m in sp.Tuple(*r[:2]).free_symbols}
            point = {named.get(str(k), k): v for k, v in verdict.counterexample.items()}
            return replace(verdict, counterexample=values | point)
        verdicts.append(verdict)
    if not verdicts[0]:
        return verdicts[0]

    def cancels(relation: Relation) -> bool:
        gap = (relation.lhs - relation.rhs).doit().expand().doit()
        return relation.op == "==" and (gap == 0 or isinstance(gap, sp.ZeroMatrix))

    if tried(clock.left(0.8), lambda: all(any(map(cancels, clause)) for clause in clauses)):
        return Verdict("proved", "the laws of matrix algebra; checked at small sizes")
    return Verdict("supported", f"it holds at {sum(map(bool, verdicts))} small sizes")


def _replaced(clauses: Clauses, changes: dict[Any, Any]) -> Clauses:
    return [
        [r._replace(lhs=r.lhs.xreplace(changes), rhs=r.rhs.xreplace(changes)) for r in clause]
        for clause in clauses
    ]


def _without_antiderivatives(claim: Claim) -> tuple[Claim, str]:
    """An integral without limits is known only up to a constant, so compare derivatives."""
    free = [b[0] for node in claim.parts.atoms(sp.Integral) for b in node.limits if len(b) < 3]
    if not free:
        return claim, ""
    x = free[0]
    derived = replace(
        claim.map(lambda p: p.diff(x) if isinstance(p, sp.Expr) else p), off_kinks=True
    )
    remaining = any(len(b) < 3 for node in derived.parts.atoms(sp.Integral) for b in node.limits)
    if remaining or any(relation.op != "==" for relation in claim.relations):
        raise InputError("this integral needs limits. Write it as Integral(f, (x, a, b)).")
    return derived, "as to the derivatives of both sides, "
