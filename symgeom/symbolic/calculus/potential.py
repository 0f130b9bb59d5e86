"""An arbitrary potential, and the objects that are defined from it.

The definitions follow T. Sei, "Gradient modeling and information geometry". What the paper derives
from them is in `identities`.
"""

from dataclasses import dataclass

import sympy as sp

from symgeom.errors import InputError
from symgeom.symbolic.calculus.graphs import P0, PSI, Graph, Jet
from symgeom.symbolic.calculus.integrals import Integral
from symgeom.symbolic.calculus.scalars import DENSITY, DIMENSION
from symgeom.symbolic.calculus.terms import Parameter, Term, log, trace

_TAKEN = ("psi", "g", "G", "I", "m", "p", "p0")


@dataclass(frozen=True)
class Potential:
    """Any smooth ψ(x|u) whose gradient maps Rᵐ onto Rᵐ with a positive definite Hessian.

    The dimension m is arbitrary. A parameter is any name, and different names may stand for the
    same coordinate of u.

    Parameters
    ----------
    flat : bool
        Whether ψ is affine in the parameters, so that the model is g-flat in affine coordinates.

    Examples
    --------
    >>> model = Potential()
    >>> model.log_p.diff("a")
    -g.g_a + tr(G^-1 G_a)
    >>> Potential(flat=True).log_p.diff("a", "b")
    -(g_a.g_b + tr(G^-1 G_a G^-1 G_b))
    """

    flat: bool = False

    def _scalar(self, graph: Graph, coefficient: sp.Expr = sp.S.One) -> Term:
        return Term((), 0, bool(self.flat)).like([(graph, coefficient)], 0)

    @property
    def m(self) -> Term:
        """The dimension."""
        return self._scalar(Graph(), DIMENSION)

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
        """The model's density φ(g) det G."""
        return self._scalar(Graph(), DENSITY)

    @property
    def log_p(self) -> Term:
        """The logarithm of the model's density."""
        return log(self.p)

    @property
    def p0(self) -> Term:
        """An arbitrary smooth positive density that does not depend on the parameters."""
        return self._scalar(Graph((P0,)))

    def function(self, name: str, fixed: bool = False) -> Term:
        """Return an arbitrary smooth scalar function of x and, unless `fixed`, the parameters."""
        if not (isinstance(name, str) and name.isalnum() and name[0].isalpha()) or name in _TAKEN:
            raise InputError(
                f"{name!r} cannot name a function. Use letters and digits, such as 'f', other "
                f"than {', '.join(_TAKEN)}."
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

    def score(self, a: Parameter, under: Term | None = None) -> Integral:
        """Return Sₐ, the mean of ∂ₐ log p."""
        return self.mean(self.log_p.diff(a), under)

    def metric(self, kind: str, a: Parameter, b: Parameter, under: Term | None = None) -> Integral:
        """Return J_ab of kind "e", "m" or "g". The e-metric is a mean under p, whatever `under`."""
        if kind == "g":
            return self.mean(self.g.diff(a) @ self.g.diff(b) + trace(self.B(a) @ self.B(b)), under)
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
        gamma = self.g.diff(a, b) @ self.g.diff(c) + trace(self.B(a, b) @ self.B(c))
        skewness = trace(self.B(a) @ self.B(b) @ self.B(c))
        return self.mean(gamma - 2 * skewness if dual else gamma, under)

    def dual_gradient(self, under: Term | None = None) -> Term:
        """Return g̃ = p₀ g + div(p₀ G⁻¹)."""
        weight = self._weight(under)
        return weight * self.g + (weight * self.G.inv()).div()
