"""Weigh the evidence at points against the exact routes, and both against the claim as typed."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict
from symgeom.verification.claims.claim import Claim, equation, hypotheses
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, Slope
from symgeom.verification.evidence.approaches import is_settled
from symgeom.verification.evidence.findings import Finding, Judge, Status
from symgeom.verification.evidence.interpolants import search_family
from symgeom.verification.evidence.minima import into_branches, minima
from symgeom.verification.evidence.points import Point, at, has_unsolved_ties, points
from symgeom.verification.evidence.search import (
    DIFFER,
    Evidence,
    around,
    closely,
    finding_at,
    search,
)
from symgeom.verification.prover.cases import ELEMENTARY, prove
from symgeom.verification.prover.identities import vanishes
from symgeom.verification.scalars.closed_forms import close, flatten

Restore = Callable[[Point], dict[Any, Any]]

_CLOSED_FORM_DIFFERS = "the exact and numeric values differ"
_UNCONFIRMED = "a closed form breaks the claim, but it could not be checked numerically"
_NO_VALUE = "too few points were found where the claim applies and has a value"
_TOO_FEW = "no exact argument, and time ran out after a few points. Give more seconds"
_TOO_CLOSE = "no exact argument, and the sides come closer than can be computed"
_UNSOLVED = "no exact argument, and an assumed equation could not be solved in full"
_UNSETTLED = (
    "no exact argument, and a limit may jump or oscillate between the points that were tried"
)
_FIRST_POINTS, _ROUGH_POINTS = 24, 6  # before a proof is sought, and beside one
_FIRST_SEARCH = 0.4  # seconds
_BRIEF_PROOF, _LONG_PROOF = 1.5, 8  # seconds, before the whole search and after it
_TYPED_POINTS = (12, 3, 1)  # by how many of derivatives and other calculus the claim holds


def decide(typed: Claim, clock: Clock, restore: Restore) -> Verdict:
    """Return the verdict on a claim. `restore` turns a point into the user's own symbols."""
    claim = original = typed.evaluated()
    has_calculus = claim.parts.has(*CALCULUS)
    if has_calculus:
        claim = tried(clock.left(0.4), partial(flatten, claim, clock.left(0.35))) or claim
    is_rough = claim.parts.has(*CALCULUS, Slope)
    is_identical = all(r.lhs == r.rhs and r.op == "==" for r in claim.relations)
    # Nested quadrature is too slow, and `flatten` has checked it level by level.
    referee = typed if claim == original or original.parts.has(Slope) else None
    is_rational = _is_rational_equation(typed)
    first_points = 3 if is_identical or is_rough or is_rational else _FIRST_POINTS
    seconds = clock.left(0.25) if is_rough else min(clock.left(0.25), _FIRST_SEARCH)
    evidence = search(claim, seconds, first_points, referee)
    cases: list[Point] = []
    is_plausible = not (_objection(evidence, restore) or evidence.not_real)
    brief = Clock(min(clock.left(0.5), _BRIEF_PROOF))
    arguments = prove(typed, brief.seconds, cases) if is_plausible else None
    is_unfinished = is_plausible and not arguments and brief.left() < brief.seconds / 2
    if not ((arguments and evidence.agreed) or evidence.counterexample or evidence.doubt):
        enough = first_points if is_identical or arguments else None
        evidence = search(claim, clock.left(0.3), enough, referee)
    closed = claim
    if has_calculus and not arguments and (evidence.counterexample or not evidence.lopsided):
        closed = _check_closed_forms(typed, claim, evidence, clock)
    special = Evidence(0)
    has_special_points = not (arguments and is_rational)
    if has_special_points and not _objection(evidence, restore) and (is_rough or not is_identical):
        quota = (_ROUGH_POINTS if is_rough else _FIRST_POINTS) if arguments else None
        source = around(*closed.parts, cases=() if arguments else cases, is_proved=bool(arguments))
        special = search(claim, clock.left(0.3), quota, referee, source)
        _add(evidence, special)
    if (typed.parts != claim.parts or not evidence.agreed) and not _objection(evidence, restore):
        seconds = min(clock.left(0.3), 3 if referee else 0.3)
        if not _check_as_typed(typed, original, evidence, seconds, bool(arguments)):
            return Verdict("undecided", _NO_VALUE)
    if verdict := _objection(evidence, restore):
        return verdict[0]
    if arguments and not evidence.not_real:
        is_elementary = set(arguments) <= ELEMENTARY and not (is_rough or evidence.undefined)
        if evidence.agreed or is_elementary:
            return _proved(arguments, evidence)
    evidence.is_complete = True
    if evidence.agreed:
        _add(evidence, search_family(claim, typed, min(clock.left(0.4), 4)))
    if evidence.agreed and not evidence.counterexample:
        _scrutinize(claim, referee, evidence, clock)
    is_open = evidence.agreed and not (evidence.not_real or _objection(evidence, restore))
    if is_unfinished and is_open and (arguments := prove(typed, min(clock.left(0.9), _LONG_PROOF))):
        return _proved(arguments, evidence)
    evidence.is_complete &= not is_rough or (special.is_complete and not special.unknown)
    found = (_objection(evidence, restore) or [_from_points(claim, evidence, bool(arguments))])[0]
    if found and claim.parts.has(sp.Limit) and not tried(clock.left(0.8), partial(_settles, claim)):
        return Verdict("undecided", _UNSETTLED)
    return found


def _settles(claim: Claim) -> bool:
    claimed = filter(Judge(claim).is_claimed, points(claim, mild=True))
    chosen = list(islice(claimed, _TYPED_POINTS[0])) or [{}]
    return all(is_settled(node, point) for node in claim.parts.atoms(sp.Limit) for point in chosen)


def _is_rational_equation(claim: Claim) -> bool:
    """Two quotients of polynomials that agree in general agree wherever both have a value."""
    return (
        claim.is_equation
        and claim.condition is sp.true
        and all(
            node.is_Add
            or node.is_Mul
            or node.is_Symbol
            or node.is_Rational
            or (node.is_Pow and node.exp.is_Integer)
            for side in claim.sides
            for node in sp.preorder_traversal(side)
        )
    )


def _proved(arguments: list[str], evidence: Evidence) -> Verdict:
    check = f"; checked at {_count(evidence.agreed)}" * bool(evidence.agreed)
    return Verdict("proved", ", then ".join(arguments) + check)


def _scrutinize(claim: Claim, typed: Claim | None, evidence: Evidence, clock: Clock) -> None:
    """Search further for a counterexample to a claim that has no proof."""
    if claim.parts.has(*CALCULUS, Slope):
        close_look = search(claim, clock.left(0.5), 1, typed, closely)
        evidence.is_blurred |= not close_look.agreed and bool(
            close_look.unknown or not close_look.is_complete
        )
        _add(evidence, close_look)
    if claim.parts.has(*KINKS):
        _add(evidence, search(claim, min(clock.left(0.4), 3), None, typed, into_branches))
    # A term with a branch may be nonzero only where the other terms are far larger.
    sides = (side for r in claim.relations if r.op == "==" for side in r[:2])
    for term in {term for side in sides for term in sp.Add.make_args(side)} - evidence.visible:
        is_plain = not term.has(AppliedUndef, *CALCULUS, Slope)
        evidence.is_blurred |= is_plain and term.has(*KINKS, sp.floor, sp.ceiling)
    if not (claim.is_equation or evidence.counterexample):
        dips = search(claim, min(clock.left(0.8), 8), None, typed, partial(minima, along_axes=True))
        # Only this search would see the sides of a strict inequality touch.
        evidence.is_complete = dips.is_complete or all(
            r.op in ("<=", ">=", "==") for r in claim.relations
        )
        _add(evidence, dips)
    if not (claim.is_equation or evidence.counterexample):
        descents = partial(minima, along_axes=False)
        _add(evidence, search(claim, min(clock.left(0.5), 3), None, typed, descents))


def _add(evidence: Evidence, more: Evidence) -> None:
    """Merge into `evidence` the findings of `more` that count against the claim."""
    evidence.counterexample = evidence.counterexample or more.counterexample
    evidence.lopsided = evidence.lopsided or more.lopsided
    evidence.doubt = evidence.doubt or more.doubt
    evidence.not_real += more.not_real
    evidence.is_blurred |= more.is_blurred
    evidence.is_cut_short |= more.is_cut_short
    evidence.visible |= more.visible


def _objection(evidence: Evidence, restore: Restore) -> list[Verdict]:
    """Return the verdict that some point forces, if there is one."""
    if evidence.doubt:
        return [Verdict("undecided", at(restore(evidence.doubt[0])) + evidence.doubt[1])]
    if evidence.counterexample:
        point, detail = evidence.counterexample
        return [Verdict("refuted", detail, restore(point))]
    if evidence.lopsided:
        point, detail = evidence.lopsided
        advice = (
            ". No counterexample was found where both sides exist: if the claim is meant for "
            "a smaller region, such as positive values, assume that"
        )
        return [Verdict("undecided", at(restore(point)) + detail + advice * bool(point))]
    return []


def _check_as_typed(
    typed: Claim, rewritten: Claim, evidence: Evidence, seconds: float, is_proved: bool
) -> bool:
    """Evaluate the claim as typed, and say whether it can be taken to have a value."""
    clock = Clock(seconds)
    enough = _TYPED_POINTS[typed.parts.has(*CALCULUS) + typed.parts.has(Slope)]
    usual = search(typed, clock.left(0.6), enough)
    searches = [usual]
    if not (is_proved and _is_rational_equation(typed)):
        source = around(is_proved=is_proved)
        searches.append(search(typed, clock.left(), enough if is_proved else None, None, source))
    for found in searches:
        evidence.lopsided = evidence.lopsided or found.lopsided
        if found.counterexample:
            evidence.doubt = (found.counterexample[0], DIFFER)
    # sympy may have chosen a branch by a sign that no precision in reach can show.
    is_unseen = usual.unknown and not (usual.agreed or typed.parts.has(*CALCULUS, Slope))
    evidence.is_blurred |= bool(is_unseen) and typed.parts.has(*KINKS, sp.floor, sp.ceiling)
    # What sympy has cancelled may diverge, and no other route would look at it.
    has_lost = not is_proved and _count_improper(typed) > _count_improper(rewritten)
    has_value = usual.agreed or not (usual.undefined or has_lost or _divides_by_zero(typed))
    return bool(has_value or evidence.lopsided or evidence.doubt)


def _divides_by_zero(typed: Claim) -> bool:
    """Say whether a denominator is 0 throughout, which no value with an error radius can show."""
    bases = [power.base for power in typed.parts.atoms(sp.Pow) if power.exp.is_negative]
    return bool(tried(1, lambda: any(vanishes(evaluated(base)) for base in bases)))


def _count_improper(claim: Claim) -> int:
    return sum(
        1 if isinstance(node, sp.Limit) else len(node.limits)
        for node in claim.parts.atoms(*CALCULUS)
        if isinstance(node, sp.Integral | sp.Limit) or node.has(sp.oo, -sp.oo)
    )


def _check_closed_forms(typed: Claim, claim: Claim, evidence: Evidence, clock: Clock) -> Claim:
    """Set closed forms beside direct evaluation, and return the claim in those forms.

    Closed forms can be tried at many more points. One that fails there is a counterexample,
    provided that direct evaluation agrees with the closed forms at that point.
    """
    if evidence.counterexample:
        point = evidence.counterexample[0]
        numbers = {s: value for s, value in point.items() if not isinstance(value, sp.Lambda)}
        there = tried(clock.left(0.1), lambda: claim.map(lambda part: part.xreplace(numbers)))
        there = there or claim
        closed = close(there, min(clock.left(0.15), 1))
        if closed != there and finding_at(closed, point, clock.left(0.2)).status is Status.HOLDS:
            evidence.doubt = point, _CLOSED_FORM_DIFFERS
        return claim
    closed = close(claim, clock.left(0.4))
    if closed.parts.has(*CALCULUS):
        return closed
    found = search(closed, clock.left(0.2))
    evidence.is_blurred |= found.is_blurred
    if found.counterexample is None:
        return closed
    point = found.counterexample[0]
    for before, after in zip(claim.sides, closed.sides, strict=True):
        same = Finding(Status.HOLDS)
        if before != after:
            same = finding_at(equation(before, after), point, clock.left(0.4))
        if same.status is not Status.HOLDS:
            evidence.doubt = None if same.status is Status.FAILS else (point, _UNCONFIRMED)
            return closed
    if finding_at(typed, point, min(clock.left(0.2), 1)).status is not Status.UNDEFINED:
        evidence.counterexample = found.counterexample
    return closed


def _from_points(claim: Claim, evidence: Evidence, has_proof: bool) -> Verdict:
    if evidence.is_blurred:
        return Verdict("undecided", _TOO_CLOSE)
    if has_unsolved_ties(claim):
        return Verdict("undecided", _UNSOLVED)
    if evidence.is_thin and evidence.agreed and claim.symbols:
        return Verdict("undecided", _TOO_FEW)
    if evidence.is_complete and evidence.agreed >= (3 if claim.symbols else 1):
        method = f"the sides agree to {evidence.digits} digits" if claim.is_equation else "it holds"
        method += f" at {_count(evidence.agreed)}" * (evidence.agreed > 1)
        method += " where both are real" * bool(evidence.not_real)
        method += f" ({evidence.unknown} more could not be computed)" * bool(evidence.unknown)
        if hypotheses(claim.condition)[0]:
            method += ", with the assumptions on functions taken to hold everywhere"
        method += "; time cut the search for a counterexample short" * evidence.is_cut_short
        return Verdict("supported", f"{method}; no exact argument was found")
    if has_proof and not evidence.undefined:
        return Verdict(
            "undecided", "an exact route agrees, but it could not be checked numerically"
        )
    if evidence.unknown or not evidence.is_complete:
        place = " at some special points" * bool(evidence.agreed)
        return Verdict(
            "undecided", f"no exact argument, and the sides could not be computed{place}"
        )
    return Verdict("undecided", _NO_VALUE)


def _count(n: int) -> str:
    return f"{n} point{'s' * (n != 1)}"
