import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from symgeom import ConvergenceError, Family, InputError

HALF = sp.Interval(0, sp.oo)
GEV = "(1 + c*(x - m)/s)^(-1/c - 1)*exp(-(1 + c*(x - m)/s)^(-1/c))/s"


@pytest.fixture(scope="module")
def gamma():
    return Family("b^a*x^(a-1)*exp(-b*x)/gamma(a)", "x", "a b", HALF)


@pytest.fixture(scope="module")
def gev():
    return Family(f"Piecewise(({GEV}, 1 + c*(x - m)/s > 0), (0, True))", "x", "m s c", sp.Reals)


def test_density_and_draws_match_scipy(gamma):
    ours, theirs = pickle.loads(pickle.dumps(gamma(a=0.3, b=1e-5))), stats.gamma(0.3, scale=1e5)
    x = [-1, 0, 1e-200, 3, 1e9]
    assert ours.logpdf(x) == pytest.approx(theirs.logpdf(x))
    assert stats.kstest(ours.sample(2000, rng=0)[:, 0], theirs.cdf).pvalue > 0.01


@pytest.mark.parametrize("method", "em")
def test_a_fit_reaches_scipys_estimate_with_fishers_errors(gamma, method):
    x = stats.gamma(4, scale=1e-7).rvs(300, random_state=0)
    fit, (a, _, scale) = gamma.fit(x, method), stats.gamma.fit(x, floc=0)
    assert list(fit.params.values()) == pytest.approx([a, 1 / scale], rel=1e-6)
    g = np.array(gamma.metric().subs(zip(gamma.params, (a, 1 / scale), strict=True)), float)
    errors = np.sqrt(np.linalg.inv(300 * g).diagonal())
    assert list(fit.stderr.values()) == pytest.approx(errors, rel=1e-5)


def test_a_maximum_on_a_kink_is_found_far_from_the_origin():
    x = stats.laplace(1e6, 2).rvs(101, random_state=0)
    fit = Family("exp(-abs(x - m)/s)/(2*s)", "x", "m s", sp.Reals).fit(x)
    assert fit.params["m"] == pytest.approx(np.median(x), abs=1e-6)


def test_counts_are_drawn_and_fitted():
    poisson = Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0)
    k = poisson(3).sample(4000, rng=0)[:, 0]
    counts, expected = np.bincount(np.minimum(k, 8).astype(int)), stats.poisson(3).pmf(range(8))
    assert stats.chisquare(counts, 4000 * np.append(expected, 1 - expected.sum())).pvalue > 0.01
    assert poisson.fit(k).params["r"] == pytest.approx(k.mean())
    with pytest.raises(InputError, match=r"row 1 .* outside the support"):
        poisson.fit([1, 2.5])


def test_the_divergence_between_gamma_laws_is_closed(gamma):
    p, q = stats.gamma(2), stats.gamma(3, scale=0.5)
    expected = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), 0, np.inf)[0]
    assert not gamma.kl(["a", "b"], ["c", "d"]).has(sp.Integral)
    assert gamma.kl([2, 1], {"b": 2, "a": 3}) == pytest.approx(expected)
    assert float(gamma.entropy().subs(zip(gamma.params, (3, 2), strict=True))) == pytest.approx(
        q.entropy()
    )


def test_efrons_curvature_and_the_bias(gamma):
    exponential = gamma.bind(a=1)
    assert exponential.bias()[0] == exponential.params[0]  # as E[1/mean] = n b/(n - 1)
    assert gamma.efron_curvature() == 0
    assert Family("1/(pi*(1 + (x - m)^2))", "x", "m", sp.Reals).efron_curvature() == sp.S(5) / 2


def test_the_generalized_extreme_value_law_is_regular(gev):
    information = gev.metric()[0, 0].subs(zip(gev.params, (0, 1, 0.2), strict=True))
    assert float(information) == pytest.approx(1.2776598972, rel=1e-9)
    assert gev.kl([0, 1, 0.2], [0.1, 1, 0.2]) == np.inf
    assert 0 < gev.kl([0, 1, 0.2], [-0.1, 1, 0.2]) < 0.01


@pytest.mark.slow
def test_a_fit_with_a_support_that_moves(gev):
    x = stats.genextreme(0.2, 300, 20).rvs(500, random_state=0)
    assert gev.fit(x).loglik >= stats.genextreme.logpdf(x, *stats.genextreme.fit(x)).sum() - 1e-8
    with pytest.raises(ConvergenceError, match="faster than linearly"):
        gev.fit(stats.genextreme(0.8).rvs(300, random_state=0))


def test_rows_without_an_estimate_raise(gamma):
    with pytest.raises(ConvergenceError, match="no estimate"):
        gamma.fit([1, 1, 1, 1])


@pytest.mark.slow
def test_draws_in_two_variables_have_the_right_margins():
    density = "gamma(a+b+c)/(gamma(a)*gamma(b)*gamma(c))*x^(a-1)*y^(b-1)*(1-x-y)^(c-1)"
    support = [sp.Interval(0, 1), sp.Interval(0, 1 - sp.Symbol("x"))]
    x, y = Family(density, "x y", "a b c", support)([0.5, 3, 2]).sample(5000, rng=0).T
    assert stats.kstest(x, stats.beta(0.5, 5).cdf).pvalue > 0.01
    assert stats.kstest(y / (1 - x), stats.beta(3, 2).cdf).pvalue > 0.01


@pytest.mark.slow
def test_a_power_tail_is_drawn_beyond_the_table():
    k = Family("k^(-s)/zeta(s)", "k", "s", sp.Naturals, "s > 1")(1.2).sample(4000, rng=0)
    assert (k > 1e8).mean() == pytest.approx(float(sp.zeta(1.2, 1e8) / sp.zeta(1.2)), abs=0.008)


def test_a_far_peak_that_rejection_would_miss_is_refused():
    density = "(1 - w)*normpdf(x)*normpdf(y) + w*normpdf(x - 1000)*normpdf(y - 1000)"
    with pytest.raises(ConvergenceError, match=r"covers a mass of 0\.99[45]"):
        Family(density, "x y", "w", [sp.Reals] * 2, "w > 0 & w < 1")(0.005).sample()


def test_values_at_which_the_formula_divides_by_zero_are_refused(gev):
    for call in (
        lambda: gev([0, 1, 0]),
        lambda: gev.kl([0, 1, 0.2], [0, 1, 0]),
        lambda: gev.bind(c=0),
    ):
        with pytest.raises(InputError, match="divides by 0"):
            call()
    assert gev([0, 1, 1e-12]).logpdf(1) == pytest.approx(stats.gumbel_r.logpdf(1))


def test_the_divergence_between_close_laws_of_a_vast_shape(gamma):
    assert gamma.kl([1e9, 1], [1e9 + 1, 1]) == pytest.approx(1 / 2e9, rel=1e-8, abs=0)


def test_an_entropy_whose_terms_peak_far_from_the_first():
    poisson = Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0)
    entropy = poisson.entropy().subs(*poisson.params, 500)
    assert float(entropy) == pytest.approx(stats.poisson(500).entropy())


@pytest.mark.slow
def test_a_binomial_with_many_trials():
    outcomes = sp.Range(sp.Symbol("n", integer=True, positive=True) + 1)
    binomial = Family("binomial(n, k)*p^k*(1 - p)^(n - k)", "k", "p", outcomes).bind(n=30_000)
    assert binomial.fit([500, 520]).params["p"] == pytest.approx(0.017)


def test_mass_nearer_to_an_end_than_doubles_reach_is_drawn_there(gamma):
    x = gamma(a=0.001, b=1).sample(4000, rng=0)
    for t in (1e-300, 1e-100, 1e-3):
        assert (x < t).mean() == pytest.approx(stats.gamma(0.001).cdf(t), abs=0.025)


def test_a_density_that_vanishes_at_an_end_where_its_formula_has_no_value():
    assert Family("normpdf(log(x) - m)/x", "x", "m", HALF)(0).logpdf(0) == -np.inf


def test_a_fit_tries_both_signs_of_a_parameter_under_bars():
    density, law = "abs(c)*x^(c*a - 1)*exp(-x^c)/gamma(a)", stats.gengamma(1, -2)
    family, x = Family(density, "x", "a c", sp.Interval(0, sp.oo)), law.rvs(200, random_state=0)
    fit = family.bind(a=1).fit(x)
    assert fit.params["c"] == pytest.approx(-stats.invweibull.fit(x, floc=0, fscale=1)[0], 1e-4)
    assert family(a=1, c=-2).logpdf(x) == pytest.approx(law.logpdf(x))


@pytest.mark.parametrize("shape", [0.05, 3])
def test_draws_are_the_exact_quantiles_of_their_normal_draws(shape):
    family = Family("x^(a - 1)*exp(-x)/gamma(a)", "x", "a", sp.Interval(0, sp.oo))
    z = np.random.default_rng(0).standard_normal((5000, 2))[:, 1]
    exact = stats.gamma(shape).ppf(stats.norm.cdf(z))
    np.testing.assert_allclose(family(shape).sample(5000, rng=0)[:, 0], exact, rtol=1e-9)
