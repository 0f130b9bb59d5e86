import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import symgeom as sg
from symgeom.estimators import MixedLossRegressor, average_classifiers

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
y = X @ [1, -2, 3] + 5 + rng.normal(size=400)


def test_a_mean_of_squares_is_least_squares():
    model = MixedLossRegressor(["r^2", "3*r^2"], tau=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X), atol=1e-7)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_default_mixed_loss_ignores_a_fifth_of_gross_errors(unit):
    spoiled = np.where(np.arange(400) % 5, y, 1000)
    model = MixedLossRegressor().fit(X, unit * spoiled)
    np.testing.assert_allclose(
        np.append(model.coef_, model.intercept_) / unit, [1, -2, 3, 5], atol=0.15
    )


def test_scikit_learn_accepts_the_regressor():
    check_estimator(MixedLossRegressor(), on_skip=None)


def test_a_loss_in_another_symbol_is_refused():
    with pytest.raises(sg.InputError, match="holds c"):
        MixedLossRegressor(["r^2", "c"]).fit(X, y)


def test_the_arithmetic_average_is_soft_voting_and_zeros_do_not_stop_the_geometric():
    table, species = load_iris(return_X_y=True)
    members = [("a", GaussianNB()), ("b", DecisionTreeClassifier(max_depth=2, random_state=0))]
    peer = VotingClassifier(members, voting="soft", weights=[1, 3]).fit(table, species)
    ours = average_classifiers(peer.estimators_, table, "t", weights=[1, 3])
    np.testing.assert_allclose(ours, peer.predict_proba(table), atol=1e-14)
    product = np.sqrt(np.prod([m.predict_proba(table) for m in peer.estimators_], axis=0))
    geometric = average_classifiers(peer.estimators_, table, "log(t)")
    np.testing.assert_allclose(geometric, product / product.sum(axis=1, keepdims=True), atol=1e-6)


def test_classifiers_of_other_classes_are_refused():
    members = [GaussianNB().fit(X, y > 5), GaussianNB().fit(X, np.where(y > 5, "high", "low"))]
    with pytest.raises(sg.InputError, match="classifier 1 has the classes"):
        average_classifiers(members, X)


def test_the_size_of_a_gross_error_does_not_matter():
    first, second = (MixedLossRegressor().fit(X, np.append(v, y[1:])) for v in (1e3, 9.97e36))
    assert second.scale_ == pytest.approx(first.scale_, rel=1e-3)
    np.testing.assert_allclose(second.coef_, first.coef_, atol=1e-4)
