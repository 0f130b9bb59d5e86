import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from mpmath.ctx_mp import MPContext

from symgeom.convexity.interval import Unproved, enclose, iv, sign
from symgeom.convexity.profiles.infimum import infimum
from symgeom.convexity.profiles.tails import enclose_tail, exact_limit, limit_at_infinity
from symgeom.convexity.split import T

OUTER = [
    sp.atan,
    sp.asinh,
    sp.cos,
    sp.erf,
    sp.tanh,
    lambda u: sp.exp(-u / 3),
    lambda u: sp.cosh(u / 5),
    lambda u: sp.erfc(u / 4),
    lambda u: sp.log(1 + u**2),
    lambda u: sp.sqrt(2 + u**2),
    lambda u: u**3 - 2 * u,
]
factors = st.builds(
    lambda f, u: f(u),
    st.sampled_from(OUTER),
    st.sampled_from([T, 1 - T, T**2 / 7, sp.log(T), sp.sqrt(T), 9 / T]),
)
formulas = st.builds(lambda f, g, h: f * g - h, factors, factors, factors)


def contains(box, value):
    number = iv.mpf(str(value.evalf(50)))
    return box.a <= number.b and number.a <= box.b


@given(formulas, st.integers(3, 20), st.fractions(0, 1, max_denominator=8))
def test_an_enclosure_holds_the_values_on_a_box_and_on_a_tail(f, start, fraction):
    step = sp.Rational(fraction)
    assert contains(enclose(f, {T: iv.mpf([start, start + 1])}), f.subs(T, start + step))
    try:
        tail = enclose_tail(f, iv.mpf(start))
    except Unproved:
        return
    assert all(contains(tail, f.subs(T, start + k * step)) for k in (0, 1, 5, 40))


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (T**9 * sp.exp(-T / 1000), 0),
        (T * sp.log(1 + sp.exp(-T)), 0),
        (sp.log(T) - 100, sp.oo),
        (T - sp.exp(sp.sqrt(T)), -sp.oo),
        (sp.log(1 + sp.exp(T)) / T, None),
        (T * sp.sin(T), None),
    ],
)
def test_limits_are_given_only_when_zero_or_infinite(f, expected):
    assert limit_at_infinity(f) == expected


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (sp.sqrt(T**2 + 1) / (3 * T), sp.Rational(1, 3)),
        (sp.cosh(T + 1) / sp.sinh(T), sp.E),
        (sp.atan(T) + sp.tanh(-T) * sp.exp(1 / T), sp.pi / 2 - 1),
        (1 + sp.S.Half**200 / (1 + sp.exp(-T)), 1 + sp.S.Half**200),
    ],
)
def test_finite_limits_are_exact(f, expected):
    assert exact_limit(f) == expected


@pytest.mark.parametrize(
    "name", ["exp", "log", "sinh", "cosh", "tanh", "asinh", "atan", "asin", "erf", "erfc", "sin"]
)
def test_an_enclosure_holds_a_value_that_lies_beside_a_float(name):
    precise = MPContext()
    precise.prec = 2000
    for k in (40, 64, 100, 127, 300):
        for t in precise.ldexp(1, -k), 1 - precise.ldexp(1, -min(k, 127)):
            box = enclose(getattr(sp, name)(T), {T: iv.make_mpf((t._mpf_, t._mpf_))})
            low, high = map(precise.make_mpf, box._mpi_)
            assert low < getattr(precise, name)(t) < high


def test_a_tiny_constant_has_its_sign_and_a_true_zero_has_none():
    tiny = sp.S.Half**100
    assert sign(2**201 * (sp.exp(tiny) - 1 - tiny)) == 1
    assert sign(sp.log(sp.cos(tiny**5))) == -1
    assert sign(sp.log(6) - sp.log(2) - sp.log(3)) == 0
    with pytest.raises(Unproved):
        sign(sp.cos(sp.exp(-(10**6))) - 1)


@pytest.mark.parametrize(
    ("f", "low", "high"),
    [
        (sp.log(1 + sp.exp(T)), 0, sp.Rational(1, 4)),
        (sp.atan(T), -3 * sp.sqrt(3) / 8, 3 * sp.sqrt(3) / 8),
        (sp.log(sp.cosh(T)), 0, 1),
        (sp.exp(-(T**2)), -2, 4 * sp.exp(-sp.Rational(3, 2))),
        (sp.cosh(T), 1, sp.oo),
        (T**3, -sp.oo, sp.oo),
    ],
)
def test_second_derivatives_have_their_known_ranges(f, low, high):
    assert (infimum(f).value, -infimum(-f).value) == (low, high)


def test_subdivision_is_tight_where_no_closed_form_exists():
    f = sp.exp(-(T**2)) * sp.sin(3 * T)
    place = sp.nsolve(f.diff(T, 3), T, 0.35, prec=30)
    assert 0 <= f.diff(T, 2).subs(T, place) - infimum(f).value < 1e-7
