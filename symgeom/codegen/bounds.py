"""A running bound on the rounding errors of a program, as further steps of that program.

What is known beforehand costs nothing at run time: products, and sums of one sign, only add to a
constant relative error. Steps are added where digits can be lost.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, reduce

import sympy as sp
from sympy.core.relational import Relational

from symgeom.algebra.functions import ELEMENTARY, RECORDS, Function, rewritten
from symgeom.algebra.functions.nodes import (
    Composite,
    Exp,
    Fold,
    Gap,
    Log1p,
    Peak,
    Reciprocal,
    Scaled,
    Select,
    Shift,
    Sqrt,
    below,
)
from symgeom.codegen.error_steps import ULP, Bounded, ErrorSteps, Form, added
from symgeom.codegen.plan import LARGEST_PRODUCT_POWER, Program, bare, is_constant
from symgeom.codegen.precise import as_double

TOLERANCE = 1e-9

_ALLOWED = 0.8 * TOLERANCE / ULP  # the rest is for terms of second order
_UNDERFLOW = 2.0**-1000  # more than is lost, so that the bound itself is seldom subnormal
_SMALLEST_NORMAL = 2.0**-1022
_LARGEST_DOUBT = 1 / 16
_TRUSTED_ULPS = 64  # error of a root-finding node, relative to its value plus its `error_floor`
_ZERO, _ONE = sp.S.Zero, sp.S.One


class Analysis(ErrorSteps):
    """Adds steps to a copy of a program that compute stable expressions and bound their errors.

    Floats count as rounded, but for the `exact` ones. Without `ranged`, the caller must ensure
    that NumPy's own operations neither overflow nor underflow.
    """

    def __init__(self, program: Program, exact: Iterable[sp.Float], ranged: bool) -> None:
        super().__init__(program)
        self.exact, self.ranged = {abs(number) for number in exact}, ranged
        self.of = cache(self._of)

    def verdict(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Basic, sp.Basic]:
        """Return the value, the condition that it is right, and that it is certainly not real."""
        a = self._checked(self.of(expr))
        size, allowed = self.size(a), _ALLOWED - a.relative
        is_right = bare(sp.Eq, [a.value, a.value]) if allowed > 0 else sp.false
        if a.absolute and allowed > 0:
            weight, error = self.gathered(a.absolute)
            is_right = bare(sp.Le, [self.times(weight / allowed, error), size])
            if self.ranged or _ONE in a.absolute:
                most = self.step(sp.Add, size, self.times(weight * ULP, error))
                is_right = bare(sp.Or, [is_right, below(most, _SMALLEST_NORMAL)])
        if a.doubts:
            is_right = bare(sp.And, [is_right, self._is_sure(a)])
        if self.ranged and isinstance(expr, Exp | Scaled):
            is_right = bare(sp.Or, [is_right, self._overflows(expr)])
        return a.value, is_right, below(0, self.total(a.domain_errors))

    def _overflows(self, expr: Exp | Scaled) -> sp.Basic:
        """Return the condition that the true value is past the largest double."""
        *factors, t = expr.args
        log = self.of(bare(sp.Add, [t, sp.log(Fold(*factors), evaluate=False)]) if factors else t)
        log = self._checked(log)
        return bare(sp.And, [below(710, self.moved(log, -1)), self._is_sure(log)])

    def _of(self, expr: sp.Expr) -> Bounded:
        if is_constant(expr):
            return self._constant(expr)
        if expr.is_Symbol:
            return Bounded(expr)
        if (other := rewritten(expr)) is not None:
            return self.of(other)
        if isinstance(expr, sp.Piecewise):
            (value, condition), *others = expr.args
            otherwise = bare(sp.Piecewise, others) if others else sp.nan
            return (
                self.of(value)
                if condition is sp.true
                else self._select(condition, value, otherwise, True)
            )
        if isinstance(expr, Select):
            return self._select(expr.args[0], expr.args[1], expr.args[2], sp.nan in expr.args)
        if isinstance(expr, Scaled):
            return self.of(expr.lowered())
        record = RECORDS.get(expr.func)
        if record is None and isinstance(expr, Composite):
            if not hasattr(expr, "precise"):
                return self.of(expr.lowered())
            inputs, floor = list(map(self.of, expr.inputs)), self.named(expr.error_floor())
            absolute = added({floor: _TRUSTED_ULPS}, *map(self.error, inputs))
            return self.made(self.step(expr.func, *expr.args), inputs, _TRUSTED_ULPS, absolute)
        if record and record.log_form and not (record.spelling or isinstance(expr, Composite)):
            return self.of(Scaled(*record.log_form(*expr.args)))
        args = list(map(self.of, expr.args))
        if isinstance(expr, Shift | Peak):  # any shift serves, so its own error does not matter
            return Bounded(self.step(expr.func, *(a.value for a in args)))
        if expr.is_Add:
            return self._sum(args, self.step(sp.Add, *(a.value for a in args)))
        if isinstance(expr, Gap):
            return self._difference(*args)
        if expr.is_Mul:  # a constant comes last, as it does in a plan
            return reduce(self._product, sorted(args, key=lambda a: a.value.is_Number))
        if expr.is_Pow:
            return self._power(*args)
        if isinstance(expr, sp.Max | sp.Min):
            return self._extreme(expr.func, args)
        if isinstance(expr, sp.log | Log1p):
            return self._log(expr.func, *args)
        record = record or Function(expr.func, arity=len(args))  # the printer will refuse it
        return self._call(expr.func, record, list(map(self.of, record.arguments(expr))))

    def _constant(self, expr: sp.Expr) -> Bounded:
        value = as_double(expr)
        if expr in (sp.oo, -sp.oo, sp.nan, _ZERO):
            return Bounded(expr, domain_errors=(_ONE,) * (expr is sp.nan))
        is_same = (
            expr.is_Number and math.isfinite(value) and sp.Rational(value) == sp.Rational(expr)
        )
        is_short = is_same and math.frexp(value)[0] * 2**20 % 1 == 0
        is_exact = is_short or (is_same and (expr.is_Rational or abs(expr) in self.exact))
        is_normal = _SMALLEST_NORMAL <= abs(value) < math.inf
        return Bounded(
            sp.Float(value),
            0 if is_exact else 1,
            sign=-1 if value < 0 else 1,
            doubts=() if is_normal or is_exact else (_ONE,),
        )

    def _sum(self, terms: Sequence[Bounded], value: sp.Expr) -> Bounded:
        # A plan adds in groups of 8, and each partial sum is rounded.
        partial = min(len(terms) - 2, 7 * math.ceil(math.log(len(terms), 8)))
        absolute = added(*(a.absolute for a in terms))
        if terms[0].sign and len({a.sign for a in terms}) == 1:
            relative = 1 + partial + max(a.relative for a in terms)
            return self.made(value, terms, relative, absolute, terms[0].sign)
        weights, spared = [a.relative + partial for a in terms], 0.0
        varying = [i for i, a in enumerate(terms) if a.value in self.varying]
        if varying and all(weights[i] for i in varying):  # |a| ≤ |a + b| + |b| saves a step
            i = min(varying, key=weights.__getitem__)
            spared, weights[i] = weights[i], -weights[i]
        sizes = [self.sized(a, w + spared) for a, w in zip(terms, weights, strict=True)]
        return self.made(value, terms, 1 + spared, added(absolute, *sizes))

    def _difference(self, a: Bounded, b: Bounded) -> Bounded:
        if b.value is _ZERO:
            return a
        return self._sum(
            [a, replace(b, sign=-b.sign, value=self.times(-1, b.value))],
            self.step(Gap, a.value, b.value),
        )

    def _product(self, a: Bounded, b: Bounded) -> Bounded:
        a, b = (b, a) if a.value.is_Number else (a, b)
        constant = abs(float(b.value)) if b.value.is_Number else math.nan
        value = self.step(
            sp.Mul, *([b.value, a.value] if b.value.is_Number else [a.value, b.value])
        )
        absolute = added(self.scaled(a.absolute, b), self.scaled(b.absolute, a))
        if all(max(c.absolute.values(), default=0) > _UNDERFLOW**0.5 for c in (a, b)):
            (u, first), (v, second) = self.gathered(a.absolute), self.gathered(b.absolute)
            absolute = added(absolute, {self.step(sp.Mul, first, second): u * v * ULP})
        if not constant.is_integer():
            absolute = added(absolute, self._underflow())
        relative = a.relative + b.relative + (math.frexp(constant)[0] != 0.5)
        return self.made(value, [a, b], relative, absolute, 1 if a is b else a.sign * b.sign)

    def _power(self, base: Bounded, exponent: Bounded) -> Bounded:
        p = float(exponent.value) if exponent.value.is_Number else math.nan
        if not (exponent.is_exact and (2 * p).is_integer() and 0 < abs(p) <= LARGEST_PRODUCT_POWER):
            return self._root(self.step(sp.Pow, base.value, exponent.value), base, exponent)
        count = int(abs(p)) if p.is_integer() else int(abs(2 * p))
        if not p.is_integer():
            base = self._root(self.step(Sqrt, base.value), base, self.of(sp.S.Half))
        if p < 0:
            base = self._root(self.step(Reciprocal, base.value), base, self.of(-_ONE))
        result = base
        for bit in f"{count:b}"[1:]:
            result = self._product(result, result)
            result = self._product(result, base) if bit == "1" else result
        return result

    def _root(self, value: sp.Expr, base: Bounded, p: Bounded) -> Bounded:
        """Bound a power that is one operation."""
        base, p = self._checked(base), self._checked(p)
        is_fixed = p.value.is_Number
        is_whole = is_fixed and float(p.value).is_integer()
        result = Bounded(
            value, sign=base.sign if is_whole and base.sign > 0 else int(is_fixed and not is_whole)
        )
        change = self.scaled(self.ratio(base.absolute, self.size(base)), p)
        doubts, relative = self.doubt(change), 1.0 if p.value in (-1.0, 0.5) else 4.0
        if is_fixed:  # no logarithm of a double passes 745
            relative += abs(float(p.value)) * (base.relative + 745 * p.relative)
        else:
            change = added(change, self.sized(p, base.relative))
            if not p.is_exact:
                size = Select(below(0, self.size(base)), self.size(base), 1)
                change = added(change, self.scaled(self.error(p), Bounded(self.step(sp.log, size))))
            doubts = self.doubt(change)
        absolute = added(self.scaled(change, result), {} if p.value == 0.5 else self._underflow())
        made = self.made(value, [base, p], relative, absolute, result.sign, doubts)
        if is_whole or base.sign > 0:
            return made
        is_undefined = below(self.moved(base, 1), 0)
        if not is_fixed:
            off = Fold(Gap(p.value, sp.floor(p.value + sp.S.Half, evaluate=False)))
            is_undefined = bare(sp.And, [is_undefined, below(self.spread(p), off)])
        return self._with_domain_error(made, is_undefined, [base, p])

    def _log(self, func: type, a: Bounded) -> Bounded:
        a, relative = self._checked(a), RECORDS[func].ulps
        value = self.step(func, a.value)
        if func is sp.log:
            change = self.ratio(a.absolute, self.size(a))
            absolute = added(change, self.sized(Bounded(_ONE), a.relative))
        else:
            relative += a.relative * (a.sign > 0)
            size = self.size(Bounded(self.step(sp.Add, _ONE, a.value), sign=max(a.sign, 0)))
            absolute = change = self.ratio(a.absolute if a.sign > 0 else self.error(a), size)
        sign = a.sign if func is Log1p else 0
        made = self.made(value, [a], relative, absolute, sign, self.doubt(change))
        return made if a.sign > 0 else self._within_domain(made, RECORDS[func], [a])

    def _call(self, func: type, record: Function, args: list[Bounded]) -> Bounded:
        args = list(map(self._checked, args))
        values, last = [a.value for a in args], args[-1]
        result = Bounded(self.step(func, *values), sign=int(record.nonnegative))
        relative, forms = float(record.ulps), []
        if record.scale:
            relative, forms = 0.0, [{self.named(record.scale(result.value, *values)): relative}]
        moving = [i for i, a in enumerate(args) if not a.is_exact and not a.value.is_Number]
        if len(args) - 1 in moving and (rate := record.slope or record.growth):
            moving.pop()
            error = self.error(last) if record.condition is None else last.absolute
            relative += (record.condition or 0) * last.relative
            error = self.scaled(error, Bounded(self.named(rate(result.value, *values)), sign=1))
            forms.append(error if record.slope else self.scaled(error, result))
        for i in moving:
            for side in (-1, 1):
                moved = self.step(func, *values[:i], self.moved(args[i], side), *values[i + 1 :])
                forms.append({self.step(Fold, self.step(Gap, moved, result.value)): 0.5 / ULP})
        is_watched = func in ELEMENTARY  # SciPy's functions do not signal to NumPy
        if record.ulps and (self.ranged or not is_watched):
            forms.append({_ONE: max(_UNDERFLOW, record.underflow / ULP)})
        doubts = self.doubt(added(*(a.absolute for a in args)))
        made = self.made(result.value, args, relative, added(*forms), result.sign, doubts)
        return self._within_domain(made if is_watched else self._finite(made), record, args)

    def _extreme(self, func: type, args: list[Bounded]) -> Bounded:
        args = list(map(self._checked, args))
        value, forms = self.step(func, *(a.value for a in args)), []
        for a in (a for a in args if a.absolute):
            weight, error = self.gathered(a.absolute)
            is_far = below(self.spread(a), Fold(Gap(a.value, value)))
            forms.append({self.step(Select, is_far, _ZERO, error): weight})
        sign = int(func is sp.Max and any(a.sign > 0 or a.value is _ZERO for a in args))
        return self.made(value, args, max(a.relative for a in args), added(*forms), sign)

    def _select(self, condition: sp.Basic, first: sp.Expr, second: sp.Expr, jumps: bool) -> Bounded:
        """Choose a branch. Unless the value `jumps`, either branch is right near the switch."""
        test, doubts = self._condition(condition, jumps)
        a, b = self.of(first), self.of(second)

        def chosen(x: sp.Expr, y: sp.Expr) -> tuple[sp.Expr, ...]:
            return () if x is y is _ZERO else (self.step(Select, test, x, y),)

        weight = max([*a.absolute.values(), *b.absolute.values()], default=1)
        errors = chosen(*(self.summed(c.absolute, 1 / weight) for c in (a, b)))
        domain_errors = chosen(self.total(a.domain_errors), self.total(b.domain_errors))
        if domain_errors and doubts:
            domain_errors = (
                self.step(Select, below(self.total(doubts), _LARGEST_DOUBT), *domain_errors, _ZERO),
            )
        signs = {c.sign for c in (a, b) if c.value is not _ZERO}
        return Bounded(
            self.step(Select, test, a.value, b.value),
            max(a.relative, b.relative),
            dict.fromkeys(errors, weight),
            signs.pop() if len(signs) == 1 else 0,
            doubts + chosen(self.total(a.doubts), self.total(b.doubts)),
            domain_errors,
        )

    def _condition(self, test: sp.Basic, jumps: bool) -> tuple[sp.Basic, tuple[sp.Expr, ...]]:
        """Return a condition on computed values, and the doubts on whether it is the true one."""
        if not test.args:
            return test, ()
        if not isinstance(test, Relational):
            parts, doubts = zip(*(self._condition(part, jumps) for part in test.args), strict=True)
            sure = [part for part, doubt in zip(parts, doubts, strict=True) if not doubt]
            total = sum(doubts, ())
            if total and sure and isinstance(test, sp.And):  # one surely false part decides it
                total = (self.step(Select, bare(sp.And, sure), self.total(total), _ZERO),)
            return bare(test.func, parts), total
        a, b = map(self.of, test.args)
        jumps = jumps or isinstance(test.rhs, sp.floor)  # the test for a pole at whole numbers
        test = bare(test.func, [a.value, b.value])
        if not jumps:
            return test, ()
        gap = self._difference(self._checked(a), self._checked(b))
        if not gap.absolute:
            return test, gap.doubts
        is_close = below(self.size(gap), self.summed(gap.absolute, 2 * ULP))
        return test, (*gap.doubts, self.step(Select, is_close, _ONE, _ZERO))

    def _within_domain(self, result: Bounded, record: Function, args: list[Bounded]) -> Bounded:
        if not record.domain:
            return result
        others = [a.value for a in args[:-1]]
        ends = (args[-1].value, self.moved(args[-1], -1), self.moved(args[-1], 1))
        inside = bare(sp.Or, [record.domain(*others, end) for end in ends])
        return self._with_domain_error(result, bare(sp.Not, [inside]), args)

    def _with_domain_error(
        self, result: Bounded, is_undefined: sp.Basic, args: list[Bounded]
    ) -> Bounded:
        is_undefined = bare(sp.And, [is_undefined, *map(self._is_sure, args)])
        return replace(
            result,
            domain_errors=(*result.domain_errors, self.step(Select, is_undefined, _ONE, _ZERO)),
        )

    def _checked(self, a: Bounded) -> Bounded:
        """Prepare the argument of an operation that could turn an overflow into a finite value."""
        return self._finite(a) if self.ranged and not a.is_exact else a

    def _finite(self, a: Bounded) -> Bounded:
        return replace(a, doubts=(*a.doubts, self.step(sp.Mul, sp.Float(0), a.value)))

    def _is_sure(self, a: Bounded) -> sp.Basic:
        return bare(sp.Lt, [self.total(a.doubts), sp.Float(_LARGEST_DOUBT)])

    def _underflow(self) -> Form:
        return {_ONE: _UNDERFLOW} if self.ranged else {}
