"""Exact arguments that an expression is 0 wherever all its parts are finite.

Each rewriting is an identity there, with the principal values of roots and logarithms.
"""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.stand_ins import factor, is_of_vast_degree
from symgeom.verification.claims.typed import RANGED, Slope

_MAX_SHIFT = 100
_QUOTIENTS = (sp.factorial, sp.binomial, sp.beta, sp.RisingFactorial)
_GAMMAS = (*_QUOTIENTS, sp.gamma, sp.polygamma, sp.harmonic)


def cancels(gap: sp.Expr) -> bool:
    """Cancel in the field of rational functions of all that is not a sum, product or power."""
    atoms: dict[sp.Expr, sp.Dummy] = {}

    def mask(node: sp.Expr) -> sp.Expr:
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return node.func(*map(mask, node.args))
        return node if node.is_Rational else atoms.setdefault(node, sp.Dummy())

    masked = mask(gap)
    if masked.is_Number or gap.has(sp.nan, sp.zoo):
        return masked == 0 and not gap.has(sp.nan, sp.zoo)
    field = sp.field(list(atoms.values()), sp.QQ)[0]  # each of its sums takes a gcd
    is_whole = all(power.exp > 0 for power in masked.atoms(sp.Pow))
    numerator = field.ring.from_expr(masked) if is_whole else field.from_expr(masked).numer
    if not numerator or all(atom.is_Symbol for atom in atoms):
        return not numerator
    return bool(sp.expand(numerator.as_expr(*atoms)) == 0)


def vanishes(gap: sp.Expr, facts: Facts | None = None) -> bool:
    """Say whether `gap` is 0 once its functions are written in terms of few."""
    if cancels(gap):
        return True
    if not gap.has(sp.Function) and all(power.exp.is_Integer for power in gap.atoms(sp.Pow)):
        return False
    return any(map(cancels, _forms(gap, facts or Facts())))


def _forms(gap: sp.Expr, facts: Facts) -> Iterator[sp.Expr]:
    gap = gap.xreplace({node: sp.Dummy() for node in gap.atoms(*RANGED, sp.Piecewise)})
    positive = [f for f in gap.atoms(sp.loggamma) if facts.sign(f.args[0]) == 1]
    gap = factor_inside(gap.xreplace({f: sp.log(sp.gamma(f.args[0])) for f in positive}))
    if any(p.exp.is_integer and not p.exp.is_number for p in gap.atoms(sp.Pow)):
        yield sp.powsimp(sp.expand_power_base(gap), combine="exp")
    gap = _by_recurrences(_without_singular_gammas(gap, facts))
    gap = gap.rewrite(sp.erfc, sp.erf).rewrite((sp.asinh, sp.acosh, sp.atanh), sp.log)
    gap = gap.replace(sp.acos, lambda u: sp.pi / 2 - sp.asin(u))
    waves = {type(f) for f in gap.atoms(TrigonometricFunction, HyperbolicFunction)}
    plain = gap.rewrite(tuple(waves), sp.exp) if waves else gap
    yield sp.expand(sp.expand_log(factor_inside(plain), factor=True), multinomial=False)
    if is_of_vast_degree(gap) or not all(s.is_real for s in gap.free_symbols):
        return
    yield tidy(sp.expand_trig(gap) if gap.has(TrigonometricFunction) else gap, facts)
    if len(gap.atoms(sp.gamma)) > 1:
        yield tidy(_by_recurrences(gap.replace(sp.gamma, _duplicated)), facts)
        yield from _forms(reflected, facts) if (reflected := _reflected(gap)) != gap else ()


def _without_singular_gammas(gap: sp.Expr, facts: Facts) -> sp.Expr:
    """Put symbols for the gamma functions whose recurrences could lose a value at a pole.

    A recurrence is an identity of meromorphic functions. It extends by continuity to the poles that
    it brings in, if the arguments are polynomials. At a negative whole n, C(n, k) is continuous
    only as n moves and k stays; so n must have a symbol that no such k has.
    """
    poles = [f.args[0] - int(isinstance(f, sp.gamma)) for f in gap.atoms(sp.factorial, sp.gamma)]
    singular = [
        f
        for f in gap.atoms(sp.binomial, sp.RisingFactorial)
        if f.args[0] not in poles or isinstance(f, sp.RisingFactorial)
        if facts.sign(f.args[0] + int(isinstance(f, sp.binomial))) != 1
        if f.args[0].is_integer is not False and not f.args[1].is_Integer
    ]
    fixed = {s for f in singular for s in f.args[1].free_symbols}
    hidden = [f for f in singular if f.args[0].free_symbols <= fixed]
    hidden += [
        f
        for f in gap.atoms(*_GAMMAS)
        if not all(_is_polynomial(u) or (facts.sign(u) == 1 and _is_analytic(u)) for u in f.args)
    ]
    return gap.xreplace({f: sp.Dummy() for f in hidden})


def _is_polynomial(u: sp.Expr) -> bool:
    return not u.has(sp.Function) and (u.is_number or bool(u.is_rational_function()))


def _is_analytic(u: sp.Expr) -> bool:
    """Say whether `u` has no kink, by which it could stay at a pole on an open set."""
    has_root = any(
        not power.exp.is_Integer and not power.base.is_positive for power in u.atoms(sp.Pow)
    )
    return not (has_root or u.has(sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.asin, sp.acos))


def _by_recurrences(gap: sp.Expr) -> sp.Expr:
    def shifted(node: sp.Expr) -> sp.Expr:
        return sp.expand_func(node.func(*map(sp.expand, node.args)), deep=False)

    gap = gap.replace(
        lambda e: isinstance(e, sp.binomial | sp.RisingFactorial) and e.args[1].is_Integer, shifted
    )
    gap = gap.replace(sp.RisingFactorial, lambda a, k: sp.gamma(a + k) / sp.gamma(a))
    gap = gap.rewrite(_QUOTIENTS, sp.gamma, piecewise=False).rewrite(sp.harmonic, sp.polygamma)
    arguments = [node.args[-1] for node in sp.ordered(gap.atoms(sp.gamma, sp.polygamma))]

    def aligned(node: sp.Expr) -> sp.Expr:
        """Shift the argument to the first one from which it differs by a whole number."""
        *order, z = node.args
        w, n = next((w, n) for w in (*arguments, z) if (n := sp.cancel(z - w)).is_Integer)
        t = sp.Dummy()
        near = (
            sp.expand_func(node.func(*order, t + n)).xreplace({t: w})
            if abs(n) < _MAX_SHIFT
            else node
        )
        return near.replace(is_gamma, shifted)

    def is_gamma(node: sp.Expr) -> bool:
        return isinstance(node, sp.gamma | sp.polygamma)

    return gap.replace(is_gamma, aligned)


def _duplicated(z: sp.Expr) -> sp.Expr:
    """Apply Legendre's formula to an argument whose symbols all have even coefficients."""
    if z.is_number or not z.as_coeff_Add()[1].as_content_primitive()[0].is_even:
        return sp.gamma(z)
    return 2 ** (z - 1) / sp.sqrt(sp.pi) * sp.gamma(z / 2) * sp.gamma(z / 2 + sp.S.Half)


def _reflected(gap: sp.Expr) -> sp.Expr:
    """Apply Euler's formula to one pair Γ(z), Γ(n - z) with a whole n and a real z."""
    arguments = [f.args[0] for f in sp.ordered(gap.atoms(sp.gamma))]
    for i, z in enumerate(arguments):
        is_free = not (z.is_integer or any(s.is_integer for s in z.free_symbols))
        if is_free and any((z + w).is_Integer for w in arguments[:i]):
            return gap.xreplace({sp.gamma(z): sp.pi / (sp.sin(sp.pi * z) * sp.gamma(1 - z))})
    return gap


def factor_inside(expr: Any) -> Any:
    """Factor the arguments of functions and roots, so that equal ones look alike."""
    if not expr.args or isinstance(expr, (*RANGED, Slope, sp.Piecewise)):
        return expr
    node = expr.func(*map(factor_inside, expr.args))
    if node.is_Pow and not node.exp.is_Integer:
        return factor(node.base) ** sp.cancel(node.exp)
    if isinstance(node, sp.exp):
        return sp.exp(sp.cancel(node.exp))
    if node.is_Function and all(isinstance(arg, sp.Expr) for arg in node.args):
        return node.func(*map(factor, node.args))
    return node
