"""Newton steps for a minimisation with one-sided bounds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array
from symgeom.numeric.linalg import unit_diagonal


@dataclass(frozen=True)
class Bounds:
    """side·(u − limit) ≥ 0 for each coordinate, where side is 1, −1, or 0 for no bound."""

    side: Array
    limit: Array

    def room(self, u: Array) -> Array:
        """Return the distances to the bounds."""
        return np.where(self.side == 0, np.inf, self.side * (u - self.limit))

    def clip(self, u: Array) -> Array:
        """Return the nearest point within the bounds."""
        return np.where(self.room(u) < 0, self.limit, u)

    def holds_back(self, u: Array, gradient: Array) -> NDArray[np.bool_]:
        """Return which coordinates are at a bound that a descent would cross."""
        return (self.room(u) <= 0) & (self.side * gradient >= 0)


def bounded_step(hessian: Array, gradient: Array, side: Array, room: Array) -> Array:
    """Return the Δ that minimises gradient·Δ + ½ Δᵀ hessian Δ, subject to side·Δ ≥ −room.

    With the free coordinates eliminated, this is a non-negative least-squares problem.
    """
    order = np.argsort(side != 0, kind="stable")
    unit, scale = unit_diagonal(hessian[np.ix_(order, order)])
    sign, free = np.where(side[order] == 0, 1, side[order]), int((side == 0).sum())
    R = _upper_factor(unit * np.outer(sign, sign))
    target = linalg.solve_triangular(R, -gradient[order] * sign / scale, trans="T")
    step, lowest = linalg.solve_triangular(R, target), -(room[order] * scale)[free:]
    landed = np.zeros(len(step), dtype=bool)
    if (step[free:] < lowest).any():
        from scipy.optimize import nnls

        corner = R[free:, free:]
        excess = nnls(corner, target[free:] - corner @ lowest, maxiter=50 * len(lowest))[0]
        step[free:], landed[free:] = lowest + excess, excess == 0
        remaining = target[:free] - R[:free, free:] @ step[free:]
        step[:free] = linalg.solve_triangular(R[:free, :free], remaining)
    result = np.empty_like(step)
    result[order] = sign * np.where(landed, -room[order], step / scale)
    return result


def _upper_factor(unit: Array) -> Array:
    """Return the Cholesky factor, after adding as little to the diagonal as makes one exist."""
    for ridge in 10.0 ** np.arange(-14, 3, 2):
        try:
            return linalg.cholesky(unit + ridge * np.eye(len(unit)))
        except (linalg.LinAlgError, ValueError):
            continue
    raise ConvergenceError("the metric is not finite. Rescale the data, or give another start.")


def secant_corrected(hessian: Array, pairs: Iterable[tuple[Array, Array]]) -> Array:
    """Return `hessian` after a BFGS update for each move and the change of gradient along it."""
    for move, change in pairs:
        predicted = hessian @ move
        expected, seen = move @ predicted, move @ change
        if 0 < 1e-3 * expected < seen:
            hessian = (
                hessian
                + np.outer(change, change / seen)
                - np.outer(predicted, predicted / expected)
            )
    return hessian
