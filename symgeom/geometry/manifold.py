"""What a family and a Hessian manifold share: connections, curvature and geodesics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom.algebra.signature import RealSymbols, Signature
from symgeom.algebra.timelimit import within
from symgeom.errors import InputError
from symgeom.geometry.connections import Connections
from symgeom.geometry.curvature import Curvature
from symgeom.geometry.distances import TIME_LIMIT, Distances
from symgeom.integrals.partials import numeric_derivatives
from symgeom.numeric.blocks import Array

T = TypeVar("T")


class Manifold(ABC):
    """A statistical manifold in d coordinates: a metric, and a symmetric tensor of rank 3."""

    def metric(self) -> sp.ImmutableMatrix:
        """Return the metric, of shape (d, d): E[∂ₐ log p ∂_b log p], or ∂ₐ∂_b ψ."""
        return self._derive("the metric", lambda: self._connections.metric)

    def skewness(self) -> sp.ImmutableDenseNDimArray:
        """Return the Amari–Chentsov tensor: E[∂ₐ log p ∂_b log p ∂_c log p], or ∂ₐ∂_b∂_c ψ."""
        return self._derive("the skewness tensor", lambda: self._connections.skewness)

    def connection(self, alpha: Any = 0) -> sp.ImmutableDenseNDimArray:
        """Return the α-connection, with ``[a, b, c]`` for Γ_{ab,c}, of shape (d, d, d).

        α = 0 is the Levi-Civita connection, 1 the e-connection and -1 the m-connection. It may be
        a symbol.

        Examples
        --------
        >>> from symgeom import Family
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

    def distance(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping) -> Any:
        """Return the distance, the length of `geodesic`, to 1e-8 relative.

        Parameters
        ----------
        a, b : array_like of shape (d,) or (..., d)
            Coordinates in declared order, or a mapping from names or symbols to values. Arrays
            of points broadcast.

        Returns
        -------
        float, or ndarray of shape (...)

        Raises
        ------
        ConvergenceError
            If no geodesic is found inside the domain.
        """
        return self._distances.length(a, b)

    def geodesic(self, a: ArrayLike | Mapping, b: ArrayLike | Mapping, t: ArrayLike) -> Array:
        """Return points on the metric's geodesic, which runs at constant speed.

        Parameters
        ----------
        a, b : array_like of shape (d,)
            The coordinates at t = 0 and t = 1.
        t : array_like of shape (...)
            Times between 0 and 1.

        Returns
        -------
        ndarray of shape (..., d)

        Examples
        --------
        >>> from symgeom import Family
        >>> exponential = Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo))
        >>> exponential.geodesic(1, 4, [0, 0.5, 1]).round(8).tolist()
        [[1.0], [2.0], [4.0]]
        """
        return self._distances.points(a, b, t)

    @property
    @abstractmethod
    def _real(self) -> RealSymbols: ...

    @property
    @abstractmethod
    def _connections(self) -> Connections: ...

    @property
    @abstractmethod
    def _distances(self) -> Distances: ...

    @abstractmethod
    def _signature(self, given: Any) -> Signature: ...

    def _curvature(self, alpha: Any, part: Callable[[Curvature], T]) -> T:
        value = self._alpha(alpha)
        return self._derive("the curvature", lambda: self._connections.curvature(value, part))

    def _alpha(self, alpha: Any) -> sp.Expr:
        value = (signature := self._signature(alpha)).formula(alpha, "alpha")
        if value.has(*signature.variables, *signature.params, sp.nan, sp.oo, -sp.oo):
            raise InputError(
                f"alpha = {value} must be a finite number or a symbol of its own, not a variable "
                "or parameter."
            )
        return self._real.exact(value)

    def _derive(self, task: str, function: Callable[[], T]) -> T:
        return self._real.outward(
            numeric_derivatives(within(TIME_LIMIT, function, f"deriving {task}"))
        )


def is_symbolic(*points: Any) -> bool:
    """Say whether any coordinate of the points is a sympy object or text."""
    entries = (list(p.values()) if isinstance(p, Mapping) else p for p in points)
    arrays = (p if isinstance(p, np.ndarray) else np.array(p, dtype=object) for p in entries)
    return any(
        isinstance(v, sp.Basic | str) for a in arrays if a.dtype.kind in "OU" for v in a.flat
    )


def exact_point(
    signature: Callable[[Any], Signature],
    symbols: tuple[sp.Symbol, ...],
    values: Any,
    domain: sp.Basic,
) -> dict[sp.Symbol, sp.Expr]:
    """Read a formula or a number for each symbol, and refuse them if they break the domain."""
    given = Signature((), symbols).ordered(values)
    point = {
        s: signature(v).formula(v, s.name, real=True) for s, v in zip(symbols, given, strict=True)
    }
    signs = (point[s] > 0 for s in symbols if s.is_positive)
    if sp.And(domain.xreplace(point), *signs) == sp.false:
        shown = ", ".join(f"{s} = {value}" for s, value in zip(symbols, given, strict=True))
        raise InputError(f"{shown} is outside the domain {domain}. Give values inside it.")
    return point
