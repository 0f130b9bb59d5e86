"""Closed forms of integrals, sums and products, on the whole of a region.

A value comes from the rules of `integrals`, or from a guess of sympy's that is then verified.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.stand_ins import is_of_vast_degree
from symgeom.algebra.support import Span
from symgeom.algebra.timelimit import tried
from symgeom.convexity.sizes import Unproved
from symgeom.integrals import integrate_by_rules, sum_by_rules
from symgeom.integrals.means import by_rules
from symgeom.verification.claims.typed import CALCULUS, replace
from symgeom.verification.prover.functions import NONNEGATIVE, Smooth, differentiated
from symgeom.verification.prover.limits import limit
from symgeom.verification.prover.regions import Region

#: Returns a formula as it is in a region, with its branches chosen.
Reader = Callable[[sp.Expr, Region], sp.Expr]

_GUESS_SECONDS = 4


def value_by_rules(node: Any, region: Region, read: Reader) -> sp.Expr:
    """Apply the rules, which show convergence and list the values at which their form differs."""
    if isinstance(node, sp.Product) or not all(s.is_real for s in node.free_symbols):
        raise Unproved
    value = piecewise_by_rules(node, region.condition)
    if value is None and (needs := _needs(node, region.condition)):
        for gap in needs:
            region.require(gap)
        value = piecewise_by_rules(
            node, sp.And(region.condition, *(sp.Gt(g, 0, evaluate=False) for g in needs))
        )
    if value is None:
        raise Unproved
    unsolved = {
        part: sp.Dummy() for part in value.atoms(*CALCULUS) - node.function.atoms(*CALCULUS)
    }
    value = read(replace(value, unsolved), region)
    if value.has(*unsolved.values()):
        raise Unproved
    if not value.has(sp.I, sp.Piecewise):
        region.require_regular(_without_constants(value, node))
    return value


@lru_cache(maxsize=256)
def piecewise_by_rules(node: Any, condition: Any) -> sp.Expr | None:
    """Return the value that the rules give, with its special cases, or None."""
    rules = integrate_by_rules if isinstance(node, sp.Integral) else sum_by_rules
    return tried(_GUESS_SECONDS, lambda: rules(node.function, node.limits, condition))


def _needs(node: Any, condition: Any) -> list[sp.Expr]:
    """Return expressions that would have to be positive for a rule to apply."""
    facts, (x, low, high) = Facts(condition, may_assume=True), node.limits[0]
    rules = partial(
        by_rules, node.function, [(Span(x, low, high, isinstance(node, sp.Sum)),)], facts
    )
    if node.is_number or tried(_GUESS_SECONDS, rules) is None:
        return []
    return facts.conditions(Facts(condition))


def _without_constants(form: sp.Expr, node: Any) -> sp.Expr:
    """Put a symbol for each constant factor or term of the body, which the claim takes to exist."""
    body, x = node.function, node.variables[0]
    parts = set() if body.has(sp.Piecewise) else body.atoms(sp.Function, sp.Pow)
    constants = (part for part in parts if part.free_symbols and not part.has(x))
    return form.xreplace({c: sp.Dummy(real=True) for c in constants if not c.is_real})


def by_antiderivative(node: sp.Integral, region: Region, inside: Region, read: Reader) -> sp.Expr:
    """Apply the fundamental theorem to an antiderivative that is analytic `inside` the range."""
    f, (x, low, high) = node.function, node.limits[0]
    inside.require_regular(f, x)
    antiderivative = read(_guess_antiderivative(f, x), inside)
    inside.require_regular(antiderivative, x)
    if not inside.vanishes(differentiated(antiderivative, x) - f):
        raise Unproved
    ends = (high, -1), (low, 1)
    upper, lower = (_finite(limit(antiderivative, x, *end, region)) for end in ends)
    return upper - lower


@lru_cache(maxsize=256)
def _guess_antiderivative(f: sp.Expr, x: sp.Symbol) -> sp.Expr:
    if f.has(Smooth):
        return _lowered(f, x)
    guess = None if is_of_vast_degree(f) else tried(_GUESS_SECONDS, lambda: sp.integrate(f, x))
    if guess is None or guess.has(sp.Integral):
        raise Unproved
    return guess.replace(sp.log, lambda u: sp.log(sp.Abs(u)) if u.has(x) else sp.log(u))


def _lowered(f: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Guess that `f` is the derivative of its part with the highest derivative of a function."""
    call = max(sp.ordered(f.atoms(Smooth)), key=lambda call: sum(call.orders))
    for i, u in enumerate(call.args):
        if u.has(x) and call.orders[i]:
            lower, v, w = call.shifted(i, -1), sp.Dummy(real=True), sp.Dummy(real=True)
            weight = (f.xreplace({call: w}).diff(w) / u.diff(x)).xreplace({lower: v})
            return _guess_antiderivative(weight, v).xreplace({v: lower})
    raise Unproved


def by_induction(node: Any, region: Region, inside: Region, read: Reader) -> sp.Expr:
    """Verify a guess at the partial sums or products: G(k + 1) is G(k) with one more term."""
    f, (k, first, last) = node.function, node.limits[0]
    reach = region.between(k, first, last + 1, NONNEGATIVE)
    total = read(_guess_partial(node.func, f, k, first), reach)
    reach.require_regular(_without_constants(total, node))
    after, start = (read(replace(total, {k: j}), r) for j, r in ((k + 1, inside), (first, region)))
    is_sum = isinstance(node, sp.Sum)
    if not inside.vanishes(after - (total + f if is_sum else total * f)):
        raise Unproved
    if not (is_sum or region.vanishes(start - 1)):
        raise Unproved
    if last.is_infinite:
        end = _finite(limit(total, k, last, -1, region))
    else:
        end = read(replace(total, {k: last + 1}), region)
    return end - start if is_sum else end


@lru_cache(maxsize=256)
def _guess_partial(kind: type, f: sp.Expr, k: sp.Symbol, first: sp.Expr) -> sp.Expr:
    terms = sp.Add.make_args(sp.expand_mul(f))
    earlier = sp.Add(
        *(t for t in terms if t.has(k) and sp.expand(-t.subs(k, k + 1)) in map(sp.expand, terms))
    )
    if kind is sp.Sum and earlier != 0:
        return -earlier + _guess_partial(kind, f - earlier + earlier.subs(k, k + 1), k, first)
    if kind is sp.Sum and f.is_rational_function(k) and not f.is_polynomial(k):
        return sp.Add(*(_of_fraction(t, k, first) for t in sp.Add.make_args(sp.apart(f, k))))
    size = sp.powsimp(f * (-1) ** -k)
    if kind is sp.Sum and size.is_rational_function(k) and not size.is_polynomial(k):
        pairs = _guess_partial(
            kind, size.xreplace({k: 2 * k}) - size.xreplace({k: 2 * k + 1}), k, first
        )
        return (-1) ** k * pairs.xreplace({k: k / 2})
    count = sp.Dummy(integer=True, positive=True)
    node = kind(f, (k, first, first + count - 1))
    guess = None if is_of_vast_degree(f) else tried(_GUESS_SECONDS, node.doit)
    if guess is None or guess.has(*CALCULUS):
        raise Unproved
    return guess.xreplace({count: k - first})


def _of_fraction(term: sp.Expr, k: sp.Symbol, first: sp.Expr) -> sp.Expr:
    """Sum one partial fraction c/(ak + b)ⁿ by a polygamma function."""
    c, power = term.as_independent(k, as_Add=False)
    base, n = power.as_base_exp()
    if not n.is_negative:
        return _guess_partial(sp.Sum, term, k, first)
    slope = base.diff(k)
    weight = c * slope**n * (-1) ** (n + 1) / sp.gamma(-n)
    return weight * sp.polygamma(-n - 1, sp.expand(base / slope))


def _finite(value: sp.Expr) -> sp.Expr:
    if value.has(sp.oo, -sp.oo):
        raise Unproved
    return value
