"""Named vectors and symmetric matrices, such as g and G, from which the folded nodes are built.

A `Field` is a function of its own symbols, and a `Point` holds the values at which a node reads
it. So substitution touches only the point, and the entries of a derivative are worked out only
when they are asked for.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.pretty.pretty_symbology import pretty_use_unicode

from symgeom.algebra.derivatives import derivative


class Point(sp.Tuple):
    """The values of a field's symbols. Thousands of nodes share one, so it is replaced once."""

    _last: tuple[Any, Any, Any] = (None, None, None)

    def __new__(cls, *values: Any) -> "Point":
        return super().__new__(cls, *(sp.sympify(value, strict=True) for value in values))

    def _xreplace(self, rule: Any) -> Any:
        if not isinstance(rule, dict):
            return super()._xreplace(rule)
        last = self._last
        if last[0] is not rule or last[1] != rule:
            last = self._last = (rule, dict(rule), super()._xreplace(rule))
        return last[2]


class Field(sp.Atom):
    """A named vector or symmetric matrix, a partial derivative of it, or its inverse.

    Parameters
    ----------
    name : str
        What is printed in place of the entries.
    symbols : sympy.Tuple
        The symbols of which the entries are functions.
    rows : sympy.Tuple of sympy.Tuple
        The entries, of shape (m, 1) or (m, m).
    subscripts : tuple of int
        The positions in `symbols` by which the entries are differentiated.
    inverted : bool
        Whether the field stands for the inverse of that matrix.
    """

    name: str
    symbols: sp.Tuple
    rows: sp.Tuple
    subscripts: tuple[int, ...]
    inverted: bool

    def __new__(
        cls,
        name: str,
        symbols: sp.Tuple,
        rows: sp.Tuple,
        subscripts: tuple[int, ...] = (),
        inverted: bool = False,
    ) -> "Field":
        self = super().__new__(cls)
        self.name, self.symbols, self.rows = name, symbols, rows
        self.subscripts, self.inverted = subscripts, inverted
        return self

    @classmethod
    def of(cls, name: str, matrix: sp.MatrixBase, symbols: Sequence[sp.Symbol]) -> "Field":
        """Name a column or a symmetric matrix whose entries are functions of `symbols`."""
        return cls(name, sp.Tuple(*symbols), sp.Tuple(*(sp.Tuple(*r) for r in matrix.tolist())))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.name, self.symbols, self.rows, self.subscripts, self.inverted

    def _hashable_content(self) -> tuple[Any, ...]:
        return *self.order, self.symbols, self.rows

    @property
    def order(self) -> tuple[Any, ...]:
        """A sort key that puts G⁻¹ before G and g before gₐ."""
        return not self.inverted, self.name, self.subscripts

    @property
    def inverse(self) -> "Field":
        """The inverse matrix."""
        return Field(self.name, self.symbols, self.rows, self.subscripts, not self.inverted)

    @property
    def entries(self) -> sp.Tuple:
        """The rows after differentiation and before inversion."""
        return _differentiated(self.rows, self.symbols, self.subscripts)

    @property
    def uses(self) -> frozenset[int]:
        """The positions of the symbols that the entries hold."""
        return _positions(self.entries, self.symbols)

    def partial(self, k: int) -> "Field | None":
        """Return the derivative of the entries by symbol number `k`; None if they lack it."""
        if k not in self.uses:
            return None
        return Field(self.name, self.symbols, self.rows, tuple(sorted((*self.subscripts, k))))

    def at(self, point: Point) -> sp.Tuple:
        """Return `entries` with the point's values in place of the symbols."""
        return _substituted(self.entries, self.symbols, point)

    def _subscript(self, names: list[str]) -> str:
        if all(len(name) == 1 for name in names) or len(names) == 1:
            return "_" + "".join(names) if names else ""
        return "_{" + ",".join(names) + "}"

    def _sympystr(self, printer: Any) -> str:
        names = [self.symbols[k].name for k in self.subscripts]
        return self.name + self._subscript(names) + ("^-1" if self.inverted else "")

    def _unicode(self, printer: Any) -> str:
        names = [str(printer._print(self.symbols[k])) for k in self.subscripts]
        power = "⁻¹" if pretty_use_unicode() else "^-1"
        return self.name + self._subscript(names) + (power if self.inverted else "")

    def _latex(self, printer: Any) -> str:
        names = " ".join(printer._print(self.symbols[k]) for k in self.subscripts)
        stem = printer._print(sp.Symbol(self.name))
        return stem + (f"_{{{names}}}" if names else "") + ("^{-1}" if self.inverted else "")


class ReferenceField(sp.Atom):
    """V = −log q, for a `law` that has a `width`, `is_normal` and `log_density(symbols)`."""

    law: Any
    name: str
    symbols: sp.Tuple
    formula: sp.Expr

    def __new__(cls, law: Any, name: str = "V") -> "ReferenceField":
        self = super().__new__(cls)
        self.name = name
        self.law, self.symbols = law, sp.Tuple(*sp.symbols(f"y1:{law.width + 1}", real=True))
        self.formula = -law.log_density(self.symbols)
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.law, self.name

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.formula, self.name

    def derivatives(self, order: int) -> dict[tuple[int, ...], sp.Expr]:
        """Return the derivatives of this order that do not vanish, by their sorted indices."""
        if not order:
            return {(): self.formula}
        return {
            (*indices, k): _derivative(entry, self.symbols[k])
            for indices, entry in self.derivatives(order - 1).items()
            for k in range(max(indices, default=0), len(self.symbols))
            if self.symbols[k] in _held(entry)
        }

    def _sympystr(self, printer: Any) -> str:
        return self.name


def _entrywise(function: Any, rows: sp.Tuple) -> sp.Tuple:
    images = {entry: function(entry) for entry in {entry for row in rows for entry in row}}
    return sp.Tuple(*(sp.Tuple(*(images[entry] for entry in row)) for row in rows))


@lru_cache(maxsize=4096)
def _differentiated(rows: sp.Tuple, symbols: sp.Tuple, subscripts: tuple[int, ...]) -> sp.Tuple:
    if not subscripts:
        return rows
    symbol = symbols[subscripts[-1]]

    def slope(entry: sp.Expr) -> sp.Expr:
        terms = (term for term in sp.Add.make_args(entry) if symbol in _held(term))
        return sp.Add(*(_slope(term, symbol) for term in terms))

    return _entrywise(slope, _differentiated(rows, symbols, subscripts[:-1]))


def _slope(term: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Differentiate a product. Entries share their factors, so each is differentiated once."""
    moving, fixed = sp.sift(sp.Mul.make_args(term), lambda f: symbol in _held(f), binary=True)
    return sp.Mul(*fixed, _derivative(sp.Mul(*moving), symbol))


_derivative = lru_cache(maxsize=4096)(derivative)


@lru_cache(maxsize=50_000)
def _held(expr: sp.Basic) -> frozenset[sp.Basic]:
    if expr.args:
        return frozenset().union(*map(_held, expr.args))
    return frozenset([expr] if expr.is_Symbol else [])


@lru_cache(maxsize=4096)
def _positions(rows: sp.Tuple, symbols: sp.Tuple) -> frozenset[int]:
    held = _held(rows)
    return frozenset(k for k, symbol in enumerate(symbols) if symbol in held)


@lru_cache(maxsize=1024)
def _substituted(rows: sp.Tuple, symbols: sp.Tuple, point: Point) -> sp.Tuple:
    rule = {old: new for old, new in zip(symbols, point.args, strict=True) if old != new}
    return _entrywise(lambda entry: entry.xreplace(rule), rows) if rule else rows
