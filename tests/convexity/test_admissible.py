import pickle

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.convexity.condition import PositiveDefinite
from symgeom.errors import InputError

a, b, c, p = sp.symbols("a b c p", real=True)
ARCTAN = (
    "(x^2 + y^2 + z^2)/2"
    " + a*(atan(x + y + z) + atan(x - y - z) + atan(y - x - z) + atan(z - x - y))"
)


@pytest.mark.parametrize(
    ("psi", "condition"),
    [
        (ARCTAN, abs(a) < 2 / (3 * sp.sqrt(3))),
        ("x^2/2 + a*log(1 + exp(x))", a > -4),
        ("x^2/2 + a*log(cosh(3*x - 1))", a > -sp.Rational(1, 9)),
        ("x^2/2 + a*cos(x)", abs(a) < 1),
        ("x^2/2 + a*tanh(x)", abs(a) < 3 * sp.sqrt(3) / 4),
        ("x^2/2 + a*erf(x)", abs(a) < sp.sqrt(2 * sp.pi * sp.E) / 4),
        ("x^2/2 + a*exp(-x^2)", (a < sp.S.Half) & (a > -sp.exp(sp.Rational(3, 2)) / 4)),
        ("x^2/2 + a*log(1 + x^2)", (a > -sp.S.Half) & (a < 4)),
        ("x^2/2 + a*sqrt(1 + x^2)", a > -1),
        ("x^2/2 + a*x^4", a >= 0),
        ("x^2 + y^2 + a*log(exp(x) + exp(y))", a > -4),
        ("a*x^2 + exp(x)", a > 0),
        ("x^2/a^2", sp.Ne(a, 0)),
        ("a*x^2 + b*x*y + c*y^2", (a > 0) & (4 * a * c - b**2 > 0)),
        ("x^2 + y^2 + z^2 + a*(x*y + y*z + x*z)", (a > -1) & (a < 2)),
        ("a*b*x + exp(a)*x^2/2 + (1 + b^2)*y^2/2 + log(1 + exp(a*x + b*y))", sp.true),
    ],
)
def test_exact_conditions(certify, psi, condition):
    found = certify(psi).admissible
    assert (found.condition, found.is_exact) == (condition, True)


@pytest.mark.parametrize(
    ("psi", "condition"),
    [
        ("(1 + x^2 + y^2)^p", p > sp.S.Half),
        ("x^2 + y^2 + (1 + x^2 + y^2)^p", p >= sp.S.Half),
        ("x^2 + Abs(x)^p", p > 1),
        ("a*exp(x) + b*exp(-x)", (a > 0) & (b > 0)),
        ("x^2 + y^2 - a*log(1 + x^2 + y^2)", (a > -8) & (a < 1)),
        ("x^2 + y^2 + sqrt(1 + a*x^2 + b*y^2)", (a > 0) & (b > 0)),
        ("a*x^2 + y^2 + x^4 + x^2*y^2 + y^4", a > 0),
    ],
)
def test_conditions_by_composition(certify, psi, condition):
    assert certify(psi).admissible.condition == condition


def test_a_condition_that_is_not_necessary_is_not_called_exact(certify):
    certificate = certify("x^2/2 + a*(atan(x) + atan(x - 5))")
    assert not certificate.admissible.is_exact
    assert not certificate.admissible.condition.subs(a, 1)
    assert certificate.holds([1])


def test_there_may_be_no_condition(certify):
    certificate = certify("x^2 + a*x^3 + x^4")
    assert certificate.admissible.condition is None
    assert certificate.region is None
    assert "no condition" in certificate.admissible._repr_latex_()


def test_a_matrix_inequality_stays_folded_and_then_decides(certify):
    psi = "x^2 + y^2 + z^2 + a*atan(x + y) + b*atan(y + z) + c*log(1 + exp(x - z))"
    found = certify(psi).admissible
    assert isinstance(found.condition, PositiveDefinite)
    assert r"\succ 0" in found._repr_latex_()
    assert found.condition.subs({a: 0.1, b: -0.1, c: 5}) is sp.true
    assert found.condition.subs({a: 0.1, b: -0.1, c: -5}).doit() is sp.false


def test_the_region_keeps_free_weights_and_drops_nonnegative_ones(certify):
    k = sp.Symbol("k", nonnegative=True)
    region = certify("a*x^2 + b*x*y + y^2 + c*log(1 + exp(x + y)) + k*log(1 + exp(x))", k).region
    assert [(r.lhs, r.rel_op, r.rhs) for r in region.constraints] == [(k, ">=", 0)]
    assert region.base == sp.Matrix([[2 * a, b], [b, 2]])
    assert region.terms == (((0, c / 4), (1, 1)),)
    assert pickle.loads(pickle.dumps(region)) == region


def test_the_arctan_region_is_two_smooth_constraints(certify):
    region, end = certify(ARCTAN).region, 2 * sp.sqrt(3) / 9
    assert set(region.constraints) == {end - a > 0, end + a > 0}
    assert region.base is None


@pytest.mark.parametrize(
    "psi",
    [
        "a*x^2 + b*x*y + y^2 + c*atan(x - y)",
        "x^2 + y^2 + a*log(1 + exp(b*x + c*y))",
        "exp(a)*x^2 + y^2/b + c*sin(x)*sin(y)",
        "a*cosh(x) + b*exp(y) + exp(-y) + c*erf(x)",
    ],
)
def test_region_condition_and_check_agree(certify, psi):
    certificate, inside = certify(psi), 0
    region = certificate.region
    for values in np.random.default_rng(0).normal(0.3, 1.5, size=(25, 3)):
        at = dict(zip(certificate.split.params, values, strict=True))
        member = all(r.subs(at) for r in region.constraints)
        if region.base is not None:
            matrix = np.array(region.base.subs(at), dtype=float)
            for alternatives, direction in region.terms:
                w = np.array(sp.Tuple(*direction).subs(at), dtype=float)
                matrix += float(min(e.subs(at) for e in alternatives)) * np.outer(w, w)
            member = member and np.linalg.eigvalsh(matrix)[0] > 0
        assert bool(certificate.admissible.condition.subs(at)) == member
        if member:
            inside += 1
            assert certificate.check(values).startswith("proved")
    assert inside >= 3


def test_declared_signs_and_finite_values_are_enforced(certify):
    certificate = certify("s*x^2", sp.Symbol("s", positive=True))
    assert certificate.admissible.condition is sp.true
    with pytest.raises(InputError, match="s was declared positive"):
        certificate.check([0.0])
    with pytest.raises(InputError, match="s is nan"):
        certificate.check([np.nan])


def test_results_pickle(certify):
    certificate = certify("a*x^2 + y^2 + z^2 + b*(x*y + y*z) + Abs(x)^2.3")
    copy = pickle.loads(pickle.dumps(certificate.admissible))
    assert copy == certificate.admissible


def test_a_condition_leaves_out_what_its_signs_imply():
    model = sg.GradientModel("x^2/(2*s) + s*log(cosh(x))", "x", "s")
    assert model.admissible().condition == (model.params[0] > 0)


def test_needs_that_contradict_each_other_give_no_range(certify):
    assert certify("a*x^2/2 + c*exp(-(x - m)^2/(2*s^2))").admissible.condition is not sp.false
