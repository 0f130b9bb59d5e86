"""Sizes of the terms of an array program, and a first-order bound on its rounding error."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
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
from symgeom.codegen.bounds import Analysis
from symgeom.codegen.plan import Program, make_plan, renamed
from symgeom.codegen.runner import on_numpy
from symgeom.numeric.blocks import Array

ULPS = 32
"""The relative error of a value that is computed with no cancellation."""

LARGEST_CONSTANT = 100
"""A size that stays below this at all `trials`, as softplus's slopes do, counts as constant."""

_TRIALS = 1024


def rounding_errors(program: Program, values: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return the size of what cancels within each stable value, which is often plainly 0.

    The error of a value is `ULPS` units in the last place of that size plus its own.
    """
    analysis = Analysis(Program(list(sp.Tuple(*values).free_symbols)), (), ranged=False)
    errors = [analysis.summed(analysis.of(value).absolute, 1 / ULPS) for value in values]
    program.definitions += analysis.program.definitions
    return errors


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
    """Return a number to stand for the size of a formula, if that is small at all `trials`."""
    if _positive(expr) is not None:
        return None
    plan = make_plan(Program(list(map(argument, range(arity)))), [Fold(expr) + _cancelling(expr)])
    with np.errstate(all="ignore"):
        size = np.max(on_numpy(plan)(*trials(arity)))
    return float(size) if size < LARGEST_CONSTANT else None


def trials(count: int) -> Array:
    """Return seeded points of all scales in so many variables, a column for each."""
    rng, shape = np.random.default_rng(0), (count, _TRIALS)
    spread = rng.normal(size=shape) * 10.0 ** rng.uniform(-15, 15, shape)
    return np.hstack([rng.standard_cauchy(shape), spread])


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
