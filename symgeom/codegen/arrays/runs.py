"""Divide an array program into runs of steps for machine code, and steps that stay on NumPy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from symgeom.codegen.arrays.nodes import Inverse, Level, LogDeterminant, Node, Pivots, Product
from symgeom.codegen.arrays.polynomials import polynomials
from symgeom.codegen.arrays.steps import Iteration, Step, inputs_of, steps_to
from symgeom.codegen.arrays.tiles import Tiled

_LARGEST_TILED_MATRIX = 2**12  # entries for each point; BLAS and LAPACK are quicker beyond
_THIN = 16  # the shortest axis of a product, up to which that limit is eight times as high


class Runs:
    """The steps that lead to `outputs`, in as few runs as their order allows."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self._outputs = outputs
        self._runs = _grouped(_with_sums(steps_to(outputs, polynomials(outputs)), outputs))

    def steps(self) -> Iterator[Step]:
        """Yield the steps, with one for each run of machine code."""
        for k, run in enumerate(self._runs):
            if _is_tiled(run[0]):
                needed = {*self._outputs, *inputs_of([*chain(*self._runs[k + 1 :])])}
                tiled = Tiled(run, [n for step in run for n in step.outputs if n in needed])
                yield Step(tiled.inputs, tiled.outputs, tiled)
            else:
                yield from run

    def as_one_call(
        self, outputs: Sequence[Node], iteration: Iteration | None = None
    ) -> Tiled | None:
        """Return machine code for some of the outputs, if the points need no step on NumPy."""
        runs = [run for run in self._runs if run[0].outputs[0].level >= Level.POINTS]
        results = {node for run in runs for step in run for node in step.outputs}
        is_whole = len(runs) == 1 and _is_tiled(runs[0][0]) and results.issuperset(self._outputs)
        return Tiled(runs[0], outputs, iteration) if is_whole else None


def _is_tiled(step: Step) -> bool:
    """Say whether there is a routine for a step."""
    operation, nodes = step.operation, (*step.inputs, *step.outputs)
    if not any(node.per_point for node in step.inputs):
        return False
    if step.kernel:
        return step.kernel.source is not None
    if isinstance(operation, Product | Pivots | Inverse | LogDeterminant):
        largest = max(node.size for node in nodes if node.per_point)
        is_thin = isinstance(operation, Product) and min(operation.lengths.values()) <= _THIN
        return step.outputs[0].per_point and largest <= _LARGEST_TILED_MATRIX * (
            8 if is_thin else 1
        )
    return True


def _grouped(steps: Sequence[Step]) -> list[list[Step]]:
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
