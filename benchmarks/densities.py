"""`GradientDensity` on real tables, beside four peers and beside quantile boosting.

    python benchmarks/densities.py            # held-out log-likelihood on the named tables
    python benchmarks/densities.py --seed 11  # on ten tables drawn at random
    python benchmarks/densities.py --intervals

It needs the ``learn`` and ``peers`` extras.
"""

import argparse
import warnings
from itertools import islice

import numpy as np
import real_tables
from density_peers import PEERS
from sklearn.ensemble import HistGradientBoostingRegressor

from symgeom.estimators import GradientDensity

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 20_000, 5000
LONG = 2000  # rows of a table whose intervals are judged


def split(X, most=MOST_TRAINING_ROWS):
    """Return 70 % of the rows and the rest, with ties spread, in the training rows' deviations."""
    train, test = np.split(real_tables.spread(X), [min(int(0.7 * len(X)), most)])
    centre, scale = train.mean(axis=0), train.std(axis=0)
    return (train - centre) / scale, (test[:MOST_TEST_ROWS] - centre) / scale


def likelihoods(tables):
    """Print each method's mean log-density of the test rows, and our lead over the best peer."""
    print("| table | rows | columns |", " | ".join(PEERS), "| symgeom | lead |")
    for name, (train, test) in tables:
        peers = [method(train, test).mean() for method in PEERS.values()]
        ours = GradientDensity().fit(train).score(test)
        cells = " | ".join(f"{score:.2f}" for score in [*peers, ours])
        print(f"| {name} | {len(train)} | {train.shape[1]} | {cells} | {ours - max(peers):+.2f} |")


def intervals(tables):
    """Print the coverage of 90 % intervals for each column, and their width over boosting's."""
    for name, (train, test) in tables:
        if len(train) + len(test) < LONG:
            continue
        density, test = GradientDensity().fit(train), test[:2000]
        for k, truth in enumerate(test.T):
            ours = density.quantiles(test, k, [0.05, 0.95]).T
            models = (HistGradientBoostingRegressor("quantile", quantile=q) for q in (0.05, 0.95))
            others, given = np.delete(train, k, axis=1), np.delete(test, k, axis=1)
            boosted = [model.fit(others, train[:, k]).predict(given) for model in models]
            own, peer = (np.mean((low <= truth) & (truth <= high)) for low, high in (ours, boosted))
            ratio = np.mean(ours[1] - ours[0]) / np.mean(boosted[1] - boosted[0])
            print(f"{name} {k}: covers {own:.1%} (boosting {peer:.1%}), width ratio {ratio:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int)
    parser.add_argument("--intervals", action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the other columns almost")
    if arguments.seed is None:
        chosen = ((name, split(X)) for name, X in real_tables.named())
    else:
        drawn = real_tables.drawn(arguments.seed, LONG if arguments.intervals else 200, 8)
        chosen = ((name, split(X, 5000)) for name, X in islice(drawn, 10))
    (intervals if arguments.intervals else likelihoods)(chosen)
