"""The best of many starts: short runs pick a few, and those are run to the end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from symgeom.errors import InputError
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.inference import diagnosed
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.fitting.scoring import MOST_STEPS, Outcome, Run, damped_scoring, regularized_scoring
from symgeom.fitting.starts import usable
from symgeom.numeric.blocks import Array

_ROWS = 1000
_STAGES = (2, True), (3, False), (6, False)  # their steps, and whether the nonlinear part is held
_TRIAL_STEPS = 50
_MOST_RUNS, _MOST_ROUNDS = 5, 4
_CLEAR_LEAD = 2.0  # in log-likelihood


def maximize(
    objective: Objective, feasible: FeasibleSet, starts: list[Array], explore: bool = False
) -> Run:
    """Return the run from the first usable start or, to `explore`, the best of a search.

    All runs are in the relaxed set, whose maximum needs one test. Only if that fails does one more
    run keep to the feasible set at every step.
    """
    relaxed, first = feasible.relaxed(), first_point(objective, feasible, starts)
    if explore and not (objective.likelihood.is_concave or objective.is_large):
        runs = _explored(objective, relaxed, starts)
    else:
        runs = [_run_from(objective, relaxed, first, MOST_STEPS)]
    best = _best(objective, runs)
    if relaxed is not feasible and not feasible.contains(best.last.u):
        start = best.path[0] if feasible.contains(best.path[0].u) else first
        inside = (run for run in runs if run.converged and feasible.contains(run.last.u))
        best = _best(objective, [_run_from(objective, feasible, start, MOST_STEPS), *inside])
    return replace(best, feasible=feasible)


def _explored(objective: Objective, feasible: FeasibleSet, starts: list[Array]) -> list[Run]:
    """Run from the best starts, and then from changes to the best result while those gain.

    While the best result is a failure, the starts are drawn afresh.
    """
    runs = _trials(objective, feasible, [*_screened(objective, feasible, starts), *starts], 2)
    for seed in range(_MOST_ROUNDS):
        before = _best(objective, runs)
        guesses = objective.likelihood.restarts(before.last.u if before.converged else None, seed)
        changed = usable(objective, feasible, guesses)
        runs += _trials(objective, feasible, _screened(objective, feasible, changed), 1)
        after = _best(objective, runs)
        gain = objective.likelihood.n_rows * (before.last.value - after.last.value)
        if gain < 0.1 and (before.converged or (seed and not after.converged)):
            break
    if (best := _best(objective, runs)).outcome is not Outcome.STEP_LIMIT:
        return runs
    longer = best.followed_by(_run_from(objective, feasible, best.last, MOST_STEPS - _TRIAL_STEPS))
    return [longer, *(run for run in runs if run.converged)]


def first_point(objective: Objective, feasible: FeasibleSet, starts: list[Array]) -> Evaluation:
    """Return the first of the starts that is feasible and has a finite likelihood on all rows."""
    for point in _points(objective, feasible, starts):
        return point
    raise InputError(
        "the likelihood overflows at the start. Rescale the data, or give another start."
    )


def _points(
    objective: Objective, feasible: FeasibleSet, starts: Iterable[Array]
) -> Iterator[Evaluation]:
    return (p for p in map(objective.at, filter(feasible.contains, starts)) if p.value < np.inf)


def _screened(objective: Objective, feasible: FeasibleSet, starts: list[Array]) -> list[Array]:
    """Return the best starts after a few steps, chosen by successive halving."""
    held = objective.likelihood.nonlinear
    if not held.any():
        return []
    sampled = objective.subsample(max(_ROWS, 8 * len(held)))
    points = list(_points(sampled, feasible, starts))
    for steps, is_held in _STAGES:
        ends = [damped_scoring(sampled, feasible, p, steps, held & is_held).last for p in points]
        points = sorted(ends, key=lambda p: p.value)[: max(3, 2 * len(ends) // 5)]
    return [p.u for p in points]


def _trials(
    objective: Objective, feasible: FeasibleSet, starts: list[Array], wanted: int
) -> list[Run]:
    """Run from the starts in turn, until so many runs have converged."""
    runs = []
    for point in islice(_points(objective, feasible, starts), _MOST_RUNS):
        runs.append(_run_from(objective, feasible, point, _TRIAL_STEPS))
        if sum(run.converged for run in runs) == wanted:
            break
    return runs


def _best(objective: Objective, runs: list[Run]) -> Run:
    """Return the highest maximum, or an unconverged run whose likelihood is clearly higher.

    Such a run counts only if it reached the step limit or a singular Hessian. The other failures
    come from points near which a likelihood may be unbounded.
    """
    lead = _CLEAR_LEAD / objective.likelihood.n_rows

    def rank(run: Run) -> tuple[bool, float]:
        counts = run.converged or run.outcome in (Outcome.STEP_LIMIT, Outcome.SINGULAR)
        return not counts, round(run.last.value + (0 if run.converged else lead), 9)

    return min(runs, key=rank)


def _run_from(objective: Objective, feasible: FeasibleSet, start: Evaluation, steps: int) -> Run:
    if objective.is_large:
        return diagnosed(objective, regularized_scoring(objective, feasible, start, 4 * steps))
    return diagnosed(objective, damped_scoring(objective, feasible, start, steps))
