"""Gradient models whose reference is not the standard normal."""

import ctypes
import pickle
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg
from symgeom.algebra import log_density as declaration

LOG_COSH = "x^2/2 + c*log(cosh(x))"
CURVED = "exp(a)*x^2/2 + y^2/2 + a*b*y + log(1 + exp(b*x + y))"
VALUES, POINTS = np.array([0.3, -0.8]), np.array([[0.5, -1], [-1.5, 0.25], [2, 1], [-4, 3]])
DENSITIES = {
    "logistic": "exp(-y)/(1 + exp(-y))^2",
    "Student": "6*sqrt(3)/(pi*(3 + y^2)^2)",
    "Gumbel": "exp(-y - exp(-y))",
    "Laplace": "exp(-abs(y))/2",
    "normal": "exp(-y^2/2)/sqrt(2*pi)",
}


@cache
def reference(name):
    if name == "nested":
        psi = "(x^2 + y^2)/2 + c*log(cosh(x - y))"
        return sg.GradientModel(psi, "x y", "c", reference=reference("logistic"))(c=0.5)
    if name == "mixed":
        return [reference("Gumbel"), reference("Student")]
    return sg.Reference(DENSITIES[name], "y")


@cache
def curved(name):
    return sg.GradientModel(CURVED, "x y", "a b", reference=reference(name))


def test_the_logistic_reference_has_its_known_values():
    model = sg.GradientModel(LOG_COSH, "x", "c", reference=reference("logistic"))
    dist = model(c=0.5)
    assert dist.logpdf(1) == pytest.approx(-1.6386781774856, abs=1e-13)
    for kind in "emg":
        assert dist.metric(kind).item() == pytest.approx(0.31017237967213, rel=1e-7)
    gap = dist.connection(dual=True) - dist.connection()
    assert gap.item() == pytest.approx(-0.287963738068272, rel=1e-7)
    assert float(model.fisher()[0].subs(*model.params, 0.5)) == pytest.approx(0.31017237967213)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mixed", "nested"])
def test_every_result_matches_automatic_differentiation(name):
    jax = pytest.importorskip("jax")
    jnp, softplus = jax.numpy, jax.nn.softplus

    def log_p(log_q, g, G):
        return log_q(g) + jnp.log(G[0, 0] * G[1, 1] - G[0, 1] * G[1, 0])

    def log_q(y):
        if name == "mixed":
            return -y[0] - jnp.exp(-y[0]) + jax.scipy.stats.t.logpdf(y[1], 3)
        inner = lambda v: v @ v / 2 + jnp.log(jnp.cosh(v[0] - v[1])) / 2  # noqa: E731
        logistic = lambda v: -(softplus(v) + softplus(-v)).sum()  # noqa: E731
        return log_p(logistic, jax.grad(inner)(y), jax.hessian(inner)(y))

    def jet(u, x):
        def psi(v):
            quadratic = jnp.exp(u[0]) * v[0] ** 2 / 2 + v[1] ** 2 / 2 + u[0] * u[1] * v[1]
            return quadratic + jnp.log1p(jnp.exp(u[1] * v[0] + v[1]))

        return jnp.append(jax.grad(psi)(x), jax.hessian(psi)(x))

    def results(x):
        def loss(z):
            return -log_p(log_q, z[:2], z[2:].reshape(2, 2))

        D, z = jax.jacfwd, jet(VALUES, x)
        first, second = D(jet)(VALUES, x), D(D(jet))(VALUES, x)
        H, third = D(D(loss))(z), D(D(D(loss)))(z)
        Gamma = jnp.einsum("iab,ij,jc->abc", second, H, first)
        dual = Gamma + jnp.einsum("ijk,ia,jb,kc->abc", third, first, first, first)
        return -loss(z), -D(loss)(z) @ first, first.T @ H @ first, Gamma, dual

    with jax.enable_x64(True):
        expected = [
            np.mean(part, axis=0) for part in map(np.array, jax.jit(jax.vmap(results))(POINTS))
        ]
    dist = curved(name)(VALUES)
    found = dist.logpdf(POINTS).mean(), dist.score(POINTS), dist.metric("g", POINTS)
    found += dist.connection(False, POINTS), dist.connection(True, POINTS)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.parametrize("name", ["mixed", "nested"])
def test_symbolic_results_kernels_and_exports_agree(name):
    model, point = curved(name), POINTS[:1]
    dist, at = (
        model(VALUES),
        dict(zip(model.variables + model.params, [0.5, -1, *VALUES], strict=True)),
    )
    exported = {}
    exec(sg.export(dist, "numpy"), exported)
    pairs = [
        (model.log_density(), dist.logpdf(point)[0]),
        (model.log_density().doit(), exported["logpdf"](point)[0]),
        (model.score()[1], dist.score(point)[1]),
        (model.score()[0].doit(), exported["score"](point)[0, 0]),
        (model.metric("g")[0, 1], dist.metric("g", point)[0, 1]),
        (model.connection(dual=True)[0, 1, 1], dist.connection(True, point)[0, 1, 1]),
    ]
    for formula, number in pairs:
        assert float(formula.xreplace(at)) == pytest.approx(number, rel=1e-11)
    np.testing.assert_allclose(exported["from_reference"](dist.to_reference(POINTS)), POINTS)
    np.testing.assert_allclose(dist.from_normal(dist.to_normal(POINTS)), POINTS)
    np.testing.assert_equal(pickle.loads(pickle.dumps(dist)).logpdf(POINTS), dist.logpdf(POINTS))
    assert pickle.loads(pickle.dumps(model.score())) == model.score()


def test_results_print_with_the_derivatives_of_v():
    model = curved("mixed")
    assert str(model.log_density()) == "-V(g) + log det G"
    assert str(model.metric("g")[0, 1]) == "V''(g)[g_a, g_b] + tr(G^-1 G_a G^-1 G_b)"
    assert sp.diff(model.log_density(), model.params[0]) == model.score()[0]


def test_the_fast_path_for_the_normal_matches_the_normal_typed_out():
    fast, general = sg.GradientModel(CURVED, "x y", "a b")(VALUES), curved("normal")(VALUES)
    np.testing.assert_allclose(fast.sample(50, rng=0), general.sample(50, rng=0), atol=1e-12)
    np.testing.assert_allclose(fast.logpdf(POINTS), general.logpdf(POINTS), rtol=1e-13)
    np.testing.assert_allclose(fast.curvature(POINTS), general.curvature(POINTS), atol=1e-12)


@pytest.mark.parametrize("name", [None, "mixed", "nested"])
def test_the_ridge_gram_matrix_matches_the_general_metric(name):
    psi = "a*x^2 + b*x*y + y^2 + k*y + c*log(1 + exp(x - 2*y))"
    model = sg.GradientModel(psi, "x y", "a b k c", reference=name and reference(name))
    dist = model(a=1, b=0.3, k=-0.4, c=0.7)
    one_by_one = [dist.metric("g", point[np.newaxis]) for point in POINTS]  # never by features
    np.testing.assert_allclose(dist.metric("g", POINTS), np.mean(one_by_one, axis=0), rtol=1e-12)


def test_curvature_matches_differences_of_the_connection():
    def parts(u):
        dist = curved("mixed")(u)
        J = dist.metric("g", POINTS)
        return J, sum(dist.connection(dual, POINTS) for dual in (0, 1)) / 2 @ np.linalg.inv(J)

    J, Gamma = parts(VALUES)
    half = np.array(
        [(parts(VALUES + h)[1] - parts(VALUES - h)[1]) / 2e-5 for h in 1e-5 * np.eye(2)]
    )
    half += np.einsum("bcf,afe->abce", Gamma, Gamma)
    expected = (half - half.swapaxes(0, 1)) @ J
    np.testing.assert_allclose(curved("mixed")(VALUES).curvature(POINTS), expected, atol=1e-5)


def test_draws_are_exact():
    y = (dist := curved("mixed")(VALUES)).to_reference(dist.sample(3000, rng=1))
    assert stats.kstest(y[:, 0], stats.gumbel_r.cdf).pvalue > 0.01
    assert stats.kstest(y[:, 1], stats.t(3).cdf).pvalue > 0.01


@pytest.mark.parametrize(("name", "scale", "location"), [("Student", 1, 2 / 3), ("Laplace", 1, 1)])
@pytest.mark.parametrize("m", [1, 2])
def test_location_and_scale_have_their_textbook_information(name, scale, location, m):
    psi = " + ".join(f"a*{v}^2/2 + b*{v}" for v in "xy"[:m])
    dist = sg.GradientModel(psi, list("xy"[:m]), "a b", reference=reference(name))(a=1, b=0)
    np.testing.assert_allclose(dist.metric("e") / m, np.diag([scale, location]), atol=1e-7)


def test_a_boundary_is_reported_for_one_of_two_nearly_collinear_parameters():
    narrow, rest = sg.Reference("1000/(pi*cosh(1000*y))", "y"), "b*x + c*log(cosh(x))"
    model = sg.GradientModel(f"a*x^2/2 + {rest}", "x", "a b c", reference=narrow)
    rows = model(a=1.5, b=-0.5, c=0.7).sample(2000, rng=1)
    fit = model.fit(rows)
    fixed = sg.GradientModel(f"x^2/2000 + {rest}", "x", "b c", reference=narrow).fit(rows)
    assert fixed.loglik < fit.loglik
    assert fit.at_boundary == ("a",)
    assert [fit.stderr[p] for p in "bc"] == pytest.approx(list(fixed.stderr.values()), rel=1e-4)


@pytest.mark.parametrize("m", [1, 2])
def test_the_far_tail_of_a_cauchy_reference_is_inverted(m):
    psi = "x^2/2 + log(cosh(x))" + " + y^2 + x*y" * (m - 1)
    dist = sg.GradientModel(psi, list("xy"[:m]), reference=sg.Reference("1/(pi*(1 + y^2))", "y"))()
    z = np.array([[-30.0, 30], [35, 29]])[:, :m]
    y = np.sign(z) / (np.pi * stats.norm.sf(abs(z)))  # so far out, log cosh has no effect
    expected = y @ np.linalg.inv(np.array([[1, 1], [1, 2]])[:m, :m])
    np.testing.assert_allclose(dist.from_normal(z), expected, rtol=1e-9)


def test_a_kink_has_a_score_but_no_g_metric():
    model = sg.GradientModel("x^2/2 + b*x", "x", "b", reference=reference("Laplace"))
    dist = model(b=0.7)
    assert dist.score(model(b=0)).item() == pytest.approx(np.exp(-0.7) - 1, rel=1e-7)
    for call in (lambda: dist.metric("g"), dist.connection, lambda: model.metric("g")):
        with pytest.raises(sg.InputError, match=r"kink.*no g-metric"):
            call()


@pytest.mark.parametrize("method", "gme")
def test_a_fit_under_a_kink_finds_the_median_and_the_mean_deviation(method):
    model = sg.GradientModel("a*x^2/2 + b*x", "x", "a b", reference=reference("Laplace"))
    rows = stats.laplace(3, 2).rvs(301, random_state=0)
    fit, (location, scale) = model.fit(rows, method), stats.laplace.fit(rows)
    assert list(fit.params.values()) == pytest.approx([1 / scale, -location / scale], rel=1e-7)
    assert fit.loglik == pytest.approx(stats.laplace(location, scale).logpdf(rows).sum(), abs=1e-6)
    assert fit.stderr["a"] == pytest.approx(1 / scale / np.sqrt(301), rel=0.2)


@pytest.mark.parametrize("method", "gme")
def test_a_reference_that_is_not_log_concave_fits_without_the_claim_of_convexity(method):
    model = sg.GradientModel("a*x^2/2 + b*x", "x", "a b", reference=reference("Student"))
    rows = stats.t(3, 50, 2).rvs(300, random_state=0)
    best = stats.t(*stats.t.fit(rows, fdf=3)).logpdf(rows).sum()
    assert model.is_g_flat
    assert model.tangents.is_flat
    assert not model.law.is_log_concave
    assert model.fit(rows, method).loglik == pytest.approx(best, abs=1e-5)


def test_a_cusp_has_no_fit():
    cusp = sg.Reference("exp(-sqrt(abs(y)))/4", "y")
    with pytest.raises(sg.InputError, match="cusp at 0"):
        sg.GradientModel("x^2/2 + b*x", "x", "b", reference=cusp).fit([0.5, 1, 3])


def test_a_mean_that_does_not_exist_is_refused():
    under = sg.GradientModel("x^2/2", "x", reference=reference("Student"))()
    with pytest.raises(sg.ConvergenceError, match="no mean"):
        sg.GradientModel("a*x^2/2", "x", "a")(a=1).metric("m", under)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda: [reference("logistic")], "has 1 variables, and the model 2"),
        (lambda: "logistic", "of type str"),
    ],
)
def test_a_reference_that_cannot_serve_is_refused(given, cause):
    with pytest.raises(sg.InputError, match=cause):
        sg.GradientModel("x^2 + y^2", "x y", reference=given())


def test_no_distribution_is_built_for_refuted_values():
    with pytest.raises(sg.NotConvexError):
        sg.GradientDistribution(sg.models.arctan(), (0.5,), "proved")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_everything_follows_the_one_declaration_of_log_p(monkeypatch, tmp_path):
    def altered(log_reference, log_determinant):
        return 2 * log_reference + 3 * log_determinant

    monkeypatch.setattr(declaration.log_density, "__code__", altered.__code__)
    model, x = sg.GradientModel("a*x^2/2", "x", "a"), np.array([-1.0, 2.0])
    dist, at = model(a=2), {model.variables[0]: 2, model.params[0]: 2}

    def log_p(a):
        return 2 * stats.norm.logpdf(a * x) + 3 * np.log(a)

    np.testing.assert_allclose(dist.logpdf(x), log_p(2))
    assert dist.score(x).item() == pytest.approx(np.mean(3 / 2 - 4 * x**2))
    assert dist.metric("g", x).item() == pytest.approx(np.mean(3 / 4 + 2 * x**2))
    assert dist.connection(True, x).item() == pytest.approx(-6 / 8)
    assert model.metric("g")[0].xreplace(at).doit() == sp.Rational(3, 4) + 8
    assert model.fit(x).loglik == pytest.approx(log_p(np.sqrt(3 / 5)).sum())

    (tmp_path / "model.c").write_text(sg.export(model, "c"))
    subprocess.run(
        ["cc", "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True
    )
    library, two, out = ctypes.CDLL(tmp_path / "model.so"), ctypes.c_double(2), ctypes.c_double()
    library.logpdf.restype = ctypes.c_double
    assert library.logpdf(ctypes.byref(two), ctypes.byref(two)) == pytest.approx(log_p(2)[1])
    library.score(*map(ctypes.byref, (two, two, out)))
    assert out.value == pytest.approx(3 / 2 - 16)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Laplace", "nested"])
@pytest.mark.parametrize("target", ["jax", "torch"])
def test_the_gradient_of_an_exported_logpdf_is_the_score(name, target):
    library, dist, exported = pytest.importorskip(target), curved(name)(VALUES), {}
    exec(sg.export(dist, target), exported)

    def mean(u):
        return exported["logpdf"](POINTS, u).mean()

    if target == "torch":
        slopes = library.func.grad(mean)(library.tensor(VALUES))
    else:
        with library.enable_x64(True):
            slopes = library.grad(mean)(VALUES)
    np.testing.assert_allclose(slopes, dist.score(POINTS), rtol=1e-11)
