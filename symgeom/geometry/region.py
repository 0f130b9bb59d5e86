"""The open set of coordinates of a manifold, and the reading of points in it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.signature import Signature
from symgeom.errors import InputError
from symgeom.geometry.checks import Candidate, holds
from symgeom.geometry.density import in_logs
from symgeom.geometry.kernels import compiled
from symgeom.gradient.dataset import points_of
from symgeom.numeric.blocks import Array, Mask, as_floats


class Region:
    """The interior of the set where `facts` hold of the coordinates `params`.

    Attributes
    ----------
    positives : list of Expr
        They are all positive in it, and `margins` evaluates them.
    edges : list of Expr
        Those of them that are no bound on one coordinate.
    is_plain : bool
        Whether the condition holds only inequalities, so that `positives` say it all.
    """

    def __init__(self, params: tuple[sp.Symbol, ...], facts: Facts, shown: sp.Basic) -> None:
        self.params, self.facts, self.shown = params, facts, shown
        signed = [sign * p for p in params if (sign := facts.sign(p))]
        self.positives = list(dict.fromkeys([*signed, *facts.positives]))
        self.margins = compiled([sp.S.One, *self.positives], params)
        self.edges = [e for e in self.positives if not _is_bound(e)]
        clauses = set(sp.And.make_args(facts.condition)) - {sp.true}
        self.is_plain = all(isinstance(c, sp.Lt | sp.Le | sp.Gt | sp.Ge) for c in clauses)

    def ends(self, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
        """Return the bounds on one coordinate."""
        bounds = (e for e in self.positives if e.has(x) and _is_bound(e))
        sides = [(e.diff(x), -e.xreplace({x: 0}) / e.diff(x)) for e in bounds]
        low = max((root for slope, root in sides if slope > 0), default=-sp.oo)
        return low, min((root for slope, root in sides if slope < 0), default=sp.oo)

    def contains(self, points: Array) -> Mask:
        """Return which points of shape (..., d) are finite and have positive margins."""
        is_finite = np.isfinite(points).all(axis=-1)
        return np.asarray(is_finite & (self.margins(points) > 0).all(axis=-1))

    def coordinates(self, values: Any) -> Array:
        """Return one point, or an array of them, with shape (..., d)."""
        if not isinstance(values, Mapping):
            given = as_floats(values, "the points")
            axes_of_a_point = int(len(self.params) > 1 or given.size == 1)
            if given.ndim > axes_of_a_point:
                points, shape = points_of(values, self.params)
                return points.reshape(*shape, len(self.params))
        return as_floats(Signature((), self.params).ordered(values), "the values")

    def read(self, values: Any) -> Array:
        """Return `coordinates`, or refuse a point outside."""
        points = self.coordinates(values)
        rows = points.reshape(-1, len(self.params))
        for i in np.flatnonzero(self._suspects(rows)):
            if fault := self.fault(rows[i]):
                row = f" (row {i})" * (points.ndim > 1)
                raise InputError(
                    f"at {self.show(rows[i])}{row}, {fault}. Give values inside the domain."
                )
        return points

    def show(self, point: Array) -> str:
        return ", ".join(map("{0.name} = {1:g}".format, self.params, point))

    def fault(self, point: Array) -> str | None:
        """Say why a point is not in the interior of the domain, if it is not."""
        for param, value in zip(self.params, point, strict=True):
            sign = self.facts.sign(param)
            if not np.isfinite(value):
                return f"{param.name} is not finite"
            if sign and value * sign <= 0:
                return f"{param.name} is not {'positive' if sign > 0 else 'negative'}"
        if not (self.contains(point) and holds(self.facts.condition, self.values(point))):
            return f"{self.shown} does not hold strictly"
        return None

    def values(self, point: Array) -> dict[sp.Symbol, sp.Expr]:
        return {p: sp.Float(v) for p, v in zip(self.params, point, strict=True)}

    def _suspects(self, rows: Array) -> Mask:
        """Return the rows that may have a `fault`."""
        if not self.is_plain:
            return np.ones(len(rows), dtype=bool)
        if np.isfinite(rows).all() and (self.margins(rows) > 0).all():  # far quicker than by rows
            return np.zeros(len(rows), dtype=bool)
        return ~self.contains(rows)


class ParameterRegion(Region):
    """The domain of a family, less the values at which its formula is undefined or negative."""

    def __init__(self, family: Candidate, facts: Facts) -> None:
        super().__init__(family.params, facts, family.real.outward(family.domain))
        self.family = family

    def fault(self, point: Array) -> str | None:
        if fault := super().fault(point):
            return fault
        if self._divides_by_zero(point) and self.family.formula.xreplace(self.values(point)).has(
            sp.nan, sp.zoo
        ):
            return "the formula divides by 0 (a value 1e-12 away gives its limit, if any)"
        if self._probes and (negative := self.family.negative_point(self.values(point))):
            return f"the density is negative or complex at {self.family.show(negative)}"
        return None

    def _suspects(self, rows: Array) -> Mask:
        suspects = super()._suspects(rows) | self._divides_by_zero(rows)
        return suspects | ~(self._probes(rows) >= 0).all(axis=1) if self._probes else suspects

    @cached_property
    def _divides_by_zero(self) -> Callable[[Array], Any]:
        """The test for values such as ξ = 0 in (1 + ξz)^(−1/ξ)."""
        bases = {p.base for p in self.family.formula.atoms(sp.Pow) if p.exp.is_negative}
        own = [b for b in bases if b.free_symbols <= set(self.params) and not self.facts.sign(b)]
        if not own:
            return lambda points: False
        divisors = compiled(sp.ordered(own), self.params)
        return lambda points: (divisors(points) == 0).any(axis=-1)

    @cached_property
    def _probes(self) -> Callable[[Array], Array] | None:
        """The factors of the density, at some points, that are not known to be positive."""
        if self.facts.sign(self.family.formula) == 1:
            return None
        factors = {part for value in self.family.probes() for part in _signed_parts(value)}
        unsigned = [f for f in sp.ordered(factors) if self.facts.sign(f) not in (0, 1)]
        return compiled(unsigned, self.params) if unsigned else None


def _is_bound(margin: sp.Expr) -> bool:
    return len(margin.free_symbols) == 1 and margin.diff(*margin.free_symbols).is_number


def _signed_parts(value: sp.Expr) -> list[sp.Expr]:
    """Return expressions that are all positive if `value` is, and do not overflow as it may."""
    exponent, factor = in_logs(value)
    return [factor, *(node.args[0] for node in exponent.atoms(sp.log, sp.loggamma))]
