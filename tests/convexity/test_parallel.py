import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize_scalar

from symgeom.convexity.interval import Unproved
from symgeom.convexity.joint import crossing
from symgeom.convexity.joint.parallel import sum_bounds
from symgeom.convexity.split import Ridge, T

PROFILES = [
    sp.log(sp.cosh(T)),
    sp.log(1 + sp.exp(T)),
    sp.atan(T),
    sp.exp(-(T**2)),
    sp.Piecewise((T**2 / 2, abs(T) < 1), (abs(T) - sp.S.Half, True)),
]


def test_ridges_far_apart_do_not_share_one_budget(certify):
    terms = (f"a*{v}^2/2 + c*log(cosh({v} - 3)) + c*log(cosh({v} + 3))" for v in ("x", "y", "z"))
    certificate = certify(" + ".join(terms))
    assert [certificate.holds([1, c]) for c in (-0.8, -0.9999, -1)] == [True, True, False]


def test_a_dozen_ridges_on_each_of_two_directions(certify):
    terms = (f"c*softplus(3*(x - {2 * k})) + c*log(cosh(x + y - {6 * k}))" for k in range(12))
    certificate = certify("x^2 + y^2 + " + " + ".join(terms))
    assert [certificate.holds([c]) for c in (-0.45, -0.6)] == [True, False]


@pytest.mark.parametrize("seed", range(6))
def test_the_bound_on_a_sum_is_sound_and_tight(seed):
    rng = np.random.default_rng(seed)
    ridges = [
        Ridge(c, PROFILES[rng.integers(len(PROFILES))], (w,), 3 * offset)
        for c, w, offset in (map(sp.Rational, row) for row in rng.normal(size=(5, 3)))
    ]
    huber = sp.Piecewise((1, abs(T) < 1), (0, True))
    bends = (
        r.weight
        * r.direction[0] ** 2
        * (huber if r.profile.is_Piecewise else r.profile.diff(T, 2)).subs(T, r.argument([T]))
        for r in ridges
    )
    h, grid = sp.lambdify(T, sum(bends)), np.linspace(-60, 60, 240001)
    near = grid[h(grid).argmin()]
    least = min(h(near), minimize_scalar(h, bounds=(near - 1e-3, near + 1e-3)).fun)
    assert least < 0
    (bound,) = sum_bounds(sp.ImmutableMatrix([sp.Rational(-1.001 * least)]), [ridges])
    assert bound.alternatives[0] * bound.squares[0][1][0] ** 2 <= least
    with pytest.raises(Unproved):
        sum_bounds(sp.ImmutableMatrix([sp.Rational(-0.999999 * least)]), [ridges])


@pytest.mark.parametrize(("offset", "edge"), [(0, 1 / 3), (20, 2 / (3 + 5**0.5))])
def test_three_ridges_in_a_plane_add_up_only_where_they_cross(certify, offset, edge):
    """The edge is 1/λ, for the top eigenvalue of Σ wwᵀ over ridges through one point."""
    ridges = f"log(cosh(x - 1)) + log(cosh(y + 1)) + log(cosh(x + y + {offset}))"
    certificate = certify(f"(x^2 + y^2 + z^2)/2 - c*({ridges} + log(cosh(z)))")
    assert [certificate.holds([share * edge]) for share in (0.999, 1.001)] == [True, False]


def test_a_point_with_an_indefinite_hessian_ends_the_search_before_any_bisection(monkeypatch):
    monkeypatch.setattr(crossing, "cut_point", lambda *_: pytest.fail("a box was bisected"))
    directions = [tuple(map(sp.Integer, w)) for w in ((1, 0), (0, 1), (1, 1))]
    groups = [[Ridge(sp.S.One, sp.cos(T), w, sp.S.Zero)] for w in directions]
    with pytest.raises(Unproved):
        crossing.require_definite(sp.ImmutableMatrix.eye(2), groups)
