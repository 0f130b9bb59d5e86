"""Functions that have only a record: they parse, differentiate, compile, verify and export."""

import math

import mpmath
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symgeom as sg

RISING = {(2.5, 3): 39.375, (-3, 2): 6, (-3, 5): 0, (0, 0): 1, (1e12, 0.5): 1e6, (3, -1): 0.5}


@pytest.mark.parametrize("backend", ["numpy", pytest.param("llvm", marks=pytest.mark.slow)])
def test_the_rising_factorial_compiles(backend):
    values = sg.compile("rf(x, k)", "x k", backend=backend)(list(RISING))
    assert_allclose(values, list(RISING.values()), rtol=1e-12)


def test_the_rising_factorial_exports(load):
    kernel = load("rf(x, k)", variables="x k").kernel
    assert_allclose(kernel(list(RISING)), list(RISING.values()), rtol=1e-12)
    ratio = load("rf(x, k)/rf(x + 1, k)", variables="x k").kernel
    assert_allclose(ratio([[2, 998]]), 2 / 1000, rtol=1e-10)


def test_the_incomplete_beta_function_is_scipys():
    kernel = sg.compile(
        ["betainc(a, b, x)", "1 - betainc(a, b, x)", "diff(betainc(a, b, x), x)"], "x", "a b"
    )
    points, law = [1e-30, 0.3, 0.999], stats.beta(2.5, 40)
    assert_allclose(
        kernel(points, [2.5, 40]).T, [law.cdf(points), law.sf(points), law.pdf(points)], 1e-12
    )
    assert math.isnan(kernel(1.5, [2, 3])[0])


def test_the_incomplete_beta_function_exports_where_a_target_has_it(load, target):
    if target in ("c", "js", "torch"):
        with pytest.raises(sg.InputError, match="betainc"):
            load("betainc(2, 40, x)", variables="x")
    else:
        tail = load("1 - betainc(2, 40, x)", variables="x").kernel
        assert_allclose(tail([[0.9]]), stats.beta(2, 40).sf(0.9), rtol=1e-10)


def test_the_derivatives_that_sympy_lacks_come_from_the_record():
    expr = sg.parse("rf(2*x, k)")
    x, k = sg.parse("x"), sg.parse("k")
    values = sg.compile([expr.diff(x), expr.diff(k), expr.diff(x, k)], [x, k])([1.25, 0.75])
    orders = [(1, 0), (0, 1), (1, 1)]
    with mpmath.workdps(30):
        true = [mpmath.diff(lambda x, k: mpmath.rf(2 * x, k), (1.25, 0.75), n) for n in orders]
    assert_allclose(values, list(map(float, true)), rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("left", "right", "wrong"),
    [
        ("rf(a, b + 1)", "rf(a, b)*(a + b)", "rf(a, b)*(a + b + 1)"),
        ("diff(rf(a, b), b)", "rf(a, b)*digamma(a + b)", "rf(a, b)*digamma(a)"),
        ("betainc(a, b, x)", "1 - betainc(b, a, 1 - x)", "1 - betainc(a, b, 1 - x)"),
    ],
)
def test_claims_about_them_get_verdicts(left, right, wrong):
    assuming = "(a > 0) & (b > 0)" + " & (0 < x < 1)" * ("x" in left)
    assert sg.verify(left, right, assuming=assuming, seconds=4).verdict in ("proved", "supported")
    assert sg.verify(left, wrong, assuming=assuming, seconds=4).verdict == "refuted"
