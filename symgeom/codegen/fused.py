"""A whole plan as one compiled loop over the points, which releases the interpreter lock."""

from collections.abc import Callable, Sequence
from ctypes import py_object

from symgeom.codegen.backends import MOVES, LoopKind, instructions
from symgeom.codegen.llvm import DOUBLE, REGISTER, WORD, Code, Strided, Value, Variable, compiled
from symgeom.codegen.plan import Plan
from symgeom.codegen.vectormath import traced
from symgeom.numeric.blocks import Array

_WIDEST_POINT = 64  # values, each of which takes an instruction for each lane
_SHORT_PLANS = 500, 2000  # instructions, up to which a plan works on four and on two registers


def compile_fused(plan: Plan, source: str, loop: LoopKind) -> Callable[[Array, Array, Array], None]:
    """Return a function of the points, the parameters and the outputs, which it does not check.

    All are arrays of doubles. The points and the outputs have a row for each point.
    """
    # The steps for one point form a long chain, whose latency other points can hide.
    lanes = REGISTER * 2 ** sum(instructions(plan) <= most for most in _SHORT_PLANS)
    sizes = len(plan.variables), len(plan.params), len(plan.outputs)
    return compiled(_write_loop, 3, lanes, source, loop, *sizes).as_function(*[py_object] * 3)


def _write_loop(
    code: Code, source: str, loop: LoopKind, inputs: int, params: int, outputs: int
) -> None:
    x, out = code.matrix(code.arguments[0]), code.matrix(code.arguments[2])
    u = code.matrix(code.arguments[1], axes=1)
    with code.loop(0, x.rows, code.lanes) as start:
        values = _Tile(code, x, start, inputs, loop).read()
        given = [code.repeated(code.load(u.at(k, 0), DOUBLE)) for k in range(params)]
        if loop == "iteration":
            state = list(map(Variable, values[:outputs]))
            with code.loop(0, MOVES):
                now = [variable.get() for variable in state]
                moved = traced(code, source, [*now, *values[outputs:], *given])
                for variable, value in zip(state, moved, strict=True):
                    variable.set(value)
                code.break_if((moved[-1] > 0.0).all())
            results = [variable.get() for variable in state]
        else:
            results = traced(code, source, [*values, *given])
        _Tile(code, out, start, outputs, loop).write(results)


class _Tile:
    """The points of an array from `start` on, one for each lane, with `width` values each.

    They pass through a buffer if they are fewer, or if their layout is not the one that the kind of
    loop expects. Spare lanes repeat the last point.
    """

    def __init__(
        self, code: Code, array: Strided, start: Value, width: int, loop: LoopKind
    ) -> None:
        self._code, self._width = code, width
        self._array = array._replace(data=array.at(start, 0))
        self._count = code.least(array.rows - start, code.lanes)
        self._is_packed = loop == "points" and 1 < width <= _WIDEST_POINT
        down, across = (WORD * width, WORD) if self._is_packed else (WORD, WORD * code.lanes)
        self._is_direct = (self._count == code.lanes) & (array.down == down)
        if self._is_packed:
            self._is_direct &= array.across == across
        self._used = array._replace(
            data=code.select(self._is_direct, self._array.data, code.buffer(width)),
            down=code.constant(down),
            across=code.select(self._is_direct & (not self._is_packed), array.across, across),
        )

    def read(self) -> list[Value]:
        code, used, width = self._code, self._used, self._width
        with code.when(~self._is_direct), code.loop(0, code.lanes) as i, code.loop(0, width) as k:
            address = self._array.at(code.least(i, self._count - 1), k)
            code.store(used.at(i, k), code.load(address, DOUBLE))
        if not self._is_packed:
            return [code.load(used.at(0, k)) for k in range(width)]
        return [
            code.joined([code.load(used.at(i, k), DOUBLE) for i in range(code.lanes)])
            for k in range(width)
        ]

    def write(self, values: Sequence[Value]) -> None:
        code, used, width = self._code, self._used, self._width
        for column, value in enumerate(values):
            for lane, part in enumerate(value.split() if self._is_packed else [value]):
                code.store(used.at(lane, column), part)
        with code.when(~self._is_direct), code.loop(0, self._count) as i, code.loop(0, width) as k:
            code.store(self._array.at(i, k), code.load(used.at(i, k), DOUBLE))
