"""Prove a claim, in as many cases as its signs need. The manual lists the rules."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import edges, switches
from symgeom.algebra.timelimit import Clock, tried
from symgeom.convexity.sizes import Unproved
from symgeom.verification.claims.claim import Claim, Relation
from symgeom.verification.claims.typed import CALCULUS, RANGED, Slope, bind, opened, replace
from symgeom.verification.prover.derivatives import NoValue
from symgeom.verification.prover.functions import (
    ALLOWED,
    ARBITRARY,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    differentiated,
    domain,
)
from symgeom.verification.prover.identities import cancels
from symgeom.verification.prover.index_sums import in_sum_normal_form
from symgeom.verification.prover.inequalities import is_above_zero
from symgeom.verification.prover.limits import limit
from symgeom.verification.prover.regions import Change, OpenSign, Region
from symgeom.verification.prover.universals import Universal, applied_at, with_universals
from symgeom.verification.prover.values import Exact

IDENTICAL, RATIONAL = "the sides are identical", "rational algebra"
REDUCED = "the sides reduce to one formula"
#: Arguments that need no check at points: they use no rule of sympy's beyond arithmetic.
ELEMENTARY = {IDENTICAL, REDUCED, RATIONAL}

Clause = tuple[Relation, ...]
Route = tuple[str, Callable[[], bool]]

_MAX_DEPTH, _MAX_CASES = 8, 150
_TERM_SECONDS = 2
_FEW = 5  # whole numbers below this are tried one by one


def prove(claim: Claim, seconds: float, cases: list[Change] | None = None) -> list[str] | None:
    """Return the arguments that together prove a claim as it was typed, or None.

    The special values that were tried are added to `cases`. If the proof fails, the claim may too.
    """
    clock, arguments = Clock(seconds), []
    claim = claim.with_parts([*bind(claim.sides), claim.condition])
    condition = with_universals(claim.condition, claim.sides)
    for clause in dict.fromkeys(tuple(r._replace(place="") for r in c) for c in claim.clauses):
        rule = partial(_prove_clause, clause, condition, clock, [] if cases is None else cases)
        if (found := tried(clock.left(), rule)) is None:
            return None
        arguments += found
    is_identical = all(relation.lhs == relation.rhs for relation in claim.relations)
    steps = [argument for argument in dict.fromkeys(arguments) if argument != REDUCED]
    return steps or [IDENTICAL if is_identical else REDUCED]


def regions_of(condition: Any) -> list[Region]:
    """Return regions that cover the points where a condition holds."""
    found = []
    condition = sp.to_dnf(condition) if condition.has(sp.Or, sp.Not) else condition
    for choice in sp.Or.make_args(condition):
        region = Region()
        tests = [test for test in sp.And.make_args(choice) if isinstance(test, sp.Rel)]
        for test in sorted(tests, key=lambda test: len(test.free_symbols)):
            with suppress(Unproved):  # to leave a condition out only makes the claim stronger
                lhs, rhs = (Exact(region, False).value(side) for side in bind(sp.Tuple(*test.args)))
                region = region.where(lhs - rhs, ALLOWED[test.rel_op])
        found.append(region)
    return found


def _prove_clause(clause: Clause, condition: Any, clock: Clock, cases: list[Change]) -> list[str]:
    sides = sp.Tuple(*(side for relation in clause for side in relation[:2]))
    regions = [_where_defined(clause, region) for region in regions_of(condition)]

    def attempt(is_closing: bool, clock: Clock) -> list[str]:
        proof = _Proof(is_closing, clock, cases)
        for region in regions:
            proof.cover(clause, region, {})
        steps = ["closed forms"] * (sides.has(*CALCULUS) and not proof.has_calculus)
        steps += ["the rules of differentiation"] * sides.has(Slope)
        count = len(proof.arguments)
        return steps + (proof.arguments if count == 1 else [f"exact algebra in {count} cases"])

    # Linearity and Leibniz's rule are much cheaper than a search for closed forms.
    is_formal = sides.has(*RANGED) and (sides.has(Slope, *ARBITRARY) or sides.count(_is_ranged) > 1)
    seconds = clock.left(0.6) if is_formal else 0
    return tried(seconds, partial(attempt, False, Clock(seconds))) or attempt(True, clock)


def _is_ranged(node: Any) -> bool:
    return isinstance(node, sp.Integral | sp.Sum)


def _where_defined(clause: Clause, region: Region) -> Region:
    """Leave out the poles, and for an inequality the points where a part is not real."""
    sides = opened(sp.Tuple(*(side for relation in clause for side in relation[:2])))
    free = sides.free_symbols
    is_real = not sides.has(sp.I) and all(s.is_real for s in free)
    is_ordered = is_real and all(relation.op not in ("==", "!=") for relation in clause)
    for node in unconditional(sides):
        needs = []
        if isinstance(node, sp.Sum | sp.Product) and not node.limits[0].has(sp.oo, -sp.oo):
            needs = [(node.limits[0][2] - node.limits[0][1] + 1, NONNEGATIVE)]
        elif node.is_Pow and node.exp.is_Rational:
            needs = [(node.base, NONZERO)] * bool(node.exp < 0)
            needs += [(node.base, NONNEGATIVE)] * (is_ordered and not node.exp.is_Integer)
        elif isinstance(node, sp.log | sp.atanh | sp.tan | sp.cot) and len(node.args) == 1:
            needs = [(gap, signs if is_ordered else NONZERO) for gap, signs in domain(node)]
        elif isinstance(node, sp.asin | sp.acos | sp.acosh) and is_ordered:
            needs = [(gap, NONNEGATIVE) for gap, _ in domain(node)]
        for gap, signs in needs:
            if gap.free_symbols and gap.free_symbols <= free and not gap.has(*CALCULUS):
                with suppress(Unproved):
                    region = region.where(Exact(region).value(gap), signs)
    return region


def unconditional(node: Any) -> Iterator[Any]:
    """Yield, from the leaves up, the parts that lie in no branch."""
    for arg in () if isinstance(node, sp.Piecewise) else node.args:
        yield from unconditional(arg)
    yield node


class _Proof:
    """Collects one argument for each case."""

    def __init__(self, is_closing: bool, clock: Clock, cases: list[Change]) -> None:
        self.is_closing, self.clock, self.cases = is_closing, clock, cases
        self.arguments: list[str] = []
        self.has_calculus = False

    def cover(
        self, clause: Clause, region: Region, values: Change, is_thin: bool = False, depth: int = 0
    ) -> None:
        """Prove a clause on a region, or raise `Unproved`.

        `values` are the substitutions that led here, and `is_thin` says that a split did so by
        setting an expression to 0.
        """
        if depth > _MAX_DEPTH or len(self.arguments) > _MAX_CASES:
            raise Unproved
        solved = region.without_ties(Universal)
        try:
            if solved is None:
                exact = Exact(region, self.is_closing)
                clause = _mapped(clause, exact.side)
                self.arguments.append(self._argument(clause, region))
                return
            cases = [(change, case, False) for change, case in solved]
        except NoValue:
            if is_thin:  # a pole is no part of a claim, but a hole in its region is a fault
                return
            raise
        except OpenSign as need:
            cases = list(region.cases(need))
        for change, case, is_zero in cases:
            if not change and case == region:
                raise Unproved
            there = {s: value.xreplace(change) for s, value in values.items()} | change
            self.cases += [there] * bool(change)
            changed = _mapped(clause, partial(replace, changes=change))
            self.cover(changed, case, there, is_thin or is_zero, depth + 1)

    def _argument(self, clause: Clause, region: Region) -> str:
        """Return the name of an argument, or raise `OpenSign` for a split that may lead to one."""
        goals = [(_gap(r), r.op) for r in clause]
        gaps = sp.Tuple(*(gap for gap, _ in goals))
        self.has_calculus |= gaps.has(*CALCULUS) or clause[0].lhs.has(*CALCULUS)

        def first(routes: Iterator[Route]) -> str | None:
            return next(
                (name for name, route in routes if tried(self.clock.left(0.7), route)), None
            )

        if name := first(route for goal in goals for route in _quick_routes(*goal, region)):
            return name
        is_equation = [op for _, op in goals] == ["=="]
        bounds = [
            gap for gap, signs in region.constraints if len(signs) == 2 and gap.is_polynomial()
        ]
        bounds += [s for s in sp.ordered(gaps.free_symbols) if s.is_nonnegative]
        bounds = [gap for gap in bounds if gap.free_symbols & gaps.free_symbols]
        early = [*reversed(switches(gaps)), *(gaps if goals[1:] else ())]
        early += [] if is_equation else [gap for gap in bounds if not gap.is_integer]
        _split(early, gaps, region)
        if name := first(route for goal in goals for route in _slow_routes(*goal, region)):
            return name
        if self.is_closing:
            roots = [power for power in sp.ordered(gaps.atoms(sp.Pow)) if not power.exp.is_integer]
            branching = (
                [*edges(gaps, sp.log), *(root.base for root in roots)] if is_equation else []
            )
            whole = [s - 1 for s in sp.ordered(gaps.free_symbols) if s.is_integer and s.is_positive]
            whole += [gap for gap in bounds if gap.is_integer and abs(gap.as_coeff_Add()[0]) < _FEW]
            whole += [gap for gap in gaps if gap.is_integer]
            real = [gap for gap in bounds if not gap.is_integer]
            _split([*branching, *real] if is_equation else whole, gaps, region)
        raise Unproved


def _split(candidates: list[sp.Expr], gaps: sp.Tuple, region: Region) -> None:
    for gap in candidates:
        is_real = not gap.has(sp.I) and all(s.is_real for s in gap.free_symbols)
        if is_real and gap.free_symbols <= gaps.free_symbols and len(region.signs(gap)) > 1:
            raise OpenSign(gap)


def _mapped(clause: Clause, change: Callable[[Any], sp.Expr]) -> Clause:
    return tuple(r._replace(lhs=change(r.lhs), rhs=change(r.rhs)) for r in clause)


def _gap(relation: Relation) -> sp.Expr:
    lhs, rhs = relation[:2]
    if lhs == rhs:
        return sp.S.Zero
    ends = [side if side in (sp.oo, -sp.oo) else sp.S.Zero for side in (lhs, rhs)]
    return sp.sign(ends[0] - ends[1]) if any(ends) else lhs - rhs


def _quick_routes(gap: sp.Expr, op: str, region: Region) -> Iterator[Route]:
    if 0 in ALLOWED[op]:
        yield REDUCED, lambda: gap == 0
        yield RATIONAL, partial(cancels, gap)
    if op == "==":
        yield "rewriting to a normal form", partial(region.vanishes, gap)
    if 0 in ALLOWED[op] and gap.has(sp.Sum, sp.Product):
        bounds = [bound for bound, signs in region.constraints if signs <= NONNEGATIVE]
        yield "the laws of finite sums", lambda: region.vanishes(in_sum_normal_form(gap, bounds))
    if op != "==" or any(signs == ZERO for _, signs in region.constraints):
        yield "the sign of the difference", lambda: region.signs(gap) <= ALLOWED[op]


def _slow_routes(gap: sp.Expr, op: str, region: Region) -> Iterator[Route]:
    if op == "==":
        if gap.has(sp.Integral, sp.Sum):
            yield "equal integrands or summands", partial(_merges, gap, region)
        if gap.has(sp.log):
            yield "exponentiating both sides", partial(_logs_cancel, gap, region)
        yield "equal derivatives and one equal value", partial(_is_constant_zero, gap, region)
        return
    is_strict = 0 not in ALLOWED[op]
    for side in sorted(ALLOWED[op] - ZERO):
        if not is_strict:
            yield "rewriting to a normal form", partial(region.vanishes, gap)
        if gap.has(sp.Integral, sp.Sum):
            yield "the sign of each term", partial(_by_terms, side * gap, region, is_strict)
        if gap.has(sp.Sum) and not is_strict:
            yield "the sign of each pair of terms", partial(_by_pairs, side * gap, region)
        yield (
            "signs of derivatives and factors",
            partial(is_above_zero, side * gap, region, is_strict),
        )


def _logs_cancel(gap: sp.Expr, region: Region) -> bool:
    """Show that Σ cₖ log aₖ + r = 0 from Π aₖ^cₖ = exp(-r), where every term is real."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(sp.expand_mul(gap))]
    logs = [(c, term.args[0]) for c, term in terms if isinstance(term, sp.log)]
    rest = sp.Add(*(c * term for c, term in terms if not isinstance(term, sp.log)))
    if not logs or not region.is_real(rest):
        return False
    scale = sp.ilcm(1, *(c.q for c, _ in logs))
    doubtful = [c * scale for c, a in logs if not region.signs(a) <= NONNEGATIVE]
    # The identity itself makes one remaining argument positive, if it enters to the first power.
    if doubtful not in ([], [1], [-1]):
        return False
    return region.vanishes(sp.Mul(*(a ** (c * scale) for c, a in logs)) - sp.exp(-scale * rest))


def _is_constant_zero(gap: sp.Expr, region: Region) -> bool:
    """Show that `gap` is constant along segments, and 0 at a point or an end of each."""
    for x in sp.ordered(gap.free_symbols):
        line = region.line(x)
        f = gap.xreplace({x: line.x})
        with suppress(Unproved):
            line.inside.require_regular(f, line.x)
            if x.is_real and line.inside.vanishes(differentiated(f, line.x)):
                inner = [c for c in map(sp.Integer, (0, 1, -1)) if line.holds(c)]
                for point, side in [*((c, 1) for c in inner), (line.low, 1), (line.high, -1)]:
                    with suppress(Unproved):
                        value = limit(f, line.x, point, side, line.outer)
                        if line.outer.vanishes(value) or _is_constant_zero(value, line.outer):
                            return True
    return False


def _merged(gap: sp.Expr, region: Region) -> Iterator[tuple[sp.Expr, Region, bool]]:
    """Put integrals or sums over one range under one sign.

    Yield each body, the region with its range, and whether that range is known to run upward. The
    terms outside come first.
    """
    bodies: dict[Any, sp.Expr] = {None: sp.S.Zero}
    names = {True: sp.Dummy(integer=True), False: sp.Dummy(real=True)}
    for term in sp.Add.make_args(sp.expand_mul(gap, deep=False)):
        weight, node = term.as_independent(sp.Integral, sp.Sum, as_Add=False)
        key, body = None, term
        if _is_ranged(node) and len(node.limits) == 1:
            x, low, high = node.limits[0]
            key = (names[isinstance(node, sp.Sum)], low, high)
            body = weight * replace(node.function, {x: key[0]})
        bodies[key] = bodies.get(key, sp.S.Zero) + body
    yield bodies.pop(None), region, True
    for (x, low, high), body in bodies.items():
        is_upward = x.is_integer or high is sp.oo or low is -sp.oo
        is_upward = is_upward or region.signs(high - low) <= NONNEGATIVE
        allowed = NONNEGATIVE if x.is_integer else POSITIVE
        inside = region.between(x, low, high, allowed) if is_upward else region
        yield body, applied_at(inside, x), bool(is_upward)


def _merges(gap: sp.Expr, region: Region) -> bool:
    return all(
        inside.vanishes(body)
        or (body != gap and body.has(sp.Integral, sp.Sum) and _merges(body, inside))
        for body, inside, _ in _merged(gap, region)
    )


def _by_terms(gap: sp.Expr, region: Region, is_strict: bool) -> bool:
    """Show that each body is nonnegative, after adding multiples of assumed equations."""
    ties = [
        tie for tie, signs in region.constraints if signs == ZERO and tie.has(sp.Integral, sp.Sum)
    ]
    for weights in product((0, 1, -1), repeat=min(len(ties), 3)):
        total = gap + sp.Add(*(weight * tie for weight, tie in zip(weights, ties, strict=False)))
        if all(
            is_upward and _has_sign(body, inside, is_strict and not i)
            for i, (body, inside, is_upward) in enumerate(_merged(total, region))
        ):
            return True
    return False


def _by_pairs(gap: sp.Expr, region: Region) -> bool:
    """Write a quadratic in finite sums as one double sum, and give its symmetric body a sign."""
    sums = list(sp.ordered(node for node in gap.atoms(sp.Sum) if not node.function.has(sp.Sum)))
    ((low, high),) = {node.limits[0][1:] for node in sums}
    count, marks = high - low + 1, sp.symbols(f"s:{len(sums)}", cls=sp.Dummy)
    masked = gap.xreplace(dict(zip(sums, marks, strict=True)))
    is_nested = masked.has(sp.Sum) or any(node.limits[1:] for node in sums)
    if is_nested or count.has(sp.oo) or region.signs(count) != POSITIVE:
        return False
    i, j = sp.symbols("i j", cls=sp.Dummy, integer=True)
    body = sp.S.Zero
    for powers, c in sp.Poly(masked, *marks).terms():
        terms = [
            s.function.xreplace({s.variables[0]: i})
            for s, n in zip(sums, powers, strict=True)
            for _ in range(n)
        ]
        if len(terms) > 2:
            return False
        a, b = [*terms, 1 / count, 1 / count][:2]
        body += c * (a * b.xreplace({i: j}) + a.xreplace({i: j}) * b)
    for k in (i, j):
        region = region.between(k, low, high, NONNEGATIVE)
        region = applied_at(region, k)
    return _has_sign(body, region, False)


def _has_sign(body: sp.Expr, region: Region, is_strict: bool) -> bool:
    """Prove an inequality between terms, which has cases of its own."""
    clause = (Relation(body, sp.S.Zero, ">" if is_strict else ">="),)
    if body.has(sp.Integral, sp.Sum):
        return is_above_zero(body, region, is_strict)
    with suppress(Unproved):
        _Proof(False, Clock(_TERM_SECONDS), []).cover(clause, _where_defined(clause, region), {})
        return True
    return False
