"""The density or mass function of each named law, its support and the ranges of its parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp
from sympy import Abs, beta, binomial, exp, factorial, gamma, log, oo, pi, sqrt

from symgeom.algebra.statistics import Distributed


class Law(NamedTuple):
    """A density between two ends. Where `is_discrete`, a mass at each whole number between them."""

    density: sp.Expr
    low: Any
    high: Any
    is_discrete: bool = False


def _gamma(x: sp.Expr, k: sp.Expr, scale: sp.Expr) -> Law:
    return Law(x ** (k - 1) * exp(-x / scale) / (gamma(k) * scale**k), 0, oo)


def _normal(x: sp.Expr, m: sp.Expr, s: sp.Expr) -> sp.Expr:
    return exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))


def _binomial(x: sp.Expr, n: sp.Expr, p: sp.Expr) -> Law:
    return Law(binomial(n, x) * p**x * (1 - p) ** (n - x), 0, n, True)


def _fisher(x: sp.Expr, m: sp.Expr, n: sp.Expr) -> Law:
    kernel = x ** (m / 2 - 1) * (1 + m * x / n) ** (-(m + n) / 2)
    return Law((m / n) ** (m / 2) * kernel / beta(m / 2, n / 2), 0, oo)


def _student(x: sp.Expr, nu: sp.Expr) -> Law:
    constant = gamma((nu + 1) / 2) / (gamma(nu / 2) * sqrt(pi * nu))
    return Law(constant * (1 + x**2 / nu) ** (-(nu + 1) / 2), -oo, oo)


def _wald(x: sp.Expr, m: sp.Expr, k: sp.Expr) -> Law:
    return Law(sqrt(k / (2 * pi)) / sqrt(x) ** 3 * exp(-k * (x - m) ** 2 / (2 * m**2 * x)), 0, oo)


# The kind of each parameter is a key of `_RANGES`.
_LAWS: dict[str, tuple[str, Callable[..., Law]]] = {
    "Bernoulli": ("chance", lambda x, p: Law(x * p + (1 - x) * (1 - p), 0, 1, True)),
    "Beta": ("+ +", lambda x, a, b: Law(x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b), 0, 1)),
    "BetaPrime": (
        "+ +",
        lambda x, a, b: Law(x ** (a - 1) * (1 + x) ** (-a - b) / beta(a, b), 0, oo),
    ),
    "Binomial": ("count chance", _binomial),
    "Cauchy": ("real +", lambda x, m, s: Law(s / (pi * (s**2 + (x - m) ** 2)), -oo, oo)),
    "Chi": (
        "+",
        lambda x, k: Law(2 ** (1 - k / 2) * x ** (k - 1) * exp(-(x**2) / 2) / gamma(k / 2), 0, oo),
    ),
    "ChiSquared": ("+", lambda x, k: _gamma(x, k / 2, sp.Integer(2))),
    "Erlang": ("count +", lambda x, k, rate: _gamma(x, k, 1 / rate)),
    "Exponential": ("+", lambda x, rate: Law(rate * exp(-rate * x), 0, oo)),
    "FDistribution": ("+ +", _fisher),
    "Gamma": ("+ +", _gamma),
    "GammaInverse": (
        "+ +",
        lambda x, a, b: Law(b**a * x ** (-a - 1) * exp(-b / x) / gamma(a), 0, oo),
    ),
    "Geometric": ("success", lambda x, p: Law(p * (1 - p) ** (x - 1), 1, oo, True)),
    "Gumbel": ("+ real", lambda x, s, m: Law(exp(-(x - m) / s - exp(-(x - m) / s)) / s, -oo, oo)),
    "Kumaraswamy": ("+ +", lambda x, a, b: Law(a * b * x ** (a - 1) * (1 - x**a) ** (b - 1), 0, 1)),
    "Laplace": ("real +", lambda x, m, s: Law(exp(-Abs(x - m) / s) / (2 * s), -oo, oo)),
    "LogNormal": ("real +", lambda x, m, s: Law(_normal(log(x), m, s) / x, 0, oo)),
    "Logistic": (
        "real +",
        lambda x, m, s: Law(exp(-(x - m) / s) / (s * (1 + exp(-(x - m) / s)) ** 2), -oo, oo),
    ),
    "Lomax": ("+ +", lambda x, a, s: Law(a / s * (1 + x / s) ** (-a - 1), 0, oo)),
    "Maxwell": ("+", lambda x, s: Law(2 * x**2 / s**2 * _normal(x, sp.S.Zero, s), 0, oo)),
    "NegativeBinomial": (
        "+ success",
        lambda x, r, p: Law(
            gamma(x + r) / (gamma(r) * factorial(x)) * p**r * (1 - p) ** x, 0, oo, True
        ),
    ),
    "Normal": ("real +", lambda x, m, s: Law(_normal(x, m, s), -oo, oo)),
    "Pareto": ("+ +", lambda x, low, a: Law(a * low**a * x ** (-a - 1), low, oo)),
    "Poisson": ("+", lambda x, rate: Law(rate**x * exp(-rate) / factorial(x), 0, oo, True)),
    "Rayleigh": ("+", lambda x, s: Law(x / s**2 * exp(-(x**2) / (2 * s**2)), 0, oo)),
    "StudentT": ("+", _student),
    "Uniform": ("real real", lambda x, a, b: Law(1 / (b - a), a, b)),
    "Wald": ("+ +", _wald),
    "Weibull": ("+ +", lambda x, s, k: Law(k / s**k * x ** (k - 1) * exp(-(x**k) / s**k), 0, oo)),
}


def _positive(value: sp.Expr) -> Any:
    """Say that a value is positive, in terms of what stands under its roots."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(value)]
    roots = [base for base, n in powers if n.is_Rational and not n.is_Integer]
    rest = [base if n.is_odd else base**n for base, n in powers if base not in roots]
    return sp.And(*(part > 0 for part in (*roots, sp.Mul(*rest))))


_RANGES: dict[str, Callable[[sp.Expr], Any]] = {
    "real": lambda value: sp.true,
    "+": _positive,
    "count": lambda n: _positive(n) & sp.Contains(n, sp.S.Integers),
    "chance": lambda p: (p >= 0) & (p <= 1),
    "success": lambda p: (p > 0) & (p <= 1),
}


def law_of(statement: Distributed, x: sp.Symbol) -> Law:
    """Return the law that a statement names, as a function of `x`."""
    _, name, *params = statement.args
    law = _LAWS[name.name][1](x, *params)
    return law._replace(low=sp.S(law.low), high=sp.S(law.high))


def parameter_ranges(statement: Distributed) -> Any:
    """Return the condition under which the law exists."""
    _, name, *params = statement.args
    kinds, law = _LAWS[name.name][0].split(), law_of(statement, sp.Dummy(real=True))
    ranges = [_RANGES[kind](value) for kind, value in zip(kinds, params, strict=True)]
    return sp.And(*ranges, *[law.low < law.high] * (name.name == "Uniform"))
