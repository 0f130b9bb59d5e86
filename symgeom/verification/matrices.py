"""Write out matrices and folded nodes entry by entry, and choose trial sizes and matrices."""

import random
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.vocabulary import determinant, inverse
from symgeom.errors import InputError
from symgeom.verification.typed import Binding, Slope, held, rebuild

ARRAYS = (sp.MatrixBase, sp.NDimArray)
_DISTINCT_SIZES = ((2, 3, 4, 5, 6, 7), (8, 3, 5, 2, 7, 4))
_EQUAL_SIZES = (3, 5, 8, 12)


def explicit(tree: Any) -> Any:
    """Carry out matrix algebra and folded nodes. Scalar operations stay as they were typed."""

    @cache
    def visit(part: Any) -> Any:
        if isinstance(part, ARRAYS):
            return part.applyfunc(visit).as_immutable()
        is_own = isinstance(part, AppliedUndef | Binding | Slope)
        if not is_own and type(part).__module__.split(".")[0] != "sympy":
            opened = part.doit()
            if opened != part:
                return visit(opened.as_immutable() if isinstance(opened, ARRAYS) else opened)
        if isinstance(part, sp.MatrixSymbol):
            return sp.ImmutableMatrix(*part.shape, lambda i, j: _entry(part, i, j))
        if isinstance(part, MatrixElement):
            return visit(part.parent)[part.i, part.j]
        if isinstance(part, sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
            return part.as_explicit()
        args = [visit(arg) for arg in part.args]
        if isinstance(part, sp.Derivative) and any(isinstance(v, ARRAYS) for v, _ in args[1:]):
            return sp.diff(*args).as_immutable()
        if isinstance(part, sp.Derivative | sp.Subs | Binding) and isinstance(args[0], ARRAYS):
            head = sp.Derivative if isinstance(part, sp.Derivative) else Binding
            return args[0].applyfunc(lambda entry: held(head, entry, *args[1:]))
        if isinstance(part, sp.Determinant):
            return determinant(args[0])
        if isinstance(part, sp.MatPow) and args[1].is_Integer and args[1] < 0:
            return inverse(args[0]) ** -args[1]
        if isinstance(part, sp.MatrixExpr | sp.Trace):
            result = part.func(*args).doit(deep=False)
            return result.as_explicit() if isinstance(result, sp.MatrixExpr) else result
        if isinstance(part, sp.Eq) and all(isinstance(arg, sp.MatrixBase) for arg in args):
            return sp.And(*(sp.Eq(entry, 0) for entry in args[0] - args[1]))
        return part if tuple(args) == part.args else held(part.func, *args)

    return visit(tree)


def _entry(matrix: sp.MatrixSymbol, i: int, j: int) -> sp.Symbol:
    return sp.Symbol(f"{matrix.name}[{i}, {j}]", real=True)


def as_matrices(side: Any, size: sp.Symbol) -> Any:
    """Return a formula in symbols that do not commute as one in square matrices."""

    def lifted(part: Any) -> Any:
        return part if part.is_Matrix else part * sp.Identity(size)

    def step(node: Any, args: list[Any]) -> Any:
        if node.is_Symbol and not node.is_commutative:
            return sp.MatrixSymbol(node.name, size, size)
        if not any(arg.is_Matrix for arg in args):
            return None
        if node.is_Add or node.is_Mul:
            return sp.MatAdd(*map(lifted, args)) if node.is_Add else sp.MatMul(*args)
        if node.is_Pow and args[1].is_Integer:
            return sp.MatPow(*args)
        raise InputError(
            "symbols that do not commute may only be added, multiplied and raised to whole "
            "powers. Use explicit matrices for anything else."
        )

    return lifted(rebuild(side, step))


def trial_sizes(sizes: list[sp.Symbol], large: int = 0) -> Iterator[dict[sp.Symbol, sp.Integer]]:
    """Yield values for symbolic sizes: equal ones, and distinct ones in several orders."""
    rows: list[Any] = [(n,) for n in _EQUAL_SIZES] + [(large,)] * (large > max(_EQUAL_SIZES))
    for pool in _DISTINCT_SIZES if len(sizes) > 1 else ():
        orders = list(permutations(pool[: len(sizes)]))
        rows += orders[:: -(-len(orders) // 6)]
    for row in sorted(rows, key=max) if sizes else rows[:1]:
        yield {n: sp.Integer(row[i % len(row)]) for i, n in enumerate(sizes)}


def trial_matrices(symbols: list[sp.MatrixSymbol]) -> Iterator[dict[Any, sp.ImmutableMatrix]]:
    """Yield exact matrices: near the identity, general, of rank one, and positive definite."""
    rng = random.Random(0)

    def kinds(rows: int, cols: int) -> list[Any]:
        eye = sp.ImmutableMatrix(sp.eye(rows, cols))
        noise = sp.ImmutableMatrix(rows, cols, lambda *_: rng.choice((-3, -2, -1, 1, 2, 3, 4)))
        gram = noise * noise.T + eye if rows == cols else 10 * noise
        return [eye, eye + noise / 50, noise, sp.ImmutableMatrix(sp.ones(rows, cols)), gram, -eye]

    if not symbols:
        yield {}
    choices = [kinds(*map(int, m.shape)) for m in symbols]
    for matrices in zip(*choices, strict=True):
        yield dict(zip(symbols, matrices, strict=True))
    for large in symbols if len(symbols) > 1 else ():  # a sum of them is near the identity too
        yield {m: 100 * c[0] if m == large else c[1] for m, c in zip(symbols, choices, strict=True)}
