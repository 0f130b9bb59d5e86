"""Claims on blocks, products, spectra, hypergeometric functions and jumps, with their mistakes.

The notation and the shapes are those of `textbook`.
"""

from .arrays import in_other_variables
from .terms import Draw
from .textbook import Identity, identities

_M, _SCHUR = "[[A, U], [V, C]]", "(C - V*inv(A)*U)"
BLOCKS = identities(f"""
{_M}*[x, b] = [A*x + U*b, V*x {{+|-}} C*b]
[[A, B], [S, Q]].T = [[A.T, {{S.T], [B.T|B.T], [S.T}}, Q.T]]
[[A, B]]*[S, Q] = A*S + {{B*Q|Q*B}}
[[X, A]].T*[[X, A]] = [[X.T*X, X.T*A], [A{{.T|}}*X, A.T*A]]
trace({_M}^2) = trace(A^2) + {{2*|}}trace(U*V) + trace(C^2)
det({_M}) = det(A)*det(C {{-|+}} V*inv(A)*U)
det({_M}) = det(C)*det(A - U*inv(C{{|.T}})*V)
det([[A, B], [0, S]]) = det(A){{*|+}}det(S)
det([[A, x], [y.T, t]]) = det(A)*(t - {{y.T*inv(A)*x|x.T*inv(A)*y}})
inv([[A, U], [0, C]]) = [[inv(A), {{-|}}inv(A)*U*inv(C)], [0, inv(C)]]
inv({_M}) = [[inv(A) {{+|-}} inv(A)*U*inv{_SCHUR}*V*inv(A), -inv(A)*U*inv{_SCHUR}],
    [-inv{_SCHUR}*V*inv(A), inv{_SCHUR}]]
[x, b].T*inv(diag(A, C))*[x, b] = x.T*inv(A)*x + b.T*{{inv(C)|C}}*b
{_M} = [[eye(n), 0], [V*inv(A), eye(p)]]*[[A, U], [0, {{{_SCHUR}|C}}]]
""")

PRODUCTS = identities("""
kron(A, C)*kron(B, V*U) = kron({A*B|B*A}, C*V*U)
kron(A, B).T = kron({A.T, B.T|B.T, A.T})
inv(kron(A, B)) = kron({inv(A), inv(B)|inv(B), inv(A)})
trace(kron(A, C)) = trace(A){*|+}trace(C)
det(kron(A, C)) = det(A)^{p*det(C)^n|n*det(C)^p}
vec(A*X*C) = kron(C{.T|}, A)*vec(X)
vec(A).T*vec(B) = trace(A{.T|}*B)
vec(X).T*kron(C, A)*vec(U) = trace(X.T*A*U*C{.T|})
x.T*hadamard(A, B)*y = trace(diag(x)*A*diag(y)*B{.T|})
diag(A*B{.T|}) = hadamard(A, B)*ones(n)
diag(x)*A*diag(y) = hadamard(A, {x*y.T|y*x.T})
trace(diag(x)*A) = x.T*{diag(A)|A*ones(n)}
""")

SPECTRA = identities("""
x.T*S*x <= lambda_{max|min}(S)*x.T*x if symmetric(S)
lambda_max(S + Q) {<=|=} lambda_max(S) + lambda_max(Q) if symmetric(S) and symmetric(Q)
lambda_min(S) {<=|<} trace(S)/n if symmetric(S)
lambda_max(inv(S)) = 1/lambda_{min|max}(S) if S > 0
lambda_max(A.T*A) = {sigma_max|lambda_max}(A)^2
sigma_min(A)*norm(x) {<=|<} norm(A*x)
norm(A*B, 2) <= norm(A, 2)*{norm(B, 2)|sigma_min(B)}
norm(X, 2) {<=|<} norm(X)
norm(X, 2)^2 <= norm(X, 1)*norm(X, {oo|1})
norm(X.T, 1) = norm(X, {oo|1})
norm(A*x, oo) <= norm(A, {oo|1})*norm(x, oo)
""")

RANKS = identities("""
rank(X.T*X) = {rank(X)|min(n, p)}
rank(A*B) {<=|=} min(rank(A), rank(B))
rank(A + B) {<= rank(A) + rank(B)|>= rank(A) - 1}
rank(A*B) >= rank(A) + rank(B) - {n|1}
rank(A*B) = rank({B.T*A.T|B*A})
rank(A*{A.T|A}) = rank(A)
rank([[A, B], [0, S]]) {>=|=} rank(A) + rank(S)
rank(kron(A, C)) = rank(A){*|+}rank(C)
""")

# In these two tables, @ is a positive term.
_HYPERGEOMETRIC = identities("""
hyp2f1(1, 1, 2, {-|}1/(1 + @)) = (1 + @)*log(1 + 1/(1 + @))
hyp2f1(a, 2, 2, -@) = (1 + @)^({-|}a)
hyp2f1(1/2, 1, 3/2, -@^2) = {atan|asinh}(@)/@
hyp2f1(a, 1/3, 2, -@) = (1 + @)^(-a)*hyp2f1(a, {5/3|1/3}, 2, @/(1 + @))
hyp1f1(a, 3/2, @) = exp(@)*hyp1f1(3/2 - a, 3/2, {-|}@)
hyp1f1(1/2, 3/2, -@^2) = sqrt(pi)*erf(@)/({2*|}@)
Subs(diff(hyp1f1(a, 2, s), s), s, @) = a*hyp1f1(a + 1, {3|2}, @)/2
""")
_JUMPS = identities("""
Limit((floor(s + @/s) - floor(s)){/s|}, s, oo) = 0
Limit({s*|}(ceiling(1/s + @*s) - ceiling(1/s)), s, 0) = 0
Limit((floor(s + @*sin(s)/s) - floor(s)){/s|}, s, oo) = 0
Limit(exp(-s*({@ + |}sin(@*s)^2)), s, oo) = 0
Limit({sin|tan}(@*s)/s, s, oo) = 0
Limit(sign(cos(s) + 1 {+ @|- @/s}), s, oo) = 1
Limit(Piecewise((1, log(log(s)) {<|>} 100*@), (0, True)), s, oo) = 0
""")
_POSITIVE = ("(1/3)", "(2)", "(7/5)", "(t)", "(1 + t^2)", "(t/(1 + t))")


def _of_scalars(table: list[Identity], draw: Draw) -> tuple[Identity, Identity]:
    statement = draw.choice(table).statement.replace("@", draw.choice(_POSITIVE))
    return Identity(statement, "t > 0").twins()


#: Each builds a true claim and its false twin. An inverse would leave out the singular matrices.
STRUCTURES = {
    "blocks": lambda draw: in_other_variables(draw.choice(BLOCKS), draw),
    "Kronecker and Hadamard products": lambda draw: in_other_variables(draw.choice(PRODUCTS), draw),
    "eigenvalues and norms": lambda draw: in_other_variables(draw.choice(SPECTRA), draw),
    "ranks": lambda draw: in_other_variables(draw.choice(RANKS), draw, may_invert=False),
    "hypergeometric functions": lambda draw: _of_scalars(_HYPERGEOMETRIC, draw),
    "limits with jumps": lambda draw: _of_scalars(_JUMPS, draw),
}
