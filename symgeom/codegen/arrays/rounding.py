"""Sizes of the terms of an array program, and a first-order bound on its rounding error."""

from collections.abc import Callable
from functools import cache, lru_cache

import sympy as sp

from symgeom.algebra.functions.nodes import Fold
from symgeom.codegen.arrays.calculus import reverse
from symgeom.codegen.arrays.graph import (
    elementwise,
    filled,
    formula,
    gather,
    of_args,
    summed,
    times,
    total,
)
from symgeom.codegen.arrays.nodes import (
    Gather,
    Input,
    Linear,
    Map,
    Node,
    Product,
    argument,
    ordered,
)
from symgeom.codegen.plan import Program, renamed
from symgeom.codegen.term_sizes import constant_sizes, rounding_errors


def absolute(node: Node) -> Node:
    """Return the absolute values."""
    if isinstance(node, Map) and node.expr.is_nonnegative:
        return node
    return formula(Fold(argument(0)), node)


def magnitudes() -> Callable[[Node], Node]:
    """Return a function that gives a node with each term of its sums and products made positive."""

    @cache
    def magnitude(node: Node) -> Node:
        if isinstance(node, Map) and (bound := _constant_size(node.expr, len(node.args))):
            return filled(node.size, bound)
        return _local(node, magnitude)

    return magnitude


def _local(node: Node, of: Callable[[Node], Node]) -> Node:
    """Return the size of the terms of one operation, given the sizes `of` its arguments."""
    if isinstance(node, Gather):
        return gather(of(node.args[0]), node.index)
    if isinstance(node, Linear):
        return Linear([abs(matrix) for matrix in node.matrices], list(map(of, node.args)))
    if isinstance(node, Product):
        return Product(list(map(of, node.args)), node.axes, node.lengths)
    if not isinstance(node, Map):
        return absolute(node)
    if (positive := _positive(node.expr)) is not None:
        return elementwise(positive, {argument(j): of(a) for j, a in enumerate(node.args)})
    return total([absolute(node), of_args(node, _cancelling(node.expr))])


@lru_cache(maxsize=1024)
def _positive(expr: sp.Expr) -> sp.Expr | None:
    """Return a polynomial with the signs of its numbers dropped, or None for anything else."""
    if not expr.free_symbols:
        return abs(expr)
    if expr.is_Symbol:
        return expr
    if not (expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)):
        return None
    args = list(map(_positive, expr.args))
    return None if None in args else expr.func(*args)


@lru_cache(maxsize=1024)
def _constant_size(expr: sp.Expr, arity: int) -> float | None:
    """Return a number to stand for the size of a formula, if that is small everywhere."""
    if _positive(expr) is not None:
        return None
    program = Program(list(map(argument, range(arity))))
    sizes = constant_sizes(program, [Fold(expr) + _cancelling(expr)])
    return sizes[0] if sizes else None


@lru_cache(maxsize=1024)
def _cancelling(expr: sp.Expr) -> sp.Expr:
    (error,) = rounding_errors(program := Program(()), [expr])
    for name, value in reversed(program.definitions):
        error = renamed(error, {name: value})
    return error


def error_bound(value: Node) -> Node:
    """Return the rounding error of a scalar, in units of the last place, to first order.

    Each operation errs by the size of its terms, and the scalar's slope in it carries that on.
    """
    inputs = [node for node in ordered([value]) if isinstance(node, Input)]
    slopes = reverse({value: filled(1, 1)}, inputs)
    rounded = (node for node in slopes if not isinstance(node, Input | Gather))
    errors = [summed(times(absolute(slopes[node]), _local(node, absolute))) for node in rounded]
    return total([filled(1, 0), *errors])
