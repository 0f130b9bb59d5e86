import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import symgeom as sg

HALF_LINE, UNIT = sp.Interval(0, sp.oo), sp.Interval(0, 1)
KNOWN = {
    "logistic": ("exp(-y)/(1 + exp(-y))^2", sp.Reals, stats.logistic()),
    "Laplace": ("exp(-abs(y - 1))/2", sp.Reals, stats.laplace(1)),
    "Cauchy": ("1/(pi*(1 + y^2))", sp.Reals, stats.cauchy()),
    "Gumbel": ("exp(-y - exp(-y))", sp.Reals, stats.gumbel_r()),
    "far and narrow": ("normpdf(1000*(y - 5000))*1000", sp.Reals, stats.norm(5000, 1e-3)),
    "gamma with a pole": ("exp(-y)/sqrt(pi*y)", HALF_LINE, stats.gamma(0.5)),
    "beta": ("12*y^2*(1 - y)", UNIT, stats.beta(3, 2)),
}


@pytest.mark.parametrize(("density", "support", "law"), KNOWN.values(), ids=KNOWN)
def test_quantiles_keep_their_digits_in_both_tails(density, support, law):
    reference = sg.Reference(density, "y", support)
    p = np.r_[10.0 ** -np.array([100, 30, 12, 5]), np.linspace(0.01, 0.49, 25)]
    z, close = special.ndtri(p), {"rtol": 1e-11, "atol": 0}
    np.testing.assert_allclose(reference.ppf(p), law.ppf(p), **close)
    np.testing.assert_allclose(reference.from_normal(-z), law.isf(p), **close)
    np.testing.assert_allclose(reference.cdf(law.ppf(p)), law.cdf(law.ppf(p)), rtol=1e-7)
    y = reference.sample(2000, rng=0)
    np.testing.assert_allclose(reference.logpdf(y), law.logpdf(y), atol=1e-8)
    assert stats.kstest(y, law.cdf).pvalue > 0.01


def test_normal_scores_go_on_where_probabilities_underflow():
    reference, y = sg.Reference(KNOWN["logistic"][0], "y"), np.array([-1e12, -1e4, 900, 1e6])
    expected = -np.sign(y) * special.ndtri_exp(-np.abs(y))
    np.testing.assert_allclose(reference.to_normal(y), expected, rtol=1e-12)
    np.testing.assert_allclose(reference.from_normal(expected), y, rtol=1e-10)


def test_a_power_tail_reaches_the_end_of_the_doubles():
    assert sg.Reference(KNOWN["Cauchy"][0], "y").ppf(1e-280) == pytest.approx(
        -1e280 / np.pi, rel=1e-11
    )


def test_the_ends_of_the_support_and_nan():
    reference = sg.Reference("exp(-y)", "y", HALF_LINE)
    np.testing.assert_equal(reference.ppf([0, 1, np.nan]), [0, np.inf, np.nan])
    np.testing.assert_equal(reference.cdf([-1, 0, np.inf, np.nan]), [0, 0, 1, np.nan])
    np.testing.assert_equal(
        reference.logpdf([-1, 0, np.inf, np.nan]), [-np.inf, 0, -np.inf, np.nan]
    )
    assert pickle.loads(pickle.dumps(reference)) == reference


def test_a_mixture_keeps_a_distant_component():
    reference = sg.Reference("0.75*normpdf(y) + 25*normpdf(100*(y - 300))", "y")
    assert reference.ppf([0.375, 0.875]) == pytest.approx([0, 300], abs=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("density", "orders", "is_log_concave"),
    [
        (KNOWN["logistic"][0], 3, True),
        (KNOWN["Cauchy"][0], 3, False),
        ("exp(-abs(y)^3)/(2*gamma(4/3))", 3, True),
        ("exp(-abs(y)^(3/2))/(2*gamma(5/3))", 2, True),
        ("Piecewise((exp(2*y), y < 0), (exp(-y), True))*2/3", 1, False),
        ("Piecewise((exp(y), y < 0), (3*exp(-y), True))/4", 0, False),
        ("0.21*exp(-Max(0.3*y, -0.7*y))", 1, False),
        ("(1 - exp(-y^2/2))/(y^2*sqrt(2*pi))", 3, False),
        ("y^2*normpdf(y)", 0, False),
    ],
)
def test_smoothness_and_log_concavity(density, orders, is_log_concave):
    reference = sg.Reference(density, "y")
    assert (reference.smoothness, reference.is_log_concave) == (orders, is_log_concave)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("exp(-y^2/2)", "y"), "mass 2.506628275"),
        (("1/(1 + abs(y))", "y"), "mass"),
        (("exp(-y)", "y"), "mass"),
        (("(2*y^2 - 1)*normpdf(y)", "y"), "must be positive"),
        (("Piecewise((exp(-y), y > 0), (0, True))", "y"), "must be positive.*support"),
        (("exp(-abs(y)/b)/(2*b)", "y"), "holds b"),
        (("normpdf(x)*normpdf(y)", "x y"), "one variable"),
        (("exp(-y)", "y", sp.Naturals), "sympy Interval"),
    ],
)
def test_what_is_no_density_is_refused(arguments, cause):
    with pytest.raises(sg.InputError, match=cause):
        sg.Reference(*arguments)


def test_quantiles_are_right_on_either_side_of_a_kink_for_few_points_and_for_many():
    reference = sg.Reference("exp(Min(y, -2*y))*2/3", "y")
    p = np.r_[2 / 3 + np.linspace(-0.02, 0.02, 101), np.geomspace(1e-40, 0.999, 1000)]
    exact = np.where(p < 2 / 3, np.log(1.5 * p), -np.log(3 * (1 - p)) / 2)
    np.testing.assert_allclose(reference.ppf(p), exact, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(
        [reference.ppf(v) for v in p[::9]], exact[::9], rtol=1e-12, atol=1e-12
    )
