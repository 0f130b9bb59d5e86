"""The verdict on a claim with E, Var, Cov or P, as the list of its stages."""

import dataclasses
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.signature import listed
from symgeom.algebra.statistics import Distributed, Independent, MatrixMoment, Moment
from symgeom.algebra.timelimit import Clock
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.typed import held
from symgeom.verification.moments.arbitrary import by_outcomes, by_rules_of_means, is_borne_out
from symgeom.verification.moments.bounds import outer_means
from symgeom.verification.moments.linearity import Linearity
from symgeom.verification.moments.named import NamedLaws, implied
from symgeom.verification.moments.variables import OutOfScope, Variables, stem
from symgeom.verification.moments.vectors import judge_with_vectors, random_vectors

Decider = Callable[[Claim, Clock], Verdict]


def random_names(declared: Any) -> set[str]:
    """Read the argument `random` of `verify`."""
    names = {getattr(item, "name", item) for item in listed(declared, "random")}
    if odd := sorted(name for name in names if "[" in name):
        raise InputError(f"random takes bare names, not {odd[0]}. A name covers all its entries.")
    return names


def index_binders(parts: sp.Tuple, random: Collection[str]) -> list[sp.Sum]:
    """Return a sum over each letter that indexes a random variable, as i does in X_{i+1}."""
    stated = [law.args[0] for law in parts.atoms(Distributed)]
    stated += [v for group in parts.atoms(Independent) for v in group.args]
    stems = {*random, *(stem(v.name) for v in stated if v.is_Symbol)}
    symbols = {s.name: s for s in parts.atoms(sp.Symbol)} if stems else {}
    subscripts = " ".join(name.partition("_")[2] for name in symbols if stem(name) in stems)
    words = set(re.findall(r"[^\W\d_]+", subscripts))
    letters = sorted(word for word in words if len(word) == 1 and word.islower())
    indices = (symbols.get(letter, sp.Symbol(letter, real=True)) for letter in letters)
    return [held(sp.Sum, sp.S.One, sp.Tuple(i, 1, 1)) for i in indices]


def judge_with_moments(
    judge: Decider, random: Collection[str], claim: Claim, clock: Clock
) -> Verdict:
    """Return the verdict on a typed claim. `judge` decides one that has no random variable."""
    if not claim.parts.has(Moment, Distributed, Independent):
        return judge(claim, clock)
    try:
        relevant = _relevant(claim)
        if random_vectors(relevant, random):
            return judge_with_vectors(judge, random, relevant, clock)
        variables, condition = Variables.read(relevant.condition, random)
        claim = _with_definitions(claim.where(condition), variables)
        _require_random_variables(claim, variables)
        variables = variables.within(claim.parts)
        claim, notes = implied(claim, variables)
        verdict = (
            _decide(judge, claim, variables, clock)
            if claim.parts.has(Moment)
            else judge(claim, clock)
        )
    except OutOfScope as reason:
        return Verdict("undecided", str(reason))
    inside = sp.Tuple(*claim.parts.atoms(Moment)).free_symbols & claim.parts.free_symbols
    if fixed := sorted(
        s.name for s in inside if s.name[0].isupper() and not variables.is_random(s)
    ):
        notes.append(f"{', '.join(fixed)} taken as constant")
    return dataclasses.replace(verdict, method="; ".join([verdict.method, *notes]))


def _require_random_variables(claim: Claim, variables: Variables) -> None:
    for node in sp.ordered(claim.sides.atoms(Moment)):
        names = sorted(s.name for s in node.atoms(sp.Symbol, AppliedUndef))
        columns = sorted(x.name for x in node.atoms(sp.MatrixSymbol) if x.cols == 1)
        capitals = [name for name in names if name[0].isupper()]
        if not variables.anywhere_in(node) and (capitals or not variables.names):
            name = stem(next(iter(columns[::-1] + capitals + names), "X"))
            raise InputError(
                f'nothing in {node} is random. Add random="{name}" for an arbitrary variable, '
                f'or a law, such as assuming="{name} ~ Normal(m, s)".'
            )
    if claim.parts.has(MatrixMoment):
        raise OutOfScope("the mean of a matrix needs a random vector. Use entries")


def _stems(tree: sp.Basic) -> set[str]:
    return {stem(node.name) for node in tree.atoms(sp.Symbol, AppliedUndef, sp.MatrixSymbol)}


def _relevant(claim: Claim) -> Claim:
    """Drop the assumed moments and laws of variables that have no part in the claim."""
    sides, parts = claim.sides, claim.conditions
    laws, others = sp.sift(parts, lambda p: isinstance(p, Distributed | Independent), binary=True)
    others = [p for p in others if not p.has(Moment) or _stems(p) & _stems(sides)]
    kept = set(others)
    for _ in laws:  # a parameter of one law may have a law itself
        used = _stems(sp.Tuple(sides, *kept))
        kept |= {p for p in laws if used & _stems(p.args[0] if isinstance(p, Distributed) else p)}
    return claim.where(*kept)


def _with_definitions(claim: Claim, variables: Variables) -> Claim:
    """Put in each definition of a variable by others, such as Z = (X - m)/s."""
    for part in sp.ordered(claim.conditions):
        if isinstance(part, sp.Eq) and part.lhs.is_Symbol and variables.of(part.rhs):
            name, formula = part.args
            is_stated = variables.law(name) is not None or any(name in g for g in variables.groups)
            if not (is_stated or formula.has(name) or variables.is_sample([name])):
                rest = claim.condition.xreplace({part: sp.true})
                return _with_definitions(claim.where(rest).replace({name: formula}), variables)
    return claim


def _decide(judge: Decider, claim: Claim, variables: Variables, clock: Clock) -> Verdict:
    linearity = Linearity(variables)
    normal = claim.with_parts(linearity.normal(claim.parts))
    checked = partial(is_borne_out, claim, linearity, clock)
    if not variables.laws:
        proof = by_rules_of_means(judge, normal, variables, clock)
        return by_outcomes(claim, variables, clock, proof if proof and checked() else None)
    if not checked():
        raise OutOfScope("the laws of the mean could not be checked on a finite law")
    laws = NamedLaws(linearity, normal, clock)
    if not (unknown := outer_means(laws.claim.parts)):
        return laws.confirmed(judge(laws.claim, Clock(clock.left(0.8))))
    if proof := by_rules_of_means(judge, laws.claim, variables, clock):
        return laws.confirmed(proof)
    found = variables.anywhere_in(claim.parts)
    if any(variables.law(v) is None for v in found) or not all(
        a.args[1] is sp.true for a in unknown
    ):
        raise OutOfScope(f"the assumptions do not settle {unknown[0]}")
    return _if_independent(judge, claim, variables, clock)


def _if_independent(judge: Decider, claim: Claim, variables: Variables, clock: Clock) -> Verdict:
    """Try the one joint law that every set of marginal laws allows. It can only refute."""
    stated = [law.args[0] for law in variables.laws]
    whole, _ = Variables.read(sp.And(Independent(*stated), *map(Independent, stated)), ())
    if (variables.groups, variables.samples) == (whole.groups, whole.samples):
        raise OutOfScope("a mean of several entries of an array could not be worked out")
    independent = dataclasses.replace(variables, groups=whole.groups, samples=whole.samples)
    statement = f"independent({', '.join(map(_spelled, stated))})"
    try:
        verdict = _decide(judge, claim, independent, clock)
    except InputError:  # the assumed moments rule independence out
        verdict = Verdict("undecided", "")
    if verdict.verdict == "refuted":
        return dataclasses.replace(verdict, method=f"{verdict.method}, with {statement}")
    advice = f". It holds with {statement}: assume that, if it is meant" * bool(verdict)
    return Verdict("undecided", f"the joint law of the variables is not given{advice}")


def _spelled(variable: Any) -> str:
    return f"{stem(variable.name)}{list(variable.args)}" if variable.args else variable.name
