import numpy as np
import pytest
import sympy as sp
from scipy import special

import symgeom as sg
from benchmarks.claims import structures, textbook
from symgeom import InputError, parse
from symgeom.precise.ball_arithmetic import Imprecise
from symgeom.verification.claims.arrays import with_arrays
from symgeom.verification.claims.claim import Claim, clauses_of
from symgeom.verification.claims.reading import read, stated
from symgeom.verification.claims.wording import as_text
from symgeom.verification.driver import limited_verify
from symgeom.verification.evidence.evaluator import PointEvaluator
from symgeom.verification.matrices.entries import explicit
from symgeom.verification.matrices.proofs import prove_by_algebra
from symgeom.verification.matrices.ranks import may_miss_a_drop
from symgeom.verification.matrices.trials import Trials

SIZES = list(sp.symbols("n p", integer=True, positive=True))


def verdict(statement, assuming=None):
    return limited_verify(statement, None, assuming, textbook.SYMBOLS, 600).verdict


def typed(text, assuming="True"):
    (side,), condition, _ = read(stated([text], assuming, textbook.SYMBOLS))
    return side, condition


def bound(statement, assuming="True"):
    side, condition = typed(statement, assuming)
    return with_arrays(Claim(clauses_of(side), condition, is_typed=True)).bound()


def algebra_proves(statement, assuming="True"):
    return prove_by_algebra(bound(statement, assuming), SIZES, lambda _: False)


@pytest.mark.parametrize(
    "identity",
    [
        pytest.param(row, marks=[pytest.mark.slow] * bool(i % 5), id=row.statement[:40])
        for i, row in enumerate(structures.BLOCKS + structures.PRODUCTS)
    ],
)
def test_an_identity_is_proved_and_its_twin_refuted_and_never_proved(identity):
    true, false = identity.twins()
    assert verdict(*true) == "proved"
    assert verdict(*false) == "refuted"
    assert not algebra_proves(*false)


@pytest.mark.parametrize(
    ("statement", "assuming"),
    [
        ("det(A)^2 > 0", "invertible([[A, U], [V, C]])"),
        ("det([[0, A], [B, 0]]) = det(A)*det(B)", "True"),
        ("trace([[U, A], [C, V]]) = trace(A) + trace(C)", "True"),
        ("det([[U, A], [C, V]]) = det(A)*det(C - V*inv(A)*U)", "True"),
        ("trace(kron(U, V)) = trace(U*V)^2", "True"),
        ("vec(U).T*vec(V) = trace(U*V)", "True"),
        ("kron(A, C)*kron(C, A) = kron(C, A)*kron(A, C)", "True"),
    ],
)
def test_the_algebra_takes_no_block_to_be_square_or_regular(statement, assuming):
    assert not algebra_proves(statement, assuming)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rank(X*X.T)", lambda X: np.linalg.matrix_rank(X @ X.T)),
        ("lambda_min(X.T*X - 9*eye(p))", lambda X: np.linalg.eigvalsh(X.T @ X)[0] - 9),
        ("lambda_max(exp(1)*X*X.T)", lambda X: np.e * np.linalg.eigvalsh(X @ X.T)[-1]),
        ("sigma_min(X.T)", lambda X: np.linalg.svd(X)[1][-1]),
        ("norm(X, 1) + 10*norm(X, oo)", lambda X: abs(X).sum(0).max() + 10 * abs(X).sum(1).max()),
        ("norm(kron(X, [[1, 2]]), 2)", lambda X: np.linalg.norm(np.kron(X, [[1, 2]]), 2)),
        ("hyp2f1(1/2, 2, 3, -4)", lambda _: special.hyp2f1(0.5, 2, 3, -4)),
        ("hyp1f1(1/2, 2, -3)", lambda _: special.hyp1f1(0.5, 2, -3)),
    ],
)
def test_values_agree_with_numpy_and_scipy(text, expected):
    X = np.random.default_rng(0).integers(-5, 6, (4, 3))
    n, p = SIZES
    values = {n: sp.S(4), p: sp.S(3), sp.MatrixSymbol("X", n, p): sp.ImmutableMatrix(X)}
    scope = PointEvaluator({}, 100)
    found = scope.ball(scope.value(explicit(typed(text)[0], values)))
    assert float(found.mid) == pytest.approx(expected(X), rel=1e-12)


@pytest.mark.parametrize(
    "statement",
    [
        "kron(b.T, A)*vec(X) + t*kron(b.T, A)*vec(X) = 0",
        "diff(norm(A, 2) + trace(A), A) = eye(n)",
        "diff(lambda_max(A)*trace(A), A) = lambda_max(A)*eye(n)",
    ],
)
def test_the_algebra_loses_no_product_and_no_slope(statement):
    assert not algebra_proves(statement)


@pytest.mark.parametrize(
    ("statement", "may_miss"),
    [
        ("rank(A^2 + A + eye(n)) = n", True),
        ("rank((A*B)^3) = rank((B*A)^3)", True),
        ("rank(eye(n) - ones(n, n)/7) = n", True),
        ("rank([[A, B], [-B, A]]) >= rank(A) + rank(B)", True),
        ("rank(hadamard(A, B)) <= rank(A) + rank(B)", True),
        ("rank(A*B) <= rank(B*A) + 2", True),
        ("rank(A*B + x*y.T) <= rank(B*A + x*y.T) + 1", True),
        ("rank(A) != 9", True),
        ("rank(A + x*y.T) <= rank(A) + 1", False),
        ("rank((A - 7*eye(n))^2) <= rank(A - 7*eye(n))", False),
        ("rank(eye(n) - X*inv(X.T*X)*X.T) = n - p", False),
        ("rank(eye(n) - ones(n, n)/n) = n - 1", False),
    ],
)
def test_trials_are_no_evidence_on_a_rank_that_drops_out_of_their_reach(statement, may_miss):
    claim = bound(statement)
    assert may_miss_a_drop(claim, Trials(claim, SIZES)) == may_miss


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement", ["rank(eye(n) - ones(n, n)/7) = n", "norm(ones(n), 2) <= 2*log(n + 1)"]
)
def test_a_claim_that_fails_beyond_the_trials_is_undecided(statement):
    assert verdict(statement) == "undecided"


def test_a_series_with_a_term_of_zero_by_zero_refutes_nothing():
    assert verdict("hyp1f1(-3, -3, 1/2) = exp(1/2)") == "undecided"


def test_a_size_may_be_any_power():
    assert verdict("trace(kron(kron(A, A), kron(B, B)) + eye(n^4)) = n^4") == "refuted"


def test_an_order_too_large_to_show_its_parity_has_no_value():
    t = sp.Symbol("t")
    with pytest.raises(Imprecise):
        PointEvaluator({t: 1 - sp.S(10) ** 40}, 300).value(sp.besselj(t, 5))


def test_complex_eigenvalues_refute_nothing():
    assert verdict("lambda_max([[0, 1], [-1, 0]]) = 5") == "undecided"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "assuming", "expected"),
    [
        ("rank(x*y.T) <= 1", None, "supported"),
        ("lambda_max(S) > lambda_min(S)", "symmetric(S) and n > 1", "refuted"),
        ("rank((A - 7*eye(n))^3) = rank((A - 7*eye(n))^4)", None, "refuted"),
        ("norm(A, 1) <= 4*norm(A, 2)", None, "refuted"),
        ("X.T*inv(A)*X <= 0.99*C", "[[A, X], [X.T, C]] > 0", "refuted"),
    ],
)
def test_the_trials_reach_ties_nilpotent_matrices_and_large_sizes(statement, assuming, expected):
    assert verdict(statement, assuming) == expected


def test_a_claim_is_worded_as_it_was_typed():
    text = "rank([[A, 0], [V, C]]) = norm(kron(diag(x), vec(U)), oo) + sigma_min(hadamard(A, B))"
    assert as_text(typed(text)[0]) == text


def test_an_integral_over_a_whole_vector_is_refused():
    with pytest.raises(InputError, match="not a whole vector"):
        verdict("Integral(exp(-x.T*A*x/2), (x, 0, 1)) = 1")


def test_a_kernel_refuses_a_rank_by_name():
    with pytest.raises(InputError, match="only verify can compute rank"):
        sg.compile("rank([[x, 1], [1, x]])", "x")


def test_matrices_that_are_written_out_are_joined_at_once():
    assert parse("[[eye(2), [1, 2]], [0, 3]]") == sp.Matrix([[1, 0, 1], [0, 1, 2], [0, 0, 3]])
    assert parse("vec(kron([[1, 2]], [1, 3]))") == sp.Matrix([1, 3, 2, 6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[A, X], [X, C]]", "side by side have n and p rows"),
        ("[[A, X], [0, 0]]", "block of zeros is unclear"),
        ("lambda_max(X)", "takes a square matrix"),
        ("hadamard(A, X)", "of one shape"),
        ("kron(A, t)", "takes a matrix"),
        ("norm(A, 3)", "the order 1, 2 or oo"),
    ],
)
def test_operands_that_do_not_fit_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, textbook.SYMBOLS)
