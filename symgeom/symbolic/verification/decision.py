"""Weigh the evidence at points against the exact routes."""

from collections.abc import Callable
from typing import Any

from symgeom.symbolic.verification.claims import CALCULUS, Claim, equation
from symgeom.symbolic.verification.clock import Clock
from symgeom.symbolic.verification.closed import close, flatten
from symgeom.symbolic.verification.points import Point
from symgeom.symbolic.verification.proofs import ELEMENTARY, prove
from symgeom.symbolic.verification.search import Evidence, Status, search, status_at
from symgeom.symbolic.verification.verdict import Verdict, assignments

Restore = Callable[[Point], dict[Any, Any]]

_DIFFER = "the exact and numeric values differ"
_UNCONFIRMED = "a closed form breaks the claim, but it could not be checked numerically"


def decide(claim: Claim, clock: Clock, restore: Restore) -> Verdict:
    """Return the verdict on a claim. `restore` turns a point into the user's own symbols."""
    has_calculus = claim.parts.has(*CALCULUS)
    original = closed = claim
    if has_calculus:
        claim = flatten(claim, clock.left(0.45))
    is_identical = all(r.lhs == r.rhs and r.op == "==" for r in claim.relations)
    evidence = search(claim, clock.left(0.3), enough=3 if is_identical else None)
    if has_calculus and (evidence.counterexample or not evidence.lopsided):
        closed = close(claim, clock.left(0.15 if evidence.counterexample else 0.5))
        if closed != claim and (dispute := _cross_check(claim, closed, evidence, clock)):
            return Verdict("undecided", _at(restore(dispute[0]), dispute[1]))
    if evidence.counterexample:
        point, detail = evidence.counterexample
        return Verdict("refuted", detail, restore(point))
    if evidence.lopsided:
        point, detail = evidence.lopsided
        return Verdict(
            "undecided",
            _at(restore(point), detail)
            + ". No counterexample was found where both sides exist: if the claim is meant for "
            "a smaller region, such as positive values, assume that" * bool(point),
        )
    arguments = None if evidence.not_real else prove(closed, clock.left(0.6))
    if arguments and (
        evidence.agreed or (closed == original and _needs_no_check(arguments, evidence))
    ):
        steps = ["closed forms"] * (closed != original) + arguments
        check = f"; checked at {_count(evidence.agreed)}" * bool(evidence.agreed)
        return Verdict("proved", ", then ".join(steps) + check)
    return _from_points_alone(claim, evidence, bool(arguments))


def _needs_no_check(arguments: list[str], evidence: Evidence) -> bool:
    return set(arguments) <= ELEMENTARY and not evidence.undefined


def _cross_check(
    claim: Claim, closed: Claim, evidence: Evidence, clock: Clock
) -> tuple[Point, str] | None:
    """Return a point where direct evaluation does not bear out the closed forms, and how.

    Closed forms can be tried at many more points. One that fails there is added to the evidence,
    provided that direct evaluation agrees with the closed forms at that point.
    """
    if evidence.counterexample:
        point = evidence.counterexample[0]
        holds = status_at(closed, point, clock.left(0.2)) is Status.HOLDS
        return (point, _DIFFER) if holds else None
    found = None if closed.parts.has(*CALCULUS) else search(closed, clock.left(0.2)).counterexample
    if found is None:
        return None
    for before, after in zip(claim.parts[:-1], closed.parts[:-1], strict=True):
        if before != after:
            status = status_at(equation(before, after), found[0], clock.left(0.4))
            if status is not Status.HOLDS:
                return found[0], _DIFFER if status is Status.FAILS else _UNCONFIRMED
    evidence.counterexample = found
    return None


def _from_points_alone(claim: Claim, evidence: Evidence, has_proof: bool) -> Verdict:
    if evidence.agreed >= (3 if claim.symbols else 1):
        is_equation = all(relation.op == "==" for relation in claim.relations)
        method = f"the sides agree to {evidence.digits} digits" if is_equation else "it holds"
        method += f" at {_count(evidence.agreed)}" * (evidence.agreed > 1)
        method += " where both are real" * bool(evidence.not_real)
        method += f" ({evidence.unknown} more could not be computed)" * bool(evidence.unknown)
        return Verdict("supported", f"{method}; no exact argument was found")
    if has_proof and not evidence.undefined:
        return Verdict(
            "undecided", "an exact route agrees, but it could not be checked numerically"
        )
    if evidence.unknown:
        return Verdict("undecided", "no exact argument, and the sides could not be computed")
    return Verdict("undecided", "too few points were found where the claim applies and has a value")


def _at(point: dict[Any, Any], text: str) -> str:
    place = ", ".join(f"{name} = {value}" for name, value in assignments(point))
    return f"at {place} {text}" if place else text


def _count(n: int) -> str:
    return f"{n} point{'s' * (n != 1)}"
