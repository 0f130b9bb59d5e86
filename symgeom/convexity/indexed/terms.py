"""Read a potential as families of terms, and give the scalar rules a symbol for each entry."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.entries import Block
from symgeom.algebra.indices import (
    AtLeast,
    Ranges,
    index_names,
    least,
    ranges_of,
    substituted,
    summed,
)
from symgeom.convexity.exact import Substitution

Declared = Sequence[sp.Symbol | sp.IndexedBase]

_LEAVES = sp.Symbol | sp.Indexed | sp.Sum | sp.KroneckerDelta | AtLeast


class Term(NamedTuple):
    """The sum of ``weight * body`` over some indices, where only the body holds variables."""

    indices: tuple[sp.Symbol, ...]
    weight: sp.Expr
    body: sp.Expr


class Terms:
    """A potential in which each index has one range, so that an entry means one thing throughout.

    Attributes
    ----------
    psi : Expr
    ranges : dict
        Of every index, with each after those that its ends hold.
    meanings : dict
        The entry, sum or symbol for which each mask stands.
    """

    def __init__(self, psi: sp.Expr, variables: Declared, covariates: Declared) -> None:
        self.variables, self.covariates = variables, covariates
        self.ranges: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = {}
        self.meanings: dict[sp.Symbol, sp.Expr] = {}
        self._taken = {symbol.name for symbol in psi.atoms(sp.Symbol)}
        self.degree = cache(self._degree)
        limits = {limit for total in psi.atoms(sp.Sum) for limit in total.limits}
        for index, *ends in sorted(limits, key=str):  # a range takes its first name, such as i
            if not sp.Tuple(*ends).has(*(limit[0] for limit in limits)):
                self._index(index.name, tuple(ends), ())
        self.psi = self._indexed_by_range(psi, ())
        self.blocks = [self._block(variable) for variable in variables]

    def _index(
        self, name: str, ends: tuple[sp.Expr, ...], around: Sequence[sp.Symbol]
    ) -> sp.Symbol:
        for index, known in self.ranges.items():
            if known == ends and index not in around:
                return index
        index = sp.Symbol(name, integer=True)
        if not name or index in self.ranges:
            index = next(index_names(self._taken | {known.name for known in self.ranges}))
        self.ranges[index] = ends[0], ends[1]
        return index

    def _indexed_by_range(self, expr: sp.Basic, around: tuple[sp.Symbol, ...]) -> sp.Expr:
        if not expr.has(sp.Sum):
            return expr
        if not isinstance(expr, sp.Sum):
            return expr.func(*(self._indexed_by_range(arg, around) for arg in expr.args))
        (given, ends), *inner = ranges_of(expr).items()
        index = self._index("" if given.is_Dummy else given.name, ends, around)
        body = substituted(summed(expr.function, dict(inner)), {given: index})
        return sp.Sum(self._indexed_by_range(body, (*around, index)), (index, *ends))

    def _block(self, variable: sp.Symbol | sp.IndexedBase) -> Block:
        indices: list[sp.Symbol] = []
        for size in (shape := tuple(getattr(variable, "shape", ()))):
            indices.append(self._index("", (sp.S.One, size), indices))
        return Block(variable[tuple(indices)] if indices else variable, shape)

    def _degree(self, expr: sp.Basic) -> float:
        """Return the degree in the variables as it is written, or ∞ for no polynomial."""
        if not expr.has(*self.variables):
            return 0
        if expr.is_Symbol or isinstance(expr, sp.Indexed):
            return 1
        if expr.is_Add or isinstance(expr, sp.Sum):
            return max(map(self.degree, expr.args))
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            return self.degree(expr.base) * int(expr.exp)
        return sum(map(self.degree, expr.args)) if expr.is_Mul else math.inf

    def of(self, expr: sp.Expr) -> Iterator[Term]:
        """Yield the terms of `expr`, with constant factors and sums distributed over them."""
        for term in sp.Add.make_args(expr):
            varying, fixed = sp.sift(
                sp.Mul.make_args(term), lambda f: self.degree(f) > 0, binary=True
            )
            weight, body = _exact(sp.Mul(*fixed)), sp.Mul(*varying)
            if not (body.is_Add or isinstance(body, sp.Sum)):
                yield Term((), weight, body)
                continue
            indices = () if body.is_Add else tuple(ranges_of(body))
            for inner in self.of(body if body.is_Add else body.function):
                yield Term(indices + inner.indices, weight * inner.weight, inner.body)

    def leaves(self, expr: sp.Basic) -> list[sp.Expr]:
        """Return the outermost entries, sums and symbols that hold variables."""
        if isinstance(expr, _LEAVES) or not expr.args:
            return [expr] if self.degree(expr) else []
        return list(dict.fromkeys(leaf for arg in expr.args for leaf in self.leaves(arg)))

    def masked(self, expr: sp.Basic) -> sp.Expr:
        """Return `expr` as a scalar formula, with a real symbol for each entry, sum or symbol."""
        if not isinstance(expr, _LEAVES):
            return expr.func(*map(self.masked, expr.args)) if expr.args else expr
        if expr.is_Dummy:
            return expr
        mask = sp.Symbol(str(expr), real=True, **({} if self.degree(expr) else self._sign(expr)))
        self.meanings[mask] = expr
        return mask

    def _sign(self, leaf: sp.Expr) -> dict[str, bool]:
        if leaf in self.ranges:
            leaf = least(leaf, self.ranges)
        elif isinstance(leaf, sp.Sum):
            return {"nonnegative": True} if self.masked(leaf.function).is_nonnegative else {}
        is_counted = isinstance(leaf, sp.KroneckerDelta | AtLeast) or leaf.is_nonnegative
        return (
            {"positive": True} if leaf.is_positive else {"nonnegative": True} if is_counted else {}
        )

    def unmasked(self, expr: sp.Basic) -> sp.Expr:
        """Undo `masked`."""
        return expr.xreplace(self.meanings)

    def roles(self, masks: Iterable[sp.Symbol]) -> tuple[tuple[sp.Symbol, ...], ...]:
        """Return the masks that are neither variables nor covariates, and those of covariates."""
        fixed = sorted((m for m in masks if not self.degree(self.meanings[m])), key=str)
        given, others = sp.sift(
            fixed, lambda mask: self.meanings[mask].has(*self.covariates), binary=True
        )
        return tuple(others), tuple(given)

    def ranges_in(self, expr: sp.Basic) -> Ranges:
        """Return the ranges of the free indices of `expr`, and of those that their ends hold."""
        needed = set(expr.free_symbols)
        for index, ends in reversed(self.ranges.items()):
            needed |= sp.Tuple(*ends).free_symbols if index in needed else set()
        return {index: ends for index, ends in self.ranges.items() if index in needed}

    def total(self, indices: Iterable[sp.Symbol], body: sp.Expr) -> sp.Expr:
        """Return the sum of `body` over some indices."""
        return summed(body, {index: self.ranges[index] for index in indices})

    def along_block(self, term: Term) -> tuple[Block, sp.Expr] | None:
        """Return a block and a term in its general entry, if this sums that over the block."""
        leaves = self.leaves(term.body)
        for block in self.blocks if len(leaves) == 1 else ():
            indices = getattr(leaves[0], "indices", ())
            if Block(leaves[0]).declared != block.declared or isinstance(leaves[0], sp.Sum):
                continue
            if sorted(indices, key=str) != sorted(term.indices, key=str):
                return None
            if [self.ranges[index] for index in indices] == list(block.ranges.values()):
                names = dict(zip(indices, block.ranges, strict=True))
                return block, substituted(term.weight * term.body, names)
        return None


def _exact(weight: sp.Expr) -> sp.Expr:
    """Take a float factor as the fraction that it is, so that products of them are not rounded."""
    size, rest = weight.as_coeff_Mul()
    return Substitution()(size) * rest
