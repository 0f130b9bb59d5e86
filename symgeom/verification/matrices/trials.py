"""Choose sizes, numbers and exact matrices that meet the conditions of a claim."""

import random
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import accumulate, islice, pairwise, permutations, product
from typing import Any, NamedTuple

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.solvers.solveset import NonlinearError

from symgeom.algebra.matrices import LeastEigenvalue, is_order
from symgeom.algebra.matrix_functions import Blocks
from symgeom.errors import InputError
from symgeom.precise.eigenvalues import LargestEigenvalue
from symgeom.verification.claims.claim import Claim, equation
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import replace
from symgeom.verification.evidence.findings import Judge
from symgeom.verification.evidence.points import Point, points
from symgeom.verification.matrices.entries import explicit

# A draw that fails a condition gives way to the next kind, so several in a row are sparse.
SPARSE, KINDS = -10, 16
#: Where the ones stand in some matrices of zeros and ones, by kind: nilpotent, a row, a column.
PATTERNS = {-1: lambda i, j: j == i + 1, -2: lambda i, j: i == 0, -3: lambda i, j: j == 0}
_DISTINCT_SIZES = ((2, 3, 4, 5, 6, 7), (8, 3, 5, 2, 7, 4))
_EQUAL_SIZES = (2, 1, 3, 5, 8, 12)
_ATTEMPTS, _MAX_UNKNOWNS = 3, 64
_MAX_AXIS, _LARGE = 27, 5


def trial_sizes(sizes: list[sp.Symbol], large: int = 0) -> list[Point]:
    """Return values for symbolic sizes, small ones first: equal, and distinct in several orders."""
    rows: list[Any] = [(n,) for n in _EQUAL_SIZES] + [(large,)] * (large > max(_EQUAL_SIZES))
    for pool in _DISTINCT_SIZES if len(sizes) > 1 else ():
        orders = list(islice(permutations(pool[: len(sizes)]), 720))
        rows += orders[:: -(-len(orders) // 6)]
    rows += [(3, 1), (1, 3)] * (len(sizes) > 1)
    rows = sorted(rows, key=lambda row: max(*row, 2))[: None if sizes else 1]
    return [{n: sp.Integer(row[i % len(row)]) for i, n in enumerate(sizes)} for row in rows]


def trial_matrix(rows: int, cols: int, kind: int, rng: random.Random) -> sp.ImmutableMatrix:
    """Return a matrix of one of the `KINDS`, which run from the general to the special."""

    def noise(rows: int, cols: int) -> Any:
        return sp.Matrix(rows, cols, lambda *_: rng.choice((-3, -2, -1, 1, 2, 3, 4)))

    def gram(width: int) -> Any:
        factor = noise(rows, width)
        return factor * factor.T

    def definite() -> Any:  # a square, so that its root is exact
        return (gram(rows) + eye) ** 2 if rows == cols else 10 * noise(rows, cols)

    def projection(is_orthogonal: bool) -> Any:
        basis = noise(rows, (rows + 1) // 2)
        dual = basis.T if is_orthogonal else noise(basis.cols, rows)
        return basis * (dual * basis).inv() * dual if (dual * basis).det() else eye

    def orthonormal() -> Any:
        size = max(rows, cols)
        u, v = noise(size, 1), noise(size, 1)
        first, second = (sp.eye(size) - 2 * w * w.T / w.dot(w) for w in (u, v))
        return rng.choice([first * second, (first * second)[::-1, :]])[:rows, :cols]

    if kind in PATTERNS:
        return sp.ImmutableMatrix(rows, cols, lambda i, j: int(PATTERNS[kind](i, j)))
    if kind < 0:  # ranks drop and eigenvalues tie among small entries
        entries = rng.choice([(0, 1), (0, 0, 1, -1), (0, 0, 0, 1, -1, 2)])
        m = sp.ImmutableMatrix(rows, cols, lambda *_: rng.choice(entries))
        return rng.choice([m, m, m + m.T, m * m.T, m.upper_triangular()]) if rows == cols else m
    eye, plain = sp.eye(rows, cols), noise(rows, cols)
    centred = plain - sp.ones(rows, rows) * plain / rows
    low_rank = noise(rows, 1) * noise(1, cols)
    is_square = rows == cols
    builders = [
        lambda: plain,
        lambda: gram(rows) + eye if is_square else plain / 3,
        lambda: plain + plain.T if is_square else centred,
        lambda: eye + plain / 50,
        lambda: gram(1) if is_square else low_rank,
        definite,
        orthonormal,
        lambda: projection(True) if is_square else plain,
        lambda: plain.applyfunc(abs) / sum(map(abs, plain[:, 0])),
        lambda: definite() / 10**4,
        lambda: projection(False) if is_square else 100 * eye,
        lambda: plain - plain.T if is_square else plain / 100,
        lambda: low_rank,
        lambda: sp.ones(rows, cols),
        lambda: eye,
        lambda: -eye,
    ]
    return sp.ImmutableMatrix(builders[kind % KINDS]())


class Trials:
    """Draws values for every free symbol of a bound claim, in its working symbols."""

    def __init__(self, claim: Claim, sizes: list[sp.Symbol]) -> None:
        parts = claim.parts
        self.matrices = sorted(parts.atoms(sp.MatrixSymbol), key=str)
        self.conditions, region = sp.sift(
            claim.conditions, lambda part: part.has(sp.MatrixExpr), binary=True
        )
        self.partitioned = list(sp.ordered(sp.Tuple(*self.conditions).atoms(Blocks)))
        free = set(self.matrices) - claim.condition.atoms(sp.MatrixSymbol)
        self.terms = [term for term in _terms(claim.sides) if term.symbol in free]
        self.axes = sp.Tuple(*{n for m in parts.atoms(sp.MatrixExpr) for n in m.shape})
        self.region = sp.And(*region)
        self.numbers = list(sp.ordered(parts.free_symbols - {*self.matrices, *sizes}))
        indices = sp.Tuple(*(i for entry in parts.atoms(MatrixElement) for i in entry.args[1:]))
        self.indices = [s for s in self.numbers if indices.has(s)]
        self.sizes, self.rng, self.count = sizes, random.Random(0), 0

    def allowed_sizes(self, large: int) -> list[Point]:
        """Return the trial sizes that the conditions allow, or else the least that they do."""
        on_sizes = (c for c in sp.And.make_args(self.region) if c.free_symbols <= set(self.sizes))
        region, usual = sp.And(*on_sizes), trial_sizes(self.sizes, large)
        if rows := [row for row in usual if evaluated(replace(region, row)) is not sp.false]:
            # Kronecker products grow quickly, but size 3 is always tried, and a large
            # constant needs large sizes.
            most = max(_MAX_AXIS, *self.axes.xreplace(dict.fromkeys(self.sizes, sp.Integer(3))))
            short = [row for row in rows if max(self.axes.xreplace(row)) <= most]
            return short if short and large <= _LARGE else rows
        return sorted(_numbers(tuple(self.sizes), region), key=lambda row: sum(row.values()))[:3]

    def draw(self, sizes: Point, kind: int) -> Point | None:
        """Return a point whose matrices are of one kind, or of mixed kinds past the last."""
        numbers = _numbers(tuple(self.numbers), replace(self.region, sizes))
        axes = evaluated(replace(self.axes, sizes))
        for attempt in range(_ATTEMPTS if numbers and min(axes) > 0 else 0):
            self.count += 1
            values = sizes | numbers[self.count % len(numbers)]
            values |= {i: sp.Integer(self.rng.randint(1, max(axes))) for i in self.indices}
            order = self.rng.sample(self.matrices, len(self.matrices))
            for whole in self.partitioned if attempt == 0 else ():
                self._extend(values, whole, kind)
            if all(symbol in values or self._extend(values, symbol, kind) for symbol in order):
                if kind < 0 and self.count % 2:
                    self._aim(values, kind)
                return values
        return None

    def _aim(self, values: Point, kind: int) -> None:
        """Move a term of each sum of matrices, so that the sum is of this kind, or else 0."""
        for total, weight, symbol, is_transposed in self.rng.sample(self.terms, len(self.terms)):
            total = sp.Transpose(total) if is_transposed else total
            special = trial_matrix(values[symbol].rows, values[symbol].cols, kind, self.rng)
            is_zero = kind == SPARSE and self.rng.random() < 0.25
            with suppress(InputError):
                gap = int(not is_zero) * special - explicit(total, values)
                move = gap / weight.xreplace(values)
                if all(entry.is_Rational for entry in move):
                    values[symbol] += move

    def _extend(self, values: Point, whole: Any, kind: int) -> bool:
        """Give a matrix, or its blocks, a value that meets each condition that was left open."""
        rows, cols = (int(replace(n, values).doit()) for n in whole.shape)
        places = {name: at for name, at in _places(whole, values).items() if name not in values}
        due = [
            part
            for part in self.conditions
            if set() < part.atoms(sp.MatrixSymbol) - values.keys() <= places.keys()
        ]
        first = kind if kind < KINDS else self.rng.randrange(KINDS)
        is_tied = whole.is_symbol and any(part.free_symbols - {whole} for part in due)
        for matrix in self._candidates(values, whole, (rows, cols), first, due if is_tied else []):
            found = values | {name: matrix[at] for name, at in places.items()}
            with suppress(InputError):
                if all(_may_hold(evaluated(explicit(part, found))) for part in due):
                    values |= found
                    return True
        return False

    def _candidates(
        self, values: Point, symbol: Any, shape: tuple[int, int], kind: int, ties: list[Any]
    ) -> Iterator[sp.ImmutableMatrix]:
        """Yield a solution of the linear conditions, which no draw would meet; then every kind."""
        draw = partial(trial_matrix, *shape, rng=self.rng)
        linear = [part for part in ties if _is_linear(part, symbol)]
        if linear and shape[0] * shape[1] <= _MAX_UNKNOWNS:
            with suppress(InputError, NonlinearError):
                yield from self._solutions(linear, values, symbol, draw(kind))
        yield from (draw(kind + k) for k in range(KINDS))

    def _solutions(self, parts: list[Any], values: Point, symbol: Any, near: Any) -> Iterator[Any]:
        """Solve equations, and A − B = S for a semidefinite S. Free entries are those of `near`."""
        unknown = sp.ImmutableMatrix(*near.shape, lambda *_: sp.Dummy(real=True))
        write, gaps = partial(explicit, values=values | {symbol: unknown}), []
        for part in parts:
            if isinstance(part, sp.Eq):
                gap = write(part.lhs) - write(part.rhs)
            elif (gap := write(part.lhs.args[0])) == unknown:
                gap -= gap.T
            else:
                kinds = (1, 9) if part.rel_op == ">" else (1, 4, 4, 9)
                gap -= trial_matrix(gap.rows, gap.cols, self.rng.choice(kinds), self.rng)
            gaps += list(gap) if gap.is_Matrix else [gap]
        for solution in sp.linsolve([sp.expand(gap.doit()) for gap in gaps], list(unknown)):
            free = dict(zip(unknown, near, strict=True))
            yield sp.ImmutableMatrix(*near.shape, [entry.xreplace(free) for entry in solution])


class _Term(NamedTuple):
    """A term of a sum: a weight times a matrix, or its transpose, that no other term holds."""

    total: Any
    weight: sp.Expr
    symbol: Any
    is_transposed: bool


def _terms(sides: sp.Tuple) -> Iterator[_Term]:
    for total in sp.ordered(sides.atoms(sp.MatAdd)):
        for term in total.args:
            *numbers, matrix = term.args if term.is_Mul else [term]
            name = matrix.arg if isinstance(matrix, sp.Transpose) else matrix
            is_alone = sum(other.has(name) for other in total.args) == 1
            if is_alone and all(number.is_Rational or number.is_Symbol for number in numbers):
                yield _Term(total, sp.Mul(*numbers), name, name != matrix)


def _places(whole: Any, sizes: Point) -> dict[Any, tuple[slice, ...]]:
    """Return the rows and columns of each block that is a name. A name is its own block."""
    if not isinstance(whole, Blocks):
        return {whole: (slice(None), slice(None))}
    ends = ([0, *accumulate(int(n.xreplace(sizes)) for n in axis)] for axis in whole.partitions)
    places = product(*([slice(*pair) for pair in pairwise(axis)] for axis in ends))
    blocks = (block for row in whole.args for block in row)
    return {b: at for b, at in zip(blocks, places, strict=True) if isinstance(b, sp.MatrixSymbol)}


def _may_hold(condition: Any) -> bool:
    if condition.has(LargestEigenvalue):
        return Judge(equation(sp.S.Zero, sp.S.Zero, condition)).is_claimed({})
    return condition is not sp.false


def _is_linear(part: Any, symbol: sp.MatrixSymbol) -> bool:
    def degree(tree: Any) -> int:
        if tree == symbol or not tree.has(symbol):
            return int(tree == symbol)
        if tree.is_Mul:
            return sum(map(degree, tree.args))
        keeps = isinstance(tree, sp.Add | sp.Transpose | sp.Trace | sp.Rel | LeastEigenvalue)
        return max(map(degree, tree.args)) if keeps else 2

    return (is_order(part) or isinstance(part, sp.Eq)) and degree(part) == 1


@lru_cache(maxsize=64)
def _numbers(symbols: tuple[sp.Symbol, ...], region: Any) -> list[Point]:
    claim = equation(sp.Add(*symbols), sp.S.Zero, evaluated(region))
    if claim.condition is sp.false:
        return []
    return list(islice(filter(Judge(claim).is_claimed, points(claim, mild=True)), 12))
