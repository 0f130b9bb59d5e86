import pickle

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import symgeom as sg

CURVED = "u1*u2*x1 + x1^2*exp(u1)/2 + x2^2*(u2^2 + 1)/2 + log(exp(u1*x1 + u2*x2) + 1)"
SAMPLE = [[0.5, -1], [-1.5, 0.25], [2, 1], [0, 0.75], [-0.5, -2]]
# From 40-digit arithmetic, at u = (0.8, −1.3) under SAMPLE.
KNOWN = {
    "loglik": -9.9310666529150662273,
    "S": [-6.573116481503040197, 11.813102264952837721],
    "J_m": [
        108.31816354936992598,
        -15.213677224331290232,
        -15.213677224331290232,
        378.52214165751585132,
    ],
    "J_g": [
        9.6928624272572301078,
        0.086161056569215878311,
        0.086161056569215878311,
        14.153397697758938593,
    ],
    "du_m": [-0.056619701444982126137, 0.028932807879280953083],
    "du_g": [-0.6855962597340714281, 0.8388214771179134118],
    "Gamma": [
        [9.3038339768974010227, 0.52241454721995646398],
        *[[-0.35617034705199325991, 0.63695232977731668993]] * 2,
        [-0.29443685101001593274, -9.2177665008256004764],
    ],
    "dual": [
        [6.9538855650576955031, 0.48994891489903193843],
        *[[-0.38863597937291778546, 0.69448586387760565334]] * 2,
        [-0.23690331690972696933, -7.2816005380364903406],
    ],
}


@pytest.fixture(scope="module")
def curved():
    return sg.GradientModel(CURVED, "x1 x2", "u1 u2")


@pytest.fixture(scope="module")
def arctan():
    return sg.models.arctan()(epsilon=0.2)


def ridge_model(m, ridges, backend="auto"):
    """A quadratic, two kinds of ridge, a curved ridge and a term that is no ridge."""
    rng, x = np.random.default_rng(m), sp.Matrix(sp.symbols(f"x:{m}", real=True))
    a, b, c, k = sp.symbols("a b c k", real=True)
    forms = sp.Matrix(rng.integers(1, 4, (ridges, m)) * rng.choice([-1, 1], (ridges, m))) * x / 4
    psi = (
        sp.exp(a) * x.dot(x)
        + b * x[0] * x[-1]
        + b * c * x[0]
        + sp.sqrt(1 + x[0] ** 2 + (k * x[-1]) ** 2)
    )
    psi += sum(c * sp.log(1 + sp.exp(t + 1)) if i % 2 else t**4 / 50 for i, t in enumerate(forms))
    psi += sp.log(sp.cosh(x[0] - k))
    return sg.GradientModel(psi, list(x), [a, b, c, k], backend)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
def test_the_curved_model_matches_high_precision_values(backend):
    dist = sg.GradientModel(CURVED, "x1 x2", "u1 u2", backend)(u1=0.8, u2=-1.3)
    found = {
        "loglik": dist.logpdf(SAMPLE).mean(),
        "S": dist.score(SAMPLE),
        "Gamma": dist.connection(under=SAMPLE),
        "dual": dist.connection(dual=True, under=SAMPLE),
    }
    for kind in "mg":
        found |= {f"J_{kind}": dist.metric(kind, SAMPLE), f"du_{kind}": dist.step(kind, SAMPLE)}
    for name, known in KNOWN.items():
        np.testing.assert_allclose(np.ravel(found[name]), np.ravel(known), rtol=1e-12, err_msg=name)


def test_three_metrics_agree_under_the_model_itself(arctan):
    for kind in "emg":
        assert arctan.metric(kind).item() == pytest.approx(7.563779033023, rel=1e-7)
    assert abs(arctan.score().item()) < 1e-7


def test_a_sample_has_the_third_cumulant(arctan):
    products = arctan.sample(200_000, rng=0).prod(axis=1)
    assert abs(products.mean() - 0.2508130219318) < 3 * stats.sem(products)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 4, 10]))
def test_the_gaussian_model_is_the_normal_distribution(seed, m):
    rng = np.random.default_rng(seed)
    root, b = rng.normal(size=(m, m + 2)), rng.normal(size=m)
    A = root @ root.T + np.eye(m) / 10
    dist, inverse = GAUSSIAN[m]([*A[np.triu_indices(m)], *b]), np.linalg.inv(A)
    rows = dist.sample(5, rng)
    expected = stats.multivariate_normal(-inverse @ b, inverse @ inverse).logpdf(rows)
    np.testing.assert_allclose(dist.logpdf(rows), expected, rtol=1e-8)


GAUSSIAN = {m: sg.models.gaussian(m) for m in (1, 2, 4, 10)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "ridges"),
    [(2, 2), (3, 20), pytest.param(9, 3, marks=pytest.mark.slow)],
    ids=["fused", "data", "wide"],
)
def test_every_route_matches_plain_sympy_and_both_back_ends_agree(m, ridges):
    model, values = ridge_model(m, ridges, "numpy"), np.array([0.1, 0.3, 0.7, -0.4])
    dist, y = model(values), np.random.default_rng(0).normal(size=(300, m))
    rows = dist.from_normal(y)
    at = dict(zip(model.variables + model.params, [*rows[0], *values], strict=True))
    gradient = sp.Matrix([model.psi]).jacobian(model.variables)
    g, G = (
        np.array(e.xreplace(at), dtype=float)
        for e in (gradient, gradient.jacobian(model.variables))
    )
    np.testing.assert_allclose(g[0], y[0], atol=1e-13)
    assert dist.logpdf(rows[0]) == pytest.approx(
        stats.norm.logpdf(g).sum() + np.linalg.slogdet(G)[1]
    )
    np.testing.assert_allclose(dist.to_normal(rows), y, atol=1e-13)

    steps = 1e-5 * np.eye(4)
    slopes = [
        (model(values + h).logpdf(rows) - model(values - h).logpdf(rows)) / 2e-5 for h in steps
    ]
    np.testing.assert_allclose(dist.score(rows), np.mean(slopes, axis=1), atol=1e-7)
    changes = [
        (model(values + h).metric("g", rows) - model(values - h).metric("g", rows)) / 2e-5
        for h in steps
    ]
    duality = dist.connection(under=rows) + dist.connection(True, rows).swapaxes(1, 2)
    np.testing.assert_allclose(duality, changes, atol=1e-7)

    fused = ridge_model(m, ridges, "llvm")(values)
    np.testing.assert_allclose(fused.logpdf(rows), dist.logpdf(rows), rtol=1e-13)
    np.testing.assert_allclose(fused.from_normal(y), rows, atol=1e-13)


@pytest.mark.parametrize(
    ("psi", "variables", "error"),
    [
        ("log(cosh(x)) + x^2/1000", "x", 1e-13),
        ("cosh(x - 1000)", "x", 1e-11),
        ("cosh(x - 1000) + cosh(y + 5000)", "x y", 1e-10),
        ("1e8*(x + y)^2/4 + (x - y)^2/4", "x y", 2e-7),  # the rounding of x times 1e8
        ("x^2/100 + log(1 + exp(200*x)) + exp(x + y) + y^2/100", "x y", 1e-10),
    ],
)
def test_from_normal_inverts_every_draw(psi, variables, error):
    dist = sg.GradientModel(psi, variables, backend="numpy")()
    y = np.random.default_rng(0).normal(size=(100_000, len(variables.split())))
    assert np.abs(dist.to_normal(dist.from_normal(y)) - y).max() < error


def test_the_arctan_model_inverts_at_the_edge_of_its_range():
    dist, y = sg.models.arctan()(epsilon=0.3849), np.random.default_rng(0).normal(size=(100_000, 3))
    assert np.abs(dist.to_normal(dist.from_normal(y)) - y).max() < 1e-12


def test_curvature_matches_differences_of_the_connection(curved):
    def parts(u):
        dist = curved(u)
        lowered = (dist.connection(False, SAMPLE) + dist.connection(True, SAMPLE)) / 2
        J = dist.metric("g", SAMPLE)
        return J, lowered @ np.linalg.inv(J)

    u = np.array([0.8, -1.3])
    J, Gamma = parts(u)
    half = np.array([(parts(u + h)[1] - parts(u - h)[1]) / 2e-5 for h in 1e-5 * np.eye(2)])
    half += np.einsum("bcf,afe->abce", Gamma, Gamma)
    expected = (half - half.swapaxes(0, 1)) @ J
    np.testing.assert_allclose(curved(u).curvature(SAMPLE), expected, atol=1e-7)
    scalar = 2 * expected[0, 1, 1, 0] / np.linalg.det(J)
    assert curved(u).scalar_curvature(SAMPLE) == pytest.approx(scalar, rel=1e-6)


@pytest.mark.parametrize(("m", "tolerance"), [(1, 1e-7), (2, 1e-7), (4, 2e-3)])
def test_means_under_another_distribution_have_their_closed_form(m, tolerance):
    x = sp.symbols(f"x:{m}")
    model = sg.GradientModel(
        sum(sp.Symbol("a") * v**2 / 2 + sp.Symbol("b") * v for v in x), x, "a b"
    )
    dist, other = model(a=2, b=0), model(a=0.5, b=-1)  # p₀ has mean 2 and variance 4
    np.testing.assert_allclose(dist.score(other) / m, [-15.5, -4], rtol=tolerance)
    np.testing.assert_allclose(dist.metric("g", other) / m, [[8.25, 2], [2, 1]], rtol=tolerance)
    np.testing.assert_allclose(dist.metric("e", other) / m, np.diag([0.5, 1]), atol=2 * tolerance)


def test_a_mean_that_misses_its_tolerance_says_so():
    dist = sg.GradientModel("a*x^2/2 + abs(x - 0.1)^2.01", "x", "a")(a=1)
    with pytest.raises(sg.ConvergenceError, match="tolerance"):
        dist.metric("g", tolerance=1e-15)


def test_shapes_frames_and_pickles(arctan):
    rows = arctan.sample(6, rng=1)
    assert arctan.logpdf(rows.reshape(2, 3, 3)).shape == (2, 3)
    shuffled = pd.DataFrame(rows, columns=["x1", "x2", "x3"])[["x3", "x1", "x2"]]
    np.testing.assert_allclose(arctan.to_normal(shuffled), arctan.to_normal(rows))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(arctan)).pdf(rows), arctan.pdf(rows))
    assert arctan.logpdf(shuffled.iloc[0]) == pytest.approx(arctan.logpdf(rows[0]))
    with pytest.raises(sg.InputError, match="only in part"):
        arctan.logpdf(shuffled.rename(columns=str.upper))
    line = sg.GradientModel("x^2", "x")()
    assert line.to_normal([1, 2]).tolist() == [2, 4]
    assert line.from_normal([[2], [4]]).tolist() == [[1], [2]]
    with pytest.raises(AttributeError):
        arctan.model.psi = 0


def test_results_come_in_the_symbols_that_were_given():
    x, a = sp.Symbol("x"), sp.Symbol("a")
    model = sg.GradientModel(a * x**2, [x], [a])
    assert model.gradient() == sp.Matrix([2 * a * x])
    assert model.admissible().condition.free_symbols == {a}
    assert sp.simplify(model.score().doit()[0] - (1 / a - 4 * a * x**2)) == 0


@pytest.mark.parametrize(("m", "ridges"), [(2, 2), (3, 20)], ids=["fused", "data"])
def test_threads_do_not_change_a_result(m, ridges, monkeypatch):
    dist, results = ridge_model(m, ridges, "llvm")([0.1, 0.3, 0.7, -0.4]), []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        rows = dist.sample(140_001, rng=0)
        results.append(np.column_stack([rows, dist.logpdf(rows), dist.to_normal(rows)]))
    np.testing.assert_array_equal(*results)
