"""Integrands as functions of a cut and an offset from it, so that their sum is never rounded."""

from collections.abc import Container
from functools import cache

import sympy as sp

from symgeom.algebra.functions.nodes import Composite, Gap


class Displacement(Composite):
    """(cut − root) + offset, in that order, which is exact where the cut is near the root."""

    is_real = True

    def lowered(self) -> sp.Expr:
        cut, root, offset = self.args
        return Gap(cut if root == 0 else Gap(cut, root), -offset)


def linear_part(expr: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Return (a, b, rest) if `expr` is a sum a·x + b + rest with neither a nor b zero."""
    if not expr.is_Add:
        return None
    b, varying = expr.as_independent(x, as_Add=True)
    linear, rest = sp.sift(
        sp.Add.make_args(varying), lambda e: e.as_independent(x, as_Add=False)[1] == x, binary=True
    )
    a = sp.Add(*linear).xreplace({x: sp.S.One})
    return (a, b, sp.Add(*rest)) if a != 0 and b != 0 and not b.is_infinite else None


def at_offsets(
    expr: sp.Expr, x: sp.Symbol, cut: sp.Symbol, offset: sp.Symbol, rounded: Container[float] = ()
) -> sp.Expr:
    """Return `expr` at x = cut + offset, with each a·x + b measured from its root.

    A root that is among `rounded` as a double moves to that double, so that it meets the cut there.
    """
    plain = Displacement(cut, 0, offset)

    def linear(a: sp.Expr, b: sp.Expr) -> sp.Expr:
        root, rest = -b / a, sp.S.Zero
        if root.is_number and root.is_real:
            nearest = sp.Rational(float(root))
            root, rest = nearest, sp.S.Zero if float(root) in rounded else root - nearest
        value = a * Displacement(cut, root, offset if rest == 0 else Gap(offset, rest.evalf(20)))
        return value if a.is_zero is False else sp.Piecewise((b, sp.Eq(a, 0)), (value, True))

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        if e == x or not e.has(x):
            return plain if e == x else e
        if isinstance(e, sp.Rel):
            return e.func(visit(e.lhs - e.rhs), 0)
        if part := linear_part(e, x):
            return linear(*part[:2]) + visit(part[2])
        if isinstance(e, sp.log) and (part := linear_part(e.args[0], x)) and part[2] == 0:
            is_small = abs(part[0] * plain) < abs(part[1]) / 2  # log(1 + x) needs x itself there
            return sp.Piecewise(
                (e.xreplace({x: plain}), is_small), (sp.log(visit(e.args[0])), True)
            )
        return e.func(*map(visit, e.args))

    return visit(expr)
