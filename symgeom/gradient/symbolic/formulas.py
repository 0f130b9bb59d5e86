"""The formulas of a gradient model, as sympy objects.

g and G are explicit. Everything else is folded: it names g and G, and `doit()` writes it out.
The score, the g-metric and the connections are the first three derivatives of log p in (g, G),
taken along the tangents (gₐ, Gₐ) and (g_ab, G_ab).
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import product

import sympy as sp

from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.algebra.fields import Field, Point, ReferenceField
from symgeom.algebra.nodes import Density, Dot, LogDet, varied
from symgeom.algebra.signature import Symbols
from symgeom.algebra.timelimit import attempt
from symgeom.convexity.split import Split, T
from symgeom.errors import InputError
from symgeom.gradient.laws import Normal, ProductLaw

MAX_ENTRIES = 40_000
"""The most entries of a symbolic tensor: 200 parameters for a metric, 34 for a connection."""

_SMALL = 60  # operations in an expression that is worth factoring


class Formulas:
    """What follows from a potential by differentiation. Each result is derived once.

    Parameters
    ----------
    psi : Expr
        The potential, in real symbols.
    split : Split
        Its terms, with its m variables and d parameters.
    law : ProductLaw, optional
        The reference, by default the standard normal.
    covariates : tuple of Symbol
        The other symbols of `psi`, which the results hold as they are.

    Examples
    --------
    >>> from symgeom.convexity.split import split_potential
    >>> x, a = sp.symbols("x a", real=True)
    >>> psi = x**2 / 2 + a * x**4
    >>> formulas = Formulas(psi, split_potential(psi, [x], [a]))
    >>> formulas.score()
    Matrix([[-g.g_a + tr(G^-1 G_a)]])
    >>> formulas.score()[0].doit()
    -4*x**3*(4*a*x**3 + x) + 12*x**2/(12*a*x**2 + 1)
    """

    def __init__(
        self, psi: sp.Expr, split: Split, law: ProductLaw | None = None, covariates: Symbols = ()
    ) -> None:
        self.psi, self.split = psi, split
        self.law = law or ProductLaw((Normal(len(split.variables)),))
        self.variables, self.params = split.variables, split.params
        self.covariates = covariates
        self._point = Point(*self.variables, *self.params, *covariates)
        self._tensors: dict[str, sp.Basic] = {}
        self._along = cache(self._derive_along)

    def gradient(self) -> sp.ImmutableMatrix:
        """Return g = ∇ψ, of shape (m, 1)."""
        return self._gradient

    def hessian(self) -> sp.ImmutableMatrix:
        """Return G = ∇∇ψ, of shape (m, m)."""
        return self._hessian

    def log_density(self) -> sp.Expr:
        """Return log p = log q(g) + log det G."""
        return self._along()

    def score(self) -> sp.ImmutableMatrix:
        """Return ∂ₐ log p, of shape (d, 1)."""
        return sp.ImmutableMatrix(len(self.params), 1, lambda a, _: self._along((int(a),)))

    def metric(self, kind: str) -> sp.ImmutableMatrix:
        """Return the integrand of the e-, m- or g-metric without its weight, of shape (d, d)."""
        if kind == "g":
            return self.matrix("g-metric", lambda a, b: self.entry((a, b)))
        return self.matrix("metric", lambda a, b: self._along((a,)) * self._along((b,)))

    def connection(self, dual: bool = False) -> sp.ImmutableDenseNDimArray:
        """Return the integrand of Γ_{ab,c}, or of its dual, indexed [a, b, c]."""
        name = "dual connection" if dual else "connection"
        if name not in self._tensors:
            entries = self._entries(name, 3, lambda *at: self.entry(at, dual))
            self._tensors[name] = sp.ImmutableDenseNDimArray(entries, (len(self.params),) * 3)
        return self._tensors[name]

    def entry(self, at: Sequence[int], dual: bool = False) -> sp.Expr:
        """Return one entry of the score, the g-metric or a connection, by its 1, 2 or 3 indices."""
        if len(at) < 3:
            return self._along(*zip(at)) * (-1) ** (len(at) - 1)
        gamma = -self._along(tuple(at[:2]), (at[2],))
        return gamma - self._along(*zip(at)) if dual else gamma

    def fields(self, *params: int) -> list[Field]:
        """Return g and G, or those of their derivatives by these parameters that are not 0."""
        return list(filter(None, (self._tangent(field, params) for field in (self._g, self._G))))

    def dual_gradient(self, p0: sp.Expr) -> sp.ImmutableMatrix:
        """Return g̃ = p₀ ∇V + Σⱼ ∂ⱼ(p₀ G⁻¹)ⱼ for a density p₀, of shape (m, 1)."""
        self.law.require_derivatives(1)
        log_p, identity = self._along(), sp.eye(len(self.variables))
        units = [self._field(f"e{i + 1}", identity[:, i]) for i in range(identity.rows)]
        p0 = branchwise(p0, self.variables)
        slopes = [derivative(p0, x) for x in self.variables]

        def component(i: int) -> sp.Expr:
            column = [Dot(self._point, unit, self._G.inverse, units[i]) for unit in units]
            divergence = sp.Add(*(entry.partial(j) for j, entry in enumerate(column)))
            drift = sp.Add(*(slope * entry for slope, entry in zip(slopes, column, strict=True)))
            by_g = varied(log_p, lambda field: units[i] if field == self._g else None)
            by_log_det = log_p.coeff(LogDet(self._point, self._G))
            return p0 * (by_log_det * divergence - by_g) + by_log_det * drift

        return sp.ImmutableMatrix([component(i) for i in range(identity.rows)])

    @cached_property
    def is_separable(self) -> bool:
        """Whether no term links two variables."""
        terms = *(ridge.argument(self.variables) for ridge in self.split.ridges), *self.split.rest
        is_single = (len(term.free_symbols & set(self.variables)) < 2 for term in terms)
        return all(is_single) and bool(self.split.quadratic.is_diagonal())

    @cached_property
    def is_g_flat(self) -> bool:
        """Whether g is shown to be affine in the parameters."""
        tangents = (self._tangent(self._g, [a]) for a in range(len(self.params)))
        slopes = (slope for g_a in tangents if g_a is not None for (slope,) in g_a.entries)
        return not any(depends(slope, self.params) for slope in slopes)

    @cached_property
    def _rest_gradient(self) -> list[sp.Expr]:
        rest = sp.Add(*(branchwise(term, self.variables) for term in self.split.rest))
        return [derivative(rest, x) for x in self.variables]

    def _ridge_derivatives(self, order: int) -> list[tuple[tuple[sp.Expr, ...], sp.Expr]]:
        """Return w and c f⁽ᵒʳᵈᵉʳ⁾(w·x + o) for each ridge term."""
        x = self.variables
        return [
            (r.direction, r.weight * _profile(r.profile, order).xreplace({T: r.argument(x)}))
            for r in self.split.ridges
        ]

    @cached_property
    def _gradient(self) -> sp.ImmutableMatrix:
        A, ridges = self.split.quadratic, self._ridge_derivatives(1)

        def entry(i: int) -> sp.Expr:
            affine = (A[i, j] * x for j, x in enumerate(self.variables))
            bent = (w[i] * slope for w, slope in ridges if w[i])
            return sp.Add(*affine, self.split.linear[i], *bent, self._rest_gradient[i])

        return sp.ImmutableMatrix([entry(i) for i in range(len(self.variables))])

    @cached_property
    def _hessian(self) -> sp.ImmutableMatrix:
        A, ridges = self.split.quadratic, self._ridge_derivatives(2)

        @cache
        def entry(i: int, j: int) -> sp.Expr:
            bent = (w[i] * w[j] * curvature for w, curvature in ridges if w[i] and w[j])
            return sp.Add(A[i, j], *bent, derivative(self._rest_gradient[i], self.variables[j]))

        size = range(len(self.variables))
        return sp.ImmutableMatrix([[entry(min(i, j), max(i, j)) for j in size] for i in size])

    def _field(self, name: str, matrix: sp.MatrixBase) -> Field:
        return Field.of(name, matrix, self._point.args)

    @cached_property
    def _g(self) -> Field:
        return self._field("g", self._gradient)

    @cached_property
    def _G(self) -> Field:
        return self._field("G", self._hessian)

    def _derive_along(self, *tangents: tuple[int, ...]) -> sp.Expr:
        """Differentiate log p in (g, G) along tangents, each given by its parameters' numbers."""
        self.law.require_derivatives(len(tangents))
        if not tangents:
            fields = self._field("psi", sp.Matrix([self.psi])), self._g, self._G
            return Density(self._point, ReferenceField(self.law), *fields).logarithm()
        moves = {field.name: self._tangent(field, tangents[-1]) for field in (self._g, self._G)}
        lower = self._along(*tangents[:-1])
        return varied(lower, lambda field: None if field.subscripts else moves[field.name])

    def _tangent(self, field: Field | None, params: Sequence[int]) -> Field | None:
        """Differentiate by the parameters with these numbers; None stands for zero."""
        for a in params:
            field = None if field is None else field.partial(len(self.variables) + a)
        return field

    def _entries(self, name: str, rank: int, entry: Callable[..., sp.Expr]) -> list[sp.Expr]:
        """List the entries of a tensor that is symmetric in its first two indices."""
        d = len(self.params)
        if d**rank > MAX_ENTRIES:
            raise InputError(
                f"the symbolic {name} of {d} parameters has {d**rank:,} entries, and the limit is "
                f"{MAX_ENTRIES:,}. Give the parameters values and ask the distribution for the "
                "array, or declare the model with fewer parameters."
            )
        known = cache(entry)
        return [known(min(a, b), max(a, b), *c) for a, b, *c in product(range(d), repeat=rank)]

    def matrix(self, name: str, entry: Callable[[int, int], sp.Expr]) -> sp.ImmutableMatrix:
        """Return the symmetric d × d matrix of these entries, which is kept under its name."""
        if name not in self._tensors:
            d = len(self.params)
            self._tensors[name] = sp.ImmutableMatrix(d, d, self._entries(name, 2, entry))
        return self._tensors[name]


@lru_cache(maxsize=256)
def _profile(profile: sp.Expr, order: int) -> sp.Expr:
    """Return a derivative of a ridge profile, factored where that is shorter."""
    if order == 0:
        smooth = branchwise(profile, [T])
        return sp.piecewise_fold(smooth) if smooth.count(sp.Piecewise) <= 3 else smooth
    slope = derivative(_profile(profile, order - 1), T)
    if slope.has(sp.Float, sp.Piecewise) or sp.count_ops(slope) > _SMALL:
        return slope
    forms = [slope, slope.replace(sp.sinh, lambda u: sp.tanh(u) * sp.cosh(u))]
    if slope.is_Add:
        forms.append(attempt(1, slope.factor) or slope)
    return min(forms, key=sp.count_ops)


def depends(expr: sp.Expr, params: Sequence[sp.Symbol]) -> bool:
    """Return False only if `expr` is shown to be the same for all values of `params`."""
    symbols = sorted(expr.free_symbols, key=lambda symbol: symbol.name)
    if not (moving := set(symbols) & set(params)):
        return False
    here = {s: sp.Float(0.3 + 0.4 / (k + 1.7), 30) for k, s in enumerate(symbols)}
    there = here | {a: here[a] ** 2 for a in moving}
    gap = abs(expr.xreplace(here) - expr.xreplace(there)).evalf()
    if gap.is_Number and gap.is_finite and gap > 1e-12:
        return True
    simpler = attempt(2, lambda: sp.simplify(expr))
    return simpler is None or simpler.has(*moving)
