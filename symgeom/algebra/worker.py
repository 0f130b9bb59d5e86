"""Run a function in a process that can be killed, for a time limit that always holds.

Workers are started on demand and kept, with sympy's caches, until the program ends. They are new
interpreters: a fork is unsafe beside threads, and `multiprocessing` would run the user's script
again. Each reads pickled calls from standard input and answers on standard output.
"""

import atexit
import copyreg
import faulthandler
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import sympy as sp
from sympy.core.assumptions import StdFactKB

from symgeom.errors import SymgeomError, TimeLimitError

T = TypeVar("T")

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import serve; serve()"
)
_LONGEST_SECONDS = 1e6  # timers overflow on much more

_idle: list["subprocess.Popen[bytes]"] = []
_seats = threading.Semaphore(os.cpu_count() or 1)


def isolated(seconds: float, function: Callable[..., T], *args: Any) -> T:
    """Return ``function(*args)`` from a worker, which is ended after `seconds` of processor time.

    That raises `TimeLimitError`. A call that a worker cannot load, such as one with a class from
    the user's script, runs in this process, where `function` must limit itself.
    """
    try:
        call = _dumps((function, args))
    except (pickle.PicklingError, AttributeError, TypeError):
        return function(*args)
    with _seats:
        outcome, value = _ask(min(seconds, _LONGEST_SECONDS), call)
    if outcome == "unloadable":
        return function(*args)
    if outcome == "raised":
        raise value
    return value


def _ask(seconds: float, call: bytes) -> tuple[str, Any]:
    worker = _take()
    assert worker.stdin
    assert worker.stdout
    try:
        worker.stdin.write(pickle.dumps((seconds, call)))
        worker.stdin.flush()
        answer = pickle.load(worker.stdout)
    except BaseException as error:
        _end(worker)
        if isinstance(error, EOFError | pickle.UnpicklingError):
            raise TimeLimitError(f"the computation was ended within {seconds:g} s.") from None
        raise
    _idle.append(worker)
    return pickle.loads(answer)


def _take() -> "subprocess.Popen[bytes]":
    try:
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    except IndexError:
        pass
    # One hash seed gives one order to sympy's sets, and so one answer in every run.
    worker = subprocess.Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONHASHSEED": "0"},
    )
    assert worker.stdin
    assert worker.stdout
    worker.stdin.write(pickle.dumps([os.path.abspath(folder) for folder in sys.path]))
    worker.stdin.flush()
    if not worker.stdout.read(1):
        _end(worker)
        raise SymgeomError(
            f"a worker process did not start. Check that {sys.executable} can import symgeom."
        )
    return worker


def _end(worker: "subprocess.Popen[bytes]") -> None:
    with worker:
        worker.kill()


@atexit.register
def _end_all() -> None:
    while _idle:
        _end(_idle.pop())


if hasattr(os, "register_at_fork"):  # a forked copy must not talk to its parent's workers
    os.register_at_fork(after_in_child=_idle.clear)


def serve() -> None:
    """Answer calls until standard input ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the caller ends its worker
    calls, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    answers.write(b"!")
    answers.flush()
    with suppress(EOFError, BrokenPipeError):
        while True:
            answers.write(pickle.dumps(_answer(*pickle.load(calls))))
            answers.flush()


def _answer(seconds: float, call: bytes) -> bytes:
    try:
        function, args = pickle.loads(call)
    except Exception:  # dying here would pass for the end of the time limit
        return _dumps(("unloadable", None))
    _end_after(seconds)
    try:
        return _dumps(("returned", function(*args)))
    except Exception as error:
        if not isinstance(error, SymgeomError):
            error.add_note(traceback.format_exc())
        return _dumps(("raised", error))
    finally:
        _end_after(0)


def _end_after(seconds: float) -> None:
    """Set a timer that kills this process, even inside compiled code. 0 seconds cancels it."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:  # Windows has no timer of processor time
        faulthandler.dump_traceback_later(seconds, exit=True, file=os.open(os.devnull, os.O_WRONLY))
    else:
        faulthandler.cancel_dump_traceback_later()


class _Pickler(pickle.Pickler):
    """Copies an expression as it stands. sympy would build it again, and so evaluate it."""

    def reducer_override(self, node: Any) -> Any:
        if not (isinstance(node, sp.Basic) and node.args):
            return NotImplemented
        slots = copyreg._slotnames(type(node))  # type: ignore[attr-defined]
        state = {name: getattr(node, name) for name in slots if hasattr(node, name)}
        state |= getattr(node, "__dict__", {}) | {"_mhash": None}
        return _copy, (type(node), state.pop("_assumptions").generator, state)


def _copy(kind: Any, assumptions: dict[str, bool], state: dict[str, Any]) -> sp.Basic:
    node, usual = object.__new__(kind), kind.default_assumptions
    node._assumptions = usual if assumptions == usual.generator else StdFactKB(assumptions)
    for name, value in state.items():
        setattr(node, name, value)
    return node


def _dumps(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
