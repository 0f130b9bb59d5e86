"""Fit the quasi-linear predictor, the mean of the blocks' scores bₖ + βₖ·z, to any loss."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations

import numpy as np
import sympy as sp
from scipy import sparse
from scipy.optimize import OptimizeResult

from symgeom.codegen import Kernel
from symgeom.estimators.blocks import Blocks
from symgeom.estimators.fitting import Objective, descend, whitening, with_gradient
from symgeom.means import Generator
from symgeom.means.arrays import column_gradients, column_means
from symgeom.means.curves import Array

_ROUGH = 1e-4
_SMOOTH_ORDERS = (1.0, 10.0, 100.0)


@dataclass(frozen=True)
class Penalty:
    """The weights of the terms of the penalty. `level` is on the spread of the intercepts."""

    l2: float = 0.0
    l1: float = 0.0
    product: float = 0.0
    level: float = 0.0


@cache
def _column_penalty(count: int, has_products: bool) -> Kernel:
    """The penalty on one column, from the sizes of its coefficients in the `count` blocks."""
    sizes = sp.symbols(f"a:{count}", real=True)
    l2, l1, product = sp.symbols("l2 l1 product", real=True)
    own = sp.Add(*(l2 * a**2 / 2 + l1 * a for a in sizes)) / count
    shared = sp.Add(*(a * b for a, b in combinations(sizes, 2))) if has_products else 0
    return with_gradient(own + product * shared, sizes, [l2, l1, product])


class Problem:
    """A penalised loss, in coordinates that suit the optimizer.

    The first K coordinates are the intercepts. A smooth penalty has whitened ones for the rest.
    Under one with kinks, each coefficient is a difference of two that cannot be negative, so that
    it reaches exactly 0.
    """

    def __init__(
        self, Z: Array, weights: Array, blocks: Blocks, loss: Objective, penalty: Penalty
    ) -> None:
        self.Z, self.total, self.loss, self.penalty = Z, float(weights.sum()), loss, penalty
        self.count, self.is_split = len(blocks), bool(penalty.l1 or penalty.product)
        self._equal = np.full((self.count, 1), 1 / self.count)
        ridge = 4 * penalty.l2 * self.count / self.total
        root = np.sqrt(weights / weights.mean())[:, None]
        bases = [
            sparse.eye_array(len(b)) if self.is_split else whitening(root * Z[:, b], ridge)
            for b in blocks
        ]
        columns = sparse.eye_array(Z.shape[1], format="csc")
        placed = [columns[:, b] @ basis for b, basis in zip(blocks, bases, strict=True)]
        self._basis = sparse.csr_array(sparse.block_diag(placed))
        self._back = self._basis.T
        size = self._basis.shape[1] * (2 if self.is_split else 1)
        self.lower = np.append(np.full(self.count, -np.inf), np.zeros(size))
        self.zero = np.zeros(self.count + size)

    def _spread(self, coordinates: Array) -> Array:
        return (self._basis @ coordinates).reshape(self.count, -1)

    def unpack(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the intercepts (K,), the coefficients (K, columns), and what the penalty sees."""
        intercepts, rest = theta[: self.count], theta[self.count :]
        if not self.is_split:
            coef = self._spread(rest)
            return intercepts, coef, coef
        up, down = map(self._spread, np.split(rest, 2))
        return intercepts, up - down, up + down

    def pack(self, coef: Array) -> Array:
        """Return the split coordinates of coefficients of shape (K, columns)."""
        flat = self._back @ coef.ravel()
        return np.concatenate([np.zeros(self.count), flat.clip(0), (-flat).clip(0)])

    def _penalize(self, sizes: Array, *weights: float) -> tuple[float, Array]:
        points = np.column_stack([sizes.T, np.broadcast_to(weights, (sizes.shape[1], 3))])
        terms = _column_penalty(self.count, bool(self.penalty.product))(points)
        return float(terms[:, 0].sum()), terms[:, 1:].T

    def objective(self, generator: Generator, theta: Array) -> tuple[float, Array]:
        """Return the penalised loss per unit of weight, and its gradient."""
        intercepts, coef, sizes = self.unpack(theta)
        scores = coef @ self.Z.T + intercepts[:, None]
        f = column_means(scores, self._equal, generator, refine=False)
        value, by_f = self.loss(f)
        by_score = by_f * column_gradients(scores, self._equal, generator, f)
        by_coef = by_score @ self.Z
        p = self.penalty
        cost, by_size = self._penalize(sizes, p.l2, p.l1, p.product)
        gap, by_level = self._penalize((intercepts - intercepts.mean())[:, None], p.level, 0, 0)
        slopes = [by_size + by_coef, by_size - by_coef] if self.is_split else [by_size + by_coef]
        gradient = [
            by_score.sum(axis=1) + by_level[:, 0],
            *(self._back @ s.ravel() for s in slopes),
        ]
        return (value + cost + gap) / self.total, np.concatenate(gradient) / self.total

    def solve(
        self, generator: Generator, starts: list[Array], max_iter: int, tol: float
    ) -> OptimizeResult:
        """Descend roughly from every start, and then to `tol` from the best."""

        def run(stage: Generator, theta: Array, tolerance: float) -> OptimizeResult:
            lower = self.lower if self.is_split else None
            return descend(partial(self.objective, stage), theta, max_iter, tolerance, lower)

        stages = [generator]
        if generator.h is None:  # the kinks of a maximum stop a descent, so approach it smoothly
            sign = 1 if generator.order == sp.oo else -1
            stages = [Generator.exponential(sign * tau) for tau in _SMOOTH_ORDERS]
        results = []
        for theta in starts:
            for stage in stages:
                result = run(stage, theta, max(tol, _ROUGH))
                theta = result.x
            results.append(result)
        best = min(results, key=lambda result: result.fun)
        final = run(generator, best.x, tol)
        final.nit += best.nit
        return final

    def starts(self, count: int, rng: np.random.RandomState) -> list[Array]:
        """Return the linear fit, and random points around it and around 0."""
        linear = self.solve(Generator.exponential(0), [self.zero], 200, _ROUGH).x
        size = len(linear) - self.count
        starts = [linear]
        for i in range(1, count):
            noise = rng.normal(size=len(linear)) * np.sqrt(self.count / max(1, size))
            start = linear * (i % 2) + noise
            starts.append(np.maximum(start, self.lower) if self.is_split else start)
        return starts
