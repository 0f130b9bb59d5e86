import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.datasets import load_rossi
from lifelines.utils import concordance_index
from scipy.optimize import approx_fprime
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import estimator_checks_generator
from statsmodels.duration.hazard_regression import PHReg

import symgeom as sg
from symgeom.estimators import QuasiLinearCox
from symgeom.estimators.likelihoods import EfronLoss

ROSSI = load_rossi()
COLUMNS, OUTCOME = ROSSI.drop(columns=["week", "arrest"]), ROSSI[["week", "arrest"]]


def competing_causes(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    time = rng.exponential(1 / (np.exp(1.5 * X[:, 0]) + np.exp(-X[:, 2])))
    end = rng.exponential(2, n)
    return X, np.column_stack([np.minimum(time, end), time < end])


def test_tau_zero_is_cox_regression_under_heavy_ties():
    X, y = competing_causes(400)
    y[:, 0] = np.ceil(4 * y[:, 0])
    peer = PHReg(y[:, 0], X, y[:, 1], ties="efron").fit()
    model = QuasiLinearCox([[0, 1], [2, 3]], tau=0, alpha=0).fit(X, y)
    assert model.loglik_ == pytest.approx(peer.llf, abs=1e-6)
    np.testing.assert_allclose(model.predict(X), X @ peer.params, atol=1e-6)


def test_the_rossi_table_gives_the_published_fit():
    model = QuasiLinearCox(tau=0, alpha=0).fit(COLUMNS, OUTCOME)
    peer = PHReg(ROSSI.week, COLUMNS, ROSSI.arrest, ties="efron").fit()
    assert model.loglik_ == pytest.approx(-658.7477, abs=5e-5)
    np.testing.assert_allclose(model.coef_, peer.params, atol=1e-6)
    concordance = concordance_index(ROSSI.week, -model.predict(COLUMNS), ROSSI.arrest)
    assert model.score(COLUMNS, OUTCOME) == pytest.approx(concordance)


def test_survival_curves_match_lifelines_where_no_times_tie():
    X, y = competing_causes(200)
    table = pd.DataFrame(np.column_stack([X, y]), columns=[*"abcd", "time", "event"])
    times = np.sort(y[y[:, 1] == 1, 0])[[5, 60, 120]]
    peer = CoxPHFitter().fit(table, "time", "event").predict_survival_function(table[:5], times)
    ours = QuasiLinearCox(tau=0, alpha=0).fit(X, y).predict_survival(X[:5], times)
    np.testing.assert_allclose(ours, peer.T, atol=1e-5)


def test_competing_causes_are_recovered():
    X, y = competing_causes(4000)
    model = QuasiLinearCox([[0, 1], [2, 3]], random_state=0).fit(X, y)
    assert model.tau_ == 1
    np.testing.assert_allclose(model.block_coef_, [[1.5, 0, 0, 0], [0, 0, -1, 0]], atol=0.12)


@pytest.mark.parametrize("settings", [{"tau": 0, "alpha": 0}, {"tau": 1}])
def test_columns_far_from_the_origin_fit_as_centred_ones_do(settings):
    X, y = competing_causes(300)
    far = X + np.array([1e8, 1e8, -1e8, 0])
    model = QuasiLinearCox([[0, 1], [2, 3]], random_state=0, **settings)
    coef, curves = model.fit(X, y).coef_, model.predict_survival(X, [0.1, 1])
    np.testing.assert_allclose(model.fit(far, y).coef_, coef, atol=1e-6)
    np.testing.assert_allclose(model.predict_survival(far, [0.1, 1]), curves, atol=1e-6)


def test_tau_can_be_searched_or_cross_validated():
    X, y = competing_causes(600)
    model = QuasiLinearCox([[0, 1], [2, 3]], n_init=1, random_state=0, cv=3)
    assert GridSearchCV(model, {"tau": [0, 1]}, cv=3).fit(X, y).best_params_ == {"tau": 1}
    assert model.set_params(tau=[0, 1]).fit(X, y).tau_ == 1


@pytest.mark.parametrize("spread", [1, 2000])
def test_the_gradient_matches_differences_even_where_hazards_underflow(spread):
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.integers(6, size=30), rng.integers(2, size=30)]).astype(float)
    loss, f = EfronLoss(y, rng.uniform(0.5, 2, 30)), rng.normal(size=30) - spread * y[:, 0]
    np.testing.assert_allclose(loss(f)[1], approx_fprime(f, lambda g: loss(g)[0], 1e-5), atol=1e-4)


def test_an_outcome_with_the_event_first_gives_the_same_fit():
    model = QuasiLinearCox(tau=0)
    expected = model.fit(COLUMNS, OUTCOME).loglik_
    records = np.rec.fromarrays([ROSSI.arrest == 1, ROSSI.week], names="status,days")
    for y in (records, pd.DataFrame({"Event": ROSSI.arrest, "Time": ROSSI.week})):
        assert model.fit(COLUMNS, y).loglik_ == expected


def test_the_checks_of_scikit_learn_that_need_no_outcome_pass():
    wanted = ("get_params", "set_params", "cloneable", "no_attributes_set", "default_constructible")
    checks = estimator_checks_generator(QuasiLinearCox())
    chosen = [(model, check) for model, check in checks if any(w in repr(check) for w in wanted)]
    assert len(chosen) >= len(wanted)
    for model, check in chosen:
        check(model)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, 3], "two columns"),
        ([[1, 0], [2, 0], [3, 0]], "no event"),
        ([[1, 1], [0, 2], [1, 3]], "event in row 1"),
        ([[1, 1], [2, 1], [np.nan, 0]], "time in row 2"),
        ([[1, 1], [2, 1]], "inconsistent"),
    ],
)
def test_a_bad_outcome_is_refused_by_name(y, message):
    with pytest.raises(sg.InputError, match=message):
        QuasiLinearCox().fit([[0], [1], [2]], y)


@pytest.mark.filterwarnings("ignore::lifelines.exceptions.StatisticalWarning")
def test_weights_match_lifelines_under_ties():
    w = np.arange(len(ROSSI)) % 3 + 1
    peer = CoxPHFitter().fit(ROSSI.assign(w=w), "week", "arrest", weights_col="w")
    model = QuasiLinearCox(2, tau=0, alpha=0).fit(COLUMNS, OUTCOME, sample_weight=w)
    assert model.loglik_ == pytest.approx(peer.log_likelihood_)
    np.testing.assert_allclose(model.coef_, peer.params_, atol=1e-5)


def test_censored_rows_of_weight_two_give_the_curves_of_repeated_rows():
    X, y = competing_causes(100)
    w = 2 - y[:, 1].astype(int)
    weighted = QuasiLinearCox(tau=0).fit(X, y, w).predict_survival(X, [0.1, 1])
    repeated = QuasiLinearCox(tau=0).fit(X.repeat(w, axis=0), y.repeat(w, axis=0))
    np.testing.assert_allclose(weighted, repeated.predict_survival(X, [0.1, 1]), atol=1e-7)
