"""Sei, sections 3.1 and 3.2: three metrics"""

import sympy as sp

import symgeom as sg
from derivations.sei.examples import ANY, FLAT, identity, location, x
from symgeom.ledger import Checks, claim, close, equal, general, overreach, printed, relation

log = sg.calculus.log
HALF_LINE = sp.Interval(0, sp.oo)
u, v = sp.symbols("u v", real=True)


def curved_family() -> tuple[sg.Family, sp.Expr]:
    """Return a curved family on three points, and C(v) of its tangent family at u."""
    density = sp.Piecewise((u, sp.Eq(x, 0)), (u**2, sp.Eq(x, 1)), (1 - u - u**2, True))
    family = sg.Family(density, x, u, sp.FiniteSet(0, 1, 2), (u > 0) & (2 * u < 1))
    return family, sp.log(family.expectation(sp.exp(v * density.diff(u) / density)))


@claim(
    "sei/tangent-F",
    "conditional",
    r"For any injective $F$, the functions $\partial_a F(p)$ span a copy of the tangent space.",
)
def tangent_by_any_function() -> Checks:
    """$F$ needs a derivative that is nowhere 0. Each score is then scaled by $p F'(p)$."""
    F, p, t = sp.Function("F"), sp.Symbol("p", positive=True), sp.Symbol("t", real=True)
    tangent = F(p * sp.exp(u * t)).diff(u).subs(u, 0)
    yield general(equal("the tangent whose score is $t$", tangent, p * F(p).diff(p) * t))
    density = 1 + u * (2 * x - 1)
    tangent = ((density - 1) ** 3).diff(u).subs(u, 0)
    yield equal("the tangent of $1 + u(2x - 1)$ at 0, under $F = (p - 1)^3$", tangent, 0)


@claim(
    "sei/fisher-properties",
    "cited",
    "Fisher's metric is invariant, adds over independent draws, shrinks when the data are "
    "compressed, and bounds the variance of an unbiased estimator.",
)
def fisher_properties() -> Checks:
    """All four need the usual regularity, and a sufficient statistic loses nothing. The checks use
    the exponential distribution with rate $b$, whose information is $1/b^2$.
    """
    b = sp.Symbol("b", positive=True)

    def information(density: str, variables: list[str], support: sp.Set) -> sp.Expr:
        return sg.Family(density, variables, b, [support] * len(variables)).metric()[0]

    yield equal(r"in $\sqrt x$", information("2*b*x*exp(-b*x^2)", ["x"], HALF_LINE), "1/b^2")
    yield equal("in two draws", information("b^2*exp(-b*(x + y))", ["x", "y"], HALF_LINE), "2/b^2")
    coin = information("exp(-b*k)*(1 - exp(-b))^(1 - k)", ["k"], sp.FiniteSet(0, 1))
    yield relation("in whether $x > 1$", coin, "<", "1/b^2")
    by_mean = sg.Family("exp(-x/b)/b", "x", b, HALF_LINE)
    variance = by_mean.expectation("(x - b)^2")
    yield equal("the variance times the information on the mean", variance * by_mean.metric()[0], 1)


@claim(
    "sei/e-hessian",
    "holds",
    r"In an exponential family, $\partial_i \partial_j D = \partial_i \partial_j C = J_{ij}$.",
)
def exponential_family() -> Checks:
    r"""Here $D$ is the divergence of the model from any $p_0$. Derivatives pass under the integral
    sign inside the natural domain. By the first check the Hessian of $D$ is that of $C$, whatever
    $p_0$ is. By the second it is $J$ when $p_0 = p$, as the mass of $p$ is constant.
    """
    hessian = "diff(-(a*s + b*t - C(a, b)), a, b)"
    yield general(equal(r"$-\partial_a \partial_b \log p$", hessian, "diff(C(a, b), a, b)"))
    f = ANY.function("f")
    gap = f * (log(f).diff("a") * log(f).diff("b") + log(f).diff("a", "b"))
    what = "Fisher's integrand less the Hessian's, for any density $f$; it integrates to 0"
    yield general(equal(what, gap, f.diff("a", "b")))
    a, b = sp.symbols("a b", positive=True)
    weight = x ** (a - 1) * sp.exp(-b * x)
    mass = sg.expectation(1, weight, x, HALF_LINE)
    fisher = sg.Family(weight / mass, x, [a, b], HALF_LINE).metric()
    yield equal("the gamma family's $J$", fisher, sp.hessian(sp.log(mass), [a, b]))


@claim(
    "sei/e-tangent-score",
    "erratum",
    r"For $q = p(x \mid u_0) \exp((u - u_0)^a t_a - C(u))$, $\partial_a \log q |_{u_0}"
    r" = t_a - C(u_0) = t_a$.",
)
def tangent_score() -> Checks:
    r"""The middle term should be $t_a - \partial_a C(u_0)$. The step is refuted for a general $C$,
    but the conclusion stands: the normaliser and its slope both vanish at $u_0$.
    """
    score = "diff(log(exp((u - u0)*t - C(u))), u)"
    yield printed(equal("the score", score, "t - C(u)"))
    yield equal("the corrected score", score, "t - diff(C(u), u)")
    family, C = curved_family()
    both = sp.Matrix([C, C.diff(v)]).subs(v, 0)
    yield equal(
        "$C$ and its slope, for the probabilities $u, u^2, 1 - u - u^2$", both, 0, family.domain
    )


@claim(
    "sei/e-tangent-metric",
    "conditional",
    "The tangent exponential family at $u_0$ has the metric $J_{ab}(u_0)$ there.",
)
def tangent_metric() -> Checks:
    """The family exists only if $C$ is finite near $u_0$, as it is on a finite space."""
    family, C = curved_family()
    what = "$C''(u_0)$ against $J$, for the probabilities $u, u^2, 1 - u - u^2$"
    yield equal(what, C.diff(v, 2).subs(v, 0), family.metric()[0], family.domain)


@claim(
    "sei/m-hessian",
    "holds",
    r"In a mixture family, $\partial_i \partial_j D = \int p_0\, t_i t_j / p^2\,dx$.",
)
def mixture_family() -> Checks:
    """The integrands agree at each point, where $q$ holds the other parameters."""
    hessian, stated = "diff(-log(q + a*s + b*t), a, b)", "s*t/(q + a*s + b*t)^2"
    what = r"$-\partial_a \partial_b \log p$ for $p = q + as + bt$"
    yield general(equal(what, hessian, stated, "q + a*s + b*t > 0"))


@claim(
    "sei/m-metric",
    "holds",
    r"The tangent mixture gives $J^{(m)}_{ab} = E_0[\partial_a \log p\; \partial_b \log p]$.",
)
def preferred_point_metric() -> Checks:
    """The metric is sound, though the tangent mixture may be no density for any other $u$."""
    f = ANY.function("f")
    mixture = ANY.mean(f.diff("a") * f.diff("b") / f**2)
    stated = ANY.mean(log(f).diff("a") * log(f).diff("b"))
    yield general(equal("the mixture's metric, for any density $f$", mixture, stated))
    normal = sg.parse("normpdf(x - u)")
    tangent = normal.subs(u, 0) + u * normal.diff(u).subs(u, 0)
    yield overreach(relation("the tangent mixture of $N(u, 1)$", tangent, ">=", 0))


@claim(
    "sei/g-hessian",
    "holds",
    r"In a g-flat model, $\partial_i \partial_j D = E_0[t_i^\top t_j"
    r" + \operatorname{tr}(G^{-1} T_i G^{-1} T_j)]$.",
)
def flat_family() -> Checks:
    """This is the mean of Theorem 4."""
    hessian = FLAT.mean(log(FLAT.p0) - FLAT.log_p).diff("a", "b")
    stated = FLAT.mean(identity("", "Theorem 4").stated)
    yield general(equal("the Hessian of $D$ in any g-flat model", hessian, stated))


@claim(
    "sei/g-metric",
    "holds",
    r"The tangent g-flat model gives $J^{(g)}_{ab} = E_0[g_a^\top g_b"
    r" + \operatorname{tr}(G^{-1} G_a G^{-1} G_b)]$.",
)
def g_metric() -> Checks:
    """In a curved model the Hessian of $D$ has two more terms. Both hold a second derivative by
    the parameters, so the tangent model lacks them.
    """
    yield general(identity("the Hessian of $D$, for any potential", "Hessian of the divergence"))


@claim(
    "sei/lem2",
    "conditional",
    r"Lemma 2. If $p_0 = p(\cdot \mid u)$, then $J^{(e)} = J^{(m)} = J^{(g)}$.",
)
def metrics_agree() -> Checks:
    r"""The integrals must be finite, and the flux below must vanish at infinity. `sei/open-tangent`
    has a model in which it does not. At $p_0 = p$, $J^{(m)}$ and $J^{(e)}$ are one integral by
    definition, so the work is in $J^{(g)}$. The lemma holds under any reference $q = e^{-V}$, with
    $g_a^\top V''(g)\, g_b$ in $J^{(g)}$.
    """
    yield general(identity("$J^{(e)}$ against $J^{(g)}$, for any potential", "Lemma 2"))
    yield general(identity("$J^{(e)}$ against $J^{(g)}$ under any reference", "Lemma 2", "any"))
    numbers = [location("logistic").metric(kind, 0) for kind in "emg"]
    yield close("all three for the logistic, by quadrature", numbers, 1 / 3, 1e-8)
