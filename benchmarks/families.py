"""Time from a density alone to its closed-form metric and scalar curvature. The limit is 10 s each.

Run ``python benchmarks/families.py``. Times are processor seconds, with sympy's cache cleared.
"""

import sys
import time

import sympy as sp
from sympy.core.cache import clear_cache

from symgeom import Family

LIMIT = 10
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


def main() -> int:
    missed = False
    for name, arguments in FAMILIES.items():
        clear_cache()
        start = time.process_time()
        family = Family(*arguments)
        results = family.metric(), family.scalar_curvature()
        seconds = time.process_time() - start
        good = seconds < LIMIT and not any(r.has(sp.Integral, sp.Sum) for r in results)
        missed |= not good
        print(f"{name:18}{seconds:6.2f} s  {'ok' if good else 'MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
