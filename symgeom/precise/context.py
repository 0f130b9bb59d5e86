"""A private mpmath context, so that the precision of `mpmath.mp` never changes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mpmath

mp = mpmath.MPContext()
"""To be used only inside `precision`."""

mp._mp, mp._fp = mp, mpmath.fp  # zeta looks for these
_lock = threading.RLock()  # mpmath's caches of constants are shared, and not safe across threads


@contextmanager
def precision(bits: int) -> Iterator[Any]:
    """Yield the context, set to `bits`, for the use of this thread alone."""
    with _lock, mp.workprec(bits):
        yield mp
