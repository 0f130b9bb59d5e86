"""Prove a claim whose means are unknown, or refute it on a finite law."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import Any

import sympy as sp

from symgeom.algebra.statistics import Mean, Moment, Tends
from symgeom.algebra.sums import sum_normal_form
from symgeom.algebra.timelimit import Clock, tried
from symgeom.algebra.verdict import Verdict
from symgeom.verification.claims.claim import Claim, typed_claim, working_symbols
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import RANGED, Binding, bind, replace
from symgeom.verification.matrices.verdicts import judge_claim
from symgeom.verification.moments.bounds import outer_means, sufficient
from symgeom.verification.moments.linearity import Linearity
from symgeom.verification.moments.outcomes import FiniteLaw, indices_of, on_outcomes, sized
from symgeom.verification.moments.variables import OutOfScope, Variables, is_generic
from symgeom.verification.orders.verdicts import BigO, LittleO

_PROOF_SECONDS, _SEARCH_SECONDS, _SCRUTINY_SECONDS = 3, 1, 5
_CHECK_POINTS, _SEARCH_POINTS = 4, 120
# The weights of the outcomes. The laws with a rare outcome break bounds on tails and high moments.
_TWO, _THREE, _FIVE, _ANY_ODDS = (1, 2), (3, 2, 1), (20, 15, 12, 10, 3), ()
_RARE, _VERY_RARE = (1, 10**4 - 1), (1, 10**12 - 1)
# Each pair is a length of the arrays, and weights.
_CHECKS = ((3, _THREE), (3, _TWO), (2, _TWO))
_SEARCHES = [(2, _TWO), (3, _TWO), (2, _THREE), (1, _THREE)]
_SEARCHES += [(2, _RARE), (2, _VERY_RARE), (2, _FIVE)]
# Nothing says that an unknown mean is smooth in a parameter.
_ANALYSIS = (sp.Integral, sp.Limit, sp.Derivative, sp.Subs, Binding)


def by_rules_of_means(
    judge: Callable[[Claim, Clock], Verdict], normal: Claim, variables: Variables, clock: Clock
) -> Verdict | None:
    """Return a proof of a claim in normal form that holds whatever its means are, or None."""
    claim = _with_assumed_means(normal, variables)
    moving = {limit.args[0] for limit in claim.condition.atoms(Tends)}
    if any(node.has(Mean) for node in claim.parts.atoms(*_ANALYSIS)) or any(
        atom.has(*moving) for atom in claim.parts.atoms(Mean)
    ):
        return None

    def decide(stronger: Claim, seconds: float) -> Verdict:
        return judge(summed(_masked(stronger)), Clock(0.9 * seconds))

    for name, stronger in sufficient(claim, variables):
        seconds = min(clock.left(0.3), _PROOF_SECONDS)
        verdict = tried(seconds, partial(decide, stronger, seconds))
        if verdict is not None and verdict.verdict == "proved":
            return Verdict("proved", name)
    return None


def _with_assumed_means(claim: Claim, variables: Variables) -> Claim:
    """Solve each assumed equation for one mean. One on X_i holds for every entry."""
    places = {index for v in variables.anywhere_in(claim.sides) for index in v.args}
    bound = {limit[0] for node in claim.parts.atoms(*RANGED) for limit in node.args[1:]}
    solved: dict[Mean, sp.Expr] = {}
    kept = []
    for part in sorted(claim.conditions, key=_degree):
        generic = indices_of(part, variables) if part.has(Mean) else []
        if len(generic) > 1 or (generic and not all(map(is_generic, variables.anywhere_in(part)))):
            raise OutOfScope("an assumption on an array must hold one index, as E[X_i] = m does")
        if part.has(Mean) and bound & part.free_symbols - set(generic):
            continue  # it speaks of one value, and not of the index that has the same name
        for case in (
            [replace(part, {generic[0]: i}) for i in sp.ordered(places)] if generic else [part]
        ):
            if found := _solution(replace(case, solved)):
                solved = {atom: value.xreplace(found) for atom, value in solved.items()} | found
            elif not generic:
                kept.append(case)
    return claim.where(*kept).replace(solved)


def _degree(tree: sp.Basic) -> tuple[Any, ...]:
    return sp.count_ops([atom.args[0] for atom in tree.atoms(Mean)]), sp.default_sort_key(tree)


def _solution(condition: Any) -> dict[Mean, sp.Expr]:
    if isinstance(condition, sp.Eq) and not condition.has(sp.Sum):
        gap, mark = evaluated(condition.lhs) - evaluated(condition.rhs), sp.Dummy(real=True)
        for atom in sorted(outer_means(gap), key=_degree, reverse=True):
            marked = gap.xreplace({atom: mark})
            if (slope := marked.diff(mark)).is_Rational and slope:
                return {atom: sp.expand(mark - marked / slope)}
    return {}


def _masked(claim: Claim) -> Claim:
    """Write each mean as a symbol, or as an arbitrary function of the indices that it holds."""
    indices = {i for node in claim.parts.atoms(sp.Sum, sp.Product) for i in node.variables}
    masks: dict[Mean, sp.Expr] = {}
    names: dict[Any, str] = {}
    for atom in outer_means(claim.parts):
        orders = {
            atom.xreplace({i: sp.Symbol(f"#{k}") for k, i in enumerate(order)}): order
            for order in permutations(atom.free_symbols & indices)
        }
        template = min(orders, key=sp.default_sort_key)
        own = orders[template]
        name = names.setdefault(template, f"#mean{len(names)}")
        masks[atom] = sp.Function(name, real=True)(*own) if own else sp.Symbol(name, real=True)
    return claim.replace(masks)


def summed(claim: Claim) -> Claim:
    """Work out the sums over entries, in which coinciding indices have left Kronecker deltas."""
    if not claim.parts.has(sp.KroneckerDelta, sp.Sum) or claim.parts.has(*_ANALYSIS, sp.oo):
        return claim
    bound = {i for node in claim.parts.atoms(sp.Sum, sp.Product) for i in node.variables}
    apart = (c for c in claim.conditions if isinstance(c, sp.Ne))
    zeros = {sp.KroneckerDelta(*c.args): sp.S.Zero for c in apart if not c.has(*bound)}
    claim = claim.replace(zeros)
    changes = working_symbols(claim)
    sides = (sum_normal_form(evaluated(bind(replace(side, changes)))) for side in claim.sides)
    back = {new: old for old, new in changes.items()}
    whole = [sp.Contains(s, sp.S.Integers) for s, new in changes.items() if new.is_integer]
    whole += [s >= 0 for s, new in changes.items() if new.is_nonnegative]
    return claim.with_parts([*(replace(s, back) for s in sides), sp.And(claim.condition, *whole)])


def is_borne_out(claim: Claim, linearity: Linearity, clock: Clock) -> bool:
    """Say whether each moment has the value of its normal form, on a finite law."""
    changed = [(node, form) for node, form in linearity.forms.items() if node != form]
    variables, parts = linearity.variables, claim.conditions
    region = sp.And(*(c for c in parts if not c.has(Moment, Tends, sp.Eq)))
    for node, form in changed:
        same = typed_claim(node, "==", form, region)
        law = next(_finite_laws(same, variables, _CHECKS), None)
        found = law and law[0].check(clock.left(0.3), _CHECK_POINTS)
        if not (found and found.agreed) or found.counterexample:
            return False
    return True


def _finite_laws(claim: Claim, variables: Variables, plan: Any) -> Iterator[tuple[FiniteLaw, Any]]:
    """Yield the claim on each kind of law in the plan, with the sizes that were fixed for it."""
    seen = set()
    for size, weights in plan:
        scalar, fixed = sized(claim, variables, size)
        if (scalar, weights) not in seen:
            seen.add((scalar, weights))
            if law := on_outcomes(scalar, variables, weights):
                yield law, fixed


def by_outcomes(claim: Claim, variables: Variables, clock: Clock, proof: Verdict | None) -> Verdict:
    """Weigh a proof against the claim on finite laws. Without one, look for a counterexample."""
    if claim.parts.has(BigO, LittleO):
        return proof or Verdict("undecided", "the order of an unknown mean cannot be checked")
    claim, agreed = claim.where(*(c for c in claim.conditions if not c.has(Tends))), 0
    plan = _SEARCHES[:1] if proof else _SEARCHES
    for law, fixed in _finite_laws(claim, variables, plan):
        seconds = min(clock.left(0.2), _SEARCH_SECONDS)
        found = law.search(seconds, _CHECK_POINTS if proof else _SEARCH_POINTS)
        agreed += found.agreed
        point, detail = found.counterexample or ({}, "")
        if found.counterexample and proof:
            return Verdict("undecided", "an exact argument and a finite law disagree")
        if found.counterexample and (shown := law.restored(point)) is not None:
            return Verdict("refuted", detail, fixed | shown)
        if found.counterexample or found.doubt or (found.lopsided and not proof):
            return Verdict("undecided", "on some finite law a side has no real value. Assume more")
    if proof:
        return dataclasses.replace(proof, method=f"{proof.method}; checked on finite laws")
    for law, fixed in _finite_laws(claim, variables, [(2, _ANY_ODDS)]):
        seconds = min(clock.left(0.9), _SCRUTINY_SECONDS)
        verdict = tried(seconds, partial(judge_claim, law.claim, Clock(0.9 * seconds)))
        if verdict is not None and verdict.counterexample is not None:
            if (shown := law.restored(verdict.counterexample)) is not None:
                return Verdict("refuted", verdict.method, fixed | shown)
        # The laws tried have short arrays, and none is independent in pairs only.
        elif verdict and agreed and len(variables.groups) < 2 and (claim.is_equation or not fixed):
            return Verdict(
                "supported", f"it holds on {agreed} finite laws; no exact argument was found"
            )
    return Verdict("undecided", "no exact argument, and too few finite laws could be tried")
