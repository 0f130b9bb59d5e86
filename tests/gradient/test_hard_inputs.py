"""Inputs that plain lambdify gets wrong. The values are from 50-digit arithmetic."""

import numpy as np
import pytest
import sympy as sp

import symgeom as sg

x, y = sp.symbols("x y")
q = x**2 / 2
GUARDED = sp.Piecewise(
    (0, x <= 1), (x * sp.log(x) - (x - 1) - (x - 1) ** 2 / 2 + (x - 1) ** 3, True)
)
ROWS = [
    (q + x**4 / 4 + y**2 / 2, [(1, 2)], [-4.45158270528945]),
    (q + sp.log(1 + sp.exp(x)), [800, -800], [-320801.418938533, -320000.918938533]),
    (q + sp.log(1 + sp.exp(x - 800.0)), [800], [-320400.820794982]),
    (q + y**2 / 2 + (x**2 + y**2) ** sp.Rational(3, 2) / 3, [(0, 0)], [-1.83787706640935]),
    (q + sp.log(sp.cosh(x)), [1000], [-501001.418938533]),
    (q + y**2 / 2 + sp.log(sp.exp(x) + sp.exp(y)), [(400, 0)], [-80402.3378770664]),
    (q + abs(x) ** 3 / 3, [-2, 0], [-17.3095006207706, -0.918938533204673]),
    (q + sp.Max(0, x) ** 3 / 3, [-1, 2], [-1.41893853320467, -17.3095006207706]),
    (q + GUARDED, [-3, 0, 2], [-5.41893853320467, -0.918938533204673, -10.059951585502]),
    (q + x**4 / 4, [3000000], [-3.64500000000081e38]),
]
backends = pytest.mark.parametrize("backend", ["numpy", "llvm"])


@backends
@pytest.mark.parametrize(("psi", "points", "values"), ROWS, ids=[str(row[0]) for row in ROWS])
def test_logpdf(psi, points, values, backend):
    dist = sg.GradientModel(psi, [x, y] if psi.has(y) else [x], backend=backend)()
    assert dist.logpdf(points) == pytest.approx(values, rel=1e-12)
    assert dist.logpdf(points[0]) == pytest.approx(values[0], rel=1e-12)
    assert dist.logpdf(points * 300)[-1] == pytest.approx(values[-1], rel=1e-12)


@backends
@pytest.mark.parametrize(
    ("name", "constant", "value", "expected"),
    [("e", sp.E, 2, -14.003903550506), ("pi", sp.pi, 0.5, -1.70105637805139)],
)
def test_a_parameter_named_like_a_constant(name, constant, value, expected, backend):
    model = sg.GradientModel(sp.Symbol(name) * constant * q, [x], [name], backend)
    assert model({name: value}).logpdf(1) == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
@backends
def test_a_very_long_sum(backend):
    terms = (sp.log(1 + sp.exp(x - sp.Rational(k, 1000))) / 3500 for k in range(3500))
    dist = sg.GradientModel(sp.Add(q, *terms), [x], backend=backend)()
    assert dist.logpdf(1) == pytest.approx(-1.66232072454662, rel=1e-12)


@pytest.mark.parametrize("name", ["lambda", "gamma", "E", "θ", "x_{1}", "self", "values"])
def test_a_declared_name_wins(name):
    as_param = sg.GradientModel(f"{name}*t^2/2", ["t"], [name])(**{name: 2})
    as_variable = sg.GradientModel(f"{name}^2", [name])()
    expected = np.log(2) - 2 - np.log(2 * np.pi) / 2
    assert [as_param.logpdf(1), as_variable.logpdf(1)] == pytest.approx([expected] * 2, rel=1e-14)


@backends
@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_a_determinant_past_the_range_of_a_double(scale, backend):
    dist = sg.GradientModel("a*(x^2 + y^2)/2", "x y", "a", backend)(a=scale)
    assert dist.logpdf([0, 1 / scale]) == pytest.approx(2 * np.log(scale) - 0.5 - np.log(2 * np.pi))


def test_a_quadratic_form_may_stay_a_one_by_one_matrix():
    v = sp.Matrix([x, y])
    assert sg.GradientModel(v.T * sp.diag(1, 2) * v, v)().to_normal([1, 1]).tolist() == [2, 4]


def test_a_float_keeps_all_its_bits():
    k = 1 / 3 + 2**-50
    assert sg.GradientModel(k * q, [x])().to_normal(1) == k
    assert sg.GradientModel(f"{k!r}*x^2/2", [x])().to_normal(1) == k


def test_a_factor_past_the_range_of_a_double_goes_back_into_its_exponent():
    assert sg.GradientModel(q + sp.exp(x - 800.0), [x])().to_normal(800) == pytest.approx(801)


@backends
def test_empty_nan_and_infinite_rows(backend):
    dist = sg.GradientModel(sp.cosh(x) + sp.cosh(x - y), [x, y], backend=backend)()
    for method in (dist.to_normal, dist.from_normal):
        assert method(np.empty((0, 2))).shape == (0, 2)
    assert dist.logpdf(np.empty((0, 2))).shape == (0,)
    values = dist.logpdf([[0, 0], [np.nan, 0], [0, np.inf], [1000, 2000], [0, 50]])
    expected = [-np.log(2 * np.pi), np.nan, -np.inf, -np.inf, -(np.sinh(50) ** 2)]
    np.testing.assert_allclose(values, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sg.GradientModel(q + y, [x]), "holds y"),
        (lambda: sg.GradientModel(q + sp.Symbol("x", real=True), ["x"]), "named x"),
        (lambda: sg.GradientModel(q, [sp.Symbol("x", real=True)]), "named x"),
        (lambda: sg.GradientModel(q, [x], [x]), "x is declared twice"),
        (lambda: sg.GradientModel(q, {x, y}), "no order"),
        (lambda: sg.GradientModel(sp.I * q, [x]), "real and finite"),
        (lambda: sg.GradientModel(q + abs(x), [x]), "not differentiable"),
        (lambda: sg.GradientModel('__import__("os")', [x]), "position|column|character"),
        (lambda: sg.models.arctan()(), "no value is given for epsilon"),
        (lambda: sg.models.arctan()(epsilon=0.1, eps=1), "eps is not a parameter"),
        (lambda: sg.models.arctan()(epsilon=np.nan), "epsilon is nan"),
        (lambda: sg.models.arctan()(epsilon=0).logpdf(np.ones((5, 2))), r"\(5, 2\).*\(\.\.\., 3\)"),
        (lambda: sg.models.arctan()(epsilon=0).sample(-1), "n is -1"),
        (lambda: sg.models.arctan()(epsilon=0).from_normal([0, np.inf, 0]), "column 1"),
        (lambda: sg.models.arctan().metric("h"), "names no metric"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(sg.InputError, match=cause):
        call()


@pytest.mark.parametrize("psi", ["log(1 + exp(x))", "sqrt(1 + x^2)"])
def test_linear_growth_is_refused(psi):
    with pytest.raises(sg.NotConvexError, match="not onto") as caught:
        sg.GradientModel(psi, "x")()
    assert caught.value.witness is None


def test_the_arctan_model_is_refuted_at_one_half():
    model = sg.models.arctan()
    with pytest.raises(sg.NotConvexError) as caught:
        model(epsilon=0.5, assume_convex=True)
    at = dict(zip(model.variables + model.params, [*caught.value.witness, 0.5], strict=True))
    G = np.array(sp.hessian(model.psi, model.variables).subs(at), dtype=float)
    assert np.linalg.eigvalsh(G)[0] < 0


@pytest.mark.parametrize(
    ("typed", "same"),
    [
        ("-log(1 - 1/(1 + exp(-20*x)))/20", "log(1 + exp(20*x))/20"),
        ("-log(1 - tanh(x)^2)", "2*log(cosh(x))"),
        ("-log(1 + tanh(x))", "log(1 + exp(-2*x))"),
    ],
)
def test_other_spellings_of_softplus_are_as_stable(typed, same):
    points = [-500, -20, -1, 0, 3, 20, 500]
    a, b = (sg.GradientModel(f"x^2/2 + {t}", "x")(assume_convex=True) for t in (typed, same))
    np.testing.assert_allclose(a.logpdf(points), b.logpdf(points), rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("term", ["(abs(x)^3 + abs(y)^3)^(4/3)", "log(cosh(x))^(3/2)"])
def test_the_centre_of_any_root_is_finite(term):
    dist = sg.GradientModel(f"x^2/2 + y^2/2 + {term}", "x y")(assume_convex=True)
    assert dist.logpdf([[0, 0], [1e-13, 0]]) == pytest.approx([-np.log(2 * np.pi)] * 2)


def test_a_branch_with_no_width_is_refused():
    with pytest.raises(sg.InputError, match="no width"):
        sg.GradientModel(q + sp.Piecewise((0, sp.Eq(x, 0)), (x**2, True)), [x])
