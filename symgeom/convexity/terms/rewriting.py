"""Identities that hold on the support, and turn other terms into ridges."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy.simplify.fu import TR8

from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.sizes import Unproved, is_small, rebuilt
from symgeom.convexity.split import Split
from symgeom.convexity.terms.radial import affine_slope

_MOST_FACTORS = 5
_IN_OTHER_FUNCTIONS: dict[type, Callable[..., sp.Expr]] = {
    sp.tan: lambda u: sp.sin(u) / sp.cos(u),
    sp.cot: lambda u: sp.cos(u) / sp.sin(u),
    sp.sec: lambda u: 1 / sp.cos(u),
    sp.csc: lambda u: 1 / sp.sin(u),
    sp.beta: lambda u, v: sp.gamma(u) * sp.gamma(v) / sp.gamma(u + v),
    sp.atanh: lambda u: (sp.log(1 + u) - sp.log(1 - u)) / 2,
}


def with_more_ridges(split: Split, required: ParameterConditions | None = None) -> Split:
    """Write products of sines as sums, and take positive factors out of logarithms and powers.

    The signs that the parameters need for this are `required`.
    """
    required = required or ParameterConditions(covariates=split.domain.covariates)
    x, is_whole = split.variables, split.domain.support is None
    ridges, terms = [], [_as_sum_of_waves(term, x) for term in split.rest]
    for ridge in split.ridges:
        if is_whole or not (ridge.shape_symbols or ridge.profile.has(*_IN_OTHER_FUNCTIONS)):
            ridges.append(ridge)
        else:
            terms.append(ridge.term(x))
    if not is_whole:
        terms = [_distributed(_separated(term, split, required), x) for term in terms]
    if tuple(terms) == split.rest:
        return split
    return replace(split, ridges=tuple(ridges), rest=()).plus(sp.Add(*terms))


def _as_sum_of_waves(term: sp.Expr, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    weight, body = term.as_independent(*variables, as_Add=False)
    factors = body.as_powers_dict()
    for wave, n in factors.items():
        is_wave = wave.func in (sp.sin, sp.cos) and n.is_Integer and n > 0
        if not is_wave or affine_slope(wave.args[0], variables) is None:
            return term
    if sum(factors.values()) > _MOST_FACTORS:
        return term
    while (expanded := sp.expand_mul(TR8(body))) != body:
        body = expanded
    return weight * body


def _separated(expr: sp.Expr, split: Split, required: ParameterConditions) -> sp.Expr:
    """Use log(uv) = log u + log v and (uv)ᵖ = uᵖvᵖ, for each u that is positive on the support."""
    if not (expr.args and isinstance(expr, sp.Expr) and expr.has(*split.variables)):
        return expr
    args = [_separated(arg, split, required) for arg in expr.args]
    if expr.func in _IN_OTHER_FUNCTIONS:
        return _IN_OTHER_FUNCTIONS[expr.func](*args)
    if not (expr.func is sp.log or (expr.is_Pow and not expr.exp.is_Integer)):
        return rebuilt(expr, args)
    positive, others = [], []
    for factor in sp.Mul.make_args(args[0]):
        base, exponent = factor.as_base_exp()
        if side := _affine_sign(base, split) if exponent.is_Integer else 0:
            positive.append((side * base, exponent))
            others.append(sp.Integer(side) ** exponent)
        elif _affine_sign(base, split) == 1:
            positive.append((base, exponent))
        else:
            others.append(factor)
    if not (other := sp.Mul(*others)).has(*split.variables):
        try:
            required.first(partial(required.positive, other))
        except Unproved:
            return rebuilt(expr, args)
    left = rebuilt(expr, [other, *args[1:]])
    if expr.is_Pow:
        return sp.Mul(left, *(rebuilt(expr, [base, n * args[1]]) for base, n in positive))
    return sp.Add(left, *(n * sp.log(base) for base, n in positive))


def _affine_sign(expr: sp.Expr, split: Split) -> int:
    """Return the sign on the support of an affine function, or of Γ of a positive one, or 0."""
    if expr.func is sp.gamma:
        return max(_affine_sign(expr.args[0], split), 0)
    if not expr.has(*split.variables) or (w := affine_slope(expr, split.variables)) is None:
        return 0
    low, high = split.domain.range_of(w, expr.xreplace(dict.fromkeys(split.variables, sp.S.Zero)))
    return 1 if low >= 0 else -1 if high <= 0 else 0


def _distributed(term: sp.Expr, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    """Multiply out a factor that holds parameters and is not affine, as in x(log x − m)."""
    for factor in sp.Mul.make_args(term) if is_small(term) else ():
        is_mixed = factor.is_Add and factor.free_symbols - set(variables)
        if is_mixed and affine_slope(factor, variables) is None:
            return sp.Add(*(term / factor * part for part in factor.args))
    return term
