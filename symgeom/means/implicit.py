"""Folded roots: the inverse of a generator, and the mean that it defines."""

from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import sympy as sp

from symgeom import codegen
from symgeom.algebra.functions.nodes import Composite, Exp, Fold, Gap, Select, Shift, below, equal
from symgeom.codegen.ranges import in_range
from symgeom.means.bisection import Equation, near_zero, stable_root
from symgeom.means.curves import rounding
from symgeom.means.inversion import (
    EPS,
    TINY,
    centred,
    closed_form,
    equivalents,
    precise_mean,
    precise_root,
)
from symgeom.means.nodes import as_pairs
from symgeom.precise.ball_arithmetic import Ball
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

_T, _SCALE = sp.Dummy("t", real=True), sp.Dummy("c", real=True)


class _Root(Composite):
    """The x in `domain` with h(x) = y, for a Lambda h whose slope has the sign `direction`.

    ``doit()`` gives sympy's formula, if there is one. A kernel searches even then, since such
    formulas tend to cancel.
    """

    y: Any
    h: Any
    direction: Any
    domain: Any
    inputs: Any  # the arguments whose errors reach the root

    def error_floor(self) -> sp.Expr:
        """Return the size below which a kernel's error is absolute, and no longer relative."""
        raise NotImplementedError

    def plain(self) -> sp.Expr:
        formula = closed_form(self.h.expr.doit(), self.h.variables[0], self.domain)
        return self if formula is None else formula(self.y)

    def precise(self, ctx: Any, value: Any) -> Any:
        """Return the root to half the digits of `ctx`, or raise. `value` evaluates an argument."""
        raise NotImplementedError

    def doit(self, **hints: object) -> sp.Expr:
        if self.is_number and self.has(sp.Float):  # the formula would round h first
            return self.evalf()
        plain = self.plain()
        return self if plain is self else plain.doit(**hints)

    def _eval_is_commutative(self) -> bool:
        return True

    def _eval_is_real(self) -> bool:
        return True

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _eval_derivative(self, s: sp.Symbol) -> sp.Expr:
        y, h = self.y, self.h
        (t,) = h.variables
        moved = sp.S.Zero if s == t else h.expr.diff(s)
        return (y.diff(s) - moved.xreplace({t: self})) / h.expr.diff(t).xreplace({t: self})

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        if (plain := self.plain()) is not self:
            return plain._eval_nseries(x, n, logx, cdir)
        terms = (self.diff(x, k).subs(x, 0) * x**k / sp.factorial(k) for k in range(n))
        return sp.Add(*terms) + sp.Order(x**n, x)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: int = 0) -> sp.Expr:
        if (plain := self.plain()) is self:
            raise sp.PoleError(f"{self} has no formula to expand.")
        return plain.as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_rewrite_as_tractable(self, *args: sp.Expr, **hints: Any) -> sp.Expr:
        return self.plain()

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        for bits in (2 * prec + 64, 8 * prec + 256, 32 * prec + 2048):
            with precision(bits) as ctx, suppress(ArithmeticError):
                root = self.precise(ctx, partial(_number, ctx=ctx))
                return sp.nan if ctx.isnan(root) else sp.Float._new(root._mpf_, prec)
        return None

    def _increasing(self, ctx: Any, value: Any) -> tuple[sp.Expr, dict[sp.Symbol, Any]]:
        """Return ±h in a variable of its own, and the values of its parameters."""
        if not abs(sign := value(self.direction)) == 1:
            raise ArithmeticError("the direction of the generator is not known")
        return int(sign) * self.h(_T), {s: value(s) for s in self.h.free_symbols}

    def _code(self, printer: Any) -> str:
        if (plain := self.plain()) is self:
            raise NotImplementedError(f"{self} has no formula. Compile it with symgeom.compile.")
        return f"({printer._print(plain)})"

    _pythoncode = _numpycode = _mpmathcode = _lambdacode = _ccode = _code

    def _sympystr(self, printer: Any) -> str:
        y, h = map(printer._print, (self.y, self.h))
        return f"Inverse({y}, {h})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        y, h = map(printer._print, (self.y, self.h))
        plain = self.plain()
        text = rf"{h}^{{-1}}\left({y}\right)" if plain is self else printer._print(plain)
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


def _argument(index: int) -> property:
    return property(lambda node: node.args[index])


def _number(expr: sp.Expr, ctx: Any) -> Any:
    value = expr.evalf(ctx.dps + 5, maxn=4 * ctx.dps)
    return ctx.make_mpf(value._as_mpf_val(ctx.prec)) if value.is_Number else ctx.nan


class Inverse(_Root):
    """h⁻¹(y), as ``Inverse(y, h, direction, domain)``."""

    y, h, direction, domain = map(_argument, range(4))
    inputs = property(lambda self: self.args[:1])

    def error_floor(self) -> sp.Expr:
        return sp.S.One if self.domain.inf < 0 < self.domain.sup else sp.S.Zero

    def precise(self, ctx: Any, value: Any) -> Any:
        h, params = self._increasing(ctx, value)
        y, (low, high) = value(self.direction) * value(self.y), self.domain.args[:2]
        ends = [ctx.mpf(float(end)) if end.is_infinite else value(end) for end in (low, high)]

        def f(x: Any) -> Ball:
            return enclose(h, params | {_T: x}, ctx)

        if ctx.isnan(y) or f(ends[0]).mid > y or f(ends[1]).mid < y:
            return ctx.nan
        root = precise_root(f, Ball(y, abs(y) * ctx.eps), ends[0], ends[1], ctx.prec // 2, ctx)
        if ctx.isnan(root):
            raise ArithmeticError("the root is not determined at this precision")
        return root

    def lowered(self) -> sp.Expr:
        h = self.h(_T)
        form = centred(h, _T, self.domain)
        level, (stable, error) = (h - form).doit(), near_zero(form, _T)
        equation = Equation(stable, Gap(self.y, level), EPS * (Fold(self.y) + abs(level) + error))
        ends = self.domain.inf, self.domain.sup
        return stable_root([equation], _T, self.direction, self.domain, ends, self.error_floor())


class ImplicitMean(_Root):
    """h⁻¹(Σ wₖ h(xₖ)), as ``ImplicitMean(h, direction, domain, x1, …, xK, w1, …, wK)``.

    Unlike an `Inverse`, it can add a constant to h and scale it, where h is flat or out of range.
    """

    h, direction, domain = map(_argument, range(3))
    inputs = property(lambda self: self.args[3:])

    @classmethod
    def eval(cls, h: Any, direction: Any, domain: Any, *rest: sp.Expr) -> sp.Expr | None:
        pairs = [(x, w) for x, w in as_pairs(rest) if not w.is_zero]
        values, weights = zip(*pairs, strict=True) if pairs else ((sp.nan,), ())
        if len(set(values)) == 1:
            return values[0]
        return cls(h, direction, domain, *values, *weights) if 2 * len(pairs) < len(rest) else None

    @property
    def y(self) -> sp.Expr:
        return sp.Add(*(w * self.h(x) for x, w in as_pairs(self.inputs)))

    def precise(self, ctx: Any, value: Any) -> Any:
        pairs = [(value(x), w) for x, weight in as_pairs(self.inputs) if (w := value(weight))]
        if len({x for x, _ in pairs}) <= 1 or any(ctx.isnan(x) for x, _ in pairs):
            return pairs[0][0] if len({x for x, _ in pairs}) == 1 else ctx.nan
        h, params = self._increasing(ctx, value)
        return precise_mean(h, _T, self.domain, pairs, ctx.prec // 2, params)

    def lowered(self) -> sp.Expr:
        equations, spread = self._equations(), self.error_floor()
        # Where h′(0) = 0, no residual shows that the mean of −x and x is 0.
        _, y, error = equations[0]
        zero = Select(equal(y, 0), Select(below(TINY, error * sp.sign(spread)), 0, sp.nan), sp.nan)
        return stable_root(equations, _T, self.direction, self.domain, self._ends, spread, zero)

    def in_range(self) -> sp.Expr:
        """Return the mean in a longer form, which also holds where h levels off or overflows."""
        is_cone = all(end.is_zero or end.is_infinite for end in self.domain.args[:2])
        if not is_cone or (self.h(sp.Dummy(positive=True) * _T) / self.h(_T)).has(_T):
            return _ScaledMean(*self.args)
        values, weights = zip(*as_pairs(self.inputs), strict=True)  # a power's mean scales with x
        largest = Shift(*map(Fold, values))
        unit = Select(below(TINY, largest) & below(largest, sp.oo), largest, 1)
        scaled = (Gap(x / unit, 0) for x in values)  # or sympy would take the power of x first
        return unit * ImplicitMean(*self.args[:3], *scaled, *weights)

    def _equations(self) -> list[Equation]:
        return [self._equation(*near_zero(centred(self.h(_T), _T, self.domain), _T))]

    def _equation(self, f: sp.Expr, error: sp.Expr) -> Equation:
        pairs = as_pairs(self.inputs)
        y, noise = (
            sp.Add(*(w * e.xreplace({_T: x}) for x, w in pairs)) for e in in_range([f, error])
        )
        return Equation(f, y, EPS * noise)

    def error_floor(self) -> sp.Expr:
        low, high = self._ends
        return Select(below(low, 0), Select(below(0, high), Gap(high, low), 0), 0)

    @property
    def _ends(self) -> tuple[sp.Expr, sp.Expr]:
        values = [x for x, _ in as_pairs(self.inputs)]
        return sp.Min(*values, evaluate=False), sp.Max(*values, evaluate=False)


class _ScaledMean(ImplicitMean):
    """A mean that also tries h minus each of its limits, divided by its largest value."""

    def _equations(self) -> list[Equation]:
        h, equations = self.h(_T), super()._equations()
        first = centred(h, _T, self.domain)
        for form in dict.fromkeys([first, *islice(equivalents(h, _T, self.domain), 1, None)]):
            scaled = codegen.stabilize(form * sp.exp(-_SCALE))
            if form == first and in_range([scaled])[0].has(Exp(-_SCALE)):  # the scale is of no use
                continue
            (size,) = in_range([codegen.stabilize(sp.log(sp.Abs(form, evaluate=False)))])
            largest = Shift(*(size.xreplace({_T: x}) for x, _ in as_pairs(self.inputs)))
            scale = {_SCALE: Select(below(-sp.oo, largest), largest, 0)}
            parts = self._equation(scaled, rounding(scaled, _T))
            equations.append(Equation(*(part.xreplace(scale) for part in parts)))
        return equations
