"""Fit the quasi-linear predictor, the mean of the blocks' scores bₖ + βₖ·z, to any loss."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import OptimizeResult

from symgeom.estimators.blocks import Blocks
from symgeom.estimators.design import Design
from symgeom.estimators.fitting import descend
from symgeom.estimators.likelihoods import Loss
from symgeom.means import Generator
from symgeom.means.arrays import column_gradients, column_means
from symgeom.means.columns import Columns
from symgeom.numeric.blocks import Array

_ROUGH = 1e-4
_NEWTON_STEPS, _CHEAP_HESSIAN = 40, 5 * 10**6  # multiplications
_SMOOTH_ORDERS = (1.0, 10.0, 100.0)


@dataclass(frozen=True)
class Penalty:
    """The weights of the terms of the penalty. `level` is on the spread of the intercepts."""

    l2: float = 0.0
    l1: float = 0.0
    product: float = 0.0
    level: float = 0.0

    def __call__(self, intercepts: Array, sizes: Array) -> tuple[float, Array, Array]:
        """Return the penalty and its two gradients, for coefficients of these sizes, (K, p)."""
        count, gaps = len(sizes), intercepts - intercepts.sum() / len(sizes)
        linear = self.l2 / count * sizes
        if self.product:
            linear += self.product * (sizes.sum(axis=0) - sizes)
        by_level, by_size = self.level / count * gaps, linear + self.l1 / count
        value = gaps @ by_level / 2 + np.vdot(sizes, by_size - linear / 2)
        return float(value), by_level, by_size


class Problem:
    """A penalised loss, in coordinates that suit the optimizer.

    The first K coordinates are the intercepts. A smooth penalty has whitened ones for the rest.
    Under one with kinks, each coefficient is a difference of two that cannot be negative, so that
    it reaches exactly 0.
    """

    def __init__(self, design: Design, blocks: Blocks, loss: Loss, penalty: Penalty) -> None:
        self.design, self.blocks, self.loss, self.penalty = design, blocks, loss, penalty
        self.count, self.is_split = len(blocks), bool(penalty.l1 or penalty.product)
        self._entries = np.array([k * len(design.Z) + j for k, b in enumerate(blocks) for j in b])
        size = 2 * len(self._entries)
        if not self.is_split:
            ridge = 4 * penalty.l2 * self.count / design.total
            self._bases = [design.whitening(block, ridge) for block in blocks]
            size = sum(basis.shape[1] for basis in self._bases)
        self.lower = np.append(np.full(self.count, -np.inf), np.zeros(size))
        self.zero = np.zeros(self.count + size)

    def _placed(self, entries: Array) -> Array:
        coef = np.zeros((self.count, len(self.design.Z)))
        coef.put(self._entries, entries)
        return coef

    def unpack(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the intercepts (K,), the coefficients (K, columns), and what the penalty sees."""
        intercepts, rest = theta[: self.count], theta[self.count :]
        if not self.is_split:
            coef = self._placed(_block_product(self._bases, rest))
            return intercepts, coef, coef
        up, down = map(self._placed, np.split(rest, 2))
        return intercepts, up - down, up + down

    def pack(self, coef: Array) -> Array:
        """Return the split coordinates of coefficients of shape (K, columns)."""
        flat = coef.take(self._entries)
        return np.concatenate([np.zeros(self.count), flat.clip(0), (-flat).clip(0)])

    def objective(self, generator: Generator, theta: Array) -> tuple[float, Array]:
        """Return the penalised loss per unit of weight, and its gradient."""
        intercepts, coef, sizes = self.unpack(theta)
        scores = coef @ self.design.Z
        scores += intercepts[:, None]
        if self.count == 1:
            value, by_f = self.loss(scores[0])
            by_score = by_f[None]
        else:
            f = column_means(columns := Columns(scores), generator, refine=False)
            value, by_f = self.loss(f)
            by_score = by_f * column_gradients(columns, generator, f)
        cost, by_level, by_size = self.penalty(intercepts, sizes)
        by_size, by_coef = (m.take(self._entries) for m in (by_size, by_score @ self.design.Z.T))
        if self.is_split:
            slopes = [by_size + by_coef, by_size - by_coef]
        else:
            slopes = [_block_product([basis.T for basis in self._bases], by_size + by_coef)]
        gradient = np.concatenate([by_score.sum(axis=1) + by_level, *slopes])
        return (value + cost) / self.design.total, gradient / self.design.total

    def solve(
        self, generator: Generator, starts: list[Array], max_iter: int, tol: float
    ) -> OptimizeResult:
        """Descend roughly from every start, and then to `tol` from the best."""

        def run(stage: Generator, theta: Array, tolerance: float) -> OptimizeResult:
            lower = self.lower if self.is_split else None
            return descend(partial(self.objective, stage), theta, max_iter, tolerance, lower)

        stages = [generator]
        if generator.h is None:  # the kinks of a maximum stop a descent, so approach it smoothly
            sign = 1 if generator.float_order == np.inf else -1
            stages = [Generator.exponential(sign * tau) for tau in _SMOOTH_ORDERS]
        elif len(starts) == 1:
            return run(generator, starts[0], tol)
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

    def convex_start(self, generator: Generator) -> Array:
        """Return 0, or for one smooth block of modest size, the end of Newton's steps from there.

        Where the classes barely overlap, L-BFGS would need many times as many steps.
        """
        theta, design = self.zero, self.design
        if self.count > 1 or self.is_split or len(design.shares) * len(theta) ** 2 > _CHEAP_HESSIAN:
            return theta
        basis, features = self._bases[0], design.with_ones(self.blocks[0])
        features = np.vstack([features[:1], basis.T @ features[1:]])
        prior = np.zeros((len(theta), len(theta)))
        prior[0, 0], prior[1:, 1:] = not self.loss.has_intercept, self.penalty.l2 * basis.T @ basis
        with np.errstate(all="ignore"):
            value, slope = self.objective(generator, theta)
            for _ in range(_NEWTON_STEPS):
                hessian = self.loss.information(theta @ features, features) + prior
                _, step, failed = lapack.dposv(hessian / design.total, slope)
                lower, slope = self.objective(generator, theta - step)
                if failed or not lower < value:
                    break
                theta, value = theta - step, lower
        return theta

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


def _block_product(matrices: list[Array], vector: Array) -> Array:
    """Multiply a vector by a block-diagonal matrix."""
    parts, start = [], 0
    for matrix in matrices:
        parts.append(matrix @ vector[start : (start := start + matrix.shape[1])])
    return np.concatenate(parts)
