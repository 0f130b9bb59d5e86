"""Fits that must find the maximum, or say that there is none."""

import numpy as np
import pytest
from scipy import stats

import symgeom as sg

LINE = "a*x^2/2 + b*x"
KNOTS = sg.GradientModel(
    f"{LINE} + c*softplus(4*(x - m)) + d*softplus(4*(x - n))", "x", "a b c m d n"
)
RATE = sg.GradientModel(f"{LINE} + c*softplus(w*x + k)", "x", "a b c w k")
NOISE = np.random.default_rng(0).normal(size=(500, 2)) @ [[1, 0.5], [0, 1]]


def decrement(fit, rows):
    return fit.distribution.score(rows) @ fit.distribution.step("g", rows)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (KNOTS, [0.2, -1, 0.3, -2, 0.3, 3]),
        (KNOTS, [0.5, -1, 0.5, -1, 0.5, 1]),
        (RATE, [4e-4, -2.5, 300, 5e-3, -32]),
        (
            sg.GradientModel("(x^2 + y^2)/2 + c*softplus(v*x + w*y + k)", "x y", "c v w k"),
            [0.4, -3, 2, 1],
        ),
    ],
)
def test_a_curved_fit_reaches_the_likelihood_of_the_truth(model, truth):
    rows = model(truth).sample(1000, rng=0)
    fit = model.fit(rows)
    assert 0 <= fit.loglik - model(truth).logpdf(rows).sum() < 12
    assert fit.message == "Converged"
    assert decrement(fit, rows) < 1e-15


def test_a_sufficient_range_holds_back_no_model_of_many_terms():
    terms = (f"a*{v}^2/2 + c*log(cosh({v} - 3)) + c*log(cosh({v} + 3))" for v in "wxyz")
    model = sg.GradientModel(" + ".join(terms), "w x y z", "a c")
    fit = model.fit(rows := model(a=1, c=-0.8).sample(1000, rng=0))
    assert fit.params["c"] == pytest.approx(-0.8, abs=3 * fit.stderr["c"])
    assert decrement(fit, rows) < 1e-15


def test_timestamps_have_the_errors_of_the_normal_law():
    times = 1.7e9 + 60 * NOISE[:, 0]
    fit, a, n = sg.models.gaussian(1).fit(times), 1 / times.std(), len(times)
    assert fit.distribution.values == pytest.approx([a, -a * times.mean()], rel=1e-8)
    errors = np.array([1, times.mean()]) * a / np.sqrt(2 * n)
    assert list(fit.stderr.values()) == pytest.approx(errors, rel=1e-6)


@pytest.mark.parametrize(
    ("model", "rows", "unmoved"),
    [
        (sg.models.gaussian(2), NOISE, ["a_1_1", "a_1_2", "a_2_2"]),
        (sg.GradientModel("exp(a)*x^2/2 + b*x", "x", "a b"), NOISE[:, 0], ["a"]),
        (RATE, RATE([0.4, -0.5, 0.3, 5, -7]).sample(500, rng=0), ["a", "c", "w"]),
    ],
)
def test_far_rows_fit_as_centred_rows_do(model, rows, unmoved):
    near, far = model.fit(rows), model.fit(rows + 1e8)
    assert far.loglik == pytest.approx(near.loglik, abs=1e-4)
    assert far.distribution.logpdf(rows + 1e8).sum() == pytest.approx(near.loglik, abs=1e-4)
    for name in unmoved:
        assert far.params[name] == pytest.approx(near.params[name], rel=1e-5)
        assert far.stderr[name] == pytest.approx(near.stderr[name], rel=1e-5)
    if model is RATE:
        assert far.stderr["k"] == pytest.approx(1e8 * near.stderr["w"], rel=1e-5)


@pytest.mark.parametrize("psi", [LINE, "exp(a)*x^2/2 + b*x"])
def test_rows_too_far_for_doubles_are_refused(psi):
    with pytest.raises(sg.ConvergenceError, match="far from 0"):
        sg.GradientModel(psi, "x", "a b").fit(1e15 + NOISE[:, 0])


def test_a_term_that_collapses_on_tied_rows_is_named():
    with pytest.raises(sg.ConvergenceError, match=r"no estimate of w, k.*collapsed") as caught:
        RATE.fit(np.r_[np.zeros(30), NOISE[:70, 0]], start=[1, -0.5, 0.01, 100, 0])
    assert not caught.value.attempt.converged


def test_a_term_that_leaves_the_rows_is_named():
    model = sg.GradientModel("x^2/2 + softplus(4*(x - m))", "x", "m")
    with pytest.raises(sg.ConvergenceError, match=r"no estimate of m.*left the data"):
        model.fit(np.r_[NOISE[:100, 0], 8], start=[7])


def test_an_indefinite_metric_leads_to_the_maximum_under_students_reference():
    student = sg.Reference("2/(pi*sqrt(3))/(1 + y^2/3)^2", "y")
    model, rows = sg.GradientModel(LINE, "x", "a b", reference=student), 5 + NOISE[:, 0] ** 3
    assert np.linalg.eigvalsh(model([3, 40]).metric("g", rows))[0] < 0
    known = stats.t.logpdf(rows, *stats.t.fit(rows, fdf=3)).sum()
    for start in (None, [3, 40]):
        assert model.fit(rows, start=start).loglik == pytest.approx(known, abs=1e-5)


@pytest.mark.slow
def test_a_penalty_gives_a_network_a_maximum():
    form = "Sum(W[k,i]*x[i], (i, 1, n)) + b[k]"
    psi = (
        f"Sum(x[i]^2/2, (i, 1, n)) + Sum(a[l]*softplus(Sum(V[l,k]*softplus({form}), (k, 1, K))"
        " + Sum(S[l,i]*x[i], (i, 1, n)) + c[l]), (l, 1, K))"
    )
    model = sg.GradientModel(psi, "x[n]", "a[K] V[K,K] W[K,n] b[K] S[K,n] c[K]").bind(n=2, K=5)
    fit = model.fit(rows := np.tanh(NOISE), penalty=1)
    u = np.array(fit.distribution.values)
    slope = len(rows) * fit.distribution.score(rows) - u
    assert fit.converged
    assert np.abs(slope[u != 0]).max() < 0.5
