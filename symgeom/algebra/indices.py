"""Indices and their ranges: what is known of them, and sums of Kronecker deltas over them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import sympy as sp

Ranges = Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
"""The first and last value of each index, outermost first. An end may hold an earlier index."""


class AtLeast(sp.Function):
    """Iverson's bracket [a ≥ b] for whole numbers, which is 1 or 0.

    Examples
    --------
    >>> i = sp.Symbol("i", integer=True)
    >>> AtLeast(i, 2), AtLeast(i, 2).subs(i, 1)
    ([i >= 2], 0)
    """

    is_integer = is_nonnegative = True

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        holds = (a - b).is_nonnegative
        return None if holds is None else sp.Integer(holds)

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self if exponent.is_positive else None

    def _eval_rewrite_as_Piecewise(self, a: sp.Expr, b: sp.Expr, **hints: Any) -> sp.Expr:
        return sp.Piecewise((1, a >= b), (0, True))

    def _relation(self) -> sp.Rel:
        a, b = self.args
        is_upper_end = a.is_number or (b.is_Symbol and not b.is_positive)
        return sp.Le(b, a, evaluate=False) if is_upper_end else sp.Ge(a, b, evaluate=False)

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer._print(self._relation())}]"

    def _latex(self, printer: Any) -> str:
        return rf"\left[{printer._print(self._relation())}\right]"


def new_index(name: str = "i") -> sp.Dummy:
    """Return an index that no formula holds yet."""
    return sp.Dummy(name, integer=True)


def index_names(taken: Iterable[str]) -> Iterator[sp.Symbol]:
    """Yield the indices i, j, k and so on, but none with a name that is taken."""
    avoided = set(taken)
    names = (f"{letter}{turn or ''}" for turn in count() for letter in "ijklrst")
    return (sp.Symbol(name, integer=True) for name in names if name not in avoided)


def ranges_of(total: sp.Sum) -> dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]:
    """Return the ranges of a sum, outermost first."""
    return {index: (first, last) for index, first, last in reversed(total.limits)}


def summed(body: sp.Expr, ranges: Ranges) -> sp.Expr:
    """Return the sum of `body` over the ranges, unevaluated."""
    limits = [(index, *ends) for index, ends in reversed(list(ranges.items()))]
    return sp.Sum(body, *limits) if limits and body != 0 else body


def holding(product: sp.Expr, index: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return the factors of a product that hold the index, and the others."""
    parts = sp.sift(sp.Mul.make_args(product), lambda f: index in f.free_symbols, binary=True)
    return sp.Mul(*parts[0]), sp.Mul(*parts[1])


def least(form: sp.Expr, ranges: Ranges) -> sp.Expr:
    """Return a lower bound that is free of indices: −∞, unless the form is affine in them."""
    for index, (first, last) in reversed(list(ranges.items())):
        if not form.has(index):
            continue
        slope = form.diff(index)
        if slope.has(*ranges) or not (slope.is_nonnegative or slope.is_nonpositive):
            return -sp.oo
        form = sp.expand(form.xreplace({index: first if slope.is_nonnegative else last}))
    return form


def at_least(a: sp.Expr, b: sp.Expr, ranges: Ranges) -> sp.Expr:
    """Return [a ≥ b], as 1 or 0 if the ranges decide it."""
    for gap, verdict in (a - b, sp.S.One), (b - a - 1, sp.S.Zero):
        if least(gap, ranges).is_nonnegative:
            return verdict
    free = (a - b).free_symbols
    for index in reversed(list(ranges)):
        if index in free and (slope := (a - b).diff(index)) in (1, -1):
            end = sp.expand(index - slope * (a - b))
            return AtLeast(index, end) if slope == 1 else AtLeast(end, index)
    return AtLeast(a, b)


def contracted(term: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr | None:
    """Return the sum of a product over one of the `ranges`, if a delta in it fixes that index."""
    factors, (first, last) = sp.Mul.make_args(term), ranges[index]
    for delta in factors:
        gap = delta.args[0] - delta.args[1] if isinstance(delta, sp.KroneckerDelta) else sp.S.Zero
        if (slope := gap.diff(index)) in (1, -1):
            value = sp.expand(index - slope * gap)
            others = {other: ends for other, ends in ranges.items() if other != index}
            inside = at_least(value, first, others) * at_least(last, value, others)
            rest = sp.Mul(*(factor for factor in factors if factor is not delta))
            return inside * decided(substituted(rest, {index: value}), others)
    return None


def decided(expr: sp.Expr, ranges: Ranges) -> sp.Expr:
    """Return `expr` without the brackets that the ranges decide."""
    return expr.xreplace({e: at_least(e.args[0], e.args[1], ranges) for e in expr.atoms(AtLeast)})


def substituted(expr: sp.Basic, values: Mapping[sp.Basic, sp.Expr]) -> Any:
    """Replace free indices. A sum that binds one of them keeps it, and none captures a value."""
    if not expr.has(sp.Sum, sp.Product):
        return expr.xreplace(values)
    if not isinstance(expr, sp.Sum | sp.Product):
        return expr.func(*(substituted(arg, values) for arg in expr.args))
    inner, limits = dict(values), []
    for index, first, last in reversed(expr.limits):
        ends = substituted(first, inner), substituted(last, inner)
        inner.pop(index, None)
        if any(value.has(index) for value in inner.values()):
            inner[index] = new_index(index.name)
        limits.append((inner.get(index, index), *ends))
    return expr.func(substituted(expr.function, inner), *reversed(limits))


def written_out(expr: sp.Basic) -> Any:
    """Return `expr` with each term of a sum written, where its ends are numbers."""
    if not expr.has(sp.Sum):
        return expr
    if not isinstance(expr, sp.Sum) or not all(end.is_Integer for end in expr.limits[-1][1:]):
        return expr.func(*map(written_out, expr.args))
    (index, (first, last)), *inner = ranges_of(expr).items()
    body = summed(expr.function, dict(inner))
    values = map(sp.Integer, range(first, last + 1))
    return sp.Add(*(written_out(substituted(body, {index: value})) for value in values))
