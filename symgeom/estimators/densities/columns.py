"""The gradient map of one column, and its fit.

The potential is a positive quadratic plus ridges that are convex by themselves, with weights that
are not negative. So every map is increasing and onto, and the negative log-likelihood is convex.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import sympy as sp

from symgeom.codegen import Kernel
from symgeom.errors import InputError
from symgeom.estimators.fitting import with_gradient
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.scoring import damped_scoring
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel
from symgeom.numeric.blocks import Array, Mask, for_blocks
from symgeom.numeric.newton import Bounds
from symgeom.numeric.roots import monotone_root
from symgeom.numeric.stored import stored_array

_T = sp.Symbol("t", real=True)
PROFILES = {
    # log(1 + eᵗ) − t/2, up to a constant. It is even, so a column's sign cannot change a fit.
    "step": sp.log(sp.cosh(_T / 2)),
    # Its slope grows like a logarithm, which gives heavy tails.
    "heavy": sp.sqrt(1 + _T**2) * sp.log(1 + _T**2) / 2,
}

_LEAST_RISE = 0.1  # of a map over the column's range; the likelihood alone lets it go flat
_HEAVY_LEVELS = np.array([0.02, 0.15, 0.35, 0.65, 0.85, 0.98])
_KNOTS = (7, 21, 63)  # evenly spaced quantiles, at three scales
_ROWS_FOR_A_KNOT = 6
_NARROWEST = 1e-7  # ridge, in spreads of the column
_FREE = 1e-3  # a slight penalty, which only makes the weights of redundant terms unique
_STEPS = 40
_CELLS = 2**15
_TABULATED = 2000
_NEWTON_STEPS, _CLOSE = 8, 1e-14


@cache
def _slopes(profile: str) -> Kernel:
    return with_gradient(PROFILES[profile].diff(_T), [_T])


def _basis(x: Array, profile: str, rates: Array, knots: Array) -> tuple[Array, Array]:
    """Return each ridge's part of g and of G at the points, for a weight of 1."""
    t = (x[:, np.newaxis] - knots) * rates
    first, second = _slopes(profile)(t.reshape(-1, 1)).T
    return first.reshape(t.shape), second.reshape(t.shape) * rates


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """g = ψ′ for ψ(x) = offset·x + slope·x²/2 + Σ weight·f(rate·(x − knot))/rate.

    For each profile f of `PROFILES`, `ridges` has the rows weight, rate and knot.
    """

    offset: float
    slope: float
    ridges: dict[str, Array]

    def forward(self, x: Array) -> tuple[Array, Array]:
        """Return g and log G at points of shape (n,)."""
        g, G = self.offset + self.slope * x, np.full(len(x), self.slope)

        def add(rows: slice) -> None:
            for profile, (weights, rates, knots) in self.ridges.items():
                first, second = _basis(x[rows], profile, rates, knots)
                g[rows] += first @ weights
                G[rows] += second @ weights

        if self.ridges:
            for_blocks(add, len(x), _CELLS // max(r.shape[1] for r in self.ridges.values()) + 1)
        return g, np.log(G)

    def inverse(self, y: Array) -> Array:
        """Return the points where g is `y`."""
        if not self.ridges or not len(y):
            return (y - self.offset) / self.slope
        # As G ≥ slope, the roots lie within this reach. A table of g then brackets each closely.
        reach = np.arcsinh((np.abs(y - self.forward(np.zeros(1))[0]).max() + 1) / self.slope)
        grid = np.sinh(np.linspace(-reach, reach, min(len(y) + 20, _TABULATED)))
        table = self.forward(grid)[0]
        above = np.searchsorted(table, y)
        x, low, high = np.interp(y, table, grid), grid[above - 1], grid[above]
        left = np.arange(len(y))
        for _ in range(_NEWTON_STEPS):
            g, log_slope = self.forward(x[left])
            is_open = ~(np.abs(g - y[left]) <= _CLOSE * (1 + np.abs(g)))
            step, left = ((g - y[left]) / np.exp(log_slope))[is_open], left[is_open]
            if not len(left):
                return x
            x[left] = (x[left] - step).clip(low[left], high[left])
        # Newton's steps may cycle around a ridge that is narrower than the bracket.
        x[left] = monotone_root(
            lambda x: self.forward(x)[0], y[left], low[left], high[left], tolerance=_CLOSE
        )
        return x

    def distribution(self) -> GradientDistribution:
        """Return the certified distribution φ(g) G, with the weights as its parameters."""
        x, terms, values = sp.Symbol("x", real=True), [], []
        for profile, ridges in self.ridges.items():
            for weight, rate, knot in ridges.T.tolist():
                terms.append(PROFILES[profile].subs(_T, rate * (x - knot)) / rate)
                values.append(weight)
        weights = sp.symbols(f"c1:{len(terms) + 1}", nonnegative=True)
        ridged = sp.Add(*(c * term for c, term in zip(weights, terms, strict=True)))
        return GradientModel(self.offset * x + self.slope * x**2 / 2 + ridged, [x], weights)(values)

    def to_state(self) -> dict[str, Any]:
        """Return the map as plain data."""
        ridges = {profile: table.tolist() for profile, table in self.ridges.items()}
        return {"offset": self.offset, "slope": self.slope, "ridges": ridges}

    @classmethod
    def from_state(cls, state: Any) -> Self:
        """Return the map that `to_state` described, if its potential is strictly convex."""
        offset, slope = (float(stored_array(state, key)) for key in ("offset", "slope"))
        stored = state["ridges"]
        ridges = {name: stored_array(stored, name, 3, len(stored[name][0])) for name in stored}
        if unknown := ridges.keys() - PROFILES.keys():
            raise InputError(f"a ridge has the unknown profile {unknown.pop()!r}")
        if slope <= 0 or any(table[:2].min() <= 0 for table in ridges.values()):
            raise InputError("the potential of a column is not strictly convex")
        return cls(offset, slope, ridges)


IDENTITY = ColumnMap(0.0, 1.0, {})


def mapped(maps: Sequence[ColumnMap], x: Array) -> tuple[Array, Array]:
    """Return the image of the first columns of `x`, one for each map, and the log-Jacobian."""
    y, total = np.empty((len(x), len(maps))), np.zeros(len(x))
    for k, column in enumerate(maps):
        y[:, k], log_slope = column.forward(x[:, k])
        total += log_slope
    return y, total


@dataclass(frozen=True)
class _FlatLikelihood:
    """The `Likelihood` of φ(g) G, where g and G are tables times the parameters."""

    g: Array
    G: Array
    is_concave = True

    @property
    def n_rows(self) -> int:
        return len(self.g)

    @property
    def nonlinear(self) -> Mask:
        return np.zeros(self.g.shape[1], dtype=bool)

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        g, G = self.g @ u, self.G @ u
        return float(np.mean(np.log(G) - g**2 / 2)), (1 / G @ self.G - g @ self.g) / len(g)

    def hessian(self, u: Array, basis: Array) -> Array:
        rows = np.vstack([self.g, self.G / (self.G @ u)[:, np.newaxis]]) @ basis
        return rows.T @ rows / self.n_rows

    metric = hessian

    def starts(self) -> Iterator[list[Array]]:
        return iter(())

    def restarts(self, u: Array | None, seed: int) -> list[Array]:
        return []

    def degenerate(self, u: Array) -> Mask:
        return self.nonlinear

    def subsample(self, size: int) -> Self:
        return self  # a narrow ridge acts on few rows, so the metric needs them all


@dataclass(frozen=True)
class ColumnFit:
    """A fitted map, its penalty, and its effective number of parameters beyond a normal's."""

    map: ColumnMap
    penalty: float
    count: float


def _ridges_at(z: Array, levels: Array, reach: float, sharpness: float, penalty: float) -> Array:
    """Return the rows penalty, rate and knot, for ridges as wide as the data around quantiles."""
    low, knots, high = np.quantile(z, np.clip([levels - reach, levels, levels + reach], 0, 1))
    rates = sharpness / np.maximum((high - low) / 2, _NARROWEST)
    return np.array([np.full(len(levels), penalty), rates, knots])


def fit_column(z: Array, penalties: Sequence[float], is_fine: bool) -> ColumnFit:
    """Fit a standardised column, and lower the penalty for as long as Akaike's criterion improves.

    A map that `is_fine` follows the peaks and gaps of the column, and any other only its skew and
    tails.
    """
    n, central = len(z), z.clip(*np.quantile(z, [0.005, 0.995]))
    design = {"heavy": _ridges_at(central, _HEAVY_LEVELS, 0.15, 1, 1)}
    if is_fine:
        counts = [k for k in _KNOTS if k == _KNOTS[0] or k * _ROWS_FOR_A_KNOT <= n]
        steps = [_ridges_at(central, (np.arange(k) + 0.5) / k, 1 / k, 2, k) for k in counts]
        design["step"] = np.hstack(steps)
    g, G = zip(*(_basis(z, name, *table[1:]) for name, table in design.items()), strict=True)
    likelihood = _FlatLikelihood(np.c_[np.ones(n), z, *g], np.c_[np.zeros(n), np.ones(n), *G])
    relative = np.concatenate([table[0] for table in design.values()])
    least = np.r_[0, _LEAST_RISE / np.ptp(z), np.zeros(len(relative))]
    feasible = FeasibleSet(Bounds(np.r_[0, np.ones(len(least) - 1)], least))

    u, best, most = least + np.r_[0, 0, 0.2 / relative], None, -np.inf
    for weight in penalties:
        objective = Objective(likelihood, np.r_[_FREE, _FREE, weight * relative] / n)
        last = damped_scoring(objective, feasible, objective.at(u), _STEPS).last
        u, moving = last.u, np.eye(len(u))[:, feasible.bounds.room(last.u) > 0]
        H = objective.hessian(u, moving)
        size = np.sqrt(H.diagonal())
        variances = np.linalg.pinv(H / np.outer(size, size), hermitian=True).diagonal() / size**2
        count = float((1 - objective.penalty @ moving * variances).sum())
        if best and last.loglik - count <= most:
            break
        best = ColumnFit(_with_weights(design, u), weight, max(count - 2, 0))
        most = last.loglik - count
    assert best is not None
    return best


def _with_weights(design: dict[str, Array], u: Array) -> ColumnMap:
    ends, ridges = np.cumsum([table.shape[1] for table in design.values()]), {}
    for (profile, table), weights in zip(design.items(), np.split(u[2:], ends[:-1]), strict=True):
        if weights.any():
            ridges[profile] = np.vstack([weights, table[1:]])[:, weights > 0]
    return ColumnMap(float(u[0]), float(u[1]), ridges)
