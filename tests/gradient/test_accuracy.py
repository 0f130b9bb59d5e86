"""Numbers that doubles alone would get wrong. The values are from many-digit arithmetic."""

from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

import symgeom as sg

STEEP = "(x^2 + y^2)/2 + c*exp(x + y)"


def test_a_score_where_the_hessian_is_singular_in_doubles():
    dist, exported = sg.GradientModel(STEEP, "x y", "c")(c=1), {}
    exec(sg.export(dist, "numpy"), exported)
    for score in exported["score"]([20, 20]), dist.score([[20, 20]]):
        assert score.item() == pytest.approx(-1.1081244768787e35, rel=1e-12)
    for logpdf in exported["logpdf"], dist.logpdf:
        assert logpdf([20, 20]) == pytest.approx(-((20 + np.exp(40)) ** 2), rel=1e-13)


def test_a_mean_reaches_as_far_as_its_integrand_matters():
    dist = sg.GradientModel("x^2/2 + c*exp(3*x)", "x", "c")(c=1e-9)
    assert dist.metric("e").item() == pytest.approx(2267304796.7, rel=1e-7)


@pytest.mark.parametrize("rate", [4, 9])
def test_a_mean_that_lies_far_in_the_tail(rate):
    model = sg.GradientModel(f"x^2/2 + c*exp({rate}*x)", "x", "c")
    expected = (rate**2 + rate**4) * np.exp(2.0 * rate**2)  # E[g_c² + G_c²] at c = 0
    assert model(c=0).metric("g").item() == pytest.approx(expected, rel=1e-7)


SHARP = "log(cosh(1000*(x - 0.31)))/1000"


def over_the_peak(f):
    """Return the normal mean of a function of sech² t, for t = 1000 (x − 0.31)."""
    return integrate.quad(
        lambda t: f(np.cosh(t) ** -2) * stats.norm.pdf(0.31 + t / 1000) / 1000, -40, 40
    )[0]


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
@pytest.mark.parametrize("kind", ["e", "g"])
def test_a_metric_sees_a_sharp_term_of_weight_zero(kind, backend):
    if backend == "llvm":
        pytest.importorskip("llvmlite")
    model = sg.GradientModel(f"x^2/2 + (c - 1)*{SHARP}", "x", "c", backend=backend)
    expected = 1 + over_the_peak(lambda s: (1000 * s) ** 2 - s)  # of g_c² + G_c²
    for under in None, sg.GradientModel("x^2/2", "x")():
        assert model(c=1).metric(kind, under).item() == pytest.approx(expected, rel=1e-7)


def test_a_connection_that_vanishes_outside_a_narrow_peak():
    dist = sg.GradientModel(f"x^2/2 + c*{SHARP}", "x", "c")(c=0)
    expected = over_the_peak(lambda s: -2 * (1000 * s) ** 3)
    assert dist.connection(dual=True).item() == pytest.approx(expected, rel=1e-7)


def test_a_metric_may_have_a_mean_where_the_score_has_none():
    cauchy = sg.GradientModel("x^2/2", "x", reference=sg.Reference("1/(pi*(1 + y^2))", "y"))()
    dist = sg.GradientModel("x^2/2 + b*x", "x", "b")(b=0)
    assert dist.metric("g", cauchy).item() == pytest.approx(1, rel=1e-7)


@pytest.mark.parametrize(
    ("a", "k", "b"),
    [
        (0.9105967553500944, 6517.468771399365, 0.3933611975871476),
        (1.5556786539001968, 2906.0913727905586, 3.932764794625637),
    ],
)
def test_a_mean_on_which_two_grids_agree_by_chance(a, k, b):
    psi = "a*(x*log(x) - x) + softplus(k*(x - b))/k"
    dist = sg.GradientModel(psi, "x", "a k b", support=sp.Interval(0, sp.oo))(a=a, k=k, b=b)

    def above(x):
        return stats.norm.sf(a * np.log(x) + special.expit(k * (x - b)))

    edges = 0, b - 40 / k, b + 40 / k, np.inf
    expected = sum(integrate.quad(above, *ends, epsrel=1e-11)[0] for ends in pairwise(edges))
    assert dist.mean().item() == pytest.approx(expected, rel=2e-8)


def test_a_variance_counts_a_heavy_tail_that_begins_far_out():
    student = sg.Reference("8/(3*pi*sqrt(5))/(1 + y^2/5)^3", "y")
    dist = sg.GradientModel("x^2/2 + 10^5*log(cosh(x))", "x", reference=student)()

    def term(t):  # E[X²] = ∫ 4x² P(X > x) dt, at x = eᵗ
        return 4 * (x := np.exp(t)) ** 2 * stats.t(5).sf(x + 1e5 * np.tanh(x))

    expected = integrate.quad(term, -30, 30, points=[-11, 0, 11], epsabs=0, epsrel=1e-10)[0]
    assert dist.cov().item() == pytest.approx(expected, rel=1e-7, abs=0)


def test_an_entropy_stops_short_of_where_x_overflows():
    student, line = sg.Reference("35*sqrt(2)/128/(1 + y^2/8)^(9/2)", "y"), sp.Interval(0, sp.oo)
    dist = sg.GradientModel("2*(x*log(x) - x)", "x", reference=student, support=line)()
    assert dist.entropy() == pytest.approx(stats.t(8).entropy() - np.log(2), rel=1e-7)


SKEWED = sg.GradientModel("x^2/2 + (exp(a*x) - 1 - a*x)/a^2", "x", "a")


@pytest.mark.parametrize("a", [1e-2, 1e-5, 1e-12])
def test_a_score_beside_a_removable_point_in_its_parameter(a):
    def logpdf(a, x):
        return -((x + mpmath.expm1(a * x) / a) ** 2) / 2 + mpmath.log(1 + mpmath.exp(a * x))

    with mpmath.workdps(60):
        expected = float(mpmath.diff(lambda a: logpdf(a, -1.25) + logpdf(a, 2), a) / 2)
    assert SKEWED(a=a).score(np.array([-1.25, 2])).item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_a_metric_and_a_standard_error_beside_a_removable_point():
    # At a = 0: x has the variance 1/4, g_a = x²/2, G_a/G = x/2, g_aa = x³/3 and G_aa/G = x²/2.
    assert SKEWED(a=1e-7).metric("g").item() == pytest.approx(7 / 64, rel=1e-7)
    x = stats.norm(0, 0.5).ppf(np.arange(1, 60) / 60)
    information = np.sum(11 * x**4 / 12 - x**2 / 4)
    assert SKEWED.fit(x).stderr["a"] == pytest.approx(information**-0.5, rel=1e-4)


def test_the_slope_of_a_power_in_its_exponent_at_zero():
    line = sp.Interval(0, sp.oo)
    options = {"reference": sg.Reference("exp(-y)", "y", line), "support": line}
    weibull, exported = sg.GradientModel("x^(k + 1)/(k + 1)", "x", "k", **options)(k=1), {}
    exec(sg.export(weibull, "numpy"), exported)
    assert weibull.score(np.array([0.0, 1.0])) == exported["score"]([0.0]) == -np.inf
    with pytest.raises(sg.ConvergenceError, match="no slope"):
        weibull.metric("g", [0.0, 1.0])
    model = sg.GradientModel("x^2/2 + abs(x)^k", "x", "k")
    assert [model(k=k).score([0.0]).item() for k in (2, 2.5)] == [-np.inf, 0]


def test_an_entropy_under_heavy_tails_sees_a_narrow_peak():
    cauchy = sg.Reference("1/(pi*(1 + y^2))", "y")
    dist = sg.GradientModel("x^2/2 + softplus(10000*(x - 0.37))/10^7", "x", reference=cauchy)()

    def term(t):  # p log G dx/dt, at t = 10000 (x − 0.37)
        G = 1 + 10 * special.expit(t) * special.expit(-t)
        return stats.cauchy.pdf(0.37 + t / 1e4 + special.expit(t) / 1e3) * G * np.log(G) / 1e4

    expected = stats.cauchy.entropy() - integrate.quad(term, -40, 40)[0]
    assert dist.entropy() == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("e", [1e-3, 1e-6, 1e-8])
def test_a_metric_on_nearly_collinear_columns(e):
    dist = sg.GradientModel("e*(x^2 + y^2)/2 + c*(x + y)^2/2", "x y", "e c")(e=e, c=1)
    rows = dist.sample(200, rng=0)
    expected = 2 * np.mean(rows.sum(axis=1) ** 2) + (2 / (2 + e)) ** 2
    assert dist.metric("g", rows)[1, 1] == pytest.approx(expected, rel=1e-7)


def test_curvature_where_the_tangents_commute():
    model = sg.GradientModel("(x^2 + y^2)/2 + c*softplus(x + 2*y + b)", "x y", "c b")
    along = sg.GradientModel("x^2/2 + c*softplus(sqrt(5)*x + b)", "x", "c b")
    found, expected = (one(c=2, b=0.3).curvature() for one in (model, along))
    assert abs(expected[0, 1, 1, 0]) > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-7)


def exact_logpdf(model, values, point):
    """Differentiate the formula as typed, and evaluate it with 400 digits."""
    x = model.variables
    psi = model.psi.xreplace({f: sp.Rational(f) for f in model.psi.atoms(sp.Float)})
    g = sp.Matrix([psi]).jacobian(x)
    jet = sp.lambdify([*x, *model.params], [g, g.jacobian(x)], "mpmath")
    with mpmath.workdps(400):
        g, G = jet(*map(mpmath.mpf, [*point, *values]))
        if model.reference is None:
            log_q = sum(-(y**2) / 2 - mpmath.log(2 * mpmath.pi) / 2 for y in g)
        else:
            log_q = sum(-mpmath.log(mpmath.pi * (1 + y**2)) for y in g)
        return float(log_q + mpmath.log(mpmath.det(G)))


def padded(psi, variables, lowering):
    """Add terms, so that the potential is run by one kernel, by two, or by arrays."""
    if lowering == "Unrolled":
        psi += "".join(f" + sqrt({k} + ({variables[0]})^2)/10^30" for k in range(1, 18))
    if lowering == "ArrayLowering":
        psi += "".join(f" + z{k}^2" for k in range(8))
        variables += "".join(f" z{k}" for k in range(8))
    return psi, variables


HARD = {
    "g cancels": ("c*(x - 1700000000.1)^2/2", "x", 0.3, [[1.7e9 + 1], [1.7e9 - 2.5]]),
    "floats multiply": ("0.3*(x - 1700000000.1)^2 + c*x^2", "x", 0, [[1.7e9 + 1]]),
    "a fraction is no double": ("c*(x - 10^10/3)^2", "x", 0.3, [[1e10 / 3 + 1]]),
    "an argument cancels": ("cosh(c*(x - 10^15))", "x", 0.1, [[1e15 + 8]]),
    "slopes cancel": ("exp(x) - c*x + x^2/1000", "x", 1e12, [[np.log(1e12)]]),
    "G is nearly singular": ("c*(x + y)^2 + (x - y)^2", "x y", 1e9, [[0.3, -0.3]]),
    "G is singular in doubles": ("c*(x + y)^2 + (x - y)^2", "x y", 1e25, [[0.3, -0.3]]),
    "G cancels": ("x^2/2 + c*cos(x)", "x", 1 - 1e-13, [[1e-7], [1]]),
    "a profile cancels": ("x^2/2 + log(sinh(c*x)/(c*x))", "x", 2, [[1e-6], [-1e-12], [2]]),
    "the rest cancels": ("x^2 + y^2 + c*(cosh(x*y) - (x*y)^2/2)", "x y", 1e14, [[3e-3, 3e-3]]),
    "a factor overflows": ("x^2/10^6 + c*exp(x)", "x", 1e-310, [[714.0]]),
}


@pytest.mark.parametrize("lowering", ["Fused", "Unrolled", "ArrayLowering"])
@pytest.mark.parametrize(("psi", "variables", "c", "points"), HARD.values(), ids=HARD)
def test_logpdf_keeps_nine_digits(psi, variables, c, points, lowering):
    model = sg.GradientModel(*padded(psi, variables, lowering), "c")
    assert type(model.lowering).__name__ == lowering
    points = np.pad(points, [(0, 0), (0, len(model.variables) - len(points[0]))])
    expected = [exact_logpdf(model, [c], point) for point in points]
    found = model.density_at([c]).logpdf(points, undefined=pytest.fail)
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
def test_under_heavy_tails_g_may_overflow_where_log_p_does_not(backend):
    cauchy = sg.Reference("1/(pi*(1 + y^2))", "y")
    model = sg.GradientModel(STEEP, "x y", "c", backend, cauchy)
    points = [[0.5, 1], [9, 9], [20, 20], [200, 100], [400, 400]]
    expected = [exact_logpdf(model, [1], point) for point in points]
    assert model(c=1).logpdf(points) == pytest.approx(expected, rel=1e-9)


def test_a_removable_point_has_the_value_of_its_neighbours():
    density = sg.GradientModel("x^2/2 + log(sinh(c*x)/(c*x))", "x", "c").density_at([3])
    assert density.logpdf(np.zeros((1, 1)), pytest.fail) == pytest.approx(
        np.log(4) - np.log(2 * np.pi) / 2, rel=1e-12
    )


def test_a_weight_of_one_leaves_no_trace_of_the_other_term():
    dist = sg.GradientModel("(x - 35)^2/2 + log(1 - c + c*exp(-x))", "x", "c")(c=1)
    assert dist.logpdf(37) == pytest.approx(-1.41893853320467, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_potentials_at_all_scales(seed):
    rng = np.random.default_rng(seed)
    shapes = ["exp({})", "log(cosh({}))", "({})^4", "sqrt(1 + ({})^2)", "log(1 + exp({}))"]
    centre = rng.integers(-(10 ** rng.integers(1, 10)), 10, 2)
    u, v = f"(x - {centre[0]}/3)", f"(y - {centre[1]}/7)"
    psi = f"({u}^2 + {v}^2)/2"
    for shape in rng.choice(shapes, 2):
        form = f"{u} + {rng.integers(-3, 4)}*{v}"
        psi += f" + 10^{rng.integers(-3, 12)}*{shape.format(form)}"
    model = sg.GradientModel(psi, "x y")
    density = model.density_at([])
    points = density.from_normal(rng.normal(size=(6, 2)) * 10.0 ** np.arange(6)[:, np.newaxis])
    expected = [exact_logpdf(model, [], point) for point in points]
    assert density.logpdf(points, pytest.fail) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("backend", ["numpy", "llvm"])
def test_an_overflowed_ridge_leaves_the_other_entries_of_g_and_nan_stays_nan(backend):
    pytest.importorskip(backend)
    model = sg.GradientModel("y^2/2 + cosh(x)", "x y", backend=backend)
    jet, profiles = model.evaluator.at([]).jet_and_profiles(np.array([[-1e3, np.nan], [2, 2]]))
    assert jet[:, 0].tolist() == [-1e300, 2, 1e300, 0, 1]
    assert np.isnan(profiles[..., 1]).all()
