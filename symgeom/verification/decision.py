"""Weigh the evidence at points against the exact routes, and both against the claim as typed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict, assignments
from symgeom.verification.claims import Claim, equation, hypotheses
from symgeom.verification.closed import close, flatten
from symgeom.verification.families import search_family
from symgeom.verification.judge import Finding, Status
from symgeom.verification.minima import into_branches, minima
from symgeom.verification.points import Point, has_unsolved_ties
from symgeom.verification.proofs import ELEMENTARY, MERGING, misjudged_constant, prove
from symgeom.verification.rewriting import evaluated
from symgeom.verification.search import (
    DIFFER,
    Evidence,
    around,
    closely,
    finding_at,
    search,
)
from symgeom.verification.signs import is_smooth, vanishes
from symgeom.verification.typed import CALCULUS, Slope

Restore = Callable[[Point], dict[Any, Any]]

_CLOSED_FORM_DIFFERS = "the exact and numeric values differ"
_UNCONFIRMED = "a closed form breaks the claim, but it could not be checked numerically"
_NO_VALUE = "too few points were found where the claim applies and has a value"
_TOO_CLOSE = "no exact argument, and the sides come closer than can be computed"
_UNSOLVED = "no exact argument, and an assumed equation could not be solved in full"
_TYPED_POINTS = (12, 3, 1)  # by how many of derivatives and other calculus the claim holds


def decide(typed: Claim, clock: Clock, restore: Restore) -> Verdict:
    """Return the verdict on a claim. `restore` turns a point into the user's own symbols."""
    claim = original = closed = typed.evaluated()
    has_calculus = claim.parts.has(*CALCULUS)
    if has_calculus:
        claim = tried(clock.left(0.5), partial(flatten, claim, clock.left(0.45))) or claim
    is_identical = all(r.lhs == r.rhs and r.op == "==" for r in claim.relations)
    # Nested quadrature is too slow, and `flatten` has checked it level by level.
    referee = typed if claim == original or original.parts.has(Slope) else None
    evidence = search(claim, clock.left(0.3), 3 if is_identical else None, referee)
    if has_calculus and (evidence.counterexample or not evidence.lopsided):
        closed = close(claim, clock.left(0.15 if evidence.counterexample else 0.5))
        if closed != claim:
            _check_closed_forms(typed, claim, closed, evidence, clock)
    is_rough, special = claim.parts.has(*CALCULUS, Slope), Evidence(0)
    if is_rough and not _objection(evidence, restore):
        special = search(claim, clock.left(0.3), None, referee, around(*closed.parts))
        _add(evidence, special)
    if (typed.parts != claim.parts or not evidence.agreed) and not _objection(evidence, restore):
        seconds = min(clock.left(0.3), 3 if referee else 0.3)
        if not _check_as_typed(typed, original, evidence, seconds):
            return Verdict("undecided", _NO_VALUE)
    if verdict := _objection(evidence, restore):
        return verdict[0]
    has_gaps = bool(special.unknown) or not special.is_complete
    is_safe = not evidence.not_real and _has_sure_branches(typed)
    arguments = prove(closed, clock.left(0.6)) if is_safe else None
    if arguments and typed.parts.has(*CALCULUS):
        is_sound = partial(_cancels_safely, typed, original, MERGING in arguments, clock.left(0.5))
        arguments = arguments if tried(clock.left(0.6), is_sound) else None
    if arguments and (evidence.agreed or _needs_no_check(original, closed, arguments, evidence)):
        steps = ["closed forms"] * (closed != original) + arguments
        check = f"; checked at {_count(evidence.agreed)}" * bool(evidence.agreed)
        return Verdict("proved", ", then ".join(steps) + check)
    evidence.is_complete = True
    if evidence.agreed:
        _add(evidence, search_family(claim, typed, min(clock.left(0.4), 4)))
    if evidence.agreed and not evidence.counterexample:
        _scrutinize(claim, referee, evidence, clock)
    evidence.is_complete &= not has_gaps
    return (_objection(evidence, restore) or [_from_points(claim, evidence, bool(arguments))])[0]


def _scrutinize(claim: Claim, typed: Claim | None, evidence: Evidence, clock: Clock) -> None:
    """Search further for a counterexample to a claim that has no proof."""
    if claim.parts.has(*CALCULUS, Slope):
        close_look = search(claim, clock.left(0.5), 1, typed, closely)
        evidence.is_blurred |= not close_look.agreed and bool(
            close_look.unknown or not close_look.is_complete
        )
        _add(evidence, close_look)
    else:
        _add(evidence, search(claim, clock.left(0.3), None, typed, around()))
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
        return [Verdict("undecided", _at(restore(evidence.doubt[0]), evidence.doubt[1]))]
    if evidence.counterexample:
        point, detail = evidence.counterexample
        return [Verdict("refuted", detail, restore(point))]
    if evidence.lopsided:
        point, detail = evidence.lopsided
        advice = (
            ". No counterexample was found where both sides exist: if the claim is meant for "
            "a smaller region, such as positive values, assume that"
        )
        return [Verdict("undecided", _at(restore(point), detail) + advice * bool(point))]
    return []


def _check_as_typed(typed: Claim, rewritten: Claim, evidence: Evidence, seconds: float) -> bool:
    """Evaluate the claim as typed, and say whether it can be taken to have a value."""
    clock = Clock(seconds)
    enough = _TYPED_POINTS[typed.parts.has(*CALCULUS) + typed.parts.has(Slope)]
    usual = search(typed, clock.left(0.6), enough)
    for found in (usual, search(typed, clock.left(), None, None, around())):
        evidence.lopsided = evidence.lopsided or found.lopsided
        if found.counterexample:
            evidence.doubt = (found.counterexample[0], DIFFER)
    # What sympy has cancelled may diverge, and no other route would look at it.
    has_lost = _count_improper(typed) > _count_improper(rewritten)
    has_value = usual.agreed or not (usual.undefined or has_lost or _divides_by_zero(typed))
    return bool(has_value or evidence.lopsided or evidence.doubt)


def _divides_by_zero(typed: Claim) -> bool:
    """Say whether a denominator is 0 throughout, which no value with an error radius can show."""
    bases = [power.base for power in typed.parts.atoms(sp.Pow) if power.exp.is_negative]
    return bool(tried(1, lambda: any(vanishes(evaluated(base)) for base in bases)))


def _has_sure_branches(typed: Claim) -> bool:
    """Say whether sympy can be trusted with the signs by which it chose branches as it built."""
    nodes = typed.parts.atoms(*KINKS, sp.floor, sp.ceiling)
    return not nodes or bool(tried(1, lambda: misjudged_constant(sp.Tuple(*nodes)) is None))


def _cancels_safely(typed: Claim, built: Claim, has_merged: bool, seconds: float) -> bool:
    """Say whether each integral, sum or limit that a proof drops or joins is known to converge."""
    for side, form in zip(typed.parts[:-1], built.parts[:-1], strict=True):
        before, after = _may_diverge(side), _may_diverge(form)
        if len(before) > len(after) or (has_merged and after[1:]):
            dropped = before
        else:
            repeated = (node for node in after if form.count(node) > 1)
            dropped = [n for n in repeated if vanishes(form - form.xreplace({n: sp.Dummy()}))]
        for node in dropped:
            if close(equation(node, sp.S.Zero, built.condition), seconds).parts.has(*CALCULUS):
                return False
    return True


def _may_diverge(side: sp.Expr) -> list[Any]:
    """Return the limits and the improper integrals, sums and products that have a parameter."""
    return [
        node
        for node in map(evaluated, side.atoms(*CALCULUS))
        if isinstance(node, CALCULUS) and node.args[0].free_symbols & side.free_symbols
        if isinstance(node, sp.Limit)
        or node.has(sp.oo, -sp.oo)
        or (isinstance(node, sp.Integral) and not is_smooth(node.function, node.variables))
    ]


def _count_improper(claim: Claim) -> int:
    return sum(
        1 if isinstance(node, sp.Limit) else len(node.limits)
        for node in claim.parts.atoms(*CALCULUS)
        if isinstance(node, sp.Integral | sp.Limit) or node.has(sp.oo, -sp.oo)
    )


def _needs_no_check(claim: Claim, closed: Claim, arguments: list[str], evidence: Evidence) -> bool:
    has_value = not (evidence.undefined or _count_improper(claim) or claim.parts.has(Slope))
    return closed == claim and has_value and set(arguments) <= ELEMENTARY


def _check_closed_forms(
    typed: Claim, claim: Claim, closed: Claim, evidence: Evidence, clock: Clock
) -> None:
    """Note a point where direct evaluation does not bear out the closed forms.

    Closed forms can be tried at many more points. One that fails there is a counterexample,
    provided that direct evaluation agrees with the closed forms at that point.
    """
    if evidence.counterexample:
        point = evidence.counterexample[0]
        if finding_at(closed, point, clock.left(0.2)).status is Status.HOLDS:
            evidence.doubt = point, _CLOSED_FORM_DIFFERS
        return
    if closed.parts.has(*CALCULUS):
        return
    found = search(closed, clock.left(0.2))
    evidence.is_blurred |= found.is_blurred
    if found.counterexample is None:
        return
    point = found.counterexample[0]
    for before, after in zip(claim.parts[:-1], closed.parts[:-1], strict=True):
        same = Finding(Status.HOLDS)
        if before != after:
            same = finding_at(equation(before, after), point, clock.left(0.4))
        if same.status is not Status.HOLDS:
            is_wrong = same.status is Status.FAILS
            evidence.doubt = point, _CLOSED_FORM_DIFFERS if is_wrong else _UNCONFIRMED
            return
    if finding_at(typed, point, min(clock.left(0.2), 1)).status is not Status.UNDEFINED:
        evidence.counterexample = found.counterexample


def _from_points(claim: Claim, evidence: Evidence, has_proof: bool) -> Verdict:
    if evidence.is_blurred:
        return Verdict("undecided", _TOO_CLOSE)
    if has_unsolved_ties(claim):
        return Verdict("undecided", _UNSOLVED)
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


def _at(point: dict[Any, Any], text: str) -> str:
    place = ", ".join(f"{name} = {value}" for name, value in assignments(point))
    return f"at {place} {text}" if place else text


def _count(n: int) -> str:
    return f"{n} point{'s' * (n != 1)}"
