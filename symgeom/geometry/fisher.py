"""The Fisher metric as numbers, at many parameter values at once."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import sympy as sp

from symgeom.algebra.breakpoints import named_points
from symgeom.algebra.support import Span
from symgeom.codegen.offsets import at_offsets
from symgeom.errors import ConvergenceError
from symgeom.geometry.density import Density, in_logs
from symgeom.geometry.kernels import compiled, evaluated, named_calls
from symgeom.integrals.partials import numeric_derivatives
from symgeom.numeric.blocks import Array
from symgeom.numeric.line_integrals import LEVELS, peak_cuts, rule, typical_width
from symgeom.numeric.roots import search_grid
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

_TOLERANCE = 1e-9
_SEARCH_LEVEL = 5
_MOST_NODES, _BLOCK = 2**20, 2**17


class ClosedMetric:
    """A metric in closed form. mpmath takes over where doubles overflow, and on request."""

    def __init__(self, metric: sp.Matrix, params: Sequence[sp.Symbol]) -> None:
        self._fast, self._params = compiled(metric, params), tuple(params)
        self._entries, self._names = named_calls(metric)

    def __call__(self, points: Array, precise: bool = False) -> Array:
        values = self._fast(points).reshape(*points.shape, -1)
        redo = precise | ~(
            np.isfinite(values).all(axis=(1, 2)) & (np.einsum("naa->na", values) > 0).all(axis=1)
        )
        for row in np.flatnonzero(redo):
            point = tuple(points[row].tolist())
            at = dict(zip(self._params, point, strict=True))
            at |= {s: evaluated(call, self._params, point, 40) for call, s in self._names.items()}
            with precision(140) as ctx:
                at = {symbol: ctx.convert(value) for symbol, value in at.items()}
                numbers = {entry: enclose(entry, at, ctx).mid for entry in set(self._entries)}
            values[row].flat = [float(numbers[entry]) for entry in self._entries]
        return values


class IntegralMetric:
    """The mean of the products of the scores, by a double-exponential rule on the support.

    The rule is refined until it gives mass 1 and agrees with the rule of half as many nodes. In one
    variable it is also cut at the peaks of the latest density that needed a fine rule.
    """

    def __init__(self, density: Density) -> None:
        params, variables = density.params, density.variables
        exponent, factor = in_logs(density.formula)
        terms, inputs = sp.Tuple(exponent, factor, *density.scores), list(params)
        pairs = [(sp.Dummy(real=True), sp.Dummy(real=True)) for _ in variables]
        for x, pair in zip(variables[::-1], pairs[::-1], strict=True):
            terms = at_offsets(numeric_derivatives(terms), x, *pair)
        exponent, factor, *scores = terms
        inputs += [symbol for pair in pairs for symbol in pair]
        self._terms = compiled([factor * sp.exp(exponent, evaluate=False), *scores], inputs)
        self._logs = cache(lambda: compiled([exponent + sp.log(factor)], inputs))
        self._cells = []
        for cell in density.cells:
            spans = []
            for level, span in enumerate(cell):
                known = (*params, *variables[:level])
                marks = [
                    m for m in named_points(density.formula, span.x) if m.free_symbols <= set(known)
                ]
                spans.append((span, compiled([span.lo, span.hi, *(marks or [sp.S.Zero])], known)))
            self._cells.append(spans)
        self._level, self._peaks = LEVELS[0], np.zeros(0)

    def __call__(self, points: Array, precise: bool = False) -> Array:
        values, left = np.empty((*points.shape, points.shape[1])), np.arange(len(points))
        rows, searched, width = 1, -1, len(self._cells[0])
        while len(left):
            (fine, rough), nodes = self._moments(points[left[:rows]])
            scale = np.sqrt(np.einsum("naa->na", fine))
            close = np.abs(fine - rough) <= 1e3 * _TOLERANCE * scale[:, :, None] * scale[:, None, :]
            good = close.all(axis=(1, 2)) & (np.abs(fine[:, 0, 0] - 1) <= _TOLERANCE)
            values[left[:rows][good]] = fine[good, 1:, 1:]
            left, rows = np.delete(left, np.flatnonzero(good)), max(1, _BLOCK // nodes)
            if good[0]:
                continue
            if width == 1 and self._level >= _SEARCH_LEVEL and searched != left[0]:
                self._peaks, searched = self._find_peaks(points[left[0]]), left[0]
                self._level = LEVELS[1]
            elif nodes * 2**width <= _MOST_NODES and self._level < LEVELS[-1]:
                self._level += 1
            else:
                self._level = LEVELS[0]
                raise ConvergenceError(
                    f"the integral for the Fisher metric at {points[left[0]].tolist()} missed its "
                    f"tolerance of {_TOLERANCE:g}. Check that the metric exists there."
                )
        return values

    def _find_peaks(self, params: Array) -> Array:
        def logs(x: Array) -> Array:
            inputs = np.stack(np.broadcast_arrays(*params, x, 0.0), axis=-1)
            return self._logs()(inputs)[..., 0]

        spans = [cuts(params) for ((span, cuts),) in self._cells if not span.discrete]
        grids = [search_grid(low, high, marks) for low, high, *marks in spans]
        return np.array([cut for grid in grids for cut in peak_cuts(logs, grid)])

    def _moments(self, params: Array) -> tuple[Array, int]:
        """Return the second moments of (1, scores) by the fine and coarse rules, and the size."""
        total, count, d = np.zeros(()), 0, params.shape[1]
        for spans in self._cells:
            points, weights = params[:, None, :], np.ones((2, len(params), 1))
            for span, cuts in spans:
                outer = np.dstack([points[..., :d], points[..., d::2] + points[..., d + 1 :: 2]])
                x, w = self._rule(span, cuts(outer))
                points = np.repeat(points, w.shape[-1], axis=1)
                points = np.concatenate([points, x.reshape(len(params), -1, 2)], axis=-1)
                weights = (weights[..., None] * w).reshape(2, len(params), -1)
            terms = self._terms(points)
            # Far in a tail the formula may be 0/0. The check of the mass shows if that mattered.
            terms = np.where(
                (np.isfinite(terms).all(axis=-1) & (terms[..., 0] > 0))[..., None], terms, 0
            )
            roots = terms * np.sqrt(terms[..., :1])
            roots[..., 0] = np.sqrt(terms[..., 0])
            with np.errstate(all="ignore"):
                total = total + (roots * weights[..., None]).swapaxes(-1, -2) @ roots
            count += points.shape[1]
        return total, count

    def _rule(self, span: Span, cuts: Array) -> tuple[Array, Array]:
        """Return points (..., n, 2), and the weights (2, ..., n) of the fine and coarse rules."""
        lo, hi, shape = cuts[..., :1], cuts[..., 1:2], cuts.shape[:-1]
        if span.discrete:
            bounded = not (span.lo.is_infinite or span.hi.is_infinite)
            k = np.arange(np.max(hi - lo) + 1 if bounded else 2 ** (self._level + 6))
            if not span.lo.is_infinite:
                x = lo + k
            else:
                x = (
                    np.zeros_like(hi) + (-1) ** k * ((k + 1) // 2)
                    if span.hi.is_infinite
                    else hi - k
                )
            weight = np.where(bounded & (x > hi), 0.0, 1.0)
            inner = bounded | (k < len(k) / 2)
            return np.stack([x, 0 * x], axis=-1), np.stack([weight, weight * inner])
        marks = np.dstack([cuts[..., 2:], np.tile(self._peaks, (*shape, 1))])
        marks = np.nan_to_num(marks, posinf=0, neginf=0).clip(lo, hi)
        edges = np.dstack([lo, np.sort(marks), hi])
        used = np.flatnonzero((np.diff(edges) > 0).any(axis=(0, 1)))
        reach, scale = 6 if self._level > _SEARCH_LEVEL else 4.5, typical_width(self._peaks)
        x, weights = rule(edges[..., used], edges[..., used + 1], self._level, reach, scale)
        return x.reshape(*shape, -1, 2), weights.reshape(2, *shape, -1)
