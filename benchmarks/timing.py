"""Time several ways to do one job, in turns, and check that they agree."""

import os
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Job = Callable[[], Any]

ONE_THREAD = os.environ.get("OMP_NUM_THREADS") == "1"
HANDOVER = 1.0  # seconds of calls after which the default back end runs machine code
_TURN = 0.05  # a short job is repeated for about this many seconds in each turn
_SETTLE = 0.1  # lets the spinning threads of the last job go to sleep
_close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-9)


@dataclass(frozen=True)
class Row:
    """One line of the table: our seconds, beside a peer's or beside a limit in seconds."""

    title: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None  # the least ratio, or with no peer the most seconds
    note: str = ""

    def __str__(self) -> str:
        ratio, target, short = "", "", False
        if self.peer_seconds is not None:
            ratio = f"{_rounded(self.peer_seconds / self.seconds)}×"
            if self.target:
                target, short = f"{self.target:g}×", self.peer_seconds < self.target * self.seconds
        elif self.target:
            target, short = _duration(self.target), self.seconds > self.target
        target += " **short**" * short
        cells = (self.title, _duration(self.seconds), self.peer, ratio, target, self.note)
        return f"| {' | '.join(cells)} |"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _duration(taken: float) -> str:
    unit, scale = ("s", 1) if taken >= 0.1 else ("ms", 1e3) if taken >= 1e-4 else ("µs", 1e6)
    return f"{_rounded(scale * taken)} {unit}"


def clock() -> float:
    """Return the processor time, with that of ended children, or on threads the wall time."""
    if not ONE_THREAD:
        return time.perf_counter()
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


def seconds(job: Job, calls: int = 1) -> float:
    """Return the mean time of a call."""
    if not ONE_THREAD:
        time.sleep(_SETTLE)
    start = clock()
    for _ in range(calls):
        job()
    return (clock() - start) / calls


def timed(job: Job) -> tuple[float, Any]:
    """Return the time of one call, and its result."""
    start = clock()
    result = job()
    return clock() - start, result


def warm(job: Job, at_least: float = HANDOVER) -> None:
    """Call a job for this many seconds."""
    end = clock() + at_least
    while clock() < end:
        job()


def medians(jobs: Mapping[str, Job], rounds: int = 7) -> dict[str, float]:
    """Return the median seconds of each job. They take turns, so a slow spell hits them all."""
    calls = [max(1, int(_TURN / max(seconds(job), 1e-6))) for job in jobs.values()]
    times = [list(map(seconds, jobs.values(), calls)) for _ in range(rounds)]
    return dict(zip(jobs, map(statistics.median, zip(*times, strict=True)), strict=True))


def compare(
    title: str,
    ours: Job,
    peers: Mapping[str, Job],
    target: float | None = None,
    *,
    agree: Callable[[Any, Any], object] = _close,
    warm_up: float = 0,
    rounds: int = 7,
    note: str = "",
) -> Iterator[Row]:
    """Yield a row for each peer, once `agree(theirs, ours)` has not raised."""
    warm(ours, warm_up)
    answer = ours()
    for job in peers.values():
        agree(job(), answer)
    times = medians({"": ours, **peers}, rounds)
    for name in peers:
        yield Row(title, times[""], name, times[name], target, note)


def peak_megabytes(job: Job) -> tuple[float, Any]:
    """Return the most memory that Python and NumPy held for a call, and its result."""
    tracemalloc.start()
    try:
        result = job()
        return tracemalloc.get_traced_memory()[1] / 1e6, result
    finally:
        tracemalloc.stop()
