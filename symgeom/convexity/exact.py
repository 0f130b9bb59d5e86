"""Exact arithmetic on a split: floats and parameter values become the rationals they stand for."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgeom.algebra.stand_ins import masked
from symgeom.convexity.interval import enclose, iv, sign
from symgeom.convexity.sizes import Unproved, has_long_exponent, is_small, rebuilt, unwrapped
from symgeom.convexity.split import Ridge, Split, T, split_potential

Vector = tuple[sp.Expr, ...]

_NOT_FINITE = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds)


class RoundedPiecewise(sp.Piecewise):
    """A `Piecewise` that was typed with floats, so that its pieces meet only to their rounding."""


class Substitution:
    """Puts values for symbols, and a rational for each float."""

    def __init__(self, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        self._known: dict[sp.Basic, sp.Basic] = dict(values or {})

    def __call__(self, expr: sp.Basic) -> sp.Expr:
        if expr not in self._known:
            args = tuple(map(self, expr.args))
            if expr.is_Float:
                self._known[expr] = sp.Rational(expr)
            elif expr.is_Piecewise and expr.has(sp.Float):
                self._known[expr] = RoundedPiecewise(*args)
            else:
                is_kept = args == expr.args and not expr.is_Pow
                self._known[expr] = expr if is_kept else rebuilt(expr, args)
        return self._known[expr]


def with_exact_quadratic(split: Split, psi: sp.Expr) -> Split:
    """Undo the rounding in the quadratic of a split, which can make (0.1x + 0.3y)² definite."""
    if not split.quadratic.has(sp.Float):
        return split
    exact = split_potential(Substitution()(psi), split.variables, split.params)
    return replace(split, quadratic=unwrapped(exact.quadratic))


def exact_split(split: Split, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> Split:
    """Return the split without floats, with values for some of its parameters."""
    put = Substitution(values)
    params = tuple(p for p in split.params if p not in (values or {}))
    ridges = tuple(
        Ridge(put(r.weight), put(r.profile), tuple(map(put, r.direction)), put(r.offset))
        for r in split.ridges
    )
    quadratic = sp.ImmutableMatrix(*split.quadratic.shape, list(map(put, split.quadratic.flat())))
    linear = tuple(map(put, split.linear))
    exact = Split(split.variables, params, quadratic, linear, ridges, (), split.domain)
    exact = exact.plus(sp.Add(*map(put, split.rest)))  # with values, these may become ridges
    present = (r for r in exact.ridges if r.weight != 0 and r.axes and r.profile.has(T))
    return replace(exact, ridges=tuple(present))


def along(split: Split, point: Sequence[sp.Expr], direction: Sequence[sp.Expr]) -> sp.Expr:
    """Return the ridges and the rest on the line point + T·direction."""
    line = {x: p + T * d for x, p, d in zip(split.variables, point, direction, strict=True)}
    terms = list(map(Substitution(line), split.rest))
    for r in split.ridges:
        argument = dot(r.direction, direction) * T + dot(r.direction, point) + r.offset
        terms.append(r.weight * Substitution({T: argument})(r.profile))
    return sp.Add(*terms)


def on_line(split: Split, point: Vector, direction: Vector) -> sp.Expr:
    """Return ψ, up to a constant, on the line point + T·direction."""
    bend = [dot(row, direction) for row in split.quadratic.tolist()]
    slope = dot(bend, point) + dot(split.linear, direction)
    return along(split, point, direction) + dot(bend, direction) * T**2 / 2 + slope * T


def value_at(f: sp.Expr, t: sp.Expr) -> sp.Expr:
    """Return f at T = t, or NaN if a part of it is infinite.

    Sums are expanded on the way, so that a sum of radicals that is 0 becomes 0.
    """
    if not f.has(T) or f == T:
        return t if f == T else f
    try:
        if f.is_Piecewise:
            return next((value_at(value, t) for value, when in f.args if holds_at(when, t)), sp.nan)
        args = [value_at(arg, t) for arg in f.args]
        value = sp.nan if sp.Tuple(*args).has(*_NOT_FINITE) else rebuilt(f, args)
    except (TypeError, ValueError):  # sympy could not compare two numbers
        raise Unproved from None
    return sp.expand(value) if f.is_Add and not t.is_Rational and is_small(value) else value


def holds_at(condition: sp.Basic, t: sp.Expr) -> bool:
    """Return whether a condition on T holds at t."""
    truths = {r: r.func(sign(value_at(r.lhs - r.rhs, t)), 0) for r in condition.atoms(sp.Rel)}
    if (truth := condition.xreplace(truths)) not in (sp.true, sp.false):
        raise Unproved
    return bool(truth)


def is_finite(value: sp.Expr) -> bool:
    """Return False for a constant that is shown not to be a real number."""
    if value.has(*_NOT_FINITE):
        return False
    with suppress(Unproved):
        if abs(enclose(value)).b < iv.inf:
            return True
    if value.is_real is not None:
        return bool(value.is_real)
    try:
        return bool(value.evalf(strict=True).is_real)
    except sp.PrecisionExhausted:
        return True


def unit(i: int, m: int) -> Vector:
    """Return the direction of variable i among m."""
    return tuple(sp.Integer(j == i) for j in range(m))


def dot(first: Iterable[sp.Expr], second: Iterable[sp.Expr]) -> sp.Expr:
    """Return the inner product."""
    return sp.Add(*(a * b for a, b in zip(first, second, strict=True) if a != 0 and b != 0))


@lru_cache(maxsize=1024)
def factored(expr: sp.Expr) -> sp.Expr:
    """Factor a small expression, so that terms cancel and its sign can be read off."""
    if sp.count_ops(expr) > 150:
        return expr
    expr = expr.rewrite([sp.cosh, sp.sinh, sp.tanh, sp.sech], sp.exp)
    vast = filter(has_long_exponent, expr.atoms(sp.exp, sp.Pow))
    return masked(lambda shown: sp.factor(shown) if is_small(shown) else shown, expr, vast)


def centres(split: Split) -> list[Vector]:
    """Return the support's centre, and a stationary point of each quadratic inside the rest."""
    points = [split.domain.centre(len(split.variables))]
    for node in sp.ordered(sp.Tuple(*split.rest).atoms(sp.Add)):
        inner = split_potential(node, split.variables, ())
        is_rational = all(entry.is_Rational for entry in inner.quadratic)
        if is_rational and any(inner.linear) and any(inner.quadratic):
            points.append(tuple(-inner.quadratic.pinv() * sp.Matrix(inner.linear)))
    return list(filter(split.domain.contains, dict.fromkeys(points)))


def locate(variables: Sequence[sp.Symbol], point: Iterable[sp.Expr | float]) -> str:
    """Return a point as text, such as ``(x, y) = (0, 0.577)``."""
    names, numbers = ", ".join(map(str, variables)), ", ".join(f"{float(p) + 0:.4g}" for p in point)
    return f"{names} = {numbers}" if len(variables) == 1 else f"({names}) = ({numbers})"
