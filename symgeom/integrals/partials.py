"""Derivatives of special functions that have no closed form, such as ζ′(s), as numbers."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str

from symgeom.precise.context import mp, precision

_SAME_IN_MPMATH = ("zeta", "besseli", "besselj", "besselk", "bessely", "polylog", "expint")
_SPARE_BITS = 0, 100, 400, 1200


class NumericDerivative(sp.Expr):
    """A partial derivative of a function of sympy's, at a point.

    The arguments are the function's name, the order in each argument, and the point. Unlike a
    `sympy.Derivative`, it binds no variable, so any value may be put in.
    """

    is_commutative = True

    @property
    def point(self) -> tuple[sp.Expr, ...]:
        return self.args[2:]

    def function(self) -> Callable[..., Any]:
        """Return the derivative as a function of numbers."""
        name, orders = self.args[0].name, tuple(map(int, self.args[1]))
        f = getattr(mp, name) if name in _SAME_IN_MPMATH else _through_sympy(getattr(sp, name))

        def value(*point: Any) -> Any:
            # A difference loses the bits by which f exceeds its slope, and needs a step that is
            # small for the point.
            least = max(
                (abs(mp.mag(p)) for p, n in zip(point, orders, strict=True) if p and n), default=0
            )
            for spare in _SPARE_BITS:
                with mp.extraprec(min(least, _SPARE_BITS[-1]) + spare):
                    slope = mp.diff(f, point, orders)
                if abs(slope) >= mp.ldexp(abs(f(*point)), -spare - 10):
                    break
            return +slope

        return value

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        name, orders = self.args[:2]
        terms = []
        for slot, argument in enumerate(self.point):
            higher = sp.Tuple(*(n + int(i == slot) for i, n in enumerate(orders)))
            terms.append(self.func(name, higher, *self.point) * argument.diff(symbol))
        return sp.Add(*terms)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        with precision(prec + 20):
            point = [mp.convert(a._to_mpmath(mp.prec)) for a in self.point]
            return sp.Expr._from_mpmath(self.function()(*point), prec)

    def as_derivative(self) -> sp.Expr:
        """Return the same quantity as a sympy ``Derivative``."""
        name, orders = self.args[:2]
        slots = [sp.Dummy("xi") if n else a for a, n in zip(self.point, orders, strict=True)]
        moving = [part for part in zip(slots, orders, self.point, strict=True) if part[1]]
        form = sp.Derivative(getattr(sp, name.name)(*slots), *(part[:2] for part in moving))
        return form.subs([(slot, argument) for slot, _, argument in moving])

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.as_derivative()))

    _latex = _sympystr

    def _pretty(self, printer: Any) -> Any:
        return printer._print(self.as_derivative())


def _through_sympy(function: type) -> Callable[..., Any]:
    def value(*point: Any) -> Any:
        numbers = (sp.Expr._from_mpmath(mp.convert(p), mp.prec) for p in point)
        return mp.convert(function(*numbers)._to_mpmath(mp.prec))

    return value


def numeric_derivatives(expr: Any) -> Any:
    """Return `expr` with a `NumericDerivative` for each open derivative of a special function."""

    def convert(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.Subs):
            if node.expr.has(sp.Derivative, AppliedUndef) or not node.expr.has(NumericDerivative):
                return node
            return node.expr.xreplace(dict(zip(node.variables, node.point, strict=True)))
        return _differentiated(node.expr, node.variable_count) or node

    if not expr.has(sp.Derivative):
        return expr
    return expr.replace(lambda node: isinstance(node, sp.Derivative | sp.Subs), convert)


def _differentiated(f: sp.Expr, variables: Sequence[sp.Tuple]) -> sp.Expr | None:
    name = type(f).__name__
    is_special = type(f).__module__.startswith("sympy.functions.special") and hasattr(sp, name)
    is_smooth = is_special and not isinstance(f, sp.Heaviside | sp.DiracDelta | sp.KroneckerDelta)
    if is_smooth and all(isinstance(a, sp.Expr) for a in f.args):
        f = NumericDerivative(Str(name), sp.Tuple(*[0] * len(f.args)), *f.args)
    if not isinstance(f, NumericDerivative) or not all(n.is_Integer for _, n in variables):
        return None
    return f.diff(*variables)
