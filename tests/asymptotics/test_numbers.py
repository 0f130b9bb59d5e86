import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import symgeom as sg

# From 40-digit quadrature: g at x = 0.5, 3, 40, 1000, and the steps at u = 0.5, 2, 10, 100.
REFERENCE = {
    "exp(-x^2/2)": {
        "g": [0.5, 3.0, 40.0, 1000.0],
        "du_e": [-0.5, -2.0, -10.0, -100.0],
        "du_m": [-0.4, -0.4, -0.09900990099009901, -0.009999000099990002],
        "du_g": [-0.5, -2.0, -10.0, -100.0],
    },
    "1/cosh(x/2)^2": {
        "g": [0.3119462960492541, 1.6703418561203, 8.592675718473773, 44.6157477319694],
        "du_e": [-0.4958702281224984, -1.766920873599063, -2.99754816880503, -3.0],
        "du_m": [-0.4725883764655759, -1.077352078990384, -1.000636742772453, -1.0],
        "du_g": [-0.5011798819187722, -2.076851189678353, -15.51252671825699, -193.8225819484391],
    },
    "(1 + x^2/5)^-3": {
        "g": [0.4700785875989042, 2.168781875419219, 5.214695306957021, 7.657355093596487],
        "du_e": [
            -0.4885634843127773,
            -1.438271604938272,
            -0.7716049382716049,
            -0.07997333301545774,
        ],
        "du_m": [-0.4440061045557172, -0.7728026533996682, -1.700680272108844, -16.66943501351028],
        "du_g": [-0.5020777009841908, -2.13604417633721, -18.70956226939241, -310.844232385069],
    },
    "exp(-x^4)": {
        "g": [0.7468633342321582, 12.86906361722475, 2262.743646344532, 1414213.562378486],
        "du_e": [-0.6232781299661933, -9.88980031783637, -996.2250397295463, -986325.0397295463],
        "du_m": [
            -0.1037071375581056,
            -0.01563241200596459,
            -0.0002402637771848986,
            -2.498986452779174e-07,
        ],
        "du_g": [-0.4432421087437958, -1.190907923087473, -5.034893325332616, -50.00338212515657],
    },
}
T5 = "(1 + x^2/5)^-3"


@pytest.mark.parametrize("f", REFERENCE)
def test_g_and_the_steps_match_high_precision_values(f):
    loc, known = sg.LocationModel(f, "x"), REFERENCE[f]
    x = np.array([0.5, 3, 40, 1000])
    np.testing.assert_allclose(loc.to_normal([x, -x]), np.outer([1, -1], known["g"]), rtol=1e-12)
    for kind in "emg":
        np.testing.assert_allclose(loc.step(kind, [0.5, 2, 10, 100]), known[f"du_{kind}"], 1e-12)


@pytest.mark.parametrize(
    ("f", "law"),
    [
        ("exp(-x - exp(-x))", stats.gumbel_r()),
        ("1/(1 + (x - 3)^2)", stats.cauchy(3)),
        ("exp(-abs(x)^0.75)", stats.gennorm(0.75)),
        ("exp(-x^2/2)*(1 + erf(x))", stats.skewnorm(np.sqrt(2))),
    ],
)
def test_g_matches_scipy(f, law):
    loc, x = sg.LocationModel(f), np.array([-4, -0.3, 0.1, 2, 5])
    g = np.where(law.cdf(x) < 0.5, special.ndtri(law.cdf(x)), -special.ndtri(law.sf(x)))
    np.testing.assert_allclose(loc.to_normal(x), g, rtol=1e-8)
    np.testing.assert_allclose(loc.to_normal_slope(x), law.pdf(x) / stats.norm.pdf(g), rtol=1e-7)


@pytest.mark.parametrize(
    "f",
    [
        "exp(-x^2/2) + exp(-(x - 100)^2/2)/3",
        "exp(-x^2/2) + 1/(1 + x^2)^2",
        "exp(-abs(x - 1) - abs(x + 2))",
        "exp(-exp(x^2))",
        "1/gamma(1 + x^2)",
    ],
)
def test_the_metrics_agree_at_the_optimum(f):
    loc = sg.LocationModel(f)
    assert loc.metric("e", 0) > 0.1
    assert loc.metric("g", 0) == pytest.approx(loc.metric("e", 0), rel=1e-10)


@pytest.mark.parametrize("gamma", [0.6, 0.75, 1, 3])
def test_the_fisher_information_is_right_at_a_cusp_away_from_zero(gamma):
    known = gamma * special.gamma(2 - 1 / gamma) / special.gamma(1 + 1 / gamma)
    loc = sg.LocationModel(f"exp(-abs(x - 1)^{gamma})")
    assert loc.metric("e", 0) == pytest.approx(known, rel=1e-10)


def test_gumbel_steps_hold_where_g_is_astronomical():
    loc = sg.LocationModel("exp(-x - exp(-x))")
    assert loc.step("e", 100) == pytest.approx(1 - np.exp(100), rel=1e-11)
    assert loc.step("g", 100) == pytest.approx(-2, rel=1e-11)
    with pytest.raises(sg.ConvergenceError, match="double precision"):
        loc.step("m", 1000)


@settings(max_examples=10)
@given(st.integers(-6, 6), st.integers(-1000, 1000), st.floats(-50, 50))
def test_steps_follow_a_change_of_location_and_scale(power, centre, u):
    x, scale = sp.Symbol("x"), sp.Integer(10) ** power
    loc = sg.LocationModel(1 / (1 + ((x - centre) / scale) ** 2), x)
    cauchy = -u * (u**2 + 4) / (3 * u**2 + 4)
    assert loc.step("m", u * float(scale)) / float(scale) == pytest.approx(cauchy, 1e-9, 1e-12)


def test_the_mirrored_model_gives_the_other_side():
    loc = sg.LocationModel("exp(-x - exp(-x))")
    assert loc.mirrored().step("g", 3) == pytest.approx(-loc.step("g", -3), rel=1e-11)


def test_g_scoring_of_t5_turns_divergent_at_a_known_start():
    loc = sg.LocationModel(T5)
    crossing = optimize.brentq(lambda u: loc.step("g", u) / u + 2, 5, 20, xtol=1e-6)
    assert crossing == pytest.approx(11.9629, abs=5e-5)
    assert loc.iterate("g", 11).converged
    assert loc.iterate("g", 13).outcome == "diverged"
    assert loc.iterate("m", 1000).converged
    assert loc.iterate("e", 1000, steps=5).outcome == "unfinished"


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        ("exp(-x^2)*(2 + sin(x))", "oscillates"),
        ("exp(-abs(x)^0.5)", "Fisher information is infinite"),
        ("Piecewise((exp(-x), x > 0), (2*exp(x), True))", "jumps"),
        ("1/(1 + abs(x))", "infinite mass"),
        ("exp(-x)", "infinite mass"),
        ("Piecewise((exp(-x^2), a > 0), (exp(-x^4), True))", "chooses the branch"),
        ("3", "mass is infinite"),
        ("x^2*exp(-x^2)", "not positive"),
        ("Max(0, 1 - x^2)", "not positive"),
        ("exp(-x^2)*(cosh(x) - 2)", "not positive"),
        ("sqrt(x)*exp(-x)", "not a real number"),
    ],
)
def test_a_density_outside_the_method_is_refused_with_the_reason(f, reason):
    with pytest.raises(sg.InputError, match=reason):
        sg.LocationModel(f, "x")


def test_two_cusps_are_refused_rather_than_misjudged():
    with pytest.raises(sg.ConvergenceError, match="cusp"):
        sg.LocationModel("exp(-abs(x)^0.6 - abs(x - 1)^0.6)").step("m", 1)


def test_bad_arguments_are_named():
    loc, symbolic = sg.LocationModel(T5), sg.LocationModel("exp(-C*x^2)")
    for call, words in [
        (lambda: loc.step("x", 1), "kind"),
        (lambda: loc.step("e", np.nan), "NaN"),
        (lambda: loc.step_series("e", 0), "terms"),
        (lambda: symbolic.step("e", 1), "value for C"),
        (lambda: symbolic(D=1), "D is not"),
        (lambda: symbolic(C=-1), "infinite mass"),
    ]:
        with pytest.raises(sg.InputError, match=words):
            call()


def test_models_and_results_pickle():
    loc = sg.LocationModel(T5)
    results = loc.step_series("m"), loc.verdict("m"), loc.iterate("m", 1)
    copy, *copies = pickle.loads(pickle.dumps((loc, *results)))
    assert tuple(copies) == results
    assert copy.step("m", 2) == loc.step("m", 2)
    assert copy.step("m", []).shape == (0,)
