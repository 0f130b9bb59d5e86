"""Sei, section 2: gradient representations and g-flat models"""

import numpy as np
import sympy as sp
from scipy.optimize import minimize
from scipy.special import expit, ndtri
from scipy.stats import cauchy, hypsecant

import symgeom as sg
from derivations.sei.examples import FLAT, identity, location, x
from derivations.sei.introduction import ARCTAN, POINTS, X, epsilon, third_moment
from symgeom.ledger import Check, Checks, claim, close, equal, general, overreach, relation


def cosh_to_cauchy() -> sg.GradientModel:
    """Return the model of ψ = cosh x with Cauchy's reference."""
    return sg.GradientModel(sp.cosh(x), [x], reference=sg.Reference("1/(pi*(1 + y^2))", "y"))


@claim("sei/eq1", "conditional", r"$p(x) = q(\nabla\psi(x)) \det \nabla\nabla^\top \psi(x)$.")
def monge_ampere() -> Checks:
    r"""A convex $\psi$ has a Hessian only almost everywhere, and the equation holds in that sense
    where $p > 0$. It holds at every point if $\nabla\psi \in \mathcal G_{\rm ALL}$.
    """
    p = sp.exp(cosh_to_cauchy().log_density().doit())
    yield equal(r"$p$, for $\psi = \cosh x$ and Cauchy's $q$", p, "1/(pi*cosh(x))")
    yield equal("its mass", sp.Integral(p, (x, -sp.oo, sp.oo)), 1)


@claim(
    "sei/thm1",
    "cited",
    r"Theorem 1 (Brenier, McCann). For any densities $p$ and $q$, a convex $\psi$ solves (1), "
    "and is unique up to a constant.",
)
def brenier() -> Checks:
    r"""The laws must be absolutely continuous. What is unique is $\nabla\psi$, where $p$ has mass:
    if the support of $p$ has a gap, $\psi$ is free to bend inside it.
    """
    t = np.linspace(-6, 6, 13)
    g = location("logistic").to_normal(t)
    yield close(r"the logistic's map against $\Phi^{-1}(F)$", g, ndtri(expit(t)), 1e-9)
    g, monotone = cosh_to_cauchy()().to_reference(t), cauchy.ppf(hypsecant.cdf(t))
    what = r"$\sinh x$ against the increasing map from $1/(\pi \cosh x)$ to Cauchy's $q$"
    yield close(what, g, monotone, 1e-9)


@claim(
    "sei/thm2",
    "cited",
    r"Theorem 2 (from Villani). If $p$ and $q$ are positive, bounded and $C^{0,\alpha}$, then "
    r"$\psi$ is $C^{2,\alpha}$.",
)
def regularity() -> Checks:
    r"""The conclusion is local, as $\psi''$ can be unbounded. The source was not consulted."""
    tail = location("quartic").to_normal_series(terms=1).expr
    yield equal(r"the tail of $\psi'$ for $p \propto e^{-x^4}$", tail, "sqrt(2)*u^2")


@claim(
    "sei/eq2",
    "holds",
    r"A map $g$ in $\mathcal G_{\rm ALL}$, a $C^1$ gradient onto $\mathbb R^m$ with $G \succ 0$, "
    r"has the density $p[g] = \phi(g) \det G$.",
)
def density_of_a_gradient() -> Checks:
    """This is the change of variables. The check is for any potential in one variable."""
    p = sg.calculus.instantiate(FLAT.p, sp.Function("f")(x), [x])
    yield equal(r"$p[f']$ is the slope of $\Phi(f')$", p, "diff(normcdf(diff(f(x), x)), x)")


@claim(
    "sei/thm3",
    "holds",
    r"Theorem 3. If $Y \sim N(0, I)$, then $\operatorname{argmin}_x [\psi(x) - Y^\top x]$ has "
    r"the density $p[\nabla\psi]$.",
)
def inverse_method() -> Checks:
    r"""The checks use the arctan model at $\epsilon = 0.05$."""
    dist, psi = ARCTAN(epsilon=0.05), sg.compile(ARCTAN.psi, X, [epsilon])
    y = POINTS[0]
    found = minimize(lambda point: psi(point, [0.05]) - y @ point, np.zeros(3)).x
    yield close("`from_normal` against a general minimiser", dist.from_normal(y), found, 1e-4)
    line, step = np.linspace(-6, 6, 41, retstep=True)
    normal = np.stack(np.meshgrid(line, line, line), axis=-1).reshape(-1, 3)
    masses = np.exp(-(normal**2).sum(axis=1) / 2) * (step**2 / (2 * np.pi)) ** 1.5
    moment = masses @ dist.from_normal(normal).prod(axis=1)
    yield close("$E[x_1 x_2 x_3]$ over $Y$, against over $p$", moment, third_moment(0.05), 1e-5)


@claim("sei/lem1", "holds", r"Lemma 1. $\mathcal G_{\rm ALL}$ is convex.", argued=True)
def convex_cone() -> Checks:
    r"""Positive combinations keep both a positive definite Hessian and superlinear growth, so it
    is even a cone. The first display of the proof should have $\psi_i$ in the Hessian.
    """
    a, b = sp.symbols("a b", positive=True)
    model = sg.GradientModel(a * sp.cosh(x) + b * (x**2 / 2 + x**4), [x], [a, b])
    condition = model.admissible().condition
    what = r"the certificate of $a \cosh x + b (x^2/2 + x^4)$, for $a, b > 0$"
    yield relation(what, condition, "iff", sp.true)


@claim(
    "sei/superlinear",
    "cited",
    r"$\nabla\psi$ is onto if and only if $\psi(\lambda x)/\lambda \to \infty$ for all $x \ne 0$.",
)
def superlinearity() -> Checks:
    r"""This is the theorem on co-finite convex functions. With such growth, $\psi(x) - y^\top x$
    has a minimum for each $y$, and the gradient there is $y$.
    """
    model = sg.GradientModel(sp.sqrt(1 + x**2), [x])
    yield equal(r"the growth rate of $\sqrt{1 + x^2}$", sp.Limit(model.psi / x, x, sp.oo), 1)
    yield relation("its squared gradient", model.gradient().doit()[0] ** 2, "<", 1)


@claim(
    "sei/gflat-def",
    "conditional",
    r"A g-flat model is $g = \sum_i \theta^i g_i$, with $g_i \in \mathcal G_{\rm ALL}$ and "
    r"$\theta$ in a convex set.",
)
def flat_definition() -> Checks:
    r"""The set must keep the sum in $\mathcal G_{\rm ALL}$. Both of the paper's examples need the
    wider form $g_0 + \theta^i t_i$ of its section 3.2, in which $t_i$ is any gradient.
    """
    model = sg.GradientModel("(1 - theta)*x^2/2 + theta*cosh(x)", "x", "theta")
    G = model.hessian().doit()[0]
    yield relation(r"$G$ between $x^2/2$ and $\cosh x$", G, ">", 0, "0 <= theta <= 1")
    yield overreach(relation("$G$ on the whole line through them", G, ">", 0))


@claim("sei/ex1", "holds", r"Example 1. $p[Ax + b]$ is $N(-A^{-1} b, A^{-2})$.")
def normal_is_flat() -> Checks:
    r"""The check is for every positive definite $2 \times 2$ matrix."""
    model = sg.models.gaussian(2)
    a11, a12, a22, *b = model.params
    A = sp.Matrix([[a11, a12], [a12, a22]])
    offset = sp.Matrix(model.variables) + A.inv() * sp.Matrix(b)
    square = sp.cancel(offset.dot(A**2 * offset))
    normal = -square / 2 - sp.log(2 * sp.pi) + sp.log(A.det())
    definite = (a11 > 0) & (A.det() > 0)
    yield equal(
        "the log density against the normal's", model.log_density().doit(), normal, definite
    )


@claim("sei/ex2", "holds", r"Example 2. $p_\epsilon$ is g-flat in $\epsilon$.")
def arctan_is_flat() -> Checks:
    r"""The parameter ranges over the certified interval."""
    g = ARCTAN.gradient().doit()
    yield general(equal(r"$\partial_\epsilon^2 g$", g.diff(epsilon, 2), 0))


@claim(
    "sei/thm4",
    "holds",
    r"Theorem 4. In a g-flat model $\partial_i \partial_j (-\log p) = g_i^\top g_j"
    r" + \operatorname{tr}(G^{-1} G_i G^{-1} G_j)$, so the negative log-likelihood is convex.",
)
def convex_likelihood() -> Checks:
    r"""The right side is the Gram matrix of the pairs $(g_i, G^{-1/2} G_i G^{-1/2})$. Under any
    reference $q = e^{-V}$ its first term is $g_i^\top V''(g)\, g_j$, so the theorem holds for a
    log-concave $q$. A parameter stands for any direction, so one second derivative shows convexity.
    """
    yield general(identity("the Hessian, for any potential", "Theorem 4"))
    yield general(identity("the same for any reference", "Theorem 4", "any"))

    def convexity(what: str, reference: str) -> Check:
        model = sg.calculus.Potential(flat=True, reference=reference)
        return relation(what, -model.log_p.diff("a", "a"), ">=", 0)

    yield general(convexity("the second derivative, for the normal", "normal"))
    yield general(convexity("the second derivative, for a log-concave $q$", "log-concave"))
    yield overreach(convexity("the second derivative, for any $q$", "any"))
