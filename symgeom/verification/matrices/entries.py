"""Write out matrices, their derivatives and folded nodes entry by entry."""

from collections.abc import Mapping
from functools import reduce
from itertools import product
from typing import Any

import mpmath
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.matrices import LeastEigenvalue, MatrixDerivative, is_order
from symgeom.algebra.matrix_functions import FUNCTIONS, Arrangement, OfMatrix
from symgeom.algebra.vocabulary import NO_INVERSE, determinant, inverse
from symgeom.errors import InputError
from symgeom.precise.eigenvalues import LargestEigenvalue
from symgeom.verification.claims.typed import Binding, Slope, held, peeled, rebuild, replace

ARRAYS = (sp.MatrixBase, sp.NDimArray)
_MAX_TERMS = 200


def explicit(tree: Any, values: Mapping[Any, Any] = {}) -> Any:
    """Carry out matrix algebra and folded nodes. Scalar operations stay as they were typed.

    `values` holds matrices and numbers for some symbols of a bound tree, its sizes among them. A
    missing inverse or entry raises InputError.
    """
    return _Writer(values).visit(tree)


class _Writer:
    def __init__(self, values: Mapping[Any, Any]) -> None:
        self.values, self.done = values, dict(values)

    def visit(self, part: Any) -> Any:
        if part not in self.done:
            self.done[part] = self.write(part)
        return self.done[part]

    def write(self, part: Any) -> Any:
        if isinstance(part, ARRAYS):
            return part.applyfunc(self.visit).as_immutable()
        if isinstance(part, MatrixDerivative):
            return self.derivative(*part.args)
        if is_order(part):
            is_symmetric, sums = _eigenvalue_sums(self.visit(part.lhs.args[0]))
            return sp.And(is_symmetric, *(part.func(c, 0) for c in sums))
        if isinstance(part, LeastEigenvalue):
            return _definiteness(self.visit(part.args[0]))
        if isinstance(part, OfMatrix):
            matrix = self.visit(part.args[1]).applyfunc(lambda entry: entry.doit())
            return _number(part.name, matrix)
        is_own = isinstance(part, AppliedUndef | Binding | Slope | Arrangement)
        if not is_own and type(part).__module__.split(".")[0] != "sympy":
            opened = part.doit()
            if opened != part:
                return self.visit(opened.as_immutable() if isinstance(opened, ARRAYS) else opened)
        if isinstance(part, sp.Sum | sp.Product) and part.has(MatrixElement, sp.MatPow):
            return self.term_by_term(part)
        args = [self.visit(arg) for arg in part.args]
        if isinstance(part, sp.MatrixExpr | sp.Trace | sp.Determinant | MatrixElement):
            return _carried_out(part, args)
        if isinstance(part, sp.Derivative) and any(isinstance(v, ARRAYS) for v, _ in args[1:]):
            return sp.diff(*args).as_immutable()
        if isinstance(part, sp.Derivative | sp.Subs | Binding) and isinstance(args[0], ARRAYS):
            head = sp.Derivative if isinstance(part, sp.Derivative) else Binding
            return args[0].applyfunc(lambda entry: held(head, entry, *args[1:]))
        if isinstance(part, sp.Eq | sp.Ne) and all(isinstance(arg, sp.MatrixBase) for arg in args):
            join = sp.And if isinstance(part, sp.Eq) else sp.Or
            return join(*(part.func(entry, 0) for entry in args[0] - args[1]))
        return part if tuple(args) == part.args else held(part.func, *args)

    def term_by_term(self, part: Any) -> sp.Expr:
        body, (index, *ends) = peeled(part)
        first, last = (self.visit(end).doit() for end in ends)
        if not (first.is_Integer and last.is_Integer and -1 <= last - first < _MAX_TERMS):
            raise InputError(f"a sum over entries cannot run from {first} to {last}.")
        indices = map(sp.Integer, range(first, last + 1))
        terms = (explicit(body, {**self.values, index: k}) for k in indices)
        return held(sp.Add if isinstance(part, sp.Sum) else sp.Mul, *terms)

    def derivative(self, body: Any, x: Any) -> sp.ImmutableMatrix:
        """Move one entry at a time, and leave the scalar derivatives to whoever evaluates them."""
        value, step = self.visit(body), sp.Dummy("t", real=True)
        if isinstance(x, sp.Transpose):
            plain = self.derivative(body, x.arg)
            return plain if body.is_Matrix else plain.T

        def slopes(symbol: Any, direction: Any) -> Any:
            moved = explicit(body, {**self.values, symbol: self.visit(symbol) + step * direction})
            entries = moved if body.is_Matrix else [moved]
            return [Slope(e, step, sp.S.One, sp.S.Zero) if e.has(step) else 0 for e in entries]

        if not (x.is_Matrix or isinstance(x, MatrixElement)):
            return sp.ImmutableMatrix(*value.shape, slopes(x, 1))
        symbol = x if x.is_Matrix else x.parent
        shape = self.visit(symbol).shape

        def unit(*place: Any) -> sp.ImmutableMatrix:
            return sp.ImmutableMatrix(*shape, lambda *other: int(other == place))

        if not x.is_Matrix:
            self.visit(x)
            place = (self.visit(i).doit() for i in x.args[1:])
            return sp.ImmutableMatrix(*value.shape, slopes(symbol, unit(*place)))
        places = product(*map(range, shape))
        jacobian = sp.ImmutableMatrix([slopes(symbol, unit(*place)) for place in places]).T
        return jacobian if body.is_Matrix else jacobian.reshape(*shape)


def _carried_out(part: Any, args: list[Any]) -> Any:
    if isinstance(part, sp.MatrixSymbol):
        name, shape = part.name, held(part.func, *args).shape
        return sp.ImmutableMatrix(*shape, lambda i, j: sp.Symbol(f"{name}[{i}, {j}]", real=True))
    if isinstance(part, MatrixElement):
        matrix, i, j = args[0], args[1].doit(), args[2].doit()
        if i not in range(matrix.rows) or j not in range(matrix.cols):
            raise InputError(f"{part.parent} has no entry [{i + 1}, {j + 1}]. Check the indices.")
        return matrix[i, j]
    if isinstance(part, ElementwiseApplyFunction):
        (t,), formula = args[0].args
        return args[1].applyfunc(lambda entry: replace(formula, {t: entry}))
    if isinstance(part, Arrangement):
        return part.func(*args)
    if isinstance(part, sp.DiagMatrix | sp.DiagonalOf):
        return sp.ImmutableMatrix(FUNCTIONS["diag"](*args))
    if isinstance(part, sp.Determinant):
        exact = _over_a_field(args[0])
        return determinant(args[0]) if exact is None else exact.domain.to_sympy(exact.det())
    if isinstance(part, sp.MatPow) and args[1].is_Rational:
        return _power(*args)
    if isinstance(part, sp.MatAdd | sp.MatMul):
        return reduce(lambda a, b: a + b if part.is_Add else a * b, args)
    result = held(part.func, *args).doit(deep=False)
    return result.as_explicit() if isinstance(result, sp.MatrixExpr) else result


def _over_a_field(matrix: Any) -> Any:
    """Return a matrix of rational functions of a symbol or two in the form that is quick."""
    symbols = matrix.free_symbols
    if len(symbols) > 2 or matrix.has(sp.Function, sp.Float, sp.NumberSymbol, sp.I, Slope):
        return None
    exact = matrix.applyfunc(lambda entry: entry.doit()).to_DM().to_field()
    is_rational = exact.domain.is_QQ or set(getattr(exact.domain, "symbols", [0])) <= symbols
    return exact if is_rational else None


def _power(matrix: Any, exponent: sp.Rational) -> Any:
    if exponent < 0:
        exact = _over_a_field(matrix)
        if exact is not None and not exact.det():
            raise InputError(NO_INVERSE)
        matrix = inverse(matrix) if exact is None else exact.inv().to_Matrix()
    if exponent.q == 2 and (root := _rational_root(matrix)) is not None:
        return root ** abs(exponent.p)
    if exponent.q > 1 and matrix.rows > 2:  # its eigenvalues are roots of a cubic, or worse
        raise InputError("this root of a matrix cannot be written out. Give sizes as names.")
    return sp.ImmutableMatrix(matrix ** abs(exponent))


def _rational_root(matrix: Any) -> Any:
    """Return the semidefinite square root of a matrix, if its entries are short fractions."""
    if matrix.free_symbols or matrix != matrix.T:
        return None
    values, vectors = mpmath.eigsy(mpmath.matrix(matrix.tolist()))
    near = vectors * mpmath.diag([mpmath.sqrt(abs(value)) for value in values]) * vectors.T
    root = sp.ImmutableMatrix(near.tolist()).applyfunc(
        lambda e: sp.Rational(e).limit_denominator(10**4)
    )
    return root if root * root == matrix and _definiteness(root) >= 0 else None


def _number(name: str, matrix: Any) -> sp.Expr:
    """Return the value of `OfMatrix`, as a formula in the entries."""
    if name == "rank" and all(entry.is_Rational for entry in matrix):
        return sp.Integer(matrix.to_DM().rank())
    if name.startswith("lambda"):
        return _eigenvalue(matrix, 1 if name == "lambda_max" else -1)
    if name in ("norm 1", "norm oo"):
        lines = matrix.T if name == "norm 1" else matrix
        return held(sp.Max, *(sp.Add(*map(sp.Abs, line)) for line in lines.tolist()))
    adjoint = matrix.H if matrix.has(sp.I) else matrix.T
    gram = adjoint * matrix if matrix.cols <= matrix.rows else matrix * adjoint
    if name == "rank":  # of the sums for a semidefinite matrix, that many are not 0
        return sp.Add(*map(sp.sign, _eigenvalue_sums(gram)[1]))
    return held(sp.Pow, _eigenvalue(gram, -1 if name == "sigma_min" else 1), sp.S.Half)


def _eigenvalue(matrix: Any, side: int) -> sp.Expr:
    """Return the largest eigenvalue if `side` is 1, and the least if it is -1."""
    if matrix.rows > 2 or matrix != matrix.T:
        return side * LargestEigenvalue(*(side * matrix))
    if matrix.rows == 1:
        return matrix[0, 0]
    a, b, _, d = matrix
    return (a + d + side * held(sp.Pow, (a - d) ** 2 + 4 * b**2, sp.S.Half)) / 2


def _definiteness(matrix: Any) -> sp.Expr:
    """Return a number with the sign of `LeastEigenvalue`."""
    is_symmetric, sums = _eigenvalue_sums(matrix)
    least = min(sums) if all(c.is_Rational for c in sums) else held(sp.Min, *sums)
    return sp.Piecewise((least, is_symmetric), (-1, True))


def _eigenvalue_sums(matrix: Any) -> tuple[Any, list[sp.Expr]]:
    """Return the condition of symmetry, and the elementary symmetric sums of the eigenvalues.

    Real eigenvalues are all positive, or none is negative, just if the same holds of these sums.
    """
    matrix = matrix.applyfunc(lambda entry: entry.doit())
    coefficients = sp.Matrix(matrix).charpoly(simplify=lambda c: c).all_coeffs()[1:]
    is_symmetric = sp.And(*(sp.Eq(sp.cancel(entry), 0) for entry in set(matrix - matrix.T)))
    return is_symmetric, [c * (-1) ** (k + 1) for k, c in enumerate(coefficients)]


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
