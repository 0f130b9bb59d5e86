import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import symgeom as sg
from symgeom.algebra.derivatives import derivative
from symgeom.codegen import Program, stabilize
from symgeom.codegen.runner import runner_for

x, y, a = sp.symbols("x y a", real=True)

TAILS = [
    sp.log(1 + sp.exp(x)),
    sp.log(3 + 2 * sp.exp(-x)),
    sp.log(1 + 2**x),
    sp.log(sp.cosh(x)),
    sp.log(sp.cosh(x) ** 2),
    sp.exp(x) / (1 + sp.exp(x)) ** 2,
    1 / (1 + sp.exp(-x)),
    (sp.exp(x) - 1) / (sp.exp(x) + 1),
    sp.sinh(x) / sp.cosh(x),
    sp.exp(-x) * sp.cosh(x),
    sp.log(sp.exp(x) + sp.exp(2 * x + 1) + sp.exp(-x)),
    sp.log(1 + x**2),
    sp.log(2 + x * sp.exp(x) / (1 + sp.exp(x)) ** 2),
    1 - sp.exp(-(x**2)),
    1 - sp.tanh(x),
    (1 + sp.erf(x / sp.sqrt(2))) / 2,
    sp.erfc(-x),
    sp.log(sp.erfc(x / 2) / 2),
    sp.log(sp.gamma(x**2 + 3)),
    sp.Piecewise((sp.log(x), x > 0), (sp.sqrt(-x), True)),
    sp.Max(x, 1, -x / 2) ** sp.Rational(-3, 2),
]
POINTS = [-900.0, -30.0, -9.0, -0.5, 1e-9, 2.0, 30.0, 60.0, 800.0]


def precise(expr, points):
    function = sp.lambdify([x], expr, "mpmath")
    with mpmath.workdps(50 if expr.has(sp.gamma) else 900):
        return [float(function(mpmath.mpf(point))) for point in points]


@pytest.fixture(scope="module", params=["numpy", "llvm"])
def tails(request):
    return sg.compile(TAILS, [x], backend=request.param)(POINTS).T


@pytest.mark.parametrize("k", range(len(TAILS)), ids=map(str, TAILS))
def test_values_keep_their_tails(tails, k):
    np.testing.assert_allclose(tails[k], precise(TAILS[k], POINTS), rtol=2e-13, atol=1e-300)


@pytest.mark.parametrize("expr", [*TAILS[:5], TAILS[16]], ids=str)
def test_second_derivatives_of_stable_forms_keep_their_tails(expr):
    kernel = sg.compile(derivative(derivative(stabilize(expr), x), x), [x])
    points = [-30.0, -9.0, 0.0, 2.0, 30.0, 60.0]
    np.testing.assert_allclose(kernel(points), precise(expr.diff(x, 2), points), rtol=1e-10)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
def test_a_term_of_weight_zero_drops_out_of_a_sum_of_exponentials(backend):
    points = np.array([-800, -310, 0.3, 310, 800])
    mixed = sg.GradientModel("x^2/2 + log(w*exp(x) + (1 - w)*exp(-x))", "x", "w", backend=backend)
    dist = mixed(w=1)
    np.testing.assert_allclose(dist.logpdf(points), norm.logpdf(points + 1), rtol=1e-14)
    exact = mixed.score()[0].doit().subs(mixed.params[0], 1).subs(mixed.variables[0], -20)
    assert dist.score(under=[[-20.0]]) == pytest.approx([float(exact)], rel=1e-12)

    root = sg.compile("sqrt(a*exp(x) + b*exp(-x))", "x", "a b", backend=backend)
    np.testing.assert_allclose(root(points, [0, 4]), 2 * np.exp(-points / 2), rtol=1e-14)
    np.testing.assert_array_equal(root(points, [0, 0]), 0)


def test_a_compiled_log_density_equals_the_distributions():
    model, points = sg.GradientModel(sp.sympify("t**2/2 + log(1 + exp(t))"), "t"), [-800, 0, 800]
    kernel = sg.compile(model.log_density(), model.variables)
    np.testing.assert_allclose(kernel(points), model().logpdf(points), rtol=1e-14)


def test_the_normal_distribution_function_at_minus_nine():
    assert sg.compile("(1 + erf(x/sqrt(2)))/2", "x")(-9) == pytest.approx(
        1.12858840595384e-19, rel=1e-12, abs=0
    )


def test_vectorised_functions_match_numpy_at_every_scale():
    rng = np.random.default_rng(0)
    special = [0.0, np.inf, -np.inf, np.nan, 5e-324, -1.0, 1.0, 709.7, 709.8, 710.4, -745.0, -746.0]
    wide = rng.normal(size=20_000) * 10.0 ** rng.uniform(-310, 307, 20_000)
    points = np.r_[special, wide, rng.uniform(-750, 750, 20_000), rng.normal(size=20_000)]
    outputs = [
        sp.exp(x),
        sp.exp(x) - 1,
        sp.log(x),
        sp.log(1 + x),
        sp.tanh(x),
        sp.cosh(x),
        sp.sinh(x),
    ]
    fused, blocked = (sg.compile(outputs, [x], backend=b)(points) for b in ("llvm", "numpy"))
    np.testing.assert_allclose(fused, blocked, rtol=1.2e-15, atol=1e-323)


def test_vectorised_error_functions_match_the_c_librarys():
    rng = np.random.default_rng(0)
    special = [0.0, np.inf, -np.inf, np.nan, 1e-300, 1.0, -1.0, 26.5, 27.2, 30.0]
    points = np.r_[special, rng.uniform(-7, 28, 20_000), rng.normal(size=20_000) ** 3]
    found = runner_for(Program([x]), [sp.erf(x), sp.erfc(x)], "llvm").run(points[None], np.empty(0))
    expected = [list(map(f, points)) for f in (math.erf, math.erfc)]
    np.testing.assert_allclose(found, expected, rtol=1.2e-15, atol=2e-323)


expressions = st.recursive(
    st.sampled_from([x, y, a, sp.S(1), sp.S(-2), sp.Rational(1, 3)]),
    lambda inner: st.one_of(
        st.builds(sp.Add, inner, inner),
        st.builds(sp.Mul, inner, inner),
        st.builds(lambda u, v: u - v, inner, inner),
        st.builds(lambda u, v: u / (sp.exp(v) + sp.cosh(u)), inner, inner),
        st.builds(lambda u, v: sp.log(sp.exp(u) + 2 * sp.exp(v)), inner, inner),
        st.builds(lambda u, p: (1 + u**2) ** p, inner, st.sampled_from([-3, sp.S.Half, -1.5, a])),
        st.builds(lambda f, u: f(u), st.sampled_from([sp.tanh, sp.erf, sp.atan, sp.Abs]), inner),
    ),
    max_leaves=6,
)


@given(expressions)
def test_a_kernel_equals_its_expression(expr):
    expected = float(expr.evalf(30, subs={x: sp.S("3/4"), y: sp.S("-5/4"), a: sp.S.Half}))
    assert sg.compile(expr, [x, y], [a])([0.75, -1.25], [0.5]) == pytest.approx(expected, rel=1e-11)


def test_shapes_follow_the_outputs_and_constants_broadcast():
    kernel = sg.compile(sp.Matrix([[1, x * y], [a, y]]), [x, y], [a])
    assert kernel(np.zeros((4, 0, 2)), [1]).shape == (4, 0, 2, 2)
    assert kernel([[2, 3]], [5]).tolist() == [[[1, 6], [5, 3]]]
    assert pickle.loads(pickle.dumps(kernel))([2, 3], [5]).tolist() == [[1, 6], [5, 3]]


def test_names_never_reach_the_source():
    names = sp.symbols(["lambda", "np", "x0"]), sp.Symbol("); import os #")
    kernel = sg.compile(sp.exp(sum(names[0])) * names[1], names[0], [names[1]])
    assert kernel([1, -2, 1], [3]) == 3
    assert "import" not in kernel.source


def test_a_repeated_call_is_computed_once():
    kernel = sg.compile([sp.sin(x * y) + 1, sp.sin(x * y) ** 2], [x, y])
    assert kernel.operations["sin"] == kernel.source.count("sin") == 1


def test_machine_code_takes_over_when_it_pays_and_gives_the_same_values():
    kernel, points = sg.compile(sp.log(1 + sp.exp(3 * x)) * x, [x]), np.linspace(-9, 9, 200_001)
    before = kernel(points)
    assert "vector." not in kernel.source
    kernel._runner.prepare(10**9)
    assert "vector." in kernel.source
    np.testing.assert_allclose(kernel(points), before, rtol=1e-14)


@pytest.mark.parametrize("loop", ["rows", "points"])
@pytest.mark.parametrize("n", [0, 1, 33])
def test_machine_code_takes_arrays_of_any_layout_and_refuses_a_wrong_shape(loop, n):
    runner = runner_for(Program([x, y], [a]), [x - a * y, x * y, sp.S.One], "llvm", loop)
    table = np.random.default_rng(0).normal(size=(2 * n, 4))
    for rows in table[:n, :2].copy().T, table[:n, :2].T.copy(), table[::-2, ::2].T:
        expected = [rows[0] - 3 * rows[1], rows[0] * rows[1], np.ones(n)]
        for out in np.empty((3, n)), np.empty((n, 3)).T, np.empty((3, 2 * n))[:, ::2]:
            np.testing.assert_array_equal(runner.run(rows, np.array([3.0]), out), expected)
    with pytest.raises(ValueError, match="do not suit"):
        runner.run(table.T, np.array([3.0]))


def test_the_back_end_is_still_known_as_numba():
    assert "vector.exp" in sg.compile(sp.exp(x), [x], backend="numba").source


def test_the_loop_of_a_mean_runs_as_machine_code():
    mean = sg.generalized_mean([x, y], "t^3 + t")
    found = sg.compile(mean, [x, y], backend="llvm", guard=False)([[-1, 2], [0, 5]])
    np.testing.assert_allclose(found**3 + found, [4, 65], rtol=1e-14)


def test_a_function_that_llvm_lacks_stays_on_numpy():
    kernel = sg.compile(sp.besseli(0, x), [x])
    assert not kernel._runner.prepare(10**12)
    assert kernel(1) == pytest.approx(1.2660658777520084)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sg.compile(x * y, [x]), "holds y"),
        (lambda: sg.compile(sp.zeta(x), [x]), "zeta"),
        (lambda: sg.compile(sp.I * x, [x]), "not a real"),
        (lambda: sg.compile(sp.Function("f")(x), [x]), "undefined"),
        (lambda: sg.compile(x, [x], backend="c"), "backend"),
        (lambda: sg.compile(x * a, [x], [a])(1), r"\['a'\]"),
        (lambda: sg.compile(x, [x])(1j), "real numbers"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(sg.InputError, match=cause):
        call()
