from functools import cache, partial

import pytest
import sympy as sp

import symgeom as sg

x = sp.Symbol("x", real=True)
u, A, C, alpha, gamma = sp.symbols("u A C alpha gamma", positive=True)
M2 = sp.gamma(sp.Rational(3, 4)) / sp.gamma(sp.Rational(1, 4))
NORMAL, QUARTIC, LOGISTIC, T5 = "exp(-x^2/2)", "exp(-x^4)", "1/cosh(x/2)^2", "(1 + x^2/5)^-3"
DIVERGES, LINEAR, SLOWER = "diverges", "converges linearly", "converges more slowly"
SHORT, LONG = A * sp.exp(-C * abs(x) ** gamma), A * (1 + x**2) ** (-alpha / 2)
model = cache(sg.LocationModel)
slow = partial(pytest.param, marks=pytest.mark.slow)


def assert_error_has_the_order_of_the_remainder(series, numeric, points):
    """The error over the remainder must not grow, as it would after a wrong or missing term."""
    series, ratios = series.evalf(15), []
    for point in points:
        value = numeric(point)
        error = abs(value - float(series.expr.subs(u, point)))
        ratios.append(max(error - 1e-12 * abs(value), 0) / (series.remainder.subs(u, point) or 1))
    assert ratios[1] <= 1.35 * ratios[0]
    assert error < 0.5 * abs(series.terms[-1].subs(u, points[1])) + 1e-12 * abs(value)


@pytest.mark.parametrize(
    ("f", "kind", "known", "points"),
    [
        (NORMAL, "e", -u, (10, 100)),
        (NORMAL, "m", -1 / u + 1 / u**3, (10, 100)),
        (NORMAL, "g", -u, (10, 100)),
        (QUARTIC, "e", -(u**3) / (3 * M2) - u, (10, 100)),
        (QUARTIC, "m", -1 / (4 * u**3) + 3 * M2 / u**5, (10, 100)),
        (QUARTIC, "g", -u / 2 - M2 / u, (10, 100)),
        (LOGISTIC, "e", -3 + 6 * (u - 1) * sp.exp(-u), (6, 10)),
        (LOGISTIC, "m", -1 - 2 * (u - 3) * sp.exp(-u), (10, 14)),
        (LOGISTIC, "g", -2 * u + sp.log(4 * sp.pi * u) - 1, (100, 10**4)),
        (T5, "e", -8 / u + 80 / (3 * u**3), (30, 100)),
        (T5, "m", -u / 6 - 5 / (18 * u), (100, 400)),
        (T5, "g", -6 * u + 21 * u / sp.log(u), (10**4, 10**8)),
    ],
)
def test_the_four_classical_densities(f, kind, known, points):
    series = model(f).step_series(kind, terms=3 if f == LOGISTIC else 2)
    assert sp.expand(series.expr - known) == 0
    assert (series.remainder == 0) == ((f, kind) in {(NORMAL, "e"), (NORMAL, "g"), (QUARTIC, "e")})
    assert_error_has_the_order_of_the_remainder(series, lambda v: model(f).step(kind, v), points)


@pytest.mark.parametrize("kind", "emg")
@pytest.mark.parametrize(
    ("f", "points", "points_for_g"),
    [
        ("exp(-abs(x)^1.5)", (50, 200), (50, 200)),
        slow("exp(-abs(x)^3)", (6, 12), (12, 100)),
        slow("exp(-x^2/2) + exp(-(x - 3)^2/2)/2", (20, 80), (20, 80)),
        slow("9*exp(-x^2/2) + exp(-x^2/18)/3", (20, 80), (40, 160)),
        ("exp(-x - exp(-x))", (4, 8), (8, 16)),
        slow("exp(x - exp(x))", (4, 8), (50, 500)),
        ("(2 + x^2)^(-3/2)", (10**3, 10**5), (10**4, 10**8)),
        slow("(3 + x^2)^-2", (50, 200), (10**4, 10**8)),
        ("1/(1 + x^2)", (50, 200), (10**6, 10**12)),
        slow("exp(-x^2/2)*(1 + erf(2*x))", (20, 80), (20, 80)),
        slow("Piecewise((exp(-x^2/2), abs(x) < 1), (exp(1/2 - abs(x)), True))", (5, 9), (50, 500)),
        slow("Piecewise((exp(x), x < 0), ((1 + x)^-3, True))", (10**3, 10**4), (10**3, 10**5)),
    ],
)
def test_other_densities_against_quadrature(f, points, points_for_g, kind):
    assert_error_has_the_order_of_the_remainder(
        model(f).step_series(kind),
        lambda v: model(f).step(kind, v),
        points_for_g if kind == "g" else points,
    )


def test_cauchy_includes_the_mass_near_u_to_every_order():
    exact = -u * (u**2 + 4) / (3 * u**2 + 4)
    series = model("1/(1 + x^2)").step_series("m", terms=4)
    assert series.terms[0] == -u / 3
    assert series.expr == sp.series(exact, u, sp.oo, 6).removeO()


@pytest.mark.slow
def test_a_divergent_moment_with_no_closed_form_stays_an_integral():
    loc = model("exp(-x^2/2) + exp(-abs(x))")
    series = loc.score_series()
    assert series.terms[1].has(sp.Integral)
    assert float(series.terms[1].subs(u, 12)) == pytest.approx(loc.score(12) + 1, rel=1e-8)


def test_a_series_that_ends_is_not_called_exact():
    series = model("exp(-abs(x)^3)").step_series("e", terms=3)
    assert len(series.terms) == 2
    assert series.remainder != 0
    assert "smaller than every power" in series.note


def test_a_leading_term_that_cannot_be_derived_is_declined():
    with pytest.raises(sg.InputError, match="leading term cannot be derived"):
        model(1 / (C + x**2), x).step_series("g")


def test_theorem_5():
    loc = model(SHORT, x)
    fisher = C ** (2 / gamma) * gamma**2 * sp.gamma(2 - 1 / gamma) / sp.gamma(1 / gamma)
    slope = C * gamma * u ** (gamma - 1)
    for series, known in [
        (loc.step_series("e", 1), -slope / fisher),
        (loc.step_series("m", 1), -1 / slope),
        (loc.step_series("g", 1), -2 * u / gamma),
        (loc.score_series(1), -slope),
        (loc.metric_series("e", 1), fisher),
        (loc.metric_series("m", 1), slope**2),
        (loc.metric_series("g", 1), C * gamma**2 * u ** (gamma - 2) / 2),
        (loc.to_normal_series(1, side=-1), -sp.sqrt(2 * C) * u ** (gamma / 2)),
    ]:
        assert sp.simplify(series.expr / known) == 1
        assert series.conditions == (gamma > sp.S.Half)


def test_the_table_of_theorem_5():
    loc = model(SHORT, x)
    assert loc.verdict("e").cases == {
        DIVERGES: gamma > 2,
        LINEAR: sp.Eq(gamma, 2),
        SLOWER: gamma < 2,
    }
    assert loc.verdict("m").cases == {SLOWER: True}
    assert loc.verdict("g").cases == {
        DIVERGES: gamma < 1,
        LINEAR: gamma > 1,
        SLOWER: sp.Eq(gamma, 1),
    }


@pytest.mark.parametrize("value", [sp.Rational(3, 4), 1, 4])
def test_a_symbolic_series_holds_on_both_sides_of_every_crossing(value):
    series, loc = model(SHORT, x).step_series("g"), model(SHORT, x)(A=1, C=2, gamma=value)
    ratios = []
    for point in (30, 300):
        at = {C: 2, gamma: value, u: point}
        ratios.append(
            abs((loc.step("g", point) - series.expr.subs(at)) / series.remainder.subs(at))
        )
    assert max(ratios) < 5


def test_theorem_6_is_free_of_the_amplitude():
    loc = model(LONG, x)
    fisher = alpha * (alpha - 1) / (alpha + 2)
    for kind, known, verdict in [
        ("e", -alpha / (fisher * u), SLOWER),
        ("m", -u / alpha, LINEAR),
        ("g", -alpha * u, DIVERGES),
    ]:
        series = loc.step_series(kind, terms=1)
        assert sp.cancel(series.expr / known) == 1
        assert series.conditions == (alpha > (1 if kind == "e" else 2))
        assert loc.verdict(kind).verdict == verdict
    assert sp.simplify(loc.to_normal_series(1).expr ** 2 - 2 * (alpha - 1) * sp.log(u)) == 0


@pytest.mark.parametrize(
    ("f", "verdicts"),
    [
        (NORMAL, (LINEAR, SLOWER, LINEAR)),
        (QUARTIC, (DIVERGES, SLOWER, LINEAR)),
        (LOGISTIC, (SLOWER, SLOWER, SLOWER)),
        (T5, (SLOWER, LINEAR, DIVERGES)),
    ],
)
def test_verdicts_agree_with_one_far_step(f, verdicts):
    for kind, verdict in zip("emg", verdicts, strict=True):
        factor = abs(1 + model(f).step(kind, 1e4) / 1e4)
        assert verdict == (DIVERGES if factor > 1 else SLOWER if factor > 0.99 else LINEAR)
        assert model(f).verdict(kind).verdict == verdict


def test_an_overshoot_into_another_tail_is_flagged():
    assert "overshoot" in model("exp(-x - exp(-x))").verdict("e").note
    assert not model("exp(-(x - 2)^4)").verdict("e").note


def test_constants_with_no_declared_sign_get_their_conditions():
    c = sp.Symbol("c")
    series = model(sp.exp(-c * x**2), x).step_series("m", 1)
    assert (series.expr, series.conditions) == (-1 / (2 * c * u), c > 0)


@pytest.mark.slow
def test_rates_that_may_coincide_need_no_condition_for_the_leading_term():
    loc = model(sp.exp(-alpha * x) / (1 + sp.exp(-x)) ** (alpha + 1), x)
    series = loc.step_series("m", 1)
    assert (series.expr, series.conditions) == (-1, True)
    for value in (sp.S.Half, 1, 2):
        error = loc(alpha=value).step("m", 12) + 1
        assert abs(error) < 20 * series.remainder.subs({alpha: value, u: 12})


def test_a_constant_may_be_named_u_and_no_name_becomes_markup():
    odd = sp.Symbol(r"\href{a}", positive=True)
    loc = model(sp.exp(-u * odd * x**2), x)
    assert loc.step_series("m", 1).expr == -1 / (2 * u * odd * loc.u)
    for shown in (loc, loc.step_series("m", 1), loc.verdict("m")):
        assert r"\href" not in shown._repr_latex_()
