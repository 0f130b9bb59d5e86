"""Special functions in terms of simpler ones: by definition, or asymptotically with a remainder."""

from collections.abc import Callable
from typing import Any

import sympy as sp


class Within(sp.Function):
    """A quantity that is at most a constant times its argument."""


_DEFINITIONS: dict[Any, Callable[..., sp.Expr]] = {
    sp.tan: lambda u: sp.sin(u) / sp.cos(u),
    sp.cot: lambda u: sp.cos(u) / sp.sin(u),
    sp.sec: lambda u: 1 / sp.cos(u),
    sp.csc: lambda u: 1 / sp.sin(u),
    sp.coth: lambda u: 1 / sp.tanh(u),
    sp.csch: lambda u: 1 / sp.sinh(u),
    sp.atanh: lambda u: (sp.log(1 + u) - sp.log(1 - u)) / 2,
    sp.acosh: lambda u: sp.log(u + sp.sqrt(u**2 - 1)),
    sp.factorial: lambda u: sp.gamma(u + 1),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    sp.binomial: lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    sp.harmonic: lambda *args: sp.harmonic(*args).rewrite(sp.polygamma),
}


def by_definition(node: sp.Expr) -> sp.Expr | None:
    """Return a call in more basic functions, or None if it is one of those."""
    form = _DEFINITIONS[node.func](*node.args) if node.func in _DEFINITIONS else node
    return None if form == node else form


def at_infinity(node: sp.Expr, sign: int, terms: int) -> sp.Expr | None:
    """Return the form of a call whose last argument tends to sign·∞, or None if none is known."""
    kind, (*orders, u) = node.func, node.args

    def series(coefficient: Callable[[int], sp.Expr], small: sp.Expr) -> sp.Expr:
        total = Within(1)
        for k in reversed(range(terms)):
            total = coefficient(k) + sp.Mul(small, total, evaluate=False)
        return total

    if kind in (sp.sinh, sp.cosh, sp.tanh, sp.sech):
        return node.rewrite(sp.exp, deep=False)
    if kind is sp.atan:
        return sign * sp.pi / 2 - series(lambda k: sp.Rational((-1) ** k, 2 * k + 1), u**-2) / u
    if kind is sp.asinh:
        return sign * sp.log(sign * u + sp.sqrt(u**2 + 1))
    if kind in (sp.erf, sp.erfc):
        ratio = series(lambda k: sp.factorial2(2 * k - 1) / (-2) ** k, u**-2)
        tail = sp.exp(-(u**2)) / (u * sp.sqrt(sp.pi)) * ratio
        return sign - tail if kind is sp.erf else 1 - sign + tail
    if kind is sp.Si:
        return sign * sp.pi / 2 + Within(1 / u)
    if kind is sp.Ei:
        return Within(sp.exp(u) / u)
    if sign < 0:
        return None
    if kind is sp.Ci:
        return Within(1 / u)
    if kind is sp.uppergamma:
        return u ** (orders[0] - 1) * sp.exp(-u) * (1 + Within(1 / u))
    if kind in (sp.besseli, sp.besselk):  # Hankel's expansions
        side, square = 1 if kind is sp.besseli else -1, 4 * orders[0] ** 2

        def hankel(k: int) -> sp.Expr:
            return sp.Mul(*(side * ((2 * j - 1) ** 2 - square) / (8 * j) for j in range(1, k + 1)))

        return sp.exp(side * u) / sp.sqrt(2 * sp.pi**side) / sp.sqrt(u) * series(hankel, 1 / u)
    if kind is sp.gamma:
        return sp.exp(sp.loggamma(u), evaluate=False)
    order = orders[0] + 1 if kind is sp.polygamma else sp.S.Zero
    if kind not in (sp.loggamma, sp.polygamma) or not order.is_Integer or order < 0:
        return None

    def stirling(k: int) -> sp.Expr:
        return sp.bernoulli(2 * k + 2) / ((2 * k + 2) * (2 * k + 1)) * sp.ff(-2 * k - 1, order)

    t = sp.Dummy("t", positive=True)
    head = ((t - sp.S.Half) * sp.log(t) - t + sp.log(2 * sp.pi) / 2).diff(t, order)
    return sp.expand(head).xreplace({t: u}) + series(stirling, u**-2) / u ** (1 + order)
