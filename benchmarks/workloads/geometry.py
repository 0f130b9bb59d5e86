"""Families and Hessian manifolds: derivations against a limit, and numbers beside SciPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from scipy import special, stats
from sympy.core.cache import clear_cache
from timing import Row, compare, timed

from symgeom import Family, HessianManifold

LINE, HALF_LINE = sp.Reals, sp.Interval(0, sp.oo)
STUDENT = "gamma((v+1)/2)/(gamma(v/2)*sqrt(v*pi)*s)*(1 + ((x-m)/s)^2/v)^(-(v+1)/2)"
BIVARIATE = (
    "exp(-((x-a)^2/s^2 - 2*r*(x-a)*(y-b)/(s*t) + (y-b)^2/t^2)/(2*(1-r^2)))/(2*pi*s*t*sqrt(1-r^2))"
)
CATEGORICAL = "Piecewise((p, x == 0), (q, x == 1), (r, x == 2), (1-p-q-r, True))"
FAMILIES = {
    "normal": ("exp(-(x-m)^2/(2*s^2))/(s*sqrt(2*pi))", "x", "m s", LINE),
    "gamma": ("b^a*x^(a-1)*exp(-b*x)/gamma(a)", "x", "a b", HALF_LINE),
    "beta": ("x^(a-1)*(1-x)^(b-1)/beta(a, b)", "x", "a b", sp.Interval(0, 1)),
    "Poisson": ("r^x*exp(-r)/factorial(x)", "x", "r", sp.Naturals0),
    "categorical": (CATEGORICAL, "x", "p q r", sp.FiniteSet(0, 1, 2, 3)),
    "Weibull": ("k/s*(x/s)^(k-1)*exp(-(x/s)^k)", "x", "k s", HALF_LINE),
    "inverse Gaussian": ("sqrt(s/(2*pi*x^3))*exp(-s*(x-m)^2/(2*m^2*x))", "x", "m s", HALF_LINE),
    "Cauchy": ("s/(pi*(s^2 + (x-m)^2))", "x", "m s", LINE),
    "Student t": (STUDENT, "x", "m s", LINE),
    "logistic": ("exp(-(x-m)/s)/(s*(1 + exp(-(x-m)/s))^2)", "x", "m s", LINE),
    "von Mises": ("exp(k*cos(x-m))/(2*pi*besseli(0, k))", "x", "m k", sp.Interval(-sp.pi, sp.pi)),
    "bivariate normal": (BIVARIATE, "x y", "a b s t r", [LINE, LINE]),
}
_compare = partial(compare, rounds=3, warm_up=0.3)


def _derived(name: str) -> tuple[sp.Basic, ...]:
    family = Family(*FAMILIES[name])
    return family.metric(), family.scalar_curvature()


def derivations() -> Iterator[Row]:
    """From the text of a density to closed forms, with sympy's cache cleared."""
    for name in FAMILIES:
        clear_cache()
        taken, results = timed(partial(_derived, name))
        assert not any(result.has(sp.Integral, sp.Sum) for result in results), name
        yield Row(f"metric and scalar curvature, {name}", taken, target=10)


def _as_likely(law: Any, x: np.ndarray, theirs: tuple[float, ...], ours: Any) -> None:
    assert ours.loglik > law.dist.logpdf(x, *theirs).sum() - 1e-6


def _same_law(theirs: np.ndarray, ours: np.ndarray) -> None:
    assert stats.ks_2samp(theirs[:10_000], ours[:10_000, 0]).pvalue > 1e-4


def models() -> Iterator[Row]:
    """SciPy has a formula of its own for the gamma fit, and a sampler of its own for each law."""
    for name, values, law, fixed in [
        ("gamma", (2.5, 0.5), stats.gamma(2.5, scale=2), {"floc": 0}),
        ("Weibull", (1.7, 30), stats.weibull_min(1.7, scale=30), {"floc": 0}),
        ("Cauchy", (100, 3), stats.cauchy(100, 3), {}),
    ]:
        family = Family(*FAMILIES[name])
        dist = family(values)
        for rows in 200, 100_000:
            x, title = law.rvs(rows, random_state=0), f"{name}, {rows:,} rows"
            jobs = partial(family.fit, x), {"SciPy": partial(law.dist.fit, x, **fixed)}
            yield from _compare(f"`fit`, {title}", *jobs, agree=partial(_as_likely, law, x))
            jobs = partial(dist.logpdf, x), {"SciPy": partial(law.logpdf, x)}
            yield from _compare(f"`logpdf`, {title}", *jobs)
            rng = np.random.default_rng(1)
            jobs = partial(dist.sample, rows, rng), {"SciPy": partial(law.rvs, rows, rng)}
            yield from _compare(f"`sample`, {title}", *jobs, agree=_same_law)


def kl() -> Iterator[Row]:
    p, q, family = stats.gamma(2), stats.gamma(3, scale=0.5), Family(*FAMILIES["gamma"])
    yield from _compare(
        "`kl` of two gamma laws",
        partial(family.kl, [2, 1], [3, 2]),
        {"SciPy's `expect`": partial(p.expect, lambda x: p.logpdf(x) - q.logpdf(x))},
        agree=partial(np.testing.assert_allclose, rtol=1e-7),
    )


def _log_partition(x: np.ndarray) -> np.ndarray:
    return special.logsumexp(np.column_stack([x, np.zeros(len(x))]), axis=1, keepdims=True)


def _probabilities(x: np.ndarray) -> np.ndarray:
    return np.exp(x - _log_partition(x))


def _log_odds(p: np.ndarray) -> np.ndarray:
    return np.log(p / (1 - p.sum(axis=1, keepdims=True)))


def _bregman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    rise = (_log_partition(a) - _log_partition(b))[:, 0]
    return rise - np.einsum("na,na->n", _probabilities(b), a - b)


def hessian() -> Iterator[Row]:
    """The potential log(1 + Σ exp(xₖ)) in three variables. The peers are its closed forms."""
    H = HessianManifold("log(1 + exp(x) + exp(y) + exp(z))", "x y z")
    for rows in 10, 100_000:
        a, b = np.random.default_rng(0).normal(size=(2, rows, 3))
        for method, peer, points in [
            (H.to_dual, _probabilities, [a]),
            (H.from_dual, _log_odds, [_probabilities(a)]),
            (H.divergence, _bregman, [a, b]),
        ]:
            yield from _compare(
                f"`{method.__name__}` of log-sum-exp, {rows:,} points",
                partial(method, *points),
                {"the closed form in SciPy": partial(peer, *points)},
            )


WORKLOADS = {"derivations": derivations, "models": models, "kl": kl, "hessian": hessian}
