"""Negative log-likelihoods and their derivatives, in the predictor's value in each row."""

from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.linalg import lapack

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


class _RiskSets(NamedTuple):
    """The hazards at one f, relative to the risk sets that hold them, so that none underflows."""

    log_totals: Array  # of the risk set at each time of an event
    shares: Array  # of each row in its last risk set
    left: Array  # for each event, the share of its risk set that Efron's rule keeps

    def carried(self, terms: Array, forward: bool) -> Array:
        """Sum terms over the earlier or the later times, times the later total over the earlier."""
        band = np.ones((2, len(terms)))
        band[0, 1:] = -np.exp(np.diff(self.log_totals))
        return lapack.dtbtrs(band, terms, trans="T" if forward else "N", diag="U")[0]


class EfronLoss:
    """Cox's partial likelihood with Efron's ties, for an outcome of columns time and event.

    Events that are tied each count with the mean of their weights.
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

    def _risk_sets(self, f: Array) -> _RiskSets:
        hazards = f[self._order] + self._log_weights
        totals = _log_cumsum(hazards[::-1])[::-1][self._risk_starts]
        shares = np.exp(hazards - np.append(np.inf, totals)[self._times_passed])
        tied = np.add.reduceat(shares[self._events], self._firsts)
        return _RiskSets(totals, shares, 1 - self._gone * tied[self._tie])

    def _expected(self, sets: _RiskSets) -> Array:
        """Return the expected weight of events in each row, in the order of time."""
        rates = self._shared / sets.left
        exposure = sets.carried(np.add.reduceat(rates, self._firsts), forward=True)
        exposure = np.append(0, exposure)[self._times_passed]
        exposure[self._events] -= np.add.reduceat(rates * self._gone, self._firsts)[self._tie]
        return sets.shares * exposure

    def __call__(self, f: Array) -> tuple[float, Array]:
        if not len(self._events):
            return 0.0, np.zeros_like(f)
        sets, gradient, events = self._risk_sets(f), np.empty_like(f), self._order[self._events]
        gradient[self._order] = self._expected(sets)
        gradient[events] -= self._own
        denominators = sets.log_totals[self._tie] + np.log(sets.left)
        return float((self._shared * denominators - self._own * f[events]).sum()), gradient

    def information(self, f: Array, tangents: Array) -> Array:
        """Return the loss's Hessian along the rows of `tangents`, which are changes of f.

        It is the sum over events of their covariance in the risk set.
        """
        sets, rows = self._risk_sets(f), tangents.take(self._order, axis=1)
        rows -= rows.mean(axis=1, keepdims=True)  # which a covariance ignores, but not its rounding
        parts = rows * sets.shares
        leaving = np.add.reduceat(parts, self._risk_starts, axis=1)
        at_risk = sets.carried(leaving.T, forward=False).T
        tied = np.add.reduceat(parts.take(self._events, axis=1), self._firsts, axis=1)
        means = at_risk.take(self._tie, axis=1) - self._gone * tied.take(self._tie, axis=1)
        return gram(rows, self._expected(sets)) - gram(means, self._shared / sets.left**2)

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
        sets = self._risk_sets(f)
        rates = np.add.reduceat(self._shared / sets.left, self._firsts)
        return _log_cumsum(np.log(rates) - sets.log_totals)


def _log_cumsum(logs: Array) -> Array:
    top = logs.max()
    if logs[0] > top - 600:  # no sum underflows, and exp and log are quicker than logaddexp
        return top + np.log(np.cumsum(np.exp(logs - top)))
    return np.logaddexp.accumulate(logs)


Loss = BernoulliLoss | EfronLoss
