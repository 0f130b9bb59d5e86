"""The scoring loop u ← u + t·J⁻¹S, damped or plain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.fitting.barrier import Barrier
from symgeom.fitting.direction import Direction, SampledMetric, ScoringStep
from symgeom.fitting.factor import factorize
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.fitting.regularized import RegularizedMetric
from symgeom.fitting.search import line_search, off_saddle
from symgeom.numeric.blocks import Mask

MOST_STEPS = 500

# The decrement SᵀJ⁻¹S is the squared distance to the optimum, in one row's standard errors.
_CONVERGED = 1e-16
NEARLY = 1e-4  # in the squared standard errors of the estimate


class Outcome(Enum):
    """Why a run ended."""

    CONVERGED = "Converged"
    NEARLY = "Converged to 0.01 standard errors"
    SETTLED = "the steps gain far less than so many parameters do by chance, but reach no maximum"
    DEGENERATE = "a term has left the data or collapsed on a few rows"
    SINGULAR = "the likelihood is flat at the best values"
    ROUNDING = "the values are too large for their precision, as when rows lie very far from 0"
    STALLED = "no certified step improves the likelihood, though its slope is not zero"
    STEP_LIMIT = "the steps ran out before they reached a maximum"
    OVERFLOW = "the metric is not finite"
    INFEASIBLE = "a plain step left the certified values"
    DIVERGED = "the plain steps diverged"
    SADDLE = "the score vanishes at a point that is no maximum"


@dataclass(frozen=True)
class Run:
    """The iterates from one start, how they ended, and the last weight of the barrier.

    `suspects` are the indices of the parameters that a failure is due to, and a `note` is
    added to the message.
    """

    path: list[Evaluation]
    outcome: Outcome
    feasible: FeasibleSet
    inert: Mask
    weight: float = 0.0
    suspects: tuple[int, ...] = ()
    note: str = ""

    @property
    def last(self) -> Evaluation:
        """The last iterate."""
        return self.path[-1]

    @property
    def converged(self) -> bool:
        """Whether the last iterate is a maximum."""
        return self.outcome in (Outcome.CONVERGED, Outcome.NEARLY)

    def followed_by(self, later: "Run") -> "Run":
        """Return `later`, which starts where this run ends, with the path of both."""
        return replace(later, path=self.path + later.path[1:])


def damped_scoring(
    objective: Objective,
    feasible: FeasibleSet,
    start: Evaluation,
    steps: int = MOST_STEPS,
    held: Mask | bool = False,
) -> Run:
    """Take steps that stay feasible and lower the objective, until they vanish."""
    path, metric, barrier = [start], SampledMetric(objective), Barrier(feasible)
    direction = Direction(metric, feasible.bounds, start, held)

    def advance(here: Evaluation) -> Outcome | None:
        step = barrier.step(here, direction)
        if barrier.has_least_weight and _has_vanished(step, barrier.weight):
            free = direction.free(here)
            if barrier.weight or not (found := off_saddle(objective, feasible, here, free)):
                return _outcome(objective, step, barrier.weight)
        elif not (found := line_search(objective, barrier, step)):
            if not barrier.has_least_weight:
                barrier.reduce_weight()
            elif direction.metric is metric:  # it can vanish at an optimum, as where c² = 0
                direction.metric = lambda point, free: factorize(objective.hessian, point.u, free)
            elif len(here.u) == 1 and not feasible.contains(step.to(1e-6)):
                return Outcome.CONVERGED  # the only ascent direction is infeasible
            else:
                return _outcome(objective, step, barrier.weight)
        if found and found is not here:
            metric.update(here, found, barrier.weight > 0)
            path.append(found)
        return None

    return Run(path, _iterate(advance, path, steps), feasible, direction.inert, barrier.weight)


def regularized_scoring(
    objective: Objective, feasible: FeasibleSet, start: Evaluation, steps: int = MOST_STEPS
) -> Run:
    """Take damped steps in many parameters, until they vanish or gain little."""
    path, metric, barrier = [start], RegularizedMetric(objective), Barrier(feasible)
    direction, rows = Direction(metric, feasible.bounds, start), objective.likelihood.n_rows
    small = NEARLY * len(start.u)  # 0.01 standard errors for each parameter

    def advance(here: Evaluation) -> Outcome | None:
        step = barrier.step(here, direction)
        statistic = rows * step.decrement  # of the score test: about d at the true values
        has_settled = metric.has_settled(statistic, small)
        has_ended = has_settled or statistic < NEARLY**2
        if has_ended or not (found := line_search(objective, barrier, step)):
            if rows * barrier.weight * feasible.size >= NEARLY and not barrier.has_least_weight:
                barrier.reduce_weight()
            elif statistic > small:
                return Outcome.SETTLED if has_settled else _outcome(objective, step, 0)
            elif metric.release(here):  # damping or old secants may have hidden the slope
                return None
            elif found := off_saddle(objective, feasible, here, direction.free(here), small):
                path.append(found)
            else:
                return Outcome.CONVERGED if step.decrement <= _CONVERGED else Outcome.NEARLY
        elif found is not here:
            metric.update(here, found)
            path.append(found)
        return None

    return Run(path, _iterate(advance, path, steps), feasible, direction.inert, barrier.weight)


def plain_scoring(objective: Objective, feasible: FeasibleSet, start: Evaluation) -> Run:
    """Take whole steps with the exact metric, and stop where one cannot be taken."""
    path = [start]
    direction = Direction(
        lambda p, free: factorize(objective.metric, p.u, free), feasible.bounds, start
    )

    def advance(here: Evaluation) -> Outcome | None:
        if _has_vanished(step := direction.step(here), 0):
            is_saddle = off_saddle(objective, feasible, here, direction.free(here))
            return Outcome.SADDLE if is_saddle else _outcome(objective, step, 0)
        if not feasible.contains(step.to(1)):
            return Outcome.INFEASIBLE
        if (found := objective.at(step.to(1), 1.0)).value == np.inf:
            return Outcome.DIVERGED
        path.append(found)
        return None

    return Run(path, _iterate(advance, path, MOST_STEPS), feasible, direction.inert)


def _iterate(
    advance: Callable[[Evaluation], Outcome | None], path: list[Evaluation], steps: int
) -> Outcome:
    try:
        outcomes = (advance(path[-1]) for _ in range(steps))
        return next(filter(None, outcomes), Outcome.STEP_LIMIT)
    except ConvergenceError:
        return Outcome.OVERFLOW


def _has_vanished(step: ScoringStep, weight: float) -> bool:
    return step.decrement <= max(_CONVERGED, 1e-3 * weight, step.resolution)


def _outcome(objective: Objective, step: ScoringStep, weight: float) -> Outcome:
    """Return the outcome of a run that has stopped, perhaps early by rounding or a kink."""
    if step.decrement <= max(_CONVERGED, 1e-3 * weight):
        return Outcome.CONVERGED
    if step.decrement * objective.likelihood.n_rows <= NEARLY:
        return Outcome.NEARLY
    return Outcome.ROUNDING if step.decrement <= step.resolution else Outcome.STALLED
