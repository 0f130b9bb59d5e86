"""CPU seconds for the steps and series of location models, against their limits.

    python benchmarks/asymptotics.py

Each figure is for a fresh process, and includes reading and checking the density.
"""

import multiprocessing
import sys
import time

from symgeom.asymptotics import LocationModel

DENSITIES = {
    "normal": "exp(-x^2/2)",
    "quartic": "exp(-x^4)",
    "logistic": "1/cosh(x/2)^2",
    "Student t, 5": "(1 + x^2/5)^-3",
}
LIMITS = {"step": 1.0, "series": 10.0}


def seconds(task, name, kind):
    """Return the time for one step at u = 100, or for one series."""
    LocationModel("1/(1 + x^2)")  # loads the modules that are imported on first use
    start = time.process_time()
    loc = LocationModel(DENSITIES[name], "x")
    if task == "step":
        loc.step(kind, 100)
    else:
        loc.step_series(kind, terms=3 if name == "logistic" else 2)
    return time.process_time() - start


def main():
    missed = False
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for task, limit in LIMITS.items():
            print(f"{task}, limit {limit:g} s".ljust(20), *(f"{kind:>6}" for kind in "emg"))
            for name in DENSITIES:
                times = [pool.apply(seconds, (task, name, kind)) for kind in "emg"]
                print(f"  {name:<18}", *(f"{t:6.2f}" for t in times))
                missed |= max(times) > limit
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
