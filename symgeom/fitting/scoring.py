"""The scoring loop u ← u + t·J⁻¹S, damped or plain."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.fitting.barrier import Barrier
from symgeom.fitting.direction import Direction, SampledMetric, Step
from symgeom.fitting.factor import Mask, factor
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Objective, Point
from symgeom.fitting.search import line_search, off_saddle

MOST_STEPS = 500

# The decrement SᵀJ⁻¹S is the squared distance to the optimum, in one row's standard errors.
_CONVERGED = 1e-16


class Outcome(Enum):
    """Why a run ended."""

    CONVERGED = "Converged"
    STALLED = "no certified step improves the likelihood, though its slope is not zero"
    STEP_LIMIT = f"{MOST_STEPS} steps did not reach a maximum"
    OVERFLOW = "the metric is not finite"
    INFEASIBLE = "a plain step left the certified values"
    DIVERGED = "the plain steps diverged"
    SADDLE = "the score vanishes at a point that is no maximum"


@dataclass(frozen=True)
class Run:
    """The iterates from one start, how they ended, and the last weight of the barrier."""

    path: list[Point]
    outcome: Outcome
    feasible: FeasibleSet
    faded: Mask
    weight: float = 0.0

    @property
    def last(self) -> Point:
        """The last iterate."""
        return self.path[-1]

    @property
    def converged(self) -> bool:
        """Whether the last iterate is a maximum."""
        return self.outcome is Outcome.CONVERGED


def damped_scoring(objective: Objective, feasible: FeasibleSet, start: Point) -> Run:
    """Take steps that stay feasible and lower the objective, until they vanish."""
    path, metric, barrier = [start], SampledMetric(objective), Barrier(feasible)
    direction = Direction(metric, feasible.bounds, start)

    def advance(here: Point) -> Outcome | None:
        step = barrier.step(here, direction)
        if barrier.is_lightest and step.decrement <= max(_CONVERGED, 1e-3 * barrier.weight):
            free = direction.free(here)
            if barrier.weight or not (found := off_saddle(objective, feasible, here, free)):
                return Outcome.CONVERGED
        elif not (found := line_search(objective, barrier, step)):
            if not barrier.is_lightest:
                barrier.lighten()
            elif direction.metric is metric:  # it can vanish at an optimum, as where c² = 0
                direction.metric = lambda point, free: factor(objective.hessian, point.u, free)
            else:
                return _after_stall(step, barrier, objective.likelihood.n_rows)
        if found and found is not here:
            metric.update(here, found, barrier.weight > 0)
            path.append(found)
        return None

    return Run(path, _iterate(advance, path), feasible, direction.faded, barrier.weight)


def plain_scoring(objective: Objective, feasible: FeasibleSet, start: Point) -> Run:
    """Take whole steps with the exact metric, and stop where one cannot be taken."""
    path = [start]
    direction = Direction(
        lambda p, free: factor(objective.metric, p.u, free), feasible.bounds, start
    )

    def advance(here: Point) -> Outcome | None:
        if (step := direction.step(here)).decrement <= _CONVERGED:
            is_saddle = off_saddle(objective, feasible, here, direction.free(here))
            return Outcome.SADDLE if is_saddle else Outcome.CONVERGED
        if not feasible.contains(step.to(1)):
            return Outcome.INFEASIBLE
        if (found := objective.at(step.to(1), 1.0)).value == np.inf:
            return Outcome.DIVERGED
        path.append(found)
        return None

    return Run(path, _iterate(advance, path), feasible, direction.faded)


def _iterate(advance: Callable[[Point], Outcome | None], path: list[Point]) -> Outcome:
    try:
        outcomes = (advance(path[-1]) for _ in range(MOST_STEPS))
        return next(filter(None, outcomes), Outcome.STEP_LIMIT)
    except ConvergenceError:
        return Outcome.OVERFLOW


def _after_stall(step: Step, barrier: Barrier, n_rows: int) -> Outcome:
    """No step helps. With one parameter against the boundary, there is no other way to go."""
    is_blocked = barrier.weight > 0 and len(step.vector) == 1
    return Outcome.CONVERGED if step.decrement * n_rows <= 1e-4 or is_blocked else Outcome.STALLED
