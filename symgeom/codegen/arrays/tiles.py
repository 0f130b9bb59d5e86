"""Consecutive steps of an array program as one call of machine code, a tile of points at a time.

A tile passes through all the steps before the next begins, so its values stay in the cache.
"""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from symgeom.codegen.arrays import routines
from symgeom.codegen.arrays.graph import Largest, Node, OverPoints, Product, selection
from symgeom.codegen.arrays.kernels import Kernel
from symgeom.codegen.arrays.polynomials import Factor, Polynomial, Term
from symgeom.codegen.arrays.steps import Feedback, Step, inputs_of
from symgeom.codegen.llvm import REGISTER, WORD, Compiled, compiled
from symgeom.numeric.blocks import Array, Indices

_LANES = 4 * REGISTER
_CACHE_LINE = 64  # bytes
_COUNTER = np.zeros((1, 1))
_LONGEST_WIDE_PLAN = 200  # operations; a longer plan takes a row in parts, for shorter code
_ACCUMULATORS = 12  # registers


class Tiled:
    """A function of the `inputs` of some steps, which returns those results that are `needed`.

    With `feedback` it repeats the steps, until the last of those results is positive.
    """

    def __init__(
        self, steps: Sequence[Step], needed: Collection[Node], feedback: Sequence[Feedback] = ()
    ) -> None:
        self.inputs = sorted(inputs_of(steps), key=lambda node: not node.per_point)
        self.outputs = [node for step in steps for node in step.outputs if node in needed]
        self._varying = sum(node.per_point for node in self.inputs)
        self._assembly = _Assembly(steps, self.inputs, self.outputs, feedback)
        self._table = np.concatenate([*self._assembly.table, [0]])
        self._address = self._table.ctypes.data
        kinds = *[ctypes.c_void_p] * 3, ctypes.c_int64
        self._driver = compiled(routines.driver, len(kinds), _LANES).as_function(*kinds)

    def __call__(self, *values: Array) -> list[Array]:
        varying = [np.asarray(value, np.float64) for value in values[: self._varying]]
        n, workspace = varying[0].shape[1], self._assembly.workspace
        if any(v.shape != (node.size, n) for v, node in zip(varying, self.inputs, strict=False)):
            raise ValueError("the arrays do not suit the program")  # machine code would not notice
        room = np.empty((workspace.size + _CACHE_LINE) // WORD)
        skipped = -(address := room.ctypes.data) % _CACHE_LINE
        shared = room[skipped // WORD :][: workspace.shared, np.newaxis]
        np.concatenate([_COUNTER, *values[self._varying :]], out=shared)
        out = [
            np.empty((v.size, n)) if v.per_point else np.zeros((v.size, 1)) for v in self.outputs
        ]
        arrays = (ctypes.py_object * (len(varying) + len(out)))(*varying, *out)
        self._driver(self._address, address + skipped, arrays, n)
        return out


class _Workspace:
    """The places of nodes, in bytes. First a counter, then the `shared` doubles, then rows."""

    def __init__(self, shared: Sequence[Node]) -> None:
        *starts, self.shared = np.cumsum([1, *(node.size for node in shared)]).tolist()
        self._shared = {node: WORD * start for node, start in zip(shared, starts, strict=True)}
        self._first = self.size = -(-WORD * self.shared // _CACHE_LINE) * _CACHE_LINE
        self._rows: dict[Node, int] = {}

    def __getitem__(self, node: Node) -> int:
        return (self._rows if node.per_point else self._shared)[node]

    def stride(self, node: Node) -> int:
        """Return the bytes from one entry of a node to the next."""
        return WORD * (_LANES if node.per_point else 1)

    def places(self, node: Node, entries: Indices) -> Indices:
        """Return the places of some entries of a node."""
        return self[node] + self.stride(node) * entries.astype(np.int64)

    def take(self, node: Node) -> int:
        """Give a node the first gap that holds it, which is likely to be in the cache."""
        start, length = self._first, node.size * self.stride(node)
        for other in sorted(self._rows, key=self._rows.__getitem__):
            if self[other] - start >= length:
                break
            start = max(start, self[other] + other.size * self.stride(other))
        self._rows[node], self.size = start, max(self.size, start + length)
        return start

    def free(self, node: Node) -> None:
        """Let other nodes have the rows of this one."""
        self._rows.pop(node, None)


class _Assembly:
    """The `table` of instructions for some steps, in the forms that `routines` describes."""

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Sequence[Node],
        outputs: Sequence[Node],
        feedback: Sequence[Feedback],
    ) -> None:
        varying = [node for node in inputs if node.per_point]
        self.workspace = work = _Workspace(inputs[len(varying) :])
        self.table: list[Indices] = []
        self._routines: list[Compiled] = []  # the table holds only their addresses
        self._arrays = {node: k for k, node in enumerate([*varying, *outputs])}
        last_use = {node: step for step in steps for node in (*step.outputs, *step.inputs)}
        kept, unloaded = {*inputs, *outputs} if feedback else set(), dict.fromkeys(varying)

        def load(nodes: Sequence[Node]) -> None:
            for node in (node for node in nodes if unloaded.pop(node, 1) is None):
                self._add(routines.load, (), self._arrays[node], work.take(node))

        def store(nodes: Sequence[Node]) -> None:
            for node in (node for node in nodes if node.per_point and node in self._arrays):
                self._add(routines.store, (), self._arrays[node], work[node])

        load(varying if feedback else ())
        first = len(self.table)
        for step in steps:
            load(step.inputs)
            self._step(step)
            store(() if feedback else step.outputs)
            for node in {*step.inputs, *step.outputs} - kept:
                if last_use[node] is step:
                    work.free(node)
        if feedback:
            self._repeat(feedback, first)
            store(outputs)

    def _add(
        self, write: Callable[..., Any], details: Sequence[Hashable], *fields: Any, lanes: int = 0
    ) -> None:
        self._routines.append(compiled(write, routines.ARITY, lanes or _LANES, *details))
        self.table.append(np.hstack([self._routines[-1].address, *fields]))

    def _step(self, step: Step) -> None:
        work, operation, node = self.workspace, step.operation, step.outputs[0]
        if isinstance(operation, Kernel):
            self._kernel(operation, step.inputs, step.outputs)
        elif isinstance(operation, Product):
            self._product(operation)
        elif isinstance(operation, Largest):
            lengths = np.diff(operation.starts, append=node.args[0].size)
            self._add(routines.largest, (), work[node.args[0]], work.take(node), node.size, lengths)
        elif isinstance(node, OverPoints):
            self._polynomial(operation, self._arrays[node], is_over_points=True)
        else:
            self._polynomial(operation, work.take(node))

    def _kernel(self, kernel: Kernel, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        work, plan, row = self.workspace, kernel.plan, WORD * _LANES
        entries = np.column_stack(list(map(work.places, inputs, kernel.indices))).ravel()
        places = [*(work[node] for node in inputs[len(kernel.indices) :]), *map(work.take, outputs)]
        summed = tuple(node.size < kernel.size for node in outputs)
        details = kernel.source, len(plan.variables), len(plan.params), summed
        lanes = _LANES if plan.operations.total() <= _LONGEST_WIDE_PLAN else REGISTER
        self._add(routines.formulas, details, row, places, kernel.size, entries, lanes=lanes)

    def _polynomial(self, terms: Polynomial, out: int, is_over_points: bool = False) -> None:
        size, by_kind = terms[0].matrix.shape[0], defaultdict(list)
        for matrix, factors in terms:
            entries = matrix.tocoo()
            places = (self.workspace.places(node, at[entries.col]) for node, at in factors)
            fields = np.column_stack([entries.data.astype(np.float64).view(np.int64), *places])
            by_kind[tuple(factor.node.per_point for factor in factors)].append(
                (entries.row, fields)
            )
        kinds, rows, fields = tuple(sorted(by_kind)), [], []
        for kind in kinds:  # a stable sort by row leaves each count before its terms
            own, listed = map(np.concatenate, zip(*by_kind[kind], strict=True))
            rows += [np.arange(size), own.repeat(listed.shape[1])]
            fields += [np.bincount(own, minlength=size), listed.ravel()]
        table = np.concatenate(fields)[np.argsort(np.concatenate(rows), kind="stable")]
        self._add(routines.polynomial, (kinds, is_over_points), out, size, table)

    def _product(self, node: Product) -> None:
        work, (left, right, (i, j)) = self.workspace, node.axes
        operands = list(zip(node.args, (left, right), strict=True))
        if not node.args[1].per_point:
            operands, i, j = operands[::-1], j, i
        k = operands[0][1].replace(i, "")
        fields = [node.lengths[axis] for axis in (i, k, j)]
        work.take(node)
        matrices = [*operands, (node, node.axes[2])]
        for (matrix, axes), wanted in zip(matrices, (i + k, k + j, i + j), strict=True):
            strides = {axes[0]: node.lengths[axes[1]], axes[1]: 1}
            fields += [work[matrix], *(work.stride(matrix) * strides[axis] for axis in wanted)]
        height = min(node.lengths[i], _ACCUMULATORS * REGISTER // _LANES)
        self._add(routines.product, (operands[0][0].per_point, height), fields)

    def _repeat(self, feedback: Sequence[Feedback], first: int) -> None:
        """Copy the results to the inputs, and go back to instruction `first`."""
        work = self.workspace
        for result, target, start in feedback:
            if target in self._arrays:
                copy = Term(
                    selection(np.arange(result.size), result.size),
                    (Factor(result, np.arange(result.size)),),
                )
                self._polynomial([copy], work[target] + work.stride(target) * start)
        back = WORD * (sum(map(len, self.table[first:])) + 4)
        self._add(routines.repeat, (), work[feedback[-1].result], 0, back)
