"""The density, the sampler and the fit of potentials in a few variables, on many rows."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
import sympy as sp
from scipy.optimize import minimize
from timing import Row, compare, medians, seconds, timed

import symgeom as sg

POINTS = 1_000_000
WARM_UP = 1.0
POTENTIALS = {
    "arctan": sg.models.arctan().psi.subs(sp.Symbol("epsilon", real=True), peers.EPSILON),
    "softmax": "(x1^2 + x2^2 + x3^2)/2 + 2*log(exp(x1) + exp(x2) + exp(x3))",
    "radial": "(1 + x1^2 + 2*x2^2 + 3*x3^2)^(3/2)/3",
}


def small(name: str) -> Iterator[Row]:
    """A potential in three variables."""
    psi, jet = getattr(peers, f"{name}_psi"), getattr(peers, f"{name}_jet")
    dist, plain = (
        sg.GradientModel(POTENTIALS[name], "x1 x2 x3", (), b)() for b in ("auto", "numpy")
    )
    x, variables = (
        dist.from_normal(y := np.random.default_rng(0).normal(size=(POINTS, 3))),
        dist.model.variables,
    )
    explicit = peers.explicit_logpdf(dist.model.psi, variables)
    autodiff = {"JAX, jax.hessian": peers.on(peers.autodiff_logpdf(psi), x)}
    others = {
        "sympy.lambdify, cse": peers.lambdified(explicit, variables, x),
        "symengine, LLVM": peers.symengined(explicit, variables, x),
    }
    by_hand = {"JAX by hand": peers.on(peers.by_hand_logpdf(jet), x)}
    title, ours = f"{name}: logpdf, 1e6 points", partial(dist.logpdf, x)
    yield from compare(title, ours, by_hand, warm_up=WARM_UP)
    yield from compare(title, ours, autodiff | others, 2, rounds=3)
    yield from compare(f"{title}, NumPy alone", partial(plain.logpdf, x), autodiff, 2, rounds=3)

    title, ours = f"{name}: from_normal, 1e6 points", partial(dist.from_normal, y)
    by_hand = {"JAX, Newton by hand, no safeguard": peers.on(peers.by_hand_newton(jet), y)}
    yield from compare(title, ours, by_hand, warm_up=WARM_UP, rounds=5)
    newton = {"JAX, Newton with jax.hessian": peers.on(peers.autodiff_newton(psi), y[:100_000])}
    title, ours = f"{name}: from_normal, 1e5 points", partial(dist.from_normal, y[:100_000])
    yield from compare(title, ours, newton, 2, rounds=3)


def ridge_problem(m: int = 8, terms: int = 64) -> tuple[Any, Any, Any, Any]:
    """Return a model with a full quadratic and softplus ridges, its W and offsets, and values."""
    rng, normal = np.random.default_rng(0), sg.models.gaussian(m)
    W, offsets = 2 * rng.normal(size=(terms, m)) / np.sqrt(m), rng.normal(size=terms)
    c = sp.symbols(f"c:{terms}", nonnegative=True)
    forms = sp.Matrix(W) * sp.Matrix(normal.variables) + sp.Matrix(offsets)
    psi = sp.Add(normal.psi, *(k * sp.log(1 + sp.exp(t)) for k, t in zip(c, forms, strict=True)))
    weights = rng.exponential(8 / terms, terms) * (rng.random(terms) < 0.5)
    A = 0.6 * np.eye(m) + 0.05
    u = np.r_[A[np.triu_indices(m)], -weights @ W / 2, weights]
    return sg.GradientModel(psi, normal.variables, normal.params + c), W, offsets, u


def ridge() -> Iterator[Row]:
    model, W, offsets, u = ridge_problem()
    x = (dist := model(u)).sample(20_000, rng=0)
    forms = {"JAX by hand, LAPACK": False, "JAX by hand, Cholesky unrolled": True}
    jobs = {
        name: peers.on(partial(peers.ridge_logpdf(W, offsets, unrolled), u=u), x)
        for name, unrolled in forms.items()
    }
    title = "64 ridges in 8 variables: logpdf, 20,000 rows"
    yield from compare(title, partial(dist.logpdf, x), jobs, 2, warm_up=WARM_UP)


def fit() -> Iterator[Row]:
    """Both fits have one start. The peer stops once it is within 1e-8 a row of our optimum."""
    model, W, offsets, u = ridge_problem()
    x = model(u).sample(20_000, rng=0)
    first, found = timed(partial(model.fit, x))
    held, target = jnp.asarray(x), -found.loglik / len(x) + 1e-8
    start = np.array(list(found.history[0].params.values()))
    bounds = [(None, None)] * (len(u) - len(W)) + [(0, None)] * len(W)

    def loss_of(unrolled: bool) -> peers.Function:
        logpdf = peers.ridge_logpdf(W, offsets, unrolled)
        compiled = jax.jit(jax.value_and_grad(lambda v, rows: -logpdf(rows, v).mean()))

        def loss(v: Any) -> tuple[float, Any]:
            value, slope = compiled(v, held)
            return (float(value), np.asarray(slope)) if np.isfinite(value) else (1e3, 0 * v)

        loss(start)
        return loss

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= target:
            raise StopIteration

    loss = min(map(loss_of, (False, True)), key=lambda f: seconds(partial(f, start), 3))
    options = {"maxcor": 50, "ftol": 0, "gtol": 0, "maxiter": 2000}
    search = partial(minimize, loss, start, jac=True, bounds=bounds, callback=stop, options=options)
    theirs, result = timed(search)
    np.testing.assert_allclose(result.fun, target - 1e-8, rtol=0, atol=1e-8)
    (ours,) = medians({"": partial(model.fit, x)}, rounds=3).values()
    title = f"64 ridges in 8 variables: fit of {len(u)} parameters, 20,000 rows"
    yield Row(title, ours, "JAX by hand, L-BFGS-B", theirs, 2, f"first call {first:.2f} s")


def first() -> Iterator[Row]:
    """New models, so that neither side finds its code in a cache. Both have been imported."""
    x, times = np.random.default_rng(0).normal(size=(1000, 3)), []

    def from_text(text: str) -> Any:
        return sg.GradientModel(text, "x y z", "e")(e=0.2).logpdf(x)

    def psi(W: Any, v: Any) -> Any:
        return v @ v / 2 + 0.2 * jnp.arctan(W @ v).sum()

    for k in range(2, 9):
        corners = peers.CORNERS.astype(int) * [1, 1, k]
        ridges = " + ".join(f"atan(({a}*x + {b}*y + {c}*z)/{k})" for a, b, c in corners)
        ours, found = timed(partial(from_text, f"(x^2 + y^2 + z^2)/2 + e*({ridges})"))
        theirs, expected = timed(peers.on(peers.autodiff_logpdf(partial(psi, corners / k)), x))
        np.testing.assert_allclose(found, expected, rtol=1e-12)
        times.append((ours, theirs))
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    title = "a new model, from text to 1,000 logpdf values, certificate included"
    yield Row(title, ours, "JAX's first call", theirs, 2)


WORKLOADS = {name: partial(small, name) for name in POTENTIALS}
WORKLOADS |= {"ridge": ridge, "fit": fit, "first": first}
