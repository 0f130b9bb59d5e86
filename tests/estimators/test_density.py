import pickle

import numpy as np
import pytest
from scipy import stats

import symgeom as sg

pytest.importorskip("sklearn")

from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from symgeom.estimators import GradientDensity
from symgeom.estimators.densities.report import (
    DeterminedColumnsWarning,
    held_out_folds,
    held_out_gains,
)
from symgeom.estimators.densities.table import dependent_columns


def banana(n, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, n))
    return np.column_stack([10 + 2 * a, 50 + 3 * (a**2 / 2 + b / 2)])


TRAIN, TEST = banana(250, 0), banana(2000, 1)


@pytest.fixture(scope="module")
def density():
    return GradientDensity().fit(TRAIN)


def normal_score(train, test):
    return (
        stats.multivariate_normal(train.mean(axis=0), np.cov(train.T, ddof=0)).logpdf(test).mean()
    )


def test_the_density_integrates_to_one(density):
    t = np.linspace(-5, 5, 301)
    grid = np.stack(np.meshgrid(10 + 2 * np.sinh(t), 51 + 2 * np.sinh(t)), axis=-1)
    weights = np.outer(*[2 * np.cosh(t) * (t[1] - t[0])] * 2).ravel()
    assert np.exp(density.score_samples(grid.reshape(-1, 2))) @ weights == pytest.approx(
        1, abs=1e-4
    )


def test_the_likelihood_is_the_jacobian_of_the_transform(density):
    x, h = TEST[:10], 1e-6
    slopes = [
        (density.transform(x + d) - density.transform(x - d)) / (2 * h) for d in h * np.eye(2)
    ]
    expected = stats.norm.logpdf(density.transform(x)).sum(axis=1)
    expected += np.linalg.slogdet(np.stack(slopes, axis=1))[1]
    assert density.score_samples(x) == pytest.approx(expected, abs=1e-6)


def test_most_of_the_gain_of_the_true_density_is_found(density):
    truth = -np.log(2 * np.pi * np.e * 2 * 1.5)
    base = normal_score(TRAIN, TEST)
    assert density.score(TEST) - base > 0.7 * (truth - base)


@pytest.mark.parametrize("unit", [[1000, 1e120], [-2.54, 1e-120]])
def test_a_change_of_unit_shifts_the_likelihood_by_its_jacobian(density, unit):
    changed = GradientDensity().fit(TRAIN * unit).score_samples(TEST * unit)
    expected = density.score_samples(TEST) - np.log(np.abs(unit)).sum()
    assert changed == pytest.approx(expected, abs=1e-7)


def test_a_change_of_origin_changes_nothing_within_the_range_of_the_data(density):
    rows = TEST[(TEST.clip(TRAIN.min(axis=0), TRAIN.max(axis=0)) == TEST).all(axis=1)]
    changed = GradientDensity().fit(TRAIN + 32).score_samples(rows + 32)  # the tails stop at 0
    assert changed == pytest.approx(density.score_samples(rows), abs=1e-7)


def test_a_value_a_hundred_times_too_large_is_named_and_costs_little(density):
    spoilt = TRAIN.copy()
    spoilt[7, 1] *= 100
    fitted = GradientDensity().fit(spoilt)
    assert (fitted.outliers_.tolist(), density.outliers_.tolist()) == ([7], [])
    assert density.score(TEST) - fitted.score(TEST) < 0.05


def test_a_heavy_tail_is_fitted_and_not_cut_off():
    train, test = np.random.default_rng(0).standard_t(2, size=(2, 500, 1))
    fitted = GradientDensity().fit(train)
    assert not len(fitted.outliers_)
    assert fitted.score(test) > stats.t(2).logpdf(test).mean() - 0.05


def test_a_tight_linear_relation_among_normal_columns_loses_nothing():
    train, test = np.random.default_rng(0).normal(size=(2, 100, 2)) @ [[1, 1], [0, 1e-4]]
    with pytest.warns(DeterminedColumnsWarning, match="each of x0, x1"):
        assert GradientDensity().fit(train).score(test) > normal_score(train, test) - 0.03


def test_samples_are_seeded_and_their_image_is_standard_normal(density):
    y = density.transform(density.sample(4000, 3))
    assert (density.sample(5, 3) == density.sample(5, 3)).all()
    for margin in (*y.T, y @ [0.6, 0.8]):
        assert stats.kstest(margin, "norm").pvalue > 0.01
    assert stats.kstest(np.square(y).sum(axis=1), "chi2", (2,)).pvalue > 0.01
    far = np.array([[-7, 0.0], [6, 6], [0, -8]])
    assert density.transform(density.inverse_transform(far)) == pytest.approx(far, abs=1e-8)
    assert density.inverse_transform(density.transform(TEST[:50])) == pytest.approx(TEST[:50])


@pytest.mark.slow
def test_clusters_and_a_thin_curved_sheet_come_close_to_the_truth():
    rng = np.random.default_rng(0)
    a = rng.normal(size=3000) + 8 * rng.integers(2, size=3000)
    X = np.c_[a, np.sin(a) + 0.05 * rng.normal(size=3000)]
    truth = -np.log(2 * np.pi * np.e * 2 * 0.05)
    assert GradientDensity().fit(X[:800]).score(X[800:]) > truth - 0.15


@pytest.mark.slow
def test_intervals_across_a_very_thin_sheet_are_calibrated():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 4000))
    X = np.c_[a, b, a * b + np.sin(a) + 1e-3 * noise]
    with pytest.warns(DeterminedColumnsWarning, match="x2"):
        low, high = GradientDensity().fit(X[:2500]).quantiles(X[2500:], 2, [0.05, 0.95]).T
    assert 0.87 < np.mean((low < X[2500:, 2]) & (X[2500:, 2] < high)) < 0.93


def test_each_map_of_a_column_is_that_of_a_certified_gradient_model(density):
    column = max(
        (b.maps[1] for b in density.layers_[-1].branches), key=lambda found: len(found.ridges)
    )
    x, dist = np.linspace(-30, 30, 41), column.distribution()
    g, log_slope = column.forward(x)
    assert column.ridges
    assert dist.to_normal(x).ravel() == pytest.approx(g, 1e-10)
    assert dist.logpdf(x) == pytest.approx(stats.norm.logpdf(g) + log_slope, 1e-9)
    assert column.inverse(g) == pytest.approx(x, abs=1e-10)


def test_no_rows_and_far_rows(density):
    assert density.sample(0).shape == (0, 2)
    assert density.score_samples(np.empty((0, 2))).shape == (0,)
    near, far, beyond = density.score_samples([[10, 50], [1e9, 50], [1.7e308, -1.7e308]])
    assert near > far > beyond
    with pytest.raises(sg.InputError, match="row 0 is so far"):
        GradientDensity().fit(TRAIN[:20, :1] * 1e-30).transform([[1e308]])


@pytest.mark.parametrize(
    ("library", "kind"), [("pyarrow", "table"), ("polars", "DataFrame"), ("polars", "LazyFrame")]
)
def test_other_tables_are_read_and_their_gaps_named(library, kind):
    make, column = getattr(pytest.importorskip(library), kind), TRAIN[:20, 0].tolist()
    fitted = GradientDensity().fit(make({"a": column}))
    assert fitted.score(make({"a": column})) == GradientDensity().fit(TRAIN[:20, :1]).score(
        TRAIN[:20, :1]
    )
    with pytest.raises(sg.InputError, match="row 1 of the column a is missing"):
        fitted.score(make({"a": [1.0, None]}))


def test_a_gap_is_named_however_it_is_marked(density):
    pd = pytest.importorskip("pandas")
    rows = [[1, 2], [pd.NA, 3]]
    masked = np.ma.masked_equal([[1, 2], [0, 3]], 0)
    for X in (rows, np.array(rows), pd.DataFrame(rows), pd.DataFrame(rows, dtype="Int64"), masked):
        with pytest.raises(sg.InputError, match="row 1 of the column x0 is missing"):
            density.score(X)


@pytest.mark.slow
def test_the_three_way_interaction_of_the_arctan_model_is_found_and_reproduced():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=700), sg.models.arctan()(epsilon=0.35).sample(700, rng)])
    fitted = GradientDensity().fit(X)
    first, second = (found for found in fitted.interactions(2) if len(found.columns) == 3)
    assert sorted(first.columns) == ["x1", "x2", "x3"]
    assert first.strength > 3 * abs(second.strength)
    draws = fitted.sample(3000, 0)
    low, high = (np.corrcoef(draws[s * draws[:, 3] > 0, 1:3].T)[0, 1] for s in (-1, 1))
    assert low < -0.2
    assert high > 0.2


def test_pickled_and_saved_copies_give_the_same_likelihood(density, tmp_path):
    sg.save(density, tmp_path / "m.json")
    for copy in (pickle.loads(pickle.dumps(density)), sg.load(tmp_path / "m.json")):
        assert copy.score_samples(TEST) == pytest.approx(density.score_samples(TEST), 0, 1e-13)


def with_column(values):
    return np.column_stack([TRAIN, values])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.zeros((500, 31)), "31 columns, and the limit is 30"),
        (TRAIN[:5], "at least 6 rows"),
        (with_column(np.full(250, 0.1)), "x2 is constant"),
        (with_column(TRAIN @ [1.8, -1] + 32), "x2 is a linear function of x0, x1"),
        (with_column(np.where(np.arange(250) == 4, np.nan, 1)), "row 4 of the column x2"),
        ([["a", "b"]] * 20, "could not convert"),
    ],
)
def test_a_table_with_no_density_is_refused_with_the_cause(X, cause):
    fitted = GradientDensity()
    with pytest.raises(sg.InputError, match=cause):
        fitted.fit(X)
    with pytest.raises(NotFittedError):
        fitted.sample()


@pytest.mark.parametrize("settings", [{"order": 4}, {"penalty": 0}, {"penalty": "big"}])
def test_bad_settings_are_named(settings):
    with pytest.raises(sg.InputError, match=next(iter(settings))):
        GradientDensity(**settings).fit(TRAIN)


def test_one_huge_row_does_not_make_the_columns_look_dependent():
    assert dependent_columns(np.vstack([TRAIN, [1e30, 1e30]])) == {}


@pytest.mark.slow
def test_a_column_of_dates_is_refused_with_the_cause():
    pd = pytest.importorskip("pandas")
    with pytest.raises(sg.InputError, match=r"column t .* datetime"):
        GradientDensity().fit(pd.DataFrame({"a": 1.5, "t": pd.date_range("2020", periods=9)}))


@pytest.mark.slow
def test_the_held_out_gain_is_what_cross_validation_gives():
    folds = held_out_folds(TRAIN)
    normal = np.mean([normal_score(TRAIN[a], TRAIN[b]) for a, b in folds])
    expected = cross_val_score(GradientDensity(), TRAIN, cv=folds).mean() - normal
    assert held_out_gains(GradientDensity(), TRAIN, len).mean() == pytest.approx(expected)


@pytest.mark.slow
def test_wine_gains_over_the_normal_with_or_without_a_gross_error():
    X = np.random.default_rng(0).permutation(load_wine().data[:, :5])
    train, test = X[:120], X[120:]
    clean = GradientDensity().fit(train).score(test)
    assert clean > normal_score(train, test) + 0.2
    for column in range(5):
        spoilt = train.copy()
        spoilt[column, column] *= 100
        assert GradientDensity().fit(spoilt).score(test) > clean - 0.2


@pytest.mark.slow
def test_a_long_table_comes_close_to_the_truth():
    train, test = np.random.default_rng(0).gamma(3, size=(2, 6000, 2))
    truth = stats.gamma(3).logpdf(test).sum(axis=1).mean()
    assert GradientDensity().fit(train).score(test) == pytest.approx(truth, abs=0.015)


@pytest.mark.slow
def test_scikit_learns_own_checks():
    check_estimator(GradientDensity(order=1, penalty=10), on_skip=None)


@pytest.fixture
def loaded(density, tmp_path):
    sg.save(density, tmp_path / "a.json")
    sg.save(sg.models.arctan()(epsilon=0.2), tmp_path / "b.json")
    return sg.load(tmp_path / "a.json"), sg.load(tmp_path / "b.json")


def tasks(density, dist):
    """Bound methods, as a worker cannot import a test module."""
    return [
        (density.score_samples, TEST[:20]),
        (density.sample, 5, 0),
        (dist.logpdf, [[0, 1, 2]]),
        (GradientDensity().fit_transform, TRAIN[:60, 1:]),
    ]


@pytest.mark.slow
def test_joblib_workers_agree_with_this_process(loaded):
    from joblib import Parallel, delayed

    results = Parallel(2)(delayed(f)(*args) for f, *args in tasks(*loaded))
    for result, (f, *args) in zip(results, tasks(*loaded), strict=True):
        assert result == pytest.approx(f(*args), abs=1e-9)


@pytest.mark.slow
def test_a_local_dask_cluster_agrees_with_this_process(loaded):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as pool, pool.get_client() as client:
        results = client.gather([client.submit(*task) for task in tasks(*loaded)])
    for result, (f, *args) in zip(results, tasks(*loaded), strict=True):
        assert result == pytest.approx(f(*args), abs=1e-9)
