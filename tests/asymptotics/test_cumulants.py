import numpy as np
import pytest
import sympy as sp

import symgeom as sg

ROOT_6 = sp.sqrt(6)
SLOPE = (4 * sp.sqrt(sp.pi) / ROOT_6 * sp.exp(sp.S(1) / 6) * sp.erfc(1 / ROOT_6) - 1) * 4 / 3


def test_the_arctan_slope_is_in_closed_form_and_has_no_square_term():
    model = sg.models.arctan()
    (epsilon,) = model.params
    series = sg.cumulant_series(model, model.variables, epsilon, order=2)
    assert sp.expand(series - SLOPE * epsilon) == 0
    assert float(SLOPE) == pytest.approx(1.2366522805757049)
    assert sg.cumulant_series(model, "x1 x1 x2", "epsilon", order=5) == 0


@pytest.mark.parametrize(
    ("variables", "order", "known", "error"),
    [
        ("x1 x1", 2, 1.001139900028, 4e-7),
        pytest.param("x1 x2 x3", 3, 0.06188760355385, 5e-8, marks=pytest.mark.slow),
    ],
)
def test_coefficients_beyond_the_rules_evaluate(variables, order, known, error):
    model = sg.models.arctan()
    series = sg.cumulant_series(model, variables, "epsilon", order)
    assert float(series.subs(model.params[0], 0.05)) == pytest.approx(known, abs=error)


def test_a_quartic_matches_the_inverse_of_its_gradient():
    model = sg.GradientModel("x^2/2 + a*x^4/4", "x", "a")
    (a,), y = model.params, sp.Symbol("y")
    inverse = y - a * y**3 + 3 * a**2 * y**5 - 12 * a**3 * y**7

    def moment(n):
        return sum(c * sp.factorial2(k - 1) for (k,), c in sp.Poly(inverse**n, y).terms())

    known = sp.rem(sp.expand(moment(4) - 3 * moment(2) ** 2), a**4, a)
    assert sg.cumulant_series(model, "x x x x", a, order=3) == known


def test_a_normal_model_has_the_covariance_of_its_matrix():
    model = sg.GradientModel("x^2 + x*y + y^2 + x + a*b*x*y", "x y", "a b")
    a, b = model.params
    covariance = (sp.Matrix([[2, 1 + a * b], [1 + a * b, 2]]) ** -2)[0, 1]
    series = sg.cumulant_series(model, "x y", a, order=2)
    assert sp.expand(series - sp.series(covariance, a, 0, 3).removeO()) == 0
    assert sg.cumulant_series(model, "x x y", a, order=2) == 0


@pytest.mark.slow
def test_a_perturbation_that_is_no_ridge_matches_the_density_on_a_grid():
    model = sg.GradientModel("x^2 + x*y + y^2 + x + a*sqrt(1 + x^2 + y^2)", "x y", "a")
    grid = np.stack(np.meshgrid(*[np.arange(-8, 8, 0.08)] * 2), axis=-1).reshape(-1, 2)
    weights = model(a=1e-4, assume_convex=True).pdf(grid) * 0.08**2
    x, y = (grid - weights @ grid).T
    series = sg.cumulant_series(model, "x x y", "a")
    assert float(series.subs(model.params[0], 1e-4)) == pytest.approx(weights @ (x * x * y), 1e-3)


@pytest.mark.parametrize(
    ("psi", "variables", "param", "order", "words"),
    [
        ("x^2/2 + x^4 + a*x^2", "x", "a", 1, "not a perturbed normal"),
        ("x^2/2 + x^4/a", "x", "a", 1, "no derivative"),
        ("x^2/2 + a*Piecewise(((x - a)^2, x > a), (0, True))", "x", "a", 2, "differentiable"),
        ("x^2/2 + a*x^4", "y", "a", 1, "y is not"),
        ("x^2/2 + a*x^4", "x", "b", 1, "b is not"),
        ("x^2/2 + a*x^4", "x", "a", -1, "order"),
    ],
)
def test_bad_requests_are_refused(psi, variables, param, order, words):
    with pytest.raises(sg.InputError, match=words):
        sg.cumulant_series(sg.GradientModel(psi, "x", "a"), variables, param, order)
