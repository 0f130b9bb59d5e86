"""Array programs against the expanded formula, which takes the route of small potentials."""

from contextlib import nullcontext

import numpy as np
import pytest
import sympy as sp
from scipy.special import expit

import symgeom as sg
from symgeom.algebra.indices import written_out
from symgeom.codegen.arrays.graph import formula, summed
from symgeom.codegen.arrays.nodes import Input, Inverse, Level, LogDeterminant, argument
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.gradient import integrands
from symgeom.gradient.arrays import lowering
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.indexed.declaration import entries_of

SQUARES = "Sum(x[i]^2/2, (i, 1, n))"
FORM = "Sum(w[k,i]*x[i], (i, 1, n)) + b[k]"
POTENTIALS = {
    "chain": (f"a*{SQUARES} + c*Sum(log(cosh(x[i+1] - x[i])), (i, 1, n - 1))", "a c"),
    "ridges": (f"{SQUARES} + Sum(a[k]*softplus({FORM}), (k, 1, 2))", "a[2] w[2,n] b[2]"),
    "radial": ("c*(1 + Sum(x[i]^2, (i, 1, n)))^(3/2)", "c"),
    "log-sum-exp": (f"{SQUARES} + log(Sum(exp({FORM}), (k, 1, 2)))", "w[2,n] b[2]"),
    "network": (
        f"{SQUARES} + Sum(softplus(Sum(v[l,k]*softplus({FORM}), (k, 1, 2)) + x[l]), (l, 1, 2))",
        "v[2,2] w[2,n] b[2]",
    ),
    "pairs": (
        f"{SQUARES} + c*Sum(Sum(sqrt(1 + (x[i] - x[j])^2), (j, i + 1, n)), (i, 1, n))",
        "c",
    ),
    "quadratic": (
        f"n*{SQUARES} + Sum(A[i,j]*x[i]*x[j], (i, 1, n), (j, 1, n))/4 + x[1]^4 + cosh(x[n])",
        "A[n,n]",
    ),
    "about the mean": (
        f"{SQUARES} + c*Sum(log(cosh(x[i] - Sum(x[j], (j, 1, n))/n)), (i, 1, n))",
        "c",
    ),
    "singular without its sum": (
        "Sum((x[i+1] - x[i])^2, (i, 1, n - 1)) + c*Sum(x[i], (i, 1, n))^2",
        "c",
    ),
}


def bound(text, params, n, backend="numpy", **options):
    return sg.GradientModel(text, "x[n]", params, backend, **options).bind(n=n)


def expanded(model):
    declared = entries_of(model.declaration.variables + model.declaration.params)
    names = dict(zip(declared, model.variables + model.params, strict=True))
    psi = written_out(model.declaration.psi).xreplace(names)
    return sg.GradientModel(psi, model.variables, model.params, "numpy")


def problem(model, rows=5):
    rng = np.random.default_rng(0)
    return rng.uniform(0.3, 1, len(model.params)), rng.normal(size=(rows, len(model.variables)))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["chain", "ridges", "radial", "pairs", "quadratic"])
def test_sums_and_grouped_terms_agree_with_the_kernels_of_the_expanded_formula(name):
    model = bound(*POTENTIALS[name], 2 + (name == "chain"))
    plain, (u, x) = expanded(model), problem(model)
    assert_close(model.density_at(u).logpdf(x), plain.density_at(u).logpdf(x))
    for integrand in integrands.likelihood, integrands.m_metric, integrands.g_metric:
        expected = integrands.total(integrand, plain.tangents.at(u), x)[0]
        for tangents in model.tangents, ArrayTangents(plain.arrays):
            assert_close(integrands.total(integrand, tangents.at(u), x)[0], expected)


def test_connections_agree_with_those_of_the_expanded_formula():
    model = bound(*POTENTIALS["log-sum-exp"], 1)
    plain, (u, x) = expanded(model), problem(model)
    for integrand in integrands.connection, integrands.dual_connection, integrands.gauss_term:
        found, expected = (integrands.total(integrand, m.tangents.at(u), x) for m in (model, plain))
        assert_close(found[0], expected[0])


@pytest.mark.parametrize("name", POTENTIALS)
def test_each_structure_gives_the_determinant_and_the_inverse_of_the_full_matrix(name):
    model = bound(*POTENTIALS[name], n := 22)
    u, x = problem(model)
    density, step = model.density_at(u), 1e-5 * np.eye(n)
    g, G = density.to_reference(x), model.evaluator.hessian(x, u)
    slopes = (density.to_reference(x[0] + step) - density.to_reference(x[0] - step)) / 2e-5
    np.testing.assert_allclose(G[0], slopes, atol=1e-6)
    expected = np.linalg.slogdet(G)[1] - (g**2).sum(axis=1) / 2 - n * np.log(2 * np.pi) / 2
    assert_close(density.logpdf(x), expected)
    assert_close(density.from_reference(g), x)

    v = np.random.default_rng(1).normal(size=len(u))
    up, down = (model.density_at(u + h * v).logpdf(x).sum() for h in (1e-6, -1e-6))
    score = integrands.total(integrands.likelihood, model.tangents.at(u), x)[0, 1:]
    assert score @ v == pytest.approx((up - down) / 2e-6, rel=1e-6)


@pytest.mark.parametrize(("name", "rank"), [("chain", 0), ("radial", 1), ("ridges", 2)])
def test_no_array_grows_faster_than_the_variables(name, rank):
    small, large = (bound(*POTENTIALS[name], n).lowering for n in (50, 500))
    assert small.rank == large.rank == rank
    assert large.structured.screened.work < 11 * small.structured.screened.work


def test_a_step_that_is_too_short_is_lengthened():
    density = bound(f"{SQUARES} + Sum(log(cosh(x[i])), (i, 1, n))", "", 2).density_at([])
    y = np.array([[0, 0], [8, -8.0], [1, 0]])
    assert_close(density.to_reference(density.from_reference(y)), y)


def test_the_centre_of_a_norm_and_a_huge_exponent_need_no_second_try():
    norm = bound(f"{SQUARES} + cosh(sqrt(Sum(x[i]^2, (i, 1, n))))", "", 3)
    assert_close(norm.evaluator.hessian(np.zeros((1, 3)), [])[0], 2 * np.eye(3))
    peaked = bound(f"{SQUARES} + log(Sum(exp(x[i]), (i, 1, n)))", "", 3).density_at([])
    assert_close(peaked.to_reference(np.array([[2000.0, 0, -2000]])), [[2001, 0, -2000]])


def test_a_constant_array_keeps_only_the_terms_that_it_weighs():
    text = f"{SQUARES} + Sum(A[i,j]*log(cosh(x[i] - x[j])), (i, 1, n), (j, 1, n))"
    graph = bound(text, "A[n,n]", 40).bind(A=np.eye(40, k=1))
    chain = bound(*POTENTIALS["chain"], 40)
    x = problem(chain)[1]
    assert_close(graph.density_at([]).logpdf(x), chain.density_at([1, 1]).logpdf(x))
    assert graph.lowering.structured.density.hessian.lower.values.size == 79


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name != "chain")) for name in POTENTIALS],
)
def test_machine_code_agrees_with_numpy(name):
    pytest.importorskip("llvmlite")
    models = [bound(*POTENTIALS[name], 14, backend) for backend in ("llvm", "numpy")]
    (u, x), only = problem(models[0], 37), np.arange(len(models[0].params))[:2]
    for method in "logpdf", "from_reference":
        assert_close(*(getattr(model.density_at(u), method)(x) for model in models))
    for integrand in integrands.likelihood, integrands.m_metric, integrands.hessian:
        assert_close(*(integrands.total(integrand, m.tangents.at(u, only), x)[0] for m in models))
    assert models[0].lowering.at(u).programs.screened.is_fused


@pytest.mark.parametrize(
    "options",
    [
        {"reference": sg.Reference("exp(-y)/(1 + exp(-y))^2", "y")},
        {"support": (0, sp.oo)},
    ],
    ids=["reference", "support"],
)
def test_independent_coordinates_have_the_density_and_the_inverse_of_one(options):
    term = "a*(X*log(X) - X) - z*X" if "support" in options else "a*X^2 + cosh(X - z)"
    text = f"Sum({term.replace('X', 'x[i]')}, (i, 1, n))"
    many = bound(text, "a", 3, covariates="z", **options)(a=2)
    one = sg.GradientModel(term, "X", "a", "numpy", covariates="z", **options)(a=2)
    x, z = many.from_normal([[-9.0, 0, 6]], given=[0.5])[0], np.full((3, 1), 0.5)
    np.testing.assert_allclose(x, one.from_normal([-9.0, 0, 6], given=z), rtol=1e-12)
    assert_close(many.logpdf(x, given=[0.5]), one.logpdf(x, given=z).sum())


def test_a_fit_of_many_parameters_reaches_the_normals_maximum_far_from_the_origin():
    text = "Sum(s[i]*x[i]^2/2 - b[i]*x[i], (i, 1, n))"
    x = np.random.default_rng(0).normal(30, np.linspace(0.5, 2, 20), (300, 20))
    fit = bound(text, "s[n] b[n]", 20).fit(x)
    np.testing.assert_allclose(fit.params["s"], 1 / x.std(axis=0), rtol=1e-4)
    np.testing.assert_allclose(fit.stderr["s"], fit.params["s"] / np.sqrt(600), rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("terms", "rows", "has_maximum"), [(8, 300, False), (6, 3000, True)])
def test_a_fit_of_free_ridges_has_converged_only_where_its_score_vanishes(terms, rows, has_maximum):
    text = f"{SQUARES} + Sum(a[k]*softplus({FORM}), (k, 1, {terms}))"
    model, rng = bound(text, f"a[{terms}] w[{terms},n] b[{terms}]", 5), np.random.default_rng(0)
    a, w, b = rng.uniform(0.5, 1.5, terms), rng.normal(size=(terms, 5)), rng.normal(size=terms)
    x = (truth := model(a=a, w=w, b=b)).sample(rows, rng=0)
    with nullcontext() if has_maximum else pytest.warns(UserWarning, match="no estimate"):
        fit = model.fit(x)
    assert fit.loglik > truth.logpdf(x).sum()
    assert fit.converged == has_maximum == np.isfinite(fit.stderr["w"]).any()
    if has_maximum:
        spread = np.sqrt(fit.distribution.metric("m", x).diagonal() / rows)
        assert np.abs(fit.distribution.score(x) / spread).max() < 0.1


def test_a_bound_term_that_leaves_the_rows_is_named():
    model = bound("Sum(x[i]^2/2 + softplus(4*(x[i] - m[i])), (i, 1, n))", "m[n]", 2)
    x = model(m=[0, 50]).sample(100, rng=0)
    with pytest.raises(sg.ConvergenceError, match=r"no estimate of m\[2\] was.*left the data"):
        model.fit(np.r_[x, [[0, 8]]], start={"m": [0, 7]})


def test_an_array_may_move_a_breakpoint_only_where_the_hessian_is_continuous():
    text, x = "Sum(x[i]^2/2 + c*Max(0, x[i] - t[i])^{}, (i, 1, n))", np.eye(2)
    jumping = bound(text.format(2), "c t[n]", 2)
    with pytest.raises(sg.InputError, match=r"not continuous in t\[i\]"):
        jumping.fit(np.r_[x, -x])
    assert jumping.bind(t=[0, 0.5])(c=1).score(x).shape == (1,)
    assert bound(text.format(3), "c t[n]", 2)(c=1, t=[0, 0.5]).score(x).shape == (3,)


def test_terms_that_were_typed_out_are_grouped_with_their_exponentials_in_range():
    x = sp.symbols("x:14", real=True)
    psi = sum(v**2 / 2 for v in x) + sp.log(sum(sp.exp(v + 0.25) for v in x))
    typed = sg.GradientModel(psi, x, backend="numpy")
    indexed = bound(f"{SQUARES} + log(Sum(exp(x[i]), (i, 1, n)))", "", 14)
    points = problem(indexed)[1] * [[1], [10], [100], [1000], [1e4]]
    assert typed.lowering.rank == 1
    found, expected = (model.density_at([]).to_reference(points) for model in (typed, indexed))
    assert_close(found, expected)


def test_a_network_that_was_typed_out_runs_as_the_program_of_its_sums():
    text = POTENTIALS["network"][0].replace("(k, 1, 2)", "(k, 1, 12)").replace("x[l]", "x[1]")
    indexed = bound(text.replace("(l, 1, 2)", "(l, 1, 6)"), "v[6,12] w[12,n] b[12]", 3)
    typed, (u, x) = expanded(indexed), problem(indexed)
    assert typed.lowering is typed.arrays
    assert_close(typed.density_at(u).logpdf(x), indexed.density_at(u).logpdf(x))


def test_a_removable_point_is_filled_in_sums_and_in_grouped_terms():
    term, names = "X^2 + X + log(sinh(2*X)/X)", [f"x{i}" for i in range(9)]
    typed = sg.GradientModel(" + ".join(term.replace("X", x) for x in names), names, (), "numpy")
    indexed = bound(f"Sum({term.replace('X', 'x[i]')}, (i, 1, n))", "", 9)
    for model in typed, indexed:
        assert_close(model.arrays.hessian(np.zeros((1, 9)), [])[0], (2 + 4 / 3) * np.eye(9))
        assert_close(model.density_at([]).to_reference(np.zeros((1, 9))), np.ones((1, 9)))


def test_a_hessian_or_a_fit_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(sg.InputError, match="limit is"):
        bound(f"{SQUARES} + Sum(x[i]*x[j]*c, (j, 1, i), (i, 1, n))", "c", 9000).density_at([0])
    with pytest.raises(sg.InputError, match="5,000 parameters"):
        bound(f"{SQUARES} - Sum(b[i]*x[i], (i, 1, n))", "b[n]", 5000).fit(
            np.eye(2, 5000), penalty=1
        )


def test_a_network_with_decimal_weights_is_grouped_though_sympy_makes_them_powers():
    rng = np.random.default_rng(0)
    V, W = rng.uniform(0.1, 1, (3, 8)).round(2), rng.normal(size=(8, 3)).round(2)
    units = [f"softplus({a}*x + {b}*y + {c})" for a, b, c in W]
    layer = (" + ".join(map("{}*{}".format, v, units)) for v in V)
    text = "x^2/2 + y^2/2 + " + " + ".join(f"softplus({t} - 5.5)" for t in layer)
    arrays, x = sg.GradientModel(text, "x y", backend="numpy").arrays, rng.normal(size=(4, 2))
    t = x @ W[:, :2].T + W[:, 2]
    expected = x + (expit(np.logaddexp(0, t) @ V.T - 5.5) @ V * expit(t)) @ W[:, :2]
    assert_close(arrays.at([]).gradient(x), expected)
    assert len(arrays.structured.screened.steps) < 80


@pytest.mark.parametrize("n", [200, 201, 202])
def test_a_band_is_eliminated_in_few_rounds_whatever_its_ends(n):
    model = bound(f"{SQUARES} + Sum(cosh(x[i] - 2*x[i+1] + x[i+2]), (i, 1, n - 2))", "", n)
    assert model.lowering.structured.screened.work < 50 * n


def test_machine_code_sums_logs_of_any_size_and_exchanges_rows():
    pytest.importorskip("llvmlite")
    x, rng = Input(9, Level.POINTS), np.random.default_rng(0)
    inverse = Inverse(x, 3)
    outputs = summed(formula(sp.log(argument(0)), x)), inverse, LogDeterminant(inverse)
    wide = 10.0 ** rng.uniform(-300, 300, (9, 20))
    wide[:2, :4] = [0, -1, np.inf, 5e-324]
    permutations = np.array([rng.permutation(np.eye(3)).ravel() for _ in range(20)]).T
    for output, values in zip(
        outputs, [wide, *[permutations + rng.random((9, 20)) / 9] * 2], strict=True
    ):
        found = []
        for schedule in Schedule([output], "llvm"), Schedule([output], "numpy"):
            schedule.prepare()
            with np.errstate(all="ignore"):
                found.append(schedule.run(schedule.start(), {x: values})[output])
        np.testing.assert_allclose(*found, rtol=1e-11)


def test_a_search_that_machine_code_leaves_unsolved_is_finished(monkeypatch):
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(lowering, "_MOST_MOVES_IN_ONE_CALL", 2)
    density = bound(*POTENTIALS["chain"], 14, "llvm").density_at([1, 1])
    y = np.random.default_rng(0).normal(size=(20, 14)) * (np.arange(20) % 2)[:, np.newaxis]
    assert_close(density.to_reference(density.from_reference(y)), y)


@pytest.mark.slow
def test_the_narrow_tile_of_many_small_calls_gives_the_same_values(monkeypatch):
    tiles = pytest.importorskip("symgeom.codegen.arrays.tiles")
    model = bound(*POTENTIALS["log-sum-exp"], 14, "llvm")
    u, x = problem(model, 3)
    density = model.density_at(u)
    wide = density.logpdf(x), density.from_reference(x)
    monkeypatch.setattr(tiles, "_CALLS_BEFORE_NARROW", 0)
    assert_close(density.logpdf(x), wide[0])
    assert_close(density.from_reference(x), wide[1])


@pytest.mark.parametrize("small", [0, 1e-7])
def test_derivatives_are_right_where_the_diagonal_part_is_singular(small):
    text = "Sum((x[i] - b)^4, (i, 1, n)) + c*Sum(x[i], (i, 1, n))^2"
    model = bound(text, "b c", n := 14)
    u, x = problem(model)
    x[1, 3], whole = u[0] + small, model.tangents.at(u)
    assert whole.potential.programs.rank == 1
    whole.potential = whole.whole
    for integrand in integrands.likelihood, integrands.m_metric, integrands.g_metric:
        found = integrands.total(integrand, model.tangents.at(u), x)[0]
        assert_close(found, integrands.total(integrand, whole, x)[0])
    G = np.diag(12 * (x[1] - u[0]) ** 2) + 2 * u[1]
    g = 4 * (x[1] - u[0]) ** 3 + 2 * u[1] * x[1].sum()
    slope = 2 * np.linalg.solve(G, np.ones(n)).sum() - 2 * x[1].sum() * g.sum()
    assert_close(integrands.total(integrands.score, model.tangents.at(u), x[1:2])[0, 1], slope)


def test_a_heavy_sum_over_many_variables_stays_apart():
    model = bound(f"{SQUARES} + c*Sum(x[i], (i, 1, n))^2/2", "c", n := 400)
    density, x = model.density_at(np.array([1e3])), problem(model)[1] / 1e4
    assert density.potential.programs.rank == 1
    g = x + 1e3 * x.sum(axis=1, keepdims=True)
    expected = np.log1p(1e3 * n) - (g**2).sum(axis=1) / 2 - n * np.log(2 * np.pi) / 2
    assert_close(density.logpdf(x), expected)


def test_the_search_does_not_cycle_on_a_potential_that_is_nearly_a_maximum():
    model = bound(f"a*{SQUARES} + 30*log(Sum(exp(x[i]), (i, 1, n)))", "a", 18)
    density, y = model.density_at(np.array([1e-4])), problem(model, 8)[1]
    np.testing.assert_allclose(density.to_reference(density.from_reference(y)), y, atol=1e-8)
