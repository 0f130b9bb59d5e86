"""The log density of a family and its derivatives, as numbers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom import codegen
from symgeom.algebra.breakpoints import kinks
from symgeom.algebra.timelimit import attempt
from symgeom.errors import InputError
from symgeom.geometry.connections import Connections
from symgeom.geometry.density import Density
from symgeom.geometry.fisher import ClosedMetric, IntegralMetric, compiled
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

    def function(self, outputs: Sequence[sp.Expr]) -> Function:
        """Compile formulas in the variables and the parameters."""
        kernel = compiled(outputs, (*self.variables, *self.params), wide=True)

        def evaluate(x: Array, u: Array) -> Array:
            shape = np.broadcast_shapes(x.shape[:-1], u.shape[:-1])
            both = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in (x, u)]
            return kernel(np.concatenate(both, axis=-1))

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
            is_whole = np.array([not s.discrete or s.lo == s.hi for s in cell]) | (x == np.floor(x))
            found.append(((low <= x) & (x <= high) & is_whole & np.isfinite(x)).all(axis=-1))
        return np.logical_or.reduce(found)

    def logpdf(self, x: Array, u: Array) -> Array:
        """Return log p to 1e-9 at rows of points: −∞ outside the support, and NaN at NaN."""
        values, inside = np.where(np.isnan(x).any(axis=1), np.nan, -np.inf), self.supports(x, u)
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

    def rows(self, X: Any) -> Array:
        """Read the table of a fit, and refuse rows that no values of the parameters allow."""
        rows, _ = points_of(X, self.variables)
        require_finite(rows, [sp.Symbol(x.name) for x in self.variables])
        if rows.size < len(self.params):
            raise InputError(
                f"{len(rows)} row(s) cannot determine {len(self.params)} parameter(s). Bring more."
            )
        fixed = [
            tuple(
                s._replace(
                    lo=-sp.oo if s.lo.has(*self.params) else s.lo,
                    hi=sp.oo if s.hi.has(*self.params) else s.hi,
                )
                for s in cell
            )
            for cell in self.density.cells
        ]
        widest = Density(self.density.formula, self.params, fixed, self.density.facts)
        inside = LogDensity(widest, self.region, self._connections).supports
        for i in np.flatnonzero(~inside(rows, np.zeros(len(self.params))))[:1]:
            raise InputError(
                f"row {i} is {rows[i].tolist()}, counting from 0, which is outside the support. "
                "Mend such rows, or choose another family."
            )
        return rows
