"""Fit and sample SciPy's distributions, typed as families, beside SciPy's own fit.

Run ``python benchmarks/family_fits.py [NAME ...]``. A row is missed if the log-likelihood is more
than 1e-6 below SciPy's, or if 2,000 draws fail a Kolmogorov–Smirnov test at the level 0.001.
"""

import sys

import sympy as sp
from scipy import stats

from symgeom import Family, SymgeomError

m, s, c = sp.symbols("m s c", real=True)
LINE, HALF, UNIT = sp.Reals, sp.Interval(0, sp.oo), sp.Interval(0, 1)
FROM_M = sp.Interval(m, sp.oo)
Z = "((x - m)/s)"
GEV = f"(1 + c*{Z})^(-1/c - 1)*exp(-(1 + c*{Z})^(-1/c))/s"
STUDENT = f"gamma((c + 1)/2)/(gamma(c/2)*sqrt(c*pi)*s)*(1 + {Z}^2/c)^(-(c + 1)/2)"
FREE, AT_0, STANDARD = {}, {"floc": 0}, {"floc": 0, "fscale": 1}

# name: density, parameters, support, their values, SciPy's law, what SciPy's fit holds fixed
CASES = {
    "norm": (f"normpdf({Z})/s", "m s", LINE, (1e9, 3), stats.norm(1e9, 3), FREE),
    "cauchy": (f"1/(pi*s*(1 + {Z}^2))", "m s", LINE, (-5e4, 1e-3), stats.cauchy(-5e4, 1e-3), FREE),
    "logistic": (
        f"exp(-{Z})/(s*(1 + exp(-{Z}))^2)", "m s", LINE, (3, 1e6), stats.logistic(3, 1e6), FREE
    ),
    "laplace": (f"exp(-abs({Z}))/(2*s)", "m s", LINE, (70, 2), stats.laplace(70, 2), FREE),
    "gumbel_r": (f"exp(-{Z} - exp(-{Z}))/s", "m s", LINE, (900, 4), stats.gumbel_r(900, 4), FREE),
    "hypsecant": (f"1/(pi*s*cosh({Z}))", "m s", LINE, (0, 1e-8), stats.hypsecant(0, 1e-8), FREE),
    "t": (STUDENT, "c m s", LINE, (4, 100, 5), stats.t(4, 100, 5), FREE),
    "skewnorm": (
        f"2*normpdf({Z})*normcdf(c*{Z})/s", "c m s", LINE, (4, 9, 2), stats.skewnorm(4, 9, 2), FREE
    ),
    "expon": ("exp(-x/s)/s", "s", HALF, (1e-12,), stats.expon(0, 1e-12), AT_0),
    "gamma": (
        "b^a*x^(a-1)*exp(-b*x)/gamma(a)", "a b", HALF, (0.3, 1e-5), stats.gamma(0.3, 0, 1e5), AT_0
    ),
    "invgamma": (
        "s^c*x^(-c-1)*exp(-s/x)/gamma(c)", "c s", HALF, (3, 200), stats.invgamma(3, 0, 200), AT_0
    ),
    "weibull_min": (
        "c/s*(x/s)^(c-1)*exp(-(x/s)^c)", "c s", HALF, (25, 3e3), stats.weibull_min(25, 0, 3e3), AT_0
    ),
    "rayleigh": ("x*exp(-x^2/(2*s^2))/s^2", "s", HALF, (40,), stats.rayleigh(0, 40), AT_0),
    "invgauss": (
        "sqrt(s/(2*pi*x^3))*exp(-s*(x-m)^2/(2*m^2*x))",
        "m s", HALF, (20, 50), stats.invgauss(0.4, 0, 50), AT_0,
    ),
    "fisk": ("c/s*(x/s)^(c-1)/(1 + (x/s)^c)^2", "c s", HALF, (3, 7), stats.fisk(3, 0, 7), AT_0),
    "lomax": ("c/s*(1 + x/s)^(-c-1)", "c s", HALF, (2, 500), stats.lomax(2, 0, 500), AT_0),
    "nakagami": (
        "2*c^c*(x/s)^(2*c-1)*exp(-c*(x/s)^2)/(s*gamma(c))",
        "c s", HALF, (5, 0.01), stats.nakagami(5, 0, 0.01), AT_0,
    ),
    "gompertz": (
        "c/s*exp(x/s - c*(exp(x/s) - 1))",
        "c s", HALF, (0.01, 12), stats.gompertz(0.01, 0, 12), AT_0,
    ),
    "rice": (
        "x/s^2*exp(-(x^2/s^2 + c^2)/2)*besseli(0, c*x/s)",
        "c s", HALF, (3, 2), stats.rice(3, 0, 2), AT_0,
    ),
    "beta": (
        "x^(a-1)*(1-x)^(b-1)/beta(a, b)", "a b", UNIT, (30, 0.4), stats.beta(30, 0.4), STANDARD
    ),
    "lognorm": (
        "normpdf(log((x - m)/s)/c)/(c*(x - m))",
        "c m s", FROM_M, (0.6, 1e4, 30), stats.lognorm(0.6, 1e4, 30), FREE,
    ),
    "genextreme": (
        f"Piecewise(({GEV}, 1 + c*{Z} > 0), (0, True))",
        "c m s", LINE, (-0.2, 300, 20), stats.genextreme(0.2, 300, 20), FREE,
    ),
}  # fmt: skip


def compare(name: str) -> tuple[float, float]:
    """Return the gain in log-likelihood over SciPy, under the worse method, and the KS p-value."""
    density, params, support, values, law, fixed = CASES[name]
    family, x = Family(density, "x", params, support), law.rvs(500, random_state=0)
    theirs = law.dist.logpdf(x, *law.dist.fit(x, **fixed)).sum()
    gain = min(family.fit(x, method).loglik for method in "em") - theirs
    return gain, stats.kstest(family(values).sample(2000, rng=0)[:, 0], law.cdf).pvalue


def main() -> int:
    missed = False
    for name in sys.argv[1:] or CASES:
        try:
            gain, p = compare(name)
            good, text = gain > -1e-6 and p > 1e-3, f"gain {gain:9.2g}  KS p {p:.3f}"
        except SymgeomError as error:
            good, text = False, str(error)
        missed |= not good
        print(f"{name:12}{text}  {'ok' if good else 'MISSED'}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
