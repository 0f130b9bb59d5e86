import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import symgeom as sg
from symgeom.algebra.derivatives import derivative
from symgeom.calculus import Integral, Potential, det, exp, instantiate, log, trace
from symgeom.calculus.graphs import Graph, Jet, normal_form

model = Potential()
g, G, B, p, p0 = model.g, model.G, model.B, model.p, model.p0
f = model.function("f")

x, y, a, b = sp.symbols("x y a b", real=True)
X = [x, y]
PSI = x**2 + y**2 + a * x**3 * y / 9 + (b * x + y) ** 4 / 12 + a * b * x * y**3 / 7
FUNCTIONS = {"p0": sp.exp(-(x**2) - (y - 1) ** 2) / sp.pi, "f": a * x**3 + b**2 * x * y**2 + 1}
POINT = {x: sp.Rational(1, 2), y: sp.Rational(-1, 3), a: sp.Rational(3, 4), b: sp.Rational(2, 5)}

GRADIENT = sp.Matrix([PSI.diff(v) for v in X])
HESSIAN = GRADIENT.jacobian(X)
DET = HESSIAN[0, 0] * HESSIAN[1, 1] - HESSIAN[0, 1] ** 2
INVERSE = HESSIAN.adjugate() / DET
LOG_P = -GRADIENT.dot(GRADIENT) / 2 + sp.log(DET / (2 * sp.pi))
WEIGHTED = FUNCTIONS["p0"] * INVERSE
DUAL = FUNCTIONS["p0"] * GRADIENT + WEIGHTED[:, 0].diff(x) + WEIGHTED[:, 1].diff(y)


def explicit(term):
    return instantiate(term, PSI, X, **FUNCTIONS)


def numbers(value):
    entries = sp.flatten(value.tolist()) if hasattr(value, "tolist") else [value]
    return [float(entry.xreplace(POINT)) for entry in entries]


@pytest.mark.parametrize(
    ("term", "plain"),
    [
        (p, sp.exp(LOG_P)),
        (model.log_p.diff("a", "b"), LOG_P.diff(a).diff(b)),
        (model.log_p.grad().div(), LOG_P.diff(x).diff(x) + LOG_P.diff(y).diff(y)),
        (model.dual_gradient().diff(a), DUAL.diff(a)),
        (B("a"), INVERSE * HESSIAN.diff(a)),
        (B("a").T, HESSIAN.diff(a) * INVERSE),
        (
            B("a").div(),
            sum(((INVERSE * HESSIAN.diff(a))[:, j].diff(X[j]) for j in (0, 1)), sp.zeros(2, 1)),
        ),
        ((G**-2 @ g).grad(), (INVERSE * INVERSE * GRADIENT).jacobian(X)),
        (trace(G**3).diff("b"), (HESSIAN**3).trace().diff(b)),
        (det(2 * G**-1).diff("a"), (4 / DET).diff(a)),
        (
            (a * exp(f) / (1 + g @ g) ** 0.5).diff(a),
            (a * sp.exp(FUNCTIONS["f"]) / sp.sqrt(1 + GRADIENT.dot(GRADIENT))).diff(a),
        ),
        (f.diff("a").grad().grad().subs(f, model.log_p), sp.hessian(LOG_P.diff(a), X)),
    ],
)
def test_the_calculus_agrees_with_sympy_at_a_concrete_potential(term, plain):
    assert numbers(explicit(term)) == pytest.approx(numbers(plain), rel=1e-12)


vectors = st.sampled_from([g, g.diff("a"), f.grad(), p0.grad(), G.inv().div()])
matrices = st.sampled_from([G, G.inv(), G.diff("a"), G.diff("b"), f.grad().grad()])
words = st.lists(matrices, min_size=1, max_size=3)


def multiply(factors):
    return factors[0] if len(factors) == 1 else factors[0] @ multiply(factors[1:])


scalars = st.one_of(
    st.builds(lambda u, word, v: multiply([u, *word, v]), vectors, words, vectors),
    words.map(lambda word: trace(multiply(word))),
)


@settings(max_examples=8, deadline=None)
@given(scalars)
def test_differentiation_commutes_with_writing_a_term_out(term):
    plain = explicit(term)
    expected = [derivative(plain, v) for v in (x, y, b)]
    found = [*explicit(term.grad()), explicit(term.diff("b"))]
    assert numbers(sp.Matrix(found)) == pytest.approx(numbers(sp.Matrix(expected)), rel=1e-11)


@settings(max_examples=15, deadline=None)
@given(scalars)
def test_derivatives_commute(term):
    assert term.diff("a").grad() == term.grad().diff("a")
    assert term.diff("a", "b") == term.diff("b", "a")


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(-1, 0)), max_size=8),
    st.permutations(range(5)),
)
def test_the_normal_form_ignores_the_numbering_of_vertices(edges, order):
    graph = Graph((Jet("f"),) * 5, tuple(edges))
    assert sorted(normal_form(graph)[1]) == sorted(normal_form(graph.relabel(order.__getitem__))[1])


def test_a_trace_is_cyclic_and_the_hessian_cancels_its_inverse():
    assert trace(B("a") @ B("b") @ B("c")) == trace(B("c") @ B("b") @ B("a"))
    assert trace(G @ G.inv()) == model.m
    assert G @ B("a") == G.diff("a")


def test_numbers_of_any_kind_serve_as_constants():
    assert 0.1 * g == g / 10 == sp.Rational(1, 10) * g == np.float64(0.1) * g
    assert np.int64(2) * g == g + g


def test_terms_print_as_on_paper():
    assert repr(model.log_p.diff("a")) == "-g.g_a + tr(G^-1 G_a)"
    assert repr((g @ g) ** 2) == "(g.g)**2"
    assert repr(p * B("a") @ g) == "p * G^-1 G_a g"
    assert repr(log(det(G)).grad()) == "(G^-1[j,k] ∇G[i,j,k])"
    assert sp.latex(trace(B("alpha"))) == r"\operatorname{tr}(G^{-1} {G}_{\alpha})"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: g * g, "Use @"),
        (lambda: p @ g, r"Use \*"),
        (lambda: g + G, "needs a vector, but G is a matrix"),
        (lambda: trace(g), "needs a matrix"),
        (lambda: p.div(), "is a scalar"),
        (lambda: g / (p - p), "division is undefined"),
        (lambda: G.diff("a").inv(), "only for G"),
        (lambda: G**0.5, "whole powers"),
        (lambda: g + Potential(flat=True).g, "same Potential"),
        (lambda: g.diff(2), "a parameter is a name"),
        (lambda: p + "g", "not a term"),
        (lambda: p * float("nan"), "finite constant"),
        (lambda: model.function("G"), "cannot name"),
        (lambda: p.subs(g, p), "replaces p0"),
        (lambda: Integral(p) * Integral(p), "no product"),
        (lambda: sg.verify(Integral(p), g @ g), "depends on x"),
        (lambda: sg.verify(f, model.function("f", fixed=True)), "Rename one"),
        (lambda: g + Potential(reference="any").g, "same Potential"),
        (lambda: Potential(reference="logistic"), "Choose 'normal'"),
        (lambda: g >= 0, "needs a scalar"),
        (lambda: bool(p > 0), "Pass it to verify"),
        (lambda: sg.verify(p), "two sides, or one inequality"),
        (lambda: instantiate(Potential(reference="any").p, PSI, X), "q="),
        (lambda: instantiate(Potential(reference="any").p.diff("a"), PSI, X, q=a), "q holds a"),
        (lambda: instantiate(p0, PSI, X), "p0="),
        (lambda: instantiate(g.diff("c"), PSI, X), "derivative by c"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(sg.InputError, match=message):
        mistake()


def test_a_number_may_be_raised_to_the_dimension():
    model = Potential()
    assert (det(2 * model.G) - 2**model.m * det(model.G)).is_zero
