"""Folded means. They differentiate, expand and take limits, and they compile to stable code.

The textbook form log(Σ wₖ exp(τxₖ))/τ has no digit left at τ = 1e-16 and no value at τ = 0, and
neither can be repaired once the mean is spread over a larger formula. ``doit()`` gives that form.
"""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm

from symgeom.algebra.functions.nodes import Composite, Exp, Expm1, Gap, Log1p, Select
from symgeom.precise.limits import right_limit

_SERIES_TERMS, _SERIES_RADIUS = 5, 1e-3


class _Unfolding(Composite):
    """A node that sympy's own algorithms and printers see as its plain form."""

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        return self.plain()._eval_nseries(x, n, logx, cdir)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: int = 0) -> sp.Expr:
        return self.plain().as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_rewrite_as_tractable(self, *args: sp.Expr, **hints: Any) -> sp.Expr:
        return self.func(*args).doit(deep=False)

    def _eval_is_real(self) -> bool | None:
        return True if all(arg.is_real for arg in self.args) else None

    def _code(self, printer: Any) -> str:
        return f"({printer._print(self.plain())})"

    _pythoncode = _numpycode = _mpmathcode = _lambdacode = _ccode = _code


class _Mean(_Unfolding):
    """A mean of some order. The args are the order, K values and K weights that add up to 1."""

    @classmethod
    def eval(cls, order: sp.Expr, *rest: sp.Expr) -> sp.Expr | None:
        pairs = [(x, w) for x, w in as_pairs(rest) if not w.is_zero]
        values, weights = zip(*pairs, strict=True) if pairs else ((sp.nan,), ())
        if len(set(values)) == 1:
            return values[0]
        if order.is_infinite:
            return (sp.Max if order is sp.oo else sp.Min)(*values)
        if order.is_zero:
            return cls.at_zero(pairs)
        return cls(order, *values, *weights) if 2 * len(pairs) < len(rest) else None

    @staticmethod
    def at_zero(pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        """Return the mean of order 0."""
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.is_number:
            return self.func(*(arg._evalf(prec) for arg in self.args))
        # Exact arguments, since sympy would round exp(τx) to the precision of a Float.
        order, *rest = (sp.Rational(a) if a.is_Float else a for a in self.args)
        total = sp.Add(*(w for _, w in as_pairs(rest)))
        spare = prec + 64 + max(0, -int(sp.log(abs(order), 2).evalf(3)))
        pairs = [(x._evalf(spare), (w / total)._evalf(spare)) for x, w in as_pairs(rest)]
        return self.textbook(order._evalf(spare), pairs)._evalf(prec)

    @staticmethod
    def textbook(order: sp.Expr, pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        """Return the mean in sympy's own functions."""
        raise NotImplementedError

    def plain(self) -> sp.Expr:
        return self.textbook(self.args[0], as_pairs(self.args[1:]))

    def doit(self, **hints: object) -> sp.Expr:
        # Unfolding would evaluate Floats in the form that loses their digits.
        return self.evalf() if self.is_number and self.has(sp.Float) else super().doit(**hints)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        order, *rest = self.args
        if order != x or any(arg.has(x) for arg in rest):
            return super()._eval_nseries(x, n, logx, cdir)
        return self.near_zero(n)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: int = 0) -> sp.Expr:
        order, *rest = self.args
        if not any(arg.has(x) for arg in rest):
            end = right_limit(order.xreplace({x: -x}) if cdir == -1 else order, x)
            if (
                end is not None
                and end.is_extended_real
                and not (limit := self.func(end, *rest)).is_zero
            ):
                return limit
        return super()._eval_as_leading_term(x, logx, cdir)

    def near_zero(self, n: int) -> sp.Expr:
        """Return the series in the order itself, up to its power n − 1."""
        raise NotImplementedError

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = printer._print(self.plain())
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(*printer._print(self.plain()).parens())


def as_pairs(args: Sequence[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return K values and then K weights as K pairs."""
    half = len(args) // 2
    return list(zip(args[:half], args[half:], strict=True))


class ExponentialMean(_Mean):
    """log(Σ wₖ exp(τxₖ))/τ, as ``ExponentialMean(tau, x1, …, xK, w1, …, wK)``."""

    @staticmethod
    def at_zero(pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        return sp.Add(*(w * x for x, w in pairs))

    @staticmethod
    def textbook(order: sp.Expr, pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        return sp.log(sp.Add(*(w * sp.exp(order * x) for x, w in pairs))) / order

    def near_zero(self, n: int) -> sp.Expr:
        # τ times the mean is the cumulant generating function of the weighted values.
        tau, pairs = self.args[0], as_pairs(self.args[1:])
        centre = self.at_zero(pairs)
        moments = [sp.Add(*(w * (x - centre) ** j for x, w in pairs)) for j in range(n + 1)]
        cumulants = {1: centre}
        for j in range(2, n + 1):
            lower = (
                sp.binomial(j - 1, i - 1) * cumulants[i] * moments[j - i] for i in range(2, j - 1)
            )
            cumulants[j] = moments[j] - sp.Add(*lower)
        terms = (k * tau ** (j - 1) / sp.factorial(j) for j, k in cumulants.items())
        return sp.Add(*terms) + sp.Order(tau**n, tau)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        # The mean is the root m of Σ wₖ (xₖ − m) exprel(τ(xₖ − m)), whose slope in m is −1 there.
        tau, pairs = self.args[0], as_pairs(self.args[1:])
        if argindex == 1:
            terms = ((w, x - self) for x, w in pairs)
            return sp.Add(*(w * d**2 * Exprel(1, tau * d) for w, d in terms))
        x, w = pairs[(argindex - 2) % len(pairs)]
        if argindex - 2 < len(pairs):
            return w * sp.exp(tau * (x - self))
        return (x - self) * Exprel(0, tau * (x - self))

    def lowered(self) -> sp.Expr:
        tau, pairs = self.args[0], as_pairs(self.args[1:])
        largest = sp.Max(*(_where(w > 0, x, -sp.oo) for x, w in pairs), evaluate=False)
        smallest = sp.Min(*(_where(w > 0, x, sp.oo) for x, w in pairs), evaluate=False)
        c = _where(tau > 0, largest, smallest)
        exponents = [(_where(w > 0, tau * Gap(x, c), sp.S.Zero), w) for x, w in pairs]
        near = sp.Add(*(w * Expm1(z) for z, w in exponents))
        far = sp.log(sp.Add(*(w * Exp(z) for z, w in exponents)), evaluate=False)
        mean = c + Select(sp.Gt(near, -0.5, evaluate=False), Log1p(near), far) / tau
        is_infinite = sp.Gt(abs(tau), 1e300, evaluate=not tau.free_symbols)
        mean = _where(abs(tau) < 1e-290, self.at_zero(pairs), _where(is_infinite, c, mean))
        return _where(sp.Or(*(w < 0 for _, w in pairs)), sp.nan, mean)

    def differentiable(self) -> sp.Expr:
        """Add a branch around the order 0, where the slope of the formula cancels."""
        (order, *rest), tau = self.args, sp.Dummy(real=True)
        if order.is_number:
            return self
        values, weights = zip(*as_pairs(rest), strict=True)
        near = self.func(tau, *rest).near_zero(_SERIES_TERMS).removeO().xreplace({tau: order})
        spread = order**2 * sp.Add(*((x - values[0]) ** 2 for x in values))
        is_small = sp.Lt(spread, _SERIES_RADIUS**2, evaluate=False)
        is_near = sp.And(is_small, *(w >= 0 for w in weights))
        return sp.Piecewise((near, is_near), (self, True), evaluate=False)


class PowerMean(_Mean):
    """(Σ wₖ xₖᵖ)^(1/p), as ``PowerMean(p, x1, …, xK, w1, …, wK)``."""

    @staticmethod
    def at_zero(pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        return sp.Mul(*(x**w for x, w in pairs))

    @staticmethod
    def textbook(order: sp.Expr, pairs: Sequence[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        return sp.Add(*(w * x**order for x, w in pairs)) ** (1 / order)

    def _log(self) -> sp.Expr:
        values, weights = zip(*as_pairs(self.args[1:]), strict=True)
        logs = (sp.log(x) if x else -sp.oo for x in values)
        return ExponentialMean(self.args[0], *logs, *weights)

    def near_zero(self, n: int) -> sp.Expr:
        p, geometric = self.args[0], self.at_zero(as_pairs(self.args[1:]))
        excess = self._log().near_zero(n).removeO() - self._log().subs(p, 0)
        factor = sp.exp(excess)._eval_nseries(p, n, None).removeO().expand()
        return sp.Add(*(geometric * factor.coeff(p, j) * p**j for j in range(n))) + sp.Order(p**n)

    def _eval_derivative(self, s: sp.Symbol) -> sp.Expr:
        return self * self._log().diff(s)

    def lowered(self) -> sp.Expr:
        total = sp.Add(*(w * abs(x) for x, w in as_pairs(self.args[1:])))
        return Select(sp.Le(total, 0, evaluate=False), 0, Exp(self._log()))

    def differentiable(self) -> sp.Expr:
        logs = self._log()
        return self.lowered().xreplace({logs: logs.differentiable()})


def _where(condition: Any, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return a if condition is sp.true else b if condition is sp.false else Select(condition, a, b)


class Exprel(_Unfolding):
    """The n-th derivative of (eᶻ − 1)/z, as ``Exprel(n, z)``, with no singularity at 0."""

    @classmethod
    def eval(cls, n: sp.Integer, z: sp.Expr) -> sp.Expr | None:
        return 1 / (n + 1) if z.is_zero else None

    def fdiff(self, argindex: int = 2) -> sp.Expr:
        return Exprel(self.args[0] + 1, self.args[1])

    def plain(self) -> sp.Expr:
        n, z = self.args
        u = sp.Dummy()
        return sp.diff((sp.exp(u) - 1) / u, u, n).xreplace({u: z})

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        n, z = self.args
        return (sp.hyper([n + 1], [n + 2], z) / (n + 1))._evalf(prec) if z.is_number else None

    def lowered(self) -> sp.Expr:
        n, z = self.args
        u = sp.Dummy()
        series = sp.Add(*(u**j / (sp.factorial(j) * (n + j + 1)) for j in range(19)))
        far = Exprel(n, u).plain().replace(sp.exp, Exp)
        return Select(u**2 < 1, series, far).xreplace({u: Gap(z, 0)})

    def differentiable(self) -> sp.Expr:
        is_near, near, far = self.lowered().args
        return sp.Piecewise((near, is_near), (far, True), evaluate=False)
