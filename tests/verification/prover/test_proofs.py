"""The prover alone, with no help from points."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.claims.inequalities import INEQUALITIES, twins
from symgeom import Verdict, parse
from symgeom.verification.driver import limited_verify
from symgeom.verification.matrices import verdicts
from symgeom.verification.prover.cases import prove
from symgeom.verification.prover.functions import ALLOWED
from symgeom.verification.prover.limits import limit
from symgeom.verification.prover.regions import OpenSign, Region
from symgeom.verification.prover.sympy_errata import corrected_sympy

DECLARED = [*sp.symbols("M N", integer=True, positive=True), sp.Symbol("s", positive=True)]
SQUARES = "((a - 5/17)^2 + (b - 2/19)^2)"
DECAY = f"exp(-({SQUARES} - 1/10^6)*x)"
QUICK = ("Mills, upper", "Mills, lower", "AM-GM, three", "Jordan", "Stirling")
NOT_PROVED = ("Birnbaum", "logarithmic mean")


@pytest.fixture
def is_proved(monkeypatch):
    def decide(claim, clock, _):
        return Verdict("proved" if prove(claim, clock.left()) else "undecided", "")

    def check(row, seconds=120):
        lhs, rhs, condition, *_ = [*(part.strip() or None for part in row.split(";")), None, None]
        return limited_verify(lhs, rhs, condition, DECLARED, seconds).verdict == "proved"

    monkeypatch.setattr(verdicts, "decide", decide)
    return check


@pytest.mark.parametrize(
    "row",
    [
        "atan(x) + atan(1/x); pi/2",
        "log(x^2); 2*log(x)",
        "Limit((sqrt(-1)/2)^N*(12/5)^N, N, oo); 0",
        "Limit(sin(sqrt(-1)*x)/x, x, oo); 0",
        "log(x*y); log(x) + log(y)",
        "Max(x, y); x",
        "Piecewise((1, x == 2), (0, True)); 0",
        "sqrt(x^2 - 2*x + 1); x - 1",
        "(sqrt(N) - 10)*(sqrt(N) - 11) >= 0",
        "sin(pi*sqrt(N)) >= 0",
        "binomial(x, y); binomial(x, x - y)",
        "gamma(abs(x) - x + 1)*(abs(x) + x); 0",
        "acot(5 - a - a^3); -acot(a^3 + a - 5)",
        "x^2 - sinh(sin(1)^2 + cos(1)^2 - 1) > 0",
        "sign(x^2 + tanh(log(6) - log(2) - log(3))^2); 1",
        "floor(tanh(1000)); 1",
        "lowergamma(700 - a, 0); 0",
        "binomial(x, x - 2) > 0;; x < 0",
        "diff(binomial(x, 2), x); Piecewise((7, x == 1), (diff(binomial(x, 2), x), True))",
        "Integral(1/cos(x/100)^2, (x, 0, s)); 100*tan(s/100)",
        "Integral(1/(x - 500)^2, (x, 0, s)); 1/(500 - s) - 1/500",
        "Integral(1/sqrt(a^2 - x^2), (x, 0, a)); pi/2; a >= 0",
        f"Integral({SQUARES}/({SQUARES} + x)^2, (x, 0, 1)); 1/(1 + {SQUARES})",
        f"Integral({DECAY}, (x, 0, oo)) - Integral({DECAY}, (x, 0, oo)); 0",
        f"diff(Integral({DECAY}, (x, y, oo)), y); -Subs({DECAY}, x, y)",
        "Sum(1/((k - 700)*(k - 699)), (k, 1, n)); -1/699 - 1/(n - 699)",
        f"Sum(exp(-k*{SQUARES}) - exp(-(k + 1)*{SQUARES}), (k, 0, oo)); 1",
        "Limit(x/(x + (f(2) - 77)^2), x, 0); 0",
        "Limit(ceiling(exp(a) + 1/97 + x), x, 0, '+'); ceiling(exp(a) + 1/97)",
        "Limit((n^s + n^500)/n^500, n, oo); 1",
        "Limit((1 + 1/n^500)^(n^s), n, oo); 1",
        "Limit(x*tan(x + a + 1/7), x, 0); 0",
        "Limit(Heaviside(erfc(x)), x, oo); 1/2",
        "Piecewise((Sum(x_i, (i, 1, n)), x_j > 0), (0, True)) >= 0",
        "Sum(Sum(x_j^2, (j, 1, 400)), (i, 1, 400)) <= Sum(x_j^2, (j, 1, 400))",
        "Integral(f(t), (t, -1, 0)) >= 0;; f(x) + sqrt(x) >= sqrt(x)",
        "Sum(x_i, (i, 0, n)) >= 0;; x_j/j^2 >= 0",
        "abs(1/(M*N) - 1/2); 1/(M*N) - 1/2",
        "sign(atan((N - 173)^2)); 1",
        "Integral(f(0) - t, (t, 0, 1)) >= 0;; f(0) > c",
        "Sum(x_i, (i, 1, n))*Sum(x_i^3, (i, 1, n)) >= 0;; x_i > 0 or x_i < 0",
        f"Subs(diff(Piecewise((x^3/(x^2 + {SQUARES}), x != 0), (0, True)), x), x, 0); 0",
        f"Subs(diff(sqrt(x^4 + {SQUARES}), x, 2), x, 0); 0",
    ],
)
def test_what_fails_somewhere_is_not_proved(is_proved, row):
    assert not is_proved(row, seconds=0.6)


@pytest.mark.parametrize(
    "row",
    [
        "Integral(x^(a - 1)*(1 - x)^(b - 1), (x, 0, 1)); beta(a, b); a > 0 and b > 0",
        "Integral(x^a, (x, 1, 2)); Piecewise((log(2), a == -1), ((2^(a + 1) - 1)/(a + 1), True))",
        "Sum((-1)^k/(2*k + 1), (k, 0, oo)); pi/4",
        "Limit(x/(x + a), x, 0); Piecewise((1, a == 0), (0, True))",
        "Limit(x^s, x, 0, '+'); 0",
        "Limit(n!*exp(n)/n^(n + 1/2), n, oo); sqrt(2*pi)",
        "gamma(2*x); 2^(2*x - 1)*gamma(x)*gamma(x + 1/2)/sqrt(pi)",
        "gamma(x)*gamma(1 - x); pi/sin(pi*x)",
        "Sum(x_i, (i, 1, n))^2 <= n*Sum(x_i^2, (i, 1, n))",
        "Sum(x_i, (i, 1, n)) >= Sum(c, (i, 1, n));; x_i >= c",
        "Integral(f(t), (t, 0, 1)) >= 0;; f(x) > 0",
    ],
)
def test_each_rule_proves_a_textbook_case(is_proved, row):
    assert is_proved(row)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
        for name in INEQUALITIES
        if name not in NOT_PROVED
    ],
)
def test_an_inequality_is_proved(is_proved, name):
    assert is_proved(";;".join(twins(name)[0]))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*QUICK, "Pinsker", "Young"])
def test_the_twin_of_an_inequality_is_not_proved(is_proved, name):
    assert not is_proved(";;".join(twins(name)[1]), seconds=0.5)


def test_a_power_that_may_be_real_is_not_held_imaginary():
    n = sp.Dummy(integer=True)
    rules = dict(sp.Pow._prop_handler)
    with corrected_sympy():
        assert ((-1) ** (n / 2)).is_real is None
        assert ((-1) ** (n + sp.S.Half)).is_imaginary
    assert sp.Pow._prop_handler == rules


def test_a_limit_asks_for_the_sign_that_decides_it():
    x, a = sp.symbols("x a", real=True)
    with pytest.raises(OpenSign):
        limit(sp.atan(a * x), x, sp.oo, -1, Region())
    assert limit(sp.atan(a * x), x, sp.oo, -1, Region().where(-a)) == -sp.pi / 2


GAPS = [
    "x",
    "x - y",
    "x*y - 1",
    "x^2 + y^2 - 2",
    "1 - abs(x)",
    "y/x - 2",
    "x^2 - x*y + y^2",
    "2 - y",
]
QUARTERS = st.integers(-8, 8).map(lambda n: sp.Rational(n, 4))


@pytest.mark.slow
@settings(max_examples=10, derandomize=True, deadline=None)
@given(QUARTERS, QUARTERS, st.permutations(GAPS), st.lists(st.booleans(), min_size=3, max_size=3))
def test_a_region_allows_the_signs_at_each_of_its_points(a, b, texts, is_closed):
    x, y = sp.symbols("x y", real=True)
    values = {gap: gap.subs({x: a, y: b}) for gap in (parse(text, [x, y]) for text in texts)}
    signs = {gap: int(sp.sign(value)) for gap, value in values.items() if value.is_finite}
    region = Region()
    for gap, closed in zip(signs, is_closed, strict=False):
        region = region.where(
            gap, ALLOWED[["==", ">", "<"][signs[gap]]] | ({0} if closed else set())
        )
    assert all(sign in region.signs(gap) for gap, sign in signs.items())
