"""From a likelihood's guesses to the best of several runs."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Objective, Point
from symgeom.fitting.scoring import Run, damped_scoring
from symgeom.numeric.blocks import Array

_ROWS = 256
_MOST_STARTS = 4


def find_starts(objective: Objective, feasible: FeasibleSet) -> list[Array]:
    """Return a few feasible values with a finite likelihood, the best first."""
    d = len(objective.penalty)
    sampled = objective.subsample(max(_ROWS, d))

    def best(guesses: Iterable[Array]) -> list[Array]:
        clipped = map(feasible.bounds.clip, guesses)
        points = map(sampled.at, {u.tobytes(): u for u in clipped if np.isfinite(u).all()}.values())
        ranked = sorted((p for p in points if p.value < np.inf), key=lambda p: p.value)
        return list(islice((p.u for p in ranked if feasible.contains(p.u)), _MOST_STARTS))

    untied = (value + 0.01 * np.sin(1 + np.arange(d)) for value in (0, 0.1, 1, -1))
    found = next(filter(None, map(best, objective.likelihood.starts())), None)
    return found or best(_made_feasible(feasible, u) for u in untied)


def _made_feasible(feasible: FeasibleSet, u: Array) -> Array:
    """Return a point near `u` at which the margins are positive, if a search finds one."""
    from scipy.optimize import minimize

    def shortfall(v: Array, margin: float) -> float:
        gaps = np.nan_to_num(margin - feasible.margins(feasible.bounds.clip(v)), nan=1e6)
        return float(np.clip(gaps, 0, 1e100).sum())

    for margin in (0.1, 1e-3, 1e-6):
        if (feasible.margins(feasible.bounds.clip(u)) > 0).all():
            break
        u = minimize(shortfall, u, (margin,), method="Powell", options={"maxfev": 2000}).x
    return u


def maximize(objective: Objective, feasible: FeasibleSet, starts: Iterable[Point]) -> Run:
    """Return the best run. One is enough for a concave likelihood, and else two must converge."""
    runs = []
    for start in starts:
        runs.append(damped_scoring(objective, feasible, start))
        if objective.likelihood.is_concave or sum(run.converged for run in runs) == 2:
            break
    return min(runs, key=lambda run: (not run.converged, round(run.last.value, 9)))
