"""The map between a density on an interval and the standard normal, accurate in both tails.

The interval is cut into panels on which Gauss–Legendre integration is exact to rounding. Masses are
held as logarithms and summed from the nearer end, so that no tail probability is a difference.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array, Indices, Mask, for_blocks
from symgeom.numeric.roots import monotone_root

LogPdf = Callable[[Array], Array]
Rule = tuple[Array, Array]
"""Nodes, as fractions of a panel measured back from its upper end, and their weights."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_PLAIN: Rule = (1 + _NODES) / 2, _WEIGHTS / 2
_HALVES = 2.0 ** -np.arange(1, 56)
_GRADED: Rule = np.outer(_HALVES, 1 + _PLAIN[0]).ravel(), np.outer(_HALVES, _PLAIN[1]).ravel()
"""For a far tail, where the density may fall by any factor within a panel."""

_FAR = -800.0  # a log probability below every double; panels beyond it are not refined
_NEGLIGIBLE = -70.0  # a log probability that no draw reaches
_WIDEST = 1e-3  # the most probability in one panel, which makes interpolation a good first guess
_MOST_PANELS, _BLOCK, _FEW = 200_000, 4096, 16
_DEGREE, _PIECES_PER_UNIT, _PIECES = 8, 24, 336  # on each side, as far as a mean first reaches


class Quantiles:
    """The distribution of a density on (low, high), which need not have mass 1.

    Parameters
    ----------
    logpdf : callable
        Of a flat array. It may give −∞, but not NaN.
    low, high : float
    anchors : sequence of float
        The points at which the density may have a kink, a pole or a narrow peak.
    """

    def __init__(self, logpdf: LogPdf, low: float, high: float, anchors: Sequence[float]) -> None:
        steps = 4.0 ** np.arange(-510, 512)
        centres = [c for c in (0.0, low, high, *anchors) if np.isfinite(c)]
        edges = np.add.outer(centres, np.r_[0, steps, -steps])
        with np.errstate(all="ignore"):
            self.edges = _refined(logpdf, np.unique(edges[(low <= edges) & (edges <= high)]))
            self._lower = _LowerTail(logpdf, self.edges)
            self._upper = _LowerTail(lambda y: logpdf(-y), -self.edges[::-1])
            self.mass = float(np.exp(self._lower.log_mass))

    def to_normal(self, y: Array) -> Array:
        """Return Φ⁻¹(F(y)) for a flat array."""
        median = self._lower.median

        def score(tail: _LowerTail, t: Array) -> Array:
            return special.ndtri_exp(tail.log_probability(t))

        return self._by_side(score, y, y <= median, y > median)

    def from_normal(self, z: Array) -> Array:
        """Return F⁻¹(Φ(z)) for a flat array."""
        if len(z) <= _FEW and not math.isnan(sum(found := list(map(self._at_one, z.tolist())))):
            return np.array(found)
        out = np.empty(len(z))

        def work(block: slice) -> None:
            t = z[block] * _PIECES_PER_UNIT
            piece = np.floor(np.fmin(np.fmax(t, -_PIECES - 1), _PIECES))
            coefficients = self._polynomials.take(piece.astype(np.intp) + _PIECES + 1, axis=1)
            out[block] = polynomial.polyval(t - piece, coefficients, tensor=False)

        for_blocks(work, len(z), _BLOCK)
        if (is_left := np.isnan(out)).any():
            out[is_left] = self._inverted(z[is_left])
        return out

    def _at_one(self, z: float) -> float:
        """Return the polynomial's value, on floats, as NumPy's calls would take far longer."""
        if not abs(t := z * _PIECES_PER_UNIT) < _PIECES:
            return math.nan
        piece, y = math.floor(t), 0.0
        for coefficient in self._polynomials[::-1, piece + _PIECES + 1].tolist():
            y = coefficient + y * (t - piece)
        return y

    @cached_property
    def _polynomials(self) -> Array:
        """The coefficients that interpolate `_inverted` on each short piece of z.

        They are NaN where that misses a value between the nodes, and beyond the last pieces.
        """
        t = np.sin(np.linspace(0, np.pi / 2, 2 * _DEGREE + 1)) ** 2
        z = np.add.outer(t, np.arange(-_PIECES, _PIECES)) / _PIECES_PER_UNIT
        y = self._inverted(z.ravel()).reshape(z.shape)
        with np.errstate(all="ignore"):
            powers = polynomial.polyvander(t[2::2], _DEGREE)[:, 1:]
            found = np.vstack([y[0], np.linalg.solve(powers, y[2::2] - y[0])])
            allowed = 1e-12 * (y[-1] - y[0]) + 2 * np.abs(np.spacing(y))
            is_right = (np.abs(polynomial.polyval(t, found).T - y) <= allowed).all(axis=0)
        return np.pad(np.where(is_right, found, np.nan), [(0, 0), (1, 1)], constant_values=np.nan)

    def _inverted(self, z: Array) -> Array:
        return self._by_side(lambda tail, t: tail.quantile(special.log_ndtr(t)), z, z <= 0, z > 0)

    def _by_side(
        self, f: Callable[["_LowerTail", Array], Array], t: Array, below: Mask, above: Mask
    ) -> Array:
        out = np.full(len(t), np.nan)

        def work(block: slice) -> None:
            for tail, sign, side in (self._lower, 1, below[block]), (self._upper, -1, above[block]):
                out[block][side] = sign * f(tail, sign * t[block][side])

        for_blocks(work, len(t), _BLOCK)
        return out


class _LowerTail:
    """The log probability below a point, and its inverse."""

    def __init__(self, logpdf: LogPdf, edges: Array) -> None:
        self.logpdf, self.edges = logpdf, edges
        masses = _log_masses(logpdf, edges[:-1], edges[1:], _PLAIN)
        self._is_far = np.logaddexp.accumulate(masses) < _FAR
        masses = self._within(np.arange(len(masses)), edges[1:])
        self._below = np.r_[-np.inf, np.logaddexp.accumulate(masses)]
        self.log_mass = self._below[-1]
        self.median = edges[np.searchsorted(self._below[:-1], self.log_mass - np.log(2))]

    def _within(self, panel: Indices, y: Array) -> Array:
        """Return the log mass from the start of each panel to y."""
        start, far = self.edges[panel], self._is_far[panel]
        masses = _log_masses(self.logpdf, start, y, _PLAIN)
        if far.any():
            masses[far] = _log_masses(self.logpdf, start[far], y[far], _GRADED)
        return masses

    def _panel(self, ends: Array, values: Array) -> Indices:
        return np.clip(np.searchsorted(ends, values) - 1, 0, len(ends) - 2)

    def log_probability(self, y: Array) -> Array:
        y = np.maximum(y, self.edges[0])
        panel = self._panel(self.edges, y)
        return np.logaddexp(self._below[panel], self._within(panel, y)) - self.log_mass

    def quantile(self, log_probability: Array) -> Array:
        """Take two Newton steps from an interpolated guess, and search where they fall short."""
        target = log_probability + self.log_mass
        panel = self._panel(self._below, target)
        low, high, below = self.edges[panel], self.edges[panel + 1], self._below[panel]
        y = low + (high - low) * ((target - below) / (self._below[panel + 1] - below))
        for _ in range(2):
            reached = np.logaddexp(below, self._within(panel, y))
            y = np.clip(y - (reached - target) * np.exp(reached - self.logpdf(y)), low, high)
        left = ~(np.abs(reached - target) < 1e-8) | ~((low < y) & (y < high))
        if left.any():
            y[left] = monotone_root(
                self.log_probability, log_probability[left], low[left], high[left]
            )
        return np.where(target > -np.inf, y, -np.inf)


def _log_masses(logpdf: LogPdf, start: Array, stop: Array, rule: Rule) -> Array:
    width = stop - start
    nodes = stop - np.outer(rule[0], width)
    values = logpdf(nodes.ravel()).reshape(nodes.shape)
    values[values == np.inf] = -np.inf  # a node that has rounded on to a pole
    top = np.maximum(values.max(axis=0), -1e308)
    return top + np.log(rule[1] @ np.exp(values - top)) + np.log(width)


def _refined(logpdf: LogPdf, edges: Array) -> Array:
    """Halve each panel whose error shows in the probability of its tail."""
    while len(edges) < _MOST_PANELS:
        start, stop = edges[:-1], edges[1:]
        middle = start / 2 + stop / 2
        whole, *halves = (
            _log_masses(logpdf, a, b, _PLAIN)
            for a, b in ((start, stop), (start, middle), (middle, stop))
        )
        mass = np.logaddexp(*halves)
        below, above = (np.logaddexp.accumulate(mass[::k])[::k] for k in (1, -1))
        tail = np.minimum(below, above)
        error = np.abs(np.exp(whole - tail) - np.exp(mass - tail))
        # Rounding a node, or the logarithm there, sets a level that halving cannot lower.
        rounding = np.abs(middle) / (stop - start) * np.exp(mass - tail)
        noise = 1e-14 * (1 + np.abs(tail)) + 1e-15 * rounding
        # A formula that has lost its digits far out would take all the panels.
        depth = _FAR - 100 if len(edges) < _MOST_PANELS / 8 else _NEGLIGIBLE
        is_rough = (error > noise) & (tail > depth)
        is_coarse = is_rough | (mass - below[-1] > np.log(_WIDEST))
        is_coarse &= (start < middle) & (middle < stop)
        if not is_coarse.any() or below[-1] > -_FAR:
            return edges
        edges = np.sort(np.r_[edges, middle[is_coarse]])
    raise ConvergenceError(
        f"the density could not be integrated on {_MOST_PANELS:,} panels. It may oscillate without "
        "end, or lose its digits to cancellation. Write it in another form."
    )
