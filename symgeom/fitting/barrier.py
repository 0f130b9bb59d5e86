"""The schedule of the barrier's weight."""

import numpy as np

from symgeom.fitting.direction import Direction, ScoringStep
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Evaluation

_LEAST_WEIGHT = 1e-11
_REDUCTION = 30


class Barrier:
    """The logarithmic barrier of a feasible set, with a `weight` that is 0 until it is needed.

    Steps ignore it while they stay feasible, so an interior optimum has no bias. When one would
    leave, the barrier joins the objective, and its weight falls each time that the iterates have
    reached the central path.
    """

    def __init__(self, feasible: FeasibleSet) -> None:
        self.feasible, self.weight = feasible, 0.0
        self._last_weight, self._may_drop = np.inf, True

    @property
    def has_least_weight(self) -> bool:
        """Whether the weight will fall no further."""
        return self.weight <= _LEAST_WEIGHT

    def reduce_weight(self) -> None:
        """Divide the weight by a fixed factor, down to its least value."""
        self.weight = max(self.weight / _REDUCTION, _LEAST_WEIGHT)

    def merit(self, point: Evaluation) -> float:
        """Return the objective plus the weighted barrier."""
        return point.value + (self.weight * self.feasible.barrier(point.u) if self.weight else 0)

    def step(self, here: Evaluation, direction: Direction) -> ScoringStep:
        """Set the weight for the next step, and return that step."""
        if self._may_drop:
            plain = direction.step(here)
            if self.feasible.contains(plain.to(1.01)):
                self.weight = 0.0
                return plain
            self.feasible.cut(plain.to(1.01))
            fresh = min(plain.decrement, 1) / (10 * (1 + self.feasible.size))
            self.weight = max(min(self._last_weight, fresh), _LEAST_WEIGHT)
        slope, bend = self.feasible.barrier_derivatives(here.u)
        bend = self.weight * bend
        step = direction.step(here, self.weight * slope, bend)
        is_centred = step.decrement < self.weight + step.resolution
        self._may_drop = is_centred and not self.has_least_weight
        if self._may_drop:  # with the Hessian of the old weight, the step follows the central path
            self.reduce_weight()
            step = direction.step(here, self.weight * slope, bend)
        self._last_weight = self.weight
        return step
