"""The metric of the steps where there are many parameters, and the data hardly determine some."""

from collections import deque

import numpy as np
from scipy.linalg import lapack

from symgeom.errors import ConvergenceError
from symgeom.fitting.factor import Factorization
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.newton import secant_corrected

_ROWS, _ROWS_PER_PARAMETER = 2000, 4
_DAMPING = 1e-6, 1e3  # its range
_WINDOW = 20  # steps
_PATIENCE = 100  # steps, over which the gain that is asked of a window rises to its last value
_PENALISED_PATIENCE = 500  # further steps
_ASKED = 0.2  # times what chance gives


class RegularizedMetric:
    """J + λ diag J from some of the rows, as in Levenberg and Marquardt.

    λ rises after a step that had to be shortened, and falls after a whole one. Near a maximum J is
    kept, and BFGS updates correct it.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective, d = objective, len(objective.penalty)
        self._sampled = objective.subsample(max(_ROWS, _ROWS_PER_PARAMETER * d))
        self._damping, self._scale = 0.1, np.zeros(d)
        self._J: Array | None = None
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=_WINDOW)
        self._gains: list[float] = []
        self._released: Evaluation | None = None
        self._granted = 0

    def __call__(self, here: Evaluation, free: Mask) -> Factorization:
        if self._J is None:
            self._J = self._sampled.metric(here.u, np.eye(len(free)))
            self._scale = np.maximum(self._scale / 2, self._J.diagonal())
        if not np.isfinite(J := self._J[np.ix_(free, free)]).all():
            raise ConvergenceError("the metric is not finite")
        scale = np.where(self._scale > 0, self._scale, 1)[free]
        root = lapack.dpotrf(J + np.diag(self._damping * scale))[0]
        root = secant_corrected(root, ((s[free], y[free]) for s, y in self._secants))
        return Factorization(root, np.ones(len(root)), scale)

    def update(self, before: Evaluation, after: Evaluation) -> None:
        """Record a step."""
        self._damping = np.clip(self._damping * (0.6 if after.length >= 1 else 2), *_DAMPING)
        likelihood = self._objective.likelihood
        self._gains.append(gain := likelihood.n_rows * (before.value - after.value))
        if gain < (1e-2 * likelihood.n_rows if likelihood.is_concave else 0.05):
            self._secants.append((after.u - before.u, after.gradient - before.gradient))
        else:
            self._J = None
            self._secants.clear()

    def release(self, here: Evaluation) -> bool:
        """Drop the secants and all but the least damping. Say whether that is new at this point."""
        if is_new := here is not self._released:
            self._released, self._J, self._damping = here, None, _DAMPING[0]
            self._secants.clear()
        return is_new

    def has_settled(self, statistic: float, small: float) -> bool:
        """Say whether the last steps gained little, and show no sign of closing in on a maximum.

        The likelihood of many curved terms may have none, as a term can sharpen on a few rows
        without end. So the gain is weighed against the d/2 that d parameters gain by chance, and
        more is asked of it as the steps go on. A score `statistic` between `small` and 1 earns some
        more steps. A penalty on every parameter bounds the sharpening, and so earns many more.
        """
        steps, half = len(self._gains), _WINDOW // 2
        earlier, later = sum(self._gains[-_WINDOW:-half]), sum(self._gains[-half:])
        is_little = earlier + later < len(self._scale) / 2 * _ASKED * min(steps / _PATIENCE, 1)
        is_stuck = steps >= _WINDOW and is_little and later > earlier / 4
        if not is_stuck or statistic > len(self._scale) or self._objective.likelihood.is_concave:
            return False
        self._granted += 1
        if self._objective.penalty.all():
            return statistic <= small or self._granted > _PENALISED_PATIENCE
        return not small < statistic < 1 or self._granted > _PATIENCE
