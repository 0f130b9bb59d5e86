import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, special

from symgeom import HessianManifold, InputError, NotConvexError


@pytest.fixture(scope="module")
def softmax():
    return HessianManifold("log(1 + exp(x) + exp(y))", "x y")


@pytest.fixture(scope="module")
def cone():
    return HessianManifold("-log(a*c - b^2)", "a b c", "a > 0 & a*c > b^2")


def test_the_dual_of_the_exponential():
    H = HessianManifold("exp(x)", "x")
    (eta,) = H.dual().variables
    assert H.dual().psi == eta * sp.log(eta) - eta
    assert H.dual().dual() is H
    assert H.from_dual([1e-300, 1e300]) == pytest.approx(np.log([1e-300, 1e300]))
    assert H.divergence(sp.S.One, 0) == sp.E - 2
    assert H.divergence(1e-9, 0) == pytest.approx(5e-19, rel=1e-8, abs=0)


points = st.tuples(st.integers(-8, 8), st.integers(-8, 8))


@settings(max_examples=10)
@given(a=points, b=points)
def test_the_divergence_is_the_categorical_kl_with_its_arguments_swapped(softmax, a, b):
    p, q = special.softmax([[*a, 0], [*b, 0]], axis=1)
    kl = pytest.approx(special.rel_entr(q, p).sum(), rel=1e-7, abs=1e-15)
    assert softmax.divergence(a, b) == kl
    assert softmax.dual().divergence(q[:2], p[:2]) == kl
    assert softmax.from_dual(softmax.to_dual(a)) == pytest.approx(a, abs=1e-9)


def test_log_sum_exp_is_a_sphere_of_radius_two(softmax):
    p, q = special.softmax([[0, 0, 0], [1, 2, 0]], axis=1)
    assert softmax.scalar_curvature() == softmax.dual().scalar_curvature() == sp.S.Half
    assert softmax.distance([0, 0], [1, 2]) == pytest.approx(2 * np.arccos(np.sqrt(p * q).sum()))


def test_the_barrier_of_a_cone_gives_the_distance_between_matrices(cone):
    logs = np.log(linalg.eigvalsh([[2, 1], [1, 3]], [[1, 0.5], [0.5, 1]]))
    assert cone.proof.startswith("proved")
    assert cone.distance([1, 0.5, 1], [2, 1, 3]) == pytest.approx(np.linalg.norm(logs), rel=1e-8)
    assert cone.from_dual(cone.to_dual([1e3, 2, 1])) == pytest.approx([1e3, 2, 1])


def test_a_conjugate_without_a_formula_evaluates_and_differentiates():
    dual = HessianManifold("x^4/4 + exp(x)", "x").dual()
    at = {dual.variables[0]: 3}
    x = optimize.brentq(lambda x: x**3 + np.exp(x) - 3, 0, 2, xtol=1e-15)
    assert float(dual.psi.subs(at)) == pytest.approx(3 * x - x**4 / 4 - np.exp(x), rel=1e-13)
    assert float(dual.metric()[0].subs(at)) == pytest.approx(1 / (3 * x**2 + np.exp(x)))
    assert pickle.loads(pickle.dumps(dual)).to_dual(3) == pytest.approx(x)


@pytest.mark.parametrize("y", [[0.5, 0.5], [0.7, 0.5], [-0.1, 0.5], [np.nan, 0.1]])
def test_a_dual_point_outside_the_image_is_refused(softmax, y):
    with pytest.raises(InputError, match="outside the image"):
        softmax.from_dual(y)


def test_the_gradient_inverts_beside_an_edge_where_psi_is_not_steep():
    H = HessianManifold("exp(x + y) + x^2 + y^4 + y^2", "x y", "x > 0 & y > 0")
    x = 10 ** np.random.default_rng(0).uniform(-5, 0.5, (50, 2))
    assert H.from_dual(H.to_dual(x)) == pytest.approx(x, rel=1e-8)


def test_a_point_outside_the_domain_is_refused(cone):
    with pytest.raises(InputError, match=r"b = 2, c = 1 \(row 1\)"):
        cone.to_dual([[1, 0, 1], [1, 2, 1]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("x^3", "x"), NotConvexError, "not positive definite at x = -"),
        (("log(exp(x) + exp(y))", "x y"), NotConvexError, "not positive definite"),
        (("-log(a*c - b^2)", "a b c"), InputError, "domain .* is not convex"),
        (("x^2", "x", "x^2 > 0"), InputError, "domain .* is not convex"),
        (("exp(x[1]) + exp(x[2])", "x[2]"), InputError, "is an array"),
        (("x^2", "x", "x > 1 & x < 0"), InputError, "empty"),
        (("k*x^2", "x"), InputError, "k is not a variable"),
    ],
)
def test_what_is_no_hessian_manifold_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        HessianManifold(*arguments)


def test_the_gradient_inverts_where_the_hessian_underflows_near_the_origin():
    assert HessianManifold("exp(x - 1000)", "x").from_dual(2) == pytest.approx(1000 + np.log(2))


@pytest.mark.parametrize(
    ("psi", "x"),
    [
        ("log(1 + exp(x)) - x/2", [0, 1e-5, -3, 15]),  # the gradient cancels at 0
        ("x*log(x)", [1e-200, 1, 1e200]),
        ("-log(x)", [1e-100, 1e100]),
        ("log(cosh(x)) + x^2/2000", [-5000, 0.1, 40]),
    ],
)
def test_the_gradient_inverts_at_any_scale(psi, x):
    H = HessianManifold(psi, "x")
    np.testing.assert_allclose(H.from_dual(H.to_dual(x)), x, rtol=1e-8, atol=1e-15 * (0 in x))
