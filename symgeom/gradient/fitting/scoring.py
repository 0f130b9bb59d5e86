"""The scoring loop: u ← u + t·J⁻¹S, with the metric as its argument."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import ConvergenceError
from symgeom.gradient.fitting.fence import Fence
from symgeom.gradient.fitting.objective import Objective, Point
from symgeom.gradient.tangents import Indices
from symgeom.numeric.blocks import Array
from symgeom.numeric.linalg import unit_diagonal
from symgeom.numeric.newton import bounded_step, secant_corrected

MOST_STEPS = 500

# The decrement SᵀJ⁻¹S is the squared distance to the optimum, in one row's standard errors.
_CONVERGED = 1e-16
_LIGHTEST_BARRIER = 1e-11
_BARRIER_CUT = 30
_NO_EFFECT = 1e-16
_ROWS_FOR_METRIC = 2000
_PLAIN_STEPS = 12  # before secant updates come to the aid of a metric that is not the Hessian


def _lighter(weight: float) -> float:
    return max(weight / _BARRIER_CUT, _LIGHTEST_BARRIER)


@dataclass
class Scoring:
    """One run of scoring from one start.

    Simple bounds are met exactly. Steps are plain while they stay inside the fence, so an interior
    optimum is unbiased. When one would leave, a barrier joins the objective, and its `weight` is
    cut each time that the iterates have caught up with it.
    """

    objective: Objective
    fence: Fence
    kind: str
    damped: bool
    path: list[Point]
    lengths: list[float] = field(default_factory=lambda: [0.0])
    weight: float = 0.0
    failure: str | None = None
    _uses_hessian: bool = False
    _rows: int = _ROWS_FOR_METRIC
    _kept: tuple[Point, Indices, Array] | None = None
    _secants: deque[tuple[Array, Array]] = field(default_factory=lambda: deque(maxlen=12))

    def __post_init__(self) -> None:
        self.run_off: Indices = np.empty(0, dtype=np.intp)
        self._largest = np.zeros(len(self.path[0].u))

    def run(self) -> "Scoring":
        """Take steps until they vanish, or set `failure`."""
        try:
            return self._iterate()
        except ConvergenceError as error:
            self.failure = str(error).rstrip(".")
            return self

    def just_beyond(self) -> Array:
        """Return values a little along the step that the fence may be holding back."""
        return self._moved(self._step(self.path[-1].gradient)[0], 0.01)

    def _iterate(self) -> "Scoring":
        last_weight, may_go_plain = np.inf, True
        for _ in range(MOST_STEPS):
            point = self.path[-1]
            if may_go_plain:
                step, decrement = self._step(point.gradient)
                if not self.damped or self.fence.contains(self._moved(step, 1.01)):
                    self.weight = 0.0
                else:
                    self.fence.learn(self._moved(step, 1.01))
                    fresh = min(decrement, 1) / (10 * (1 + self.fence.size))
                    self.weight = max(min(last_weight, fresh), _LIGHTEST_BARRIER)
            may_go_plain = not self.weight
            if self.weight:
                gradient, hessian = self.fence.derivatives(point.u)
                hessian *= self.weight
                step, decrement = self._step(point.gradient + self.weight * gradient, hessian)
                if decrement < self.weight and self.weight > _LIGHTEST_BARRIER:
                    # With the Hessian of the old weight, the step follows the central path.
                    self.weight, may_go_plain = _lighter(self.weight), True
                    step, decrement = self._step(point.gradient + self.weight * gradient, hessian)
                last_weight = self.weight
            is_last = self.weight <= _LIGHTEST_BARRIER
            if is_last and decrement <= max(_CONVERGED, 1e-3 * self.weight):
                if not self._leave_saddle():
                    return self
            elif not self.damped:
                if not self._take_whole(step):
                    return self
            elif not self._search(step, decrement):
                if not is_last:
                    self.weight = _lighter(self.weight)
                elif self._uses_hessian or self.objective.model.tangents.is_flat:
                    return self._stalled(decrement)
                else:  # a metric can vanish at the optimum, as that of c does where c² = 0
                    self._uses_hessian = True
        self.failure = f"{MOST_STEPS} steps did not reach a maximum"
        return self

    def _moved(self, step: Array, length: float) -> Array:
        return self.fence.bounds.clip(self.path[-1].u + length * step)

    def _step(self, gradient: Array, barrier: Array | None = None) -> tuple[Array, float]:
        """Return the step within the simple bounds, and its decrement."""
        u, bounds = self.path[-1].u, self.fence.bounds
        free, step = np.flatnonzero(~bounds.holds_back(u, gradient)), np.zeros(len(u))
        if len(free):
            J = self._metric(free)
            live = ~self._has_run_off(free, J.diagonal(), gradient[free])
            self.run_off, free, J = (
                free[~live],
                free[live],
                self._corrected(J, free)[np.ix_(live, live)],
            )
            J += 0 if barrier is None else barrier[np.ix_(free, free)]
        if len(free):
            step[free] = bounded_step(J, gradient[free], bounds.side[free], bounds.room(u)[free])
        return step, float(-gradient @ step)

    def _has_run_off(self, free: Indices, diagonal: Array, gradient: Array) -> NDArray[np.bool_]:
        """Return the parameters that head for infinity and have lost all effect, as c in exp(c)."""
        u = self.path[-1].u[free]
        self._largest[free] = np.maximum(self._largest[free], diagonal)
        has_faded: NDArray[np.bool_] = diagonal < _NO_EFFECT * np.minimum(
            self._largest[free], (1 + np.abs(u)) ** -2
        )
        return has_faded & (gradient * (u - self.path[0].u[free]) <= 0)

    def _sample_size(self, free: Indices) -> int | None:
        """Return how many rows the metric is taken from, or None for all."""
        size = max(self._rows, 8 * len(free))
        return size if size < self.objective.rows.n else None

    def _metric(self, free: Indices) -> Array:
        """Return J in the free parameters. A damped fit may use fewer rows, or the last one."""
        u, rows = self.path[-1].u, self.objective.rows
        if not self.damped:
            return self.objective.metric(self.kind, u, free)
        if self._uses_hessian:
            return self.objective.hessian(u, free)
        size = self._sample_size(free)
        if not self._is_kept(free, 1e-3 if size or self.weight else 0):
            sample = rows.subsample(size or rows.n) if size or self.kind == "e" else None
            self._kept = self.path[-1], free, self.objective.metric(self.kind, u, free, sample)
        assert self._kept is not None
        among = np.searchsorted(self._kept[1], free)
        return self._kept[2][np.ix_(among, among)]

    def _corrected(self, J: Array, free: Indices) -> Array:
        """Return J after secant updates, if it is from few rows or has been slow to converge."""
        needs_aid = self._sample_size(free) or len(self.path) > _PLAIN_STEPS
        if not (self.damped and needs_aid) or self._uses_hessian:
            return J
        within = ((s[free], y[free]) for s, y in self._secants if not np.delete(s, free).any())
        return secant_corrected(J, within)

    def _is_kept(self, free: Indices, reach: float) -> bool:
        if self._kept is None or not np.isin(free, self._kept[1]).all():
            return False
        (then, among, J), now = self._kept, self.path[-1]
        move = now.u - then.u
        change = max(float(move[among] @ J @ move[among]), abs(now.value - then.value))
        return not move.any() or (not np.delete(move, among).any() and change < reach)

    def _accept(self, point: Point, length: float) -> None:
        last = self.path[-1]
        if abs(last.value - point.value) > 0.1:  # too far for one quadratic to describe
            self._secants.clear()
        else:
            self._secants.append((point.u - last.u, point.gradient - last.gradient))
        self.path.append(point)
        self.lengths.append(length)

    def _take_whole(self, step: Array) -> bool:
        if not self.fence.contains(u := self._moved(step, 1)):
            self.failure = "a plain step left the certified values"
        elif (point := self.objective.at(u)).value == np.inf:
            self.failure = "the plain steps diverged"
        else:
            self._accept(point, 1.0)
        return self.failure is None

    def _merit(self, point: Point) -> float:
        return point.value + (self.weight * self.fence.barrier(point.u) if self.weight else 0)

    def _search(self, step: Array, decrement: float) -> bool:
        """Move along `step` to a lower merit. Return False if there is none to be had."""
        here = self.path[-1]
        merit, length = self._merit(here), 1.0
        noise = 1e-13 * (1 + abs(merit))
        while length**2 * decrement > 1e-4 * _CONVERGED:
            if not self.fence.contains(u := self._moved(step, length)):
                if self.weight and self.fence.learn(u):
                    return True
                length /= 2
                continue
            point = self.objective.at(u)
            bend = (point.gradient - here.gradient) @ step
            gain = merit - self._merit(point)
            # Once the gain drowns in rounding, the slope still tells whether the step was too long.
            if gain > noise + 1e-4 * length * decrement or (
                abs(gain) <= noise and bend < 1.9 * decrement
            ):
                break
            length *= float(np.clip(decrement / bend, 0.1, 0.5)) if bend > 0 else 0.25
        else:
            return False
        if length < 0.2 and not self.weight and self._rows < self.objective.rows.n:
            self._rows, self._kept = 2 * self._rows, None
        while (
            length >= 1
            and not self.weight
            and gain > noise
            and -point.gradient @ step > 0.4 * decrement
        ):
            if not self.fence.contains(u := self._moved(step, 2 * length)):
                break
            if not (further := self.objective.at(u)).value < point.value:
                break
            point, length = further, 2 * length
        self._accept(point, length)
        return True

    def _leave_saddle(self) -> bool:
        """Where the score vanishes but the Hessian is not definite, move off, and return True."""
        here = self.path[-1]
        free = np.flatnonzero(~self.fence.bounds.holds_back(here.u, here.gradient))
        free = np.setdiff1d(free, self.run_off)
        if self.objective.model.tangents.is_flat or self.weight or not len(free):
            return False
        unit, scale = unit_diagonal(np.nan_to_num(self.objective.hessian(here.u, free)))
        values, vectors = np.linalg.eigh(unit)
        if values[0] > -1e-6:
            return False
        if not self.damped:
            self.failure = "the score vanishes at a point that is no maximum"
            return False
        step = np.zeros(len(here.u))
        step[free] = vectors[:, 0] / scale
        for length in np.outer(0.25 ** np.arange(1, 8), [1, -1]).flat:
            if self.fence.contains(u := self._moved(step, length)):
                point = self.objective.at(u)
                if point.value < here.value - 1e-12 * (1 + abs(here.value)):
                    self._accept(point, 0.0)
                    return True
        return False

    def _stalled(self, decrement: float) -> "Scoring":
        """No step helps. That is an optimum if little is left to gain, or at the end of a line."""
        at_end_of_line = self.weight > 0 and len(self.path[-1].u) == 1
        if decrement * self.objective.rows.n > 1e-4 and not at_end_of_line:
            self.failure = "no certified step improves the likelihood, though its slope is not zero"
        return self
