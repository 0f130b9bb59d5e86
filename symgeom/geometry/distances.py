"""Fisher–Rao distances and geodesics between parameter values that a user gives."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.signature import Signature
from symgeom.algebra.timelimit import within
from symgeom.errors import ConvergenceError, InputError
from symgeom.geometry.checks import Candidate, holds
from symgeom.geometry.density import Density
from symgeom.geometry.fisher import ClosedMetric, IntegralMetric, compiled
from symgeom.geometry.geodesics import Array, Path, Space, shortest_path
from symgeom.numeric.blocks import as_floats

#: One derivation, or one search for a geodesic, is stopped after this many seconds.
TIME_LIMIT = 120


class Distances:
    """The geodesics of one family."""

    def __init__(self, family: Candidate, density: Density, metric: sp.Matrix) -> None:
        if family.constants:
            raise InputError(
                f"a distance needs a value for {family.constants[0].name}. Put the number in the "
                "density, or declare it as a parameter."
            )
        params, facts = density.params, density.facts
        self._family, self._facts = family, facts
        # In log coordinates, the other edges of the domain, such as p + q < 1, would be curved.
        bounded = {
            p
            for e in facts.positives
            if not e.is_Symbol and not (-e).is_Symbol
            for p in e.free_symbols
        }
        self._space = Space(
            IntegralMetric(density)
            if metric.has(sp.Integral, sp.Sum)
            else ClosedMetric(metric, params),
            compiled([sp.S.One, *facts.positives, *(p for p in params if p.is_positive)], params),
            np.array([0 if p in bounded else facts.sign(p) or 0 for p in params], dtype=float),
        )
        self._periods = np.array([_period(family, p) for p in params])
        self._solved = lru_cache(maxsize=8)(self._solve)

    def length(self, a: Any, b: Any) -> float:
        return self._solved(self._read(a), self._read(b))[1]

    def points(self, a: Any, b: Any, t: Any) -> Array:
        times = as_floats(t, "t")
        if not ((times >= 0) & (times <= 1)).all():
            raise InputError("t must lie between 0 and 1, the two ends of the geodesic.")
        path = self._solved(self._read(a), self._read(b))[0]
        return self._space.params(path(times.ravel())).reshape(*times.shape, len(self._periods))

    def _solve(self, a: tuple[float, ...], b: tuple[float, ...]) -> tuple[Path, float]:
        start, end = np.array(a), np.array(b)
        angles = self._periods > 0
        end[angles] -= self._periods[angles] * np.round(
            (end - start)[angles] / self._periods[angles]
        )
        try:
            path, length = within(
                TIME_LIMIT, lambda: shortest_path(self._space, start, end), "finding the geodesic"
            )
            for point in self._space.params(path(np.linspace(0, 1, 9)[1:-1])):
                if self._fault(point):
                    raise ConvergenceError("the path leaves the domain")
        except ConvergenceError as failure:
            raise ConvergenceError(
                f"found no geodesic from {list(a)} to {list(b)}: {str(failure).rstrip('.')}. The "
                "shortest path may touch the edge of the domain; try other parameters or closer "
                "values."
            ) from None
        return path, length

    def _read(self, values: Any) -> tuple[float, ...]:
        signature = Signature(self._family.variables, self._family.params)
        point = as_floats(signature.ordered(values), "the parameter values")
        if fault := self._fault(point):
            shown = ", ".join(map("{0.name} = {1:g}".format, signature.params, point))
            raise InputError(f"at {shown}, {fault}. Give values inside the domain.")
        return tuple(point.tolist())

    def _fault(self, point: Array) -> str | None:
        """Say why a point is not in the interior of the domain, if it is not."""
        family = self._family
        for param, value in zip(family.params, point, strict=True):
            sign = self._facts.sign(param)
            if not np.isfinite(value):
                return f"{param.name} is not finite"
            if sign and value * sign <= 0:
                return f"{param.name} is not {'positive' if sign > 0 else 'negative'}"
        values = {p: sp.Float(v) for p, v in zip(family.params, point, strict=True)}
        if not (holds(family.domain, values) and (self._space.margins(point[None]) > 0).all()):
            return f"{family.real.outward(family.domain)} does not hold strictly"
        if negative := family.negative_point(values):
            return f"the density is negative or complex at {family.show(negative)}"
        return None


def _period(family: Candidate, param: sp.Symbol) -> float:
    """Return the period of a parameter that is a free angle, else 0."""
    if param.is_positive or family.domain.has(param):
        return 0.0
    waves = [w.args[0].diff(param) for w in family.formula.atoms(sp.cos, sp.sin) if w.has(param)]
    for period in sorted(2 * sp.pi / abs(slope) for slope in waves if slope.is_number):
        shifted = family.formula.xreplace({param: param + period})
        if sp.expand(shifted) == sp.expand(family.formula):
            return float(period)
    return 0.0
