"""The functions that stable forms are made of.

They are sympy nodes that never rewrite themselves: sympy would turn exp(x − 800.0) into a product
with a constant below the range of a double, and erfc(−x) into 2 − erfc(x). Each has a derivative
that is stable too. A `Primitive` is printed as one call; a `Composite` is first lowered to those.
"""

import sympy as sp

_LARGEST_EXPONENT = 709
_ASYMPTOTIC_FROM = 18  # eight terms suffice here; soon after, the slope of 1/erfc overflows
_STIRLING_FROM = 20  # five terms of the series then leave 1e-17


def below(a: sp.Expr | float, b: sp.Expr | float) -> sp.Basic:
    """Return the condition a < b. sympy's own attempt to decide it is slow."""
    return sp.Lt(a, b, evaluate=sp.S(a).is_Number and sp.S(b).is_Number)


def equal(a: sp.Expr | float, b: sp.Expr | float) -> sp.Basic:
    """Return the condition a = b."""
    a, b = sp.S(a), sp.S(b)
    return sp.Eq(a - b, 0) if a.is_Number and b.is_Number else sp.Eq(a, b, evaluate=False)


def is_whole(t: sp.Expr) -> sp.Basic:
    """Return the condition that t is a whole number."""
    return equal(t, sp.floor(t, evaluate=t.is_Number))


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

    def differentiable(self) -> sp.Expr:
        """Return a form to which automatic differentiation gives the right slopes."""
        return self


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

    @classmethod
    def eval(cls, condition: sp.Basic, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        return a if condition is sp.true or a == b else b if condition is sp.false else None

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
    """k·eᵗ, which is 0 where k is, even if eᵗ overflows."""

    def plain(self) -> sp.Expr:
        return self.args[0] * sp.exp(self.args[1])

    def lowered(self) -> sp.Expr:
        k, t = self.args
        capped = Select(below(_LARGEST_EXPONENT, t), _LARGEST_EXPONENT, t)
        return k * Exp(Select(equal(k, 0), capped, t))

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

    def plain(self) -> sp.Expr:
        return sp.log(Erfc(self.args[0]) / 2)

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

    def plain(self) -> sp.Expr:
        return Exp(-(self.args[0] ** 2)) / Erfc(self.args[0])

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        near = Exp(-(t**2)) / Erfc(t)
        return sp.Piecewise((1 / _scaled_erfc_series(t), t > _ASYMPTOTIC_FROM), (near, True))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 2 * self * (self / sp.sqrt(sp.pi) - self.args[0])


class LogAbsGamma(Primitive):
    """log |Γ(t)|."""

    def plain(self) -> sp.Expr:
        return sp.log(sp.Abs(sp.gamma(self.args[0])))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.polygamma(0, self.args[0])


class GammaSign(Composite):
    """The sign of Γ(t), and at a pole the sign just above it."""

    @classmethod
    def eval(cls, t: sp.Expr) -> sp.Expr | None:
        return sp.S.One if t.is_nonnegative else None

    def lowered(self) -> sp.Expr:
        (t,) = self.args
        return Select(below(t, 0), alternating(sp.floor(t, evaluate=False)), 1)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


def alternating(k: sp.Expr) -> sp.Expr:
    """Return (−1)ᵏ for a whole k."""
    return Select(is_whole(k / 2), 1, -1)


class LogRising(Composite):
    """log |Γ(x + k)/Γ(x)|, which keeps its digits for a large x."""

    def plain(self) -> sp.Expr:
        x, k = self.args
        return LogAbsGamma(x + k) - LogAbsGamma(x)

    def lowered(self) -> sp.Expr:
        def correction(t: sp.Expr) -> sp.Expr:
            terms = (sp.bernoulli(n) / (n * (n - 1) * t ** (n - 1)) for n in range(2, 12, 2))
            return sp.Add(*terms)

        start, k = (Gap(arg, 0) for arg in self.args)
        is_large = below(_STIRLING_FROM, start) & below(_STIRLING_FROM, start + k)
        x, step = Select(is_large, start, 1), Select(is_large, k, 0)
        log_ratio = Select(below(-x / 2, step), Log1p(step / x), sp.log((x + step) / x))
        stirling = (x - sp.S.Half) * log_ratio + step * (sp.log(x + step) - 1)
        stirling += Gap(correction(x + step), correction(x))
        return Select(is_large, stirling, LogAbsGamma(start + k) - LogAbsGamma(start))


class ScaledBesselI(Primitive):
    """Iᵥ(t)·exp(−|t|)."""

    def plain(self) -> sp.Expr:
        return sp.besseli(*self.args, evaluate=False) * Exp(-Fold(self.args[1]))


class ScaledBesselK(Primitive):
    """Kᵥ(t)·eᵗ."""

    def plain(self) -> sp.Expr:
        return sp.besselk(*self.args, evaluate=False) * Exp(self.args[1])


class LowerShare(Primitive):
    """γ(a, t)/Γ(a)."""

    def plain(self) -> sp.Expr:
        return sp.lowergamma(*self.args, evaluate=False) / sp.gamma(self.args[0])


class UpperShare(Primitive):
    """Γ(a, t)/Γ(a)."""

    def plain(self) -> sp.Expr:
        return sp.uppergamma(*self.args, evaluate=False) / sp.gamma(self.args[0])
