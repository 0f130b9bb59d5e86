"""Values that overflow, underflow or cancel as they are written, against mpmath."""

import math
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import symgeom as sg
from symgeom.codegen import Precise

x, y = sp.symbols("x y", real=True)

# Hamming, "Numerical Methods for Scientists and Engineers", chapter 3.
HAMMING = [
    "sqrt(x + 1) - sqrt(x)",
    "sin(x + y) - sin(x)",
    "(1 - cos(x))/sin(x)",
    "atan(x + 1) - atan(x)",
    "1/sqrt(x) - 1/sqrt(x + 1)",
    "exp(x) - 1",
    "(x + 1)*log(x + 1) - x*log(x) - 1",
    "1/x - 1/tan(x)",
    "log(1 - x)/log(1 + x)",
    "1/(x + 1) - 1/x",
    "tan(x + y) - tan(x)",
    "1/(x + 1) - 2/x + 1/(x - 1)",
    "(x + 1)^(1/3) - x^(1/3)",
    "cos(x + y) - cos(x)",
    "log(x + 1) - log(x)",
    "exp(x) - 2 + exp(-x)",
    "(1 - cos(x))/x^2",
    "y*(exp(3*x*y) - 1)/((exp(x*y) - 1)*(exp(2*x*y) - 1))",
    "log((1 - x)/(1 + x))",
    "sqrt((exp(2*x) - 1)/(exp(x) - 1))",
    "(x - sin(x))/(x - tan(x))",
    "(x + 1)^(1/y) - x^(1/y)",
    "exp(x)/(exp(x) - 1)",
    "(-x + sqrt(x^2 - 4*y^2))/(2*y)",
]
MAGNITUDES = [(10.0**k, 1e-9) for k in range(-14, 15)]


def assert_right(expr, points, values, digits=400):
    """Compare with mpmath wherever that finds a normal double, and return how often it does."""
    function, count = sp.lambdify([x, y], expr, "mpmath"), 0
    for point, value in zip(points, values, strict=True):
        with mpmath.workdps(digits):
            try:
                true = mpmath.mpmathify(function(*map(mpmath.mpf, point)))
            except ZeroDivisionError:
                continue
            if not true.imag and 1e-300 < abs(true) < 1e308:
                assert value == pytest.approx(float(true.real), rel=1e-9, abs=0), (expr, point)
                count += 1
    return count


@pytest.mark.parametrize("backend", ["numpy", pytest.param("llvm", marks=pytest.mark.slow)])
def test_hammings_problems_are_right_at_every_magnitude(backend):
    exprs = list(map(sg.parse, HAMMING))
    values = sg.compile(exprs, [x, y], backend=backend)(MAGNITUDES).T
    assert sum(assert_right(e, MAGNITUDES, v) for e, v in zip(exprs, values, strict=True)) > 600


def _tame(u):
    """Keep mpmath from exponentials of exponentials."""
    return u if not u.has(sp.exp, sp.cosh) else sp.atan(u)


expressions = st.recursive(
    st.sampled_from([x, y, x, sp.S(1), sp.S(-2), sp.Rational(1, 3)]),
    lambda inner: st.one_of(
        st.builds(sp.Add, inner, inner),
        st.builds(sp.Mul, inner, inner),
        st.builds(lambda u, v: u - v, inner, inner),
        st.builds(lambda u, v: u / (1 + v**2), inner, inner),
        st.builds(lambda u, p: (1 + u**2) ** p, inner, st.sampled_from([-3, sp.S.Half, y])),
        st.builds(lambda u: sp.log(1 + u**2), inner),
        st.builds(
            lambda f, u: f(_tame(u)),
            st.sampled_from([sp.exp, sp.cosh, sp.tanh, sp.erfc, sp.sin, sp.cos, sp.atan, sp.Abs]),
            inner,
        ),
        st.builds(lambda u: u.subs(x, x + y) - u, inner),
    ),
    max_leaves=5,
)


@settings(max_examples=40)
@given(expressions)
def test_a_random_expression_equals_mpmaths_value(expr):
    points = [(0.75, -1.25), (1e-9, 1e-12), (-9.0, 1e-7), (3.0, 3.0), (0.0, 0.5), (1e-30, -2.0)]
    assert_right(expr, points, sg.compile(expr, [x, y])(points), digits=450)


@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        ("x*y*z", (1e-200, 1e-200, 1e300), 1e-100),
        ("x*y/z", (1e200, 1e200, 1e300), 1e100),
        ("1/(1 + x^2*y)", (1e160, 1e-200, 0), 1e-120),
        ("(x*y - z)^2", (1 + 2**-30, 1 - 2**-30, 1), 2.0**-120),
        ("Piecewise((1, x*y < z), (2, True))", (1 + 2**-30, 1 - 2**-30, 1), 1),
        ("floor(x*y)", (1 + 2**-30, 1 - 2**-30, 0), 0),
        ("max(0, z - x*y)", (1 + 2**-30, 1 - 2**-30, 1), 2.0**-60),
        ("x^x*exp(-x)*sqrt(2*pi*x)/x!", (1e20, 0, 0), 1),
        ("sin(x*y)", (1e22, 0.1, 0), -0.9987750072215343),
        ("binomial(2, x - y)", (-1, 2**-60, 0), 2.0**-60 / -3),
        ("rf(x + y, -1)*rf(z, x)", (-1, 0, 1e-90), 0.5),
        ("sin(x)^2 + cos(x)^2 - 1", (0.3, 0, 0), 0),
        ("1/(x^2 - y^2)", (3, 3, 0), math.inf),
        ("log(gamma(x))", (-0.5, 0, 0), math.nan),
        ("1/x + exp(-y)", (math.inf, math.inf, 0), 0),
    ],
)
def test_what_doubles_lose_is_recomputed(formula, point, expected):
    value = sg.compile(formula, "x y z")(point)
    assert value == pytest.approx(expected, rel=1e-9, abs=0, nan_ok=True)
    assert mpmath.mp.prec == 53


@pytest.mark.parametrize(
    "formula",
    [
        "x*y + sqrt(x^2 + 1)*exp(-y^2)",
        "log(x) + sqrt(y - 1)",
        "max(0, 3*x + 0.1*y)",
        "x^y*exp(-x)/y!",
        "normpdf(x)/normcdf(x)",
        "exp(x)",
        "besselk(1, x)",
        "binomial(x + 2000, y + 100)*0.3^y*0.7^(x - y + 1900)",
        "Piecewise((log(x*y), x*y > 0), (0, True))",
    ],
)
def test_zeros_tails_and_missing_values_seldom_need_many_digits(formula, monkeypatch):
    calls, settled = SimpleNamespace(count=0), Precise.settled

    def counted(*args, **options):
        calls.count += 1
        return settled(*args, **options)

    kernel, rng = sg.compile(formula, "x y", backend="numpy"), np.random.default_rng(0)
    points = np.round(rng.uniform(-100, 900, (2000, 2)), 1)
    kernel(points[:200])
    monkeypatch.setattr(Precise, "settled", counted)
    kernel(points)
    assert calls.count < 20


def test_a_pole_that_no_precision_resolves_is_not_finite():
    values = sg.compile("1/(sin(x)^2 + cos(x)^2 - 1)", "x")(np.linspace(0.1, 1, 10))
    assert not np.isfinite(values).any()


@pytest.mark.parametrize("order", [1, 2])
def test_polygamma_far_below_zero_returns_and_is_right(order):
    points = [-1e12 - 0.25, -150.3, 2.5]
    with mpmath.workdps(40):  # the reflection formula
        bend = [
            mpmath.diff(lambda u: mpmath.pi * mpmath.cot(mpmath.pi * u), t, order) for t in points
        ]
        mirrored = [(-1) ** order * mpmath.psi(order, 1 - mpmath.mpf(t)) for t in points]
        expected = [float(a - b) for a, b in zip(mirrored, bend, strict=True)]
    assert sg.compile(f"polygamma({order}, x)", "x")(points) == pytest.approx(expected, rel=1e-9)
