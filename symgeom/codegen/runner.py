"""A plan, and the back end that runs it."""

import importlib.util
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from symgeom.codegen.fused import (
    LOADING_SHARE,
    Loop,
    are_stored,
    compile_fused,
    compile_seconds,
    fused_source,
    is_flat,
)
from symgeom.codegen.plan import Plan, Program, make_plan
from symgeom.codegen.printer import NUMBA, NUMPY, defined
from symgeom.codegen.statements import Assign, Results, Statement, steps_of, used
from symgeom.errors import InputError, require
from symgeom.numeric.blocks import Array, for_blocks, thread_count

BACKENDS = ("auto", "numpy", "numba")

_TEMPORARY_DOUBLES = 2**20
_SHORTEST_BLOCK, _LONGEST_BLOCK = 2**16, 2**19  # for one thread
_LARGEST_FUSED = 5000  # operations; compiling grows faster than linearly past this
_SECONDS_PER_CALL = 2e-5  # of NumPy's set-up, which numba saves too
_SECONDS_PER_FLOAT = 5e-8  # for an operation of the interpreter

_FLOATS = replace(NUMBA, templates={**NUMBA.templates, "results": "return [{0}]"})
_SCALAR_NP = SimpleNamespace(
    abs=abs,
    sign=lambda a: float(np.sign(a)),
    floor=lambda a: float(math.floor(a)),
    ceil=lambda a: float(math.ceil(a)),
    maximum=lambda a, b: a if a > b or math.isnan(a) else b,
    minimum=lambda a, b: a if a < b or math.isnan(a) else b,
)

compiling = threading.Lock()


def check_backend(backend: str) -> str:
    """Return `backend`, if it names one that can run here."""
    if backend not in BACKENDS:
        raise InputError(f"backend is {backend!r}, but must be one of {', '.join(BACKENDS)}.")
    if backend == "numba":
        require("numba", "fast")
    return backend


def has_numba() -> bool:
    """Return whether numba is installed and imports."""
    try:
        return bool(importlib.util.find_spec("numba") and require("numba", "fast"))
    except (ImportError, InputError):
        return False


class Runner:
    """Runs one plan on arrays that hold a row for each variable and a column for each point.

    With ``backend="auto"`` it starts on NumPy. numba takes over, if it is installed, once the time
    that NumPy has spent or is about to spend would have paid for compiling.
    """

    def __init__(self, plan: Plan, backend: str, loop: Loop) -> None:
        self.plan, self.backend, self.loop = plan, backend, loop
        self._fused: Callable[[Array, Array, Array], None] | None = None
        self._numpy_seconds, self._size, self._is_flat = 0.0, plan.operations.total(), False
        self._numpy_block = min(2**14, max(512, _TEMPORARY_DOUBLES // (1 + len(plan.steps))))

    @cached_property
    def _blocked(self) -> Callable[..., list[Any]]:
        return on_numpy(self.plan)

    def _fused_plan(self) -> Plan:
        return self.plan

    @cached_property
    def _fused_source(self) -> str | None:
        if self.backend == "numba":
            return fused_source(self._fused_plan(), self.loop)
        if self._size > _LARGEST_FUSED:
            return None
        try:
            return fused_source(self._fused_plan(), self.loop)
        except InputError:
            return None

    @property
    def is_fused(self) -> bool:
        """Whether numba has taken over."""
        return self._fused is not None

    @property
    def source(self) -> str:
        """The source that runs now."""
        return (self.prepare(0) and self._fused_source) or str(self._blocked.__doc__)

    def prepare(self, points: float) -> bool:
        """Choose the back end for so many coming points, and return whether it is numba."""
        if self._fused is None and self._is_due(points) and (source := self._usable_source):
            with compiling:
                self._is_flat = is_flat(source)
                self._fused = self._fused or compile_fused(source)
        return self._fused is not None

    def _is_due(self, points: float) -> bool:
        if self.backend != "auto":
            return self.backend == "numba"
        share = (self._numpy_seconds + 1e-9 * self._size * points) / compile_seconds(self._size)
        return share > 1 or (share > LOADING_SHARE and self._is_stored)

    @cached_property
    def _is_stored(self) -> bool:
        return are_stored([self._fused_source])

    @cached_property
    def _usable_source(self) -> str | None:
        return self._fused_source if has_numba() else None

    def run_few(self, x: Array, params: Array) -> Array:
        """Return the outputs for a few points, with little set-up.

        Both are contiguous vectors, in which the values of each point lie side by side.
        """
        inputs, outputs = len(self.plan.variables), len(self.plan.outputs)
        out = np.empty(len(x) // inputs * outputs)
        if self._fused and self._is_flat:
            self._fused(x, params, out)
            return out
        if self._fused:
            self._fused(x.reshape(-1, inputs).T, params, out.reshape(-1, outputs).T)
            return out
        if len(x) == inputs and self.backend == "auto" and not self.prepare(1):
            self._numpy_seconds += _SECONDS_PER_FLOAT * self._size
            with suppress(ArithmeticError, ValueError):  # NumPy has inf or NaN there
                return np.array(self._on_floats(*x.tolist(), *params.tolist()), np.float64)
        self.run(x.reshape(-1, inputs).T, params, out.reshape(-1, outputs).T)
        return out

    @cached_property
    def _on_floats(self) -> Callable[..., list[float]]:
        """The plan on Python's floats, which for one point are much quicker than arrays."""
        try:
            steps, outputs = steps_of(self.plan, _FLOATS.target)
            body = _FLOATS.source([*steps, Results(outputs)], 4)
        except InputError:
            body = "    raise ValueError"
        return defined(_header(self.plan) + body, {"math": math, "vector": math, "np": _SCALAR_NP})

    def run(self, rows: Array, params: Array, out: Array | None = None) -> Array:
        """Return the outputs, shape (outputs, n), on this thread."""
        n = rows.shape[1]
        result = np.empty((len(self.plan.outputs), n)) if out is None else out
        if self.prepare(n):
            self._run_fused(rows, params, result)
            return result

        def work(block: slice) -> None:
            self._run_block(rows[:, block].copy(), params, result[:, block])

        for_blocks(work, n, self._numpy_block)
        return result

    def _run_fused(self, rows: Array, params: Array, out: Array) -> None:
        assert self._fused
        if self._is_flat:
            rows, out = rows.T.ravel(), out.T.reshape(-1, copy=False)
        self._fused(rows, params, out)

    def _run_block(self, rows: Array, params: Array, out: Array) -> None:
        for k, values in enumerate(self._timed(self._blocked, rows, params)):
            out[k] = values

    def _timed(self, function: Callable[..., list[Any]], rows: Array, params: Array) -> list[Any]:
        """Call a function of `on_numpy`, and count its time as what numba could save."""
        started = time.thread_time()
        results = function(*rows, *params)
        self._numpy_seconds += time.thread_time() - started + _SECONDS_PER_CALL
        return results

    def map(self, points: Array, params: Array) -> Array:
        """Return the outputs, shape (n, outputs), for points of shape (n, variables)."""
        out = np.empty((len(points), len(self.plan.outputs)))
        self.spread(lambda block: self.run(points[block].T, params, out[block].T), len(points))
        return out

    def spread(self, work: Callable[[slice], Any], n: int) -> None:
        """Call `work`, which runs this plan, on blocks of n points, threaded where that helps."""
        if self.prepare(n):  # the threads synchronise between blocks, so use few blocks
            size, most = min(max(-(-n // thread_count()), _SHORTEST_BLOCK), _LONGEST_BLOCK), None
        else:  # NumPy takes the interpreter lock between its calls, and so can use few threads
            size, most = _SHORTEST_BLOCK, 2 if self._numpy_block >= 2**13 else 1
        for_blocks(work, n, size, parallel=True, most=most)


def _header(plan: Plan) -> str:
    return f"def kernel({', '.join(s.name for s in plan.variables + plan.params)}):\n"


def on_numpy(plan: Plan) -> Callable[..., list[Any]]:
    """Return a plan as a function of an array for each variable and a number for each parameter."""
    steps, outputs = steps_of(plan, NUMPY.target)
    inputs = plan.variables + plan.params
    body = NUMPY.source(_with_deletions([*steps, Results(outputs)], set(inputs)), 4)
    is_plain = plan.operations.keys() <= {"arithmetic", "exp", "log"}
    return defined(f"{_header(plan)}{body}\n", {"np": np} if is_plain else _with_scipy())


@cache
def _with_scipy() -> dict[str, Any]:
    namespace = {"np": np, "special": importlib.import_module("scipy.special")}
    exec("\n".join(NUMPY.helpers.values()), namespace)  # the records' own text
    return namespace


def _with_deletions(statements: list[Statement], inputs: set[sp.Symbol]) -> list[Statement]:
    """Delete each temporary after its last use, so that the next one gets memory still in cache."""
    needed, backwards = inputs | used(statements[-1]), statements[-1:]
    for statement in reversed(statements[:-1]):
        last_used = sorted(used(statement) - needed, key=lambda s: s.name)
        backwards += [*(Assign(s, s, "delete") for s in last_used), statement]
        needed.update(last_used)
    return backwards[::-1]


_shared_runner = lru_cache(maxsize=256)(Runner)


def runner_for(
    program: Program, outputs: Sequence[sp.Expr], backend: str, loop: Loop = "rows"
) -> Runner:
    """Return a runner for stable `outputs`. Equal plans share one, and so are compiled once."""
    return _shared_runner(make_plan(program, outputs), backend, loop)
