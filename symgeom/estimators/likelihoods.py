"""Negative log-likelihoods, as functions of the predictor's value in each row.

Each term is declared in sympy, which derives its slope. Only the weighted sums are numeric code.
"""

from functools import cache

import numpy as np
import sympy as sp

from symgeom.codegen import Kernel
from symgeom.estimators.design import gram
from symgeom.estimators.fitting import with_gradient
from symgeom.numeric.blocks import Array


@cache
def _bernoulli() -> Kernel:
    margin = sp.Symbol("margin", real=True)
    return with_gradient(sp.log(1 + sp.exp(-margin)), [margin])


class BernoulliLoss:
    """The loss of P(y = 1) = 1/(1 + e⁻ᶠ), for an outcome of zeros and ones."""

    has_intercept = True

    def __init__(self, y: Array, weights: Array) -> None:
        self._signs, self._weights = 2.0 * y - 1, weights
        self._signed_weights = self._signs * weights

    def __call__(self, f: Array) -> tuple[float, Array]:
        losses, slopes = _bernoulli()(self._signs * f).T
        return float(self._weights @ losses), self._signed_weights * slopes

    def information(self, f: Array, tangents: Array) -> Array:
        """Return the loss's Hessian along the rows of `tangents`, which are changes of f."""
        odds = np.exp(-np.abs(f))
        return gram(tangents, self._weights * odds / (1 + odds) ** 2)

    def contrasts(self, X: Array) -> Array:
        """Return rows a for which the loss falls along f + tXd if each a·d ≥ 0 and one is not 0."""
        return self._signs[:, None] * X


@cache
def _efron() -> Kernel:
    """Efron's log denominator for one event, from the log hazards of its risk set and its ties."""
    at_risk, tied, gone = sp.symbols("at_risk tied gone", real=True)
    term = at_risk + sp.log(1 - gone * sp.exp(tied - at_risk))
    return with_gradient(term, [at_risk, tied], [gone])


class EfronLoss:
    """Cox's partial likelihood with Efron's ties, for an outcome of columns time and event.

    Sums of hazards are kept as logarithms, so that no late risk set underflows. Events that are
    tied each count with the mean of their weights.
    """

    has_intercept = False

    def __init__(self, y: Array, weights: Array) -> None:
        self._order = np.argsort(y[:, 0], kind="stable")
        time = y[self._order, 0]
        self._events = np.flatnonzero(y[self._order, 1])
        self.times, self._firsts, self._tie, counts = np.unique(
            time[self._events], return_index=True, return_inverse=True, return_counts=True
        )
        self._gone = (np.arange(len(self._events)) - self._firsts[self._tie]) / counts[self._tie]
        self._risk_starts = np.searchsorted(time, self.times)
        self._times_passed = np.searchsorted(self.times, time, side="right")
        self._log_weights = np.log(weights[self._order])
        self._own = weights[self._order][self._events]
        self._shared = (np.bincount(self._tie, self._own) / counts)[self._tie]

    def _terms(self, hazards: Array) -> tuple[Array, Array, Array]:
        at_risk = np.logaddexp.accumulate(hazards[::-1])[::-1][self._risk_starts]
        tied = np.logaddexp.reduceat(hazards[self._events], self._firsts)
        return _efron()(np.c_[at_risk[self._tie], tied[self._tie], self._gone]), at_risk, tied

    def __call__(self, f: Array) -> tuple[float, Array]:
        if not len(self._events):
            return 0.0, np.zeros_like(f)
        f = f[self._order]
        hazards = f + self._log_weights
        terms, at_risk, tied = self._terms(hazards)
        by_risk, by_tied = np.add.reduceat(self._shared[:, None] * terms[:, 1:], self._firsts).T
        # By the chain rule, a row gets its share of the derivative of each sum that holds it.
        exposure = np.logaddexp.accumulate(np.log(by_risk) - at_risk)
        slopes = np.exp(hazards + np.append(-np.inf, exposure)[self._times_passed])
        part = np.exp(hazards[self._events] - tied[self._tie])
        slopes[self._events] += by_tied[self._tie] * part - self._own
        gradient = np.empty_like(slopes)
        gradient[self._order] = slopes
        return float((self._shared * terms[:, 0] - self._own * f[self._events]).sum()), gradient

    def information(self, f: Array, tangents: Array) -> Array:
        """Return the loss's Hessian along the rows of `tangents`, which are changes of f.

        It is the sum over events of their covariance in the risk set.
        """
        exposure = self(f)[1][self._order]
        exposure[self._events] += self._own
        hazards = f[self._order] + self._log_weights
        positive = (tangents.T - tangents.min(axis=1) + np.ptp(tangents, axis=1))[
            self._order
        ] + 1e-300
        logs = hazards[:, np.newaxis] + np.log(positive)
        at_risk = np.logaddexp.accumulate(logs[::-1])[::-1][self._risk_starts][self._tie]
        tied = np.logaddexp.reduceat(logs[self._events], self._firsts)[self._tie]
        totals = self._terms(hazards)[0][:, :1]
        means = np.exp(at_risk - totals) - self._gone[:, np.newaxis] * np.exp(tied - totals)
        centre = positive.mean(axis=0)  # which a covariance ignores, but its rounding does not
        rows, means = positive - centre, means - centre
        return (rows.T * exposure) @ rows - (means.T * self._shared) @ means

    def contrasts(self, X: Array) -> Array:
        """Return rows a for which the loss falls along f + tXd if each a·d ≥ 0 and one is not 0.

        Each event must be the highest of its risk set. The sets are nested, so it is enough to
        compare a row with the first event at the last time that it was at risk.
        """
        X = X[self._order]
        firsts, at_risk = X[self._events[self._firsts]], self._times_passed > 0
        last_seen = firsts[self._times_passed[at_risk] - 1] - X[at_risk]
        return np.vstack([last_seen, X[self._events] - firsts[self._tie], firsts[:-1] - firsts[1:]])

    def log_baseline(self, f: Array) -> Array:
        """Return the log of Efron's cumulative hazard where f = 0, at each of `times`."""
        steps = np.log(self._shared) - self._terms(f[self._order] + self._log_weights)[0][:, 0]
        return np.logaddexp.accumulate(np.logaddexp.reduceat(steps, self._firsts))


Loss = BernoulliLoss | EfronLoss
