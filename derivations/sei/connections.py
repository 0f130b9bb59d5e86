"""Sei, section 3.3: dual connections"""

import symgeom as sg
from derivations.sei.examples import ANY, identity
from symgeom.ledger import Checks, claim, equal, general


@claim(
    "sei/dual-flat",
    "holds",
    r"In a g-flat model, $\tilde\Gamma_{ij,k} = -2 E_0 \operatorname{tr}(B_i B_j B_k)$, where "
    r"$B_i = G^{-1} G_i$.",
)
def dual_of_a_flat_model() -> Checks:
    """For a Hessian metric, the dual connection is the third derivative of the potential $D$."""
    yield general(identity("the third derivative of $D$", "dual connection of a flat model"))


@claim(
    "sei/gamma",
    "holds",
    r"The g-connection is $\Gamma_{ab,c} = E_0[g_{ab}^\top g_c"
    r" + \operatorname{tr}(G^{-1} G_{ab} G^{-1} G_c)]$.",
)
def connection() -> Checks:
    """It differs from Levi-Civita's by a tensor, so it is a connection, and it vanishes in the
    affine coordinates of a g-flat model, where $g_{ab} = 0$.
    """
    what = r"Levi-Civita's, against $\Gamma - E_0 \operatorname{tr}(B_a B_b B_c)$"
    yield general(identity(what, "Levi-Civita connection"))
    yield general(
        identity(r"$-\log p$ differentiated along $\psi_{ab}$ and $\psi_c$", "connection")
    )


@claim(
    "sei/gamma-dual",
    "holds",
    r"Its dual is $\tilde\Gamma_{ab,c} = \Gamma_{ab,c} - 2 E_0 \operatorname{tr}(B_a B_b B_c)$.",
)
def duality() -> Checks:
    r"""Duality means $\partial_a J_{bc} = \Gamma_{ab,c} + \tilde\Gamma_{ac,b}$, with $p_0$ held
    fixed. It holds under any reference $q = e^{-V}$, with $V''(g)$ between the two vectors in $J$
    and $\Gamma$, and with $E_0 V'''(g)[g_a, g_b, g_c]$ added to $\tilde\Gamma$.
    """
    yield general(identity(r"$\partial_a J_{bc}$, for any potential", "duality"))
    yield general(identity("the same for any reference", "duality", "any"))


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
    yield general(identity("the pairing", "dual gradient: metric"))
    yield identity(r"the score is $-\int g_a^\top \tilde g$", "dual gradient: score")
    what = r"$\operatorname{div}(p G^{-1})$, so that $\tilde g = 0$ at $p_0 = p$"
    yield equal(what, (ANY.p * ANY.G.inv()).div(), -ANY.p * ANY.g)


@claim(
    "sei/dual-rep-gamma",
    "conditional",
    r"$\int g_{ab}^\top \tilde g_c\,dx = \Gamma_{ab,c}$ and "
    r"$\int g_c^\top \tilde g_{ab}\,dx = \tilde\Gamma_{ab,c}$.",
)
def connections_as_pairings() -> Checks:
    """The conditions are those of `sei/dual-rep`."""
    yield general(identity("the first", "dual gradient: connection"))
    yield general(identity("the second", "dual gradient: dual connection"))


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
