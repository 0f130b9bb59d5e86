"""Time several ways to do one job, in turns, and check that they agree."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Job = Callable[[], Any]

_SETTLE_SECONDS = 0.1  # lets the spinning threads of the last job go to sleep


def seconds(job: Job) -> float:
    """Return the time of one call."""
    time.sleep(_SETTLE_SECONDS)
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def warm(job: Job, at_least: float = 4.0) -> None:
    """Run a job for long enough that symgeom's default back end has handed over to numba."""
    end = time.perf_counter() + at_least
    while time.perf_counter() < end:
        job()


def medians(jobs: Mapping[str, Job], rounds: int = 21) -> dict[str, float]:
    """Return the median seconds of each job. They take turns, so a slow spell hits them all."""
    times = [[seconds(job) for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, map(statistics.median, zip(*times, strict=True)), strict=True))


def compare(title: str, ours: Job, peers: Mapping[str, Job], floor: Job | None = None) -> None:
    """Check that each peer gives our answer, then print its time and its ratio to ours."""
    first = {"symgeom": seconds(ours)} | {name: seconds(job) for name, job in peers.items()}
    warm(ours)
    for name, job in peers.items():
        np.testing.assert_allclose(job(), ours(), rtol=1e-9, atol=1e-9, err_msg=name)
    times = medians({"symgeom": ours, **peers, **({"floor": floor} if floor else {})})
    print(f"\n{title}")
    for name, taken in times.items():
        cold = f"first call {first[name]:.2f} s" if name in first else ""
        print(
            f"  {name:<34}{1e3 * taken:>10.2f} ms{taken / times['symgeom']:>9.2f}x   {cold}",
            flush=True,
        )
