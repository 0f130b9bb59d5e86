import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import symgeom as sg
from symgeom.means import (
    Generator,
    escort,
    escort_geodesic,
    generalized_geodesic,
    generalized_kl,
    geodesic_normalizer,
    pythagorean_gap,
)

LOG, SOFT = "log(t)", "log(exp(t) - 1)"
UNIFORM = "Piecewise((1, (x > 0) & (x < 1)), (0, True))"

vectors = st.lists(st.floats(1e-3, 1), min_size=5, max_size=5).map(lambda p: np.divide(p, sum(p)))
positions = st.floats(0, 1)


def h(p):
    return np.log(np.expm1(p))


def esc(p):
    return special.expit(h(p)) / special.expit(h(p)).sum()


@given(vectors, vectors, positions)
def test_the_logarithm_gives_the_classical_geometry(q, r, t):
    terms = q ** (1 - t) * r**t
    np.testing.assert_allclose(generalized_geodesic(q, r, t, LOG), terms / terms.sum(), rtol=1e-13)
    np.testing.assert_allclose(escort_geodesic(q, r, t, LOG), (1 - t) * q + t * r, rtol=1e-13)
    assert geodesic_normalizer(q, r, t, LOG) == pytest.approx(np.log(terms.sum()), abs=1e-14)
    assert generalized_kl(q, r, LOG) == pytest.approx(stats.entropy(q, r), abs=1e-14)


@given(vectors, vectors, positions)
def test_the_geodesic_is_straight_in_h_up_to_kappa(q, r, t):
    point, kappa = generalized_geodesic(q, r, t, SOFT), geodesic_normalizer(q, r, t, SOFT)
    assert point.sum() == pytest.approx(1, abs=1e-14)
    np.testing.assert_allclose(h(point), (1 - t) * h(q) + t * h(r) - kappa, atol=1e-13)


@given(vectors, vectors, vectors)
def test_the_gap_is_the_inner_product_of_the_two_chords(p, q, r):
    expected = (esc(p) - esc(q)) @ (h(q) - h(r))
    assert pythagorean_gap(p, q, r, SOFT) == pytest.approx(expected, abs=1e-12)


@given(vectors, vectors, st.sampled_from([SOFT, Generator.power(-1), Generator.power(0.5)]))
def test_the_divergence_is_positive_between_different_points(p, q, generator):
    assert generalized_kl(p, p, generator) == 0
    assert generalized_kl(p, q, generator) > 0 or np.allclose(p, q, atol=1e-6)


def test_the_gap_vanishes_all_along_orthogonal_geodesics():
    rng = np.random.default_rng(0)
    p, q = rng.dirichlet(np.ones(5), 2)
    chord, direction = esc(p) - esc(q), rng.normal(size=5)
    direction -= chord * (chord @ direction) / (chord @ chord)
    shift = optimize.brentq(
        lambda k: special.softplus(h(q) + direction - k).sum() - 1, -9, 9, xtol=1e-15
    )
    r = special.softplus(h(q) + direction - shift)
    for a in escort_geodesic(p, q, [0, 0.3, 0.8], SOFT):
        for b in generalized_geodesic(q, r, [0.4, 1], SOFT):
            assert abs(pythagorean_gap(a, q, b, SOFT)) < 1e-12
    assert abs(pythagorean_gap((p + q) / 2, q, r, SOFT)) > 1e-5


def test_zero_probabilities_take_their_limits():
    p, q = [0, 0.5, 0.5], [0.2, 0.1, 0.7]
    assert generalized_kl(p, q, LOG) == pytest.approx(stats.entropy(p, q))
    assert generalized_kl(q, p, LOG) == np.inf
    assert generalized_geodesic(p, q, 0.5, SOFT)[0] == 0
    np.testing.assert_allclose(generalized_geodesic(p, q, [0, 1], SOFT), [p, q], rtol=1e-14)


def test_a_decreasing_generator_has_the_geodesic_of_its_negative():
    q, r = [0.1, 0.2, 0.7], [0.5, 0.4, 0.1]
    np.testing.assert_allclose(*(generalized_geodesic(q, r, 0.3, g) for g in ("1/t", "-1/t")))


def test_a_small_power_is_close_to_the_logarithm():
    p, q = [0.1, 0.2, 0.7], [0.5, 0.4, 0.1]
    assert generalized_kl(p, q, Generator.power(1e-12)) == pytest.approx(
        stats.entropy(p, q), rel=1e-10
    )


def test_symbolic_vectors_give_exact_results():
    a, b, c, t = sp.symbols("a b c t", positive=True)
    p, q, r = ([s, 1 - s] for s in (a, b, c))
    generator = Generator.power(sp.S.Half)
    chords = zip(escort(p, generator) - escort(q, generator), q, r, strict=True)
    inner = sum(d * (generator(i) - generator(j)) for d, i, j in chords)
    assert sp.expand(pythagorean_gap(p, q, r, generator) - inner) == 0
    mass = b ** (1 - t) * c**t + (1 - b) ** (1 - t) * (1 - c) ** t
    assert geodesic_normalizer(q, r, t, LOG) == sp.log(mass)


@pytest.mark.parametrize(
    ("p", "q", "support", "expected"),
    [
        ("normpdf(x)", "100*normpdf(100*x)", None, np.log(0.01) + 4999.5),
        ("100*normpdf(100*(x - 1000))", "normpdf(x - 1001)", None, np.log(100) + 5e-5),
        ("normpdf(x/10^6)/10^6", "normpdf(x/2e6)/2e6", None, np.log(2) - 3 / 8),
        ("1/(pi*(1 + x^2))", "1/(pi*(1 + (x - 1)^2))", None, np.log(5 / 4)),
        ("normpdf(x)", "exp(-x - exp(-x))", None, np.exp(0.5) - np.log(2 * np.pi * np.e) / 2),
        ("exp(-x)", "2*exp(-2*x)", (0, np.inf), 1 - np.log(2)),
        (UNIFORM, "normpdf(x)", None, 1 / 6 + np.log(2 * np.pi) / 2),
        ("normpdf(x)", UNIFORM, None, np.inf),
        ("normpdf(x)", "Piecewise((1/200, abs(x) < 100), (0, True))", None, np.inf),
        ("normpdf((x - 1.7e9)/3600)/3600", "normpdf((x - 1.7e9 - 3600)/3600)/3600", None, 0.5),
        ("1e6*normpdf(1e6*(x - 1.7e9))", "1e6*normpdf(1e6*(x - 1.7e9) - 1)", None, 0.5),
        ("normpdf(x/1e-40)/1e-40", "normpdf(x/1e-40 - 1)/1e-40", None, 0.5),
        ("exp(-x/1e30)/1e30", "2*exp(-2*x/1e30)/1e30", (0, np.inf), 1 - np.log(2)),
        ("exp(-abs(x - 1e12))/2", "exp(-abs(x - 1e12 - 1))/2", None, np.exp(-1)),
        ("exp(1e9 - x - exp(1e9 - x))", "exp(1e9 + 1 - x - exp(1e9 + 1 - x))", None, np.e - 2),
        (
            "(normpdf(x) + normpdf(x + 1e12))/2",
            "(normpdf(x - 1) + normpdf(x + 1e12))/2",
            None,
            0.25,
        ),
        ("(1 - x)^(-0.9)/10", "1", (0, 1), 9 - np.log(10)),
        ("1 + cos(20*pi*x)", "1", (0, 1), 1 - np.log(2)),
        pytest.param(
            "1/(pi*sqrt(1 - x^2))", "1/2", (-1, 1), np.log(4 / np.pi), marks=pytest.mark.slow
        ),
    ],
)
def test_kl_between_densities_has_its_closed_form(p, q, support, expected):
    divergence = generalized_kl(p, q, LOG, support)
    assert divergence == pytest.approx(expected, rel=1e-10)
    assert divergence.error < 1e-8
    assert pickle.loads(pickle.dumps(divergence)).error == divergence.error


def test_kappa_does_not_change_with_a_shift():
    near, far = (
        geodesic_normalizer(f"normpdf(x - {m})", f"normpdf(x - {m} - 2)", 0.5, SOFT)
        for m in (0, 1e11)
    )
    assert far == pytest.approx(near, rel=1e-12)


def test_the_exponential_geodesic_of_normals_is_normal_however_far_apart():
    x = sp.Symbol("x")
    q, r = (sp.exp(-((x - mean) ** 2) / 2) / sp.sqrt(2 * sp.pi) for mean in (0, 100))
    density = generalized_geodesic(q, r, 0.5, LOG)
    assert float(density.subs(x, 51)) == pytest.approx(stats.norm.pdf(1), rel=1e-9)


@pytest.mark.parametrize(
    ("path", "generator"),
    [
        (generalized_geodesic, SOFT),
        (generalized_geodesic, Generator.power(2)),
        (escort_geodesic, Generator.power(0.5)),
    ],
)
def test_a_geodesic_of_densities_has_mass_one(path, generator):
    kernel = sg.compile(path("normpdf(x)", "normpdf(x - 2)", 0.3, generator), ["x"])
    x = np.linspace(-12, 14, 200_001)
    assert integrate.trapezoid(kernel(x), x) == pytest.approx(1, abs=1e-6)


def test_the_gap_between_densities_matches_another_quadrature():
    x = np.linspace(-24, 24, 4001)
    p, q, r = stats.norm.pdf(x, 0, 2), stats.norm.pdf(x), stats.norm.pdf(x, 1)
    gap = pythagorean_gap("normpdf(x/2)/2", "normpdf(x)", "normpdf(x - 1)", SOFT)
    assert gap == pytest.approx((esc(p) - esc(q)) @ (h(q) - h(r)), abs=1e-12)


@pytest.mark.parametrize(
    ("p", "q", "generator", "message"),
    [
        ([0.5, 0.5], [0.2, 0.8], "t^3", "not strictly convex"),
        ([0.5, 0.5], [0.2, 0.8], "t", "not strictly convex"),
        ([0.5, 0.5], [0.2, 0.8], "1/t", "decreases"),
        ([0.5, 0.5], [0.2, 0.8], "log(t - 1/4)", "q takes the value 0.2, outside the domain"),
        ([0.5, 0.5], [0.2, 0.8], "log(t - 2)", "outside the domain"),
        ([0.5, 0.5], [0.2, 0.8], Generator.power(-np.inf), "no formula"),
        ([0.5, 0.6], [0.2, 0.8], LOG, "p adds up to 1.1"),
        ([0.5, 0.5], [-0.2, 1.2], LOG, r"q\[0\] = -0.2"),
        ([0.5, 0.5], [1], LOG, "one length"),
        ([0.5, 0.5], "normpdf(x)", LOG, "either"),
        ("exp(-x^2)", "normpdf(x)", LOG, "p has mass 1.77"),
        ("normpdf(x - mu)", "normpdf(x)", LOG, "mu"),
    ],
)
def test_bad_input_is_refused_by_name(p, q, generator, message):
    with pytest.raises(sg.InputError, match=message):
        generalized_kl(p, q, generator)


def test_a_position_beyond_the_ends_is_a_negative_weight():
    with pytest.raises(sg.InputError, match="negative weight"):
        generalized_geodesic([0.5, 0.5], [0.2, 0.8], 1.5, LOG)


def test_what_does_not_exist_is_an_error_and_not_a_number():
    with pytest.raises(sg.ConvergenceError, match="no κ"):
        generalized_geodesic([0, 1], [1, 0], 0.5, LOG)
    with pytest.raises(sg.ConvergenceError, match="diverge"):
        generalized_kl("1/(pi*(1 + x^2))", "normpdf(x)", LOG)
