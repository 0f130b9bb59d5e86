"""Conditional densities, against least squares and the normal's own formulas."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg

LINEAR = sg.GradientModel("s*y^2/2 - (a + b*z)*y", "y", "s a b", covariates="z")
SPREADING = sg.GradientModel("exp(-c - d*z)*(y - a - b*z)^2/2", "y", "a b c d", covariates="z")
TWO = sg.GradientModel("(y - u - 2*v)^2/2", "y", covariates="u v")()


@pytest.fixture(scope="module")
def engel():
    """Engel's food expenditure and income of 235 households, from statsmodels."""
    data = pytest.importorskip("statsmodels.datasets.engel").load_pandas().data
    return data["foodexp"].to_numpy(), data["income"].to_numpy()


def test_every_method_takes_one_row_or_one_for_each_point():
    dist, y, z = LINEAR(s=2, a=1, b=3), np.array([1.0, 2, 4]), np.array([0.0, 1, 2])
    for given, law in (z, stats.norm((1 + 3 * z) / 2, 0.5)), (1, stats.norm(2, 0.5)):
        assert dist.logpdf(y, given=given) == pytest.approx(law.logpdf(y))
        assert dist.cdf(y, given=given) == pytest.approx(law.cdf(y))
        assert dist.ppf(0.1, given=given) == pytest.approx(law.ppf(0.1))
        assert dist.from_normal(dist.to_normal(y, given=given), given=given) == pytest.approx(y)
        assert dist.mean(given=given)[..., 0] == pytest.approx(law.mean())
        assert dist.cov(given=given)[..., 0, 0] == pytest.approx(law.var())
        assert dist.entropy(given=given) == pytest.approx(law.entropy())
        noise = np.random.default_rng(0).normal(size=3)
        assert dist.sample(3, 0, given=given)[:, 0] == pytest.approx(law.mean() + noise / 2)


def test_the_metrics_are_the_mean_information_over_the_rows():
    values, z = [1, 2, 0.3, 0.5], [0, 1, -2]
    information = SPREADING.fisher().subs(dict(zip(SPREADING.params, values, strict=True)))
    expected = np.mean([sp.lambdify(SPREADING.covariates, information)(v) for v in z], axis=0)
    assert expected[1, 1] == pytest.approx(np.mean(np.square(z) * np.exp(-0.6 - np.array(z))))
    for kind in "emg":
        assert SPREADING(values).metric(kind, given=z) == pytest.approx(expected, abs=1e-7)


def test_the_score_of_rows_is_the_slope_of_their_likelihood():
    u, y, z = np.array([1, 2, 0.3, 0.5]), [0.5, 3, -1], [0, 1, -2]
    sides = [
        [SPREADING(u + s * h).logpdf(y, given=z).mean() for s in (1e-6, -1e-6)] for h in np.eye(4)
    ]
    slopes = np.subtract(*np.transpose(sides)) / 2e-6
    assert SPREADING(u).score(y, given=z) == pytest.approx(slopes, rel=1e-6)


def test_covariates_are_matched_by_name():
    frame = pytest.importorskip("pandas").DataFrame({"v": [1.0, 2], "y": [3.0, 4], "u": [0.0, 1]})
    expected = stats.norm([2, 5]).logpdf([3, 4])
    for given in frame, {"v": [1, 2], "u": [0, 1]}, [[0, 1], [1, 2]], None:
        assert TWO.logpdf(frame, given=given) == pytest.approx(expected)
    assert TWO.logpdf(3, given=frame.iloc[0]) == pytest.approx(expected[0])
    with pytest.raises(sg.InputError, match="lacks the covariate u"):
        TWO.logpdf([3, 4], given=frame[["y", "v"]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: TWO.logpdf(0), "conditional on u, v"),
        (lambda: LINEAR.fit([1, 2, 4, 3]), "conditional on z"),
        (lambda: TWO.logpdf(0, given={"u": 1}), "lacks the covariate v"),
        (lambda: TWO.logpdf(0, given=[1, 2, 3]), "one column for each of u, v"),
        (lambda: TWO.logpdf([[0, 1]], given=[1, 2]), "one variable, y"),
        (lambda: TWO.logpdf([0, 1, 2], given=[[1, 2], [3, 4]]), "one row, or one for each"),
        (lambda: TWO.sample(3, given=[[1, 2], [3, 4]]), "has 2 rows"),
        (lambda: TWO.mean(given=[1, np.nan]), r"\(v\) is nan"),
        (lambda: sg.GradientModel("x^2", "x")().pdf(0, given=1), "has none"),
        (lambda: sg.GradientModel("x^2", "x", covariates="x"), "x is declared twice"),
        (lambda: sg.GradientModel("x^2", "x", reference=TWO), "reference is conditional"),
    ],
)
def test_wrong_covariates_are_refused_by_name(call, cause):
    with pytest.raises(sg.InputError, match=cause):
        call()


def test_a_declared_sign_is_used_and_enforced():
    dist = sg.GradientModel("y^2/(2*z)", "y", covariates=sp.Symbol("z", positive=True))()
    assert dist.logpdf(1, given=3) == pytest.approx(stats.norm(0, 3).logpdf(1))
    with pytest.raises(sg.InputError, match="z is declared positive"):
        dist.logpdf(1, given=[3, -3])


@pytest.mark.parametrize("method", "gme")
def test_the_linear_model_is_least_squares(engel, method):
    y, z = engel
    line, fit = stats.linregress(z, y), LINEAR.fit(y, method, given=z)
    residuals = y - line.intercept - line.slope * z
    assert fit.loglik == pytest.approx(stats.norm(0, residuals.std()).logpdf(residuals).sum())
    assert fit.params["b"] / fit.params["s"] == pytest.approx(line.slope, rel=1e-5)


def test_standard_errors_are_those_of_least_squares(engel):
    y, z = engel
    fit = sg.GradientModel("(y - a - b*z)^2/(2*s)", "y", "a b s", covariates="z").fit(y, given=z)
    assert fit.stderr["b"] == pytest.approx(stats.linregress(z, y).stderr * np.sqrt(233 / 235))


@pytest.mark.slow
def test_a_growing_spread_wins_on_held_out_households_and_covers(engel):
    (y, z), gains, covered = engel, [], []
    for test in np.array_split(np.random.default_rng(0).permutation(len(y)), 5):
        train = np.setdiff1d(np.arange(len(y)), test)
        wide, plain = (m.fit(y[train], given=z[train]).distribution for m in (SPREADING, LINEAR))
        gains += list(wide.logpdf(y[test], given=z[test]) - plain.logpdf(y[test], given=z[test]))
        low, high = wide.ppf([[0.05], [0.95]], given=z[test])
        covered += list((low < y[test]) & (y[test] < high))
    assert np.mean(gains) > 0.2
    assert 0.86 < np.mean(covered) < 0.94


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_a_curved_fit_does_not_depend_on_units(engel, scale, shift):
    y, z = engel
    fit = SPREADING.fit(scale * y + shift, given=z / scale + shift)
    assert fit.loglik + len(y) * np.log(scale) == pytest.approx(SPREADING.fit(y, given=z).loglik)


@pytest.mark.slow
def test_dask_rows_give_the_same_fit(engel):
    y, z = (
        pytest.importorskip("dask.array").from_array(c, n)
        for c, n in zip(engel, (50, 70), strict=True)
    )
    assert LINEAR.fit(y, given=z).loglik == pytest.approx(
        LINEAR.fit(engel[0], given=engel[1]).loglik
    )
