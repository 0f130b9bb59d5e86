"""The stages that turn a table into a chain of gradient maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from symgeom.errors import InputError
from symgeom.estimators.density_layers import Affine, Chain, Gradients, to_normal
from symgeom.estimators.density_potentials import Group, column_design, joint_design
from symgeom.numeric.blocks import Array

MAX_COLUMNS = 30

Route = Callable[[Array], tuple[Chain, float]]
"""Fits layers that whiten the rows, and counts their parameters beyond those of a normal."""

_PENALTIES = (200.0, 80.0, 35.0, 15.0, 7.0, 3.0, 1.5)
_FEWEST_GROUPS, _MOST_GROUPS = {2: 15, 3: 10}, {2: 28, 3: 20}  # pairs and triples
_ROWS_FOR_A_GROUP = 20
_MOST_TURNED = 8  # columns
_ANGLES, _SWEEPS = 30, 8
_ANGLE_COST = 7  # parameters, as the best angle of a search flatters more than a smooth estimate
_TIGHT = 5  # a linear relation is tight if whitening stretches it by more than this
_ROWS_FOR_CHOICES = 4000
_CHANCE = 1e-12  # a row is an outlier only if it is less likely than this
_LEVERAGE = 0.25  # and has this much of the scatter in some direction
_DEPENDENT = 1e-7


@dataclass(frozen=True)
class Found:
    """The layers, the penalty on their ridges, and the rows that they were not fitted to."""

    layers: Chain
    penalty: float
    outliers: NDArray[np.intp]


def search(X: Array, order: int, penalty: float | None, tell: Callable[[str], object]) -> Found:
    """Fit the columns' maps without the gross outliers, and then the interactions."""
    tell("columns")
    suspects = _dominant_rows(X)
    route, front = _fit_front(np.delete(X, suspects, axis=0))
    distances = np.square(to_normal(front, X[suspects])[0]).sum(axis=1)
    outliers = suspects[~(distances < stats.chi2.isf(_CHANCE, X.shape[1]))]
    X = np.delete(X, outliers, axis=0)
    if len(outliers) < len(suspects):
        front = route(X)[0]
    tell("interactions")
    joint, penalty = _fit_joint(to_normal(front, X)[0], order, penalty)
    tell("done")
    return Found((*front, joint), penalty, outliers)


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
        standard = _standardising(X)
        Z = np.clip((X - standard.centre) / standard.scale, -1e100, 1e100)
    return np.column_stack([np.ones(len(X)), Z])


def _standardising(X: Array) -> Affine:
    low, centre, high = np.quantile(X, [0.16, 0.5, 0.84], axis=0)
    scale = np.where(high > low, (high - low) / 2, np.abs(X - centre).mean(axis=0))
    return Affine(centre, np.where(scale > 0, scale, 1.0), np.eye(len(scale)))


def whitening(X: Array) -> Affine:
    """Return the map to unit covariance that moves the standardised columns least."""
    centre, unit = X.mean(axis=0), np.ptp(X, axis=0)
    scale = unit * ((X - centre) / unit).std(axis=0)
    _, spreads, axes = np.linalg.svd((X - centre) / scale / np.sqrt(len(X)), full_matrices=False)
    return Affine(centre, scale, axes.T / np.maximum(spreads, _DEPENDENT / 100) @ axes)


def _dominant_rows(X: Array) -> NDArray[np.intp]:
    """Return the few rows that a normal fitted to the others rejects, and that would distort it."""
    (n, m), Z = X.shape, _with_intercept(X)
    found: list[int] = []
    while len(found) < min(1 + n // 50, 10, n - 2 * m - 2):
        rest = np.delete(np.arange(n), found)
        leverages = np.square(np.linalg.qr(Z[rest])[0]).sum(axis=1) - 1 / len(rest)
        limit = stats.beta.isf(_CHANCE, m / 2, (len(rest) - m - 1) / 2) * (1 - 1 / len(rest))
        if leverages.max() <= max(limit, _LEVERAGE):
            break
        found.append(rest[leverages.argmax()])
    while found and dependent_columns(np.delete(X, found, axis=0)):
        found.pop()
    return np.sort(np.array(found, dtype=np.intp))


def _some(X: Array) -> Array:
    if len(X) <= _ROWS_FOR_CHOICES:
        return X
    return X[np.random.default_rng(0).choice(len(X), _ROWS_FOR_CHOICES, replace=False)]


def _plain(X: Array) -> tuple[Chain, float]:
    return (whitening(X),), 0.0


def _by_column(X: Array) -> tuple[Chain, float]:
    standard = _standardising(X)
    fits = [column_design(z).fit(z) for z in standard.forward(X)[0].T]
    chain = standard, Gradients(tuple(fit.distribution for fit, _ in fits))
    added = sum(max(count - 2, 0) for _, count in fits)  # the normal has a mean and a scale too
    return (*chain, whitening(to_normal(chain, X)[0])), added


def _whitened_first(X: Array) -> tuple[Chain, float]:
    """A map on each column bends a tight linear relation, so this route removes those first."""
    first, m = whitening(X), X.shape[1]
    is_turned = m <= _MOST_TURNED
    if is_turned:
        first = replace(first, matrix=first.matrix @ _least_normal_axes(first.forward(X)[0]))
    chain, count = _by_column(first.forward(X)[0])
    return (first, *chain), count + is_turned * _ANGLE_COST * m * (m - 1) / 2


def _least_normal_axes(Y: Array) -> Array:
    """Return the rotation of whitened rows to axes along which groups of rows lie apart.

    Each pair of axes in turn takes the angle with the least entropy in its two margins. The angles
    are on a grid, so that rounding cannot make the result depend on the units.
    """
    Y, axes = _some(Y), np.eye(Y.shape[1])
    angles, gap = np.arange(2 * _ANGLES) * np.pi / (2 * _ANGLES), int(np.sqrt(len(Y)))
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(_SWEEPS):
        before = axes.copy()
        for pair in map(list, combinations(range(len(axes)), 2)):
            margins = np.sort(circle @ (Y @ axes[:, pair]).T)
            entropies = np.log(margins[:, gap:] - margins[:, :-gap] + 0.02).mean(axis=1)
            k = (entropies[:_ANGLES] + entropies[_ANGLES:]).round(9).argmin()
            if k:
                axes[:, pair] = axes[:, pair] @ circle[[k, k + _ANGLES]].T
        if (axes == before).all():
            break
    return axes


def _fit_front(X: Array) -> tuple[Route, Chain]:
    """Return the layers up to whitened columns, by the route that Akaike's criterion prefers."""
    some = _some(X)
    some = X if some is X or dependent_columns(some) else some
    routes: list[Route] = [_plain, _by_column]
    if 1 < X.shape[1] <= _MOST_TURNED or np.linalg.norm(whitening(some).matrix, 2) > _TIGHT:
        routes.append(_whitened_first)
    fits = {route: route(some) for route in routes}

    def merit(route: Route) -> float:
        chain, count = fits[route]
        few_rows = len(some) / max(len(some) - X.shape[1] - 10, 1)
        return to_normal(chain, some)[1].sum() - count * few_rows * _optimism(some, len(X))

    best = max(routes, key=merit)
    return best, (fits[best] if some is X else best(X))[0]


def _optimism(some: Array, n: int) -> float:
    """Return by how much a parameter fitted to `some` rows flatters a fit to all n rows."""
    return (1 + len(some) / n) / 2


def _fit_joint(Y: Array, order: int, penalty: float | None) -> tuple[Gradients, float]:
    """Lighten the penalty while Akaike's criterion improves."""
    groups = (group for size in range(2, order + 1) for group in _groups(Y, size))
    design, some = joint_design(Y.shape[1], tuple(groups)), _some(Y)
    best, most, start = None, -np.inf, None
    path = _PENALTIES[1::2] if Y.shape[1] > 6 else _PENALTIES  # each fit of a wide table is slow
    for weight in path if penalty is None else (penalty,):
        fit, count = design.fit(some, weight, start)
        merit, start = fit.loglik - count * _optimism(some, len(Y)), fit.distribution.values
        if merit > most:
            best, most = (fit, weight), merit
        elif merit < most - 1:
            break
    assert best is not None
    fit, weight = best
    if some is not Y:
        fit, _ = design.fit(Y, weight, fit.distribution.values)
    return Gradients((fit.distribution,)), weight


def _groups(Y: Array, size: int) -> list[Group]:
    """Return the groups of columns whose third and fourth moments are least like a normal's."""
    every = list(combinations(range(Y.shape[1]), size))
    z = np.clip(Y, -3, 3).T.copy()
    bent = (z**2 - 1) / np.sqrt(2)

    def departure(group: Group) -> float:
        if size == 3:
            return abs(z[group[0]] * z[group[1]] @ z[group[2]])
        i, j = group
        return (bent[i] @ z[j]) ** 2 + (z[i] @ bent[j]) ** 2 + (bent[i] @ bent[j]) ** 2

    count = np.clip(len(Y) // _ROWS_FOR_A_GROUP, _FEWEST_GROUPS[size], _MOST_GROUPS[size])
    return sorted(sorted(every, key=departure)[-count:])
