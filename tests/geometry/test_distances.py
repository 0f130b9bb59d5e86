import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

from symgeom import ConvergenceError, Family, InputError


@pytest.fixture(scope="module")
def normal():
    return Family("normpdf((x - m)/s)/s", "x", "m s", sp.Reals)


def between_normals(a, b):
    gap = np.hypot((a[0] - b[0]) / np.sqrt(2), a[1] - b[1])
    return 2 * np.sqrt(2) * np.arcsinh(gap / (2 * np.sqrt(a[1] * b[1])))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((0, 1), (1, 2)),
        ((0, 1), (0, 1)),
        ((0, 1), (1e-9, 1)),
        ((0, 1e-3), (1e3, 1e-3)),
        ((0, 1e-6), (1, 1e6)),
        ((1e6, 1e-3), (1e6 + 1, 2e-3)),
    ],
)
def test_the_distance_between_normals_matches_its_closed_form(normal, a, b):
    assert normal.distance(a, b) == pytest.approx(between_normals(a, b), rel=1e-10, abs=0)


normals = st.tuples(st.integers(-50, 50), st.floats(0.1, 10).map(lambda s: round(s, 3)))


@settings(max_examples=8)
@given(a=normals, b=normals, t=st.floats(0, 1))
def test_a_geodesic_divides_the_distance_in_proportion(normal, a, b, t):
    point, whole = normal.geodesic(a, b, t), between_normals(a, b)
    parts = between_normals(a, point), between_normals(point, b)
    assert parts == pytest.approx((t * whole, (1 - t) * whole), abs=1e-6)


def test_categorical_distributions_lie_on_a_sphere():
    f = Family("Piecewise((p, k == 0), (q, k == 1), (1-p-q, True))", "k", "p q", sp.Range(3))
    a, b = np.array([0.98, 0.01, 0.01]), np.array([0.001, 0.3, 0.699])
    assert f.distance(a[:2], b[:2]) == pytest.approx(2 * np.arccos(np.sqrt(a * b).sum()), rel=1e-10)
    with pytest.raises(InputError, match=r"p \+ q < 1"):
        f.distance((0.7, 0.7), b[:2])


def test_a_metric_of_integrals_gives_the_same_distance():
    density = "a*b*x^(a-1)*(1-x^a)^(b-1)"
    closed, integrals = (Family(density, "x", "a b", sp.Interval(0, 1), d) for d in ("b > 2", True))
    assert integrals.metric().has(sp.Integral)
    assert integrals.distance((2, 3), (1, 5)) == pytest.approx(
        closed.distance((2, 3), (1, 5)), rel=1e-8
    )


def test_an_angle_takes_the_short_way_round():
    density = "exp(k*cos(x - m))/(2*pi*besseli(0, k))"
    f = Family(density, "x", "m k", sp.Interval(0, 2 * sp.pi), "k > 0")
    assert f.distance((0.1, 2), (2 * np.pi - 0.1, 3)) == pytest.approx(f.distance((0, 2), (0.2, 3)))


def test_a_geodesic_that_would_leave_the_domain_raises():
    f = Family("normpdf((x - m)/s)/s", "x", "m s", sp.Reals, "s < 2")
    with pytest.raises(ConvergenceError, match="no geodesic"):
        f.distance((0, 1), (20, 1))


def test_values_by_name_and_times_of_any_shape(normal):
    points = normal.geodesic({"s": 1, "m": 0}, (1, 2), [[0], [1]])
    assert points == pytest.approx(np.array([[[0, 1]], [[1, 2]]]))


@pytest.mark.parametrize(
    ("a", "t", "message"),
    [
        ((0, -1), 0, "s is not positive"),
        ((np.nan, 1), 0, "m is not finite"),
        ((0, 1, 2), 0, r"shape \(3,\), not \(2,\)"),
        ({"m": 0}, 0, "exactly"),
        ((0, 1), 2, "between 0 and 1"),
    ],
)
def test_bad_values_are_refused(normal, a, t, message):
    with pytest.raises(InputError, match=message):
        normal.geodesic(a, (1, 1), t)


@pytest.mark.slow
def test_a_metric_of_integrals_is_the_same_far_from_the_origin_and_at_any_scale():
    def distance(centre, scale):
        near = f"normpdf((x - {centre})/{scale})"
        density = f"(w*{near} + (1 - w)*normpdf((x - m)/{scale}))/{scale}"
        family = Family(density, "x", "w m", sp.Reals)
        return family.distance((0.3, centre + scale), (0.7, centre + 4 * scale))

    found = [distance(1_700_000_000, 3600), distance(0, 10**20)]
    assert found == pytest.approx([1.20684575] * 2, rel=1e-8)


def test_the_zeta_family_has_a_metric_with_values():
    family = Family("k^(-s)/zeta(s)", "k", "s", sp.Naturals, "s > 1")
    information = family.metric()[0].subs(family.params[0], 6.5)
    assert float(information) == pytest.approx(0.006472776286, rel=1e-10)


@pytest.mark.slow
def test_a_distance_between_zeta_distributions():
    family = Family("k^(-s)/zeta(s)", "k", "s", sp.Naturals, "s > 1")
    k = np.arange(1.0, 1e4)

    def speed(s):
        return np.sqrt(np.cov(np.log(k), aweights=k**-s, ddof=0))

    assert family.distance(5, 6.5) == pytest.approx(integrate.quad(speed, 5, 6.5)[0], rel=1e-8)


def test_the_generalized_inverse_gaussian_has_a_metric_in_its_order():
    density = "(a/b)^(p/2)*x^(p-1)*exp(-(a*x + b/x)/2)/(2*besselk(p, sqrt(a*b)))"
    family = Family(density, "x", "p a b", sp.Interval(0, sp.oo), "(a > 0) & (b > 0)")
    metric = np.array(family.metric().subs(zip(family.params, (0.7, 2, 3), strict=True)), float)
    x = np.exp(np.linspace(-6, 6, 400))
    weights = x**0.7 * np.exp(-x - 1.5 / x)
    expected = np.cov([np.log(x), -x / 2, -0.5 / x], aweights=weights, ddof=0)
    np.testing.assert_allclose(metric, expected, rtol=1e-11)


@pytest.mark.parametrize(
    "density",
    [
        "b^a*x^(a-1)*exp(-b*x)/gamma(a)",
        "a/b*(x/b)^(a-1)*exp(-(x/b)^a)",
        "sqrt(b/(2*pi*x^3))*exp(-b*(x-a)^2/(2*a^2*x))",
    ],
    ids=["gamma", "Weibull", "inverse Gaussian"],
)
def test_distances_of_arrays_are_the_lengths_of_the_geodesics(density):
    f = Family(density, "x", "a b", sp.Interval(0, sp.oo), "a > 0 & b > 0")
    A, B = np.array([[1, 2], [0.4, 9], [3, 3]]), np.array([[2, 1], [6, 0.5], [3, 3]])
    found = f.distance(A, B)
    path = f.geodesic(A[1], B[1], np.linspace(0, 1, 5))
    assert f.distance(path[:-1], path[1:]) == pytest.approx([found[1] / 4] * 4, rel=1e-6)
    assert found == pytest.approx([f.distance(A[0], B[0]), f.distance(B[1], A[1]), 0], rel=1e-8)
    with pytest.raises(InputError, match=r"\(row 1\), b is not positive"):
        f.distance(A[0], [[1, 1], [1, -1]])
