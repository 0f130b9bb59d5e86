"""The schedule of the barrier's weight."""

import numpy as np

from symgeom.fitting.direction import Direction, Step
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Point

_LIGHTEST = 1e-11
_CUT = 30


class Barrier:
    """The logarithmic barrier of a feasible set, with a `weight` that is 0 until it is needed.

    Steps ignore it while they stay feasible, so an interior optimum has no bias. When one would
    leave, the barrier joins the objective, and its weight falls each time that the iterates have
    reached the central path.
    """

    def __init__(self, feasible: FeasibleSet) -> None:
        self.feasible, self.weight = feasible, 0.0
        self._last_weight, self._may_lift = np.inf, True

    @property
    def is_lightest(self) -> bool:
        """Whether the weight will fall no further."""
        return self.weight <= _LIGHTEST

    def lighten(self) -> None:
        """Divide the weight by a fixed factor, down to its least value."""
        self.weight = max(self.weight / _CUT, _LIGHTEST)

    def merit(self, point: Point) -> float:
        """Return the objective plus the weighted barrier."""
        return point.value + (self.weight * self.feasible.barrier(point.u) if self.weight else 0)

    def step(self, here: Point, direction: Direction) -> Step:
        """Set the weight for the next step, and return that step."""
        if self._may_lift:
            plain = direction.step(here)
            if self.feasible.contains(plain.to(1.01)):
                self.weight = 0.0
                return plain
            self.feasible.cut(plain.to(1.01))
            fresh = min(plain.decrement, 1) / (10 * (1 + self.feasible.size))
            self.weight = max(min(self._last_weight, fresh), _LIGHTEST)
        slope, bend = self.feasible.barrier_derivatives(here.u)
        bend = self.weight * bend
        step = direction.step(here, self.weight * slope, bend)
        self._may_lift = step.decrement < self.weight + step.resolution and not self.is_lightest
        if self._may_lift:  # with the Hessian of the old weight, the step follows the central path
            self.lighten()
            step = direction.step(here, self.weight * slope, bend)
        self._last_weight = self.weight
        return step
