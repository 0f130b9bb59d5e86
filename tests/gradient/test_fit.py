import json
import pickle
import tracemalloc

import numpy as np
import pytest
import sympy as sp
from scipy import optimize
from sklearn.datasets import load_wine

import symgeom as sg

WINE = load_wine().data
FIVE = ((WINE - WINE.mean(axis=0)) / WINE.std(axis=0))[:, :5]
CURVED = "u1*u2*x1 + x1^2*exp(u1)/2 + x2^2*(u2^2 + 1)/2 + log(exp(u1*x1 + u2*x2) + 1)"


def normal_loglik(rows):
    n, m = rows.shape
    return -n / 2 * (m * np.log(2 * np.pi * np.e) + np.linalg.slogdet(np.cov(rows.T, bias=True))[1])


def ridges(**sign):
    normal = sg.models.gaussian(5)
    x = normal.variables
    forms = [2 * (v - knot) for v in x for knot in (-1, 0, 1)] + [x[i] - x[i - 1] for i in range(5)]
    c = sp.symbols(f"c:{len(forms)}", **sign)
    psi = normal.psi + sum(c_k * sp.log(1 + sp.exp(t)) for c_k, t in zip(c, forms, strict=True))
    return sg.GradientModel(psi, x, normal.params + c)


@pytest.mark.parametrize("from_afar", [False, True])
def test_the_gaussian_model_reaches_the_closed_form_on_raw_wine(from_afar):
    start = [*np.eye(13)[np.triu_indices(13)], *np.zeros(13)] if from_afar else None
    fit = sg.models.gaussian(13).fit(WINE, start=start)
    assert fit.loglik == pytest.approx(normal_loglik(WINE), rel=1e-12)
    assert not fit.at_boundary


def test_ridges_beat_the_normal_and_bounds_agree_with_barriers():
    closed, opened, free = (
        ridges(**{sign: True}).fit(FIVE) for sign in ("nonnegative", "positive", "real")
    )
    assert free.loglik > closed.loglik > normal_loglik(FIVE) + 20
    assert opened.loglik == pytest.approx(closed.loglik, abs=1e-6)
    assert (
        opened.at_boundary
        == closed.at_boundary
        == tuple(n for n, v in closed.params.items() if v == 0)
    )
    assert all(
        np.isnan(error) == (name in closed.at_boundary) for name, error in closed.stderr.items()
    )
    assert free.distribution.proof.startswith("proved")


def test_the_g_metric_of_a_flat_model_is_the_hessian_of_its_likelihood():
    model, u = ridges(nonnegative=True), np.r_[np.eye(5)[np.triu_indices(5)] + 0.1, np.ones(25)]
    sides = [(model(u - h).score(FIVE), model(u + h).score(FIVE)) for h in 1e-5 * np.eye(40)]
    hessian = [(low - high) / 2e-5 for low, high in sides]
    np.testing.assert_allclose(model(u).metric("g", FIVE), hessian, atol=1e-8)


@pytest.mark.parametrize("method", "em")
def test_every_method_finds_the_same_bounded_optimum(method):
    model = ridges(nonnegative=True)
    assert model.fit(FIVE, method).loglik == pytest.approx(model.fit(FIVE).loglik, abs=1e-7)


@pytest.mark.slow
def test_small_samples_near_the_edge_end_on_certified_optima():
    model, edge = sg.models.arctan(), 2 / 27**0.5
    samples = model(epsilon=0.35).sample(200 * 50, rng=0).reshape(200, 50, 3)
    fits = [model.fit(rows) for rows in samples]
    assert 20 < sum(bool(fit.at_boundary) for fit in fits) < 80
    for rows, fit in zip(samples, fits, strict=True):
        assert abs(fit.params["epsilon"]) < edge
        slope = fit.distribution.score(rows).item()
        if fit.at_boundary:
            assert slope > 0
            assert fit.params["epsilon"] == pytest.approx(edge, abs=1e-6)
        else:
            assert abs(slope) < 1e-6


@pytest.mark.parametrize("method", "emg")
def test_a_curved_fit_matches_a_direct_search_and_its_hessian(method):
    model = sg.GradientModel(CURVED, "x1 x2", "u1 u2")
    rows = model(u1=0.8, u2=-1.3).sample(5000, rng=1)
    fit = model.fit(rows, method)
    u = np.array(fit.distribution.values)
    direct = optimize.minimize(lambda v: -model(v).logpdf(rows).mean(), [0.8, -1.3], tol=1e-9)
    np.testing.assert_allclose(u, direct.x, atol=1e-6)
    hessian = [
        (model(u - h).score(rows) - model(u + h).score(rows)) / 2e-5 for h in 1e-5 * np.eye(2)
    ]
    errors = np.sqrt(np.linalg.inv(hessian).diagonal() / len(rows))
    np.testing.assert_allclose(list(fit.stderr.values()), errors, rtol=1e-7)


@pytest.mark.parametrize(
    ("psi", "truth"),
    [
        ("s*cosh((x - mu)/s)", {"mu": 1000, "s": 3}),
        ("a*x^2/2 + b*x + c*log(1 + exp(w*x + k))", {"a": 0.5, "b": 0, "c": 1, "w": 3, "k": -1}),
        ("x^2/2 + abs(x)^p", {"p": 3}),
        ("a*x^2 + b*x^3 + c*x^4", {"a": 1, "b": 1.5, "c": 1}),
    ],
)
def test_its_own_start_leads_past_the_truth(psi, truth):
    model = sg.GradientModel(psi, "x", list(truth))
    rows = np.r_[model(truth).sample(500, rng=0)[:, 0], truth.get("mu", 0)]
    assert 0 <= model.fit(rows).loglik - model(truth).logpdf(rows).sum() < 10


@pytest.mark.slow
def test_a_fit_slides_along_a_boundary_that_has_no_formula():
    model, rng = sg.GradientModel("a*x^2 + b*x^3 + c*x^4", "x", "a b c"), np.random.default_rng(0)
    rows = np.r_[rng.normal(0.2, 0.2, 100), rng.normal(-2, 0.3, 20)]
    fit = model.fit(rows)

    def loss(u):  # on the boundary, ψ″ = (p + q x)²
        p, q = u
        g = ((p + q * rows) ** 3 - p**3) / (3 * q)
        return np.sum(g**2 / 2 - np.log((p + q * rows) ** 2) + np.log(2 * np.pi) / 2)

    assert model.admissible().condition is None
    assert fit.at_boundary
    assert fit.loglik == pytest.approx(-optimize.minimize(loss, [1, 1]).fun, abs=1e-3)


def test_plain_steps_are_the_papers_and_may_stop_short():
    model = sg.models.arctan()
    rows = model(epsilon=0.2).sample(3000, rng=0)
    for kind in "mg":
        history = model.fit(rows, kind, start={"epsilon": 0.1}, damped=False).history
        step = model(epsilon=0.1).step(kind, rows).item()
        assert history[1].params["epsilon"] == pytest.approx(0.1 + step, rel=1e-12)
    far = sg.GradientModel("a*x^2/2", "x", "a").fit([-1, 1], "e", start=[9], damped=False)
    assert not far.converged
    assert "left the certified values" in far.summary()


def test_a_penalty_gives_the_known_optimum_and_lifts_the_refusals():
    rows = np.array([1.0, 2, 6])
    fit = sg.GradientModel("x^2/2 - (a + b)*x", "x", "a b").fit(rows, penalty={"a": 2, "b": 2})
    assert list(fit.params.values()) == pytest.approx([9 / 8] * 2)
    assert sg.models.gaussian(3).fit(np.ones((1, 3)), penalty=1).converged


def spoiled(row, column, value):
    rows = FIVE[:, :3].copy()
    rows[row, column] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (spoiled(7, 1, np.nan), r"row 7, column 1 \(x2\) is nan"),
        (spoiled(9, 2, -np.inf), r"row 9, column 2 \(x3\) is -inf"),
        (spoiled(slice(None), 1, 4), r"column 1 \(x2\) is constant"),
        (spoiled(slice(None), 1, 2 * FIVE[:, 0]), "a_1_1, a_1_2, a_2_2.*depend linearly"),
        (FIVE[:2, :3], "too few rows"),
        (FIVE[:3, :3], "too few rows"),
        (FIVE[:0, :3], "no rows"),
        (FIVE, r"\(178, 5\)"),
    ],
)
def test_bad_rows_are_named(rows, cause):
    with pytest.raises(sg.InputError, match=cause):
        sg.models.gaussian(3).fit(rows)


@pytest.mark.parametrize("term", ["(a + b)*x", "a*b*x"])
def test_parameters_that_repeat_each_other_are_named(term):
    with pytest.raises(sg.InputError, match="parameters a, b apart"):
        sg.GradientModel(f"s*x^2 + {term}", "x", "s a b").fit(FIVE[:, 0])


def test_a_likelihood_with_no_maximum_raises_with_the_attempt():
    model = sg.GradientModel("x^2/2 + exp(c)*log(cosh(exp(2*c)*x))/exp(2*c)^2", "x", "c")
    with pytest.raises(sg.ConvergenceError) as caught:
        model.fit([0.0, 0.0, 0.0, 1.0], start=[0], assume_convex=True)
    assert not caught.value.attempt.converged


@pytest.mark.parametrize(
    ("psi", "params", "truth"),
    [
        ("x^2/2 + a*(x*asinh(x) - sqrt(1 + x^2))", "a", [5]),
        ("a*x^4 + b*cosh(x)", "a b", [-0.02, 1]),
    ],
)
def test_a_provable_maximum_outside_the_admissible_range_is_found(psi, params, truth):
    model = sg.GradientModel(psi, "x", params)
    assert not model.admissible().condition.subs(dict(zip(model.params, truth, strict=True)))
    fit = model.fit(rows := model(truth).sample(3000, rng=1))
    assert fit.distribution.proof.startswith("proved")
    assert not fit.at_boundary
    np.testing.assert_allclose(fit.distribution.score(under=rows), 0, atol=1e-6)
    assert (
        abs(np.subtract(fit.distribution.values, truth)) < 4 * np.r_[*fit.stderr.values()]
    ).all()


def test_a_maximum_that_cannot_be_proved_needs_an_assumption():
    model = sg.GradientModel("(x^2 + y^2)/2 + e*atan(x*y/(1 + x^2 + y^2))", "x y", "e")
    rows = model(e=0.4, assume_convex=True).sample(3000, rng=0)
    with pytest.raises(sg.UncertifiedError, match="assume_convex"):
        model.fit(rows)
    assert model.fit(rows, assume_convex=True).params["e"] == pytest.approx(0.4, abs=0.06)


def test_a_fit_stops_short_of_a_bound_at_which_growth_is_lost():
    (x, c), b = sp.symbols("x c", real=True), sp.Symbol("b", nonnegative=True)
    model = sg.GradientModel(b * x**2 + c * sp.sqrt(1 + x**2), [x], [b, c])
    y = np.random.default_rng(1).normal(size=60) / 3.2
    proved, assumed = (model.fit(y / np.sqrt(1 - y**2), assume_convex=a) for a in (False, True))
    assert proved.at_boundary == assumed.at_boundary == ("b",)
    assert assumed.params == pytest.approx(proved.params, abs=1e-6)


def test_the_result_prints_pickles_and_serialises():
    fit = ridges(nonnegative=True).fit(FIVE)
    assert f"{fit.params['b_1']:.5g}" in fit.summary()
    assert fit.summary().count("at the boundary: no standard error") == len(fit.at_boundary)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["params"] == fit.params
    assert pickle.loads(pickle.dumps(fit)).distribution == fit.distribution
    assert fit.history[-1].loglik == pytest.approx(fit.distribution.logpdf(FIVE).sum(), rel=1e-13)
    assert sg.GradientModel("x^2/2", "x").fit([0, 1]).loglik == pytest.approx(
        -0.5 - np.log(2 * np.pi)
    )


@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows():
    model, peaks = sg.models.arctan("numpy"), []
    rows = model(epsilon=0.2).sample(400_000, rng=0)
    for n in (100, 80_000, 400_000):
        tracemalloc.start()
        model.fit(rows[:n])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 200_000


def test_a_dask_array_is_summed_by_chunks():
    import dask.array as da

    model, lazy = ridges(nonnegative=True), da.from_array(FIVE, chunks=(50, 2))
    assert model.fit(lazy).params == pytest.approx(model.fit(FIVE).params, abs=1e-7)
    kept = lazy[lazy[:, 0] > -1]
    assert model.fit(kept, penalty=1).n_rows == (FIVE[:, 0] > -1).sum()
    with pytest.raises(sg.InputError, match="row 107, column 1"):
        sg.models.gaussian(3).fit(da.from_array(spoiled(107, 1, np.nan), chunks=50))


@pytest.mark.slow
def test_models_run_in_other_processes():
    import dask.array as da
    from distributed import Client
    from joblib import Parallel, delayed

    model = sg.models.arctan()
    rows = model(epsilon=0.2).sample(6000, rng=0)
    fit = model.fit(rows)
    jobs = delayed(model.fit)(rows), delayed(fit.distribution.logpdf)(rows)
    again, values = Parallel(n_jobs=2)(jobs)
    assert [again.loglik, values.sum()] == pytest.approx([fit.loglik] * 2)
    with Client(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        assert model.fit(da.from_array(rows, chunks=1000)).params == pytest.approx(fit.params)


def test_one_variable_does_not_pool_the_columns_of_a_table():
    with pytest.raises(sg.InputError, match=r"\(178, 2\)"):
        sg.models.gaussian(1).fit(FIVE[:, :2])


def test_standard_errors_do_not_depend_on_the_origin():
    model = sg.GradientModel("(x - m)^2/(2*s)", "x", "m s")
    for offset in (0, 1.7e9):
        errors = model.fit(FIVE[:, 0] + offset).stderr
        assert [errors["m"], errors["s"]] == pytest.approx([178**-0.5, 356**-0.5], rel=1e-5)


def test_a_fit_leaves_a_stationary_point_that_is_no_maximum():
    model, rows = sg.GradientModel("x^2/2 + c^2*log(cosh(x))", "x", "c"), FIVE[:, 0] / 3
    assert model.fit(rows, start=[0]).loglik == pytest.approx(model.fit(rows, start=[1]).loglik)
    assert not model.fit(rows, start=[0], damped=False).converged


@pytest.mark.parametrize("n", [199, 200, 201])
@pytest.mark.parametrize("weight", ["exp(c)", "c^2"])
def test_a_weight_that_cannot_turn_negative_ends_at_zero(weight, n):
    rows = np.linspace(-2, 2, n)
    fit = sg.GradientModel(f"exp(a)*x^2/2 + {weight}*log(cosh(x))", "x", "a c").fit(
        rows, start=[0, 1]
    )
    assert fit.at_boundary == (("c",) if weight == "exp(c)" else ())
    assert fit.loglik == pytest.approx(-n / 2 * np.log(2 * np.pi * np.e * rows.var()), abs=1e-6)


def test_a_parameter_may_move_a_breakpoint_only_where_the_hessian_is_continuous():
    huber = "x^2/4 + Piecewise((x^2/2, abs(x) <= d), (d*abs(x) - d^2/2, True))"
    for psi in (huber, "x^2/2 + Max(0, x - d)^2"):
        with pytest.raises(sg.InputError, match="not continuous in d"):
            sg.GradientModel(psi, "x", "d").fit(FIVE[:, 0])
    for psi in ("x^2/2 + Max(0, x - d)^3", "x^2/2 + Max(0, d*x)^2"):
        assert abs(sg.GradientModel(psi, "x", "d")(d=0.5).score(tolerance=1e-4).item()) < 1e-3
