"""Search among functions whose values at 1, 2 and 3 are unknowns, as entries of an array are."""

from functools import partial
from itertools import product

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.timelimit import Clock, tried
from symgeom.verification.claims.claim import Claim, hypotheses
from symgeom.verification.claims.typed import counts
from symgeom.verification.evidence.findings import Status
from symgeom.verification.evidence.minima import minima
from symgeom.verification.evidence.points import Point, ordinary_value
from symgeom.verification.evidence.search import Evidence, finding_at, meets_hypotheses, search

_NODES = tuple(map(sp.Integer, (1, 2, 3)))
_FACTS = ("positive", "negative", "nonnegative", "nonpositive", "nonzero")


def search_family(claim: Claim, typed: Claim, seconds: float) -> Evidence:
    """Look for a counterexample in which the values of the arbitrary functions are free too."""
    clock, evidence = Clock(seconds), Evidence(0)
    calls = claim.parts.atoms(AppliedUndef)
    if not calls or claim.parts.has(sp.oo, -sp.oo, sp.Limit):
        return evidence
    laws, region = hypotheses(claim.condition)
    is_bounded = not all(law.has(sp.Derivative) for law in laws)
    family = {call.func: _interpolant(call, is_bounded) for call in sp.ordered(calls)}
    places = sp.Tuple(*sp.And(*laws).atoms(AppliedUndef)).free_symbols
    condition = sp.And(
        region, *(law.subs(dict.fromkeys(places, t)) for law in laws for t in _NODES)
    )
    sizes = counts(claim.parts) & set(claim.symbols)
    for size in _NODES if sizes else _NODES[:1]:
        fixed = dict.fromkeys(sizes, size)
        sized = claim.where(condition).replace(fixed)
        found = tried(clock.left(0.5), partial(_search, sized, family, Clock(clock.left(0.45))))
        evidence.is_cut_short |= found is None or found.is_cut_short
        if found is None or found.counterexample is None:
            continue
        point = found.counterexample[0]
        if not meets_hypotheses(claim, _functions(family, point), clock.left(0.5)):
            continue
        point = _functions(family, point) | fixed | point
        finding = finding_at(typed, point, clock.left(0.5))
        if finding.status is Status.FAILS:
            evidence.counterexample = point, finding.detail
            break
        evidence.is_blurred |= finding.status is Status.UNKNOWN
    return evidence


def _search(claim: Claim, family: Point, clock: Clock) -> Evidence:
    general = claim.substitute(family).map(lambda part: part.doit())
    if general.condition is sp.false:
        return Evidence(0)
    found = search(general, clock.left(0.7))
    if found.counterexample or claim.is_equation:
        return found
    descent = search(general, clock.left(0.7), source=partial(minima, along_axes=False))
    descent.is_cut_short |= found.is_cut_short
    return descent


def _functions(family: Point, point: Point) -> Point:
    def settled(f: sp.Lambda) -> sp.Lambda:
        body = f.expr.xreplace({v: point.get(v, ordinary_value(v)) for v in f.free_symbols})
        return sp.Lambda(f.variables, sp.cancel(body))

    return {name: settled(f) for name, f in family.items()}


def _interpolant(call: AppliedUndef, is_bounded: bool) -> sp.Lambda:
    """Return Lagrange's polynomial, or a weighted mean of the values, which keeps their bounds."""
    ts = sp.symbols("t," if len(call.args) == 1 else f"t1:{len(call.args) + 1}", real=True)
    nodes = _NODES if len(ts) == 1 else _NODES[:2]
    facts = {fact: True for fact in _FACTS if getattr(call, f"is_{fact}")}
    bases = [[sp.prod((t - b) / (a - b) for b in nodes if b != a) for a in nodes] for t in ts]
    weights = [sp.Mul(*factors) for factors in product(*bases)]
    if facts or is_bounded:
        weights = [weight**2 / sum(w**2 for w in weights) for weight in weights]
    return sp.Lambda(ts, sum(sp.Dummy(real=True, **facts) * weight for weight in weights))
