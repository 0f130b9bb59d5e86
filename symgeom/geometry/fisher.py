"""The Fisher metric as numbers, at many parameter values at once."""

from collections.abc import Callable, Sequence

import mpmath
import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symgeom import kernels
from symgeom.errors import ConvergenceError
from symgeom.geometry.density import Density
from symgeom.symbolic.expectations.support import Span
from symgeom.symbolic.expectations.unevaluated import landmarks

Array = NDArray[np.float64]

_TOLERANCE = 1e-9
_MOST_NODES, _BLOCK = 2**20, 2**17


def compiled(outputs: object, symbols: Sequence[sp.Symbol]) -> Callable[[Array], Array]:
    """Return a function of an array of shape (..., len(symbols))."""
    kernel = kernels.compile(outputs, symbols, backend="numpy", guard=False)

    def evaluate(points: Array) -> Array:
        with np.errstate(all="ignore"):
            values = kernel(points.reshape(-1, len(symbols)))
        return values.reshape(points.shape[:-1] + values.shape[1:])

    return evaluate


class ClosedMetric:
    """A metric in closed form. mpmath takes over where doubles overflow, and on request."""

    def __init__(self, metric: sp.Matrix, params: Sequence[sp.Symbol]) -> None:
        self._fast = compiled(metric, params)
        self._exact = {entry: kernels.compile_precise(entry, params) for entry in set(metric)}
        self._entries = list(metric)

    def __call__(self, points: Array, precise: bool = False) -> Array:
        values = np.array(self._fast(points))
        redo = precise | ~(
            np.isfinite(values).all(axis=(1, 2)) & (np.einsum("naa->na", values) > 0).all(axis=1)
        )
        with mpmath.workdps(40):
            for row in np.flatnonzero(redo):
                at = [mpmath.mpf(value) for value in points[row]]
                numbers = {entry: _real(function, at) for entry, function in self._exact.items()}
                values[row].flat = [numbers[entry] for entry in self._entries]
        return values


def _real(function: Callable[..., object], point: Sequence[object]) -> float:
    try:
        return float(function(*point))  # type: ignore[arg-type]
    except (ArithmeticError, TypeError, ValueError):
        return np.nan


class IntegralMetric:
    """The mean of the products of the scores, by a double-exponential rule on the support.

    The rule is refined until it gives mass 1 and agrees with the rule of half as many nodes.
    """

    def __init__(self, density: Density) -> None:
        params, variables = density.params, density.variables
        self._terms = compiled([_in_logs(density.formula), *density.scores], (*params, *variables))
        self._cells = []
        for cell in density.cells:
            spans = []
            for level, span in enumerate(cell):
                known = (*params, *variables[:level])
                marks = [
                    m for m in landmarks(density.formula, span.x) if m.free_symbols <= set(known)
                ]
                ends = [sp.S.Zero if end.is_infinite else end for end in (span.lo, span.hi)]
                spans.append((span, compiled([*ends, *(marks or ends[:1])], known)))
            self._cells.append(spans)
        self._level = 3

    def __call__(self, points: Array, precise: bool = False) -> Array:
        values: list[Array] = []
        done, rows = 0, 1
        while done < len(points):
            block = points[done : done + rows]
            (fine, rough), nodes = self._moments(block)
            scale = np.sqrt(np.einsum("naa->na", fine))
            close = np.abs(fine - rough) <= 1e3 * _TOLERANCE * scale[:, :, None] * scale[:, None, :]
            good = close.all(axis=(1, 2)) & (np.abs(fine[:, 0, 0] - 1) <= _TOLERANCE)
            if good.all():
                values.append(fine[:, 1:, 1:])
                done += len(block)
            elif nodes * 2 ** len(self._cells[0]) > _MOST_NODES or self._level >= 10:
                self._level = 3
                raise ConvergenceError(
                    f"the integral for the Fisher metric at {block[~good][0].tolist()} missed its "
                    f"tolerance of {_TOLERANCE:g}. Check that the metric exists there."
                )
            else:
                self._level += 1
            rows = max(1, _BLOCK // nodes)
        return np.concatenate(values)

    def _moments(self, params: Array) -> tuple[Array, int]:
        """Return the second moments of (1, scores) by the rule and by its half, and its size."""
        total, count = np.zeros(()), 0
        for spans in self._cells:
            points, weights = params[:, None, :], np.ones((2, len(params), 1))
            for span, cuts in spans:
                x, w = _rule(span, cuts(points), self._level)
                points = np.repeat(points, x.shape[-1], axis=1)
                points = np.concatenate([points, x.reshape(len(params), -1, 1)], axis=-1)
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


def _in_logs(density: sp.Expr) -> sp.Expr:
    """Gather powers and gamma functions in one exponential, as each alone may overflow."""
    logs, rest = [], []
    for factor in sp.Mul.make_args(density.rewrite([sp.factorial, sp.binomial, sp.beta], sp.gamma)):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.gamma):
            logs.append(exponent * sp.loggamma(base.args[0]))
        elif exponent.is_number:
            rest.append(factor)
        else:
            logs.append(exponent * sp.log(base))
    return sp.Mul(*rest) * sp.exp(sp.Add(*logs), evaluate=False)


def _rule(span: Span, cuts: Array, level: int) -> tuple[Array, Array]:
    """Return nodes (..., n), and the weights (2, ..., n) of the rule and of its half."""
    lo, hi = cuts[..., :1], cuts[..., 1:2]
    if span.discrete:
        bounded = not (span.lo.is_infinite or span.hi.is_infinite)
        k = np.arange(np.max(hi - lo) + 1 if bounded else 2 ** (level + 6))
        inner = bounded | (k < len(k) / 2)
        if not span.lo.is_infinite:
            x = lo + k
        else:
            x = hi + (-1) ** k * ((k + 1) // 2) if span.hi.is_infinite else hi - k
        weight = np.where(bounded & (x > hi), 0.0, 1.0)
        return x, np.stack([weight, weight * inner])
    low, high = (-np.inf if span.lo.is_infinite else lo), (np.inf if span.hi.is_infinite else hi)
    marks = np.sort(np.clip(np.nan_to_num(cuts[..., 2:]), low, high), axis=-1)
    edges = np.concatenate(
        [lo] * (not span.lo.is_infinite) + [marks] + [hi] * (not span.hi.is_infinite), axis=-1
    )
    steps = np.arange(-9 * 2 ** (level - 1), 9 * 2 ** (level - 1) + 1)
    t = steps / 2**level
    u, du = np.pi / 2 * np.sinh(t), np.pi / 2 * np.cosh(t) / 2**level
    pieces = []
    for i in range(edges.shape[-1] - 1):
        a, b = edges[..., i : i + 1], edges[..., i + 1 : i + 2]
        if np.any(b > a):
            offset = (b - a) / (1 + np.exp(2 * np.abs(u)))
            pieces.append(
                (np.where(t < 0, a + offset, b - offset), (b - a) * du / (2 * np.cosh(u) ** 2))
            )
    for end, edge, side in ((span.lo, edges[..., :1], -1), (span.hi, edges[..., -1:], 1)):
        if end.is_infinite:
            pieces.append((edge + side * np.exp(u), np.exp(u) * du * np.ones_like(edge)))
    x, weight = (np.concatenate(part, axis=-1) for part in zip(*pieces, strict=True))
    return x, np.stack([weight, weight * np.tile(2 * (steps % 2 == 0), len(pieces))])
