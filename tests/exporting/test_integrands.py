"""The exported Hessian, metric and connections, against the library's array code."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgeom as sg
from symgeom.gradient import integrands

PSI = "exp(a)*x^2/2 + y^2/2 + b*x*y/4 + log(1 + exp(a*x + b*y))"


def assert_match(module, model, points, values):
    at = model.tangents.at(values)
    pairs = {"metric": integrands.g_metric, "connection": integrands.connection}
    for name, integrand in (pairs | {"dual_connection": integrands.dual_connection}).items():
        found = np.asarray(getattr(module, f"{name}_integrand")(points, values))
        assert_allclose(found.sum(0), integrands.total(integrand, at, points)[0], rtol=1e-11)


@pytest.mark.parametrize("target", ["js", pytest.param("torch", marks=pytest.mark.slow)])
def test_integrands_match_the_library(load):
    reference = sg.Reference("exp(-t)/(1 + exp(-t))^2", "t")
    model, values = sg.GradientModel(PSI, "x y", "a b", reference=reference), np.array([0.3, -0.7])
    module = load(model, include=["hessian", "metric", "connections"])
    points = np.array([[0.4, -1.2], [2.0, 0.1]])
    assert_match(module, model, points, values)
    G = sg.compile(model.hessian(), model.variables, model.params)(points, values)
    assert_allclose(module.hessian(points, values), G, rtol=1e-13)


def test_unknown_or_misplaced_functions_are_refused():
    with pytest.raises(sg.InputError, match="hessian, metric, connections"):
        sg.export(sg.models.arctan(), "c", include="curvature")
    with pytest.raises(sg.InputError, match="gradient model alone"):
        sg.export("x^2", "c", variables="x", include="metric")


@pytest.mark.parametrize("target", ["js", pytest.param("numpy", marks=pytest.mark.slow)])
def test_a_bound_model_has_them_too(load):
    psi = "Sum(x[i]^2/2, (i, 1, n)) + Sum(c*softplus(Sum(a*w[k,i]*x[i], (i, 1, n))), (k, 1, K))"
    rng, values = np.random.default_rng(0), np.array([0.7, 0.4])
    model = sg.GradientModel(psi, "x[n]", "a c w[K,n]").bind(w=rng.normal(size=(9, 6)))
    module, points = load(model, include="hessian metric connections"), rng.normal(size=(2, 6))
    assert_match(module, model, points, values)
    assert_allclose(module.logpdf(points, values), model(values).logpdf(points), rtol=1e-12)
    assert_allclose(module.hessian(points, values), model.arrays.hessian(points, values), 1e-12)
    assert "x[0] to x[5] is x[6]" in sg.export(model, "c")
