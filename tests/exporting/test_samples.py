"""The derivatives of exported samples, and of the functions that JAX and PyTorch lack."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

import symgeom as sg

pytestmark = pytest.mark.slow
MODELS = {
    "conditional": lambda: sg.GradientModel(
        "a*(x*log(x) - x) + y^2/2 + log(1 + exp(b*z + x - y))",
        "x y",
        "a b",
        covariates="z",
        support=[(0, np.inf), (-np.inf, np.inf)],
    ),
    "bound": lambda: sg.GradientModel(
        "a*Sum(x[i]^2/2, (i, 1, n)) + b*log(Sum(exp(x[i]), (i, 1, n)))", "x[n]", "a b"
    ).bind(n=3),
}
POINTS, VALUES = np.array([[0.3, -1.2, 0.5], [-2.0, 0.7, 1.5]]), np.array([1.3, 0.6])


def differences(function, at, h=1e-5):
    moves = h * np.eye(at.shape[-1])
    return np.transpose([(function(at + move) - function(at - move)) / (2 * h) for move in moves])


@pytest.mark.parametrize("name", MODELS)
def test_gradients_of_samples_agree_with_differences(load, gradients, name):
    model = MODELS[name]()
    exported = load(model).from_normal

    def library(points, values):
        return model.density_at(values).from_reference(points).sum(axis=1)

    assert_allclose(exported(POINTS, VALUES).sum(1), library(POINTS, VALUES), 1e-12)
    in_points, in_params = gradients(exported, POINTS, VALUES)
    assert_allclose(in_points, differences(lambda y: library(y, VALUES), POINTS), 1e-7)
    assert_allclose(in_params, differences(lambda u: library(POINTS, u), VALUES), 1e-7)


@pytest.mark.parametrize("target", ["jax", "torch"])
def test_higher_derivatives_and_batches_of_parameters(load, target):
    """Under a x²/2 the sample is y/a."""
    library = pytest.importorskip(target)
    tools, array = (library, np.array) if target == "jax" else (library.func, library.tensor)
    exported, a = load(sg.GradientModel("a*x^2/2", "x", "a")).from_normal, array(VALUES)
    assert_allclose(tools.vmap(lambda a: exported(3, a))(a), 3 / VALUES, 1e-14)
    second = tools.jacfwd(tools.grad(lambda a: exported(3, a)))(a[0])
    assert_allclose(second, 6 / VALUES[0] ** 3, 1e-14)
    with pytest.raises(ValueError, match="finite"):
        exported(np.nan, 1)


def test_the_manuals_layer_reaches_the_least_loss():
    jax, names = pytest.importorskip("jax"), {}
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "export.md").read_text(encoding="utf-8")
    was_on = jax.config.jax_enable_x64
    try:
        exec(re.search(r"```python\n(import jax.*?)```", page, re.DOTALL)[1], names)
    finally:
        jax.config.update("jax_enable_x64", was_on)
    model = sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c")

    def loss(c):
        x = model(c=c).from_normal(names["y"])
        return (model(c=c).logpdf(x) + x**4).mean()

    assert float(names["c"]) == pytest.approx(minimize_scalar(loss, bounds=(0, 4)).x, abs=1e-4)


def test_bessel_functions_of_whole_order(load, gradients, target):
    formulas = [f"besseli({n}, t)" for n in (0, 1, 2, 5)] + ["log(besseli(0, t))"]
    formulas += [f"besselk({n}, 1 + t^2)" for n in (0, 3)] * (target == "torch")
    points = np.array([[0, 1e-8, 0.99, -1.01, 6.2, -6.3, 20]]).T
    kernel = load(formulas, variables="t").kernel
    assert_allclose(kernel(points), sg.compile(formulas, "t")(points), 1e-13, 1e-15)
    slope = sg.compile(f"diff({' + '.join(formulas)}, t)", "t")(points)
    assert_allclose(gradients(kernel, points, [])[0][:, 0], slope, 1e-12)
    with pytest.raises(sg.InputError, match="besseli only for an order"):
        load("besseli(1/3, t)", variables="t")


@pytest.mark.parametrize("target", ["jax", "torch"])
def test_the_polygamma_functions_have_forward_derivatives(load, target):
    library = pytest.importorskip(target)
    tools, array = (library, np.array) if target == "jax" else (library.func, library.tensor)
    kernel = load("polygamma(1, t) + polygamma(3, t)", variables="t").kernel
    points, slope = np.array([0.3, 1.7, 40]), sg.compile("polygamma(2, t) + polygamma(4, t)", "t")
    assert_allclose(tools.jacfwd(kernel)(array(points)), np.diag(slope(points)), 1e-13)
