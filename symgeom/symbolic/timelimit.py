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


def within(seconds: float, function: Callable[[], T], task: str = "the computation") -> T:
    """Return ``function()``, or raise `TimeLimitError` once it has run for `seconds`.

    Time that the process spends waiting for a busy processor does not count, so that a result does
    not depend on the machine's load. Limits nest. One call into compiled code, such as a huge
    integer power, is not interrupted.
    """

    class Expired(BaseException):  # not an Exception, which sympy would swallow
        pass

    thread = ctypes.c_ulong(threading.get_ident())
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    running = [True]
    guard, finished = threading.Lock(), threading.Event()
    wall, work = time.monotonic(), time.process_time()

    def watch() -> None:
        while running and not finished.wait(_POLL_SECONDS):
            if min(time.monotonic() - wall, time.process_time() - work) >= seconds:
                with guard:
                    if running:
                        interrupt(thread, ctypes.py_object(Expired))

    try:
        try:
            threading.Thread(target=watch, daemon=True).start()
            return function()
        finally:
            running.clear()
            with guard:  # after this, no interrupt is still on its way
                finished.set()
    except Expired:
        raise TimeLimitError(
            f"{task} did not finish within {seconds:g} s. Try a smaller or simpler formula."
        ) from None


def attempt(seconds: float, function: Callable[[], T]) -> T | None:
    """Return ``function()``, or None if it runs for more than `seconds`."""
    try:
        return within(seconds, function)
    except TimeLimitError:
        return None
