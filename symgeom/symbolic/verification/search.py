"""Look for a counterexample, and keep count of the points that agree."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import mpmath
import sympy as sp

from symgeom.symbolic.verification.balls import TESTS, Ball, Divergent, Imprecise, Undefined, Value
from symgeom.symbolic.verification.claims import CALCULUS, Claim, Relation
from symgeom.symbolic.verification.clock import tried
from symgeom.symbolic.verification.infinite import Evaluator
from symgeom.symbolic.verification.points import Point, concrete_functions, points
from symgeom.symbolic.vocabulary import digits

_BITS, _CALCULUS_BITS = 320, 110
_MAX_HIDDEN_BITS = 10_000
_DIGITS, _ROUGH_DIGITS = 50, 10
_MAX_POINTS, _MAX_CALCULUS_POINTS = 300, 20


class Status(Enum):
    """What one point says, from the most telling to the least."""

    FAILS = auto()
    LOPSIDED = auto()  # one side is a real number and the other is not
    NOT_REAL = auto()  # neither side is real, and their complex values differ
    UNDEFINED = auto()
    UNKNOWN = auto()
    HOLDS = auto()
    NOT_CLAIMED = auto()


class Finding(NamedTuple):
    status: Status
    detail: str = ""
    gap: Ball | None = None


@dataclass
class Evidence:
    """The outcome of a search. `digits` is the least agreement asked of a point that counts."""

    digits: int
    agreed: int = 0
    undefined: int = 0
    not_real: int = 0
    unknown: int = 0
    counterexample: tuple[Point, str] | None = None
    lopsided: tuple[Point, str] | None = None


def search(claim: Claim, seconds: float, enough: int | None = None) -> Evidence:
    """Try points until one refutes the claim, `enough` agree, or time is up."""
    judge = Judge(claim)
    evidence = Evidence(judge.digits)
    choices = list(concrete_functions(claim))
    quota = enough or (_MAX_CALCULUS_POINTS if judge.has_calculus else _MAX_POINTS)
    for functions in choices:
        share = partial(_scan, claim, functions, evidence, -(-quota // len(choices)))
        tried(seconds / len(choices), partial(share, seconds / len(choices)))
        if evidence.counterexample:
            break
    return evidence


def _scan(claim: Claim, functions: Point, evidence: Evidence, quota: int, seconds: float) -> None:
    judge = Judge(claim.substitute(functions))
    goal, start = evidence.agreed + quota, time.process_time()
    for point in points(judge.claim, mild=judge.has_calculus):
        left = seconds - (time.process_time() - start)
        limit = (
            0.9 * left if not point else max(left / 2, 0.3) if judge.has_calculus else seconds / 5
        )
        finding = tried(limit, partial(judge.at, point)) or Finding(Status.UNKNOWN)
        if finding.status is Status.FAILS:
            evidence.counterexample = (functions | point, finding.detail)
            return
        if finding.status is Status.LOPSIDED and not evidence.lopsided:
            evidence.lopsided = (functions | point, finding.detail)
        evidence.agreed += finding.status is Status.HOLDS
        evidence.not_real += finding.status is Status.NOT_REAL
        evidence.undefined += finding.status is Status.UNDEFINED
        evidence.unknown += finding.status is Status.UNKNOWN
        if evidence.agreed >= goal:
            return


def status_at(claim: Claim, point: Point, seconds: float) -> Status:
    """Return what one point, which may give arbitrary functions too, says of a claim."""
    functions = {f: value for f, value in point.items() if isinstance(value, sp.Lambda)}
    numbers = {s: value for s, value in point.items() if s not in functions}
    finding = tried(seconds, lambda: Judge(claim.substitute(functions)).at(numbers))
    return finding.status if finding else Status.UNKNOWN


class Judge:
    """Decides a claim at single points."""

    def __init__(self, claim: Claim) -> None:
        parts = claim.parts
        self.claim, self.ctx = claim, mpmath.MPContext()
        self.has_calculus = parts.has(*CALCULUS)
        self.is_complex = parts.has(sp.I) or not all(s.is_real for s in claim.symbols)
        self.digits = _ROUGH_DIGITS if self.has_calculus or parts.has(sp.Float) else _DIGITS
        longest = max(map(digits, parts.atoms(sp.Rational)), default=0)
        self.bits = _CALCULUS_BITS if self.has_calculus else _BITS + int(7 * longest)
        self.first_point: Point | None = None

    def at(self, point: Point) -> Finding:
        self.ctx.prec = self.bits
        try:
            scope = self.scope(point, False)
            is_assumed = scope.holds(self.claim.condition) and not scope.left_reals
        except (Imprecise, Undefined):
            is_assumed = False
        if not is_assumed:
            return Finding(Status.NOT_CLAIMED)
        self.first_point = self.first_point or point
        worst = Finding(Status.HOLDS)
        for clause in self.claim.clauses:
            findings = [self.confirmed(relation, point) for relation in clause]
            best = max(findings, key=lambda finding: finding.status.value)
            worst = min(worst, best, key=lambda finding: finding.status.value)
            if worst.status is Status.FAILS:
                break
        return worst

    def scope(self, point: Point, off_kinks: bool) -> Evaluator:
        numbers = Evaluator(self.ctx, {})
        return Evaluator(self.ctx, {s: numbers.value(v) for s, v in point.items()}, off_kinks)

    def confirmed(self, relation: Relation, point: Point) -> Finding:
        """Compare the sides. A failure counts only if a higher precision finds the same gap."""
        bits = self.bits + self.hidden_bits(relation, point)
        first = self.compare(relation, point, bits)
        if first.status is Status.UNKNOWN and not self.has_calculus:
            bits *= 5
            first = self.compare(relation, point, bits)
        if first.status is not Status.FAILS or first.gap is None:
            return first
        second = self.compare(relation, point, bits * 3 // 2)
        a, b = first.gap, second.gap
        is_same = b is not None and abs(a.mid - b.mid) <= 2 * (a.radius + b.radius)
        return second if is_same and second.status is Status.FAILS else Finding(Status.UNKNOWN)

    def hidden_bits(self, relation: Relation, point: Point) -> int:
        """Return the extra precision that shows a term as small as exp(-5000) beside the others.

        It is spent on the first point only, where no term is small by accident of the point.
        """
        if self.has_calculus or point != self.first_point:
            return 0
        self.ctx.prec = self.bits
        scope = self.scope(point, False)
        try:
            terms = [scope.ball(scope.value(t)) for s in relation[:2] for t in sp.Add.make_args(s)]
        except (Imprecise, Undefined):
            return 0
        sizes = [self.ctx.mag(t.mid) for t in terms if abs(t.mid) > t.radius]
        spread = max(sizes, default=0) - min(sizes, default=0)
        return int(spread) if spread < _MAX_HIDDEN_BITS else 0

    def compare(self, relation: Relation, point: Point, bits: int) -> Finding:
        self.ctx.prec = bits
        scopes = [self.scope(point, self.claim.off_kinks) for _ in range(2)]
        values: list[Value] = []
        diverging = []
        for name, scope, side in zip(("left", "right"), scopes, relation[:2], strict=True):
            try:
                values.append(scope.end(side) if side in (sp.oo, -sp.oo) else scope.value(side))
            except Divergent:
                diverging.append(name)
            except Undefined:
                return Finding(Status.UNDEFINED)
            except Imprecise:
                return Finding(Status.UNKNOWN)
        if diverging:
            if not values or any(scope.left_reals for scope in scopes):
                return Finding(Status.UNDEFINED)
            if self.ctx.isinf(scopes[0].ball(values[0]).mid):
                return Finding(Status.UNKNOWN)
            return Finding(Status.LOPSIDED, f"the {diverging[0]} side does not converge")
        unreal = [scope.left_reals and not self.is_complex for scope in scopes]
        scopes[0].values |= scopes[1].values
        finding = self.weigh(relation, point, scopes[0], values)
        if any(unreal) and (finding.status is Status.FAILS or relation.op != "=="):
            if all(unreal) or relation.op != "==":
                return Finding(Status.NOT_REAL if relation.op == "==" else Status.UNDEFINED)
            return Finding(
                Status.LOPSIDED, f"the {'left' if unreal[0] else 'right'} side is not real"
            )
        return finding

    def weigh(self, relation: Relation, point: Point, scope: Evaluator, values: Any) -> Finding:
        lhs, rhs, op, place = relation
        left, right = map(scope.ball, values)
        test, text = TESTS[op], partial(self.ctx.nstr, n=12)
        detail = f"the sides are {text(left.mid)} and {text(right.mid)}"
        detail = f"in entry {place} {detail}" if place else detail
        if self.ctx.isinf(left.mid) or self.ctx.isinf(right.mid):
            return Finding(Status.HOLDS if test(left.mid, right.mid) else Status.FAILS, detail)
        # Exact terms that both sides share cancel in lhs - rhs, and cannot hide a small gap.
        has_floats = lhs.has(sp.Float) or rhs.has(sp.Float)
        try:
            exact_or_ball = scope.subtract(*values) if has_floats else scope.value(lhs - rhs)
        except (Imprecise, Undefined):
            exact_or_ball = scope.subtract(*values)
        gap = scope.ball(exact_or_ball)
        if abs(gap.mid) > 4 * gap.radius or isinstance(exact_or_ball, Fraction):
            if op not in ("==", "!=") and abs(gap.mid.imag) > gap.radius:
                return Finding(Status.UNDEFINED)
            if gap.mid and text(left.mid) == text(right.mid):
                detail += f", which differ by {self.ctx.nstr(abs(gap.mid), 3)}"
            holds = test(abs(gap.mid) if op in ("==", "!=") else gap.mid.real, 0)
            return Finding(Status.HOLDS if holds else Status.FAILS, detail, gap)
        if not test(0, 0):  # a strict claim fails at a tie, but only at an exact one
            is_tie = not (self.has_calculus or has_floats) and (lhs - rhs).xreplace(point) == 0
            return Finding(Status.FAILS if is_tie else Status.UNKNOWN, detail)
        terms = [t for side in (lhs, rhs) for t in sp.Add.make_args(side)]
        scale = max(abs(scope.ball(scope.value(term)).mid) for term in terms)
        scale = 1 if scale <= 4 * gap.radius else scale
        is_close = gap.radius * 10**self.digits <= scale
        return Finding(Status.HOLDS if is_close else Status.UNKNOWN)
