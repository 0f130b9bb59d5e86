"""Exported C beside the quickest code of SymForce, wrenfold and sympy's `cse`, all at plain -O2.

A loop in C calls each function through a pointer, once for each of 50,000 normal points. The
generator was tuned on `POTENTIALS`. `FURTHER` was added later, and led to three general changes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from generated_c import PEERS, compiled, looped, peer_functions
from timing import Row, medians, seconds

import symgeom as sg
from symgeom.exporting import source_of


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


def _weighted(weights, directions, offsets=None) -> list:
    return list(zip(weights, directions, offsets or [0] * len(weights), strict=True))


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
        [0.5] * 6, *_SOFTPLUS, lambda p: _weighted(p, _table(6, 4), _table(6))
    ),
    "2 free softplus ridges, m = 3": ridges(
        np.abs(_table(10)),
        *_SOFTPLUS,
        lambda p: [(p[k], p[k + 1 : k + 4], p[k + 4]) for k in (0, 5)],
    ),
    "3 log cosh ridges, m = 2": ridges(
        [0.5, 1, 2], *_LOG_COSH, lambda p: _weighted(p, [[1, 0], [0, 1], [1, 1]])
    ),
}


def _norms(f, x):
    return [f.sqrt(1 + _dot(part, part)) for part in (x[:2], x[2:])]


def _norms_gradient(f, x, p):
    parts = _norms(f, x)
    return [x_i + p[i > 1] * x_i / parts[i > 1] + 2 * p[2] * sum(x) for i, x_i in enumerate(x)]


def _powers(f, x, p):
    return [f.exp(_dot(w, x) + b) for w, b in zip(_table(4, 2), p[1:], strict=True)]


def _forms_gradient(f, x, p):
    powers = _powers(f, x, p)
    return [x[i] + p[0] * _dot(powers, [w[i] for w in _table(4, 2)]) / sum(powers) for i in (0, 1)]


_QUARTIC = (lambda t: t**4), lambda f, t: 4 * t**3
_EXPONENTIAL = sp.exp, lambda f, t: f.exp(t)
_HYPERBOLA = (lambda t: sp.sqrt(1 + t**2)), lambda f, t: t / f.sqrt(1 + t**2)
_LINKS = (np.eye(6, dtype=int)[1:] - np.eye(6, dtype=int)[:-1]).tolist()

FURTHER = {
    "a chain of hyperbolas, m = 6": ridges(
        [0.7], *_HYPERBOLA, lambda p: [(p[0], w, 0) for w in _LINKS]
    ),
    "3 quartic ridges, m = 2": ridges(
        [0.1, 0.2, 0.3], *_QUARTIC, lambda p: _weighted(p, _table(3, 2))
    ),
    "2 exponential ridges, m = 5": ridges(
        [0.3, 0.4], *_EXPONENTIAL, lambda p: _weighted(p, _table(2, 5))
    ),
    "12 softplus knots, m = 1": ridges(
        [0.2] * 12, *_SOFTPLUS, lambda p: [(c, [2], k - 6) for k, c in enumerate(p)]
    ),
    "two norms and a square, m = 5": Potential(
        5,
        [1, 2, 0.1],
        lambda x, p: _dot(x, x) / 2 + _dot(p[:2], _norms(sp, x)) + p[2] * sum(x) ** 2,
        _norms_gradient,
    ),
    "log-sum-exp of 4 forms with offsets, m = 2": Potential(
        2,
        [1.5, 0, 0.1, 0.2, 0.3],
        lambda x, p: _dot(x, x) / 2 + p[0] * sp.log(sum(_powers(sp, x, p))),
        _forms_gradient,
    ),
}


def declared(potential: Potential) -> sg.GradientModel:
    x, params = sp.symbols(f"x:{potential.m}"), sp.symbols(f"p:{len(potential.values)}")
    return sg.GradientModel(potential.psi(x, params), x, params)


def beside_peers(potentials: dict[str, Potential]) -> Iterator[Row]:
    for title, potential in potentials.items():
        x = np.random.default_rng(0).normal(size=(50_000, potential.m))
        values, source = np.array(potential.values, float), source_of(declared(potential), "c")
        libraries = compiled(source), compiled("#define SG_PORTABLE\n" + source)
        forms = [
            (kind, peer, looped(function, kind, x, values))
            for peer in PEERS
            for kind, function in peer_functions(peer, potential.gradient, potential.m, len(values))
        ]
        for kind in ("logpdf", "score"):
            ours, portable = (looped(getattr(made, kind), kind, x, values) for made in libraries)
            theirs = [(peer, job) for own, peer, job in forms if own == kind]
            for job in (portable, *(job for _, job in theirs)):
                np.testing.assert_allclose(job(), ours(), rtol=1e-8, atol=1e-8)
            peer, best = min(theirs, key=lambda form: min(seconds(form[1]) for _ in range(3)))
            times = medians({"ours": ours, "portable": portable, "best": best}, rounds=3)
            note = f"{times['best'] / times['portable']:.1f}× without fused multiply-adds"
            name = f"{peer}, the best of {len(PEERS)}"
            yield Row(f"C `{kind}`, {title}", times["ours"], name, times["best"], 1.5, note)


WORKLOADS = {"tuned": partial(beside_peers, POTENTIALS), "further": partial(beside_peers, FURTHER)}
