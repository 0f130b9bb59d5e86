import pytest

from symgeom.convexity.smoothness import require_differentiable
from symgeom.errors import InputError


@pytest.mark.parametrize(
    ("psi", "where"),
    [
        ("x^2/2 + Abs(x)", "x = 0"),
        ("x^2 + a*Abs(x - 3)", "x = 3"),
        ("x^2 + Max(0, 2*x - 1)", "x = 0.5"),
        ("x^2 + sign(x)", "x = 0"),
        ("x^2 + Abs(x)^0.7", "x = 0"),
        ("x^2 + Abs(x)/10^20", "x = 0"),
        ("x^2 + floor(x)", "x = "),
        ("x^2 + Abs(sin(x))", "x = "),
        ("Piecewise((x^2, x < 1), (x, True))", "x = 1"),
        ("Piecewise((cosh(x), x < 33), (cosh(x) - 5*(x - 33), True))", "x = 33"),
        ("Piecewise((cosh(x), x < 33.1), (cosh(x) - 5.5*(x - 33.1), True))", "x = 33.1"),
        ("Piecewise((x^2, x < 1), (x^2 - (x - 1)/10^30, True))", "x = 1"),
        ("x^2 + sin(x)/Abs(x)*x", "x = 0"),
        ("sqrt(x^2 + y^2)", "(x, y) = (0, 0)"),
        ("sqrt((x - 1)^2 + (y - 2)^2)", "(x, y) = (1, 2)"),
        ("Max(x, y)", "(x, y) = (0, 0)"),
        ("Max(0, x, y)^3", "(x, y) = "),
    ],
)
def test_a_kink_or_jump_is_refused_with_its_place(split, psi, where):
    with pytest.raises(InputError, match="not differentiable") as caught:
        require_differentiable(split(psi))
    assert where in str(caught.value)


@pytest.mark.parametrize(
    "psi",
    [
        "sin(x)/x^2",
        "atan(1/x)",
        "log(x)",
        "1/x",
        "x^(5/2)",
        "x*log(x)",
        "tan(x)",
        "asin(x)",
        "log(x^2 + y^2)",
        "1/(x*y - 5)",
    ],
)
def test_a_potential_must_be_real_on_the_whole_space(split, psi):
    with pytest.raises(InputError, match="not real and finite"):
        require_differentiable(split(psi))


@pytest.mark.parametrize(
    "psi",
    [
        "Abs(x) - log(1 + Abs(x))",
        "a*(Abs(x) - log(1 + Abs(x)))",
        "Abs(x)^3",
        "Max(0, x)^3",
        "x^2*sign(x)",
        "Piecewise((x^2/2, Abs(x) <= 1.345), (1.345*Abs(x) - 0.9045125, True))",
        "Piecewise((0, x <= 1), (x*log(x) - (x - 1) - (x - 1)^2/2 + (x - 1)^3, True))",
        "(x^2 + y^2)^(3/2)",
        "cosh(sqrt(x^2 + y^2))",
        "sqrt(x^2 + y^2) - log(1 + sqrt(x^2 + y^2))",
        "Max(x, y) - Abs(x - y)/2",
        "log(x^2 + x*y + y^2 + 1)",
        "Abs(x)^p",
        "Max(0, x^2 + y^2 - 1)^2",
        "log(1 + erf(3*x))",
    ],
)
def test_a_smooth_sum_of_rough_parts_is_accepted(split, psi):
    assert require_differentiable(split(psi)) is None


@pytest.mark.parametrize(
    ("psi", "value", "message"),
    [
        ("x^2 + Abs(x)^p", 1, "p = 1 psi is not differentiable at x = 0"),
        ("x^2 + sqrt(a + x^2)", 0, "not differentiable"),
        ("x^2 + sqrt(a + x^2)", -1, "not real and finite"),
        ("x^2/s^2", 0, "undefined"),
        ("x^2 + log(a)*x", -1, "log.a. is not a real number"),
    ],
)
def test_values_that_spoil_the_potential_are_refused_even_if_assumed(certify, psi, value, message):
    certificate = certify(psi)
    assert not certificate.holds([value])
    with pytest.raises(InputError, match=message):
        certificate.check([value], assume_convex=True)
