import pickle

import numpy as np
import pytest
import sympy as sp

from symgeom.convexity.split import split_potential
from symgeom.errors import InputError
from symgeom.gradient.symbolic.fisher import fisher_metric
from symgeom.gradient.symbolic.formulas import Formulas

x, y, z, a, b = sp.symbols("x y z a b", real=True)
s = sp.Symbol("s", positive=True)


def formulas(psi, variables, params=()):
    return Formulas(psi, split_potential(psi, variables, params))


def normal(m):
    X = sp.symbols(f"x:{m}", real=True)
    A = {(i, j): sp.Symbol(f"a{i}_{j}", real=True) for i in range(m) for j in range(i, m)}
    shifts = sp.symbols(f"b:{m}", real=True)
    psi = sum(entry * X[i] * X[j] / (1 + (i == j)) for (i, j), entry in A.items())
    return formulas(psi + sp.Matrix(shifts).dot(X), X, [*A.values(), *shifts])


CURVED = formulas(
    a * b * x + x**2 * sp.exp(a) / 2 + y**2 * (b**2 + 1) / 2 + sp.log(sp.exp(a * x + b * y) + 1),
    [x, y],
    [a, b],
)
SAMPLE = [(0.5, -1), (-1.5, 0.25), (2, 1), (0, 0.75), (-0.5, -2)]
# Means over SAMPLE at (a, b) = (0.8, -1.3), from 40-digit arithmetic on the explicit formulas.
KNOWN = {
    "log_density": ((), [-9.9310666529150662]),
    "score": ((), [-6.5731164815030402, 11.813102264952838]),
    "metric m": (
        ("m",),
        [108.31816354936993, -15.21367722433129, -15.21367722433129, 378.52214165751585],
    ),
    "metric g": (
        ("g",),
        [9.6928624272572301, 0.086161056569215878, 0.086161056569215878, 14.153397697758939],
    ),
    "connection": (
        (False,),
        [
            [9.303833976897401, 0.52241454721995646, -0.35617034705199326, 0.63695232977731669],
            [-0.35617034705199326, 0.63695232977731669, -0.29443685101001593, -9.2177665008256005],
        ],
    ),
    "connection dual": (
        (True,),
        [
            [6.9538855650576955, 0.48994891489903194, -0.38863597937291779, 0.69448586387760565],
            [-0.38863597937291779, 0.69448586387760565, -0.23690331690972697, -7.2816005380364903],
        ],
    ),
}


@pytest.mark.parametrize("unfold", [False, True])
@pytest.mark.parametrize("name", KNOWN)
def test_a_curved_model_matches_its_known_means(name, unfold):
    arguments, expected = KNOWN[name]
    result = getattr(CURVED, name.split()[0])(*arguments)
    result = result.doit() if unfold else result
    entries = [result] if name == "log_density" else sp.flatten(result.tolist())
    rules = [{x: sp.Float(u), y: sp.Float(v), a: 0.8, b: -1.3} for u, v in SAMPLE]
    means = [np.mean([float(entry.xreplace(rule)) for rule in rules]) for entry in entries]
    assert means == pytest.approx(np.ravel(expected), rel=1e-12)


@pytest.mark.parametrize(
    "term",
    [
        a * sp.atan(x - y) + sp.log(sp.cosh(b * x + 1)),
        sp.log(sp.exp(x) + sp.exp(a * y)) + x * y / 3 + b * y,
        (x**2 + y**2) ** sp.Rational(3, 2) + sp.log(1 + sp.exp(x - 0.25)),
        abs(x - a) ** 3 + sp.Max(0, y) ** 3,
    ],
)
@pytest.mark.parametrize("point", [(0.7, -0.4), (-1.1, 0.9)])
def test_gradient_and_hessian_agree_with_sympy(term, point):
    psi = x**2 + y**2 + term
    model, values = formulas(psi, [x, y], [a, b]), {x: point[0], y: point[1], a: 0.2, b: 0.6}
    gradient = sp.Matrix([psi]).jacobian([x, y]).T
    assert not model.hessian().has(sp.DiracDelta)
    assert (model.gradient() - gradient).subs(values).norm() < 1e-13
    assert (model.hessian() - gradient.jacobian([x, y])).subs(values).norm() < 1e-13


def test_profiles_come_out_tidy():
    assert formulas(sp.log(sp.cosh(x)), [x]).gradient()[0] == sp.tanh(x)
    assert formulas(sp.log(1 + sp.exp(x)), [x]).hessian()[0] == sp.exp(x) / (1 + sp.exp(x)) ** 2


def test_results_print_as_in_the_paper():
    assert str(CURVED.log_density()) == "-g.g/2 + log det G - log(2*pi)"
    assert str(CURVED.score()[0]) == "-g.g_a + tr(G^-1 G_a)"
    assert str(CURVED.metric("g")[0, 1]) == "g_a.g_b + tr(G^-1 G_a G^-1 G_b)"


def test_the_score_survives_a_change_to_symbols_without_assumptions():
    plain = {old: sp.Symbol(old.name) for old in (x, y, a, b)}
    log_p, score = CURVED.log_density().xreplace(plain), CURVED.score().xreplace(plain)
    assert log_p.free_symbols == set(plain.values())
    assert sp.diff(log_p, plain[b]) == score[1]
    assert pickle.loads(pickle.dumps(score)) == score


def test_the_dual_gradient_agrees_with_its_definition():
    p0 = sp.exp(-(x**2) - (y - 1) ** 2) / sp.pi
    G = CURVED.hessian()
    weighted = p0 * G.adjugate() / (G[0, 0] * G[1, 1] - G[0, 1] ** 2)
    expected = p0 * CURVED.gradient() + weighted[:, 0].diff(x) + weighted[:, 1].diff(y)
    gap = CURVED.dual_gradient(p0) - expected
    assert gap.xreplace({x: 0.3, y: 0.6, a: 0.8, b: -1.3}).evalf().norm() < 1e-14


@pytest.mark.parametrize(
    ("term", "flat"),
    [
        (a * x**4 + b * x, True),
        ((x - a) ** 2, True),
        (((a + 1) ** 2 - a**2) * x**4, True),
        (a * b * x, False),
        ((x - a) ** 4, False),
        (sp.Max(0, x - 5 * a - 9) ** 2, False),
        (a**2 * x**4 / 10**30, False),
    ],
)
def test_a_model_is_flat_when_its_gradient_is_affine(term, flat):
    assert formulas(x**2 + term, [x], [a, b]).is_g_flat is flat


def test_a_flat_model_has_no_connection():
    assert set(sp.flatten(normal(2).connection().tolist())) == {0}


def test_many_parameters_give_a_metric_but_no_connection():
    model = normal(8)
    assert model.metric("g").shape == (44, 44)
    with pytest.raises(InputError, match="85,184 entries"):
        model.connection()


@pytest.mark.parametrize("m", [1, 2, 3])
def test_the_fisher_metric_of_a_normal_model_is_the_textbook_one(m):
    model = normal(m)
    values = {
        p: sp.Rational(3 if p in model.hessian().diagonal() else 1, k % 2 + 1) + sp.Rational(k, 20)
        for k, p in enumerate(model.params)
    }
    A, shift = model.hessian(), sp.Matrix(model.params[-m:])
    inverse = A.subs(values).inv()
    steps = [inverse * A.diff(p) * inverse for p in model.params]
    means = [
        d * shift.subs(values) - inverse * shift.diff(p)
        for d, p in zip(steps, model.params, strict=True)
    ]
    spreads = [inverse**-2 * (d * inverse + inverse * d) for d in steps]
    expected = sp.Matrix(
        len(steps),
        len(steps),
        lambda i, j: means[i].dot(inverse**-2 * means[j]) + (spreads[i] * spreads[j]).trace() / 2,
    )
    assert fisher_metric(model).xreplace(values).doit() == expected


def test_a_multiple_of_any_potential_has_a_closed_form():
    model = formulas(s * (x**2 + sp.cosh(x + y) + y**4 + y**2) + b * x, [x, y], [s, b])
    expected = sp.Matrix([[(b**2 + 4) / s**2, -b / s], [-b / s, 1]])
    assert (fisher_metric(model) - expected).expand().is_zero_matrix


@pytest.mark.parametrize(
    "psi",
    [
        s * sp.cosh((x - a) / s),
        s * (((x - a) / s) ** 4 / 4 + ((x - a) / s) ** 2 / 2),
        pytest.param(x**2 / 2 + s * sp.log(1 + sp.exp(x - a)), marks=pytest.mark.slow),
    ],
)
def test_the_fisher_metric_is_the_mean_of_the_g_metric(psi):
    model, values = formulas(psi, [x], [a, s]), {a: sp.Rational(1, 3), s: sp.Rational(3, 2)}
    integrand = (sp.exp(model.log_density()) * model.metric("g")).doit().subs(values)
    grid = np.linspace(-9, 9, 901)
    expected = [np.sum(sp.lambdify(x, entry)(grid)) * 0.02 for entry in integrand]
    found = [float(entry) for entry in fisher_metric(model).subs(values)]
    assert found == pytest.approx(expected, rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("shape", [sp.cosh(y), y**4 / 4 + y**2 / 2])
def test_location_and_scale_come_out_of_the_integrals(shape):
    metric = fisher_metric(formulas(s * shape.subs(y, (x - a) / s), [x], [a, s]))
    assert not (metric * s**2).expand().free_symbols


def test_a_fisher_integral_in_two_variables_evaluates_and_differentiates():
    # Turning the plane by 45 degrees separates the variables and keeps the metric.
    bend = x**2 / 2 + y**2 / 2
    coupled = fisher_metric(formulas(bend + s * (x + y) ** 4 / 4 + b * z**2, [x, y, z], [s, b]))
    turned = fisher_metric(formulas(bend + s * x**4 + b * z**2, [x, y, z], [s, b]))
    assert coupled[:, 1] == sp.Matrix([0, 2 / b**2])
    assert pickle.loads(pickle.dumps(coupled)) == coupled
    for order in (0, 1):
        found, expected = (J[0, 0].diff(s, order).subs(s, sp.S.Half) for J in (coupled, turned))
        assert float(found) == pytest.approx(float(expected), rel=1e-8)
