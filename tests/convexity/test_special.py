import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom.algebra.parser import parse
from symgeom.convexity.interval import enclose, iv
from symgeom.convexity.joint.squares import is_sos_convex
from symgeom.convexity.profiles.tails import enclose_tail
from symgeom.convexity.split import T
from symgeom.convexity.terms.minors import is_definite_around
from symgeom.errors import NotConvexError

a, b, c, x, y, z = sp.symbols("a b c x y z", real=True)
LINE, HALF, UNIT = sp.S.Reals, sp.Interval(0, sp.oo), sp.Interval(0, 1)
QUARTIC = "(x^2 + y^2 + z^2)/2 + (x^4 + y^4 + z^4)/4 + c*(x^2*y^2 + y^2*z^2 + x^2*z^2)"
SPECIAL = [
    sp.loggamma(T),
    sp.gamma(T),
    *(sp.polygamma(n, T) for n in (0, 1, 2)),
    *(f(order, T) for f in (sp.besseli, sp.besselk) for order in (0, 1, sp.Rational(7, 3))),
    sp.LambertW(T),
    sp.erfc(T),
    sp.atan(T),
]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def exact(f, t):
    with mpmath.workdps(60):
        return iv.mpf(str(sp.lambdify(T, f, "mpmath")(mpmath.mpf(t))))


@pytest.mark.parametrize("f", SPECIAL, ids=str)
def test_special_functions_lie_within_their_enclosures_and_series(f):
    for start, stop in (0, 0.5), (1.25, 1.75), (3, sp.oo):
        box = enclose(f, {T: iv.mpf([start, float(stop)])})
        assert exact(f, min(start + 0.2116, stop)) in box
    for t in 4.5, 30.0:
        value = exact(f, t)
        digits = sp.Rational(mpmath.nstr(mpmath.mpf(value.mid), 40))
        assert enclose_tail(f / digits, iv.mpf(t)).a <= 1 + 1e-12
        assert enclose_tail(f / digits, iv.mpf(t)).b >= 1 - 1e-12


@pytest.mark.parametrize(
    ("term", "condition"),
    [
        ("log(besseli(0, x))", a > -2),
        ("-log(normcdf(x))", a > -1),
        ("-log(softplus(x))", a > -4),
        slow("-log(normcdf(x + 1) - normcdf(x - 1))", a > -1),
        slow("loggamma(2 + x^2)", a >= 0),
        slow("log(besseli(1, x)/x)", a > -4),
    ],
)
def test_ranges_of_special_terms(certify, term, condition):
    assert certify(f"x^2/2 + a*({term})").admissible.condition == condition


@pytest.mark.parametrize(
    "term",
    [
        "log(1/softplus(x) + exp(y))",
        "(1 + x^34 + y^34)^(1/34)",
        f"(1 + x^6 + y^6)^{1 / 6}",
        "log(1 + x^4 + y^4)/3",
        "log(besseli(0, sqrt(x^2 + y^2)))",
        "-log(erf(x - y + 1) - erf(x - y))",
        slow("-log(x*normcdf(x) + exp(-x^2/2)/sqrt(2*pi))"),
        slow("-log(normcdf(1 - x^2 - y^2))"),
        slow("-log(pi/2 + atan(x))"),
    ],
)
def test_convex_functions_beside_a_quadratic(certify, term):
    assert certify(f"x^2 + y^2 + {term}").holds([])


@pytest.mark.parametrize(
    "term",
    [
        "-5*log(besseli(0, x))",
        "3*log(1 + x^4 + y^4)",
        slow("loggamma(1/10 + x^2)"),
        slow("3*log(normcdf(x + 1) - normcdf(x - 1))"),
    ],
)
def test_their_twins_are_refuted(certify, term):
    with pytest.raises(NotConvexError, match="eigenvalue"):
        certify(f"x^2 + y^2 + {term}").check([], assume_convex=True)


def test_a_quartic_in_three_variables_is_decided_up_to_its_edge(certify):
    certificate = certify(QUARTIC)
    assert "squares" in certificate.check([1.4])
    assert [certificate.holds([v]) for v in (1.5, 1.5 + 2**-40, -(2**-40))] == [True, False, False]


@settings(max_examples=15)
@given(st.lists(st.integers(-4, 8), min_size=5, max_size=5), st.tuples(*[st.integers(-9, 9)] * 3))
def test_a_sum_of_squares_has_no_negative_eigenvalue(sizes, point):
    terms = x**2 * y**2, y**2 * z**2, x**2 * z**2, x**2 * y * z, x**3 * y
    p = 3 * (x**4 + y**4 + z**4) + sum(k * term for k, term in zip(sizes, terms, strict=True))
    G = sp.hessian(p, [x, y, z]).subs(dict(zip([x, y, z], point, strict=True)))
    assert G.is_positive_semidefinite or not is_sos_convex(sp.Poly(p, x, y, z, domain="QQ"))


@pytest.mark.slow
def test_a_bounded_support_is_subdivided(certify_on):
    certificate = certify_on("(x^2 + y^2)/2 + a*x^2*(1 - x)^2*y^2*(1 - y)^2", UNIT, UNIT)
    assert certificate.admissible.condition.subs(a, 4)
    assert "subdividing" in certificate.check([5])
    assert not certificate.holds([16.1])


@pytest.mark.parametrize(
    ("psi", "support", "is_convex"),
    [
        ("log(1 + exp(x) + exp(y))", None, True),
        ("-x^2/(4*y) - log(-2*y)/2", (LINE, sp.Interval(-sp.oo, 0)), True),
        ("x^2/y", (LINE, HALF), False),
        ("x*log(x) + y*log(y) - (x + y)*log(x + y)", HALF, False),
        slow("loggamma(x + 1) - (x + 1)*log(y)", (sp.Interval(-1, sp.oo), HALF), True),
        slow("loggamma(x) - 2*x*log(y) + log(y)", HALF, False),
        slow("log(beta(x, y))", HALF, True),
    ],
)
def test_strict_convexity_without_growth(certify_on, psi, support, is_convex):
    assert certify_on(psi, support, is_onto=False).holds([]) == is_convex


@pytest.mark.parametrize(
    ("psi", "point", "positive", "is_convex"),
    [
        ("-log(a*c - b^2)", [1, 0, 1], [a, a * c - b**2], True),
        ("-log(a*c - b^2)", [1, 0, 1], [a], False),
        ("a*log(a) + b*log(b) + (1 - a - b)*log(1 - a - b)", [0.2, 0.2], [a, b, 1 - a - b], True),
        ("-log(a^2 + b^2 - 1)", [2, 0], [a**2 + b**2 - 1], False),
        ("a^2 + b^2 + a^2*b^2", [0, 0], [], False),
    ],
)
def test_regions_that_are_not_boxes(psi, point, positive, is_convex):
    assert is_definite_around(parse(psi), [a, b, c][: len(point)], point, positive) == is_convex
