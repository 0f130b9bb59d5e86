"""Exported source beside other generators of code, and the explorer's page."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

import symgeom as sg


class Potential(NamedTuple):
    """ψ(x, params) in sympy, and its gradient in the functions `f` of any algebra."""

    m: int
    values: Sequence[float]
    psi: Callable
    gradient: Callable


def _dot(a, b):
    return sum(a_i * b_i for a_i, b_i in zip(a, b, strict=True))


def ridges(values, profile, slope, terms) -> Potential:
    """Return ‖x‖²/2 + Σ c·profile(w·x + b), where ``terms(params)`` lists each (c, w, b)."""

    def psi(x, params):
        return _dot(x, x) / 2 + sum(c * profile(_dot(w, x) + b) for c, w, b in terms(params))

    def gradient(f, x, params):
        slopes = [(c * slope(f, _dot(w, x) + b), w) for c, w, b in terms(params)]
        return [x_i + sum(s * w[i] for s, w in slopes) for i, x_i in enumerate(x)]

    return Potential(len(terms(values)[0][1]), values, psi, gradient)


def _table(*shape: int) -> list:
    return np.random.default_rng(0).normal(size=shape).round(2).tolist()


def _softmax_gradient(f, x, params):
    powers = [f.exp(x_i) for x_i in x]
    return [x_i + params[0] * e / sum(powers) for x_i, e in zip(x, powers, strict=True)]


_CORNERS = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
_ARCTAN = sp.atan, lambda f, t: 1 / (1 + t**2)
_SOFTPLUS = (lambda t: sp.log(1 + sp.exp(t))), lambda f, t: 1 / (1 + f.exp(-t))
_LOG_COSH = (lambda t: sp.log(sp.cosh(t))), lambda f, t: 1 - 2 / (1 + f.exp(2 * t))

POTENTIALS = {
    "the arctan model": ridges([0.2], *_ARCTAN, lambda p: [(p[0], w, 0) for w in _CORNERS]),
    "log-sum-exp, m = 3": Potential(
        3,
        [1.5],
        lambda x, p: _dot(x, x) / 2 + p[0] * sp.log(sum(map(sp.exp, x))),
        _softmax_gradient,
    ),
    "radial, m = 3": Potential(
        3,
        [0.8, 1.5],
        lambda x, p: p[0] * _dot(x, x) / 2 + p[1] * sp.sqrt(1 + _dot(x, x)),
        lambda f, x, p: [x_i * (p[0] + p[1] / f.sqrt(1 + _dot(x, x))) for x_i in x],
    ),
    "6 weighted softplus ridges, m = 4": ridges(
        [0.5] * 6, *_SOFTPLUS, lambda p: [(c, w, b) for c, (b, *w) in zip(p, _table(6, 5))]
    ),
    "2 free softplus ridges, m = 3": ridges(
        np.abs(_table(10)),
        *_SOFTPLUS,
        lambda p: [(p[k], p[k + 1 : k + 4], p[k + 4]) for k in (0, 5)],
    ),
    "3 log cosh ridges, m = 2": ridges(
        [0.5, 1, 2], *_LOG_COSH, lambda p: list(zip(p, [[1, 0], [0, 1], [1, 1]], [0] * 3))
    ),
}


def _hyperbolic_gradient(f, x, p):
    parts = [f.sqrt(1 + x[0] ** 2 + x[1] ** 2), f.sqrt(1 + x[2] ** 2 + x[3] ** 2 + x[4] ** 2)]
    return [x_i + p[i > 1] * x_i / parts[i > 1] + 2 * p[2] * sum(x) for i, x_i in enumerate(x)]


def _forms_gradient(f, x, p):
    powers = [f.exp(_dot(w, x) + b) for w, b in zip(_table(4, 2), p[1:], strict=True)]
    return [x[i] + p[0] * _dot(powers, [w[i] for w in _table(4, 2)]) / sum(powers) for i in (0, 1)]


_QUARTIC = (lambda t: t**4), lambda f, t: 4 * t**3
_EXPONENTIAL = sp.exp, lambda f, t: f.exp(t)
_HYPERBOLA = (lambda t: sp.sqrt(1 + t**2)), lambda f, t: t / f.sqrt(1 + t**2)
_LINKS = (np.eye(6, dtype=int)[1:] - np.eye(6, dtype=int)[:-1]).tolist()

UNTUNED = {
    "a chain of hyperbolas, m = 6": ridges(
        [0.7], *_HYPERBOLA, lambda p: [(p[0], w, 0) for w in _LINKS]
    ),
    "3 quartic ridges, m = 2": ridges(
        [0.1, 0.2, 0.3], *_QUARTIC, lambda p: [(c, w, 0) for c, w in zip(p, _table(3, 2))]
    ),
    "2 exponential ridges, m = 5": ridges(
        [0.3, 0.4], *_EXPONENTIAL, lambda p: [(c, w, 0) for c, w in zip(p, _table(2, 5))]
    ),
    "12 softplus knots, m = 1": ridges(
        [0.2] * 12, *_SOFTPLUS, lambda p: [(c, [2], k - 6) for k, c in enumerate(p)]
    ),
    "two norms and a square, m = 5": Potential(
        5,
        [1, 2, 0.1],
        lambda x, p: (
            _dot(x, x) / 2
            + p[0] * sp.sqrt(1 + _dot(x[:2], x[:2]))
            + p[1] * sp.sqrt(1 + _dot(x[2:], x[2:]))
            + p[2] * sum(x) ** 2
        ),
        _hyperbolic_gradient,
    ),
    "log-sum-exp of 4 forms with offsets, m = 2": Potential(
        2,
        [1.5, 0, 0.1, 0.2, 0.3],
        lambda x, p: (
            _dot(x, x) / 2
            + p[0] * sp.log(sum(sp.exp(_dot(w, x) + b) for w, b in zip(_table(4, 2), p[1:])))
        ),
        _forms_gradient,
    ),
}


def declared(potential: Potential) -> sg.GradientModel:
    x, params = sp.symbols(f"x:{potential.m}"), sp.symbols(f"p:{len(potential.values)}")
    return sg.GradientModel(potential.psi(x, params), x, params)
