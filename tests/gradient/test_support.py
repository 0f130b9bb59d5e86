"""Models on half lines and boxes, references with ends, and the summaries of a distribution."""

import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import symgeom as sg

POSITIVE = sp.Interval(0, sp.oo)
UNIFORM = sg.Reference("1", "y", (0, 1))
LOGNORMAL = sg.GradientModel("a*(x*log(x) - x)", "x", "a", support=POSITIVE)
LOGIT_NORMAL = sg.GradientModel("a*(x*log(x) + (1 - x)*log(1 - x))", "x", "a", support=(0, 1))
SQUARE = sg.GradientModel(
    "(x^2 + y^2)/2 - theta*cos(pi*x)*cos(pi*y)/pi^2",
    "x y",
    "theta",
    reference=UNIFORM,
    support=sp.Interval(0, 1),
)


def test_the_lognormal_has_its_range_and_information():
    (a,) = LOGNORMAL.params
    assert LOGNORMAL.admissible().condition == (a > 0)
    assert LOGNORMAL.fisher()[0] == 2 / a**2
    for kind in "emg":
        assert LOGNORMAL(a=2).metric(kind).item() == pytest.approx(0.5, rel=1e-7)


@pytest.mark.parametrize(
    ("psi", "support", "reference", "known"),
    [
        ("2*(x*log(x) - x)", POSITIVE, None, stats.lognorm(0.5)),
        ("(2*x^(3/2)/3 - 2*sqrt(x))/0.7", (0, None), None, stats.fatiguelife(0.7)),
        ("x^3/3", POSITIVE, ("exp(-y)", "y", POSITIVE), stats.weibull_min(2)),
        ("softplus(x)", None, ("1", "y", (0, 1)), stats.logistic()),
    ],
)
def test_known_laws_agree_with_scipy(psi, support, reference, known):
    reference = reference and sg.Reference(*reference)
    dist = sg.GradientModel(psi, "x", support=support, reference=reference)()
    levels = np.array([0, 1e-300, 1e-9, 0.3, 0.999, 1])
    x = known.ppf(levels[2:-1])
    assert dist.logpdf(x) == pytest.approx(known.logpdf(x), rel=1e-9)
    assert dist.cdf(x) == pytest.approx(levels[2:-1], rel=1e-9, abs=0)
    assert dist.ppf(levels) == pytest.approx(known.ppf(levels), rel=1e-9, abs=0)
    assert dist.mean().item() == pytest.approx(known.mean(), rel=1e-7, abs=1e-7)
    assert dist.cov().item() == pytest.approx(known.var(), rel=1e-7)
    assert dist.entropy() == pytest.approx(known.entropy(), rel=1e-7)


def test_moments_on_the_whole_space_are_those_of_the_normal():
    dist = sg.GradientModel("x^2 + x*y + y^2 - 3*x", "x y")()
    inverse = np.linalg.inv([[2, 1], [1, 2]])
    assert dist.mean() == pytest.approx(inverse @ [3, 0])
    assert dist.cov() == pytest.approx(inverse @ inverse)
    assert dist.entropy() == pytest.approx(
        stats.multivariate_normal(cov=inverse @ inverse).entropy()
    )
    with pytest.raises(sg.InputError, match="cdf is for one variable"):
        dist.cdf([0, 0])


def test_a_mean_that_does_not_exist_is_refused():
    dist = sg.GradientModel("x^2/2", "x", reference=sg.Reference("1/(pi*(1 + y^2))", "y"))()
    with pytest.raises(sg.ConvergenceError, match="too heavy"):
        dist.mean()


def test_outside_the_support_there_is_no_density():
    dist = LOGNORMAL(a=2)
    np.testing.assert_equal(dist.logpdf([-1, 0, np.inf, np.nan]), [-np.inf] * 3 + [np.nan])
    np.testing.assert_equal(dist.cdf([-1, 0, np.inf, np.nan]), [0, 0, 1, np.nan])
    with pytest.raises(sg.InputError, match=r"column 0 \(x\) is -1.0.*outside the support"):
        dist.to_normal([1, -1])
    with pytest.raises(sg.InputError, match=r"\(x\) holds 0.0.*only on \(0, oo\)"):
        LOGNORMAL.fit([1, 2, 0])
    with pytest.raises(sg.InputError, match="outside the reference's support"):
        SQUARE(theta=0.5).from_reference([0.5, 1.5])


def test_a_map_that_misses_part_of_the_reference_is_refused():
    with pytest.raises(sg.NotConvexError, match="x -> 0"):
        sg.GradientModel("x^2/2", "x", support=POSITIVE)()


@pytest.mark.parametrize(
    "support", [(1, 0), [POSITIVE] * 3, sp.S.Integers, ("a", 1), [POSITIVE, 1]]
)
def test_a_malformed_support_is_refused(support):
    with pytest.raises(sg.InputError, match="support"):
        sg.GradientModel("x^2 + y^2", "x y", support=support)


def test_the_unit_square_has_its_range_density_and_information():
    dist = SQUARE(theta=0.5)
    assert SQUARE.admissible().condition == (abs(SQUARE.params[0]) < 1)
    found = dist.logpdf([[0.2, 0.7], [1, 1], [1.1, 0.5]])
    assert found == pytest.approx([-0.645363728950984, 2 * np.log(1.5), -np.inf], rel=1e-12)
    assert dist.metric("e").item() == pytest.approx(1.23760430703401, rel=1e-7)


@pytest.mark.slow
def test_the_symbolic_information_on_the_square_is_an_integral_over_it():
    value = SQUARE.fisher()[0].subs(SQUARE.params[0], 0.5).evalf()
    assert float(value) == pytest.approx(1.23760430703401, rel=1e-8)


@pytest.mark.parametrize("a", [2, 0.012])
def test_draws_keep_their_digits_near_an_end(a):
    z = np.linspace(-8, 8, 101)
    assert LOGNORMAL(a=a).from_normal(z) == pytest.approx(np.exp(z / a), rel=1e-12, abs=0)
    x = LOGIT_NORMAL(a=a).from_normal(z)
    assert x == pytest.approx(special.expit(z / a), rel=1e-12, abs=0)
    assert x.max() < 1


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-0.99, 0.99), st.floats(-300, -0.01), st.floats(-300, -0.01))
def test_the_inverse_is_relatively_accurate_in_a_corner(theta, first, second):
    dist, y = SQUARE(theta=theta), 10 ** np.array([first, second])
    assert dist.to_reference(dist.from_reference(y)) == pytest.approx(y, rel=1e-10, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(("m", "backend"), [(3, "llvm"), (6, "numpy"), (9, "numpy")])
def test_every_lowering_stays_in_a_box_and_takes_covariates(m, backend):
    x, z = sp.symbols(f"x1:{m + 1}"), sp.Symbol("z")
    pairs = [a - b for i, a in enumerate(x) for b in x[:i]]
    psi = sum(v * sp.log(v) - z * v for v in x) + sum(sp.log(sp.cosh(t)) for t in pairs) / 4
    dist = sg.GradientModel(psi, x, backend=backend, support=POSITIVE, covariates=z)()
    y, shifts = np.split(np.random.default_rng(0).normal(0, 3, (200, m + 1)), [m], axis=1)
    points = dist.from_normal(y, given=shifts)
    assert dist.to_normal(points, given=shifts) == pytest.approx(y, abs=1e-9)
    at = dict(zip((*x, z), (*points[0], *shifts[0]), strict=True))
    expected = float(dist.model.log_density().subs(at).evalf())
    assert dist.logpdf(points, given=shifts)[0] == pytest.approx(expected, rel=1e-9)


def test_a_fit_on_the_half_line_is_the_closed_form_estimate():
    x = LOGNORMAL(a=2).sample(500, rng=0)
    a, fit = np.mean(np.log(x) ** 2) ** -0.5, LOGNORMAL.fit(x)
    assert (fit.params["a"], fit.stderr["a"]) == pytest.approx((a, a / np.sqrt(1000)))


def test_a_distribution_on_a_half_line_serves_as_a_reference():
    model = sg.GradientModel("x^3/3", "x", support=POSITIVE, reference=LOGNORMAL(a=2))
    dist = pickle.loads(pickle.dumps(model()))
    assert dist.logpdf([0.5, 2]) == pytest.approx(stats.lognorm(0.25).logpdf([0.5, 2]))
    assert dist.ppf(0.01) == pytest.approx(stats.lognorm(0.25).ppf(0.01))


def test_a_tail_past_the_last_double_of_the_reference_is_not_dropped():
    student = sg.GradientModel("sqrt(1 + x^2)", "x", reference=sg.Reference("1/2", "y", (-1, 1)))()
    assert student.entropy() == pytest.approx(stats.t(2, scale=0.5**0.5).entropy(), rel=1e-7)
    with pytest.raises(sg.errors.ConvergenceError, match="tails may be too heavy"):
        student.cov()


def test_mass_past_the_last_double_of_the_support_spoils_only_means_of_log_p():
    piled = LOGIT_NORMAL(a=0.1)
    assert piled.mean() == pytest.approx([0.5])
    for mean in piled.entropy, lambda: piled.metric("e"):
        with pytest.raises(sg.errors.ConvergenceError, match="nearer to an end"):
            mean()


def test_a_parameter_may_stand_beside_the_logarithm():
    model = sg.GradientModel("x*(log(x) - 1 - m)/s", "x", "m s", support=POSITIVE)
    assert str(model.admissible().condition) == "s > 0"


@pytest.mark.parametrize(
    ("psi", "variables"),
    [
        ("Sum(2*x[i]*(log(x[i]) - 1 - i/5), (i, 1, 5))", "x[5]"),
        ("+".join(f"2*x{i}*(log(x{i}) - 1 - {i}/5)" for i in range(1, 6)), "x1 x2 x3 x4 x5"),
    ],
)
def test_independent_coordinates_have_the_moments_of_each(psi, variables):
    dist = sg.GradientModel(psi, variables, support=POSITIVE)()
    known = stats.lognorm(0.5, scale=np.exp(np.arange(1, 6) / 5))
    assert dist.mean() == pytest.approx(known.mean(), rel=1e-7)
    assert dist.cov() == pytest.approx(np.diag(known.var()), rel=1e-7)
    assert dist.entropy() == pytest.approx(known.entropy().sum(), rel=1e-7)


def test_a_loose_tolerance_gives_the_cauchy_no_mean():
    cauchy = sg.GradientModel("x^2/2", "x", reference=sg.Reference("1/(pi*(1 + y^2))", "y"))()
    with pytest.raises(sg.errors.ConvergenceError, match="tails may be too heavy"):
        cauchy.mean(1e-3)


def test_a_reference_may_have_a_pole_on_a_closed_end():
    arcsine = sg.Reference("1/(pi*sqrt(y*(1 - y)))", "y", sp.Interval(0, 1))
    assert arcsine.ppf(0.3) == pytest.approx(stats.arcsine.ppf(0.3))


@pytest.mark.parametrize("has_arrays", [False, True])
def test_a_probability_beside_an_end_keeps_its_digits_where_the_terms_of_g_cancel(has_arrays):
    line, x = sp.Interval(0, sp.oo), [0, 1e-40, 1e-12, 2]
    options = {"reference": sg.Reference("exp(-y)", "y", line), "support": line}
    term = "((1 + x)*log(1 + x) - x)"
    dist = sg.GradientModel(f"3*{term}", "x", **options)()
    if has_arrays:
        dist = sg.GradientModel(f"Sum(c[i]*{term}, (i, 1, 2))", "x", "c[2]", **options)(c=[1, 2])
    np.testing.assert_allclose(dist.cdf(x), stats.lomax(3).cdf(x), rtol=1e-9)
    np.testing.assert_allclose(dist.ppf(stats.lomax(3).cdf(x)), x, rtol=1e-9)
