"""Exact arithmetic on a split: floats and parameter values become the rationals they stand for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgeom.gradient.certificate.interval import Exponent, Unproved
from symgeom.gradient.split import Ridge, Split, T, split_potential
from symgeom.symbolic.timelimit import attempt

Vector = tuple[sp.Expr, ...]

_LARGEST_DEGREE = 32
_FACTOR_SECONDS = 0.5


class Substitution:
    """Puts values for symbols, and a rational for each float."""

    def __init__(self, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        self._known: dict[sp.Basic, sp.Basic] = dict(values or {})

    def __call__(self, expr: sp.Basic) -> sp.Expr:
        if expr not in self._known:
            args = [self(arg) for arg in expr.args]
            if expr.is_Pow and args[1].is_Rational and args[1].q > _LARGEST_DEGREE:
                args[1] = Exponent(args[1])
            if expr.is_Float:
                self._known[expr] = sp.Rational(expr)
            else:
                self._known[expr] = expr if tuple(args) == expr.args else expr.func(*args)
        return self._known[expr]


def exact_split(split: Split, values: Mapping[sp.Symbol, sp.Expr] | None = None) -> Split:
    """Return the split without floats, with values for some parameters, less its linear part."""
    put = Substitution(values)
    params = tuple(p for p in split.params if p not in (values or {}))
    ridges = [
        Ridge(put(r.weight), put(r.profile), tuple(map(put, r.direction)), put(r.offset))
        for r in split.ridges
    ]
    again = split_potential(sp.Add(*map(put, split.rest)), split.variables, params)
    quadratic = sp.ImmutableMatrix(*split.quadratic.shape, list(map(put, split.quadratic.flat())))
    return replace(
        again,
        quadratic=quadratic + again.quadratic if split.rest else quadratic,
        linear=(sp.S.Zero,) * len(split.variables),
        ridges=tuple(
            r
            for r in (*ridges, *again.ridges)
            if r.weight != 0 and any(w != 0 for w in r.direction) and r.profile.has(T)
        ),
    )


def along(split: Split, point: Sequence[sp.Expr], direction: Sequence[sp.Expr]) -> sp.Expr:
    """Return the ridges and the rest on the line point + T·direction."""
    line = {x: p + T * d for x, p, d in zip(split.variables, point, direction, strict=True)}
    terms = [term.xreplace(line) for term in split.rest]
    for r in split.ridges:
        argument = dot(r.direction, direction) * T + dot(r.direction, point) + r.offset
        terms.append(r.weight * r.profile.xreplace({T: argument}))
    return sp.Add(*terms)


def value_at(f: sp.Expr, t: sp.Expr) -> sp.Expr:
    """Return f at T = t. Sums are expanded on the way, so that a zero made of surds shows."""
    if not f.has(T) or f == T:
        return t if f == T else f
    try:
        value = f.func(*(value_at(arg, t) for arg in f.args))
    except (TypeError, ValueError):  # sympy could not compare two numbers
        raise Unproved from None
    return sp.expand(value) if f.is_Add and not t.is_Rational else value


def dot(first: Iterable[sp.Expr], second: Iterable[sp.Expr]) -> sp.Expr:
    """Return the inner product."""
    return sp.Add(*(a * b for a, b in zip(first, second, strict=True) if a != 0 and b != 0))


@lru_cache(maxsize=1024)
def factored(expr: sp.Expr) -> sp.Expr:
    """Factor a small expression, so that terms cancel and the sign shows."""
    if sp.count_ops(expr) > 150:
        return expr
    expr = expr.rewrite([sp.cosh, sp.sinh, sp.tanh, sp.sech], sp.exp)
    hidden = {
        e: sp.Dummy(positive=e.is_positive) for e in expr.atoms(sp.exp, sp.Pow) if _is_wild(e)
    }
    result = attempt(_FACTOR_SECONDS, lambda: sp.factor(expr.xreplace(hidden)))
    return expr if result is None else result.xreplace({dummy: e for e, dummy in hidden.items()})


def is_tame(expr: sp.Expr) -> bool:
    """Return whether `expr` has low degree in its powers and exponentials."""
    return not any(map(_is_wild, expr.atoms(sp.exp, sp.Pow)))


def _is_wild(power: sp.Expr) -> bool:
    """sympy reads exp(nt/k) as a polynomial of degree n, and would store all its coefficients."""
    numbers = power.exp.atoms(sp.Number)
    return any(not n.is_Rational or max(abs(n.p), n.q) > _LARGEST_DEGREE for n in numbers)


def centres(split: Split) -> list[Vector]:
    """Return the origin, and a stationary point of each quadratic inside the rest."""
    points = [(sp.S.Zero,) * len(split.variables)]
    for node in sp.ordered(sp.Tuple(*split.rest).atoms(sp.Add)):
        inner = split_potential(node, split.variables, ())
        if (
            any(inner.linear)
            and any(inner.quadratic)
            and all(e.is_Rational for e in inner.quadratic)
        ):
            points.append(tuple(-inner.quadratic.pinv() * sp.Matrix(inner.linear)))
    return list(dict.fromkeys(points))


def locate(variables: Sequence[sp.Symbol], point: Iterable[sp.Expr | float]) -> str:
    """Return a point as text, such as ``(x, y) = (0, 0.577)``."""
    names, numbers = ", ".join(map(str, variables)), ", ".join(f"{float(p) + 0:.4g}" for p in point)
    return f"{names} = {numbers}" if len(variables) == 1 else f"({names}) = ({numbers})"
