"""Forward and reverse differentiation of an array program. The result is again a program."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np

from symgeom.algebra.derivatives import derivative
from symgeom.codegen.arrays.graph import (
    filled,
    gather,
    is_zero,
    linear,
    negative,
    of_args,
    over_points,
    summed,
    times,
    total,
)
from symgeom.codegen.arrays.nodes import (
    Alias,
    Gather,
    Inverse,
    Linear,
    LogDeterminant,
    Map,
    Node,
    OverPoints,
    Product,
    argument,
    ordered,
)

_derivative = lru_cache(maxsize=4096)(derivative)


def partial(node: Map, *positions: int) -> Node:
    """Return the derivative of a formula in each of these arguments in turn."""
    if (key := ("partial", positions)) not in node.uses:
        node.uses[key] = of_args(node, reduce(_derivative, map(argument, positions), node.expr))
    return node.uses[key]


def _tangent(node: Node, j: int, change: Node) -> Node:
    """Return the change of a node that a change of argument j causes."""
    match node:
        case Map():
            return times(partial(node, j), change)
        case Gather():
            return gather(change, node.index)
        case Linear():
            return linear(node.matrices[j], change)
        case Product():
            args = (node.args[0], change) if j else (change, node.args[1])
            return Product(args, node.axes, node.lengths, node.summed)
        case OverPoints():
            return over_points(change)
        case Inverse():
            return _between_inverses(node, change, "ik", "kj")
        case LogDeterminant():
            return summed(times(_transposed(node.inverse), change))
    assert isinstance(node, Alias)
    return change


def _adjoint(node: Node, j: int, slope: Node) -> Node:
    """Return a function's slope in argument j of a node, given its slope in the node."""
    match node:
        case Gather():
            return linear(node.matrix.T, slope)
        case Linear():
            return linear(node.matrices[j].T, slope)
        case Product():
            axes = node.axes[2], node.axes[1 - j], node.axes[j]
            return Product((slope, node.args[1 - j]), axes, node.lengths)
        case Inverse():
            return _between_inverses(node, slope, "ki", "jk")
        case LogDeterminant():
            return times(_transposed(node.inverse), slope)
    assert isinstance(node, Map | Alias)
    return _tangent(node, j, slope)


def _between_inverses(inverse: Inverse, middle: Node, left: str, right: str) -> Node:
    """Return −H M H, where the axes say whether H is transposed."""
    lengths = dict.fromkeys("ijk", inverse.order)
    half = Product((inverse, middle), (left, "kj", "ij"), lengths)
    return negative(Product((half, inverse), ("ik", right, "ij"), lengths))


def _transposed(inverse: Inverse) -> Node:
    return gather(inverse, np.arange(inverse.size).reshape(inverse.order, -1).T.ravel())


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
        terms = [_tangent(node, j, changes[node.args[j]]) for j in moved]
        if terms and not is_zero(tangent := total(terms)):
            changes[node] = tangent
    return [changes.get(node) or filled(node.size, 0) for node in outputs]


def reverse(
    seeds: Mapping[Node, Node], inputs: Collection[Node], is_summed: bool = False
) -> dict[Node, Node]:
    """Return the slopes of Σ seed·node in the inputs, and in the nodes between where not zero.

    If `is_summed`, the seeds must vary from point to point, and that function is summed over the
    points. Otherwise each point has its own slopes.
    """
    terms: dict[Node, list[Node]] = defaultdict(list)

    def add(node: Node, slope: Node) -> None:
        is_shared = is_summed and slope.per_point and not node.per_point
        terms[node].append(over_points(slope) if is_shared else slope)

    for node, seed in seeds.items():
        add(node, seed)
    slopes: dict[Node, Node] = {node: filled(node.size, 0) for node in inputs}
    for node, through in reversed(dependents(seeds, inputs).items()):
        if node in terms and not is_zero(slope := total(terms[node])):
            slopes[node] = slope
            for j in through:
                add(node.args[j], _adjoint(node, j, slope))
    return slopes
