"""The exported Hessian, metric and connections, against the library's array code."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgeom as sg
from symgeom.gradient import integrands

PSI = "exp(a)*x^2/2 + y^2/2 + b*x*y/4 + log(1 + exp(a*x + b*y))"


def test_integrands_match_the_library(load):
    reference = sg.Reference("exp(-t)/(1 + exp(-t))^2", "t")
    model, values = sg.GradientModel(PSI, "x y", "a b", reference=reference), np.array([0.3, -0.7])
    module = load(model, include=["hessian", "metric", "connections"])
    points, at = np.array([[0.4, -1.2], [2.0, 0.1]]), model.tangents.at(values)
    pairs = {"metric": integrands.g_metric, "connection": integrands.connection}
    for name, integrand in (pairs | {"dual_connection": integrands.dual_connection}).items():
        found = np.asarray(getattr(module, f"{name}_integrand")(points, values))
        assert_allclose(found.sum(0), integrands.total(integrand, at, points)[0], rtol=1e-11)
    G = sg.compile(model.hessian(), model.variables, model.params)(points, values)
    assert_allclose(module.hessian(points, values), G, rtol=1e-13)


def test_unknown_or_misplaced_functions_are_refused():
    with pytest.raises(sg.InputError, match="hessian, metric, connections"):
        sg.export(sg.models.arctan(), "c", include="curvature")
    with pytest.raises(sg.InputError, match="formula"):
        sg.export("x^2", "c", variables="x", include="metric")
