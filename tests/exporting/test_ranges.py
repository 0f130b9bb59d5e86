"""Values that doubles lose as they are written, on each back end and in each export."""

import math

import numpy as np
import pytest
import sympy as sp

import symgeom as sg

# A formula in x, y and z, a point, and the value there by mpmath.
EVERYWHERE = [
    ("y*exp(x)/(y*exp(x) + (1 - y))", (-36.5, 1), 1),
    ("y*exp(x)/(1 + y*exp(x))", (750, 0), 0),
    ("1 - y + y*exp(x)", (-36.5, 1), math.exp(-36.5)),
    ("x^y*exp(-x)/y!", (150, 150), 0.0325554094568366),
    ("x^y*exp(-x)/y!", (0, 0), 1),
    ("x^150*exp(-x)/150!", (150,), 0.0325554094568366),
    ("gamma(x + 1/2)/gamma(x)", (250,), 15.8034845880535),
    ("gamma(x + 1/2)/gamma(x)", (1e14,), 1e7),
    ("log(beta(x, y))", (800, 900), -1177.51255715673),
    ("beta(x, y)", (1e10, 2), 1 / (1e10 * (1e10 + 1))),
    ("beta(x, y)", (-0.5, 2), -4),
    ("normpdf(x)/normcdf(x)", (-38,), 38.0262794665759),
    ("((x^z + y^z)/2)^(1/z)", (3, 5, 800), 4.99566970634917),
    ("sqrt(x^2 + y^2)", (3e200, 4e200), 5e200),
    ("sqrt(x*y)", (-1e200, -4e200), 2e200),
    ("sqrt(x*y)", (1e-200, 4e-200), 2e-200),
    ("sqrt(x*y)", (1e200, -4e200), math.nan),
    ("sqrt(x*y)", (0, -1e300), 0),
    ("(2*x^3/y)^(1/4)", (1e200, 2e-200), 1e200),
    ("log(x/y)", (1e200, 1e-200), 400 * math.log(10)),
    ("log(x^2)", (-1e-200,), -400 * math.log(10)),
    ("log(x^2 + y^2)", (3e-200, 4e-200), 2 * math.log(5e-200)),
    ("log(normcdf(x + 1) - normcdf(x))", (9,), -43.6282166322808),
    ("log(normcdf(x + 1) - normcdf(x))", (-10,), -43.6282166322808),
    ("log(normcdf(x + 1) - normcdf(x))", (40,), -804.6084420137538),
    ("1 - sigmoid(x)", (40,), 4.24835425529159e-18),
    ("log(1 - exp(-x))", (40,), -4.24835425529159e-18),
    ("log(1 - (1 - x)^y)", (1e-18, 5), -39.8370937614587),
    ("(1 + 1/x)^x", (1e18,), math.e),
    ("x - logsumexp(x, y, z)", (40, 1, 2), -4.29395520934961e-17),
    ("log(softplus(x))", (-800,), -800),
    ("1 - y + y*x^2", (1e-10, 1), 1e-20),
    ("y*sigmoid(x)/(y*sigmoid(x) + 1 - y)", (-800, 1), 1),
    ("1 - tanh(x)^2", (-30,), 4 * math.exp(-60)),
    ("1 - exp(x)/(exp(x) + exp(y))", (50, 1), math.exp(-49)),
    ("1 - normcdf(x)*normcdf(y)", (9, 9), 2 * 1.12858840595384e-19),
    ("softplus(x) - x", (40,), 4.24835425529159e-18),
    ("log(x + sqrt(1 + x^2))", (-1e7,), -16.8112428315183),
    ("log(sinh(x)/x)", (-900,), 900 - math.log(1800)),
    (sp.log(sp.Symbol("x", real=True), 2, evaluate=False), (8,), 3),
    ("binomial(x, 2)", (-3,), 6),
    ("binomial(x, y)", (-3, 3), -10),
    ("binomial(x, y)", (3, 5), 0),
    ("binomial(x, y)", (0.5, 4), -5 / 128),
    ("binomial(x, y)*z^y*(1 - z)^(x - y)", (2000, 1000, 0.5), math.comb(2000, 1000) / 2**2000),
]
WITH_SCIPY = [
    ("besseli(1, x)/besseli(0, x)", (900,), 0.999444289951691),
    ("log(besselk(1, x))", (900,), -903.174989593608),
    ("LambertW(x, -1)", (-0.2,), -2.54264135777353),
    ("LambertW(x, -1)", (0.2,), math.nan),
    ("polygamma(y, x)", (2, 0.5), math.nan),
]
INCOMPLETE = [
    ("uppergamma(0, x)", (1,), 0.21938393439552),
    ("uppergamma(y, x)", (1, -0.5), 0.17814771178156069),
    ("uppergamma(y, x)/gamma(y)", (1, 300), 1),
    ("lowergamma(y, x)", (2, 1), 1 - math.exp(-2)),
]


def check(cases, function_of):
    """Compile all the formulas as one kernel, and read each at its own point."""
    points = [[*point, 1, 1][:3] for _, point, _ in cases]
    exprs = [sg.parse(f) if isinstance(f, str) else f for f, _, _ in cases]
    distinct = list(dict.fromkeys(exprs))
    table = np.asarray(function_of(distinct)(points))
    values = {
        (str(f), point): row[distinct.index(e)]
        for (f, point, _), e, row in zip(cases, exprs, table, strict=True)
    }
    expected = {(str(f), point): value for f, point, value in cases}
    assert values == pytest.approx(expected, rel=1e-10, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    "case", EVERYWHERE + WITH_SCIPY + INCOMPLETE, ids=lambda case: str(case[0])
)
def test_a_kernel_keeps_them(case):
    check([case], lambda exprs: sg.compile(exprs, "x y z", backend="numpy"))


@pytest.mark.slow
def test_a_kernel_keeps_them_as_machine_code():
    check(EVERYWHERE, lambda exprs: sg.compile(exprs, "x y z", backend="llvm"))


@pytest.mark.slow
def test_an_export_keeps_them(load, target):
    cases = EVERYWHERE + {"numpy": WITH_SCIPY + INCOMPLETE, "jax": INCOMPLETE}.get(target, [])
    check(cases, lambda exprs: load(exprs, variables="x y z").kernel)


def test_a_log_density_keeps_a_weight_of_one():
    dist = sg.GradientModel("(x - 35)^2/2 + log(1 - c + c*exp(-x))", "x", "c")(c=1)
    assert dist.logpdf(37) == pytest.approx(-1.41893853320467, rel=1e-13)


def test_an_order_that_no_target_has_is_refused():
    with pytest.raises(sg.InputError, match="polygamma"):
        sg.compile("polygamma(1/2, x)", "x")


def test_automatic_gradients_pass_through_log_forms_and_tails(load, gradients):
    formulas = [
        "x^(y + 1)*exp(-x)/gamma(y + 1)",
        "(exp(x) - 1)*normcdf(y - x)",
        "x - logsumexp(x, y) + softplus(y) - y",
        "log(normcdf(x + 1) - normcdf(x - y - 1))",
        "log(beta(x + 1, y + 1)) + binomial(x + y + 2, y)",
        "log(x + sqrt(1 + x^2)) + sinh(x)*exp(-y^2)*erfc(y)",
        "log(2 - tanh(x) - exp(-y - 1)) + (1 + x)^y - 1",
    ]
    x, y = sp.symbols("x y", real=True)
    total, points = sp.Add(*map(sg.parse, formulas)), [[1, 1], [0.5, 2], [30, 45], [3, 0]]
    found = gradients(load(total, variables=[x, y]).kernel, points, [])[0]
    np.testing.assert_allclose(
        found, sg.compile([total.diff(x), total.diff(y)], [x, y])(points), 1e-9
    )
    at_zero = load("x^y*exp(-x) + (exp(x) - 1)*cosh(x)*gamma(y)", variables="x y").kernel
    assert gradients(at_zero, [[0, 1]], [])[0][0, 0] == pytest.approx(2)


@pytest.mark.parametrize("name", ["uppergamma", "lowergamma", "besselk"])
@pytest.mark.parametrize("formula", ["{}(y, x)", "log({}(y, x))"])
def test_a_function_whose_log_form_a_target_lacks_too_is_refused_by_name(formula, name):
    with pytest.raises(sg.InputError, match=f"{name} has no counterpart in C99"):
        sg.export(formula.format(name), "c", variables="x y")
