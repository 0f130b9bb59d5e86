"""Run the workloads beside their peers, check that the answers agree, and print the ratios.

    python benchmarks/speed.py                      # everything
    python benchmarks/speed.py structured.chain tables
    python benchmarks/speed.py --threads 2 kernels

A name is a module of `workloads/`, or one of its workloads. Each name runs in a new process. On one
thread, the default, times are processor times. On more, they are read from the wall clock.
"""

import argparse
import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL")
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # they replace OpenBLAS's own choice
HEADER = "| workload | symgeom | peer | ratio | target | note |\n|---|--:|---|--:|--:|---|"


def run(name: str, threads: int) -> None:
    """Print the rows of a module or of one workload, in this process."""
    if hasattr(os, "sched_setaffinity"):  # JAX and pyarrow size their pools by it
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    module, _, chosen = name.partition(".")
    workloads = importlib.import_module(f"workloads.{module}").WORKLOADS
    for workload in [workloads[chosen]] if chosen else workloads.values():
        for row in workload():
            print(row, flush=True)


def main() -> int:
    modules = [found.name for found in pkgutil.iter_modules([Path(__file__).parent / "workloads"])]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=modules, help=", ".join(modules))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        run(args.names[0], args.threads)
        return 0

    settings = {key: value for key, value in os.environ.items() if key not in _BLAS_OVERRIDES}
    settings |= {f"{library}_NUM_THREADS": str(args.threads) for library in _THREAD_SETTINGS}
    failed = []
    for name in args.names:
        print(f"\n## {name}\n\n{HEADER}", flush=True)
        command = [sys.executable, __file__, name, "--child", f"--threads={args.threads}"]
        with tempfile.TemporaryDirectory() as cache:  # so that no kernel is there from before
            done = subprocess.run(command, env=settings | {"SYMGEOM_CACHE": cache}, check=False)
        if done.returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
