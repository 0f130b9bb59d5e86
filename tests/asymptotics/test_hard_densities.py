"""Densities whose formulas lose their digits: at a point, in a tail, or in a constant."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad

import symgeom as sg
from symgeom.series.signs import normal_constant


@pytest.mark.parametrize(
    ("f", "mass"),
    [
        ("x/sinh(x)", np.pi**2 / 2),
        ("(1 - exp(-x^2/2))/x^2", np.sqrt(2 * np.pi)),
        ("x*exp(-x/2)/(1 - exp(-x))", np.pi**2),
    ],
)
def test_a_removable_point_has_the_limit_as_its_value(f, mass):
    """At the centre of a symmetric density g′ = f(0)/φ(0), and f′/f is nearly linear."""
    loc = sg.LocationModel(f)
    height = float(sp.limit(loc.f, loc.x, 0)) / mass
    slopes = loc.to_normal_slope([0, 1e-12, -1e-7])
    assert slopes == pytest.approx(height * np.sqrt(2 * np.pi), rel=1e-11)
    assert loc.step("e", 1e-4) == pytest.approx(-1e-4, rel=1e-6)


@pytest.mark.parametrize("f", ["sin(x)^2/x^2", "exp(-x^2)/x^2", "(1 - exp(-x^4))/x^2"])
def test_a_pole_or_a_zero_is_not_removable(f):
    with pytest.raises(sg.InputError):
        sg.LocationModel(f)


def test_a_normal_plus_a_uniform_variable_has_a_g_step_far_out():
    loc = sg.LocationModel("erf((x + 1)/sqrt(2)) - erf((x - 1)/sqrt(2))")
    assert loc.step("g", 100) == pytest.approx(-99.096732, abs=1e-6)


def test_a_tail_that_cancels_has_the_score_of_a_formula_that_does_not():
    def f(t):
        return np.arctan2(2, t**2)

    def slope(t):
        return -4 * t / (t**4 + 4) / f(t)

    loc = sg.LocationModel("atan(x + 1) - atan(x - 1)")
    expected = -quad(lambda t: f(t) * slope(t - 5), -np.inf, np.inf, epsabs=0)[0] / (2 * np.pi)
    assert loc.score(5) == pytest.approx(expected, rel=1e-8)


def test_a_tiny_constant_is_not_taken_for_zero():
    loc = sg.LocationModel("exp(-x^2/2 - (1 - cos(10^-100))*x^4)")
    assert loc.verdict("e").verdict == "diverges"
    with pytest.raises(sg.InputError, match="neither algebra nor its digits"):
        sg.LocationModel("exp(-x^2/2 - (1 - cos(10^-2000))*x^4)")


def test_a_constant_is_zero_where_algebra_shows_it():
    assert normal_constant(sp.log(6) - sp.log(2) - sp.log(3)) == 0
    assert (
        normal_constant(
            sp.gamma(sp.Rational(1, 4)) * sp.gamma(sp.Rational(3, 4)) - sp.sqrt(2) * sp.pi
        )
        == 0
    )
    assert normal_constant(sp.gamma(sp.pi + sp.S.Half**500) - sp.gamma(sp.pi)) != 0


def test_exact_pieces_must_meet_exactly():
    with pytest.raises(sg.InputError, match="jumps"):
        sg.LocationModel("Piecewise((exp(x), x < 0), ((1 + 10^-20)*exp(-x), True))")


def test_a_constant_that_could_put_a_pole_on_the_line_gets_its_condition():
    assert str(sg.LocationModel("(a + x^2)^-3").conditions) == "a > 0"
