import pytest

from symgeom.verification.driver import limited_verify

SHAPES = "A[n,n] B[n,n] C[p,p] X[n,p] V[p,n] x[n] y[n]"
BLOCKS = r"\begin{pmatrix} A & X \\ V & C \end{pmatrix}"


def judge(statement, symbols=SHAPES):
    return limited_verify(statement, None, None, symbols, 600)


@pytest.mark.parametrize("symbols", [SHAPES, ""], ids=["declared", "guessed"])
@pytest.mark.parametrize(
    "statement",
    [
        rf"\det {BLOCKS} = \det(A) \det(C - V A^{{-1}} X)",
        BLOCKS + r" = \begin{pmatrix} I & 0 \\ V A^{-1} & I \end{pmatrix}"
        r"\begin{pmatrix} A & X \\ 0 & C - V A^{-1} X \end{pmatrix}",
        r"\operatorname{vec}(AX) = (I \otimes A) \operatorname{vec} X",
    ],
)
def test_sizes_follow_from_blocks_and_kronecker_products(statement, symbols):
    assert judge(statement, symbols).verdict == "proved"


@pytest.mark.parametrize(
    ("statement", "plain"),
    [
        (r"\mathbf{1}^\top \operatorname{diag}(A) = \det A", "ones(n).T*diag(A) = det(A)"),
        (r"\operatorname{diag}(A) = A \odot B", "diag(diag(A)) = hadamard(A, B)"),
        (r"\lambda_{\min}(A) = \sigma_{\max}(X)", "lambda_min(A) = sigma_max(X)"),
        (r"\|A\|_2 = \|x\|_\infty", "norm(A, 2) = norm(x, oo)"),
        (r"\operatorname{rank} X = n", "rank(X) = n"),
        (r"{}_2F_1(1, 1; 2; t) = \log t", "hyp2f1(1, 1, 2, t) = log(t)"),
    ],
)
def test_a_false_statement_is_refuted_as_it_was_read(statement, plain):
    found = judge(statement)
    assert (found.verdict, found.read_as) == ("refuted", plain)


@pytest.mark.parametrize(
    "statement", [r"\|A\| = \|A\|_F", r"\|A\|_1 = \|A\|_F", r"\|\operatorname{diag} A\|_F = 0"]
)
def test_a_notation_with_two_meanings_is_never_refuted(statement):
    assert judge(statement).verdict == "undecided"
