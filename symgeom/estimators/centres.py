"""The search for the centres that minimise a generalized mean of squared distances."""

import numpy as np
from scipy.optimize import OptimizeResult
from scipy.spatial.distance import cdist

from symgeom.errors import InputError
from symgeom.estimators.fitting import descend
from symgeom.means import Generator
from symgeom.means.arrays import column_gradients, column_means
from symgeom.means.columns import Columns
from symgeom.numeric.blocks import Array, Indices, for_blocks

_NEAREST = 1e-200  # a centre on a row must stay inside the domain of a power mean
_BLOCK = 2**16  # distances that stay in the cache
_FEW_TERMS = 2**14  # up to which a sum of squared differences is quicker than a matrix product


def squares(centres: Array, X: Array, norms: Array | None = None) -> Array:
    """Return the squared distances to about 1e-12, shape (K, n). `norms` are those from 0."""
    if centres.size * len(X) < _FEW_TERMS:
        return np.maximum(cdist(centres, X, "sqeuclidean"), _NEAREST)
    with np.errstate(all="ignore"):
        norms = np.einsum("ij,ij->i", X, X) if norms is None else norms
        found = -2 * centres @ X.T
        found += norms
        found += np.square(centres).sum(axis=1, keepdims=True)
    if len(cancelled := np.flatnonzero(~(found.min(axis=0) > 1e-4 * norms + _NEAREST))):
        found[:, cancelled] = np.maximum(cdist(centres, X[cancelled], "sqeuclidean"), _NEAREST)
    return found


class Energy:
    """The energy per unit of weight, as a function of centres that are measured from `origin`.

    `pins` has the cluster of each labelled row, and −1 for the others.
    """

    def __init__(
        self, X: Array, weights: Array, pins: Indices, count: int, generator: Generator
    ) -> None:
        self.origin = np.median(X[:: 1 + len(X) // 1000], axis=0)
        self.X, self.weights = X - self.origin, weights / weights.sum()
        self.norms = np.einsum("ij,ij->i", self.X, self.X)
        if not self.norms.max() < 1e300:
            raise InputError("X has rows so far apart that their squares overflow. Rescale it.")
        if self.X.any() and self.norms.max() < 1e20 * _NEAREST:
            raise InputError("X has rows so close that their squares are lost. Rescale it.")
        self.pins, self.count, self.generator = pins, count, generator
        self._clusters, self._size = np.arange(count)[:, None], max(256, _BLOCK // count)

    def start(self, rng: np.random.RandomState) -> Array:
        """Return the means of the labelled rows, completed by greedy k-means++."""
        X, w, labelled = self.X, self.weights, np.unique(self.pins[self.pins >= 0])

        def drawn(chances: Array, size: int) -> Array:
            ends = np.cumsum(chances)
            return X.take(ends.searchsorted(ends[-1] * rng.random_sample(size)), 0, mode="clip")

        centres = {k: np.average(X, axis=0, weights=w * (self.pins == k)) for k in labelled}
        centres = centres or {0: drawn(w, 1)[0]}
        nearest = squares(np.array(list(centres.values())), X, self.norms).min(axis=0)
        for k in sorted(set(range(self.count)) - set(centres)):
            candidates = drawn(w * nearest, 2 + int(np.log(self.count)))
            trials = squares(candidates, X, self.norms)
            best = (np.minimum(nearest, trials, out=trials) @ w).argmin()
            centres[k], nearest = candidates[best], trials[best]
        return np.array([centres[k] for k in range(self.count)])

    def descend(self, start: Array, max_iter: int, tol: float) -> OptimizeResult:
        """Return the optimizer's result, with the `centres` and their `energy`."""
        if self.generator.float_order == -np.inf:
            return self._lloyd(start, max_iter, tol)
        # The unit is the spread within the clusters, which may be tiny beside that between them.
        unit = np.sqrt(self(start)[0])

        def objective(step: Array) -> tuple[float, Array]:
            value, slopes = self(start + unit * step.reshape(start.shape))
            return value / unit**2, slopes.ravel() / unit

        result = descend(objective, np.zeros(start.size), max_iter, tol)
        result.centres = start + unit * result.x.reshape(start.shape)
        result.energy = result.fun * unit**2
        return result

    def __call__(self, centres: Array) -> tuple[float, Array]:
        energies, slopes = [], np.zeros_like(centres)

        def add(rows: slice) -> None:
            X, w, pins, shares = self.X[rows], self.weights[rows], self.pins[rows], None
            if pins.max() >= 0:  # a pinned row gives all its weight to one centre
                shares = np.where(pins < 0, 1 / self.count, self._clusters == pins)
            columns = Columns(squares(centres, X, self.norms[rows]), shares)
            means = column_means(columns, self.generator, refine=False)
            pull = w * column_gradients(columns, self.generator, means)
            energies.append(w @ means)
            slopes[:] += 2 * (pull.sum(axis=1, keepdims=True) * centres - pull @ X)

        for_blocks(add, len(self.X), self._size)
        return float(np.sum(energies)), slopes

    def _lloyd(self, centres: Array, max_iter: int, tol: float) -> OptimizeResult:
        """Move each centre to the mean of its rows, until that gains a share `tol` of the energy.

        As in Hamerly's method, a row is looked at again only once the centres have moved by its
        `margin`: the distance to the second nearest, less that to the nearest.
        """
        labels, margin = np.full(len(self.X), -1), np.full(len(self.X), -np.inf)
        sums, mass = np.zeros_like(centres), np.zeros(self.count)
        lightest, first, steps, is_moving = self.weights.min() / 2, 0.0, 0, True
        while is_moving and steps < max_iter:
            stale = np.flatnonzero(margin < 0)
            for rows in (stale[i : i + self._size] for i in range(0, len(stale), self._size)):
                X, w, pins = self.X.take(rows, axis=0), self.weights[rows], self.pins[rows]
                found, old = squares(centres, X, self.norms[rows]), labels[rows]
                labels[rows] = new = np.where(pins < 0, found.argmin(axis=0), pins)
                own = found[at := (new, np.arange(len(rows)))]
                found[at] = np.inf
                margin[rows] = np.sqrt(found.min(axis=0)) - np.sqrt(own)
                first += 0 if steps else w @ own
                moved = np.flatnonzero(new != old) if steps else slice(None)
                change = w[moved] * (self._clusters == new[moved])
                change -= w[moved] * (self._clusters == old[moved]) if steps else 0
                sums, mass = sums + change @ X[moved], mass + change.sum(axis=1)
            means = np.divide(sums, mass[:, None], centres.copy(), where=mass[:, None] > lightest)
            shifts = np.sqrt(np.square(means - centres).sum(axis=1))
            margin -= (shifts + shifts.max())[labels]
            centres, steps, is_moving = means, steps + 1, mass @ shifts**2 > tol * first
        gaps = self.X - centres.take(labels, axis=0)
        energy = self.weights @ np.einsum("ij,ij->i", gaps, gaps)
        return OptimizeResult(
            centres=centres, energy=energy, fun=energy / first, nit=steps, status=int(is_moving)
        )
