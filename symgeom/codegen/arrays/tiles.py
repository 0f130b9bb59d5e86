"""Consecutive steps of an array program as one call of machine code, a tile of points at a time.

A tile passes through all the steps before the next begins, so its values stay in the cache.
"""

import ctypes
import math
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
import sympy as sp

from symgeom.codegen.arrays import routines
from symgeom.codegen.arrays.kernels import Entrywise
from symgeom.codegen.arrays.nodes import (
    Input,
    Inverse,
    Largest,
    Level,
    LogDeterminant,
    Node,
    OverPoints,
    Pivots,
    Product,
)
from symgeom.codegen.arrays.polynomials import Factor, Polynomial, Term, identity
from symgeom.codegen.arrays.steps import Iteration, Step, inputs_of
from symgeom.codegen.backends import instructions, scalar_source
from symgeom.codegen.llvm import REGISTER, WORD, Compiled, compiled
from symgeom.numeric.blocks import Array, Indices

_LANES = 4 * REGISTER
_IDENTITY = "def kernel(x0):\n    return [x0]\n"
_CALLS_BEFORE_NARROW = 1000  # on a few points, which by then have paid for code with fewer lanes
_COUNTER = np.zeros((1, 1))
_LONGEST_WIDE_PLAN = 500  # instructions; a longer plan takes a row in parts, for shorter code
_HEIGHT = 3  # rows of a product whose sums fit the registers together


class Tiled:
    """A function of the `inputs` of some steps, which gives their `outputs`."""

    def __init__(
        self, steps: Sequence[Step], outputs: Sequence[Node], iteration: Iteration | None = None
    ) -> None:
        self._varying, self._shared = sp.sift(
            inputs_of(steps), attrgetter("per_point"), binary=True
        )
        self.inputs, self.outputs = [*self._varying, *self._shared], outputs
        self._assembly = cache(partial(_Assembly, steps, self.inputs, outputs, iteration))
        self._assembly(_LANES)  # now, while NumPy can still take over from a failure
        self._small_calls = 0

    def __call__(self, *values: Array) -> list[Array]:
        given = dict(zip(self.inputs, values, strict=True))
        return self.bound(given)(given)

    def bound(self, known: Mapping[Node, Array]) -> Callable[[Mapping[Node, Array]], list[Array]]:
        """Return the function of the inputs that vary by point, once the others are `known`."""
        first = np.empty((1 + sum(node.size for node in self._shared), 1))
        np.concatenate([_COUNTER, *(known[node] for node in self._shared)], out=first)
        return partial(self._run, first)

    def _run(self, first: Array, given: Mapping[Node, Array]) -> list[Array]:
        values = [given[node] for node in self._varying]
        n = values[0].shape[1]
        for value, node in zip(values, self._varying, strict=True):
            if value.shape != (node.size, n) or value.dtype != np.float64:  # it would not notice
                raise ValueError("the arrays do not suit the machine code")
        out = [
            np.empty((node.size, n)) if node.per_point else np.zeros((node.size, 1))
            for node in self.outputs
        ]
        self._small_calls += n <= REGISTER
        is_narrow = n <= REGISTER and self._small_calls > _CALLS_BEFORE_NARROW
        self._assembly(REGISTER if is_narrow else _LANES).run(first, [*values, *out], n)
        return out


class _Workspace:
    """The places of nodes, in bytes. First a counter, then the shared doubles, then rows."""

    def __init__(self, shared: Sequence[Node], lanes: int) -> None:
        *starts, end = np.cumsum([1, *(node.size for node in shared)]).tolist()
        self._shared = {node: WORD * start for node, start in zip(shared, starts, strict=True)}
        self._first = self.size = WORD * end + -WORD * end % routines.CACHE_LINE
        self._rows: dict[Node, int] = {}
        self._lanes = lanes

    def __getitem__(self, node: Node) -> int:
        return (self._rows if node.per_point else self._shared)[node]

    def stride(self, node: Node) -> int:
        """Return the bytes from one entry of a node to the next."""
        return WORD * (self._lanes if node.per_point else 1)

    def places(self, node: Node, entries: Indices) -> Indices:
        """Return the places of some entries of a node."""
        return self[node] + self.stride(node) * entries.astype(np.int64)

    def take(self, node: Node) -> int:
        """Give a node the first gap that holds it, which is likely to be in the cache."""
        if node in self._rows:
            return self._rows[node]
        start, length = self._first, node.size * self.stride(node)
        for other in sorted(self._rows, key=self._rows.__getitem__):
            if self[other] - start >= length:
                break
            start = max(start, self[other] + other.size * self.stride(other))
        self._rows[node], self.size = start, max(self.size, start + length)
        return start

    def overwrite(self, old: Node, new: Node) -> None:
        """Give a node the rows of another."""
        self._rows[new] = self._rows[old]

    def free(self, node: Node) -> None:
        """Let other nodes have the rows of this one."""
        self._rows.pop(node, None)


class _Assembly:
    """The table of instructions for some steps, in the forms that `routines` describes."""

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Sequence[Node],
        outputs: Sequence[Node],
        iteration: Iteration | None,
        lanes: int,
    ) -> None:
        self._lanes, self._loaded = lanes, [node for node in inputs if node.per_point]
        self._work = _Workspace(inputs[len(self._loaded) :], lanes)
        self._instructions: list[Indices] = []
        self._routines: list[Compiled] = []  # the table holds only their addresses
        self._arrays = {node: k for k, node in enumerate([*self._loaded, *outputs])}
        self._last_use = {node: step for step in steps for node in (*step.outputs, *step.inputs)}
        if iteration:
            self._repeated(steps, outputs, iteration)
        else:
            self._once(steps)
        self._table = np.concatenate([*self._instructions, [0]])
        self._instructions.clear()
        kinds = *[ctypes.py_object] * 3, ctypes.c_void_p, ctypes.c_int64
        self._driver = compiled(routines.driver, len(kinds), lanes).as_function(*kinds)

    def run(self, first: Array, arrays: Sequence[Any], n: int) -> None:
        """Run on n points, given the workspace's `first` doubles, the inputs and the outputs."""
        room = np.empty((self._work.size + routines.CACHE_LINE) // WORD)
        self._driver(self._table, room, first, (ctypes.py_object * len(arrays))(*arrays), n)

    def _once(self, steps: Sequence[Step]) -> None:
        """Hold each input and output in the workspace for as short a time as possible."""
        loaded = set[Node]()
        for step in steps:
            self._load(
                n for n in dict.fromkeys(step.inputs) if n in self._loaded and n not in loaded
            )
            loaded.update(step.inputs)
            self._step(step)
            self._store(step.outputs)
            self._free(step, ())

    def _repeated(
        self, steps: Sequence[Step], outputs: Sequence[Node], iteration: Iteration
    ) -> None:
        work, (feedback, done, most) = self._work, iteration
        self._load(self._loaded)
        first, fed = (
            len(self._instructions),
            {new: old for new, old in feedback.items() if old in self._loaded},
        )
        for step in steps:
            for new in fed.keys() & set(step.outputs):
                if self._last_use[fed[new]] is step and _reads_in_order(step, fed[new]):
                    work.overwrite(fed.pop(new), new)
            self._step(step)
            self._free(step, {*self._arrays, *feedback})
        for new, old in fed.items():
            self._polynomial([Term(identity(new.size), (Factor.of(new),))], work[old])
        back = WORD * (sum(map(len, self._instructions[first:])) + 4)
        self._add(routines.repeat, (), work[done], most, back)
        self._store(outputs)

    def _load(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._add(routines.load, (), self._arrays[node], self._work.take(node))

    def _store(self, nodes: Iterable[Node]) -> None:
        for node in (node for node in nodes if node.per_point and node in self._arrays):
            self._add(routines.store, (), self._arrays[node], self._work[node])

    def _free(self, step: Step, kept: Container[Node]) -> None:
        for node in (*step.inputs, *step.outputs):
            if self._last_use[node] is step and node not in kept:
                self._work.free(node)

    def _add(
        self, write: Callable[..., Any], details: Sequence[Hashable], *fields: Any, lanes: int = 0
    ) -> None:
        self._routines.append(compiled(write, routines.ARITY, lanes or self._lanes, *details))
        self._instructions.append(np.hstack([self._routines[-1].address, *fields]))

    def _step(self, step: Step) -> None:
        work, operation, node = self._work, step.operation, step.outputs[0]
        if isinstance(operation, Entrywise):
            self._kernel(operation, step.inputs, step.outputs)
        elif isinstance(operation, Product):
            self._product(operation)
        elif isinstance(operation, Pivots | Inverse | LogDeterminant):
            self._full_matrix(operation)
        elif isinstance(operation, Largest):
            lengths = np.diff(operation.starts, append=node.args[0].size)
            self._add(routines.largest, (), work[node.args[0]], work.take(node), node.size, lengths)
        elif isinstance(node, OverPoints):
            self._polynomial(operation, self._arrays[node], is_over_points=True)
        else:
            self._polynomial(operation, work.take(node))

    def _kernel(self, kernel: Entrywise, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        work, plan, row = self._work, kernel.plan, WORD * self._lanes
        entries = np.column_stack(list(map(work.places, inputs, kernel.indices))).ravel()
        places = [*(work[node] for node in inputs[len(kernel.indices) :]), *map(work.take, outputs)]
        steps, results, uses = dict(plan.steps), [], []
        for node, result in zip(outputs, plan.outputs, strict=True):
            is_summed = node.size < kernel.size
            is_log = is_summed and steps.get(result, result).func is sp.log
            results.append(steps[result].args[0] if is_log else result)
            uses.append("sum of logs" if is_log else "sum" if is_summed else "entries")
        source = scalar_source(replace(plan, outputs=tuple(results)))
        details = source, len(plan.variables), len(plan.params), tuple(uses)
        lanes = self._lanes if instructions(plan) <= _LONGEST_WIDE_PLAN else REGISTER
        self._add(routines.formulas, details, row, places, kernel.size, entries, lanes=lanes)

    def _polynomial(self, terms: Polynomial, out: int, is_over_points: bool = False) -> None:
        size, by_kind = terms[0].matrix.shape[0], defaultdict(list)
        for matrix, factors in terms:
            entries = matrix.tocoo()
            places = (self._work.places(node, at[entries.col]) for node, at in factors)
            fields = np.column_stack([entries.data.astype(np.float64).view(np.int64), *places])
            by_kind[tuple(factor.node.per_point for factor in factors)].append(
                (entries.row, fields)
            )
        kinds, rows, words = tuple(sorted(by_kind)), [], []
        for kind in kinds:  # a stable sort by row leaves each count before its terms
            own, listed = map(np.concatenate, zip(*by_kind[kind], strict=True))
            rows += [np.arange(size), own.repeat(listed.shape[1])]
            words += [np.bincount(own, minlength=size), listed.ravel()]
        table = np.concatenate(words)[np.argsort(np.concatenate(rows), kind="stable")]
        self._add(routines.polynomial, (kinds, is_over_points), out, size, table)

    def _product(self, node: Product) -> None:
        work, (left, right, result) = self._work, node.axes
        i, j = result[0], result[1]
        operands = list(zip(node.args, (left, right), strict=True))
        if not node.args[1].per_point:
            operands, i, j = operands[::-1], j, i
        k = operands[0][1].replace(i, "")
        fields = [node.lengths[axis] for axis in (i, k, j)]
        work.take(node)
        matrices = [*operands, (node, result)]
        for (matrix, axes), wanted in zip(matrices, (i + k, k + j, i + j), strict=True):
            strides = {axes[0]: node.lengths[axes[1]], axes[1]: 1}
            fields += [work[matrix], *(work.stride(matrix) * strides[axis] for axis in wanted)]
        height = min(node.lengths[i], _HEIGHT)
        self._add(routines.product, (operands[0][0].per_point, height), fields)

    def _full_matrix(self, node: Pivots | Inverse | LogDeterminant) -> None:
        work, (matrix, *pivots) = self._work, node.args
        if pivots:
            entries = work.places(pivots[0], np.arange(pivots[0].size))
            table = WORD * self._lanes, work.take(node), len(entries), entries
            self._add(routines.formulas, (_IDENTITY, 1, 0, ("sum of logs",)), *table)
            return
        is_inverse = isinstance(node, Inverse)
        room = Input(matrix.size * (1 + is_inverse), Level.POINTS)
        fields = math.isqrt(matrix.size), work[matrix], work.take(room), work.take(node)
        if isinstance(node, Pivots):
            self._add(routines.pivots, (), *fields)
        else:
            self._add(routines.gauss_jordan, (is_inverse,), *fields)
        work.free(room)


def _reads_in_order(step: Step, node: Node) -> bool:
    """Say whether a step is a kernel that reads entry k of a node for its own entry k alone."""
    read = zip(step.inputs, step.kernel.indices, strict=False) if step.kernel else ()
    indices = [index for source, index in read if source is node]
    return bool(indices) and all(np.array_equal(index, np.arange(node.size)) for index in indices)
