"""Expand a sympy expression as its variable tends to +∞."""

from functools import lru_cache, reduce
from operator import add, mul

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.breakpoints import KINKS, one_branch
from symgeom.errors import InputError
from symgeom.series.monomials import Y, growth
from symgeom.series.series import Series, TooShallow
from symgeom.series.signs import decided_sign, likely_sign

_ANALYTIC = (sp.atan, sp.erf, sp.erfc, sp.sin, sp.cos)


class NoRuleError(InputError):
    """A function whose behaviour at infinity is not known here."""


def expand(expr: sp.Expr, y: sp.Symbol, depth: int) -> Series:
    """Return the series of `expr` as y → +∞, going deeper where terms cancel."""
    for extra in (0, 3, 9):
        try:
            series = _expand(expr, y, depth + extra)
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
def _expand(expr: sp.Expr, y: sp.Symbol, depth: int) -> Series:
    def series(part: sp.Expr) -> Series:
        return _expand(part, y, depth)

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
    if isinstance(expr, sp.asinh):
        z = expr.args[0]
        side = decided_sign(series(z).lead()[1])
        return series(side * sp.log(side * z + sp.sqrt(z**2 + 1)))
    if isinstance(expr, sp.besselk) and not expr.order.has(y):
        return _bessel(expr.order, series(expr.argument))
    if isinstance(expr, (*_ANALYTIC, TrigonometricFunction)):
        return _special(expr, series(expr.args[0]))
    raise NoRuleError(
        f"there is no rule for {expr.func.__name__} at infinity. Write the density with exp, log, "
        "powers, abs, hyperbolic functions, atan, erf, besselk or Piecewise."
    )


def _special(expr: sp.Expr, z: Series) -> Series:
    """Return the series of a function of one argument, whose series is `z`."""
    m, c = z.lead()
    if growth(m) <= 0:
        if not isinstance(expr, _ANALYTIC):
            raise NoRuleError(f"there is no rule for {expr.func.__name__}. Use sin and cos.")
        _, limit, small = z.split()
        t = sp.Dummy("t", real=True)
        return small.taylor(lambda n: expr.func(t).diff(t, n).subs(t, limit) / sp.factorial(n))
    if isinstance(expr, TrigonometricFunction):
        raise InputError(
            f"the tail oscillates, through {expr.func.__name__}, so it has no expansion in "
            "powers, logarithms and exponentials. Use a density whose tails settle."
        )
    side, inverse = decided_sign(c), z**-1
    if isinstance(expr, sp.atan):
        odd = (inverse * inverse).taylor(lambda n: sp.Rational((-1) ** n, 2 * n + 1)) * inverse
        return z.constant(side * sp.pi / 2) - odd
    tail = (z * z).times(-1).exp() * mills((inverse * inverse).times(sp.S.Half)) * inverse
    erfc = z.constant(1 - side) + tail.times(1 / sp.sqrt(sp.pi))
    return erfc if isinstance(expr, sp.erfc) else z.constant(1) - erfc


def _bessel(order: sp.Expr, z: Series) -> Series:
    """Return Hankel's expansion of K, for a large argument."""
    if growth(z.lead()[0]) <= 0:
        raise NoRuleError("there is no rule for besselk, except where its argument is large.")

    def coefficient(n: int) -> sp.Expr:
        factors = ((4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, n + 1))
        return sp.Mul(*factors)

    scale = (z**-sp.S.Half * z.times(-1).exp()).times(sp.sqrt(sp.pi / 2))
    return scale * (z**-1).taylor(coefficient)


def mills(inverse_square: Series) -> Series:
    """Return g·Φ(−g)/φ(g) = 1 − 1/g² + 3/g⁴ − …, given the series of 1/g²."""
    return inverse_square.taylor(lambda n: (-1) ** n * sp.factorial2(2 * n - 1))
