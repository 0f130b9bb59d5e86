"""Exported models with a support, covariates or a bounded reference."""

import numpy as np
import pytest
from scipy import stats

import symgeom as sg

REGRESSION = sg.GradientModel(
    "s*(x*log(x) - x) - b*z*x", "x", "s b", support=(0, None), covariates="z"
)


def test_covariates_follow_each_point_and_the_support_is_kept(load):
    module, points = load(REGRESSION), np.array([[0.5, 1], [3, -2], [1e-9, 0]])
    (x, z), u = points.T, [2.0, 3.0]
    law = stats.lognorm(0.5, scale=np.exp(1.5 * z))
    assert np.asarray(module.logpdf(points, u)) == pytest.approx(law.logpdf(x))
    assert np.asarray(module.score(points, u))[:, 1] == pytest.approx((2 * np.log(x) - 3 * z) * z)
    assert np.asarray(module.logpdf([[0, 1], [-1, 1]], u)).tolist() == [-np.inf] * 2
    assert np.isnan(np.asarray(module.to_normal([[-1, 1]], u))).all()


def test_the_inverse_keeps_its_digits_near_an_end(load):
    y = np.array([[-300.0, 1], [0, -2], [40, 0]])
    x = load(REGRESSION).from_normal(y, [2.0, 3.0])[:, 0]
    assert x == pytest.approx(np.exp((y[:, 0] + 3 * y[:, 1]) / 2), rel=1e-12, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["c", "numpy"])
def test_a_uniform_reference_has_a_score_and_an_inverse(load):
    psi, uniform = "(x^2 + y^2)/2 - t*cos(pi*x)*cos(pi*y)/pi^2", sg.Reference("1", "y", (0, 1))
    dist = sg.GradientModel(psi, "x y", "t", reference=uniform, support=(0, 1))(t=0.5)
    module, x = load(dist), np.array([[0.2, 0.7], [1e-100, 0.9]])
    assert module.score(x).mean(axis=0) == pytest.approx(dist.score(x))
    assert module.from_reference(dist.to_reference(x)) == pytest.approx(x, rel=1e-12, abs=0)
    with pytest.raises(RuntimeError):
        module.from_reference([[0.5, 1.5]])
