"""Potentials with structure in NumPy by hand, each with the factors that suit its Hessian.

A jet takes x with a row for each variable. It returns g, the pivots of G, and a function that
solves with G and may overwrite its argument. All but `low_rank` have ψ = a|x|²/2 + c Σ f(tₖ).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Jet = Callable[..., tuple[Any, Any, Callable[[Any], Any]]]

LOG_2PI = np.log(2 * np.pi)


def logpdf(jet: Jet, points: Any, *values: float) -> Any:
    g, pivots, _ = jet(points.T.copy(), *values)
    return np.log(pivots).sum(axis=0) - (np.einsum("in,in->n", g, g) + len(g) * LOG_2PI) / 2


def logistic_logpdf(jet: Jet, points: Any) -> Any:
    """With the logistic law as the reference."""
    g, pivots, _ = jet(points.T.copy())
    size = np.abs(g)
    return (np.log(pivots / (1 + np.exp(-size)) ** 2) - size).sum(axis=0)


def newton(jet: Jet, targets: Any) -> Any:
    """Plain Newton steps from 0, with no safeguard."""
    y, x, largest = targets.T.copy(), np.zeros(targets.shape[::-1]), np.inf
    while largest > 1e-9:
        g, _, solve = jet(x)
        largest = np.abs(r := g - y).max()
        x -= solve(r)
    return x.T


def log_cosh(t: Any, c: float) -> tuple[Any, Any]:
    """Return c f′ and c f″."""
    slope = np.tanh(t)
    return c * slope, c * (1 - slope * slope)


def pseudo_huber(t: Any, c: float) -> tuple[Any, Any]:
    square = 1 + t * t
    ratio = c / np.sqrt(square)
    return t * ratio, ratio / square


def chain(x: Any, a: float = 1.0, c: float = 0.5, profile: Any = log_cosh) -> Any:
    """First differences, by Thomas's algorithm."""
    slope, h = profile(x[:-1] - x[1:], c)
    g, pivots = a * x, np.full(x.shape, float(a))
    g[:-1] += slope
    g[1:] -= slope
    pivots[:-1] += h
    pivots[1:] += h
    for i in range(1, len(x)):
        pivots[i] -= h[i - 1] ** 2 / pivots[i - 1]

    def solve(r: Any) -> Any:
        ratios = h / pivots[:-1]
        for i in range(1, len(x)):
            r[i] += ratios[i - 1] * r[i - 1]
        r /= pivots
        for i in reversed(range(len(x) - 1)):
            r[i] += ratios[i] * r[i + 1]
        return r

    return g, pivots, solve


def ring(x: Any, a: float = 1.0, c: float = 0.5) -> Any:
    """A chain, and the term that closes it by the Sherman–Morrison formula."""
    (g, pivots, open_solve), (slope, h) = chain(x, a, c), log_cosh(x[-1] - x[0], c)
    g[-1] += slope
    g[0] -= slope
    v = np.zeros(x.shape)
    v[0], v[-1] = -1, 1
    v = open_solve(v)
    ratio = 1 + h * (v[-1] - v[0])

    def solve(r: Any) -> Any:
        r = open_solve(r)
        return r - v * (h * (r[-1] - r[0]) / ratio)

    return g, np.vstack([pivots, ratio]), solve


def _banded(bands: Any) -> tuple[Any, Any]:
    """Factor the matrices with entries G[i + k, i] = bands[i, k], in place."""
    m, width = bands.shape[:2]
    for i in range(m):
        column = bands[i, 1 : min(width, m - i)].copy()
        bands[i, 1:] /= bands[i, 0]
        for k in range(len(column)):
            bands[i + 1 + k, : len(column) - k] -= bands[i, 1 + k] * column[k:]

    def solve(r: Any) -> Any:
        for i in range(m - 1):
            r[i + 1 : i + width] += -r[i] * bands[i, 1 : m - i]
        r /= bands[:, 0]
        for i in reversed(range(m - 1)):
            r[i] -= np.einsum("kn,kn->n", bands[i, 1 : m - i], r[i + 1 : i + width])
        return r

    return bands[:, 0], solve


def band(x: Any, a: float = 1.0, c: float = 0.1) -> Any:
    """Second differences."""
    slope, h = log_cosh(x[:-2] - 2 * x[1:-1] + x[2:], c)
    g, bands = a * x, np.zeros((len(x), 3, x.shape[1]))
    g[:-2] += slope
    g[1:-1] -= 2 * slope
    g[2:] += slope
    bands[:, 0], twice = a, 2 * h
    bands[:-2, 0] += h
    bands[1:-1, 0] += 2 * twice
    bands[2:, 0] += h
    bands[:-2, 1] -= twice
    bands[1:-1, 1] -= twice
    bands[:-2, 2] = h
    return g, *_banded(bands)


def grid(x: Any, a: float = 1.0, c: float = 0.25) -> Any:
    """Neighbours in a square, whose G is a band as wide as a side."""
    side = round(len(x) ** 0.5)
    field = x.reshape(side, side, -1)
    g, bands = a * field, np.zeros((side, side, side + 1, x.shape[1]))
    bands[:, :, 0] = a
    for low, high, k in (np.s_[:, :-1], np.s_[:, 1:], 1), (np.s_[:-1, :], np.s_[1:, :], side):
        slope, h = log_cosh(field[low] - field[high], c)
        g[low] += slope
        g[high] -= slope
        bands[*low, 0] += h
        bands[*high, 0] += h
        bands[*low, k] = -h
    return g.reshape(x.shape), *_banded(bands.reshape(len(x), side + 1, -1))


def star(x: Any, a: float = 1.0, c: float = 0.5) -> Any:
    """Differences from the first variable, which is eliminated last."""
    slope, h = log_cosh(x[1:] - x[0], c)
    g, pivots = a * x, np.empty(x.shape)
    g[1:] += slope
    g[0] -= slope.sum(axis=0)
    ratios = h / np.add(a, h, out=pivots[1:])
    pivots[0] = a + a * ratios.sum(axis=0)

    def solve(r: Any) -> Any:
        r[0] += np.einsum("in,in->n", ratios, r[1:])
        r /= pivots
        r[1:] += ratios * r[0]
        return r

    return g, pivots, solve


def blocks(x: Any, a: float = 1.0, c: float = 0.5, size: int = 4) -> Any:
    """√(1 + |v|²) of each group v, whose Hessian is a multiple of I less a term of rank one."""
    v = x.reshape(-1, size, x.shape[1])
    square = 1 + np.einsum("bkn,bkn->bn", v, v)
    ratio = c / np.sqrt(square)
    across, along = a + ratio, a + ratio / square

    def solve(r: Any) -> Any:
        r = r.reshape(v.shape)
        r += v * (np.einsum("bkn,bkn->bn", v, r) * ratio / (square * along))[:, np.newaxis]
        return (r / across[:, np.newaxis]).reshape(x.shape)

    g = (across[:, np.newaxis] * v).reshape(x.shape)
    return g, across * across * across * along, solve


def low_rank(W: Any, x: Any, c: float = 0.5) -> Any:
    """|x|²/2 + c Σ log cosh xᵢ + Σ log cosh (W x)ₖ, by Woodbury's identity."""
    (slope, diagonal), (outer, h) = log_cosh(x, c), log_cosh(W @ x, 1)
    diagonal += 1
    inverse, rank = 1 / diagonal, len(W)
    products = (W[:, np.newaxis] * W).reshape(rank * rank, -1)
    small = np.eye(rank) + h.T[:, :, np.newaxis] * (inverse.T @ products.T).reshape(-1, rank, rank)

    def solve(r: Any) -> Any:
        weights = np.linalg.solve(small, (h * (W @ (r * inverse))).T[:, :, np.newaxis])
        return (r - W.T @ weights[:, :, 0].T) * inverse

    return x + slope + W.T @ outer, np.vstack([diagonal, np.linalg.det(small)]), solve


def radial_logpdf(x: Any) -> Any:
    """(1 + |x|²)^(3/2)/3, whose Hessian is r I + x xᵀ/r."""
    m, square = x.shape[1], np.einsum("ni,ni->n", x, x)
    r = np.sqrt(1 + square)
    g = r[:, np.newaxis] * x
    return m * np.log(r) + np.log1p(square / r**2) - (np.einsum("ni,ni->n", g, g) + m * LOG_2PI) / 2
