import pytest
import sympy as sp

from benchmarks.claims import arrays, textbook
from benchmarks.claims.terms import Draw
from symgeom import InputError, verify
from symgeom.verification.claims.arrays import with_arrays
from symgeom.verification.claims.claim import Claim, clauses_of
from symgeom.verification.claims.reading import read, stated
from symgeom.verification.claims.typed import bind
from symgeom.verification.driver import limited_verify
from symgeom.verification.matrices.entries import explicit
from symgeom.verification.matrices.proofs import prove_by_algebra

SECONDS = 600
WHOLE = [row for rows in textbook.GROUPS.values() if rows is not textbook.SUMS for row in rows]


def judge(statement, assuming=None, symbols=textbook.SYMBOLS):
    return limited_verify(statement, None, assuming, symbols, SECONDS)


def algebra_proves(statement, assuming="True"):
    """Ask the normal form alone, with no trial to catch its mistakes."""
    (side,), condition, _ = read(stated([statement], assuming, textbook.SYMBOLS))
    claim = with_arrays(Claim(clauses_of(side), condition, is_typed=True))
    sizes = list(sp.symbols("n p", integer=True, positive=True))
    return prove_by_algebra(claim.with_parts(bind(claim.parts)), sizes, lambda _: False)


@pytest.mark.parametrize(
    "identity",
    [
        pytest.param(row, marks=[pytest.mark.slow] * bool(i % 8), id=row.statement[:40])
        for i, row in enumerate(WHOLE + textbook.SUMS[-2:])
    ],
)
def test_an_identity_is_proved_and_its_twin_refuted(identity):
    assert judge(*identity.version(True)).verdict == "proved"
    assert judge(*identity.version(False)).verdict == "refuted"


@pytest.mark.parametrize(
    ("statement", "assuming"),
    [
        ("X*inv(X.T*X)*X.T = eye(n)", "True"),
        ("X*X.T = eye(n)", "X.T*X = eye(p)"),
        ("det(U*V) = det(V*U)", "True"),
        ("trace(eye(n)) = trace(eye(p))", "True"),
        ("A*S*x = S*A*x", "symmetric(A) and symmetric(S)"),
        ("A*x = 0", "t*A = 0"),
        ("x = 0", "dot(u, v)*x = 0"),
        ("A = B", "A*S = B*S"),
        ("det(Q) = 1", "orthogonal(Q)"),
        ("sqrt(A*A) = A", "symmetric(A)"),
        ("x.T*S*x > 0", "S > 0"),
        ("A*B + B*A >= 0", "A > 0 and B > 0"),
        ("diff(trace(A*S), S) = A + A.T", "symmetric(S)"),
        ("Sum(x[i]*y[i], (i, 1, n - 1)) = dot(x, y)", "True"),
        ("Sum(i*x[i], (i, 1, n)) = sum(x)", "True"),
    ],
)
def test_the_algebra_alone_proves_nothing_that_needs_more(statement, assuming):
    assert not algebra_proves(statement, assuming)


@pytest.mark.slow
def test_the_algebra_alone_proves_no_generated_twin():
    pairs = [arrays.matrices(Draw(seed)) for seed in range(25)]
    assert not [false for _, false in pairs if algebra_proves(*false)]
    assert sum(algebra_proves(*true) for true, _ in pairs) >= 20


def test_a_counterexample_meets_the_assumptions_and_breaks_the_claim():
    found = judge("det(Q) = 1", "orthogonal(Q)").counterexample
    (Q,) = (value for value in found.values() if value.is_Matrix)
    assert sp.eye(Q.rows) == Q.T * Q
    assert Q.det() == -1


def test_what_holds_at_one_size_is_proved_there_and_refuted_for_all():
    cayley_hamilton = "A^2 - trace(A)*A + det(A)*I = 0"
    assert judge(cayley_hamilton, symbols="A[2,2]").verdict == "proved"
    assert judge(cayley_hamilton, symbols="A[n,n]").verdict == "refuted"


def test_a_proof_says_that_it_assumes_the_inverses():
    found = judge("inv(A*B) = inv(B)*inv(A)")
    assert "for every size, wherever the inverses exist" in found.method


def test_an_inverse_that_never_exists_is_refused():
    with pytest.raises(InputError, match="no inverse"):
        judge("inv(A - A) = A")


def test_sides_of_different_shapes_are_refused():
    with pytest.raises(InputError, match="n × p with a matrix of p × n"):
        limited_verify("X", "X.T", None, "X[n,p]", SECONDS)


def test_sympy_objects_take_the_same_route():
    n = sp.Symbol("n", integer=True, positive=True)
    A = sp.MatrixSymbol("A", n, n)
    slope = sp.Derivative(sp.log(sp.Determinant(A)), A)
    assert limited_verify(slope, A.inv(), "symmetric(A)", (), SECONDS).verdict == "proved"
    assert limited_verify(slope, A.inv(), None, (), SECONDS).verdict == "refuted"


def test_written_out_values_agree_with_sympy():
    (side,), _, _ = read(stated(["det(A)*inv(A)*x*x.T + A^2"], None, "A[3,3] x[3]"))
    A, x = sp.ImmutableMatrix([[2, 1, 0], [-1, 3, 5], [4, 0, 1]]), sp.ImmutableMatrix([1, -2, 7])
    values = {sp.MatrixSymbol("A", 3, 3): A, sp.MatrixSymbol("x", 3, 1): x}
    assert explicit(side, values) == A.adjugate() * x * x.T + A * A


def test_sizes_follow_the_conditions_on_them():
    assert judge("trace(U*V) = trace(V*U)", "n = 7*p").verdict == "proved"
    found = judge("x = y + ones(n)", "n > 14 and y = x")
    assert "row 1, column 1" in found.method


@pytest.mark.slow
def test_a_name_that_a_condition_defines_by_a_sum_is_put_in():
    mean = "m = Sum(x_i, (i, 1, n))/n"
    spread = "Sum((x_i - m)^2, (i, 1, n))"
    assert verify(spread, "Sum(x_i^2, (i, 1, n)) - n*m^2", assuming=mean).verdict == "proved"
    assert verify(spread, "Sum(x_i^2, (i, 1, n)) - m^2", assuming=mean).verdict == "refuted"
    moving = verify(
        "Sum(m, (k, 1, 2))", "4", assuming=["m = Sum(j, (j, 1, k))", "k >= 1"], seconds=3
    )
    assert not moving
