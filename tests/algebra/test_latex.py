# ruff: noqa: E501
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import symgeom as sg
from symgeom.algebra.cursor import by_name
from symgeom.algebra.latex import translate

ARRAYS = "A[n,n] B[n,n] x[n] y[n]"

SCALARS = r"""
\frac12 x + \tfrac{a}{b} + {a \over 2}          :: x/2 + a/b + a/2
\sqrt[3]{x} + \sqrt[n]{y} + \sqrt2 x            :: cbrt(x) + y^(1/n) + sqrt(2)*x
x^23                                            :: 3*x^2
e^{-x^2/2\sigma^2}                              :: exp(-x^2/(2*sigma^2))
\sin 2x - 2\sin x\cos x + \sin^2 x              :: sin(2*x) - 2*sin(x)*cos(x) + sin(x)^2
\log 2\pi\sigma^2 + \log x\,y + \log_2 8        :: log(2*pi*sigma^2) + log(x)*y + 3
\sin x/x + \cos\pi/4 + \tan^{-1} x              :: sin(x)/x + cos(pi/4) + atan(x)
\exp\bigl\{x\bigr\} \exp\!\left[y\right]        :: exp(x)*exp(y)
p(1-p) + n(n+1)!                                :: p*(1 - p) + n*factorial(n + 1)
a(b+c) - ab                                     :: a*(b + c) - a*b
f(x+h) - f'(x) + f''(2x)                        :: f(x+h) - diff(f(x),x) + Subs(diff(f(t),t,2),t,2*x)
||a|-|b|| + a|b| + \lfloor x\rfloor             :: abs(abs(a) - abs(b)) + a*abs(b) + floor(x)
\Gamma^2\{a+1\} \sin(n+1)x {\sum_{k=1}^n} k       :: gamma(a + 1)^2*sin((n + 1)*x)*Sum(k, (k, 1, n))
{n\choose k} \binom{n}{2} (2n)!!                :: binomial(n, k)*binomial(n, 2)*factorial2(2*n)
\Gamma(a) B(a,b) \psi(a) \Phi(z) \phi(z)        :: gamma(a)*beta(a, b)*digamma(a)*normcdf(z)*normpdf(z)
\hat\theta_n + \theta^* + x_{\max}              :: θ̂_n + theta_star + x_max
\sum_{i=1}^n a_i + b_i + \sum_j c_j + d         :: Sum(a_i + b_i, (i, 1, n)) + Sum(c_j, (j, 1, J)) + d
\sum_{k\ge0} x^k                                :: Sum(x^k, (k, 0, oo))
\sum_{1\le i<j\le n} a_{ij}                     :: Sum(Sum(a_{i,j}, (j, i + 1, n)), (i, 1, n))
\prod_{i=1}^n a_i \prod_{j=1}^m b_j             :: Product(a_i, (i, 1, n))*Product(b_j, (j, 1, m))
x_1^2 + \cdots + x_n^2                          :: Sum(x_k^2, (k, 1, n))
\int_0^1 \frac{dx}{1+x^2}                       :: Integral(1/(1 + x^2), (x, 0, 1))
\int_0^\infty \mathrm{d}x\, e^{-dx}/d           :: Integral(exp(-d*x)/d, (x, 0, oo))
\int_0^1\!\!\int_0^x xy + 1\,dy\,dx             :: Integral(Integral(x*y + 1, (y, 0, x)), (x, 0, 1))
\lim_{x\to0^+} x\log x                          :: Limit(x*log(x), x, 0, '+')
\frac{\partial^2}{\partial x\partial y} x^2y    :: diff(x^2*y, x, y)
\frac{d^2y}{dx^2} + y                           :: diff(y(x), x, 2) + y(x)
\frac{d}{d\sigma^2} \log\sigma                  :: diff(log(sigma), sigma)/diff(sigma^2, sigma)
\left[x^3\right]_0^1                            :: Subs(x^3, x, 1) - Subs(x^3, x, 0)
\left.\frac{d}{dt} e^{at}\right|_{t=0}          :: Subs(diff(exp(a*t), t), t, 0)
\begin{cases}x & \text{if } x>0,\\ 0 & \text{otherwise}\end{cases} :: Piecewise((x, x > 0), (0, True))
\mathbf{1}\{x>0\} + (x-1)_+                     :: Piecewise((1, x > 0), (0, True)) + max(x - 1, 0)
\det\begin{pmatrix}a&b\\c&d\end{pmatrix}        :: a*d - b*c
\mathbb{E}X^2 + {\rm Var}(X) + E[Y\mid X]       :: E[X^2] + Var[X] + E[Y | X]
\Pr(|X| > t)                                    :: P[abs(X) > t]
X \sim \mathcal{N}(\mu, v)                      :: X ~ Normal(mu, sqrt(v))
m(m-1)\cdots(m-r+1)                             :: Product(m - k, (k, 0, r - 1))
1 + 3 + \dots + (2m-1)                          :: Sum(1 + 2*k, (k, 0, m - 1))
1 + q + q^2 + \cdots                            :: 1 + Sum(q^(1 + k), (k, 0, oo))
1 - \frac{t^2}{2!} + \frac{t^4}{4!} - \cdots    :: 1 + Sum(-(-1)^k*t^(2 + 2*k)/factorial(2 + 2*k), (k, 0, oo))
\frac{2}{\pi(4 + t^2)}                          :: 2/(pi*(4 + t^2))
\int_0^1 g - \int_1^2 h                         :: Integral(g(t0), (t0, 0, 1)) - Integral(h(t0), (t0, 1, 2))
\sum_{i=1}^m w_i \cdot (x_i - \bar x)           :: Sum(w_i*(x_i - x̄), (i, 1, m))
\frac{\partial u}{\partial x_j}                 :: diff(u(x_j), x_j)
\begin{array}{rcl} a &=& b \\ c &=& 1 \end{array} :: a = b and c = 1
\sum_{a=1}^2 \sum_{c=1}^3 t_{pac}               :: Sum(Sum(t_{p,a,c}, (c, 1, 3)), (a, 1, 2))
\sum_{n=1}^3 \sum_j u_{jn}                      :: Sum(Sum(u_{j,n}, (j, 1, J)), (n, 1, 3))
\sinh it + \Delta\hat t + \Delta t              :: sinh(sqrt(-1)*t) + Δt̂ + Δt
g(e) - e                                        :: g(e) - e
u = t^* \\ v = 2 \penalty100                    :: u = t_star and v = 2
\sum_i n_i                                      :: Sum(n_i, (i, 1, I))
b_{m+1} + \dots + b_n                           :: Sum(b_k, (k, m + 1, n))
\sum_1^\infty r t^r + \Sigma_{j=1}^m j          :: Sum(r*t^r, (r, 1, oo)) + Sum(j, (j, 1, m))
\sum_{|k| \le m} k^2                            :: Sum(k^2, (k, -m, m))
\sum_{i=1, i\ne j}^m w_i                        :: Sum(Piecewise((w_i, i != j), (0, True)), (i, 1, m))
w_j + \sum_{i\ne j} w_i w_j                     :: w_j + Sum(Piecewise((w_i*w_j, i != j), (0, True)), (i, 1, n))
\int_0^t s'^2 \,ds'                             :: Integral(`s′`^2, (`s′`, 0, t))
\sum_{i=1}^m y_i \bar y_m                       :: Sum(y_i*Sum(y_j, (j, 1, m))/m, (i, 1, m))
RSS/TSS + XYZ + PQR - RQP                       :: RSS/TSS + X*Y*Z
\pi(1-\pi)                                      :: `π`*(1 - `π`)
\pause \uncover<2->{x + 1}                      :: x + 1
1 + 2/n \to 1                                   :: Limit(1 + 2/n, n, oo) = 1
x \in (0, 1], \quad a, b > 0                    :: x > 0 and x <= 1 and a > 0 and b > 0
(f - g)(t) + (f \circ g)'(t)                    :: f(t) - g(t) + diff(f(g(t)), t)
u_0 v_m + u_1 v_{m-1} + \dots + u_m v_0         :: Sum(u_k*v_{m-k}, (k, 0, m))
1 + at + \frac{a^2}{2!} t^2 + \dots             :: 1 + Sum(a^(1 + k)*t^(1 + k)/factorial(1 + k), (k, 0, oo))
\sum_{k=1}^m u_k u_{2^k}                        :: Sum(u[k]*u[2^k], (k, 1, m))
(u + iv)^2 + cx + dy                            :: (u + sqrt(-1)*v)^2 + c*x + d*y
\mathcal{F}\{g(t)\} + q({\bf r, s})             :: `ℱ`(g(t)) + q(r, s)
m_{+j} - m_j                                    :: mPlusI_j - m_j
u^{k+1} = u^k - h v^k                           :: uAt_{k+1} = uAt_k - h*vAt_k
\theta^0 - \hat\theta^R + \omega_j^l              :: thetaAt_0 - θ̂_R + omegaAt_{j,l}
w_1^S = 1 - w_0^S                               :: wS_1 = 1 - wS_0
\sum_{t=0}^\infty \gamma^t r_t + (u^a)^b - u^{ab} :: Sum(gamma^t*r_t, (t, 0, oo)) + (u^a)^b - u^(a*b)
\ddot u + u                                     :: diff(u(t), t, 2) + u(t)
\frac{d^m}{du^m} g(u)                           :: diff(g(u), (u, m))
e^{-u} u^i / i!                                 :: exp(-u)*u^i/factorial(i)
\hat\pi - \pi                                   :: π̂ - `π`
v = a + bu + e                                  :: v = a + b*u + e
\psi(t) = 1 - t                                 :: ψ(t) = 1 - t
\mathrm{K}_\lambda(u)                            :: besselk(lambda, u)
\sum_{j=1}^m b_{i(j+1)} b_{ij}                  :: Sum(b_{i,j+1}*b_{i,j}, (j, 1, m))
\frac1N \sum_i u_i                              :: Sum(u_i, (i, 1, N))/N
1(a = b) + [a < b] + \mathbb{1}_{(0,1]}(a)      :: Piecewise((1, a = b), (0, True)) + Piecewise((1, a < b), (0, True)) + Piecewise((1, a > 0 and a <= 1), (0, True))
u \underbrace{- v}_{\text{note}} + {\mathbb{V}ar}(Y) + E Y :: u - v + Var[Y] + E[Y]
w_1 (u^2 + v^2) - \eta(1 - u)                   :: w_1*(u^2 + v^2) - eta*(1 - u)
1/u \xrightarrow{u \to \infty} 0                 :: Limit(1/u, u, oo) = 0 and u -> oo
\forall u > 0, \log u < u                       :: log(u) < u and u > 0
MS_b = SS_b/(2 Dose_j)                          :: MS_b = SS_b/(2*Dose_j)
\sum_{j: v_j \le v} w_j                         :: Sum(Piecewise((w_j, v_j <= v), (0, True)), (j, 1, n))
\tau^{2(t)} - m^{(t)}                           :: tauAt_t^2 - mAt_t
M^{-1} \sum_m u_m + I_u(a, b)                   :: Sum(u_m, (m, 1, M))/M + betainc(a, b, u)
\zeta(s, u) + \operatorname{W}_{-1}(u) + \log{v}_j :: zeta(s, u) + LambertW(u, -1) + log(v_j)
\sum_{j+k=m} u^j v^k                            :: Sum(Sum(Piecewise((u^j*v^k, j + k = m), (0, True)), (k, 0, m)), (j, 0, m))
\sum_{j=1,\dots,m} j^r + \delta t + a           :: Sum(j^r, (j, 1, m)) + delta*t + a
V^\rho = 1 + \rho                               :: V_ρ = 1 + rho
u/m + m(\bar u)^2                               :: u/m + m*ū^2
k_j (1 - h_j) + u_j^s                           :: k_j*(1 - h_j) + uAt_{j,s}
\frac{u_1}{u_0}\frac{u_2}{u_1}\cdots\frac{u_t}{u_{t-1}} :: Product(u_k/u_{k-1}, (k, 1, t))
OQ = u^{b1} + \mathsf{VAR}(y)                   :: OQ = u_b1 + Var[y]
\mathbb{E} Y \mathbb{I}\{Y > 0\}                 :: E[Y*Piecewise((1, Y > 0), (0, True))]
g_{i,j} (u - v^2)^2 + w_{drop-off}              :: g_{i,j}*(u - v^2)^2 + w_dropminusoff
v = u \text{ if } u > 0 \text{ and } -u \text{ if } u \le 0 :: v = Piecewise((u, u > 0), (-u, u <= 0))
v &= u, & \text{if } u > 0, \\ &= 0, & \text{otherwise} :: v = Piecewise((u, u > 0), (0, True))
v = 1 \text{ for } u > 0 \quad 2 \text{ for } u < 0, \quad w = 3 :: v = Piecewise((1, u > 0), (2, u < 0)) and w = 3
v &= a \text{ for } u > 0 \\ &= b \text{ for } u > 0 :: v = a and a = b and u > 0
u \ge 0\; v > a\; w < b                         :: u >= 0 and v > a and w < b
u = a \ \ g(u) = b                              :: u = a and g(u) = b
u \le 2\, v \le w                               :: u <= 2*v and 2*v <= w
(iii)\; u = v \qquad (b) \quad v = w \qquad (iv) :: u = v and v = w
(a)\, u = 1 \wedge r = q                        :: a*u = min(1, r) and min(1, r) = q
\mathbb{I}(arm = 1) + \mathbb{1}_{xyz > 1}      :: Piecewise((1, arm = 1), (0, True)) + Piecewise((1, x*y*z > 1), (0, True))
K_{1.5}(u) + \Gamma(\mu) K_\mu(\theta u)        :: besselk(1.5, u) + gamma(mu)*besselk(mu, theta*u)
\frac{dg}{dt} - g(2t)                           :: diff(g(t), t) - g(2*t)
g\mleft(u\mright) + v{}_0 \rule{0pt}{2ex} + \underset{(1 \times 1)}{w} :: g(u) + v_0 + w
2u \xrightarrow[u \to 0]{} 0                    :: Limit(2*u, u, 0) = 0 and u -> 0
u =^{(a)} v \textcolor{white}{-1}               :: u = v
\sum_{u<k<v} k + \sum_{s \ne t} w_s w_t         :: Sum(k, (k, u + 1, v - 1)) + Sum(Sum(Piecewise((w_s*w_t, s != t), (0, True)), (t, 1, n)), (s, 1, n))
v_j = \sum_{i<j} u_{ij}                         :: v_j = Sum(u_{i,j}, (i, 1, j - 1))
\#\{i \le m : u_i > 0\}                         :: Sum(Piecewise((1, u_i > 0), (0, True)), (i, 1, m))
1 - u_1 z - u_2 z^2 - \dots - u_p z^p           :: 1 - Sum(u_k*z^k, (k, 1, p))
1 + uv + \dots + (uv)^m                         :: 1 + Sum((u*v)^k, (k, 1, m))
u_{11} + u_{22} + \cdots u_{mm}                 :: Sum(u_{k,k}, (k, 1, m))
\int_0^1 r\,dr \int_0^2 e^{ru} du               :: Integral(r*Integral(exp(r*u), (u, 0, 2)), (r, 0, 1))
\mathbb{1}\{u > 0, v > 0\} + I(u > 1 \lor v > 1) :: Piecewise((1, u > 0 and v > 0), (0, True)) + Piecewise((1, u > 1 or v > 1), (0, True))
\log 1/u + \sqrt{d \log m} + u^{1/p}(v/m)^p     :: log(1/u) + sqrt(d*log(m)) + u^(1/p)*(v/m)^p
ln u + \text{logistic}(u) + \mathbb{C}\text{ov}[Y, Z] :: log(u) + expit(u) + Cov[Y, Z]
w_1 (u_1)^3 + (1 - w_1)(u_2)^3                  :: w_1*u_1^3 + (1 - w_1)*u_2^3
\Pr(Z^0 = 1) + \mathbb{E}[Y^a \mid A]           :: P[ZAt_0 = 1] + E[YAt_a | A]
Y_{ij} = (\alpha\beta)_{ij} + \delta_{ij}       :: Y_{i,j} = αβ_{i,j} + delta_{i,j}
Acc = \frac{\delta g}{\delta u}                 :: Acc = diff(g(u), u)
\left\{\begin{array}{rl} u &= 1 \\ v &= 2 \end{array}\right. :: u = 1 and v = 2
u = v + w \quad u, v > 0                        :: u = v + w and u > 0 and v > 0
\int_0^u u\,du \int_0^u v\,dv                   :: Integral(u, (u, 0, u))*Integral(v, (v, 0, u))
V/RI + [2\,u\,v] + \sum_{k=1}^3 u_0^k            :: V/(R*I) + 2*u*v + Sum(u_0^k, (k, 1, 3))
u \le u \lor v \le v                            :: u <= max(u, v) and max(u, v) <= v
{d \over du} u^2 + {}^mC_r + \Beta(u, v)        :: diff(u^2, u) + binomial(m, r) + beta(u, v)
u^m + u^{m-1} v + \dots + v^m                   :: Sum(u^(m - k)*v^k, (k, 0, m))
1 + u + \dots + u^n + \dots                     :: 1 + Sum(u^k, (k, 1, oo))
\sum_{k \in \mathbb{N}_0} u^k + \lim_n 1/n      :: Sum(u^k, (k, 0, oo)) + Limit(1/n, n, oo)
\int_{|u| \le 1} u\,du + \iint_{\R^2} uv\,du\,dv :: Integral(u, (u, -1, 1)) + Integral(Integral(u*v, (u, -oo, oo)), (v, -oo, oo))
\sum_{k=1}^m \frac1k - \log m - \gamma          :: Sum(1/k, (k, 1, m)) - log(m) - EulerGamma
u = v \qquad [v > 0]                            :: u = v and v > 0
axy = yxa                                       :: a*x*y = y*x*a
\sum_k u_k = n                                  :: Sum(u_k, (k, 1, n)) = n
"""
MATRICES = r"""
(AB)^\top + B^T A^{\mathsf T} + A^{-\top}       :: (A*B).T + B.T*A.T + inv(A).T
\det(I + xy^\top) + \log|A| + \mathrm{tr}\,AB   :: det(eye(n) + x*y.T) + log(det(A)) + tr(A*B)
\|Ax\|_2^2 + \langle x,y\rangle + x\cdot y      :: norm(A*x)^2 + 2*dot(x, y)
\bm{ABx} + |x|_1 \mathbf{B A y}                 :: A*B*x + sum(abs(x))*B*A*y
\nabla_x\, x'Ax                                 :: diff(x.T*A*x, x)
\sum_{i,j} \mathbf{A}_{ij} x_i + A_{12}         :: Sum(Sum(A[i,j]*x[i], (j,1,n)), (i,1,n)) + A[1,2]
A^{-1}_{12} + (AB)^{-1}_{22} + \sum_{i=1}^n x(i) :: (inv(A))[1, 2] + (inv(A*B))[2, 2] + Sum(x[i], (i, 1, n))
\mathbf{tr}(A - B)' A (A - B) + tr[B]           :: tr((A - B).T*A*(A - B)) + tr(B)
|A|^{-T/2} + \|x\|^{2T}                          :: det(A)^(-T/2) + norm(x)^(2*T)
\det({}^tA) + \operatorname{tr} A'B           :: det(A.T) + tr(A.T*B)
\textbf{x}' A^{-1 T} \textbf{y}                 :: x.T*inv(A).T*y
"""


def pairs(table):
    return [[side.strip() for side in line.split("::")] for line in table.strip().splitlines()]


@pytest.mark.parametrize(("latex", "plain"), pairs(SCALARS))
def test_latex_reads_as_its_plain_text(latex, plain):
    assert sg.parse(f"${latex}$", functions=True) == sg.parse(plain, functions=True)


@pytest.mark.parametrize(("latex", "plain"), pairs(MATRICES))
def test_declared_shapes_give_matrix_notation_its_meaning(latex, plain):
    assert sg.parse(latex, ARRAYS) == sg.parse(plain, ARRAYS)


@pytest.mark.parametrize(
    ("latex", "remedy"),
    [
        ("$a(b+c)$", "declare the name"),
        ("$1/2x$", r"\\frac"),
        (r"\log(1+x)^2", "Add brackets"),
        (r"\log x/2", "Add brackets"),
        (r"\prod_{i=1}^n x_i \cdot c", "Add brackets"),
        (r"\frac{d}{dx}(x+1) x", "Add brackets"),
        (r"\sum_{i=1}^n a_i + b_i + 1", "Add brackets"),
        (r"2\frac12", "two numbers"),
        (r"a \pm b", "each sign"),
        (r"(AB)^\top", "Declare the shapes"),
        (r"\|x\|", "Declare the shapes"),
        (r"\int e^{-x^2} dx = \sqrt\pi", "no ends"),
        (r"\sum_{x \in S} x", "both ends"),
        (r"1 + 3 + \dots + n", "general term"),
        (r"1 + 2 + 4 + \dots + 2n", "general term"),
        (r"1 + \frac12 + \frac14 + \dots", "general term"),
        (r"1 + \frac{t^2}{2} + \frac{t^4}{24} + \dots", "general term"),
        (r"\operatorname{Re}(z)", "not computed"),
        (r"\sum_{k < n} x^k", "both ends"),
        (r"\sum_{k \text{ even}} x^k", "range of the sum"),
        (r"\mathbb{E} Y \log Y", "Add brackets"),
        ("$(f - u)(t)$", "combine functions"),
        ("$du = 2t dt$", "differential"),
        (r"t + \delta t", "increment"),
        ("$C_m^r$", "binomial"),
        ("$[m/2]$", "integer or fractional"),
        (r"t - \{t\}", "integer or fractional"),
        (r"w \bar w", "conjugate"),
        ("$2.5e-4$", "power of ten"),
        (r"\operatorname{supp} M", "operator"),
        ("$Be(t|u,v)$", "name of this function"),
        ("$y'' + y$", "derivative"),
        (r"\frac{\partial g}{\partial t}(a)", "may be a point"),
        ("$v_i = m_{ij} u_j$", "implied"),
        (r"\sum_j j w_j", "both ends"),
        (r"2 + t + t^2 + \dots", "general term"),
        (r"a = 1 \text{, mode}[x] = 2", "mode is not a known function"),
        (r"\begin{cases} 1 \\ 2 \end{cases}", "no condition"),
        (r"t \mid y, m \sim \mathrm{Exp}(m)", "t.y,m is not defined"),
        ("$PMF(3)$", "PMF is not a known function"),
        ("$Bias(t)$", "Bias is not a known function"),
        (r"\operatorname{lgo}(x)", "not a known function"),
        (r"\frac{1}{", "still open"),
        (r"\sum_{cases} u_i", "range is in words"),
        (r"u^{\mathrm{H}} M u", "conjugate transpose"),
        ("$2 u_q1$", "belong to the subscript"),
        (r"\frac{j}{m}, \quad j = 1, \dots, m", "states nothing"),
        (r"\dot u = \log u", "may be a derivative"),
        ("$(u)_m$", "rising factorial"),
        ("$(1 - L) u_t$", "lag operator"),
        (r"\Gamma^{-1}(u)", "inverse function"),
        (r"u^\mu v_\mu", "index or a power"),
        ("$g(u^k) - g(v)$", "index or a power"),
        ("$(1 - q) w_k^T$", "transpose, a label or a power"),
        ("$H_{jj}^{-1}$", "entry of the inverse"),
        ("$g^m(u)$", "power or a label"),
        ("$u' v + u v'$", "transpose"),
        ("$[A, B] = 0$", "commutator"),
        (r"L g(u) = 0", "operator"),
        ("$u^+ - u$", "positive part"),
        (r"\mathrm{d}u = 2", "differential"),
        (r"\partial_u + 1", "acts on nothing"),
        (r"\frac{dv}{du} \frac{du}{dt}", "both a function and a variable"),
        (r"\prod_{i=1}^n g(u_i) h(v)", "Add brackets"),
        ("$2 (a < b)$", "relation stands for a number"),
        (r"u_1 = 1, u_2 = \log v, \dots, u_m = v", "list is unclear"),
        (r"u = 1 \iff v = 1", "equivalence"),
        (r"\Pr(u = 1 \wedge v = 2)", "join two relations"),
        (r"u > 0 \vee v > 0", "join two relations"),
        (
            r"v > 1 \text{ if } u > 0 \text{ and } v < 1 \text{ if } u < 0",
            "conditions of their own",
        ),
        (r"0 \dots \dots m", "general term"),
        (r"\mystery{x}", "no meaning"),
        (r"\#\{k^2 : |k| \le 2\}", "set of indices"),
        ("$E(Y - m)^2$", "inside E"),
        ("$3/4 (1 - u)$", "slash divides"),
        (r"\mathrm{Ga}(u \mid a, b) + 1", "Gamma density"),
        (r"\lim_{k \in K, k \to \infty} 1/k", "one variable"),
        (r"u = 1 \implies v = 1 \implies w = 1", "one at a time"),
        ("$" + "(" * 200 + "x" + ")" * 200 + "$", "limit"),
    ],
)
def test_an_ambiguity_is_refused_with_its_remedy(latex, remedy):
    with pytest.raises(sg.InputError, match=remedy):
        sg.parse(latex, functions=True)


def test_a_declared_name_wins_over_the_usual_meaning():
    assert sg.parse(r"$e^x + \Gamma(a+b)$", ["e", "Gamma"]) == sg.parse(
        "e^x + Gamma*(a + b)", ["e", "Gamma"]
    )


def test_a_model_finds_its_names_in_any_spelling():
    model = sg.GradientModel(r"x_1^2 + x_2^2 + \theta \log\cosh(x_1 - x_2)", "x1 x2", "θ")
    assert model.psi == sg.parse("x1^2 + x2^2 + θ*log(cosh(x1 - x2))")


def test_the_other_side_settles_a_product():
    verdict = sg.verify("$a(b+c)$", "a*b + a*c")
    assert (verdict.verdict, verdict.read_as) == ("proved", "a*(b + c) = a*b + a*c")


def test_a_condition_beside_a_claim_is_assumed():
    assert sg.verify(r"\sqrt{x^2} = x, \quad x > 0").verdict == "proved"


def test_an_equation_in_a_list_of_conditions_is_assumed():
    claim = r"a^2 - b^2 = a - b \text{ for } a > 0,\ a + b = 1"
    assert sg.verify(claim).verdict == "proved"


@pytest.mark.parametrize(
    ("claim", "symbols", "verdict"),
    [
        (r"g'(u) = 2u, \quad g(u) = u^2", "", "proved"),
        (r"g'(u) = 3u, \quad g(u) = u^2", "", "refuted"),
        (r"g(2v) = 4 g(v) \text{ where } g(u) = u^2", "", "proved"),
        (r"\frac{dg}{du} = g, \quad g(u) = e^u", "", "proved"),
        (r"\sum_{i=1}^m w_i = 2 \sum_{i=1}^m u_i, \quad w_i = 2 u_i", "", "proved"),
        (r"X'(y - X\hat\beta) = 0, \quad \hat\beta = (X'X)^{-1} X'y", "X[n,p] y[n]", "proved"),
        (r"u_{m+1} = u_m + 1, \quad u_m = m + v", "", "undecided"),
        (r"u^2 - v^2 = u - v, \quad u > 0, \quad u + v = 1", "", "proved"),
        (r"\text{If } Y \sim \mathrm{poisson}(m), \text{ then } E[Y] = m", "", "proved"),
        (r"\mathbb{E}_{z \sim N(1, 4)}[z^2] = 5", "", "proved"),
        (r"\mathbb{E}_{z \sim U(0, 3)}[z] = 1", "", "refuted"),
        (r"W = W^\top, \quad W \in \mathbb{S}^m_{++}", "W[m,m]", "proved"),
        (r"\|W\|_F^2 = \sum_{i,j} w_{ij}^2", "W[m,p]", "proved"),
        (r"\log u \le u - 2, \text{ with equality iff } u = 1", "", "undecided"),
        (r"e = 2.718\dots", "", "undecided"),
    ],
)
def test_what_stands_beside_a_claim_is_used(claim, symbols, verdict):
    assert sg.verify(claim, symbols=symbols).verdict == verdict


def test_a_second_claim_of_the_same_form_is_not_assumed():
    assert sg.verify(r"\cos t \le 1, \quad \sin t \le 0").verdict == "refuted"


@pytest.mark.parametrize(
    ("latex", "symbols", "plain"),
    [
        (r"\|u - u'\|^2 = (u - u')'(u - u')", "", "norm(u - `u′`)^2 = (u - `u′`).T*(u - `u′`)"),
        (r"b = (X'X)^{-1} X' Y", "", "b = inv(X.T*X)*X.T*Y"),
        (r"\log|I - \eta H| = 0", "", "log(det(eye(n1) - eta*H)) = 0"),
        (r"\left|\left| x^0 - x \right|\right|", "x[n]", "norm(xAt_0 - x)"),
        (r"\mathbf{1}' x = \Phi(x^T x)", "x[n]", "ones(n).T*x = normcdf(x.T*x)"),
        (r"\nabla^2 f(x) = A", "x[n] A[n,n]", "hessian(f(x), x) = A"),
        (r"\min_{u > 0} u + 1/u = 2", "", "`min over u>0`(`any u` + 1/`any u`) = 2"),
        (r"(A^{(1)})^{-1} A^\top", "A[n,n]", "inv(AAt_1)*A.T"),
        (r"\sum_a u_{k,a}", "u_k[d]", "Sum(u_k[a], (a, 1, d))"),
        (r"{}_0F_1(; b; u)", "", "hyp0f1(b, u)"),
        (r"\mathrm{cov}(x) = \operatorname{diag} x", "x[n]", "Var[x] = diag(x)"),
        (r"u \sharp v := u \mp v", "", "`u\\sharp v` = u - `±`*v"),
        (r"u_{t,j} = M_{t,j}^\top v_{t,j}", "M[m,m] v[m]", "u_{t,j} = M_{t,j}.T*v_{t,j}"),
        (r"u_j = 0 \quad (j = 1, \dots, m)", "", "u_j = 0"),
        (r"|\mathcal{S}| \le 2", "", "size(𝒮) <= 2"),
        (r"\bm G(u) \bm G(u)'", "", "G(u)*G(u).T"),
        (r"(u - v)' W (u - v)", "", "(u - v).T*W*(u - v)"),
        (r"\log \mid \bm W \mid", "", "log(det(W))"),
        (r"w = a + \exp(u) + e", "", "w = a + exp(u) + e"),
        (r"w = u_{s-1:(s+1)} + \bm{v_{s}} + u_{<s}", "", "w = `u_{s-1:s+1}` + v_s + `u_{<s}`"),
        (r"w_{1k} + w_{2k} + S_{\mathrm{in,out}}", "", "w_{1,k} + w_{2,k} + S_in_out"),
        (r"\sum_{j=1}^m u_{ghj} = v_{gh}", "", "Sum(u_{g,h,j}, (j, 1, m)) = v_{g,h}"),
        (r"OS(t) = ln\frac{u1}{\mathrm{sd^2}(v)}", "", "`OS`(t) = log(u1/`sd`(v)^2)"),
        (r"u > 0 \quad\wedge\quad v > 1", "", "u > 0 and v > 1"),
        (r"\max_{i,j} u_{ij}", "", "`max over i, j`(u[`any i`, `any j`])"),
        (r"\|u\|_{W^{-1}}", "u[m] W[m,m]", "sqrt((u).T*(inv(W))*(u))"),
        (r"u \sim N_+(0, 1)", "", "u ~ Normal_plus(0, 1)"),
        (r"u \sim N_m(0, W)", "u[m] W[m,m]", "u ~ Normal(0, W)"),
        (r"u &= v = \\ &= w", "", "u = v and v = w"),
        (r"\sum_{i=1}^m v_i \bar v(t)", "", "Sum(v_i*`v̄`(t), (i, 1, m))"),
        (r"x \sim N(0, \Sigma)", "", "x ~ MultivariateNormal(0, Sigma)"),
        (r"u_{t+1} = M u_t", "M[m,m] u[m]", "u_{t+1} = M*u_t"),
        (r"\bm u_{t+1} = 2 \bm u_t", "u[m]", "u_{t+1} = 2*u_t"),
        (r"\sum_t \bm u_t", "u[T]", "Sum(u[t], (t, 1, T))"),
        (r"M(u_1, \dots, u_m)", "M[m,m]", "M*[[u_1, ..., u_m]]"),
        (r"\operatorname{{}_2F_1}(a, b; c; u)", "", "hyp2f1(a, b, c, u)"),
        (r"\mathbf{diag}(\pi)", "", "diag(`π`)"),
        (r"\text{where } u = v \text{ for } v > 0", "", "u = v"),
        (r"u_{ij} = 0, \quad i = {1, ..., n} \; j = 1, \dots, m \; k > 2", "", "u_{i,j} = 0"),
        (r"\text{total cost} = 2 u", "", "`total cost` = 2*u"),
        (r"u = \frac{\text{total cost}}{m}", "", "u = `total cost`/m"),
        (r"u = [a \; b \; c]^\top", "", "u = [[a, b, c]].T"),
        (r"u = [a \, b]_{a=0}^1", "", "u = Subs(a*b, a, 1) - Subs(a*b, a, 0)"),
        (r"W^+ u + (W^\top W)^+ u", "W[m,m] u[m]", "dagger(W)*u + dagger(W.T*W)*u"),
        (r"\det(W^* W)", "W[m,p]", "det(W.T*W)"),
        (r"\mathbb{E}\|Y - Y'\|", "", "E[norm(Y - `Y′`)]"),
        (r"\theta_t^1 + \theta_t^2", "", "thetaAt_{t,1} + thetaAt_{t,2}"),
        (r"\sum_{b=1}^B u_i^b", "", "Sum(uAt_{i,b}, (b, 1, B))"),
        (r"T(u + b) = u - b", "", "T(u + b) = u - b"),
        (r"u = \min\{k : w_k > 0\}", "", "u = `min over k, w_k>0`(`any k`)"),
        (r"u = [m - s, m + s]", "", "u = interval(m - s, m + s)"),
        (r"u = v \in [0, 1]^m", "", "u = v and v in [0, 1]^(m)"),
        (r"u^+ - u^- = u", "", "max(u, 0) - max(-u, 0) = u"),
        (
            r"\arraycolsep=2pt u^\circ = ln2 \, \delta_{ij}^2 \cos 30^\circ",
            "",
            "u_circ = log(2)*delta_{i,j}^2*cos(30*pi/180)",
        ),
        (r"\|W' - W\|_F + \mathrm{abs}(u)^\top u", "W[m,p] u[m]", "norm(`W′` - W) + Abs(u).T*u"),
        (r"U S V^* + W'^\top", "U[m,m] S[m,p] V[p,p] W[p,m]", "U*S*V.T + `W′`.T"),
        (r"\dot u = -u", "", "diff(u(t), t) = -u(t)"),
        (r"u = v, \qquad H \le 2 v w", "", "u = v and H <= 2*v*w"),
        (r"g(u)^2 \ge g(u), \quad g(u) \ge 1, \quad m \ge 2", "", "g(u)^2 >= g(u)"),
        (
            r"\det\begin{pmatrix} a \\ & b \\ & & \end{pmatrix}",
            "",
            "det([[a, 0, 0], [0, b, 0], [0, 0, 0]])",
        ),
        (r"\text{where } u = v, \; v > 0", "", "u = v"),
    ],
)
def test_the_uses_of_a_name_give_its_kind(latex, symbols, plain):
    (found,) = translate([latex], by_name(symbols or ()), True, guesses=True).formulas
    assert found.text == plain


def test_a_normal_vector_has_a_covariance():
    claim = r"E[x^\top A x] = \sigma^2 \operatorname{tr} A, \quad x \sim N(0, \sigma^2 I)"
    assert sg.verify(claim, symbols="x[n] A[n,n]").verdict == "proved"


@pytest.mark.parametrize(
    ("mean", "random"),
    [(r"\hat\beta", "betahat"), ("Y^{(0)}", "Y"), ("Y_{(2)}", "Y"), (r"\bar Y", "Y")],
)
def test_a_random_name_is_random_in_every_spelling_and_variant(mean, random):
    claim = rf"\mathbb{{E}}[Z {mean}] = {mean} \, \mathbb{{E}}[Z]"
    assert sg.verify(claim, random=f"Z {random}").verdict not in ("proved", "supported")


@pytest.mark.parametrize(
    ("latex", "law", "point"),
    [
        (r"\mathrm{Bern}(1 \mid 0.3)", stats.bernoulli(0.3), 1),
        (r"\mathrm{Bin}(2; 7, 0.3)", stats.binom(7, 0.3), 2),
        (r"\mathrm{Po}(2 \mid 1.5)", stats.poisson(1.5), 2),
        (r"\mathrm{Beta}(0.2; 2, 3.5)", stats.beta(2, 3.5), 0.2),
        (r"\mathrm{Exp}(0.7 \mid 3)", stats.expon(scale=1 / 3), 0.7),
        (r"\mathrm{Ga}(0.7 \mid 2.5, 3)", stats.gamma(2.5, scale=1 / 3), 0.7),
        (r"\mathrm{Ga}(-1 \mid 2.5, 3)", stats.gamma(2.5, scale=1 / 3), -1),
        (r"\mathrm{InvGamma}(0.7; 2.5, 3)", stats.invgamma(2.5, scale=3), 0.7),
    ],
)
def test_a_named_density_is_that_of_scipy(latex, law, point):
    (found,) = translate([latex], by_name(()), True, guesses=True).formulas
    expected = law.pmf(point) if hasattr(law.dist, "pmf") else law.pdf(point)
    assert float(sg.parse(found.text)) == pytest.approx(expected)


def test_a_normal_density_of_a_vector_is_its_formula():
    claim = r"\mathcal{N}(0 \mid x, A) = e^{-x^\top A^{-1} x/2} / \sqrt{|2 \pi A|}"
    assert sg.verify(claim, symbols=ARRAYS, assuming="positive_definite(A)")


def test_an_entry_of_a_declared_inverse_is_refused():
    with pytest.raises(sg.InputError, match="entry of the inverse"):
        sg.parse("$2 A_{jk}^{-1}$", ARRAYS)


def test_kinds_that_clash_are_refused():
    with pytest.raises(sg.InputError, match="do not fit"):
        sg.verify(r"x^\top A = A x", symbols="A[n,n] x[n]")


def test_an_identity_is_proved_in_guessed_shapes():
    assert sg.verify(r"(AB)^\top = B^\top A^\top").verdict == "proved"


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        (r"(AB)^\top = A^\top B^\top", "shapes of A, B are guessed"),
        (r"\operatorname{hav}(x) = \sin^2(x/2)", "hav is not a known function"),
        (r"x^2 \ge 1 \quad \forall x \in S", "condition"),
        (r"(-1)^n = 1 \text{ for even } n", "were not read"),
        (r"\sum_i \|x_i\|^2 = n \|x_i\|^2", "array with an index"),
        (r"\lim_{k \to \infty} \|x_k\| = \|x_k\|", "x depends on k"),
        (r"E(Y - 1)^2 = 0, \quad Y \sim N(1, 1)", "inside E"),
        (r"2u - 1 \overset{!}{=} 0", "to be solved"),
        (r"\bm u^\top \bm v = \bm u + \bm v^\top \bm u \bm u", "do not fit"),
    ],
)
def test_what_rests_on_a_guess_is_not_refuted(claim, cause):
    verdict = sg.verify(claim)
    assert verdict.verdict == "undecided"
    assert cause in verdict.method
    assert verdict.read_as


def test_a_formula_in_its_argument_is_no_mean():
    assert "E[" not in sg.verify("$E(v) = m v^2/2$").read_as


PIECES = r"""x y d e E 1 23 + - / ^ _ { } ( ) [ ] | \| , = < ' ! \frac \sqrt \sum \int \lim \to \log
\left( \right) \left. \right| \dots \hat \partial \in \sim \begin{cases} \end{cases} & \\ \text{if}
{} : . \; \quad \{ \} \# \max \nabla \bm{A} \langle \rangle \underset \xrightarrow \land \lVert"""


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=10))
def test_any_text_is_read_or_refused(pieces):
    try:
        (found,) = translate([" ".join(pieces)], by_name(()), True, guesses=True).formulas
    except sg.InputError:
        return
    assert found.text
