"""The one time limit, for sympy calls that may never return.

Signals reach only the main thread, and a child process cannot share sympy's caches. So a watchdog
thread raises an exception inside the computing thread, which also works in notebooks and workers.
"""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from symgeom.errors import TimeLimitError

T = TypeVar("T")

_POLL_SECONDS = 0.05

_Limit = tuple[float, float, float, type[BaseException]]


class _State(threading.local):
    """The limits now running in this thread, outermost first."""

    def __init__(self) -> None:
        self.limits: list[_Limit] = []
        self.guard, self.finished = threading.Lock(), threading.Event()


_state = _State()


def _watch(
    thread: int, limits: list[_Limit], guard: threading.Lock, finished: threading.Event
) -> None:
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    while not finished.wait(_POLL_SECONDS):
        for limit in limits[:]:
            seconds, wall, work, expired = limit
            if min(time.monotonic() - wall, time.process_time() - work) >= seconds:
                with guard:
                    if limit in limits:
                        interrupt(ctypes.c_ulong(thread), ctypes.py_object(expired))
                break


def within(seconds: float, function: Callable[[], T], task: str = "the computation") -> T:
    """Return ``function()``, or raise `TimeLimitError` once it has run for `seconds`.

    Time that the process spends waiting for a busy processor does not count, so that a result does
    not depend on the machine's load. Limits nest. One call into compiled code, such as a huge
    integer power, is not interrupted.
    """

    class Expired(BaseException):  # not an Exception, which sympy would swallow
        pass

    limit = (seconds, time.monotonic(), time.process_time(), Expired)
    outer = _state.limits
    depth = len(outer)
    try:
        try:
            if not outer:
                # Only the outermost limit starts a watchdog: a starting thread still carries its
                # parent's identity, so it could take the parent's interrupt and hang it.
                _state.guard, _state.finished = threading.Lock(), threading.Event()
                watched = (threading.get_ident(), outer, _state.guard, _state.finished)
                threading.Thread(target=_watch, args=watched, daemon=True).start()
            outer.append(limit)
            return function()
        finally:
            del outer[depth:]
            with _state.guard:  # after this, no interrupt is still on its way
                pass
    except Expired:
        raise TimeLimitError(
            f"{task} did not finish within {seconds:g} s. Try a smaller or simpler formula."
        ) from None
    finally:
        if not depth:
            _state.finished.set()


def attempt(seconds: float, function: Callable[[], T]) -> T | None:
    """Return ``function()``, or None if it runs for more than `seconds`."""
    try:
        return within(seconds, function)
    except TimeLimitError:
        return None
