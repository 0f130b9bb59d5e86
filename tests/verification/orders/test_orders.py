import pytest
import sympy as sp

from symgeom import parse
from symgeom.errors import InputError
from symgeom.verification.driver import limited_verify
from symgeom.verification.orders import expansions


def check(row):
    claim, condition = row.split(";")
    return limited_verify(claim, None, condition.strip() or None, "", 60)


@pytest.mark.parametrize(
    "row",
    [
        "log(1 + x) = x - x^2/2 + O(x^3); x -> 0",
        "n! = sqrt(2*pi*n)*(n/E)^n*exp(O(1/n)); n -> oo",
        "gamma(x + a)/gamma(x) ~ x^a; x -> oo",
        "a*x + x^2 ~ a*x; x -> 0 and a != 0",
        "x^a = O(x); x -> oo and a <= 1",
        "x*sin(1/x) = O(x); x -> 0",
        "exp(sqrt(-1)*x) = 1 + sqrt(-1)*x + O(x^2); x -> 0",
        "abs(x) = x + o(x); x -> 0 and x > 0",
        "log(x) ~ x - 1; x -> 1",
        "x*O(x) + O(x^3) = O(x^2); x -> 0",
        "f(x + h) = f(x) + h*diff(f(x), x) + O(h^2); h -> 0",
    ],
)
def test_a_true_order_is_proved(row):
    assert check(row).verdict == "proved"


@pytest.mark.parametrize(
    "row",
    [
        "log(1 + x) = x - x^2/2 + o(x^3); x -> 0",
        "n! ~ sqrt(pi*n)*(n/E)^n; n -> oo",
        "exp(-1/x) = O(x); x -> 0",
        "log(log(x)) = O(1); x -> oo",
        "O(x) = O(x^2); x -> 0",
        "sin(x) = x + 1e-30*x^2 + O(x^3); x -> 0",
        "f(x + h) = f(x) + h*diff(f(x), x) + o(h^2); h -> 0",
    ],
)
def test_a_false_order_is_refuted(row):
    assert check(row).verdict == "refuted"


@pytest.mark.parametrize(
    ("row", "value"),
    [
        ("x/(x + a - 17/3) = O(x); x -> 0", "17/3"),
        ("exp(-x*(a^2 - 2)^2) = o(1); x -> oo and a > 0", "sqrt(2)"),
        ("log(x) = o(x^a); x -> oo and a >= 0", "0"),
    ],
)
def test_the_one_value_that_changes_the_leading_term_is_found(row, value):
    assert check(row).counterexample == {sp.Symbol("a", real=True): parse(value)}


@pytest.mark.parametrize("claim", ["a + x = a*exp(o(1))", "a + x^2 = exp(O(1))"])
def test_isolating_a_term_loses_no_value_of_a_parameter(claim):
    assert not check(f"{claim}; x -> 0")


def test_a_proof_names_the_only_side_on_which_the_claim_is_real():
    assert "x → 0+" in check("x*log(x) = o(1); x -> 0").method


def test_the_values_overrule_a_wrong_series(monkeypatch):
    monkeypatch.setattr(expansions, "is_bounded", lambda *_, **__: True)
    assert check("sin(x) = x + O(x^4); x -> 0").verdict == "undecided"


def test_an_order_without_a_point_asks_for_one():
    with pytest.raises(InputError, match="x -> 0"):
        check("sin(x) = x + O(x^3);")
