import pytest

from symgeom.verification.driver import limited_verify


def verdict(statement, assuming=None):
    return limited_verify(statement, None, assuming, (), 600).verdict


@pytest.mark.parametrize(
    "statement",
    [
        "Limit(floor(x + sin(x)/x) - floor(x), x, oo) = 0",
        "Limit(ceiling(1/x + x) - ceiling(1/x), x, 0) = 0",
        "Limit(exp(-x*sin(x)^2), x, oo) = 0",
        "Limit(tan(x)/x, x, oo) = 0",
        "Limit(Piecewise((1, log(log(x)) > 100), (0, True)), x, oo) = 0",
        "Limit(harmonic(-x)/x, x, oo) = 0",
        "Limit(beta(-x, 1/2)/x, x, oo) = 0",
        "Limit(1/(x*(1 + sin(x))), x, oo) = 0",
        "Limit(1/(x*(exp(sqrt(-1)*x)^2 + 1)), x, oo) = 0",
        "Limit(1/(x*(x^sqrt(-1) + 1)), x, oo) = 0",
        "Limit(Heaviside(1/1000 - 1/log(x)), x, oo) = 0",
    ],
)
def test_a_limit_that_fails_only_between_or_beyond_the_samples_is_not_supported(statement):
    assert verdict(statement) == "undecided"


@pytest.mark.parametrize("statement", ["floor(x + 1/x) = floor(x) + O(1/x)", "tan(x) = o(x)"])
def test_nor_is_such_an_order(statement):
    assert verdict(statement, "x -> oo") == "undecided"


@pytest.mark.parametrize(
    "statement",
    [
        "Limit(sin(sqrt(x + 1)) - sin(sqrt(x)), x, oo) = 0",
        "Limit(sign(sin(x))/x, x, oo) = 0",
        "Limit(log(2 + sin(x))/x, x, oo) = 0",
        "Limit(exp(-x*(2 + sin(x)^2)), x, oo) = 0",
        "Limit(zeta(x)*floor(x)/x, x, oo) = 1",
        "Limit(zeta(x)*floor(5/2 + 1/x), x, oo) = 2",
    ],
)
def test_jumps_that_fade_or_end_leave_a_limit_supported(statement):
    assert verdict(statement) == "supported"


def test_so_does_a_power_that_alternates_and_fades():
    assert verdict("Limit(n*r^n, n, oo) = 0", "abs(r) < 1") == "supported"
