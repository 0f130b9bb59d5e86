import sympy as sp

from symgeom.verification.prover.index_sums import in_sum_normal_form

x = sp.Function("x", real=True)
i, k = sp.symbols("i k", integer=True)
n = sp.Symbol("n", integer=True, positive=True)


def test_a_sum_of_differences_of_a_function_telescopes():
    assert in_sum_normal_form(sp.Sum(x(i + 1) - x(i), (i, 1, n))) == x(n + 1) - x(1)


def test_a_delta_picks_a_term_only_within_the_range():
    total = sp.Sum(x(i) * sp.KroneckerDelta(i, k), (i, 1, n))
    assert in_sum_normal_form(total, [k - 1, n - k]) == x(k)
    assert in_sum_normal_form(total, [k - 1]).subs({k: 5, n: 3}) == 0
