import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom.asymptotics.finite_parts import FinitePart
from symgeom.asymptotics.integrals import between, beyond
from symgeom.series.expand import expand
from symgeom.series.monomials import exceeds

y, gamma = sp.symbols("y gamma", positive=True)
R = sp.Rational


def parts(series):
    return sum(c * m.at(y) for m, c in series.terms), sum(m.at(y) for m in series.bounds)


def test_orders_of_growth_are_sorted():
    log = sp.log(y)
    ladder = [sp.exp(-sp.exp(y)), sp.exp(-y), sp.exp(-(log**2)), y**-9, 1 / log, sp.log(log)]
    ladder += [log, sp.exp(sp.sqrt(log)), y ** R(1, 9), sp.exp(sp.sqrt(y)), sp.exp(y), y**y]
    orders = [expand(f, y, 1).lead()[0] for f in ladder]
    for i, a in enumerate(orders):
        assert [exceeds(a, b) for b in orders] == [i > j for j in range(len(orders))]


@pytest.mark.parametrize(
    ("f", "at"),
    [
        (sp.sqrt(y**2 + y) - y, 10**6),
        (sp.log(sp.cosh(y)), 20),
        (sp.erfc(y) * sp.exp(y**2), 100),
        (1 + sp.erf(-y), 10),
        (sp.besselk(1, y), 100),
        (sp.atan(2 - y), 1000),
        (sp.asinh(-y), 1000),
        (sp.log(sp.log(y) + sp.log(sp.log(y))), 10**50),
        ((1 + 1 / y) ** y, 1000),
        (sp.Max(y, 3) * sp.sin(1 / y), 1000),
    ],
)
def test_the_error_has_the_order_of_the_remainder(f, at):
    terms, remainder = parts(expand(f, y, 3))
    assert 1e-4 < abs(((f - terms) / remainder).subs(y, at).evalf(maxn=500)) < 20


@pytest.mark.parametrize(
    "f",
    [sp.loggamma(y), sp.polygamma(2, y), sp.harmonic(y), sp.besseli(1, y), sp.gamma(1 / y)],
    ids=str,
)
def test_the_series_of_a_special_function_has_its_values(f):
    series = sum(c * m.at(y) for m, c in expand(f, y, 5).terms)
    assert abs((series / f).subs(y, 500).evalf(30) - 1) < 1e-12


def test_terms_whose_order_depends_on_a_constant_are_both_kept():
    terms, remainder = parts(expand(1 / (1 - y**-gamma - y**-2), y, 2))
    assert terms == 1 + y**-gamma + y**-2
    assert remainder == y ** (-2 * gamma) + y ** (-gamma - 2) + y**-4


@pytest.mark.parametrize(
    ("f", "integral"),
    [
        (sp.exp(-(y**2)), sp.sqrt(sp.pi) / 2 * sp.erfc(y)),
        (1 / (1 + y**2), sp.pi / 2 - sp.atan(y)),
        (1 / (y * sp.log(y) ** 2), 1 / sp.log(y)),
        (sp.exp(y - sp.exp(y)), sp.exp(-sp.exp(y))),
    ],
)
def test_dominant_balance_matches_known_tail_integrals(f, integral):
    assert expand(f, y, 3).tail_integral().terms == expand(integral, y, 6).terms[:3]


TERMS = st.tuples(st.integers(1, 4), st.integers(-1, 0), st.integers(-2, 2), st.integers(-1, 1))


@settings(max_examples=12)
@given(st.lists(TERMS, min_size=1, max_size=3))
def test_inverse_functions_and_the_chain_rule_hold_within_the_remainder(terms):
    f = expand(sum(c * sp.exp(k * y) * y**a * sp.log(y) ** b for c, k, a, b in terms), y, 4)
    assert not ((f ** R(1, 2)) ** 2 - f).terms
    assert not (f / f - f.constant(1)).terms
    assert not (f.log().diff() * f - f.diff()).terms


@pytest.mark.parametrize(("a", "b"), [(-2, -3), (-1, 2), (-2, R(-1, 2)), (R(-1, 2), R(1, 2))])
def test_finite_parts_of_beta_integrals_match_their_definition(a, b):
    a, b, s = sp.S(a), sp.S(b), sp.Symbol("s", positive=True)

    def from_zero(p, q):  # the finite part over (0, 1/2), from the binomial series
        terms = ((sp.binomial(q, n) * (-1) ** n, p + n + 1) for n in range(70))
        return sum(c * (R(1, 2) ** e / e if e else -sp.log(2)) for c, e in terms)

    constant, logarithm = between(a, b)
    assert float(constant) == pytest.approx(float(from_zero(a, b) + from_zero(b, a)))
    ends = (s**p * (1 - s) ** q for p, q in ((a, b), (b, a)) if p.is_Integer)
    assert logarithm == sum(sp.residue(end, s, 0) for end in ends)


def test_the_outer_overlap_matches_an_antiderivative():
    # ∫ ds/(s²(1 + s)) from ε is 1/ε + log ε + o(1), and ε = R/u.
    assert beyond(sp.S(-2), sp.S(-1)) == (0, -1)
    assert beyond(R(-1, 2), sp.S(-1)) == (sp.pi, 0)


def test_a_finite_part_evaluates():
    x = sp.Symbol("x", real=True)
    line = (x, -sp.oo, sp.oo)
    assert float(FinitePart(x**2 / (1 + x**2), line)) == pytest.approx(-float(sp.pi), rel=1e-11)
    assert float(FinitePart(sp.exp(x) / (2 * sp.cosh(x / 2)) ** 2, line)) == pytest.approx(-1)
