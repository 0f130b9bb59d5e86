"""The integrals that appear in coefficients: moments, and finite parts of divergent moments.

The finite part of ∫ w is the constant term in the expansion of the integral over (−R, R) as
R → ∞. Where the integral converges, that is its value.
"""

from functools import cmp_to_key, lru_cache, partial
from itertools import pairwise

import sympy as sp

from symgeom.algebra.breakpoints import one_branch
from symgeom.algebra.timelimit import attempt
from symgeom.asymptotics.density import FAR, Density, parity
from symgeom.asymptotics.finite_parts import unevaluated
from symgeom.integrals import integrate_by_rules
from symgeom.series.decimals import Decimal
from symgeom.series.expand import NoRuleError, expand
from symgeom.series.monomials import is_integrable
from symgeom.series.series import NotPositive, TooShallow
from symgeom.series.signs import (
    Abbreviation,
    Region,
    decided_sign,
    likely_sign,
    normal_constant,
    sample,
    sign,
)

_SECONDS = 1.5
_LARGEST_DEGREE = 24


class Integrals:
    """Integrals over the line of functions that are smooth between the breaks of a density.

    A long value is returned as a symbol, and `restore` puts it back.
    """

    def __init__(self, density: Density, region: Region) -> None:
        self.density, self.region = density, region
        self._symbols: dict[sp.Expr, sp.Symbol] = {}

    def finite_part(self, w: sp.Expr, positive: bool = False) -> sp.Expr:
        """Return the finite part of ∫ w. `positive` says that w > 0."""
        x = self.density.x
        if parity(w, x) == -1:
            return sp.S.Zero
        tails = (m for side in (-1, 1) for m in self.density.tail(w, side, 1).orders)
        converges = all(map(is_integrable, tails))
        value = _closed_form(w, self.density, self.region, converges)
        if value is None:
            value = unevaluated(self.region.leave(w), x, converges)
        if value.is_number and not value.has(sp.Integral, sp.erf, sp.erfc, Decimal):
            return value
        return self.held(value, positive and converges)

    def held(self, value: sp.Expr, positive: bool = False) -> sp.Symbol:
        """Return a symbol that stands for `value`, which is in the user's symbols."""
        known = {"positive" if positive else "real": True}
        return self._symbols.setdefault(value, Abbreviation(f"c{len(self._symbols)}", **known))

    def restore(self, expr: sp.Expr) -> sp.Expr:
        """Return `expr` in the user's symbols, with every value in its place."""
        values = {symbol: value for value, symbol in self._symbols.items()}
        return self.region.leave(expr).xreplace(values)


@lru_cache(maxsize=512)
def _closed_form(w: sp.Expr, density: Density, region: Region, converges: bool) -> sp.Expr | None:
    value = None
    if converges:
        line = [(density.x, -sp.oo, sp.oo)]
        value = attempt(
            2 * _SECONDS, lambda: integrate_by_rules(region.leave(w), line, region.conditions)
        )
    if value is None:
        value = attempt(_SECONDS, partial(_by_antiderivatives, w, density, not converges))
    return None if value is None else reduce_gammas(region.leave(value), region)


def _by_antiderivatives(w: sp.Expr, density: Density, needed: bool) -> sp.Expr | None:
    x, total = density.x, sp.S.Zero
    points = sorted({sp.S.Zero, *density.breaks}, key=cmp_to_key(_compare))
    for low, high in pairwise([-sp.oo, *points, sp.oo]):
        inside = high - 1 if low.is_infinite else low + 1 if high.is_infinite else (low + high) / 2
        piece = one_branch(w, x, lambda part, at=inside: decided_sign(part.xreplace({x: at})))  # type: ignore[misc]
        primitive = _antiderivative(piece, x, needed)
        if primitive is None:
            return None
        flipped = (
            p for p in primitive.atoms(sp.log) if p.args[0].xreplace({x: inside}).is_negative
        )
        primitive = primitive.xreplace({p: sp.log(-p.args[0]) for p in flipped})
        for end, side in ((low, -1), (high, 1)):
            approach = side * FAR if end.is_infinite else end - side / FAR
            if (value := _constant_term(primitive.xreplace({x: approach}))) is None:
                return None
            total += side * value
    return normal_constant(total)


def _compare(a: sp.Expr, b: sp.Expr) -> int:
    return likely_sign(a - b)


@lru_cache(maxsize=512)
def _antiderivative(w: sp.Expr, x: sp.Symbol, needed: bool) -> sp.Expr | None:
    """Return an antiderivative. The slow, general search runs only if one is `needed`."""
    w = w.rewrite((sp.sinh, sp.cosh, sp.tanh, sp.sech), sp.exp)
    exponents = [sp.expand(e.args[0]) for e in w.atoms(sp.exp) if e.has(x)]
    rates = [exponent.diff(x) for exponent in exponents]
    if any(rate.has(x) for rate in rates):
        return None
    if rates and all((rate / rates[0]).is_Rational for rate in rates):
        # With z = exp(rate·x), a function of exponentials becomes algebraic.
        ratios = [rate / rates[0] for rate in rates]
        rate, z = rates[0] * sp.gcd_list(ratios), sp.Dummy("z", positive=True)
        in_z = sp.cancel(w.xreplace({x: sp.log(z) / rate}).expand(multinomial=False) / (rate * z))
        found = (
            None
            if max(abs(r / rate) for r in rates) > _LARGEST_DEGREE
            else _primitive(in_z, z, needed)
        )
        return None if found is None else found.xreplace({z: sp.exp(rate * x)})
    return _primitive(w, x, needed)


def _primitive(w: sp.Expr, x: sp.Symbol, needed: bool) -> sp.Expr | None:
    if not (needed or w.is_rational_function(x)):
        return None
    try:
        found = sp.integrate(w, x, conds="none")
    except (NotImplementedError, sp.PolynomialError):
        return None
    # These can be discontinuous, or hide a part that was not integrated.
    unsafe = (sp.Integral, sp.Piecewise, sp.RootSum, sp.I, sp.exp_polar, sp.hyper, sp.meijerg)
    poles = (sp.denom(sp.together(node.args[0])).has(x) for node in found.atoms(sp.atan))
    if found.has(*unsafe) or any(poles):
        return None
    error = sample((found.diff(x) / w).xreplace({x: sp.Rational(5, 7)}) - 1)  # sympy can be wrong
    return found if w == 0 or (error.is_finite and abs(error) < 1e-8) else None


def _constant_term(expr: sp.Expr) -> sp.Expr | None:
    for depth in (3, 8, 16):
        try:
            return expand(expr, FAR, depth).split()[1]
        except TooShallow:
            continue
        except (NoRuleError, NotPositive):
            break
    return None


def reduce_gammas(value: sp.Expr, region: Region) -> sp.Expr:
    """Shift each Γ to its smallest positive argument, so that ratios cancel and no pole appears."""

    def reduced(z: sp.Expr) -> sp.Expr:
        factor, z = sp.S.One, sp.expand(z)
        for _ in range(_LARGEST_DEGREE):
            if sign(region.enter(z - 1)) == 1:
                factor, z = factor * (z - 1), z - 1
            elif sign(region.enter(z)) != 1:
                factor, z = factor / z, z + 1
        return factor * sp.gamma(z)

    return value if value.is_number and value.has(Decimal) else value.replace(sp.gamma, reduced)


def between(a: sp.Expr, b: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return (K, c) such that ∫₀ᵘ xᵃ (u − x)ᵇ dx has the finite part u^(a+b+1)·(K + c log u)."""
    return _beta(a, b), _residue(a, b, -1) + _residue(b, a, -1)


def beyond(a: sp.Expr, b: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return (K, c) as `between` does, for ∫₀^∞ xᵃ (u + x)ᵇ dx with a + b < −1 and b < 0."""
    if _is_pole(a):
        c = _residue(a, b, 1)
        return c * (sp.digamma(-a) - sp.digamma(-a - b - 1)), c
    return sp.gamma(a + 1) * sp.gamma(-a - b - 1) / sp.gamma(-b), sp.S.Zero


def _is_pole(a: sp.Expr) -> bool:
    return bool(a.is_Integer and a < 0)


def _residue(a: sp.Expr, b: sp.Expr, side: int) -> sp.Expr:
    """Return the coefficient of 1/s in sᵃ (1 + side·s)ᵇ."""
    return sp.ff(b, -a - 1) / sp.factorial(-a - 1) * side ** (-a - 1) if _is_pole(a) else sp.S.Zero


@lru_cache(maxsize=512)
def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return the finite part of ∫₀¹ sᵃ (1 − s)ᵇ ds."""
    if _is_pole(a) and _is_pole(b):
        return _beta(a + 1, b) + _beta(a, b + 1)
    if _is_pole(b):
        return _beta(b, a)
    if not _is_pole(a):
        return sp.gamma(a + 1) * sp.gamma(b + 1) / sp.gamma(a + b + 2)
    if b.is_Integer:
        powers = (i for i in range(b + 1) if a + i != -1)
        return sp.Add(*((-1) ** i * sp.binomial(b, i) / (a + i + 1) for i in powers))
    return _residue(a, b, -1) * (sp.digamma(-a) - sp.digamma(a + b + 2))
