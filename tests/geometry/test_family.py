import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from symgeom import Family, InputError, parse
from symgeom.geometry import connections

LINE, HALF, UNIT = sp.Reals, sp.Interval(0, sp.oo), sp.Interval(0, 1)
x = sp.Symbol("x", real=True)
STUDENT = "gamma((v+1)/2)/(gamma(v/2)*sqrt(v*pi)*s)*(1 + ((x-m)/s)^2/v)^(-(v+1)/2)"
NORMAL = "exp(-(x-m)^2/(2*s^2))/(s*sqrt(2*pi))"

# name: density, parameters, support, and a point at which to compare
FAMILIES = {
    "normal": (NORMAL, "m s", LINE, (0.3, 1.4)),
    "gamma": ("b^a*x^(a-1)*exp(-b*x)/gamma(a)", "a b", HALF, (2.5, 1.3)),
    "beta": ("x^(a-1)*(1-x)^(b-1)/beta(a, b)", "a b", UNIT, (2.5, 3.2)),
    "Poisson": ("r^x*exp(-r)/factorial(x)", "r", sp.Naturals0, (2.5,)),
    "categorical": (
        "Piecewise((p, x==0), (q, x==1), (1-p-q, True))",
        "p q",
        sp.FiniteSet(0, 1, 2),
        (0.2, 0.5),
    ),
    "Weibull": ("k/s*(x/s)^(k-1)*exp(-(x/s)^k)", "k s", HALF, (2.5, 1.3)),
    "inverse Gaussian": ("sqrt(s/(2*pi*x^3))*exp(-s*(x-m)^2/(2*m^2*x))", "m s", HALF, (1.2, 3)),
    "Cauchy": ("s/(pi*(s^2 + (x-m)^2))", "m s", LINE, (0.3, 1.4)),
    "Student t": (STUDENT.replace("v", "5"), "m s", LINE, (0.3, 1.4)),
    "logistic": ("exp(-(x-m)/s)/(s*(1 + exp(-(x-m)/s))^2)", "m s", LINE, (0.3, 1.4)),
    "von Mises": (
        "exp(k*cos(x-m))/(2*pi*besseli(0, k))",
        "m k",
        sp.Interval(-sp.pi, sp.pi),
        (0.3, 1.4),
    ),
    "Student t with its degrees": (STUDENT, "m s v", LINE, (0.3, 1.4, 4.5)),
    "Laplace": ("exp(-abs(x-m)/s)/(2*s)", "m s", LINE, (0, 1.4)),
    "lognormal": ("normpdf((log(x) - m)/s)/(s*x)", "m s", HALF, (0.3, 0.6)),
    "logit-normal": ("normpdf((logit(x) - m)/s)/(s*x*(1-x))", "m s", UNIT, (0.3, 0.6)),
    "Gumbel": ("exp(-(x-m)/s - exp(-(x-m)/s))/s", "m s", LINE, (0.3, 1.4)),
    "inverse gamma": ("b^a*x^(-a-1)*exp(-b/x)/gamma(a)", "a b", HALF, (2.5, 1.3)),
    "Lomax": ("a/s*(1 + x/s)^(-a-1)", "a s", HALF, (2.5, 1.3)),
    "natural normal": ("exp(a*x + b*x^2 + a^2/(4*b))*sqrt(-b/pi)", "a b", LINE, (0.5, -0.7)),
    "binomial": ("binomial(30, x)*p^x*(1-p)^(30-x)", "p", sp.Range(31), (0.3,)),
    "geometric": ("p*(1-p)^(x-1)", "p", sp.Naturals, (0.6,)),
    "negative binomial": ("binomial(x+2, x)*p^3*(1-p)^x", "p", sp.Naturals0, (0.6,)),
}
MIXTURE = ("w*normpdf(x) + (1-w)*normpdf(x-m)", "w m", LINE, (0.3, 2))


@cache
def family(name):
    density, params, support, _ = FAMILIES.get(name, MIXTURE)
    return Family(density, "x", params, support)


def numbers(result, family, point):
    return np.array(result.subs(dict(zip(family.params, point, strict=True))).tolist(), dtype=float)


def score_moments(family, point, subscripts):
    """Integrate products of the scores with scipy, from sympy's plain derivatives."""
    p = family.density
    terms = sp.lambdify([x, *family.params], [p, *(p.diff(t) for t in family.params)], "mpmath")

    def integrand(t):
        value, *slopes = terms(t, *point) if abs(t) < 1e12 else terms(1e12, *point)
        score = np.array([float(slope / value) for slope in slopes])
        return float(value) * np.einsum(subscripts, *[score] * (subscripts.count(",") + 1))

    (support,) = family.support
    if not isinstance(support, sp.Interval):
        return sum(integrand(k) for k in range(70) if k in support)
    lo = -30 if family.density.has(sp.exp) and support == LINE else float(support.inf)
    return integrate.quad_vec(integrand, lo, float(support.sup), epsrel=1e-9, points=[0])[0]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_metric_is_in_closed_form_and_agrees_with_quadrature(name):
    f, point = family(name), FAMILIES[name][3]
    assert not f.metric().has(sp.Integral, sp.Sum)
    assert not f.scalar_curvature().has(sp.Integral, sp.Sum)
    expected = score_moments(f, point, "a,b")
    assert numbers(f.metric(), f, point) == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("name", ["Weibull", "von Mises", "logit-normal"])
def test_the_skewness_tensor_agrees_with_quadrature(name):
    f, point = family(name), FAMILIES[name][3]
    expected = score_moments(f, point, "a,b,c")
    assert numbers(f.skewness(), f, point) == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "curvature"),
    [
        ("normal", -1),
        ("natural normal", -1),
        ("inverse Gaussian", -1),
        ("Cauchy", -4),
        ("categorical", sp.S.Half),
        ("Weibull", -12 / sp.pi**2),
        ("logistic", -18 / (3 + sp.pi**2)),
    ],
)
def test_constant_curvatures_have_their_known_values(name, curvature):
    assert family(name).scalar_curvature() == curvature


@pytest.mark.parametrize("name", ["gamma", "beta", "von Mises"])
def test_curvature_agrees_with_the_formula_for_a_surface(name):
    f, point = family(name), FAMILIES[name][3]
    (u, v), (E, F, _, G) = f.params, f.metric()
    corner = F.diff(u, v) - E.diff(v, 2) / 2 - G.diff(u, 2) / 2
    first = [
        [corner, E.diff(u) / 2, F.diff(u) - E.diff(v) / 2],
        [F.diff(v) - G.diff(u) / 2, E, F],
        [G.diff(v) / 2, F, G],
    ]
    second = [[0, E.diff(v) / 2, G.diff(u) / 2], [E.diff(v) / 2, E, F], [G.diff(u) / 2, F, G]]
    A, B, g = (np.linalg.det(numbers(sp.Matrix(m), f, point)) for m in (first, second, f.metric()))
    brioschi = (A - B) / g**2
    assert float(f.scalar_curvature().subs({u: point[0], v: point[1]})) == pytest.approx(
        2 * brioschi
    )
    assert numbers(f.riemann(), f, point)[0, 1, 1, 0] == pytest.approx(brioschi * g)
    assert numbers(f.ricci(), f, point) == pytest.approx(brioschi * numbers(f.metric(), f, point))


def test_a_curvature_that_is_slow_to_cancel_is_given_uncancelled(monkeypatch):
    monkeypatch.setattr(connections, "attempt", lambda *_: None)
    f = Family(FAMILIES["Weibull"][0], "x", "k s", HALF)
    value = f.scalar_curvature().subs(dict(zip(f.params, (2, 3), strict=True)))
    assert float(value) == pytest.approx(-12 / np.pi**2)


@pytest.mark.slow
def test_the_bivariate_normal():
    density = "exp(-((x-a)^2/s^2 - 2*r*(x-a)*(y-b)/(s*t) + (y-b)^2/t^2)/(2*(1-r^2)))"
    f = Family(density + "/(2*pi*s*t*sqrt(1-r^2))", "x y", "a b s t r", [LINE, LINE], "r^2 < 1")
    assert f.scalar_curvature() == -sp.Rational(9, 2)

    def distribution(a, b, s, t, r):
        return stats.multivariate_normal([a, b], [[s * s, r * s * t], [r * s * t, t * t]])

    point = np.array([0.2, -0.1, 1.1, 0.8, 0.6])
    grid = np.mgrid[-10:10:101j, -10:10:101j].reshape(2, -1).T
    sides = [[distribution(*point + s * h).logpdf(grid) for h in 1e-5 * np.eye(5)] for s in (1, -1)]
    scores = np.subtract(*sides) / 2e-5
    expected = scores * distribution(*point).pdf(grid) @ scores.T * 0.2**2
    assert numbers(f.metric(), f, point) == pytest.approx(expected, abs=1e-7)


def test_alpha_connections_of_an_exponential_family():
    f = family("natural normal")
    alpha = sp.Symbol("alpha", real=True)
    assert set(sp.flatten(f.connection(1))) == set(sp.flatten(f.riemann(-1))) == {0}
    assert sp.expand(f.scalar_curvature(alpha)) == alpha**2 - 1


def test_dual_connections_add_up_to_the_derivative_of_the_metric():
    f = family("Weibull")
    plus, minus = f.connection(0.7), f.connection(-0.7)
    for a, b, c in np.ndindex(2, 2, 2):
        assert sp.cancel(plus[a, b, c] + minus[a, c, b] - f.metric()[b, c].diff(f.params[a])) == 0


def test_a_support_may_depend_on_earlier_variables():
    density = "gamma(a+b+c)/(gamma(a)*gamma(b)*gamma(c))*x^(a-1)*y^(b-1)*(1-x-y)^(c-1)"
    f = Family(density, "x y", "a b c", [UNIT, sp.Interval(0, 1 - x)])
    partition = sum(map(sp.loggamma, f.params)) - sp.loggamma(sum(f.params))
    assert f.metric() == sp.hessian(partition, f.params)


def test_other_symbols_are_constants():
    f = Family(STUDENT, "x", "m s", LINE)
    (v,) = f.constants
    assert sp.cancel(f.scalar_curvature() + (v + 3) / v) == 0
    with pytest.raises(InputError, match="value for v"):
        f.distance((0, 1), (1, 1))


@pytest.mark.parametrize("assumption", [{}, {"real": True}, {"positive": True}])
def test_results_are_in_the_users_symbols_whatever_they_assume(assumption):
    t, s = sp.symbols("t s", **assumption)
    m = sp.Symbol("lambda")
    f = Family(sp.exp(-0.5 * (t - m) ** 2 / s**2) / sp.sqrt(2 * sp.pi * s**2), [t], [m, s], [LINE])
    assert f.metric() == sp.diag(1 / s**2, 2 / s**2)
    assert f.expectation(t**2) == m**2 + s**2


def test_a_mixture_falls_back_to_integrals_that_evaluate():
    f, point = family("mixture"), MIXTURE[3]
    assert f.metric().has(sp.Integral)
    assert numbers(f.metric(), f, point) == pytest.approx(score_moments(f, point, "a,b"), rel=1e-8)
    w, m = f.params
    assert f.expectation("x") == -m * (w - 1)


def test_a_mixture_may_have_parts_far_apart():
    f = Family("w*normpdf(x) + (1-w)*normpdf(x - 300)", "x", "w", LINE)
    assert numbers(f.metric(), f, [0.25]).item() == pytest.approx(16 / 3)


def test_the_wrapped_cauchy_has_the_curvature_of_the_cauchy():
    density = "(1-r^2)/(2*pi*(1 + r^2 - 2*r*cos(x-m)))"
    f = Family(density, "x", "m r", sp.Interval(-sp.pi, sp.pi))
    curvature = f.scalar_curvature()
    assert curvature.has(sp.Integral)
    assert float(curvature.subs(dict(zip(f.params, (1, 0.5), strict=True)))) == pytest.approx(-4)


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_curvature_from_integrals_agrees_with_the_closed_form(alpha):
    density = "a*b*x^(a-1)*(1-x^a)^(b-1)"
    closed, integrals = (Family(density, "x", "a b", UNIT, domain) for domain in ("b > 4", True))
    assert integrals.metric().has(sp.Integral)
    assert not closed.metric().has(sp.Integral)
    values = dict(zip(closed.params, (2, 5), strict=True))
    expected, found = (f.scalar_curvature(alpha).subs(values) for f in (closed, integrals))
    assert float(found) == pytest.approx(float(expected), rel=1e-8)


def test_a_connection_from_integrals_is_refused_where_the_score_jumps():
    halves = "Piecewise((exp(3*(x-m)), x < m), (exp(m-x), True))*3/4"
    f = Family(f"{halves}/2 + normpdf(x)/2", "x", "m", LINE)
    with pytest.raises(InputError, match="score has a jump"):
        f.connection()


def test_a_connection_from_integrals_allows_a_kink_in_the_score():
    f = Family(
        "Piecewise((normpdf(x-m), x < m), (normpdf((x-m)/3), True))/4 + normpdf(x)/2",
        "x",
        "m",
        LINE,
    )
    below, above = (numbers(f.metric(), f, [1 + h]).item() for h in (-1e-4, 1e-4))
    assert numbers(f.connection(), f, [1]).item() == pytest.approx((above - below) / 4e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("2*b*exp(-b*x)", "x", "b", HALF), "mass 2 "),
        (("exp(-(x-m)^2/2)", "x", "m", LINE), r"mass sqrt\(2\)\*sqrt\(pi\)"),
        (("normpdf(x-m)*tanh(x-m)^2", "x", "m", LINE), "mass 0.39429"),
        (("b*exp(-b*x)", "x", "b", LINE), "mass"),
        (("normpdf(x - m)*(1 + Max(m, 0)*tanh(x)^2)", "x", "m", LINE), "It is 1 at m = -"),
        (("b*exp(-c*x)", "x", "b", HALF), "Neither variable nor parameter: c"),
        (("1/b", "x", "b", sp.Interval(0, sp.Symbol("b"))), "moves with the parameter b"),
        (("Piecewise((exp(m-x), x > m), (0, True))", "x", "m", LINE), "support moves"),
        (("(x-m)*exp(m-x)", "x", "m", sp.Interval(sp.Symbol("m"), sp.oo)), "faster than linearly"),
        (("Max(0, 1 - abs(x-m))", "x", "m", LINE), "support moves"),
        (("Piecewise((1/(2*c), x < c), (1/(2-2*c), True))", "x", "c", UNIT), "jump"),
        (("1/2 + (3 + b^2)*x", "x", "b", sp.Interval(-1, 1)), "negative"),
        (("normpdf(x)", "x", "m", LINE), "does not depend on m"),
        ((NORMAL, "x", "m m", LINE), "twice"),
        ((NORMAL, "x", "m s", LINE, "x > 0"), "mentions x"),
        ((NORMAL, "x", "m s", LINE, "s > 1 & s < 0"), "no parameter values"),
    ],
)
def test_what_is_no_regular_family_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Family(*arguments)


@pytest.mark.parametrize(
    ("density", "params", "support", "domain"),
    [
        ("b*h*exp(h + b*x - h*exp(b*x))", "h b", HALF, "b > 0 & h > 0"),
        ("2/s*normpdf(x/s)*normcdf(a*x/s)", "s a", LINE, "s > 0"),
        ("t*(1-t)/s*exp(-x/s*(t - Heaviside(-x)))", "s t", LINE, "s > 0 & t > 0 & t < 1"),
        ("normcdf(t)^x*(1 - normcdf(t))^(1-x)", "t", sp.Range(2), "True"),
        ("binomial(2, x)*beta(x+a, 2-x+b)/beta(a, b)", "a b", sp.Range(3), "a > 0 & b > 0"),
        ("gamma(x+r)/(gamma(r)*x!)*(r/(r+m))^r*(m/(r+m))^x", "m r", sp.Naturals0, "m > 0 & r > 0"),
    ],
    ids=["Gompertz", "skew normal", "skew Laplace", "probit", "beta-binomial", "negative binomial"],
)
def test_the_domain_is_the_textbook_one(density, params, support, domain):
    assert Family(density, "x", params, support).domain == parse(domain)


def test_a_normalising_constant_may_be_a_float():
    f = Family(sp.N(family("Student t").density), "x", "m s", LINE)
    assert f.scalar_curvature() == sp.Rational(-8, 5)


def test_a_density_may_have_a_kink_that_moves():
    halves = "Piecewise((exp(a*(x-m)), x < m), (exp(-b*(x-m)), True))*a*b/(a+b)"
    f = Family(halves, "x", "m a b", LINE)
    assert f.metric()[0, 0] == f.params[1] * f.params[2]


@pytest.mark.slow
def test_scalar_curvature_does_not_depend_on_the_parameters():
    density = "exp(a*cos(x) + b*sin(x))/(2*pi*besseli(0, sqrt(a^2 + b^2)))"
    natural, polar = Family(density, "x", "a b", sp.Interval(0, 2 * sp.pi)), family("von Mises")
    (a, b), (_, k) = natural.params, polar.params
    expected = float(polar.scalar_curvature().subs(k, 5))
    assert float(natural.scalar_curvature().subs({a: 3, b: 4})) == pytest.approx(expected)


def test_redundant_parameters_have_no_curvature():
    with pytest.raises(InputError, match="singular"):
        Family("normpdf(x - a - b)", "x", "a b", LINE).scalar_curvature()


def test_a_family_is_immutable_and_pickles():
    f = family("gamma")
    copy = pickle.loads(pickle.dumps(f))
    assert (copy, copy.metric()) == (f, f.metric())
    with pytest.raises(AttributeError):
        f.params = ()


def test_an_odd_name_does_not_become_markup():
    b = sp.Symbol(r"$\href{a}", positive=True)
    latex = Family(b * sp.exp(-b * x), x, b, HALF)._repr_latex_()
    assert r"\href" not in latex
    assert latex.replace(r"\$", "").count("$") == 2
