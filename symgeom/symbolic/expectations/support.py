"""Reading a density, its variables and its support as the user gives them."""

import itertools
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from symgeom.errors import InputError
from symgeom.symbolic.text import as_expression, parse

MOST_CELLS = 1000


class Span(NamedTuple):
    """The values of one variable: an interval, or lo, lo + 1, ..., hi."""

    x: sp.Symbol
    lo: sp.Expr
    hi: sp.Expr
    discrete: bool = False


#: One span for each variable, outermost first. A support is a disjoint union of cells.
Cell = tuple[Span, ...]


def substituted(cell: Cell, symbol: sp.Symbol, value: sp.Expr) -> Cell:
    """Return a cell with a value for a symbol in its limits."""
    return tuple(s._replace(lo=s.lo.subs(symbol, value), hi=s.hi.subs(symbol, value)) for s in cell)


def renamed(cell: Cell, symbols: dict[sp.Symbol, sp.Symbol]) -> Cell:
    """Return a cell with other symbols for its variables."""
    return tuple(
        Span(x.xreplace(symbols), lo.xreplace(symbols), hi.xreplace(symbols), discrete)
        for x, lo, hi, discrete in cell
    )


def as_list(items: Any) -> list[Any]:
    """Return one item, several, or names separated by commas, as a list."""
    if isinstance(items, str):
        return list(items.replace(",", " ").split())
    if isinstance(items, (set, frozenset)):
        raise InputError(
            "a Python set has no order. Give a list, or a sympy FiniteSet as a support."
        )
    is_one = isinstance(items, (sp.Set, range)) or not isinstance(items, (Iterable, sp.MatrixBase))
    return [items] if is_one else list(items)


def symbols_by_name(*given: Any) -> dict[str, sp.Symbol]:
    """Return the symbols in whichever arguments are sympy objects."""
    found: dict[str, sp.Symbol] = {}
    for item in given:
        if isinstance(item, (sp.Range, sp.Interval)):
            item = sp.Tuple(*item.args)
        for symbol in item.free_symbols if isinstance(item, (sp.Basic, sp.MatrixBase)) else ():
            name = str(symbol) if isinstance(symbol, sp.Dummy) else symbol.name
            if found.setdefault(name, symbol) != symbol:
                raise InputError(
                    f"two different symbols are named {name!r}. Create it once, with one set of "
                    "assumptions."
                )
    return found


def declare(items: Sequence[Any], known: dict[str, sp.Symbol]) -> tuple[sp.Symbol, ...]:
    """Return symbols for symbols or names. A new name becomes a real symbol in `known`."""
    for item in items:
        if not isinstance(item, (str, sp.Symbol)) or item == "":
            raise InputError(f"{item!r} is not a symbol. Give a sympy Symbol or a name.")
    return tuple(
        known.setdefault(item, sp.Symbol(item, real=True)) if isinstance(item, str) else item
        for item in items
    )


def without_assumptions(
    cells: Sequence[Cell], known: dict[str, sp.Symbol]
) -> dict[sp.Symbol, sp.Symbol]:
    """Return a real symbol for each variable that assumes too much, and make text use it."""
    plain = {x: type(x)(x.name, real=True) for x, *_ in cells[0] if _assumes_too_much(x, cells)}
    known.update({name: plain[symbol] for name, symbol in known.items() if symbol in plain})
    return plain


def _assumes_too_much(x: sp.Symbol, cells: Sequence[Cell]) -> bool:
    """Say whether a variable has assumptions that fail somewhere on its support."""
    for _, lo, hi, discrete in (span for cell in cells for span in cell if span.x == x):
        step = sp.Dummy(integer=True, nonnegative=True) if discrete else sp.Dummy(positive=True)
        point = lo + step if lo.is_finite else sp.Dummy(real=True, integer=discrete or None)
        if not check_assumptions(lo if lo == hi else point, x):
            return True
    return False


def read_formula(value: Any, known: dict[str, sp.Symbol], role: str) -> sp.Expr:
    """Return text or a sympy expression as one scalar formula."""
    expr = _read(value, known)
    if not isinstance(expr, sp.Expr) or expr.is_Matrix:
        raise InputError(f"{role} must be one scalar formula, not {expr}.")
    if unknown := expr.atoms(AppliedUndef):
        raise InputError(f"{role} has the undefined function {unknown.pop()}. Give its formula.")
    return expr


def read_condition(value: Any, known: dict[str, sp.Symbol]) -> Boolean:
    """Return a condition, text for one, or a list of either as a sympy Boolean."""
    if isinstance(value, (list, tuple)):
        return sp.And(*(read_condition(part, known) for part in value))
    condition = sp.S(value) if isinstance(value, bool) else _read(value, known)
    if not isinstance(condition, Boolean) or isinstance(condition, sp.Expr):
        raise InputError(f"the domain must be a condition, such as sigma > 0, not {condition}.")
    return condition


def _read(value: Any, known: dict[str, sp.Symbol]) -> Any:
    if not isinstance(value, str):
        return as_expression(value)
    expr = parse(value, known.values(), exact=True)
    known.update(symbols_by_name(expr))
    return expr


def read_support(variables: Sequence[sp.Symbol], sets: Sequence[Any]) -> list[Cell]:
    """Return the cells of a support. A variable's set may depend on the variables before it."""
    if len(sets) == 1 and isinstance(sets[0], sp.ProductSet):
        sets = sets[0].sets
    if not variables or len(set(variables)) < len(variables):
        raise InputError(f"give one or more distinct variables, not {list(variables)}.")
    if len(sets) != len(variables):
        raise InputError(
            f"there are {len(variables)} variable(s) and {len(sets)} set(s) in the support. Give "
            "one sympy set for each variable, such as Interval(0, oo)."
        )
    spans = [_spans(x, values) for x, values in zip(variables, sets, strict=True)]
    for i, own in enumerate(spans):
        if any(sp.Tuple(span.lo, span.hi).has(*variables[i:]) for span in own):
            raise InputError(
                f"the support of {variables[i]} depends on itself or on a later variable. Put a "
                "variable after those that its support depends on."
            )
    if sp.prod(map(len, spans)) > MOST_CELLS:
        raise InputError(f"the support has over {MOST_CELLS} separate pieces. Use a Range.")
    return list(itertools.product(*spans))


def _spans(x: sp.Symbol, values: Any) -> list[Span]:
    if isinstance(values, range):
        values = sp.Range(values.start, values.stop, values.step)
    if isinstance(values, sp.Interval):
        return [Span(x, values.start, values.end)]
    if isinstance(values, sp.Range) and values.step == 1:
        return [Span(x, values.start, values.stop - 1, True)]
    if values in (sp.S.Integers, sp.S.Naturals, sp.S.Naturals0):
        return [Span(x, values.inf, sp.oo, True)]
    if isinstance(values, (sp.FiniteSet, sp.Range)) and values.is_finite_set:
        points = list(itertools.islice(values, MOST_CELLS + 1))
        if points and all(isinstance(p, sp.Expr) and not p.is_infinite for p in points):
            if all(p.is_Integer for p in points) and max(points) - min(points) < len(points):
                return [Span(x, values.inf, values.sup, True)]
            return [Span(x, p, p, True) for p in points]
    if isinstance(values, sp.Union) and all(isinstance(v, sp.Interval) for v in values.args):
        return [span for part in values.args for span in _spans(x, part)]
    raise InputError(
        f"cannot use {values!r} as the support of {x}. Give a sympy set: Reals, an Interval or a "
        "union of them, Integers, Naturals, Naturals0, a Range or a FiniteSet."
    )


def _fraction(value: sp.Float) -> sp.Rational:
    if value._prec > 53 or not 1e-300 < abs(value) < 1e300:
        return sp.Rational(str(value))
    decimal = sp.Rational(repr(float(value)))
    simple = decimal.limit_denominator(10**4)
    return simple if abs(simple - decimal) <= abs(decimal) / 10**15 else decimal


class RealSymbols:
    """Translates to real symbols and exact numbers, which the rules need, and back."""

    def __init__(
        self,
        symbols: Iterable[sp.Symbol],
        positive: Iterable[sp.Symbol] = (),
        unrestricted: Iterable[sp.Symbol] = (),
    ) -> None:
        """Symbols keep their assumptions, except those that are `positive` or `unrestricted`."""
        plain = [*(s for s in sp.ordered(symbols) if not s.is_real), *unrestricted]
        self._inward = {s: sp.Dummy(s.name, real=True) for s in plain}
        self._inward |= {s: sp.Dummy(s.name, positive=True, integer=s.is_integer) for s in positive}
        self._outward = {inner: outer for outer, inner in self._inward.items()}

    def inward(self, expr: Any) -> Any:
        """Return `expr` in real symbols, with each float read as the fraction it stands for."""
        exact = {f: _fraction(f) for f in expr.atoms(sp.Float)}
        return expr.xreplace(self._inward | exact)

    def cell(self, cell: Cell) -> Cell:
        """Return a cell in real symbols."""
        return tuple(Span(*map(self.inward, span[:3]), span.discrete) for span in cell)  # type: ignore[call-arg]

    def outward(self, expr: Any) -> Any:
        """Return `expr` in the user's symbols."""

        @cache  # one integral may stand a thousand times in a curvature
        def translate(node: Any) -> Any:
            if isinstance(node, (sp.ImmutableMatrix, sp.NDimArray)):
                return node.applyfunc(translate)
            arithmetic = (sp.Add, sp.Mul, sp.Pow, sp.UnevaluatedExpr)
            if isinstance(node, arithmetic):
                return node.func(*map(translate, node.args))
            return node.xreplace(self._outward)

        return translate(expr)
