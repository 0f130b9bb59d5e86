"""Work on rows in blocks, on several threads where the work releases the interpreter lock."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from symgeom.errors import InputError

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def as_floats(values: ArrayLike, what: str) -> Array:
    """Return `values` as a float64 array, in which a masked entry is NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "cmM":
            floats = array.astype(np.float64, copy=False)
            return (
                floats if type(floats) is np.ndarray else np.asarray(np.ma.filled(floats, np.nan))
            )
        cause = f"their type is {array.dtype}"
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error)
    raise InputError(f"{what} must be an array of real numbers, but {cause}.")


def as_points(x: ArrayLike, width: int) -> tuple[Array, tuple[int, ...]]:
    """Return points of shape (..., width) as an (n, width) array, and their leading shape.

    For width 1 the last axis may be left out, so that a flat vector is n points.
    """
    points = as_floats(x, "the points")
    if width == 1 and (points.ndim < 2 or points.shape[-1] != 1):
        points = points[..., np.newaxis]
    elif points.shape == (0,):
        points = points.reshape(0, width)
    if points.shape[-1:] != (width,):
        raise InputError(
            f"the points have shape {points.shape}, but shape (..., {width}) is needed: "
            "one column for each variable."
        )
    return points.reshape(-1, width), points.shape[:-1]


def thread_count() -> int:
    """Return the threads to use. joblib and Dask set OMP_NUM_THREADS in their workers."""
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    if wanted.isdecimal():
        return max(1, int(wanted))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_blocks(
    work: Callable[[slice], Any], n: int, size: int, parallel: bool = False, most: int | None = None
) -> None:
    """Call `work` on slices of up to `size` rows that cover range(n), on `most` threads at most."""
    starts = iter(range(0, n, size))

    def drain() -> None:
        with np.errstate(all="ignore"):
            for start in starts:
                work(slice(start, min(start + size, n)))

    helpers = min(thread_count(), most or n, -(-n // size)) - 1 if parallel else 0
    running = [_pool(os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        list(starts)  # after an error or an interrupt, leave the helpers nothing to do
        # Cancel helpers that have not begun: they may be queued behind this call, and deadlock.
        errors = [future.exception() for future in running if not future.cancel()]
    for error in filter(None, errors):
        raise error


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return threads that outlive a call, as starting one delays a short job.

    A forked child has none of its parent's threads, so each process has its own.
    """
    return ThreadPoolExecutor(os.cpu_count(), "symgeom")
