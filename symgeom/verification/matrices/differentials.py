"""Carry out derivatives of formulas in whole matrices, by the rules of matrix calculus.

The entries of the variable vary independently, whatever is assumed of it. What no rule covers
raises NotImplementedError.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.matrices import MatrixDerivative
from symgeom.algebra.matrix_functions import OfMatrix
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, Slope, rebuild, replace

_ROUGH = (*KINKS, *CALCULUS, Slope, OfMatrix, AppliedUndef, sp.floor, sp.ceiling)


class _Term(NamedTuple):
    """A term of the differential of a matrix.

    It is ``left * dX * right``, the same with dX transposed, or, with a `gradient`, the matrix
    ``left * right`` times the differential of a scalar.
    """

    left: Any
    right: Any
    is_transposed: bool = False
    gradient: Any = None


def differentiated(tree: Any) -> Any:
    """Return a bound tree in which no derivative holds a matrix."""

    def step(node: Any, args: list[Any]) -> Any:
        if isinstance(node, MatrixDerivative):
            return _derivative(*args)
        if not (isinstance(node, Slope) and node.has(sp.MatrixExpr)):
            return None
        body, x, order, point = args
        for _ in range(order):
            body = _gradient(body, x)
        return replace(body, {x: point})

    return rebuild(tree, step)


def _derivative(body: Any, x: Any) -> Any:
    if isinstance(x, sp.Transpose):
        inner = _derivative(body, x.arg)
        return inner if body.is_Matrix else sp.Transpose(inner)
    if not body.is_Matrix:
        return _gradient(body, x)
    if x.is_Symbol and not x.is_Matrix:
        terms = [sp.MatMul(t.gradient, t.left, t.right) for t in _differential(body, x)]
        return sp.MatAdd(sp.ZeroMatrix(*body.shape), *terms)
    if not x.is_Matrix or x.cols != 1:
        raise NotImplementedError(x)
    column = body if body.cols == 1 else sp.Transpose(body)
    terms = [_jacobian(term) for term in _differential(column, x)]
    return sp.MatAdd(sp.ZeroMatrix(column.rows, x.rows), *terms)


def _jacobian(term: _Term) -> Any:
    left, right, is_transposed, gradient = term
    if gradient is not None:
        return sp.MatMul(left, right, sp.Transpose(gradient))
    return (
        sp.MatMul(left, sp.Transpose(right)) if is_transposed else sp.MatMul(sp.Trace(right), left)
    )


def _combination(x: Any, terms: list[tuple[Any, Any]]) -> Any:
    """Return a sum of scalars times gradients, in the shape of x."""
    if x.is_Matrix:
        return sp.MatAdd(sp.ZeroMatrix(*x.shape), *(sp.MatMul(*term) for term in terms))
    return sp.Add(*(k * gradient for k, gradient in terms))


def _gradient(scalar: Any, x: Any) -> Any:
    """Apply the chain rule through the traces and determinants of a scalar."""
    if not scalar.has(x):
        return _combination(x, [])
    if isinstance(scalar, sp.Trace):
        return _combination(x, [_of_trace(term) for term in _differential(scalar.arg, x)])
    if isinstance(scalar, sp.Determinant):
        weight = sp.MatMul(scalar, sp.Inverse(scalar.arg))
        terms = _between(weight, _differential(scalar.arg, x), sp.Identity(weight.rows))
        return _combination(x, [_of_trace(term) for term in terms])
    inner: dict[Any, sp.Dummy] = {}

    def masked(node: Any) -> Any:
        if isinstance(node, sp.Trace | sp.Determinant | MatrixElement):
            return inner.setdefault(node, sp.Dummy(real=True))
        if isinstance(node, sp.log) and isinstance(node.args[0], sp.Abs):
            return sp.log(masked(node.args[0].args[0]))  # it has the same derivative
        return replace(node, {arg: masked(arg) for arg in node.args})

    formula = masked(scalar)
    moving = [*(mask for node, mask in inner.items() if node.has(x)), x]
    is_rough = any(
        node.has(*moving) for node in sp.Tuple(formula, evaluated(formula)).atoms(*_ROUGH)
    )
    if is_rough or any(isinstance(node, MatrixElement) and node.has(x) for node in inner):
        raise NotImplementedError(scalar)
    slopes = [(mask, _gradient(node, x)) for node, mask in inner.items() if node.has(x)]
    slopes += [] if x.is_Matrix else [(x, sp.S.One)]
    back = {mask: node for node, mask in inner.items()}
    return _combination(x, [(replace(evaluated(formula).diff(t), back), g) for t, g in slopes])


def _of_trace(term: _Term) -> tuple[Any, Any]:
    left, right, is_transposed, gradient = term
    if gradient is not None:
        return sp.Trace(sp.MatMul(left, right)), gradient
    product = sp.MatMul(right, left)
    return sp.S.One, product if is_transposed else sp.Transpose(product)


def _between(left: Any, terms: Iterator[_Term], right: Any) -> Iterator[_Term]:
    for t in terms:
        yield t._replace(left=sp.MatMul(left, t.left), right=sp.MatMul(t.right, right))


def _differential(matrix: Any, x: Any) -> Iterator[_Term]:
    if not matrix.has(x):
        return
    before, after = map(sp.Identity, matrix.shape)
    if matrix == x:
        yield _Term(before, after)
    elif isinstance(matrix, sp.MatAdd):
        for term in matrix.args:
            yield from _differential(term, x)
    elif isinstance(matrix, sp.Transpose):
        for left, right, is_transposed, gradient in _differential(matrix.arg, x):
            yield _Term(sp.Transpose(right), sp.Transpose(left), not is_transposed, gradient)
    elif isinstance(matrix, sp.MatMul):
        for i, factor in enumerate(matrix.args):
            left, right = matrix.args[:i], matrix.args[i + 1 :]
            if factor.is_Matrix:
                ends = sp.MatMul(before, *left), sp.MatMul(*right, after)
                yield from _between(ends[0], _differential(factor, x), ends[1])
            elif factor.has(x):
                yield _Term(sp.MatMul(*left, *right), after, False, _gradient(factor, x))
    elif isinstance(matrix, sp.MatPow) and matrix.exp == -1:
        yield from _between(sp.MatMul(-1, matrix), _differential(matrix.base, x), matrix)
    elif isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer:
        factor = matrix.base if matrix.exp > 0 else sp.Inverse(matrix.base)
        yield from _differential(sp.MatMul(before, *[factor] * abs(matrix.exp)), x)
    elif isinstance(matrix, ElementwiseApplyFunction) and matrix.cols == 1:
        (t,), formula = matrix.function.args
        if formula.has(x) or sp.Tuple(formula, evaluated(formula)).has(*_ROUGH):
            raise NotImplementedError(matrix)
        slopes = ElementwiseApplyFunction(sp.Lambda(t, evaluated(formula).diff(t)), matrix.expr)
        yield from _between(sp.DiagMatrix(slopes), _differential(matrix.expr, x), after)
    else:
        raise NotImplementedError(matrix)
