"""The operations of an array program, and the functions that build and simplify them.

A node stands for a flat vector at each point. Its value has shape (size, points), or (size, 1) if
it is the same at all points.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache, cached_property, lru_cache

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.algebra.derivatives import derivative
from symgeom.codegen.plan import Program, is_constant, make_plan, substituted
from symgeom.codegen.precise import as_double
from symgeom.codegen.runner import on_numpy
from symgeom.numeric import stacks
from symgeom.numeric.blocks import Array, Indices

DENSE = 8
"""A matrix is quicker to use as a full one once more than one entry in so many is not zero."""

_derivative = lru_cache(maxsize=4096)(derivative)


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

    def tangent(self, j: int, change: "Node") -> "Node":
        """Return the change of the value that a change of argument j causes."""
        raise NotImplementedError

    def adjoint(self, j: int, slope: "Node") -> "Node":
        """Return a function's slope in argument j, given its slope in the value."""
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
        self.expr, self._partials = expr, dict[int, Node]()

    def of_args(self, expr: sp.Expr) -> Node:
        """Return another formula of the same arguments."""
        return elementwise(expr, {argument(j): a for j, a in enumerate(self.args)}, self.size)

    def partial(self, j: int) -> Node:
        """Return the derivative in argument j."""
        if j not in self._partials:
            self._partials[j] = self.of_args(_derivative(self.expr, argument(j)))
        return self._partials[j]

    def second_partial(self, j: int, k: int) -> Node:
        """Return the derivative in arguments j and k."""
        return self.of_args(_derivative(_derivative(self.expr, argument(j)), argument(k)))

    def tangent(self, j: int, change: Node) -> Node:
        return times(self.partial(j), change)

    def adjoint(self, j: int, slope: Node) -> Node:
        return self.tangent(j, slope)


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

    def tangent(self, j: int, change: Node) -> Node:
        return gather(change, self.index)

    def adjoint(self, j: int, slope: Node) -> Node:
        return linear(self.matrix.T, slope)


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

    def tangent(self, j: int, change: Node) -> Node:
        return linear(self.matrices[j], change)

    def adjoint(self, j: int, slope: Node) -> Node:
        return linear(self.matrices[j].T, slope)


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

    def tangent(self, j: int, change: Node) -> Node:
        args = (self.args[0], change) if j else (change, self.args[1])
        return Product(args, self.axes, self.lengths, self.summed)

    def adjoint(self, j: int, slope: Node) -> Node:
        axes = self.axes[2], self.axes[1 - j], self.axes[j]
        return Product((slope, self.args[1 - j]), axes, self.lengths)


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

    def tangent(self, j: int, change: Node) -> Node:
        return over_points(change)


class Alias(Node):
    """Its argument, as a node that no simplification passes, so that it has a slope of its own."""

    def __init__(self, arg: Node) -> None:
        super().__init__(arg.size, arg)

    def __call__(self, *values: Array) -> Array:
        return values[0]

    def tangent(self, j: int, change: Node) -> Node:
        return change

    def adjoint(self, j: int, slope: Node) -> Node:
        return slope


@cache
def argument(j: int) -> sp.Symbol:
    """Return the symbol for argument j of a `Map`. It may be infinite."""
    return sp.Symbol(f"_a{j}", extended_real=True)


def filled(size: int, value: float) -> Constant:
    """Return so many copies of a number."""
    return Constant(np.full(size, value))


def is_zero(node: Node) -> bool:
    """Say whether a node plainly vanishes."""
    return isinstance(node, Constant) and node.uniform == 0


def elementwise(expr: sp.Expr, nodes: Mapping[sp.Symbol, Node], size: int | None = None) -> Node:
    """Return a stable formula of the nodes that its symbols stand for. Size 1 is broadcast."""
    size = max(node.size for node in nodes.values()) if size is None else size
    uniform = {s: n.uniform for s, n in nodes.items() if isinstance(n, Constant)}
    numbers = {s: _number(value) for s, value in uniform.items() if value is not None}
    expr = substituted(sp.S(expr), numbers)
    present = expr.free_symbols
    nodes = {s: _scalar(node) or node for s, node in nodes.items() if s in present}
    args = list(dict.fromkeys(nodes.values()))
    expr = substituted(expr, {s: argument(args.index(node)) for s, node in nodes.items()})
    if is_constant(expr):
        return filled(size, as_double(expr) if expr is not sp.zoo else np.nan)
    if len(expr.free_symbols) < len(args):  # two symbols for one node have cancelled
        return elementwise(expr, {argument(j): arg for j, arg in enumerate(args)}, size)
    if expr.is_Symbol or max(arg.size for arg in args) < size:
        return gather(args[0] if expr.is_Symbol else _map(expr, args), _spread(args[0], size))
    return _with_scalars_apart(expr, args) or _map(
        expr, [gather(a, _spread(a, size)) for a in args]
    )


def _scalar(node: Node) -> Node | None:
    """Return the node of size 1 that this one is, or repeats."""
    source = node.args[0] if isinstance(node, Gather) else node
    return source if source.size == 1 else None


def _scaled(node: Node) -> tuple[Node, Node] | None:
    """Return s and v, if the node is a number or a scalar s of each point, times a vector v."""
    if not isinstance(node, Map) or node.size == 1:
        return None
    number, rest = node.expr.as_coeff_Mul()
    if rest.is_Symbol:
        return filled(1, float(number)), node.args[0]
    scalar = _scalar(node.args[0]) if node.expr == argument(0) * argument(1) else None
    return (scalar, node.args[1]) if scalar and scalar.per_point else None


def _with_scalars_apart(expr: sp.Expr, args: Sequence[Node]) -> Node | None:
    """Return a product as one scalar times a vector, which a linear map can take apart again."""
    number, product = expr.as_coeff_Mul()
    powers = product.as_powers_dict()
    is_monomial = all(base.is_Symbol and sp.S(k).is_Integer for base, k in powers.items())
    if not is_monomial or max(arg.size for arg in args) == 1:
        return None
    factors: dict[Node, int] = defaultdict(int)
    for j, arg in enumerate(args):
        for factor in _scaled(arg) or [arg]:
            factors[factor] += powers[argument(j)]
    scalars, vectors = sp.sift(factors, lambda node: node.size == 1, binary=True)
    if not any(node.per_point for node in scalars):
        return None
    scalar, vector = (
        formula(sp.Mul(k, *(argument(j) ** factors[n] for j, n in enumerate(nodes))), *nodes)
        for k, nodes in ((number, scalars), (1, vectors))
    )
    repeated = gather(scalar, _spread(scalar, vector.size))
    return _map(argument(0) * argument(1), [repeated, vector])


def _spread(node: Node, size: int) -> Indices:
    return np.arange(size) if node.size == size else np.zeros(size, dtype=np.intp)


def _map(expr: sp.Expr, args: Sequence[Node]) -> Node:
    if not all(isinstance(arg, Constant) for arg in args):
        return args[0].uses.setdefault((expr, *args), Map(expr, args))
    plan = make_plan(Program([argument(j) for j in range(len(args))]), [expr])
    with np.errstate(all="ignore"):
        return Constant(on_numpy(plan)(*(arg() for arg in args))[0])


def _number(value: float) -> sp.Expr:
    return sp.Rational(value) if abs(value) < 2**20 and 1024 * value % 1 == 0 else sp.Float(value)


def formula(expr: sp.Expr, *args: Node) -> Node:
    """Return `elementwise` for a formula in `argument`(0), `argument`(1), …"""
    return elementwise(expr, {argument(j): arg for j, arg in enumerate(args)})


def times(*factors: Node) -> Node:
    """Return the product, entry by entry."""
    return formula(sp.Mul(*map(argument, range(len(factors)))), *factors)


def negative(node: Node) -> Node:
    """Return −node."""
    return formula(-argument(0), node)


def total(terms: Iterable[Node]) -> Node:
    """Return the sum of nodes of one size. Linear maps among them become one operation."""
    terms = list(terms)
    maps, others = sp.sift(terms, lambda t: isinstance(t, Linear) and not t.is_thin, binary=True)
    for level in sorted({term.level for term in maps}):
        same = [term for term in maps if term.level == level]
        parts = [part for term in same for part in zip(term.matrices, term.args, strict=True)]
        others.append(Linear(*zip(*parts, strict=True)) if len(same) > 1 else same[0])
    return formula(sp.Add(*map(argument, range(len(others)))), *others)


def selection(index: Indices, width: int) -> sparse.csr_array:
    """Return the matrix that takes the entries at `index`."""
    count = len(index)
    return sparse.csr_array((np.ones(count), index, np.arange(count + 1)), shape=(count, width))


def gather(node: Node, index: Indices) -> Node:
    """Return the entries at `index`."""
    if isinstance(node, Constant):
        return Constant(node.values[index])
    if isinstance(node, Gather):
        return gather(node.args[0], node.index[index])
    if not len(index):
        return Constant([])
    is_whole = len(index) == node.size and (index == np.arange(node.size)).all()
    return node if is_whole else node.uses.setdefault(_key(index), Gather(node, index))


def scatter(node: Node, index: Indices, size: int) -> Node:
    """Return a vector of this size, to whose entry ``index[k]`` entry k of the node is added."""
    matrix = selection(index, size).T
    if isinstance(node, Linear) and not np.array_equal(index, np.arange(size)):
        return Linear([sparse.csr_array(matrix @ part) for part in node.matrices], node.args)
    return linear(matrix, node)


def summed(node: Node) -> Node:
    """Return the sum of the entries."""
    return scatter(node, np.zeros(node.size, dtype=np.intp), 1)


def stacked(nodes: Sequence[Node]) -> Node:
    """Return the nodes one after the other."""
    ends = np.cumsum([node.size for node in nodes])
    places = (np.arange(end - node.size, end) for node, end in zip(nodes, ends, strict=True))
    return total(scatter(node, at, ends[-1]) for node, at in zip(nodes, places, strict=True))


def linear(matrix: sparse.sparray, node: Node) -> Node:
    """Return a known matrix times a node."""
    if isinstance(node, Constant):
        return Constant(matrix @ node.values)
    if (parts := _scaled(node)) and isinstance(parts[0], Constant):
        return linear(matrix * parts[0].uniform, parts[1])
    if parts and matrix.shape[0] <= node.size:
        return times(parts[0], linear(matrix, parts[1]))
    if isinstance(node, Gather):
        matrix, node = matrix @ node.matrix, node.args[0]
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.eliminate_zeros()
    if not matrix.nnz:
        return filled(matrix.shape[0], 0)
    if (np.diff(matrix.indptr) == 1).all():
        return times(Constant(matrix.data), gather(node, matrix.indices.astype(np.intp)))
    key = _key(matrix.indptr, matrix.indices, matrix.data)
    return node.uses.setdefault(key, Linear([matrix], [node]))


def _key(*arrays: np.ndarray) -> Hashable:
    return tuple(hashlib.blake2b(array.tobytes()).digest() for array in arrays)


def over_points(node: Node) -> Node:
    """Return the sum over the points, taken before any linear map and within any product."""
    if isinstance(node, Linear | Gather) and all(arg.per_point for arg in node.args):
        return total(node.tangent(j, over_points(arg)) for j, arg in enumerate(node.args))
    if isinstance(node, Product) and all(arg.per_point for arg in node.args):
        return Product(node.args, node.axes, node.lengths, summed=True)
    return node if is_zero(node) else OverPoints(node)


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
