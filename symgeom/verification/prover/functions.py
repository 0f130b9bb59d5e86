"""The functions that a proof may use, and where each is real and analytic.

A function that is not listed here is never differentiated, expanded or given a sign.
"""

from functools import cache
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.functions import completed
from symgeom.convexity.sizes import Unproved

Signs = frozenset[int]
NEGATIVE, ZERO, POSITIVE = (frozenset({sign}) for sign in (-1, 0, 1))
NONPOSITIVE, NONZERO, NONNEGATIVE = NEGATIVE | ZERO, NEGATIVE | POSITIVE, ZERO | POSITIVE
ANY = NONZERO | ZERO
#: The signs of lhs - rhs for which a relation holds.
ALLOWED = {"==": ZERO, "!=": NONZERO, ">": POSITIVE, ">=": NONNEGATIVE}
ALLOWED |= {"<": NEGATIVE, "<=": NONPOSITIVE}


class Smooth(sp.Function):
    """An arbitrary smooth function, or one of its partial derivatives."""

    is_number, is_real = False, True
    source: Any
    orders: tuple[int, ...]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self.shifted(argindex - 1, 1)

    def shifted(self, place: int, step: int) -> sp.Expr:
        """Return the derivative whose order in one argument differs by `step`."""
        orders = tuple(n + step * (i == place) for i, n in enumerate(self.orders))
        return (_partial(self.source, orders) if any(orders) else self.source)(*self.args)


ARBITRARY = (AppliedUndef, Smooth)
ENTIRE = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.erf, sp.erfc, sp.erfi)
ON_THE_LINE = (*ENTIRE, sp.tanh, sp.sech, sp.atan, sp.asinh, *ARBITRARY)
#: These have the sign of their argument.
ODD = (sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.erfi, sp.asin, sp.atanh, sp.sign)
#: These are real and analytic wherever they are finite.
MEROMORPHIC = (sp.tan, sp.sec, sp.cot, sp.csc, sp.coth, sp.csch, sp.gamma, sp.factorial)
#: These are defined on the edge of their domain of analyticity too.
CLOSED = (sp.asin, sp.acos, sp.acosh, sp.LambertW)
#: These are defined on the whole line.
STEPS = (sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.KroneckerDelta, sp.Si)

_POSITIVE: dict[tuple[type, ...], Any] = {
    (sp.log, sp.gamma, sp.loggamma, sp.Ci): lambda u: [u],
    (sp.asin, sp.acos, sp.atanh, sp.erfinv): lambda u: [1 - u, 1 + u],
    (sp.acosh,): lambda u: [u - 1],
    (sp.erfcinv,): lambda u: [u, 2 - u],
    (sp.factorial,): lambda u: [u + 1],
    (sp.binomial,): lambda n, k: [n + 1, k + 1, n - k + 1],
    (sp.harmonic,): lambda n, *_: [n + 1],
    (sp.beta, sp.lowergamma): lambda *args: args,
    (sp.RisingFactorial,): lambda a, k: [a, a + k],
    (sp.polygamma,): lambda n, u: [n + 1 if n.is_Integer else sp.S.Zero, u],
    (sp.zeta,): lambda s, *a: [s - 1, *a],
    (sp.besseli, sp.besselj): lambda order, z: [sp.S.One if order.is_Integer else z],
    (sp.besselk, sp.bessely, sp.uppergamma, sp.expint): lambda _, z: [z],
    (sp.polylog,): lambda _, z: [1 - z, 1 + z],
    (sp.LambertW,): lambda u, *branch: [u + sp.exp(-1), *(sp.S.NegativeOne for _ in branch)],
}
_NONZERO: dict[tuple[type, ...], Any] = {
    (sp.Abs, sp.sign, sp.coth, sp.csch, sp.Ei): lambda u: [u],
    (sp.Si, sp.LambertW, sp.polylog): lambda *args: args[-1:],  # the derivative is 0/0 there
    (sp.tan, sp.sec): lambda u: [sp.cos(u)],
    (sp.cot, sp.csc): lambda u: [sp.sin(u)],
    (sp.floor, sp.ceiling): lambda u: [sp.sin(sp.pi * u)],
    (sp.KroneckerDelta,): lambda i, j: [i - j],
}


def domain(node: Any) -> list[tuple[sp.Expr, Signs]]:
    """Return signs under which a function is real and analytic, with finite rules for its slope."""
    if node.is_Add or node.is_Mul or isinstance(node, ON_THE_LINE):
        return []
    if node.is_Pow and node.exp.is_Integer:
        return [(node.base, NONZERO)] * bool(node.exp < 0)
    if node.is_Pow:
        return [(node.base, POSITIVE)]
    found = [
        (gap, signs)
        for table, signs in ((_POSITIVE, POSITIVE), (_NONZERO, NONZERO))
        for kinds, rule in table.items()
        if issubclass(node.func, kinds)
        for gap in rule(*node.args)
    ]
    if not found:
        raise Unproved
    return found


def differentiated(f: sp.Expr, x: sp.Symbol, order: int = 1) -> sp.Expr:
    """Apply the rules of differentiation. They hold where every part is analytic."""
    f = f.replace(
        lambda node: isinstance(node, AppliedUndef),
        lambda call: _partial(call.func, (0,) * len(call.args))(*call.args),
    )
    slope = completed(sp.diff(f, x, order))
    if slope.has(sp.Derivative):
        raise Unproved
    return slope.replace(
        lambda node: isinstance(node, Smooth) and not any(node.orders),
        lambda call: call.source(*call.args),
    )


@cache
def _partial(source: Any, orders: tuple[int, ...]) -> Any:
    """sympy's own partial derivatives bind variables, which a substitution could capture."""
    return type(f"{source}{list(orders)}", (Smooth,), {"source": source, "orders": orders})
