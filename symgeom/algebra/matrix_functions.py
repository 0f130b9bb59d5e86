"""Matrices of blocks, products and diagonals, and the numbers of a matrix's spectrum.

As in `matrices`, a builder simplifies nothing, and refuses its arguments with ValueError.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra import matrices
from symgeom.algebra.matrices import is_abstract, is_vector


class Arrangement(sp.MatrixExpr):
    """A matrix made from the entries of others. It is written out as soon as they all are."""

    def __new__(cls, *args: Any) -> Any:
        node = super().__new__(cls, *args)
        is_open = any(map(is_abstract, node.atoms(sp.MatrixExpr) - {node}))
        return node if is_open else sp.ImmutableMatrix(node.written_out())

    def written_out(self) -> Any:
        raise NotImplementedError

    def _entry(self, i: Any, j: Any, **_: Any) -> sp.Expr:
        return MatrixElement(self, i, j)


class Blocks(Arrangement):
    """A partitioned matrix. Each argument is a row of blocks, in which a number is 1 × 1."""

    @property
    def partitions(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The heights of the rows of blocks, and the widths of their columns."""
        heights = tuple(_shape(row[0])[0] for row in self.args)
        return heights, tuple(_shape(block)[1] for block in self.args[0])

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(sp.Add(*sizes) for sizes in self.partitions)

    def written_out(self) -> Any:
        rows = ([b if b.is_Matrix else sp.Matrix([b]) for b in row] for row in self.args)
        return sp.Matrix.vstack(*(sp.Matrix.hstack(*row) for row in rows))

    def _sympystr(self, printer: Any) -> str:
        return printer.doprint([list(row) for row in self.args])


class Kronecker(Arrangement):
    """A ⊗ B. Unlike sympy's, it multiplies out its sizes, so that they match those of blocks."""

    @property
    def shape(self) -> tuple[Any, ...]:
        left, right = self.args
        return sp.expand(left.rows * right.rows), sp.expand(left.cols * right.cols)

    def written_out(self) -> Any:
        return sp.kronecker_product(*self.args)

    def _sympystr(self, printer: Any) -> str:
        return f"kron({', '.join(map(printer.doprint, self.args))})"


class Vec(Arrangement):
    """The columns of a matrix, one below the other."""

    @property
    def shape(self) -> tuple[Any, Any]:
        return sp.expand(sp.Mul(*self.args[0].shape)), sp.S.One

    def written_out(self) -> Any:
        return self.args[0].vec()

    def _sympystr(self, printer: Any) -> str:
        return f"vec({printer.doprint(self.args[0])})"


class OfMatrix(sp.Expr):
    """``OfMatrix(name, A)`` is a rank, an extreme eigenvalue or singular value, or a "norm 1"."""

    is_commutative = is_real = True
    is_number = False

    @property
    def name(self) -> str:
        return str(self.args[0])

    @classmethod
    def among(cls, tree: Any, *names: str) -> list["OfMatrix"]:
        """Return the parts of a formula that have one of these names."""
        return [node for node in tree.atoms(cls) if node.name in names]

    def _sympystr(self, printer: Any) -> str:
        function, _, order = self.name.partition(" ")
        return f"{function}({printer.doprint(self.args[1])}{', ' * bool(order)}{order})"


def blocks(rows: Sequence[Sequence[Any]]) -> Any:
    """Return the matrix of these rows of blocks. A 0 takes its size from its row and its column."""
    if len(set(map(len, rows))) > 1:
        raise ValueError("give rows of one length, as in [[a, b], [c, d]]")
    if not any(block.is_Matrix for row in rows for block in row):
        return sp.ImmutableMatrix(rows)
    heights = [_common_size(row, 0) for row in rows]
    widths = [_common_size(column, 1) for column in zip(*rows, strict=True)]
    grid = [list(row) for row in rows]
    for (i, height), (j, width) in product(enumerate(heights), enumerate(widths)):
        if grid[i][j] == 0:
            is_fixed = (height * width).is_number
            grid[i][j] = (sp.ImmutableMatrix.zeros if is_fixed else sp.ZeroMatrix)(height, width)
    return Blocks(*(sp.Tuple(*row) for row in grid))


def _shape(block: Any) -> tuple[Any, Any]:
    return tuple(map(sp.S, block.shape if block.is_Matrix else (1, 1)))


def _common_size(line: Sequence[Any], axis: int) -> Any:
    sizes = list(dict.fromkeys(_shape(block)[axis] for block in line if block != 0))
    if not sizes:
        raise ValueError("the size of a block of zeros is unclear. Write it as 0*ones(n, m)")
    if sizes[1:]:
        raise ValueError(
            f"blocks {('side by side', 'above each other')[axis]} have {sizes[0]} and {sizes[1]} "
            f"{('rows', 'columns')[axis]}. Check the sizes and the transposes"
        )
    return sizes[0]


def _diag(first: Any, *others: Any) -> Any:
    if others or not first.is_Matrix:
        parts = list(enumerate((first, *others)))
        sized = [(i, block if block != 0 else sp.ImmutableMatrix([0])) for i, block in parts]
        return blocks([[block if i == j else sp.S.Zero for j, _ in parts] for i, block in sized])
    if is_vector(first):
        return sp.DiagMatrix(first) if is_abstract(first) else sp.diag(*first)
    return sp.DiagonalOf(matrices.square(first)) if is_abstract(first) else first.diagonal().T


def _hadamard(left: Any, right: Any) -> Any:
    if left.shape != right.shape:
        raise ValueError("hadamard takes two matrices of one shape. Check the sizes")
    if is_abstract(left) or is_abstract(right):
        return sp.HadamardProduct(left, right)
    return left.multiply_elementwise(right)


def norm(matrix: Any, order: sp.Expr) -> sp.Expr:
    """Return the norm of a vector of this order, or the one that it induces on matrices."""
    if not matrix.is_Matrix or order not in (1, 2, sp.oo):
        raise ValueError("give an array, and the order 1, 2 or oo. Or write sum(abs(x)^p)^(1/p)")
    if matrix.rows == 1:
        matrix = sp.Transpose(matrix) if is_abstract(matrix) else matrix.T
    return OfMatrix(Str(f"norm {order}"), matrix)


def _number(name: str, matrix: Any) -> sp.Expr:
    return OfMatrix(Str(name), matrices.square(matrix) if "lambda" in name else matrix)


_NUMBERS = ("rank", "lambda_min", "lambda_max", "sigma_min", "sigma_max")

#: What each function builds, from matrices that are abstract or written out.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "diag": _diag,
    "vec": lambda matrix: Vec(matrix),
    "kron": lambda left, right: Kronecker(left, right),
    "hadamard": _hadamard,
    **{name: partial(_number, name) for name in _NUMBERS},
}
