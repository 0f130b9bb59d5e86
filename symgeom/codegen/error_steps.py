"""Errors as weighted sums of a program's values. Steps are added only when a sum is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Reciprocal
from symgeom.codegen.plan import Program, bare, is_constant
from symgeom.codegen.precise import as_double

ULP = 2.0**-53  # the unit of all errors here

_MOST_TERMS = 6
_ZERO, _ONE = sp.S.Zero, sp.S.One

Form = dict[sp.Expr, float]
"""A sum of values that are not negative, with their weights."""


@dataclass(frozen=True)
class Bounded:
    """A value whose error is at most ``relative*|value| + absolute``, in units of 2⁻⁵³.

    That holds to first order, and so only while the `doubts` have a small sum. A doubt is a
    relative change that the bound takes to be small, and is NaN after an overflow. One of the
    `domain_errors` is positive where there is surely no real value.
    """

    value: sp.Expr
    relative: float = 0.0
    absolute: Form = field(default_factory=dict)
    sign: int = 0  # 0 if it is not known
    doubts: tuple[sp.Expr, ...] = ()
    domain_errors: tuple[sp.Expr, ...] = ()

    @property
    def is_exact(self) -> bool:
        return not (self.relative or self.absolute)


class ErrorSteps:
    """Adds steps to a new program that has the inputs of a given one. None is added twice."""

    def __init__(self, program: Program) -> None:
        self.program = Program(program.variables, program.params)
        self.varying = set(program.variables)
        self.step = cache(self._step)

    def made(
        self,
        value: sp.Expr,
        args: Sequence[Bounded],
        relative: float,
        absolute: Form,
        sign: int = 0,
        doubts: tuple[sp.Expr, ...] = (),
    ) -> Bounded:
        """Return the result of an operation, with the doubts and domain errors of its `args`."""

        def merged(*groups: tuple[sp.Expr, ...]) -> tuple[sp.Expr, ...]:
            terms = tuple(dict.fromkeys(term for group in groups for term in group))
            return terms if len(terms) <= _MOST_TERMS else (self.total(terms),)

        if len(absolute) > _MOST_TERMS:
            weight, error = self.gathered(absolute)
            absolute = {error: weight}
        doubts = merged(*(a.doubts for a in args), doubts)
        return Bounded(
            value, relative, absolute, sign, doubts, merged(*(a.domain_errors for a in args))
        )

    def _step(self, func: type, *operands: sp.Basic) -> sp.Expr:
        return self.named(bare(func, operands))

    def named(self, expr: sp.Expr | float) -> sp.Expr:
        """Return a name for a formula, or its value if it is constant."""
        expr = sp.S(expr)
        if is_constant(expr):
            return sp.Float(as_double(expr))
        name = self.program.let(expr)
        if not self.varying.isdisjoint(expr.free_symbols):
            self.varying.add(name)
        return name

    def times(self, factor: float, value: sp.Expr) -> sp.Expr:
        """Return factor·value."""
        return value if factor == 1 else self.step(sp.Mul, sp.Float(factor), value)

    def total(self, terms: Sequence[sp.Expr]) -> sp.Expr:
        """Return the sum of values."""
        return self.step(sp.Add, *terms) if len(terms) > 1 else terms[0] if terms else _ZERO

    def size(self, a: Bounded) -> sp.Expr:
        """Return |a|."""
        return a.value if a.sign > 0 else self.step(Fold, a.value)

    def sized(self, a: Bounded, weight: float) -> Form:
        """Return weight·|a|."""
        return self.scaled({_ONE: weight}, a) if weight else {}

    def error(self, a: Bounded) -> Form:
        """Return the whole error of a value."""
        return added(a.absolute, self.sized(a, a.relative))

    def spread(self, a: Bounded) -> sp.Expr:
        """Return twice the absolute error, and at least enough to change the last digit."""
        error = self.error(replace(a, relative=max(a.relative, 1)))
        return _ZERO if a.is_exact else self.summed(error, 2 * ULP)

    def moved(self, a: Bounded, side: int) -> sp.Expr:
        """Return a value moved by its `spread`, up or down."""
        return (
            a.value if a.is_exact else self.step(sp.Add, a.value, self.times(side, self.spread(a)))
        )

    def scaled(self, form: Form, a: Bounded) -> Form:
        """Return form·|a|."""
        if not form or a.value.is_Number:
            size = abs(float(a.value)) if form else 0
            return {term: weight * size for term, weight in form.items() if size}
        weight, total = self.gathered(form)
        return {self.size(a) if total is _ONE else self.step(sp.Mul, total, self.size(a)): weight}

    def ratio(self, form: Form, size: sp.Expr) -> Form:
        """Return form/size."""
        return self.scaled(form, Bounded(self.step(Reciprocal, size), sign=1)) if form else {}

    def doubt(self, form: Form) -> tuple[sp.Expr, ...]:
        """Return a relative change as a doubt."""
        return (self.summed(form, ULP),) if form else ()

    def gathered(self, form: Form) -> tuple[float, sp.Expr]:
        """Bound a form by weight·value. Weights near the largest are raised, to save products."""
        top = max(form.values()) or 1.0
        terms = [self.times(1 if 2 * w >= top else w / top, term) for term, w in form.items()]
        return top, self.total(terms)

    def summed(self, form: Form, factor: float) -> sp.Expr:
        """Return factor·form as one value."""
        if not form:
            return _ZERO
        weight, total = self.gathered(form)
        return self.times(weight * factor, total)


def added(*forms: Form) -> Form:
    """Return the sum of forms."""
    total: Form = {}
    for form in forms:
        for term, weight in form.items():
            total[term] = total.get(term, 0.0) + weight
    return total
