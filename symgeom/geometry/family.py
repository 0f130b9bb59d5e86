"""A parametric family of distributions, and its information geometry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import sympy as sp
from numpy.typing import ArrayLike

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.display import latex
from symgeom.algebra.signature import RealSymbols, Signature
from symgeom.algebra.support import as_sets, mapped, parts_of, read_support
from symgeom.algebra.timelimit import within
from symgeom.errors import InputError
from symgeom.geometry.checks import Candidate
from symgeom.geometry.connections import Connections
from symgeom.geometry.curvature import Curvature
from symgeom.geometry.density import Density
from symgeom.geometry.distances import TIME_LIMIT, Distances
from symgeom.integrals.partials import numeric_derivatives
from symgeom.numeric.blocks import Array

T = TypeVar("T")


@dataclass(frozen=True, init=False, repr=False)
class Family:
    """A family of distributions, given by its density alone.

    Results are in closed form where a rule applies. Otherwise they hold unevaluated integrals or
    sums, which ``float`` and ``evalf`` evaluate once the parameters have values.

    Parameters
    ----------
    density : Expr or str
        The density, or the probability of a point for a discrete variable.
    variables, params : Symbol or str, or a sequence of them
        All are real. Tensors and parameter values follow the order of `params`.
    support : Set, or one for each variable
        ``Reals``, an ``Interval``, ``Naturals0``, ``Integers``, a ``Range`` or a ``FiniteSet``. It
        may depend on the variables before it.
    domain : condition or str, optional
        Inequalities on the parameters, such as ``"rho^2 < 1"``.

    Attributes
    ----------
    domain : Boolean
        The given condition, and those that the density needs in order to exist. Results hold in
        its interior, where the symbols' assumptions hold too.
    constants : tuple of Symbol
        Other symbols of the density or the support. They are held fixed.

    Raises
    ------
    InputError
        If the mass is not 1, or the support moves with the parameters.

    Examples
    --------
    >>> normal = Family("normpdf((x - mu)/sigma)/sigma", "x", ["mu", "sigma"], sp.Reals)
    >>> normal.domain
    sigma > 0
    >>> normal.metric().tolist()
    [[sigma**(-2), 0], [0, 2/sigma**2]]
    >>> normal.scalar_curvature()
    -1
    >>> round(normal.distance([0, 1], [1, 2]), 8)
    1.18938093
    """

    density: sp.Expr
    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    support: tuple[sp.Set, ...]
    domain: sp.Basic
    constants: tuple[sp.Symbol, ...]

    def __init__(
        self, density: Any, variables: Any, params: Any, support: Any, domain: Any = True
    ) -> None:
        sets = as_sets(support)
        signature = Signature.read(variables, params, [density, *sets, domain], exact=True)
        density, given = signature.formula(density, "the density"), signature.condition(domain)
        cells = read_support(signature.variables, sets)
        _check_names(signature, sp.Tuple(density, parts_of(cells)).free_symbols, given)
        self.__dict__.update(
            density=density,
            variables=signature.variables,
            params=signature.params,
            support=tuple(sets),
            constants=signature.undeclared(density, parts_of(cells)),
            _cells=cells,
        )
        candidate = self._candidate(given)
        needed = within(TIME_LIMIT, candidate.conditions, "checking the density")
        conditions = (_inequality(candidate.real.outward(positive)) for positive in needed)
        self.__dict__["domain"] = sp.And(given, *conditions)

    def expectation(self, expr: Any) -> sp.Expr:
        """Return the mean of a formula in the variables and parameters.

        Examples
        --------
        >>> Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0).expectation("k^2")
        r*(r + 1)
        """
        signature = self._signature(expr)
        formula = signature.formula(expr, "the expression")
        others = RealSymbols(foreign := set(signature.undeclared(formula)) - set(self.constants))
        inner = self._real.exact(others.inward(formula))
        mean = partial(self._density.mean, inner, every_case=bool(foreign))
        return others.outward(self._derive("the expectation", mean))

    def metric(self) -> sp.ImmutableMatrix:
        """Return the Fisher metric, g[a, b] = E[∂ₐ log p ∂_b log p], of shape (d, d)."""
        return self._derive("the metric", lambda: self._connections.metric)

    def skewness(self) -> sp.ImmutableDenseNDimArray:
        """Return the Amari–Chentsov tensor, E[∂ₐ log p ∂_b log p ∂_c log p], of shape (d, d, d)."""
        return self._derive("the skewness tensor", lambda: self._connections.skewness)

    def connection(self, alpha: Any = 0) -> sp.ImmutableDenseNDimArray:
        """Return the α-connection, with ``[a, b, c]`` for Γ_{ab,c}, of shape (d, d, d).

        α = 0 is the Levi-Civita connection, 1 the e-connection and -1 the m-connection. It may be
        a symbol.

        Examples
        --------
        >>> Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo)).connection("alpha")
        [[[(alpha - 1)/b**3]]]
        """
        value = self._alpha(alpha)
        return self._derive("the connection", lambda: self._connections.connection(value))

    def riemann(self, alpha: Any = 0) -> sp.ImmutableDenseNDimArray:
        """Return the curvature of the α-connection, of shape (d, d, d, d).

        ``[a, b, c, e]`` is g(R(∂ₐ, ∂_b)∂_c, ∂_e), so ``[0, 1, 1, 0]`` is positive on a sphere.
        """
        return self._curvature(alpha, Curvature.riemann)

    def ricci(self, alpha: Any = 0) -> sp.ImmutableMatrix:
        """Return the Ricci tensor, the trace of `riemann` over its first and last index."""
        return self._curvature(alpha, Curvature.ricci)

    def scalar_curvature(self, alpha: Any = 0) -> sp.Expr:
        """Return the trace of `ricci`. With two parameters it is twice the Gaussian curvature."""
        return self._curvature(alpha, Curvature.scalar)

    def distance(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping) -> float:
        """Return the Fisher–Rao distance, the length of `geodesic`, to 1e-8 relative.

        Parameters
        ----------
        a, b : array_like of shape (d,)
            Parameter values in declared order, or a mapping from names or symbols to values.

        Raises
        ------
        ConvergenceError
            If no geodesic is found inside the domain.
        """
        return self._distances.length(a, b)

    def geodesic(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping, t: ArrayLike) -> Array:
        """Return points on the Fisher–Rao geodesic, which runs at constant speed.

        Parameters
        ----------
        a, b : array_like of shape (d,)
            The parameter values at t = 0 and t = 1.
        t : array_like of shape (...)
            Times between 0 and 1.

        Returns
        -------
        ndarray of shape (..., d)

        Examples
        --------
        >>> exponential = Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo))
        >>> exponential.geodesic(1, 4, [0, 0.5, 1]).round(8).tolist()
        [[1.0], [2.0], [4.0]]
        """
        return self._distances.points(a, b, t)

    def __repr__(self) -> str:
        return (
            f"Family({self.density}, variables={list(self.variables)}, "
            f"params={list(self.params)}, support={list(self.support)}, domain={self.domain})"
        )

    def _repr_latex_(self) -> str:
        x, params = (", ".join(map(latex, group)) for group in (self.variables, self.params))
        density, domain = latex(self.density), latex(self.domain)
        condition = "" if self.domain == sp.true else rf", \quad {domain}"
        return rf"$p({x} \mid {params}) = {density}{condition}$"

    def __reduce__(self) -> tuple[Any, ...]:
        return Family, (self.density, self.variables, self.params, self.support, self.domain)

    def _signature(self, given: Any) -> Signature:
        return Signature.read(self.variables, self.params, [given, *self.constants], exact=True)

    def _candidate(self, domain: sp.Basic) -> Candidate:
        """Return the family in symbols that assume what the domain and the support imply."""
        cells, free = self.__dict__["_cells"], (*self.params, *self.constants)
        real = RealSymbols(free)
        facts = Facts(real.exact(domain))
        positive = [s for s in free if s.is_nonnegative or facts.sign(real.inward(s)) == 1]
        for spans in zip(*cells, strict=True):
            if all(span.lo.is_nonnegative and not span.discrete for span in spans):
                positive.append(spans[0].x)
        signs = {s: {"positive": True, "integer": s.is_integer} for s in positive}
        real = RealSymbols(free, {x: {} for x in self.variables} | signs)
        formula = real.exact(self.density).rewrite((sp.Max, sp.Min), sp.Piecewise)
        params, constants = (tuple(map(real.inward, s)) for s in (self.params, self.constants))
        return Candidate(
            formula, params, constants, mapped(cells, real.exact), real.exact(domain), real
        )

    @cached_property
    def _checked(self) -> Candidate:
        return self._candidate(self.domain)

    @property
    def _real(self) -> RealSymbols:
        return self._checked.real

    @cached_property
    def _density(self) -> Density:
        checked = self._checked
        return Density(checked.formula, checked.params, checked.cells, Facts(checked.domain))

    @cached_property
    def _connections(self) -> Connections:
        return Connections(self._density, partial(self._checked.jump, facts=self._density.facts))

    @cached_property
    def _distances(self) -> Distances:
        self.metric()  # under the time limit
        return Distances(self._checked, self._density, self._connections.metric)

    def _curvature(self, alpha: Any, part: Callable[[Curvature], T]) -> T:
        value = self._alpha(alpha)
        return self._derive("the curvature", lambda: self._connections.curvature(value, part))

    def _alpha(self, alpha: Any) -> sp.Expr:
        value = self._signature(alpha).formula(alpha, "alpha")
        if value.has(*self.variables, *self.params, sp.nan, sp.oo, -sp.oo):
            raise InputError(
                f"alpha = {value} must be a finite number or a symbol of its own, not a variable "
                "or parameter of the family."
            )
        return self._real.exact(value)

    def _derive(self, task: str, function: Callable[[], T]) -> T:
        return self._real.outward(
            numeric_derivatives(within(TIME_LIMIT, function, f"deriving {task}"))
        )


def _inequality(positive: sp.Expr) -> sp.Basic:
    """Return ``positive > 0`` with its number on the right, as in p + q < 1."""
    number, rest = sp.expand_mul(positive).as_coeff_Add()
    return (
        -rest < number
        if all(t.could_extract_minus_sign() for t in sp.Add.make_args(rest))
        else rest > -number
    )


def _check_names(signature: Signature, used: set[sp.Symbol], domain: sp.Basic) -> None:
    variables, params = signature.variables, signature.params
    if not params:
        raise InputError("a family needs at least one parameter. Name it in params.")
    if absent := [s for s in params if s not in used]:
        raise InputError(f"the density does not depend on {absent[0]}. Remove it from params.")
    if stray := list(sp.ordered(domain.free_symbols - (used - set(variables)))):
        raise InputError(
            f"the domain mentions {stray[0]}, which is not a parameter. Restrict a variable in "
            "the support."
        )
