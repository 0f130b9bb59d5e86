import pytest
import sympy as sp

from symgeom.algebra.breakpoints import exact_breakpoints, named_points, one_branch
from symgeom.algebra.parser import parse
from symgeom.errors import InputError

x, m = sp.symbols("x m", real=True)


@pytest.mark.parametrize(
    ("formula", "points"),
    [
        ("abs(abs(x) - 2)", {-2, 0, 2}),
        ("Max(x^2, 1) + Heaviside(x - m)", {-1, 1, m}),
        ("(x - log(2))/(exp(x) - 2)", {sp.log(2)}),
        ("log(cosh(x))/(1 + x^2)", set()),
    ],
)
def test_breakpoints_are_exact(formula, points):
    assert set(exact_breakpoints([parse(formula)], x)) == points


def test_endless_kinks_are_refused():
    with pytest.raises(InputError, match="cannot be listed"):
        exact_breakpoints([abs(sp.sin(x))], x)


def test_a_formula_names_its_peaks_in_x_and_in_log_x():
    assert {sp.exp(m), 3} <= set(named_points(parse("exp(-(log(x) - m)^2)/(1 + (x - 3)^2)"), x))


@pytest.mark.parametrize("at", [-3, -1, sp.S.Half, 4])
def test_one_branch_is_smooth_and_agrees_with_the_formula_nearby(at):
    f = parse("Max(x, abs(abs(x) - 2))*Piecewise((sign(x), x < 1), (Heaviside(x - 2), True))")
    piece = one_branch(f, x, lambda switch: sp.sign(switch.subs(x, at)))
    near = at + sp.Rational(1, 100)
    assert piece.is_polynomial(x)
    assert piece.subs(x, near) == f.subs(x, near)
