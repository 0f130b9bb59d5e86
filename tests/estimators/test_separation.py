import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symgeom as sg

pytest.importorskip("sklearn")

from symgeom.estimators import QuasiLinearCox, QuasiLinearLogisticRegression
from symgeom.estimators.likelihoods import BernoulliLoss, EfronLoss
from symgeom.estimators.separation import separating_columns

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
CASES = rng.logistic(size=600) < np.logaddexp(2 * TABLE.a, 2 * TABLE.c) - 1
TIMES = rng.exponential(1 / (np.exp(TABLE.a) + np.exp(TABLE.c)))
FEW = rng.random(600) < 0.03
BLOCKS = [[0, 1], [2, 3]]


def logistic(table, y=CASES, **settings):
    defaults = {"groups": BLOCKS, "tau": 0, "alpha": 0, "n_init": 1}
    return QuasiLinearLogisticRegression(**defaults | settings).fit(table, y)


def cox(table, **settings):
    defaults = {"groups": BLOCKS, "tau": 0, "alpha": 0, "n_init": 1}
    return QuasiLinearCox(**defaults | settings).fit(table, np.c_[TIMES, CASES])


@pytest.mark.parametrize("tau", [0, 1, -1, "auto"])
@pytest.mark.parametrize(("fit", "flag"), [(logistic, FEW & CASES), (cox, FEW & ~CASES)])
def test_a_flag_that_settles_the_outcome_is_named(fit, flag, tau):
    with pytest.raises(sg.InputError, match="no estimate for flag:"):
        fit(TABLE.assign(flag=flag), tau=tau)


def test_a_penalty_gives_the_flag_an_estimate():
    assert 1 < logistic(TABLE.assign(flag=FEW & CASES), alpha=1).coef_[0, 3] < 10


@pytest.mark.parametrize("fit", [logistic, cox])
@pytest.mark.parametrize("tau", [0, 1])
def test_a_flag_with_both_outcomes_has_an_estimate(fit, tau):
    assert np.abs(fit(TABLE.assign(flag=rng.random(600) < 0.5), tau=tau).coef_).max() < 3


@pytest.mark.parametrize(("fit", "flag"), [(logistic, FEW & CASES), (cox, FEW & ~CASES)])
def test_a_difference_of_two_columns_is_named(fit, flag):
    whole = TABLE.round() + 1e9
    with pytest.raises(sg.InputError, match="no estimate for b, d:"):
        fit(whole.assign(d=whole.b + flag))


def test_complete_separation_names_only_the_columns_that_it_needs():
    table = TABLE.assign(d=rng.normal(size=600))
    with pytest.raises(sg.InputError, match="no estimate for a, c:"):
        logistic(table, table.a + table.c > 0.3)
    with pytest.raises(sg.InputError, match="no estimate for a, c:"):
        logistic(table, np.maximum(table.a, table.c) > 0.3, tau=1)


def test_each_of_two_separating_columns_is_named():
    with pytest.raises(sg.InputError, match="no estimate for b, d:"):
        logistic(TABLE.assign(b=FEW & CASES, d=FEW & ~CASES))


def test_a_column_that_orders_the_times_is_named():
    with pytest.raises(sg.InputError, match="no estimate for d:"):
        cox(TABLE.assign(d=np.log(TIMES)))


def test_a_large_estimate_that_exists_is_given():
    x = np.linspace(-1, 1, 400)
    y = x > 0
    y[[199, 200]] = True, False
    model = logistic(x[:, None], y, groups=1)
    assert model.coef_.item() > 100
    assert (y - model.predict_proba(x[:, None])[:, 1]) @ x == pytest.approx(0, abs=1e-7)


def test_a_wild_value_is_no_separation():
    X = np.append(TABLE.b[1:], 1e13)[:, None]
    loss = BernoulliLoss(CASES.to_numpy(), np.ones(600))
    assert separating_columns(X, [[0]], np.ones((600, 1)), loss.contrasts) == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.booleans()), min_size=1, max_size=6))
def test_a_monotone_cox_likelihood_is_found_as_by_comparing_all_pairs(rows):
    x, time, event = np.array([*rows, (1, 2, True)], dtype=float).T
    gaps = (x[:, None] - x)[(event[:, None] == 1) & (time[:, None] <= time)]
    is_monotone = gaps.any() and (gaps.min() >= 0 or gaps.max() <= 0)
    loss = EfronLoss(np.c_[time, event], np.ones(len(x)))
    found = separating_columns(x[:, None], [[0]], np.ones((len(x), 1)), loss.contrasts)
    assert bool(found) == is_monotone
