"""1,000 Fisher–Rao distances between points of [1, 8]ᵈ, beside geomstats and a closed form."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp
from timing import Row, compare, medians, timed

from symgeom import Family

PAIRS, PEER_PAIRS = 1000, 10
UNIT = sp.Interval(0, 1)
DIRICHLET = "gamma(a+b+c)/(gamma(a)*gamma(b)*gamma(c))*x^(a-1)*y^(b-1)*(1-x-y)^(c-1)"


def _points(pairs: int, d: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(1, 8, (2, pairs, d))


def _half_plane(a: np.ndarray, b: np.ndarray, location: float, scale: float) -> np.ndarray:
    """Return the distance under the metric (location dm² + scale ds²)/s²."""
    gap = np.hypot((a[:, 0] - b[:, 0]) * np.sqrt(location / scale), a[:, 1] - b[:, 1])
    return 2 * np.sqrt(scale) * np.arcsinh(gap / (2 * np.sqrt(a[:, 1] * b[:, 1])))


def constant() -> Iterator[Row]:
    for name, density, pairs, information in [
        ("normal", "normpdf((x - m)/s)/s", PAIRS, (1, 2)),
        ("logistic", "1/(4*s*cosh((x - m)/(2*s))^2)", 10**6, (1 / 3, (3 + np.pi**2) / 9)),
    ]:
        family, (a, b) = Family(density, "x", "m s", sp.Reals), _points(pairs, 2)
        yield from compare(
            f"{pairs:,} distances, {name}",
            partial(family.distance, a, b),
            {"the closed form in NumPy": partial(_half_plane, a, b, *information)},
            0.1,
            warm_up=1,
        )


def curved() -> Iterator[Row]:
    vars(np).setdefault("trapz", np.trapezoid)  # geomstats 2.8 imports it, and NumPy 2.4 lacks it
    from geomstats.information_geometry import beta, dirichlet, gamma

    simplex = [UNIT, sp.Interval(0, 1 - sp.Symbol("x"))]
    for name, family, peer in [
        (
            "gamma",
            Family("(a/m)^a*x^(a-1)*exp(-a*x/m)/gamma(a)", "x", "a m", sp.Interval(0, sp.oo)),
            gamma.GammaDistributions(),
        ),
        (
            "beta",
            Family("x^(a-1)*(1-x)^(b-1)/beta(a, b)", "x", "a b", UNIT),
            beta.BetaDistributions(),
        ),
        (
            "Dirichlet",
            Family(DIRICHLET, "x y", "a b c", simplex),
            dirichlet.DirichletDistributions(3),
        ),
    ]:
        a, b = _points(PAIRS, len(family.params))
        peer.metric.dist(a[0], b[0])
        theirs, expected = timed(partial(peer.metric.dist, a[:PEER_PAIRS], b[:PEER_PAIRS]))
        gap = np.median(np.abs(family.distance(a, b)[:PEER_PAIRS] / expected - 1))
        assert gap < 1e-2, gap
        ours = medians({"": partial(family.distance, a, b)}, rounds=1)[""]
        note = f"geomstats is timed on {PEER_PAIRS} pairs; the median gap is {gap:.0e}"
        yield Row(
            f"{PAIRS:,} distances, {name}", ours, "geomstats", theirs * PAIRS / PEER_PAIRS, 10, note
        )


WORKLOADS = {"constant": constant, "curved": curved}
