"""Look for a counterexample, and keep count of the points that agree."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice

import sympy as sp

from symgeom.algebra.timelimit import Clock, tried
from symgeom.verification.claims.claim import Claim, clauses_of, hypotheses
from symgeom.verification.claims.typed import Slope
from symgeom.verification.evidence.findings import COARSE_BITS, Finding, Judge, Status
from symgeom.verification.evidence.points import Point, functions_of, ordinary_value, points
from symgeom.verification.evidence.special_points import (
    at_values,
    centres,
    one_per_branch,
    remote_points,
    special_points,
)
from symgeom.verification.evidence.trial_functions import trial_functions

DIFFER = "the claim as typed and its rewritten form have different values"
_POINTWISE = "the claim fails, but with a function that meets the assumptions at that point only"
_MAX_POINTS, _SUM_POINTS, _CALCULUS_POINTS, _SLOPE_POINTS = 300, 80, 12, 5
_HYPOTHESIS_POINTS, _COSTLY_TRIALS, _MAX_CASES, _STARTS = 60, 2, 4, 4

Source = Callable[[Judge], Iterable[Point]]


@dataclasses.dataclass
class Evidence:
    """The outcome of a search. `digits` is the least agreement asked of a point that counts.

    `lopsided` is a point where one side alone has a value, and `doubt` one that leaves the claim
    open for another reason. `is_complete` says that time sufficed for the searches that a verdict
    needs, and `is_cut_short` that it ended any search. `is_thin` says that it ended this one before
    each trial function had three points.
    """

    digits: int
    agreed: int = 0
    undefined: int = 0
    not_real: int = 0
    unknown: int = 0
    is_blurred: bool = False
    is_complete: bool = True
    is_cut_short: bool = False
    is_thin: bool = False
    visible: set[sp.Expr] = dataclasses.field(default_factory=set)
    counterexample: tuple[Point, str] | None = None
    lopsided: tuple[Point, str] | None = None
    doubt: tuple[Point, str] | None = None


def search(
    claim: Claim,
    seconds: float,
    enough: int | None = None,
    typed: Claim | None = None,
    source: Source | None = None,
) -> Evidence:
    """Try points until one refutes the claim, `enough` agree, or time is up.

    A counterexample counts only if the `typed` claim bears it out. `source` gives other points
    than the usual ones.
    """
    judge, clock = Judge(claim), Clock(seconds)
    evidence = Evidence(judge.digits)
    choices = list(trial_functions((typed or claim).parts))
    lawful = [f for f in choices if meets_hypotheses(claim, f, clock.left(0.3 / len(choices)))]
    is_costly = source is not None and _quota(judge) < _SUM_POINTS
    choices = (lawful or choices)[: _COSTLY_TRIALS if is_costly else None]
    quota = enough or (_MAX_POINTS if source else _quota(judge))
    for index, functions in enumerate(choices):
        share = clock.left(1 / (len(choices) - index) ** 0.5)
        goal = evidence.agreed - (-quota // len(choices))
        # Where each function gets a point or two, they must not all get the same ones.
        start = index % _STARTS if quota < _STARTS * len(choices) else 0
        own = source or partial(_usual, start)
        scan = partial(_scan, claim, typed, own, functions, evidence, goal, share)
        evidence.is_complete &= bool(tried(share, scan))
        if evidence.counterexample:
            break
    evidence.is_cut_short = not evidence.is_complete
    evidence.is_thin = evidence.is_cut_short and evidence.agreed < 3 * len(choices)
    if evidence.counterexample and not lawful:
        evidence.doubt, evidence.counterexample = (evidence.counterexample[0], _POINTWISE), None
    return evidence


def _usual(start: int, judge: Judge) -> Iterable[Point]:
    found = points(judge.claim, mild=judge.has_calculus)
    return chain(found, list(islice(found, start)))


def around(*guides: sp.Basic, cases: Sequence[Point] = (), is_proved: bool = False) -> Source:
    """Return the source of the points at which the claim or a guide may change its nature.

    `cases` give some symbols in terms of the others. The last ones are tried first.
    """

    def source(judge: Judge) -> Iterable[Point]:
        claimed = filter(judge.is_claimed, points(judge.claim, mild=True))
        base = judge.first_point = next(claimed, {})
        yield from at_values(base, [*cases[::-1][:_MAX_CASES], *centres(judge.claim.parts)])
        for start in one_per_branch(judge.claim, base, claimed):
            yield from special_points(judge.claim, guides, start, is_proved)
        if not (judge.has_calculus or judge.claim.is_typed):
            yield from remote_points(base)

    return source


def closely(judge: Judge) -> Iterable[Point]:
    """Give points at which the judge must resolve the finest detail of a claim, if it has any."""
    judge.is_exacting = True
    for point in islice(filter(judge.is_claimed, points(judge.claim, mild=True)), 3):
        if max(judge.finest(relation, point) for relation in judge.claim.relations) <= COARSE_BITS:
            return
        judge.first_point = point
        yield point


def _quota(judge: Judge) -> int:
    parts = judge.claim.parts
    if not judge.has_calculus:
        return _MAX_POINTS
    if not parts.has(sp.Integral, sp.Limit, sp.oo, -sp.oo):
        return _SUM_POINTS
    return _SLOPE_POINTS if parts.has(Slope) else _CALCULUS_POINTS


def meets_hypotheses(claim: Claim, functions: Point, seconds: float) -> bool:
    """Say whether trial functions meet the conditions on them everywhere, not just at one point."""
    laws, region = hypotheses(claim.condition)
    if not laws:
        return True
    law = Claim(clauses_of(sp.And(*laws)), region).substitute(functions)
    found = search(law, seconds, _HYPOTHESIS_POINTS)
    return bool(found.agreed) and not found.counterexample


def _scan(
    claim: Claim,
    typed: Claim | None,
    source: Source,
    functions: Point,
    evidence: Evidence,
    goal: int,
    seconds: float,
) -> bool:
    judge, clock = Judge(claim.substitute(functions)), Clock(seconds)
    for point in source(judge):
        limit = max(clock.left(0.5), 0.3) if judge.has_calculus else seconds / 5
        finding = tried(limit if point else clock.left(0.9), partial(judge.at, point))
        finding = finding or Finding(Status.UNKNOWN)
        evidence.is_blurred |= judge.is_blurred
        if finding.status is Status.FAILS and any(value.is_Float for value in point.values()):
            point = {s: sp.Float(v, 10) if v.is_Float else v for s, v in point.items()}
            finding = Finding(Status.DISPUTED, f"the claim seems to fail: {finding.detail}")
        if finding.status is Status.FAILS and typed:
            finding = as_typed(typed, functions | point, finding, min(clock.left(0.5), 2))
        is_one_sided = finding.status is Status.UNDEFINED and finding.detail and not functions
        if is_one_sided and tried(limit, partial(judge.is_in_a_hole, point)):
            finding = finding._replace(status=Status.LOPSIDED)
        evidence.visible |= judge.visible
        found = (functions | point, finding.detail)
        if finding.status is Status.FAILS:
            evidence.counterexample = found
            break
        if finding.status is Status.DISPUTED:
            evidence.doubt = found
            break
        if finding.status is Status.LOPSIDED and not evidence.lopsided:
            evidence.lopsided = found
        evidence.agreed += finding.status is Status.HOLDS
        evidence.not_real += finding.status is Status.NOT_REAL
        evidence.undefined += finding.status is Status.UNDEFINED
        evidence.unknown += finding.status is Status.UNKNOWN
        if evidence.agreed >= goal:
            break
    evidence.is_blurred |= judge.is_blurred
    return True


def as_typed(typed: Claim, point: Point, failure: Finding, seconds: float) -> Finding:
    """Return what becomes of a failure of the rewritten claim, once the typed one is evaluated."""
    clause = dataclasses.replace(typed, clauses=(typed.clauses[failure.clause],))
    own = finding_at(clause, point, seconds)
    if own.status is not Status.HOLDS:
        return failure if own.status in (Status.FAILS, Status.UNKNOWN) else own
    # Without the cancellation of equal terms, a tiny gap is within the rounding error.
    a, b = own.gap, failure.gap
    is_within = a and (abs(a.mid - b.mid) <= 4 * (a.radius + b.radius) if b else a.radius)
    return failure if is_within else Finding(Status.DISPUTED, DIFFER)


def finding_at(claim: Claim, point: Point, seconds: float) -> Finding:
    """Return what one point, which may give arbitrary functions too, says of a claim."""
    numbers = {s: point.get(s, ordinary_value(s)) for s in claim.symbols}
    finding = tried(seconds, lambda: Judge(claim.substitute(functions_of(point))).at(numbers))
    return finding or Finding(Status.UNKNOWN)
