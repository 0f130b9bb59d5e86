"""Exported families, against SciPy."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import symgeom as sg

k, r = sp.symbols("k r", positive=True)


@pytest.mark.parametrize("target", ["c", pytest.param("torch", marks=pytest.mark.slow)])
def test_a_density_has_its_limits_at_an_end_and_none_outside(load):
    family = sg.Family("r^k*x^(k - 1)*exp(-r*x)/gamma(k)", "x", [k, r], sp.Interval(0, sp.oo))
    module, x = load(family), np.array([[-1], [0], [0.3], [2000], [np.nan]])
    for shape in (0.5, 1, 900):
        assert_allclose(module.logpdf(x, [shape, 2]), stats.gamma(shape, 0, 0.5).logpdf(x[:, 0]))
    assert_allclose(module.score(x, [3, 2])[[0, 2], 1], [np.nan, 3 / 2 - 0.3])


@pytest.mark.parametrize("target", ["js"])
def test_a_discrete_distribution_has_mass_at_whole_numbers_alone(load):
    family = sg.Family("binomial(9, j)*p^j*(1 - p)^(9 - j)", "j", "p", sp.Range(10))
    j = np.array([-1, 0, 0.5, 4, 9, 10])
    assert_allclose(load(family(p=0.3)).logpdf(j[:, None]), stats.binom(9, 0.3).logpmf(j))


@pytest.mark.parametrize("target", ["numpy"])
def test_a_density_that_vanishes_at_an_end_is_zero_there(load):
    lognormal = "exp(-(log(x) - m)^2/2)/(x*sqrt(2*pi))"
    module, x = load(sg.Family(lognormal, "x", "m", sp.Interval(0, sp.oo))), np.array([0, 1e-200])
    assert_allclose(module.logpdf(x[:, None], [0]), stats.lognorm(1).logpdf(x))
