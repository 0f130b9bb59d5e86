import math
import pickle

import mpmath
import pytest
import sympy as sp
from scipy import special, stats

from symgeom import ConvergenceError, InputError, expectation
from symgeom.integrals import NumericIntegral, NumericSum
from symgeom.integrals.partials import numeric_derivatives

x, y, m, s = sp.symbols("x y m s", real=True)
oo = sp.oo


def test_a_mean_without_a_rule_evaluates_after_substitution():
    mean = expectation("sigmoid(x)", "normpdf((x - m)/s)/s", "x", sp.Reals)
    assert isinstance(mean, sp.Integral)
    expected = stats.norm(1, 2).expect(lambda t: (1 + math.tanh(t / 2)) / 2)
    values = {m: 1, s: 2}
    routes = mean.subs(values), sp.N(mean.subs(values)), mean.evalf(subs=values)
    assert [float(route) for route in routes] == pytest.approx([expected] * 3, rel=1e-9)
    assert pickle.loads(pickle.dumps(mean)) == mean.doit() == mean


@pytest.mark.parametrize(
    ("node", "value"),
    [
        (
            NumericIntegral(sp.exp(-(((x - 10**6) * 1000) ** 2)), (x, -oo, oo)),
            sp.sqrt(sp.pi) / 1000,
        ),
        (NumericIntegral(x**99999 * sp.exp(-x - sp.loggamma(1e5)), (x, 0, oo)), 1),
        (NumericIntegral((x * (1 - x)) ** -sp.Rational(9, 10), (x, 0, 1)), sp.beta(0.1, 0.1)),
        (NumericIntegral((1 - sp.exp(-x)) ** -sp.Rational(9, 10) * sp.exp(-x), (x, 0, oo)), 10),
        (NumericIntegral(x ** -sp.Rational(11, 10), (x, 1, oo)), 10),
        (NumericIntegral(sp.exp(-x - sp.exp(-x)), (x, -oo, oo)), 1),
        (NumericIntegral(abs(sp.sin(x)), (x, 0, 4)), 3 + sp.cos(4)),
        (NumericIntegral(x * y, (y, 0, x), (x, 0, 2)), 2),
        (NumericIntegral(sp.asinh(x) * y, (y, 0, 1), (x, 0, 1)), (sp.asinh(1) + 1 - 2**0.5) / 2),
        (NumericSum(1 / x**2, (x, 1, oo)), sp.pi**2 / 6),
        (
            NumericSum(sp.exp(-((x - 900) ** 2) / 8) + sp.exp(-(x**2) / 8), (x, -oo, oo)),
            sp.sqrt(32 * sp.pi),
        ),
    ],
    ids=[
        "narrow",
        "far peak",
        "poles",
        "cancels at 0",
        "slow tail",
        "Gumbel",
        "kink",
        "triangle",
        "asinh",
        "zeta",
        "gap",
    ],
)
def test_hard_values_meet_the_tolerance(node, value):
    assert float(node) == pytest.approx(float(value), rel=1e-9)


@pytest.mark.parametrize(
    "node",
    [
        NumericIntegral(x / (1 + x**2), (x, -oo, oo)),
        NumericIntegral(1 / x, (x, -1, 1)),
        NumericIntegral(sp.sqrt(x), (x, -1, 1)),
        pytest.param(NumericSum(1 / x, (x, 1, oo)), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_value_that_does_not_exist_raises(node):
    with pytest.raises(ConvergenceError, match="tolerance"):
        float(node)


def test_an_integrand_below_the_doubles_keeps_its_digits():
    node = NumericIntegral(sp.exp(-1000 - x - y), (y, 0, 1), (x, 0, 1))
    assert float(node.evalf() * sp.exp(1000)) == pytest.approx(math.expm1(-1) ** 2)


def test_a_bessel_function_is_right_in_several_variables():
    node = NumericSum(sp.besselk(0, x + y), (x, 14, 15), (y, 1, 2))
    assert float(node) == pytest.approx(special.k0([15, 16, 16, 17]).sum(), rel=1e-12, abs=0)


def test_a_normal_tail_does_not_cancel():
    cdf = (1 + sp.erf(x / sp.sqrt(2))) / 2
    assert float(NumericIntegral(-sp.log(cdf) * cdf.diff(x), (x, -oo, oo))) == pytest.approx(1)


def test_a_polygamma_function_keeps_a_fractional_order():
    f = sp.polygamma(sp.S.Half, x)
    assert float(NumericSum(f, (x, 2, 3))) == pytest.approx(float(f.subs(x, 2) + f.subs(x, 3)))


def test_more_digits_are_given_on_request():
    value = sp.N(NumericIntegral(sp.exp(-(x**2)), (x, -oo, oo)), 40)
    assert abs(value - sp.sqrt(sp.pi)) < 1e-38


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x", "1", "x", (0, 1)), "one sympy set"),
        (("x", "1", "x", sp.Rationals), "cannot use Rationals"),
        (("x", "1", "x y", sp.Reals), "2 variable"),
        ((sp.Symbol("x"), x, x, sp.Reals), "two different symbols"),
        (("__import__('os')", "1", "x", sp.Reals), None),
        (("x", "1", "x", sp.Reals, "m + 1"), "must be a condition"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        expectation(*arguments)


def test_a_derivative_without_a_closed_form_has_a_value():
    slope = numeric_derivatives(sp.zeta(2 * s).diff(s))
    assert float(slope.xreplace({s: 0})) == pytest.approx(-math.log(2 * math.pi))
    direct = math.fsum(4 * math.log(k) ** 2 / k**8 for k in range(1, 1000))
    assert float(slope.diff(s).subs(s, 4)) == pytest.approx(direct, rel=1e-12)
    assert float(slope.subs(s, 100)) == pytest.approx(-2 * math.log(2) / 2**200, rel=1e-12, abs=0)
    assert pickle.loads(pickle.dumps(slope)) == slope
    assert str(numeric_derivatives(sp.zeta(s).diff(s))) == "Derivative(zeta(s), s)"


def test_a_derivative_in_the_order_of_a_bessel_function_is_summed():
    total = NumericSum(sp.besselk(m, x), (x, 1, 3)).diff(m).xreplace({m: sp.S.One})
    assert float(total) == pytest.approx(sum(float(sp.besselk(0, z)) / z for z in (1, 2, 3)))


def test_a_moving_jump_adds_to_the_derivative():
    cdf = NumericIntegral(sp.Piecewise((m * sp.exp(-(x**2)), x < m), (0, True)), (x, -oo, oo))
    expected = math.sqrt(math.pi) * (1 + math.erf(1)) / 2 + math.exp(-1)
    assert float(cdf.diff(m).subs(m, 1)) == pytest.approx(expected)


def test_the_global_precision_is_not_touched():
    seen = set()

    class Probe(sp.Function):
        @classmethod
        def eval(cls, argument):
            if argument.is_Number:
                seen.add(mpmath.mp.prec)
                return sp.S.One

    assert float(NumericIntegral(Probe(x), (x, 0, 1))) == pytest.approx(1)
    assert seen == {mpmath.mp.prec}
