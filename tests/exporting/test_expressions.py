"""Exported expressions, against their kernels and against known values."""

import ast
import itertools
import re

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import symgeom as sg

x, y, a = sp.symbols("x y a", real=True)


def test_a_norm_is_flat_at_its_centre_but_a_root_is_not(load, gradients):
    kernel = load("sqrt(x^2 + y^2) + (x^2 + y^2)^(3/2) + sqrt(z)", variables="x y z").kernel
    in_x = gradients(kernel, [[0, 0, 0], [3, 4, 1]], [])[0]
    assert_allclose(in_x, [[0, 0, np.inf], [45.6, 60.8, 0.5]], rtol=1e-14)


def test_a_mean_that_is_found_by_bisection_has_its_true_gradient(load, gradients):
    mean = sg.generalized_mean([x, y], sg.Generator(a + sp.exp(a), a))
    derived = sg.compile([mean, mean.diff(x), mean.diff(y)], [x, y])([[1, 2], [3, 3]])
    kernel = load(mean, variables=[x, y]).kernel
    assert_allclose(kernel([[1, 2], [3, 3]]), derived[:, 0], rtol=1e-14)
    assert_allclose(gradients(kernel, [[1, 2], [3, 3]], [])[0], derived[:, 1:], 1e-12)


def test_a_mean_is_right_where_its_generator_is_flat_or_overflows(load):
    bounded, growing = (sg.generalized_mean([x, y], h) for h in ("tanh(t)", "exp(t) + t"))
    excess = 0.2831095847584864
    kernel = load(bounded, variables=[x, y]).kernel
    assert_allclose(kernel([[30, 31], [-900, -901]]), [30 + excess, -900 - excess], rtol=1e-12)
    kernel = load(growing, variables=[x, y]).kernel
    assert_allclose(kernel([[1e-18, 3e-18], [0, 1000]]), [2e-18, 1000 - np.log(2)], rtol=1e-12)


def test_the_mean_by_a_power_holds_at_any_scale(load):
    kernel = load(sg.generalized_mean([x, y], "t^3"), variables=[x, y]).kernel
    scales = np.array([1e-200, 1, -1e200, 0])
    assert_allclose(kernel(np.outer(scales, [-1, 2])), scales * 3.5 ** (1 / 3), rtol=1e-14)


def test_the_bisection_of_a_mean_is_written_once():
    text = sg.export(sg.generalized_mean([x, y], "t^3 + t"), "jax", variables=[x, y])
    assert text.count("jnp.sinh(") == 2
    assert "fori_loop" in text


def test_slope_of_a_softplus_at_zero_is_one_half(load, gradients):
    kernel = load("log(1 + exp(x))", variables="x").kernel
    assert gradients(kernel, [[0]], [])[0].item() == pytest.approx(0.5, rel=1e-15)


@given(st.text(st.sampled_from("*/\\?'\"#\n\r\x00\x0c\u2028é a{}%"), min_size=1, max_size=120))
def test_a_name_changes_nothing_outside_the_header(name):
    texts = {
        target: [sg.export(s**2, target, variables=[s]) for s in map(sp.Symbol, (name, "x"))]
        for target in ("c", "numpy")
    }
    assert len({ast.dump(ast.parse(text)) for text in texts["numpy"]}) == 1
    assert len({text.partition("*/")[2] for text in texts["c"]}) == 1
    comment = texts["c"][0].partition("*/")[0][2:]
    assert not re.search(r"/\*|\?\?|[^ -~\n]", comment)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *itertools.product(["c", "numpy"], ["x; y", "*/", "", "θ", "_run", "f\n", 3]),
        *(("c", name) for name in ["malloc", "time", "exit", "strtod", "fwscanf", "mtx_lock"]),
        ("c", "double"),
        ("c", "expf"),
        ("c", "y1"),
        ("jax", "lambda"),
        ("numpy", "np"),
        ("torch", "len"),
    ],
)
def test_a_function_name_that_would_break_the_source_is_refused(target, name):
    with pytest.raises(sg.InputError, match="the name"):
        sg.export("x", target, name=name, variables="x")


def test_a_matrix_keeps_its_shape_and_its_constant_entries(load):
    kernel = sg.compile([[a / x**2, 0, 1], [sp.pi, (1 + sp.erf(x / sp.sqrt(2))) / 2, a]], x, a)
    values = np.asarray(load(kernel, name="table").table([[-9], [2]], [3]))
    assert_allclose(values, kernel([-9, 2], [3]), rtol=1e-13)
    assert values[0, 1, 1] == pytest.approx(1.12858840595384e-19, rel=1e-12, abs=0)


def test_functions_agree_with_the_kernels(load):
    formulas = [f(x) for f in (sp.sin, sp.tan, sp.atan, sp.asinh, sp.acosh, sp.erfc, sp.gamma)]
    formulas += [sp.sign(x), sp.floor(x), sp.ceiling(x), sp.Mod(x, -0.7), sp.atan2(x, 2), 2**x]
    formulas += [sp.Max(x, 0.1), sp.Min(x, a), abs(x) ** a, sp.Heaviside(x), sp.sqrt(x)]
    formulas += [
        sp.Piecewise((0.1, (x > 0) & ~sp.Eq(x, 0.3)), (0.7, (x < -2) | (a < 0)), (x, True))
    ]
    formulas += [sp.polygamma(n, abs(x)) for n in (0, 1, 2, 5)] + [sp.loggamma(abs(x))]
    kernel, points = sg.compile(formulas, x, a), [[-2.5], [-0.4], [0.3], [1.7], [40.2], [np.nan]]
    assert_allclose(load(kernel).kernel(points, [1.3]), kernel(points, [1.3]), rtol=1e-12)


def test_an_exponential_mean_is_stable_at_every_order(load):
    values = sp.symbols("v:3", real=True)
    mean = sg.generalized_mean(values, sg.Generator.exponential(a))
    kernel = load(mean, variables=values, params=[a]).kernel
    known = {0: 7 / 3, 1e-8: 2.333333341111111, 500: 3.997802775422664, -500: 1.002197224577336}
    for tau, expected in known.items():
        assert_allclose(kernel([[1, 2, 4]], [tau]), expected, rtol=1e-14)


@pytest.mark.parametrize("generator", ["exponential", "power"])
def test_automatic_gradients_of_a_mean_equal_its_derivatives(load, gradients, generator):
    values = sp.symbols("v:3", real=True)
    mean = sg.generalized_mean(values, getattr(sg.Generator, generator)(a))
    points = [[1, 2, 4, order] for order in (0, 1e-16, 1e-8, 3e-4, 4e-4, 1, 500, -500)]
    kernel = load(mean, variables=[*values, a]).kernel
    derived = sg.compile([mean, *(mean.diff(s) for s in (*values, a))], [*values, a])(points)
    assert_allclose(kernel(points), derived[:, 0], rtol=1e-14)
    assert_allclose(gradients(kernel, points, [])[0], derived[:, 1:], 1e-10, 1e-14)


def test_the_header_says_where_digits_are_lost():
    text = sg.export("log(x + 1) - log(x)", "c", variables="x")
    assert re.search(r"kernel: x\[0\] from (100000|1e\+0[67]) to 1e\+300, ", text)
    assert "kernel: none found" in sg.export("log(1 + 1/x)", "c", variables="x")


@pytest.mark.parametrize(
    ("formula", "variables", "finding"),
    [
        ("x*y/z", "x y z", "all from 1e+200 to 1e+300"),
        ("x*y/z", "x y z", "all from 1e-300 to 1e-200"),
        ("x*y*z", "x y z", "and the others from 1e+200 to 1e+300"),
        ("x^2*exp(-x)", "x", "x[0] from 1e+200 to 1e+300"),  # NaN, where the value underflows
        ("log(betainc(500, 3, x))", "x", "x[0] from 1e-300 to 0.1"),
        ("log(uppergamma(2.5, x))", "x", "x[0] from 700 to 1e+300"),
    ],
)
def test_the_header_says_where_a_step_leaves_the_range(formula, variables, finding):
    assert f"{finding}, every digit" in sg.export(formula, "numpy", variables=variables)


def test_the_logarithm_of_a_square_is_right_over_the_whole_range():
    text, module = sg.export("log(x^2)", "numpy", variables="x"), {}
    exec(text, module)
    assert "kernel: none found" in text
    assert_allclose(module["kernel"]([1e200, -1e-200]), np.log(10) * np.array([400, -400]))


def test_a_models_header_says_where_digits_are_lost():
    cancelling = sg.GradientModel("x^2/2 + 10^18*(exp(x/10^9) - x/10^9)", "x")
    assert "to_normal: x[0] " in sg.export(cancelling, "numpy")
    assert "logpdf: none found" in sg.export(sg.GradientModel("x^2/2 + softplus(x)", "x"), "c")


@pytest.mark.slow
def test_the_jax_file_finds_the_switch_of_older_versions(monkeypatch):
    jax = pytest.importorskip("jax")
    if hasattr(jax, "enable_x64"):
        monkeypatch.setitem(vars(jax.experimental), "enable_x64", jax.enable_x64)
        monkeypatch.delattr(jax, "enable_x64")
    module = {}
    exec(sg.export("x/3", "jax", variables="x"), module)
    assert float(module["kernel"](1.0)) == 1 / 3
