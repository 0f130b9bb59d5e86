"""The metric of the steps where there are many parameters, and the data hardly determine some."""

from collections import deque

import numpy as np
from scipy.linalg import lapack

from symgeom.errors import ConvergenceError
from symgeom.fitting.factor import Factorization
from symgeom.fitting.likelihood import Evaluation, Objective
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.newton import secant_corrected

_ROWS, _ROWS_PER_PARAMETER = 1000, 4
_REUSED = 5  # steps
_SECANTS = 30
_DAMPING = 1e-4, 1e3  # its range
_WINDOW = 20  # steps
_SETTLED = 0.005  # the gain in log-likelihood over a window, for each parameter


class RegularizedMetric:
    """J + λ diag J from some of the rows, as in Levenberg and Marquardt, with BFGS updates.

    λ rises after a step that had to be shortened, and falls after a whole one.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective, d = objective, len(objective.penalty)
        self._sampled = objective.subsample(max(_ROWS, _ROWS_PER_PARAMETER * d))
        self._damping, self._scale, self._age = 0.1, np.zeros(d), _REUSED
        self._secants: deque[tuple[Array, Array]] = deque(maxlen=_SECANTS)
        self._gains: deque[float] = deque(maxlen=_WINDOW)

    def __call__(self, here: Evaluation, free: Mask) -> Factorization:
        if self._age >= _REUSED:
            self._J, self._age = self._sampled.metric(here.u, np.eye(len(free))), 0
            self._scale = np.maximum(self._scale / 2, np.abs(self._J.diagonal()))
        if not np.isfinite(J := self._J[np.ix_(free, free)]).all():
            raise ConvergenceError("the metric is not finite")
        scale = np.where(self._scale > 0, self._scale, 1)[free]
        root = lapack.dpotrf(J + np.diag(self._damping * scale))[0]
        root = secant_corrected(root, ((s[free], y[free]) for s, y in self._secants))
        return Factorization(root, np.ones(len(root)), scale)

    def update(self, before: Evaluation, after: Evaluation) -> None:
        """Record a step."""
        self._age += 1
        self._damping = np.clip(self._damping * (0.6 if after.length >= 1 else 2), *_DAMPING)
        self._gains.append(before.value - after.value)
        if abs(self._gains[-1]) > 0.1:  # too far for one quadratic to describe
            self._secants.clear()
            self._age = _REUSED
        else:
            self._secants.append((after.u - before.u, after.gradient - before.gradient))

    @property
    def has_settled(self) -> bool:
        """Whether the last steps gained far less than the d/2 that d parameters gain by chance."""
        likelihood = self._objective.likelihood
        is_slow = likelihood.n_rows * sum(self._gains) < _SETTLED * len(self._scale)
        return len(self._gains) == _WINDOW and is_slow and not likelihood.is_concave
