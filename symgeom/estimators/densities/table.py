"""Whether a table has a density, and the simple maps that prepare its rows for a fit."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from symgeom.errors import InputError
from symgeom.estimators.densities.layers import Affine, standardising
from symgeom.numeric.blocks import Array

MAX_COLUMNS = 30

_HUBER_LEVEL = 1e-4  # the share of a normal's rows that Huber's estimate weighs less
_REWEIGHTINGS, _TIGHTEST = 20, 1e5
_WILDEST = 1e40
_DEPENDENT = 1e-7
_SAME = 1e-9  # spreads between two values that differ only by rounding


def check_table(X: Array, names: Sequence[str]) -> None:
    """Refuse a table that is too wide or too short, or that has no density."""
    n, m = X.shape
    if m > MAX_COLUMNS:
        raise InputError(
            f"the table has {m} columns, and the limit is {MAX_COLUMNS}. Choose fewer columns."
        )
    if n < 2 * m + 2:
        raise InputError(
            f"{m} column{'s need' if m > 1 else ' needs'} at least {2 * m + 2} rows, but there "
            f"{'are' if n != 1 else 'is'} only {n} sample{'s' * (n != 1)}. "
            "Bring more rows, or choose fewer columns."
        )
    for i, k in np.argwhere(np.abs(_with_intercept(X)[:, 1:]) > _WILDEST)[:1]:
        raise InputError(
            f"row {i} of the column {names[k]}, counting from 0, is {X[i, k]:g}, which is over "
            f"{_WILDEST:g} times the column's spread. Mend it, or take the column's logarithm."
        )
    for k, others in dependent_columns(X).items():
        sources = ", ".join(names[j] for j in others)
        cause = f"a linear function of {sources}" if others else "constant"
        raise InputError(
            f"the column {names[k]} is {cause}, so the table has no density. Leave it out."
        )


def dependent_columns(X: Array) -> dict[int, list[int]]:
    """Return each column that is constant or linear in earlier ones, with those it depends on."""
    if X.shape[1] + 2 > len(X):  # too few rows to tell
        return {}
    Z = _with_intercept(X)
    Z /= np.abs(Z).max(axis=1, keepdims=True)  # or one huge row would make all columns look alike
    R = np.linalg.qr(Z, mode="r")
    R /= np.maximum(np.linalg.norm(R, axis=0), 1e-300)
    kept, found = [0], {}
    for k in range(1, len(R)):
        weights = np.linalg.lstsq(R[:, kept], R[:, k])[0]
        if np.linalg.norm(R[:, k] - R[:, kept] @ weights) > _DEPENDENT:
            kept.append(k)
        else:
            found[k - 1] = [
                j - 1 for j, w in zip(kept, weights, strict=True) if j and abs(w) > 1e-4
            ]
    return found


def _with_intercept(X: Array) -> Array:
    with np.errstate(over="ignore"):
        standard = standardising(X)
        Z = np.clip((X - standard.centre) / standard.scale, -1e100, 1e100)
    return np.column_stack([np.ones(len(X)), Z])


def whitening(X: Array, weights: Array | None = None) -> Affine:
    """Return the map to unit covariance that moves the standardised columns least."""
    centre = np.average(X, axis=0, weights=weights)
    Z = (X - centre) * np.sqrt((1 if weights is None else weights[:, np.newaxis]) / len(X))
    scale = np.hypot.reduce(Z, axis=0)
    _, spreads, axes = np.linalg.svd(Z / scale, full_matrices=False)
    return Affine(centre, scale, axes.T / np.maximum(spreads, _DEPENDENT / 100) @ axes)


def robust_whitening(X: Array) -> Affine:
    """Whiten with less weight on the rows that would dominate, which Huber's M-estimate finds."""
    found, limit = standardising(X), stats.chi2.isf(_HUBER_LEVEL, X.shape[1])
    for _ in range(_REWEIGHTINGS):
        distances = np.square(found.forward(X)[0]).sum(axis=1)
        found = whitening(X, limit / np.maximum(distances, limit))
        if np.linalg.norm(found.matrix, 2) > _TIGHTEST:  # nearly all the rows lie in a plane
            break
    return found


def untied(X: Array, rng: np.random.Generator) -> Array:
    """Return the rows with each tied value spread evenly over its column's recording step.

    Otherwise the likelihood would have no maximum, as a component could shrink onto a tie.
    """
    X, noise = X.copy(), rng.uniform(-0.5, 0.5, X.shape)
    for column, shifts, spread in zip(X.T, noise.T, standardising(X).scale, strict=True):
        order = np.argsort(column)
        gaps = np.diff(column[order])
        is_tie = gaps <= _SAME * spread
        tied = order[np.r_[is_tie, False] | np.r_[False, is_tie]]
        step = np.quantile(gaps[~is_tie], 0.1, method="lower")
        # A direction that the rows define keeps the fit the same when the column changes its sign.
        direction = np.sign(column[np.argmax(column != column[0])] - column[0])
        column[tied] += direction * step * shifts[tied]
    return X
