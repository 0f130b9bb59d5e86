import contextlib
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom import InputError
from symgeom.algebra.parser import as_expression, names_in, parse

x, y, k = sp.symbols("x y k", real=True)


def real(name):
    return sp.Symbol(name, real=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2/2", x**2 / 2),
        ("-x**2", -(x**2)),
        ("2^3^2", 512),
        ("2^-x*y", y / 2**x),
        ("x - y - 1", x - y - 1),
        ("x/y/2", x / (2 * y)),
        ("x*-y", -x * y),
        ("√(x² + 1) − 2×π·y⁻¹ + ½", sp.sqrt(x**2 + 1) - 2 * sp.pi / y + sp.S.Half),
        ("ln(1 + x) + ArcTan(y)", sp.log(1 + x) + sp.atan(y)),
        ("softplus(x)", sp.log(1 + sp.exp(x))),
        ("logsumexp(x, y)", sp.log(sp.exp(x) + sp.exp(y))),
        ("E^x + max(0, y)", sp.exp(x) + sp.Max(0, y)),
        ("gamma*gamma(x)", real("gamma") * sp.gamma(x)),
        ("lambda*θ*µ*x_{1}", real("lambda") * real("θ") * real("µ") * real("x_{1}")),
        ("Piecewise((0, 0 < x <= 1), (x, True))", sp.Piecewise((0, (0 < x) & (x <= 1)), (x, True))),  # noqa: SIM300
        ("x > 0 and y > 0 | x < -1", ((x > 0) & (y > 0)) | (x < -1)),
        ("[[x, 1], [0, y]]*[1, 2]", sp.Matrix([x + 2, 2 * y])),
        ("Sum(x^k/k!, (k, 0, oo))", sp.Sum(x**k / sp.factorial(k), (k, 0, sp.oo))),
        ("integrate(x, (x, 0, 1))", sp.Integral(x, (x, 0, 1))),
        ("diff(x^3, x, 2)", sp.Derivative(x**3, x, 2)),
        ("Limit(1/x, x, 0, '-')", sp.Limit(1 / x, x, 0, "-")),
    ],
)
def test_text_means_what_a_reader_takes_it_to_mean(text, expected):
    assert parse(text) == expected


def test_a_declared_name_wins_over_a_constant_or_a_function():
    E, pi = sp.Symbol("E", positive=True), real("pi")
    assert parse("E*pi*π", [E, "pi"]) == E * pi * sp.pi
    with pytest.raises(InputError, match=r"Gamma\(\.\.\.\)"):
        parse("gamma(x)", ["gamma"])
    assert parse("gamma*Gamma(x)", ["gamma"]) == real("gamma") * sp.gamma(x)


def test_the_names_of_table_columns_are_recognised():
    names = ["width (cm)", "width", "a.b", "2020"]
    a, b, c, d = map(real, names)
    assert parse("width (cm)^2 + width*a.b - 2020*`2020`", names) == a**2 + b * c - 2020 * d
    assert parse("`pi` + `it``s`") == real("pi") + real("it`s")


def test_a_column_that_reads_as_a_formula_must_be_quoted():
    with pytest.raises(InputError, match="both a declared name and a formula"):
        parse("x-y", ["x", "y", "x-y"])
    assert parse("`x-y` + x - y", ["x", "y", "x-y"]) == real("x-y") + x - y


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_decimal_keeps_all_53_bits(number):
    assert float(parse(repr(number))) == number


def test_exact_decimals_are_fractions():
    assert parse("0.1 + 1e-30", exact=True) == sp.Rational(10**29 + 1, 10**30)


def test_arbitrary_functions_are_read_on_request_and_only_with_short_names():
    assert parse("f(x)", functions=True) == sp.Function("f", real=True)(x)
    for text, functions in (("f(x)", False), ("sinn(x)", True)):
        with pytest.raises(InputError, match="not a known function"):
            parse(text, functions=functions)


@given(
    st.recursive(
        st.sampled_from(["x", "y", "2", "3"]),
        lambda part: (
            st.builds("{}{}{}".format, part, st.sampled_from("+-*/"), part)
            | st.builds("({})".format, part)
            | st.builds("-{}".format, part)
            | st.builds("({})**-2".format, part)
        ),
        max_leaves=8,
    )
)
def test_precedence_agrees_with_pythons(text):
    values = {"x": Fraction(17, 13), "y": Fraction(-19, 7)}
    source = text.replace("**-2", "**N").replace("2", "F(2)").replace("3", "F(3)")
    with contextlib.suppress(ZeroDivisionError):
        expected = eval(source, {"F": Fraction, "N": -2, **values})
        assert parse(text).subs({x: values["x"], y: values["y"]}) == expected


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"x2()[],+-*/^<=!~&√²`.", "oo", "sin(", "Sum(", "diff(", "det(", "'+'"]),
        max_size=9,
    )
)
def test_any_text_is_read_or_refused_with_a_position(words):
    try:
        outcome = parse("".join(words))
    except InputError as error:
        outcome = str(error)
    assert isinstance(outcome, sp.Basic) or outcome.startswith("at position")


@pytest.mark.slow
def test_a_sum_may_have_thousands_of_terms():
    total = parse(" + ".join(f"log(1 + exp(x - {i}/1000))/3500" for i in range(3500)))
    assert len(total.args) == 3500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2x", r"position 2 .* write 2\*x"),
        ('__import__("os")', "position 12"),
        ("x.real", "position 2"),
        ("(x + 1", "still open"),
        ("", "value is missing"),
        ("0,5*x", "decimals with a point"),
        ("|x|", r"abs\(x\)"),
        ("x^{2}", "round brackets"),
        ("√x²", "Add brackets"),
        ("A[i][j]", r"A\[i, j\]"),
        ("log(x, 0)", "base 0"),
        ("Sum(x)", r"Sum\(f, "),
        ("sinn(x)", "Did you mean sin"),
        ("sin(x, y)", "2 argument"),
        ("x/0", "undefined"),
        ("(x < 1) + 1", "not a condition"),
        ("[[1, 2], [3]]", "rows of one length"),
        ("[1, 2] + 1", "shapes do not fit"),
        ("Sum(k, k, 1, 2)", "two ends"),
        ("9**9**9", "4000 digits"),
        ("(2*x)^(10^9)", "4000 digits"),
        ("exp(10^9*log(2))", "4000 digits"),
        ("1e999999999", "4000 digits"),
        ("exp(exp(exp(99.0)))", "4000 digits"),
        ("exp(exp(exp(99)))", "4000 digits"),
        ("factorial(10^9)", "limit of 1000"),
        pytest.param("(" * 10_000 + "x" + ")" * 10_000, "limit of 100", id="brackets"),
        pytest.param("-" * 10_000 + "x", "limit of 100", id="signs"),
        pytest.param("x+" * 600_000 + "x", "limit of 1,000,000", id="length"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


def test_names_come_in_order_of_first_appearance():
    assert names_in("b*exp(a) + pi*beta + a + `c d`") == ["b", "a", "beta", "c d"]
    assert names_in("E*petal width", ["petal width", "E"]) == ["E", "petal width"]


def test_numbers_and_sympy_objects_pass_through():
    assert as_expression(x) is x
    assert as_expression(np.int64(3)) is sp.Integer(3)
    assert float(as_expression(np.float64(0.1))) == 0.1
    assert as_expression(Fraction(1, 3)) == sp.Rational(1, 3)


@pytest.mark.parametrize("value", [None, True, ["x"], b"x", 1j])
def test_other_objects_are_not_formulas(value):
    with pytest.raises(InputError, match="expected a formula"):
        as_expression(value)
