"""The tails of `GradientDensity`, on tables drawn at random from R's data sets.

    python benchmarks/tails.py --out new.json
    python benchmarks/tails.py --seed 1 --against old.json   # a run of another release

It needs the ``learn`` and ``peers`` extras.
"""

import argparse
import json
import time
from itertools import islice
from pathlib import Path

import numpy as np
import real_tables
from scipy.stats import trim_mean

from symgeom.estimators import GradientDensity

FEWEST_ROWS = 40
MOST_TRAINING_ROWS, MOST_TEST_ROWS, MOST_COLUMNS = 300, 1000, 4
DRAWS = 10_000


def tables(seed):
    """Yield a name, training rows and test rows for each table that has a density."""
    for name, X in real_tables.drawn(seed, FEWEST_ROWS, MOST_COLUMNS):
        train, test = np.split(X, [min(2 * len(X) // 3, MOST_TRAINING_ROWS)])
        yield name, train, test[:MOST_TEST_ROWS]


def measure(train, test):
    """Return the figures of one table."""
    start = time.process_time()
    density = GradientDensity().fit(train)
    seconds = time.process_time() - start
    draws, low, high = density.sample(DRAWS, 0), train.min(axis=0), train.max(axis=0)
    ranges = (np.maximum(low - draws, draws - high) / (high - low)).max(axis=1)
    centre, steps = np.median(train, axis=0), np.diag(high - low)
    # Rays along each column, out to 1e9 ranges on both sides, so they include negative values.
    rays = [centre + np.outer([3, 30, 1e3, 1e6, 1e9], step) for step in (*steps, *-steps)]
    far = np.array([density.score_samples(ray) for ray in rays])
    return {
        "held-out": density.score(test),
        "outside": float(np.mean(ranges > 1)),
        "farthest": float(ranges.max()),
        "negative": float((draws < 0).mean(axis=0)[low > 0].max(initial=0)),
        "falling": bool(np.isfinite(far).all() and (np.diff(far) < 0).all()),
        "seconds": seconds,
    }


def summarise(results, earlier):
    """Print the figures over all tables, and the change from an earlier run."""
    every = {
        key: np.array([r[key] for r in results.values()]) for key in next(iter(results.values()))
    }
    outside, farthest, negative = every["outside"], every["farthest"], every["negative"]
    print(f"draws over one range outside: {outside.mean():.3%}, at worst {outside.max():.3%}")
    print(f"farthest draw: {farthest.max():.3g} ranges; tables past ten: {(farthest > 10).sum()}")
    print(f"negative draws of a positive column: at worst {negative.max():.3%}")
    print(f"tables whose far scores are finite and fall: {every['falling'].sum()}")
    print(f"seconds of CPU to fit: {every['seconds'].sum():.0f}")
    if earlier:
        change = every["held-out"] - [earlier[name]["held-out"] for name in results]
        print(
            f"change in held-out nats a row: mean {change.mean():+.3f}, "
            f"10 % trimmed mean {trim_mean(change, 0.1):+.3f}, median "
            f"{np.median(change):+.3f}, from {change.min():+.3f} to {change.max():+.3f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--out", type=Path, help="write each table's figures as JSON")
    parser.add_argument("--against", type=Path, help="compare with such a file")
    arguments, results = parser.parse_args(), {}
    for name, train, test in islice(tables(arguments.seed), arguments.tables):
        results[name] = measure(train, test)
        figures = ", ".join(f"{key} {value:.4g}" for key, value in results[name].items())
        print(f"{name} {train.shape}: {figures}", flush=True)
        if arguments.out:
            arguments.out.write_text(json.dumps(results))
    summarise(results, arguments.against and json.loads(arguments.against.read_text()))
