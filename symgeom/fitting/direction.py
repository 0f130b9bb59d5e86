"""The direction of a step: J⁻¹S in the parameters that are free to move."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symgeom.fitting.factor import Factorization, factorize, semidefinite_root
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.newton import Bounds, bounded_step, secant_corrected

_ROWS_FOR_METRIC = 2000
_PLAIN_STEPS = 12  # before secant updates correct a metric that is not the Hessian
_NO_EFFECT = 1e-16


@dataclass(frozen=True)
class ScoringStep:
    """A step from `origin`.

    Its `decrement` SᵀJ⁻¹S is its squared length in the metric, and its `resolution` is the squared
    length of a change in the last bit of each parameter.
    """

    origin: Evaluation
    vector: Array
    decrement: float
    resolution: float
    bounds: Bounds

    def to(self, length: float) -> Array:
        """Return the parameters at a multiple of the step."""
        return self.bounds.clip(self.origin.u + length * self.vector)


class Direction:
    """Active-set steps, for a `metric` that factors J in given parameters at a point.

    The `held` parameters do not move.

    Attributes
    ----------
    inert : ndarray of bool
        The parameters that diverge and have ceased to have an effect, as c → −∞ in exp(c).
    """

    def __init__(
        self,
        metric: Callable[[Evaluation, Mask], Factorization],
        bounds: Bounds,
        start: Evaluation,
        held: Mask | bool = False,
    ) -> None:
        self.metric, self._bounds, self._start, self._held = metric, bounds, start.u, held
        self.inert, self._largest = np.zeros(len(start.u), dtype=bool), np.zeros(len(start.u))

    def free(self, here: Evaluation) -> Mask:
        """Return the parameters that are not held, not at a bound, and not inert."""
        return ~(self._bounds.holds_back(here.u, here.gradient) | self.inert | self._held)

    def step(
        self, here: Evaluation, slope: Array | float = 0.0, bend: Array | None = None
    ) -> ScoringStep:
        """Return the step, with the gradient and Hessian of a barrier added if they are given."""
        u, gradient, vector = here.u, here.gradient + slope, np.zeros(len(here.u))
        free, resolution = ~(self._bounds.holds_back(u, gradient) | self._held), 0.0
        if free.any():
            J = self.metric(here, free)
            self._find_inert(u, gradient, free, J.diagonal)
            root, free = J.root[:, ~self.inert[free]], free & ~self.inert
        if free.any():
            resolution = float(np.square(root * np.spacing(u[free])).sum())
            if bend is not None:
                root = np.vstack([root, semidefinite_root(bend[np.ix_(free, free)])])
            side, room = self._bounds.side[free], self._bounds.room(u)[free]
            vector[free] = bounded_step(root, gradient[free], side, room)
        return ScoringStep(here, vector, float(-gradient @ vector), resolution, self._bounds)

    def _find_inert(self, u: Array, gradient: Array, free: Mask, diagonal: Array) -> None:
        self._largest[free] = np.maximum(self._largest[free], np.abs(diagonal))
        level = _NO_EFFECT * np.minimum(self._largest, (1 + np.abs(u)) ** -2)
        self.inert = free & (gradient * (u - self._start) <= 0)
        self.inert[free] &= np.abs(diagonal) < level[free]


class SampledMetric:
    """J from some of the rows, reused while the steps are short and corrected by BFGS updates."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._rows = objective, _ROWS_FOR_METRIC
        self._kept: tuple[Evaluation, Mask, Factorization] | None = None
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=12)
        self._steps, self._has_barrier = 0, False

    def __call__(self, here: Evaluation, free: Mask) -> Factorization:
        size = max(self._rows, 8 * int(free.sum()))
        is_sampled = size < self._objective.likelihood.n_rows
        if not self._is_kept(here, free, 1e-3 if is_sampled or self._has_barrier else 0):
            self._kept = here, free, factorize(self._objective.subsample(size).metric, here.u, free)
        assert self._kept is not None
        _, among, J = self._kept
        root = J.root[:, free[among]]
        if is_sampled or self._steps >= _PLAIN_STEPS:
            within = ((s[free], y[free]) for s, y in self._secants if not s[~free].any())
            root = secant_corrected(root, within)
        return replace(J, root=root, diagonal=J.diagonal[free[among]])

    def _is_kept(self, here: Evaluation, free: Mask, reach: float) -> bool:
        if self._kept is None or (free & ~self._kept[1]).any():
            return False
        then, among, J = self._kept
        move = here.u - then.u
        change = max(np.square(J.root @ move[among]).sum(), abs(here.value - then.value))
        return not move.any() or (not move[~among].any() and change < reach)

    def update(self, before: Evaluation, after: Evaluation, has_barrier: bool) -> None:
        """Record the secant of a step, and sample more rows if the step was short."""
        self._steps, self._has_barrier = self._steps + 1, has_barrier
        if abs(before.value - after.value) > 0.1:  # too far for one quadratic to describe
            self._secants.clear()
        else:
            self._secants.append((after.u - before.u, after.gradient - before.gradient))
        is_sampled = self._rows < self._objective.likelihood.n_rows
        if is_sampled and after.length < 0.2 and not has_barrier:
            self._rows, self._kept = 2 * self._rows, None
