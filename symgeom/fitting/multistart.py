"""The best of many starts: short runs pick a few, and those are run to the end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from symgeom.errors import InputError
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.inference import diagnosed
from symgeom.fitting.likelihood import Objective, Point
from symgeom.fitting.scoring import MOST_STEPS, Outcome, Run, damped_scoring
from symgeom.fitting.starts import usable
from symgeom.numeric.blocks import Array

_ROWS = 1000
_HELD_STEPS, _FREE_STEPS, _TRIAL_STEPS = 2, 8, 80
_MOST_RUNS, _MOST_ROUNDS = 6, 4
_CLEAR_LEAD = 2.0  # in log-likelihood


def maximize(
    objective: Objective, feasible: FeasibleSet, starts: list[Array], explore: bool = False
) -> Run:
    """Return the run from the first usable start or, to `explore`, the best of a search."""
    if not explore or objective.likelihood.is_concave:
        return _climb(objective, feasible, first_point(objective, feasible, starts), MOST_STEPS)
    finalists = chain(_screened(objective, feasible.relaxed(), starts), starts)
    runs = _trials(objective, feasible, _points(objective, feasible, finalists), wanted=2)
    runs = runs or [maximize(objective, feasible, starts)]
    for seed in range(_MOST_ROUNDS):
        before = _best(objective, runs)
        runs += _restarted(objective, feasible, before, seed)
        after = _best(objective, runs)
        if after.last.loglik < before.last.loglik + 0.01 and after.converged <= before.converged:
            break
    if (best := _best(objective, runs)).outcome is not Outcome.STEP_LIMIT:
        return best
    longer = best.followed_by(_climb(objective, feasible, best.last, MOST_STEPS - _TRIAL_STEPS))
    return _best(objective, [longer, *(run for run in runs if run.converged)])


def first_point(objective: Objective, feasible: FeasibleSet, starts: list[Array]) -> Point:
    """Return the first of the starts that is feasible and has a finite likelihood on all rows."""
    for point in _points(objective, feasible, starts):
        return point
    raise InputError(
        "the likelihood overflows at the start. Rescale the data, or give another start."
    )


def _points(
    objective: Objective, feasible: FeasibleSet, starts: Iterable[Array]
) -> Iterator[Point]:
    return (p for p in map(objective.at, filter(feasible.contains, starts)) if p.value < np.inf)


def _screened(objective: Objective, feasible: FeasibleSet, starts: list[Array]) -> list[Array]:
    """Return where the best starts are after a few steps, first with the nonlinear part held."""
    held = objective.likelihood.nonlinear
    if not held.any():
        return []
    sampled = objective.subsample(max(_ROWS, 8 * len(held)))
    points = list(_points(sampled, feasible, starts))
    for steps, fixed in (_HELD_STEPS, held), (_FREE_STEPS, np.zeros_like(held)):
        ends = [damped_scoring(sampled, feasible, p, steps, fixed).last for p in points]
        points = sorted(ends, key=lambda p: p.value)[: max(3, len(ends) // 4)]
    return [p.u for p in points]


def _trials(
    objective: Objective, feasible: FeasibleSet, points: Iterable[Point], wanted: int
) -> list[Run]:
    runs = []
    for point in islice(points, _MOST_RUNS):
        runs.append(_climb(objective, feasible, replace(point, length=0.0), _TRIAL_STEPS))
        if sum(run.converged for run in runs) == wanted:
            break
    return runs


def _restarted(objective: Objective, feasible: FeasibleSet, run: Run, seed: int) -> list[Run]:
    """Return runs from starts that differ from the end of `run` in one part."""
    starts = usable(objective, feasible.relaxed(), objective.likelihood.restarts(run.last.u, seed))
    points = _points(objective, feasible, _screened(objective, feasible.relaxed(), starts))
    return _trials(objective, feasible, points, wanted=1)


def _best(objective: Objective, runs: list[Run]) -> Run:
    """Return the highest maximum, or a run that shows by a clear lead that it is not the estimate.

    Only a run that is still rising or has ended on a flat can show that. The other failures come
    from singularities, near which a likelihood may be unbounded.
    """
    lead = _CLEAR_LEAD / objective.likelihood.n_rows

    def rank(run: Run) -> tuple[bool, float]:
        counts = run.converged or run.outcome in (Outcome.STEP_LIMIT, Outcome.SINGULAR)
        return not counts, round(run.last.value + (0 if run.converged else lead), 9)

    return min(runs, key=rank)


def _climb(objective: Objective, feasible: FeasibleSet, start: Point, steps: int) -> Run:
    """Run from one start. A maximum of the relaxed set that is feasible needs no other test."""
    if (relaxed := feasible.relaxed()) is not feasible:
        run = damped_scoring(objective, relaxed, start, _TRIAL_STEPS)
        if run.converged and feasible.contains(run.last.u):
            return diagnosed(objective, replace(run, feasible=feasible))
    return diagnosed(objective, damped_scoring(objective, feasible, start, steps))
