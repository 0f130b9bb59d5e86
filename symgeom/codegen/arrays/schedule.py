"""Run the steps of an array program, on NumPy or as machine code."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from symgeom.algebra.functions import RECORDS
from symgeom.codegen.arrays.nodes import (
    Constant,
    Level,
    Node,
)
from symgeom.codegen.arrays.steps import Step, steps_to
from symgeom.codegen.backends import Handover
from symgeom.numeric.blocks import Array

if TYPE_CHECKING:
    from symgeom.codegen.arrays.runs import Runs

Values = dict[Node, Array]
Levels = Mapping[Level, Sequence[tuple[Step, Sequence[Node]]]]
"""The steps of each level, each with the nodes that no later step needs."""

_BLOCK_DOUBLES = 2**17
_SHORTEST_BLOCK, _LONGEST_BLOCK = 128, 2048
_SECONDS_PER_ENTRY = 2e-9  # on NumPy
_MOST_DOUBLES = 2**22  # in one array, whatever that leaves of a block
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
            with self._handover.compiling():
                self._compiled = _by_level(list(self.runs.steps()), self.outputs)
        return self.is_fused

    @cached_property
    def runs(self) -> "Runs":
        """The steps as they are compiled. This needs the extra ``fast``."""
        from symgeom.codegen.arrays.runs import Runs

        return Runs(self.outputs)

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


@cache
def _keep_freed_memory() -> None:
    """Free one large array, untouched, after which glibc keeps the memory of smaller ones.

    Otherwise it hands the arrays of each block back to the system, and page faults dominate.
    """
    np.empty(2**22 - 2**12)
