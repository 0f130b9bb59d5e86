"""A `Transport` by array programs, which also recompute the points that may have lost digits.

1. The program in `numpy.longdouble`, with a first-order bound on the error.
2. The same with G as one matrix, if terms of low rank were kept apart.
3. The program in mpmath, one point at a time, until two precisions agree.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from symgeom.algebra.functions import ELEMENTARY
from symgeom.codegen.arrays.nodes import Node
from symgeom.codegen.arrays.schedule import Schedule, Values
from symgeom.gradient.arrays.lowering import LARGEST_WHOLE, ArrayLowering, Programs
from symgeom.gradient.inversion import tolerance
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.gradient.pointwise.newton import USUAL_MOVES
from symgeom.gradient.transport import TOLERANCE, Transport, value_or_limit
from symgeom.numeric.blocks import Array, for_blocks
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

Call = Callable[[Values], list[Array]]

_FEW = 128  # points
_BITS = 256, 1280, 4352
_MOST_PRECISE_ENTRIES = 10**6  # of all the arrays for one point


class ArrayTransport(Transport):
    """The density of an array program at given values."""

    def __init__(self, lowering: ArrayLowering, values: Sequence[float] | Array) -> None:
        super().__init__(lowering)
        self.potential = lowering.at(values)
        self._arrays, self._known = lowering, cache(self._start_extended)
        self._first_state = lru_cache(maxsize=4)(self._blank_state)

    def logpdf(self, points: Array, undefined: Callable[[Array], float] | None = None) -> Array:
        """A few points take one call of machine code, unless the screen flags any."""
        at = self.potential
        is_few = 0 < len(points) <= _FEW and self.support.is_whole
        if is_few and at.programs.screened.is_fused and self._screened_call:
            values = self._screened_call(at.potential.at(points.T))[0][0]
            if (values.min() if len(values) > 1 else values[0]) > -np.inf:
                return values
        return super().logpdf(points, undefined)

    @cached_property
    def _screened_call(self) -> Call | None:
        at, call = self.potential, self.potential.programs.screened_call
        return call and call.bound(at.known(at.programs.screened))

    @cached_property
    def _search_call(self) -> Call | None:
        at, call = self.potential, self.potential.programs.search_call
        return call and call.bound(at.known(at.programs.move))

    def _inverted(self, y: Array, start: Array, out: Array | None = None) -> Array:
        """Machine code makes all the moves of a search. One that it leaves unsolved starts anew."""
        programs, m = self.potential.programs, self.m
        if not (programs.move.prepare(USUAL_MOVES * len(y)) and (call := self._search_call)):
            return super()._inverted(y, start, out)
        x, inputs = np.empty((len(y), m)) if out is None else out, programs.density.potential
        general, first = super()._inverted, start[:, np.newaxis]

        def work(block: slice) -> None:
            n = len(rows := y[block])
            given = {**self._first_state(n), inputs.x: first.repeat(n, 1)}
            given |= {programs.y: rows.T[:m], inputs.z: rows.T[m:]}
            found, (done,) = call(given)
            if not done.all():
                found.T[done == 0] = general(rows[done == 0], start)
            x[block] = found.T

        if 0 < len(y) <= programs.move.block:
            work(slice(None))
        else:
            for_blocks(work, len(y), programs.move.block, parallel=True)
        return x

    def _blank_state(self, n: int) -> Values:
        """Return the inputs with which n searches begin, apart from x and y."""
        programs = self.potential.programs
        numbers: dict[Node, float] = dict.fromkeys(programs.fields, 0.0)
        numbers[programs.tolerance] = self.law.unit * float(tolerance(0))
        return {node: np.broadcast_to(v, (node.size, n)) for node, v in numbers.items()}

    def _screened(self, x: Array, out: Array) -> None:
        at, schedule = self.potential, self.potential.programs.screened
        out[:] = schedule.run(at.known(schedule), at.potential.at(x))[schedule.outputs[0]]

    def _recomputed(self, points: Array, undefined: Callable[[Array], float] | None) -> Array:
        values = np.where(np.isnan(points).any(axis=1), np.nan, -np.inf)
        if not len(left := np.flatnonzero(np.isfinite(points).all(axis=1))):
            return values
        exact = self._arrays.exact[0]
        programs = exact.structured if self.potential.programs.rank else exact.whole
        values[left], errors = self._extended_at(programs, points[left].T)
        left = left[~(errors <= TOLERANCE)]
        if programs.rank and len(left) and exact.m <= LARGEST_WHOLE:
            values[left], errors = self._extended_at(programs := exact.whole, points[left].T)
            left = left[~(errors <= TOLERANCE)]
        for k in left if undefined else ():
            value = value_or_limit(partial(self._precise, programs.plain, 1e-12), points[k], self.m)
            values[k] = undefined(points[k]) if undefined and np.isnan(value) else value
        return values

    def _start_extended(self, schedule: Schedule, dtype: Any) -> Values:
        exact, numbers = self._arrays.exact
        long = ParameterFunctions(numbers, ()).extended(np.empty(0)) if numbers else np.empty(0)
        return exact.potential.start(schedule, np.r_[self.potential.values, long], dtype)

    def _extended_at(self, programs: Programs, x: Array) -> tuple[Array, Array]:
        """Return log p and its relative error, in long doubles unless a function lacks them."""
        schedule, potential = programs.bounded, programs.density.potential
        dtype = np.longdouble if schedule.functions <= ELEMENTARY.keys() else np.float64
        found = schedule.run(self._known(schedule, dtype), potential.at(x.astype(dtype)))
        value, bound = (np.resize(found[node], x.shape[1]) for node in schedule.outputs)
        error = 4 * np.finfo(dtype).eps * bound / np.abs(value).clip(1)
        return value.astype(float), error.astype(float)

    def _exact_gradient(self, points: Array) -> Array:
        """Each point takes mpmath, which only the `cdf` of one variable is worth."""
        if self.m > 1:
            return np.full((len(points), self.m), np.nan)
        schedule = self._arrays.exact[0].structured.gradient
        return np.array([[self._precise(schedule, 0, point)] for point in points])

    def _precise(self, schedule: Schedule, error: float, point: Array) -> float:
        """Return the one output of a schedule at one point, to an absolute `error`, or NaN."""
        potential, last = self._arrays.exact[0].potential, np.nan
        for bits in _BITS if schedule.work <= _MOST_PRECISE_ENTRIES else ():
            with precision(bits) as ctx:
                convert = np.frompyfunc(ctx.mpf, 1, 1)
                numbers = [enclose(number, {}, ctx).mid for number in self._arrays.exact[1]]
                values = np.array([*self.potential.values.tolist(), *numbers], dtype=object)
                known = potential.start(schedule, values, convert)
                found = schedule.run(known, potential.at(convert(point[:, np.newaxis])))
                value = float(found[schedule.outputs[0]].item())
            if np.isclose(value, last, rtol=1e-12, atol=error):
                return value
            last = value
        return np.nan
