import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import integrate, stats

import symgeom as sg

pytest.importorskip("sklearn")

from symgeom.estimators import GradientDensity
from symgeom.estimators.densities.layers import ShearedTails, Tails

pytestmark = pytest.mark.filterwarnings("ignore:the other columns almost")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(arrays(float, (4, 2, 1), elements=st.floats(-1.5, 1.5)), st.floats(-40, 40))
def test_the_tails_invert_and_are_the_integral_of_their_slope(logs, x):
    tails = Tails(np.array([[-1.0], [2.0]]), *10**logs)
    y = tails.forward(np.array([[x]]))[0]
    assert tails.inverse(y).item() == pytest.approx(x, abs=1e-7)

    def slope(t):
        return np.exp(tails.forward(np.array([[t]]))[1].item())

    breaks = [-1, 2, *(tails.start + [[-1], [1]] * tails.length).ravel()]
    assert integrate.quad(slope, 0, x, points=breaks, limit=200)[0] == pytest.approx(y.item(), 1e-6)


def test_sheared_tails_keep_the_residual_and_report_their_jacobian():
    ones, h = np.ones((2, 2)), 1e-6
    shear = np.array([[1, 2], [0.4, 1]])
    layer = ShearedTails(np.array([[-1, -9], [1, 9]]), ones, 3 * ones, 2 * ones, 9 * ones, shear)
    x = np.array([[-1.5, -2.9], [4.0, 8.5]])  # the second row is moved by both columns
    y, log_jacobian = layer.forward(x)
    assert y[0, 0] < -2
    assert y[0] @ [-2, 1] == pytest.approx(0.1)
    assert layer.inverse(y) == pytest.approx(x)
    slopes = [(layer.forward(x + d)[0] - layer.forward(x - d)[0]) / (2 * h) for d in h * np.eye(2)]
    assert np.linalg.slogdet(np.stack(slopes, axis=1))[1] == pytest.approx(log_jacobian, abs=1e-6)


def tables():
    rng = np.random.default_rng(0)
    size = rng.lognormal(size=200)
    yield np.c_[np.arange(500) % 5 + 0.05 * rng.normal(size=500)]
    yield rng.lognormal(sigma=2, size=(200, 1))
    yield np.c_[size, size * (2 + 0.01 * rng.normal(size=200))]
    yield np.c_[-rng.uniform(size=40), rng.poisson(1.5, size=40)]


@pytest.mark.parametrize(
    "X", list(tables()), ids=["steps", "lognormal", "tight", "negative and counts"]
)
def test_draws_stay_near_the_data_and_far_scores_are_finite_and_fall(X):
    density, low, high = GradientDensity().fit(X), X.min(axis=0), X.max(axis=0)
    draws = density.sample(10_000, 0)
    ranges = (np.maximum(low - draws, draws - high) / (high - low)).max(axis=1)
    assert (ranges > 1).mean() < 0.005
    assert ranges.max() < 100
    assert (draws[:, 0] * X[0, 0] < 0).mean() < 0.001 or low[0] < 0 < high[0]
    assert (draws[:, low == 0].round() < 0).sum() < 10
    assert stats.kstest(density.transform(draws[:2000]).ravel(), "norm").pvalue > 0.001
    for step in (*np.diag(high - low), *np.diag(low - high)):
        scores = density.score_samples(X[0] + np.outer([3, 1e2, 1e4, 1e9], step))
        assert np.isfinite(scores).all()
        assert (np.diff(scores) < 0).all()


def test_the_mass_of_each_tail_is_the_normal_tail_of_the_transform():
    X = np.random.default_rng(0).lognormal(size=(30, 1))
    density = GradientDensity().fit(X)
    for x in (np.linspace(-0.1, X.min(), 40_001), np.geomspace(X.max(), 1e3, 40_001)):
        mass = np.diff(stats.norm.cdf(density.transform(x[[0, -1], None]).ravel())).item()
        assert np.trapezoid(np.exp(density.score_samples(x[:, None])), x) == pytest.approx(
            mass, 1e-4
        )


def test_a_cluster_of_three_rows_is_fitted():
    X = np.random.default_rng(0).normal(size=(200, 1))
    X[:3] += 60
    assert 0.005 < (GradientDensity().fit(X).sample(5000, 0) > 10).mean() < 0.04


@pytest.mark.parametrize(
    ("n", "wild"), [(200, 1e3), (200, -1e30), pytest.param(9000, 1e6, marks=pytest.mark.slow)]
)
def test_a_wild_value_does_not_hide_a_tight_relation(n, wild):
    train, test = np.random.default_rng(0).normal(size=(2, n, 2)) @ [[1, 1], [0, 1e-2]]
    train[5, 0] = wild
    density = GradientDensity().fit(train)
    assert density.outliers_.tolist() == [5]
    assert density.score(test) > -np.log(2 * np.pi * np.e * 1e-2) - 0.2


def test_a_value_past_the_range_of_the_maps_is_named():
    X = np.random.default_rng(0).normal(size=(50, 2))
    X[3, 1] = 1e300
    with pytest.raises(sg.InputError, match="row 3 of the column x1"):
        GradientDensity().fit(X)
