"""Folded scalars: log det G, traces and inner products of named fields, and the density p.

They print as on paper, differentiate by the rules of matrix calculus and evaluate by numeric
linear algebra. Only ``doit()`` writes a determinant or an inverse out.

Examples
--------
>>> import sympy as sp
>>> a = sp.Symbol("a")
>>> node = LogDet(Point(a), Field.of("G", sp.Matrix([[2, a], [a, 1]]), [a]))
>>> node.diff(a)
tr(G^-1 G_a)
>>> node.diff(a).doit()
-2*a/(2 - a**2)
>>> float(node.diff(a).subs(a, 1))
-2.0
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import permutations
from typing import Any

import mpmath
import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.pretty_symbology import pretty_use_unicode
from sympy.printing.pretty.stringpict import prettyForm

from symgeom.algebra.fields import Field, Point, ReferenceField
from symgeom.algebra.log_density import log_density, normal_log_density
from symgeom.errors import InputError

MAX_PRODUCTS = 5040
"""The most products that `doit` writes for one determinant: those of a full 7 × 7 matrix."""

Rows = Sequence[Sequence[Any]]
Change = Callable[[Field], Field | None]
"""How each field, or the matrix behind an inverse, moves. None stands for zero."""


class Folded(sp.Expr):
    """A scalar function of fields, read at a point. Its args are the point and the fields."""

    is_commutative = True
    precedence = PRECEDENCE["Mul"] + 1

    @property
    def point(self) -> Point:
        """The values of the fields' symbols."""
        return self.args[0]

    @property
    def fields(self) -> tuple[Field, ...]:
        """The factors, in order."""
        return tuple(arg for arg in self.args if isinstance(arg, Field))

    @property
    def matrices(self) -> dict[str, sp.ImmutableMatrix]:
        """The explicit matrix behind each printed name. For G⁻¹ it holds G."""
        plain = (field.inverse if field.inverted else field for field in self.fields)
        return {str(field): sp.ImmutableMatrix(field.at(self.point)) for field in plain}

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return set().union(*(value.free_symbols for _, value in self._values()))

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _values(self) -> Iterator[tuple[int, sp.Expr]]:
        uses = frozenset().union(*(field.uses for field in self.fields))
        return ((k, self.point.args[k]) for k in sorted(uses))

    def partial(self, k: int) -> sp.Expr:
        """Return the derivative by the fields' symbol number `k`."""
        return self.varied(lambda field: field.partial(k))

    def varied(self, change: Change) -> sp.Expr:
        """Return the derivative along a change of the fields."""
        terms = []
        for i, field in enumerate(self.args):
            if isinstance(field, Field) and (moved := change(field)) is not None:
                middle = (field, moved, field) if field.inverted else (moved,)
                term = self.func(*self.args[:i], *middle, *self.args[i + 1 :])
                terms.append(-term if field.inverted else term)
        return sp.Add(*terms)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        moving = ((k, value) for k, value in enumerate(self.point.args) if value.has(symbol))
        return sp.Add(*(self.partial(k) * value.diff(symbol) for k, value in moving))

    def _close(self, factors: list[Rows], total: Any) -> Any:
        """Reduce the factors to the scalar, adding with `total`."""
        raise NotImplementedError

    def doit(self, **hints: Any) -> sp.Expr:
        """Return plain sympy, with each inverse written as adjugate over determinant."""
        factors, divisors = [], []
        for field in self.fields:
            rows = field.at(self.point)
            factors.append(_adjugate(rows) if field.inverted else rows)
            divisors.append(_determinant(rows) if field.inverted else sp.S.One)
        return self._close(factors, lambda terms: sp.Add(*terms)) / sp.Mul(*divisors)

    def _numeric(self) -> Any:
        factors = [_numbers(field, self.point, mpmath.mp.prec) for field in self.fields]
        return self._close(factors, mpmath.fsum)

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not self.is_number:
            return None
        value = None
        for guard in (64, 192, 768, 3072):  # cancellation may take any number of bits
            with mpmath.workprec(prec + guard):
                try:
                    previous, value = value, self._numeric()
                except ZeroDivisionError:
                    continue
                except TypeError:  # an entry is undefined at this point
                    return sp.nan
                if previous is not None and mpmath.almosteq(
                    value, previous, 2 ** -mpmath.mpf(prec), 0
                ):
                    break
        return sp.zoo if value is None else sp.Expr._from_mpmath(mpmath.mpmathify(value), prec)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        return self.doit()._eval_nseries(x, n, logx, cdir)

    def _write(self, names: list[str], style: str) -> str:
        raise NotImplementedError

    def _moved(self, show: Any) -> str:
        """List the values that were substituted, so that unequal nodes do not print alike."""
        pairs = zip(self.fields[0].symbols, self.point.args, strict=True)
        moved = [(old, new) for old, new in pairs if getattr(new, "name", None) != old.name]
        return ", ".join(f"{show(old)}={show(new)}" for old, new in moved)

    def _sympystr(self, printer: Any) -> str:
        text = self._write([printer._print(field) for field in self.fields], "text")
        return f"[{text} at {moved}]" if (moved := self._moved(printer._print)) else text

    def _pretty(self, printer: Any) -> prettyForm:
        style = "unicode" if pretty_use_unicode() else "text"
        text = self._write([field._unicode(printer) for field in self.fields], style)
        text = f"[{text} at {moved}]" if (moved := self._moved(str)) else text
        return prettyForm(text, binding=prettyForm.MUL)

    def _latex(self, printer: Any) -> str:
        text = self._write([printer._print(field) for field in self.fields], "latex")
        return (
            rf"\left[{text}\right]_{{{moved}}}" if (moved := self._moved(printer._print)) else text
        )

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    _numpycode = _mpmathcode = _lambdacode = _ccode = _pythoncode


class Dot(Folded):
    """``Dot(point, u, A, B, v)`` is uᵀA B v, for any number of symmetric matrices."""

    def __new__(cls, point: Point, *fields: Field) -> "Dot":
        return super().__new__(cls, point, *min(fields, fields[::-1], key=_order))

    def _close(self, factors: list[Rows], total: Any) -> Any:
        row: Rows = [[entry for (entry,) in factors[0]]]
        return reduce(lambda left, right: _product(left, right, total), factors[1:], row)[0][0]

    def _write(self, names: list[str], style: str) -> str:
        dot = {"text": ".", "unicode": "⋅", "latex": r"^{\top} "}[style]
        first, *rest = names
        if len(rest) > 1 and style != "latex":
            return f"{first}{dot}({' '.join(rest)})"
        return first + dot + " ".join(rest)


class Trace(Folded):
    """``Trace(point, A, B)`` is tr(A B), for any number of symmetric matrices."""

    def __new__(cls, point: Point, *fields: Field) -> "Trace":
        turns = (w[i:] + w[:i] for w in (fields, fields[::-1]) for i in range(len(w)))
        return super().__new__(cls, point, *min(turns, key=_order))

    def _close(self, factors: list[Rows], total: Any) -> Any:
        product = reduce(lambda left, right: _product(left, right, total), factors)
        return total(row[i] for i, row in enumerate(product))

    def _write(self, names: list[str], style: str) -> str:
        word = " ".join(names)
        return rf"\operatorname{{tr}}\left({word}\right)" if style == "latex" else f"tr({word})"


class LogDet(Folded):
    """``LogDet(point, G)`` is log det G."""

    def varied(self, change: Change) -> sp.Expr:
        moved = change(self.fields[0])
        return sp.S.Zero if moved is None else Trace(self.point, self.fields[0].inverse, moved)

    def doit(self, **hints: Any) -> sp.Expr:
        return sp.log(_determinant(self.fields[0].at(self.point)))

    def _numeric(self) -> Any:
        rows = _numbers(self.fields[0], self.point, mpmath.mp.prec)
        return mpmath.log(mpmath.det(mpmath.matrix(rows)))

    def _write(self, names: list[str], style: str) -> str:
        return (r"\log\det " if style == "latex" else "log det ") + names[0]


class Form(Folded):
    """``Form(point, V, g, u, v)`` is V″(g)[u, v], and so on for any number of directions."""

    def __new__(cls, point: Point, V: ReferenceField, g: Field, *directions: Field) -> "Form":
        return super().__new__(cls, point, V, g, *sorted(directions, key=lambda u: u.order))

    def varied(self, change: Change) -> sp.Expr:
        head, (g, *directions) = self.args[:3], self.fields
        terms = [] if (moved := change(g)) is None else [Form(*self.args, moved)]
        for i, u in enumerate(directions):
            if (moved := change(u)) is not None:
                terms.append(Form(*head, *directions[:i], moved, *directions[i + 1 :]))
        return sp.Add(*terms)

    def _contracted(self) -> sp.Expr:
        V, (g, *directions) = self.args[1], ([e for (e,) in f.at(self.point)] for f in self.fields)
        at, terms = dict(zip(V.symbols, g, strict=True)), []
        for indices, entry in V.derivatives(len(directions)).items():
            orders = (zip(directions, order, strict=True) for order in set(permutations(indices)))
            products = (sp.Mul(*(u[i] for u, i in pairs)) for pairs in orders)
            terms.append(entry.xreplace(at) * sp.Add(*products))
        return sp.Add(*terms)

    def doit(self, **hints: Any) -> sp.Expr:
        return self._contracted().replace(lambda e: isinstance(e, Folded), lambda e: e.doit())

    def _numeric(self) -> Any:
        return _number(self._contracted(), mpmath.mp.prec)

    def _write(self, names: list[str], style: str) -> str:
        g, *directions = names
        primes = "'" * len(directions)
        return f"{self.args[1].name}{primes}({g})" + (
            f"[{', '.join(directions)}]" if directions else ""
        )


class Density(Folded):
    """``Density(point, V, psi, g, G)`` is p = q(g) det G, for V = −log q and the 1 × 1 psi."""

    def logarithm(self) -> sp.Expr:
        """Return log p, folded. Under the standard normal, V is written out."""
        point, V, _, g, G = self.args
        if V.law.is_normal:
            return log_density(normal_log_density(Dot(point, g, g), len(g.rows)), LogDet(point, G))
        return log_density(-Form(point, V, g), LogDet(point, G))

    def score(self, k: int) -> sp.Expr:
        """Return the derivative of log p by symbol number `k`."""
        return varied(self.logarithm(), lambda field: field.partial(k))

    def varied(self, change: Change) -> sp.Expr:
        return self * varied(self.logarithm(), change)

    def doit(self, **hints: Any) -> sp.Expr:
        return sp.exp(self.logarithm().doit())

    def _numeric(self) -> Any:
        return mpmath.exp(self.logarithm()._to_mpmath(mpmath.mp.prec))

    def _write(self, names: list[str], style: str) -> str:
        return "p"


def varied(expr: sp.Expr, change: Change) -> sp.Expr:
    """Return the derivative of a sum of constants and multiples of nodes along a change."""
    terms = (term.as_coeff_Mul() for term in sp.Add.make_args(expr))
    return sp.Add(*(c * node.varied(change) for c, node in terms if isinstance(node, Folded)))


def _order(fields: Sequence[Field]) -> list[tuple[Any, ...]]:
    return [field.order for field in fields]


def _product(left: Rows, right: Rows, total: Any) -> Rows:
    columns = list(zip(*right, strict=True))
    return [
        [total(a * b for a, b in zip(row, column, strict=True) if a and b) for column in columns]
        for row in left
    ]


def _number(entry: sp.Expr, prec: int) -> Any:
    value = entry.evalf(mpmath.libmp.prec_to_dps(prec))
    if not value.is_finite:
        raise TypeError(value)
    return value._to_mpmath(prec, allow_ints=False)


@lru_cache(maxsize=1024)
def _numbers(field: Field, point: Point, prec: int) -> Rows:
    rows = [[_number(entry, prec) for entry in row] for row in field.at(point)]
    return mpmath.inverse(mpmath.matrix(rows)).tolist() if field.inverted else rows


def _determinant(rows: sp.Tuple) -> sp.Expr:
    everything = tuple(range(len(rows)))
    if all(entry.is_Number for row in rows for entry in row):
        return sp.Matrix(rows).to_DM().det() * sp.S.One
    return _minor(rows, everything, everything)[0]


@lru_cache(maxsize=64)
def _adjugate(rows: sp.Tuple) -> Rows:
    if all(entry.is_Number for row in rows for entry in row):
        return sp.Matrix(rows).to_DM().adjugate().to_Matrix().tolist()
    size = range(len(rows))
    without = [tuple(k for k in size if k != i) for i in size]
    return [
        [(-1) ** (i + j) * _minor(rows, without[min(i, j)], without[max(i, j)])[0] for j in size]
        for i in size
    ]


@lru_cache(maxsize=4096)
def _minor(rows: sp.Tuple, down: tuple[int, ...], across: tuple[int, ...]) -> tuple[sp.Expr, int]:
    """Expand a minor along its first row; return it with the number of its products."""
    if not down:
        return sp.S.One, 1
    terms, count = [], 0
    for place, j in enumerate(across):
        if entry := rows[down[0]][j]:
            minor, products = _minor(rows, down[1:], across[:place] + across[place + 1 :])
            terms.append(sp.Mul((-1) ** place, entry, minor))
            count += products
    if count > MAX_PRODUCTS:
        raise InputError(
            f"the determinant of this {len(rows)} × {len(rows)} matrix has more than "
            f"{MAX_PRODUCTS} products, too many to write out. Keep the formula folded: substitute "
            "numbers and call evalf(), or use the methods of a distribution, such as logpdf."
        )
    return sp.Add(*terms), count
