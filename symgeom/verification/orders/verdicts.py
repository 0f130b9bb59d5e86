"""Claims with O, o and ~: read as comparisons of sizes, and decided by series and by values."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.statistics import Asymptotic, Tends
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims.claim import (
    Claim,
    Relation,
    equation,
    hypotheses,
    typed_claim,
    working_symbols,
)
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import bind, difference, held, quotient, rebuild, replace
from symgeom.verification.evidence.findings import Judge, Status
from symgeom.verification.evidence.points import Point, allows, at, points
from symgeom.verification.evidence.trial_functions import trial_functions
from symgeom.verification.matrices.verdicts import judge_claim
from symgeom.verification.orders.comparisons import Approach, Comparison
from symgeom.verification.orders.expansions import Case, by_series
from symgeom.verification.orders.ratios import by_values
from symgeom.verification.prover.functions import ALLOWED, ARBITRARY
from symgeom.verification.prover.regions import Region

_POINTS_IN_A_CASE, _POINTS_WITHOUT_SERIES = 3, 14
_IN_PROBABILITY = {"O_p", "o_p", "O_P", "o_P"}


class BigO(sp.Function):
    """A function whose ratio to the argument stays bounded."""


class LittleO(sp.Function):
    """A function whose ratio to the argument tends to 0."""


_TERMS = {"O": BigO, "𝒪": BigO, "o": LittleO}


def with_orders(side: Any, undeclared: Collection[str]) -> Any:
    """Give O and o their meaning, and write f ~ h as f = h + o(h)."""

    def step(node: Any, args: list[Any]) -> Any:
        if isinstance(node, Asymptotic):
            return held(sp.Eq, args[0], held(sp.Add, args[1], LittleO(args[1])))
        if not (isinstance(node, AppliedUndef) and node.name in undeclared):
            return None
        if node.name in _IN_PROBABILITY:
            raise InputError(f"{node.name}(...) cannot be checked. State the order of a moment.")
        return _TERMS[node.name](*args) if node.name in _TERMS and len(args) == 1 else None

    return rebuild(side, step) if side.has(Asymptotic, AppliedUndef) else side


def judge_with_limits(claim: Claim, clock: Clock) -> Verdict:
    """Return the verdict on a typed claim, whose condition may say where a variable tends."""
    limits, rest = sp.sift(claim.conditions, _is_limit, binary=True)
    claim = claim.where(*rest)
    if not claim.parts.has(BigO, LittleO):
        return judge_claim(claim, clock)
    limits = [t for t in limits if t.args[0] in claim.parts.free_symbols] or limits
    if len(limits) != 1 or not limits[0].args[0].is_Symbol:
        raise InputError(
            "O, o and ~ need one variable and the point that it tends to. "
            'Add assuming="x -> 0" or assuming="x -> oo".'
        )
    if claim.condition.has(BigO, LittleO):
        return Verdict("undecided", "an assumption with O or o cannot be used")
    if any(len(clause) > 1 for clause in claim.clauses) or not claim.is_equation:
        return Verdict("undecided", "O and o are checked in equations only")
    return _weakest(_judge(r, claim.condition, limits[0], clock) for r in claim.relations)


def _is_limit(condition: Any) -> bool:
    return isinstance(condition, Tends)


def _judge(relation: Relation, condition: Any, limit: Tends, clock: Clock) -> Verdict:
    claim = equation(*relation[:2], condition)
    if not claim.parts.has(BigO, LittleO):
        return judge_claim(typed_claim(relation.lhs, "==", relation.rhs, condition), clock)
    parts = bind(claim.parts)
    x = limit.args[0]
    if any(power.base == -1 and power.exp.has(x) for power in parts.atoms(sp.Pow)):
        parts = sp.Tuple(*parts[:2], condition & sp.Contains(x, sp.S.Integers))
    changes = working_symbols(claim.with_parts(parts))
    lhs, rhs, condition, limit = replace(sp.Tuple(*parts, limit), changes)
    if (comparisons := _comparisons(lhs, rhs)) is None:
        return Verdict("undecided", "the O and o terms cannot be isolated. Write f = h + O(g)")
    names = {new: old for old, new in changes.items()}
    sides = _approaches(*limit.args)
    return _weakest(_weigh(c, sides, evaluated(condition), names, clock) for c in comparisons)


def _weakest(verdicts: Iterable[Verdict]) -> Verdict:
    ranks = ("refuted", "undecided", "supported", "proved")
    return min(verdicts, key=lambda verdict: ranks.index(verdict.verdict))


def _approaches(x: sp.Symbol, point: sp.Expr, side: int) -> list[Approach]:
    if point.has(x) or not (point.is_infinite or evaluated(point).is_real is not False):
        raise InputError(f"{x.name} cannot tend to {point}. Give a real point, oo or -oo.")
    if x.is_integer and not point.is_infinite:
        raise InputError(f"{x.name} is a whole number, so it can only tend to oo or -oo.")
    sides = [-sp.sign(point)] if point.is_infinite else [side] if side else [1, -1]
    return [Approach(x, evaluated(point), int(s)) for s in sides]


def _comparisons(lhs: sp.Expr, rhs: sp.Expr) -> list[Comparison] | None:
    """Whatever the terms on the left stand for, some choice of those on the right must match it."""
    if not rhs.has(BigO, LittleO):
        lhs, rhs = rhs, lhs
    positives = []
    while _linear_parts(rhs) is None and not lhs.has(BigO, LittleO):
        if (inner := _undone(lhs, rhs)) is None:
            return None
        lhs, rhs, positive = inner
        positives.append(positive)
    if (left := _linear_parts(lhs)) is None or (right := _linear_parts(rhs)) is None:
        return None
    bounds = [(size, kind is LittleO) for size, kind in right[1]]
    found = [Comparison(difference(left[0], right[0]), bounds, tuple(positives))]
    for size, kind in left[1]:
        found.append(Comparison(size, [(b, is_small and kind is BigO) for b, is_small in bounds]))
    return found


def _linear_parts(side: sp.Expr) -> tuple[sp.Expr, list[tuple[sp.Expr, type]]] | None:
    """Split a side into its known part, and the size and kind of each unknown one."""
    if not side.has(BigO, LittleO):
        return side, []
    if isinstance(side, BigO | LittleO):
        return None if side.args[0].has(BigO, LittleO) else (sp.S.Zero, [(*side.args, side.func)])
    parts = [part for arg in side.args if (part := _linear_parts(arg))]
    if not (side.is_Add or side.is_Mul) or len(parts) < len(side.args):
        return None
    known, terms = parts[0]
    for other, more in parts[1:]:
        if side.is_Mul:
            products = [
                (held(sp.Mul, a, b), BigO if first is second is BigO else LittleO)
                for a, first in terms
                for b, second in more
            ]
            terms = [(held(sp.Mul, size, other), kind) for size, kind in terms if other != 0]
            more = [(held(sp.Mul, known, size), kind) for size, kind in more if known != 0]
            more += products
        known, terms = held(side.func, known, other), terms + more
    return known, terms


def _undone(lhs: sp.Expr, rhs: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Move the outermost operation on an unknown term to the other side.

    Return the new sides, and what must be positive for them to say the same.
    """
    unknown, known = sp.sift(rhs.args, lambda arg: arg.has(BigO, LittleO), binary=True)
    if len(unknown) > 1:
        return None
    (inner,), one = unknown, sp.S.One
    if rhs.is_Add:
        return difference(lhs, held(sp.Add, *known)), inner, one
    if rhs.is_Mul:
        factor = held(sp.Mul, *known)
        return quotient(lhs, factor), inner, held(sp.Mul, factor, factor)
    if isinstance(rhs, sp.log):
        return held(sp.exp, lhs), inner, one
    if isinstance(rhs, sp.exp | sp.Pow) and inner == rhs.exp:
        return held(sp.log, lhs), held(sp.Mul, inner, held(sp.log, rhs.base)), lhs
    if rhs.is_Pow and rhs.exp == -1:
        return held(sp.Pow, lhs, -one), inner, held(sp.Mul, lhs, lhs)
    return None


def _weigh(
    comparison: Comparison, sides: list[Approach], condition: Any, names: Point, clock: Clock
) -> Verdict:
    """Set what the series say in each case against the values of the claim as typed."""
    agreed: list[Approach] = []
    is_exact, doubts = True, []
    for approach in (side for side in sides if side.is_allowed):
        series = partial(by_series, comparison, approach, condition)
        for case in tried(clock.left(0.45), series) or [Case(Status.UNKNOWN, {}, Region())]:
            is_decided = case.status in (Status.HOLDS, Status.FAILS)
            is_exact &= case.status is not Status.UNKNOWN
            for point in _points(comparison, approach, condition, case):
                values = partial(by_values, comparison, approach, condition, point, is_decided)
                status, detail = tried(clock.left(0.3), values) or (Status.UNKNOWN, "")
                shown = {names.get(key, key): value for key, value in point.items()}
                is_sure = case.status is not Status.HOLDS and not hypotheses(condition)[0]
                if status is Status.FAILS and is_sure:
                    return Verdict("refuted", f"as {approach} {detail}", shown)
                if status is Status.HOLDS:
                    agreed.append(approach)
                    is_exact &= is_decided
                elif status is Status.FAILS or (status is Status.UNKNOWN and not is_decided):
                    trend = detail or "the values could not be computed"
                    doubts.append(f"as {approach} {at(shown)}{trend}, and no series settles it")
            if case.status is Status.FAILS:
                doubts.append(f"as {approach} the series break the claim, but no values confirm it")
    if doubts or not agreed:
        return Verdict("undecided", next(iter(doubts), "the sides could not be computed"))
    first = agreed[0]
    where = first._replace(side=0) if len(set(agreed)) > 1 else first
    if not is_exact:
        return Verdict("supported", f"the values settle as {where}; no exact argument was found")
    return Verdict("proved", f"the series as {where}; checked by the values on the way")


def _points(
    comparison: Comparison, approach: Approach, condition: Any, case: Case
) -> Iterator[Point]:
    """Yield values in one case for the parameters, and for the arbitrary functions."""
    parts = sp.Tuple(*comparison.parts, approach.point, condition)
    values = {s: case.values.get(s, s) for s in sp.ordered(parts.free_symbols - {approach.x})}
    fixed = [c for c in sp.And.make_args(condition) if not c.has(approach.x, AppliedUndef)]
    ops = {signs: op for op, signs in ALLOWED.items()}
    own = [
        sp.Rel(gap, 0, ops[signs])
        for gap, signs in case.region.constraints
        if not gap.has(*ARBITRARY)
    ]
    inside = sp.And(sp.And(*fixed).subs(case.values), *own)
    region = equation(sp.Tuple(*values.values()), sp.S.Zero, inside)
    judge = Judge(region)
    drawn = filter(judge.is_claimed, points(region, mild=True))
    found = ({s: value.xreplace(point) for s, value in values.items()} for point in drawn)
    allowed = (point for point in found if all(allows(*pair) for pair in point.items()))
    is_open = case.status is Status.UNKNOWN
    chosen = list(islice(allowed, _POINTS_WITHOUT_SERIES if is_open else _POINTS_IN_A_CASE))
    for functions in islice(trial_functions(parts), 2 if case.status is Status.HOLDS else None):
        yield from (functions | point for point in chosen[: 2 if functions else None])
