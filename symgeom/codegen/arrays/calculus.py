"""Forward and reverse differentiation of an array program. The result is again a program."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from symgeom.codegen.arrays.graph import Node, filled, is_zero, ordered, over_points, total


def dependents(outputs: Iterable[Node], inputs: Collection[Node]) -> dict[Node, list[int]]:
    """Return the nodes that vary with `inputs`, in order, with the arguments through which."""
    found: dict[Node, list[int]] = {}
    for node in ordered(outputs):
        through = [j for j in node.smooth if node.args[j] in found]
        if node in inputs or through:
            found[node] = [] if node in inputs else through
    return found


def forward(outputs: Sequence[Node], source: Node, change: Node) -> list[Node]:
    """Return the derivatives of the outputs along a `change` of the `source`."""
    changes = {source: change}
    for node, through in dependents(outputs, [source]).items():
        moved = [j for j in through if node.args[j] in changes]
        terms = [node.tangent(j, changes[node.args[j]]) for j in moved]
        if terms and not is_zero(tangent := total(terms)):
            changes[node] = tangent
    return [changes.get(node) or filled(node.size, 0) for node in outputs]


def reverse(
    seeds: Mapping[Node, Node], inputs: Collection[Node], summed: bool = False
) -> dict[Node, Node]:
    """Return the slopes of Σ seed·node in the inputs, and in the nodes between where not zero.

    If `summed`, the seeds must vary from point to point, and that function is summed over the
    points. Otherwise each point has its own slopes.
    """
    terms: dict[Node, list[Node]] = defaultdict(list)

    def add(node: Node, slope: Node) -> None:
        is_shared = summed and slope.per_point and not node.per_point
        terms[node].append(over_points(slope) if is_shared else slope)

    for node, seed in seeds.items():
        add(node, seed)
    slopes: dict[Node, Node] = {node: filled(node.size, 0) for node in inputs}
    for node, through in reversed(dependents(seeds, inputs).items()):
        if node in terms and not is_zero(slope := total(terms[node])):
            slopes[node] = slope
            for j in through:
                add(node.args[j], node.adjoint(j, slope))
    return slopes
