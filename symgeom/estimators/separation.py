"""Whether an unpenalised likelihood has a maximum, by linear programming.

A likelihood rises without end along a direction d if none of its contrasts a·d is negative and one
is positive. For a predictor that is not linear, its derivatives at the
fit stand in for the columns: by Stiemke's lemma they have no such direction at a stationary point.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from symgeom.estimators.design import median_and_spread
from symgeom.estimators.likelihoods import Loss
from symgeom.numeric.blocks import Array

MOST_NAMED = 20

_TOLERANCE = 1e-9  # of a contrast, against their mean
_ROWS_FOR_A_ROUND = 200


def is_near_maximum(loss: Loss, f: Array, features: Array) -> bool:
    """Say whether the fit f of a linear model shows that a maximum exists, with no program solved.

    If no row is longer than R, the curvature falls by at most e^(−2Rt) over a distance t. So a
    slope below half the least curvature over R is used up in every direction.
    """
    if not len(features := features if loss.has_intercept else features[1:]):  # the first is 1
        return True
    least, largest = np.linalg.eigvalsh(loss.information(f, features))[[0, -1]]
    slope = np.linalg.norm(features @ loss(f)[1]) + _TOLERANCE * largest
    return bool(10 * slope * np.sqrt(np.einsum("jn,jn->n", features, features).max()) < least)


def separating_columns(
    X: Array, blocks: Sequence[Sequence[int]], slopes: Array, contrasts: Callable[[Array], Array]
) -> list[int]:
    """Return the columns of X whose coefficients have no finite estimate, or none.

    `slopes` has the derivative of the predictor in each block's score, with shape (n, K).
    """
    derivatives, columns = _derivatives(X, blocks, slopes)
    A = contrasts(derivatives)
    A /= np.maximum(np.abs(A).max(axis=1, keepdims=True, initial=0), 1)

    def needed(allowed: set[int]) -> set[int] | None:
        kept = np.isin(columns, [-1, *allowed])
        direction = _rising_direction(A[:, kept], columns[kept] >= 0)
        return None if direction is None else allowed & set(columns[kept][direction != 0].tolist())

    every: set[int] = set().union(*blocks)
    named: set[int] = set()
    while len(named) < MOST_NAMED and (found := needed(every - named)) is not None:
        for column in sorted(found) if len(found) <= MOST_NAMED else ():
            if column in found and (fewer := needed(found - {column})) is not None:
                found = fewer
        if not found:  # only the blocks' intercepts diverge, so no column stands out
            return sorted(named or every)
        named |= found
    return sorted(named)


def _derivatives(
    X: Array, blocks: Sequence[Sequence[int]], slopes: Array
) -> tuple[Array, NDArray[np.intp]]:
    """Return the scaled derivative in each coefficient, and its column, or −1 for an intercept."""
    # Medians set the scale, or one outlier would put the rest of its column under the tolerance.
    median, spread = median_and_spread(X)
    Z = np.column_stack([(X - median) / spread, np.ones(len(X))])
    owners, columns = np.array([(k, j) for k, b in enumerate(blocks) for j in (-1, *b)]).T
    Z, slopes = Z[:, columns], slopes[:, owners]
    largest = (slopes * (Z != 0)).max(axis=0)
    return Z * slopes / np.where(largest > 0, largest, 1), columns


def _rising_direction(A: Array, costs: NDArray[np.bool_]) -> Array | None:
    """Return the d of least Σ costs·|d| for which Ad is not negative and has a mean of 1, if any.

    By constraint generation: only violated rows enter the program, so it stays small for a long A.
    """
    if not A.any():
        return None
    active = A[:: -(-len(A) // _ROWS_FOR_A_ROUND)]
    while True:
        rows = np.vstack([active, A.mean(axis=0)])
        result = linprog(
            np.tile(costs, 2),
            np.hstack([-rows, rows]),
            np.append(np.zeros(len(active)), -1),
            options={"primal_feasibility_tolerance": _TOLERANCE / 10},
        )
        if not result.success:
            return None
        direction = np.subtract(*np.split(result.x, 2))
        margins = A @ direction
        # The solver may violate an active row by rounding, and that row must not be added again.
        floor = min(-_TOLERANCE, 2 * (active @ direction).min())
        worst = np.argsort(margins)[: min((margins < floor).sum(), _ROWS_FOR_A_ROUND)]
        if not len(worst):
            return direction
        active = np.vstack([active, A[worst]])
