"""Time 1,000 Fisher–Rao distances, beside geomstats and beside a closed form in NumPy.

Run ``python benchmarks/distances.py``. Times are warm processor seconds. geomstats solves one pair
at a time, so it is timed on the first 20, and left out if it is not installed.
"""

import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import sympy as sp

from symgeom import Family

PAIRS, PEER_PAIRS = 1000, 20
UNIT = sp.Interval(0, 1)
DIRICHLET = "gamma(a+b+c)/(gamma(a)*gamma(b)*gamma(c))*x^(a-1)*y^(b-1)*(1-x-y)^(c-1)"


def between_normals(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    gap = np.hypot((a[:, 0] - b[:, 0]) / np.sqrt(2), a[:, 1] - b[:, 1])
    return np.sqrt(8) * np.arcsinh(gap / (2 * np.sqrt(a[:, 1] * b[:, 1])))


def cases() -> Iterator[tuple[str, Family, Callable, int]]:
    yield "normal", Family("normpdf((x - m)/s)/s", "x", "m s", sp.Reals), between_normals, PAIRS
    if not find_spec("geomstats"):
        return
    vars(np).setdefault("trapz", np.trapezoid)  # geomstats 2.8 imports it, and NumPy 2.4 lacks it
    from geomstats.information_geometry import beta, dirichlet, gamma

    density = "(a/m)^a*x^(a-1)*exp(-a*x/m)/gamma(a)"
    family = Family(density, "x", "a m", sp.Interval(0, sp.oo))
    yield "gamma", family, gamma.GammaDistributions().metric.dist, PEER_PAIRS
    family = Family("x^(a-1)*(1-x)^(b-1)/beta(a, b)", "x", "a b", UNIT)
    yield "beta", family, beta.BetaDistributions().metric.dist, PEER_PAIRS
    family = Family(DIRICHLET, "x y", "a b c", [UNIT, sp.Interval(0, 1 - sp.Symbol("x"))])
    yield "Dirichlet", family, dirichlet.DirichletDistributions(3).metric.dist, PEER_PAIRS


def timed(distance: Callable, a: np.ndarray, b: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the seconds for one pair, and the distances."""
    distance(a[:2], b[:2])
    start, calls = time.process_time(), 0
    while time.process_time() - start < 0.2:
        values, calls = distance(a, b), calls + 1
    return (time.process_time() - start) / calls / len(a), values


def main() -> None:
    for name, family, peer, count in cases():
        a, b = np.random.default_rng(0).uniform(1, 8, (2, PAIRS, len(family.params)))
        ours, found = timed(family.distance, a, b)
        theirs, expected = timed(peer, a[:count], b[:count])
        gap = np.median(np.abs(found[:count] / expected - 1))
        print(f"{name:10}{PAIRS * ours:9.2g} s  ratio {theirs / ours:7.3g}  median gap {gap:.1g}")


if __name__ == "__main__":
    main()
