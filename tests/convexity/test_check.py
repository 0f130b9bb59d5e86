import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from symgeom.algebra.parser import parse
from symgeom.errors import NotConvexError, UncertifiedError
from symgeom.gradient.model import GradientModel

x, y = sp.symbols("x y", real=True)
ARCTAN = (
    "(x^2 + y^2 + z^2)/2"
    " + a*(atan(x + y + z) + atan(x - y - z) + atan(y - x - z) + atan(z - x - y))"
)
QUARTIC = "(x^2 + y^2)/2 + (x^4 + y^4)/4 + c*x^2*y^2"


@pytest.mark.parametrize(
    "psi",
    [
        "x^2/2 + x^4/4 + y^2/2",
        "x^2/2 + log(1 + exp(x - 800.0))",
        "x^2/2 + y^2/2 + (x^2 + y^2)^(3/2)/3",
        "x^2/2 + y^2/2 + log(exp(x) + exp(y))",
        "x^2/2 + Abs(x)^3/3",
        "x^2/2 + Max(0, x)^3/3",
        "x^2/2 + Piecewise((0, x <= 1), (x*log(x) - (x - 1) - (x - 1)^2/2 + (x - 1)^3, True))",
        "x^2/2 + Piecewise((x^2/2, Abs(x) <= 1.345), (1.345*Abs(x) - 0.9045125, True))",
        "x^2/1000 + log(cosh(x))",
        "x^2/2 - log((1 + erf(x/sqrt(2)))/2)",
        "x^2 + Abs(x) - log(1 + Abs(x))",
        "x^2 + Abs(x)^2.3",
        "x^2/2 + 5*log(1 + exp(x)) - 5*log(1 + exp(x - 1/2))",
        "x^2/2 + sin(x)/2 + cos(2*x)/5 + y^2 + 1.6*y^3 + y^4",
        "(x + y)^2 + (x - y)^2/10^8",
        "x^2 + y^2 + sqrt(1 + x^2 + x*y + y^2 + x)",
        "x^2 + y^2 + (x^2 + y^2)^2",
        "x^2 + y^2 + (1 + x^4 + y^4)^(1/4)",
        "x^2 + y^2 + z^2 - log(exp(x) + exp(y) + exp(z))",
        "2^201*(exp(2^-100) - 1 - 2^-100)*x^2",
        "x^2 + x^1000000000",
        "x^2 + (x - sin(x))/x^3",
        "x^2 + exp(-1/x^2)/9",
        "cosh(x - 1000)",
        "exp(x) + exp(-x)",
        "exp(x) + exp(y) + exp(-x - y)",
        "exp(x) + exp(y - x) + exp(-x - y) + exp(0.3*x - y)",
        "exp(exp(x)) + exp(-x)",
        "x*asinh(x)",
        "cosh(3*asinh(x)/2)",
        "x^2 + y^2 + Max(0, x^2 + y^2 - 2)^2",
        "x^2 + y^2 + (1 + Abs(x)^3 + Abs(y)^3)^(1/3)",
        "(1 + x^2 + y^2)^0.7",
        "(1 + x^2 + y^2)*log(1 + x^2 + y^2)",
        "exp(x^2 + y^2)",
        "cosh(sqrt(x^2 + y^2))",
        "cosh(x)*cosh(y)",
        "exp(cosh(x) + cosh(y))",
        "log(exp(x) + exp(y) + exp(-x - y))^2",
        "cosh(log(1 + exp(x) + exp(y) + exp(-x - y)))",
    ],
)
def test_convex_potentials_are_proved(certify, psi):
    assert certify(psi).check([]).startswith("proved")


@pytest.mark.parametrize(
    ("psi", "values"),
    [
        (ARCTAN, [0.5]),
        (ARCTAN, [-0.3850]),
        (QUARTIC, [1.51]),
        (QUARTIC, [-1e-9]),
        ("x^2/2 + a*log(1 + exp(x))", [-4]),
        ("x^2 + a*x^3 + x^4", [1.634]),
        ("x^2/2 + a*exp(-(100*x - 70000)^2)", [1e-4]),
        ("(1 + x^2 + y^2)^p", [0.3]),
        ("x^2 + y^2 + a*sin(x)*sin(y)", [3]),
        ("x^4/4", []),
        ("x^2 + (y - 1/2)^4", []),
        ("(x + y)^2", []),
        ("(x^2 + y^2)^2", []),
    ],
)
def test_a_witness_has_an_indefinite_or_singular_hessian(certify, psi, values):
    certificate = certify(psi)
    assert not certificate.holds(values)
    with pytest.raises(NotConvexError, match="eigenvalue") as caught:
        certificate.check(values, assume_convex=True)
    split = certificate.split
    numbers = map(sp.Rational, [*caught.value.witness, *values])
    at = dict(zip([*split.variables, *split.params], numbers, strict=True))
    G = sp.hessian(parse(psi), split.variables).xreplace(at).evalf(60)
    assert min(G[:k, :k].det() for k in range(1, G.rows + 1)) <= 0


@pytest.mark.parametrize(
    "psi",
    [
        "log(1 + exp(x))",
        "sqrt(1 + x^2)",
        "exp(x) - x",
        "(x + y)^2 + softplus(x) + softplus(-y)",
        "x*atan(x)",
        "x^2 + log(cosh(y))",
        "exp(x) + exp(y) + exp(-x)",
        "exp(x) + exp(y - x) + exp(2*x - y)",
        "log(1 + exp(x) + exp(y))",
    ],
)
def test_slow_growth_is_refuted_without_a_witness(certify, psi):
    with pytest.raises(NotConvexError, match="g is not onto") as caught:
        certify(psi).check([], assume_convex=True)
    assert caught.value.witness is None


@pytest.mark.parametrize(
    ("psi", "values"),
    [
        ("x^2 + 2^a*x^4", [-1e15]),
        ("x^2 + exp(a*log(3))*x^4", [-1e12]),
        ("x^2*gamma(a)", [1e9]),
        ("x^2 + Abs(a*x - 1)^b", [3.1, 1e9]),
    ],
)
def test_huge_exact_powers_are_never_formed(certify, psi, values):
    assert certify(psi).holds(values)


@pytest.mark.parametrize("psi", ["(0.1*x + 0.3*y)^2", "(0.7*x + 0.3*y)^2", "(0.1*x + 0.7*y)^2"])
def test_rounding_does_not_make_a_square_definite(psi):
    with pytest.raises(NotConvexError):
        GradientModel(psi, "x y")()


def test_an_exact_range_of_exact_input_is_not_rounded(certify):
    found = certify("x^2/2 + a*sin(x)*70000001/10^7").admissible
    assert found.is_exact
    assert found.condition.rhs == sp.Rational(10**7, 70000001)


def test_threads_agree_and_leave_mpmath_as_it_was(certify):
    def holds(k):
        return certify(f"x^2/2 + a*cosh({k})*erf(x + {k})").holds(
            [(0.9 + 0.3 * (k % 2)) / math.cosh(k)]
        )

    before = mpmath.mp.prec, mpmath.iv.prec
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(holds, range(8))) == [True, False] * 4
    assert (mpmath.mp.prec, mpmath.iv.prec) == before


def test_the_quartic_is_convex_up_to_three_halves(certify):
    certificate = certify(QUARTIC)
    assert "roots" in certificate.check([1.5])
    assert not certificate.holds([math.nextafter(1.5, 2)])


def test_a_term_that_occurs_twice_counts_twice(certify):
    psi = "x^2 + y^2 + (x^2 + y^2)^2 + x^2*y^2/10 + a*x^4 + b*x^4"
    assert certify(psi).holds([-0.6, 0])
    assert not certify(psi).holds([-0.6, -0.6])


def test_the_message_gives_the_value_the_eigenvalue_and_the_range(certify):
    expected = r"a = 0.5 the Hessian has eigenvalue -0.299 at .* Abs\(a\) < 2\*sqrt\(3\)/9"
    with pytest.raises(NotConvexError, match=expected):
        certify(ARCTAN).check([0.5])


def test_only_the_undecided_can_be_assumed(certify):
    certificate = certify("x^2 + y^2 + log(cosh(x*y))")
    with pytest.raises(UncertifiedError, match="assume_convex=True"):
        certificate.check([])
    assert certificate.check([], assume_convex=True).startswith("assumed")


def test_the_arctan_boundary_is_sharp_to_the_last_bit(certify):
    certificate, near = certify(ARCTAN), 2 / math.sqrt(27)
    values = [math.nextafter(near, 0), near, math.nextafter(near, 1)]
    expected = [27 * Fraction(v) ** 2 < 4 for v in values]
    assert set(expected) == {True, False}
    assert [certificate.holds([v]) for v in values] == expected


@given(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3), st.integers(-3, 3))
def test_a_nearly_singular_quadratic_is_decided_exactly(certify, a, c, ulps):
    b = math.sqrt(a * c) * (1 + ulps * 2**-52)
    is_definite = Fraction(a) * Fraction(c) > Fraction(b) ** 2
    assert certify("a*x^2 + 2*b*x*y + c*y^2").holds([a, b, c]) == is_definite


PROFILES = [
    sp.atan,
    sp.erf,
    sp.cos,
    sp.tanh,
    sp.cosh,
    lambda t: t**4,
    lambda t: sp.exp(-(t**2)),
    lambda t: sp.log(1 + sp.exp(t)),
    lambda t: sp.log(1 + t**2),
    lambda t: sp.sqrt(1 + t**2),
]
small = st.integers(-2, 2)
ridges = st.tuples(st.sampled_from(PROFILES), st.sampled_from([-1, 1]), small, small, small)


@pytest.mark.slow
@given(st.lists(ridges, min_size=1, max_size=3), st.integers(0, 2**16))
def test_the_edge_of_a_region_has_a_positive_definite_hessian(certify, ridges, seed):
    """The weight goes as far as the condition allows, and the points towards the worst place."""
    a = sp.Symbol("a", real=True)
    psi = x**2 + x * y + y**2 + a * sum(c * f(u * x + v * y + o) for f, c, u, v, o in ridges)
    condition = certify(psi + a * x).admissible.condition
    if condition is None or not condition.subs(a, 1e-3):
        return
    low, high = 1e-3, 8.0
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if condition.subs(a, middle) else (low, middle)
    assert certify(psi + a * x).holds([low])
    entries = sp.lambdify([x, y], sp.hessian(psi.subs(a, low), [x, y]).tolist(), "scipy")
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(400, 2))
    for reach in 1, 0.3, 0.1, 0.01:
        (xx, xy), (_, yy) = entries(*points.T)
        least = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy) + np.zeros(len(points))
        assert least.min() > 0
        points = points[least.argmin()] + reach * rng.normal(size=(400, 2))


def test_many_terms_and_parameters(certify):
    rng, m = np.random.default_rng(0), 12
    xs = sp.symbols(f"x:{m}", real=True)
    pairs = [(i, j) for i in range(m) for j in range(i, m)]
    psi = sum(sp.Symbol(f"a{i:02}{j:02}", real=True) * xs[i] * xs[j] for i, j in pairs)
    for k, (i, j) in enumerate(pairs):
        psi += sp.Symbol(f"c{k}", real=True) * sp.log(1 + sp.exp(xs[i] + xs[j] - rng.normal()))
    certificate, quadratic = certify(psi), [float(i == j) for i, j in pairs]
    assert certificate.holds(quadratic + [-0.1] * len(pairs))
    assert not certificate.holds(quadratic + [-9.0] * len(pairs))
