"""A density as a chain of invertible maps that ends at the standard normal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array

_FARTHEST = 1e50


def normal_logpdf(y: Array) -> Array:
    """Return log φ of each row."""
    return -(np.square(y).sum(axis=1) + y.shape[1] * np.log(2 * np.pi)) / 2


@dataclass(frozen=True, eq=False)
class Affine:
    """The map x → ((x − centre) / scale) @ matrix."""

    centre: Array
    scale: Array
    matrix: Array

    @cached_property
    def _log_jacobian(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1] - np.log(self.scale).sum())

    def forward(self, x: Array) -> tuple[Array, Array | float]:
        """Return the image of the rows, and the log-determinant of the Jacobian."""
        return (x - self.centre) / self.scale @ self.matrix, self._log_jacobian

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        return np.linalg.solve(self.matrix.T, y.T).T * self.scale + self.centre


@dataclass(frozen=True)
class Gradients:
    """The maps g of certified distributions, each on the next few columns."""

    parts: tuple[GradientDistribution, ...]

    def _paired(self, x: Array) -> list[tuple[GradientDistribution, Array]]:
        ends = np.cumsum([len(part.model.variables) for part in self.parts])
        return list(zip(self.parts, np.split(x, ends[:-1], axis=1), strict=True))

    def forward(self, x: Array) -> tuple[Array, Array | float]:
        """Return g of the rows, and log det G, which is log p − log φ(g)."""
        pairs = self._paired(x)
        y = np.hstack([part.to_normal(block) for part, block in pairs])
        return y, sum(part.logpdf(block) for part, block in pairs) - normal_logpdf(y)

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        return np.hstack([part.from_normal(block) for part, block in self._paired(y)])


Layer = Affine | Gradients
Chain = tuple[Layer, ...]


def to_normal(chain: Chain, x: Array) -> tuple[Array, Array]:
    """Return the image of the rows under all the layers, and their log-density.

    A row so far out that a layer would overflow gets NaN and −∞.
    """
    total = np.zeros(len(x))
    with np.errstate(over="ignore", invalid="ignore"):
        for layer in chain:
            x, log_jacobian = layer.forward(x)
            is_lost = ~(np.abs(x) < _FARTHEST).all(axis=1)
            total += np.where(is_lost, -np.inf, log_jacobian)
            x[is_lost] = 0
    x[np.isinf(total)], total = np.nan, total + normal_logpdf(x)
    return x, total


def from_normal(chain: Chain, y: Array) -> Array:
    """Return the rows that the layers take to `y`."""
    for layer in reversed(chain):
        y = layer.inverse(y)
    return y
