"""Expand a sympy expression as its variable tends to +∞."""

from collections.abc import Callable
from functools import lru_cache, reduce
from operator import add, mul

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.breakpoints import KINKS, one_branch
from symgeom.errors import InputError
from symgeom.series.forms import Within, at_infinity, by_definition
from symgeom.series.monomials import ONE, Y, growth
from symgeom.series.series import Series, TooShallow
from symgeom.series.signs import decided_sign, likely_sign

# The forms of these at infinity have any number of terms, and remainders that do not oscillate.
_WITH_TAILS = (
    sp.atan,
    sp.asinh,
    sp.erf,
    sp.erfc,
    sp.besseli,
    sp.besselk,
    sp.loggamma,
    sp.polygamma,
)
# Each function is smooth in its last argument t, wherever this is positive.
_SMOOTH_WHERE: dict[tuple[type, ...], Callable[[sp.Expr], sp.Expr]] = {
    (sp.atan, sp.asinh, sp.erf, sp.erfc, sp.erfi, sp.sin, sp.cos): lambda t: sp.S.One,
    (sp.asin, sp.acos, sp.erfinv): lambda t: 1 - t**2,
    (sp.loggamma, sp.polygamma, sp.besseli, sp.besselj, sp.besselk): lambda t: t,
}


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
    if not expr.has(y, Within):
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
    if isinstance(expr, Within):
        return empty.like(bounds=series(expr.args[0]).orders)
    if (form := by_definition(expr)) is not None:
        return series(form)
    if isinstance(expr, sp.gamma):
        return _gamma(expr.args[0], series)
    if isinstance(expr, sp.Function) and not any(arg.has(y) for arg in expr.args[:-1]):
        z = series(expr.args[-1])
        return series(_at_infinity(expr, z)) if growth(z.lead()[0]) > 0 else _taylor(expr, z)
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


def _at_infinity(expr: sp.Expr, z: Series) -> sp.Expr:
    """Return the form of a function whose last argument, with the series `z`, is large."""
    if isinstance(expr, TrigonometricFunction):
        raise InputError(
            f"the tail oscillates, through {expr.func.__name__}, so it has no expansion in "
            "powers, logarithms and exponentials. Use a density whose tails settle."
        )
    form = at_infinity(expr, decided_sign(z.lead()[1]), z.depth + 1)
    if form is None or not isinstance(expr, _WITH_TAILS):
        raise _no_rule(expr)
    return form
