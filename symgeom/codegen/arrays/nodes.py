"""The operations of an array program, and their values on NumPy.

A node stands for a flat vector at each point. Its value has shape (size, points), or (size, 1) if
it is the same at all points.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache, cached_property

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.numeric import stacks
from symgeom.numeric.blocks import Array, Indices

DENSE = 8
"""A matrix is quicker to use as a full one once more than one entry in so many is not zero."""


class Level(IntEnum):
    """The last kind of input that a node depends on. Each changes more often than those before."""

    CONSTANT = 0
    PARAMETERS = 1
    POINTS = 2
    DIRECTION = 3
    SECOND_DIRECTION = 4


class Node:
    """An operation on `args`. Derivatives pass through those at the positions `smooth`."""

    def __init__(self, size: int, *args: "Node") -> None:
        self.size, self.args, self.smooth = int(size), args, range(len(args))
        self.level: Level = max((arg.level for arg in args), default=Level.CONSTANT)
        self.per_point: bool = any(arg.per_point for arg in args)
        self.uses: dict[Hashable, Node] = {}  # so that no operation on it is built twice

    def __call__(self, *values: Array) -> Array:
        """Return the value, given those of the arguments."""
        raise NotImplementedError


class Input(Node):
    """A value that the caller gives."""

    def __init__(self, size: int, level: Level) -> None:
        super().__init__(size)
        self.level, self.per_point = level, level == Level.POINTS


class Constant(Node):
    """Known numbers. If they are all one, that is `uniform`."""

    def __init__(self, values: Array | Indices | Sequence[float]) -> None:
        self.values = np.asarray(values, dtype=float).ravel()
        super().__init__(len(self.values))
        first = self.values[0] if self.size else 0.0
        self.uniform = float(first) if (self.values == first).all() else None

    def __call__(self, *values: Array) -> Array:
        return self.values[:, np.newaxis]


class Map(Node):
    """A stable formula in `argument`(0), `argument`(1), …, applied to each entry."""

    def __init__(self, expr: sp.Expr, args: Sequence[Node]) -> None:
        super().__init__(args[0].size, *args)
        self.expr = expr


class Gather(Node):
    """The entries of its argument at an `index`."""

    def __init__(self, arg: Node, index: Indices) -> None:
        super().__init__(len(index), arg)
        self.index = np.ascontiguousarray(index, dtype=np.intp)

    def __call__(self, *values: Array) -> Array:
        return values[0].take(self.index, axis=0)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The same map as a matrix."""
        return selection(self.index, self.args[0].size)


class Linear(Node):
    """The sum of known sparse `matrices`, each applied to one argument."""

    def __init__(self, matrices: Sequence[sparse.csr_array], args: Sequence[Node]) -> None:
        super().__init__(matrices[0].shape[0], *args)
        self.matrices = matrices

    @property
    def is_thin(self) -> bool:
        """Whether the result is so much shorter than the arguments that it is cheap to add."""
        return self.is_full and DENSE * self.size < sum(arg.size for arg in self.args)

    @cached_property
    def is_full(self) -> bool:
        """Whether it is quicker to apply as a full matrix."""
        entries = self.size * sum(arg.size for arg in self.args)
        return DENSE * sum(matrix.nnz for matrix in self.matrices) > entries

    @cached_property
    def _joined(self) -> tuple[sparse.csr_array | Array | None, list[slice | Indices]]:
        """The matrices side by side, or None for I, and the rows that they read of each."""
        used = [np.unique(matrix.indices) for matrix in self.matrices]
        rows = [
            at if 2 * len(at) < a.size else slice(None)
            for at, a in zip(used, self.args, strict=True)
        ]
        matrix = sparse.hstack([m[:, at] for m, at in zip(self.matrices, rows, strict=True)], "csr")
        if matrix.shape[1] == self.size and not (matrix - sparse.eye_array(self.size)).nnz:
            return None, rows
        return matrix.toarray() if self.is_full else matrix, rows

    def __call__(self, *values: Array) -> Array:
        matrix, rows = self._joined
        columns = stacks.joined([value[at] for value, at in zip(values, rows, strict=True)])
        return columns if matrix is None else stacks.apply(matrix, columns)


class Product(Node):
    """The product of two full matrices, stored by rows, and perhaps `summed` over the points.

    `axes` are as in einsum: ``("ik", "jk", "ij")`` is A Bᵀ. `lengths` has the length of each.
    """

    def __init__(
        self,
        args: Sequence[Node],
        axes: Sequence[str],
        lengths: Mapping[str, int],
        summed: bool = False,
    ) -> None:
        order = [0, 1] if axes[2][0] in axes[0] else [1, 0]
        super().__init__(lengths[axes[2][0]] * lengths[axes[2][1]], *(args[k] for k in order))
        self.axes, self.lengths, self.summed = [*(axes[k] for k in order), axes[2]], lengths, summed
        self.per_point &= not summed

    def __call__(self, *values: Array) -> Array:
        A, B = (
            value.reshape(self.lengths[axes[0]], self.lengths[axes[1]], -1)
            for value, axes in zip(values, self.axes, strict=False)
        )
        A = A if self.axes[0][0] == self.axes[2][0] else A.swapaxes(0, 1)
        B = B if self.axes[1][1] == self.axes[2][1] else B.swapaxes(0, 1)
        result = np.tensordot(A, B, ([1, 2], [0, 2])) if self.summed else stacks.product(A, B)
        return np.ascontiguousarray(result).reshape(self.size, -1)


class Largest(Node):
    """The largest entry of each run that begins at one of the `starts`. It counts as constant."""

    def __init__(self, arg: Node, starts: Indices) -> None:
        super().__init__(len(starts), arg)
        self.starts, self.smooth = starts, range(0)

    def __call__(self, *values: Array) -> Array:
        if self.size == 1:
            return values[0].max(axis=0, keepdims=True)
        return np.maximum.reduceat(values[0], self.starts, axis=0)


class OverPoints(Node):
    """The sum over the points."""

    def __init__(self, arg: Node) -> None:
        super().__init__(arg.size, arg)
        self.per_point = False

    def __call__(self, *values: Array) -> Array:
        return values[0].sum(axis=1, keepdims=True)


class Alias(Node):
    """Its argument, as a node that no simplification passes, so that it has a slope of its own."""

    def __init__(self, arg: Node) -> None:
        super().__init__(arg.size, arg)

    def __call__(self, *values: Array) -> Array:
        return values[0]


class Pivots(Node):
    """The D of a full positive definite matrix L D Lᵀ, or NaN. They count as constant."""

    def __init__(self, matrix: Node, order: int) -> None:
        super().__init__(order, matrix)
        self.smooth = range(0)

    def __call__(self, *values: Array) -> Array:
        return stacks.pivots(values[0].reshape(self.size, self.size, -1))


class Inverse(Node):
    """The inverse of a full matrix of this `order`."""

    def __init__(self, matrix: Node, order: int) -> None:
        super().__init__(matrix.size, matrix)
        self.order = order

    def __call__(self, *values: Array) -> Array:
        return stacks.inverse(values[0].reshape(self.order, self.order, -1)).reshape(self.size, -1)


class LogDeterminant(Node):
    """log det of the matrix of an `Inverse`, from its `Pivots` if given. NaN if det ≤ 0."""

    def __init__(self, inverse: Inverse, *pivots: Pivots) -> None:
        super().__init__(1, inverse.args[0], *pivots)
        self.inverse, self.order, self.smooth = inverse, inverse.order, range(1)

    def __call__(self, *values: Array) -> Array:
        if len(values) > 1:
            return stacks.log(values[1]).sum(axis=0, keepdims=True)
        return stacks.log_determinant(values[0].reshape(self.order, self.order, -1))[np.newaxis]


@cache
def argument(j: int) -> sp.Symbol:
    """Return the symbol for argument j of a `Map`. It may be infinite."""
    return sp.Symbol(f"_a{j}", extended_real=True)


def selection(index: Indices, width: int) -> sparse.csr_array:
    """Return the matrix that takes the entries at `index`."""
    count = len(index)
    return sparse.csr_array((np.ones(count), index, np.arange(count + 1)), shape=(count, width))


def ordered(outputs: Iterable[Node]) -> list[Node]:
    """Return the nodes that the outputs need, each after its arguments."""
    done: dict[Node, None] = {}
    pending = list(outputs)[::-1]
    while pending:
        if waiting := [arg for arg in pending[-1].args if arg not in done]:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return list(done)
