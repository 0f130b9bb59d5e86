"""The search for a table's mixture: several maps and sizes, weighted on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symgeom.estimators.densities.columns import IDENTITY, ColumnFit, fit_column, mapped
from symgeom.estimators.densities.em import Components, Moments
from symgeom.estimators.densities.mixture import Branch, HeldOut, Mixture
from symgeom.estimators.densities.table import robust_whitening
from symgeom.numeric.blocks import Array, Indices
from symgeom.numeric.student import Students, log_sum, lower_roots

_PENALTIES = (5.0, 1.0, 0.2)
_ROWS_FOR_COLUMNS, _ROWS_FOR_SEARCH = 4000, 20_000
_PRODUCTS_AT_ONCE = 20_000_000  # bounds the rows of the last steps: 200,000 of seven columns
_FOLDS, _ENOUGH_HELD_OUT = 6, 1200  # rows
_MOST_COMPONENTS, _ROWS_FOR_A_COMPONENT = 256, 4
_MOST_WORK = 5e8  # for one step of EM in all folds: rows × components × (products + 60)
_KEPT_COMPONENTS = 600  # about; a member with little weight keeps few of its folds
_STEPS, _LAST_STEPS = 25, 3
_DOFS, _WIDENINGS = (5, 12, 40), (1.0, 1.25)
_STACKING_STEPS, _LEAST_WEIGHT = 60, 0.02


@dataclass(frozen=True)
class _Member:
    """Mixtures of one size, one for each fold.

    `held_out` has the log-density of each held-out row for each of `_DOFS`, under the factor on
    the scatter that is best for those degrees of freedom.
    """

    fits: list[Components]
    held_out: Array
    factors: Array


class _Candidate:
    """One map of each column, and mixtures of rising size for the image of the rows."""

    def __init__(self, Z: Array, columns: list[ColumnFit], fitted_to: int) -> None:
        self.maps = tuple(column.map for column in columns)
        self.Y, self._shift = mapped(self.maps, Z)
        self._white = robust_whitening(self.Y[:_ROWS_FOR_SEARCH])
        self.W, log_jacobian = self._white.forward(self.Y)
        # The maps have seen the held-out rows, for which Akaike's correction makes up.
        self._shift += log_jacobian - sum(column.count for column in columns) / fitted_to

    def members(
        self, folds: list[tuple[Indices, Indices]], largest: int, rng: np.random.Generator
    ) -> list[_Member]:
        """Double the size until it has twice failed to improve on the held-out rows."""
        moments = [Moments(self.W[train]) for train, _ in folds]
        found: list[_Member] = []
        for count in (2**k for k in range(largest.bit_length())):
            fits = [
                rows.improved(rows.seeded(self.Y[train].clip(-4, 4), count, rng), _STEPS)
                for rows, (train, _) in zip(moments, folds, strict=True)
            ]
            found.append(self._judged(fits, [test for _, test in folds], moments[0].dof))
            if np.argmax([m.held_out.mean(axis=1).max() for m in found]) < len(found) - 2:
                break
        return found

    def _judged(self, fits: list[Components], tests: list[Indices], fitted_dof: int) -> _Member:
        # At a widening of 1, the covariance is that of the fitted law.
        factors = np.outer(1 - 2 / np.array(_DOFS), _WIDENINGS) / (1 - 2 / fitted_dof)
        m, parts = self.W.shape[1], []
        for fit, test in zip(fits, tests, strict=True):
            laws = Students(fitted_dof, fit.weights, fit.centres, lower_roots(fit.factors))
            distances, part = laws.distances(self.W[test]), np.empty((*factors.shape, len(test)))
            for (i, j), factor in np.ndenumerate(factors):
                terms = replace(laws, dof=_DOFS[i]).log_terms(distances / factor, m)
                part[i, j] = log_sum(terms) - m / 2 * np.log(factor) + self._shift[test]
            parts.append(part)
        scores = np.concatenate(parts, axis=2)
        best = np.arange(len(_DOFS)), scores.mean(axis=2).argmax(axis=1)
        return _Member(fits, scores[best], factors[best])

    def branch(self, members: list[_Member], weights: Array, tail: int, fold: int | None) -> Branch:
        """Join the members that have a weight: those of a fold, or all after steps on all rows."""
        rows = self.W[: _PRODUCTS_AT_ONCE // (self.W.shape[1] + 3) ** 2]
        moments = Moments(rows) if fold is None else None
        linear = self._white.matrix.T / self._white.scale
        shares, centres, roots = [], [], []
        for member, weight in zip(members, weights, strict=True):
            kept = member.fits if fold is None else [member.fits[fold]]
            kept = kept[: math.ceil(weight * _KEPT_COMPONENTS / len(kept[0].weights))]
            for fit in kept:
                fit = moments.improved(fit, _LAST_STEPS) if moments else fit
                shares.append(fit.weights * weight / len(kept))
                centres.append(self._white.inverse(fit.centres))
                roots.append(lower_roots(fit.factors @ linear) / np.sqrt(member.factors[tail]))
        joined = (np.concatenate(part) for part in (shares, centres, roots))
        return Branch(self.maps, Students(_DOFS[tail], *joined))


def search(
    Z: Array, is_linear: bool, penalty: float | None, tell: Callable[[str], object]
) -> tuple[Mixture, float, HeldOut]:
    """Return the mixture for standardised rows without ties, a penalty and the folds.

    The penalty is the median one on the columns' ridges. If it `is_linear`, each mixture that is
    fitted has one component.
    """
    rng = np.random.default_rng(0)
    Z, (n, m) = rng.permutation(Z), Z.shape
    tell("columns")
    # The maps must allow for the outliers, which the first rows may miss.
    some = Z[np.union1d(np.arange(min(n, _ROWS_FOR_COLUMNS)), [Z.argmin(0), Z.argmax(0)])]
    penalties = _PENALTIES if penalty is None else (penalty,)
    smooth = [fit_column(z, (penalty or 1.0,), is_fine=False) for z in some.T]
    fine = [fit_column(z, penalties, is_fine=True) for z in some.T]
    kinds = [[ColumnFit(IDENTITY, 0, 0)] * m, smooth, fine]
    candidates = [_Candidate(Z, columns, len(some)) for columns in kinds]

    tell("mixtures")
    folds = _folds(min(n, _ROWS_FOR_SEARCH))
    work = sum(len(train) for train, _ in folds) * ((m + 1) * (m + 2) / 2 + 60)
    largest = int(
        min(len(folds[0][0]) / _ROWS_FOR_A_COMPONENT, _MOST_WORK / work, _MOST_COMPONENTS)
    )
    members = [c.members(folds, 1 if is_linear else max(largest, 1), rng) for c in candidates]
    scores = [np.stack([member.held_out for member in own], axis=1) for own in members]
    tails = [int(np.argmax([_stacked(rows)[1] for rows in own])) for own in scores]
    weights = _stacked(np.vstack([own[k] for own, k in zip(scores, tails, strict=True)]))[0]
    weights[weights < _LEAST_WEIGHT] = 0
    shares = np.split(weights / weights.sum(), np.cumsum(list(map(len, members)))[:-1])
    parts = list(zip(candidates, members, shares, tails, strict=True))

    def mixture(fold: int | None) -> Mixture:
        return Mixture(tuple(c.branch(own, w, k, fold) for c, own, w, k in parts if w.any()))

    held_out = [(mixture(fold), Z[test]) for fold, (_, test) in enumerate(folds)]
    typical = float(np.median([column.penalty for column in fine]))
    return mixture(None), typical, held_out


def _folds(n: int) -> list[tuple[Indices, Indices]]:
    """Return the training and test rows of the folds: fewer of them for a long table."""
    rows, count = np.arange(n), min(_FOLDS, n, -(-_ENOUGH_HELD_OUT * _FOLDS // n))
    return [(rows[rows % _FOLDS != k], rows[k::_FOLDS]) for k in range(count)]


def _stacked(scores: Array) -> tuple[Array, float]:
    """Return the best weights for a mixture of these rows of log-densities, and its mean score.

    EM is stopped early, which spreads the weight over the members that do about equally well.
    """
    top = np.max(scores, axis=0)
    densities, weights = np.exp(scores - top), np.full(len(scores), 1 / len(scores))
    for _ in range(_STACKING_STEPS):
        weights *= densities @ (1 / (weights @ densities)) / len(top)
    return weights, float(np.mean(top + np.log(weights @ densities)))
