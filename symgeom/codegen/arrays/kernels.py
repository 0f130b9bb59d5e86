"""A plan applied to each entry of some arrays, on NumPy or mpmath."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symgeom.codegen.backends import scalar_source
from symgeom.codegen.plan import Plan, Program
from symgeom.codegen.runner import on_numpy
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, Indices
from symgeom.precise.context import mp
from symgeom.precise.reals import RealScope


class Formulas(NamedTuple):
    """The `outputs` of a `program` in stable form, and their `plan`."""

    program: Program
    outputs: Sequence[sp.Expr]
    plan: Plan


class Entrywise:
    """A plan whose `variables` change with the entry and the point, and `params` with the entry.

    Entry e of variable k is row ``indices[k][e]`` of its array.
    """

    def __init__(self, formulas: Formulas, size: int, indices: Sequence[Indices]) -> None:
        self.formulas, self.plan, self.size, self.indices = formulas, formulas.plan, size, indices
        self._rows = list(map(as_slice, indices))

    @cached_property
    def source(self) -> str | None:
        """The source for one entry, unless the compiled back end lacks a function."""
        try:
            return scalar_source(self.plan)
        except InputError:
            return None

    def __call__(self, *values: Array) -> Sequence[Array]:
        shape, dtype = (self.size, values[0].shape[1]), values[0].dtype
        taken = [value[rows] for value, rows in zip(values, self._rows, strict=False)]
        function = _precisely(self.plan) if dtype.hasobject else _on_numpy(self.plan)
        results = function(*taken, *values[len(taken) :])
        return [_filled_out(result, shape, dtype) for result in results]


_on_numpy = lru_cache(maxsize=1024)(on_numpy)


def _filled_out(result: Any, shape: tuple[int, int], dtype: np.dtype) -> Array:
    is_whole = np.shape(result) == shape
    return np.ascontiguousarray(result if is_whole else np.broadcast_to(result, shape), dtype)


def as_slice(index: Indices) -> slice | Indices:
    """Return a slice for evenly spaced rows, which then need no copy."""
    steps = np.diff(index)
    if not steps.any():
        return slice(index[0], index[0] + 1)
    is_even = steps[0] > 0 and (steps == steps[0]).all()
    return slice(index[0], index[-1] + 1, steps[0]) if is_even else index


def _precisely(plan: Plan) -> Callable[..., Any]:
    """Return a plan as a function of arrays of mpmath's numbers, at the present precision."""
    inputs = plan.variables + plan.params

    def entry(*values: Any) -> list[Any]:
        scope = RealScope(mp, dict(zip(inputs, values, strict=True)), ties=True)
        for symbol, step in plan.steps:
            scope.values[symbol] = scope.value(step)
        return [scope.enclose(sp.S(output)).mid for output in plan.outputs]

    def entries(*arrays: Array) -> Array:
        given = np.broadcast_arrays(*arrays)
        results = list(map(entry, *(array.flat for array in given)))
        return np.array(results, dtype=object).T.reshape(-1, *given[0].shape)

    return entries
