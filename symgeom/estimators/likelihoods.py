"""Negative log-likelihoods, as functions of the predictor's value in each row.

Each term is declared in sympy, which derives its slope. Only the sums over rows are numeric code.
"""

from functools import cache

import numpy as np
import sympy as sp

from symgeom.estimators.fitting import with_gradient
from symgeom.kernels import Kernel
from symgeom.means.curves import Array


@cache
def _bernoulli() -> Kernel:
    f, sign = sp.symbols("f sign", real=True)
    return with_gradient(sp.log(1 + sp.exp(-sign * f)), [f], [sign])


class BernoulliLoss:
    """The loss of P(y = 1) = 1/(1 + e⁻ᶠ), for an outcome of zeros and ones."""

    def __init__(self, y: Array) -> None:
        self._signs = 2.0 * y - 1

    def __call__(self, f: Array) -> tuple[float, Array]:
        terms = _bernoulli()(np.column_stack([f, self._signs]))
        return float(terms[:, 0].sum()), terms[:, 1]


@cache
def _efron() -> Kernel:
    """One event's term, from the logs of the summed hazards at risk and of those tied with it."""
    f, at_risk, tied, gone = sp.symbols("f at_risk tied gone", real=True)
    term = at_risk + sp.log(1 - gone * sp.exp(tied - at_risk)) - f
    return with_gradient(term, [f, at_risk, tied], [gone])


class EfronLoss:
    """Cox's partial likelihood with Efron's ties, for an outcome of columns time and event.

    Sums of hazards are kept as logarithms, so that no late risk set underflows.
    """

    def __init__(self, y: Array) -> None:
        self._order = np.argsort(y[:, 0], kind="stable")
        time = y[self._order, 0]
        self._events = np.flatnonzero(y[self._order, 1])
        self.times, self._firsts, self._tie, counts = np.unique(
            time[self._events], return_index=True, return_inverse=True, return_counts=True
        )
        self._gone = (np.arange(len(self._events)) - self._firsts[self._tie]) / counts[self._tie]
        self._risk_starts = np.searchsorted(time, self.times)
        self._times_passed = np.searchsorted(self.times, time, side="right")

    def _terms(self, f: Array) -> tuple[Array, Array, Array]:
        at_risk = np.logaddexp.accumulate(f[::-1])[::-1][self._risk_starts]
        own = f[self._events]
        tied = np.logaddexp.reduceat(own, self._firsts)
        points = np.column_stack([own, at_risk[self._tie], tied[self._tie], self._gone])
        return _efron()(points), at_risk, tied

    def __call__(self, f: Array) -> tuple[float, Array]:
        if not len(self._events):
            return 0.0, np.zeros_like(f)
        f = f[self._order]
        terms, at_risk, tied = self._terms(f)
        by_risk, by_tied = np.add.reduceat(terms[:, 2:], self._firsts).T
        # A row takes its part of the slope of each sum that it is in.
        exposure = np.logaddexp.accumulate(np.log(by_risk) - at_risk)
        slopes = np.exp(f + np.append(-np.inf, exposure)[self._times_passed])
        part = np.exp(f[self._events] - tied[self._tie])
        slopes[self._events] += terms[:, 1] + by_tied[self._tie] * part
        gradient = np.empty_like(slopes)
        gradient[self._order] = slopes
        return float(terms[:, 0].sum()), gradient

    def log_baseline(self, f: Array) -> Array:
        """Return the log of Efron's cumulative hazard where f = 0, at each of `times`."""
        f = f[self._order]
        steps = -(self._terms(f)[0][:, 0] + f[self._events])
        return np.logaddexp.accumulate(np.logaddexp.reduceat(steps, self._firsts))
