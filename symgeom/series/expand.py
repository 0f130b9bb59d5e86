"""Expand a sympy expression as its variable tends to +∞."""

from collections.abc import Callable
from functools import lru_cache, reduce
from operator import add, mul

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.breakpoints import KINKS, one_branch
from symgeom.errors import InputError
from symgeom.series.monomials import ONE, Y, growth
from symgeom.series.series import Series, TooShallow
from symgeom.series.signs import decided_sign, likely_sign

_WITH_TAILS = (sp.atan, sp.erf, sp.erfc, sp.besseli, sp.besselk, sp.loggamma, sp.polygamma)
# Each function is smooth in its last argument t, wherever this is positive.
_SMOOTH_WHERE: dict[tuple[type, ...], Callable[[sp.Expr], sp.Expr]] = {
    (sp.atan, sp.asinh, sp.erf, sp.erfc, sp.erfi, sp.sin, sp.cos, AppliedUndef): lambda t: sp.S.One,
    (sp.asin, sp.acos, sp.erfinv): lambda t: 1 - t**2,
    (sp.loggamma, sp.polygamma, sp.besseli, sp.besselj, sp.besselk): lambda t: t,
}
_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.tan: lambda z: sp.sin(z) / sp.cos(z),
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.atanh: lambda z: (sp.log(1 + z) - sp.log(1 - z)) / 2,
    sp.acosh: lambda z: sp.log(z + sp.sqrt(z**2 - 1)),
    sp.factorial: lambda z: sp.gamma(z + 1),
    sp.binomial: lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
}


class Bounded(sp.Function):
    """Stands for a function of which nothing is known, but that it stays bounded."""


class NoRuleError(InputError):
    """A function whose behaviour at infinity is not known here."""


def expand(expr: sp.Expr, y: sp.Symbol, depth: int) -> Series:
    """Return the series of `expr` as y → +∞, going deeper where terms cancel."""
    for extra in (0, 3, 9):
        try:
            series = to_depth(expr, y, depth + extra)
            if series.terms or not series.bounds:
                return series.truncated(depth)
        except TooShallow:
            continue
    raise NoRuleError(f"the terms of {expr} cancel beyond the depth of the expansion. Simplify it.")


def with_erfc_tails(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Write each erf and erfc by the erfc that is small as x → ∞, so that the constants cancel."""
    y = sp.Dummy("y", positive=True)

    def by_tail(node: sp.Expr) -> sp.Expr:
        z = node.args[0]
        side = likely_sign(expand(z.xreplace({x: y}), y, 1).lead()[1])
        erf = side * (1 - sp.erfc(side * z, evaluate=False))
        return erf if node.func is sp.erf else 1 - erf

    return expr.xreplace({e: by_tail(e) for e in expr.atoms(sp.erf, sp.erfc) if e.has(x)})


@lru_cache(maxsize=1 << 10)
def to_depth(expr: sp.Expr, y: sp.Symbol, depth: int) -> Series:
    """Return the series as y → +∞, of which only the remainder may be left."""

    def series(part: sp.Expr) -> Series:
        return to_depth(part, y, depth)

    empty = Series((), (), depth)
    if not expr.has(y):
        return empty.constant(expr)
    if expr == y:
        return empty.like([(Y, sp.S.One)])
    if expr.is_Add or expr.is_Mul:
        return reduce(add if expr.is_Add else mul, map(series, expr.args))
    if expr.is_Pow:
        if expr.exp.has(y):
            return (series(expr.exp) * series(expr.base).log()).exp()
        return series(expr.base) ** expr.exp
    if isinstance(expr, sp.exp):
        return series(expr.args[0]).exp()
    if isinstance(expr, sp.log):
        return series(expr.args[0]).log()
    if isinstance(expr, KINKS):
        piece = one_branch(expr, y, lambda u: decided_sign(series(u).lead()[1]), sp.S.Zero)
        if piece == expr:
            raise InputError("a constant chooses the branch of the density. Give it a value.")
        return series(piece)
    if isinstance(expr, HyperbolicFunction):
        return series(expr.rewrite(sp.exp))
    if isinstance(expr, Bounded):
        return empty.like(bounds=[ONE])
    if expr.func in _REWRITES:
        return series(_REWRITES[expr.func](*expr.args))
    if isinstance(expr, sp.harmonic) and len(expr.args) == 1:
        return series(sp.polygamma(0, expr.args[0] + 1) + sp.EulerGamma)
    if isinstance(expr, sp.gamma):
        return _gamma(expr.args[0], series)
    if isinstance(expr, sp.asinh) and growth(series(expr.args[0]).lead()[0]) > 0:
        z = expr.args[0]
        side = decided_sign(series(z).lead()[1])
        return series(side * sp.log(side * z + sp.sqrt(z**2 + 1)))
    if isinstance(expr, sp.Function) and not any(arg.has(y) for arg in expr.args[:-1]):
        z = series(expr.args[-1])
        return _at_infinity(expr, z) if growth(z.lead()[0]) > 0 else _taylor(expr, z)
    raise _no_rule(expr)


def _no_rule(expr: sp.Expr) -> NoRuleError:
    return NoRuleError(
        f"there is no rule for {expr.func.__name__} at infinity. Write the density with exp, log, "
        "powers, abs, hyperbolic functions, atan, erf, besselk or Piecewise."
    )


def _taylor(expr: sp.Expr, z: Series) -> Series:
    """Return the series of a function whose last argument, with the series `z`, has a limit."""
    _, limit, small = z.split()
    margins = [of(limit) for kinds, of in _SMOOTH_WHERE.items() if isinstance(expr, kinds)]
    is_entire = isinstance(expr, sp.besseli | sp.besselj) and expr.order.is_Integer
    if not (is_entire or (margins and decided_sign(margins[0]) > 0)):
        raise _no_rule(expr)
    t = sp.Dummy("t", real=True)
    f = expr.func(*expr.args[:-1], t)
    return small.taylor(lambda n: f.diff(t, n).subs(t, limit) / sp.factorial(n))


def _gamma(z: sp.Expr, series: Callable[[sp.Expr], Series]) -> Series:
    m, c = series(z).lead()
    if growth(m) < 0:
        return series(sp.gamma(z + 1, evaluate=False)) / series(z)
    logarithm = series(sp.loggamma(z, evaluate=False))
    if m != ONE:
        return logarithm.exp()
    return (logarithm - series(sp.loggamma(c))).exp().times(sp.gamma(c))


def _at_infinity(expr: sp.Expr, z: Series) -> Series:
    """Return the series of a function whose last argument, with the series `z`, is large."""
    if isinstance(expr, TrigonometricFunction):
        raise InputError(
            f"the tail oscillates, through {expr.func.__name__}, so it has no expansion in "
            "powers, logarithms and exponentials. Use a density whose tails settle."
        )
    if not isinstance(expr, _WITH_TAILS):
        raise _no_rule(expr)
    side, inverse = decided_sign(z.lead()[1]), z**-1
    if isinstance(expr, sp.atan):
        odd = (inverse * inverse).taylor(lambda n: sp.Rational((-1) ** n, 2 * n + 1)) * inverse
        return z.constant(side * sp.pi / 2) - odd
    if not isinstance(expr, sp.erf | sp.erfc):
        if side < 0:
            raise _no_rule(expr)
        return (
            _stirling(expr, z) if isinstance(expr, sp.loggamma | sp.polygamma) else _bessel(expr, z)
        )
    tail = (z * z).times(-1).exp() * mills((inverse * inverse).times(sp.S.Half)) * inverse
    erfc = z.constant(1 - side) + tail.times(1 / sp.sqrt(sp.pi))
    return erfc if isinstance(expr, sp.erfc) else z.constant(1) - erfc


def _stirling(expr: sp.Expr, z: Series) -> Series:
    """Return Stirling's series for log Γ or one of its derivatives."""
    order = sp.S.Zero if isinstance(expr, sp.loggamma) else expr.args[0] + 1
    if not (order.is_Integer and order >= 0):
        raise _no_rule(expr)
    t = sp.Dummy("t", positive=True)
    head = ((t - sp.S.Half) * sp.log(t) - t + sp.log(2 * sp.pi) / 2).diff(t, order)

    def coefficient(n: int) -> sp.Expr:
        return sp.bernoulli(2 * n + 2) / ((2 * n + 2) * (2 * n + 1)) * sp.ff(-2 * n - 1, order)

    total = (z**-2).taylor(coefficient) * z ** (-1 - order)
    for term in sp.Add.make_args(sp.expand(head)):
        c, power = term.subs(sp.log(t), 1).as_coeff_exponent(t)
        part = (z**power if power else z.constant(1)).times(c)
        total += part * z.log() if term.has(sp.log(t)) else part
    return total


def _bessel(expr: sp.Expr, z: Series) -> Series:
    """Return Hankel's expansion of I or K."""
    side, c = (1, 1 / (2 * sp.pi)) if isinstance(expr, sp.besseli) else (-1, sp.pi / 2)

    def coefficient(n: int) -> sp.Expr:
        factors = ((4 * expr.order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, n + 1))
        return (-side) ** n * sp.Mul(*factors)

    scale = (z**-sp.S.Half * z.times(side).exp()).times(sp.sqrt(c))
    return scale * (z**-1).taylor(coefficient)


def mills(inverse_square: Series) -> Series:
    """Return g·Φ(−g)/φ(g) = 1 − 1/g² + 3/g⁴ − …, given the series of 1/g²."""
    return inverse_square.taylor(lambda n: (-1) ** n * sp.factorial2(2 * n - 1))
