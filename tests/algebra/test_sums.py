import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom.algebra.indices import written_out
from symgeom.algebra.sums import sum_normal_form

x, y, A = (sp.IndexedBase(name, real=True) for name in "xyA")
p = sp.IndexedBase("p", positive=True)
i, j, k = sp.symbols("i j k", integer=True)
n, m = sp.symbols("n m", integer=True, positive=True)
a = sp.Symbol("a", positive=True)


def S(body, index=i, first=1, last=n):
    return sp.Sum(body, (index, first, last))


mean = S(x[j], j) / n

TRUE = [
    (S((x[i] - mean) ** 2), S(x[i] ** 2) - n * mean**2),
    (S((x[i] - mean) * (y[i] - a)), S(x[k] * y[k], k) - mean * S(y[i])),
    (S(S(A[i, j] * x[i] * y[j], j, 1, m)), S(y[i] * S(A[j, i] * x[j], j), i, 1, m)),
    (S(x[i + 1] - x[i], i, 1, n - 1), x[n] - x[1]),
    (S(x[n + 1 - i] ** 2), S(x[i] ** 2)),
    (S(S((x[i] - x[j]) ** 2, j, i + 1)), n * S(x[i] ** 2) - S(x[i]) ** 2),
    (S(S(A[i, j], j, 1, i)), S(S(A[i, j], i, j), j)),
    (S(S(sp.KroneckerDelta(i, j) * A[i, j], j)), S(A[i, i])),
    (S(sp.exp(x[i] + a) / S(sp.exp(x[j] + a), j)), 1),
    (S(2 * i - 1), n**2),
    (
        sp.log(sp.Product(a * p[i] * sp.exp(x[i]), (i, 1, n))),
        n * sp.log(a) + S(sp.log(p[i]) + x[i]),
    ),
    (S(S(x[i] * y[j] - x[j] * y[i], j)), 0),
]


@pytest.mark.parametrize(("lhs", "rhs"), TRUE)
def test_equal_sums_have_one_form_with_their_value(lhs, rhs):
    assert sum_normal_form(lhs - rhs) == 0
    gap = written_out((sum_normal_form(lhs) - lhs).subs({n: 3, m: 2})).doit()
    values = {
        e: sp.Rational(2 + t, 7) ** 2 for t, e in enumerate(sp.ordered(gap.atoms(sp.Indexed)))
    }
    assert abs(gap.xreplace(values | {a: sp.Rational(3, 2)}).evalf()) < 1e-12


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (S(x[i] * y[i]), S(x[i]) * S(y[i])),
        (S(S(A[i, j] * x[i], j)), S(S(A[j, i] * x[i], j))),
        (S(x[i]), S(x[i], i, 1, m)),
        (S(x[i] * S(x[i])), n * S(x[i] ** 2)),
        (S(S(A[i, j], j, 1, i)), S(S(A[j, i], j, 1, i))),
        (S(sp.KroneckerDelta(i, k) * x[i]), x[k]),
        (S(x[i + 1] - x[i], i, 1, sp.oo), -x[1]),
    ],
)
def test_unequal_sums_stay_apart(lhs, rhs):
    assert sum_normal_form(lhs - rhs) != 0


def test_a_pole_beyond_the_range_is_not_met():
    assert not sum_normal_form(S(x[i] / (i - 1), i, 2)).has(sp.zoo, sp.nan)


FACTORS = [x[i], x[j + 1], y[n + 1 - i], A[i, j], i, x[j] - a, sp.KroneckerDelta(i, j + 1), mean]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(FACTORS), min_size=1, max_size=3),
    st.sampled_from([(1, n), (2, n), (0, n - 1), (1, m)]),
    st.sampled_from([(1, n), (i, n), (1, i), (i + 1, n + 1), (1, m + 1)]),
)
def test_the_normal_form_has_the_same_terms(factors, outer, inner):
    total = S(S(sp.Mul(*factors), j, *inner), i, *outer)
    gap = (sum_normal_form(total) - total).xreplace({n: sp.Integer(3), m: sp.Integer(2)})
    assert sp.expand(written_out(gap)) == 0
