"""The numba back end: a whole plan as one vectorised loop that releases the interpreter lock."""

import hashlib
import math
import pickle
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, Literal

import numpy as np

from symgeom.codegen import disk_cache
from symgeom.codegen.plan import Plan
from symgeom.codegen.printer import NUMBA, defined
from symgeom.codegen.statements import Assign, Entry, steps_of
from symgeom.errors import require
from symgeom.numeric.blocks import Array

Loop = Literal["rows", "points", "iteration"]
"""The kind of loop that runs a plan over its arrays.

With ``"rows"`` they may have any layout, and may overlap. ``"points"`` is quicker when each point's
values lie side by side. An ``"iteration"`` is one move whose outputs are its first inputs, and
whose last output is positive once it has finished; a run makes one move or several.
"""

LOADING_SHARE = 0.3
"""The cost of loading a kernel from disk, as a share of `compile_seconds`."""

_WIDEST_POINT = 8  # the longest stride that LLVM loads by shuffles
_LARGEST_INTERLEAVED = 200  # operations
_MOVES = 12
# A tile is a block of points. An iteration runs until all points of its tile have converged, so
# its tile is short. Other tiles fill about 16 kB.
_ITERATION_TILE = 64

_POINTS = """\
def kernel(x, params, out):
    hints.prefer_wide()
{params}
    for i in range(len(out) // {outputs}):
{body}
"""
# Inputs and outputs pass through one tile, at offsets that are constants. So the compiler can see
# that they do not overlap, whatever the caller's arrays are.
_TILES = """\
def kernel(rows, params, out):
    hints.prefer_wide()
{params}
    tile = np.zeros(({inputs} + {outputs})*{tile})
    for start in range(0, rows.shape[1], {tile}):
        load(rows, start, tile, {tile})
"""
_ROWS = """\
        for i in range({tile}):
{body}
        store(tile, {inputs}*{tile}, out, start, {tile})
"""
_ITERATION = """\
        width = min({tile}, rows.shape[1] - start)
        for _ in range({moves}):
            for i in range(width):
{body}
            finished = 0
            for i in range(width):
                finished += tile[({outputs} - 1)*{tile} + i] > 0.0
            if finished == width:
                break
        store(tile, 0, out, start, {tile})
"""
_SPARSE_PRODUCT = """\
def kernel(out, rows, columns, entries, x):
    hints.prefer_wide()
    for k in range(len(entries)):
        row, column, entry = rows[k], columns[k], entries[k]
        for i in range(out.shape[1]):
            out[row, np.uint64(i)] += entry*x[column, np.uint64(i)]
"""
_ENTRYWISE = """\
def kernel(out, {arguments}):
    hints.prefer_wide()
    for entry in range(out.shape[1]):
        e = np.uint64(entry)
{entry}
        for point in range(out.shape[2]):
            i = np.uint64(point)
{body}
"""


def fused_source(plan: Plan, loop: Loop) -> str:
    """Return the source of the loop; `InputError` if numba lacks one of its functions."""
    inputs, outputs = len(plan.variables), len(plan.outputs)
    tile = _ITERATION_TILE if loop == "iteration" else 64 * max(1, 32 // (inputs + outputs))
    if loop == "points" and max(inputs, outputs) <= _WIDEST_POINT:
        template, indent = _POINTS, 8
        reads = [("x", f"{inputs}*i + {k}") for k in range(inputs)]
        writes = [("out", f"{outputs}*i + {k}") for k in range(outputs)]
    else:
        tail, indent, first = (_ITERATION, 16, 0) if loop == "iteration" else (_ROWS, 12, inputs)
        places = [("tile", f"{k * tile} + i") for k in range(inputs + outputs)]
        template, reads, writes = _TILES + tail, places[:inputs], places[first : first + outputs]
    steps, results = steps_of(plan, NUMBA.target)
    sources, targets = ([Entry("entry", place) for place in side] for side in (reads, writes))
    body = [*map(Assign, plan.variables, sources), *steps, *map(Assign, targets, results)]
    hint = f"\n{' ' * indent}hints.interleave()" * (plan.operations.total() <= _LARGEST_INTERLEAVED)
    return template.format(
        params="\n".join(f"    {p} = params[{k}]" for k, p in enumerate(plan.params)),
        body=NUMBA.source(body, indent) + hint,
        inputs=inputs,
        outputs=outputs,
        tile=tile,
        moves=_MOVES,
    )


def is_flat(source: str) -> bool:
    """Say whether the arrays of a loop are vectors, with the values of each point side by side."""
    return source.startswith("def kernel(x,")


@lru_cache(maxsize=256)
def compile_fused(source: str) -> Callable[[Array, Array, Array], None]:
    """Compile what `fused_source` printed, as a function of inputs, parameters and outputs."""
    numba = require("numba", "fast")
    array = partial(numba.types.Array, numba.float64)
    shape = (1, "C") if is_flat(source) else (2, "A")
    signature = numba.void(
        array(*shape, readonly=True), array(1, "A", readonly=True), array(*shape)
    )
    return _compiled(source, signature)


def entrywise_source(plan: Plan) -> str:
    """Return a loop over entries and points, as ``kernel(out, *indices, *variables, *params)``."""
    ks = range(len(plan.variables))
    arguments = [*(f"index{k}" for k in ks), *(f"of_{s}" for s in plan.variables + plan.params)]
    entry = [*(f"row{k} = index{k}[e]" for k in ks), *(f"{p} = of_{p}[e, 0]" for p in plan.params)]
    steps, results = steps_of(plan, NUMBA.target)
    sources = [Entry("entry", (f"of_x{k}", f"row{k}, i")) for k in ks]
    targets = [Entry("entry", ("out", f"{k}, e, i")) for k in range(len(results))]
    body = [*map(Assign, plan.variables, sources), *steps, *map(Assign, targets, results)]
    hint = f"\n{' ' * 12}hints.interleave()" * (plan.operations.total() <= _LARGEST_INTERLEAVED)
    return _ENTRYWISE.format(
        arguments=", ".join(arguments),
        entry="\n".join(" " * 8 + line for line in entry),
        body=NUMBA.source(body, 12) + hint,
    )


@lru_cache(maxsize=1024)
def compile_entrywise(source: str) -> Callable[..., None]:
    """Compile what `entrywise_source` printed."""
    types, header = require("numba", "fast").types, source.partition("\n")[0]
    indices = [types.Array(types.uintp, 1, "C", readonly=True)] * header.count("index")
    values = [types.Array(types.float64, 2, "C", readonly=True)] * header.count("of_")
    return _compiled(source, types.void(types.float64[:, :, ::1], *indices, *values))


@cache
def compile_sparse_product() -> Callable[..., None]:
    """Compile ``add(out, rows, columns, entries, x)``, which adds a sparse matrix times x."""
    types = require("numba", "fast").types
    array = partial(types.Array, layout="C", readonly=True)
    matrix = array(types.uintp, 1), array(types.uintp, 1), array(types.float64, 1)
    signature = types.void(types.float64[:, ::1], *matrix, array(types.float64, 2))
    return _compiled(_SPARSE_PRODUCT, signature)


def _compiled(source: str, signature: Any) -> Callable[..., None]:
    """Load or compile a kernel. The hints and the stored form use internals that may change."""
    jit = partial(require("numba", "fast").njit, nogil=True, error_model="numpy")
    name = f"kernel_{hashlib.sha256(source.encode()).hexdigest()}"

    def function(text: str) -> Callable[..., None]:
        found = defined(text, _namespace())
        found.__qualname__ = name  # the linker must not confuse those of two processes
        return found

    with suppress(Exception):
        if stored := disk_cache.read(disk_cache.key_of(source)):
            from numba.core.compiler import CompileResult

            kernel = jit()(function(source))
            kernel.targetctx.refresh()
            kernel.add_overload(CompileResult._rebuild(kernel.targetctx, *pickle.loads(stored)))
            kernel.disable_compile()
            return kernel
    try:
        kernel = jit(signature)(function(source))
    except Exception:
        kernel = jit(signature)(function(re.sub(r"hints\.\w+\(\)", "pass", source)))
    with suppress(Exception):
        from numba.core.serialize import dumps

        (result,) = kernel.overloads.values()
        if not result.library.has_dynamic_globals:  # addresses hold only in this process
            disk_cache.write(disk_cache.key_of(source), dumps(result._reduce()))
    return kernel


def are_stored(sources: Iterable[str | None]) -> bool:
    """Say whether these kernels can all be loaded from disk."""
    with suppress(Exception):
        return all(disk_cache.read(disk_cache.key_of(source)) for source in sources if source)
    return False


def compile_seconds(operations: int) -> float:
    """Return a rough cost of compiling. The first kernel also pays for starting numba."""
    return (0.4 if _namespace.cache_info().currsize else 1.5) + 2e-3 * operations


@cache
def _namespace() -> dict[str, Any]:
    from symgeom.codegen import hints, vectormath

    jit = require("numba", "fast").njit
    return {
        "__name__": __name__,
        "np": np,
        "math": math,
        "vector": vectormath,
        "hints": hints,
        "load": jit(_load),
        "store": jit(_store),
    }


# Unsigned indices spare the test for a negative one, which would stop these from vectorising.
def _load(rows: Array, start: int, tile: Array, size: int) -> None:
    for k in range(rows.shape[0]):
        for i in range(min(size, rows.shape[1] - start)):
            tile[np.uint64(k * size + i)] = rows[k, np.uint64(start + i)]


def _store(tile: Array, offset: int, out: Array, start: int, size: int) -> None:
    for k in range(out.shape[0]):
        for i in range(min(size, out.shape[1] - start)):
            out[k, np.uint64(start + i)] = tile[np.uint64(offset + k * size + i)]
