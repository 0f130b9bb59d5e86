import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import symgeom as sg
from symgeom.estimators import GeneralizedMeanClustering

X, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_minus_infinity_reaches_the_inertia_of_k_means(unit):
    model = GeneralizedMeanClustering(3, tau=-np.inf, random_state=0).fit(unit * X)
    peer = KMeans(3, n_init=20, random_state=0).fit(X)
    assert model.inertia_ / unit**2 == pytest.approx(peer.inertia_, rel=1e-10)
    assert model.energy_ == pytest.approx(model.inertia_)


def test_a_finite_tau_gives_a_fixed_point_of_em_for_equal_normals():
    model = GeneralizedMeanClustering(3, tau=-2, random_state=0).fit(X)
    posterior = softmax(-2 * cdist(X, model.cluster_centers_, "sqeuclidean"), axis=1)
    np.testing.assert_allclose(model.memberships(X), posterior, atol=1e-12)
    means = posterior.T @ X / posterior.sum(axis=0)[:, None]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-6)


def test_the_harmonic_generator_minimises_the_harmonic_energy():
    def energy(centres):
        return (3 / (1 / cdist(X, centres, "sqeuclidean")).sum(axis=1)).sum()

    model = GeneralizedMeanClustering(3, generator="1/t", random_state=0).fit(X)
    assert model.energy_ == pytest.approx(energy(model.cluster_centers_))
    nudges = np.random.default_rng(0).normal(0, 1e-3, (20, 3, 4))
    assert all(energy(model.cluster_centers_ + nudge) > model.energy_ for nudge in nudges)


@pytest.mark.parametrize("unknown", [-1, np.nan])
def test_labelled_rows_are_pinned_and_name_the_clusters(unknown):
    y = np.where(np.arange(150) % 10 == 0, 2 - SPECIES, unknown)
    y[1] = 0  # against its neighbours
    model = GeneralizedMeanClustering(3, random_state=0)
    labels, known = model.fit_predict(X, y), y >= 0
    assert (labels[known] == y[known]).all()
    assert (labels == 2 - SPECIES).mean() > 0.85
    means = [X[labels == k].mean(axis=0) for k in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-6)


def test_scikit_learn_accepts_it():
    check_estimator(GeneralizedMeanClustering(n_init=3), on_skip=None)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"tau": 1}, None, "every centre would be the mean"),
        ({"generator": "logit(t)"}, None, "domain"),
        ({"n_clusters": 151}, None, "cannot fill"),
        ({"n_clusters": 2}, SPECIES * 2 - 1, "label in row 100"),
    ],
)
def test_bad_input_is_refused_by_name(settings, y, message):
    with pytest.raises(sg.InputError, match=message):
        GeneralizedMeanClustering(**settings).fit(X, y)


@pytest.mark.parametrize("scale", [1e200, 1e-120, 1e-200])
def test_squares_out_of_range_are_refused(scale):
    with pytest.raises(sg.InputError, match="Rescale"):
        GeneralizedMeanClustering().fit(scale * X)


def test_a_remote_row_does_not_stop_the_other_centres_early():
    model = GeneralizedMeanClustering(4, random_state=0).fit(np.vstack([X, [999999999] * 4]))
    assert model.inertia_ == pytest.approx(78.851441426)


def test_weights_give_the_weighted_inertia_of_k_means():
    w = np.arange(150) % 4
    model = GeneralizedMeanClustering(3, random_state=0).fit(X, sample_weight=w)
    peer = KMeans(3, n_init=20, random_state=0).fit(X, sample_weight=w)
    assert model.inertia_ == pytest.approx(peer.inertia_)
    assert model.score(X, sample_weight=w) == pytest.approx(-peer.inertia_)


def test_centres_that_merge_are_reported():
    with pytest.warns(ConvergenceWarning, match="coincide"):
        GeneralizedMeanClustering(3, tau=-0.01, n_init=1, random_state=0).fit(X)


@pytest.mark.parametrize("apart", [0, 1e9])
def test_k_means_on_many_rows_ends_at_the_means_of_the_nearest_rows(apart):
    rows = np.random.default_rng(0).normal(size=(12_000, 3))
    rows[::3] += apart
    model = GeneralizedMeanClustering(7, n_init=1, tol=0, random_state=0).fit(rows)
    np.testing.assert_array_equal(model.labels_, cdist(rows, model.cluster_centers_).argmin(axis=1))
    means = [rows[model.labels_ == k].mean(axis=0) for k in range(7)]
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=1e-13, atol=1e-12)
