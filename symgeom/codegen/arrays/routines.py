"""The machine code that runs an array program on a tile: a few points, one for each lane.

A tile's values lie in a workspace, with a row of lanes for each entry of a node. The values that
all points share lie before those, as single doubles. A routine reads what to do from a table of
integers, in which places are offsets in bytes, and returns the address of the next instruction.
Sizes and patterns are thus data, and a routine serves every program that has its formula.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import mul

from symgeom.codegen.llvm import DOUBLE, INTEGER, WORD, Code, Strided, Value, Variable
from symgeom.codegen.vectormath import absolute, fma, log, maximum, traced

ARITY = 5
CACHE_LINE = 64  # bytes

_PRODUCT_RANGE = 1e-290, 1e290


def driver(code: Code) -> None:
    """Run the instructions on each tile. Each begins with its routine's address; 0 ends them.

    The arguments are three arrays (the table, room for the workspace, and the doubles with which
    that begins), the address of the caller's arrays, and the number of points.
    """
    table, room, first = (code.matrix(array, axes=1) for array in code.arguments[:3])
    work, (arrays, points) = (room.data + (CACHE_LINE - 1)) & -CACHE_LINE, code.arguments[3:]
    with code.loop(0, WORD * first.rows, WORD) as offset:
        code.store(work + offset, code.load(first.data + offset, DOUBLE))
    with code.loop(0, points, code.lanes) as start:
        count, instruction = code.least(points - start, code.lanes), Variable(table.data)
        with code.loop(0, 2**62):
            code.break_if((routine := code.load(instruction.get(), INTEGER)) == 0)
            instruction.set(
                code.call(routine, instruction.get() + WORD, work, arrays, start, count)
            )


class _Instruction:
    """The arguments of a routine: its table, the workspace, and `count` points from `start` on."""

    def __init__(self, code: Code) -> None:
        table, self.work, self._arrays, self.start, self.count = code.arguments
        self.code, self.row, self.cursor = code, WORD * code.lanes, Variable(table)

    def _next(self) -> Value:
        self.cursor.set((address := self.cursor.get()) + WORD)
        return address

    def integer(self) -> Value:
        """Read a whole number from the table."""
        return self.code.load(self._next(), INTEGER)

    def number(self) -> Value:
        """Read a double from the table, into every lane."""
        return self.value(self._next(), per_point=False)

    def place(self) -> Value:
        """Read an offset from the table, and return its address in the workspace."""
        return self.work + self.integer()

    def array(self) -> Strided:
        """Read the number of one of the caller's arrays, which has a column for each point."""
        return self.code.matrix(self.code.load(self._arrays + WORD * self.integer(), INTEGER))

    def value(self, address: Value, per_point: bool = True) -> Value:
        """Return a row, or a shared double in every lane."""
        code = self.code
        return code.load(address) if per_point else code.repeated(code.load(address, DOUBLE))

    @contextmanager
    def counted(self) -> Iterator[Value]:
        """Read a count, and repeat so many times."""
        with self.code.loop(0, self.integer()) as number:
            yield number


def load(code: Code) -> Value:
    """Copy from an array to rows. Table: array, place. Spare lanes repeat the last point."""
    at = _Instruction(code)
    array, rows = at.array(), at.place()
    is_direct = (at.count == code.lanes) & (array.across == WORD)
    with code.when(is_direct), code.loop(0, array.rows) as k:
        code.store(rows + at.row * k, code.load(array.at(k, at.start)))
    with code.when(~is_direct):
        points = [array.at(0, at.start + code.least(at.count - 1, i)) for i in range(code.lanes)]
        with code.loop(0, array.rows) as k:
            lanes = [code.load(point + array.down * k, DOUBLE) for point in points]
            code.store(rows + at.row * k, code.joined(lanes))
    return at.cursor.get()


def store(code: Code) -> Value:
    """Copy from rows to a contiguous array. Table: array, place."""
    at = _Instruction(code)
    array, rows = at.array(), at.place()
    with code.when(at.count == code.lanes), code.loop(0, array.rows) as k:
        code.store(array.at(k, at.start), code.load(rows + at.row * k))
    with (
        code.when(at.count < code.lanes),
        code.loop(0, array.rows) as k,
        code.loop(0, at.count) as i,
    ):
        code.store(array.at(k, at.start + i), code.load(rows + at.row * k + WORD * i, DOUBLE))
    return at.cursor.get()


class _Sum:
    """A sum over the entries."""

    def __init__(self, code: Code) -> None:
        self._code, self._total = code, Variable(code.vector(0.0))

    def add(self, value: Value) -> None:
        self._total.set(self._total.get() + value)

    def result(self) -> Value:
        return self._total.get()


class _SumOfLogs(_Sum):
    """A sum of logarithms, which is the logarithm of a product for as long as that is in range."""

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self._product = Variable(code.vector(1.0))

    def add(self, value: Value) -> None:
        code, before = self._code, self._product.get()
        self._product.set(after := before * value)
        is_in_range = (after > _PRODUCT_RANGE[0]) & (after < _PRODUCT_RANGE[1])
        with code.when(~is_in_range.all()), code.loop(0, 2) as k:
            super().add(log(code.select(is_in_range, 1.0, code.select(k == 0, before, value))))
            self._product.set(code.select(is_in_range, after, 1.0))

    def result(self) -> Value:
        return super().result() + log(self._product.get())


_SUMS = {"sum": _Sum, "sum of logs": _SumOfLogs}


def formulas(code: Code, source: str, inputs: int, params: int, uses: Sequence[str]) -> Value:
    """Apply a plan to each entry. A row may hold several vectors, which are taken in turn.

    Table: the bytes of a row, the places of the parameters and the outputs, and a counted list of
    the places of each entry's inputs. What is kept of each output is its ``"entries"``, or in one
    row their ``"sum"`` or their ``"sum of logs"``.
    """
    at = _Instruction(code)
    row, shared = at.integer(), [at.place() for _ in range(params)]
    outputs, entries = [at.place() for _ in uses], at.cursor.get()
    with code.loop(0, row, at.row) as part:
        at.cursor.set(entries)
        sums = {k: _SUMS[use](code) for k, use in enumerate(uses) if use in _SUMS}
        with at.counted() as entry:
            given = [code.load(at.work + part + at.integer()) for _ in range(inputs)]
            given += [at.value(place + WORD * entry, per_point=False) for place in shared]
            for k, value in enumerate(traced(code, source, given)):
                if k in sums:
                    sums[k].add(value)
                else:
                    code.store(outputs[k] + part + row * entry, value)
        for k, total in sums.items():
            code.store(outputs[k] + part, total.result())
    return at.cursor.get()


def polynomial(code: Code, kinds: Sequence[Sequence[bool]], is_over_points: bool) -> Value:
    """Add up terms. A kind of term says of each of its factors whether that varies by point.

    Table: the place of the result, or the array to which its sum over the points is added, and a
    counted list of entries. Each has a counted list for each kind, of a number and some places.
    """
    at = _Instruction(code)
    out = at.array().data if is_over_points else at.place()
    is_point = code.joined(list(map(code.constant, range(code.lanes)))) < code.repeated(at.count)
    with at.counted() as entry:
        total = Variable(code.vector(0.0))
        for kind in kinds:
            with at.counted():
                number, *factors = at.number(), *(at.value(at.place(), varies) for varies in kind)
                total.set(fma(reduce(mul, factors[::-1]), number, total.get()))
        if is_over_points:
            added = code.select(is_point, total.get(), 0.0).sum()
            code.store(out + WORD * entry, code.load(out + WORD * entry, DOUBLE) + added)
        else:
            code.store(out + at.row * entry, total.get())
    return at.cursor.get()


def product(code: Code, is_per_point: bool, height: int) -> Value:
    """Multiply full matrices, `height` rows at a time. The first may be shared by all points.

    Table: the three lengths, and for each factor and the result its place and its two strides.
    """
    at = _Instruction(code)
    p, q, r = (at.integer() for _ in range(3))
    A, B, C = (
        Strided(at.place(), *shape, at.integer(), at.integer())
        for shape in ((p, q), (q, r), (p, r))
    )
    with code.loop(0, r) as j, code.loop(0, p, height) as first:
        rows = [code.least(first + i, p - 1) for i in range(height)]
        sums = [Variable(code.vector(0.0)) for _ in rows]
        with code.loop(0, q) as k:
            right = code.load(B.at(k, j))
            for i, total in zip(rows, sums, strict=True):
                total.set(fma(at.value(A.at(i, k), is_per_point), right, total.get()))
        for i, total in zip(rows, sums, strict=True):
            code.store(C.at(i, j), total.get())
    return at.cursor.get()


def pivots(code: Code) -> Value:
    """Find the D of a full matrix L D Lᵀ, or NaN. Table: as `_square` reads, the result's place."""
    at = _Instruction(code)
    A, out = _square(at, 1), at.place()
    with code.loop(0, A.rows) as k:
        pivot = code.load(A.at(k, k))
        code.store(out + at.row * k, code.select(pivot > 0.0, pivot, math.nan))
        reciprocal = -1.0 / pivot
        with code.loop(k + 1, A.rows) as i:
            factor = code.load(A.at(i, k)) * reciprocal
            with code.loop(k + 1, i + 1) as j:
                code.store(A.at(i, j), fma(factor, code.load(A.at(j, k)), code.load(A.at(i, j))))
    return at.cursor.get()


def gauss_jordan(code: Code, is_inverse: bool) -> Value:
    """Find the inverse of a full matrix, or else its log determinant, which is NaN unless det > 0.

    Table: as `_square` reads, the result's place. Each lane has its own partial pivoting.
    """
    at = _Instruction(code)
    A, out = _square(at, 1 + is_inverse), at.place()
    logs, sign = _SumOfLogs(code), Variable(code.vector(1.0))
    with code.loop(0, A.rows) as k:
        with code.loop(k + 1, A.rows) as i:
            is_larger = absolute(code.load(A.at(i, k))) > absolute(code.load(A.at(k, k)))
            sign.set(code.select(is_larger, -sign.get(), sign.get()))
            with code.when(~(~is_larger).all()), code.loop(k, A.columns) as j:
                upper, lower = code.load(A.at(k, j)), code.load(A.at(i, j))
                code.store(A.at(k, j), code.select(is_larger, lower, upper))
                code.store(A.at(i, j), code.select(is_larger, upper, lower))
        logs.add(absolute(pivot := code.load(A.at(k, k))))
        sign.set(sign.get() * code.select(pivot > 0.0, 1.0, code.select(pivot < 0.0, -1.0, 0.0)))
        reciprocal = 1.0 / pivot
        with code.loop(k + 1, A.columns) as j:
            code.store(A.at(k, j), code.load(A.at(k, j)) * reciprocal)
        with code.loop(0 if is_inverse else k + 1, A.rows) as i, code.when(i != k):
            factor = -code.load(A.at(i, k))
            with code.loop(k + 1, A.columns) as j:
                code.store(A.at(i, j), fma(factor, code.load(A.at(k, j)), code.load(A.at(i, j))))
    if is_inverse:
        with code.loop(0, A.rows) as i, code.loop(0, A.rows) as j:
            code.store(out + at.row * (A.rows * i + j), code.load(A.at(i, A.rows + j)))
    else:
        code.store(out, code.select(sign.get() > 0.0, logs.result(), math.nan))
    return at.cursor.get()


def _square(at: _Instruction, width: int) -> Strided:
    """Read an order and two places, and copy a matrix from one to the other, perhaps beside I."""
    code, order, source = at.code, at.integer(), at.place()
    A = Strided(at.place(), order, width * order, at.row * width * order, code.constant(at.row))
    with code.loop(0, order) as i, code.loop(0, order) as j:
        code.store(A.at(i, j), code.load(source + at.row * (order * i + j)))
        if width == 2:
            code.store(A.at(i, order + j), code.select(i == j, 1.0, 0.0))
    return A


def largest(code: Code) -> Value:
    """Take the largest of each run of rows. Table: the two places, a counted list of lengths."""
    at = _Instruction(code)
    rows, out = Variable(at.place()), at.place()
    with at.counted() as entry:
        found = Variable(code.load(rows.get()))
        with at.counted():
            found.set(maximum(found.get(), code.load(rows.get())))
            rows.set(rows.get() + at.row)
        code.store(out + at.row * entry, found.get())
    return at.cursor.get()


def repeat(code: Code) -> Value:
    """Go back, unless a row is positive in all lanes or that has been done often enough.

    Table: the row's place, the most passes, and the bytes to go back. The passes are counted in the
    first word of the workspace.
    """
    at = _Instruction(code)
    done, most, back = code.load(at.place()), at.integer(), at.integer()
    passes = code.load(at.work, INTEGER) + 1
    is_over = (done > 0.0).all() | (passes == most)
    code.store(at.work, code.select(is_over, 0, passes))
    return code.select(is_over, at.cursor.get(), at.cursor.get() - back)
