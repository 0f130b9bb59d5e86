"""Exported array programs against the model's own numbers."""

import numpy as np
import pytest

import symgeom as sg
from symgeom import exporting
from symgeom.gradient.integrands import batch_of


def each(form, m, joint=" + "):
    return joint.join(form.format(i=i, j=i + 1) for i in range(m))


def declared(text, m, params, **options):
    return sg.GradientModel(text, each("x{i}", m, " "), params, "numpy", **options)


MODELS = {
    "chain": lambda: declared(
        f"{each('x{i}^2', 7)} + c*({each('log(cosh(x{i} - x{j}))', 6)})", 7, "c"
    ),
    "low rank": lambda: declared(
        f"{each('x{i}^2', 14)} + c*log({each('exp(x{i})', 14)}) + cosh(a*({each('x{i}', 14)}))",
        14,
        "c a",
    ),
    "conditional on a half line": lambda: declared(
        each("a*(x{i}*log(x{i}) - x{i}) - b*z*x{i}", 3),
        3,
        "a b",
        covariates="z",
        support=(0, np.inf),
    ),
}


@pytest.fixture(autouse=True)
def _by_arrays(monkeypatch):
    monkeypatch.setattr(exporting, "_LARGEST_WRITTEN_OUT", 0)


@pytest.mark.parametrize("name", MODELS)
def test_each_routine_gives_the_models_own_values(load, name):
    model = MODELS[name]()
    module, u, m = load(model), np.full(len(model.params), 0.3), len(model.variables)
    points = np.random.default_rng(0).uniform(0.1, 1, (4, len(model.inputs)))
    density = model.density_at(u)
    g = density.to_reference(points)
    scores = batch_of(model.tangents.at(u), points).scores().T
    np.testing.assert_allclose(module.logpdf(points, u), density.logpdf(points), rtol=1e-12)
    np.testing.assert_allclose(module.to_normal(points, u), g, rtol=1e-12)
    np.testing.assert_allclose(module.score(points, u), scores, rtol=1e-10)
    found = module.from_normal(np.hstack([g, points[:, m:]]), u)
    np.testing.assert_allclose(found, points[:, :m], rtol=1e-10)
    points[:2, 0] = np.nan, -1 if model.covariates else 1e200
    np.testing.assert_equal(np.asarray(module.logpdf(points, u))[:2], [np.nan, -np.inf])


def test_automatic_derivatives_agree_with_the_score(load, gradients):
    module, u = load(MODELS["low rank"]()), [0.3, 0.2]
    points = np.random.default_rng(0).normal(size=(2, 14))
    found = gradients(module.logpdf, points, u)[1]
    np.testing.assert_allclose(found, module.score(points, u), rtol=1e-10)


def test_a_singular_hessian_spoils_only_its_own_point(load):
    psi = "c*Sum(x[i]^4, (i, 1, n)) + x.T*A*x"
    model = sg.GradientModel(psi, "x[n]", "c A[n,n]").bind(A=np.ones((30, 30)))
    points = np.outer([0, 1], np.ones(30))
    scores = np.asarray(load(model).score(points, [0.5]))
    assert not np.isfinite(scores[0]).any()
    assert scores[1] == pytest.approx(model(c=0.5, assume_convex=True).score(points[1:]))
