"""Proportional hazards on a generalized mean of linear scores."""

from bisect import bisect_left, bisect_right, insort
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, validate_data

from symgeom.errors import InputError
from symgeom.estimators.fitting import input_errors, readable, row_weights
from symgeom.estimators.likelihoods import EfronLoss
from symgeom.estimators.quasi_linear import QuasiLinearModel, Rows
from symgeom.means import generalized_mean
from symgeom.numeric.blocks import Array, as_floats


class QuasiLinearCox(QuasiLinearModel):
    """Cox regression whose log relative hazard is log(mean of exp(τ(bₖ + βₖ·x)))/τ over K blocks.

    At τ = 1 the hazard is a sum, as of competing causes with a block each. τ = 0 is Cox's model.
    The parameters and attributes are those of `QuasiLinearLogisticRegression`, but `coef_` and
    `stderr_` have shape (n_features,), `intercept_` is a number, and `loglik_` is the partial
    log-likelihood with Efron's ties.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> time = rng.exponential(1 / np.exp(2 * X).sum(axis=1))
    >>> y = np.column_stack([np.minimum(time, 1), time < 1])
    >>> model = QuasiLinearCox([[0], [1]], random_state=0).fit(X, y)
    >>> model.block_coef_.round()
    array([[2., 0.],
           [0., 2.]])
    """

    _TITLE, _RATIO = "Quasi-linear Cox regression", "hazard ratio"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "QuasiLinearCox":
        """Fit to X of shape (n, n_features) and y of shape (n, 2).

        The columns of y are the time, and 1 for an event or 0 for censoring. In a table or a
        structured array, a boolean column or one named "event" may come first. `sample_weight`
        multiplies a row's hazard in each risk set, and its own term.
        """
        outcome = _survival(y)
        with input_errors():
            X = validate_data(self, readable(X), dtype=np.float64)
            check_consistent_length(X, outcome)
        weights = row_weights(sample_weight, len(X))
        rows = Rows(X, outcome, weights, strata=outcome[:, 1]).weighted()
        if not rows.outcome[:, 1].any():
            raise InputError("y holds no event: every row is censored, so there is nothing to fit.")
        f = self._fit(rows)
        if self.generator_.family == "exponential":  # the likelihood ignores a common shift
            origin = generalized_mean(self.block_intercept_, self.generator_)
            self.block_intercept_: Array = self.block_intercept_ - origin
            self.intercept_, f = self.intercept_ - origin, f - origin
        loss = self._loss(rows)
        self.event_times_, self.log_baseline_ = loss.times, loss.log_baseline(f)
        return self

    def _loss(self, rows: Rows) -> EfronLoss:
        return EfronLoss(rows.outcome, rows.weights)

    def predict(self, X: Any) -> Array:
        """Return the log relative hazard, shape (n,). For any τ it is 0 at x = 0."""
        return self._predictor(X)

    def predict_survival(self, X: Any, times: Any) -> Array:
        """Return the probability of outliving each time, shape (n, len(times))."""
        f, times = self._predictor(X), np.ravel(as_floats(times, "the times"))
        if np.isnan(times).any():
            raise InputError("the times hold NaN. Remove it.")
        passed = np.searchsorted(self.event_times_, times, side="right")
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(f[:, None] + np.append(-np.inf, self.log_baseline_)[passed]))

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's concordance: how often the earlier of two rows has the higher hazard."""
        f, (time, event) = self._predictor(X), _survival(y).T
        with input_errors():
            check_consistent_length(f, time)
        later: list[float] = []
        agreeing = pairs = 0.0
        # From the last time back. A row censored at the time of an event has outlived it.
        for (_, is_event), tied in groupby(
            np.lexsort((event, -time)), lambda i: (time[i], event[i])
        ):
            hazards = f[list(tied)].tolist()
            for hazard in hazards if is_event else ():
                agreeing += (bisect_left(later, hazard) + bisect_right(later, hazard)) / 2
                pairs += len(later)
            for hazard in hazards:
                insort(later, hazard)
        if not pairs:
            raise InputError("no row outlives an event in y, so there is no pair to compare.")
        return agreeing / pairs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _survival(y: Any) -> Array:
    """Return the columns time and event, checked."""
    names = list(getattr(y, "columns", getattr(getattr(y, "dtype", None), "names", None) or ()))
    if len(names) == 2:
        first, second = (np.asarray(y[name]) for name in names)
        is_reversed = first.dtype == bool or str(names[0]).lower() == "event"
        y = np.column_stack(
            [as_floats(c, "y") for c in (first, second)[:: -1 if is_reversed else 1]]
        )
    outcome = as_floats(y, "y")
    if outcome.ndim != 2 or outcome.shape[1] != 2:
        raise InputError(f"y has shape {outcome.shape}, but needs two columns: time and event.")
    time, event = outcome.T
    if not (valid := np.isfinite(time) & (time >= 0)).all():
        raise InputError(
            f"the time in row {np.argmin(valid)} of y is {time[~valid][0]:g}. "
            "Times must be finite and not negative."
        )
    if not (valid := (event == 0) | (event == 1)).all():
        raise InputError(
            f"the event in row {np.argmin(valid)} of y is {event[~valid][0]:g}. The first column "
            "is the time, and the second is 1 for an event or 0 for censoring."
        )
    return outcome
