import pickle

import pytest
import sympy as sp

from symgeom.algebra.fields import Field, Point
from symgeom.algebra.nodes import Dot, LogDet, Trace
from symgeom.errors import InputError

x, a = sp.symbols("x a", real=True)
MATRIX = sp.Matrix([[2 + x**2, a * x, 1], [a * x, 3 + sp.exp(a), x], [1, x, 4]])
VECTOR = sp.Matrix([sp.sin(a * x), a**2, x])
HERE = Point(x, a)
G, g = Field.of("G", MATRIX, [x, a]), Field.of("g", VECTOR, [x, a])
VALUES = {x: sp.Rational(1, 3), a: sp.Rational(-3, 4)}
INVERSE = MATRIX.adjugate() / MATRIX.det(method="berkowitz")
PAIRS = {
    "log det": (LogDet(HERE, G), sp.log(MATRIX.det(method="berkowitz"))),
    "trace": (Trace(HERE, G.inverse, G.partial(1)), (INVERSE * MATRIX.diff(a)).trace()),
    "dot": (Dot(HERE, g, g.partial(1)), VECTOR.dot(VECTOR.diff(a))),
    "form": (Dot(HERE, g, G.inverse, g), (VECTOR.T * INVERSE * VECTOR)[0]),
}
each_node = pytest.mark.parametrize(("node", "plain"), PAIRS.values(), ids=PAIRS)


def close(left, right):
    return abs(left.evalf(40) - right.evalf(40)) < 1e-35


@each_node
def test_evaluation_and_unfolding_agree_with_sympy_matrices(node, plain):
    expected = plain.xreplace(VALUES)
    assert close(node.subs(VALUES), expected)
    assert close(node.evalf(40, subs=VALUES), expected)
    assert close(node.doit().xreplace(VALUES), expected)
    assert close(node.xreplace(VALUES).doit(), expected)
    assert float(node.xreplace({x: 1 / 3, a: -0.75})) == pytest.approx(float(expected), rel=1e-13)


@each_node
def test_derivative_rules_agree_with_sympy(node, plain):
    assert close(node.diff(a).diff(x).subs(VALUES), plain.diff(a).diff(x).xreplace(VALUES))
    assert close(sp.diff(node, a, 2).subs(VALUES), plain.diff(a).diff(a).xreplace(VALUES))


@each_node
def test_the_chain_rule_holds_after_a_substitution(node, plain):
    moved = {a: x**2}
    assert close(node.subs(moved).diff(x).subs(VALUES), plain.subs(moved).diff(x).subs(VALUES))


@each_node
def test_nodes_pickle_and_rebuild(node, plain):
    assert pickle.loads(pickle.dumps(node)) == node == node.func(*node.args)
    assert node.free_symbols == plain.free_symbols


@each_node
def test_nodes_go_through_cse_and_lambdify(node, plain):
    function = sp.lambdify([x, a], node * node.diff(a), cse=True)
    expected = (plain * plain.diff(a)).xreplace(VALUES)
    assert function(1 / 3, -0.75) == pytest.approx(float(expected), rel=1e-12)


def test_a_rule_that_changes_between_two_replacements_is_read_again():
    node, rule = LogDet(HERE, G), {x: 1, a: 0}
    first = node.xreplace(rule)
    rule[x] = 0
    assert (first.doit(), node.xreplace(rule).doit()) == (sp.log(41), sp.log(28))


def test_a_trace_is_the_same_from_any_start_and_backwards():
    A, B, C = G.inverse, G.partial(0), G.partial(1)
    assert Trace(HERE, A, B, C) == Trace(HERE, B, C, A) == Trace(HERE, C, B, A)


def test_nodes_print_by_name():
    formula = LogDet(HERE, G).diff(a) - Dot(HERE, g, g).diff(a) / 2
    assert str(formula) == "-g.g_a + tr(G^-1 G_a)"
    assert sp.pretty(formula, use_unicode=True) == "-g⋅g_a + tr(G⁻¹ G_a)"
    assert sp.latex(formula) == r"- g^{\top} g_{a} + \operatorname{tr}\left(G^{-1} G_{a}\right)"
    assert str(Dot(HERE, g, g) ** 2) == "(g.g)**2"
    assert str(LogDet(HERE, G).subs(a, 2)) == "[log det G at a=2]"


def test_a_node_has_a_series():
    node = LogDet(Point(a), Field.of("G", sp.Matrix([[1, a], [a, 1]]), [a]))
    assert sp.series(node, a, 0, 4) == -(a**2) + sp.O(a**4)


def test_a_node_shows_its_matrices():
    assert LogDet(HERE, G).diff(a).matrices == {"G": MATRIX, "G_a": MATRIX.diff(a)}


def test_evaluation_keeps_its_digits_for_a_nearly_singular_matrix():
    near = Field.of("G", sp.Matrix([[1, 1], [1, 1 + sp.exp(-a)]]), [a])
    assert float(LogDet(Point(200), near)) == pytest.approx(-200, rel=1e-15)
    assert float(LogDet(Point(a), near).diff(a).subs(a, 200)) == pytest.approx(-1, rel=1e-15)


def test_a_large_determinant_unfolds_only_if_it_is_sparse_or_numeric():
    dense = LogDet(Point(a), Field.of("G", sp.eye(12) + a * sp.ones(12), [a]))
    with pytest.raises(InputError, match="too many to write out"):
        dense.doit()
    assert dense.subs(a, 2).doit() == sp.log(25)
    assert dense.diff(a).subs(a, 2).doit() == sp.Rational(12, 25)
    assert LogDet(Point(a), Field.of("G", a * sp.eye(12), [a])).doit() == sp.log(a**12)
