"""The machine code that runs an array program on a tile: a few points, one for each lane.

A tile's values lie in a workspace, with a row of lanes for each entry of a node. The values that
all points share lie before those, as single doubles. A routine reads what to do from a table of
integers, in which places are offsets in bytes, and returns the address of the next instruction.
Sizes and patterns are thus data, and a routine serves every program that has its formula.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import mul

from symgeom.codegen.backends import MOVES
from symgeom.codegen.llvm import DOUBLE, INTEGER, WORD, Code, Strided, Value, Variable
from symgeom.codegen.vectormath import fma, maximum, traced

ARITY = 5


def driver(code: Code) -> None:
    """Run the instructions on each tile. Each begins with its routine's address; 0 ends them."""
    table, work, arrays, points = code.arguments
    with code.loop(0, points, code.lanes) as start:
        count, instruction = code.least(points - start, code.lanes), Variable(table)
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


def formulas(code: Code, source: str, inputs: int, params: int, summed: Sequence[bool]) -> Value:
    """Apply a plan to each entry. A row may hold several vectors, which are taken in turn.

    Table: the bytes of a row, the places of the parameters and the outputs, and a counted list of
    the places of each entry's inputs. An output that is `summed` has one row, for its sum.
    """
    at = _Instruction(code)
    row, shared, outputs = (
        at.integer(),
        *([at.place() for _ in range(n)] for n in (params, len(summed))),
    )
    entries = at.cursor.get()
    with code.loop(0, row, at.row) as part:
        at.cursor.set(entries)
        sums = {k: Variable(code.vector(0.0)) for k, is_summed in enumerate(summed) if is_summed}
        with at.counted() as entry:
            given = [code.load(at.work + part + at.integer()) for _ in range(inputs)]
            given += [at.value(place + WORD * entry, per_point=False) for place in shared]
            for k, value in enumerate(traced(code, source, given)):
                if k in sums:
                    sums[k].set(sums[k].get() + value)
                else:
                    code.store(outputs[k] + part + row * entry, value)
        for k, total in sums.items():
            code.store(outputs[k] + part, total.get())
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

    Table: the row's place, the place of a counter that starts at 0, and the bytes to go back.
    """
    at = _Instruction(code)
    done, counter, back = code.load(at.place()), at.place(), at.integer()
    moves = code.load(counter, INTEGER) + 1
    is_over = (done > 0.0).all() | (moves == MOVES)
    code.store(counter, code.select(is_over, 0, moves))
    return code.select(is_over, at.cursor.get(), at.cursor.get() - back)
