"""Clustering that minimises a generalized mean of the squared distances to the centres."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import OptimizeResult
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from symgeom.codegen import Kernel
from symgeom.errors import InputError
from symgeom.estimators.fitting import (
    check_converged,
    check_count,
    check_nonnegative,
    chosen_generator,
    descend,
    input_errors,
    new_rows,
    random_state_of,
    readable,
    row_weights,
    with_gradient,
)
from symgeom.means import Generator, generalized_mean, mean_gradient
from symgeom.means.arrays import column_gradients, column_means
from symgeom.means.curves import Array, show

_NEAREST = 1e-200  # a centre on a row must stay inside the domain of a power mean


class GeneralizedMeanClustering(ClusterMixin, BaseEstimator):
    """Find the centres that minimise Σᵢ mean_τ(‖xᵢ − c₁‖², …, ‖xᵢ − c_K‖²).

    Parameters
    ----------
    n_clusters : int
    tau : float
        Negative, in the inverse units of a squared distance. −inf is k-means, and −1/(2σ²) is an
        equal mixture of normals of variance σ². Towards 0 the centres merge.
    generator : Generator or formula, optional
        In place of the exponential one: ``Generator.power(-1)`` gives k-harmonic means.
    n_init : int
        The number of k-means++ starts.
    max_iter : int
    tol : float
    random_state : int, RandomState, numpy.random.Generator or None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n,)
        The nearest centre, or the given label.
    energy_ : float
        The minimised sum.
    inertia_ : float
        The weighted sum of squared distances from the rows to the centres of their labels.
    generator_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> model = GeneralizedMeanClustering(2, tau=-1, random_state=0).fit(X, [1, -1, -1, -1])
    >>> model.labels_, model.cluster_centers_.round(6).ravel()
    (array([1, 1, 0, 0]), array([10.5,  0.5]))
    """

    def __init__(
        self,
        n_clusters: int = 2,
        tau: float = -np.inf,
        *,
        generator: Any = None,
        n_init: int = 16,
        max_iter: int = 2000,
        tol: float = 1e-10,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.tau = tau
        self.generator = generator
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "GeneralizedMeanClustering":
        """Cluster X, of shape (n, n_features).

        If y, of shape (n,), marks some rows as unlabelled by −1 or NaN, the others are pinned to
        the cluster whose number they hold. Any other y is ignored, as by every clusterer. A row
        with the `sample_weight` k counts as k rows.
        """
        with input_errors():
            X = validate_data(self, readable(X), dtype=np.float64)
        count, weights = (
            check_count(self.n_clusters, "n_clusters"),
            row_weights(sample_weight, len(X)),
        )
        max_iter, tol = check_count(self.max_iter, "max_iter"), check_nonnegative(self.tol, "tol")
        # In sorted order, a seed draws the same starts however the rows are shuffled or repeated.
        used = np.lexsort(X.T)
        used = used[weights[used] > 0]
        if count > len(used):
            raise InputError(f"n_samples={len(used)} rows cannot fill n_clusters={count}.")
        pins, rng = _pins(y, len(X), count), random_state_of(self.random_state)
        self.generator_ = self._generator(can_merge=count > 1 and bool((pins[used] < 0).all()))
        energy = _Energy(X[used], weights[used], pins[used], count, self.generator_)
        starts = (energy.start(rng) for _ in range(check_count(self.n_init, "n_init")))
        rough = (energy.descend(start, max_iter, max(tol, 1e-5)) for start in starts)
        best = min(rough, key=lambda result: float(f"{result.energy:.8e}"))
        result = energy.descend(best.centres, max_iter, tol)
        check_converged(result, "move tau away from the value at which centres merge")
        self.cluster_centers_ = result.centres + energy.origin
        self.n_iter_ = max(1, best.nit + result.nit)
        squares = _squares(X, self.cluster_centers_)
        self.labels_ = np.where(pins < 0, squares.argmin(axis=1), pins)
        own = squares[np.arange(len(X)), self.labels_]
        self.inertia_ = float(weights @ own)
        means = generalized_mean(squares, self.generator_)
        self.energy_ = float(weights @ np.where(pins < 0, means, own))
        if (pdist(result.centres, "sqeuclidean") <= 1e-8 * self.inertia_ / weights.sum()).any():
            message = "some centres coincide. Ask for fewer clusters, or a more negative order."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _generator(self, can_merge: bool) -> Generator:
        generator = chosen_generator(self.generator, self.tau)
        if not sp.Interval.open(0, sp.oo).is_subset(generator.domain):
            raise InputError(
                f"{generator} has the domain {show(generator.domain)}, but a squared distance can "
                "be any positive number. Use a generator that is defined for all of them."
            )
        limit = 1 if generator.family == "power" else 0
        if can_merge and generator.order is not None and generator.order >= limit:
            raise InputError(
                f"under {generator} the energy is convex, so every centre would be the mean of the "
                f"rows. Use an order below {limit}."
            )
        return generator

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Return `labels_` after `fit`."""
        return self.fit(X, y, sample_weight).labels_

    def _squares(self, X: Any) -> Array:
        return _squares(new_rows(self, X), self.cluster_centers_)

    def predict(self, X: Any) -> Any:
        """Return the nearest centre, shape (n,)."""
        return self._squares(X).argmin(axis=1)

    def memberships(self, X: Any) -> Array:
        """Return each cluster's share in each row's energy, shape (n, n_clusters)."""
        slopes = mean_gradient(self._squares(X), self.generator_)
        return slopes / slopes.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the energy of X."""
        means = generalized_mean(self._squares(X), self.generator_)
        return -float(row_weights(sample_weight, len(means)) @ means)


def _squares(X: Array, centres: Array) -> Array:
    return np.maximum(cdist(X, centres, "sqeuclidean"), _NEAREST)


def _pins(y: Any, rows: int, count: int) -> Any:
    """Return the cluster of each labelled row, and −1 for the others."""
    given = np.ravel(np.asarray([] if y is None else y, dtype=object))
    unknown = np.array([v is None or str(v) in ("-1", "-1.0", "nan", "<NA>") for v in given], bool)
    if not unknown.any():
        return np.full(rows, -1)
    if len(given) != rows:
        raise InputError(f"y has {len(given)} labels, but X has {rows} rows.")
    labels = np.where(unknown, -1, given)
    if not all(valid := [label in range(-1, count) for label in labels]):
        raise InputError(
            f"the label in row {np.argmin(valid)} of y is {labels[np.argmin(valid)]!r}. Number the "
            f"clusters from 0 to {count - 1}, and mark an unlabelled row by -1."
        )
    return labels.astype(int)


@cache
def _square() -> Kernel:
    c, x = sp.symbols("c x", real=True)
    return with_gradient((x - c) ** 2, [c], [x])


class _Energy:
    """The energy per unit of weight, as a function of centres that are measured from `origin`."""

    def __init__(
        self, X: Array, weights: Array, pins: Any, count: int, generator: Generator
    ) -> None:
        self.origin = np.median(X, axis=0)
        self.X, self.weights = X - self.origin, weights / weights.sum()
        self.pins, self.count, self.generator = pins, count, generator
        # A pinned row gives all its weight to one centre.
        own = np.arange(count)[:, None] == pins
        self.shares = (
            np.where(pins < 0, 1 / count, own) if own.any() else np.full((count, 1), 1 / count)
        )

    def __call__(self, centres: Array) -> tuple[float, Array]:
        squares = _squares(centres, self.X)
        means = column_means(squares, self.shares, self.generator, refine=False)
        pull = self.weights * column_gradients(squares, self.shares, self.generator, means)
        # The gradient of a squared distance is linear in x, so the rows' weighted mean suffices.
        mass = pull.sum(axis=1, keepdims=True)
        targets = pull @ self.X / np.where(mass > 0, mass, 1.0)
        slopes = mass * _square()(np.stack([centres, targets], axis=-1))[..., 1]
        return float(self.weights @ means), slopes

    def descend(self, start: Array, max_iter: int, tol: float) -> OptimizeResult:
        """Return the optimizer's result, with the `centres` and their `energy`."""
        # The unit is the spread within the clusters, which may be tiny beside that between them.
        with np.errstate(all="ignore"):
            unit = np.sqrt(self(start)[0])

        def objective(step: Array) -> tuple[float, Array]:
            value, slopes = self(start + unit * step.reshape(start.shape))
            return value / unit**2, slopes.ravel() / unit

        result = descend(objective, np.zeros(start.size), max_iter, tol)
        result.centres = start + unit * result.x.reshape(start.shape)
        result.energy = result.fun * unit**2
        return result

    def start(self, rng: np.random.RandomState) -> Array:
        """Return the means of the labelled rows, completed by greedy k-means++."""
        X, w, labelled = self.X, self.weights, np.unique(self.pins[self.pins >= 0])
        centres = {k: np.average(X, axis=0, weights=w * (self.pins == k)) for k in labelled}
        centres = centres or {0: X[rng.choice(len(X), p=w)]}
        nearest = _squares(X, np.array(list(centres.values()))).min(axis=1)
        for k in sorted(set(range(self.count)) - set(centres)):
            drawn = rng.choice(len(X), 2 + int(np.log(self.count)), p=w * nearest / (w @ nearest))
            trials = np.minimum(nearest, _squares(X[drawn], X))
            best = (trials @ w).argmin()
            centres[k], nearest = X[drawn[best]], trials[best]
        return np.array([centres[k] for k in range(self.count)])
