"""What is particular to JavaScript: the functions that it lacks, and its place in a page."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symgeom as sg

pytestmark = pytest.mark.parametrize("target", ["js"])
POSITIVE = np.r_[1e-200, 1e-9, np.geomspace(0.01, 26, 60), 0.5, 1 + 1e-9, 2 - 1e-9, 15]
SIGNED = np.r_[POSITIVE, -np.geomspace(0.011, 26.2, 40)]
SUPPLIED = {
    "erf(t)": (mpmath.erf, SIGNED, 1e-15),
    "erfc(t)": (mpmath.erfc, SIGNED, 2e-15),
    "gamma(t)": (mpmath.gamma, np.r_[SIGNED, 170.5, -150.3], 5e-15),
    "loggamma(t)": (mpmath.loggamma, np.r_[POSITIVE, 1e5, 1e300], 1e-14),
    "polygamma(1, t)": (lambda t: mpmath.psi(1, t), SIGNED[1:], 1e-14),
    "polygamma(2, t)": (lambda t: mpmath.psi(2, t), POSITIVE[1:], 1e-14),
    "besseli(0, t)": (lambda t: mpmath.besseli(0, t), np.r_[SIGNED, 600], 2e-14),
    "besseli(3, t)": (lambda t: mpmath.besseli(3, t), np.r_[SIGNED[1:], 30, 600], 2e-14),
    "besseli(-3/2, t)": (lambda t: mpmath.besseli(-1.5, t), POSITIVE[1:], 1e-13),
    "besselk(0, t)": (lambda t: mpmath.besselk(0, t), np.r_[POSITIVE[::4], 600], 2e-14),
    "besselk(7/2, t)": (lambda t: mpmath.besselk(3.5, t), POSITIVE[1::4], 2e-14),
}


@pytest.mark.parametrize("formula", SUPPLIED)
def test_supplied_functions_match_mpmath(load, formula):
    function, points, tolerance = SUPPLIED[formula]
    found = load(formula, variables="t").kernel(points[:, None])
    with mpmath.workdps(30):
        assert_allclose(found, [float(function(t)) for t in points], rtol=tolerance)


def test_gamma_keeps_its_sign_where_it_underflows(load):
    found = load("1/gamma(t)", variables="t").kernel([[-1000.5], [-1001.5]])
    assert found.tolist() == [-np.inf, np.inf]


def test_a_point_of_the_wrong_width_is_refused(load):
    with pytest.raises(RuntimeError, match="The point must be an array of 3 numbers"):
        load(sg.models.arctan()).logpdf([[0, 0]], [0.1])


def test_no_name_ends_a_script(target):
    t = sp.Symbol("</script><!--\u2028")
    text = sg.export(t**2, target, variables=[t])
    assert text.isascii()
    assert "</" not in text
    assert "<!" not in text
    with pytest.raises(sg.InputError, match="taken in JavaScript"):
        sg.export(t**2, target, variables=[t], name="Math")
