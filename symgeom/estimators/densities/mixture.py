"""A mixture of triangular maps, as the last layer of a density.

A branch is a gradient map of each column, with a mixture of Student laws as its reference. The
margins and conditional laws of such a mixture are closed, in any order of the columns. They give
its exact map to a standard normal (Rosenblatt's), and the quantiles of a column given the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from symgeom.errors import InputError
from symgeom.estimators.densities.columns import ColumnMap, mapped
from symgeom.numeric.blocks import Array, Indices, Mask, for_blocks
from symgeom.numeric.stored import stored_array
from symgeom.numeric.student import Students, log_sum, rough_cdf

_CELLS = 2**15  # rows times components, to stay in the cache
_CELLS_FOR_ROOTS = 2**20
_ROUGH = 1e-4  # the least mass that an absolute error of 1e-15 leaves accurate
_FARTHEST = 110  # of the hyperbolic angle of a standardised value
_MOST_DOF = 1000


@dataclass(frozen=True)
class Branch:
    """A map of each column, and the weighted laws of their image."""

    maps: tuple[ColumnMap, ...]
    reference: Students


@dataclass(frozen=True)
class Mixture:
    """The sum of the densities of its `branches`, whose weights add up to 1 in all."""

    branches: tuple[Branch, ...]

    @property
    def size(self) -> int:
        """The number of components."""
        return sum(len(branch.reference.weights) for branch in self.branches)

    def logpdf(self, x: Array) -> Array:
        """Return the log-density of each row."""
        parts = np.empty((len(x), len(self.branches)))
        for part, branch in zip(parts.T, self.branches, strict=True):
            y, log_jacobian = mapped(branch.maps, x)
            part[:] = log_mixture(branch.reference, y) + log_jacobian
        return log_sum(parts)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return n exact draws."""
        weights = [branch.reference.weights for branch in self.branches]
        chosen = rng.choice(self.size, n, p=np.concatenate(weights))
        x = np.empty((n, len(self.branches[0].maps)))
        for branch, count in zip(self.branches, map(len, weights), strict=True):
            rows = np.flatnonzero((chosen >= 0) & (chosen < count))
            y = branch.reference.sample(chosen[rows], rng)
            for k, column in enumerate(branch.maps):
                x[rows, k] = column.inverse(y[:, k])
            chosen -= count
        return x

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return the normal score of each column given the earlier ones, and the log-Jacobian."""
        y = np.empty_like(x)
        for k in range(x.shape[1]):
            y[:, k] = self._given(x[:, :k], x[:, k], _NextColumn.score)
        return y, self.logpdf(x) + (np.square(y) + np.log(2 * np.pi)).sum(axis=1) / 2

    def inverse(self, y: Array) -> Array:
        """Return the rows whose image is `y`."""
        x = np.empty_like(y)
        for k in range(y.shape[1]):
            x[:, k] = self._given(x[:, :k], y[:, k], _NextColumn.quantile)
        return x

    def quantiles(self, x: Array, column: int, given: list[int], scores: Array) -> Array:
        """Return the quantiles of a column given some others, at normal scores of shape (n, k)."""
        return self._first([*given, column])._given(x[:, given], scores, _NextColumn.quantile)

    def scores(self, x: Array, column: int) -> Array:
        """Return the normal scores of a column given all the others."""
        given = [k for k in range(x.shape[1]) if k != column]
        return self._first([*given, column])._given(x[:, given], x[:, column], _NextColumn.score)

    def _first(self, columns: list[int]) -> "Mixture":
        """Return the mixture with these columns first."""
        order = np.array(list(dict.fromkeys([*columns, *range(len(self.branches[0].maps))])))
        return Mixture(
            tuple(
                Branch(tuple(b.maps[k] for k in order), b.reference.reordered(order))
                for b in self.branches
            )
        )

    def _given(
        self, earlier: Array, values: Array, method: Callable[[Any, Array, Indices], Array]
    ) -> Array:
        """Apply a method of the next column's law to the values, of which each row has its own."""
        found = np.empty(values.shape)

        def work(rows: slice) -> None:
            block = values[rows]
            owners = np.indices(block.shape)[0].ravel()
            law = _NextColumn(self, earlier[rows])
            found[rows] = method(law, block.ravel(), owners).reshape(block.shape)

        for_blocks(work, len(values), _CELLS_FOR_ROOTS // self.size + 1, parallel=True)
        return found

    def to_state(self) -> dict[str, Any]:
        """Return the mixture as plain data."""
        return {
            "branches": [
                {"maps": [column.to_state() for column in branch.maps]}
                | {
                    name: np.asarray(getattr(branch.reference, name)).tolist()
                    for name in ("dof", "weights", "centres", "roots")
                }
                for branch in self.branches
            ]
        }

    @classmethod
    def from_state(cls, state: Any, m: int) -> Self:
        """Return the mixture of m columns that `to_state` described, if it is a density."""
        branches = tuple(_branch_from_state(branch, m) for branch in state["branches"])
        if abs(sum(branch.reference.weights.sum() for branch in branches) - 1) > 1e-9:
            raise InputError("the weights of the mixture do not add up to 1")
        return cls(branches)


HeldOut = list[tuple[Mixture, Array]]
"""For each fold, its mixture and the standardised rows that were left out of it."""


def _branch_from_state(state: Any, m: int) -> Branch:
    maps, dof = tuple(map(ColumnMap.from_state, state["maps"])), state["dof"]
    weights = stored_array(state, "weights", count := len(state["weights"]))
    roots = stored_array(state, "roots", count, m, m)
    if len(maps) != m or type(dof) is not int or not 0 < dof <= _MOST_DOF or weights.min() <= 0:
        raise InputError(f"a branch is not a mixture of Student laws in {m} columns")
    if np.triu(roots, 1).any() or np.einsum("kii->ki", roots).min() <= 0:
        raise InputError("a root is not lower triangular with a positive diagonal")
    return Branch(maps, Students(dof, weights, stored_array(state, "centres", count, m), roots))


def log_mixture(laws: Students, y: Array) -> Array:
    """Return the log of the weighted sum of the laws' densities at each row."""
    found = np.empty(len(y))

    def work(rows: slice) -> None:
        found[rows] = log_sum(laws.log_terms(laws.distances(y[rows]), y.shape[1]))

    for_blocks(work, len(y), _CELLS // len(laws.weights) + 1, parallel=True)
    return found


class _NextColumn:
    """The law of the column after `earlier`, for each row of it."""

    def __init__(self, mixture: Mixture, earlier: Array) -> None:
        k, parts = earlier.shape[1], []
        for branch in mixture.branches:
            y, log_jacobian = mapped(branch.maps[:k], earlier)
            terms, centres, scales = branch.reference.next_variable(y)
            parts.append((branch, terms + log_jacobian[:, np.newaxis], centres, scales))
        total = log_sum(np.hstack([part[1] for part in parts]))[:, np.newaxis]
        self._parts = [
            (b.maps[k], b.reference.dof + k, np.exp(terms - total), centres, scales)
            for b, terms, centres, scales in parts
        ]

    def _mass(self, x: Array, rows: Indices, side: Array, cdf: Callable[..., Array]) -> Array:
        """Return the mass below each x where `side` is 1, and above it where that is −1."""
        mass = np.zeros(len(x))
        for column, dof, weights, centres, scales in self._parts:
            y, size = column.forward(x)[0], _CELLS // weights.shape[1] + 1
            for block in (slice(start, start + size) for start in range(0, len(x), size)):
                own = rows[block]
                t = (y[block, np.newaxis] - centres[own]) / scales[own] * side[block, np.newaxis]
                mass[block] += np.einsum("nk,nk->n", weights[own], cdf(dof, t))
        return mass

    def score(self, x: Array, rows: Indices, needs_tail: Mask | bool = True) -> Array:
        """Return Φ⁻¹ of the distribution function of each of the `rows`, at its x."""
        below = self._mass(x, rows, np.ones(len(x)), rough_cdf)
        side, mass = np.where(below < 0.5, 1.0, -1.0), np.minimum(below, 1 - below).clip(1e-15)
        if (far := (mass < _ROUGH) & needs_tail).any():
            mass[far] = self._mass(x[far], rows[far], side[far], special.stdtr)
        return side * special.ndtri(mass)

    def quantile(self, scores: Array, rows: Indices) -> Array:
        """Return the x at which each of the `rows` has its normal score, or NaN if out of reach."""

        def excess(angle: Array, target: Array, own: Indices) -> Array:
            is_far = special.ndtr(-np.abs(target)).ravel() < 2 * _ROUGH
            found = self.score(np.sinh(angle).ravel(), own.ravel().astype(np.intp), is_far)
            return found.clip(-40, 40).reshape(own.shape) - target

        # The search starts around the quantile of a normal with the heaviest branch's moments.
        column, _, *laws = max(self._parts, key=lambda part: part[2].sum())
        weights, centres, scales = laws[0] + 1e-300, laws[1], laws[2]
        centre = np.average(centres, axis=1, weights=weights)
        misses = np.abs(centres - centre[:, np.newaxis])
        scale = np.average(np.hypot(scales, misses), axis=1, weights=weights)
        guesses = centre[rows] + scale[rows] * (scores + np.array([[-0.6], [0.6]]))
        low, high = np.arcsinh(column.inverse(guesses.ravel())).clip(-100, 100).reshape(2, -1)
        args, reach = (scores, rows), {"xmin": -_FARTHEST, "xmax": _FARTHEST}
        ends = elementwise.bracket_root(excess, low, high + 1e-12, args=args, **reach).bracket
        found = elementwise.find_root(excess, ends, args=args, tolerances={"fatol": 1e-11})
        return np.where(found.success, np.sinh(found.x), np.nan)
