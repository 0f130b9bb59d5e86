"""Read a density on the line, and refuse one that is outside the method."""

from dataclasses import dataclass
from functools import cached_property, partial

import sympy as sp

from symgeom.algebra.breakpoints import exact_breakpoints, is_linear, named_points, without_deltas
from symgeom.algebra.derivatives import derivative
from symgeom.convexity.profiles.removable import filled
from symgeom.convexity.split import T
from symgeom.errors import InputError
from symgeom.series.expand import NoRuleError, expand
from symgeom.series.monomials import ONE, Y, is_integrable
from symgeom.series.series import NotPositive, Series
from symgeom.series.signs import (
    Undecided,
    decided_sign,
    linear_roots,
    normal_constant,
    sign,
    undecided_factor,
)

FAR = sp.Dummy("y", positive=True)
"""The variable that tends to ∞."""

_ROUNDING = 1e-13


@dataclass(frozen=True)
class Density:
    """A positive function `f` of the real symbol `x`, which need not have mass 1."""

    f: sp.Expr
    x: sp.Symbol

    @cached_property
    def log(self) -> sp.Expr:
        """log f, as a sum over the factors of f."""
        return _logarithm(self.f, self.x)

    @cached_property
    def real_log(self) -> sp.Expr:
        """log f for use in floats, where factors may change sign together, as in x/sinh x."""
        x, log = self.x, _logarithm(self.f, self.x, keeps_ratios=True)
        terms = sp.Add.make_args(log)
        singular = sp.Add(*(t for t in terms if any(_is_infinite(t, x, p) for p in self.breaks)))
        return log - singular + filled(singular.xreplace({x: T})).xreplace({T: x})

    @cached_property
    def slope(self) -> sp.Expr:
        """f′/f."""
        return slope_of(self.log, self.x)

    @cached_property
    def is_even(self) -> bool:
        """Whether f(−x) = f(x) is evident."""
        return parity(self.f, self.x) == 1

    @cached_property
    def centred(self) -> "Density":
        """f shifted by the mean of its `named_points`, if that makes it even; else f."""
        x, marks = self.x, named_points(self.f, self.x)
        if self.is_even or not marks:
            return self
        shifted = self.f.xreplace({x: x + sp.Add(*marks) / len(marks)})
        shifted = shifted.replace(lambda e: e.is_Add and is_linear(e, x), sp.expand_mul)
        return moved if (moved := Density(shifted, x)).is_even else self

    @cached_property
    def breaks(self) -> tuple[sp.Expr, ...]:
        """The points at which f may be zero or not smooth."""
        return tuple(exact_breakpoints([self.f, *self.log.atoms(sp.log)], self.x))

    def tail(self, expr: sp.Expr, side: int, depth: int) -> Series:
        """Return the series of `expr` at x = side·y, as y → ∞."""
        return expand(expr.xreplace({self.x: side * FAR}), FAR, depth)

    def check(self, is_rounded: bool) -> None:
        """Raise `InputError` unless f is positive, with finite mass and Fisher information.

        The pieces of a formula that `is_rounded`, as floats are, need meet only to that rounding.
        """
        for side in (-1, 1):
            end = f"as {self.x.name} → {'+' if side > 0 else '−'}∞"
            try:
                m, c = self.tail(self.f, side, 2).lead()
            except NoRuleError:  # the numbers need no series, and check their own convergence
                continue
            except NotPositive:
                m, c = ONE, sp.S.Zero
            if decided_sign(c) <= 0:
                raise InputError(f"the density is not positive {end}. {POSITIVE}")
            if not is_integrable(m):
                raise InputError(
                    f"the density has infinite mass: {end} it is of the order of "
                    f"{m.at(sp.Symbol(f'|{self.x.name}|'))}. Its tails must be integrable."
                )
        for power in sp.ordered(self.f.atoms(sp.Pow)):
            _ask_for_no_roots(power.base, self.x)
        for point in self.breaks:
            left, right = (self._limit(point, side) for side in (-1, 1))
            jump = normal_constant(left / right - 1)
            if jump != 0 and not (is_rounded and jump.is_number and abs(jump.evalf()) < _ROUNDING):
                raise InputError(
                    f"the density jumps at {self.x.name} = {point}, by the factor "
                    f"{(right / left).evalf(12)}, so its Fisher information is infinite. "
                    "Make the pieces meet."
                )

    def _limit(self, point: sp.Expr, side: int) -> sp.Expr:
        """Return the limit of f from one side, having checked that (f′/f)² is integrable there."""
        where = f"at {self.x.name} = {point}"
        try:
            near = expand(self.f.xreplace({self.x: point + side / FAR}), FAR, 3)
            m, c = near.lead()
        except NotPositive:
            m, c = ONE, sp.S.Zero
        if m != ONE or decided_sign(c) <= 0:
            raise InputError(f"the density is not positive and finite {where}. {POSITIVE}")
        if not all(is_integrable((n * Y) ** 2) for n in near.diff().orders):
            raise InputError(
                f"the Fisher information is infinite: (f′/f)² is not integrable at the cusp "
                f"{where}. Round the cusp; |x|^γ needs γ > 1/2."
            )
        return c


POSITIVE = "A location model needs a density that is positive on the whole line."


def slope_of(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return the derivative of a continuous function, away from its kinks."""
    return without_deltas(derivative(expr, x))


def parity(expr: sp.Expr, x: sp.Symbol) -> int:
    """Return 1 if `expr` is evidently even, −1 if it is evidently odd, and else 0."""
    mirrored = expr.xreplace({x: -x})
    for form in (lambda e: e, sp.expand, _over_one_denominator):
        for side in (1, -1):
            if form(mirrored - side * expr) == 0:
                return side
    return 0


def _over_one_denominator(expr: sp.Expr) -> sp.Expr:
    return sp.expand(sp.numer(sp.together(expr))) if sp.count_ops(expr) < 60 else expr


def _logarithm(expr: sp.Expr, x: sp.Symbol, keeps_ratios: bool = False) -> sp.Expr:
    """Return log |expr|, for an expression that keeps one sign, up to a multiple of iπ.

    It is real if it `keeps_ratios` whole whose numerator and denominator may change sign.
    """
    inner = partial(_logarithm, x=x, keeps_ratios=keeps_ratios)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((inner(value), when) for value, when in expr.args))
    if expr.is_Mul:
        signed = [e for e in expr.args if e.has(x) and not e.as_base_exp()[0].is_positive]
        if keeps_ratios and len(signed) > 1 and sp.denom(ratio := sp.Mul(*signed)).has(x):
            return sp.Add(sp.log(ratio), *(inner(e) for e in expr.args if e not in signed))
        return sp.Add(*map(inner, expr.args))
    if isinstance(expr, sp.exp):
        return expr.args[0]
    if expr.is_Pow:
        return expr.exp * inner(expr.base)
    return sp.log(-expr if expr.xreplace({x: sp.S.Zero}).is_negative else expr)


def _ask_for_no_roots(base: sp.Expr, x: sp.Symbol) -> None:
    """Make it a condition that a quadratic with symbolic coefficients, as a + x², has no zero."""
    if base.is_polynomial(x) and sp.degree(base, x) == 2:
        gap = -sp.discriminant(base, x)
        if sign(gap) is None and linear_roots(undecided_factor(gap)):
            raise Undecided(gap)


def _is_infinite(expr: sp.Expr, x: sp.Symbol, point: sp.Expr) -> bool:
    return bool(expr.xreplace({x: point}).has(sp.nan, sp.zoo, sp.AccumBounds))
