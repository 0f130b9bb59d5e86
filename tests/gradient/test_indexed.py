import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg
from symgeom.algebra.indices import written_out

SEPARABLE = "Sum(x[i]^2/2 + c*log(cosh(x[i])), (i, 1, n))"
CHAIN = "norm(x)^2/2 + c*Sum(log(cosh(x[i+1] - x[i])), (i, 1, n-1))"
RIDGES = "c*norm(x)^2/2 + Sum(a[k]*softplus(Sum(w[k,i]*x[i], (i,1,n)) + b[k]), (k,1,K))"
NETWORK = "norm(x)^2/2 + dot(a, softplus(U*softplus(W*x + b) + V*x + d))"
WEIGHTS = "a[L] U[L,K] W[K,n] b[K] V[L,n] d[L]"


def at_sizes(model, n=3, K=2, L=2):
    sizes = {"n": n, "K": K, "L": L}
    return model.bind({size: sizes[size.name] for size in model.declaration.sizes})


def by_name(expr):
    """Write each entry as the symbol that an expanded model has for it."""
    names = {e: sp.Symbol(str(e).replace(" ", ""), real=True) for e in expr.atoms(sp.Indexed)}
    return expr.xreplace(names)


@pytest.mark.parametrize(
    ("psi", "variables", "params"),
    [
        (SEPARABLE, "x[n]", "c"),
        (CHAIN, "x[n]", "c"),
        (RIDGES, "x[n]", "c a[K] w[K,n] b[K]"),
        ("x.T*A*x + c*logsumexp(x) + y^2*(1 + x[n]^2)", "x[n] y", "c A[n,n]"),
        ("Sum(Sum(i*cosh(x[i] - c*x[j]), (j, i+1, n)) + x[n+1-i]*x[i], (i, 1, n))", "x[n]", "c"),
        ("trace(X.T*X) + c*Sum(Max(0, X[k,1] - X[k,n])^3, (k, 1, K))", "X[K,n]", "c"),
    ],
)
def test_index_formulas_agree_with_those_of_the_written_out_potential(psi, variables, params):
    model = sg.GradientModel(psi, variables, params)
    small = at_sizes(model).expanded()
    sizes = {size: {"n": 3, "K": 2}[size.name] for size in model.declaration.sizes}
    symbols = small.variables + small.params
    point = {s: sp.Float(0.9 * np.sin(1 + 3 * k) ** 2 + 0.1) for k, s in enumerate(symbols)}
    for method in "gradient", "hessian":
        found = by_name(getattr(model, method)().xreplace(sizes).doit()).xreplace(point)
        assert (found - getattr(small, method)().xreplace(point)).norm() < 1e-12


@pytest.mark.parametrize("psi", [SEPARABLE, CHAIN])
def test_the_log_density_and_the_score_are_those_of_the_numbers(psi):
    model = at_sizes(sg.GradientModel(psi, "x[n]", "c"))
    dist, x = model(c=0.7), [0.3, -1.2, 0.5]
    point = dict(zip(model.variables + model.params, [*x, 0.7], strict=True))
    log_p, score = (written_out(e).doit() for e in (model.log_density(), model.score()[0]))
    assert float(by_name(log_p).xreplace(point)) == pytest.approx(dist.logpdf(x))
    assert float(by_name(score).xreplace(point)) == pytest.approx(dist.score([x])[0])


@pytest.mark.parametrize(
    ("psi", "params", "condition", "is_exact"),
    [
        (SEPARABLE, "c", "c > -1", True),
        ("Sum(x_i^2/2 + a_i*log(cosh(x_i)), (i, 1, n))", "a[n]", "(a[i] > -1 for i = 1..n)", True),
        (CHAIN, "c", "c > -1/4", False),
        ("dot(x, x)/2 - r*Sum(x[i]*x[i+1], (i, 1, n-1))", "r", "Abs(r) < 1/2", False),
        ("norm(x)^2/2 + c*sqrt(1 + norm(x)^2)", "c", "c > -1", True),
        ("norm(x)^2/2 + c*logsumexp(x)", "c", "c > -2", False),
        ("norm(x)^2/2 + c*sum(x)^2", "c", "2*c*n > -1", False),
        (RIDGES, "c a[K] w[K,n] b[K]", "(c > 0) & (a[k] >= 0 for k = 1..K)", False),
        ("x.T*A*x/2", "A[n,n]", "PositiveDefinite(M[i, j] = A[i, j]/2 + A[j, i]/2)", True),
        ("Sum(log(cosh(x[i])), (i, 1, n))", "", "None", False),
    ],
)
def test_the_admissible_range_holds_for_every_size(psi, params, condition, is_exact):
    found = sg.GradientModel(psi, "x[n]", params).admissible()
    assert (str(found.condition), found.is_exact) == (condition, is_exact)


@pytest.mark.parametrize(
    ("psi", "params"),
    [
        (CHAIN, "c"),
        (RIDGES, "c a[K] w[K,n] b[K]"),
        (NETWORK, WEIGHTS),
        ("norm(x)^2/2 + c*sqrt(1 + x.T*A*x)", "c A[n,n]"),
        ("norm(x)^2/2 + c*logsumexp(W*x)", "c W[K,n]"),
        ("norm(x)^2/2 + Sum(a[i]*cos(x[i] - x[i-1]), (i, 2, n))", "a[n]"),
        ("norm(x)^2 + c*Sum(Sum(cos(x[i] - x[j]), (j, 1, i)), (i, 1, n))", "c"),
    ],
)
def test_proved_values_have_a_definite_hessian(psi, params):
    model, proved = at_sizes(sg.GradientModel(psi, "x[n]", params), n=5), 0
    rng = np.random.default_rng(0)
    for trial in range(24):
        u = rng.normal(0.2, 0.4, len(model.params))
        u = abs(u) if trial % 3 == 0 else u
        if "A[n,n]" in params:
            u[1:] = (np.eye(5) + 0.3 * u[1:].reshape(5, 5)).ravel()
        if model.certificate.holds(u):
            G = model.evaluator.hessian(rng.normal(size=(200, 5)) * rng.random((200, 1)) * 4, u)
            assert np.linalg.eigvalsh(G).min() > 0
            proved += 1
    assert proved >= 3


def test_a_network_is_certified_for_nonnegative_weights_and_refuted_beyond():
    model = sg.GradientModel(NETWORK, "x[n]", WEIGHTS)
    assert {str(part.args[0]).split("[")[0] for part in model.admissible().condition.args} == {
        "a",
        "U",
    }
    rng, model = np.random.default_rng(1), at_sizes(model, n=6, K=5, L=4)
    free = {"W": rng.normal(size=(5, 6)), "b": 0, "V": rng.normal(size=(4, 6)), "d": 0}
    dist = model(a=1, U=rng.random((4, 5)), **free)
    assert stats.kstest(dist.to_normal(dist.sample(300, rng=0)).ravel(), "norm").pvalue > 0.01
    with pytest.raises(sg.NotConvexError) as caught:
        model(a=1, U=-9, **free)
    u = model.signature.floats({"a": 1, "U": -9, **free})
    assert np.linalg.eigvalsh(model.evaluator.hessian(caught.value.witness[None], u)).min() < 0


def test_a_thousand_entries_are_independent_copies_of_one():
    model = sg.GradientModel(SEPARABLE, "x[n]", "c").bind(n=1000)
    single = sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c")
    x = model(c=2).sample(20, rng=0)
    assert model.psi.count(sp.Indexed) == 2
    expected = single.bind(c=2)().logpdf(x.ravel()).reshape(x.shape).sum(axis=1)
    assert model.bind(c=2)().logpdf(x) == pytest.approx(expected)
    with pytest.raises(sg.NotConvexError, match="c > -1"):
        model(c=-1.5)


def test_a_bound_matrix_gives_the_sizes_and_the_normal_law():
    A = np.array([[2, 0.5, 0, 0, 0], [0.5, 1, 0, 0, 0], *np.eye(5)[2:]])
    model = sg.GradientModel("x.T*A*x/2 - dot(b, x)", "x[n]", "A[n,n] b[n]").bind(A=A)
    b, x = np.arange(5.0), np.ones(5)
    normal = stats.multivariate_normal(np.linalg.solve(A, b), np.linalg.inv(A @ A))
    assert model.admissible().condition is sp.true
    assert pickle.loads(pickle.dumps(model(b=b))).logpdf(x) == pytest.approx(normal.logpdf(x))


def test_a_fit_takes_and_returns_arrays():
    model = sg.GradientModel("Sum(s[i]*x[i]^2/2 - b[i]*x[i], (i, 1, 3))", "x[3]", "s[3] b[3]")
    X = np.random.default_rng(0).normal([1, 2, 3], [1, 2, 0.5], (400, 3))
    fit = model.fit(X, start={"s": np.ones(3), "b": 0}, penalty={"b": np.zeros(3)})
    assert fit.params["s"] == pytest.approx(1 / X.std(axis=0))
    assert fit.stderr["s"] == pytest.approx(fit.params["s"] / np.sqrt(800), rel=1e-5)
    assert fit.aic == pytest.approx(12 - 2 * fit.loglik)
    assert "b[3]" in fit.summary()
    assert fit.to_dict()["params"]["b"] == fit.params["b"].tolist()


def test_a_quadratic_form_is_fitted_with_a_symmetric_matrix():
    X = np.random.default_rng(0).normal(size=(200, 3)) @ [[1, 0.5, 0], [0, 1, -1], [0, 0, 2]] + 1
    fit = sg.GradientModel("x.T*A*x/2 - dot(b, x)", "x[3]", "A[3,3] b[3]").fit(X)
    A = fit.params["A"]
    assert np.linalg.inv(A @ A) == pytest.approx(np.cov(X.T, bias=True), rel=1e-6)
    assert (fit.stderr["A"] == fit.stderr["A"].T).all()
    assert fit.aic == pytest.approx(2 * 9 - 2 * fit.loglik)


def test_exponents_that_cancel_in_their_sum_prove_nothing():
    wave = "Sum(sin(3*x[i]), (i, 1, n))"
    model = sg.GradientModel(f"norm(x)^2/2 + log(exp({wave}) + exp(-{wave}))", "x[n]")
    assert model.admissible().condition is None


def test_sympy_objects_keep_their_symbols():
    x, (i, n, c) = sp.IndexedBase("x"), sp.symbols("i n c")
    model = sg.GradientModel(sp.Sum(x[i] ** 2 / 2 + c * sp.cos(x[i]), (i, 1, n)), "x[n]", c)
    assert model.admissible().condition == (abs(c) < 1)
    assert model.gradient()[0] == x[1] - c * sp.sin(x[1])
    y, A = sp.MatrixSymbol("y", n, 1), sp.MatrixSymbol("A", n, n)
    dist = sg.GradientModel(y.T * A * y / 2, y, A).bind({A: 2 * np.eye(2)})()
    assert dist.logpdf([0, 0]) == pytest.approx(np.log(4 / (2 * np.pi)))


def test_an_idx_is_an_index_and_a_declared_sign_is_taken_for_granted():
    i, x = sp.Idx("i"), sp.IndexedBase("x", shape=(3,))
    a = sp.IndexedBase("a", shape=(3,), nonnegative=True)
    model = sg.GradientModel(sp.Sum(x[i] ** 2 / 2 + a[i] * x[i] ** 4, (i, 1, 3)), x, a)
    assert model.admissible().condition is sp.true
    with pytest.raises(sg.InputError, match="declared sign"):
        model(a=[1, -1, 1])


def test_models_with_different_bound_arrays_differ():
    model = sg.GradientModel("x.T*A*x/2", "x[n]", "A[n,n]")
    assert model.bind(A=np.eye(2)) == model.bind(A=np.eye(2)) != model.bind(A=2 * np.eye(2))


def test_supports_and_covariates_hold_for_each_entry():
    psi = "Sum(a[i]*(x[i]*log(x[i]) - x[i]), (i, 1, n)) - x.T*B*z"
    model = sg.GradientModel(psi, "x[n]", "a[n] B[n,p]", support=(0, None), covariates="z[p]")
    assert str(model.admissible().condition) == "(a[i] > 0 for i = 1..n)"
    a, B, z, x = np.array([1, 2.0]), np.array([[1, 0, 2], [0.5, 1, 0]]), [0.1, 0.2, 0.3], [1.5, 0.4]
    expected = stats.lognorm(1 / a, scale=np.exp(B @ z / a)).logpdf(x).sum()
    assert model.bind(a=a, B=B)().logpdf(x, given=z) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda m: sg.GradientModel(SEPARABLE, "x[n", "c"), r"x\[n.*malformed"),
        (lambda m: sg.GradientModel("Sum(x[i+1]^2, (i, 1, n))", "x[n]"), r"x\[i \+ 1\] is out of"),
        (lambda m: sg.GradientModel("norm(x)^2 + x[4]", "x[n]").bind(n=3), r"x\[4\] is out of"),
        (lambda m: sg.GradientModel("Sum(w[i]*x[i]^2, (i, 1, n))", "x[n]"), "w is not declared"),
        (lambda m: sg.GradientModel("x[i]^2", "x[n]"), "holds i"),
        (lambda m: sg.GradientModel("norm(x)^2 + norm(x)", "x[n]"), "kink"),
        (lambda m: m(c=1), "size n is not bound"),
        (lambda m: m.fit(np.ones((5, 2))), "size n is not bound"),
        (lambda m: m.bind(n=2.5), "size n is 2.5"),
        (lambda m: m.bind(n=10**7), "limit is 100,000"),
        (lambda m: m.bind(k=2), "k is not an open size"),
        (lambda m: m.bind(n=3, c=[1, 2]), r"c has shape \(2,\)"),
        (lambda m: m.bind(n=3)(c=1).logpdf(np.ones(4)), "3"),
    ],
)
def test_faults_are_refused_by_name(act, words):
    with pytest.raises(sg.InputError, match=words):
        act(sg.GradientModel(SEPARABLE, "x[n]", "c"))


def test_a_saved_model_keeps_its_sums_and_its_bound_arrays(tmp_path):
    rng = np.random.default_rng(0)
    model = sg.GradientModel(RIDGES, "x[n]", "c a[K] w[K,n] b[K]").bind(w=rng.normal(size=(7, 5)))
    dist = model(c=1, a=rng.random(7), b=rng.normal(size=7))
    sg.save(dist, tmp_path / "ridges.json")
    loaded, x = sg.load(tmp_path / "ridges.json"), rng.normal(size=(3, 5))
    assert loaded.model.psi == model.psi
    assert (loaded.params["a"] == dist.params["a"]).all()
    assert (loaded.logpdf(x) == dist.logpdf(x)).all()


def test_a_sum_of_negative_powers_is_no_norm():
    model = sg.GradientModel("norm(x)^2/2 + 9/Sum(x[i]^(-2), (i, 1, n))", "x[n]")
    assert model.admissible().condition is None


def test_a_sum_with_an_open_size_needs_no_array():
    psi = "x^2/2 + c*Sum(softplus(x - k), (k, 1, {}))"
    model, written = (sg.GradientModel(psi.format(last), "x", "c") for last in ("K", 3))
    assert model.admissible().condition.subs(model.params[0], 1)
    assert model.bind(K=3)(c=2).logpdf([0, 2]) == pytest.approx(written(c=2).logpdf([0, 2]))


def test_entries_that_no_sum_reaches_are_left_out_of_a_fit():
    psi = "norm(x)^2/2 + Sum(Sum(J[i,j]*x[i]*x[j], (j, i+1, n)), (i, 1, n))"
    rows = np.random.default_rng(0).normal(size=(100, 3))
    fit = sg.GradientModel(psi, "x[n]", "J[n,n]").bind(n=3).fit(rows)
    written = sg.GradientModel("(x^2 + y^2 + z^2)/2 + a*x*y + b*x*z + c*y*z", "x y z", "a b c")
    known, upper = written.fit(rows), np.triu_indices(3, 1)
    assert fit.params["J"][upper] == pytest.approx(list(known.params.values()), abs=1e-6)
    assert fit.stderr["J"][upper] == pytest.approx(list(known.stderr.values()), rel=1e-5)
    assert not np.tril(fit.params["J"]).any()
    assert fit.aic == pytest.approx(known.aic)


def test_a_product_of_bounded_factors_takes_a_bounded_curvature():
    model = sg.GradientModel("(x^2 + y^2)/2 + c*atan(x)*atan(y)", "x y", "c")
    edge = float(model.admissible().condition.rhs)
    assert edge == pytest.approx(1 / (1 + 3 * np.sqrt(3) * np.pi / 16))  # Gershgorin's bound
