"""Distances and geodesics between points that a user gives."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symgeom.algebra.timelimit import within
from symgeom.errors import ConvergenceError, InputError
from symgeom.geometry.geodesics import lengths, shortest_path
from symgeom.geometry.paths import Path, Space
from symgeom.geometry.region import Region
from symgeom.geometry.space_forms import Distance
from symgeom.numeric.blocks import Array, as_floats

#: One derivation, or one search for a geodesic, is stopped after this many seconds.
TIME_LIMIT = 120


class Distances:
    """The geodesics of one metric. A coordinate with a period other than 0 is an angle."""

    def __init__(
        self,
        region: Region,
        metric: Callable[[Array, bool], Array],
        closed: Distance | None,
        periods: ArrayLike = 0,
    ) -> None:
        self._region, self._closed, self._periods = region, closed, np.array(periods)
        # In log coordinates, the other edges of the domain, such as p + q < 1, would be curved.
        edges = [e for e in region.positives if not e.is_Symbol and not (-e).is_Symbol]
        signs = [
            0 if any(e.has(p) for e in edges) else region.facts.sign(p) or 0 for p in region.params
        ]
        self._space = Space(metric, region.margins, np.array(signs, dtype=float))
        self._solved = lru_cache(maxsize=8)(self._solve)

    def length(self, a: Any, b: Any) -> Any:
        start, end = self._ends(a, b)
        shape, d = start.shape[:-1], start.shape[-1]
        start, end = start.reshape(-1, d), end.reshape(-1, d)
        found = np.full(len(start), np.nan)
        with np.errstate(all="ignore"), suppress(ConvergenceError):
            if self._closed:
                found = self._closed(start, end)
            elif shape:
                found = lengths(self._space, start, end)
        for i in np.flatnonzero(~np.isfinite(found)):
            found[i] = self._solved(tuple(start[i].tolist()), tuple(end[i].tolist()))[1]
        return found.reshape(shape) if shape else float(found[0])

    def points(self, a: Any, b: Any, t: Any) -> Array:
        times, (start, end) = as_floats(t, "t"), self._ends(a, b)
        if not ((times >= 0) & (times <= 1)).all():
            raise InputError("t must lie between 0 and 1, the two ends of the geodesic.")
        if start.ndim > 1:
            raise InputError(f"a geodesic joins two points, but these have shape {start.shape}.")
        path = self._solved(tuple(start.tolist()), tuple(end.tolist()))[0]
        return self._space.params(path(times.ravel())).reshape(*times.shape, len(start))

    def _ends(self, a: Any, b: Any) -> tuple[Array, Array]:
        start, end = paired(self._region.read(a), self._region.read(b))
        if self._periods.any():
            turns = np.round((end - start) / np.where(self._periods, self._periods, np.inf))
            end = end - self._periods * turns
        return start, end

    def _solve(self, a: tuple[float, ...], b: tuple[float, ...]) -> tuple[Path, float]:
        start, end = np.array(a), np.array(b)
        try:
            path, length = within(
                TIME_LIMIT, lambda: shortest_path(self._space, start, end), "finding the geodesic"
            )
            for point in self._space.params(path(np.linspace(0, 1, 9)[1:-1])):
                if self._region.fault(point):
                    raise ConvergenceError("the path leaves the domain")
        except ConvergenceError as failure:
            raise ConvergenceError(
                f"found no geodesic from {list(a)} to {list(b)}: {str(failure).rstrip('.')}. The "
                "shortest path may touch the edge of the domain; try other parameters or closer "
                "values."
            ) from None
        return path, length


def paired(a: Array, b: Array) -> tuple[Array, ...]:
    """Return two arrays of points with one shape."""
    try:
        return np.broadcast_arrays(a, b)
    except ValueError:
        raise InputError(
            f"the points have shapes {a.shape} and {b.shape}. Give as many of each, or one point."
        ) from None
