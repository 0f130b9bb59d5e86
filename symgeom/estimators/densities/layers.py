"""A density as a chain of invertible maps that ends at the standard normal."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from symgeom.errors import InputError
from symgeom.estimators.densities.mixture import Mixture
from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array
from symgeom.numeric.stored import stored_array

SIDES = np.array([[-1.0], [1.0]])
"""The factor that makes a column increase outwards, for its lower and its upper tail."""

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


def standardising(X: Array) -> Affine:
    """Return the map that gives each column the median and the central quantiles of a normal."""
    low, centre, high = np.quantile(X, [0.16, 0.5, 0.84], axis=0)
    scale = np.where(high > low, (high - low) / 2, np.abs(X - centre).mean(axis=0))
    return Affine(centre, np.where(scale > 0, scale, 1.0), np.eye(len(scale)))


@dataclass(frozen=True)
class Gradients:
    """The maps g of certified distributions, each on the next few columns. Saved files hold it."""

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


@dataclass(frozen=True, eq=False)
class Tails:
    """A map of each column that is the identity in the middle, and has a continuous slope.

    Each field has shape (2, m), for the lower and the upper tail. Outwards from `start`, the map
    moves by `rise` over `length`, along a rational quadratic whose
    slope goes from 1 to `slope`. At a distance e past that it has moved by a further
    `width` · log(1 + `slope` · e / `width`).
    """

    start: Array
    length: Array
    rise: Array
    slope: Array
    width: Array

    def _outside(self, x: Array) -> tuple[Any, Array, list[Array]]:
        """Return the cells in a tail, the sign of that tail, and its fields."""
        side, row, column = np.nonzero([x < self.start[0], x > self.start[1]])
        fields = self.start, self.length, self.rise, self.slope, self.width
        return (row, column), SIDES[side, 0], [field[side, column] for field in fields]

    def forward(self, x: Array) -> tuple[Array, Array | float]:
        """Return the image of the rows, and the log-determinant of the Jacobian."""
        cells, sign, (start, length, rise, slope, width) = self._outside(x)
        distance = sign * (x[cells] - start)
        t, a, b = np.minimum(distance, length) / length, length / rise, slope * length / rise
        passed, left = t * (t + a * (1 - t)), (1 - t) * (1 - t + b * t)
        steepness = (b * t**2 + 2 * t * (1 - t) + a * (1 - t) ** 2) / (passed + left) ** 2
        far = np.log1p(np.maximum(distance - length, 0) / width * slope)
        y = x.copy()
        y[cells] = start + sign * (rise * passed / (passed + left) + width * far)
        return y, np.bincount(cells[0], np.log(steepness / a) - far, len(x)).astype(float)

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        cells, sign, (start, length, rise, slope, width) = self._outside(y)
        distance = sign * (y[cells] - start)
        s = np.minimum(distance, rise) / rise
        # The odds r of t solve (1 − s)r² + pr = s. Each sign of p has a root that does not cancel.
        p = length / rise * (1 - s - slope * s)
        q = np.abs(p) + np.hypot(p, 2 * np.sqrt(s * (1 - s)))
        t = np.where(p > 0, 2 * s / (2 * s + q), q / (q + 2 * (1 - s)))
        far = np.expm1(np.maximum(distance - rise, 0) / width)
        x = y.copy()
        x[cells] = start + sign * (length * t + width * far / slope)
        return x


@dataclass(frozen=True, eq=False)
class ShearedTails(Tails):
    """The maps of `Tails`, on each column k in turn, with the others moved `shear[k]` times as far.

    With the regressions on column k as `shear[k]`, a moved row keeps its residuals. Saved files
    hold this layer.
    """

    shear: Array

    def _alone(self, x: Array, k: int) -> Array:
        return np.where(np.arange(x.shape[1]) == k, x, self.start[0])

    def forward(self, x: Array) -> tuple[Array, Array | float]:
        """Return the image of the rows, and the log-determinant of the Jacobian."""
        total = np.zeros(len(x))
        for k, direction in enumerate(self.shear):
            y, log_slope = super().forward(self._alone(x, k))
            x, total = x + np.outer(y[:, k] - x[:, k], direction), total + log_slope
        return x, total

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        for k in reversed(range(len(self.shear))):
            y = y + np.outer(super().inverse(self._alone(y, k))[:, k] - y[:, k], self.shear[k])
        return y


@dataclass(frozen=True, eq=False)
class Bounded:
    """A map of each column from between its `limits` onto the line.

    Each field has shape (2, m), for the lower and the upper limit, which may be infinite. The map
    inverts a softplus: it is a logarithm within `width` of a limit, and the identity far from it.
    A value at a limit has no image, and is taken to lie `inset` inside.
    """

    limits: Array
    width: Array
    inset: Array

    def _opened(self, x: Array, side: int, limit: Array) -> tuple[Array, Array]:
        t = SIDES[side] * (limit - x) / self.width[side]
        with np.errstate(divide="ignore", invalid="ignore"):
            log_share = np.log(-np.expm1(-np.where(t == 0, self.inset[side] / self.width[side], t)))
        x = np.where(t == 0, x - SIDES[side] * self.inset[side], x)
        return x - SIDES[side] * self.width[side] * log_share, -log_share.sum(axis=-1)

    @cached_property
    def ends(self) -> tuple[Array, Array]:
        """The lower limits, and the upper ones after the lower have been opened."""
        return self.limits[0], self._opened(self.limits[1], 0, self.limits[0])[0]

    def forward(self, x: Array) -> tuple[Array, Array | float]:
        """Return the image of the rows, which is NaN outside the limits, and the log-Jacobian."""
        x, lower = self._opened(x, 0, self.ends[0])
        x, upper = self._opened(x, 1, self.ends[1])
        return x, lower + upper

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        for side in (1, 0):
            limit, outwards = self.ends[side], SIDES[side] * self.width[side]
            t = (limit - y) / outwards
            shift = outwards * np.log1p(np.exp(-np.abs(t)))
            y = np.where(t > 0, y, limit) - shift
        return y.clip(*self.limits)


Layer = Affine | Gradients | Tails | Bounded | Mixture
Chain = tuple[Layer, ...]


def through(chain: Chain, x: Array) -> tuple[Array, Array]:
    """Return the image of the rows under all the layers, and the log-Jacobian.

    A row outside the bounds, or so far out that a layer would overflow, gets 0 and −∞.
    """
    total = np.zeros(len(x))
    with np.errstate(over="ignore", invalid="ignore"):
        for layer in chain:
            x, log_jacobian = layer.forward(x)
            keeps_units = isinstance(layer, Tails | Bounded)  # which at first are the table's own
            is_lost = ~(np.abs(x) < (np.inf if keeps_units else _FARTHEST)).all(axis=1)
            total += np.where(is_lost, -np.inf, log_jacobian)
            x[is_lost] = 0
    return x, total


def log_density(chain: Chain, x: Array) -> Array:
    """Return the log-density of the rows."""
    last = chain[-1]
    y, total = through(chain[:-1] if isinstance(last, Mixture) else chain, x)
    return total + (last.logpdf(y) if isinstance(last, Mixture) else normal_logpdf(y))


def draws(chain: Chain, n: int, m: int, rng: np.random.Generator) -> Array:
    """Return n exact draws of the m columns."""
    if isinstance(last := chain[-1], Mixture):
        return from_normal(chain[:-1], last.sample(n, rng))
    return from_normal(chain, rng.standard_normal((n, m)))


def from_normal(chain: Chain, y: Array) -> Array:
    """Return the rows that the layers take to `y`."""
    with np.errstate(over="ignore", invalid="ignore"):
        for layer in reversed(chain):
            y = layer.inverse(y)
    return y


def layer_state(layer: Layer, write: Callable[[GradientDistribution], Any]) -> dict[str, Any]:
    """Return a layer as plain data, with each distribution as `write` gives it."""
    if isinstance(layer, Gradients):
        return {"gradients": list(map(write, layer.parts))}
    if isinstance(layer, Mixture):
        return layer.to_state()
    if isinstance(layer, Bounded):  # JSON has no infinity, and a masked entry is listed as None
        layer = replace(layer, limits=np.ma.masked_invalid(layer.limits))
    return {name: array.tolist() for name, array in asdict(layer).items()}


def chain_from_state(states: Any, m: int, read: Callable[[Any], GradientDistribution]) -> Chain:
    """Return the layers of m columns that `layer_state` described, if they are invertible."""
    chain = tuple(_layer_from_state(state, m, read) for state in states)
    if any(isinstance(layer, Bounded) for layer in chain[1:]):
        raise InputError("the bounds are not the first layer")
    if isinstance(chain[-1], Mixture) and not all(map(_is_by_column, chain[:-1])):
        raise InputError("a layer before the mixture mixes the columns")
    return chain


def _is_by_column(layer: Layer) -> bool:
    if isinstance(layer, Affine):
        return bool((layer.matrix == np.eye(len(layer.matrix))).all())
    return type(layer) in (Tails, Bounded)


def _layer_from_state(state: Any, m: int, read: Callable[[Any], GradientDistribution]) -> Layer:
    if "gradients" in state:
        parts = tuple(map(read, state["gradients"]))
        if sum(len(part.model.variables) for part in parts) != m:
            raise InputError(f"a layer does not have {m} variables")
        return Gradients(parts)
    if "branches" in state:
        return Mixture.from_state(state, m)
    if "limits" in state:
        limits = np.array(state["limits"], dtype=float).reshape(2, m)
        limits = np.where(np.isnan(limits), SIDES * np.inf, limits)
        width, inset = stored_array(state, "width", 2, m), stored_array(state, "inset", 2, m)
        if not (inset < limits[1] - limits[0]).all() or np.min([width, inset]) <= 0:
            raise InputError("a layer of bounds is not invertible")
        return Bounded(limits, width, inset)
    if "start" in state:
        start, *sizes = (stored_array(state, field.name, 2, m) for field in fields(Tails))
        if (start[0] > start[1]).any() or np.min(sizes) <= 0:
            raise InputError("a layer of tails is not invertible")
        if "shear" not in state:
            return Tails(start, *sizes)
        shear = stored_array(state, "shear", m, m)
        if (shear.diagonal() != 1).any():
            raise InputError("a shear does not have ones on its diagonal")
        return ShearedTails(start, *[*sizes, shear])
    scale, matrix = stored_array(state, "scale", m), stored_array(state, "matrix", m, m)
    if (scale <= 0).any() or np.linalg.matrix_rank(matrix) < m:
        raise InputError("an affine layer is not invertible")
    return Affine(stored_array(state, "centre", m), scale, matrix)
