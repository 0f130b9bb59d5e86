"""One or two claims of each kind on which a verdict could go wrong."""

import pytest
import sympy as sp

from symgeom import InputError
from symgeom.verification.claims import rewriting
from symgeom.verification.driver import limited_verify
from symgeom.verification.evidence import interpolants

n, k, m = sp.symbols("n k m", integer=True, positive=True)
A, B, X = sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("B", n, n), sp.MatrixSymbol("X", n, k)
a, b = sp.symbols("a b", commutative=False)
DECLARED = [sp.Symbol("N", integer=True, positive=True), sp.Symbol("s", positive=True)]
FILLED = "Subs(diff(Piecewise(((y^t - 1)/t, t != 0), (log(y), True)), t), t, 0)"
CUT_OFF = "diff(Integral(Piecewise((normpdf(x), x < a), (0, True)), (x, -oo, oo)), a)"
SQUARES = "(a - 5/17)^2 + (b - 2/19)^2"
SOPHOMORE = "Integral(x^-x, (x, 0, 1)); Sum(n^-n, (n, 1, oo))"


def slow(row):
    return pytest.param(row, marks=pytest.mark.slow)


def check(row):
    """Verify "lhs ; rhs ; condition" or a pair of sides. N is a positive integer, s positive."""
    if isinstance(row, str):
        row = [part.strip() or None for part in row.split(";")]
    lhs, rhs, condition, *_ = [*row, None, None]
    return limited_verify(lhs, rhs, condition, DECLARED, 25)


@pytest.mark.parametrize(
    "row",
    [
        f"{FILLED}; log(y)^2/2; y > 0",
        "Integral(abs(s), (s, -1, 1)); 1",
        "Subs(diff(x*abs(x), x), x, 0); 0",
        "diff(Integral(s*exp(-s*t), (t, x, oo)), x); -s*exp(-s*x)",
        "diff(Max(x, 0)^2, x); 2*Max(x, 0)",
        "diff(sin(pi*N), N); pi*cos(pi*N)",
        "Sum(x_i, (i, 1, 3)); x_1 + x_2 + x_3",
        "Sum(x_{i+1} - x_i, (i, 1, n)); x_{n+1} - x_1",
        "diff(Sum(x_i^2, (i, 1, 3)), x_1); 2*x_1",
        "Sum(x^k, (k, 0, n)); (1 - x^(n + 1))/(1 - x)",
        "Subs(diff(Integral(s*exp((t - s)*x), (x, 0, oo)), t), t, 0); 1/s",
        "Limit((1 + s*(exp(t) - 1)/n)^n, n, oo); exp(s*(exp(t) - 1))",
        "Limit((y^t - 1)/t, t, 0); log(y); y > 0",
        "Limit(x^n, n, oo); 0; 0 < x < 1",
        "Limit((1/(x + h) - 1/x)/h, h, 0); -1/x^2",
        slow("Limit(((x^p + y^p)/2)^(1/p), p, 0); sqrt(x*y); x > 0 and y > 0"),
        "binomial(n, k); n!/(k!*(n - k)!)",
        "binomial(n, k); binomial(n - 1, k) + binomial(n - 1, k - 1)",
        "Integral(1/cos(x)^2, (x, 0, b)); tan(b); 0 < b < 1",
        ((a + b) ** 2, a**2 + a * b + b * a + b**2),
        slow(f"{CUT_OFF}; normpdf(a)"),
        slow("Sum(exp(t*k)/k!, (k, 0, oo)); exp(exp(t))"),
    ],
    ids=str,
)
def test_true_claims_are_proved(row):
    assert check(row).verdict == "proved"


@pytest.mark.parametrize(
    "row",
    [
        "f((x + y)/2) <= (f(x) + f(y))/2;; diff(f(x), x, 2) >= 0",
        "gamma(x) < sqrt(2*pi)*x^(x - 1/2)*exp(-x)*exp(1/(12*x));; x > 0",
        "Subs(diff(Integral(t^3*exp(-t^2*x), (x, 0, oo)), t), t, 0); 1",
        ((X * (X.T * X).I * X.T) ** 2, X * (X.T * X).I * X.T),
    ],
    ids=str,
)
@pytest.mark.slow
def test_true_claims_hold(row):
    assert check(row)


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        f"{FILLED}; 0",
        "Sum(x_i, (i, 1, n))^2; n*Sum(x_i^2, (i, 1, n))",
        "Sum(f_i(x), (i, 1, n)); n*f_1(x)",
        "Integral(abs(s), (s, -1, 1)); 0",
        "Limit(abs(s)/s, s, 0, '-'); 1",
        "Subs(abs(x), x, -x); -x; x > 0",
        "abs(Sum(f(k), (k, 1, n))); Sum(abs(f(k)), (k, 1, n))",
        "f(0) > 0",
        "f(0)*f(1) > -10^5",
        "Limit((a - 50)*x/(1 + (a - 50)*x), x, oo); 1",
        "(sqrt(N) - 10)*(sqrt(N) - 11) >= 0",
        "tanh(1000); 1",
        f"Integral(({SQUARES})*exp(-({SQUARES})*x), (x, 0, oo)); 1",
        "x*y >= 0;; x^2 = y^2",
        "Limit(((a - 7)*x^2 + (b - 9)*x + 1)/((a - 7)*x^2 + (b - 9)*x + 2), x, oo); 1",
        "Limit((a*sin(x) - 17*x + x^2)/(a*sin(x) - 17*x + 2*x^2), x, 0); 1",
        "Sum(binomial(N, k), (k, 0, 60)); 2^N",
        "binomial(x + 1/13, 2); binomial(x + 1/13, x + 1/13 - 2)",
        "Sum(x_i*x_{i+1}, (i, 1, n - 1)) >= -0.9*Sum(x_i^2, (i, 1, n))",
        "Limit((s^n + 500^n)^(1/n), n, oo); 500",
        (sp.Sum(sp.exp(2 * sp.pi * sp.I * k * m / 97), (k, 1, 97)), 0),
        slow("Integral(1/(1 + sin(x/100)^2), (x, 0, s)); 50*sqrt(2)*atan(sqrt(2)*tan(s/100))"),
        slow("f(1) + f(2) < 1.99;; 0 < f(x) < 1"),
        "f(1) >= 0;; f(0) = 0",
        "f(x) >= -5;; diff(f(x), x, 2) > 0",
        "Sum(x_i^2, (i, 1, n)) > 0;; n >= 1",
        "exp(Piecewise((1, And(x > 20, x < 21, y > x + 5, y < x + 6)), (0, True))) < 2",
        (sp.KroneckerDelta(n, m + 53), 0),
        (abs(sp.sin(sp.Symbol("z", complex=True) / 50)) <= 2,),
        (sp.Trace(sp.Identity(n)), sp.Min(n, 15)),
        slow("Sum(x_i^3, (i, 1, n)); 0; Sum(x_i, (i, 1, n)) = 0"),
        "atan(asinh(x)) < pi/2 - 1e-3",
        f"{SOPHOMORE} + 10^-30",
        (a * b, b * a),
        (sp.Trace(A) ** 2 <= 3 * sp.Trace(A.T * A),),
        (sp.Le(sp.Trace(A - B) ** 2, 6 * sp.Trace((A - B).T * (A - B)), evaluate=False),),
        tuple(sp.Trace(sp.Identity(size)) + sp.Trace(sp.Identity(m)) for size in (k, n)),
        slow("Integral(cos(9*x)*cos(N*x), (x, 0, 2*pi)); 0"),
        slow(f"{CUT_OFF}; 0"),
        slow("x^2*(1 - normcdf(x)) <= 0.164;; x > 0"),
    ],
    ids=str,
)
def test_false_claims_are_refuted(row):
    assert check(row).verdict == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Subs(diff(abs(x), x), x, 0); 0", "has a value"),
        ("Subs(x/x, x, 0); 1", "has a value"),
        ("(x - x)/(sin(x)^2 + cos(x)^2 - 1); 0", "has a value"),
        ("Sum(1/k, (k, 1, oo)) - Sum(1/k, (k, 1, oo)); 0", "does not converge"),
        ("Sum((x/40)^k, (k, 0, oo)); 40/(40 - x)", "does not converge"),
        ("Integral(x^(a - 1), (x, 0, 1)); 1/a; a > -1/1000", "does not converge"),
        ("Piecewise((1, x^2 == 2), (0, True)); 0", "seems to fail"),
        ("Piecewise((Subs(diff(abs(t), t), t, 0), b > 2), (0, True)); 0", "has no value"),
        ("Limit(x*cos(a)/(1 + x*cos(a)), x, oo); 1", "special points"),
        ("Limit(x/(x + a + b*sqrt(2) - pi), x, 0); 0", "special points"),
        ("Limit(atan(n*(a - pi))^2, n, oo); pi^2/4", "special points"),
        ("x; s; And(gamma(x) = gamma(s), x > 0)", "could not be solved"),
        ("σ(-x); 1 - σ(x)", "holds under the usual meaning"),
        ("x^3 != 2", "closer than can be computed"),
        ("tanh(10^6); 1", "closer than can be computed"),
        ("Γ(a + 1); a*Γ(a)", "holds under the usual meaning"),
        ("psi(a + 1); psi(a) + 1/a", "holds under the usual meaning"),
        ("B(a, b); B(b, a)", "holds under the usual meaning"),
        ("log(e); 1", "holds under the usual meaning"),
    ],
)
def test_an_open_claim_says_why(row, reason):
    result = check(row)
    assert result.verdict == "undecided"
    assert reason in result.method


def test_a_limit_is_approached_from_beyond_the_last_branch():
    assert check("Limit(Min(x, 10^200), x, oo); 10^200").verdict != "refuted"


def test_a_usual_name_is_refuted_only_in_both_readings():
    result = check("Γ(a + 1); Γ(a)")
    assert result.verdict == "refuted"
    assert "also fails if Γ is gamma" in result.method


@pytest.mark.parametrize("rhs", ["2*x", "3*x"])
def test_a_wrong_derivative_neither_refutes_nor_proves(monkeypatch, rhs):
    monkeypatch.setattr(rewriting, "derivative", lambda body, x, *_: 3 * x)
    result = check(f"diff(x^2, x); {rhs}")
    assert result.verdict == "undecided"
    assert "as typed" in result.method


def test_special_points_are_taken_in_each_branch():
    lhs = "Piecewise((Sum(k^(-s/2), (k, 1, oo)), b > 2), (0, True))"
    assert "does not converge" in check(f"{lhs}; Piecewise((0, b <= 2), (zeta(s/2), True))").method


def test_a_search_that_time_cut_short_is_reported(monkeypatch):
    monkeypatch.setattr(interpolants, "tried", lambda *_: None)
    assert "time cut the search" in check("f(1) + f(2) < 1.99;; 0 < f(x) < 1").method


def test_the_method_says_when_sympy_made_the_sides_one_object():
    assert "as sympy built them" in check((sp.sqrt(n**2), n)).method
    assert "as sympy built them" not in check(((n + 1) ** 2, n**2 + 2 * n + 1)).method


def test_an_antiderivative_must_enter_linearly():
    with pytest.raises(InputError, match="needs limits"):
        check("Integral(1, x)^2; x^2 + 5")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [1, 2, 3, 600])
def test_a_search_that_ends_at_its_first_points_supports_nothing(seconds):
    lhs = "Integral(q^3*exp(-a*q), (q, 0, oo)) + F(sin(x)^2 + cos(x)^2)*f(y)"
    assert not limited_verify(lhs, "F(1)*f(y) + 6/a^4", None, (), seconds)
