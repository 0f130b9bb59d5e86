import pytest
import sympy as sp

from symgeom.errors import InputError, NotConvexError, UncertifiedError

a, b, c, k, s, t, w = sp.symbols("a b c k s t w", real=True)
LINE, HALF, UNIT = sp.S.Reals, sp.Interval(0, sp.oo), sp.Interval(0, 1)


@pytest.mark.parametrize(
    ("psi", "support", "image", "condition", "is_exact"),
    [
        ("a*(x*log(x) - x) - b*x", HALF, None, a > 0, True),
        ("(2*x^(3/2)/3 - 2*sqrt(x))/a", HALF, None, a > 0, True),
        ("x^2/2 - a*log(x)", HALF, None, a > 0, True),
        ("x^2/2 - a*log(2 - x)", sp.Interval(-sp.oo, 2), None, a > 0, True),
        ("a*(x*log(x) + (1 - x)*log(1 - x)) + b*x", UNIT, None, a > 0, True),
        ("(x^2 + y^2)/2 - t*cos(pi*x)*cos(pi*y)/pi^2", UNIT, UNIT, abs(t) < 1, True),
        ("a*x^2/2", HALF, HALF, a > 0, True),
        ("s*(x/s)^(k + 1)/(k + 1)", HALF, HALF, (k > 0) & (s > 0), False),
        ("x*log(x/s)", HALF, None, s > 0, False),
        ("x^2 + y^2 + c*x*y - log(x*y)", HALF, None, abs(c) < 2, False),
        ("x^2 + y^2 - log(x*y/s)", HALF, None, s > 0, False),
        ("x*log(x) + y^2/2 + c*softplus(x + y)", (HALF, LINE), None, c > 0, False),
        ("softplus(a*x + b)/a", None, UNIT, a > 0, False),
        ("w*softplus(x) + (1 - w)*softplus(x - 3)", None, UNIT, (w > 0) & (w < 1), False),
        ("y^2/2 + softplus(x + y)", None, (UNIT, LINE), sp.true, True),
        ("x*log(x) + (1e-9 - x)*log(1e-9 - x)", sp.Interval(0, 1e-9), None, sp.true, True),
        ("exp(x)", None, HALF, sp.true, True),
        ("0.3*softplus(x) + 0.7*softplus(x - 3)", None, UNIT, sp.true, True),
    ],
)
def test_ranges_on_a_support(certify_on, psi, support, image, condition, is_exact):
    found = certify_on(psi, support, image).admissible
    assert (found.condition, found.is_exact) == (condition, is_exact)


@pytest.mark.parametrize(
    ("psi", "support", "image", "message"),
    [
        ("x^2/2", HALF, None, "g tends to 0 as x -> 0, but the lower end .* is -oo"),
        ("x*log(x)", UNIT, None, "g tends to 1 as x -> 1, but the upper end .* is oo"),
        ("x^2/2", None, UNIT, "g tends to -oo as x -> -oo"),
        ("x^2/2 + x/10^30", UNIT, UNIT, "g tends to 1e-30 as x -> 0"),
        ("2*softplus(x)", None, UNIT, "g tends to 2 as x -> oo"),
        ("(x^2 + y^2)/2 + x*y/2", UNIT, UNIT, "dpsi/dx tends to 0.25 as x -> 0 at y = 0.5"),
        ("log(1 + exp(x) + exp(y))", None, UNIT, r"too slowly in the direction \(x, y\) = \(1, 1"),
        ("(x - 1/10)*log(x - 1/10)", sp.Interval(0.1, sp.oo), None, r"x -> 0\.1, but .* same way"),
        ("-log(x)", HALF, None, "at most linearly"),
        ("x*log(x) + y^2/2 + x*y/10", (HALF, LINE), None, "eigenvalue"),
    ],
)
def test_the_end_that_fails_is_named(certify_on, psi, support, image, message):
    with pytest.raises(NotConvexError, match=message):
        certify_on(psi, support, image).check([], assume_convex=True)


def test_a_concave_link_is_judged_by_the_determinant(certify_on):
    """det G has the sign of (1 + x + y)² − c (x + y), which is positive just for c < 4."""
    certificate = certify_on("x*log(x) + y*log(y) + c*log(1 + x + y)", HALF)
    assert [certificate.holds([c]) for c in (3.9, 4.1)] == [True, False]
    assert not certify_on("x*log(x) - log(y) - log(1 + x + y)", HALF).holds([])


def test_right_limits_on_each_face_are_not_enough_at_a_corner(certify_on):
    """The norm has slope 0 across both faces, and g misses a quarter of the unit disc."""
    with pytest.raises(UncertifiedError):
        certify_on("x^2 + y^2 + sqrt(x^2 + y^2)", HALF, HALF).check([])


def test_a_potential_must_be_real_inside_its_support(certify_on):
    with pytest.raises(InputError, match=r"not real and finite at x = -0\.5"):
        certify_on("x*log(x)", sp.Interval(-1, sp.oo))
    assert not certify_on("x^2 + y^2 - log(x*y/s)", HALF).holds([-1])


@pytest.mark.parametrize(
    ("psi", "condition", "is_exact"),
    [
        ("s*y^2/2 - (a + b*u)*y", s > 0, True),
        ("exp(c + d*u)*y^2/2 - (a + b*u)*y", sp.true, True),
        ("(y - a - b*u)^2/(2*softplus(c + d*u + f*v)^2)", sp.true, True),
        ("y^2/2 + c*softplus(y - a - b*u)", c > -4, True),
        ("(a + b*u^2)*y^2/2", (a > 0) & (b >= 0), False),
        ("(a + b*u + c*u^2)*y^2/2", (c > 0) & (4 * a * c - b**2 > 0), False),
        ("y^2/2 + a*tanh(b*u)*cos(y)", abs(a) < 1, False),
        ("(x^2 + y^2)/2 + tanh(a*u)*x*y", sp.true, True),
        ("(x - a*u*y)^2 + y^2", sp.true, True),
        ("y^2/2 + 5*softplus(y - u) - 5*softplus(y - u - 1/2)", sp.true, True),
        ("(a + b*u)*y^2/2", None, False),
        ("y^2/(2*(c + d*u)^2)", None, False),
    ],
)
def test_ranges_hold_for_every_covariate(certify_on, psi, condition, is_exact):
    found = certify_on(psi).admissible
    assert (found.condition, found.is_exact) == (condition, is_exact)


def test_a_refutation_gives_the_covariate(certify_on):
    with pytest.raises(NotConvexError, match="u = -1024 the Hessian") as caught:
        certify_on("(a + b*u)*y^2/2").check([1, 2**-10])
    assert caught.value.witness.tolist() == [0, -1024]
    with pytest.raises(NotConvexError, match="u = -3"):
        certify_on("y^2/2 + 5*softplus(y - u) - 5*softplus(y - 1/2)").check([])
    scale = certify_on("y^2/(2*(c + d*u)^2)")
    with pytest.raises(InputError, match=r"u = -0\.5 psi is undefined"):
        scale.check([1, 2], assume_convex=True)
    assert scale.holds([1, 0])


def test_a_covariate_keeps_its_declared_sign(certify_on):
    psi, positive = "(a + b*u)*y^2/2 - log(u)*y", [sp.Symbol("u", positive=True)]
    assert certify_on(psi, declared=positive).admissible.condition == (a > 0) & (b >= 0)
    assert not certify_on(psi).holds([1, 0])
