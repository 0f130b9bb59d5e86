"""The stages that turn a table into a chain of gradient maps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import stats

from symgeom.errors import InputError
from symgeom.estimators.density_layers import Affine, Chain, Gradients, standardising, to_normal
from symgeom.estimators.density_potentials import Group, column_design, joint_design
from symgeom.estimators.density_tails import with_tails
from symgeom.numeric.blocks import Array

MAX_COLUMNS = 30

Route = Callable[[Array], tuple[Chain, float]]
"""Fits layers that whiten the rows, and counts their parameters beyond those of a normal."""

_PENALTIES = (200.0, 80.0, 35.0, 15.0, 7.0, 3.0, 1.5)
_FEWEST_GROUPS, _MOST_GROUPS = {2: 15, 3: 10}, {2: 28, 3: 20}  # pairs and triples
_ROWS_FOR_A_GROUP = 20
_MOST_TURNED = 8  # columns
_ANGLES, _SWEEPS = 30, 8
_ANGLE_COST = 7  # parameters in AIC, as a search over angles overfits more than a smooth estimate
_TIGHT = 5  # a linear relation is tight if whitening stretches it by more than this
_ROWS_FOR_CHOICES = 4000
_HUBER_LEVEL = 1e-4  # the share of a normal's rows that Huber's estimate weighs less
_REWEIGHTINGS, _TIGHTEST = 20, 1e5
_LEVERAGE = 0.25  # the most scatter that one row may add in a direction, against the others'
_WILDEST = 1e40
_DEPENDENT = 1e-7


def search(
    X: Array, order: int, penalty: float | None, tell: Callable[[str], object]
) -> tuple[Chain, float]:
    """Return the layers, and the penalty on their ridges."""
    tell("columns")
    front = _fit_front(X)
    tell("interactions")
    joint, penalty = _fit_joint(to_normal(front, X)[0], order, penalty)
    layers = with_tails(X, (*front, joint))
    tell("done")
    return layers, penalty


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


def _robust_whitening(X: Array) -> Affine:
    """Whiten with less weight on the rows that would dominate, which Huber's M-estimate finds."""
    found, limit = standardising(X), stats.chi2.isf(_HUBER_LEVEL, X.shape[1])
    for _ in range(_REWEIGHTINGS):
        distances = np.square(found.forward(X)[0]).sum(axis=1)
        found = whitening(X, limit / np.maximum(distances, limit))
        if np.linalg.norm(found.matrix, 2) > _TIGHTEST:  # nearly all the rows lie in a plane
            break
    distances, limit = np.square(found.forward(X)[0]).sum(axis=1), _dominant_distance(*X.shape)
    return whitening(X, limit / np.maximum(distances, limit))


def _dominant_distance(n: int, m: int) -> float:
    """Return the squared distance, after whitening, past which one of n rows distorts the rest."""
    return max(stats.chi2.isf(_HUBER_LEVEL, m), _LEVERAGE * n)


def _some(X: Array) -> Array:
    if len(X) <= _ROWS_FOR_CHOICES:
        return X
    return X[np.random.default_rng(0).choice(len(X), _ROWS_FOR_CHOICES, replace=False)]


def _plain(X: Array) -> tuple[Chain, float]:
    return (whitening(X),), 0.0


def _by_column(X: Array) -> tuple[Chain, float]:
    standard = standardising(X)
    fits = [column_design(z).fit(z) for z in standard.forward(X)[0].T]
    chain = standard, Gradients(tuple(fit.distribution for fit, _ in fits))
    added = sum(max(count - 2, 0) for _, count in fits)  # the normal has a mean and a scale too
    return (*chain, whitening(to_normal(chain, X)[0])), added


def _whitened_first(X: Array) -> tuple[Chain, float]:
    """Whiten before the maps of the columns, which would make a tight linear relation curved."""
    first, m = _robust_whitening(X), X.shape[1]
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
    is_dominant = np.square(Y).sum(axis=1) > _dominant_distance(*Y.shape)  # outliers
    Y, axes = _some(Y[~is_dominant]), np.eye(Y.shape[1])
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


def _fit_front(X: Array) -> Chain:
    """Return the layers up to whitened columns, by the route that Akaike's criterion prefers."""
    some = _some(X)
    if some is not X:  # the choice must allow for the outliers, which a subsample may miss
        Y = _robust_whitening(X).forward(X)[0]
        some = np.vstack([some, X[np.unique(np.abs(Y).argmax(axis=0))]])
        some = X if dependent_columns(some) else some
    routes: list[Route] = [_plain, _by_column]
    if 1 < X.shape[1] <= _MOST_TURNED or np.linalg.norm(_robust_whitening(some).matrix, 2) > _TIGHT:
        routes.append(_whitened_first)
    fits = {route: route(some) for route in routes}

    def merit(route: Route) -> float:
        chain, count = fits[route]
        few_rows = len(some) / max(len(some) - X.shape[1] - 10, 1)
        return to_normal(chain, some)[1].sum() - count * few_rows * _optimism(some, len(X))

    best = max(routes, key=merit)
    return (fits[best] if some is X else best(X))[0]


def _optimism(some: Array, n: int) -> float:
    """Return Akaike's correction for one parameter that is fitted to `some` of the n rows."""
    return (1 + len(some) / n) / 2


def _fit_joint(Y: Array, order: int, penalty: float | None) -> tuple[Gradients, float]:
    """Lower the penalty while Akaike's criterion improves."""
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
