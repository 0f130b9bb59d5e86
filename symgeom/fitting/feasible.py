"""The values that a fit may take."""

import numpy as np

from symgeom.numeric.blocks import Array
from symgeom.numeric.newton import Bounds


class FeasibleSet:
    """Closed bounds on single parameters. A subclass adds open conditions, with their barrier.

    Attributes
    ----------
    bounds : Bounds
    size : int
        The number of logarithms in the barrier. Times its weight, this bounds the loss.
    """

    def __init__(self, bounds: Bounds, size: int = 0) -> None:
        self.bounds, self.size = bounds, size

    def margins(self, u: Array) -> Array:
        """Return a number for each open condition that has a formula, positive where it holds."""
        return np.empty(0)

    def contains(self, u: Array) -> bool:
        """Return whether `u`, which is within the bounds, is feasible."""
        return bool((self.margins(u) > 0).all())

    def relaxed(self) -> "FeasibleSet":
        """Return a superset with the same bounds that is cheaper to test, or this set."""
        return self

    def cut(self, u: Array) -> bool:
        """Add to the barrier a condition that excludes `u`, and return whether there was one."""
        return False

    def barrier(self, u: Array) -> float:
        """Return the barrier at a feasible point."""
        return float(-np.log(self.margins(u)).sum())

    def barrier_derivatives(self, u: Array) -> tuple[Array, Array]:
        """Return the gradient of the barrier and a semidefinite Hessian."""
        return np.zeros(len(u)), np.zeros((len(u), len(u)))
