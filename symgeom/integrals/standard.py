"""The standard integrals of one monomial. Each checks the conditions for its convergence.

A power of a logarithm, or of x beside a normal weight, is a derivative in an exponent.
"""

from dataclasses import dataclass

import sympy as sp

from symgeom.algebra.assumptions import Facts, NoRule
from symgeom.integrals.terms import Atom, Binomial, Exp, Log, Monomial, X

_a, _e, _b = sp.Dummy("a"), sp.Dummy("e"), sp.Dummy("b")
_z = sp.Dummy("z", positive=True)


@dataclass(frozen=True)
class _Parts:
    """x**(order - 1) log(x)**logs Π exp(-rate x**power) Π B**exponent log(B)**logs."""

    order: sp.Expr
    logs: int
    rates: dict[sp.Expr, sp.Expr]
    binomials: dict[Binomial, tuple[sp.Expr, int]]


def _parts(monomial: Monomial) -> _Parts:
    powers: dict[Atom, sp.Expr] = dict(monomial)
    logs = {atom.of: n for atom, n in monomial if isinstance(atom, Log)}
    if not all(n.is_Integer and n > 0 for n in logs.values()):
        raise NoRule
    return _Parts(
        powers.get(X, sp.S.Zero) + 1,
        int(logs.get(X, 0)),
        {atom.power: -rate for atom, rate in monomial if isinstance(atom, Exp)},
        {
            atom: (powers.get(atom, sp.S.Zero), int(logs.get(atom, 0)))
            for atom in [*powers, *logs]
            if isinstance(atom, Binomial)
        },
    )


def over_interval(monomial: Monomial, lo: sp.Expr, hi: sp.Expr, facts: Facts) -> sp.Expr:
    """Integrate x**k exp(b x - a x**2) between any limits."""
    parts = _parts(monomial)
    k = parts.order - 1
    if parts.logs or parts.binomials or set(parts.rates) - {1, 2} or not (k.is_Integer and k >= 0):
        raise NoRule
    slope = -parts.rates.get(sp.S.One, sp.S.Zero)
    if (a := parts.rates.get(sp.S(2))) is not None:
        facts.require(a)
        # erfc on the side of the infinite limit, so that a far tail does not cancel
        side = -1 if lo.is_infinite else 1
        tails = [
            sp.erfc(side * end if end.is_infinite else side * sp.sqrt(_z) * (end - _b / (2 * _z)))
            for end in (lo, hi)
        ]
        value = side * sp.sqrt(sp.pi / _z) / 2 * sp.exp(_b**2 / (4 * _z)) * (tails[0] - tails[1])
        return value.diff(_b, k).xreplace({_b: slope, _z: a})
    value = sp.S.Zero
    for end, side in ((lo, -1), (hi, 1)):
        if end.is_infinite:
            facts.require(-side * _real_part(slope))
    for end, side in ((lo, -1), (hi, 1)):
        if end.is_infinite:
            continue
        if slope == 0:
            value += side * end ** (k + 1) / (k + 1)
        else:
            facts.divide_by(slope)
            value += side * (sp.exp(_b * end) / _b).diff(_b, k).xreplace({_b: slope})
    return value


def over_half_line(monomial: Monomial, facts: Facts) -> sp.Expr:
    """Integrate from 0 to infinity."""
    parts = _parts(monomial)
    if not parts.rates:
        return _beta_prime(parts, facts)
    if parts.binomials:
        return _incomplete_gamma(parts, facts)
    if len(parts.rates) == 1:
        return _gamma(parts, facts)
    if len(parts.rates) > 2 or parts.logs:
        raise NoRule
    (c, rate), (d, other) = sorted(
        parts.rates.items(), key=lambda item: sp.default_sort_key(item[0])
    )
    if sp.cancel(c / d) == 2:
        c, rate, d, other = d, other, c, rate
    order, size = sp.cancel(parts.order / c), c * facts.definite_sign(c)
    if sp.cancel(d / c) == 2:
        normal: Monomial = frozenset(
            {(X, order - 1), (Exp(sp.S.One), -rate), (Exp(sp.S(2)), -other)}
        )
        return over_interval(normal, sp.S.Zero, sp.oo, facts) / size
    if sp.cancel(d / c) != -1:
        raise NoRule
    facts.require(rate)
    facts.require(other)
    return 2 * (other / rate) ** (order / 2) * sp.besselk(order, 2 * sp.sqrt(rate * other)) / size


def over_unit_interval(monomial: Monomial, facts: Facts) -> sp.Expr:
    """Integrate x**(a - 1) (1 - x**c)**e, times powers of their logarithms, from 0 to 1."""
    parts = _parts(monomial)
    if parts.rates or len(parts.binomials) > 1 or any(b.scale != -1 for b in parts.binomials):
        raise NoRule
    facts.require(parts.order)
    if not parts.binomials:
        return (1 / _a).diff(_a, parts.logs).xreplace({_a: parts.order})
    ((binomial, (exponent, logs)),) = parts.binomials.items()
    facts.require(exponent + 1)
    value = _beta(_a / binomial.power, _e + 1) / binomial.power
    return value.diff(_a, parts.logs).diff(_e, logs).xreplace({_a: parts.order, _e: exponent})


def _gamma(parts: _Parts, facts: Facts) -> sp.Expr:
    ((power, rate),) = parts.rates.items()
    sign = facts.definite_sign(power)
    facts.require(_real_part(rate))
    facts.require(sign * parts.order)
    value = sp.gamma(_a / power) * rate ** (-_a / power) / (sign * power)
    return value.diff(_a, parts.logs).xreplace({_a: parts.order})


def _beta_prime(parts: _Parts, facts: Facts) -> sp.Expr:
    if len(parts.binomials) != 1:
        raise NoRule
    ((binomial, (exponent, logs)),) = parts.binomials.items()
    scale, power = binomial.scale, binomial.power
    for positive in (scale, parts.order, -exponent - parts.order / power):
        facts.require(positive)
    value = scale ** (-_a / power) * _beta(_a / power, -_e - _a / power) / power
    return value.diff(_a, parts.logs).diff(_e, logs).xreplace({_a: parts.order, _e: exponent})


def _incomplete_gamma(parts: _Parts, facts: Facts) -> sp.Expr:
    """Integrate a gamma weight in t = x**c times a rational function of t, by partial fractions."""
    power, rate = next(iter(parts.rates.items()))
    if len(parts.rates) > 1 or parts.logs:
        raise NoRule
    t, rational = sp.Dummy("t"), sp.S.One
    for binomial, (exponent, logs) in parts.binomials.items():
        if logs or binomial.power != power or not exponent.is_Integer:
            raise NoRule
        facts.require(binomial.scale)
        rational *= (1 + binomial.scale * t) ** exponent
    order = sp.cancel(parts.order / power)
    facts.require(rate)
    facts.require(order)
    # the integral of t**(order - 1) exp(-rate t) / (t + z)
    pole = (
        sp.gamma(order)
        * _z ** (order - 1)
        * sp.exp(rate * _z)
        * sp.uppergamma(1 - order, rate * _z)
    )
    value = sp.S.Zero
    for binomial, (exponent, _) in parts.binomials.items():
        root, n = 1 / binomial.scale, -int(exponent)
        if n < 0:
            raise NoRule
        for other in parts.binomials.keys() - {binomial}:
            facts.divide_by(other.scale - binomial.scale)
        regular = rational * (1 + binomial.scale * t) ** n * root**n
        for j in range(n):
            residue = regular.diff(t, n - 1 - j).xreplace({t: -root}) / sp.factorial(n - 1 - j)
            value += residue * (-1) ** j / sp.factorial(j) * pole.diff(_z, j).xreplace({_z: root})
    return value / power


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(sp.expand(a + b))


def _real_part(expr: sp.Expr) -> sp.Expr:
    return sp.re(expr) if expr.has(sp.I) else expr
