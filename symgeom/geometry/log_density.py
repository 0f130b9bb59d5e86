"""The log density of a family and its derivatives, as numbers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom import codegen
from symgeom.algebra.breakpoints import kinks
from symgeom.algebra.support import Span, parts_of
from symgeom.algebra.timelimit import attempt
from symgeom.errors import InputError
from symgeom.geometry.connections import Connections
from symgeom.geometry.density import Density
from symgeom.geometry.fisher import ClosedMetric, IntegralMetric
from symgeom.geometry.kernels import compiled
from symgeom.geometry.region import ParameterRegion
from symgeom.gradient.dataset import points_of, require_finite
from symgeom.numeric.blocks import Array, Mask

_METRIC_SECONDS = 2

Function = Callable[[Array, Array], Array]
"""Of points (..., m) and parameters (..., d), which broadcast. It gives (..., outputs)."""


class LogDensity:
    """The kernels of one family, each compiled when it is first needed."""

    def __init__(self, density: Density, region: ParameterRegion, connections: Connections) -> None:
        self.density, self.region, self._connections = density, region, connections
        self.variables, self.params = density.variables, density.params
        self.has_kinks = any(s.has(*self.params) for _, s in kinks(density.formula))
        self.is_moving = parts_of(density.cells).has(*self.params)

    def function(self, outputs: Sequence[sp.Expr]) -> Function:
        """Compile formulas in the variables and the parameters."""
        # Terms in the parameters alone hold the costly functions, and are the same for all points.
        parts = (output.as_independent(*self.variables, as_Add=True) for output in outputs)
        constant, rest = zip(*parts, strict=True)
        m, d, varies = len(self.variables), len(self.params), any(e != 0 for e in rest)
        at_values = compiled(constant, self.params, wide=True)
        at_both = compiled(rest, (*self.variables, *self.params), wide=True)

        def evaluate(x: Array, u: Array) -> Array:
            shape = np.broadcast(x[..., 0], u[..., 0]).shape
            if not varies:
                return np.broadcast_to(at_values(u), (*shape, len(outputs)))
            both = np.empty((m + d, *shape)).transpose(*range(1, len(shape) + 1), 0)
            both[..., :m], both[..., m:] = x, u
            return np.add(at_both(both), at_values(u), order="F")

        return evaluate

    @cached_property
    def value(self) -> Function:
        """log p, with no test of the support and no bound on rounding."""
        return self.function([self.density.log])

    @cached_property
    def value_and_scores(self) -> Function:
        return self.function([self.density.log, *self.density.scores])

    @cached_property
    def second_derivatives(self) -> Function:
        axes = range(len(self.params))
        return self.function([self.density.log_derivative((a, b)) for a in axes for b in axes])

    @cached_property
    def ends(self) -> list[Function]:
        """For each cell, the lower and the upper end of each variable in turn."""
        return [
            self.function([e for s in cell for e in (s.lo, s.hi)]) for cell in self.density.cells
        ]

    @cached_property
    def metric(self) -> Callable[[Array], Array]:
        """The Fisher metric at rows of parameters."""
        closed = attempt(_METRIC_SECONDS, lambda: self._connections.metric)
        if closed is None or closed.has(sp.Integral, sp.Sum):
            return IntegralMetric(self.density)
        return ClosedMetric(closed, self.params)

    @cached_property
    def _guarded(self) -> Callable[[Array, Array], Array]:
        try:
            return codegen.compile(self.density.log, self.variables, self.params)
        except InputError:  # a function that only sympy evaluates
            return lambda x, u: self.value(x, u)[..., 0]

    def supports(self, x: Array, u: Array) -> Mask:
        """Return which points are in the closure of the support."""
        found = []
        for cell, ends in zip(self.density.cells, self.ends, strict=True):
            limits = ends(x, u)
            low, high = limits[..., ::2], limits[..., 1::2]
            is_inside = (low <= x) & (x <= high) & np.isfinite(x)
            if counts := [i for i, s in enumerate(cell) if s.discrete and s.lo != s.hi]:
                is_inside[..., counts] &= x[..., counts] == np.floor(x[..., counts])
            found.append(is_inside.all(axis=-1))
        return np.logical_or.reduce(found)

    def logpdf(self, x: Array, u: Array) -> Array:
        """Return log p to 1e-9 at rows of points: −∞ outside the support, and NaN at NaN."""
        inside = self.supports(x, u)
        if inside.all() and not np.isnan(values := self._guarded(x, u)).any():
            return values
        values = np.where(np.isnan(x).any(axis=1), np.nan, -np.inf)
        values[inside] = self._guarded(x[inside], u)
        # At an end the formula may be 0·log 0 or ∞ − ∞. The next double has the limit's sign.
        for target in (np.inf, -np.inf):
            if (left := inside & np.isnan(values)).any():
                moved = np.where(
                    x[left] == 0, np.sign(target) * 1e-300, np.nextafter(x[left], target)
                )
                near = np.where(self.supports(moved, u), self._guarded(moved, u), np.nan)
                values[left] = np.where(np.exp(near) == 0, -np.inf, near)
        return np.where(inside & np.isnan(values), -np.inf, values)

    @cached_property
    def _widest(self) -> "LogDensity":
        """The same formula, with each end that moves put at infinity."""

        def widened(span: Span) -> Span:
            lo, hi = (end.has(*self.params) for end in (span.lo, span.hi))
            return span._replace(lo=-sp.oo if lo else span.lo, hi=sp.oo if hi else span.hi)

        cells = [tuple(map(widened, cell)) for cell in self.density.cells]
        density = Density(self.density.formula, self.params, cells, self.density.facts)
        return LogDensity(density, self.region, self._connections)

    def rows(self, X: Any) -> Array:
        """Read the table of a fit, and refuse rows that no values of the parameters allow."""
        rows, _ = points_of(X, self.variables)
        require_finite(rows, [sp.Symbol(x.name) for x in self.variables])
        if rows.size < len(self.params):
            raise InputError(
                f"{len(rows)} row(s) cannot determine {len(self.params)} parameter(s). Bring more."
            )
        for i in np.flatnonzero(~self._widest.supports(rows, np.zeros(len(self.params))))[:1]:
            raise InputError(
                f"row {i} is {rows[i].tolist()}, counting from 0, which is outside the support. "
                "Mend such rows, or choose another family."
            )
        return rows
