"""Run potentials with structure beside their peers, and print CPU times and ratios.

python benchmarks/structured.py [chain] [long] [radial] [ridges] [network] [logsumexp]

Work is timed warm, on numba. Only a fit of many parameters is timed from a new model, compiling
included; its peer runs from the same start until it has the same likelihood.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
from scipy.optimize import minimize
from timing import Job

import symgeom as sg

SQUARES, FORM = "Sum(x[i]^2/2, (i, 1, n))", "Sum(W[k,i]*x[i], (i, 1, n)) + b[k]"
CHAIN = f"a*{SQUARES} + c*Sum(log(cosh(x[i] - x[i+1])), (i, 1, n - 1))"
RIDGES = f"{SQUARES} + Sum(a[k]*softplus({FORM}), (k, 1, K))"
NETWORK = (
    f"{SQUARES} + Sum(a[l]*softplus(Sum(V[l,k]*softplus({FORM}), (k, 1, K))"
    " + Sum(S[l,i]*x[i], (i, 1, n)) + c[l]), (l, 1, K))"
)
PATIENCE = 10  # times our own fit, after which the peer's is stopped


def cpu_seconds(job: Job) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def report(title: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"{title}\n  symgeom {ours:.3f} s, {peer} {theirs:.3f} s: {theirs / ours:.2f}x", flush=True
    )


def compare(title: str, ours: Job, name: str, peer: Job) -> None:
    """Check that the peer gives our answer, and then time the two in turns."""
    np.testing.assert_allclose(ours(), peer(), rtol=1e-9, atol=1e-9)
    mine, theirs = np.median([list(map(cpu_seconds, (ours, peer))) for _ in range(5)], axis=0)
    report(title, mine, name, theirs)


def chain_factors(x: Any, a: float, c: float) -> tuple[Any, Any, Any]:
    """Return g, the pivots of G and the entries beside its diagonal, a row for each variable."""
    t = np.tanh(x[:-1] - x[1:])
    g, pivots, beside = a * x, np.full(x.shape, float(a)), -c * (1 - t * t)
    g[:-1] += c * t
    g[1:] -= c * t
    pivots[:-1] -= beside
    pivots[1:] -= beside
    for i in range(1, len(x)):
        pivots[i] -= beside[i - 1] ** 2 / pivots[i - 1]
    return g, pivots, beside


def chain_logpdf(points: Any, a: float = 1.0, c: float = 0.5) -> Any:
    g, pivots, _ = chain_factors(points.T.copy(), a, c)
    return np.log(pivots).sum(axis=0) - (np.einsum("in,in->n", g, g) + len(g) * peers.LOG_2PI) / 2


def chain_newton(targets: Any) -> Any:
    """Plain Newton steps by Thomas's algorithm, with no safeguard."""
    y, x, largest = targets.T.copy(), np.zeros(targets.shape[::-1]), np.inf
    while largest > 1e-9:
        g, pivots, beside = chain_factors(x, 1.0, 0.5)
        largest, ratios = np.abs(r := g - y).max(), beside / pivots[:-1]
        for i in range(1, len(x)):
            r[i] -= ratios[i - 1] * r[i - 1]
        r /= pivots
        for i in reversed(range(len(x) - 1)):
            r[i] -= ratios[i] * r[i + 1]
        x -= r
    return x.T


def chain(m: int, rows: int) -> None:
    declared = partial(sg.GradientModel, CHAIN, "x[n]", "a c")
    dist, peer = declared("llvm").bind(n=m)(a=1, c=0.5), "NumPy by hand"
    x = dist.from_normal(y := np.random.default_rng(0).normal(size=(rows, m)))
    size = f"m = {m:,}, {rows:,} rows"
    compare(f"chain: logpdf, {size}", lambda: dist.logpdf(x), peer, lambda: chain_logpdf(x))
    compare(f"chain: sample, {size}", lambda: dist.from_normal(y), peer, lambda: chain_newton(y))

    found: list[Any] = []
    dist.model.fit(x[:100])
    ours = cpu_seconds(lambda: found.append(dist.model.fit(x)))
    start, bounds = list(found[0].history[0].params.values()), [(1e-3, None), (0, None)]
    search = partial(minimize, lambda u: -chain_logpdf(x, *u).mean(), start, bounds=bounds)
    theirs = cpu_seconds(lambda: found.append(search()))
    np.testing.assert_allclose(found[1].x, list(found[0].params.values()), rtol=1e-3)
    report(f"chain: fit, {size}", ours, f"{peer} with L-BFGS-B", theirs)

    tracemalloc.start()
    dist.model.fit(dist.sample(rows, rng=0))
    print(f"  sample and fit hold {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at most")
    tracemalloc.stop()


def radial(m: int = 30) -> None:
    model = sg.GradientModel("(1 + Sum(x[i]^2, (i, 1, n)))^(3/2)/3", "x[n]", backend="llvm")
    dist, x = model.bind(n=m)(), np.random.default_rng(0).normal(size=(200_000, m)) / 2

    def by_hand() -> Any:
        r = np.sqrt(1 + (square := (x * x).sum(axis=1)))  # G = r I + x xᵀ/r
        g = r[:, np.newaxis] * x
        return (
            m * np.log(r) + np.log1p(square / r**2) - ((g * g).sum(axis=1) + m * peers.LOG_2PI) / 2
        )

    title = f"radial: logpdf, m = {m}, {len(x):,} rows"
    compare(title, lambda: dist.logpdf(x), "NumPy by hand", by_hand)


def fit(title: str, declare: Callable[[], Any], psi: peers.Function, signed: int, x: Any) -> None:
    """`psi` takes a point and the parameters by name, of which the first few are not negative."""
    found, held = [], jnp.asarray(x)
    ours = cpu_seconds(lambda: found.append(declare().fit(x)))
    first, target = found[0].history[0].params, -found[0].loglik / len(x)
    start = np.concatenate([np.ravel(value) for value in first.values()])
    cuts = np.cumsum([np.size(value) for value in first.values()])[:-1]

    @jax.jit
    @jax.value_and_grad
    def loss(u: Any, rows: Any) -> Any:
        parts = zip(first.items(), jnp.split(u, cuts), strict=True)
        named = {name: part.reshape(np.shape(like)) for (name, like), part in parts}
        return -peers.autodiff_logpdf(partial(psi, **named))(rows).mean()

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= target or time.process_time() - began > PATIENCE * ours:
            raise StopIteration

    bounds, began = (
        [(0 if a < signed else None, None) for a in range(len(start))],
        time.process_time(),
    )
    options = {"ftol": 0, "gtol": 0}
    result = minimize(loss, start, (held,), jac=True, bounds=bounds, callback=stop, options=options)
    report(title, ours, "JAX autodiff with L-BFGS-B", time.process_time() - began)
    if result.fun > target:
        print(f"  the peer stopped {len(x) * (result.fun - target):.1f} lower in log-likelihood")
    np.testing.assert_allclose(loss(np.array(found[0].distribution.values), held)[0], target, 1e-10)


def ridges(m: int = 8, terms: int = 10) -> None:
    def declare() -> Any:
        return sg.GradientModel(RIDGES, "x[n]", "a[K] W[K,n] b[K]").bind(n=m, K=terms)

    def psi(x: Any, a: Any, W: Any, b: Any) -> Any:
        return x @ x / 2 + a @ jax.nn.softplus(W @ x + b)

    rng = np.random.default_rng(0)
    weights, W = rng.uniform(0.5, 1.5, terms), rng.normal(size=(terms, m)) / 2
    x = declare()(a=weights, W=W, b=rng.normal(size=terms)).sample(5000, rng=0)
    fit(f"ridges: fit of {terms * (m + 2)} parameters, 5,000 rows", declare, psi, terms, x)


def network(m: int = 5, K: int = 16) -> None:
    def declare(backend: str = "auto") -> Any:
        params = "a[K] V[K,K] W[K,n] b[K] S[K,n] c[K]"
        return sg.GradientModel(NETWORK, "x[n]", params, backend).bind(n=m, K=K)

    def psi(x: Any, a: Any, V: Any, W: Any, b: Any, S: Any, c: Any) -> Any:
        return x @ x / 2 + a @ jax.nn.softplus(V @ jax.nn.softplus(W @ x + b) + S @ x + c)

    rng = np.random.default_rng(0)
    values = {"a": rng.uniform(0, 0.5, K), "V": rng.uniform(0, 0.25, (K, K))}
    values |= {name: rng.normal(size=(K, m)) / 2 for name in "WS"}
    values |= {name: rng.normal(size=K) - 1 for name in "bc"}
    dist, x = declare("llvm")(values), rng.normal(size=(50_000, m))
    peer = peers.on(peers.autodiff_logpdf(partial(psi, **values)), x)
    compare("network: logpdf, 50,000 rows", lambda: dist.logpdf(x), "JAX autodiff", peer)
    title = f"network: fit of {len(dist.values)} parameters, 2,000 rows"
    fit(title, declare, psi, K + K * K, declare()(values).sample(2000, rng=0))


def logsumexp(m: int = 10, forms: int = 20) -> None:
    rng, text = np.random.default_rng(0), f"{SQUARES} + log(Sum(exp({FORM}), (k, 1, K)))"
    W, b = rng.normal(size=(forms, m)) / np.sqrt(m), rng.normal(size=forms)
    dist = sg.GradientModel(text, "x[n]", "W[K,n] b[K]", "llvm").bind(n=m, K=forms)(W=W, b=b)

    def psi(x: Any) -> Any:
        return x @ x / 2 + jax.nn.logsumexp(W @ x + b)

    x, size = rng.normal(size=(30_000, m)), f"{forms} forms, m = {m}, 30,000 rows"
    density, newton = (peers.on(f(psi), x) for f in (peers.autodiff_logpdf, peers.autodiff_newton))
    compare(f"log-sum-exp: logpdf, {size}", lambda: dist.logpdf(x), "JAX autodiff", density)
    compare(f"log-sum-exp: sample, {size}", lambda: dist.from_normal(x), "JAX autodiff", newton)


WORKLOADS = {
    "chain": partial(chain, 100, 10_000),
    "long": partial(chain, 1000, 2000),
    "radial": radial,
    "ridges": ridges,
    "network": network,
    "logsumexp": logsumexp,
}

if __name__ == "__main__":
    for workload in sys.argv[1:] or WORKLOADS:
        WORKLOADS[workload]()
