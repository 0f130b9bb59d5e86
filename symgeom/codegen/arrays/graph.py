"""The functions that build the nodes of an array program, and simplify them as they do."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.codegen.arrays.nodes import (
    Constant,
    Gather,
    Linear,
    Map,
    Node,
    OverPoints,
    Product,
    argument,
    selection,
)
from symgeom.codegen.plan import Program, is_constant, make_plan, substituted
from symgeom.codegen.precise import as_double
from symgeom.codegen.runner import on_numpy
from symgeom.numeric.blocks import Indices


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


def of_args(node: Map, expr: sp.Expr) -> Node:
    """Return another formula of the arguments of a node."""
    return elementwise(expr, {argument(j): arg for j, arg in enumerate(node.args)}, node.size)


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
    if isinstance(node, Gather) and node.per_point:
        return gather(over_points(node.args[0]), node.index)
    if isinstance(node, Linear) and all(arg.per_point for arg in node.args):
        return total(map(linear, node.matrices, map(over_points, node.args)))
    if isinstance(node, Product) and all(arg.per_point for arg in node.args):
        return Product(node.args, node.axes, node.lengths, summed=True)
    return node if is_zero(node) else OverPoints(node)
