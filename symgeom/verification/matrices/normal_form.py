"""The normal form of a formula in matrices: a reduced polynomial, or a rational function of atoms.

An inverse is a letter with two relations. Traces and determinants are atoms, with the equations
that their laws give. Any other function is an opaque atom or letter. A formula that has no normal
form raises NotImplementedError.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import held, replace
from symgeom.verification.matrices.determinants import Determinants
from symgeom.verification.matrices.groebner import Algebra, Polynomial, Scalars, Word, rank

ONE: Polynomial = {(): sp.S.One}
UNKNOWN, SEMIDEFINITE, DEFINITE = range(3)
_MAX_POWER, _MAX_TRACES = 16, 200
_T = sp.Dummy("t", real=True)


class Forms(Algebra):
    """Reads formulas into one algebra. Each inverse and reciprocal must be granted first."""

    def __init__(self, free: Iterable[Any], sizes: Iterable[sp.Symbol]) -> None:
        super().__init__(Scalars(free))
        self.is_given = False
        self.cache: dict[Any, Polynomial] = {}
        self.letters: dict[Any, int] = {}
        self.diagonals: dict[int, tuple[sp.Expr, Polynomial]] = {}
        self.nonzero_columns: set[Any] = set()
        self.traces: dict[Word, sp.Dummy] = {}
        self.opaque: dict[Any, sp.Dummy] = {}
        self.squares: dict[sp.Dummy, sp.Expr] = {}  # of the atoms that are roots
        self.assumed: list[tuple[Polynomial, Any, int]] = []  # each with its size and its sign
        self.determinants = Determinants(self, set(sizes))

    def named(self, key: Any, rows: Any, cols: Any, squared_length: Any = None) -> Polynomial:
        """Return the letter for a key, which is made when it is first asked for."""
        if key not in self.letters:
            letter = self.letters[key] = self.letter(rows, cols)
            if squared_length is not None:
                self.relate({(letter + 1, letter): sp.S.One, (): -sp.S(squared_length)})
        return self.reduced([((self.letters[key],), sp.S.One)])

    def grant(self, tree: Any) -> None:
        """Learn that a matrix is regular, or that a scalar is not 0."""
        self.matrix(tree)
        self.is_given = True
        try:
            self.inverse(tree) if tree.is_Matrix else self._reciprocal(self.scalar(tree))
        finally:
            self.is_given = False

    def matrix(self, tree: Any) -> Polynomial:
        """Return the normal form of a matrix. A scalar stands for a multiple of the identity."""
        if tree not in self.cache:
            self.cache[tree] = self._matrix(tree)
        return self.reduced(self.cache[tree].items())

    def _matrix(self, tree: Any) -> Polynomial:
        if not tree.is_Matrix:
            return self.sum((self.scalar(tree), ONE))
        if isinstance(tree, sp.MatrixSymbol):
            return self.named(tree, *tree.shape)
        if isinstance(tree, sp.MatrixBase):
            tree = _by_its_name(tree)
        if isinstance(tree, sp.Identity | sp.ZeroMatrix):
            return ONE if isinstance(tree, sp.Identity) else {}
        if isinstance(tree, sp.OneMatrix):
            column, row = (ONE if n == 1 else self.named(("ones", n), n, 1, n) for n in tree.shape)
            return self.product(column, self.transposed(row))
        if isinstance(tree, sp.MatAdd):
            return self.sum(*((1, self.matrix(term)) for term in tree.args))
        if isinstance(tree, sp.MatMul):
            return self.product(*map(self.matrix, tree.args))
        if isinstance(tree, sp.Transpose):
            return self.transposed(self.matrix(tree.arg))
        if isinstance(tree, sp.DiagMatrix) and isinstance(tree.args[0], ElementwiseApplyFunction):
            return self._diagonal(*tree.args[0].args)
        if isinstance(tree, sp.DiagMatrix):
            return self._diagonal(sp.Lambda(_T, _T), tree.args[0])
        if isinstance(tree, ElementwiseApplyFunction) and tree.cols == 1:
            return self.product(self._diagonal(*tree.args), self.matrix(sp.OneMatrix(tree.rows, 1)))
        if (
            isinstance(tree, sp.MatPow)
            and (2 * tree.exp).is_Integer
            and abs(tree.exp) <= _MAX_POWER
        ):
            return self._power(*tree.args)
        raise NotImplementedError(tree)

    def _diagonal(self, function: sp.Lambda, column: Any) -> Polynomial:
        """Return the diagonal matrix of a function's values at the entries of a column."""
        p, (t,) = self.matrix(column), function.variables
        values = evaluated(replace(function.expr, {t: _T}))
        if column.cols != 1 or function.has(sp.MatrixExpr):
            raise NotImplementedError(function)
        for letter, (other, q) in self.diagonals.items():
            is_same = self.shapes[letter][0] == column.rows and not self.sum((1, p), (-1, q))
            if is_same and (ratio := sp.cancel(values / other)).is_Rational:
                return {(letter,): ratio}
        letter = self.letter(column.rows, column.rows, is_symmetric=True)
        self.diagonals[letter] = values, p
        return {(letter,): sp.S.One}

    def _power(self, base: Any, exponent: sp.Rational) -> Polynomial:
        if exponent.is_Integer:
            factor = self.inverse(base) if exponent < 0 else self.matrix(base)
            return self.product(*[factor] * abs(exponent))
        if not self.sign(base):
            raise NotImplementedError(base)
        if ("root", base) not in self.letters:
            self.scalars.free -= base.free_symbols
            letter = self.letters["root", base] = self.letter(base.rows, base.cols, True)
            self.semidefinite.add(letter)
            self.relate(self.sum((1, {(letter, letter): sp.S.One}), (-1, self.matrix(base))))
        root = self.named(("root", base), *base.shape)
        factor = root if exponent > 0 else self.product(self.inverse(base), root)
        return self.product(*[factor] * abs(exponent.p))

    def inverse(self, tree: Any) -> Polynomial:
        """Invert a product factor by factor: square factors of a regular matrix are regular."""
        if isinstance(tree, sp.Transpose):
            return self.transposed(self.inverse(tree.arg))
        if isinstance(tree, sp.MatPow) and tree.exp.is_Integer:
            return self.matrix(sp.MatPow(tree.base, -tree.exp))
        if len(parts := _square_factors(tree)) > 1:
            return self.product(*map(self.inverse, parts[::-1]))
        return self._inverse_of_factor(tree)

    def _inverse_of_factor(self, tree: Any) -> Polynomial:
        p = self.matrix(tree)
        for letter, known in self.inverses.items():
            for q, word in ((known, (letter,)), (self.transposed(known), self.reversed((letter,)))):
                if (ratio := self._ratio(p, self.sum((1, q)))) is not None:
                    return self.reduced([(word, 1 / ratio)])
        if p.keys() == {()}:
            return {(): self._reciprocal(p[()])}
        # Almost every value of a free matrix is regular, and the claim is continuous in it.
        if not p or not (self.is_given or tree in self.scalars.free):
            raise NotImplementedError(tree)
        self.scalars.is_generic |= not self.is_given
        is_symmetric = not self.sum((1, p), (-1, self.transposed(p)))
        sign, letter = self.sign(tree), self.letter(tree.rows, tree.cols, is_symmetric)
        self.inverses[letter] = p
        self.semidefinite.update([letter] if sign else [])
        self.relate({(letter, *word): c for word, c in p.items()} | {(): sp.S.NegativeOne})
        self.relate({(*word, letter): c for word, c in p.items()} | {(): sp.S.NegativeOne})
        return self.reduced([((letter,), sp.S.One)])

    def _ratio(self, p: Polynomial, q: Polynomial) -> sp.Expr | None:
        """Return the number k for which p = k q, if there is one."""
        if not p or p.keys() != q.keys() or p.keys() == {()}:
            return None
        ratios = {self.scalars.normal(p[word] / q[word]) for word in p}
        return ratio if (ratio := ratios.pop()).is_Rational and not ratios else None

    def _reciprocal(self, value: sp.Expr) -> sp.Expr:
        value = self.scalars.normal(value)
        if self.is_given:
            self.scalars.exclude_zero(value)
            for root in self.scalars.nonzero & self.squares.keys():
                self.scalars.exclude_zero(self.squares[root])
        if not self.scalars.can_divide(value):
            raise NotImplementedError(value)
        return 1 / value

    def scalar(self, tree: Any) -> sp.Expr:
        """Return the normal form of a scalar."""
        if tree.is_Rational or tree.is_Symbol:
            return tree
        if isinstance(tree, sp.Trace):
            return self.trace(self.matrix(tree.arg), tree.arg.rows)
        if isinstance(tree, sp.Determinant):
            return self.determinant(tree.arg)
        if isinstance(tree, MatrixElement):
            places = zip(tree.parent.shape, tree.args[1:], strict=True)
            left, right = (self._unit(n, sp.expand(evaluated(i))) for n, i in places)
            return self.trace(
                self.product(self.transposed(left), self.matrix(tree.parent), right), 1
            )
        if isinstance(tree, sp.Sum) and tree.has(MatrixElement):
            return self._contracted(tree.function, *tree.limits[0])
        if tree.is_Add or tree.is_Mul:
            return self._without_squared_roots(tree.func(*map(self.scalar, tree.args)))
        if tree.is_Pow:
            base, exponent = map(self.scalar, tree.args)
            if exponent.is_Rational and exponent.q == 2 and exponent.p != 1:
                base, exponent = self.scalar(held(sp.Pow, tree.base, sp.S.Half)), 2 * exponent
            if exponent.is_Integer and abs(exponent) <= _MAX_POWER:
                base = self._reciprocal(base) if exponent < 0 else base
                return self._without_squared_roots(base ** abs(exponent))
            if (power := self.determinants.power(base, exponent)) is not None:
                return power
        if not (tree.is_Pow or tree.is_Function) or isinstance(tree, sp.Piecewise):
            return self._opaque(tree)
        args = [self.scalars.normal(self.scalar(arg)) for arg in tree.args]
        atom = self._opaque(held(tree.func, *args))
        is_real = all(symbol.is_real for symbol in args[0].free_symbols)
        if (isinstance(tree, sp.Abs) and is_real) or (tree.is_Pow and args[1] == sp.S.Half):
            self.squares[atom] = args[0] if tree.is_Pow else args[0] ** 2
        return atom

    def _contracted(self, body: sp.Expr, index: sp.Symbol, first: Any, size: Any) -> sp.Expr:
        """Sum over all entries along an axis, by Σ eᵢ = 1 and Σ eᵢ eᵢᵀ = I."""
        size = evaluated(size)
        if first != 1 or not _is_polynomial_in_entries(body, index, size):
            raise NotImplementedError(body)
        self._unit(size, index - 1)
        unit, total = self.letters.get(("unit", size, index - 1)), sp.S.Zero
        value = self.scalars.normal(self.scalar(body))
        moving = {}
        for atom in value.free_symbols & self.words.keys():
            words = (self.words[atom], self.reversed(self.words[atom]))
            if ending := [word for word in words if word[-1] == unit]:
                moving[atom] = ending[0]
        if not moving:
            return size * value
        for powers, c in sp.Poly(value, *moving).terms():
            pairs = zip(moving.values(), powers, strict=True)
            rows = [word[:-1] for word, k in pairs for _ in range(k)]
            total += c * self._over_units(rows, unit, size)
        return total

    def _over_units(self, rows: list[Word], unit: Any, size: Any) -> sp.Expr:
        """Return the sum over i of a product of scalars, each a row times eᵢ."""
        is_diagonal = [row[0] == self.transposes[unit] for row in rows]
        if is_diagonal == [True]:
            return self.trace(self.reduced([(rows[0][1:], sp.S.One)]), size)
        if any(is_diagonal) or len(rows) > 2:
            raise NotImplementedError(rows)
        ones = self.matrix(sp.OneMatrix(1, size))
        left, right = [*({row: sp.S.One} for row in rows), ones, ones][:2]
        return self.trace(self.product(left, self.transposed(right)), 1)

    def _unit(self, size: Any, index: sp.Expr) -> Polynomial:
        return ONE if size == 1 else self.named(("unit", size, index), size, 1, 1)

    def _opaque(self, tree: Any) -> sp.Dummy:
        if tree.has(sp.MatrixExpr, sp.Float, sp.I, sp.oo, -sp.oo):
            raise NotImplementedError(tree)
        if tree not in self.opaque:
            is_positive = evaluated(tree).is_positive or None
            self.opaque[tree] = sp.Dummy("f", real=True, positive=is_positive)
        return self.opaque[tree]

    def _without_squared_roots(self, value: sp.Expr) -> sp.Expr:
        return value.replace(
            lambda node: node.is_Pow and node.base in self.squares and abs(node.exp) > 1,
            lambda node: self.squares[node.base] ** (node.exp // 2) * node.base ** (node.exp % 2),
        )

    def unmasked(self, value: sp.Expr) -> sp.Expr:
        """Return a scalar with its functions written out, as a typed tree in the other atoms."""
        trees = {atom: tree for tree, atom in (self.opaque | self.determinants.powers).items()}
        for _ in range(len(trees) + 1):
            value = replace(replace(value, self.scalars.solved), trees)
        return value

    def determinant(self, tree: Any) -> sp.Expr:
        if isinstance(tree, sp.Transpose):
            return self.determinant(tree.arg)
        if isinstance(tree, sp.MatPow) and tree.exp.is_Integer and abs(tree.exp) <= _MAX_POWER:
            return self.determinant(tree.base) ** tree.exp
        if len(parts := _square_factors(tree)) > 1:
            return sp.Mul(*map(self.determinant, parts))
        return self._determinant_of_factor(tree)

    def _determinant_of_factor(self, tree: Any) -> sp.Expr:
        sign = self.sign(tree)
        facts = {"nonnegative": sign > UNKNOWN, "positive": sign == DEFINITE}
        return self.determinants.of(self.matrix(tree), tree.rows, **facts)

    def trace(self, p: Polynomial, size: Any) -> sp.Expr:
        return sp.Add(*(c * (self._trace(word) if word else size) for word, c in p.items()))

    def _trace(self, word: Word) -> sp.Expr:
        """Return one atom for all the rotations of a word and of its transpose."""
        if cuts := self.cuts(word, 1):
            return self.trace(self.reduced([(word[cuts[0] :] + word[: cuts[0]], sp.S.One)]), 1)
        turns = self.rotations(word)
        if (key := min(turns, key=rank)) not in self.traces:
            splits = ((turn[:i], turn[i:]) for turn in turns for i in range(len(turn)))
            is_nonnegative = any(all(map(self.is_semidefinite, split)) for split in splits)
            self.traces[key] = self.scalars.atom(len(key), nonnegative=is_nonnegative)
            self.words[self.traces[key]] = key
        return self.traces[key]

    def settle(self) -> None:
        """Equate each trace and determinant with the forms that its laws and the rules give it."""
        done: set[Word] = set()
        while (todo := sorted(self.traces.keys() - done)) and len(done) < _MAX_TRACES:
            done.update(todo)
            for key in todo:
                for turn in self.rotations(key):
                    other = self.trace(self.reduced([(turn, sp.S.One)]), self.sizes(turn)[0])
                    self.scalars.equate(self.traces[key] - other)
        self.determinants.settle()

    def sign(self, tree: Any) -> int:
        """Say whether a matrix is symmetric and definite by its form, or a scalar positive."""
        if not tree.has(sp.MatrixExpr):
            value = evaluated(tree)
            return DEFINITE if value.is_positive else int(bool(value.is_nonnegative))
        sign = self._sign_by_parts(tree)
        if not tree.is_Matrix:
            return sign
        p = self.matrix(tree)
        for q, size, assumed in self.assumed:
            if size == tree.rows and (self._ratio(p, self.sum((1, q))) or 0) > 0:
                sign = max(sign, assumed)
        if sign and any(self._ratio(p, self.sum((1, q))) for q in self.inverses.values()):
            return DEFINITE
        return sign

    def _sign_by_parts(self, tree: Any) -> int:
        if isinstance(tree, sp.Identity | sp.exp):
            return DEFINITE
        if isinstance(tree, sp.Trace | sp.Determinant | sp.Transpose):
            return self.sign(tree.arg)
        if isinstance(tree, sp.Abs) or (isinstance(tree, sp.OneMatrix) and tree.rows == tree.cols):
            return SEMIDEFINITE
        if isinstance(tree, sp.Pow | sp.MatPow) and tree.exp.is_Rational:
            is_even = tree.is_Pow and (tree.exp.is_even or tree.exp.q == 2)
            sign = self.sign(tree.base) or int(bool(is_even))
            return DEFINITE if sign and tree.exp < 0 else sign
        if tree.is_Add:
            signs = list(map(self.sign, tree.args))
            return max(signs) if all(signs) else UNKNOWN
        if not tree.is_Mul:
            return UNKNOWN
        factors, numbers = sp.sift(tree.args, lambda f: bool(f.is_Matrix), binary=True)
        sign = min(map(self.sign, numbers), default=DEFINITE)
        while len(factors) > 1:  # take off uᵀ and u
            first, *factors, last = factors
            mirror = (-1, self.transposed(self.matrix(last)))
            if first.shape != last.shape[::-1] or self.sum((1, self.matrix(first)), mirror):
                return UNKNOWN
            sign = sign if last in self.nonzero_columns else min(sign, SEMIDEFINITE)
        return min([sign, *map(self.sign, factors)])


def _is_polynomial_in_entries(tree: Any, index: sp.Symbol, size: Any) -> bool:
    """Say whether an index occurs only in entries, along axes of this size and in no function."""
    if index not in tree.free_symbols:
        return True
    if isinstance(tree, MatrixElement):
        places = zip(tree.args[1:], tree.parent.shape, strict=True)
        return not tree.parent.has(index) and all(
            (evaluated(i), n) == (index - 1, size) for i, n in places if i.has(index)
        )
    if isinstance(tree, sp.Sum) or (tree.is_Pow and tree.exp in range(_MAX_POWER)):
        return not tree.args[1].has(index) and _is_polynomial_in_entries(tree.args[0], index, size)
    is_plain = tree.is_Add or tree.is_Mul
    return is_plain and all(_is_polynomial_in_entries(arg, index, size) for arg in tree.args)


def _by_its_name(matrix: Any) -> Any:
    """Return a written-out multiple of the identity, or of ones, as an abstract matrix."""
    corner = matrix[0, 0]
    if matrix.is_square and matrix == corner * sp.eye(matrix.rows):
        return sp.MatMul(corner, sp.Identity(matrix.rows))
    if len(set(matrix)) > 1:
        raise NotImplementedError(matrix)
    return sp.MatMul(corner, sp.OneMatrix(*matrix.shape))


def _square_factors(tree: Any) -> list[Any]:
    """Split a square product wherever it passes through its own size."""
    if not isinstance(tree, sp.MatMul):
        return [tree]
    factors, numbers = sp.sift(tree.args, lambda f: bool(f.is_Matrix), binary=True)
    if numbers and isinstance(factors[0], sp.Identity) and not factors[1:]:
        return [tree]
    cuts = [0, *(i + 1 for i, factor in enumerate(factors) if factor.cols == tree.rows)]
    parts = [factors[a] if b == a + 1 else sp.MatMul(*factors[a:b]) for a, b in pairwise(cuts)]
    return parts + [sp.MatMul(number, sp.Identity(tree.rows)) for number in numbers]
