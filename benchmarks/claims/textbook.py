"""Textbook identities of matrices and sums, each with a mistake that makes it false.

In a statement, ``{right|wrong}`` marks the mistake. An assumption may hold the mistake too.
"""

import re
from typing import NamedTuple

SYMBOLS = (
    "A[n,n] B[n,n] D[n,n] S[n,n] Q[n,n] H[n,n] C[p,p] X[n,p] U[n,p] V[p,n] "
    "x[n] y[n] u[n] v[n] w[n] b[p] z[p]"
)


class Identity(NamedTuple):
    """A statement and its assumption, as text."""

    statement: str
    assuming: str = "True"

    def version(self, holds: bool) -> "Identity":
        """Return the identity itself, or its false twin."""
        choice = r"\1" if holds else r"\2"
        return Identity(*(re.sub(r"\{([^{}|]*)\|([^{}|]*)\}", choice, text) for text in self))

    def twins(self) -> tuple["Identity", "Identity"]:
        """Return the identity itself, and its false twin."""
        return self.version(True), self.version(False)


def identities(table: str) -> list[Identity]:
    """Read one identity from each line, which an indented one continues."""
    rows = table.strip().replace("\n    ", " ").splitlines()
    return [Identity(*row.split(" if ")) for row in rows]


ALGEBRA = identities("""
(X*V).T = {V.T*X.T|X*V}
inv(A*B) = {inv(B)*inv(A)|inv(A)*inv(B)}
inv(A.T) = inv(A){.T|}
(A + B)^2 = A^2 + {A*B + B*A|2*A*B} + B^2
inv(A + U*C*V) = inv(A) - inv(A)*U*inv({inv(C)|C} + V*inv(A)*U)*V*inv(A)
inv(A + u*v.T) = inv(A) - inv(A)*u*v.T*inv(A)/(1 + {v.T*inv(A)*u|u.T*inv(A)*v})
inv(eye(n) + U*V)*U = U*inv(eye(p) {+|-} V*U)
inv(X.T*X + t*eye(p))*X.T = X.T*inv(X*X.T + {t|2*t}*eye(n)) if t > 0
inv(A) - inv(B) = inv(A)*({B - A|A - B})*inv(B)
inv(inv(A) + inv(B)) = A*inv(A + B)*{B|A}
inv(A + B) = inv(A) - inv(A + {A*inv(B)*A|B})
inv(inv(C) + X.T*inv(S)*X)*X.T*inv(S) = C*X.T*inv(X*C*X.T + {S|S.T})
(eye(n) - ones(n, n)/{n|(n + 1)})^2 = eye(n) - ones(n, n)/n
inv(eye(n) + t*ones(n, n)) = eye(n) - t*ones(n, n)/(1 + {n*|}t)
(eye(n) - {2*|}v*v.T/norm(v)^2)^2 = eye(n)
Q*Q.T = eye(n) if {orthogonal|symmetric}(Q)
norm(Q*x) = norm(x) if {orthogonal|idempotent}(Q)
(eye(n) - H)^2 = eye(n) - H if {idempotent|symmetric}(H)
(x - inv(S)*y).T*S*(x - inv(S)*y) = x.T*S*x - 2*y.T*x + y.T*inv(S)*y if {symmetric|invertible}(S)
norm(x + y)^2 + norm(x - y)^2 = 2*norm(x)^2 + {2*|}norm(y)^2
S^(-1/2)*S*S^(-1/2) = {eye(n)|S} if positive_definite(S)
""")

REGRESSION = identities("""
H*H = {H|eye(n)} if H = X*inv(X.T*X)*X.T
trace(X*inv(X.T*X)*X.T) = {p|n}
X.T*(y - X*b) = 0 if b = {inv(X.T*X)*|}X.T*y
norm(y)^2 = norm(H*y)^2 {+|-} norm(y - H*y)^2 if H = X*inv(X.T*X)*X.T
norm(y - X*z)^2 = norm(y - X*b)^2 + norm(X*(z - b))^2 if X.T*X*b = {|2*}X.T*y
trace(X*inv(X.T*X + t*eye(p))*X.T) = {p|n} - t*trace(inv(X.T*X + t*eye(p))) if t > 0
inv(X.T*X - z*z.T)*z = inv(X.T*X)*z/(1 {-|+} z.T*inv(X.T*X)*z)
""")

TRACES = identities("""
trace(U*V) = {trace(V*U)|trace(U.T*V.T) + 1}
trace(A*B*S) = trace({S*A*B|B*A*S})
x.T*A*y = trace(A*{y*x.T|x*y.T})
trace(inv(B)*A*{B|B.T}) = trace(A)
trace(S*(A - A.T)) = 0 if {symmetric|invertible}(S)
det(A*B) = det(A) {*|+} det(B)
det(t*A) = t{^n|}*det(A)
det(inv(A).T) = {1/|}det(A)
det(eye(n) + U*V) = det(eye(p) {+|-} V*U)
det(A + u*v.T) = (1 + {v.T*inv(A)*u|u.T*inv(A)*v})*det(A)
det(A + U*C*V) = det(inv(C) + V*inv(A)*U)*{det(C)*|}det(A)
det(t*eye(n) + X*X.T) = t^({n - p|p - n})*det(t*eye(p) + X.T*X) if t > 0
det((1 - t)*eye(n) + t*ones(n, n)) = (1 - t)^(n - 1)*(1 + {(n - 1)|n}*t)
det(Q)^{2|3} = 1 if orthogonal(Q)
log(det(A*S)) = log(det(A)) {+|*} log(det(S)) if positive_definite(A) and positive_definite(S)
""")

DERIVATIVES = identities("""
diff(log(det(A)), A) = inv(A){.T|}
diff(det(A), A) = {det(A)*|}inv(A).T
diff(x.T*A*x, x) = {(A + A.T)|2*A}*x
hessian(x.T*S*x, x) = 2*S if {symmetric|invertible}(S)
diff(trace(V*X), X) = {V.T|2*V.T}
diff(trace(A*inv(S)), S) = -(inv(S)*A*inv(S)){.T|}
diff(trace(X.T*A*X), X) = ({A + A.T|2*A})*X
diff(norm(y - X*b)^2, b) = {-|}2*X.T*(y - X*b)
diff(norm(x), x) = x/norm(x){|^2}
diff(A*x, x) = A{|.T}
diff(inv(A + t*B), t) = {-|}inv(A + t*B)*B*inv(A + t*B)
diff(log(det(A + t*B)), t) = trace(inv(A + t*B){*B|})
diff(-log(det(S))/2 - x.T*inv(S)*x/2, S) = (inv(S)*x*x.T*inv(S) {-|+} inv(S))/2
    if positive_definite(S)
diff(log(det(X.T*X)), X) = {2*|}X*inv(X.T*X)
diff(sum(softplus(X*b)), b) = X.T*sigmoid({|-}X*b)
""")

ORDER = identities("""
X.T*X {>=|>} 0
x.T*S*x >= 0 if {positive_semidefinite|symmetric}(S)
X.T*A*X >= X.T*B*X if {A >= B|symmetric(A) and symmetric(B)}
{inv(B) >= inv(A)|A*A >= B*B} if A >= B and B > 0 and A > 0
eye(n) >= {|2*}X*inv(X.T*X)*X.T
dot(x, y)^2 <= dot(x, x)*dot(y, {y|x})
trace(A*S) >= 0 if A >= 0 and {S >= 0|symmetric(S)}
""")

_MEAN = "(Sum(x[j], (j, 1, n))/n)"
SUMS = identities(f"""
Sum((x[i] - {_MEAN})^2, (i, 1, n)) = Sum(x[i]^2, (i, 1, n)) - {{n*|}}{_MEAN}^2
Sum(x[i] {{-|+}} {_MEAN}, (i, 1, n)) = 0
Sum((x[i] - t)^2, (i, 1, n)) = Sum((x[i] - {_MEAN})^2, (i, 1, n)) + {{n*|}}({_MEAN} - t)^2
Sum((x[i] - x[k])^2, (i, 1, n), (k, 1, n)) = {{2*|}}n*Sum((x[i] - {_MEAN})^2, (i, 1, n))
Sum((x[i] - {_MEAN})*y[i], (i, 1, n))
    = Sum(x[i]*y[i], (i, 1, n)) - {{|n*}}{_MEAN}*Sum(y[i], (i, 1, n))
Sum(x[i]^2, (i, 1, n))*Sum(y[i]^2, (i, 1, n)) - Sum(x[i]*y[i], (i, 1, n))^2
    = Sum((x[i]*y[j] - x[j]*y[i])^2, (i, 1, n), (j, 1, n)){{/2|}}
Sum(x[i + 1] - x[i], (i, 1, n - 1)) = x[n] {{-|+}} x[1]
diff(Sum((x[i] - t)^2, (i, 1, n)), t) = {{-|}}2*Sum(x[i] - t, (i, 1, n))
diff(Sum(x[i]^2, (i, 1, n)), x[k]) = {{2*|}}x[k]
trace(A*B) = Sum(A[i, j]*B[{{j, i|i, j}}], (i, 1, n), (j, 1, n))
(A*x)[i] = Sum(A[{{i, j|j, i}}]*x[j], (j, 1, n))
""")

GROUPS = {
    "algebra": ALGEBRA,
    "regression": REGRESSION,
    "traces and determinants": TRACES,
    "derivatives": DERIVATIVES,
    "order": ORDER,
    "sums": SUMS,
}
