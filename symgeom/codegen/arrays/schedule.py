"""Run the steps of an array program, on NumPy or as machine code."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from symgeom.algebra.functions import RECORDS
from symgeom.codegen.arrays.nodes import (
    Constant,
    Inverse,
    Level,
    LogDeterminant,
    Node,
    Pivots,
    Product,
)
from symgeom.codegen.arrays.polynomials import polynomials
from symgeom.codegen.arrays.steps import Iteration, Step, inputs_of, steps_to
from symgeom.codegen.backends import Handover
from symgeom.numeric.blocks import Array

if TYPE_CHECKING:
    from symgeom.codegen.arrays.tiles import Tiled

Values = dict[Node, Array]
Levels = Mapping[Level, Sequence[tuple[Step, Sequence[Node]]]]
"""The steps of each level, each with the nodes that no later step needs."""

_BLOCK_DOUBLES = 2**17
_SHORTEST_BLOCK, _LONGEST_BLOCK = 128, 2048
_SECONDS_PER_ENTRY = 2e-9  # on NumPy
_MOST_DOUBLES = 2**22  # in one array, whatever that leaves of a block
_LARGEST_TILED_MATRIX = 2**12  # entries for each point; BLAS is quicker beyond
_IS_COMPILED = Node(0)  # a key of the values that machine code began, and must go on with


class Schedule:
    """The steps that lead to `outputs`, by the level of their inputs.

    With ``backend="auto"`` those that differ from point to point are compiled when that pays.
    """

    def __init__(self, outputs: Sequence[Node], backend: str = "auto") -> None:
        self.outputs, self.steps = outputs, steps_to(outputs)
        plans = {step.kernel.plan for step in self.steps if step.kernel and step.kernel.indices}
        self._handover = Handover(backend, plans)
        self._plain = _by_level(self.steps, outputs)
        self._compiled: Levels | None = None

    @cached_property
    def block(self) -> int:
        """A number of points for which the arrays stay in the cache."""
        nodes = (node for step in self.steps for node in (*step.inputs, *step.outputs))
        widest = max((node.size for node in nodes if node.per_point), default=1)
        block = np.clip(_BLOCK_DOUBLES // widest // 32 * 32, _SHORTEST_BLOCK, _LONGEST_BLOCK)
        return int(max(1, min(block, _MOST_DOUBLES // widest)))

    @cached_property
    def work(self) -> int:
        """The entries that are computed for each point."""
        nodes = (node for step in self.steps for node in step.outputs)
        return max(1, sum(node.size for node in nodes if node.per_point))

    @cached_property
    def functions(self) -> set[type]:
        """The functions that the kernels call."""
        plans = (step.kernel.plan for step in self.steps if step.kernel)
        return {step.func for plan in plans for _, step in plan.steps if step.func in RECORDS}

    @property
    def is_fused(self) -> bool:
        """Whether it has been compiled."""
        return self._compiled is not None

    def prepare(self, points: float = 0) -> bool:
        """Choose the back end for so many coming points, and return whether it is compiled."""
        if not self.is_fused and self._handover.is_due(_SECONDS_PER_ENTRY * self.work * points):
            self._compiled = _by_level(list(self._tiled_steps()), self.outputs)
        return self.is_fused

    @cached_property
    def _runs(self) -> list[list[Step]]:
        return _runs(_with_sums(steps_to(self.outputs, polynomials(self.outputs)), self.outputs))

    def _tiled_steps(self) -> Iterator[Step]:
        from symgeom.codegen.arrays.tiles import Tiled

        for k, run in enumerate(self._runs):
            if _is_tiled(run[0]):
                needed = {*self.outputs, *inputs_of([*itertools.chain(*self._runs[k + 1 :])])}
                tiled = Tiled(
                    run, [node for step in run for node in step.outputs if node in needed]
                )
                yield Step(tiled.inputs, tiled.outputs, tiled)
            else:
                yield from run

    def as_one_call(
        self, outputs: Sequence[Node], iteration: Iteration | None = None
    ) -> "Tiled | None":
        """Return machine code for some of the outputs, if it needs no step of NumPy's."""
        from symgeom.codegen.arrays.tiles import Tiled

        runs = [run for run in self._runs if run[0].outputs[0].level >= Level.POINTS]
        results = {node for run in runs for step in run for node in step.outputs}
        is_whole = len(runs) == 1 and _is_tiled(runs[0][0]) and results.issuperset(self.outputs)
        return Tiled(runs[0], outputs, iteration) if is_whole else None

    def start(self, convert: Callable[[Array], Array] = np.asarray) -> Values:
        """Return the constants, in the type of number that `convert` gives."""
        _keep_freed_memory()
        nodes = (step.outputs[0] for step in self.steps)
        constants: Values = {n: convert(n()) for n in nodes if isinstance(n, Constant)}
        return _advanced(constants, self._plain[Level.CONSTANT])

    def run(self, known: Values, given: Mapping[Node, Array]) -> Values:
        """Return `known` with what follows from inputs of the next level, the outputs among it."""
        level, values = next(iter(given)).level, {**known, **given}
        if self._compiled and (level == Level.POINTS or _IS_COMPILED in known):
            return _advanced(values | {_IS_COMPILED: np.empty(0)}, self._compiled[level])
        started = time.thread_time()
        values.update((node, np.ascontiguousarray(value)) for node, value in given.items())
        _advanced(values, self._plain[level])
        self._handover.spent += (time.thread_time() - started) * (level >= Level.POINTS)
        return values


def _advanced(values: Values, steps: Sequence[tuple[Step, Sequence[Node]]]) -> Values:
    for step, spent in steps:
        results = step.operation(*[values[node] for node in step.inputs])
        is_single = isinstance(step.operation, Node)
        values.update(zip(step.outputs, [results] if is_single else results, strict=True))
        for node in spent:
            del values[node]
    return values


def _by_level(steps: Sequence[Step], outputs: Sequence[Node]) -> Levels:
    found: dict[Level, list[tuple[Step, list[Node]]]] = {level: [] for level in Level}
    needed = set(outputs)
    for step in (step for step in reversed(steps) if step.inputs):
        level = step.outputs[0].level
        spent = [node for node in dict.fromkeys(step.inputs) if node not in needed]
        found[level].insert(0, (step, [node for node in spent if node.level == level]))
        needed.update(spent)
    return found


def _is_tiled(step: Step) -> bool:
    """Say whether there is a routine for a step."""
    operation, nodes = step.operation, (*step.inputs, *step.outputs)
    if not any(node.per_point for node in step.inputs):
        return False
    if step.kernel:
        return step.kernel.source is not None
    if isinstance(operation, Product | Pivots | Inverse | LogDeterminant):
        largest = max(node.size for node in nodes if node.per_point)
        return step.outputs[0].per_point and largest <= _LARGEST_TILED_MATRIX
    return True


def _runs(steps: Sequence[Step]) -> list[list[Step]]:
    """Sort the steps of each level into few runs, with and without routines by turns."""
    ready: dict[Node, int] = {}
    runs: dict[tuple[Level, int], list[Step]] = defaultdict(list)
    for step in steps:
        level, is_tiled = step.outputs[0].level, _is_tiled(step)
        turn = max((ready.get(node, 0) for node in step.inputs if node.level == level), default=0)
        turn += turn % 2 != is_tiled
        runs[level, turn].append(step)
        # A sum over the points is complete only after the last tile.
        ready.update((node, turn + (is_tiled and not node.per_point)) for node in step.outputs)
    return [runs[key] for key in sorted(runs)]


def _with_sums(steps: Sequence[Step], outputs: Sequence[Node]) -> list[Step]:
    """Let a kernel give the sum of an output in its place, if nothing else reads that."""
    readers = Counter([*outputs, *(node for step in steps for node in step.inputs)])
    tiled = {node for step in steps if step.kernel and _is_tiled(step) for node in step.outputs}
    sums: dict[Node, Node] = {}
    for step in (step for step in steps if isinstance(step.operation, list)):
        (result,), (summed, *others) = step.outputs, step.inputs
        if not others and summed in tiled and readers[summed] == 1 and result.per_point:
            ((matrix, (factor,)),) = step.operation
            weights = np.bincount(factor.entries[matrix.indices], matrix.data, summed.size)
            if result.size == 1 and result.level == summed.level and (weights == 1).all():
                sums[summed] = result
    kept = (step for step in steps if step.outputs[0] not in sums.values())
    return [replace(step, outputs=[sums.get(n, n) for n in step.outputs]) for step in kept]


@cache
def _keep_freed_memory() -> None:
    """Free one large array, untouched, after which glibc keeps the memory of smaller ones.

    Otherwise it hands the arrays of each block back to the system, and page faults dominate.
    """
    np.empty(2**22 - 2**12)
