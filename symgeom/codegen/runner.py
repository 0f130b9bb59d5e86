"""A plan, and the back end that runs it."""

import importlib
import math
import operator
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp

from symgeom.codegen.backends import Handover, LoopKind, header, scalar_source
from symgeom.codegen.plan import Plan, Program, make_plan
from symgeom.codegen.printer import NUMPY, defined
from symgeom.codegen.statements import Assign, Results, Statement, steps_of, used
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, for_blocks, thread_count

_TEMPORARY_DOUBLES = 2**20
_SHORTEST_BLOCK, _LONGEST_BLOCK = 2**16, 2**19  # for one thread
_LARGEST_FUSED = (
    5000  # operations, inputs and outputs; compiling grows faster than linearly past this
)
_SECONDS_PER_CALL = 2e-5  # of NumPy's set-up, which compiling saves too
_SECONDS_PER_FLOAT = 5e-8  # for an operation of the interpreter
_SECONDS_PER_ENTRY = 1e-9  # for an operation of NumPy

_ON_FLOATS = SimpleNamespace(
    **vars(math)
    | {
        "constant": float,
        "negation": operator.not_,
        "select": lambda condition, a, b: a if condition else b,
        "abs": abs,
        "sign": lambda a: float(np.sign(a)),
        "floor": lambda a: float(math.floor(a)),
        "ceil": lambda a: float(math.ceil(a)),
        "maximum": lambda a, b: a if a > b or math.isnan(a) else b,
        "minimum": lambda a, b: a if a < b or math.isnan(a) else b,
    }
)


class Runner:
    """Runs one plan on arrays that hold a row for each variable and a column for each point.

    With ``backend="auto"`` it starts on NumPy, and is compiled when the `Handover` is due.
    """

    def __init__(self, plan: Plan, backend: str, loop: LoopKind) -> None:
        self.plan, self.backend, self.loop = plan, backend, loop
        self._fused: Callable[[Array, Array, Array], None] | None = None
        self._size = plan.operations.total() + len(plan.variables) + len(plan.outputs)
        self._handover = Handover(backend, [plan])
        self._numpy_block = min(2**14, max(512, _TEMPORARY_DOUBLES // (1 + len(plan.steps))))

    @cached_property
    def _blocked(self) -> Callable[..., list[Any]]:
        return on_numpy(self.plan)

    @cached_property
    def _fused_plan(self) -> Plan:
        return self.plan

    @cached_property
    def _fused_source(self) -> str | None:
        if self.backend == "llvm":
            return scalar_source(self._fused_plan)
        with suppress(InputError):
            return scalar_source(self._fused_plan) if self._size <= _LARGEST_FUSED else None
        return None

    @property
    def is_fused(self) -> bool:
        """Whether it has been compiled."""
        return self._fused is not None

    @property
    def source(self) -> str:
        """The source that runs now."""
        return (self.prepare(0) and self._fused_source) or str(self._blocked.__doc__)

    def prepare(self, points: float) -> bool:
        """Choose the back end for so many coming points, and return whether it is compiled."""
        if self._fused:
            return True
        if self._handover.is_due(_SECONDS_PER_ENTRY * self._size * points) and self._fused_source:
            from symgeom.codegen.fused import compile_fused

            with self._handover.compiling():
                self._fused = compile_fused(self._fused_plan, self._fused_source, self.loop)
        return self._fused is not None

    def run_few(self, x: Array, params: Array) -> Array:
        """Return the outputs for a few points, with little set-up.

        Both are vectors of doubles, in which the values of each point lie side by side.
        """
        points = x.reshape(-1, len(self.plan.variables))
        out = np.empty((len(points), len(self.plan.outputs)))
        if self._fused:
            self._fused(points, params, out)
            return out.ravel()
        if len(points) == 1 and self.backend == "auto" and not self.prepare(1):
            self._handover.spent += _SECONDS_PER_FLOAT * self._size
            with suppress(ArithmeticError, ValueError):  # NumPy has inf or NaN there
                if self._on_floats:
                    return np.array(self._on_floats(*x.tolist(), *params.tolist()), np.float64)
        self.run(points.T, params, out.T)
        return out.ravel()

    @cached_property
    def _on_floats(self) -> Callable[..., list[float]] | None:
        """The plan on Python's floats, which for one point are much quicker than arrays."""
        with suppress(InputError):
            modules = dict.fromkeys(["math", "np", "vector"], _ON_FLOATS)
            return defined(scalar_source(self.plan), modules)
        return None

    def run(self, rows: Array, params: Array, out: Array | None = None) -> Array:
        """Return the outputs, shape (outputs, n), on this thread."""
        n = rows.shape[1]
        result = np.empty((len(self.plan.outputs), n)) if out is None else out
        if self.prepare(n):
            self._run_fused(rows, params, result)
            return result
        with np.errstate(all="ignore"):
            for start in range(0, n, self._numpy_block):
                block = slice(start, start + self._numpy_block)
                self._run_block(rows[:, block].copy(), params, result[:, block])
        return result

    def _run_fused(self, rows: Array, params: Array, out: Array) -> None:
        plan, (inputs, n) = self.plan, rows.shape
        shapes = (len(plan.variables), (len(plan.params),), (len(plan.outputs), n))
        if (inputs, np.shape(params), out.shape) != shapes or out.dtype != np.float64:
            raise ValueError("the arrays do not suit the plan")  # machine code would not notice
        assert self._fused
        self._fused(np.asarray(rows, np.float64).T, np.asarray(params, np.float64), out.T)

    def _run_block(self, rows: Array, params: Array, out: Array) -> None:
        for k, values in enumerate(self._timed(self._blocked, rows, params)):
            out[k] = values

    def _timed(self, function: Callable[..., list[Any]], rows: Array, params: Array) -> list[Any]:
        """Call a function of `on_numpy`, and count its time as what compiling could save."""
        started = time.thread_time()
        results = function(*rows, *params)
        self._handover.spent += time.thread_time() - started + _SECONDS_PER_CALL
        return results

    def map(self, points: Array, params: Array) -> Array:
        """Return the outputs, shape (n, outputs), for points of shape (n, variables)."""
        out = np.empty((len(points), len(self.plan.outputs)))
        if len(points) <= self._numpy_block:
            self.run(points.T, params, out.T)
        else:
            self.spread(lambda at: self.run(points[at].T, params, out[at].T), len(points))
        return out

    def spread(self, work: Callable[[slice], Any], n: int) -> None:
        """Call `work`, which runs this plan, on blocks of n points, threaded where that helps."""
        if self.prepare(n):  # the threads synchronise between blocks, so use few blocks
            size, most = min(max(-(-n // thread_count()), _SHORTEST_BLOCK), _LONGEST_BLOCK), None
        else:  # NumPy takes the interpreter lock between its calls, and so can use few threads
            size, most = _SHORTEST_BLOCK, 2 if self._numpy_block >= 2**13 else 1
        for_blocks(work, n, size, parallel=True, most=most)


def on_numpy(plan: Plan) -> Callable[..., list[Any]]:
    """Return a plan as a function of an array for each variable and a number for each parameter."""
    steps, outputs = steps_of(plan, NUMPY.target)
    inputs = plan.variables + plan.params
    body = NUMPY.source(_with_deletions([*steps, Results(outputs)], set(inputs)), 4)
    is_plain = plan.operations.keys() <= {"arithmetic", "exp", "log"}
    return defined(f"{header(plan)}{body}\n", {"np": np} if is_plain else _with_scipy())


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
    program: Program, outputs: Sequence[sp.Expr], backend: str, loop: LoopKind = "rows"
) -> Runner:
    """Return a runner for stable `outputs`. Equal plans share one, and so are compiled once."""
    return _shared_runner(make_plan(program, outputs), backend, loop)
