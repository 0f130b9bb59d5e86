"""Sei, section 5: open problems

No literature was searched, so nothing here is claimed to be new. Where a row is refuted, the answer
to the question as posed is no.
"""

from collections.abc import Callable
from itertools import combinations

import sympy as sp

import symgeom as sg
from derivations.sei.examples import ANY, identity, x
from derivations.sei.metrics import u
from symgeom.ledger import Checks, claim, close, equal, general, printed, relation

CAUCHY = sp.S.Half + sp.atan(x) / sp.pi


def to_normal(F: sp.Expr) -> sp.Expr:
    return sp.sqrt(2) * sp.erfinv(2 * F - 1)


def popoviciu(psi: Callable[..., sp.Expr], *points: sp.Matrix) -> sp.Expr:
    """Return the margin in Popoviciu's inequality on a triangle."""
    a, b, c = points
    corners = sum(psi(*point) for point in points) + 3 * psi(*(a + b + c) / 3)
    return corners - 2 * sum(psi(*(p + q) / 2) for p, q in combinations(points, 2))


@claim(
    "sei/open-regularity",
    "open",
    r"How smooth must $p(x \mid u)$ be for $\psi(x \mid u)$ to be differentiable?",
    argued=True,
)
def regularity() -> Checks:
    r"""In one variable $g = \Phi^{-1}(F)$ is exactly as smooth as $F$. But $F$ gathers mass from
    the tails, so no smoothness of $p$ is enough without a bound on them that is uniform in $u$.
    With $\chi(s) = 1 - e^{-1/s^2}$, add $|u|\,\chi(10ux)$ to Cauchy's distribution function, for
    $|u| \le 1/10$. The density stays above $1 - \pi/5$ times Cauchy's, by the first check. It is
    smooth in $(x, u)$, as every derivative of $\chi$ vanishes at 0. Yet $g(0 \mid u)$ is even in
    $u$ and leaves 0 at a positive slope, so it has a kink.

    For smoothness in $x$, see `sei/thm2`. Smoothness in $u$ in several variables stays open here.
    """
    s, w = sp.symbols("s u", positive=True)
    chi = 1 - sp.exp(-1 / s**2)
    yield relation(r"$(1 + s^2)\,|\chi'(s)|$", -(1 + s**2) * chi.diff(s), "<=", 2)
    F = CAUCHY + w * chi.subs(s, 10 * w * x)
    below = sp.Integral(F.diff(x), (x, -sp.oo, 0))
    yield equal("the density's mass below 0, for $u > 0$", below, sp.S.Half + w, 10 * w <= 1)
    slope = to_normal(sp.limit(F, x, 0)).diff(w).subs(w, 0)
    yield equal(r"the right slope of $g(0 \mid u)$", slope, sp.sqrt(2 * sp.pi))


@claim(
    "sei/open-score",
    "holds",
    r"$\partial_a \log p[g] = -g^\top g_a + \operatorname{tr}(G^{-1} G_a)$.",
)
def score() -> Checks:
    """The next problem starts from this formula."""
    yield general(identity("the score, for any potential", "score"))


@claim("sei/open-tangent", "open", "If the $g_a$ are linearly independent, are the scores?")
def tangent_map() -> Checks:
    r"""Yes, wherever Lemma 2 applies. If the score in a direction $a$ is 0, then so is
    $J^{(g)}_{aa}$, a mean of squares, and hence $g_a = 0$.

    No, without a condition on growth. Add $u\,e^{-100 u^2 x^2}$ to Cauchy's distribution function,
    for $|u| \le 1/10$. With $s = 10ux$, the density is Cauchy's times
    $1 - \pi(20 u^2 s + s^3/5)\,e^{-s^2}$, which exceeds $1 - 2\pi/(5e) > 1/2$. At $u = 0$ its score
    is 0, and $g_u$ is not.
    """
    squares = ANY.metric("g", "a", "a").integrand
    yield relation("the integrand of $J^{(g)}_{aa}$", squares, ">=", 0)
    F, s = CAUCHY + u * sp.exp(-100 * u**2 * x**2), 10 * u * x
    ratio = 1 - sp.pi * (20 * u**2 * s + s**3 / 5) * sp.exp(-(s**2))
    yield equal("the density over Cauchy's", F.diff(x) / CAUCHY.diff(x), ratio)
    yield relation("$(s + s^3)\\,e^{-s^2}$", "(s + s^3)*exp(-s^2)", "<=", "2/E")
    yield equal("the score at $u = 0$", sp.log(F.diff(x)).diff(u).subs(u, 0), 0)
    tangent = to_normal(F).diff(u).subs({u: 0, x: 0})
    yield printed(equal("$g_u$ at $u = x = 0$, were the answer yes", tangent, 0))


@claim(
    "sei/open-flat",
    "open",
    r"Which other models make $D(p_0 \,\|\, p_\theta)$ convex in $\theta$?",
    argued=True,
)
def other_flat_models() -> Checks:
    r"""As $p_0$ is arbitrary, these are the models whose density is log-concave in $\theta$ at each
    $x$. That restates the problem and classifies nothing. Three kinds follow from the rules for
    convex functions: shifts of a log-concave density; g-flat models whose reference density is
    log-concave in place of normal; and increasing triangular maps that are affine in $\theta$. The
    checks give $\partial_\theta^2 (-\log p)$ for one of each, in a form that shows its sign.
    """
    theta, y = sp.Symbol("theta", positive=True), sp.Symbol("y", real=True)

    def logistic(z: sp.Expr) -> sp.Expr:
        return sp.exp(z) / (1 + sp.exp(z)) ** 2

    def bend(p: sp.Expr) -> sp.Expr:
        return -sp.expand_log(sp.log(p)).diff(theta, 2)

    shifted = logistic(x - theta)
    yield equal("a shifted logistic", bend(shifted), 2 * shifted)
    g = x + theta * x**3
    stated = 2 * x**6 * logistic(g) + 9 * x**4 / g.diff(x) ** 2
    what = r"$g = x + \theta x^3$, with a logistic reference"
    yield equal(what, bend(logistic(g) * g.diff(x)), stated)
    T = sp.Matrix([x, theta * y + sp.sin(x)])
    triangular = sp.exp(-T.dot(T) / 2) * T.jacobian([x, y]).det()
    yield equal(r"the map $(x, \theta y + \sin x)$", bend(triangular), y**2 + 1 / theta**2)


@claim(
    "sei/open-ridge",
    "open",
    r"Are the sums of convex ridge functions $f_\lambda(e_\lambda^\top x)$ dense among convex "
    "functions?",
)
def ridge_sums() -> Checks:
    r"""No, for $m \ge 2$ and any topology in which limits are pointwise limits. On a triangle, let
    $L(\psi)$ be the sum of $\psi$ at the corners, plus 3 times its value at the centroid, less
    twice its sum at the midpoints. Popoviciu's inequality says $L \ge 0$ for a convex function of
    one variable, and that passes to ridge functions, to their sums and to limits. To see it, note
    that on seven points such a function is affine plus a positive sum of shifts of $|t|$. Up to
    order and sign, three points lie around the kink in one of five ways, which the first check
    goes through with $p, q, r \ge 0$.

    The triangle $(1, 1)$, $(1, -2)$, $(-2, 1)$ gives $L = -3$ for $\max(x, y, -x - y)$. The weights
    of $L$ add to 12 in size, so no ridge sum comes within $1/4$ at all seven points. A smoothed
    maximum, certified to lie in $\mathcal G_{\rm ALL}$, fails too.
    """
    p, q, r = sp.symbols("p q r", nonnegative=True)
    ways = (
        (p, q, r),
        (p + r, q + r, -r),
        (p, p + q + r, -p - r),
        (p + r, q + r, -p - q - r),
        (p, q, -p - q - r),
    )
    margins = [popoviciu(abs, *(sp.Matrix([t]) for t in way)) for way in ways]
    yield equal("$L$ for $|t|$", sp.Matrix([margins]), sp.Matrix([[0, 2 * r, 2 * p, 2 * r, 0]]))
    triangle = [sp.Matrix(point) for point in ((1, 1), (1, -2), (-2, 1))]
    margin = popoviciu(lambda a, b: sp.Max(a, b, -a - b), *triangle)
    yield printed(relation("$L$ for the maximum, were the answer yes", margin, ">=", 0))
    model = sg.GradientModel("logsumexp(10*x, 10*y, -10*(x + y))/10 + (x^2 + y^2)/100", "x y")
    yield relation(
        "the certificate of the smoothed maximum", model.admissible().condition, "iff", sp.true
    )
    margin = popoviciu(sp.Lambda(model.variables, model.psi), *triangle)
    yield close("its $L$", margin, -2.40, 0.01)
