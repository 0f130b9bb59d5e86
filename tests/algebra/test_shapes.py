import pytest
import sympy as sp
from sympy.core.symbol import Str

from symgeom import InputError
from symgeom.algebra.matrices import LeastEigenvalue, MatrixDerivative
from symgeom.algebra.parser import parse
from symgeom.algebra.shapes import array, declarations
from symgeom.algebra.statistics import (
    Asymptotic,
    Covariance,
    Distributed,
    Mean,
    Probability,
    Tends,
    Variance,
)
from symgeom.algebra.tokens import is_latex
from symgeom.verification.claims.typed import parse_as_typed

n, m = sp.symbols("n m", integer=True, positive=True)
i, j, t, X, Y = sp.symbols("i j t X Y", real=True)
A, B, x = sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("B", n, m), sp.MatrixSymbol("x", n, 1)
a_, x_, z_ = array("A", (n, n)), array("x", (n,)), array("z")
SYMBOLS = "A[n,n] B[n,m] x[n]"


def test_a_declaration_gives_names_and_arrays():
    assert declarations("c, w[m, n] b [2*n - 1] x_{1,2} v[3]") == [
        "c",
        array("w", (m, n)),
        array("b", (2 * n - 1,)),
        "x_{1,2}",
        array("v", (3,)),
    ]


@pytest.mark.parametrize(
    "text", ["x[", "x[]", "x[n,]", "x[0]", "x[-n]", "x[1.5]", "x[n][m]", "[n]", "x]", "x[x]"]
)
def test_a_malformed_shape_is_refused_by_name(text):
    with pytest.raises(InputError) as error:
        declarations(text)
    assert repr(text) in str(error.value)


@pytest.mark.parametrize("read", [parse, parse_as_typed])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A[i, j]", a_[i, j]),
        ("A_ij", a_[i, j]),
        ("x_1", x_[1]),
        ("z[0]", z_[0]),
        ("Sum(x_i, (i, 1, n))", sp.Sum(x_[i], (i, 1, n))),
        ("x.T*A*x", sp.Trace(x.T * A * x)),
        ("x^T@x", sp.Trace(x.T * x)),
        ("dot(x, x)", sp.Trace(x.T * x)),
        ("inv(dot(x, x))", 1 / sp.Trace(x.T * x)),
        ("det(Bᵀ*B)", sp.Determinant(B.T * B)),
        ("inv(A)*A", sp.MatMul(sp.Inverse(A), A)),
        ("A + I_n", sp.MatAdd(A, sp.Identity(n))),
        ("diff(tr(A), A)", MatrixDerivative(sp.Trace(A), A)),
        ("A >= 0", sp.Ge(LeastEigenvalue(A), 0, evaluate=False)),
        ("symmetric(A)", sp.Eq(A.T, A, evaluate=False)),
        ("E[X | Y]", Mean(X, Y)),
        ("Var(X)", Variance(X, sp.true)),
        ("Cov[X, Y | t > 0]", Covariance(X, Y, t > 0)),
        ("P(X < 1 or Y < 1 | t > 0)", Probability((X < 1) | (Y < 1), t > 0)),
        ("X ~ Beta(1, t) and t > 0", Distributed(X, Str("Beta"), sp.S.One, t) & (t > 0)),
        ("X ~ Gamma(t)", Asymptotic(X, sp.gamma(t))),
        ("t -> 0+", Tends(t, sp.S.Zero, sp.S.One)),
        ("t -> -oo", Tends(t, -sp.oo, sp.S.Zero)),
        ("~ t > 0", t <= 0),
    ],
)
def test_both_parsers_read_arrays_and_statistics(read, text, expected):
    assert read(text, SYMBOLS) == expected


def test_a_subscript_that_a_sum_binds_is_an_index():
    assert parse("z_1 + Sum(z_i, (i, 1, 3))") == z_[1] + sp.Sum(z_[i], (i, 1, 3))
    assert parse("z_i").is_Symbol


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x[0]", "from 1 to n"),
        ("x[n + 1]", "from 1 to n"),
        ("x[1/2]", "whole number"),
        ("A[i]", "Give 2"),
        ("B*A", "cannot multiply a matrix of n × m"),
        ("A + 1", r"eye\(n\)"),
        ("A + B", "cannot add"),
        ("det(B)", "square"),
        ("x/A", r"inv\(A\)"),
        ("exp(A)", "not a matrix"),
        ("diff(A, A)", "not a matrix"),
        ("x > 0", "no order"),
        ("A + I", r"eye\(n\)"),
        ("z + z[1]", "Declare it"),
        ("trace(t)", "declared as"),
        ("P[X]", "condition"),
        ("P[(X < 1) | (Y < 1)]", "'or'"),
        ("X ~ Normal(1)", "mean, std"),
        ("X ~ N(0, 1)", "not a known law"),
        ("ln t", r"ln\(t\)"),
        ("sin^2(t)", r"sin\(x\)\^2"),
        ("t if t > 0 else 0", "Piecewise"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, SYMBOLS)


def test_a_backslash_in_a_name_is_not_latex():
    assert is_latex(" $x$ ", ())
    assert is_latex(r"\log x", ())
    assert not is_latex(r"`a\b` + c\d", [r"c\d"])
    assert not is_latex("$a + b$", ["$a", "b$"])
