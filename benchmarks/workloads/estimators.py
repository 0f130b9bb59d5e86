"""The quasi-linear estimators and the clustering, beside the peers that fit their special cases.

The regression peers get standardised columns, as the penalty acts on those, and the loosest
tolerance at which their coefficients agree with ours to 1e-5. They give no standard errors.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Row, compare, medians, timed

from symgeom.estimators import (
    GeneralizedMeanClustering,
    QuasiLinearCox,
    QuasiLinearLogisticRegression,
)

_compare = partial(compare, rounds=3)


def _table(rows: int, width: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return columns in different units that share three factors, and a linear score of them."""
    rng = np.random.default_rng(seed)
    Z = (
        rng.normal(size=(rows, width))
        + rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) / 2
    )
    score = Z @ rng.normal(size=width) / np.sqrt(width)
    return Z * rng.uniform(0.1, 10, width) + rng.normal(size=width), score


def _same_slopes(theirs: Any, ours: Any) -> None:
    scaler, model = theirs
    np.testing.assert_allclose(model.coef_, ours.coef_ * scaler.scale_, atol=1e-5)


def _cases(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    X, score = _table(rows, width)
    return X, np.random.default_rng(1).random(rows) < expit(score)


def _linear(
    X: np.ndarray, y: np.ndarray, groups: int | None = None, alpha: float = 1, note: str = ""
) -> Iterator[Row]:
    rows, width = X.shape
    ours = QuasiLinearLogisticRegression(groups, tau=0, alpha=alpha).fit(X, y)
    C, peers = 1 / (alpha * len(ours.groups_)) if alpha else np.inf, {}
    for solver in ["lbfgs", "newton-cholesky"][: 1 + (width <= 1000)]:
        for tol in 10.0 ** -np.arange(4, 12):
            model = LogisticRegression(C=C, solver=solver, tol=tol, max_iter=10_000)
            peer = make_pipeline(StandardScaler(), model).fit(X, y)
            if np.abs(model.coef_ - ours.coef_ * peer[0].scale_).max() < 1e-5:
                break
        peers[f"scikit-learn, {solver}"] = partial(peer.fit, X, y)
    title = f"logistic at τ = 0, {rows:,} × {width:,}, {alpha=}" + f", {groups=}" * bool(groups)
    yield from _compare(title, partial(ours.fit, X, y), peers, 0.5, agree=_same_slopes, note=note)
    if alpha and not note:
        yield from _compare(
            f"its `predict_proba`, {rows:,} × {width:,}",
            partial(ours.predict_proba, X),
            {"scikit-learn": partial(peer.predict_proba, X)},
            agree=partial(np.testing.assert_allclose, atol=1e-4),
        )


def logistic() -> Iterator[Row]:
    yield from _linear(*_cases(400, 8))
    yield from _linear(*load_breast_cancer(return_X_y=True), note="the breast-cancer table")
    yield from _linear(*(tall := _cases(100_000, 50)))
    yield from _linear(*tall, alpha=0)


def wide() -> Iterator[Row]:
    yield from _linear(*_cases(5000, 500))
    yield from _linear(*_cases(200, 3000), groups=1)
    yield from _linear(*_cases(200, 3000), note="the default also clusters the columns")


def _survival(score: np.ndarray) -> np.ndarray:
    days = np.random.default_rng(1).exponential(200 / np.exp(score))
    return np.column_stack([np.ceil(days).clip(max=365), days < 365])


def cox() -> Iterator[Row]:
    for rows, width in (400, 8), (20_000, 30):
        X, score = _table(rows, width)
        y = _survival(score)
        frame = pd.DataFrame(X).add_prefix("x").assign(time=y[:, 0], event=y[:, 1])
        yield from _compare(
            f"Cox at τ = 0 with standard errors, {rows:,} × {width}",
            partial(QuasiLinearCox(tau=0, alpha=0).fit, X, y),
            {"lifelines": partial(CoxPHFitter().fit, frame, "time", "event")},
            1,
            agree=lambda a, b: np.testing.assert_allclose(a.params_, b.coef_, atol=1e-4),
        )


def curved() -> Iterator[Row]:
    """Models that no peer fits, from four starts each."""
    for rows, width in (400, 10), (100_000, 50):
        X, blocks = (
            np.random.default_rng(0).normal(size=(rows, width)),
            np.split(np.arange(width), 5),
        )
        score = np.log(np.exp(2 * X[:, :: width // 5]).mean(axis=1)) - 1
        cases = np.random.default_rng(1).random(rows) < expit(score)
        for name, kind, y in [
            ("logistic", QuasiLinearLogisticRegression, cases),
            ("Cox", QuasiLinearCox, _survival(score)),
        ]:
            taken, model = timed(partial(kind(blocks, 1, random_state=0).fit, X, y))
            assert np.corrcoef(model.block_scores(X)[:, 0], X[:, 0])[0, 1] > 0.9
            yield Row(f"{name} at τ = 1 in 5 blocks, {rows:,} × {width}", taken, target=30)


def _same_inertia(theirs: Any, ours: Any) -> None:
    assert ours.inertia_ < 1.01 * theirs.inertia_


def clusters() -> Iterator[Row]:
    """Both sides take the best of four k-means++ starts, and stop by their default tolerances."""
    for rows, width, count in (300, 4, 3), (100_000, 10, 8), (30_000, 2, 50), (3000, 500, 10):
        rng, shape = np.random.default_rng(0), f"{rows:,} × {width}, {count} clusters"
        centres = rng.normal(size=(count, width)) * 6 / np.sqrt(width)
        X = centres[rng.integers(count, size=rows)] + rng.normal(size=(rows, width))
        ours = GeneralizedMeanClustering(count, n_init=4, random_state=0)
        peer = KMeans(count, n_init=4, random_state=0)
        fits = partial(ours.fit, X), {"scikit-learn": partial(peer.fit, X)}
        yield from _compare(f"k-means, {shape}", *fits, 0.5, agree=_same_inertia)
        if count < 10:
            peer.cluster_centers_ = ours.cluster_centers_
            jobs = partial(ours.predict, X), {"scikit-learn": partial(peer.predict, X)}
            yield from _compare(f"its `predict`, {shape}", *jobs)
            soft = partial(ours.set_params(tau=-0.5).fit, X)
            yield Row(f"clustering at τ = −1/2, {shape}", medians({"": soft}, 1)[""])


WORKLOADS = {
    "logistic": logistic,
    "wide": wide,
    "cox": cox,
    "curved": curved,
    "clusters": clusters,
}
