"""Means under named laws: exact by the rules of integration, and checked by quadrature."""

from collections.abc import Callable
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.statistics import Distributed
from symgeom.algebra.timelimit import tried
from symgeom.integrals import integrate_by_rules, sum_by_rules
from symgeom.verification.claims.claim import equation, typed_claim, working_symbols
from symgeom.verification.claims.typed import CALCULUS, bind, held, replace
from symgeom.verification.evidence.points import Point
from symgeom.verification.evidence.search import around, search
from symgeom.verification.moments.densities import Law, law_of, parameter_ranges
from symgeom.verification.moments.linearity import Indicator, as_branches
from symgeom.verification.prover.cases import regions_of
from symgeom.verification.prover.functions import NONNEGATIVE

_RULE_SECONDS, _CHECK_SECONDS, _CHECK_POINTS = 3, 3, 2


class Value(NamedTuple):
    """A mean. `direct` is its definition, and `form` is closed if `is_closed`, else calculus."""

    direct: sp.Expr
    form: sp.Expr
    is_closed: bool

    def renamed(self, names: dict[Any, Any]) -> "Value":
        return Value(replace(self.direct, names), self.form.xreplace(names), self.is_closed)


def mean_under(f: sp.Expr, laws: tuple[Distributed, ...], condition: Any, bound: set[Any]) -> Value:
    """Return the mean of `f` under independent laws, where `condition` holds.

    The `bound` symbols belong to an outer integral, sum or limit, and lose their assumptions.
    """
    problem = sp.Tuple(f, *laws)
    variables = {law.args[0] for law in laws}
    entries = {c for c in problem.atoms(AppliedUndef) if not c.has(*variables) or c in variables}
    signed = {s for s in bound & problem.free_symbols if s.is_nonnegative or s.is_nonpositive}
    # Names of their own let the entries of an array share one result.
    plain = {
        node: sp.Symbol(f"#{k}", real=True) for k, node in enumerate(sp.ordered(entries | signed))
    }
    f, *own = problem = problem.xreplace(plain)
    parts, symbols = sp.And.make_args(condition.xreplace(plain)), problem.free_symbols
    related = sp.And(*(c for c in parts if c.free_symbols & symbols and not c.has(AppliedUndef)))
    return _mean(f, tuple(own), related).renamed({new: old for old, new in plain.items()})


@lru_cache(maxsize=1024)
def _mean(f: sp.Expr, laws: tuple[Distributed, ...], condition: Any) -> Value:
    condition = sp.And(condition, *map(parameter_ranges, laws))
    changes = working_symbols(equation(sp.Tuple(f, *laws), sp.S.Zero, condition))
    f, condition, *own = sp.Tuple(f, condition, *laws).xreplace(changes)
    spans = {}
    for statement in own:
        is_whole = law_of(statement, sp.Dummy()).is_discrete
        x = sp.Dummy("x", real=True, integer=is_whole or None)
        f, spans[x] = f.xreplace({statement.args[0]: x}), law_of(statement, x)
    direct = as_branches(f)
    for x, law in spans.items():
        direct = _total(law, held(sp.Mul, direct, law.density), x, law.low, law.high)
    value = Value(direct, _between_ends(f, spans, condition), False)
    if len(spans) == 1:
        closed = tried(_RULE_SECONDS, lambda: _by_rules(value.form, condition))
        if closed is not None and _agree(direct, closed, condition):
            value = Value(direct, closed, True)
    return value.renamed({new: old for old, new in changes.items()})


def _total(law: Law, body: sp.Expr, *ends: Any) -> sp.Expr:
    return held(sp.Sum if law.is_discrete else sp.Integral, body, sp.Tuple(*ends))


def _between_ends(f: sp.Expr, spans: dict[sp.Dummy, Law], condition: Any) -> sp.Expr:
    """Return the mean as nested totals. An event that is linear in a variable moves its ends."""
    factors, regions = list(sp.Mul.make_args(f)), regions_of(condition)
    strict = Facts(
        sp.And(*(c for c in sp.And.make_args(condition) if isinstance(c, sp.Lt | sp.Gt)))
    )

    def is_nonnegative(gap: sp.Expr) -> bool:
        return strict.sign(gap) == 1 or all(r.signs(gap) <= NONNEGATIVE for r in regions)

    for x, law in spans.items():
        own, factors = sp.sift(factors, lambda factor, x=x: factor.has(x), binary=True)
        lows, highs, body, is_point = [law.low], [law.high], law.density, False
        for factor in own:
            if (ends := _ends(factor, x, law, strict)) is None:
                body *= as_branches(factor)
            else:
                lows.append(ends[0])
                highs.append(ends[1])
                is_point |= ends[0] == ends[1]
        low, high = _extreme(sp.Max, lows, is_nonnegative), _extreme(sp.Min, highs, is_nonnegative)
        total = _total(law, body, x, low, high)
        if is_point:
            at = next(a for a, b in zip(lows, highs, strict=True) if a == b)
            is_inside = sp.And(*(end <= at for end in lows), *(at <= end for end in highs))
            total = sp.Piecewise((body.subs(x, at) if law.is_discrete else 0, is_inside), (0, True))
        elif len(lows) > 1 and not is_nonnegative(high - low + int(law.is_discrete)):
            total = sp.Piecewise((total, low <= high), (0, True))
        factors.append(total)
    return sp.Mul(*factors)


def _ends(factor: sp.Expr, x: sp.Dummy, law: Law, facts: Facts) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the interval of `x` in which an indicator is 1."""
    if not (isinstance(factor, Indicator) and isinstance(event := factor.args[0], sp.Rel)):
        return None
    gap = event.lhs - event.rhs
    if not gap.is_polynomial(x) or (slope := gap.diff(x)).has(x) or not (sign := facts.sign(slope)):
        return None
    root = sp.expand(-gap.subs(x, 0) / slope)
    if isinstance(event, sp.Eq):
        return (root, root) if root.is_integer or not law.is_discrete else None
    low = high = root
    if law.is_discrete and event.func(0, 0):
        low, high = sp.ceiling(root), sp.floor(root)
    elif law.is_discrete:
        low, high = sp.floor(root) + 1, sp.ceiling(root) - 1
    return (low, sp.oo) if event.func(sign, 0) else (-sp.oo, high)


def _extreme(kind: Any, ends: list[sp.Expr], is_nonnegative: Callable[[sp.Expr], bool]) -> sp.Expr:
    side, kept = 1 if kind is sp.Max else -1, [end for end in ends if not end.is_infinite]
    for a, b in permutations(range(len(kept)), 2):
        if is_nonnegative(side * (kept[b] - kept[a])):
            kept[a] = kept[b]
    return kind(*(kept or ends))


def _by_rules(form: sp.Expr, condition: Any) -> sp.Expr | None:
    """Return a closed form. The rules give one only where they have shown convergence."""
    if isinstance(form, sp.Piecewise):
        (total, is_inside), otherwise = form.args
        value = _by_rules(total, condition & is_inside)
        return None if value is None else sp.Piecewise((value, is_inside), otherwise)
    if isinstance(form, sp.Sum | sp.Integral):
        rules = sum_by_rules if isinstance(form, sp.Sum) else integrate_by_rules
        form = rules(form.function, form.limits, condition)
    return None if form is None or form.has(*CALCULUS) else form


def _agree(direct: sp.Expr, closed: sp.Expr, condition: Any) -> bool:
    claim = typed_claim(bind(direct), "==", closed, condition)
    found = search(claim, _CHECK_SECONDS, _CHECK_POINTS)
    return bool(found.agreed) and not (found.counterexample or found.lopsided)


def divergence(value: Value, condition: Any, seconds: float) -> Point | None:
    """Return values of the parameters at which a mean is found not to exist."""
    claim = typed_claim(held(sp.Abs, bind(value.direct)), ">", -1, condition)
    changes = working_symbols(claim)
    claim = claim.replace(changes).where(condition.xreplace(changes))
    for source in (None, around()):
        if found := search(claim, seconds / 2, 6, None, source).lopsided:
            working = {s: changes.get(s, s) for s in sp.ordered(value.direct.free_symbols)}
            return {s: found[0][w] for s, w in working.items() if w in found[0]}
    return None
