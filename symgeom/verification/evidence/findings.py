"""Decide a claim at single points."""

from contextlib import suppress
from enum import Enum, auto
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import mpmath
import sympy as sp

from symgeom.algebra.vocabulary import digits
from symgeom.precise.ball_arithmetic import TESTS, Ball, Divergent, Imprecise, Undefined, Value
from symgeom.verification.claims.claim import Claim, Relation
from symgeom.verification.claims.rewriting import COUNTING
from symgeom.verification.claims.typed import CALCULUS, Slope, opened, outermost
from symgeom.verification.evidence.evaluator import Evaluator, PointEvaluator
from symgeom.verification.evidence.points import Point

_BITS, _CALCULUS_BITS = 320, 110
_MAX_HIDDEN_BITS, _MAX_CALCULUS_BITS = 12_000, 160
COARSE_BITS = 33  # a detail of this size shows in ten digits
_DIGITS, _ROUGH_DIGITS = 50, 10
_MAX_TIE_DIGITS = 3  # an exact power at a longer number could outlast any time limit
# A function that comes within 2^-(c·|x|^p) of a constant, as (c, p).
_SATURATING = {
    sp.tanh: (3, 1),
    sp.coth: (3, 1),
    sp.zeta: (1, 1),
    sp.erf: (1.5, 2),
    sp.erfc: (1.5, 2),
}


class Status(Enum):
    """The outcome at one point, from the most decisive to the least."""

    FAILS = auto()
    DISPUTED = auto()  # the claim as typed and its rewritten form differ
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
    clause: int = 0


class Judge:
    """Decides a claim at single points.

    `is_blurred` is set if an exact part of the claim is too small for any precision in reach.
    With `is_exacting`, even a claim with calculus gets the precision that its smallest part needs.
    """

    def __init__(self, claim: Claim) -> None:
        parts = claim.parts
        self.claim = claim
        self.has_calculus = parts.has(*CALCULUS, Slope)
        self.is_complex = parts.has(sp.I) or not all(s.is_real for s in claim.symbols)
        self.digits = _ROUGH_DIGITS if self.has_calculus or parts.has(sp.Float) else _DIGITS
        longest = max(map(digits, parts.atoms(sp.Rational)), default=0)
        self.bits = _CALCULUS_BITS if self.has_calculus else _BITS + int(7 * longest)
        self.is_blurred = self.is_exacting = False
        self.visible: set[sp.Expr] = set()  # the terms that stood out from the error at some point
        self.first_point: Point | None = None

    def is_claimed(self, point: Point) -> bool:
        try:
            scope = PointEvaluator(point, self.bits)
            return scope.holds(self.claim.condition) and not scope.left_reals
        except (Imprecise, Undefined):
            return False

    def at(self, point: Point) -> Finding:
        if not self.is_claimed(point):
            return Finding(Status.NOT_CLAIMED)
        self.first_point = point if self.first_point is None else self.first_point
        worst = Finding(Status.NOT_CLAIMED)
        for index, clause in enumerate(self.claim.clauses):
            findings = [self.confirmed(relation, point) for relation in clause]
            best = max(findings, key=lambda finding: finding.status.value)._replace(clause=index)
            worst = min(worst, best, key=lambda finding: finding.status.value)
            if worst.status is Status.FAILS:
                break
        return worst

    def is_in_a_hole(self, point: Point) -> bool:
        """Say whether one side lacks a value beside a point too, as it would not beside a pole."""
        if any(s.is_integer or not value.is_Rational for s, value in point.items()):
            return False
        moved = {s: v + sp.Rational(1, 1009 + 10 * i) for i, (s, v) in enumerate(point.items())}
        finding = self.at(moved)
        return bool(point and finding.status is Status.UNDEFINED and finding.detail)

    def confirmed(self, relation: Relation, point: Point) -> Finding:
        """Compare the sides. A failure counts only if a higher precision finds the same gap."""
        hidden, was_blurred = self.hidden_bits(relation, point), self.is_blurred
        is_in_reach = hidden <= (_MAX_CALCULUS_BITS if self.has_calculus else _MAX_HIDDEN_BITS)
        bits = self.bits + is_in_reach * hidden * (3 if self.has_calculus else 1)
        self.is_blurred |= hidden > _BITS  # in case time runs out
        first = self.compare(relation, point, bits)
        self.is_blurred = was_blurred or (hidden > _BITS and first.status is Status.FAILS)
        if hidden and first.gap and 0 < first.gap.radius >= abs(first.gap.mid) / 4:
            is_coarse = self.has_calculus and mpmath.mag(first.gap.radius) > -hidden - 8
            self.is_blurred |= is_coarse or not is_in_reach
        if first.status is Status.UNKNOWN and not self.has_calculus:
            bits *= 5
            first = self.compare(relation, point, bits)
        if first.status is not Status.FAILS or first.gap is None:
            return first
        second = self.compare(
            relation, point, bits + min(bits // 2, 64 if self.has_calculus else _BITS)
        )
        a, b = first.gap, second.gap
        is_same = b is not None and abs(a.mid - b.mid) <= 2 * (a.radius + b.radius)
        return second if is_same and second.status is Status.FAILS else Finding(Status.UNKNOWN)

    def hidden_bits(self, relation: Relation, point: Point) -> int:
        """Return the extra precision that shows a term as small as exp(-5000) beside the others.

        It is spent on the first point only, where no term is small by accident of the point.
        """
        is_due = self.is_exacting or not (self.has_calculus or self.claim.is_typed)
        return (
            int(min(self.finest(relation, point), 10**9))
            if is_due and point == self.first_point
            else 0
        )

    def finest(self, relation: Relation, point: Point) -> Any:
        """Estimate how many bits the smallest detail lies below the largest, from the parts."""
        sides = opened(sp.Tuple(*relation[:2]))
        inner = {
            s: sp.Integer(2) if s.is_integer else sp.Rational(2, 3) for s in sides.atoms(sp.Symbol)
        }
        scope = PointEvaluator(inner | point, _CALCULUS_BITS)
        for part in outermost(sides, lambda e: isinstance(e, sp.Expr) and not e.has(*CALCULUS)):
            with suppress(Imprecise, Undefined):
                scope.value(part)
        balls = {node: scope.ball(value) for node, value in scope.values.items()}
        sizes = [0, *(mpmath.mag(mid) for mid, radius in balls.values() if abs(mid) > radius)]
        found = [max(sizes) - min(sizes)]
        for node in balls:
            if node.is_Rational and pow(10, node.q.bit_length(), node.q) == 0:  # a decimal
                found.append(3.4 * digits(node))
            elif node.is_Function and (argument := balls.get(node.args[0])) and argument.mid:
                rate, power = _SATURATING.get(node.func, (0, 1))
                found.append(rate * abs(argument.mid) ** power)
                if abs(argument.mid) > argument.radius:  # as in 1 - cos(t), of the size of t²
                    found.append(-2 * mpmath.mag(argument.mid))
        return max(found)

    def compare(self, relation: Relation, point: Point, bits: int) -> Finding:
        scopes = [PointEvaluator(point, bits) for _ in range(2)]
        values: list[Value] = []
        diverging, undefined = [], []
        for name, scope, side in zip(("left", "right"), scopes, relation[:2], strict=True):
            try:
                values.append(scope.end(side) if side in (sp.oo, -sp.oo) else scope.value(side))
            except Divergent:
                diverging.append(name)
            except Undefined:
                undefined.append(name)
            except Imprecise:
                return Finding(Status.UNDEFINED if undefined else Status.UNKNOWN)
        if undefined:
            is_alone = bool(values) and not any(scope.left_reals for scope in scopes)
            return Finding(Status.UNDEFINED, f"the {undefined[0]} side has no value" * is_alone)
        if diverging:
            if not values or any(scope.left_reals for scope in scopes):
                return Finding(Status.UNDEFINED)
            if mpmath.isinf(scopes[0].ball(values[0]).mid):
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
        test, text = TESTS[op], partial(mpmath.nstr, n=12)
        detail = f"the sides are {text(left.mid)} and {text(right.mid)}"
        detail = f"in entry {place} {detail}" if place else detail
        if mpmath.isinf(left.mid) or mpmath.isinf(right.mid):
            return Finding(Status.HOLDS if test(left.mid, right.mid) else Status.FAILS, detail)
        # Exact terms that both sides share cancel in lhs - rhs, and cannot hide a small gap.
        has_floats = lhs.has(sp.Float) or rhs.has(sp.Float)
        try:
            is_apart = has_floats or self.claim.is_typed or Ball not in map(type, values)
            exact_or_ball = scope.subtract(*values) if is_apart else scope.value(lhs - rhs)
        except (Imprecise, Undefined):
            exact_or_ball = scope.subtract(*values)
        gap = scope.ball(exact_or_ball)
        terms = {t: scope.ball(scope.value(t)).mid for s in (lhs, rhs) for t in sp.Add.make_args(s)}
        self.visible |= {term for term, mid in terms.items() if abs(mid) > 100 * gap.radius}
        if abs(gap.mid) > 4 * gap.radius or isinstance(exact_or_ball, Fraction):
            if op not in ("==", "!=") and abs(gap.mid.imag) > gap.radius:
                return Finding(Status.UNDEFINED)
            if gap.mid and text(left.mid) == text(right.mid):
                detail += f", which differ by {mpmath.nstr(abs(gap.mid), 3)}"
            holds = test(abs(gap.mid) if op in ("==", "!=") else gap.mid.real, 0)
            return Finding(Status.HOLDS if holds else Status.FAILS, detail, gap)
        if not test(0, 0):  # a strict claim fails at a tie, but only at an exact one
            is_short = all(digits(n) <= _MAX_TIE_DIGITS for v in point.values() for n in v.atoms())
            is_safe = is_short or not any(map(_grows_fast, (lhs, rhs)))
            is_exact = not (self.has_calculus or has_floats or self.claim.is_typed)
            is_tie = is_exact and is_safe and (lhs - rhs).xreplace(point) == 0
            return Finding(Status.FAILS if is_tie else Status.UNKNOWN, detail)
        scale = max(map(abs, terms.values()))
        scale = 1 if scale <= 4 * gap.radius else scale
        is_close = gap.radius * 10**self.digits <= scale
        return Finding(Status.HOLDS if is_close else Status.UNKNOWN, gap=gap)


def _grows_fast(side: sp.Expr) -> bool:
    """Say whether an exact value of `side` may have vastly more digits than its arguments."""
    has_power = any(not power.exp.is_number for power in side.atoms(sp.Pow))
    return (
        has_power
        or side.has(*COUNTING, sp.binomial)
        or any(e.has(sp.log) for e in side.atoms(sp.exp))
    )
