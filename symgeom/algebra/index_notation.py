"""Matrix algebra in index notation: products and traces become sums over entries."""

from collections.abc import Mapping
from functools import singledispatchmethod

import sympy as sp
from sympy.matrices.expressions import DiagMatrix, HadamardPower
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.indices import new_index
from symgeom.algebra.matrix_functions import OfMatrix
from symgeom.algebra.shapes import array
from symgeom.errors import InputError

_HIGHEST_POWER = 8


def in_indices(expr: sp.Basic, arrays: Mapping[str, sp.IndexedBase] = {}) -> sp.Expr:
    """Return a scalar formula, or a 1 × 1 matrix, in sums of entries.

    A `MatrixSymbol` stands for the one of `arrays` that has its name, or else for a new array.

    Raises
    ------
    InputError
        For a matrix whose entries are no finite sums, such as an inverse.

    Examples
    --------
    >>> x = sp.MatrixSymbol("x", 3, 1)
    >>> in_indices(x.T * x)
    Sum(x[_i]**2, (_i, 1, 3))
    """
    return _Entries(arrays).scalar(expr)


def matrix_entry(
    matrix: sp.MatrixExpr, i: sp.Expr, j: sp.Expr, arrays: Mapping[str, sp.IndexedBase] = {}
) -> sp.Expr:
    """Return the entry in row i and column j, counted from 1, as `in_indices` would."""
    return _Entries(arrays).entry(matrix, sp.S(i), sp.S(j))


def _over(size: sp.Expr) -> sp.Expr:
    return sp.S.One if size == 1 else new_index()


def _sum(body: sp.Expr, index: sp.Expr, size: sp.Expr) -> sp.Expr:
    return body if size == 1 or body == 0 else sp.Sum(body, (index, 1, size))


class _Entries:
    def __init__(self, arrays: Mapping[str, sp.IndexedBase]) -> None:
        self.arrays = arrays

    def scalar(self, expr: sp.Basic) -> sp.Expr:
        if isinstance(expr, sp.MatrixExpr):
            if expr.shape != (1, 1):
                raise InputError(f"{expr} is a {expr.rows} × {expr.cols} matrix, not a number.")
            return self.entry(expr, sp.S.One, sp.S.One)
        if isinstance(expr, sp.Trace):
            k = _over(size := expr.arg.rows)
            return _sum(self.entry(expr.arg, k, k), k, size)
        if isinstance(expr, MatrixElement):
            return self.entry(expr.parent, expr.i + 1, expr.j + 1)
        if isinstance(expr, sp.Determinant | OfMatrix):
            raise _refusal(expr)
        return expr.func(*map(self.scalar, expr.args)) if expr.has(sp.MatrixExpr) else expr

    @singledispatchmethod
    def entry(self, matrix: sp.Basic, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        raise _refusal(matrix)

    @entry.register
    def _(self, matrix: sp.MatrixSymbol, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        shape = matrix.shape[:1] if matrix.cols == 1 else matrix.shape
        base = self.arrays.get(matrix.name, array(matrix.name, shape))
        return base[(i, j)[: len(base.shape)]]

    @entry.register
    def _(self, matrix: sp.ImmutableMatrix, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        delta, cells = sp.KroneckerDelta, matrix.todok().items()
        return sp.Add(*(self.scalar(e) * delta(i, r + 1) * delta(j, c + 1) for (r, c), e in cells))

    @entry.register
    def _(self, matrix: sp.Identity, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return sp.KroneckerDelta(i, j)

    @entry.register
    def _(self, matrix: sp.ZeroMatrix | sp.OneMatrix, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return matrix[0, 0]

    @entry.register
    def _(self, matrix: DiagMatrix, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        column = matrix.args[0] if matrix.args[0].cols == 1 else matrix.args[0].T
        return sp.KroneckerDelta(i, j) * self.entry(column, i, sp.S.One)

    @entry.register
    def _(self, matrix: sp.DiagonalOf, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return self.entry(matrix.arg, i, i)

    @entry.register
    def _(self, matrix: sp.Transpose, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return self.entry(matrix.arg, j, i)

    @entry.register
    def _(self, matrix: sp.MatAdd, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return sp.Add(*(self.entry(term, i, j) for term in matrix.args))

    @entry.register
    def _(self, matrix: sp.HadamardProduct, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return sp.Mul(*(self.entry(factor, i, j) for factor in matrix.args))

    @entry.register
    def _(self, matrix: HadamardPower, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        return self.entry(matrix.base, i, j) ** self.scalar(matrix.exp)

    @entry.register
    def _(self, matrix: ElementwiseApplyFunction, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        (argument,), body = matrix.function.variables, self.scalar(matrix.function.expr)
        return body.xreplace({argument: self.entry(matrix.expr, i, j)})

    @entry.register
    def _(self, matrix: sp.MatPow, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        if matrix.shape == (1, 1):
            return self.scalar(matrix.base) ** self.scalar(matrix.exp)
        if not (matrix.exp.is_Integer and 0 < matrix.exp <= _HIGHEST_POWER):
            raise _refusal(matrix)
        return self._product([matrix.base] * matrix.exp, i, j)

    @entry.register
    def _(self, matrix: sp.MatMul, i: sp.Expr, j: sp.Expr) -> sp.Expr:
        factors, scalars = sp.sift(matrix.args, lambda factor: bool(factor.is_Matrix), binary=True)
        return sp.Mul(*map(self.scalar, scalars), self._product(factors, i, j))

    def _product(self, factors: list[sp.MatrixExpr], i: sp.Expr, j: sp.Expr) -> sp.Expr:
        first, *rest = factors
        if not rest:
            return self.entry(first, i, j)
        k = _over(first.cols)
        return _sum(self.entry(first, i, k) * self._product(rest, k, j), k, first.cols)


def _refusal(part: sp.Basic) -> InputError:
    return InputError(
        f"{part} cannot be written as sums of entries. Declare it as a symbol of its own, such as "
        "a precision matrix in place of the inverse of a covariance."
    )
