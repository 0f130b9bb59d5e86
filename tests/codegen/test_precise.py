"""Many-digit values, against values that are known."""

import math
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp
from scipy import special

import symgeom as sg
from symgeom.codegen import Precise, Program

x = sp.Symbol("x", real=True)


@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        ("(1 - cos(x))/x^2", 1e-9, 0.5),
        ("(log(1 + exp(-x)) - exp(-x))*exp(2*x)", 500, -0.5),
        ("sin(x)^2 + cos(x)^2 - 1", 0.3, 0),
        ("1/(sin(x)^2 + cos(x)^2 - 1)", 0.3, math.nan),
        ("1/(x^2 - 9)", 3, math.inf),
        ("floor(log(x)/log(10))", 1000, 3),
        ("exp(-1/x^2)", 0, 0),
        ("exp(exp(exp(x)))", 100, math.nan),
        ("tanh(exp(x))", 1e10, 1),
        ("floor(x/3)", math.inf, math.inf),
        ("x*log(x)", 0, math.nan),
        ("x^(10^7 + 1)", -1, -1),
        ("sqrt(x)", -1, math.nan),
        ("erfc(erfcinv(x))", 1e-100, 1e-100),
    ],
)
def test_a_value_settles_or_is_nan(formula, point, expected):
    (value,) = Precise(Program([x]), [sg.parse(formula)])([point])
    assert value == pytest.approx(expected, rel=1e-15, abs=0, nan_ok=True)


def test_threads_share_no_precision():
    program = Program([x])
    precise = Precise(program, [(program.let(sp.sqrt(1 + x)) - 1) / x])
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(precise, [[10.0**-k] for k in range(20, 300)]))
    assert values == [[0.5]] * 280
    assert mpmath.mp.prec == 53


@pytest.mark.parametrize(
    ("point", "value"),
    [
        ((5e5, 5e5, 0.499), 0.022750050961632337),
        ((3e8, 1e8, 0.75001), 0.6779109598850837),
        ((5e6, 0.5, 0.999999), 0.001565398432595212),
        ((2, 1e-30, 0.9), 1.4025850929940461e-30),
        ((3, 4, 0), 0.0),
        ((3, 4, 1), 1.0),
    ],
)
def test_the_incomplete_beta_function_settles_at_any_size(point, value):
    """The values are from SciPy 1.17. SciPy 1.15 has only eight digits of the second."""
    precise = Precise(Program(sp.symbols("a b x", real=True)), [sg.parse("betainc(a, b, x)")])
    assert precise(point) == pytest.approx([value], rel=1e-10, abs=0)


@pytest.mark.parametrize("point", [(5000.5, 7000), (5e5 + 0.5, 5.1e5), (2e5, 1.99e5), (101, 102)])
def test_the_incomplete_gamma_functions_settle_at_any_size(point):
    shares = [sg.parse(f"{side}gamma(a, x)/gamma(a)") for side in ("lower", "upper")]
    expected = [special.gammainc(*point), special.gammaincc(*point)]
    precise = Precise(Program(sp.symbols("a x", real=True)), shares)
    assert precise(point) == pytest.approx(expected, rel=1e-10, abs=0)


def test_a_point_that_runs_out_of_time_is_named(monkeypatch):
    def endless(self, inputs, *rest):
        while inputs:  # a constant has none
            math.sqrt(2)
        refine(self, inputs, *rest)

    refine = Precise._refine
    monkeypatch.setattr("symgeom.codegen.precise.SECONDS", 0.01)
    monkeypatch.setattr(Precise, "_refine", endless)
    with pytest.raises(sg.TimeLimitError, match=r"at \[30.0\]"):
        sg.compile("besseli(0, x) - besseli(2, x) - 2*besseli(1, x)/x", "x")(30)
