"""Two independent routes to whether one formula is of the order of another, near a point."""

from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import sympy as sp

from symgeom.algebra.stand_ins import between
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.vocabulary import digits
from symgeom.errors import InputError
from symgeom.precise.ball_arithmetic import Imprecise, Undefined
from symgeom.series.expand import Bounded, expand, to_depth
from symgeom.series.monomials import growth
from symgeom.series.series import NotPositive, TooShallow
from symgeom.series.signs import Undecided, decided_sign, linear_roots, undecided_factor
from symgeom.verification.claims.claim import Claim, Relation, equation
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, held
from symgeom.verification.evidence.evaluator import Evaluator
from symgeom.verification.evidence.findings import Status
from symgeom.verification.evidence.points import Point
from symgeom.verification.matrices.verdicts import judge_claim
from symgeom.verification.prover.cases import regions_of
from symgeom.verification.prover.identities import vanishes
from symgeom.verification.scalars.closed_forms import close

_DEPTHS = (2, 4, 7, 11, 16)
_MAX_SPLITS, _LARGE = 6, 10**6
# The distances from the point, as powers of ½. A later ladder serves where one is out of reach.
_LADDERS = ((24, 48, 96), (3, 6, 10), (1, 3, 5))
_NEGLIGIBLE = mpmath.mpf(2) ** -200
_WAVES = (sp.sin, sp.cos, sp.floor, sp.ceiling)


def difference(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return a - b, with nothing cancelled."""
    return held(sp.Add, a, held(sp.Mul, sp.S.NegativeOne, b))


class Approach(NamedTuple):
    """`x` tends to `point` from above if `side` is 1, and from below if it is -1."""

    x: sp.Symbol
    point: sp.Expr
    side: int

    def __str__(self) -> str:
        side = "" if self.point.is_infinite else ("", "+", "-")[self.side]
        return f"{self.x.name} → {self.point}{side}"

    def at(self, y: Any) -> sp.Expr:
        """Return x, as a function of a y that tends to +∞."""
        return -self.side * y if self.point.is_infinite else self.point + self.side / y

    @property
    def is_allowed(self) -> bool:
        """Whether the sign that x is known to have lets it come from this side."""
        value = self.at(sp.Dummy(positive=True))
        return not (
            (self.x.is_nonnegative and value.is_negative)
            or (self.x.is_nonpositive and value.is_positive)
        )


class Comparison(NamedTuple):
    """`rest` is O of one of the `bounds`; it must be o of a bound that is paired with True."""

    rest: sp.Expr
    bounds: list[tuple[sp.Expr, bool]]
    positives: tuple[sp.Expr, ...] = ()  # near the point, or else the claim is another one

    @property
    def parts(self) -> sp.Tuple:
        return sp.Tuple(self.rest, *(size for size, _ in self.bounds))

    def with_parts(self, parts: Any) -> "Comparison":
        rest, *sizes = parts
        return Comparison(rest, list(zip(sizes, (flag for _, flag in self.bounds), strict=True)))


class Case(NamedTuple):
    """The outcome where parameters have these `values`, which hold arbitrary positive symbols."""

    values: Point
    status: Status


def by_series(comparison: Comparison, approach: Approach, where: Any, clock: Clock) -> list[Case]:
    """Return cases that cover all values of the parameters, split wherever a sign matters."""
    y, x = sp.Dummy("y", positive=True), approach.x
    n = sp.Dummy("n", positive=True, integer=x.is_integer)
    parts = _closed(evaluated(comparison.parts).subs(x, approach.at(n)), where, x, n, clock)
    conditions = [c.subs(x, approach.at(y)) for c in sp.And.make_args(where)]
    parts = parts.subs(n, y).replace(sp.factorial, lambda z: sp.gamma(z + 1))
    positives = evaluated(sp.Tuple(*comparison.positives)).subs(x, approach.at(y))
    parameters = (parts.free_symbols | sp.Tuple(*conditions).free_symbols) - {y}
    if not all(s.is_real for s in parameters):  # signs do not cover the plane
        return [Case({}, Status.UNKNOWN)]

    def cases(values: Point, splits: int) -> list[Case]:
        there = parts.subs(values, simultaneous=True)
        try:
            if any(_excludes(c.subs(values), y) for c in conditions):
                return [Case(values, Status.NOT_CLAIMED)]
            if any(decided_sign(expand(p, y, 1).lead()[1]) < 1 for p in positives.subs(values)):
                return [Case(values, Status.FAILS)]
            if there.has(sp.nan, sp.zoo):
                return [Case(values, Status.NOT_CLAIMED)]
            return [Case(values, _compare(comparison.with_parts(_without_waves(there, y)), y))]
        except Undecided as question:
            if not (splits and (choices := _split(question.wanted))):
                return [Case(values, Status.UNKNOWN)]
        except NotPositive:
            return [Case(values, Status.NOT_REAL)]
        except (InputError, TooShallow):
            return [Case(values, Status.UNKNOWN)]
        inner = ({s: values.get(s, s).xreplace(c) for s in parameters} for c in choices)
        return [case for narrower in inner for case in cases(narrower, splits - 1)]

    return cases({}, _MAX_SPLITS)


def _closed(parts: sp.Tuple, where: Any, x: sp.Symbol, n: sp.Dummy, clock: Clock) -> sp.Tuple:
    """Replace integrals and sums by closed forms that are proved equal to them for large `n`.

    A proof says nothing at a pole, so a form must have none.
    """
    region, forms = sp.And(*(c for c in sp.And.make_args(where) if not c.has(x))), {}
    for node in parts.atoms(*CALCULUS):
        form = close(equation(node, sp.S.Zero, region), clock.left(0.3)).parts[0]
        is_finite = all(part.where(n - _LARGE).is_regular(form) for part in regions_of(region))
        if is_finite and not form.has(*CALCULUS):
            claim = Claim(((Relation(node, form),),), region, is_typed=True)
            if judge_claim(claim, Clock(clock.left(0.6))).verdict == "proved":
                forms[node] = form
    return parts.xreplace(forms)


def _split(value: sp.Expr) -> list[Point]:
    """Return values of one symbol above, below and at a zero of a factor of `value`."""
    for factor in sp.Mul.make_args(undecided_factor(value)):
        for symbol, root, _ in linear_roots(factor.as_base_exp()[0]):
            d = sp.Dummy("d", positive=True)
            below = between(sp.S.Zero, root, d) if symbol.is_positive else root - d
            return [{symbol: v} for v in (root + d, below, root)]
    return []


def _excludes(condition: Any, y: sp.Dummy) -> bool:
    """Say whether a condition fails for all large y. One that cannot be read excludes nothing."""
    if not isinstance(condition, sp.Rel):
        return condition is sp.false
    lead = tried(1, lambda: expand(condition.lhs - condition.rhs, y, 2).lead()[1])
    try:
        return lead is not None and not condition.func(decided_sign(lead), 0)
    except Undecided:
        if _split(lead):
            raise
    except TypeError:  # an arbitrary function has no sign
        pass
    return False


def _without_waves(parts: sp.Tuple, y: sp.Dummy) -> sp.Tuple:
    """Of a wave that does not settle, keep only that it is bounded."""

    def is_wave(node: Any) -> bool:
        if node.is_Pow:
            return node.base == -1 and node.exp.has(y) and node.exp.is_real
        if not (isinstance(node, _WAVES) and node.has(y)) or node.has(sp.I):
            return False
        return not isinstance(node, sp.sin | sp.cos) or any(
            growth(m) > 0 for m in to_depth(node.args[0], y, _DEPTHS[1]).orders
        )

    def bounded(node: Any) -> sp.Expr:
        trend = node.args[0] if isinstance(node, sp.floor | sp.ceiling) else 0
        return trend + Bounded(y, sp.Dummy())

    return parts.replace(is_wave, bounded)


def _compare(comparison: Comparison, y: sp.Dummy) -> Status:
    for depth in _DEPTHS:
        try:
            rest = to_depth(comparison.rest, y, depth)
            leads = [(to_depth(b, y, depth).lead(), flag) for b, flag in comparison.bounds]
        except TooShallow:
            continue
        allowed = [(m, -int(flag)) for (m, c), flag in leads if decided_sign(c)]
        excess = [m for m in rest.orders if all(growth(m / b) > most for b, most in allowed)]
        if any(m in excess and not vanishes(c) for m, c in rest.terms):
            return Status.FAILS
        if not set(excess) & set(rest.bounds):
            return Status.HOLDS
        if comparison.rest.has(Bounded) and depth > _DEPTHS[1]:
            break
    return Status.UNKNOWN


def by_values(
    comparison: Comparison, approach: Approach, where: Any, point: Point, has_series: bool
) -> tuple[Status, str]:
    """Follow the ratio of the rest to its bound, as typed, at three distances from the point.

    A slow trend, as that of a logarithm, counts only where the series have decided.
    """
    functions = {f: value for f, value in point.items() if isinstance(value, sp.Lambda)}
    rows = tuple((Relation(part, sp.S.Zero),) for part in comparison.parts)
    *sides, where = Claim(rows, where, is_typed=True).substitute(functions).parts
    comparison = comparison.with_parts(sides[::2])
    numbers = {s: value for s, value in point.items() if s not in functions}
    start = int(4 * max(map(digits, sp.Tuple(*sides, where).atoms(sp.Rational))))
    is_wavy = comparison.parts.has(*_WAVES, sp.tan) or approach.x.is_integer
    for ladder in _LADDERS:
        try:
            rungs = [
                [_ratios(comparison, approach, where, numbers, y) for y in _near(bits, is_wavy)]
                for bits in (b + start * (ladder is _LADDERS[0]) for b in ladder)
            ]
        except Undefined:
            return Status.NOT_CLAIMED, ""
        except Imprecise:
            continue
        trends = []
        for k, (_, is_small) in enumerate(comparison.bounds):
            values = [[ratios[k] for ratios in rung] for rung in rungs]
            is_clear = has_series or ladder is _LADDERS[0]
            status = _trend(values, is_small, has_series) if is_clear else Status.UNKNOWN
            shown = ", ".join(mpmath.nstr(max(rung), 3) for rung in values)
            trends.append((status, f"the ratio of the remainder to its order goes {shown}"))
        return max(trends, key=lambda trend: trend[0].value)
    return Status.UNKNOWN, ""


def _near(bits: int, is_wavy: Any) -> list[int]:
    return [2**bits + step for step in ((0, 1, 2, 3) if is_wavy else (0,))]


def _ratios(comparison: Comparison, approach: Approach, where: Any, point: Point, y: int) -> Any:
    """Return |rest|/|bound| for each bound, with as many digits as the cancellation takes."""
    ctx = mpmath.MPContext()
    is_costly = comparison.parts.has(sp.Integral, sp.Limit)
    # A fraction keeps a periodic formula from looking constant.
    place = approach.at(sp.Integer(y) * (1 if approach.x.is_integer else sp.Rational(1013, 1009)))
    for ctx.prec in (110,) if is_costly else (500, 2500, 8000):
        scope = Evaluator(ctx, {s: Evaluator(ctx, {}).value(v) for s, v in point.items()})
        scope.values[approach.x] = scope.value(place)
        try:
            if not scope.holds(where):
                raise Undefined
            rest, *sizes = (scope.ball(scope.value(part)) for part in comparison.parts)
        except Imprecise:
            continue
        if scope.left_reals and not comparison.parts.has(sp.I):
            raise Undefined
        if any(size.radius * 1000 > abs(size.mid) for size in sizes):
            continue
        if rest.radius * 10**8 <= abs(rest.mid):
            return [abs(rest.mid / b.mid) if b.mid else ctx.inf if rest.mid else 0 for b in sizes]
        if all(abs(rest.mid) + rest.radius < _NEGLIGIBLE * abs(size.mid) for size in sizes):
            return [0] * len(sizes)
    raise Imprecise


def _trend(rungs: list[list[Any]], is_small: bool, has_series: bool) -> Status:
    tops = [max(rung) for rung in rungs]
    if not tops[-1] or mpmath.isinf(tops[-1]):
        return Status.FAILS if tops[-1] else Status.HOLDS
    first, last = (mpmath.log(b / a, 2) if a else mpmath.inf for a, b in pairwise(tops))
    is_steady = min(rungs[-1]) > 0.9 * tops[-1]
    least = 0.15 if has_series and is_steady else 4
    if last < -least and (has_series or first < -least):
        return Status.HOLDS
    if last > least and (has_series or first > least):
        return Status.FAILS
    if not (has_series or (is_steady and abs(last) < 1e-5)):
        return Status.UNKNOWN
    return Status.FAILS if is_small else Status.HOLDS
