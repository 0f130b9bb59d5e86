import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import symgeom as sg
from symgeom.estimators import QuasiLinearLogisticRegression
from symgeom.estimators.design import Design
from symgeom.estimators.likelihoods import BernoulliLoss
from symgeom.estimators.predictor import Penalty, Problem

Model = partial(QuasiLinearLogisticRegression, random_state=0)
PAIRS = [[0, 1], [2, 3]]


def mixture(n, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 4)), rng.integers(2, size=n)
    X[np.arange(n), 2 * rng.integers(2, size=n)] += 2 * y
    return X, y


X, y = mixture(2000, 0)
X_test, y_test = mixture(50_000, 1)


def held_out_auc(model):
    return roc_auc_score(y_test, model.decision_function(X_test))


@pytest.mark.parametrize(
    "groups", [2, [[0, 1], [2, 4, 5], [3, 6, 7, 8, 9]], [range(7), range(3, 10)]]
)
def test_tau_zero_is_logistic_regression_on_collinear_columns(groups):
    table, labels = load_breast_cancer(return_X_y=True)
    table = table[:, :10]
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(
        scale(table), labels
    )
    ours = Model(groups, tau=0, alpha=0).fit(table, labels)
    np.testing.assert_allclose(
        ours.predict_proba(table), peer.predict_proba(scale(table)), atol=1e-6
    )


def test_at_tau_zero_the_l2_penalty_is_ridge_with_c_of_one_over_alpha_k():
    peer = LogisticRegression(C=1 / 60, solver="newton-cholesky", tol=1e-13).fit(scale(X), y)
    ours = Model(PAIRS, tau=0, alpha=30).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(scale(X)), atol=1e-7)


@pytest.mark.parametrize("groups", [1, PAIRS, [[0, 1, 2], [1, 2, 3]]])
def test_at_tau_zero_the_coefficients_are_scikit_learns(groups):
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-13).fit(X + 3, y)
    ours = Model(groups, tau=0, alpha=0).fit(X + 3, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-7, strict=True)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-6, strict=True)


@pytest.mark.parametrize("settings", [{"tau": 1}, {"generator": "t + exp(t)"}])
def test_a_coefficient_is_the_mean_slope_of_the_log_odds(settings):
    w = 1 + np.arange(300) % 3
    model = Model(PAIRS, n_init=1, **settings).fit(X[:300], y[:300], w)
    f = model.decision_function
    slopes = [(f(X[:300] + h) - f(X[:300] - h)) / 2e-5 for h in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(model.coef_[0], np.average(slopes, 1, w), atol=1e-7)


@pytest.mark.parametrize("settings", [{"tau": 0, "alpha": 0}, {"tau": 1}])
def test_columns_far_from_the_origin_fit_as_centred_ones_do(settings):
    far = X * [60, 1, 1, 1] + [1.7e9, 1e8, -1e8, 0]
    first, second = (Model(PAIRS, **settings).fit(rows, y) for rows in (X, far))
    np.testing.assert_allclose(second.coef_ * [60, 1, 1, 1], first.coef_, atol=1e-6)
    np.testing.assert_allclose(second.predict_proba(far), first.predict_proba(X), atol=1e-6)


def test_the_l1_fit_meets_the_lasso_conditions():
    model = Model(PAIRS, tau=0, alpha=40, penalty="l1").fit(X, y)
    score, coef = (y - model.predict_proba(X)[:, 1]) @ scale(X), model.coef_[0]
    assert list(coef != 0) == [True, False, True, False]
    np.testing.assert_allclose(score[[0, 2]], 40, rtol=1e-6)
    assert (np.abs(score[[1, 3]]) < 40).all()


@pytest.mark.parametrize(
    "settings", [{"groups": PAIRS, "tau": 1}, {}, {"groups": PAIRS, "tau": np.inf}]
)
def test_the_mixture_is_classified_as_well_as_by_bayes(settings):
    bayes = roc_auc_score(y_test, np.logaddexp(2 * X_test[:, 0], 2 * X_test[:, 2]))
    assert bayes == pytest.approx(0.883, abs=0.004)
    assert held_out_auc(Model(**settings).fit(X, y)) > bayes - 0.005
    assert held_out_auc(LogisticRegression().fit(X, y)) == pytest.approx(0.841, abs=0.005)


def test_it_loses_nothing_on_the_breast_cancer_table():
    table, labels = load_breast_cancer(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    ours, peer = (
        cross_val_score(model, table, labels, cv=folds, scoring="roc_auc").mean()
        for model in (Model(n_init=1), make_pipeline(StandardScaler(), LogisticRegression()))
    )
    assert ours > peer - 0.005


def test_swapping_the_classes_only_turns_tau_round():
    first, second = Model().fit(X, y), Model().fit(X, 1 - y)
    assert (first.tau_, second.tau_) == (1, -1)
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X)[:, ::-1], atol=1e-6)


def test_found_blocks_do_not_depend_on_the_units_or_signs_of_columns():
    rng = np.random.default_rng(2)
    markers = X[:, [0, 2, 0, 2, 0]] + rng.normal(size=(len(X), 5))
    for units in (1, [1e6, -1, -1e-6, 3, 1]):
        assert Model(2, tau=1).fit(markers * units, y).groups_ == [[0, 2, 4], [1, 3]]


def test_shares_are_the_posterior_of_the_kind_of_case():
    shares = Model(PAIRS, tau=1).fit(X, y).block_shares(X)
    assert np.abs(shares - softmax(2 * X[:, [0, 2]], axis=1)).mean() < 0.03


def test_the_product_penalty_gives_each_signal_to_one_block():
    dense = Model([range(4)] * 2, tau=1).fit(X, y)
    sparse = Model([range(4)] * 2, tau=1, penalty="product").fit(X, y)
    learned = Model(2, tau=1, penalty="product").fit(X, y)
    assert dense.block_coef_.all()
    for model in (sparse, learned):
        assert sorted((model.block_coef_[:, [0, 2]] != 0).tolist()) == [
            [False, True],
            [True, False],
        ]


def test_cross_validation_prefers_the_true_shape():
    model = Model(PAIRS, tau=[-1, 0, 1], cv=3, n_init=1).fit(X, y)
    assert model.tau_ == 1
    assert (np.diff(model.cv_results_["loglik"]) > 0).all()


def test_another_generator_replaces_the_exponential():
    same = Model(PAIRS, generator="3 - exp(t)").fit(X, y)
    assert same.loglik_ == pytest.approx(Model(PAIRS, tau=1).fit(X, y).loglik_)
    assert held_out_auc(Model(PAIRS, generator="softplus(t)").fit(X, y)) > 0.87


@pytest.mark.parametrize("generator", ["exp(-2*t)", "t + sin(t)/2"])
@pytest.mark.parametrize("penalty", [Penalty(l2=3, level=2), Penalty(l1=3, product=5)])
def test_the_derived_gradient_matches_differences(generator, penalty):
    w = np.linspace(0.5, 3, 50)
    problem = Problem(Design(X[:50], w), [[0, 1, 2], [1, 3]], BernoulliLoss(y[:50], w), penalty)
    objective = partial(problem.objective, sg.Generator(generator))
    theta = np.random.default_rng(0).uniform(0.1, 1, len(problem.zero))
    differences = approx_fprime(theta, lambda at: objective(at)[0])
    np.testing.assert_allclose(objective(theta)[1], differences, atol=1e-6)


def test_tables_names_pipelines_and_searches():
    table, labels = pd.DataFrame(X, columns=["a", "b", "c", "d e"]), np.array(["no", "yes"])[y]
    model = Model({"left": ["a", "b"], "right": ["c", "d e"]}, n_init=1)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    grid = {"quasilinearlogisticregression__tau": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc").fit(table, labels)
    best = pickle.loads(pickle.dumps(search.best_estimator_))[-1]
    assert (best.tau_, best.block_names_, best.groups_) == (1, ["left", "right"], PAIRS)
    kernel = sg.compile(best.expression(), list(table.columns))
    np.testing.assert_allclose(kernel(X), best.decision_function(table), atol=1e-12)


@pytest.mark.slow
def test_scikit_learn_accepts_the_defaults():
    check_estimator(QuasiLinearLogisticRegression(), on_skip=None)


def test_scikit_learn_accepts_it():
    check_estimator(QuasiLinearLogisticRegression(tau=1.0, n_init=1), on_skip=None)


def test_a_fit_that_runs_out_of_steps_says_so():
    with pytest.raises(sg.ConvergenceError, match="max_iter"):
        Model(PAIRS, tau=1, max_iter=1).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [[0], []]}, "block 1 is empty"),
        ({"groups": 5}, "empty block"),
        ({"groups": [[0], [4]]}, "holds 4"),
        ({"groups": [["age"]]}, "'age'"),
        ({"groups": [0, 0, 1, 1]}, "not a list of columns"),
        ({"groups": PAIRS, "penalty": "product"}, "share none"),
        ({"generator": "log(t)"}, "whole line"),
        ({"generator": "t^2"}, "not monotone"),
        ({"alpha": -1}, "alpha"),
        ({"tau": np.nan}, "tau"),
        ({"tau": "best"}, "tau"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises(sg.InputError, match=message):
        Model(**settings).fit(X, y)


def test_bad_data_are_refused_by_name():
    with pytest.raises(sg.InputError, match="single class"):
        Model().fit(X, 0 * y)
    with pytest.raises(sg.InputError, match="NaN"):
        Model().fit(X * np.nan, y)


def test_without_scikit_learn_the_import_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import symgeom.estimators"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "symgeom[learn]" in result.stderr


@pytest.mark.parametrize("settings", [{}, {"penalty": "l1", "tau": 1}, {"tau": [0, 1], "cv": 2}])
def test_a_weight_counts_as_so_many_rows(settings):
    w = np.arange(600) % 4
    weighted = Model(n_init=1, **settings).fit(X[:600], y[:600], sample_weight=w)
    repeated = Model(n_init=1, **settings).fit(X[:600].repeat(w, axis=0), y[:600].repeat(w))
    assert weighted.loglik_ == pytest.approx(repeated.loglik_)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-5)


def test_a_column_that_varies_by_rounding_alone_is_constant():
    table = np.column_stack([X, np.where(y, 0.3, 0.1 + 0.2)])
    assert Model(1, tau=0).fit(table, y).coef_[0, 4] == 0


def test_blocks_may_be_masks_and_the_seed_a_numpy_generator():
    mask = np.arange(4) < 2
    model = Model([mask, ~mask], tau=1, random_state=np.random.default_rng(0))
    assert model.fit(X, y).groups_ == PAIRS


def test_a_bounded_generator_predicts_far_from_the_data():
    model = Model(PAIRS, generator="tanh(t)", n_init=1).fit(X[:300], y[:300])
    scores = model.block_scores(100 * X[:20])
    f = model.decision_function(100 * X[:20])
    assert ((scores.min(axis=1) <= f) & (f <= scores.max(axis=1))).all()
