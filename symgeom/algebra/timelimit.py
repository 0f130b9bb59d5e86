"""The time limit for sympy calls that may never return.

Signals reach only the main thread, and a child process cannot share sympy's caches. So a watchdog
thread raises an exception inside the computing thread, which also works in notebooks and workers.
It cannot end one call into compiled code, such as a huge integer power: bound the size of such
numbers beforehand, or use `worker.isolated`.
"""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import NamedTuple, TypeVar

import mpmath
from sympy.core.parameters import global_parameters

from symgeom.errors import TimeLimitError

T = TypeVar("T")

_POLL_SECONDS = 0.05


class _Limit(NamedTuple):
    deadline: float
    expired: type[BaseException]
    frame: FrameType


class _Watch(threading.local):
    """The limits now running in one thread, outermost first, and that thread's processor time."""

    def __init__(self) -> None:
        self.limits: list[_Limit] = []
        self.guard, self.finished = threading.Lock(), threading.Event()
        self.clock = time.process_time  # where one thread cannot read another's clock
        if hasattr(time, "pthread_getcpuclockid"):
            own = time.pthread_getcpuclockid(threading.get_ident())
            self.clock = partial(time.clock_gettime, own)


_watch = _Watch()


def _interrupt_when_due(
    thread: int,
    clock: Callable[[], float],
    limits: list[_Limit],
    guard: threading.Lock,
    finished: threading.Event,
) -> None:
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    while not finished.wait(_POLL_SECONDS):
        with guard:
            due = next((limit for limit in limits[:] if clock() >= limit.deadline), None)
            if due and not _is_importing(thread, due.frame) and due in limits:
                interrupt(ctypes.c_ulong(thread), ctypes.py_object(due.expired))


def _is_importing(thread: int, outermost: FrameType) -> bool:
    """sympy imports on demand, and an interrupted import leaves its package half loaded."""
    frame = sys._current_frames().get(thread)
    while frame and frame is not outermost:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


class _Precision:
    """mpmath's precision is shared by all threads, and sympy raises it while it evaluates.

    Threads that overlap would each put back another's value, so the last to leave puts back what
    the first one found.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.found = threading.Lock(), 0, 0

    @contextmanager
    def kept(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.found = mpmath.mp.prec
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    mpmath.mp.prec = self.found


precision_kept = _Precision().kept
"""A context manager and decorator that leaves mpmath's precision as it was, in any thread."""


def within(seconds: float, function: Callable[[], T], task: str = "the computation") -> T:
    """Return ``function()``, or raise `TimeLimitError` once it has run for `seconds`.

    Only the processor time of the calling thread counts, so that a result depends neither on the
    machine's load nor on other threads. Limits nest. mpmath's precision and sympy's `evaluate`
    flag are left as they were found.
    """
    if _watch.limits:
        return _limited(seconds, function, task)
    # Only the outermost limit starts a watchdog: a starting thread still carries its parent's
    # identity, so it could take the parent's interrupt and hang it.
    _watch.__init__()  # type: ignore[misc]  # anew, as a forked process has another clock
    watched = (threading.get_ident(), _watch.clock, _watch.limits, _watch.guard, _watch.finished)
    try:
        threading.Thread(target=_interrupt_when_due, args=watched, daemon=True).start()
        with precision_kept():
            return _limited(seconds, function, task)
    finally:
        _watch.finished.set()


def _limited(seconds: float, function: Callable[[], T], task: str) -> T:
    class Expired(BaseException):  # not an Exception, which sympy would swallow
        pass

    limits, depth = _watch.limits, len(_watch.limits)
    settings = mpmath.mp.prec, global_parameters.evaluate
    try:
        try:
            limits.append(_Limit(_watch.clock() + seconds, Expired, sys._getframe()))
            return function()
        finally:
            del limits[depth:]
            with _watch.guard:  # after this, no interrupt is still on its way
                pass
    except Expired:
        mpmath.mp.prec, global_parameters.evaluate = settings
        raise TimeLimitError(
            f"{task} did not finish within {seconds:g} s. Try a smaller or simpler formula."
        ) from None


def attempt(seconds: float, function: Callable[[], T]) -> T | None:
    """Return ``function()``, or None if it runs for more than `seconds`."""
    try:
        return within(seconds, function)
    except TimeLimitError:
        return None


def tried(seconds: float, function: Callable[[], T]) -> T | None:
    """Return ``function()``, or None if sympy runs out of time or gives up with an exception."""
    try:
        return attempt(seconds, function) if seconds > 0 else None
    except Exception:  # sympy's algorithms give up with exceptions of every type
        return None


class Clock:
    """Divides a time limit among several attempts. As in `within`, only processor time counts."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.wall, self.work = seconds, time.monotonic(), time.thread_time()

    def left(self, share: float = 1.0) -> float:
        """Return a share of the seconds that remain."""
        spent = min(time.monotonic() - self.wall, time.thread_time() - self.work)
        return share * (self.seconds - spent)
