import pickle
from functools import partial

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.calculus import Integral, Potential, identities, log, trace
from symgeom.calculus.squares import is_nonnegative

IDENTITIES = {
    f"{name}, {reference}": sides
    for reference in ("normal", "any")
    for name, sides in identities(reference).items()
}
model = Potential()
g, G, B, p, p0, m = model.g, model.G, model.B, model.p, model.p0, model.m
f = model.function("f")


def under_p(term):
    return model.mean(term, under=p)


def mutations(side):
    """Yield the side with the sign of one product changed, for each of its products."""
    term = side.integrand if isinstance(side, Integral) else side
    for graph, scalar in term.parts:
        for product in sp.Add.make_args(scalar):
            changed = term - 2 * term.like([(graph, product)], term.rank)
            yield Integral(changed) if isinstance(side, Integral) else changed


@pytest.mark.parametrize("name", IDENTITIES)
def test_each_identity_of_the_paper_is_proved(name):
    proof = sg.verify(*IDENTITIES[name])
    assert proof.verdict == "proved"
    assert pickle.loads(pickle.dumps(proof)) == proof
    if proof.method.startswith("by parts"):
        assert proof.flux.div() == proof.residual
        assert str(proof.flux) in repr(proof)
        assert "no boundary term" in repr(proof)


@pytest.mark.parametrize("name", [name for name, sides in IDENTITIES.items() if sides[1] != 0])
def test_a_changed_sign_or_factor_is_refuted(name):
    lhs, rhs = IDENTITIES[name]
    for wrong in (-rhs, rhs * 1.000000000001):
        assert sg.verify(lhs, wrong).verdict == "refuted", wrong


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in IDENTITIES if "normal" in n or "gradient" not in n])
def test_a_changed_sign_of_any_one_product_is_refuted(name):
    for side, other in (IDENTITIES[name], IDENTITIES[name][::-1]):
        for wrong in mutations(side) if side != 0 else ():
            assert sg.verify(wrong, other).verdict == "refuted", wrong


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (under_p(g), 0),
        (m, under_p(g @ g)),
        (under_p(g.outer(g)), model.identity),
        (under_p(f * g), under_p(G.inv() @ f.grad())),
        (Integral(p0), 1),
        (model.metric("m", "a", "b", under=p), model.metric("g", "b", "a", under=p)),
        (under_p(-model.log_p.diff("a", "b")), model.metric("e", "a", "b")),
        (model.mean(model.log_p.grad() @ log(p0).grad()), -model.mean(model.log_p.grad().div())),
        ((sg.calculus.det(G) * G.inv()).div(), 0),
        (p.diff("a"), (p * G.inv() @ g.diff("a")).div()),
        (g @ g / (1 + g @ g), 1 - 1 / (1 + g @ g)),
        (
            Integral(g.diff("a") @ model.dual_gradient().diff("b")).subs(p0, p),
            model.metric("e", "a", "b"),
        ),
    ],
)
def test_identities_outside_the_paper_are_proved(lhs, rhs):
    assert sg.verify(lhs, rhs).verdict == "proved"


def test_a_flux_may_take_several_rounds_and_depend_on_the_dimension():
    proof = sg.verify(under_p((g @ g) ** 2), m * (m + 2))
    assert proof.flux == -p * (g @ g + m + 2) * G.inv() @ g


def test_theorem_4_fails_for_a_curved_potential_at_the_reported_point():
    rhs = g.diff("a") @ g.diff("b") + trace(B("a") @ B("b"))
    values = dict(sg.verify(-model.log_p.diff("a", "b"), rhs).counterexample)
    psi = values.pop(sp.Function("psi"))
    (x,), (a, b) = psi.variables, sp.symbols("a b", real=True)
    slope, bend = psi.expr.diff(x), psi.expr.diff(x, 2)
    hessian = (slope**2 / 2 - sp.log(bend)).diff(a).diff(b)
    metric = slope.diff(a) * slope.diff(b) + bend.diff(a) * bend.diff(b) / bend**2
    assert (hessian - metric).subs(values) != 0


def test_lemma_2_fails_under_another_density_with_the_reported_integrals():
    proof = sg.verify(model.metric("m", "a", "a"), model.metric("g", "a", "a"))
    psi, density = (proof.counterexample[sp.Function(name)] for name in ("psi", "p0"))
    (x,), a = psi.variables, sp.Symbol("a", real=True)
    slope, bend = psi.expr.diff(x), psi.expr.diff(x, 2)
    score = (sp.log(bend) - slope**2 / 2).diff(a)
    grid = np.linspace(-15, 15, 601)
    integrands = (score**2, slope.diff(a) ** 2 + (bend.diff(a) / bend) ** 2)
    sums = [sp.lambdify(x, (density.expr * e).subs(a, 0))(grid).sum() / 20 for e in integrands]
    reported = [float(word) for word in proof.method.split()[-3::2]]
    assert reported == pytest.approx(sums, rel=1e-9)


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (trace(B("a") @ B("b")), trace(B("a")) * trace(B("b"))),
        (B("a") @ B("b"), B("b") @ B("a")),
        (model.mean(trace(B("a") @ B("b"))), model.mean(trace(B("a")) * trace(B("b")))),
        (under_p(g @ g), 1),
    ],
)
def test_what_holds_only_in_one_dimension_is_refuted_in_two(lhs, rhs):
    assert len(sg.verify(lhs, rhs).counterexample[sp.Function("psi")].variables) == 2


def test_a_claim_that_holds_for_quadratic_potentials_is_refuted_by_quadrature():
    assert sg.verify(under_p(g @ G.inv() @ G.inv().div()), 0).verdict == "refuted"


def test_a_constant_of_the_user_gets_a_value_that_meets_its_assumptions():
    k = sp.Symbol("k", negative=True, integer=True)
    value = sg.verify(under_p(k * g @ g), m).counterexample[k]
    assert value.is_negative
    assert value.is_integer
    assert sg.verify(under_p(k * g @ g), k * m).verdict == "proved"


@pytest.mark.parametrize("flux", [g, p * G.inv() @ g / (g @ g), f * g])
def test_a_flux_that_is_singular_or_cannot_vanish_proves_nothing(flux):
    assert sg.calculus.fluxes.find_flux(flux.div(), 1) is None


def test_a_divergent_integral_is_undecided():
    assert sg.verify(Integral(trace(G)), 0).verdict == "undecided"


def test_the_normal_formulas_are_refuted_under_another_reference():
    other = Potential(reference="log-concave")
    t, B = other.g.diff, other.B
    normal = other.mean(t("a") @ t("b") + trace(B("a") @ B("b")), other.p)
    proof = sg.verify(other.metric("e", "a", "b"), normal)
    V = proof.counterexample[sp.Function("V")]
    assert sp.Integral(sp.exp(-V.expr), (*V.variables, -sp.oo, sp.oo)).evalf(8) == pytest.approx(1)
    skewness = other.connection("a", "b", "c", dual=True) - other.connection("a", "b", "c")
    assert (
        sg.verify(skewness, -2 * other.mean(trace(B("a") @ B("b") @ B("c")))).verdict == "refuted"
    )


def test_identities_outside_the_paper_are_proved_for_any_reference():
    other = Potential(reference="any")
    slope, mean = other.V(1), partial(other.mean, under=other.p)
    assert sg.verify(mean(slope.outer(slope)), mean(other.V(2))).verdict == "proved"
    assert sg.verify(mean(slope @ other.g), other.m).verdict == "proved"
    assert sg.verify(mean(other.g), 0).verdict == "refuted"


@pytest.mark.parametrize(
    ("reference", "flat", "verdict"),
    [
        ("normal", True, "proved"),
        ("log-concave", True, "proved"),
        ("any", True, "refuted"),
        ("log-concave", False, "refuted"),
    ],
)
def test_theorem_4_needs_a_flat_model_and_a_log_concave_reference(reference, flat, verdict):
    bend = -Potential(flat, reference).log_p.diff("a", "a")
    assert sg.verify(bend >= 0).verdict == verdict
    assert sg.verify(bend <= 0).verdict == "refuted"


@pytest.mark.parametrize(
    ("term", "is_square"),
    [
        (trace(B("a") @ B("a") @ B("a") @ B("a")), True),
        (g @ G.diff("a") @ G.inv() @ G.diff("a") @ g, True),
        (trace(G**-2), True),
        (trace(B("a") @ B("b")), False),
        (trace(B("a") @ B("a") @ B("a")), False),
        (trace(B("a") @ B("b") @ B("a") @ B("b")), False),
        (g @ G.diff("a") @ g, False),
        (g @ G.inv() @ G.diff("a") @ G.diff("a") @ g, False),
        (G.grad().contract(0, 1) @ G.inv().div(), False),
    ],
)
def test_only_a_mirror_image_is_a_squared_norm(term, is_square):
    assert is_nonnegative(term, strictly=False) == is_square
    assert not is_nonnegative(term, strictly=True)
