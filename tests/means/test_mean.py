from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import symgeom as sg
from symgeom.means import Generator, generalized_mean, mean_gradient

x, y, z, tau, w = sp.symbols("x y z tau w", real=True)
u, v, s = sp.symbols("u v s", positive=True)

KNOWN = [
    (0, 7 / 3),
    (1e-16, 2.333333333333333),
    (1e-8, 2.333333341111111),
    (500, 3.997802775422664),
    (-500, 1.002197224577336),
    (np.inf, 4),
    (-np.inf, 1),
]

numbers = st.floats(0.01, 50)
orders = st.floats(-200, 200) | st.sampled_from([0, 1e-15, -1e-300, np.inf, -np.inf])
shares = st.floats(0.01, 0.99)
families = st.sampled_from([Generator.exponential, Generator.power])
generators = st.builds(lambda family, order: family(order), families, orders) | st.sampled_from(
    ["log(exp(t) - 1)", "t + sin(t)/2", "1/t", "exp(-t) - t"]
)


@pytest.mark.parametrize(("order", "expected"), KNOWN)
def test_exponential_mean_at_hard_orders_by_every_route(order, expected):
    folded = generalized_mean([x, y, z], Generator.exponential(tau))
    routes = [
        generalized_mean([1, 2, 4], Generator.exponential(order)),
        sg.compile(folded, [x, y, z], [tau])([1, 2, 4], [order]),
        sg.compile(folded.subs(tau, order), [x, y, z])([1, 2, 4]),
        float(folded.subs({x: 1, y: 2, z: 4, tau: order})),
    ]
    assert routes == pytest.approx([expected] * 4, rel=1e-14)


@pytest.mark.parametrize("ignored", [4, 1e300])
def test_a_value_with_no_weight_has_no_effect(ignored):
    plain = generalized_mean([1, 2, ignored], Generator.exponential(20), [0.5, 0.5, 0])
    folded = generalized_mean([x, y, z], Generator.exponential(20), [u, v, w])
    compiled = sg.compile(folded, [x, y, z], [u, v, w])([1, 2, ignored], [0.5, 0.5, 0])
    assert [plain, compiled] == pytest.approx([1.96534264107506] * 2, rel=1e-14)


@given(st.lists(st.tuples(numbers, shares), min_size=1, max_size=6), generators)
def test_a_mean_lies_between_the_extremes(pairs, generator):
    values, weights = zip(*pairs, strict=True)
    assert min(values) <= generalized_mean(values, generator, weights) <= max(values)


@given(st.lists(numbers, min_size=2, max_size=6), families, orders, orders)
def test_a_mean_grows_with_its_order(values, family, a, b):
    low, high = (generalized_mean(values, family(order)) for order in sorted([a, b]))
    assert low <= high + 1e-12


@given(numbers, numbers, numbers, shares, shares, generators)
def test_the_associative_law_holds_with_adjusted_weights(a, b, c, p, q, generator):
    def mean(first, second, share):
        return generalized_mean([first, second], generator, [1 - share, share])

    r = p * (1 - q) / (1 - p * q)
    assert mean(a, mean(b, c, q), p) == pytest.approx(mean(mean(a, b, r), c, p * q), rel=1e-10)


def test_the_associative_law_fails_at_a_fixed_weight():
    left = generalized_mean([1, generalized_mean([2, 3], "t")], "t")
    right = generalized_mean([generalized_mean([1, 2], "t"), 3], "t")
    assert (left, right) == (1.75, 2.25)


@given(st.lists(numbers, min_size=2, max_size=5), st.floats(1e-12, 300), st.sampled_from([-1, 1]))
def test_both_families_agree_with_high_precision(values, size, sign):
    with mpmath.workdps(60):
        k, n = mpmath.mpf(sign * size), len(values)
        exponential = mpmath.log(sum(mpmath.exp(k * a) for a in values) / n) / k
        power = (sum(mpmath.mpf(a) ** k for a in values) / n) ** (1 / k)
    for family, expected in ((Generator.exponential, exponential), (Generator.power, power)):
        assert generalized_mean(values, family(float(k))) == pytest.approx(
            float(expected), rel=1e-12
        )


@pytest.mark.parametrize(
    ("h", "values", "expected"),
    [
        ("exp(t)", [1000, 1001], 1000 + np.log((1 + np.e) / 2)),
        ("sinh(t)", [1000, 1001], 1000 + np.log((1 + np.e) / 2)),
        ("softplus(t)", [-901, -900], -901 + np.log((1 + np.e) / 2)),
        ("tanh(t)", [30, 31], 30 - np.log((1 + np.e**-2) / 2) / 2),
    ],
)
def test_a_generator_that_overflows_or_flattens_still_gives_the_mean(h, values, expected):
    assert generalized_mean(values, h) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("axis", [0, 1, -1, None])
def test_axes_and_weights_follow_scipy(axis):
    values, weights = np.random.default_rng(0).uniform(0.1, 3, (2, 3, 4, 5))
    for p in (-1, 0, 2.5):
        np.testing.assert_allclose(
            generalized_mean(values, Generator.power(p), weights, axis),
            stats.pmean(values, p, axis=axis, weights=weights),
        )


def test_no_rows_give_no_means():
    assert generalized_mean(np.empty((0, 3)), "sinh(t)").shape == (0,)


@pytest.mark.parametrize(
    "generator", [Generator.exponential(-3), Generator.power(900), "1/t", "t + sin(t)/2"]
)
def test_the_gradient_matches_differences(generator):
    values, weights, step = np.array([1.0, 1.999, 2]), [1, 2, 3], 1e-7 * np.eye(3)
    up, down = (generalized_mean(values + d, generator, weights) for d in (step, -step))
    np.testing.assert_allclose(
        mean_gradient(values, generator, weights), (up - down) / 2e-7, atol=1e-7
    )


def test_the_gradient_survives_overflow():
    expected = np.array([1, np.e]) / (1 + np.e)
    np.testing.assert_allclose(mean_gradient([1000, 1001], "sinh(t)"), expected, rtol=1e-12)


def test_classical_means_come_out_exactly():
    assert generalized_mean([u, v], "log(t)") == sp.sqrt(u * v)
    assert sp.simplify(generalized_mean([u, v], "1/t")) == 2 * u * v / (u + v)
    assert generalized_mean([sp.S(1), 2, 4], Generator.power(-1)) == sp.Rational(12, 7)
    assert generalized_mean([x, y], "t", [1 - w, w]) == (1 - w) * x + w * y


def test_limits_and_series_in_the_order():
    mean = generalized_mean([x, y], Generator.exponential(tau), [1 - w, w])
    assert [sp.limit(mean, tau, end) for end in (sp.oo, -sp.oo)] == [sp.Max(x, y), sp.Min(x, y)]
    expected = (1 - w) * x + w * y + tau / 2 * w * (1 - w) * (x - y) ** 2
    assert sp.expand(sp.series(mean, tau, 0, 2).removeO() - expected) == 0
    assert sp.limit(generalized_mean([u, v], Generator.power(tau)), tau, 0) == sp.sqrt(u * v)


@pytest.mark.parametrize("family", [Generator.exponential, Generator.power])
def test_the_folded_series_is_that_of_the_plain_formula(family):
    mean = generalized_mean([1, 2], family(tau), [1, 3])
    folded, plain = (sp.series(m, tau, 0, 4).removeO() for m in (mean, mean.doit()))
    assert abs((folded - plain).subs(tau, 1).evalf(30)) < 1e-25


@pytest.mark.parametrize("family", [Generator.exponential, Generator.power])
@pytest.mark.parametrize("order", [1e-11, 0.4, -60])
def test_compiled_derivatives_match_the_plain_formula_at_high_precision(family, order):
    mean = generalized_mean([u, v], family(tau), [1, s])
    symbols, point = [u, v, s, tau], [1, 3, 2, order]
    kernel = sg.compile([mean.diff(symbol) for symbol in symbols], symbols)
    exact = dict(zip(symbols, map(sp.Rational, point), strict=True))
    expected = [float(mean.doit().diff(symbol).evalf(30, subs=exact)) for symbol in symbols]
    np.testing.assert_allclose(kernel(point), expected, rtol=1e-11, atol=1e-25)


def test_a_compiled_mean_is_stable_where_the_inverse_formula_cancels():
    points = [[1, 2], [-40, -41], [1e-9, 3e-9]]
    kernel = sg.compile(generalized_mean([x, y], "sinh(t)"), [x, y])
    np.testing.assert_allclose(kernel(points), generalized_mean(points, "sinh(t)"), rtol=1e-13)


@pytest.mark.parametrize(
    ("h", "values", "expected"),
    [
        ("tanh(t)", [30, 31], 30.2831095847585),
        ("exp(t) + t", [1e-18, 3e-18], 2e-18),
        ("softplus(t)", [1e-18, 3e-18], 2e-18),
        ("t^3", [1e200, 3e200], 1e200 * 14 ** (1 / 3)),
        ("t^3", [-2, 2], 0),
        ("sinh(t)", [-1, 1 + 2**-40], np.cosh(1) * 2**-41),
        ("Piecewise((t, t < 0), (2*t, True))", [-1, 2], 0.75),
        (Generator.power(2), [1e-200, 7e-200], 5e-200),
        (Generator.exponential(1), [-(2**-30), 2**-30], 2**-61),
    ],
)
def test_a_compiled_mean_is_right_where_h_is_flat_or_out_of_range(h, values, expected):
    kernel = sg.compile(generalized_mean([x, y], h), [x, y], backend="numpy")
    assert kernel(values) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.slow
def test_machine_code_gives_the_same_means():
    pytest.importorskip("llvmlite")
    kernel = sg.compile(generalized_mean([x, y], "exp(t) + t"), [x, y], backend="llvm")
    points = [[1e-18, 3e-18], [1, 2]]
    np.testing.assert_allclose(kernel(points), generalized_mean(points, "exp(t) + t"), rtol=1e-12)


def test_a_folded_mean_has_any_number_of_digits():
    mean = generalized_mean([x, y], "tanh(t)").subs({x: 300, y: 301})
    assert abs(mean.evalf(50) - (300 - sp.log((1 + sp.exp(-2)) / 2) / 2).evalf(50)) < 1e-46


@pytest.mark.parametrize("factor", [2, -2])
def test_the_direction_of_a_generator_follows_its_parameter(factor):
    generator, expected = Generator("a*log(t) + a*t", "t"), generalized_mean([1, 2], "log(t) + t")
    (a,) = generator.params
    mean, root = generalized_mean([x, y], generator), generator.inverse(x)
    assert sg.compile(mean, [x, y], [a])([1, 2], [factor]) == pytest.approx(expected, rel=1e-13)
    assert float(mean.subs({x: 1, y: 2, a: factor})) == pytest.approx(expected, rel=1e-13)
    assert float(root.subs({x: factor, a: factor})) == pytest.approx(1, rel=1e-13)


def test_means_in_threads_leave_the_global_precision_alone():
    def mean(k):
        return generalized_mean([k * 1e-14, 3 * k * 1e-14], f"tanh(t + {1 + k % 2})") / k

    before = mpmath.mp.prec
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(mean, range(1, 9))) == pytest.approx([2e-14] * 8, rel=1e-11, abs=0)
    assert mpmath.mp.prec == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -2], "log(t)"), r"-2 at index \[1\] is outside the domain \(0, oo\)"),
        (([1, np.nan], "t"), "nan at index"),
        (([u, -v], "log(t)"), "-v is outside the domain"),
        (([1, 2], "t", [2, -1]), "weight -1 at position 1 is negative"),
        (([x, y], "t", [1, -u]), "weight -u at position 1 is negative"),
        (([1, 2], "t", [0, 0]), "all zero"),
        (([1, 2], "t", [1, 2, 3]), r"shape \(3,\)"),
        (([], "t"), "no values"),
        (([1, 2], np.log), "expected a generator"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(sg.InputError, match=message):
        generalized_mean(*arguments)


@pytest.mark.parametrize(
    ("h", "values", "expected"),
    [
        ("1/(1 + exp(-t)) - 1", [70, 71], 70 - np.log((1 + np.exp(-1)) / 2)),
        ("tanh(t)", [3000, 3001], 3000 - np.log((1 + np.exp(-2)) / 2) / 2),
        ("sqrt(1 + t) - 1", [1e-14, 3e-14], 2e-14),
        ("t - sin(t)", [1e-16, 2e-16], 1e-16 * 4.5 ** (1 / 3)),
        ("log(t + sqrt(1 + t^2))", [-1e7, -4e7], -2e7),
        (sg.Generator.exponential(1e-200), [0, 1e-200], 5e-201),
    ],
)
def test_a_generator_that_cancels_keeps_the_digits_of_the_mean(h, values, expected):
    assert sg.generalized_mean(values, h) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_bounded_generator_stays_in_doubles_where_it_levels_off(monkeypatch):
    monkeypatch.delattr("symgeom.means.arrays._precise_mean")
    x = np.random.default_rng(0).normal(size=(50, 3)) + np.resize([60, -60], (50, 1))
    side = np.sign(x[:, 0])
    expected = -side * np.log(np.exp(-np.abs(x)).mean(axis=1))
    np.testing.assert_allclose(sg.generalized_mean(x, "sigmoid(t)"), expected, rtol=1e-13)


def test_a_missing_value_without_weight_is_left_out():
    assert sg.generalized_mean([1, np.nan, -1, 4], "log(t)", [1, 0, 0, 1]) == pytest.approx(2)


def test_a_compiled_mean_of_small_probabilities_keeps_its_digits():
    p, q = sp.symbols("p q", real=True)
    kernel = sg.compile(sg.generalized_mean([p, q], "logit(t)"), [p, q])
    np.testing.assert_allclose(kernel([[1e-300, 1e-100]]), 1e-200, rtol=1e-11)


@pytest.mark.parametrize("shape", [(70_000, 1), (3, 30_000), (300, 300)])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_many_tiles_follow_scipy(shape, order):
    values, weights = (
        np.asarray(a, order=order) for a in np.random.default_rng(0).uniform(0.1, 3, (2, *shape))
    )
    for generator, p in (Generator.power(2), 2), (Generator.power(0.05), 0.05), ("t^3", 3):
        for given_weights in None, weights:
            expected = stats.pmean(values, p, weights=given_weights)
            found = generalized_mean(values, generator, given_weights, axis=0)
            np.testing.assert_allclose(found, expected, rtol=1e-12)
    expected = np.arcsinh(np.average(np.sinh(values), 0, weights))
    np.testing.assert_allclose(generalized_mean(values, "sinh(t)", weights, 0), expected, 1e-13)


@pytest.mark.parametrize("p", [-1, 0.5, 2, 0.13, 0.12, -1e-9, 0, 7])
@pytest.mark.parametrize(
    ("values", "weights"),
    [([1e-300, 1e300], [1, 1e-250]), ([1e-300, 1e300], [1e-250, 1]), ([1e-320, 2, 3], [1, 1, 1])],
)
def test_power_means_keep_their_digits_across_the_range_of_doubles(p, values, weights):
    with mpmath.workdps(400):
        k = mpmath.mpf(p or 1e-100)
        total = mpmath.fdot(weights, [mpmath.mpf(a) ** k for a in values]) / mpmath.fsum(weights)
        expected = pytest.approx(float(total ** (1 / k)), rel=1e-12, abs=1e-323)
    assert generalized_mean(values, Generator.power(p), weights) == expected
