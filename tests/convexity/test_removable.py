import numpy as np
import pytest
import sympy as sp
from mpmath.ctx_mp import MPContext

import symgeom as sg
from symgeom.convexity.interval import enclose
from symgeom.convexity.profiles.taylor import near
from symgeom.convexity.split import T

mp = MPContext()
mp.dps = 160


@pytest.mark.parametrize(
    "f",
    [
        sp.log(sp.sinh(T) / T),
        1 / T**2 - 1 / sp.sin(T) ** 2,
        (sp.sqrt(1 + T) - sp.exp(T / 2)) / sp.atan(T) ** 2,
        (1 + T) ** (1 / T),
        sp.erf(T) / T**3,
    ],
)
def test_a_taylor_model_holds_the_values(f):
    model = near(f, sp.S.Zero)
    for share in sp.Rational(-1), sp.Rational(1, 3), sp.Rational(1, 10):
        t = share * sp.Rational(float(model.reach.b))
        assert enclose(f.subs(T, t)) in model.on(enclose(t))


def test_the_range_is_exact_where_the_bound_is_reached_at_the_point(certify):
    found = certify("x^2 + a*x/(exp(x) - 1)").admissible
    assert (str(found.condition), found.is_exact) == ("a > -12", True)


@pytest.mark.parametrize(
    ("term", "f", "place"),
    [
        ("log(sinh(x)/x)", lambda t: mp.log(mp.sinh(t) / t), 0),
        (
            "(1 - cos(2*x - 3))/(2*x - 3)^2",
            lambda t: (1 - mp.cos(2 * t - 3)) / (2 * t - 3) ** 2,
            1.5,
        ),
    ],
)
def test_the_density_is_right_at_and_near_the_point(term, f, place):
    def logpdf(t):
        g, G = (mp.diff(lambda s: s**2 / 2 + f(s), t, n, h=mp.mpf(10) ** -30) for n in (1, 2))
        return float(mp.log(G) - g**2 / 2 - mp.log(2 * mp.pi) / 2)

    x = place + np.array([0, 1e-12, -1e-6, 1e-3, 0.1, -0.3, 0.5, 0.8, -2])
    expected = [logpdf(mp.mpf(t) + mp.mpf(10) ** -20) for t in x]
    assert sg.GradientModel(f"x^2/2 + {term}", "x")().logpdf(x[:, None]) == pytest.approx(
        expected, rel=1e-12
    )
