"""A convex potential as a dually flat space."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom import codegen
from symgeom.algebra.assumptions import Facts
from symgeom.algebra.display import latex
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.signature import RealSymbols, Signature
from symgeom.algebra.timelimit import within
from symgeom.errors import InputError
from symgeom.geometry.checks import inequality
from symgeom.geometry.connections import Connections
from symgeom.geometry.distances import TIME_LIMIT, Distances, paired
from symgeom.geometry.fisher import ClosedMetric
from symgeom.geometry.inversion import invert_gradient
from symgeom.geometry.legendre import InverseGradient
from symgeom.geometry.manifold import Manifold, exact_point, is_symbolic
from symgeom.geometry.potential import Derivatives, Potential
from symgeom.geometry.region import Region
from symgeom.geometry.space_forms import closed_distance
from symgeom.numeric.blocks import Array


class HessianManifold(Manifold):
    """The space with the metric ∇∇ψ, in which the variables are the 1-affine coordinates.

    Parameters
    ----------
    psi : Expr or str
        A potential with a positive definite Hessian. It need not be superlinear.
    variables : Symbol or str, or a sequence of them
    domain : condition or str, optional
        Inequalities that give a convex set, such as ``"a > 0 & a*c > b^2"``.

    Attributes
    ----------
    domain : Boolean
        The given condition, and those that the logarithms and roots of ψ need.
    proof : str
        How convexity is proved, or that it is only supported.

    Raises
    ------
    NotConvexError
        If the Hessian is not positive definite at some point of the domain.

    Examples
    --------
    >>> H = HessianManifold("exp(x)", "x")
    >>> H.dual().psi
    eta*log(eta) - eta
    >>> round(H.divergence(1, 0), 8)
    0.71828183
    >>> HessianManifold("log(1 + exp(x) + exp(y))", "x y").scalar_curvature()
    1/2
    """

    psi: sp.Expr
    variables: tuple[sp.Symbol, ...]
    domain: sp.Basic
    proof: str

    def __init__(self, psi: Any, variables: Any, domain: Any = True) -> None:
        signature = Signature.read(variables, (), [psi, domain], exact=True)
        self.psi, given = signature.formula(psi, "psi", real=True), signature.condition(domain)
        self.variables = signature.variables
        if self.psi.has(sp.Indexed):
            raise InputError("a variable is an array. Name each coordinate, as in 'x1 x2 x3'.")
        if stray := signature.undeclared(self.psi, given):
            raise InputError(f"{stray[0]} is not a variable. Declare it, or substitute a value.")
        for clause in set(sp.And.make_args(given)) - {sp.true}:
            if not isinstance(clause, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                raise InputError(f"the domain must be inequalities joined by &, but has {clause}.")
        inner = self._real.exact(self.psi)
        signs = [x < 0 for x in self.variables if x.is_nonpositive]
        condition = _narrowed(self._real.exact(sp.And(given, *signs)), _radicands(inner))
        self.domain = self._real.outward(condition)
        params = tuple(map(self._real.inward, self.variables))
        self._potential = Potential(inner, Region(params, Facts(condition), self.domain))
        for clause in sp.And.make_args(condition):  # facts pass over one that contradicts them
            if not clause.xreplace(self._potential.region.values(self._potential.centre)):
                raise InputError(f"the domain {self.domain} is empty. Check its inequalities.")
        self.proof = within(TIME_LIMIT, self._potential.check, "checking the potential")

    def to_dual(self, x: ArrayLike | Mapping) -> Array:
        """Return the dual coordinates ∇ψ(x), for points of shape (..., d).

        With one variable, the result has the shape of `x`.
        """
        return _shaped(self._gradient(self._potential.region.read(x)), x)

    def from_dual(self, y: ArrayLike | Mapping) -> Array:
        """Return the x with ∇ψ(x) = y. `InputError` says if there is none in the domain."""
        return _shaped(self._primal_points(y), y)

    def dual(self) -> "HessianManifold":
        """Return the manifold of the Legendre conjugate ψ*(y) = x·y − ψ(x), where y = ∇ψ(x).

        Its `psi` is in closed form if ∇ψ inverts in closed form. Otherwise it is a function
        ``psi_star`` that sympy can differentiate, and evaluate to any precision.
        """
        return self._dual

    def divergence(self, a: Any, b: Any) -> Any:
        """Return the Bregman divergence ψ(a) − ψ(b) − ∇ψ(b)·(a − b).

        It is a formula if `a` or `b` holds sympy objects or text. Otherwise it is a float, or an
        array of shape (...) for points of shape (..., d).
        """
        if not is_symbolic(a, b):
            values = self._divergence(*paired(self._read(a), self._read(b)))
            return values if values.ndim else float(values)
        points = [exact_point(self._signature, self.variables, p, self.domain) for p in (a, b)]
        for point in points:
            if all(value.is_number for value in point.values()):
                self._read(list(map(float, point.values())))
        gradient = self._real.outward(sp.Tuple(*self._derivatives.gradient))
        return _bregman(self.psi, gradient, *points)

    def __repr__(self) -> str:
        return f"HessianManifold({self.psi}, {list(self.variables)}, domain={self.domain})"

    def _repr_latex_(self) -> str:
        condition = "" if self.domain == sp.true else rf", \quad {latex(self.domain)}"
        return rf"$\psi({', '.join(map(latex, self.variables))}) = {latex(self.psi)}{condition}$"

    def __reduce__(self) -> tuple[Any, ...]:
        return HessianManifold, (self.psi, self.variables, self.domain)

    def _signature(self, given: Any) -> Signature:
        return Signature.read(self.variables, (), [given], exact=True)

    def _read(self, points: Any) -> Array:
        return self._potential.region.read(points)

    def _primal_points(self, y: Any) -> Array:
        return invert_gradient(self._potential, self._dual_region.coordinates(y))

    @cached_property
    def _real(self) -> RealSymbols:
        signs = {x: {"positive": x.is_nonnegative or None} for x in self.variables}
        return RealSymbols((), signs, sp.Symbol)

    @property
    def _derivatives(self) -> Derivatives:
        return self._potential

    @cached_property
    def _connections(self) -> Connections:
        return Connections(self._derivatives)

    @cached_property
    def _distances(self) -> Distances:
        region, metric = self._potential.region, self._real.inward(self.metric())
        numbers = ClosedMetric(self._potential.hessian, region.params)
        return Distances(region, numbers, closed_distance(metric, region))

    @cached_property
    def _gradient(self) -> codegen.Kernel:
        return codegen.compile(self._potential.gradient, self._potential.params)

    @cached_property
    def _divergence(self) -> Callable[[Array, Array], Array]:
        potential = self._potential
        a, b = ({x: sp.Dummy(real=True) for x in potential.params} for _ in range(2))
        formula = _bregman(potential.psi, potential.gradient, a, b)
        kernel = codegen.compile(formula, [*a.values(), *b.values()])
        return lambda p, q: np.where((p == q).all(axis=-1), 0, kernel(np.concatenate([p, q], -1)))

    @cached_property
    def _dual_region(self) -> Region:
        """The whole space, in the dual coordinates."""
        names = [f"eta_{x.name}" for x in self.variables]
        names = ["eta"] if len(names) == 1 and names != ["eta_eta"] else names
        return Region(tuple(sp.Symbol(name, real=True) for name in names), Facts(), sp.true)

    @cached_property
    def _dual(self) -> "HessianManifold":
        return within(TIME_LIMIT, lambda: _Dual(self), "deriving the dual")


class _Dual(HessianManifold):
    """The conjugate of a manifold. ∇ψ is an isometry, so all numbers come from the primal side."""

    def __init__(self, primal: HessianManifold) -> None:
        potential = primal._potential
        inverse = InverseGradient(potential, primal._dual_region.params)
        self._primal, self.variables, self.proof = primal, inverse.duals, primal.proof
        pairs = list(zip(potential.gradient, self.variables, strict=True))
        signs = [sign * y for g, y in pairs if (sign := potential.facts.sign(g))]
        solution = inverse.closed or inverse.nodes[1]
        at = dict(zip(potential.params, solution, strict=True))
        edges = [e.xreplace(at) for e in potential.region.positives]
        if inverse.closed is None:
            self.psi, self.domain = inverse.nodes[0], sp.And(*(e > 0 for e in signs + edges))
            self._facts = Facts()
            return
        self.domain = _narrowed(sp.true, [*signs, *_radicands(sp.Tuple(*solution)), *edges])
        self._facts = Facts(self.domain)
        psi = tidy(inverse.conjugate(self.variables).xreplace(at), self._facts)
        self.psi = sp.collect(sp.expand_mul(psi, deep=False), psi.atoms(sp.log), sp.factor)

    def to_dual(self, x: ArrayLike | Mapping) -> Array:
        return self._primal.from_dual(x)

    def from_dual(self, y: ArrayLike | Mapping) -> Array:
        return self._primal.to_dual(y)

    def dual(self) -> HessianManifold:
        return self._primal

    def distance(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping) -> Any:
        return self._primal.distance(self._read(a), self._read(b))

    def geodesic(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping, t: ArrayLike) -> Array:
        return self._primal._gradient(self._primal.geodesic(self._read(a), self._read(b), t))

    def __reduce__(self) -> tuple[Any, ...]:
        return HessianManifold.dual, (self._primal,)

    def _read(self, points: Any) -> Array:
        """Return the primal coordinates."""
        return self._primal._primal_points(points)

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self.psi, self.variables, self._facts)

    @cached_property
    def _divergence(self) -> Callable[[Array, Array], Array]:
        return lambda p, q: self._primal._divergence(q, p)


def _bregman(psi: sp.Expr, gradient: Any, a: dict, b: dict) -> sp.Expr:
    terms = (g.xreplace(b) * (a[x] - b[x]) for g, x in zip(gradient, a, strict=True))
    return psi.xreplace(a) - psi.xreplace(b) - sp.Add(*terms)


def _radicands(formula: sp.Basic) -> Iterator[sp.Expr]:
    """Yield what must be positive for the logarithms and roots outside branches to be real."""
    walk = sp.preorder_traversal(formula)
    for node in walk:
        if isinstance(node, sp.Piecewise):
            walk.skip()
        elif isinstance(node, sp.log | sp.loggamma) or (node.is_Pow and not node.exp.is_integer):
            if not node.args[0].is_nonnegative:
                yield node.args[0]
        elif isinstance(node, sp.atanh | sp.asin | sp.acos):
            yield from (1 - node.args[0], 1 + node.args[0])


def _narrowed(condition: sp.Basic, positives: Any) -> sp.Basic:
    """Return a condition with those of the inequalities e > 0 that do not follow from it."""
    facts = Facts(condition)
    for e in sorted(sp.ordered(positives), key=sp.count_ops):
        facts.add(e)
    return sp.And(condition, *map(inequality, facts.conditions(Facts(condition))))


def _shaped(points: Array, given: Any) -> Array:
    is_flat = points.shape[-1] == 1 and not isinstance(given, Mapping)
    return points.reshape(np.shape(given))[()] if is_flat else points
