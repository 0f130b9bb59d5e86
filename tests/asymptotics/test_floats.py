"""Densities with the constants that a fit gives: shifted, scaled, and sixteen digits long."""

import pytest
import sympy as sp

import symgeom as sg

x = sp.Symbol("x", real=True)
SCALE, NU = 1.2345678912345, 4.32176543219
z = (x - 0.7310585786) / SCALE
HUBER = "Piecewise((exp(-x^2/2), abs(x) <= 1.345), (exp(-1.345*abs(x) + {}), True))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "kind", "u"),
    [
        (HUBER.format("1.345^2/2"), "m", 12),
        (1 / sp.cosh(z), "e", 15),
        ((1 + z**2 / NU) ** (-(NU + 1) / 2), "m", 1e4),
        (sp.exp(-(abs(z) ** 1.3712345678)), "e", 200),
        ("exp(1000.5 - x)/(1 + exp(1000.5 - x))^2", "e", 20),
        ("exp(-(x - 170.5)/0.1 - exp(-(x - 170.5)/0.1))", "m", 1),
    ],
)
def test_the_series_agrees_with_quadrature(f, kind, u):
    loc = sg.LocationModel(f, x)
    series = loc.step_series(kind).expr.subs(loc.u, u)
    assert float(series) == pytest.approx(loc.step(kind, u), rel=1e-7)


@pytest.mark.slow
def test_a_scaled_density_has_the_scaled_step_and_the_same_verdict():
    scaled, standard = sg.LocationModel(1 / sp.cosh(z), x), sg.LocationModel(1 / sp.cosh(x), x)
    series = scaled.step_series("m", 3).terms
    for ours, theirs in zip(series, standard.step_series("m", 3).terms, strict=True):
        expected = SCALE * float(theirs.subs(standard.u, 2))
        assert float(ours.subs(scaled.u, 2 * SCALE)) == pytest.approx(expected, rel=1e-9)
    assert scaled.verdict("g").verdict == standard.verdict("g").verdict


def test_a_jump_beyond_rounding_is_refused_with_its_size():
    with pytest.raises(sg.InputError, match=r"jumps .* by the factor 1\.0000125"):
        sg.LocationModel(HUBER.format("0.9045"))


def test_a_normal_contaminated_by_cauchy_has_a_g_step_and_verdicts():
    loc = sg.LocationModel("0.95*normpdf(x) + 0.05/(pi*(1 + x^2))")
    assert -2 < loc.step("g", 1000) / 1000 < -1
    assert loc.verdict("m").verdict == "converges linearly"
