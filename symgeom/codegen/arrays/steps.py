"""An array program as steps, with neighbouring formulas fused into kernels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp

from symgeom.codegen.arrays.kernels import Entrywise, Formulas
from symgeom.codegen.arrays.nodes import Input, Level, Map, Node, argument, ordered
from symgeom.codegen.arrays.polynomials import Factor, Polynomial
from symgeom.codegen.plan import Program, make_plan, renamed


@dataclass(frozen=True, eq=False)
class Step:
    """An `operation` is the one output itself, its `Polynomial`, or a function that gives all."""

    inputs: Sequence[Node]
    outputs: Sequence[Node]
    operation: Any

    @property
    def kernel(self) -> Entrywise | None:
        """The operation, if it applies formulas to each entry."""
        return self.operation if isinstance(self.operation, Entrywise) else None


class Iteration(NamedTuple):
    """Steps are repeated until `done` is positive, or `most` times.

    The `feedback` gives the input that each result replaces for the next pass.
    """

    feedback: Mapping[Node, Node]
    done: Node
    most: int


def inputs_of(steps: Sequence[Step]) -> list[Node]:
    """Return what some steps read and do not compute."""
    computed = {node for step in steps for node in step.outputs}
    return list(dict.fromkeys(n for step in steps for n in step.inputs if n not in computed))


def steps_to(outputs: Sequence[Node], polynomials: Mapping[Node, Polynomial] = {}) -> list[Step]:
    """Group the formulas of one size that no other operation separates.

    The nodes that are given as `polynomials` are computed in that form.
    """

    def kind(node: Node) -> object:
        is_formula = isinstance(node, Map) and node not in polynomials
        return (node.size, node.per_point) if is_formula else node

    def sources(node: Node) -> list[tuple[Node, bool]]:
        """Return each node that is read, and whether that is entry by entry."""
        if node in polynomials:
            return [(factor.node, False) for term in polynomials[node] for factor in term.factors]
        read = (Factor.of(arg).node if isinstance(node, Map) else arg for arg in node.args)
        return [(source, source is arg) for source, arg in zip(read, node.args, strict=True)]

    nodes, stages = ordered(outputs), dict[Node, int]()
    groups: dict[tuple[Level, int, object], list[Node]] = defaultdict(list)
    readers: dict[Node, set[Node]] = defaultdict(set)
    for node in reversed(nodes):
        for source, _ in sources(node) if node in readers or node in outputs else ():
            readers[source].add(node)
    for node in nodes:
        if (node in readers or node in outputs) and not isinstance(node, Input):
            after = (
                stages[source] + (not is_aligned or kind(source) != kind(node))
                for source, is_aligned in sources(node)
                if source.level == node.level and source in stages
            )
            stages[node] = max(after, default=0)
            groups[node.level, stages[node], kind(node)].append(node)
    steps = []
    for (*_, shared), group in sorted(groups.items(), key=lambda item: item[0][:2]):
        if shared is (node := group[0]):
            steps.append(Step([s for s, _ in sources(node)], group, polynomials.get(node, node)))
        else:
            seen = [n for n in group if n in outputs or not readers[n].issubset(group)]
            steps.append(_fused([node for node in group if isinstance(node, Map)], seen))
    return steps


def _fused(group: Sequence[Map], outputs: Sequence[Node]) -> Step:
    args = dict.fromkeys(arg for node in group for arg in node.args if arg not in group)
    varying, shared = ([arg for arg in args if arg.per_point == kind] for kind in (True, False))
    place = {node: k for k, node in enumerate([*varying, *shared, *group])}
    numbered = tuple((node.expr, tuple(map(place.get, node.args))) for node in group)
    formulas = _planned(len(varying), len(shared), numbered, tuple(map(place.get, outputs)))
    read = list(map(Factor.of, varying))
    kernel = Entrywise(formulas, group[0].size, [factor.entries for factor in read])
    return Step([*(factor.node for factor in read), *shared], outputs, kernel)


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
