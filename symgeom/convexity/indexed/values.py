"""Formulas in index notation on arrays, with a bound on the rounding. No sum is expanded."""

import math
import operator
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symgeom.algebra.entries import Entries
from symgeom.algebra.indices import AtLeast, Ranges, least, ranges_of, summed
from symgeom.codegen import Program, stabilize
from symgeom.codegen.runner import Runner, runner_for
from symgeom.convexity.matrices import EPSILON
from symgeom.convexity.sizes import Unproved
from symgeom.numeric.blocks import Array

MOST_ENTRIES = 2**24

_FUNCTION_ERROR = 2.0**-40  # relative, and well above that of the compiled functions
_TESTS: dict[type, Any] = {
    **dict.fromkeys((sp.KroneckerDelta, sp.Eq), operator.eq),
    **dict.fromkeys((AtLeast, sp.Ge), operator.ge),
    **{sp.Gt: operator.gt, sp.Le: operator.le, sp.Lt: operator.lt, sp.Ne: operator.ne},
    **{sp.And: np.minimum, sp.Or: np.maximum},
}

Scope = dict[sp.Symbol, Array]
"""The values of each index, along an axis of its own. The innermost index has the first axis."""


class Ball(NamedTuple):
    """Numbers that lie within `radius` of `middle`."""

    middle: Any
    radius: Any = 0.0

    def plus(self, other: "Ball") -> "Ball":
        total = self.middle + other.middle
        return Ball(total, self.radius + other.radius + EPSILON * abs(total))

    def times(self, other: "Ball", multiply: Any = operator.mul, count: int = 1) -> "Ball":
        """Return the product, or with another `multiply` a sum of `count` products."""
        (a, da), (b, db) = self, other
        radius = multiply(da, abs(b) + db) + multiply(abs(a), db + count * EPSILON * abs(b))
        return Ball(multiply(a, b), radius * (1 + 4 * count * EPSILON))

    def where(self, holds: Any) -> "Ball":
        return Ball(*(np.where(holds, part, 0.0) for part in self))


class Values:
    """Arrays and numbers, by the symbols and arrays of a formula whose sizes are bound.

    A method raises `Unproved` if it would need an array of more than `MOST_ENTRIES`.
    """

    def __init__(self, arrays: Mapping[Any, Any]) -> None:
        self.arrays = arrays

    def over(self, expr: sp.Expr, ranges: Ranges) -> Ball:
        """Return `expr` for each value of the indices, as a flat array in their order."""
        scope: Scope = {}
        inside = np.array(True)
        for index in ranges:
            scope, holds = self._opened(index, ranges, scope)
            inside = inside & holds
        _require_room([inside])
        with np.errstate(all="ignore"):
            found = self._at(expr, scope, ranges)
        return Ball(*(np.broadcast_to(part, inside.shape).T[inside.T] for part in found))

    def matrix(self, entries: Entries, more: Ranges | None = None) -> Ball:
        """Return a matrix, with a last axis for the values of `more` indices."""
        parts: list[list[Array]] = [[], []]
        for row, column, formula in entries.cells():
            found = self.over(formula, {**row.ranges, **column.ranges, **(more or {})})
            for cells, flat in zip(parts, found, strict=True):
                cells.append(flat.reshape(math.prod(row.shape), math.prod(column.shape), -1))
        width = len(entries.blocks[1])
        rows = ([np.hstack(c[k : k + width]) for k in range(0, len(c), width)] for c in parts)
        return Ball(*map(np.vstack, rows))

    def _opened(self, index: sp.Symbol, ranges: Ranges, scope: Scope) -> tuple[Scope, Any]:
        """Return the scope with one more index, and where that lies within its range."""
        first, last = ranges[index]
        values = np.arange(float(least(first, ranges)), 1 - float(least(-last, ranges)))
        axes = max((axis.ndim for axis in scope.values()), default=0)
        own = values.reshape(-1, *[1] * axes)
        low, high = (self._at(end, scope, ranges).middle for end in (first, last))
        return scope | {index: own}, (low <= own) & (own <= high)

    def _at(self, expr: sp.Basic, scope: Scope, ranges: Ranges) -> Ball:
        if expr.is_Symbol:
            return Ball(scope[expr] if expr in scope else self.arrays[expr])
        if expr is sp.true or expr.is_number:
            value = 1.0 if expr is sp.true else float(expr)
            return Ball(
                value, 0.0 if expr.is_Float or abs(value) in (0, 1) else abs(value) * EPSILON
            )
        if isinstance(expr, sp.Sum):
            return self._sum(expr, scope, ranges)
        if isinstance(expr, sp.Piecewise):
            values, tests = ([self._at(p[k], scope, ranges) for p in expr.args] for k in (0, 1))
            holds = [np.asarray(test.middle) > 0 for test in tests]
            return Ball(*(np.select(holds, parts, np.nan) for parts in zip(*values, strict=True)))
        is_entry = isinstance(expr, sp.Indexed)
        args = [self._at(arg, scope, ranges) for arg in expr.args[is_entry:]]
        middles = [arg.middle for arg in args]
        _require_room(middles)
        if is_entry:  # an index beyond the array stands only where a range or a bracket drops it
            table = self.arrays[expr.base]
            places = zip(middles, table.shape, strict=True)
            return Ball(table[tuple(np.clip(k, 1, size).astype(int) - 1 for k, size in places)])
        if expr.is_Add or expr.is_Mul:
            return reduce(Ball.plus if expr.is_Add else Ball.times, args)
        if expr.func in _TESTS:
            return Ball(1.0 * reduce(_TESTS[expr.func], middles))
        return _applied(expr, args)

    def _sum(self, total: sp.Sum, scope: Scope, ranges: Ranges) -> Ball:
        """Contract the largest factor with the others, so that their product is never stored."""
        (index, ends), *inner = ranges_of(total).items()
        ranges = {**{i: known for i, known in ranges.items() if i != index}, index: ends}
        scope, inside = self._opened(index, ranges, scope)
        body = summed(total.function, dict(inner))
        factors = [self._at(factor, scope, ranges) for factor in sp.Mul.make_args(body)]
        *others, largest = sorted(factors, key=lambda factor: np.size(factor.middle))
        _require_room([inside, *(factor.middle for factor in others)])
        _require_room(
            [part[:1] for part in (inside, *(np.where(inside, f[0], 0) for f in factors))]
        )
        rest = reduce(Ball.times, others, Ball(1.0)).where(inside)
        return rest.times(largest.where(inside), _contracted, len(inside) + 1)


def _contracted(a: Array, b: Array) -> Array:
    return np.einsum("k...,k...->...", a, b)


def _require_room(arrays: list[Any]) -> None:
    if math.prod(np.broadcast_shapes(*map(np.shape, arrays))) > MOST_ENTRIES:
        raise Unproved


def _applied(node: sp.Expr, args: list[Ball]) -> Ball:
    """Apply a function. Its error is how far it moves as each argument crosses its ball."""
    varying = [ball for arg, ball in zip(node.args, args, strict=True) if not arg.is_number]
    runner = _runner(node.func, tuple(arg if arg.is_number else None for arg in node.args))

    def at(points: list[Any]) -> Array:
        rows = np.array(np.broadcast_arrays(*points), dtype=float)
        return runner.run(rows.reshape(len(rows), -1), np.empty(0))[0].reshape(rows.shape[1:])

    middles = [ball.middle for ball in varying]
    value = at(middles)
    radius = _FUNCTION_ERROR * abs(value)
    for k, (middle, reach) in enumerate(varying):
        for end in (middle - reach, middle + reach) if np.any(reach) else ():
            radius = radius + abs(at([*middles[:k], end, *middles[k + 1 :]]) - value)
    return Ball(value, radius)


@lru_cache(maxsize=256)
def _runner(function: Any, numbers: tuple[sp.Expr | None, ...]) -> Runner:
    args = [sp.Dummy(real=True) if number is None else number for number in numbers]
    program = Program([arg for arg in args if arg.is_Dummy], ())
    return runner_for(program, [stabilize(function(*args))], "numpy")
