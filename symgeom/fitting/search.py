"""The line search, and the step along negative curvature that leaves a saddle point."""

import numpy as np

from symgeom.fitting.barrier import Barrier
from symgeom.fitting.direction import ScoringStep
from symgeom.fitting.factor import factorize
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.numeric.blocks import Mask

_SHORTEST = 1e-20  # the squared length of a step, in the metric


def line_search(objective: Objective, barrier: Barrier, step: ScoringStep) -> Evaluation | None:
    """Return a feasible point of lower merit by Armijo's rule, or None if there is none.

    If a trial adds a condition to the barrier, the step is out of date and its origin is returned.
    """
    here, feasible, length = step.origin, barrier.feasible, 1.0
    merit = barrier.merit(here)
    noise = 1e-13 * (1 + abs(merit)) + np.sqrt(step.resolution)
    while length**2 * step.decrement > _SHORTEST:
        if not feasible.contains(u := step.to(length)):
            if barrier.weight and feasible.cut(u):
                return here
            length /= 2
            continue
        point = objective.at(u, length)
        gain, bend = merit - barrier.merit(point), (point.gradient - here.gradient) @ step.vector
        if gain > noise + 1e-4 * length * step.decrement:
            is_whole = length == 1 and not barrier.weight
            return _extended(objective, feasible, step, point) if is_whole else point
        # Once the gain is below rounding, the slope still tells whether the step was too long.
        if abs(gain) <= noise and bend < 1.9 * step.decrement:
            return point
        length *= float(np.clip(step.decrement / bend, 0.1, 0.5)) if bend > 0 else 0.25
    return None


def _extended(
    objective: Objective, feasible: FeasibleSet, step: ScoringStep, point: Evaluation
) -> Evaluation:
    """Double the step while the objective still falls steeply at its end."""
    while -point.gradient @ step.vector > 0.4 * step.decrement:
        if not feasible.contains(u := step.to(2 * point.length)):
            break
        if not (further := objective.at(u, 2 * point.length)).value < point.value:
            break
        point = further
    return point


def off_saddle(
    objective: Objective, feasible: FeasibleSet, here: Evaluation, free: Mask, least: float = 0.0
) -> Evaluation | None:
    """Return a point along a negative curvature that gains at `least` so much log-likelihood."""
    if objective.likelihood.is_concave or not free.any():
        return None
    hessian, vector = factorize(objective.hessian, here.u, free), np.zeros(len(free))
    gain = max(least / objective.likelihood.n_rows, 1e-12 * (1 + abs(here.value)))
    for vector[free] in np.linalg.inv(hessian.root).T[hessian.signs < 0]:
        for length in np.outer(0.25 ** np.arange(1, 10), [1, -1]).flat:
            if feasible.contains(u := feasible.bounds.clip(here.u + length * vector)):
                point = objective.at(u)
                if point.value < here.value - gain:
                    return point
    return None
