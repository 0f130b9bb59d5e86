"""Sums over the integers: short ones term by term, others as hypergeometric or zeta series."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import sympy as sp

from symgeom.algebra.assumptions import Bound, Facts, NoRule
from symgeom.algebra.normal_form import tidy
from symgeom.integrals.integrals import Route, first_that_applies
from symgeom.integrals.terms import Expander, X

_FEW_TERMS, _MOST_TERMS = 12, 300


def summation(f: sp.Expr, k: sp.Symbol, lo: sp.Expr, hi: sp.Expr, facts: Facts) -> sp.Expr:
    """Return the sum of f over the integers lo <= k <= hi, or raise `NoRule`."""
    if f == 0:
        return f
    if not all(end.is_integer or end in (sp.oo, -sp.oo) for end in (lo, hi)):
        raise NoRule
    if lo == sp.oo or hi == -sp.oo:
        raise NoRule
    return first_that_applies(_routes(f, k, lo, hi, facts), facts)


def _routes(f: sp.Expr, k: sp.Symbol, lo: sp.Expr, hi: sp.Expr, facts: Facts) -> Iterator[Route]:
    count = hi - lo + 1

    def one_by_one() -> sp.Expr:
        return sp.Add(*(f.xreplace({k: lo + i}) for i in range(count)))

    def past_the_first() -> sp.Expr:
        facts.require(count)
        rest = f.xreplace({special: sp.false})
        return f.xreplace({k: lo}) + summation(rest, k, lo + 1, hi, facts)

    def only_at(end: sp.Expr) -> sp.Expr:
        facts.require(count)
        return f.xreplace({k: end})

    def by_sides() -> sp.Expr:
        n = Bound("n", integer=True, positive=True)
        sides = (summation(f.xreplace({k: s * n}), n, sp.S.One, sp.oo, facts) for s in (1, -1))
        return f.xreplace({k: sp.S.Zero}) + sp.Add(*sides)

    if lo.is_infinite:
        yield (
            by_sides
            if hi.is_infinite
            else partial(summation, f.xreplace({k: -k}), k, -hi, -lo, facts)
        )
        return
    if count.is_Integer and count <= _FEW_TERMS:
        yield one_by_one
    for end, distance in ((lo, k - lo), (hi, hi - k)):  # as in p**k at p = 0
        if end.is_finite and 0**distance in sp.Mul.make_args(f):
            yield partial(only_at, end)
    if f.has(special := sp.Eq(k, lo)):
        yield past_the_first
    j = Bound("j", integer=True, nonnegative=True)
    yield lambda: _series(f.xreplace({k: j + lo}), j, hi - lo, facts)
    if hi.is_infinite and lo.is_positive:
        yield partial(_zeta, f, k, lo, facts)
    if count.is_Integer and count <= _MOST_TERMS:
        yield one_by_one


def _series(f: sp.Expr, k: sp.Symbol, last: sp.Expr, facts: Facts) -> sp.Expr:
    """Sum from 0 to `last` a combination of polynomials times hypergeometric terms."""
    if f == 0:
        return f
    polynomial, weight = sp.S.One, sp.S.One
    for factor in sp.Mul.make_args(f):
        if factor.is_polynomial(k):
            polynomial *= factor
        elif factor.is_Add:
            return sp.Add(*(_series(f / factor * term, k, last, facts) for term in factor.args))
        else:
            weight *= factor
    z, upper, lower = _ratio(weight, k, facts)
    for b in lower:
        facts.require(b)
    is_cut_short = not last.is_infinite and -last not in upper
    if is_cut_short:
        if (upper, lower) != ([1], []):
            raise NoRule
        facts.require(last + 2)
        if z == 1:
            return weight.xreplace({k: sp.S.Zero}) * _power_sums(polynomial, k, last)
        facts.divide_by(1 - z)
    elif not last.is_infinite:
        facts.require(last + 1)
    elif len(upper) > len(lower) and not any(a.is_integer and a.is_nonpositive for a in upper):
        if len(upper) > len(lower) + 1:
            raise NoRule
        facts.require(1 - z)
        facts.require(1 + z)
    w = sp.Dummy("w")
    if is_cut_short:
        series = (1 - w ** (last + 1)) / (1 - w)
    elif len(upper) == 1 and not lower:
        series = (1 - w) ** -upper[0]
    else:
        series = sp.hyperexpand(sp.hyper(upper, lower, w))
    if series.has(sp.Piecewise, sp.exp_polar):
        raise NoRule
    total = sp.S.Zero
    for coefficient in reversed(sp.Poly(polynomial, k).all_coeffs()):
        total += coefficient * series.xreplace({w: z})
        series = w * series.diff(w)
    return weight.xreplace({k: sp.S.Zero}) * total


def _power_sums(polynomial: sp.Expr, k: sp.Symbol, last: sp.Expr) -> sp.Expr:
    """Sum a polynomial from 0 to `last`, by Faulhaber's formula."""
    return sp.Add(
        *(
            c * (sp.bernoulli(n + 1, k).xreplace({k: last + 1}) - sp.bernoulli(n + 1, 0)) / (n + 1)
            for (n,), c in sp.Poly(polynomial, k).terms()
        )
    )


def _ratio(
    term: sp.Expr, k: sp.Symbol, facts: Facts
) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
    """Return z, a and b such that term(k + 1)/term(k) = z Π(k + a) / ((k + 1) Π(k + b))."""
    ratio = tidy(term.xreplace({k: k + 1}) / term, facts)
    z, shifts = sp.S.One, defaultdict(int, {sp.S.One: 1})
    for factor in sp.Mul.make_args(ratio):
        base, n = factor.as_base_exp()
        if not factor.has(k):
            z *= factor
        elif n.is_Integer and base.is_polynomial(k) and not (slope := base.diff(k)).has(k):
            facts.divide_by(slope)
            z *= slope**n
            shifts[sp.expand(base / slope - k)] += int(n)
        else:
            raise NoRule
    upper, lower = ([a for a, n in shifts.items() for _ in range(s * n)] for s in (1, -1))
    return z, upper, lower


def _zeta(f: sp.Expr, k: sp.Symbol, lo: sp.Expr, facts: Facts) -> sp.Expr:
    """Sum powers of k."""
    total = sp.S.Zero
    for monomial, coefficient in Expander(k, "positive", facts).terms(f).items():
        powers = dict(monomial)
        order = -powers.pop(X, sp.S.Zero)
        if powers:
            raise NoRule
        facts.require(order - 1)
        total += coefficient * (sp.zeta(order) if lo == 1 else sp.zeta(order, lo))
    return total
