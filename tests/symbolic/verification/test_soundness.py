"""Random pairs whose truth is known by construction."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom import verify

x, y = sp.symbols("x y", real=True)

# Each of these is real and finite on the whole plane.
UNARY = [
    sp.sin,
    sp.atan,
    sp.tanh,
    sp.erfc,
    sp.Abs,
    lambda e: e**2,
    lambda e: sp.exp(-(e**2)),
    lambda e: sp.log(1 + sp.exp(e)),
    lambda e: sp.sqrt(1 + e**2),
    lambda e: 1 / (1 + e**2),
]
BINARY = [sp.Add, sp.Mul, lambda a, b: a - b, lambda a, b: (a + b + abs(a - b)) / 2]

formulas = st.recursive(
    st.sampled_from([x, y, x, y, sp.Integer(2), sp.Rational(-1, 3), sp.pi, sp.Integer(1000)]),
    lambda parts: (
        st.builds(lambda f, a: f(a), st.sampled_from(UNARY), parts)
        | st.builds(lambda f, a, b: f(a, b), st.sampled_from(BINARY), parts, parts)
    ),
    max_leaves=5,
)

DISGUISES = [
    lambda e, _: sp.expand(e),
    lambda e, _: sp.together(e),
    lambda e, _: e.rewrite(sp.erf),
    lambda e, u: e * (sp.sin(u) ** 2 + sp.cos(u) ** 2),
    lambda e, u: e + sp.cosh(u) ** 2 - sp.sinh(u) ** 2 - 1,
    lambda e, u: sp.log(sp.exp(e) + sp.exp(e + u)) - sp.log(1 + sp.exp(u)),
    lambda e, u: sp.expand((e + 10**40) * (1 + u**2)) / (1 + u**2) - 10**40,
    lambda e, _: sp.Piecewise((abs(e), e > 0), (-abs(e), True)),
    lambda e, u: sp.Derivative(sp.Symbol("t", real=True) * e + u, sp.Symbol("t", real=True)),
]
# None of these is identically zero, though most are zero, or nearly so, at ordinary points.
FLAWS = [
    x**2 / 10**60,
    sp.exp(-5000 - y**2),
    sp.Max(x - 10**7, 0),
    sp.sqrt(x**2) - x,
    sp.Piecewise((1, sp.Eq(y, sp.Rational(22, 7))), (0, True)),
    sp.Piecewise((1, (x > 41) & (x < sp.Rational(41001, 1000))), (0, True)),
    sp.floor(abs(x) / 10**90),
]

pairs = (formulas, formulas, st.sampled_from(DISGUISES))


def never_refutes(e, u, disguise):
    assert verify(e, disguise(e, u), seconds=2).verdict != "refuted"


def never_proves(e, u, disguise, flaw):
    assert verify(e + flaw, disguise(e, u), seconds=2).verdict != "proved"


@settings(max_examples=12)
@given(*pairs)
def test_an_equal_pair_is_never_refuted(e, u, disguise):
    never_refutes(e, u, disguise)


@settings(max_examples=15)
@given(*pairs, st.sampled_from(FLAWS))
def test_an_unequal_pair_is_never_proved(e, u, disguise, flaw):
    never_proves(e, u, disguise, flaw)


@pytest.mark.slow
@settings(max_examples=40)
@given(*pairs, st.sampled_from(FLAWS))
def test_both_laws_on_many_pairs(e, u, disguise, flaw):
    never_refutes(e, u, disguise)
    never_proves(e, u, disguise, flaw)
