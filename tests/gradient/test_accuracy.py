"""Numbers that doubles alone would get wrong. The values are from many-digit arithmetic."""

import numpy as np
import pytest

import symgeom as sg

STEEP = "(x^2 + y^2)/2 + c*exp(x + y)"


def test_a_score_where_the_hessian_is_singular_in_doubles():
    dist, exported = sg.GradientModel(STEEP, "x y", "c")(c=1), {}
    exec(sg.export(dist, "numpy"), exported)
    for score in exported["score"]([20, 20]), dist.score([[20, 20]]):
        assert score.item() == pytest.approx(-1.1081244768787e35, rel=1e-12)
    for logpdf in exported["logpdf"], dist.logpdf:
        assert logpdf([20, 20]) == pytest.approx(-((20 + np.exp(40)) ** 2), rel=1e-13)


def test_a_mean_reaches_as_far_as_its_integrand_matters():
    dist = sg.GradientModel("x^2/2 + c*exp(3*x)", "x", "c")(c=1e-9)
    assert dist.metric("e").item() == pytest.approx(2267304796.7, rel=1e-7)


@pytest.mark.parametrize("rate", [4, 9])
def test_a_mean_that_lies_far_in_the_tail(rate):
    model = sg.GradientModel(f"x^2/2 + c*exp({rate}*x)", "x", "c")
    expected = (rate**2 + rate**4) * np.exp(2.0 * rate**2)  # E[g_c² + G_c²] at c = 0
    assert model(c=0).metric("g").item() == pytest.approx(expected, rel=1e-7)


def test_curvature_where_the_tangents_commute():
    model = sg.GradientModel("(x^2 + y^2)/2 + c*softplus(x + 2*y + b)", "x y", "c b")
    along = sg.GradientModel("x^2/2 + c*softplus(sqrt(5)*x + b)", "x", "c b")
    found, expected = (one(c=2, b=0.3).curvature() for one in (model, along))
    assert abs(expected[0, 1, 1, 0]) > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-7)
