"""Newton steps for a minimisation with one-sided bounds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from symgeom.numeric.blocks import Array, Mask

_solve = partial(linalg.solve_triangular, check_finite=False)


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

    def holds_back(self, u: Array, gradient: Array) -> Mask:
        """Return which coordinates are at a bound that a descent would cross."""
        return (self.room(u) <= 0) & (self.side * gradient >= 0)


def bounded_step(root: Array, gradient: Array, side: Array, room: Array) -> Array:
    """Return the Δ that minimises gradient·Δ + ½ |root Δ|², subject to side·Δ ≥ −room.

    With the free coordinates eliminated, this is a non-negative least-squares problem.
    """
    order = np.argsort(side != 0, kind="stable")
    scale = np.linalg.norm(root, axis=0)[order]
    sign, free = np.where(side[order] == 0, 1, side[order]), int((side == 0).sum())
    R = np.asarray(np.linalg.qr(root[:, order] * (sign / scale), mode="r"))
    target = _solve(R, -gradient[order] * sign / scale, trans="T")
    step, lowest = _solve(R, target), -(room[order] * scale)[free:]
    landed = np.zeros(len(step), dtype=bool)
    if (step[free:] < lowest).any():
        from scipy.optimize import nnls

        corner = R[free:, free:]
        excess = nnls(corner, target[free:] - corner @ lowest, maxiter=50 * len(lowest))[0]
        step[free:], landed[free:] = lowest + excess, excess == 0
        step[:free] = _solve(R[:free, :free], target[:free] - R[:free, free:] @ step[free:])
    result = np.empty_like(step)
    result[order] = sign * np.where(landed, -room[order], step / scale)
    return result


def secant_corrected(root: Array, pairs: Iterable[tuple[Array, Array]]) -> Array:
    """Return the R of a Hessian RᵀR after a BFGS update for each move and change of gradient."""
    for move, change in pairs:
        image = root @ move
        expected, seen = image @ image, move @ change
        if 0 < 1e-3 * expected < seen < np.inf:
            unit = image / np.sqrt(expected)
            root = root + np.outer(unit, change / np.sqrt(seen) - unit @ root)
    return root
