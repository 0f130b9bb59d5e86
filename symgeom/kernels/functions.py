"""The functions that stable forms are made of.

They are sympy nodes that never rewrite themselves: sympy would turn exp(x − 800.0) into a product
with a constant below the range of a double, and erfc(−x) into 2 − erfc(x). Each has a derivative
that is stable too. A `Primitive` is printed as one call; a `Composite` is first lowered to those.
"""

import sympy as sp

_LARGEST_EXPONENT = 709
_ASYMPTOTIC_FROM = 25  # erfc underflows just past 26, and eight terms of its series suffice here


class Primitive(sp.Function):
    """A function that every back end provides."""

    def plain(self) -> sp.Expr:
        """Return the same value in sympy's own functions."""
        raise NotImplementedError

    def doit(self, **hints: object) -> sp.Expr:
        return self.plain().doit(**hints)

    def _eval_evalf(self, prec: int) -> sp.Expr:
        return self.plain()._evalf(prec)

    def _should_evalf(*_: object) -> int:
        return -1


class Composite(Primitive):
    """A function that is computed from primitives."""

    def lowered(self) -> sp.Expr:
        """Return a form that neither overflows nor cancels."""
        raise NotImplementedError

    def plain(self) -> sp.Expr:
        return self.lowered()


class Exp(Primitive):
    """eᵗ."""

    def plain(self) -> sp.Expr:
        return sp.exp(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self


class Expm1(Primitive):
    """eᵗ − 1."""

    def plain(self) -> sp.Expr:
        return sp.exp(self.args[0]) - 1

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Exp(self.args[0])


class Log1p(Primitive):
    """log(1 + t)."""

    def plain(self) -> sp.Expr:
        return sp.log(1 + self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])


class Tanh(Primitive):
    """tanh t, whose derivative keeps its tail where 1 − tanh² t is 0."""

    def plain(self) -> sp.Expr:
        return sp.tanh(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 4 * Bell(2 * self.args[0])


class Erfc(Primitive):
    """erfc t."""

    def plain(self) -> sp.Expr:
        return sp.erfc(self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -2 / sp.sqrt(sp.pi) * Exp(-(self.args[0] ** 2))


class Fold(Primitive):
    """|t|, to which automatic differentiation must give the slope 1 at t = 0."""

    def plain(self) -> sp.Expr:
        return sp.Abs(self.args[0])


class Shift(Primitive):
    """The largest exponent of a sum. Any shift gives the same sum, so it counts as constant."""

    def plain(self) -> sp.Expr:
        return sp.Max(*self.args)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Gap(Primitive):
    """a − b, with each rounded first, so that it is exactly 0 where they are the same formula."""

    def plain(self) -> sp.Expr:
        return self.args[0] - self.args[1]

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One if argindex == 1 else sp.S.NegativeOne


class Reciprocal(Primitive):
    """1/t, so that the negative powers of t share one division."""

    def plain(self) -> sp.Expr:
        return 1 / self.args[0]


class Sqrt(Primitive):
    """√t, so that the half-integer powers of t share one root."""

    def plain(self) -> sp.Expr:
        return sp.sqrt(self.args[0])


class Select(Primitive):
    """The second argument where the first holds, else the third. Both may be computed anywhere."""

    def plain(self) -> sp.Expr:
        condition, a, b = self.args
        return sp.Piecewise((a, condition), (b, True))

    def _eval_is_commutative(self) -> bool:
        return True


class Peak(Composite):
    """The `Shift` of k₁ exp t₁ + k₂ exp t₂ + …, from k₁, t₁, k₂, t₂, …, skipping any zero k."""

    def lowered(self) -> sp.Expr:
        pairs = zip(self.args[::2], self.args[1::2], strict=True)
        tops = [
            Select(sp.Eq(k, 0, evaluate=False), -sp.oo, t) if k.is_zero is None else t
            for k, t in pairs
        ]
        c = Shift(*tops)
        may_vanish = all(isinstance(top, Select) for top in tops)
        return Select(sp.Gt(c, -sp.oo, evaluate=False), c, 0) if may_vanish else c

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class Scaled(Composite):
    """k·eᵗ, for a t that is positive only where k is 0. It is 0 there, even if eᵗ overflows."""

    def plain(self) -> sp.Expr:
        return self.args[0] * sp.exp(self.args[1])

    def lowered(self) -> sp.Expr:
        k, t = self.args
        overflows = sp.Gt(t, _LARGEST_EXPONENT, evaluate=False)
        return k * Exp(Select(overflows, _LARGEST_EXPONENT, t))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Exp(self.args[1]) if argindex == 1 else self


def _decay(t: sp.Expr) -> sp.Expr:
    return Exp(-Fold(t))


class Softplus(Composite):
    """log(1 + eᵗ)."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        return Select(t >= 0, t, 0) + Log1p(_decay(t))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Sigmoid(self.args[0])


class Sigmoid(Composite):
    """1/(1 + e⁻ᵗ)."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        return Select(t >= 0, 1, _decay(t)) / (1 + _decay(t))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Bell(self.args[0])


class Bell(Composite):
    """eᵗ/(1 + eᵗ)², the logistic density."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        return _decay(t) / (1 + _decay(t)) ** 2

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -self * Tanh(self.args[0] / 2)


class LogCosh(Composite):
    """log cosh t."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        near = Log1p(2 * sp.sinh(t / 2) ** 2)
        far = Fold(t) + Log1p(_decay(2 * t)) - sp.log(2)
        return sp.Piecewise((near, Fold(t) < 1), (far, True))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return Tanh(self.args[0])


def _scaled_erfc_series(t: sp.Expr) -> sp.Expr:
    """Return exp(t²) erfc t for large t."""
    terms = (sp.factorial2(2 * k - 1) / (-2 * t**2) ** k for k in range(8))
    return sp.Add(*terms) / (sp.sqrt(sp.pi) * t)


class LogTail(Composite):
    """log(erfc(t)/2), the log of a normal tail probability."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        far, tail = sp.log(_scaled_erfc_series(t) / 2) - t**2, Erfc(Fold(t)) / 2
        return sp.Piecewise(
            (far, t > _ASYMPTOTIC_FROM), (sp.log(tail), t >= 0), (Log1p(-tail), True)
        )

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return -2 / sp.sqrt(sp.pi) * Hazard(self.args[0])


class Hazard(Composite):
    """exp(−t²)/erfc t."""

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        near = Exp(-(t**2)) / Erfc(t)
        return sp.Piecewise((1 / _scaled_erfc_series(t), t > _ASYMPTOTIC_FROM), (near, True))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 2 * self * (self / sp.sqrt(sp.pi) - self.args[0])
