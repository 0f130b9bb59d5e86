"""The normal form of partitioned matrices, and of Kronecker products.

A partitioned matrix is Σ Eᵢ Mᵢⱼ Fⱼᵀ, where Eᵢ is the i-th group of columns of the identity. These
are letters with EᵢᵀEⱼ = δᵢⱼ I and Σ EᵢEᵢᵀ = I, from which the laws of products, transposes and
traces follow. An inverse and a determinant go by a Schur complement.

A Kronecker product or a vec of words is a letter, whose rules are made when it meets another.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import sympy as sp

from symgeom.algebra.matrix_functions import Blocks, Kronecker, Vec
from symgeom.verification.claims.typed import held
from symgeom.verification.matrices.groebner import Polynomial, Word
from symgeom.verification.matrices.normal_form import ONE, Forms

#: A polynomial with its rows and columns, which a multiple of the identity would not show.
_Shaped = tuple[Polynomial, Any, Any]


class _Group(sp.MatrixExpr):
    """``_Group(sizes, i)`` is Eᵢ."""

    @property
    def shape(self) -> tuple[Any, Any]:
        sizes, i = self.args
        return sp.Add(*sizes), sizes[i]


def _groups(sizes: tuple[Any, ...]) -> list[Any]:
    if len(sizes) == 1:
        return [sp.Identity(*sizes)]
    return [_Group(sp.Tuple(*sizes), i) for i in range(len(sizes))]


class PartitionedForms(Forms):
    """Reads blocks, Kronecker products and vec too."""

    def __init__(self, free: Iterable[Any], sizes: Iterable[sp.Symbol]) -> None:
        super().__init__(free, sizes)
        self.factors: dict[int, list[_Shaped]] = {}  # two of a Kronecker product, or one of a vec

    def _matrix(self, tree: Any) -> Polynomial:
        if isinstance(tree, _Group):
            return self._group(tree)
        if isinstance(tree, Blocks):
            rows, columns = (list(map(self.matrix, _groups(sizes))) for sizes in tree.partitions)
            terms = (
                self.product(rows[i], self.matrix(block), self.transposed(columns[j]))
                for i, row in enumerate(tree.args)
                for j, block in enumerate(row)
            )
            return self.sum(*((1, term) for term in terms))
        if isinstance(tree, Kronecker | Vec):
            return self._tensor(*((self.matrix(arg), arg.rows, arg.cols) for arg in tree.args))
        if isinstance(tree, sp.HadamardProduct | sp.DiagonalOf):
            return self.named(tree, *tree.shape)
        return super()._matrix(tree)

    def _group(self, tree: _Group) -> Polynomial:
        if tree not in self.letters:
            groups = _groups(tree.args[0])
            self.letters |= {group: self.letter(*group.shape) for group in groups}
            letters = [self.letters[group] for group in groups]
            for a, b in product(letters, repeat=2):
                self.relate({(a + 1, b): sp.S.One, (): -sp.Integer(a == b)})
            self.relate({(a, a + 1): sp.S.One for a in letters} | {(): sp.S.NegativeOne})
        return self.named(tree, *tree.shape)

    def _pivots(self, tree: Any) -> Iterator[tuple[Any, ...]]:
        """Yield E, F, A, B, C and D of each way to part a square matrix in two, with A first."""
        found = {sizes for node in tree.atoms(Blocks) for sizes in node.partitions}
        for sizes in sp.ordered(s for s in found if len(s) == 2 and sp.Add(*s) == tree.rows):
            groups = _groups(sizes)
            parts = [sp.MatMul(sp.Transpose(e), tree, f) for e, f in product(groups, repeat=2)]
            if isinstance(tree, Blocks) and tree.partitions == (sizes, sizes):
                typed = [block for row in tree.args for block in row]
                parts = [b if b.is_Matrix else part for b, part in zip(typed, parts, strict=True)]
            orders = [(*groups, *parts), (*groups[::-1], *parts[::-1])]
            yield from sorted(orders, key=lambda way: not self._has_inverse(way[2]))

    def _has_inverse(self, tree: Any) -> bool:
        p = self.matrix(tree)
        return p == ONE or any(self._ratio(p, self.sum((1, q))) for q in self.inverses.values())

    def _complement(self, a: Any, b: Any, c: Any, d: Any) -> Any:
        """Return D − C A⁻¹B. That the whole is regular says nothing of A, so A is never granted."""
        is_given, self.is_given = self.is_given, False
        try:
            self.matrix(inverse := sp.Inverse(a))
        finally:
            self.is_given = is_given
        return sp.MatAdd(d, sp.MatMul(-1, c, inverse, b))

    def _inverse_of_factor(self, tree: Any) -> Polynomial:
        if _has_square_factors(tree):
            return self.matrix(Kronecker(*map(sp.Inverse, tree.args)))
        for e, f, a, b, c, d in self._pivots(tree):
            if not (self.matrix(b) and self.matrix(c)):  # then A is regular if the whole is
                with suppress(NotImplementedError):
                    self.inverse(a)
            with suppress(NotImplementedError):
                middle, a = sp.Inverse(self._complement(a, b, c, d)), sp.Inverse(a)
                left = sp.MatAdd(f, sp.MatMul(-1, e, a, b))
                right = sp.MatAdd(sp.Transpose(f), sp.MatMul(-1, c, a, sp.Transpose(e)))
                corner = sp.MatMul(e, a, sp.Transpose(e))
                return self.matrix(sp.MatAdd(corner, sp.MatMul(left, middle, right)))
        return super()._inverse_of_factor(tree)

    def _determinant_of_factor(self, tree: Any) -> sp.Expr:
        if _has_square_factors(tree):
            pairs = (tree.args, tree.args[::-1])
            return sp.Mul(*(self.scalar(held(sp.Pow, sp.Determinant(a), b.rows)) for a, b in pairs))
        for _, _, a, b, c, d in self._pivots(tree):
            with suppress(NotImplementedError):
                rest = self._complement(a, b, c, d) if self.matrix(b) and self.matrix(c) else d
                return self.determinant(a) * self.determinant(rest)
        return super()._determinant_of_factor(tree)

    def _tensor(self, *factors: _Shaped) -> Polynomial:
        """Return the Kronecker product of two polynomials, or the vec of one."""
        shapes, terms = tuple(factor[1:] for factor in factors), []
        for choice in product(*(p.items() for p, _, _ in factors)):
            words, coefficients = zip(*choice, strict=True)
            terms.append((sp.Mul(*coefficients), self._of_words(words, shapes)))
        return self.sum(*terms)

    def _of_words(self, words: tuple[Word, ...], shapes: tuple[Any, ...]) -> Polynomial:
        (rows, cols), *other = shapes
        if ((1, 1) in shapes or not any(words)) if other else cols == 1:
            return {sum(words, ()): sp.S.One}
        shape = (rows * other[0][0], cols * other[0][1]) if other else (rows * cols, 1)
        mirrored = tuple(map(self.reversed, words)), tuple(s[::-1] for s in shapes)
        if (key := (words, shapes)) not in self.letters:
            height, width = map(sp.expand, shape)
            letter = self.letter(height, width, is_symmetric=bool(other) and key == mirrored)
            for x, known in [(letter, key), (self.transposes[letter], mirrored)][: len(words)]:
                self.letters[known] = x
                self.factors[x] = [({w: sp.S.One}, m, n) for w, (m, n) in zip(*known, strict=True)]
        return self.named(key, *shape)

    def product(self, *polynomials: Polynomial) -> Polynomial:
        result = ONE
        for p in polynomials:
            for u, v in product(result, p) if self.factors else ():
                for pair in (u[-1:] + v[:1], self.reversed(u[-1:] + v[:1])) if u and v else ():
                    if (value := self._joined(*pair)) is not None:
                        self.relate(self.sum((1, value), (-1, {pair: sp.S.One})))
            result = super().product(result, p)
        return result

    def _joined(self, x: int, y: int) -> Polynomial | None:
        """Apply (A ⊗ B)(C ⊗ D) = AC ⊗ BD, (A ⊗ B) vec X = vec BXAᵀ, or (vec X)ᵀ vec Y = tr XᵀY."""
        row = self.factors.get(self.transposes[x])
        match self.factors.get(x), self.factors.get(y):
            case [(a, m, n), (b, p, q)], [(c, *c_shape), (d, *d_shape)]:
                if (n, q) == (c_shape[0], d_shape[0]):
                    left = self.product(a, c), m, c_shape[1]
                    return self._tensor(left, (self.product(b, d), p, d_shape[1]))
            case [(a, m, n), (b, p, q)], [(c, *shape)] if shape == [q, n]:
                return self._tensor((self.product(b, c, self.transposed(a)), p, m))
            case None, [(c, m, n)] if row and row[0][1:] == (m, n):
                return {(): self.trace(self.product(self.transposed(row[0][0]), c), n)}
        return None

    def _trace(self, word: Word) -> sp.Expr:
        factors = self.factors.get(word[0], []) if len(word) == 1 else []
        if factors and all(rows == cols for _, rows, cols in factors):
            return sp.Mul(*(self.trace(p, rows) for p, rows, _ in factors))
        return super()._trace(word)


def _has_square_factors(tree: Any) -> bool:
    return isinstance(tree, Kronecker) and all(arg.rows == arg.cols for arg in tree.args)
