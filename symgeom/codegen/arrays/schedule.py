"""An array program as steps, with neighbouring formulas fused into kernels, and its running."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import sympy as sp

from symgeom.algebra.functions import RECORDS
from symgeom.codegen.arrays.graph import (
    Constant,
    Gather,
    Input,
    Level,
    Linear,
    Map,
    Node,
    argument,
    ordered,
)
from symgeom.codegen.arrays.kernels import Formulas, Kernel, compiled_linear
from symgeom.codegen.fused import LOADING_SHARE, are_stored, compile_seconds
from symgeom.codegen.plan import Plan, Program, make_plan, renamed
from symgeom.codegen.runner import compiling, has_numba
from symgeom.numeric.blocks import Array

Values = dict[Node, Array]

_BLOCK_DOUBLES = 2**17
_SHORTEST_BLOCK, _LONGEST_BLOCK = 128, 2048
_SECONDS_PER_ENTRY = 2e-9  # that numba saves
_NEGLIGIBLE = 0.02  # share of the operations
_MOST_DOUBLES = 2**22  # in one array, whatever that leaves of a block


@dataclass(frozen=True)
class Step:
    """A `kernel` gives all the `outputs`. Without one there is one output, its own operation."""

    inputs: Sequence[Node]
    outputs: Sequence[Node]
    kernel: Kernel | None = None


class Schedule:
    """The steps that lead to `outputs`, by the level of their inputs.

    With ``backend="auto"`` numba takes over the kernels once running has cost as much as
    compiling would.
    """

    def __init__(self, outputs: Sequence[Node], backend: str = "auto") -> None:
        self.outputs, self.backend, self.steps = outputs, backend, _steps(outputs)
        self._kernels = [step.kernel for step in self.steps if step.kernel]
        self._seconds, self.is_fused = 0.0, False
        self._compiled: dict[Node, Callable[..., Array]] = {}
        self._by_level: dict[Level, list[tuple[Step, list[Node]]]] = defaultdict(list)
        needed = set(outputs)
        for step in (step for step in reversed(self.steps) if step.inputs):
            level = step.outputs[0].level
            spent = [node for node in dict.fromkeys(step.inputs) if node not in needed]
            self._by_level[level].insert(0, (step, [n for n in spent if n.level == level]))
            needed.update(spent)

    @cached_property
    def block(self) -> int:
        """A number of points for which the arrays stay in the cache."""
        nodes = (node for step in self.steps for node in (*step.inputs, *step.outputs))
        widest = max((node.size for node in nodes if node.per_point), default=1)
        block = np.clip(_BLOCK_DOUBLES // widest // 16 * 16, _SHORTEST_BLOCK, _LONGEST_BLOCK)
        return int(max(1, min(block, _MOST_DOUBLES // widest)))

    @cached_property
    def work(self) -> int:
        """The entries that are computed for each point."""
        nodes = (node for step in self.steps for node in step.outputs)
        return max(1, sum(node.size for node in nodes if node.per_point))

    @cached_property
    def functions(self) -> set[type]:
        """The functions that the kernels call."""
        steps = (step for kernel in self._kernels for _, step in kernel.plan.steps)
        return {step.func for step in steps if step.func in RECORDS}

    @cached_property
    def _costly(self) -> list[Kernel]:
        """The kernels that are worth compiling. Those of one plan are compiled only once."""
        kernels, costs = [k for k in self._kernels if k.indices], Counter[Plan]()
        for kernel in kernels:
            costs[kernel.plan] += kernel.size * kernel.plan.operations.total()
        return [kernel for kernel in kernels if costs[kernel.plan] > _NEGLIGIBLE * costs.total()]

    @cached_property
    def _compile_seconds(self) -> float:
        plans = {kernel.plan for kernel in self._costly}
        return compile_seconds(sum(plan.operations.total() for plan in plans)) + 0.1 * len(plans)

    @cached_property
    def _is_stored(self) -> bool:
        return are_stored(kernel.source for kernel in self._costly)

    def _is_due(self, seconds: float) -> bool:
        if self.backend != "auto":
            return self.backend == "numba"
        share = seconds / self._compile_seconds
        return share > 1 or (share > LOADING_SHARE and self._is_stored)

    def prepare(self, points: float = 0) -> bool:
        """Choose the back end for so many coming points, and return whether it is numba."""
        _keep_freed_memory()
        seconds = self._seconds + _SECONDS_PER_ENTRY * self.work * points
        if not self.is_fused and self._is_due(seconds) and has_numba():
            with compiling:
                for kernel in self._costly:
                    kernel.compile()
                nodes = (step.outputs[0] for step in self.steps)
                for node in (n for n in nodes if isinstance(n, Linear) and not n.is_full):
                    if all(arg.per_point for arg in node.args):
                        self._compiled[node] = compiled_linear(node)
            self.is_fused = True
        return self.is_fused

    def start(self, convert: Callable[[Array], Array] = np.asarray) -> Values:
        """Return the constants, in the type of number that `convert` gives."""
        nodes = (step.outputs[0] for step in self.steps)
        constants: Values = {n: convert(n()) for n in nodes if isinstance(n, Constant)}
        return self._advanced(constants, Level.CONSTANT)

    def run(self, known: Values, given: Mapping[Node, Array]) -> Values:
        """Return `known` with what follows from inputs of the next level, the outputs among it."""
        return self._advanced({**known, **given}, next(iter(given)).level)

    def _advanced(self, values: Values, level: Level) -> Values:
        started = time.thread_time()
        for step, spent in self._by_level[level]:
            inputs = [values[node] for node in step.inputs]
            if step.kernel:
                values.update(zip(step.outputs, step.kernel(*inputs), strict=True))
            else:
                node = step.outputs[0]
                values[node] = self._compiled.get(node, node)(*inputs)
            for node in spent:
                del values[node]
        self._seconds += (time.thread_time() - started) * (level > Level.PARAMETERS)
        return values


@cache
def _keep_freed_memory() -> None:
    """Free one large array, untouched, after which glibc keeps the memory of smaller ones.

    Otherwise it hands the arrays of each block back to the system, and page faults dominate.
    """
    np.empty(2**22 - 2**12)


def _sources(node: Node) -> list[Node]:
    """Return the arguments, with a kernel reading through a `Gather` and not from a copy."""
    is_kernel = isinstance(node, Map)
    return [
        arg.args[0] if is_kernel and isinstance(arg, Gather) and arg.per_point else arg
        for arg in node.args
    ]


def _steps(outputs: Sequence[Node]) -> list[Step]:
    """Group the formulas of one size that no other operation separates."""
    nodes, stages = ordered(outputs), dict[Node, int]()
    groups: dict[tuple[Level, int, object], list[Node]] = defaultdict(list)
    readers: dict[Node, list[Node]] = defaultdict(list)
    for node in reversed(nodes):
        for source in _sources(node) if node in readers or node in outputs else ():
            readers[source].append(node)

    def kind(node: Node) -> object:
        return (node.size, node.per_point) if isinstance(node, Map) else node

    for node in nodes:
        if (node in readers or node in outputs) and not isinstance(node, Input):
            after = (
                stages[source] + (source is not arg or kind(source) != kind(node))
                for source, arg in zip(_sources(node), node.args, strict=True)
                if source.level == node.level and source in stages
            )
            stages[node] = max(after, default=0)
            groups[node.level, stages[node], kind(node)].append(node)
    steps = []
    for _, group in sorted(groups.items(), key=lambda item: item[0][:2]):
        if maps := [node for node in group if isinstance(node, Map)]:
            inside = set(group)
            seen = [n for n in group if n in outputs or not inside.issuperset(readers[n])]
            steps.append(_fused(maps, seen))
        else:
            steps.append(Step(group[0].args, group))
    return steps


def _fused(group: Sequence[Map], outputs: Sequence[Node]) -> Step:
    args = dict.fromkeys(arg for node in group for arg in node.args if arg not in group)
    varying, shared = ([arg for arg in args if arg.per_point == kind] for kind in (True, False))
    place = {node: k for k, node in enumerate([*varying, *shared, *group])}
    numbered = tuple((node.expr, tuple(map(place.get, node.args))) for node in group)
    formulas = _planned(len(varying), len(shared), numbered, tuple(map(place.get, outputs)))
    size = group[0].size
    indices = [arg.index if isinstance(arg, Gather) else np.arange(size) for arg in varying]
    sources = [arg.args[0] if isinstance(arg, Gather) else arg for arg in varying]
    return Step([*sources, *shared], outputs, Kernel(formulas, size, indices))


@lru_cache(maxsize=1024)
def _planned(
    varying: int,
    shared: int,
    formulas: tuple[tuple[sp.Expr, tuple[int, ...]], ...],
    outputs: tuple[int, ...],
) -> Formulas:
    """Return formulas whose arguments are inputs or earlier formulas, by number."""
    names = sp.symbols(f"_v:{varying + shared + len(formulas)}")
    program = Program(names[:varying], names[varying : varying + shared])
    for name, (expr, args) in zip(names[varying + shared :], formulas, strict=True):
        given = {argument(j): names[k] for j, k in enumerate(args)}
        program.definitions.append((name, renamed(expr, given)))
    results = [names[k] for k in outputs]
    return Formulas(program, results, make_plan(program, results))
