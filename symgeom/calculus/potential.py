"""An arbitrary potential, and the objects that are defined from it.

The definitions follow T. Sei, "Gradient modeling and information geometry". What the paper derives
from them is in `identities`. The density is the one that `GradientModel` declares, and the
g-metric and the connections are its derivatives in (g, G), as they are there.
"""

from dataclasses import dataclass
from functools import reduce

import sympy as sp

from symgeom.calculus import scalars
from symgeom.calculus.graphs import P0, PSI, Graph, Jet
from symgeom.calculus.integrals import Integral
from symgeom.calculus.terms import Parameter, Term
from symgeom.errors import InputError

_TAKEN = ("psi", "g", "G", "I", "m", "p", "p0")
_REFERENCES = ("normal", "log-concave", "any")


@dataclass(frozen=True)
class Potential:
    """Any smooth ψ(x|u) whose gradient maps Rᵐ onto Rᵐ with a positive definite Hessian.

    The dimension m is arbitrary. A parameter is any name, and different names may stand for the
    same coordinate of u.

    Parameters
    ----------
    flat : bool
        Whether ψ is affine in the parameters, so that the model is g-flat in affine coordinates.
    reference : {"normal", "log-concave", "any"}
        What is known of the density q = exp(−V). Any but the standard normal is an arbitrary smooth
        positive density on Rᵐ, which does not depend on the parameters.

    Examples
    --------
    >>> model = Potential()
    >>> model.log_p.diff("a")
    -g.g_a + tr(G^-1 G_a)
    >>> Potential(flat=True).log_p.diff("a", "b")
    -(g_a.g_b + tr(G^-1 G_a G^-1 G_b))
    >>> Potential(reference="any").log_p.diff("a")
    -V'(g).g_a + tr(G^-1 G_a)
    """

    flat: bool = False
    reference: str = "normal"

    def __post_init__(self) -> None:
        if not isinstance(self.reference, str) or self.reference not in _REFERENCES:
            raise InputError(
                f"reference is {self.reference!r}. Choose 'normal', 'log-concave' or 'any', and "
                "write a term out for one density with instantiate(term, psi, variables, q=...)."
            )

    def _scalar(self, graph: Graph, coefficient: sp.Expr = sp.S.One) -> Term:
        return Term((), 0, bool(self.flat), self.reference).like([(graph, coefficient)], 0)

    @property
    def m(self) -> Term:
        """The dimension."""
        return self._scalar(Graph(), scalars.DIMENSION)

    @property
    def psi(self) -> Term:
        """The potential ψ."""
        return self._scalar(Graph((PSI,)))

    @property
    def g(self) -> Term:
        """The gradient ∇ψ."""
        return self.psi.grad()

    @property
    def G(self) -> Term:
        """The Hessian ∇∇ψ."""
        return self.g.grad()

    @property
    def identity(self) -> Term:
        """The identity matrix."""
        return self.G**0

    @property
    def p(self) -> Term:
        """The model's density q(g) det G."""
        return self._scalar(Graph(), scalars.density(self.reference))

    @property
    def log_p(self) -> Term:
        """The logarithm of the model's density."""
        return self._scalar(Graph(), scalars.log_p(self.reference))

    def V(self, order: int = 0) -> Term:
        """Return V = −log q at g, or its derivative there, a tensor of rank `order`."""
        if not isinstance(order, int) or order < 0:
            raise InputError(f"order is {order!r}, but must be a whole number, 0 or more.")
        if order == 0:
            return -self._scalar(Graph(), scalars.log_q(self.reference))
        return self.V(order - 1).grad() @ self.G.inv()

    @property
    def p0(self) -> Term:
        """An arbitrary smooth positive density that does not depend on the parameters."""
        return self._scalar(Graph((P0,)))

    def function(self, name: str, fixed: bool = False) -> Term:
        """Return an arbitrary smooth scalar function of x and, unless `fixed`, the parameters."""
        taken = _TAKEN if self.reference == "normal" else (*_TAKEN, "q", "V")
        if not (isinstance(name, str) and name.isalnum() and name[0].isalpha()) or name in taken:
            raise InputError(
                f"{name!r} cannot name a function. Use letters and digits, such as 'f', other "
                f"than {', '.join(taken)}."
            )
        return self._scalar(Graph((Jet(name, fixed=bool(fixed)),)))

    def mean(self, term: Term, under: Term | None = None) -> Integral:
        """Return the mean of a term under a density, p₀ unless given, such as ``model.p``."""
        return Integral(self._weight(under) * term)

    def _weight(self, under: Term | None) -> Term:
        weight = self.p0 if under is None else self.p0.lift(under)
        weight.require(0, "a density")
        return weight

    def B(self, *params: Parameter) -> Term:
        """Return G⁻¹ times a derivative of G by parameters, such as Bₐ = G⁻¹ ∂ₐG."""
        return self.G.inv() @ self.G.diff(*params)

    def _along(self, *tangents: tuple[Parameter, ...]) -> Term:
        """Differentiate log p in (g, G) along tangents, each given by its parameters."""
        return reduce(lambda term, params: term.along(*params), tangents, self.log_p)

    def score(self, a: Parameter, under: Term | None = None) -> Integral:
        """Return Sₐ, the mean of ∂ₐ log p."""
        return self.mean(self.log_p.diff(a), under)

    def metric(self, kind: str, a: Parameter, b: Parameter, under: Term | None = None) -> Integral:
        """Return J_ab of kind "e", "m" or "g". The e-metric is a mean under p, whatever `under`."""
        if kind == "g":
            return self.mean(-self._along((a,), (b,)), under)
        if kind not in ("e", "m"):
            raise InputError(f"there is no metric of kind {kind!r}. Choose 'e', 'm' or 'g'.")
        return self.mean(self.log_p.diff(a) * self.log_p.diff(b), self.p if kind == "e" else under)

    def connection(
        self,
        a: Parameter,
        b: Parameter,
        c: Parameter,
        dual: bool = False,
        under: Term | None = None,
    ) -> Integral:
        """Return Γ_{ab,c} of the g-connection, or of its dual."""
        gamma = -self._along((a, b), (c,))
        return self.mean(gamma - self._along((a,), (b,), (c,)) if dual else gamma, under)

    def dual_gradient(self, under: Term | None = None) -> Term:
        """Return g̃ = p₀ V′(g) + div(p₀ G⁻¹)."""
        weight = self._weight(under)
        return weight * self.V(1) + (weight * self.G.inv()).div()
