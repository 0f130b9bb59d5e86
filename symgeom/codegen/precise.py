"""Evaluate real expressions at one point, with as many digits as their cancellations need.

Two precisions can agree on a wrong value, so each value carries a bound on its error, and the
precision rises until that is small. Infinities and NaN behave as they do in doubles.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, partial

import sympy as sp

from symgeom.algebra.functions import ELEMENTARY
from symgeom.algebra.timelimit import attempt, within
from symgeom.codegen.plan import Program
from symgeom.errors import InputError
from symgeom.precise.context import mp, precision
from symgeom.precise.reals import RealScope

PRECISIONS = (128, 384, 1280, 4352)  # bits; the third tells 0 from the smallest double
SECONDS = 3  # for one point; mpmath sums some series for longer, at extreme arguments

_WANTED_BITS = 55


class Precise:
    """The outputs of a program as a function of one point, right to the last digit of a double.

    Parameters
    ----------
    program : Program
    outputs : sequence of expressions
        Plain or stable. Floats in them count as exact.
    absolute : float
        An error that is small enough whatever the value. By default it is below any double.

    Examples
    --------
    >>> x = sp.Symbol("x")
    >>> Precise(Program([x]), [(1 - sp.cos(x)) / x**2, sp.log(-x)])([1e-9])
    [0.5, nan]
    """

    def __init__(self, program: Program, outputs: Iterable[sp.Expr], absolute: float = 0.0) -> None:
        self.program, self.outputs, self.absolute = program, list(map(sp.S, outputs)), absolute

    def __call__(self, point: Iterable[float], params: Iterable[float] = ()) -> list[float]:
        """Return the outputs. One that has no real value, or whose error stays large, is NaN."""
        found = self.settled([*point, *params], range(len(self.outputs)))
        return [found.get(k, math.nan) for k in range(len(self.outputs))]

    def settled(
        self, inputs: Sequence[float], wanted: Iterable[int], last: bool = True
    ) -> dict[int, float]:
        """Return those of the `wanted` outputs whose error bound becomes small, by position.

        Only the `last` resort uses the highest precision, at which the two sides of a condition
        count as equal unless they can be told apart. It alone raises `TimeLimitError`.
        """
        found: dict[int, float] = {}
        refine = partial(self._refine, inputs, set(wanted), last, found)
        with precision(PRECISIONS[0]):
            if self._is_elementary:
                refine()
            elif last:
                within(SECONDS, refine, f"the many-digit value at {list(map(float, inputs))}")
            else:
                attempt(SECONDS, refine)
        return found

    @cached_property
    def _is_elementary(self) -> bool:
        """Whether the time is bounded without a watchdog, which is slow to start."""
        exprs = [*self.outputs, *(expr for _, expr in self.program.definitions)]
        return all(f.func in ELEMENTARY for e in exprs for f in e.atoms(sp.Function))

    def _refine(
        self, inputs: Sequence[float], wanted: set[int], last: bool, found: dict[int, float]
    ) -> None:
        ctx, program = mp, self.program
        enough = max(ctx.mpf(self.absolute), ctx.ldexp(1, -1076))
        given = dict(zip((*program.variables, *program.params), map(float, inputs), strict=True))
        for ctx.prec in PRECISIONS if last else PRECISIONS[:-1]:
            point = RealScope(ctx, given, ties=ctx.prec == PRECISIONS[-1])
            for symbol, expr in program.definitions:
                point.values[symbol] = point.value(expr)
            for k in wanted - set(found):
                mid, radius = point.enclose(self.outputs[k])
                if radius <= enough or radius <= ctx.ldexp(abs(mid), -_WANTED_BITS):
                    found[k] = 0.0 if abs(mid) <= radius else float(mid)
            if len(found) == len(wanted):
                return


@lru_cache(maxsize=4096, typed=True)
def as_double(constant: sp.Expr) -> float:
    """Return the double nearest to a real constant."""
    try:
        if not constant.args:
            return float(constant)
        (value,) = Precise(Program(()), [constant])(())
        return value if value == value else float(constant.doit().evalf(30))
    except TypeError:
        raise InputError(f"{constant} is not a real number. Kernels compute with reals.") from None
