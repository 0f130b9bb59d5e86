"""A claim under named laws: what they imply of its symbols, and the values of its means."""

import dataclasses
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.statistics import Distributed, Mean, Moment, Tends
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims.claim import Claim, equation, typed_claim, working_symbols
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, RANGED, Binding, bind, rebuild
from symgeom.verification.evidence.findings import Status
from symgeom.verification.evidence.points import at
from symgeom.verification.evidence.search import finding_at
from symgeom.verification.moments.arbitrary import summed
from symgeom.verification.moments.densities import Law, law_of, parameter_ranges
from symgeom.verification.moments.laws import Value, divergence, mean_under
from symgeom.verification.moments.linearity import Indicator, Linearity
from symgeom.verification.moments.variables import OutOfScope, Variables
from symgeom.verification.scalars.closed_forms import close


def _built(statement: Distributed) -> Distributed:
    return evaluated(bind(statement))


def implied(claim: Claim, variables: Variables) -> tuple[Claim, list[str]]:
    """Add what the laws imply to the condition. The notes say what was read into the claim."""
    sides, given = claim.sides, claim.conditions
    conditions, notes = list(given), []
    for statement in map(_built, variables.laws):
        variable, _, *params = statement.args
        if variables.anywhere_in(sp.Tuple(*params)):
            raise OutOfScope(f"the law of {variable} has a random parameter")
        law, ranges = law_of(statement, sp.Dummy(real=True)), parameter_ranges(statement)
        if ranges is sp.false:
            raise InputError(f"{statement} is not a law. Check the ranges of its parameters.")
        conditions.append(ranges)
        if variable in variables.of(sides):
            conditions.append(_support(variable, law))
        bare = [c for c in given if variable in variables.of(c)]
        facts = Facts(sp.And(ranges, _support(variable, law, margin=sp.S.Half)))
        for c in bare if sides.has(Moment) else ():
            is_bound = isinstance(c, sp.Rel) and c.rel_op not in ("==", "!=")
            slack = int(is_bound and law.is_discrete and "=" in c.rel_op)
            if not (is_bound and facts.sign(c.gts - c.lts + slack) == 1):
                raise OutOfScope(f"{c} does not follow from the law. Write it as E[... | {c}]")
        if law.is_discrete and not sides.has(sp.floor, sp.ceiling):
            for k in _compared(sides, variable, variables) - statement.free_symbols:
                is_open = not (claim.condition.has(k) or k.is_nonnegative or k.is_nonpositive)
                conditions.append(_support(k, law) if is_open else sp.Contains(k, sp.S.Integers))
                if is_open or not k.is_integer:
                    notes.append(f"{k} taken as a whole number{' in the support' * is_open}")
    return claim.where(*conditions), sorted(set(notes))


def _support(x: sp.Expr, law: Law, margin: Any = 0) -> Any:
    if not law.is_discrete:
        return sp.And(x > law.low, x < law.high)
    return sp.And(x >= law.low - margin, x <= law.high + margin, sp.Contains(x, sp.S.Integers))


def _compared(sides: sp.Tuple, variable: Any, variables: Variables) -> set[sp.Symbol]:
    """Return the symbols that an event sets against a variable, as k in P[X = k]."""
    events = {event for node in sides.atoms(Moment) for event in node.atoms(sp.Rel)}
    gaps = [evaluated(event.lhs) - evaluated(event.rhs) for event in events]
    return {
        k
        for gap in gaps
        if not gap.has(Moment) and gap.diff(variable) in (1, -1)
        for k in gap.free_symbols & sides.free_symbols
        if gap.diff(k) in (1, -1) and not variables.is_random(k)
    }


class NamedLaws:
    """Works out each mean that the laws settle. `claim` is the normal form with those put in."""

    def __init__(self, linearity: Linearity, normal: Claim, clock: Clock) -> None:
        self.variables, self.clock = linearity.variables, clock
        self.values: dict[Mean, Value] = {}
        self.bound, self.region = _region(normal, self.variables)
        self.unknown = [a for a in linearity.atoms if self._settled(a) == a or a not in self.values]
        self.claim = summed(normal.with_parts(self._settled(normal.parts)))

    def _settled(self, tree: Any) -> Any:
        def step(node: Any, args: list[Any]) -> Any:
            if not isinstance(node, Mean) or args[1] is not sp.true:
                return None
            own = list(sp.ordered(self.variables.of(args[0])))
            laws = [law for v in own if (law := self.variables.law(v)) is not None]
            may_coincide = any(v.args and v.free_symbols for v in own) and len(own) > 1
            if len(laws) < len(own) or may_coincide or args[0].has(Mean):
                return None
            if node not in self.values and self.variables.are_independent(own):
                laws = list(map(_built, laws))
                self.values[node] = mean_under(
                    evaluated(args[0]), tuple(laws), self.region, self.bound
                )
            return self.values[node].form if node in self.values else None

        return rebuild(tree, step)

    def confirmed(self, verdict: Verdict) -> Verdict:
        """Return the verdict, if each mean exists and quadrature bears out any counterexample."""
        if verdict.counterexample is not None:
            is_sure = all(self._holds_at(v, verdict.counterexample) for v in self.values.values())
            return (
                verdict if is_sure else Verdict("undecided", "the exact and numeric means differ")
            )
        unclosed = (atom for atom, value in self.values.items() if not value.is_closed)
        doubtful = [atom for atom in unclosed if _without_events(atom) != 1]
        for atom in doubtful:
            seconds = min(self.clock.left(0.5), 3)
            point = tried(
                seconds, partial(divergence, self.values[atom], self.region, 0.9 * seconds)
            )
            if point is not None:
                return Verdict("undecided", f"{atom} does not exist {at(point)}".rstrip())
        if not verdict:
            return verdict
        if unbounded := [atom for atom in self.unknown if not self._is_dominated(atom)]:
            return Verdict("undecided", f"{unbounded[0]} was not shown to exist")
        if verdict.verdict == "proved" and not all(map(self._has_closed_form, doubtful)):
            return Verdict("supported", "it holds if its means exist, as they do where tried")
        is_closed = all(value.is_closed for value in self.values.values())
        source = (
            "exact means, checked against the density; then " if is_closed and self.values else ""
        )
        return dataclasses.replace(verdict, method=source + verdict.method)

    def _holds_at(self, value: Value, point: dict[Any, Any]) -> bool:
        if not value.is_closed or not value.direct.free_symbols <= point.keys():
            return True
        claim = typed_claim(bind(value.direct), "==", value.form, sp.true)
        status = finding_at(claim, point, min(self.clock.left(0.3), 2)).status
        return status in (Status.UNKNOWN, Status.HOLDS, Status.NOT_CLAIMED)

    def _has_closed_form(self, atom: Mean) -> bool:
        claim = equation(self.values[atom].form, sp.S.Zero, self.region)
        claim = claim.bound().replace(working_symbols(claim)).evaluated()
        return not close(claim, min(self.clock.left(0.4), 4)).parts.has(*CALCULUS)

    def _is_dominated(self, atom: Mean) -> bool:
        """By Hölder's inequality, a product has a mean if each variable has one of its degree."""
        f = _without_events(atom)
        lawful = [v for v in self.variables.of(f) if self.variables.law(v) is not None]
        if not lawful:
            return True
        if not f.is_polynomial(*self.variables.of(f)) or f.has(Mean):
            return False
        degree = 2 * sp.ceiling(sp.Poly(f, *self.variables.of(f)).total_degree() / 2)
        powers = [Mean(v**degree, sp.true) for v in lawful]
        self._settled(sp.Tuple(*powers))
        return all(self.values[power].is_closed for power in powers)


def _without_events(atom: Mean) -> sp.Expr:
    return sp.Mul(*(f for f in sp.Mul.make_args(atom.args[0]) if not isinstance(f, Indicator)))


def _region(claim: Claim, variables: Variables) -> tuple[set[Any], Any]:
    """Return the bound symbols, and what is known of the parameters wherever a mean stands."""
    binders = [node for node in claim.parts.atoms(*CALCULUS, sp.Subs, Binding) if node.has(Mean)]
    limits = {limit for node in binders if isinstance(node, RANGED) for limit in node.args[1:]}
    others = sp.Tuple(*(node.args[1] for node in binders if not isinstance(node, RANGED)))
    bound = {limit[0] for limit in limits} | others.free_symbols
    parts = [c for c in claim.conditions if not (c.has(Mean, Tends, *bound) or variables.of(c))]
    # A derivative needs the mean all around the point.
    moving = [x for d in claim.parts.atoms(sp.Derivative) if d.has(Mean) for x, _ in d.args[1:]]
    parts = [c for c in parts if isinstance(c, sp.Lt | sp.Gt | sp.Ne) or not c.has(*moving)]
    for x, *ends in limits:
        is_alone = sum(limit[0] == x for limit in limits) == 1 and not others.has(x)
        if is_alone and len(ends) == 2 and x not in claim.parts.free_symbols and not x.is_Dummy:
            low, high = map(evaluated, ends)
            if all(
                isinstance(n, sp.Sum) for n in binders if isinstance(n, RANGED) and x in n.variables
            ):
                parts += [x >= low, x <= high, sp.Contains(x, sp.S.Integers)]
            elif high is sp.oo or (high - low).is_positive:
                parts += [x > low, x < high]
    return bound, evaluated(sp.And(*parts))
