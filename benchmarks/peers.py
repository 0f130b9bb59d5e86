"""The peers: JAX as users write it, JAX as an expert would, sympy.lambdify and symengine.

A hand-written jet takes the columns of x and returns g and the lower triangle of G, entry by entry.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import symengine
import sympy as sp

jax.config.update("jax_enable_x64", True)

Function = Callable[..., Any]
LOG_2PI = np.log(2 * np.pi)
EPSILON = 0.2
CORNERS = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


def on(function: Function, *arrays: Any) -> Callable[[], Any]:
    """Return a job that runs a function under jit, on arrays that JAX already holds."""
    compiled, held = jax.jit(function), tuple(map(jnp.asarray, arrays))
    return lambda: compiled(*held).block_until_ready()


def autodiff_logpdf(psi: Function) -> Function:
    def one(x: Any) -> Any:
        g = jax.grad(psi)(x)
        return jnp.linalg.slogdet(jax.hessian(psi)(x))[1] - (g @ g + len(x) * LOG_2PI) / 2

    return jax.vmap(one)


def autodiff_newton(psi: Function) -> Function:
    def one(y: Any) -> Any:
        def step(x: Any) -> Any:
            return x - jnp.linalg.solve(jax.hessian(psi)(x), jax.grad(psi)(x) - y)

        return jax.lax.while_loop(lambda x: jnp.abs(jax.grad(psi)(x) - y).max() > 1e-10, step, y)

    return jax.vmap(one)


def cofactors(a: Any, b: Any, d: Any, c: Any, e: Any, f: Any) -> tuple[Any, ...]:
    """Return the determinant and the upper triangle of the adjugate, given a lower triangle."""
    A, B, C = d * f - e * e, c * e - b * f, b * e - c * d
    return a * A + b * B + c * C, A, B, C, a * f - c * c, b * c - a * e, a * d - b * b


def by_hand_logpdf(jet: Function) -> Function:
    def logpdf(x: Any) -> Any:
        g, G = jet(*x.T)
        return jnp.log(cofactors(*G)[0]) - (sum(v * v for v in g) + 3 * LOG_2PI) / 2

    return logpdf


def by_hand_newton(jet: Function) -> Function:
    """Plain Newton by Cramer's rule, with no safeguard and symgeom's own test for stopping."""

    def solve(y: Any) -> Any:
        targets = tuple(y.T)

        def step(state: Any) -> Any:
            x, _ = state
            g, G = jet(*x)
            r, s, t = (v - target for v, target in zip(g, targets, strict=True))
            det, A, B, C, D, E, F = cofactors(*G)
            moves = A * r + B * s + C * t, B * r + D * s + E * t, C * r + E * s + F * t
            moved = tuple(v - move / det for v, move in zip(x, moves, strict=True))
            return moved, jnp.maximum(jnp.maximum(abs(r), abs(s)), abs(t)).max()

        x, _ = jax.lax.while_loop(lambda state: state[1] > 1e-9, step, (targets, jnp.inf))
        return jnp.stack(x, axis=1)

    return solve


def arctan_psi(x: Any, e: Any = EPSILON) -> Any:
    return x @ x / 2 + e * jnp.arctan(CORNERS @ x).sum()


def arctan_jet(x: Any, y: Any, z: Any) -> Any:
    t = x + y + z, x - y - z, y - x - z, z - x - y
    r = [1 / (1 + v * v) for v in t]
    a, b, c, d = (EPSILON * v for v in r)
    p, q, s, u = (-2 * EPSILON * v * w * w for v, w in zip(t, r, strict=True))
    g, diagonal = (x + a + b - c - d, y + a - b + c - d, z + a - b - c + d), 1 + p + q + s + u
    return g, (diagonal, p - q - s + u, diagonal, p - q + s - u, p + q - s - u, diagonal)


def softmax_psi(x: Any) -> Any:
    return x @ x / 2 + 2 * jax.nn.logsumexp(x)


def softmax_jet(*x: Any) -> Any:
    top = jnp.maximum(jnp.maximum(x[0], x[1]), x[2])
    e = [jnp.exp(v - top) for v in x]
    p = [v / sum(e) for v in e]
    G = [(1 + 2 * p[i]) * (i == j) - 2 * p[i] * p[j] for i in range(3) for j in range(i + 1)]
    return [v + 2 * w for v, w in zip(x, p, strict=True)], G


def radial_psi(x: Any) -> Any:
    return (1 + x[0] ** 2 + 2 * x[1] ** 2 + 3 * x[2] ** 2) ** 1.5 / 3


def radial_jet(*x: Any) -> Any:
    w = [(i + 1) * v for i, v in enumerate(x)]
    r = jnp.sqrt(1 + sum(a * b for a, b in zip(w, x, strict=True)))
    G = [(i + 1) * r * (i == j) + w[i] * w[j] / r for i in range(3) for j in range(i + 1)]
    return [r * v for v in w], G


def ridge_logpdf(W: Any, offsets: Any, unrolled: bool) -> Function:
    """Return log p(x, u) of a quadratic plus softplus ridges, by LAPACK or unrolled Cholesky."""
    m, upper = W.shape[1], np.triu_indices(W.shape[1])
    squares = np.einsum("ki,kj->ijk", W, W).reshape(m * m, -1)

    def logpdf(x: Any, u: Any) -> Any:
        A = jnp.zeros((m, m)).at[upper].set(u[: len(upper[0])])
        A, b, c = A + jnp.triu(A, 1).T, u[len(upper[0]) : -len(W)], u[-len(W) :]
        s = jax.nn.sigmoid(W @ x.T + offsets[:, None])
        g = A @ x.T + b[:, None] + (W.T * c) @ s
        G = (A.reshape(-1, 1) + (squares * c) @ (s * (1 - s))).reshape(m, m, -1)
        if unrolled:
            pivots = []
            for _ in range(m):
                pivots.append(G[0, 0])
                G = G[1:, 1:] - G[1:, :1] * (G[:1, 1:] / G[0, 0])
            log_det = jnp.log(jnp.prod(jnp.stack(pivots), axis=0))
        else:
            L = jnp.linalg.cholesky(G.transpose(2, 0, 1))
            log_det = 2 * jnp.log(jnp.diagonal(L, axis1=1, axis2=2)).sum(axis=1)
        return log_det - ((g * g).sum(axis=0) + m * LOG_2PI) / 2

    return logpdf


def explicit_logpdf(psi: sp.Expr, x: Sequence[sp.Symbol]) -> sp.Expr:
    """Return log p in three variables, with the determinant by cofactors and nothing expanded."""
    g = [psi.diff(v) for v in x]
    det = cofactors(*(g[i].diff(x[j]) for i in range(3) for j in range(i + 1)))[0]
    return sp.log(det) - (sum(v * v for v in g) + 3 * LOG_2PI) / 2


def lambdified(expr: sp.Expr, x: Sequence[sp.Symbol], points: Any) -> Callable[[], Any]:
    function, columns = sp.lambdify(x, expr, cse=True), points.T.copy()
    return lambda: function(*columns)


def symengined(expr: sp.Expr, x: Sequence[sp.Symbol], points: Any) -> Callable[[], Any]:
    function = symengine.Lambdify(x, [expr], cse=True, backend="llvm", opt_level=3)
    return lambda: function(points)[:, 0]
