"""Formulas in vectors and matrices whose entries have no names, and whose sizes may be symbols.

Nothing is simplified as it is built, and sizes must agree as they are written. A 1 × 1 product is
a scalar: its `Trace`. A builder that refuses its arguments raises ValueError.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.shapes import check_indices


class MatrixDerivative(sp.MatrixExpr):
    """``MatrixDerivative(f, X)`` is one derivative in which `f` or `X` is a matrix.

    That of a scalar has the shape of X, so a gradient is a column. That of a vector by a vector is
    the Jacobian, with a row for each entry of f. That by a scalar has the shape of f.
    """

    @property
    def shape(self) -> tuple[Any, Any]:
        body, variable = self.args
        if body.is_Matrix and variable.is_Matrix:
            return body.rows * body.cols, variable.rows * variable.cols
        return body.shape if body.is_Matrix else variable.shape

    def _entry(self, i: Any, j: Any, **_: Any) -> sp.Expr:
        return MatrixElement(self, i, j)

    def _sympystr(self, printer: Any) -> str:
        return f"diff({', '.join(map(printer.doprint, self.args))})"


class LeastEigenvalue(sp.Expr):
    """The least eigenvalue of a symmetric matrix, and −1 for any other.

    Its sign states Loewner's order, which is partial, as a relation of numbers that can be negated.
    """

    is_commutative = True
    is_number = False

    def _sympystr(self, printer: Any) -> str:
        return printer.doprint(self.args[0])  # so that its relation reads A - B >= 0


def is_abstract(value: Any) -> bool:
    """Say whether a value is a matrix whose entries are not written out."""
    return isinstance(value, sp.MatrixExpr) and not isinstance(value, sp.MatrixBase)


def is_vector(value: Any) -> bool:
    """Say whether a value is a row or a column."""
    return isinstance(value, sp.MatrixExpr) and 1 in value.shape


def is_order(condition: Any) -> bool:
    """Say whether a condition states that a matrix is definite, or semidefinite."""
    return isinstance(condition, sp.Gt | sp.Ge) and isinstance(condition.lhs, LeastEigenvalue)


def scalar(value: Any) -> Any:
    """Return a 1 × 1 matrix as a scalar, and any other value as it is."""
    if not isinstance(value, sp.MatrixExpr) or value.shape != (1, 1):
        return value
    return sp.Trace(value) if is_abstract(value) else value[0, 0]


def add(*terms: Any) -> Any:
    """Return a sum of matrices of one shape. The number 0 fits any."""
    terms = tuple(scalar(term) for term in terms if term != 0)
    if not any(term.is_Matrix for term in terms):
        return sp.Add(*terms)
    for term in terms:
        if _shape(term) != _shape(terms[0]):
            remedy = "Check the sizes" if term.is_Matrix and terms[0].is_Matrix else _LIFT
            raise ValueError(f"cannot add {_shape(terms[0])} and {_shape(term)}. {remedy}")
    return sp.MatAdd(*_flat(sp.MatAdd, terms)) if len(terms) > 1 else terms[0]


def multiply(left: Any, right: Any) -> Any:
    """Return a product in which at least one factor is a matrix."""
    if left.is_Matrix and right.is_Matrix and left.cols != right.rows:
        if (1, 1) not in (left.shape, right.shape):
            raise ValueError(
                f"cannot multiply {_shape(left)} by {_shape(right)}. Check the order and the "
                "transposes, as in x.T*A*x"
            )
        left, right = scalar(left), scalar(right)
    factors = sorted(_flat(sp.MatMul, (left, right)), key=lambda factor: bool(factor.is_Matrix))
    return scalar(sp.MatMul(*factors))


def power(base: Any, exponent: sp.Expr) -> Any:
    """Return the power of a square matrix, or of each entry of a vector."""
    if is_vector(base):
        return entrywise(lambda t: t**exponent, base)
    return sp.Inverse(square(base)) if exponent == -1 else sp.MatPow(square(base), exponent)


def compare(left: Any, right: Any, op: str) -> sp.Rel:
    """Return an equation of matrices, or an inequality in Loewner's order."""
    left, right = scalar(left), scalar(right)
    if not (is_abstract(left) or is_abstract(right)):
        return sp.Rel(left, right, op, evaluate=False)
    if 0 not in (left, right) and _shape(left) != _shape(right):
        remedy = "Check the sizes" if left.is_Matrix and right.is_Matrix else _LIFT
        raise ValueError(f"cannot compare {_shape(left)} with {_shape(right)}. {remedy}")
    if op in ("==", "!="):
        zero = sp.ZeroMatrix(*(left if left.is_Matrix else right).shape)
        return sp.Rel(*(s if s.is_Matrix else zero for s in (left, right)), op, evaluate=False)
    high, low = (left, right) if op[0] == ">" else (right, left)
    gap = add(high, low if low == 0 else multiply(sp.S.NegativeOne, low))
    if is_vector(gap):
        raise ValueError("vectors have no order. Compare their entries, as in x[i] > 0")
    return sp.Rel(LeastEigenvalue(square(gap)), 0, op.replace("<", ">"), evaluate=False)


def element(matrix: Any, *indices: sp.Expr) -> sp.Expr:
    """Return the entry of a formula, as in inv(A)[i, j]."""
    is_flat = is_vector(matrix) and len(indices) == 1
    check_indices("(...)", [matrix.rows * matrix.cols] if is_flat else matrix.shape, indices)
    if is_flat:
        indices = (indices[0], sp.S.One) if matrix.cols == 1 else (sp.S.One, indices[0])
    return MatrixElement(matrix, indices[0] - 1, indices[1] - 1)


def entrywise(function: Callable[[Any], Any], vector: Any) -> Any:
    """Apply a function to each entry. For a square matrix, exp(A) could mean two things."""
    if not is_vector(vector):
        raise ValueError("it takes numbers or a vector, not a matrix. Use entries, as in A[i, j]")
    return ElementwiseApplyFunction(sp.Lambda(_ENTRY, function(_ENTRY)), vector)


_ENTRY = sp.Dummy("t", real=True)
_LIFT = "Multiply the number by eye(n), or by ones(n) for a vector"


def _shape(value: Any) -> str:
    return f"a matrix of {value.rows} × {value.cols}" if value.is_Matrix else "a number"


def _flat(head: Any, parts: Any) -> list[Any]:
    return [arg for part in parts for arg in (part.args if isinstance(part, head) else [part])]


def square(matrix: Any) -> Any:
    """Return a matrix as it is, or refuse one that is not square."""
    if not matrix.is_Matrix or matrix.rows != matrix.cols:
        raise ValueError(f"it takes a square matrix, not {_shape(matrix)}. Check the sizes")
    return matrix


def _derivative(body: Any, *rest: Any) -> Any:
    variables: list[Any] = []
    for item in rest:
        is_order = isinstance(item, sp.Integer) and variables and 0 < item <= 100
        variables += variables[-1:] * (item - 1) if is_order else [item]
    if not variables:
        raise ValueError("name the variable after the formula, as in diff(x.T*A*x, x)")
    for variable in variables:
        plain = variable.arg if isinstance(variable, sp.Transpose) else variable
        if not isinstance(plain, sp.Symbol | sp.MatrixSymbol | sp.Indexed):
            raise ValueError(f"cannot differentiate by {variable}. Give a name or an entry")
        if body.is_Matrix and plain.is_Matrix and not (is_vector(body) and is_vector(plain)):
            raise ValueError(
                f"the derivative of {_shape(body)} by {_shape(plain)} is not a matrix. "
                "Differentiate a scalar, or by an entry such as A[i, j]"
            )
        body = MatrixDerivative(body, variable)
    return scalar(body)


def _dot(left: Any, right: Any) -> sp.Expr:
    if not (is_vector(left) and is_vector(right)):
        raise ValueError("dot takes two vectors. For matrices, write A*B or trace(A.T*B)")
    row = left if left.rows == 1 else sp.Transpose(left)
    return multiply(row, right if right.cols == 1 else sp.Transpose(right))


def _sum(vector: Any) -> sp.Expr:
    if not is_vector(vector):
        raise ValueError("sum takes a vector, or entries and their ranges")
    return _dot(sp.OneMatrix(*vector.shape), vector)


def _norm(matrix: Any) -> sp.Expr:
    gram = _dot(matrix, matrix) if is_vector(matrix) else multiply(sp.Transpose(matrix), matrix)
    return sp.Pow(sp.Trace(gram) if gram.is_Matrix else gram, sp.S.Half, evaluate=False)


#: What each function builds when an argument is abstract.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matrix": lambda m: m,
    "det": lambda m: sp.Determinant(square(m)),
    "inv": lambda m: sp.Inverse(square(m)),
    "trace": lambda m: sp.Trace(square(m)),
    "tr": lambda m: sp.Trace(square(m)),
    "transpose": sp.Transpose,
    "dot": _dot,
    "norm": _norm,
    "sum": _sum,
    "pow": power,
    "sqrt": lambda m: power(m, sp.S.Half),
    "diff": _derivative,
    "derivative": _derivative,
    "hessian": lambda body, x: _derivative(body, x, x),
    "eq": lambda a, b: compare(a, b, "=="),
    "ne": lambda a, b: compare(a, b, "!="),
}

#: The properties of a matrix, abstract or not, as the relations that define them.
PROPERTIES: dict[str, Callable[..., Any]] = {
    "symmetric": lambda m: compare(sp.Transpose(square(m)), m, "=="),
    "idempotent": lambda m: compare(sp.MatMul(square(m), m), m, "=="),
    "orthogonal": lambda m: compare(
        sp.MatMul(sp.Transpose(square(m)), m), sp.Identity(m.cols), "=="
    ),
    "invertible": lambda m: compare(sp.Determinant(square(m)), sp.S.Zero, "!="),
    "positive_definite": lambda m: compare(LeastEigenvalue(square(m)), sp.S.Zero, ">"),
    "positive_semidefinite": lambda m: compare(LeastEigenvalue(square(m)), sp.S.Zero, ">="),
}
