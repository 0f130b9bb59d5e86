"""Sei, section 3.3: dual connections"""

import symgeom as sg
from derivations.checks import equal, general
from derivations.claims import Checks, claim
from derivations.sei.examples import ANY, FLAT

Integral, trace = sg.calculus.Integral, sg.calculus.trace
g = ANY.g
dual_g = ANY.p0 * g + (ANY.p0 * ANY.G.inv()).div()


def J(a: str, b: str) -> sg.calculus.Integral:
    return ANY.metric("g", a, b)


def skewness(a: str, b: str, c: str, model: sg.calculus.Potential = ANY) -> sg.calculus.Integral:
    return model.mean(trace(model.B(a) @ model.B(b) @ model.B(c)))


def Gamma(a: str, b: str, c: str, model: sg.calculus.Potential = ANY) -> sg.calculus.Integral:
    """Return the connection, as printed."""
    return model.mean(model.g.diff(a, b) @ model.g.diff(c) + trace(model.B(a, b) @ model.B(c)))


def dual_Gamma(a: str, b: str, c: str) -> sg.calculus.Integral:
    """Return the dual connection, as printed."""
    return Gamma(a, b, c) - 2 * skewness(a, b, c)


@claim(
    "sei/dual-flat",
    "holds",
    r"In a g-flat model, $\tilde\Gamma_{ij,k} = -2 E_0 \operatorname{tr}(B_i B_j B_k)$, where "
    r"$B_i = G^{-1} G_i$.",
)
def dual_of_a_flat_model() -> Checks:
    """For a Hessian metric, the dual connection is the third derivative of the potential $D$."""
    third = FLAT.mean(-FLAT.log_p).diff("i", "j", "k")
    yield general(equal("the third derivative of $D$", third, -2 * skewness("i", "j", "k", FLAT)))


@claim(
    "sei/gamma",
    "holds",
    r"The g-connection is $\Gamma_{ab,c} = E_0[g_{ab}^\top g_c"
    r" + \operatorname{tr}(G^{-1} G_{ab} G^{-1} G_c)]$.",
)
def connection() -> Checks:
    """It differs from Levi-Civita's by a tensor, so it is a connection, and it vanishes in the
    affine coordinates of a g-flat model.
    """
    levi_civita = (J("b", "c").diff("a") + J("a", "c").diff("b") - J("a", "b").diff("c")) / 2
    gap = Gamma("a", "b", "c") - levi_civita
    yield general(equal(r"$\Gamma$ less Levi-Civita's", gap, skewness("a", "b", "c")))
    yield general(equal(r"$\Gamma$ in affine coordinates", Gamma("i", "j", "k", FLAT), 0))


@claim(
    "sei/gamma-dual",
    "holds",
    r"Its dual is $\tilde\Gamma_{ab,c} = \Gamma_{ab,c} - 2 E_0 \operatorname{tr}(B_a B_b B_c)$.",
)
def duality() -> Checks:
    r"""Duality means $\partial_a J_{bc} = \Gamma_{ab,c} + \tilde\Gamma_{ac,b}$, with $p_0$ held
    fixed.
    """
    both = Gamma("a", "b", "c") + dual_Gamma("a", "c", "b")
    yield general(equal(r"$\partial_a J_{bc}$, for any potential", J("b", "c").diff("a"), both))


@claim(
    "sei/dual-rep",
    "conditional",
    r"With $\tilde g = p_0 g + \operatorname{div}(p_0 G^{-1})$, "
    r"$\int g_a^\top \tilde g_b\,dx = J^{(g)}_{ab}$.",
)
def dual_gradient() -> Checks:
    r"""$p_0$ must be differentiable, which an empirical law is not, and the flux must vanish at
    infinity. The last two checks go beyond the paper.
    """
    yield general(equal("the pairing", Integral(g.diff("a") @ dual_g.diff("b")), J("a", "b")))
    yield equal(
        r"$-\int g_a^\top \tilde g$ is the score", -Integral(g.diff("a") @ dual_g), ANY.score("a")
    )
    divergence = (ANY.p * ANY.G.inv()).div()
    yield equal(
        r"$\operatorname{div}(p G^{-1})$, so that $\tilde g = 0$ at $p_0 = p$",
        divergence,
        -ANY.p * g,
    )


@claim(
    "sei/dual-rep-gamma",
    "conditional",
    r"$\int g_{ab}^\top \tilde g_c\,dx = \Gamma_{ab,c}$ and "
    r"$\int g_c^\top \tilde g_{ab}\,dx = \tilde\Gamma_{ab,c}$.",
)
def connections_as_pairings() -> Checks:
    """The conditions are those of `sei/dual-rep`."""
    first = Integral(g.diff("a", "b") @ dual_g.diff("c"))
    second = Integral(g.diff("c") @ dual_g.diff("a", "b"))
    yield general(equal("the first", first, Gamma("a", "b", "c")))
    yield general(equal("the second", second, dual_Gamma("a", "b", "c")))


@claim(
    "sei/dual-affine",
    "conditional",
    r"If $\tilde g$ is affine in $\theta$, then $\tilde\Gamma_{ij,k} = 0$.",
    argued=True,
)
def affine_dual_gradient() -> Checks:
    r"""Put $\tilde g_{ij} = 0$ in the second pairing of `sei/dual-rep-gamma`, under its conditions.
    The example is $\psi = x^2/2 + \theta x$.
    """
    model = sg.GradientModel("x^2/2 + theta*x", "x", "theta")
    bend = model.dual_gradient("1/(pi*cosh(x))").doit().diff(model.params[0], 2)
    yield equal(r"$\tilde g_{\theta\theta}$", bend, 0)
    yield equal(r"the integrand of $\tilde\Gamma$", model.connection(dual=True)[0, 0, 0], 0)
