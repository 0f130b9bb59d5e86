import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg
from symgeom import plots
from symgeom.estimators import QuasiLinearLogisticRegression


@pytest.fixture(scope="module")
def student():
    return sg.LocationModel("(1 + x^2/5)^-3")


def test_a_scoring_path_runs_from_the_start_to_the_estimate(ax):
    x = np.array([1.0, 2.0, 6.0])
    fit = sg.GradientModel("a*x^2/2 + b*x", "x", ["a", "b"]).fit(x, start=[2, 1])
    path = plots.scoring_paths({"_mine": fit}, ["b", "a"], ax=ax).lines[0].get_xydata()
    np.testing.assert_allclose(path[[0, -1]], [[1, 2], [-x.mean() / x.std(), 1 / x.std()]], 1e-6)
    assert ax.get_legend().get_texts()[0].get_text().strip() == "_mine"


def test_the_contours_behind_a_path_are_those_of_the_likelihood(ax):
    z = np.array([-1.0, 0.5, 2.0, 1.0])
    y = np.array([-0.3, 1.5, 1.2, 0.1])
    fit = sg.GradientModel("a*y^2/2 - b*z*y", "y", "a b", covariates="z").fit(y, given=z)
    plots.scoring_paths(fit, data=y, given=z, ax=ax)
    a, b = ax.collections[1].get_paths()[0].vertices.T
    loglik = stats.norm(np.outer(z, b / a), 1 / a).logpdf(y[:, np.newaxis]).sum(axis=0)
    np.testing.assert_allclose(fit.loglik - loglik, 1, rtol=0.1)
    assert "not certified" in ax.get_legend_handles_labels()[1]
    with pytest.raises(sg.InputError, match="that were fitted"):
        plots.scoring_paths(fit, data=2 * y, given=z, ax=ax)


def test_a_path_that_diverges_gets_a_log_scale_and_no_star(student, ax):
    plots.scoring_paths(student.iterate("g", 100.0), ax=ax)
    assert (ax.get_yscale(), len(ax.lines)) == ("symlog", 1)


def test_the_step_meets_its_series_far_out(student, ax):
    u = np.array([-5.0, 0.0, 50.0, 100.0])
    step, series, landing = plots.step_and_series(student, "m", u, ax=ax).lines
    np.testing.assert_allclose(series.get_ydata(), -u[2:] / 6 - 5 / (18 * u[2:]))
    np.testing.assert_allclose(step.get_ydata()[2:], series.get_ydata(), rtol=1e-4)
    np.testing.assert_allclose(landing.get_ydata(), -u)
    assert -20 < ax.get_ylim()[0] < step.get_ydata().min()


def test_a_geodesic_of_normals_is_half_an_ellipse(ax):
    normal = sg.Family("normpdf((x - mu)/sigma)/sigma", "x", ["mu", "sigma"], sp.Reals)
    mu, sigma = plots.geodesic(normal, [-2, 1], [2, 1], ax=ax).lines[0].get_data()
    np.testing.assert_allclose(mu**2 / 2 + sigma**2, 3, rtol=1e-6)


def test_in_the_simplex_only_the_mixture_is_straight(ax):
    plots.generalized_geodesics([0.8, 0.1, 0.1], [0.1, 0.1, 0.8], ax=ax)
    paths = [line.get_xydata() for line in ax.lines]
    assert [np.linalg.matrix_rank(path - path[0], 1e-9) for path in paths] == [1, 2]


def test_between_vectors_the_point_at_one_time_is_drawn(ax):
    plots.generalized_geodesics([0.5, 0.5], [0.1, 0.9], "log(t)", ax=ax)
    np.testing.assert_allclose(ax.lines[2].get_ydata(), [0.25, 0.75])


def test_densities_are_drawn_where_their_mass_is(ax):
    plots.generalized_geodesics("normpdf(z - 20)", "normpdf(z - 24)", "log(t)", t=0.25, ax=ax)
    z, middle = ax.lines[2].get_data()
    np.testing.assert_allclose(middle, stats.norm(21).pdf(z), rtol=1e-6)
    assert [z[0], z[-1]] == pytest.approx([16.7, 27.3], abs=0.1)


@pytest.fixture(scope="module")
def classified():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    X = pd.DataFrame(rows, columns=["$a^$", "b", "c"])
    y = np.where(rows[:, [0, 2]].max(axis=1) > 0.5, "$ill^$", "_well")
    return QuasiLinearLogisticRegression([[0], [1, 2]], tau=1, n_init=1).fit(X, y), X, y


def test_on_the_decision_boundary_the_probability_is_one_half(classified, ax):
    model, X, y = classified
    plots.decision_boundary(model, X, y, ["c", "$a^$"], ax=ax).figure.draw_without_rendering()
    c, a = ax.collections[1].get_paths()[0].vertices.T
    on_it = pd.DataFrame({"$a^$": a, "b": X["b"].median(), "c": c})
    np.testing.assert_allclose(model.predict_proba(on_it), 0.5, atol=1e-3)
    assert len(ax.get_legend().get_texts()) == 4


def test_the_wrong_object_is_named(classified, student, ax):
    model, X, y = classified
    for draw, arguments, cause in [
        (plots.decision_boundary, (QuasiLinearLogisticRegression(), X), "Fit one first"),
        (plots.decision_boundary, (model, X, y == "_well"), "y must hold one of"),
        (plots.scoring_paths, ([],), "at least one fit"),
        (plots.scoring_paths, (student,), "not a LocationModel"),
        (plots.step_and_series, (sg.LocationModel("exp(-a*x^2)"),), "a value for a"),
        (plots.geodesic, (student, 0, 1), "needs a Family"),
    ]:
        with pytest.raises(sg.InputError, match=cause):
            draw(*arguments, ax=ax)
