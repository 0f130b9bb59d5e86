import numpy as np
import pytest
from scipy.special import expit

import symgeom as sg

pytest.importorskip("sklearn")

from symgeom.estimators import QuasiLinearCox, QuasiLinearLogisticRegression

pd = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 3)) * [1, 100, 0.01] + [0, 500, 1], columns=list("abc"))
SCORE = (X.a + (X.b - 500) / 200).to_numpy()
Y, WEIGHTS = RNG.random(300) < expit(SCORE), RNG.integers(1, 4, 300)
TIMES = np.column_stack([np.ceil(5 * RNG.exponential(np.exp(-SCORE))), RNG.random(300) < 0.8])


@pytest.mark.parametrize("groups", [None, [[0, 1], [1, 2]]])
def test_logistic_errors_and_odds_ratios_are_statsmodels(groups):
    sm = pytest.importorskip("statsmodels.api")
    peer = sm.GLM(Y, sm.add_constant(X), sm.families.Binomial(), freq_weights=WEIGHTS).fit(
        tol=1e-13
    )
    model = QuasiLinearLogisticRegression(groups, tau=0, alpha=0).fit(X, Y, WEIGHTS)
    assert model.stderr_ == pytest.approx(peer.bse.to_numpy()[np.newaxis, 1:], 1e-6)
    table = np.array([line.split()[1:] for line in model.summary().splitlines()[5:9]], dtype=float)
    assert table[:, 1] == pytest.approx(peer.bse, 1e-3)
    assert table[:, 5:] == pytest.approx(np.exp(peer.conf_int().to_numpy()), 1e-3)


@pytest.mark.filterwarnings("ignore")
def test_cox_errors_are_lifelines():
    fitter = pytest.importorskip("lifelines").CoxPHFitter()
    peer = fitter.fit(X.assign(t=TIMES[:, 0], e=TIMES[:, 1], w=WEIGHTS), "t", "e", weights_col="w")
    model = QuasiLinearCox(tau=0, alpha=0).fit(X, TIMES, WEIGHTS)
    assert model.stderr_ == pytest.approx(peer.standard_errors_.to_numpy(), 1e-5)
    assert "hazard ratio" in model.summary()


@pytest.mark.parametrize("far", [1e7, 1e30])
def test_an_outlier_that_is_predicted_with_certainty_counts_for_nothing(far):
    first = [0, True]
    cases = [
        (QuasiLinearLogisticRegression(tau=0, alpha=0), np.r_[True, Y[1:]]),
        (QuasiLinearCox(tau=0, alpha=0), np.r_[[first], TIMES[1:]]),
    ]
    for model, y in cases:
        model.fit(X[1:], y[1:])
        expected = model.coef_, model.stderr_
        model.fit(X.assign(a=np.r_[far, X.a[1:]]), y)
        np.testing.assert_allclose((model.coef_, model.stderr_), expected, rtol=1e-6)


def test_an_outlier_against_the_trend_stays_where_it_is():
    far, y = X.assign(a=np.r_[1e9, X.a[1:]]), np.r_[False, Y[1:]]
    model = QuasiLinearLogisticRegression(tau=0, alpha=0).fit(far, y)
    A, p = np.c_[np.ones(300), far], model.predict_proba(far)[:, 1]
    roots = np.linalg.inv(np.linalg.qr(A * np.sqrt(p * (1 - p))[:, np.newaxis], mode="r"))
    assert np.abs((y - p) @ A @ roots).max() < 1e-6  # the score, in standard deviations
    assert model.stderr_[0] == pytest.approx(np.linalg.norm(roots, axis=1)[1:], rel=1e-4)


def test_a_penalty_is_a_normal_prior():
    model = QuasiLinearLogisticRegression([[0, 1, 2]], tau=0, alpha=30).fit(X, Y)
    Z, p = np.c_[np.ones(300), (X - X.mean()) / X.std(ddof=0)], model.predict_proba(X)[:, 1]
    posterior = np.linalg.inv((Z.T * p * (1 - p)) @ Z + np.diag([0, 30, 30, 30]))
    assert model.stderr_[0] == pytest.approx(np.sqrt(posterior.diagonal()[1:]) / X.std(ddof=0))
    assert "posterior" in model.summary()


def test_columns_without_an_error_are_told_apart():
    model = QuasiLinearLogisticRegression([["a", "b", "twin"]], tau=0, alpha=0)
    a, b, c, twin = model.fit(X.assign(twin=2 * X.b), Y).stderr_[0]
    assert (np.isfinite(a), b, np.isnan(c), twin) == (True, np.inf, True, np.inf)
    assert "not in the fit" in model.summary()


@pytest.mark.slow
def test_errors_of_a_curved_model_match_the_spread_of_its_estimates():
    rng = np.random.default_rng(1)
    Z = rng.normal(size=(1000, 2))
    p = expit(np.logaddexp(2 * Z[:, 0], -2 * Z[:, 1]) - 1)
    model = QuasiLinearLogisticRegression([[0], [1]], tau=1, alpha=0, n_init=1)
    fits = [(model.fit(Z, rng.random(1000) < p).coef_, model.stderr_) for _ in range(200)]
    coef, errors = np.swapaxes(fits, 0, 1)
    assert errors.mean(axis=0) == pytest.approx(coef.std(axis=0), 0.12)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (QuasiLinearLogisticRegression({"x": ["a"], 2: ["b"]}, np.inf), np.where(Y, "ill", "well")),
        (QuasiLinearCox(generator="softplus(t)", random_state=np.random.default_rng(0)), TIMES),
    ],
)
def test_a_saved_model_predicts_and_reports_as_before(model, y, tmp_path):
    with pytest.raises(sg.InputError, match="cannot be saved"):
        sg.save(model, tmp_path / "m.json")
    sg.save(model.fit(X, y), tmp_path / "m.json")
    copy = sg.load(tmp_path / "m.json")
    assert (type(copy), copy.groups, copy.summary()) == (type(model), model.groups, model.summary())
    assert copy.predict(X).tolist() == model.predict(X).tolist()
    if y is TIMES:
        assert (copy.predict_survival(X, [3]) == model.predict_survival(X, [3])).all()


@pytest.mark.parametrize("field", ["loglik_", "n_rows_"])
def test_a_damaged_figure_is_refused_when_the_file_is_opened(field, tmp_path):
    model = QuasiLinearLogisticRegression(tau=0).fit([[0], [1], [2], [3]], [0, 1, 0, 1])
    sg.save(model, path := tmp_path / "model.json")
    path.write_text(path.read_text().replace(f'"{field}": ', f'"{field}": null, "other": '))
    with pytest.raises(sg.InputError, match="damaged"):
        sg.load(path)


@pytest.mark.parametrize("groups", [1, [range(30), range(20, 45)]])
def test_errors_of_a_wide_table_are_those_of_the_whole_posterior(groups):
    wide = np.random.default_rng(2).normal(3, 2, size=(20, 45))
    model = QuasiLinearLogisticRegression(groups, tau=0, alpha=3).fit(wide, np.arange(20) % 2)
    blocks, p, unit = model.groups_, model.predict_proba(wide)[:, 1], wide.std(axis=0)
    prior = sum(np.isin(range(45), block) for block in blocks) / (3 * len(blocks))
    A = np.c_[np.ones(20), wide]
    posterior = np.linalg.inv((A.T * p * (1 - p)) @ A + np.diag(np.r_[0, unit**2 / prior]))
    errors = np.sqrt(posterior.diagonal())
    assert model.stderr_[0] == pytest.approx(errors[1:])
    assert float(model.summary().splitlines()[5].split()[2]) == pytest.approx(errors[0], 1e-3)


def test_the_powers_of_a_year_have_the_errors_of_the_centred_powers():
    year = np.random.default_rng(0).integers(1990, 2020, len(Y))[:, np.newaxis]
    model = QuasiLinearLogisticRegression(tau=0, alpha=0)
    raw, centred = (model.fit(t ** np.arange(1.0, 4), Y).stderr_[0] for t in (year, year - 2005))
    assert np.isfinite(raw).all()
    assert raw[-1] == pytest.approx(centred[-1], 1e-5)  # a shift leaves the cube's coefficient
