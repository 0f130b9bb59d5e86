"""Usable starts from a likelihood's guesses."""

from collections.abc import Iterable
from itertools import dropwhile

import numpy as np

from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Objective
from symgeom.numeric.blocks import Array

_ROWS = 256


def find_starts(objective: Objective, feasible: FeasibleSet) -> list[Array]:
    """Return the first batch of guesses that has a feasible one, or search for such a value."""
    for guesses in objective.likelihood.starts():
        if found := usable(objective, feasible, guesses):
            return found
    untied = 0.01 * np.sin(1 + np.arange(len(objective.penalty)))
    return usable(
        objective, feasible, (_made_feasible(feasible, v + untied) for v in (0, 0.1, 1, -1))
    )


def usable(objective: Objective, feasible: FeasibleSet, guesses: Iterable[Array]) -> list[Array]:
    """Return the guesses with a finite likelihood, the best first.

    The first is feasible. The others are tested only against the relaxed set, as few are used.
    """
    sampled, relaxed = objective.subsample(max(_ROWS, len(objective.penalty))), feasible.relaxed()
    distinct = {u.tobytes(): u for u in map(feasible.bounds.clip, guesses) if np.isfinite(u).all()}
    points = map(sampled.at, filter(relaxed.contains, distinct.values()))
    ranked = sorted((p for p in points if p.value < np.inf), key=lambda p: p.value)
    return list(dropwhile(lambda u: not feasible.contains(u), (p.u for p in ranked)))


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
