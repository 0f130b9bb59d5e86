import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate
from sympy import Abs, cos, cosh, exp, log, oo, pi, sin, sqrt

from symgeom import expectation
from symgeom.algebra.assumptions import Facts
from symgeom.integrals import integrate_by_rules

x, y, k, m = sp.symbols("x y k m", real=True)
a, b = sp.symbols("a b", positive=True)
VALUES = {a: sp.Rational(5, 2), b: sp.Rational(7, 10), m: sp.Rational(3, 10)}


def normal(x, mean=0, variance=1):
    return exp(-((x - mean) ** 2) / (2 * variance)) / sqrt(2 * pi * variance)


@pytest.mark.parametrize(
    ("f", "lo", "hi"),
    [
        (x**4 * exp(-b * Abs(x) ** a), -oo, oo),
        (x**2 * (1 + x**2 / a) ** (-(a + 3) / 2), -oo, oo),
        (x**4 / cosh(x - m) ** 2, -oo, oo),
        (x**2 * exp(-(x - m) / b - exp(-(x - m) / b)), -oo, oo),
        (x**3 * (normal(x, 1) + exp(-Abs(x - m))), -oo, oo),
        (sp.atan(x).diff(x, 3) * normal(x, 0, 3), -oo, oo),
        (x**2 * normal(x, 0, a) / (1 + x**2) / (4 + x**2) ** 2, -oo, oo),
        (x * cos(a * x + m) * cosh(x) * normal(x, 1, b), -oo, oo),
        (sp.Max(x, m) * normal(x), -oo, oo),
        (log(1 + x**2) / (1 + x**2) ** 2, -oo, oo),
        (log(x) ** 2 * x ** (a - 1) * exp(-b * x), 0, oo),
        (x**b * exp(-a * x - 1 / x), 0, oo),
        (x * exp(-((log(x) - m) ** 2) / b), 0, oo),
        (x * (1 - exp(-x)) ** a * exp(-x), 0, oo),
        (sin(x) * exp(-a * x), 0, oo),
        (exp(-x - x**2), oo, m),
        (x ** (-a - 1) * log(x), b, oo),
        (log(x) * log(1 - x) * x ** (a - 1) * (1 - x) ** b, 0, 1),
        (sqrt(1 - x**2) * x**2, -1, 1),
        (sqrt(-log(x)), 0, 1),
        (cos(2 * x) * exp(a * cos(x - m)), -pi, pi),
        (sin(x) * exp(a * cos(x) + m * sin(x)), 0, 2 * pi),
    ],
    ids=str,
)
def test_a_closed_form_agrees_with_scipy_quadrature(f, lo, hi):
    closed = integrate_by_rules(f, [(x, lo, hi)])
    function = sp.lambdify(x, f.subs(VALUES), "mpmath")
    ends = [float(np.clip(float(sp.S(end).subs(VALUES)), -1e4, 1e4)) for end in (lo, hi)]
    points = [p for p in (-100, -10, -1, 0, 0.3, 1, 10, 100) if min(ends) < p < max(ends)]
    expected = integrate.quad(lambda t: float(function(t)), *ends, points=points, limit=200)[0]
    assert float(closed.subs(VALUES)) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("f", "lo", "hi"),
    [
        (x / (1 + x**2), -oo, oo),
        (1 / x, -1, 1),
        (1 / x**2, -1, 1),
        (sin(x), 0, oo),
        (exp(-x) / x, 0, oo),
        (exp(-x) / (1 - x), 0, oo),
        (exp(x**2), -oo, oo),
        (exp(m * x), 0, oo),
        (x**m * exp(-x), 0, oo),
        (x**2 * (1 + x**2) ** -a, -oo, oo),
        (exp(a * x) / cosh(x), -oo, oo),
        (1 / (1 - x), 0, 1),
    ],
    ids=str,
)
def test_an_integral_that_may_diverge_gets_no_value(f, lo, hi):
    assert integrate_by_rules(f, [(x, lo, hi)]) is None


@given(p=st.fractions(-3, 4, max_denominator=3), q=st.fractions(-1, 4, max_denominator=2))
def test_a_value_comes_exactly_when_the_integral_converges(p, q):
    p, q = sp.Rational(p), sp.Rational(q)
    value = integrate_by_rules(x**p * (1 + x**2) ** -q, [(x, 0, oo)])
    if -1 < p < 2 * q - 1:
        assert float(value) == pytest.approx(float(sp.beta((p + 1) / 2, q - (p + 1) / 2)) / 2)
    else:
        assert value is None


def test_a_domain_supplies_the_condition_for_convergence():
    variance = integrate_by_rules(x**2 * (1 + x**2) ** -a, [(x, -oo, oo)], a > sp.Rational(3, 2))
    assert variance.subs(a, 2) == pi / 2


def test_several_variables_with_dependent_limits():
    assert integrate_by_rules(x * y**2, [(y, 0, 1 - x), (x, 0, 1)]) == sp.Rational(1, 60)
    wave = x * sin(x + 2 * y) * normal(x) * normal(y)
    assert integrate_by_rules(wave, [(x, -oo, oo), (y, -oo, oo)]) == exp(-sp.Rational(5, 2))


def test_sums_give_known_moments():
    n, p = sp.Symbol("n", integer=True, positive=True), sp.Symbol("p")
    binomial = sp.binomial(n, k) * p**k * (1 - p) ** (n - k)
    for support in (sp.Range(n + 1), sp.Naturals0):
        variance = expectation((k - n * p) ** 2, binomial, k, support, (p > 0) & (p < 1))
        assert variance == n * p * (1 - p)
    assert expectation(2**k, a**k * exp(-a) / sp.factorial(k), k, sp.Naturals0) == exp(a)
    assert expectation(k**2, sp.S.Half ** Abs(k) / 3, k, sp.Integers) == 4
    assert expectation("k^2", "1/2", "k", sp.FiniteSet(-1, 3)) == 5


def test_a_series_that_may_diverge_stays_a_sum():
    assert isinstance(expectation(k, a**k, k, sp.Naturals0), sp.Sum)


def test_signs_follow_from_the_domain_and_no_further():
    p, q, r = sp.symbols("p q r", real=True)
    facts = Facts((p > 0) & (q > 0) & (p + q < 1) & (r**2 < 1))
    assert [facts.sign(e) for e in (1 - p, q - 1, 1 - p * q, 1 + r, 2 - r)] == [1, -1, 1, 1, 1]
    assert [facts.sign(e) for e in (p - q, 1 - 2 * p, r, r + p)] == [None] * 4


@given(st.lists(st.tuples(*[st.integers(-2, 2)] * 3), min_size=2, max_size=4))
def test_a_sign_is_never_contradicted_at_a_point_of_the_domain(rows):
    claim, *positives = (c + u * x + v * y for c, u, v in rows)
    sign = Facts(sp.And(*(positive > 0 for positive in positives))).sign(claim)
    grid = np.mgrid[-4:4:41j, -4:4:41j] + 1 / 7
    values = [c + u * grid[0] + v * grid[1] for c, u, v in rows]
    inside = np.all(np.array(values[1:]) > 1e-9, axis=0)
    assert sign is None or (np.sign(values[0][inside]) == sign).all()


@pytest.mark.parametrize(
    ("f", "support"),
    [
        (cos(x) * normal(sp.sinh(x)) * cosh(x), sp.Reals),
        (x ** (a - sp.Rational(3, 2)) * exp(-x - 1 / x), sp.Interval(0, oo)),
    ],
)
def test_a_bessel_function_of_fractional_order_is_reduced_without_a_loop(f, support):
    integrand = sp.lambdify(x, f.subs(VALUES))
    direct = integrate.quad(integrand, max(float(support.inf), -5), 60, points=[1, 5])[0]
    assert float(expectation(1, f, x, support).subs(VALUES)) == pytest.approx(direct)
