"""The numba back end: a whole plan as one vectorised loop that releases the interpreter lock."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from symgeom.errors import require
from symgeom.kernels.plan import Plan
from symgeom.kernels.printer import PYTHON_LOGIC, Dialect, calls
from symgeom.numeric.blocks import Array

TILE = 64

NUMBA = Dialect(
    "numba",
    PYTHON_LOGIC
    | calls("vector.", "exp expm1 log log1p sinh cosh tanh")
    | calls("math.", "sqrt sin cos tan asin acos atan asinh acosh atanh erf erfc gamma")
    | calls("np.", "abs Fold=abs sign floor Ceiling=ceil")
    | {
        "inf": "math.inf",
        "nan": "math.nan",
        "not": "(not {0})",
        "select": "({1} if {0} else {2})",
        "pow": "math.pow({0}, {1})",
        "shift": "({0} if {0} > {1} else {1})",
        "max": "np.maximum({0}, {1})",
        "min": "np.minimum({0}, {1})",
        "atan2": "math.atan2({0}, {1})",
        "loggamma": "math.lgamma({0})",
    },
)

# Inputs and outputs pass through one buffer, at offsets that are constants. So the compiler can
# see that they do not overlap, whatever the layout of the caller's arrays, and `out` may be `rows`.
_HEAD = """\
def kernel(rows, params, out):
    vector.prefer_wide()
{params}
    tile = np.zeros({size})
    for start in range(0, rows.shape[1], {tile}):
        load(rows, start, tile)
"""
_ONCE = """\
        for i in range({tile}):
{body}
        store(tile, {first_output}, out, start)
"""
_REPEATED = """\
        for _ in range({repeats}):
            finished = 0
            for i in range({tile}):
{body}
                finished += tile[{last_output} + i] > 0.0
            if finished == {tile}:
                break
        store(tile, 0, out, start)
"""


def fused_source(plan: Plan, repeats: int = 0) -> str:
    """Return the source of the loop; `InputError` if numba lacks one of its functions.

    With `repeats`, the outputs replace the first inputs, and the plan runs up to so many times on
    each tile, until its last output is positive at every point.
    """
    first = 0 if repeats else len(plan.variables)
    body = [f"{x} = tile[{k * TILE} + i]" for k, x in enumerate(plan.variables)]
    body += [f"{name} = {NUMBA.doprint(value)}" for name, value in plan.steps]
    body += [
        f"tile[{k * TILE} + i] = {NUMBA.doprint(y)}" for k, y in enumerate(plan.outputs, first)
    ]
    return (_HEAD + (_REPEATED if repeats else _ONCE)).format(
        params="\n".join(f"    {p} = params[{k}]" for k, p in enumerate(plan.params)),
        size=(len(plan.variables) + len(plan.outputs)) * TILE,
        tile=TILE,
        repeats=repeats,
        body="\n".join(" " * (16 if repeats else 12) + line for line in body),
        first_output=first * TILE,
        last_output=(len(plan.outputs) - 1) * TILE,
    )


def compile_fused(source: str) -> Callable[[Array, Array, Array], None]:
    """Compile the source that `fused_source` printed."""
    numba = require("numba", "fast")
    namespace = dict(_namespace())
    exec(source, namespace)  # printed from a plan, which holds no text of the user's
    read, write = _array_types()
    vector = numba.types.Array(numba.float64, 1, "A", readonly=True)
    jit = numba.njit(numba.void(read, vector, write), nogil=True, error_model="numpy")
    return jit(namespace["kernel"])


def compile_seconds(operations: int) -> float:
    """Return a rough cost of compiling. The first kernel also pays for starting numba."""
    return (0.4 if _namespace.cache_info().currsize else 1.5) + 2e-3 * operations


def _array_types() -> tuple[Any, Any]:
    types = require("numba", "fast").types
    return types.Array(types.float64, 2, "A", readonly=True), types.Array(types.float64, 2, "A")


@cache
def _namespace() -> dict[str, Any]:
    from symgeom.kernels import vectormath

    jit = require("numba", "fast").njit
    return {"np": np, "math": math, "vector": vectormath, "load": jit(_load), "store": jit(_store)}


# Unsigned indices spare the test for a negative one, which would stop these from vectorising.
def _load(rows: Array, start: int, tile: Array) -> None:
    for k in range(rows.shape[0]):
        for i in range(min(TILE, rows.shape[1] - start)):
            tile[np.uint64(k * TILE + i)] = rows[k, np.uint64(start + i)]


def _store(tile: Array, offset: int, out: Array, start: int) -> None:
    for k in range(out.shape[0]):
        for i in range(min(TILE, out.shape[1] - start)):
            out[k, np.uint64(start + i)] = tile[np.uint64(offset + k * TILE + i)]
