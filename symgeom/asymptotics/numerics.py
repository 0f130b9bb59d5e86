"""g, the score and the metrics of a location model, in double precision and far into the tails.

The line is cut at the kinks, peaks and troughs of f, so that f is monotone on each piece. Every
integral runs along rays from those points, and holds f only as a ratio or a logarithm.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.special import erfcx, logsumexp, ndtri_exp

from symgeom.algebra.breakpoints import named_points
from symgeom.asymptotics.density import POSITIVE, Density, slope_of
from symgeom.asymptotics.tails import in_doubles, with_sound_tails
from symgeom.codegen import stabilize
from symgeom.errors import ConvergenceError, InputError
from symgeom.numeric.blocks import Array, Indices
from symgeom.numeric.ray_integrals import EDGES, along_rays, distance
from symgeom.numeric.roots import monotone_root
from symgeom.series.decimals import as_floats_again

_MEAN_TOLERANCE, _TAIL_TOLERANCE = 1e-11, 1e-12
_LADDER = np.geomspace(1e-30, 1e30, 1500)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_REACH = distance(np.arange(EDGES[1], EDGES[-1], 0.25))
_BLOCK = 1000

#: Above this |log f|, a difference of two logarithms has lost too many digits.
_LARGE_LOG = 200.0

#: Above this |g|, (log g′)′² is under 1e-12 of g′², and smaller than its own rounding error.
_LARGE_G = 1e6


class LocationNumerics:
    """The numeric side of a density that has no symbolic constants."""

    def __init__(self, density: Density) -> None:
        # Only g depends on where f is centred, and a cusp or a narrow peak is resolved best at 0.
        x, marks = density.x, named_points(density.f, density.x)
        centre = min(density.breaks or [m for m in marks if m.is_real] or [sp.S.Zero], key=abs)
        self._centre = float(centre)
        breaks, named = (_floats([p - centre for p in ps]) for ps in (density.breaks, marks))
        reach = np.abs([0, *breaks, *named]).max()
        log = density.real_log.xreplace({x: x + centre})
        stable = stabilize(as_floats_again(log))
        self.log = with_sound_tails(in_doubles(stable, x), log, x, reach)
        """log f, at a distance from the centre."""
        self.slope = with_sound_tails(
            in_doubles(slope_of(stable, x), x), slope_of(log, x), x, reach
        )
        """f′/f, at a distance from the centre."""
        self.points = np.union1d(breaks, self._turns(named, breaks))
        if not len(self.points):
            raise InputError("the density has no peak, so its mass is infinite. Check the formula.")
        for point in self.points[~np.isfinite(self.log(self.points))]:
            raise self._not_positive(point)
        self.widths = self._widths(self.points)
        gap = 4 * np.spacing(np.abs(breaks[breaks != 0]))
        beside = breaks[breaks != 0] + np.outer([-1, 1], gap)
        if (self.slope(beside) ** 2 * gap * self.widths.min() > _MEAN_TOLERANCE).any():
            raise ConvergenceError("double precision cannot resolve more than one cusp")
        ends = np.concatenate([[-np.inf], self.points, [np.inf]])
        pieces = np.add(*self._log_mass(ends[:-1], ends[1:]))
        self.log_total = float(logsumexp(pieces))
        self._below = np.logaddexp.accumulate(np.append(-np.inf, pieces))
        self._above = np.logaddexp.accumulate(np.append(-np.inf, pieces[::-1]))[::-1]

    def to_normal(self, x: Array) -> tuple[Array, Array]:
        """Return g and g′ at a flat vector of finite points."""
        return self._in_blocks(x - self._centre)

    def _in_blocks(self, x: Array) -> tuple[Array, Array]:
        blocks = [self._to_normal(block) for block in np.array_split(x, len(x) // _BLOCK + 1)]
        g, slope = map(np.concatenate, zip(*blocks, strict=True))
        return g, slope

    def g_integrand(self, t: Array) -> Array:
        """Return g′² + (log g′)′², in which (log g′)′ = f′/f + g g′."""
        g, slope = self._in_blocks(t)
        bend = np.where(np.abs(g) < _LARGE_G, self.slope(t) + g * slope, 0.0)
        return slope**2 + bend**2

    def mean(self, h: Callable[[Array], Array], u: float) -> float:
        """Return the mean of h(x − u)."""

        def weight(x: Array) -> Array:
            return np.exp(self.log(x) - self.log_total)

        if not abs((mass := self._integral(np.ones_like, u, weight)) - 1) < 10 * _MEAN_TOLERANCE:
            raise ConvergenceError(f"the quadrature finds a mass of {mass:.12g}, not 1")
        return self._integral(h, u, weight)

    @cached_property
    def g_area(self) -> float:
        """The integral of `g_integrand` over the line."""
        # Past 1e15 widths, an integrand of order 1/t² adds nothing.
        limit = 1e15 * (self.widths.max() + np.abs(self.points).max())
        return self._integral(self.g_integrand, 0.0, lambda x: 1.0 * (np.abs(x) < limit))

    def _integral(
        self, h: Callable[[Array], Array], u: float, weight: Callable[[Array], Array]
    ) -> float:
        # Each cut keeps both x and t = x − u, so that neither loses digits beside its own kinks.
        x, t = np.append(self.points, self.points + u), np.append(self.points - u, self.points)
        order = np.lexsort((t, x))
        x, t, widths = (np.repeat(a[order], 2) for a in (x, t, np.tile(self.widths, 2)))
        gaps = np.concatenate([[np.inf], np.repeat(np.diff(x[::2]) / 2, 2), [np.inf]])
        direction = np.tile([-1.0, 1.0], len(order))

        def integrand(ray: Indices, s: Array) -> Array:
            values = weight(x[ray] + direction[ray] * s)
            shifted = t[ray] + direction[ray] * s
            counts = (values > 0) & ~np.isin(shifted, self.points)  # h may be infinite on a cusp
            values[counts] *= h(shifted[counts])
            return np.where(counts | np.isnan(values), values, 0.0)

        for ray in (0, -1):  # the outer rays end where their mass has fallen by e⁻¹⁰⁰
            s = widths[ray] * _REACH
            mass = weight(x[ray] + direction[ray] * s) * s
            matters = np.isfinite(mass) & (mass > np.exp(-100) * np.fmax.accumulate(mass))
            gaps[ray] = np.inf if matters.all() else s[matters.argmin()]
        live = np.repeat(gaps[:, None] > 0, len(EDGES) - 1, axis=1)
        return float(along_rays(integrand, widths, gaps, live, _MEAN_TOLERANCE, True).sum())

    def _to_normal(self, x: Array) -> tuple[Array, Array]:
        """Work from the smaller tail: g′ is the ratio of the Mills ratios of Φ and of F."""
        piece = np.searchsorted(self.points, x)
        ends = np.concatenate([[-np.inf], self.points, [np.inf]])
        height, ratios = self.log(x), np.full((2, len(x)), np.inf)
        half = self.log_total - np.log(2)
        for row, known in enumerate((self._below[piece], self._above[piece + 1])):
            pick = known <= half + 1e-9
            low, high = (x[pick], ends[piece[pick] + 1]) if row else (ends[piece[pick]], x[pick])
            top, rest = self._log_mass(low, high)
            ratios[row, pick] = np.logaddexp(top - height[pick] + rest, known[pick] - height[pick])
        ratio, side = ratios.min(axis=0), 2 * ratios.argmin(axis=0) - 1
        log_tail = height + ratio - self.log_total
        size = -ndtri_exp(log_tail)
        mills = np.sqrt(np.pi / 2) * erfcx(size / np.sqrt(2))
        size += mills * (np.log(mills / np.sqrt(2 * np.pi)) - size**2 / 2 - log_tail)  # Newton
        return side * size, np.sqrt(np.pi / 2) * erfcx(size / np.sqrt(2)) * np.exp(-ratio)

    def _log_mass(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return log f at the higher end of monotone pieces, and the log mass relative to that."""
        finite = np.isfinite(low) & np.isfinite(high)
        falls = np.isfinite(low)
        falls[finite] = self.log(low[finite]) >= self.log(high[finite])
        start, direction = np.where(falls, low, high), np.where(falls, 1.0, -1.0)
        height = self.log(start)
        nearest = np.abs(start[:, None] - self.points).argmin(axis=1)
        scale = self.widths[nearest] + np.abs(start - self.points[nearest])
        away = np.abs(start - self.points[nearest]) > self.widths[nearest]
        scale = np.where(away, np.fmin(scale, 1 / np.abs(self.slope(start))), scale)

        def drop(ray: Indices, s: Array) -> Array:
            return self._drop(start[ray], height[ray], direction[ray] * s)

        at_edges = drop(np.arange(len(start))[:, None], scale[:, None] * distance(EDGES[:-1]))
        live = np.logical_and.accumulate(at_edges + EDGES[1:] > -45, axis=1) & (EDGES[1:] > -3)
        mass = along_rays(
            lambda ray, s: np.exp(drop(ray, s)), scale, high - low, live, _TAIL_TOLERANCE
        )
        return height, np.log(mass)

    def _drop(self, x: Array, height: Array, s: Array) -> Array:
        """Return log f(x + s) − log f(x); where log f is large, as the integral of f′/f."""
        # `_turns` has checked that f is negligible wherever log f is not finite.
        drop = np.nan_to_num(self.log(x + s), nan=-np.inf, posinf=-np.inf, neginf=-np.inf) - height
        rows = np.abs(height[:, 0]) > _LARGE_LOG
        if rows.any():
            x, s = x[rows], s[rows]
            integral = (
                s / 2 * (self.slope(x[..., None] + s[..., None] * (1 + _NODES) / 2) @ _WEIGHTS)
            )
            rounding = 4e-15 * (np.abs(height[rows]) + np.abs(x * self.slope(x)))
            drop[rows] = np.where(np.abs(integral - drop[rows]) <= rounding, integral, drop[rows])
        return drop

    def _turns(self, centres: Array, breaks: Array) -> Array:
        """Return the points at which f′ changes sign, from a scan around each centre."""
        ladder = np.concatenate([-_LADDER, _LADDER])
        grid = np.unique(np.append(centres, 0.0)[:, None] + ladder)
        heights, signs = self.log(grid), np.sign(self.slope(grid))
        finite = np.flatnonzero(np.isfinite(heights))
        if not len(finite):
            raise self._not_positive(0.0)
        # Where log f stops being finite, f must be negligible from there outwards.
        stops = np.setdiff1d(np.append(finite - 1, finite + 1), [-1, *finite, len(grid)])
        for stop in stops:
            nearest = finite[np.abs(finite - stop).argmin()]
            if finite[0] < stop < finite[-1] or heights[nearest] > heights[finite].max() - 30:
                raise self._not_positive(grid[stop])
        usable = np.isfinite(heights) & (np.abs(signs) == 1)
        grid, signs = grid[usable], signs[usable]
        change = np.flatnonzero(np.diff(signs))
        turns = monotone_root(self.slope, 0, grid[change], grid[change + 1], signs[change + 1])
        turns[np.abs(turns) <= _LADDER[0]] = 0
        apart = np.abs(turns[:, None] - breaks) > 1e-9 * self._widths(turns)[:, None]
        return turns[apart.all(axis=1)]

    def _not_positive(self, point: float) -> InputError:
        return InputError(
            f"the density is not positive and finite near {point + self._centre:.3g}. {POSITIVE}"
        )

    def _widths(self, points: Array) -> Array:
        """Return the distance from each point at which log f has changed by 1."""
        height = self.log(points)[:, None]
        changes = [np.abs(self.log(points[:, None] + s * _LADDER) - height) for s in (-1, 1)]
        return _LADDER[(~(np.maximum(*changes) < 1)).argmax(axis=1)]


def _floats(values: list[sp.Expr]) -> Array:
    return np.array([float(value) for value in values if value.is_real], dtype=float)
