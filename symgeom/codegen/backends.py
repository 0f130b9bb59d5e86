"""The two back ends, NumPy and machine code, and the rule for handing over to the second."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

from symgeom.codegen.plan import Plan
from symgeom.codegen.printer import FOR, Dialect, python_templates
from symgeom.codegen.statements import Results, steps_of
from symgeom.errors import InputError, MissingExtraError

BACKENDS = ("auto", "numpy", "llvm")

LoopKind = Literal["rows", "points", "iteration"]
"""The kind of loop that runs a plan over its arrays, which may have any layout and may overlap.

``"rows"`` is quickest when each variable's values lie side by side, and ``"points"`` when each
point's do. An ``"iteration"`` is one move whose outputs are its first inputs, and whose last output
is positive once it has finished; a run makes one move or several.
"""

MOVES = 12
"""The most moves that a compiled iteration makes in one run."""

_SCALAR = Dialect(
    "the compiled back end",
    "llvm",
    python_templates("math", "vector.negation({0})")
    | {"for": FOR, "constant": "vector.constant({0})", "results": "return [{0}]"},
)


def check_backend(backend: str) -> str:
    """Return `backend`, if it names one that can run here. ``"numba"`` stands for ``"llvm"``."""
    backend = "llvm" if backend == "numba" else backend
    if backend not in BACKENDS:
        raise InputError(f"backend is {backend!r}, but must be one of {', '.join(BACKENDS)}.")
    if backend == "llvm":
        try:
            from symgeom.codegen.llvm import try_out

            try_out()
        except Exception as error:  # llvmlite is missing or old, or the system forbids new code
            raise MissingExtraError(
                f"machine code cannot run here ({error}). Use backend='numpy', "
                "or install the 'fast' extra: pip install 'symgeom[fast]'"
            ) from error
    return backend


def header(plan: Plan) -> str:
    """Return the first line of a plan as a Python function."""
    return f"def kernel({', '.join(s.name for s in plan.variables + plan.params)}):\n"


def scalar_source(plan: Plan) -> str:
    """Return a plan as Python source for one point; `InputError` if that lacks a function."""
    steps, outputs = steps_of(plan, _SCALAR.target)
    return f"{header(plan)}{_SCALAR.source([*steps, Results(outputs)], 4)}\n"


def instructions(plan: Plan) -> int:
    """Return roughly the length of a plan's machine code, in which functions are written out."""
    transfers = 3 * (len(plan.variables) + len(plan.outputs))
    return transfers + 30 * plan.operations.total() - 29 * plan.operations["arithmetic"]


class Handover:
    """Decides when to compile. With ``backend="auto"`` that is once it would pay."""

    def __init__(self, backend: str, plans: Collection[Plan]) -> None:
        self.backend = backend
        self._compile_seconds = sum(0.01 + 1.5e-4 * instructions(plan) for plan in plans)
        self.spent = 0.0
        """The seconds that NumPy has taken so far."""

    def is_due(self, coming: float) -> bool:
        """Say whether to compile before a call that would take NumPy so many seconds.

        A long call is compiled for at once, and short ones only after many. So a call that is
        simply repeated does not change its back end, and with that its last bits.
        """
        if self.backend != "auto":
            return self.backend == "llvm"
        cost = self._compile_seconds + 0.05 * ("llvmlite.binding" not in sys.modules)
        return max(self.spent, 8 * coming) > cost and _can_compile()

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Leave the work to NumPy for good if this fails, unless machine code was asked for."""
        try:
            yield
        except Exception:
            if self.backend == "llvm":
                raise
            self.backend = "numpy"


@cache
def _can_compile() -> bool:
    try:
        return bool(check_backend("llvm"))
    except MissingExtraError:
        return False
