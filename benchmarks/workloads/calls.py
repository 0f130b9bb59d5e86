"""Calls on small models of each kind, on few rows and on many, beside jitted JAX.

The peer's arguments are arrays and keys that JAX already holds.
"""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
from jax.scipy.special import ndtr, ndtri
from small_models import CASES, Case
from timing import Row, compare, timed

import symgeom as sg

PEER, MANY, WARM_UP = "JAX, forward mode", 200_000, 0.5


def drawn(case: Case, dist: Any, n: int) -> tuple[Any, dict[str, Any], list[Any]]:
    """Return rows, and their covariates as our keywords and as the peer's arguments."""
    z = [np.random.default_rng(1).normal(size=n)] * ("covariates" in case.options)
    given = {"given": z[0]} if z else {}
    return dist.sample(n, rng=0, **given), given, z


def small(name: str) -> Iterator[Row]:
    case, rng = CASES[name], np.random.default_rng(0)
    dist = (model := case.model())(case.values)
    versus = partial(compare, target=2, warm_up=WARM_UP, rounds=5)

    x, given, z = drawn(case, dist, 1)
    density = peers.on(lambda x, *z: case.logpdf(case.u, x.T, *z), x, *z)
    ours = partial(dist.logpdf, x[0], **given)
    yield from versus(f"{name}: logpdf of one point", ours, {PEER: density})

    def draw(key: Any, *z: Any) -> Any:
        y = case.from_normal(jax.random.normal(key, (case.m, 1)))
        return jnp.stack(case.newton(case.u, list(y), *z), axis=1)

    key = jax.random.key(0)
    expected = dist.from_normal(np.array(jax.random.normal(key, (case.m, 1))).T, **given)
    yield from versus(
        f"{name}: sample(1)",
        partial(dist.sample, 1, rng, **given),
        {PEER: peers.on(draw, key, *z)},
        agree=lambda theirs, _: np.testing.assert_allclose(theirs, expected, atol=1e-9),
    )

    rows, given, z = drawn(case, dist, 100)
    held, trials = jax.device_put([rows, *z]), case.u * rng.uniform(0.5, 1.5, (1000, len(case.u)))
    our_trials, their_trials = cycle(trials), cycle(trials)

    def anew(u: Any) -> Any:
        new = model(u)
        return new.logpdf(rows, **given), new.score(rows, **given)

    @jax.jit
    def theirs(u: Any, x: Any, *z: Any) -> Any:
        values, pullback = jax.vjp(lambda v: case.logpdf(v, x.T, *z), u)
        return values, pullback(jnp.full(len(x), 1 / len(x)))[0]

    def agree(*_: Any) -> None:
        for a, b in zip(anew(trials[0]), theirs(trials[0], *held), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-9)

    yield from versus(
        f"{name}: new values, with logpdf and score on 100 rows",
        lambda: anew(next(our_trials)),
        {"JAX, reverse mode": lambda: jax.block_until_ready(theirs(next(their_trials), *held))},
        agree=agree,
    )


def large(name: str) -> Iterator[Row]:
    case = CASES[name]
    dist, versus = case.model()(case.values), partial(compare, target=2, warm_up=WARM_UP, rounds=3)
    x, given, z = drawn(case, dist, MANY)
    density = peers.on(lambda x, *z: case.logpdf(case.u, x.T, *z), x, *z)
    ours = partial(dist.logpdf, x, **given)
    yield from versus(f"{name}: logpdf, {MANY:,} rows", ours, {PEER: density})

    def from_normal(y: Any, *z: Any) -> Any:
        return jnp.stack(case.newton(case.u, list(case.from_normal(y.T)), *z), axis=1)

    y = np.random.default_rng(0).normal(size=x.shape)
    ours, newton = partial(dist.from_normal, y, **given), peers.on(from_normal, y, *z)
    yield from versus(f"{name}: from_normal, {MANY:,} rows", ours, {PEER: newton})


def quantiles() -> Iterator[Row]:
    case = CASES["line"]
    dist, versus = case.model()(case.values), partial(compare, target=2, warm_up=WARM_UP, rounds=3)
    for n in 10, MANY:
        x = dist.ppf(p := np.random.default_rng(0).random(n))
        cdf = peers.on(lambda x: ndtr(case.jet(case.u, [x])[0][0]), x)
        ppf = peers.on(lambda p: case.newton(case.u, [ndtri(p)])[0], p)
        yield from versus(f"line: cdf, {n:,} points", partial(dist.cdf, x), {PEER: cdf})
        yield from versus(f"line: ppf, {n:,} points", partial(dist.ppf, p), {PEER: ppf})


def declaring() -> Iterator[Row]:
    """Each time is that of a first call, once symgeom is imported."""
    sg.GradientModel("x^2/2 + c*softplus(x)", "x", "c")(c=1)
    for name, case in CASES.items():
        title = f"{name}: declared and certified"
        yield Row(title, timed(lambda case=case: case.model()(case.values))[0], target=2)
    text = "Sum(x[i]^2/2 + c*log(cosh(x[i])), (i, 1, n))"
    taken, model = timed(partial(sg.GradientModel, text, "x[n]", "c"))
    yield Row(
        "a sum over an index: declared and certified", taken + timed(model.admissible)[0], target=2
    )
    for n in 10, 1000, 10_000:
        taken, _ = timed(lambda n=n: model.bind(n=n)(c=2).logpdf(np.ones(n)))
        yield Row(f"the same: bind at n = {n:,}, to the first logpdf value", taken, target=2)


def each(workload: Any, *names: str) -> Iterator[Row]:
    for name in names:
        yield from workload(name)


KINDS = "logistic reference", "half line", "covariate"
WORKLOADS = {
    "declaring": declaring,
    "small": partial(each, small, "arctan", "plane", *KINDS),
    "large": partial(each, large, *KINDS),
    "quantiles": quantiles,
}
