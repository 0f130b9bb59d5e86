"""Share out the time that `verify` has among its attempts."""

import time
from collections.abc import Callable
from typing import TypeVar

from symgeom.symbolic.timelimit import attempt

T = TypeVar("T")


class Clock:
    """Counts down as the time limit does: waiting for a busy processor is free."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.wall, self.work = seconds, time.monotonic(), time.thread_time()

    def left(self, share: float = 1.0) -> float:
        """Return a share of the seconds that remain."""
        spent = min(time.monotonic() - self.wall, time.thread_time() - self.work)
        return share * (self.seconds - spent)


def tried(seconds: float, function: Callable[[], T]) -> T | None:
    """Return ``function()``, or None if sympy runs out of time or gives up with an exception."""
    try:
        return attempt(seconds, function) if seconds > 0 else None
    except Exception:  # sympy's algorithms give up with exceptions of every type
        return None
