"""Cheaper forms of the stable nodes, which keep their digits while all exponents are moderate.

A sigmoid and its derivatives then need no branch, a sum of exponentials needs no largest term, and
the hyperbolic functions share one exponential. The plan says where these forms hold, and there
the arguments of exp and log are also far enough from the ends of the range to need no tests.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import sympy as sp

from symgeom.algebra.functions.nodes import (
    Bell,
    Exp,
    Expm1,
    Fold,
    Gap,
    Log1p,
    Peak,
    Reciprocal,
    Scaled,
    Select,
    Shift,
    Sigmoid,
    Softplus,
    Sqrt,
    Tanh,
    below,
)
from symgeom.codegen.association import reassociated
from symgeom.codegen.plan import Plan, Program, bare, expressible, make_plan

LARGEST_EXPONENT = 200
"""The cube of its exponential, which a third derivative may hold, is still a double."""

_TESTED_TOGETHER = 4  # exponents, by the sum of their squares


def moderate_plan(
    program: Program, outputs: Iterable[sp.Expr], conditions: Iterable[sp.Basic], target: str
) -> Plan:
    """Return a plan with one more output: that the `conditions` hold, and its own forms too."""
    has_branches = any(value.has(sp.Piecewise) for _, value in program.definitions)

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        if isinstance(e, sp.Lambda | sp.Set) or not e.args:
            return e
        args = tuple(map(visit, e.args))
        if e.func is sp.log and has_branches:  # one that is not taken may have a negative argument
            return Select(below(args[0], 0), sp.nan, sp.log(Fold(args[0]), evaluate=False))
        if e.func in _FORMS:
            return _FORMS[e.func](*args)
        return e if args == e.args else e.func(*args)

    cheaper = replace(program, definitions=[(s, visit(value)) for s, value in program.definitions])
    plan = expressible(
        make_plan(cheaper, [*map(visit, outputs), *(c for c in conditions if c is not sp.true)]),
        target,
    )
    results, tests = sp.sift(plan.outputs, lambda e: isinstance(e, sp.Expr), binary=True)
    exponents = dict.fromkeys(e.args[0] for _, e in plan.steps if isinstance(e, Exp | Expm1))
    squares = [bare(sp.Mul, [t, t]) for t in exponents]
    for start in range(0, len(squares), _TESTED_TOGETHER):
        total = bare(sp.Add, squares[start : start + _TESTED_TOGETHER])
        tests.append(below(total, LARGEST_EXPONENT**2))
    for t in (e.args[0] for _, e in plan.steps if isinstance(e, sp.log)):
        tests += [below(1e-300, t), below(t, 1e200)]
    holds = bare(sp.And, dict.fromkeys(tests)) if tests else sp.true
    return reassociated(replace(plan, outputs=(*results, holds)))


def flagged(plan: Plan) -> Plan:
    """Return a moderate plan whose last output is a number: 0 where it holds, and else 1."""
    return replace(plan, outputs=(*plan.outputs[:-1], Select(plan.outputs[-1], 0, 1)))


def _exp(t: sp.Expr) -> sp.Expr:
    return sp.S.One if t == 0 else Exp(t)


def _logistic(t: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Return u, which is ±t and the same for −t, with eᵘ and 1/(1 + eᵘ)."""
    u = t if t.could_extract_minus_sign() else -t
    return u, Exp(u), Reciprocal(1 + Exp(u))


def _sigmoid(t: sp.Expr) -> sp.Expr:
    u, power, share = _logistic(t)
    return power * share if u == t else share


def _bell(t: sp.Expr) -> sp.Expr:
    _, power, share = _logistic(t)
    return power * share**2


def _tanh(t: sp.Expr) -> sp.Expr:
    u, _, share = _logistic(2 * t)
    return (1 if u == 2 * t else -1) * Expm1(u) * share


def _log1p(t: sp.Expr) -> sp.Expr:
    """The second term restores what the rounding of 1 + t has lost."""
    return sp.log(1 + t, evaluate=False) + Gap(t, Gap(1 + t, 1)) * Reciprocal(1 + t)


def _softplus(t: sp.Expr) -> sp.Expr:
    u, power, _ = _logistic(t)
    return _log1p(power if u == t else Reciprocal(power))


def _shift(*exponents: sp.Expr) -> sp.Expr:
    """Any of them serves, and saves one exponential. A number also saves the subtractions."""
    return min(exponents, key=lambda t: not t.is_number)


def _power(base: sp.Expr, p: sp.Expr) -> sp.Expr:
    """A root and a reciprocal run side by side, where the reciprocal of a root must wait."""
    if p.is_Rational and p.q == 2 and p < 0 and base.free_symbols:
        return Gap(Sqrt(base) * Reciprocal(base), 0) * Reciprocal(base) ** (-p - sp.S.Half)
    return base**p


_FORMS: dict[type, Callable[..., sp.Expr]] = {
    Exp: _exp,
    Gap: lambda a, b: sp.S.Zero if a == b else Gap(a, b),
    Scaled: lambda k, t: k * _exp(t),
    Shift: _shift,
    Peak: lambda *pairs: _shift(*pairs[1::2]),
    Sigmoid: _sigmoid,
    Bell: _bell,
    Tanh: _tanh,
    Softplus: _softplus,
    Log1p: _log1p,
    sp.cosh: lambda t: (Exp(t) + Reciprocal(Exp(t))) / 2,
    sp.sinh: lambda t: Expm1(t) * (1 + Reciprocal(Exp(t))) / 2,
    sp.Pow: _power,
}
