"""Small models of each kind, declared for symgeom and written for JAX.

The peers hold a list with one array for each coordinate and differentiate in forward mode, so that
XLA fuses them into plain loops. That is several times quicker than `vmap` of `jax.hessian`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
import sympy as sp
from jax.nn import softplus
from jax.scipy.special import log_ndtr

import symgeom as sg

Columns = Sequence[Any]


def normal(y: Any) -> Any:
    return -(y * y + peers.LOG_2PI) / 2


def log_cosh(t: Any) -> Any:
    return softplus(2 * t) - t


@dataclass(frozen=True)
class Case:
    """`psi` takes the variables, the parameters and the covariates, one argument for each."""

    text: Any
    variables: str
    values: dict[str, float]
    psi: peers.Function
    options: dict[str, Any] = field(default_factory=dict)
    log_q: peers.Function = normal
    from_normal: peers.Function = lambda z: z
    is_positive: bool = False

    @property
    def m(self) -> int:
        return len(self.variables.split())

    @property
    def u(self) -> Any:
        return np.array(list(self.values.values()), float)

    def model(self) -> Any:
        return sg.GradientModel(self.text, self.variables, list(self.values), **self.options)

    def jet(self, u: Any, x: Columns, *z: Any) -> tuple[Columns, list[Columns]]:
        """Return g and the rows of G."""
        g = partial(slopes, lambda x: self.psi(*x, *u, *z))
        return g(x), slopes(g, x)

    def logpdf(self, u: Any, x: Columns, *z: Any) -> Any:
        g, G = self.jet(u, x, *z)
        return sum(map(self.log_q, g)) + jnp.log(inverted(G)[0])

    def newton(self, u: Any, y: Columns, *z: Any) -> Columns:
        """Plain Newton steps with no safeguard, in log x on a half line."""

        def step(state: Any) -> Any:
            g, G = self.jet(u, x := state[0], *z)
            r = [a - b for a, b in zip(g, y, strict=True)]
            moves = zip(x, (dot(row, r) for row in inverted(G)[1]), strict=True)
            moved = [v * jnp.exp(-d / v) if self.is_positive else v - d for v, d in moves]
            return moved, jnp.abs(jnp.stack(r)).max()

        start = [jnp.full_like(v, self.is_positive) for v in y]
        return jax.lax.while_loop(lambda state: state[1] > 1e-9, step, (start, jnp.inf))[0]


class ByPoint(Case):
    """The usual way to write it: `jax.hessian` at one point, under `vmap`."""

    def jet(self, u: Any, x: Columns, *z: Any) -> tuple[Columns, list[Columns]]:
        def psi(point: Any) -> Any:
            return self.psi(*point, *u)

        points = jnp.stack(list(x), axis=1)
        g, G = (jax.vmap(f(psi), out_axes=-1)(points) for f in (jax.grad, jax.hessian))
        return list(g), list(map(list, G))


def slopes(f: Callable[[Columns], Any], x: Columns) -> list[Any]:
    """Return the derivative of f in each entry of x."""
    x = list(x)

    def along(i: int) -> Any:
        return jax.jvp(lambda v: f([*x[:i], v, *x[i + 1 :]]), [x[i]], [jnp.ones_like(x[i])])[1]

    return list(map(along, range(len(x))))


def dot(a: Columns, b: Columns) -> Any:
    return sum(u * v for u, v in zip(a, b, strict=True))


def inverted(G: list[Columns]) -> tuple[Any, list[Columns]]:
    """Return the determinant and the inverse of a symmetric matrix of up to three rows."""
    if len(G) == 3:
        det, A, B, C, D, E, F = peers.cofactors(*(G[i][j] for i in range(3) for j in range(i + 1)))
        adjugate = [[A, B, C], [B, D, E], [C, E, F]]
    else:
        adjugate = [[G[1][1], -G[1][0]], [-G[1][0], G[0][0]]] if len(G) == 2 else [[1.0]]
        det = dot(adjugate[0], G[0])
    return det, [[entry * (1 / det) for entry in row] for row in adjugate]


def _arctan(x: Any, y: Any, z: Any, e: Any) -> Any:
    forms = x + y + z, x - y - z, y - x - z, z - x - y
    return (x * x + y * y + z * z) / 2 + e * sum(map(jnp.arctan, forms))


def _space(x: Any, y: Any, z: Any, a: Any, b: Any, c: Any, w: Any, k: Any) -> Any:
    return a * (x * x + y * y + z * z) / 2 + b * x * y + c * softplus(w * x + 2 * y - z + k)


CASES = {
    "arctan": Case(sg.models.arctan().psi, "x1 x2 x3", {"epsilon": peers.EPSILON}, _arctan),
    "line": Case(
        "a*x^2/2 + b*x + c*softplus(w*x + k)",
        "x",
        {"a": 0.8, "b": -0.5, "c": 0.4, "w": 2, "k": -1},
        lambda x, a, b, c, w, k: a * x * x / 2 + b * x + c * softplus(w * x + k),
    ),
    "plane": Case(
        "a*(x^2 + y^2)/2 + c*log(cosh(x - w*y)) + e*exp(y)",
        "x y",
        {"a": 0.9, "c": 0.8, "w": 0.6, "e": 0.3},
        lambda x, y, a, c, w, e: a * (x * x + y * y) / 2 + c * log_cosh(x - w * y) + e * jnp.exp(y),
    ),
    "space": Case(
        "a*(x^2 + y^2 + z^2)/2 + b*x*y + c*softplus(w*x + 2*y - z + k)",
        "x y z",
        {"a": 1, "b": 0.3, "c": 0.8, "w": 1.5, "k": -0.5},
        _space,
    ),
    "logistic reference": Case(
        "a*(x^2 + y^2)/2 + c*softplus(x + y)",
        "x y",
        {"a": 1.5, "c": 0.8},
        lambda x, y, a, c: a * (x * x + y * y) / 2 + c * softplus(x + y),
        {"reference": sg.Reference("exp(-t)/(1 + exp(-t))^2", "t")},
        lambda y: -y - 2 * softplus(-y),
        lambda z: log_ndtr(z) - log_ndtr(-z),
    ),
    "half line": Case(
        "a*(x*log(x) - x) + c*x^2/2 + b*x",
        "x",
        {"a": 1.5, "b": -0.3, "c": 0.2},
        lambda x, a, b, c: a * (x * jnp.log(x) - x) + c * x * x / 2 + b * x,
        {"support": sp.Interval(0, sp.oo)},
        is_positive=True,
    ),
    "covariate": Case(
        "exp(s*z)*y^2/2 - (a + b*z)*y + c*log(cosh(y))",
        "y",
        {"s": 0.2, "a": 0.5, "b": 1.2, "c": 0.4},
        lambda y, s, a, b, c, z: jnp.exp(s * z) * y * y / 2 - (a + b * z) * y + c * log_cosh(y),
        {"covariates": "z"},
    ),
}
