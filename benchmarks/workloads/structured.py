"""Potentials with structure, which run as array programs, on the default back end.

Times are warm. Only a fit of many parameters is timed from a new model, compiling included; its
peer runs from the same start until it has the same likelihood.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
import structured_peers as by_hand
from scipy.optimize import minimize
from timing import Row, clock, compare, medians, peak_megabytes, timed, warm

import symgeom as sg

SQUARES, FORM = "Sum(x[i]^2/2, (i, 1, n))", "Sum(W[k,i]*x[i], (i, 1, n)) + b[k]"
CHAIN = f"a*{SQUARES} + c*Sum(log(cosh(x[i] - x[i+1])), (i, 1, n - 1))"
RIDGES = f"{SQUARES} + Sum(a[k]*softplus({FORM}), (k, 1, K))"
NETWORK = (
    f"{SQUARES} + Sum(a[l]*softplus(Sum(V[l,k]*softplus({FORM}), (k, 1, K))"
    " + Sum(S[l,i]*x[i], (i, 1, n)) + c[l]), (l, 1, K))"
)
NUMPY, JAX = "NumPy by hand", "JAX autodiff"
PATIENCE = 4  # times our own fit, after which the peer's is stopped

warm_compare = partial(compare, warm_up=0.5, rounds=5)


def normal(*shape: int) -> Any:
    return np.random.default_rng(0).normal(size=shape)


def bound(text: str, params: str = "", x: str = "x[n]", **sizes: int) -> Any:
    return sg.GradientModel(text, x, params).bind(**sizes)


def density_and_sample(name: str, dist: Any, jet: by_hand.Jet, rows: int) -> Iterator[Row]:
    x = dist.from_normal(y := normal(rows, m := len(dist.model.variables)))
    size = f"m = {m:,}, {rows:,} rows"
    peer = {NUMPY: partial(by_hand.logpdf, jet, x)}
    yield from warm_compare(f"{name}: `logpdf`, {size}", partial(dist.logpdf, x), peer, 2)
    peer = {NUMPY: partial(by_hand.newton, jet, y)}
    yield from compare(f"{name}: `sample`, {size}", partial(dist.from_normal, y), peer, 2, rounds=3)


def chain(m: int, rows: int, is_typed_out: bool = False) -> Iterator[Row]:
    name, model = "chain", bound(CHAIN, "a c", n=m)
    if is_typed_out:
        squares = " + ".join(f"x{i}^2/2" for i in range(m))
        links = " + ".join(f"log(cosh(x{i} - x{i + 1}))" for i in range(m - 1))
        variables = [f"x{i}" for i in range(m)]
        name, model = (
            "typed chain",
            sg.GradientModel(f"a*({squares}) + c*({links})", variables, "a c"),
        )
    yield from density_and_sample(name, dist := model(a=1, c=0.5), by_hand.chain, rows)

    megabytes, found = peak_megabytes(lambda: model.fit(dist.sample(rows, rng=0)))
    x, start = dist.sample(rows, rng=0), list(found.history[0].params.values())

    def loss(u: Any) -> float:
        return -by_hand.logpdf(by_hand.chain, x, *u).mean()

    yield from compare(
        f"{name}: `fit`, m = {m:,}, {rows:,} rows",
        lambda: list(model.fit(x).params.values()),
        {f"{NUMPY}, L-BFGS-B": lambda: minimize(loss, start, bounds=[(1e-3, None), (0, None)]).x},
        2,
        agree=partial(np.testing.assert_allclose, rtol=1e-3),
        warm_up=1,
        rounds=1,
        note=f"`sample` and `fit` hold {megabytes:.0f} MB at most",
    )


def patterns() -> Iterator[Row]:
    """Other patterns of G, another profile and another reference."""
    links = "Sum(log(cosh({}))/{}, (i, {}))".format
    cells = "Sum({}, (i, 1, n{}), (j, 1, K{}))".format
    first = links("x[i] - x[i+1]", 2, "1, n - 1")
    vectors = {
        "second differences": (links("x[i] - 2*x[i+1] + x[i+2]", 10, "1, n - 2"), by_hand.band),
        "ring": (f"{first} + log(cosh(x[n] - x[1]))/2", by_hand.ring),
        "star": (links("x[i] - x[1]", 2, "2, n"), by_hand.star),
        "pseudo-Huber chain": (
            "Sum(sqrt(1 + (x[i] - x[i+1])^2)/2, (i, 1, n - 1))",
            partial(by_hand.chain, profile=by_hand.pseudo_huber),
        ),
    }
    for name, (text, jet) in vectors.items():
        yield from density_and_sample(name, bound(f"{SQUARES} + {text}", n=200)(), jet, 3000)

    squares = cells("x[i,j]^2/2", "", "")
    down = cells("log(cosh(x[i,j] - x[i+1,j]))/4", " - 1", "")
    across = cells("log(cosh(x[i,j] - x[i,j+1]))/4", "", " - 1")
    dist = bound(f"{squares} + {down} + {across}", x="x[n,K]", n=16, K=16)()
    yield from density_and_sample("grid", dist, by_hand.grid, 1000)
    norms = "Sum(sqrt(1 + Sum(x[i,j]^2, (j, 1, K)))/2, (i, 1, n))"
    dist = bound(f"{squares} + {norms}", x="x[n,K]", n=50, K=4)()
    yield from density_and_sample("blocks of 4", dist, by_hand.blocks, 3000)

    W, forms = normal(5, 200) / 20, "Sum(log(cosh(Sum(W[k,i]*x[i], (i, 1, n)))), (k, 1, K))"
    dist = bound(f"{SQUARES} + {links('x[i]', 2, '1, n')} + {forms}", "W[K,n]", n=200, K=5)(W=W)
    yield from density_and_sample("diagonal plus rank 5", dist, partial(by_hand.low_rank, W), 3000)

    logistic, x = sg.Reference("exp(-y)/(1 + exp(-y))^2", "y"), normal(3000, 200)
    dist = sg.GradientModel(f"{SQUARES} + {first}", "x[n]", reference=logistic).bind(n=200)()
    title = "chain, logistic reference: `logpdf`, m = 200, 3,000 rows"
    peer = {NUMPY: partial(by_hand.logistic_logpdf, by_hand.chain, x)}
    yield from warm_compare(title, partial(dist.logpdf, x), peer, 2)


def radial(m: int = 30, rows: int = 200_000) -> Iterator[Row]:
    dist, x = bound("(1 + Sum(x[i]^2, (i, 1, n)))^(3/2)/3", n=m)(), normal(rows, m) / 2
    title, peer = f"radial: `logpdf`, m = {m}, {rows:,} rows", partial(by_hand.radial_logpdf, x)
    yield from warm_compare(title, partial(dist.logpdf, x), {NUMPY: peer}, 1)


def fit(title: str, declare: Callable[[], Any], psi: Any, signed: int, x: Any) -> Row:
    """`psi` takes a point and the parameters by name, of which the first few are not negative."""
    (ours, found), held = timed(lambda: declare().fit(x)), jnp.asarray(x)
    first, target = found.history[0].params, -found.loglik / len(x)
    start = np.concatenate([np.ravel(value) for value in first.values()])
    cuts = np.cumsum([np.size(value) for value in first.values()])[:-1]

    @jax.jit
    @jax.value_and_grad
    def loss(u: Any, rows: Any) -> Any:
        parts = zip(first.items(), jnp.split(u, cuts), strict=True)
        named = {name: part.reshape(np.shape(like)) for (name, like), part in parts}
        return -peers.autodiff_logpdf(partial(psi, **named))(rows).mean()

    def stop(intermediate_result: Any) -> None:
        if intermediate_result.fun <= target or clock() > deadline:
            raise StopIteration

    bounds = [(0 if a < signed else None, None) for a in range(len(start))]
    search = partial(minimize, jac=True, bounds=bounds, options={"ftol": 0, "gtol": 0})
    deadline = clock() + PATIENCE * ours
    theirs, result = timed(lambda: search(loss, start, (held,), callback=stop))
    np.testing.assert_allclose(loss(np.array(found.distribution.values), held)[0], target, 1e-10)
    gap = len(x) * (result.fun - target)
    notes = [f"the peer was stopped {gap:.1f} lower in log-likelihood"] * bool(gap > 0)
    notes += ["not converged"] * (not found.converged)
    return Row(title, ours, f"{JAX}, L-BFGS-B", theirs, 2, "; ".join(notes))


def ridges(m: int = 8, terms: int = 10) -> Iterator[Row]:
    def psi(x: Any, a: Any, W: Any, b: Any) -> Any:
        return x @ x / 2 + a @ jax.nn.softplus(W @ x + b)

    declare, rng = (
        partial(bound, RIDGES, "a[K] W[K,n] b[K]", n=m, K=terms),
        np.random.default_rng(0),
    )
    weights, W = rng.uniform(0.5, 1.5, terms), rng.normal(size=(terms, m)) / 2
    x = declare()(a=weights, W=W, b=rng.normal(size=terms)).sample(5000, rng=0)
    yield fit(f"ridges: `fit` of {terms * (m + 2)} parameters, 5,000 rows", declare, psi, terms, x)


def network(m: int = 5, K: int = 16) -> Iterator[Row]:
    def psi(x: Any, a: Any, V: Any, W: Any, b: Any, S: Any, c: Any) -> Any:
        return x @ x / 2 + a @ jax.nn.softplus(V @ jax.nn.softplus(W @ x + b) + S @ x + c)

    declare = partial(bound, NETWORK, "a[K] V[K,K] W[K,n] b[K] S[K,n] c[K]", n=m, K=K)
    rng = np.random.default_rng(0)
    values = {"a": rng.uniform(0, 0.5, K), "V": rng.uniform(0, 0.25, (K, K))}
    values |= {name: rng.normal(size=(K, m)) / 2 for name in "WS"}
    values |= {name: rng.normal(size=K) - 1 for name in "bc"}
    dist, x = declare()(values), rng.normal(size=(50_000, m))
    title = f"network: `fit` of {len(dist.values)} parameters, 2,000 rows"
    yield fit(title, declare, psi, K + K * K, dist.sample(2000, rng=0))
    peer = {JAX: peers.on(peers.autodiff_logpdf(partial(psi, **values)), x)}
    yield from warm_compare("network: `logpdf`, 50,000 rows", partial(dist.logpdf, x), peer, 2)


def logsumexp(m: int = 10, forms: int = 20) -> Iterator[Row]:
    rng, text = np.random.default_rng(0), f"{SQUARES} + log(Sum(exp({FORM}), (k, 1, K)))"
    W, b = rng.normal(size=(forms, m)) / np.sqrt(m), rng.normal(size=forms)
    names = [f"x{i}" for i in range(m)]
    sums = (" + ".join(map("{}*{}".format, w, names)) for w in W)
    typed = " + ".join(f"{x}^2/2" for x in names) + " + log({})".format(
        " + ".join(map("exp({} + {})".format, sums, b))
    )
    dists = {
        "log-sum-exp": bound(text, "W[K,n] b[K]", n=m, K=forms)(W=W, b=b),
        "typed log-sum-exp": sg.GradientModel(typed, names)(),
    }

    def psi(x: Any) -> Any:
        return x @ x / 2 + jax.nn.logsumexp(W @ x + b)

    points = rng.normal(size=(20_000, m))
    for method, peer in ("logpdf", peers.autodiff_logpdf), ("from_normal", peers.autodiff_newton):
        for x, size in (points, "20,000 rows"), (points[:1], "one point"):
            jobs = {JAX: peers.on(peer(psi), x)}
            for name, dist in dists.items():
                title = f"{name}: `{method}`, {forms} forms, m = {m}, {size}"
                yield from warm_compare(title, partial(getattr(dist, method), x), jobs, 2, rounds=3)


def growth() -> Iterator[Row]:
    """Ten times the rows, the variables or the terms. Each structure needs ten times the work."""

    def chain_job(m: int, rows: int) -> Any:
        dist = bound(CHAIN, "a c", n=m)(a=1, c=0.5)
        return lambda: dist.score(dist.sample(rows, rng=0))

    def ridge_job(m: int, terms: int) -> Any:
        W, model = normal(terms, m) / np.sqrt(m), bound(RIDGES, "a[K] W[K,n] b[K]", n=m, K=terms)
        dist = model(a=np.full(terms, 1 / terms), W=W, b=np.zeros(terms))
        return lambda: dist.score(dist.sample(1000, rng=0))

    cases = {
        "chain of 100, from 1,000 rows to 10,000": (chain_job, (100, 1000), (100, 10_000)),
        "chain, from m = 500 to 5,000": (chain_job, (500, 256), (5000, 256)),
        "4 ridges, from m = 100 to 1,000": (ridge_job, (100, 4), (1000, 4)),
        "ridges in m = 10, from 100 to 1,000": (ridge_job, (10, 100), (10, 1000)),
    }
    for title, (job, *sizes) in cases.items():
        jobs = {size: job(*size) for size in sizes}
        for each in jobs.values():
            warm(each, 1)
        small, large = medians(jobs, rounds=3).values()
        less, more = (peak_megabytes(each)[0] for each in jobs.values())
        note = f"{large / small:.1f} times the time; {less:.0f} MB and {more:.0f} MB"
        yield Row(f"growth of `sample` and `score`: {title}", large, note=note)


WORKLOADS = {
    "chain": partial(chain, 100, 10_000),
    "long": partial(chain, 1000, 2000),
    "typed": partial(chain, 100, 10_000, is_typed_out=True),
    "patterns": patterns,
    "radial": radial,
    "ridges": ridges,
    "network": network,
    "logsumexp": logsumexp,
    "growth": growth,
}
