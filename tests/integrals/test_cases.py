import pytest
import sympy as sp
from sympy import cos, exp, log, oo, pi, sin

from symgeom import expectation
from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.integrals import NumericIntegral, integrate_by_rules, sum_by_rules

x, y, a, b = sp.symbols("x y a b", real=True)
p, q = sp.symbols("p q", positive=True)
n, m = sp.symbols("n m", integer=True, positive=True)
k, j = sp.symbols("k j", integer=True)
CIRCLE = sp.Interval(0, 2 * pi)


@pytest.mark.parametrize(
    ("f", "limits", "points"),
    [
        (cos(9 * x) * cos(n * x), [(x, 0, 2 * pi)], [{n: 9}, {n: 8}]),
        (sin(k * x) * sin(j * x), [(x, 0, pi)], [{k: 2, j: 2}, {k: 2, j: -2}, {k: 0, j: 0}]),
        (x * exp(a * x), [(x, 0, 2)], [{a: 0}, {a: 1}]),
        (exp(a * x) * cos(b * x), [(x, 0, 1)], [{a: 0, b: 0}, {a: 0, b: 1}, {a: 1, b: 0}]),
        (x**a * log(x), [(x, 1, 3)], [{a: -1}, {a: 2}]),
        (sp.gamma(a + 2) * x, [(x, 0, 1)], [{a: -1}, {a: 0}]),
        (p**x, [(x, 0, 2)], [{p: 1}, {p: 3}]),
        (exp((a * b - 1) * x), [(x, 0, 2)], [{a: 2, b: sp.S.Half}, {a: 0, b: 0}]),
        (exp(sin(a) * x), [(x, 0, 2)], [{a: pi}, {a: 1}]),
        (exp(-p * x - q * (3 - x)), [(x, 0, 3)], [{p: 2, q: 2}, {p: 1, q: 2}]),
        (exp(-x) / (1 + p * x) / (1 + q * x), [(x, 0, oo)], [{p: 2, q: 2}, {p: 1, q: 2}]),
        (cos(2 * x) * exp(a * cos(x)), [(x, 0, 2 * pi)], [{a: 0}, {a: 1}]),
        (cos(x) * exp(a * cos(x) + b * sin(x)), [(x, 0, 2 * pi)], [{a: 0, b: 0}, {a: 0, b: 1}]),
        (y * exp(a * x * y), [(x, 0, 1), (y, 0, 1)], [{a: 0}, {a: 1}]),
    ],
    ids=str,
)
def test_a_closed_form_holds_at_its_special_values(f, limits, points):
    closed = integrate_by_rules(f, limits)
    for point in points:
        direct = NumericIntegral(f.subs(point), *limits)
        assert float(closed.subs(point)) == pytest.approx(float(direct), rel=1e-8, abs=1e-9)


@pytest.mark.parametrize(
    ("term", "lo", "hi", "points"),
    [
        (a**k, 0, n, [{a: 1, n: 4}, {a: 0, n: 4}, {a: -2, n: 3}]),
        (k**2 * exp(a * k), 1, n, [{a: 0, n: 4}, {a: 1, n: 1}]),
        (k * sp.binomial(n, k) * a**k, 0, n, [{a: -1, n: 1}, {a: -1, n: 3}, {a: 2, n: 3}]),
        (a**k / sp.factorial(k + 1), 0, oo, [{a: 0}, {a: -1}]),
        (3**-k / sp.gamma(k + p), 0, oo, [{p: 1}, {p: 2}]),
        (sp.binomial(n, k) * a**k / (k + 1), 0, n, [{a: 0, n: 2}, {a: -1, n: 2}]),
    ],
    ids=str,
)
def test_a_sum_holds_at_its_special_values(term, lo, hi, points):
    closed = sum_by_rules(term, [(k, sp.S(lo), hi)], True)
    for point in points:
        direct = sum(term.subs(point).subs(k, i) for i in range(lo, min(hi.subs(point), 25) + 1))
        assert float(closed.subs(point)) == pytest.approx(float(direct))


def test_a_mean_names_its_special_value():
    mean = expectation(cos(n * x), (1 + cos(x)) / (2 * pi), x, CIRCLE)
    assert mean == sp.Piecewise((sp.S.Half, sp.Eq(n, 1)), (0, True))


def test_the_edge_of_a_domain_belongs_to_it():
    density = (1 + cos(x)) / (2 * pi)
    assert expectation(cos(k * x), density, x, CIRCLE, k >= 1).subs(k, 1) == sp.S.Half
    assert expectation(cos(k * x), density, x, CIRCLE, k > 1) == 0
    assert expectation(x, a * exp(-a * x), x, sp.Interval(0, oo), a >= 0).subs(a, 0) == 0


def test_a_case_that_changes_nothing_is_left_out():
    assert integrate_by_rules(a * exp(a * x), [(x, 0, 1)]) == exp(a) - 1
    assert integrate_by_rules(exp(x / a) / a, [(x, 0, 1)]) == exp(1 / a) - 1
    binomial = sp.binomial(n, k) * a**k * (1 - a) ** (n - k)
    assert expectation(k, binomial, k, sp.Range(n + 1), "0 <= a <= 1") == n * a


def test_a_special_value_of_an_outer_sum_is_counted():
    density = cos(2 * x) / pi
    assert expectation(cos(k * x), density, [k, x], [sp.Range(1, 20), CIRCLE]) == 1
    assert expectation(cos(k * x) / 2**k, density, [k, x], [sp.Naturals, CIRCLE]) != 0


def test_outer_assumptions_do_not_reach_a_bound_variable():
    assert expectation("abs(p)", "1/2", p, sp.Interval(-1, 1)) == sp.S.Half
    assert expectation("sin(pi*k)", "1", k, sp.Interval(0, 1)) == 2 / pi
    assert integrate_by_rules(abs(x), [(x, -1, 1)], x > 0) == 1
    assert integrate_by_rules(x**2, [(x, 0, x), (x, 0, 1)]) == sp.Rational(1, 12)


def test_both_sides_of_a_sum_over_the_integers_keep_their_first_term():
    mean = expectation(sp.Piecewise((1, abs(k) > 1), (0, True)), 2 ** -abs(k), k, sp.Integers)
    assert float(mean) == pytest.approx(1)


@pytest.mark.parametrize(
    ("f", "lo", "hi"),
    [
        (exp(log(cos(sp.Rational(1, 10**100))) * -x), 0, oo),
        (exp(sp.atan(sin(1) ** 2 + cos(1) ** 2 - 1) * x), 0, oo),
        (exp((log(6) - log(2) - log(3)) * x), 0, oo),
        (exp(-(2 ** sp.sqrt(a)) * x), 0, oo),
        (abs(x - sp.sqrt(a)) * exp(-(x**2)), -oo, oo),
        (exp(-x), 0, oo * sp.Symbol("c", nonzero=True)),
    ],
    ids=range(6),
)
def test_a_sign_that_is_not_known_is_not_used(f, lo, hi):
    assert integrate_by_rules(f, [(x, lo, hi)]) is None


def test_a_bound_on_a_size_is_split_only_where_it_is_linear():
    assert Facts(x**2 * abs(x) ** 3 - abs(x) > 0).sign(x) is None


@pytest.mark.parametrize("kind", [sp.besseli, sp.besselk])
def test_a_bessel_function_of_half_order_keeps_its_branch(kind):
    f = kind(sp.Rational(3, 2), a)
    assert complex(tidy(f, Facts()).subs(a, -2)) == pytest.approx(complex(f.subs(a, -2)))


def test_a_float_keeps_its_size():
    assert integrate_by_rules(exp(-sp.Float("1e-400") * x), [(x, 0, oo)]) == 10**400
