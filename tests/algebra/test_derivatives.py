import pytest
import sympy as sp

from symgeom.algebra.derivatives import branchwise, derivative

x, y = sp.symbols("x y", real=True)


@pytest.mark.parametrize(
    "expr",
    [
        x**y * sp.log(1 + sp.exp(x * y)),
        sp.atan2(x, y) / sp.sqrt(1 + x**2),
        sp.besseli(2, x * y) + sp.loggamma(x),
        sp.Piecewise((x**3, x < y), (sp.cos(x * y), True)),
        sp.Integral(sp.exp(x * y), (y, 0, 1)),
    ],
)
@pytest.mark.parametrize("symbol", [x, y])
def test_it_agrees_with_sympy(expr, symbol):
    gap = (derivative(expr, symbol) - expr.diff(symbol)).subs({x: 1.5, y: 0.25})
    assert abs(gap.doit().evalf()) < 1e-13


def second(expr, a, b):
    return derivative(derivative(branchwise(expr, [x, y]), a), b)


def test_second_derivatives_hold_no_delta():
    assert [second(abs(x) ** 3, x, x).subs(x, t) for t in (-2, 0, 1)] == [12, 0, 6]
    assert [second(sp.Max(0, x) ** sp.S("5/2"), x, x).subs(x, t) for t in (-2, 0, 4)] == [
        0,
        0,
        15 / sp.S(2),
    ]


@pytest.mark.parametrize("square", [(x - 1) ** 2 + y**2, x**2 - 2 * x + 1 + y**2])
def test_the_centre_of_a_norm_takes_the_limit(square):
    r = sp.sqrt(square)
    assert second(sp.cosh(r), x, x).subs({x: 1, y: 0}) == 1
    assert second(r - sp.log(1 + r), y, y).subs({x: 1, y: 0}) == 1
    assert second(r**3, x, y).subs({x: 1, y: 0}) == 0
