"""The fit of a quasi-linear predictor for one generator: its form, its starts and its checks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symgeom.estimators.blocks import Blocks, are_disjoint
from symgeom.estimators.design import Design, median_and_spread
from symgeom.estimators.fitting import check_converged
from symgeom.estimators.likelihoods import Loss
from symgeom.estimators.predictor import Penalty, Problem
from symgeom.estimators.separation import is_near_maximum, separating_columns
from symgeom.means import Generator, generalized_mean, mean_gradient
from symgeom.numeric.blocks import Array

_ROWS_FOR_MEDIANS = 512
_SQUEEZED = 100  # a column's standard deviation over its spread, at which outliers have set it
_REACHES = 1e4, 1e6, np.inf  # in spreads
_SETTLED = 1e-14  # the slope of the loss in a row that is predicted with certainty


@dataclass(frozen=True)
class Solution:
    """A fit for one generator, in standardised columns.

    `problem` may hold the `blocks` as one. `cost` is the penalised loss, plus 1 for each free
    intercept. `separating` has the columns whose coefficients have no finite estimate.
    """

    generator: Generator
    problem: Problem
    blocks: Blocks
    coef: Array
    intercepts: Array
    cost: float
    steps: int
    separating: list[int]

    def in_units(self) -> tuple[Array, Array]:
        """Return each block's coefficients and intercept, in the units of X."""
        design, coef, count = self.problem.design, self.coef, len(self.blocks)
        if len(coef) < count:
            coef = np.zeros((count, coef.shape[1]))
            for k, block in enumerate(self.blocks):
                coef[k, block] = count * self.coef[0, block]
        return coef / design.scale, self.intercepts - coef @ (design.centre / design.scale)

    def __call__(self, X: Array) -> Array:
        coef, intercepts = self.in_units()
        return generalized_mean(X @ coef.T + intercepts, self.generator)


@dataclass(frozen=True)
class Training:
    """What the fits for all generators share. The blocks `are_found` unless a user gave them."""

    X: Array
    design: Design
    loss: Loss
    penalty: Penalty
    names: list[Any]
    blocks: Blocks
    are_found: bool

    def solve(self, generator: Generator, *settings: Any) -> Solution:
        """Return the fit. With no penalty, outliers are drawn in, unless that changes their loss.

        A value of 1e9 leaves the rest of its standardised column too close together for a descent.
        Such a row is mostly predicted with certainty, and then it is so at 1e4 too.
        """
        X, design = self.X, self.design
        if self.penalty != Penalty():
            return self._solve(generator, *settings)
        median, spread = median_and_spread(X[:: 1 + len(X) // _ROWS_FOR_MEDIANS])
        if not (design.scale > _SQUEEZED * spread).any():
            return self._solve(generator, *settings)
        distances, weights = np.abs(X - median) / spread, design.total * design.shares
        farthest = distances.max(axis=1, keepdims=True).clip(1)
        reach, matters = np.empty_like(farthest), np.ones(len(X), dtype=bool)
        for limit in _REACHES:
            reach[matters] = limit
            is_moved = (distances > _REACHES[0]) & (farthest > reach)
            near = np.where(is_moved, median + (X - median) * (reach / farthest).clip(0, 1), X)
            found = replace(self, X=near, design=Design(near, weights))._solve(generator, *settings)
            f, true_f = found(near), found(X)
            slopes = np.abs(self.loss(f)[1]) + np.abs(self.loss(true_f)[1])
            matters = ((f != true_f) & ~(slopes < _SETTLED * weights)) | bool(found.separating)
            if not (matters := matters & is_moved.any(axis=1)).any():
                return found
        return self._solve(generator, *settings)

    def _solve(
        self,
        generator: Generator,
        rng: np.random.RandomState,
        n_init: int,
        max_iter: int,
        tol: float,
    ) -> Solution:
        design, loss, penalty = self.design, self.loss, self.penalty
        blocks, count = self.blocks, len(self.blocks)
        is_linear = count == 1 or (generator.family == "exponential" and not generator.order)
        is_convex = is_linear and not penalty.product
        if learns_blocks := bool(penalty.product) and self.are_found:
            problem = Problem(design, [list(range(len(design.Z)))] * count, loss, penalty)
        elif is_convex and are_disjoint(blocks):  # the mean of the scores is then one score
            merged = sorted(set().union(*blocks))
            problem = Problem(design, [merged], loss, replace(penalty, l2=count * penalty.l2))
        else:
            problem = Problem(design, blocks, loss, penalty)
        starts = [problem.convex_start(generator)] if is_convex else problem.starts(n_init, rng)
        if learns_blocks:  # the clustering of the columns is then only a first guess
            guess = Problem(design, blocks, loss, replace(penalty, product=0.0))
            first = guess.solve(generator, guess.starts(1, rng), max_iter, tol)
            starts.append(problem.pack(guess.unpack(first.x)[1]))
        result = problem.solve(generator, starts, max_iter, tol)
        intercepts, coef, _ = problem.unpack(result.x)
        separating = []
        if not penalty.level:
            separating = _separating(self.X, problem, generator, coef, intercepts)
        if not separating:
            check_converged(result, "alpha, since without a penalty there may be no maximum")
        return Solution(
            generator,
            problem,
            [np.flatnonzero(row).tolist() for row in coef] if learns_blocks else blocks,
            coef,
            intercepts,
            cost=result.fun * design.total + (1 if is_linear else count),
            steps=max(1, result.nit),
            separating=separating,
        )


def _separating(
    X: Array, problem: Problem, generator: Generator, coef: Array, intercepts: Array
) -> list[int]:
    """Return the columns whose coefficients have no finite estimate, in a fit with alpha=0."""
    design, loss = problem.design, problem.loss
    # The product penalty keeps a coefficient finite if another block uses its column.
    is_held = ((coef != 0).sum(axis=0) > (coef != 0)) & bool(problem.penalty.product)
    free = [
        [j for j in block if design.varies[j] and not held[j]]
        for block, held in zip(problem.blocks, is_held, strict=True)
    ]
    scores = coef @ design.Z + intercepts[:, None]
    is_tall = len(free) == 1 and len(free[0]) < len(X)
    if is_tall and is_near_maximum(loss, scores[0], design.with_ones(free[0])):
        return []
    slopes = np.nan_to_num(mean_gradient(scores.T, generator), posinf=0)
    return separating_columns(X, free, slopes, loss.contrasts)
