"""Exported models, against the library and against known values."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symgeom as sg
from symgeom.gradient.integrands import batch_of

JAX, TORCH = (pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "torch"))
x, y, a = sp.symbols("x y a", real=True)
q = x**2 / 2
GUARDED = sp.Piecewise(
    (0, x <= 1), (x * sp.log(x) - (x - 1) - (x - 1) ** 2 / 2 + (x - 1) ** 3, True)
)
# The terms beside the quadratic, points, and the log density there.
HARD = {
    "constant entry": (x**4 / 4, [[1, 2]], [-4.45158270528945]),
    "softplus": (sp.log(1 + sp.exp(x)), [[800], [-800]], [-320801.418938533, -320000.918938533]),
    "float offset": (sp.log(1 + sp.exp(x - 800.0)), [[800]], [-320400.820794982]),
    "norm": ((x**2 + y**2) ** sp.Rational(3, 2) / 3, [[0, 0]], [-1.83787706640935]),
    "cosh": (sp.log(sp.cosh(x)), [[1000]], [-501001.418938533]),
    "log-sum-exp": (sp.log(sp.exp(x) + sp.exp(y)), [[400, 0]], [-80402.3378770664]),
    "abs": (abs(x) ** 3 / 3, [[-2], [0]], [-17.3095006207706, -0.918938533204673]),
    "max": (sp.Max(0, x) ** 3 / 3, [[-1], [2]], [-1.41893853320467, -17.3095006207706]),
    "guard": (GUARDED, [[-3], [0], [2]], [-5.41893853320467, -0.918938533204673, -10.059951585502]),
    "integer": (x**4 / 4, [[3000000]], [-3.64500000000081e38]),
}
NAMES = ["double", "lambda", "*/", "x; y", "/*", "a\\", "??/", "'''", '"""', "θ", "a\nimport os"]


@cache
def hard_model(kind):
    term, points, _ = HARD[kind]
    variables = [x, y][: len(points[0])]
    return sg.GradientModel(sum(v**2 for v in variables) / 2 + a * term, variables, [a])


def curved():
    psi = "u1*u2*x1 + x1^2*exp(u1)/2 + x2^2*(u2^2 + 1)/2 + log(exp(u1*x1 + u2*x2) + 1)"
    return sg.GradientModel(psi, "x1 x2", "u1 u2"), [0.8, -1.3]


def ridges(m, count):
    rng = np.random.default_rng(0)
    xs, cs = sp.symbols(f"x:{m}", real=True), sp.symbols(f"c:{count}", nonnegative=True)
    arguments = rng.normal(size=(count, m + 1)).round(3) @ np.array([*xs, 1])
    terms = (c * sp.log(1 + sp.exp(t)) for c, t in zip(cs, arguments, strict=True))
    model = sg.GradientModel(sp.Add(*(v**2 / 2 for v in xs), *terms), xs, cs)
    return model, list(rng.uniform(0.05, 0.3, count))


def mixed_tables():
    """Two tables whose parameters are shared, repeated and inside the terms, beside a rest."""
    s, knots = sp.Symbol("s", positive=True), sp.symbols("k:10", real=True)
    first = sum(s * sp.log(sp.cosh(x + j * a * y - k)) for j, k in enumerate(knots, 1))
    second = sum(sp.Max(0, x - y - sp.Rational(j, 4)) ** 3 / 9 for j in range(1, 11))
    psi = q + y**2 + first + second + s * sp.log(sp.exp(x) + sp.exp(y) + 1)
    return sg.GradientModel(psi, [x, y], [a, *knots, s]), [0.1, *np.linspace(-1, 1, 10), 0.3]


MODELS = {
    "arctan": lambda: (sg.models.arctan(), [0.35]),
    "curved": curved,
    "gaussian": lambda: (sg.models.gaussian(2), [2, 0.5, 1, -1, 3]),
    "tables": mixed_tables,
    "ridges": lambda: ridges(3, 20),
}


@cache
def case(name):
    model, values = MODELS[name]()
    points = 2 * np.random.default_rng(1).normal(size=(20, len(model.variables)))
    points[0] = 0
    return model, np.array(values, dtype=float), points


def library_scores(model, values, points):
    with np.errstate(all="ignore"):
        points = np.array(points, dtype=float)
        return batch_of(model.tangents.at(np.array(values, dtype=float)), points).scores().T


@pytest.mark.parametrize("name", MODELS)
def test_exported_functions_match_the_library(load, name):
    model, values, points = case(name)
    module, dist = load(model), model(values)
    assert_allclose(module.logpdf(points, values), dist.logpdf(points), rtol=1e-12)
    assert_allclose(module.to_normal(points, values), dist.to_normal(points), 1e-12, 1e-14)
    scores = library_scores(model, values, points)
    assert_allclose(module.score(points, values), scores, 1e-11, 1e-12)
    assert_allclose(module.from_normal(dist.to_normal(points), values), points, atol=1e-12)


@pytest.mark.parametrize("kind", HARD)
def test_hard_inputs_give_their_known_values(load, kind):
    _, points, expected = HARD[kind]
    module, model = load(hard_model(kind)), hard_model(kind)
    assert_allclose(module.logpdf(points, [1]), expected, rtol=1e-12)
    assert_allclose(module.score(points, [1]), library_scores(model, [1], points), 1e-12, 1e-300)


@pytest.mark.parametrize("name", MODELS)
def test_automatic_gradients_equal_the_derived_score(load, gradients, name):
    model, values, points = case(name)
    in_x, in_params = gradients(load(model).logpdf, points, values)
    assert_allclose(in_params, library_scores(model, values, points), 1e-11, 1e-12)
    logpdf, steps = model(values).logpdf, 1e-6 * np.eye(points.shape[1])
    differences = [(logpdf(points + h) - logpdf(points - h)) / 2e-6 for h in steps]
    assert_allclose(in_x, np.transpose(differences), 1e-6, 1e-6)


@pytest.mark.parametrize("kind", HARD)
def test_gradients_hold_no_nan_at_overflows_guards_and_centres(load, gradients, kind):
    model, points = hard_model(kind), HARD[kind][1]
    points = [*points, *([value] * len(points[0]) for value in (0, 1, -1e4, 1e4))]
    in_x, in_params = gradients(load(model).logpdf, points, [1])
    assert np.isfinite(in_x).all()
    assert_allclose(in_params, library_scores(model, [1], points), 1e-12, 1e-12)


def test_gradient_is_finite_where_the_hessian_rounds_to_singular(load, gradients):
    model = sg.GradientModel(q + y**2 / 2 + a * sp.exp(x + y), [x, y], [a])
    in_x, in_params = gradients(load(model).logpdf, [[25, 25]], [1])
    assert_allclose([*in_x[0], *in_params[0]], -2 * np.exp(100), rtol=1e-12)


@pytest.mark.parametrize("power", ["5/2", "7/2", "2.3"])
def test_gradient_is_finite_where_a_fractional_power_starts(load, gradients, power):
    model = sg.GradientModel(f"x^2/2 + a*abs(x - k)^({power})", "x", "a k")
    in_x, in_params = gradients(load(model).logpdf, [[1]], [2, 1])
    assert_allclose([*in_x[0], *in_params[0]], [-1, 0, 0], atol=1e-15)


def test_overflow_gives_minus_infinity_and_only_nan_gives_nan(load):
    model = sg.GradientModel(q + y**2 / 2 + sp.exp(x - y) + sp.exp(2 * y - x), [x, y])
    points = [[3000, 2000], [np.inf, 0], [np.nan, 0], [1, 2]]
    assert_allclose(load(model).logpdf(points), model().logpdf(points), rtol=1e-12)


def test_a_model_of_one_variable_needs_no_parameters(load):
    module = load(sg.GradientModel(2 * x**2, x))
    assert_allclose(module.logpdf([[1]]), np.log(4) - 8 - np.log(2 * np.pi) / 2, rtol=1e-15)
    assert tuple(module.score([[1], [2]]).shape) == (2, 0)


def test_a_distribution_brings_its_values_as_defaults(load):
    model, values, points = case("curved")
    module = load(model(values), name="curved")
    assert_allclose(module.curved_logpdf(points), model(values).logpdf(points), rtol=1e-12)
    assert_allclose(module.curved_logpdf(points, [0, 1]), model([0, 1]).logpdf(points), rtol=1e-12)


@pytest.mark.parametrize("target", ["numpy", JAX, TORCH])
def test_shapes_follow_the_library_and_are_checked(load):
    for dist, shapes in (
        (hard_model("cosh")([1]), [(), (0,), (1,), (4,), (4, 1), (2, 3, 1)]),
        (hard_model("norm")([1]), [(0,), (2,), (0, 2), (3, 4, 2)]),
    ):
        module = load(dist.model)
        for points in (np.ones(shape, dtype=int) for shape in shapes):
            logpdf = np.asarray(module.logpdf(points.tolist() or points, 1))
            assert (logpdf.shape, logpdf.dtype) == (np.shape(dist.logpdf(points)), np.float64)
            assert module.to_normal(points, [1]).shape == np.shape(dist.to_normal(points))
            assert module.score(points, [1]).shape == (*logpdf.shape, 1)
    with pytest.raises(ValueError, match=r"shape \(2, 3\), but \(\.\.\., 2\)"):
        module.logpdf(np.ones((2, 3)), [1])
    with pytest.raises(ValueError, match=r"params has shape \(2,\), but \(1,\)"):
        module.logpdf([1, 2], [1, 2])


def test_from_normal_solves_where_plain_newton_fails(load):
    model = sg.GradientModel("(x^2 + y^2)/2000 + log(cosh(x - y - 40)) + exp(y - 900)", "x y")
    draws = np.random.default_rng(2).normal(size=(200, 2))
    found = load(model).from_normal(draws)
    assert_allclose(model().to_normal(found), draws, atol=1e-11)


@pytest.mark.parametrize("target", ["c", "js", "numpy"])
def test_from_normal_reports_a_failure(load):
    module = load(sg.GradientModel("a*x^2 + log(cosh(x))", "x", "a"))
    with pytest.raises(RuntimeError, match="not solved"):
        module.from_normal([[2]], [0])
    with pytest.raises((RuntimeError, ValueError), match=r"not solved|finite"):
        module.from_normal([[np.nan]], [1])


def test_no_name_becomes_code(load):
    symbols = [sp.Symbol(name, positive=True) for name in NAMES]
    psi = sum(p * v**2 / 2 for p, v in zip(symbols[5:], symbols[:5], strict=False))
    model = sg.GradientModel(psi + symbols[10] * symbols[0] ** 4, symbols[:5], symbols[5:])
    dist, point = model([1, 2, 3, 4, 5, 6]), [[0.1, 0.2, 0.3, 0.4, 0.5]]
    assert_allclose(load(dist).logpdf(point), dist.logpdf(point), rtol=1e-12)
    kernel = load(sp.Mul(*symbols), variables=symbols).kernel
    assert_allclose(kernel([[2] * len(NAMES)]), 2 ** len(NAMES))


def test_a_potential_without_a_density_is_not_exported():
    with pytest.raises(sg.NotConvexError):
        sg.export(sg.GradientModel("x^4 - x^2", "x"), "c")


def test_the_header_gives_psi_the_order_the_condition_and_the_cost():
    text = sg.export(sg.GradientModel("y^2/2 + x^2/2 + c*cos(x)", "y x", "c"), "c")
    for line in (
        "psi = c*cos(x) + x**2/2 + y**2/2",
        "x[0] is y",
        "params[0] is c",
        "Admissible if and only if Abs(c) < 1",
        "to_normal: 3 arithmetic, 1 sin",
    ):
        assert line in text.partition("*/")[0]


@pytest.mark.parametrize("target", ["numpy", JAX, TORCH])
def test_the_source_runs_without_symgeom_and_sympy(target):
    pytest.importorskip(target)
    script = "import sys\nsys.modules.update(symgeom=None, sympy=None)\n"
    script += sg.export(sg.models.arctan(), target)
    script += "print(float(logpdf([0.1, 0.2, 0.3], [0.35])))"
    printed = subprocess.run([sys.executable], input=script, text=True, stdout=subprocess.PIPE)
    expected = sg.models.arctan()([0.35]).logpdf([0.1, 0.2, 0.3])
    assert float(printed.stdout) == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
def test_jax_source_never_computes_in_float32():
    jax, namespace = pytest.importorskip("jax"), {}
    exec(sg.export(sg.models.arctan(), "jax"), namespace)
    logpdf, point = namespace["logpdf"], np.array([0.1, 0.2, 0.3])
    with jax.enable_x64(False):
        assert logpdf(point, [0.2]).dtype == np.float64
        assert not jax.config.jax_enable_x64
        for call in (jax.jit(logpdf), jax.grad(logpdf), jax.jit(lambda *_: logpdf(point, [0.2]))):
            with pytest.raises(RuntimeError, match="jax_enable_x64"):
                call(point, [0.2])


@pytest.mark.slow
@pytest.mark.parametrize("target", ["torch"])
def test_torch_keeps_the_gradient_of_a_tensor_in_a_list(load):
    torch, (model, values, points) = pytest.importorskip("torch"), case("curved")
    u1 = torch.tensor(values[0], requires_grad=True)
    load(model).logpdf(points, [u1, values[1]]).sum().backward()
    assert u1.grad.item() == pytest.approx(library_scores(model, values, points)[:, 0].sum())


@pytest.mark.slow
def test_ten_variables_with_fifty_ridges(load):
    model, values = ridges(10, 50)
    module, points = load(model), np.random.default_rng(3).normal(size=(10, 10))
    assert_allclose(module.logpdf(points, values), model(values).logpdf(points), rtol=1e-12)
    assert_allclose(module.score(points, values), library_scores(model, values, points), 1e-10)
    assert_allclose(module.from_normal(points, values), model(values).from_normal(points), 1e-10)


@cache
def long_sum():
    terms = (sp.log(1 + sp.exp(x - sp.Rational(k, 1000)), evaluate=False) for k in range(3500))
    return sg.GradientModel(sp.Add(q, *(term / 3500 for term in terms)), x)


@pytest.mark.slow
def test_a_very_long_sum_becomes_one_table(load, target):
    assert_allclose(load(long_sum()).logpdf([[1]]), -1.66232072454662, rtol=1e-12)
    assert len(sg.export(long_sum(), target)) < 100_000


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ("x", "fortran", {"variables": "x"}, "one of c, js, numpy, jax, torch"),
        ("x", "c", {}, "variables="),
        ("besselj(0, x)", "c", {"variables": "x"}, "besselj has no counterpart in C99"),
        (hard_model("cosh"), "c", {"params": [1.0]}, "its own variables and parameters"),
    ],
)
def test_bad_requests_name_their_cause(source, target, options, message):
    with pytest.raises(sg.InputError, match=message):
        sg.export(source, target, **options)


def test_a_table_of_terms_has_finite_gradients_where_they_overflow(load, gradients):
    model, values, _ = case("ridges")
    points = [[800, -800, 5000], [-1e4, 0, 0]]
    in_x, in_params = gradients(load(model).logpdf, points, values)
    assert np.isfinite(in_x).all()
    assert_allclose(in_params, library_scores(model, values, points), 1e-12, 1e-300)
