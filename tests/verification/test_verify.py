import pickle

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom import InputError, verify
from symgeom.verification.driver import limited_verify
from symgeom.verification.prover import antiderivatives
from symgeom.verification.scalars import closed_forms, verdicts

x, y = sp.symbols("x y", real=True)
slow = pytest.mark.slow


def here(lhs, rhs):
    """Verify in this process, where a patch takes effect."""
    return limited_verify(lhs, rhs, None, [], 25)


def check(row):
    """Verify a row "lhs ; rhs ; condition", whose last two parts may be empty or absent."""
    lhs, rhs, condition, *_ = [part.strip() or None for part in row.split(";")] + [None, None]
    return verify(lhs, rhs, assuming=condition)


@pytest.mark.parametrize(
    "row",
    [
        "sqrt(x^2); x; x > 0",
        "sin(x)^2 + cos(x)^2; 1",
        "log(cosh(x)); abs(x) + log(1 + exp(-2*abs(x))) - log(2)",
        "Max(x, y); (x + y + abs(x - y))/2",
        "atan(x) + atan(1/x); pi/2; x > 0",
        "(x^2 - 1)/(x - 1); x + 1",
        "0.1 + 0.2; 0.3",
        "loggamma(x + 1); loggamma(x) + log(x); x > 0",
        "log(det([[a, b], [b, c]]^-1)); -log(a*c - b^2); a*c - b^2 > 0",
        "diff(log(det([[a, b], [b, c]])), b); trace(inv([[a, b], [b, c]])*[[0, 1], [1, 0]])",
        "p^2 - q^2; p - q; p + q = 1",
        "Sum(k, (k, 1, n)); n*(n + 1)/2",
        "Sum((-1)^k/(k + 1), (k, 0, oo)); log(2)",
        "Sum(binomial(n, k), (k, 0, n)); 2^n",
        "Sum(k*binomial(n, k)*p^k*(1 - p)^(n - k), (k, 0, n)); n*p; 0 < p < 1",
        "Sum(1/k^2, (k, 1000, oo)); zeta(2, 1000)",
        "Integral(sin(x)/x, (x, 0, oo)); pi/2",
        "Sum(x^k, (k, 0, oo)); 1/(1 - x); -1 < x < 1",
        "Integral(exp(-10^6*(x - 1000)^2), (x, -oo, oo)); sqrt(pi)/1000",
        "Integral(x*y, (y, 0, x), (x, 0, 1)); 1/8",
        "Integral(1/x, x); log(abs(x))",
        "-12*Integral(diff(atan(z), z, 3)*normpdf(z/sqrt(3))/sqrt(3), (z, -oo, oo));"
        "4/3*(4*sqrt(pi/6)*exp(1/6)*erfc(1/sqrt(6)) - 1)",
        "Limit(x*log(x), x, 0); 0",
        "Limit(log(log(x))/log(x), x, oo); 0",
        "Limit(x*log(x), x, oo); oo",
        "Limit(Sum(k, (k, 1, n))/n^2, n, oo); 1/2",
        "Subs(diff(log(cosh(x)), x, 4), x, 0)/24; -1/12",
        "diff(log(f(x)), x); diff(f(x), x)/f(x)",
        "diff(abs(x), x); Piecewise((1, x >= 0), (-1, True))",
        "exp(x) >= 1 + x",
        "log(x) <= x - 1;; x > 0",
        "x^2 + y^2 >= x*y",
        "sqrt(x*y) <= (x + y)/2;; x > 0 and y > 0",
        "abs(diff(atan(x), x, 2)) <= 3*sqrt(3)/8",
        "x > 1 or x^2 >= x or 0 < x < 1",
        *(
            pytest.param(row, marks=slow)
            for row in [
                "Integral(exp(-x^2) + exp(-10^8*(x - 50)^2), (x, -oo, oo)); sqrt(pi)*1.0001",
                "Integral(log(x)*x^(a - 1)*exp(-x), (x, 0, oo)); gamma(a)*digamma(a); a > 0",
                "Integral(exp(-x^2 - x*y - y^2), (x, -oo, oo), (y, -oo, oo)); 2*pi/sqrt(3)",
                "Integral(diff(f(x), x), (x, a, b)); f(b) - f(a)",
                "Integral(f(x) + g(x), (x, 0, 1));"
                "Integral(f(y), (y, 0, 1)) + Integral(g(x), (x, 0, 1))",
                "Limit((log(p*exp(t*a) + (1 - p)*exp(t*b))/t - p*a - (1 - p)*b)/t, t, 0);"
                "p*(1 - p)*(a - b)^2/2; 0 < p < 1",
            ]
        ),
    ],
)
def test_known_identities_are_proved(row):
    assert check(row).verdict == "proved"


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (sp.sqrt(x**2), x),
        (x, x + x**2 / 10**30),
        (x, x + 1e-30 * x**2),
        (sp.Max(x, 1000), 1000),
        (sp.Max(x + y, 10**5), 10**5),
        (sp.Max(sp.exp(-((x - 500) ** 2)), sp.S.Half), sp.S.Half),
        (sp.Piecewise((1, sp.Eq(x, sp.Rational(3, 7))), (0, True)), 0),
        (sp.Piecewise((1, (abs(x - 51) < 0.001) & (abs(y - 72) < 0.001)), (0, True)), 0),
        (sp.asin(sp.sin(x)), x),
        (sp.atan(x) + sp.atan(y), sp.atan((x + y) / (1 - x * y))),
        (1 + sp.exp(-1000), 1),
        (sp.exp(sp.pi * sp.sqrt(163)), 262537412640768744),
    ],
)
def test_a_counterexample_separates_the_sides_under_sympys_own_arithmetic(lhs, rhs):
    result = verify(lhs, rhs)
    assert result.verdict == "refuted"
    assert abs((lhs - rhs).subs(result.counterexample).evalf(50)) > 0


@pytest.mark.parametrize(
    "row",
    [
        "Integral(exp(-x^2), (x, -oo, oo)); sqrt(pi) + 1e-30",
        "Integral(x*y, (y, 0, x), (x, 0, 1)); 1/4",
        "Sum(k^2, (k, 1, n)); n*(n + 1)*(2*n - 1)/6",
        "Sum((-1)^k*binomial(n, k), (k, 0, n)); 0",
        "Integral(cos(3*x + 1)/(1 + x^2), (x, -oo, oo)); pi*exp(-3)",
        "Limit((1 + 1/n)^n, n, oo); 2.718281828",
        "diff(f(g(x)), x); diff(f(x), x)*diff(g(x), x)",
        "sin(x)^2 + exp(-5000 - x^2); 1 - cos(x)^2",
        "exp(x) > 1 + x",
        "p*(1 - p) <= 0.2499999",
        "x^4 + y^4 + 6*c*x^2*y^2 >= 0;; c > -0.34",
        "x > 2 or x < 1",
    ],
)
def test_false_claims_are_refuted(row):
    assert check(row).verdict == "refuted"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("log(x*y); log(x) + log(y)", "right side is not real"),
        ("Sum(x^k, (k, 0, oo)); 1/(1 - x)", "left side does not converge"),
        ("Integral(1/x^2, (x, -1, 1)); -2", "left side does not converge"),
        ("Integral(x/(1 + x^2), (x, -oo, oo)); 0", "left side does not converge"),
        ("Integral(sin(x), (x, 0, oo)); 1", "left side does not converge"),
        ("Sum(k, (k, 1, oo)); -1/12", "left side does not converge"),
        ("Sum((-1)^k, (k, 0, oo)); 1/2", "left side does not converge"),
        ("Limit(abs(x)/x, x, 0); 1", "left side does not converge"),
        ("Integral(1/x, (x, 0, 1)); Integral(1/x, (x, 0, 1))", "too few points"),
    ],
)
def test_a_side_without_a_value_is_neither_proved_nor_refuted(row, cause):
    result = check(row)
    assert result.verdict == "undecided"
    assert cause in result.method


@pytest.mark.parametrize(
    "row",
    [
        "log(1/x); -log(x)",
        "Integral(x^-x, (x, 0, 1)); Sum(n^-n, (n, 1, oo))",
    ],
)
def test_agreement_without_an_argument_is_only_supported(row):
    assert check(row).verdict == "supported"


@pytest.mark.parametrize(
    "row",
    [
        "Sum(min(k, 200)/k^3, (k, 1, oo)); Sum(1/k^2, (k, 1, 200)) + 200*zeta(3, 201)",
        "Sum(2^-k + exp(-(k - 200)^2), (k, 0, oo)) > 3",
    ],
    ids=["kink", "peak"],
)
def test_a_sum_is_not_judged_by_its_early_terms(row):
    assert check(row)


def test_a_rational_identity_needs_few_points():
    assert check("1/(x*(x + 1)); 1/x - 1/(x + 1)").method == "rational algebra; checked at 3 points"


def test_identical_sides_need_few_points():
    assert check("x*log(y); x*log(y)").method == "the sides are identical; checked at 3 points"


def test_total_cancellation_is_not_a_counterexample():
    lost = sp.exp(x + 10**4) * sp.log(1 + sp.exp(-x - 10**4))
    assert verify(lost > sp.S.Half, assuming=x > 0, seconds=1).verdict != "refuted"


def test_floats_are_equal_up_to_their_rounding():
    assert verify(0.1 * x + 0.2 * x, 0.3 * x).verdict == "supported"
    assert verify(0.1 * x, x / 10).verdict == "proved"
    assert verify(sp.pi, np.pi).verdict == "supported"
    assert verify(sp.pi, 3.14159265359).verdict == "refuted"


def test_the_assumptions_of_symbols_are_honoured():
    s, n = sp.Symbol("s", positive=True), sp.Symbol("n", integer=True)
    z = sp.Symbol("z", complex=True)
    assert verify("sqrt(s^2)", s).verdict == "proved"
    assert verify((-1) ** n, 1).counterexample[n].is_odd
    assert verify(abs(sp.Symbol("w")) ** 2, "w^2").verdict == "proved"
    assert not verify(abs(z) ** 2, z**2).counterexample[z].is_real


def test_a_counterexample_meets_the_condition():
    (p,) = verify("p^2", "p", assuming="1000 < p < 1000.01").counterexample.values()
    assert 1000 < p < 1000.01


def test_an_arbitrary_function_is_refuted_by_a_concrete_one():
    f = sp.Function("f")
    point = verify((f(x) ** 2).diff(x), f(x).diff(x) ** 2).counterexample
    body = point[f](x)
    assert ((body**2).diff(x) - body.diff(x) ** 2).subs(x, point[x]) != 0


def test_matrix_symbols_are_refuted_by_matrices():
    n = sp.Symbol("n", integer=True, positive=True)
    A, B = sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("B", n, n)
    point = verify(A * B, B * A).counterexample
    assert point[A] * point[B] != point[B] * point[A]
    C, D = sp.MatrixSymbol("C", 2, 2), sp.MatrixSymbol("D", 2, 2)
    assert verify(sp.Determinant(C * D), sp.det(C) * sp.det(D)).verdict == "proved"


def test_lists_arrays_and_matrices_are_compared_by_entry():
    assert verify(np.eye(2), sp.eye(2)).verdict == "proved"
    assert verify(sp.Matrix([x**2, y]).diff(x), ["2*x", 0]).verdict == "proved"
    assert "entry [1, 0, 1]" in verify(sp.Array([[[0, 0]], [[0, y]]]), 0).method


def test_folded_results_of_a_model_are_unfolded():
    model = sg.GradientModel("x^2/2 + a*x^4", ["x"], ["a"])
    by_hand = "-x^3*4*(x + 4*a*x^3) + 12*x^2/(1 + 12*a*x^2)"
    assert verify(model.score(), [by_hand]).verdict == "proved"
    assert verify(model.score(), [by_hand + " + a/1000"]).verdict == "refuted"


def test_a_wrong_closed_form_proves_nothing(monkeypatch):
    for module in (antiderivatives, closed_forms):
        monkeypatch.setattr(module, "piecewise_by_rules", lambda *_: sp.Integer(2))
    assert here("Integral(exp(-x), (x, 0, oo))", 2).verdict == "undecided"
    assert here("Integral(exp(-x), (x, 0, oo))", 1).verdict == "supported"


def test_a_wrong_simplification_proves_nothing(monkeypatch):
    monkeypatch.setattr(verdicts, "prove", lambda *_: ["a mistake"])
    assert here("sqrt(x^2)", "x").verdict == "refuted"


def test_a_hard_claim_gets_an_answer_at_the_time_limit():
    result = verify("Integral(exp(-x^4 - y^4 - x*y), (x, -oo, oo), (y, -oo, oo))", 3, seconds=0.5)
    assert result.verdict == "undecided"


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((x == x,), "Python value"),
        ((x,), "must be a relation"),
        (([1, 2], [1, 2, 3]), "shapes"),
        (([[1, 2], [3]], 0), "different lengths"),
        ((x > 0, x > 1), "not a quantity"),
        ((x, sp.Symbol("x", positive=True)), "named 'x'"),
        (("a(x + 1)", "a*x + a"), "both as a number and as a function"),
        (("e^x", "exp(x)"), "ordinary name"),
        (("Phi(x) + Phi(-x)", 1), "Write normcdf"),
        ((sp.exp(x).series(x, 0, 2), 1 + x), "removeO"),
    ],
)
def test_bad_input_names_its_cause(args, cause):
    with pytest.raises(InputError, match=cause):
        verify(*args)


def test_a_verdict_prints_pickles_and_escapes_names():
    result = verify("`cost $}`", 0)
    assert not result
    assert repr(result).startswith("refuted at cost $} = 2")
    assert r"\text{cost }{\$}{\}}}} = 2" in result._repr_latex_()
    assert pickle.loads(pickle.dumps(result)) == result
