"""The short paths against the general ones, which the NumPy back end takes for many rows."""

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.gradient.kernels import integrands, transport

MODELS = {
    "ridges": ("(x^2 + y^2)/2 + a*softplus(b*x - y + 1) + log(cosh(a*y))", {}),
    "branches": ("a*x^2 + y^2 + Max(0, x + y - b)^3 + Abs(x)^3", {}),
    "rest": ("(x^2 + y^2)/2 + a*log(exp(b*x) + exp(y) + 1) + (x^2 + y^2)^(3/2)", {}),
    "overflow": ("a*cosh(x) + cosh(y - b)", {}),
    "covariate": ("exp(a*z)*x^2/2 + y^2 + b*z*y", {"covariates": "z"}),
    "logistic": ("a*x^2 + (y - b*x)^2", {"reference": sg.Reference("1/cosh(t/2)^2/4", "t")}),
}
ROWS = np.random.default_rng(0).normal(size=(20, 2))
HARD = np.array([[0, 0], [1e-200, 0], [40, -700], [1e9, 1e9], [1e200, 1], [np.inf, 0], [np.nan, 0]])


@pytest.fixture(autouse=True)
def derive_at_once(monkeypatch):
    monkeypatch.setattr(integrands, "_BEFORE_DERIVING", 0)
    monkeypatch.setattr(transport, "_FEW", 1000)
    monkeypatch.setattr(transport, "_FEW_TO_INVERT", 10)


def both(name, backend):
    text, options = MODELS[name]
    models = (sg.GradientModel(text, "x y", "a b", b, **options) for b in (backend, "numpy"))
    return [model([0.7, 1.3], assume_convex=True) for model in models]


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("branches", "auto"),
        ("overflow", "auto"),
        ("covariate", "auto"),
        *(pytest.param(name, "auto", marks=pytest.mark.slow) for name in ("rest", "logistic")),
        pytest.param("ridges", "llvm", marks=pytest.mark.slow),
    ],
)
def test_small_calls_agree_with_large_ones(name, backend):
    short, general = both(name, backend)
    given = {"given": 0.4} if name == "covariate" else {}
    points = np.r_[ROWS, HARD]
    expected = general.logpdf(np.tile(points, (40, 1)), **given)[: len(points)]
    np.testing.assert_allclose([short.logpdf(x, **given) for x in points], expected, rtol=1e-9)
    draws = [short.from_normal(y, **given) for y in 3 * ROWS]
    np.testing.assert_allclose(draws, general.from_normal(3 * ROWS, **given), atol=1e-9)
    np.testing.assert_allclose(short.score(ROWS, **given), general.score(ROWS, **given), atol=1e-12)
    assert "score_kernel" in vars(short.model.lowering)
    with pytest.raises(sg.InputError, match="row 5"):
        short.score(HARD, **given)


def test_one_point_keeps_the_accuracy_guard():
    dist = sg.GradientModel("(x - y)^2/2 + e*(x^2 + y^2)/2", "x y", "e")(e=1e-12)
    x, y, e = map(sp.Rational, (1e8 + 0.1, 1e8, 1e-12))
    squares = (x - y + e * x) ** 2 + (y - x + e * y) ** 2
    exact = sp.log(e * (2 + e) / (2 * sp.pi)) - squares / 2
    assert dist.logpdf(np.array([1e8 + 0.1, 1e8])) == pytest.approx(float(exact), rel=1e-9)


def test_values_beside_earlier_ones_are_certified_only_inside_the_region():
    model = sg.GradientModel("a*x^2 + y^2 + b*x*y + c^2*cos(y)", "x y", "a b c")
    test, walk = model.certificate._membership, np.random.default_rng(0).normal(size=(400, 3))
    for a, b, c in (values := 1 + 0.4 * np.sin(np.cumsum(walk, axis=0) / 5)):
        assert test(np.array([a, b, c])) == (2 * a * (2 - c * c) > b * b)
    assert 0 < sum(map(test, values)) < len(values)


@pytest.mark.parametrize(
    "name",
    [
        "covariate",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("ridges", "rest", "logistic")),
    ],
)
def test_the_kernels_of_the_integrands_agree_with_the_batches(name):
    short, general = both(name, "auto")
    given = {"given": 0.4} if name == "covariate" else {}
    calls = [("metric", "g"), ("metric", "m"), ("connection", False), ("connection", True)]
    for method, which in calls:
        found, expected = (getattr(d, method)(which, ROWS, **given) for d in (short, general))
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-13)
    assert {"score", "metric"} <= short.model.tangents._chosen.keys()


@pytest.mark.parametrize("weight", [1, 0.02])
def test_rows_that_plain_newton_steps_leave_unsolved_get_a_line_search(weight):
    dist = sg.GradientModel("a*x^2/2 + exp(x) + log(cosh(x - 1))", "x", "a", "llvm")(a=weight)
    y = np.random.default_rng(0).normal(size=5000)
    y[7::500] = 1e4 * 10.0 ** np.arange(10)
    np.testing.assert_allclose(dist.to_normal(dist.from_normal(y)), y, rtol=1e-13, atol=1e-13)
