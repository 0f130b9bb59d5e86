"""Fit a mixture of Student laws to whitened rows, by EM with shrunken scatter matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.vq import vq
from scipy.sparse import csr_array

from symgeom.numeric.blocks import Array

_LEAST_DOF = 6
_PRIOR_ROWS = 1.0  # for each of m + 2: the weight of the pooled scatter in a component's
_TRUSTED_ROWS = 0.7  # for each of m + 2: with more, a component's own shape begins to count
_THINNEST = 1e-10  # variance, against the pooled one
_GAIN = 2e-3  # nats a row; a step that gains less is the last
_SEEDING_STEPS = 3
_CELLS = 2**15


@dataclass(frozen=True)
class Components:
    """Weights, centres, and `factors` B with log-determinants, where BᵀB inverts the scatter."""

    weights: Array
    centres: Array
    factors: Array
    log_determinants: Array


class Moments:
    """The products of (1, y) with itself for each row, on which both steps of EM are linear.

    The degrees of freedom make (dof + m)/2 a power of 2, so that the densities need only squarings.
    """

    def __init__(self, Y: Array) -> None:
        self.Y, self.m = Y, Y.shape[1]
        self._squarings = int(np.ceil(np.log2((self.m + _LEAST_DOF) / 2)))
        self.dof = 2 * 2**self._squarings - self.m
        self._pairs = np.triu_indices(self.m + 1)
        extended = np.column_stack([np.ones(len(Y)), Y])
        self._products = extended[:, self._pairs[0]] * extended[:, self._pairs[1]]

    def seeded(self, guide: Array, count: int, rng: np.random.Generator) -> Components:
        """Return components around the cells of a few steps of k-means on the `guide` rows."""
        n, centres = len(guide), guide[rng.choice(len(guide), count, replace=False)]
        for _ in range(_SEEDING_STEPS):
            nearest = vq(guide, centres, check_finite=False)[0]
            members: Any = csr_array((np.ones(n), (nearest, np.arange(n))), (count, n))
            sizes = members.sum(axis=1)
            centres = members @ guide / np.maximum(sizes, 1)[:, np.newaxis]
        pull = (self.dof + self.m) / (self.dof + np.square(self.Y).sum(axis=1))
        return self._maximised(sizes, members * pull @ self._products)

    def improved(self, found: Components, steps: int) -> Components:
        """Take at most so many steps of EM."""
        before = -np.inf
        for _ in range(steps):
            value, sizes, sums = self._expected(found)
            found = self._maximised(sizes, sums)
            if abs(value - before) < _GAIN:
                break
            before = value
        return found

    def _expected(self, found: Components) -> tuple[float, Array, Array]:
        """Return the mean log-likelihood but for a constant, and each component's rows and sums."""
        count, power = len(found.weights), 2**self._squarings
        shifts = np.einsum("kij,kj->ki", found.factors, found.centres)
        extended = np.concatenate([-shifts[..., np.newaxis], found.factors], axis=2)
        forms = (extended.transpose(0, 2, 1) @ extended)[:, *self._pairs]
        forms *= np.where(np.equal(*self._pairs), 1, 2)
        forms[:, 0] += self.dof
        # With these factors in the forms, weight times density is the form to the power −`power`.
        scales = np.exp(-(np.log(found.weights) + found.log_determinants) / power)[:, np.newaxis]
        forms *= scales
        value, sizes, sums = 0.0, np.zeros(count), np.zeros(forms.shape)
        size = max(_CELLS // count, 256)
        for start in range(0, len(self.Y), size):
            products = self._products[start : start + size]
            near = forms @ products.T
            np.reciprocal(np.maximum(near, self.dof * scales, out=near), out=near)
            top = near.max(axis=0)
            shares = np.maximum(near * (1 / top), 1e-6)  # or the squares turn subnormal, and slow
            for _ in range(self._squarings):
                shares *= shares
            total = shares.sum(axis=0)
            value += (power * np.log(top) + np.log(total)).sum()
            sizes += shares @ (1 / total)
            shares *= near
            sums += shares @ (products / total[:, np.newaxis])
        return value / len(self.Y), sizes, sums * scales * (self.dof + self.m)

    def _maximised(self, sizes: Array, sums: Array) -> Components:
        """Return the components with more than one row, each shrunk towards the pooled scatter.

        The shrinkage of a large component is on a log scale, so that it can be far thinner than
        the others, as where rows lie on a sheet.
        """
        sizes, sums, m = sizes[sizes > 1], sums[sizes > 1], self.m
        moments = np.empty((len(sizes), m + 1, m + 1))
        moments[:, *self._pairs] = moments[:, *self._pairs[::-1]] = sums
        centres = moments[:, 0, 1:] / moments[:, 0, :1]
        scatters = moments[:, 1:, 1:] - moments[:, 1:, :1] * centres[:, np.newaxis]
        spreads, axes = np.linalg.eigh(scatters.sum(axis=0) / (sizes.sum() - len(sizes)))
        spreads = np.maximum(spreads, _THINNEST * max(spreads[-1], _THINNEST))
        white = axes / np.sqrt(spreads)
        own, turns = np.linalg.eigh(white.T @ scatters @ white)
        rows, prior = sizes[:, np.newaxis], _PRIOR_ROWS * (m + 2)
        own, trust = np.maximum(own / rows, _THINNEST), (1 - _TRUSTED_ROWS * (m + 2) / rows).clip(0)
        own = (rows * own + prior * own**trust) / (rows + prior - 1)
        factors = (white @ turns / np.sqrt(own)[:, np.newaxis]).transpose(0, 2, 1)
        log_determinants = -(np.log(own).sum(axis=1) + np.log(spreads).sum()) / 2
        return Components(sizes / sizes.sum(), centres, factors, log_determinants)
