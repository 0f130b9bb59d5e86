"""PyTorch files on a second device. ``meta`` holds no numbers, but refuses a misplaced constant."""

import numpy as np
import pytest

import symgeom as sg

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("target", ["torch"])]
RIDGES = " + ".join(f"softplus({k}*x - a*y)" for k in range(1, 11))
MODELS = {
    "special": lambda: sg.GradientModel(
        "x^2 + y^2 + a*loggamma(x) + log(besseli(0, y))", "x y", "a", support=(0, None)
    ),
    "pieces": lambda: sg.GradientModel("x^2 + y^2 + a*max(0, x - y)^3", "x y", "a"),
    "table": lambda: sg.GradientModel(f"x^2 + y^2 + {RIDGES}", "x y", "a"),
    "bound": lambda: sg.GradientModel(
        "norm(x)^2 + a*log(Sum(exp(x[i]), (i, 1, n)))", "x[n]", "a"
    ).bind(n=2),
}


@pytest.mark.parametrize("name", MODELS)
def test_results_and_gradients_are_on_the_device_of_the_points(load, name):
    torch, module = pytest.importorskip("torch"), load(MODELS[name]())
    points = torch.ones(3, 2, device="meta", requires_grad=True)
    for function in module.logpdf, module.score, module.to_normal:
        values = function(points, np.array([0.5]))
        assert (values.device, values.dtype) == (points.device, torch.float64)
        assert torch.autograd.grad(values.sum(), points)[0].is_meta


def test_numbers_in_a_list_join_the_device_of_its_tensors(load):
    torch, kernel = pytest.importorskip("torch"), load("x*y", variables="x y").kernel
    assert kernel([[1, 2.5], [3.0, torch.ones((), device="meta")]]).is_meta
