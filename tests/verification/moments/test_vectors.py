import numpy as np
import pytest

from symgeom.errors import InputError
from symgeom.verification.driver import limited_verify
from symgeom.verification.moments import vectors

SHAPES = "A[n,n] B[p,n] S[n,n] X[n,p] a[n] b[p] e[n] m[n] x[n] y[n]"
VARIANCE = "Var[x.T*A*x] = 2*trace(A*S*A*S) + 4*m.T*A*S*A*m"
HAT = "X*inv(X.T*X)*X.T"


def check(row, random="e x y"):
    claim, _, condition = row.partition(";")
    return limited_verify(claim, None, condition.strip() or None, SHAPES, 60, random)


def slow(row):
    return pytest.param(row, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "row",
    [
        "Cov[B*x + b] = B*Cov[x]*B.T",
        "E[x.T*A*x] = trace(A*S) + m.T*A*m; E[x] = m and Cov[x] = S",
        f"E[norm(y - {HAT}*y)^2] = (n - p)*v; y = X*b + e and E[e] = 0 and Cov[e] = v*eye(n)",
        slow(f"{VARIANCE}; x ~ Normal(m, S) and symmetric(A)"),
        slow("E[dot(x, y)^2] = trace(E[x*x.T]*E[y*y.T]); independent(x, y)"),
        slow("Cov[x + y] >= 0"),  # it fails for some matrices in the place of Cov[x, y]
    ],
)
def test_a_true_claim_is_proved(row):
    assert check(row).verdict == "proved"


@pytest.mark.parametrize(
    "row", ["Cov[x + y] = Cov[x] + Cov[y]", "Var[a.T*x] > 0", f"{VARIANCE}; x ~ Normal(m, S)"]
)
def test_a_false_claim_is_refuted(row):
    assert check(row).verdict == "refuted"


def test_a_counterexample_is_a_joint_law_that_breaks_the_claim():
    point = {
        str(key): value for key, value in check("Cov[x, y] = Cov[y, x]").counterexample.items()
    }
    left, right = (np.array(point[name], dtype=float) for name in ("L[x]", "L[y]"))
    assert not np.allclose(left @ right.T, right @ left.T)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (f"{VARIANCE}; E[x] = m and Cov[x] = S and symmetric(A)", "needs a law"),
        ("E[dot(x, y)^2] = n; x ~ Normal(0, eye(n)) and y ~ Normal(0, eye(n))", "independent"),
        ("E[norm(x)] >= 0", "only for polynomials"),
        ("E[x.T*x] = 1; norm(x) = 1", "only inside"),
        ("E[x | y] = E[x]", "conditions"),
    ],
)
def test_an_open_claim_says_why(row, reason):
    result = check(row)
    assert result.verdict == "undecided"
    assert reason in result.method


def test_the_definition_overrules_a_wrong_mean(monkeypatch):
    monkeypatch.setattr(vectors._JointLaw, "_by_derivatives", lambda law, f, _: f.subs(law.means))
    assert check("E[x.T*A*x] = E[x].T*A*E[x]").method == "the exact and numeric means differ"


@pytest.mark.parametrize(
    ("row", "cause"),
    [("E[A*x] = A*m", 'random="x"'), ("E[x] = m; x ~ Normal(m, 1)", "a covariance matrix")],
)
def test_bad_input_is_refused_with_its_cause(row, cause):
    with pytest.raises(InputError, match=cause):
        check(row, random="")
