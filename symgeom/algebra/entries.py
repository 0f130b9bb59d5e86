"""Matrices and conditions in index notation, whose sizes may be symbols."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.symbol import Str
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.stringpict import prettyForm

from symgeom.algebra import display, vocabulary
from symgeom.algebra.indices import Ranges, index_names, new_index, substituted, written_out


class Block(NamedTuple):
    """A symbol, or the general entry of an array: some rows or columns of a matrix."""

    entry: sp.Symbol | sp.Indexed
    shape: tuple[sp.Expr, ...] = ()

    @classmethod
    def of(cls, declared: sp.Symbol | sp.IndexedBase) -> "Block":
        """Return the block of a symbol or an array, with new indices."""
        shape = tuple(getattr(declared, "shape", ()))
        return cls(declared[tuple(new_index() for _ in shape)] if shape else declared, shape)

    @property
    def declared(self) -> sp.Symbol | sp.IndexedBase:
        return getattr(self.entry, "base", self.entry)

    @property
    def ranges(self) -> Ranges:
        pairs = zip(getattr(self.entry, "indices", ()), self.shape, strict=True)
        return {index: (sp.S.One, size) for index, size in pairs}

    def values_at(self, position: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
        """Return the indices at a position by rows, which is counted from 0."""
        first, values = next(iter(self.ranges), None), {}
        for index, (_, size) in reversed(list(self.ranges.items())):
            values[index] = 1 + (position if index == first else position % size)
            position //= size
        return values


class Entries(sp.MatrixExpr):
    """A matrix with one formula for each pair of a block of rows and a block of columns.

    It prints these formulas, whose indices count from 1. As with any sympy matrix, ``M[0, 0]`` is
    the first entry. Once the sizes are numbers, ``doit()`` writes the matrix out.

    Attributes
    ----------
    formulas : tuple of Expr
        By rows of blocks.
    """

    def __new__(cls, name: Any, rows: Any, columns: Any, formulas: Any) -> "Entries":
        parts = (sp.Tuple(*part) for part in (rows, columns, formulas))
        return sp.Basic.__new__(cls, Str(str(name)), *parts)

    @classmethod
    def of(
        cls,
        name: str,
        rows: Sequence[Block],
        columns: Sequence[Block],
        formula: Callable[..., sp.Expr],
    ) -> "Entries":
        """Return the matrix of ``formula(row, column)``, or with no columns of ``formula(row)``."""
        formulas = [formula(*cell) for cell in (product(rows, columns) if columns else zip(rows))]
        down, across = ([sp.Tuple(b.entry, *b.shape) for b in axis] for axis in (rows, columns))
        return cls(name, down, across, formulas)

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return self.args[3].args

    @property
    def blocks(self) -> tuple[list[Block], list[Block]]:
        """The blocks of the rows, and of the columns. A vector has one column, with no index."""
        rows, columns = ([Block(b[0], b.args[1:]) for b in axis] for axis in self.args[1:3])
        return rows, columns or [Block(sp.S.One)]

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        rows, columns = (sp.Add(*(sp.Mul(*b.shape) for b in axis)) for axis in self.blocks)
        return rows, columns

    @property
    def free_symbols(self) -> set[sp.Basic]:
        bound = [index for axis in self.blocks for block in axis for index in block.ranges]
        free = sp.Tuple(*self.formulas, *self.shape).free_symbols
        return {symbol for symbol in free if not symbol.has(*bound)}

    def cells(self) -> Iterator[tuple[Block, Block, sp.Expr]]:
        """Yield each formula after the blocks of its rows and its columns."""
        for (row, column), formula in zip(product(*self.blocks), self.formulas, strict=True):
            yield row, column, formula

    def mapped(self, change: Callable[[sp.Expr, Ranges], sp.Expr]) -> "Entries":
        """Return the matrix with a change to each formula, which is given with its ranges."""
        formulas = [change(f, {**row.ranges, **column.ranges}) for row, column, f in self.cells()]
        return Entries(self.args[0], self.args[1], self.args[2], formulas)

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        (rows, columns), places = self.blocks, []
        for blocks, position in (rows, i), (columns, j):
            for k, block in enumerate(blocks):
                beyond = position - sp.Mul(*block.shape)
                if beyond.is_negative or k == len(blocks) - 1:
                    break
                if beyond.is_negative is None:
                    return MatrixElement(self, i, j)
                position = beyond
            places.append((k, block.values_at(position)))
        (r, down), (c, across) = places
        return written_out(substituted(self.formulas[r * len(columns) + c], down | across))

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        return self.as_explicit() if all(size.is_Integer for size in self.shape) else self

    def labelled(self, show: Callable[[Any], str]) -> Iterator[tuple[list[str], sp.Expr]]:
        """Yield each formula after its indices, or its entries if there are several blocks."""

        def label(block: Block, axis: list[Block]) -> list[str]:
            return list(map(show, block.ranges)) if len(axis) == 1 else [show(block.entry)]

        rows, columns = self.blocks
        return ((label(r, rows) + label(c, columns), formula) for r, c, formula in self.cells())

    def labelled_latex(self) -> list[tuple[str, sp.Expr]]:
        """Return each formula after the LaTeX of the entry that it gives."""
        name = display.name(self.args[0].name)
        return [(f"{{{name}}}_{{{','.join(at)}}}", f) for at, f in self.labelled(display.latex)]

    def _sympystr(self, printer: Any) -> str:
        lines = []
        for at, formula in self.labelled(printer._print):
            entry = f"[{', '.join(at)}]" if at else ""
            lines.append(f"{self.args[0].name}{entry} = {printer._print(formula)}")
        return "\n".join(lines)

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(str(self))

    def _latex(self, printer: Any) -> str:
        lines = (f"{left} = {printer._print(formula)}" for left, formula in self.labelled_latex())
        return display.stacked(lines)[1:-1]


class OfEntries(sp.Expr):
    """A scalar function of `Entries`, which prints their names. ``doit()`` needs their sizes."""

    is_commutative = True
    is_number = False
    precedence = PRECEDENCE["Mul"] + 1

    def doit(self, **hints: Any) -> sp.Expr:
        matrices = [matrix.doit() for matrix in self.args]
        return self if isinstance(matrices[0], Entries) else self._value(*matrices)

    def _value(self, *matrices: sp.ImmutableMatrix) -> sp.Expr:
        raise NotImplementedError

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(str(self), binding=prettyForm.MUL)

    @property
    def _names(self) -> list[str]:
        return [matrix.args[0].name for matrix in self.args]


class LogDeterminant(OfEntries):
    """``LogDeterminant(G)`` is log det G."""

    def _value(self, *matrices: sp.ImmutableMatrix) -> sp.Expr:
        return sp.log(vocabulary.determinant(*matrices))

    def _sympystr(self, printer: Any) -> str:
        return "log det {}".format(*self._names)

    def _latex(self, printer: Any) -> str:
        return r"\log\det {}".format(*map(display.name, self._names))


class RelativeTrace(OfEntries):
    """``RelativeTrace(G, H)`` is tr(G⁻¹H)."""

    def _value(self, *matrices: sp.ImmutableMatrix) -> sp.Expr:
        G, H = matrices
        return sp.Add(*(a * b for a, b in zip(vocabulary.inverse(G), H.T, strict=True)))

    def _sympystr(self, printer: Any) -> str:
        return "tr({}^-1 {})".format(*self._names)

    def _latex(self, printer: Any) -> str:
        G, H = map(display.name, self._names)
        return rf"\operatorname{{tr}}\left({G}^{{-1}} {H}\right)"


class ForAll(Boolean):
    """``ForAll(condition, (i, 1, n), ...)`` holds if the condition does for each value of i."""

    def __new__(cls, condition: Boolean, *limits: Any) -> Boolean:
        if condition is sp.true or not limits:
            return condition
        return super().__new__(cls, condition, *(sp.Tuple(*limit) for limit in limits))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        bound = [limit[0] for limit in self.args[1:]]
        return {symbol for symbol in sp.Tuple(*self.args).free_symbols if not symbol.has(*bound)}

    def doit(self, **hints: Any) -> Boolean:
        condition, (index, first, last), *inner = self.args
        if not (first.is_Integer and last.is_Integer):
            return self
        cases = (ForAll(condition, *inner).subs(index, k) for k in range(first, last + 1))
        return sp.And(*(case.doit() for case in cases))

    def _sympystr(self, printer: Any) -> str:
        spans = ("{} = {}..{}".format(*map(printer._print, limit)) for limit in self.args[1:])
        return f"({printer._print(self.args[0])} for {', '.join(spans)})"

    def _latex(self, printer: Any) -> str:
        spans = (
            r"{1} \le {0} \le {2}".format(*map(printer._print, limit)) for limit in self.args[1:]
        )
        return rf"{printer._print(self.args[0])} \; ({', '.join(spans)})"


class Definite(Boolean):
    """The statement that a matrix of `Entries` is positive definite."""

    def _sympystr(self, printer: Any) -> str:
        lines = "; ".join(printer._print(self.args[0]).splitlines())
        return f"PositiveDefinite({lines})"

    def _latex(self, printer: Any) -> str:
        return rf"{self.args[0].args[0].name} \succ 0, \; {printer._print(self.args[0])}"


def with_plain_indices(expr: sp.Basic) -> Any:
    """Give each index that `new_index` made a short name, which `expr` does not yet use."""
    taken = {symbol.name for symbol in expr.atoms(sp.Symbol) if not symbol.is_Dummy}
    made = (node for node in sp.preorder_traversal(expr) if node.is_Dummy and node.is_integer)
    return expr.xreplace(dict(zip(dict.fromkeys(made), index_names(taken), strict=False)))
