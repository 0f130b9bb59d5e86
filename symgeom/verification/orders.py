"""Text with a term O(...) or o(...), which says nothing until a limit is named."""

from collections.abc import Collection
from functools import partial

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict
from symgeom.verification.claims import Claim
from symgeom.verification.rewriting import evaluated
from symgeom.verification.sizes import judge_claim
from symgeom.verification.typed import bind, held, replace

_NAMES = {"O", "𝒪", "o", "O_p", "o_p", "O_P", "o_P"}


def judge_order(claim: Claim, undeclared: Collection[str], clock: Clock) -> Verdict | None:
    """Return "undecided", with the limits in which the claim holds; None if it has no such term."""
    calls = claim.parts.atoms(AppliedUndef)
    terms = [call for call in calls if call.name in _NAMES and call.name in undeclared]
    if not terms:
        return None
    places = []
    if len(terms) == len(claim.relations) == len(terms[0].free_symbols) == 1 and claim.is_equation:
        (x,) = terms[0].free_symbols
        for point in (sp.S.Zero, sp.oo):
            if tried(clock.left(0.5), partial(_holds, claim, terms[0], x, point, clock)):
                places.append(f"{x} → {point}")
    found = f"it holds as {' and as '.join(places)} under the usual meaning, but " * bool(places)
    return Verdict(
        "undecided",
        f"{found}{terms[0].name}(...) names no limit. State remainder/order as a Limit",
    )


def _holds(claim: Claim, term: AppliedUndef, x: sp.Symbol, point: sp.Expr, clock: Clock) -> bool:
    """Say whether the remainder over its order is shown to have a finite limit, or 0 for o."""
    ((lhs, rhs, *_),) = claim.relations
    remainder = sp.Dummy(real=True)
    gap = bind(replace(held(sp.Add, lhs, held(sp.Mul, sp.S.NegativeOne, rhs)), {term: remainder}))
    weight = evaluated(gap).diff(remainder)
    if weight.has(remainder):
        return False
    ratio = evaluated(replace(gap, {remainder: sp.S.Zero})) / (weight * evaluated(term.args[0]))
    limit = sp.Limit(ratio, x, point, "+-" if point == 0 else "-")
    value = sp.S.Zero if term.name[0] == "o" else limit.doit()
    if value.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.Limit, sp.AccumBounds):
        return False
    return bool(
        judge_claim(claim.with_parts([limit, value, claim.condition]), Clock(clock.left(0.4)))
    )
