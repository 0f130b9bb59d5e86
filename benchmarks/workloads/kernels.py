"""Run each workload beside its peers, in one process, and print median times and ratios.

python benchmarks/speed.py [arctan] [softmax] [radial] [ridge] [fit] [first] [calls] [means]
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
import sympy as sp
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from timing import Job, compare, medians, seconds, warm

import symgeom as sg
from symgeom.numeric.blocks import for_blocks
from symgeom.numeric.linalg import product

POINTS = 1_000_000


def floor(
    calls: dict[str, int], n: int, products: tuple[tuple[int, int], ...] = ()
) -> Callable[[], None]:
    """Return a job of only these NumPy calls and matrix products for each of n points.

    It works on blocks that stay in the cache, on all cores, and moves no data to or from memory.
    """
    calls = {name: count for name, count in calls.items() if name != "arithmetic"}
    rows = max([*calls.values(), *(size for shape in products for size in shape)])
    block = 2**16 // rows
    values, matrices = (
        np.linspace(0.5, 2, rows * block).reshape(rows, block),
        [np.ones(s) for s in products],
    )

    def work(_: slice) -> None:
        for name, count in calls.items():
            getattr(np, name)(values[:count])
        for matrix in matrices:
            product(matrix, values[: matrix.shape[1]], np.empty((len(matrix), block)))

    return lambda: for_blocks(work, n, block, parallel=True)


def small(name: str, declare: Callable[[str], Any], values: list[float]) -> None:
    """A potential in three variables: its density and its sampler."""
    psi, jet = getattr(peers, f"{name}_psi"), getattr(peers, f"{name}_jet")
    model, plain = declare("auto"), declare("numpy")(values)
    dist, y = model(values), np.random.default_rng(0).normal(size=(POINTS, 3))
    x, variables = plain.from_normal(y), model.variables
    explicit = peers.explicit_logpdf(
        model.psi.subs(dict(zip(model.params, values, strict=True))), variables
    )
    compare(
        f"{name}: logpdf, {POINTS:,} points",
        lambda: dist.logpdf(x),
        {
            "symgeom, NumPy alone": lambda: plain.logpdf(x),
            "JAX, jax.hessian": peers.on(peers.autodiff_logpdf(psi), x),
            "JAX, by hand": peers.on(peers.by_hand_logpdf(jet), x),
            "sympy.lambdify, cse": peers.lambdified(explicit, variables, x),
            "symengine, LLVM": peers.symengined(explicit, variables, x),
        },
        floor(model.lowering.density_kernel.plan.operations, POINTS),
    )
    compare(
        f"{name}: from_normal, {POINTS:,} points",
        lambda: dist.from_normal(y),
        {
            "JAX, vmapped Newton, jax.hessian": peers.on(peers.autodiff_newton(psi), y),
            "JAX, Newton by hand": peers.on(peers.by_hand_newton(jet), y),
        },
    )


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


def ridge() -> None:
    model, W, offsets, u = ridge_problem()
    dist = model(u)
    x = dist.sample(20_000, rng=0)
    forms = {"JAX, by hand, LAPACK": False, "JAX, by hand, unrolled Cholesky": True}
    jobs = {
        n: peers.on(partial(peers.ridge_logpdf(W, offsets, f), u=u), x) for n, f in forms.items()
    }
    least = floor({"exp": 64, "log": 1}, len(x), ((64, 8), (8, 64), (36, 64)))
    compare("ridge: logpdf, m = 8, 64 terms, 20,000 points", lambda: dist.logpdf(x), jobs, least)


def fit() -> None:
    model, W, offsets, u = ridge_problem()
    x = model(u).sample(20_000, rng=0)
    first = seconds(lambda: model.fit(x))
    warm(lambda: model.fit(x), 8)
    found, held = model.fit(x), jnp.asarray(x)
    target = -found.loglik / len(x) + 1e-8  # a log-likelihood within 2e-4 of the optimum
    start = np.array(list(found.history[0].params.values()))
    bounds = [(None, None)] * (len(u) - len(W)) + [(0, None)] * len(W)

    def loss_of(unrolled: bool) -> Callable[[Any], tuple[float, Any]]:
        logpdf = peers.ridge_logpdf(W, offsets, unrolled)
        compiled = jax.jit(jax.value_and_grad(lambda v, rows: -logpdf(rows, v).mean()))

        def loss(v: Any) -> tuple[float, Any]:
            value, slope = compiled(v, held)
            return (float(value), np.asarray(slope)) if np.isfinite(value) else (1e3, 0 * v)

        loss(start)
        return loss

    loss = min(
        map(loss_of, (False, True)), key=lambda f: seconds(lambda: [f(start) for _ in "123"])
    )

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= target:
            raise StopIteration

    def lbfgs() -> None:
        options = {"maxcor": 50, "ftol": 0, "gtol": 0, "maxiter": 2000}
        with threadpool_limits(1):  # idle BLAS threads would spin against JAX's
            result = minimize(loss, start, jac=True, bounds=bounds, callback=stop, options=options)
        print(f"\nL-BFGS-B took {result.nfev} evaluations", end="")
        assert target - 2e-8 <= result.fun <= target, (result.fun, target)

    times = medians({"symgeom": lambda: model.fit(x)}, rounds=5)
    times["JAX by hand, L-BFGS-B (one run)"] = seconds(lbfgs)
    print(f"\nridge: fit of {len(u)} parameters, {len(found.at_boundary)} ending at 0")
    print(f"  first call {first:.2f} s; {len(found.history) - 1} steps")
    for name, taken in times.items():
        print(f"  {name:<34}{taken:>10.2f} s {taken / times['symgeom']:>9.2f}x")


def first() -> None:
    """New models, so that neither side finds its code in a cache. Both have been imported."""
    x, ratios = np.random.default_rng(0).normal(size=(1000, 3)), []
    for k in range(2, 9):
        corners = peers.CORNERS.astype(int) * [1, 1, k]
        ridges = " + ".join(f"atan(({a}*x + {b}*y + {c}*z)/{k})" for a, b, c in corners)
        text, found = f"(x^2 + y^2 + z^2)/2 + e*({ridges})", []

        def psi(v: Any, W: Any = corners / k) -> Any:
            return v @ v / 2 + 0.2 * jnp.arctan(W @ v).sum()

        def ours(text: str = text, found: list[Any] = found) -> None:
            found.append(sg.GradientModel(text, "x y z", "e")(e=0.2).logpdf(x))

        theirs = peers.on(peers.autodiff_logpdf(psi), x)
        ratios.append((seconds(ours), seconds(theirs)))
        np.testing.assert_allclose(found[0], theirs(), rtol=1e-12)
    mine, other = map(statistics.median, zip(*ratios, strict=True))
    print("\nfirst 1,000 logpdf values of a new model, from text and with its certificate")
    print(f"  symgeom {mine:.3f} s, JAX's first call {other:.3f} s: {other / mine:.2f}x")


def per_call(title: str, ours: Job, theirs: Job, number: int) -> None:
    """Print the CPU time of short jobs, which take turns."""
    warmed = time.process_time() + 4
    while time.process_time() < warmed:  # for numba to take over
        ours()
    theirs()
    timers = [timeit.Timer(job, timer=time.process_time) for job in (ours, theirs)]
    rounds = [[1e6 * timer.timeit(number) / number for timer in timers] for _ in range(5)]
    mine, other = np.median(rounds, axis=0)
    print(
        f"\n{title}\n  symgeom {mine:.1f} µs, JAX {other:.1f} µs: {other / mine:.2f}x", flush=True
    )


def arctan_logpdf(e: Any, x: Any) -> Any:
    return peers.autodiff_logpdf(partial(peers.arctan_psi, e=e))(x)


def calls() -> None:
    """Small calls. The peer is jitted autodiff, on arrays and a key that JAX already holds."""
    model, rng, key = sg.models.arctan(), np.random.default_rng(0), jax.random.key(0)
    dist, rows = model(epsilon=peers.EPSILON), rng.normal(size=(100, 3))
    point, held = rows[0], jnp.asarray(rows)
    density = peers.on(partial(arctan_logpdf, peers.EPSILON), rows[:1])
    np.testing.assert_allclose(dist.logpdf(point), density(), rtol=1e-12)
    per_call("logpdf of one point", lambda: dist.logpdf(point), density, 5000)

    newton = peers.autodiff_newton(peers.arctan_psi)
    draw = peers.on(lambda key: newton(jax.random.normal(key, (1, 3))), key)
    np.testing.assert_allclose(dist.from_normal(jax.random.normal(key, (1, 3))), draw(), atol=1e-9)
    per_call("sample(1)", lambda: dist.sample(1, rng), draw, 2000)

    def ours(e: float) -> Any:
        new = model(epsilon=e)
        return new.logpdf(rows), new.score(rows)

    @jax.jit
    def theirs(e: Any, x: Any) -> Any:
        values, slopes = jax.jvp(lambda v: arctan_logpdf(v, x), (e,), (1.0,))
        return values, slopes.mean()

    jobs = (
        lambda: ours(rng.uniform(-0.3, 0.3)),
        lambda: jax.block_until_ready(theirs(rng.uniform(-0.3, 0.3), held)),
    )
    per_call("new values, with logpdf and score on 100 rows", *jobs, 300)
    for mine, other in zip(ours(0.1), theirs(0.1, held), strict=True):
        np.testing.assert_allclose(mine, other, rtol=1e-10)


def means() -> None:
    """Means under the model. The peer has the fewest Gauss–Hermite nodes that agree to 1e-7."""
    dist, e = sg.models.arctan()(epsilon=peers.EPSILON), peers.EPSILON

    def parts(e: Any, x: Any) -> Any:
        psi = partial(peers.arctan_psi, e=e)
        return jax.grad(psi)(x), jax.hessian(psi)(x)

    def integrands(x: Any) -> Any:
        (g, G), (g_a, G_a) = jax.jvp(lambda v: parts(v, x), (e,), (1.0,))
        adjugate = jnp.cross(jnp.roll(G, -1, axis=0), jnp.roll(G, -2, axis=0))
        B = adjugate @ G_a / (adjugate[0] @ G[0])
        p = adjugate[0] @ G[0] * jnp.exp(-(g @ g + 3 * peers.LOG_2PI) / 2)
        return p * (g_a @ g_a + jnp.trace(B @ B)), -2 * p * jnp.trace(B @ B @ B)

    def mean(k: int, grid: Any) -> Any:
        return grid[:, 3] @ jax.vmap(integrands)(grid[:, :3])[k]

    def grid(nodes: int, scale: float = 0.6) -> Any:
        t, w = np.polynomial.hermite_e.hermegauss(nodes)
        x, w = (
            np.stack(np.meshgrid(v, v, v), -1) for v in (scale * t, scale * w * np.exp(t * t / 2))
        )
        return np.c_[x.reshape(-1, 3), w.prod(axis=-1).ravel()]

    # The model is flat, so its connection vanishes and the dual one is timed.
    jobs = {
        "g-metric": partial(dist.metric, "g"),
        "dual connection": partial(dist.connection, True),
    }
    for k, (title, ours) in enumerate(jobs.items()):
        exact = ours().item()
        for nodes in range(32, 161, 16):
            theirs = peers.on(partial(mean, k), grid(nodes))
            if abs(theirs() - exact) < 1e-7 * abs(exact):
                break
        np.testing.assert_allclose(theirs(), exact, rtol=1e-7)
        per_call(f"{title} under the model; {nodes} nodes on each axis", ours, theirs, 1)


def declared(text: str) -> Callable[[str], Any]:
    return lambda backend: sg.GradientModel(text, "x y z", backend=backend)


SOFTMAX = "(x^2 + y^2 + z^2)/2 + 2*log(exp(x) + exp(y) + exp(z))"
WORKLOADS = {
    "arctan": partial(small, "arctan", sg.models.arctan, [peers.EPSILON]),
    "softmax": partial(small, "softmax", declared(SOFTMAX), []),
    "radial": partial(small, "radial", declared("(1 + x^2 + 2*y^2 + 3*z^2)^(3/2)/3"), []),
    "ridge": ridge,
    "fit": fit,
    "first": first,
    "calls": calls,
    "means": means,
}

if __name__ == "__main__":
    for workload in sys.argv[1:] or WORKLOADS:
        WORKLOADS[workload]()
