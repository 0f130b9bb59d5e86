"""Means under the standard normal of a polynomial times a function of a few directions."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeom.algebra.timelimit import attempt
from symgeom.codegen import compile
from symgeom.errors import ConvergenceError
from symgeom.integrals import NumericIntegral, integrate_by_rules
from symgeom.numeric.quadrature import trapezoid_mean

_SECONDS = 5.0
_TOLERANCE = 1e-8


class NormalIntegral(NumericIntegral):
    """An integral over the plane or over space, of a function that decays like the normal density.

    It evaluates on a grid, which is far faster than nested quadrature if the function is smooth.
    """

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.free_symbols and (value := _on_grid(self)) is not None:
            return sp.Float(value, precision=prec)
        return super()._eval_evalf(prec)


def normal_mean(
    terms: dict[sp.Expr, sp.Expr], z: Sequence[sp.Symbol], directions: Sequence[sp.Matrix]
) -> sp.Expr:
    """Return E[Σ function·polynomial], for functions that vary only along `directions`.

    The other directions are integrated out exactly, and the rest goes to the expectation rules.
    """
    basis: list[sp.Matrix] = []
    rank = 0
    for i, vector in enumerate([*directions, *sp.eye(len(z)).columnspace()]):
        for q in basis:
            vector = (vector - q * vector.dot(q) / q.dot(q)).applyfunc(sp.cancel)
        if any(entry != 0 for entry in vector):
            basis.append(vector)
            rank += i < len(directions)
    # With t = qᵀz, the coordinates are independent normals of variance |q|².
    t = [sp.Symbol(f"t{i + 1}", real=True) for i in range(len(z))]
    while taken := {s.name for s in sp.Tuple(*terms, *terms.values(), *basis).free_symbols} & {
        s.name for s in t
    }:
        t = [sp.Symbol("t" + s.name, real=True) if s.name in taken else s for s in t]
    variances = [q.dot(q) for q in basis]
    point = sum(
        (q * s / v for q, s, v in zip(basis, t, variances, strict=True)), sp.zeros(len(z), 1)
    )
    change = dict(zip(z, point, strict=True))
    integrand = sp.S.Zero
    for function, polynomial in terms.items():
        reduced = _over_the_rest(polynomial.xreplace(change), t, variances, rank)
        integrand += reduced * _collected(function.xreplace(change), t)
    return _integrate(integrand, tuple(t[:rank]), tuple(variances[:rank]))


def _over_the_rest(
    polynomial: sp.Expr, t: list[sp.Symbol], variances: list[sp.Expr], rank: int
) -> sp.Expr:
    """Return the mean of a polynomial over all but the first `rank` coordinates."""
    total = []
    for powers, coefficient in sp.Poly(polynomial, *t).terms():
        for i, n in enumerate(powers):
            moment = 0 if n % 2 else sp.factorial2(n - 1) * variances[i] ** (n // 2)
            coefficient *= t[i] ** n if i < rank else moment
        total.append(coefficient)
    return sp.Add(*total)


def _collected(expr: sp.Expr, t: list[sp.Symbol]) -> sp.Expr:
    """Collect the terms of each linear form, so that coordinates with coefficient 0 drop out."""
    return expr.replace(
        lambda e: e.is_Add and e.has(*t) and e.is_polynomial(*t) and sp.total_degree(e, *t) <= 1,
        lambda e: sp.Poly(e, *t).as_expr(),
    )


@lru_cache(maxsize=256)
def _integrate(
    integrand: sp.Expr, t: tuple[sp.Symbol, ...], variances: tuple[sp.Expr, ...]
) -> sp.Expr:
    if not t or integrand == 0:
        return integrand
    if sp.expand(integrand + integrand.xreplace({s: -s for s in t}), deep=False) == 0:
        return sp.S.Zero
    pairs = list(zip(t, variances, strict=True))
    density = sp.Mul(*(sp.exp(-(s**2) / (2 * v)) / sp.sqrt(2 * sp.pi * v) for s, v in pairs))
    limits = [(s, -sp.oo, sp.oo) for s in t]
    seconds = _SECONDS / len(t) ** 2  # the rules seldom reach several variables
    value = attempt(seconds, lambda: integrate_by_rules(integrand * density, limits))
    if value is not None:
        return value
    standard = (integrand * density).xreplace({s: s * sp.sqrt(v) for s, v in pairs})
    integral = NormalIntegral if len(t) in (2, 3) else NumericIntegral
    return integral(standard * sp.sqrt(sp.Mul(*variances)), *limits)


@lru_cache(maxsize=256)
def _on_grid(integral: NormalIntegral) -> float | None:
    t = integral.variables
    kernel = compile(integral.function, t, backend="numpy")

    def log_normal(x: np.ndarray) -> np.ndarray:
        return -((x**2).sum(axis=1) + len(t) * np.log(2 * np.pi)) / 2

    def totals(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        values = kernel(x) * np.exp(-log_normal(x))
        return np.array([weights @ values, weights @ np.abs(values)])

    try:
        return float(trapezoid_mean(totals, lambda y: y, log_normal, len(t), _TOLERANCE))
    except ConvergenceError:
        return None
