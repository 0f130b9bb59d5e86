"""Prove a claim, by the cheapest exact route that works."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import is_misjudged
from symgeom.algebra.decimals import shortest_decimals
from symgeom.algebra.stand_ins import is_of_vast_degree
from symgeom.algebra.timelimit import Clock, tried
from symgeom.verification.cases import cases, split_at_equation
from symgeom.verification.claims import Claim
from symgeom.verification.rewriting import at_breakpoint, evaluated
from symgeom.verification.signs import (
    is_above_zero,
    routes_to_zero,
    vanishes,
    without_singular_binomials,
)
from symgeom.verification.typed import CALCULUS, Slope, bind

#: Arguments that need no check at points: they use no rule of sympy's beyond arithmetic.
ELEMENTARY = {"the sides are identical", "rational algebra"}
MERGING = "equal integrands or summands"


def prove(claim: Claim, seconds: float) -> list[str] | None:
    """Return the arguments that together prove the claim, or None."""
    clock, arguments = Clock(seconds), []
    claim = claim.map(shortest_decimals)
    for clause in dict.fromkeys(tuple(r._replace(place="") for r in c) for c in claim.clauses):
        gaps = [sp.S.Zero if r.lhs == r.rhs else r.lhs - r.rhs for r in clause]
        ops = [r.op for r in clause]
        argument = tried(clock.left(), partial(_prove_clause, gaps, ops, claim.condition, clock))
        if argument is None:
            return None
        arguments.append(argument)
    return [a for a in dict.fromkeys(arguments) if a != "the sides are identical"] or [
        "the sides are identical"
    ]


def _prove_clause(gaps: list[sp.Expr], ops: list[str], condition: Any, clock: Clock) -> str | None:
    strict = [c for c in sp.And.make_args(condition) if isinstance(c, sp.Lt | sp.Gt)]
    positives = [c.gts - c.lts for c in strict]

    def direct(gaps: list[sp.Expr], last_resort: bool) -> str | None:
        for gap, op in zip(gaps, ops, strict=True):
            for name, route in _routes(gap, op, positives, last_resort):
                if tried(clock.left(0.5), route):
                    return name
        return None

    if argument := direct(gaps, False):
        return argument
    if special := tried(clock.left(0.3), partial(split_at_equation, gaps, condition)):
        settled = [([_settled(gap) for gap in case], where) for case, where in special]
        claimed = [(case, where) for case, where in settled if not any(map(_is_undefined, case))]
        if claimed and all(_prove_clause(case, ops, where, clock) for case, where in claimed):
            return "exact algebra, with special values apart"
    for pivot in (None,) if ops == ["=="] else (0, 1):
        split = tried(clock.left(0.3), partial(cases, gaps, condition, pivot)) or []
        # A case in which a side has no value, such as a pole, is no part of the claim.
        split = [[_settled(gap) for gap in case] for case in split]
        split = [case for case in split if not any(map(_is_undefined, case))]
        if split not in ([], [gaps]) and all(direct(c, False) or direct(c, True) for c in split):
            return f"exact algebra in {len(split)} cases" if split[1:] else "a change of variables"
    return direct(gaps, True)


def _settled(gap: sp.Expr) -> sp.Expr:
    """Work out the derivatives that a case has put on a breakpoint."""
    guarded = {slope for node in gap.atoms(sp.Piecewise) for slope in node.atoms(Slope)}
    return gap.xreplace({slope: at_breakpoint(slope) for slope in gap.atoms(Slope) - guarded})


def _is_undefined(gap: sp.Expr) -> bool:
    return any(
        part in (sp.nan, sp.zoo)
        for term in sp.Add.make_args(gap)
        for part in sp.Mul.make_args(term)
    )


def _routes(
    gap: sp.Expr, op: str, positives: list[sp.Expr], last_resort: bool
) -> list[tuple[str, Callable[[], bool]]]:
    if op == "==" and last_resort:
        return [("sympy's simplify", partial(_simplifies, gap))]
    if op == "==":
        merged: list[tuple[str, Callable[[], bool]]]
        merged = [(MERGING, partial(_merges, gap))]
        merged += [("linearity of finite sums", lambda: vanishes(_term_by_term(gap)))] * gap.has(
            sp.Sum
        )
        return [*routes_to_zero(gap, positives), *(merged if gap.has(sp.Integral, sp.Sum) else [])]
    sides = {">": [gap], ">=": [gap], "<": [-gap], "<=": [-gap], "!=": [gap, -gap]}[op]
    return [
        (
            "the sign of the difference",
            partial(_has_sign, side, "=" not in op or op == "!=", positives),
        )
        for side in ([] if last_resort else sides)
    ]


def _has_sign(gap: sp.Expr, strict: bool, positives: list[sp.Expr]) -> bool:
    if (constant := misjudged_constant(gap)) is not None:
        return vanishes(constant) and _has_sign(gap.subs(constant, 0), strict, positives)
    if any(sp.cancel(gap / known).is_positive for known in positives):
        return True
    return not gap.has(*CALCULUS) and is_above_zero(gap, strict)


def misjudged_constant(tree: sp.Basic) -> sp.Expr | None:
    """Return an innermost constant whose sign sympy may get wrong, as sinh(sin²1 + cos²1 − 1)."""
    for part in sp.postorder_traversal(tree):
        if isinstance(part, sp.Expr) and part.is_number and not part.has(*CALCULUS):
            constant = evaluated(part)
            if constant.args and is_misjudged(constant):
                return constant
    return None


def _simplifies(gap: sp.Expr) -> bool:
    return (
        not (gap.has(*CALCULUS, Slope) or is_of_vast_degree(gap))
        and sp.simplify(without_singular_binomials(gap), doit=False) == 0
    )


def _term_by_term(gap: sp.Expr) -> sp.Expr:
    """Split each finite sum into sums of single products, with the constant factors in front."""

    def split(node: sp.Sum) -> sp.Expr:
        body = node.function
        for k, first, last in node.limits:
            pairs = (t.as_independent(k, as_Add=False) for t in sp.Add.make_args(sp.expand(body)))
            body = sp.Add(
                *(
                    c * (last - first + 1 if t == 1 else sp.Sum(t, (k, first, last)))
                    for c, t in pairs
                )
            )
        return evaluated(bind(body))

    return gap.replace(lambda node: isinstance(node, sp.Sum) and not node.has(sp.oo, -sp.oo), split)


def _merges(gap: sp.Expr) -> bool:
    """Put integrals or sums over one range under one sign, and show that the body is 0."""
    bodies: dict[Any, sp.Expr] = {}
    names: dict[Any, sp.Dummy] = {}
    for term in sp.Add.make_args(sp.expand_mul(gap, deep=False)):
        factor, node = term.as_independent(sp.Integral, sp.Sum, as_Add=False)
        key, body = None, term
        if isinstance(node, sp.Integral | sp.Sum):
            kind = {"integer" if isinstance(node, sp.Sum) else "real": True}
            node = node.xreplace(
                {
                    v: names.setdefault((node.func, i), sp.Dummy(**kind))
                    for i, v in enumerate(node.variables)
                    if v not in node.free_symbols
                }
            )
            if factor.has(*node.variables):
                return False
            key, body = (node.func, node.limits), factor * node.function
        bodies[key] = bodies.get(key, sp.S.Zero) + body
    return all(map(vanishes, bodies.values()))
