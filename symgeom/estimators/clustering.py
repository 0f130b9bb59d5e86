"""Clustering that minimises a generalized mean of the squared distances to the centres."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from symgeom.errors import InputError
from symgeom.estimators.centres import Energy, squares
from symgeom.estimators.fitting import (
    check_converged,
    check_count,
    check_nonnegative,
    chosen_generator,
    input_errors,
    new_rows,
    random_state_of,
    readable,
    row_weights,
)
from symgeom.means import Generator, generalized_mean, mean_gradient
from symgeom.means.curves import show
from symgeom.numeric.blocks import Array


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
        used = np.einsum("ij,j->i", X, np.sin(np.arange(1, X.shape[1] + 1))).argsort()
        used = used[weights[used] > 0]
        if count > len(used):
            raise InputError(f"n_samples={len(used)} rows cannot fill n_clusters={count}.")
        pins, rng = _pins(y, len(X), count), random_state_of(self.random_state)
        self.generator_ = self._generator(can_merge=count > 1 and bool((pins[used] < 0).all()))
        energy = Energy(X[used], weights[used], pins[used], count, self.generator_)
        starts = (energy.start(rng) for _ in range(check_count(self.n_init, "n_init")))
        rough = (energy.descend(start, max_iter, max(tol, 1e-5)) for start in starts)
        best = min(rough, key=lambda result: float(f"{result.energy:.8e}"))
        result = energy.descend(best.centres, max_iter, tol)
        check_converged(result, "move tau away from the value at which centres merge")
        self.cluster_centers_ = result.centres + energy.origin
        self.n_iter_ = max(1, best.nit + result.nit)
        found = squares(self.cluster_centers_, X)
        self.labels_ = np.where(pins < 0, found.argmin(axis=0), pins)
        own = found[self.labels_, np.arange(len(X))]
        self.inertia_ = float(weights @ own)
        means = generalized_mean(found, self.generator_, axis=0)
        self.energy_ = float(weights @ np.where(pins < 0, means, own))
        if (pdist(result.centres, "sqeuclidean") <= 1e-8 * self.inertia_ / weights.sum()).any():
            message = "some centres coincide. Ask for fewer clusters, or a more negative order."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _generator(self, can_merge: bool) -> Generator:
        generator = chosen_generator(self.generator, self.tau)
        if generator.ends[0] > 0 or generator.ends[1] < np.inf:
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
        rows = new_rows(self, X)
        return squares(self.cluster_centers_, rows).T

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
