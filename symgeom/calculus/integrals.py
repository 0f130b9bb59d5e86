"""Integrals of terms over all of Rᵐ."""

from dataclasses import dataclass
from typing import Any

from symgeom.calculus.terms import Parameter, Term, as_term
from symgeom.errors import InputError


@dataclass(frozen=True, repr=False)
class Integral:
    """The integral of a term over x. Integrals add, scale by constants and take `diff`.

    Examples
    --------
    >>> import symgeom as sg
    >>> model = sg.calculus.Potential()
    >>> sg.calculus.Integral(model.p0 * model.log_p).diff("a")
    ∫ p0*(-g.g_a + tr(G^-1 G_a)) dx
    """

    integrand: Term

    def __post_init__(self) -> None:
        as_term(self.integrand, "an integral")

    def _constant(self, other: Any) -> Term:
        if isinstance(other, Integral):
            raise InputError("the calculus has no product or ratio of integrals, only their sums.")
        term = self.integrand.lift(other)
        if not term.is_constant:
            raise InputError(
                f"{term} depends on x, and an integral does not. Put it under the integral sign."
            )
        return term

    def lift(self, other: Any) -> "Integral":
        """Return `other` as an integral. A constant c is ∫ c p dx, as p is a density."""
        if isinstance(other, Integral):
            return other
        return Integral(self._constant(other) * self.integrand.density)

    def __add__(self, other: Any) -> "Integral":
        return Integral(self.integrand + self.lift(other).integrand)

    __radd__ = __add__

    def __neg__(self) -> "Integral":
        return Integral(-self.integrand)

    def __sub__(self, other: Any) -> "Integral":
        return self + -self.lift(other)

    def __rsub__(self, other: Any) -> "Integral":
        return -self + other

    def __mul__(self, other: Any) -> "Integral":
        return Integral(self.integrand * self._constant(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Integral":
        return Integral(self.integrand / self._constant(other))

    def diff(self, *params: Parameter) -> "Integral":
        """Differentiate by parameters under the integral sign. p₀ is held fixed."""
        return Integral(self.integrand.diff(*params))

    def subs(self, function: Term, value: Term) -> "Integral":
        """Replace p₀ or a declared function in the integrand."""
        return Integral(self.integrand.subs(function, value))

    def __repr__(self) -> str:
        return f"∫ {self.integrand} dx"

    def _latex(self, printer: Any = None) -> str:
        return rf"\int \left({self.integrand._latex()}\right) dx"

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"
