"""Weighted columns of values, reduced in tiles that stay in the cache."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symgeom.means.curves import layout
from symgeom.numeric.blocks import Array, Mask

_TILE = 2**15  # values
_SHORTEST_RUN = 256  # of the values that a tile reads side by side


class Columns:
    """Values of shape (K, n), with weights that add up to 1 in each column; by default equal.

    Weights have shape (K, n) or (K, 1).

    Attributes
    ----------
    low, high : ndarray of shape (n,)
        The least and the largest value of each column, or NaN if it holds one.
    """

    def __init__(self, x: Array, w: Array | None = None) -> None:
        if w is not None and not w.min(initial=1):
            # A value with no weight must not set the scale, or overflow.
            x = np.where(w > 0, x, np.take_along_axis(x, w.argmax(axis=0)[None], axis=0))
        self.x, self.w = x, np.array([[1 / len(x)]]) if w is None else w
        self.low, self.high = x[0].copy(), x[0].copy()
        for _, columns, tile in self._tiles():
            np.minimum(low := self.low[columns], tile.min(axis=0), out=low)
            np.maximum(high := self.high[columns], tile.max(axis=0), out=high)

    def __getitem__(self, chosen: Mask) -> "Columns":
        if chosen.all():
            return self
        return Columns(self.x[:, chosen], self.w[:, chosen] if self.w.shape[1] > 1 else self.w)

    def average(self, f: Callable[..., Array], *by_column: Array) -> Array:
        """Return Σ wₖ f(xₖ, *by_column) for an elementwise f, with shape (n,)."""
        return self.averages(lambda *args: [f(*args)], 1, *by_column)[0]

    def averages(self, f: Callable[..., Sequence[Array]], count: int, *by_column: Array) -> Array:
        """Return the `average` of each of the results of f, with shape (count, n)."""
        sums = np.zeros((count, self.x.shape[1]))
        for rows, columns, x in self._tiles():
            w = self.w[rows] if len(self.w) > 1 else self.w
            w = np.asarray(w[:, columns], order=layout(x)) if w.shape[1] > 1 else w
            for k, terms in enumerate(f(x, *(values[columns] for values in by_column))):
                sums[k, columns] += (terms * w).sum(axis=0)
        return sums

    def _tiles(self) -> Iterator[tuple[slice, slice, Array]]:
        """Yield tiles that are contiguous along their longer side, as NumPy's loops need."""
        count, n = self.x.shape
        run = 1 if self.x.flags.f_contiguous else _SHORTEST_RUN
        width = max(1, min(n, max(_TILE // count, run)))
        height = min(count, _TILE // width)
        for j in range(0, n, width):
            for i in range(0, count, height):
                tile = slice(i, i + height), slice(j, j + width)
                yield *tile, np.asarray(self.x[tile], order="F" if height > width else "C")
