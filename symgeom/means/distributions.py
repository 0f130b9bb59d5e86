"""Probability vectors and densities on the line, behind one interface."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.parser import as_expression, parse
from symgeom.algebra.support import as_interval
from symgeom.algebra.timelimit import attempt
from symgeom.codegen.offsets import at_offsets, linear_part
from symgeom.errors import ConvergenceError, InputError
from symgeom.means.curves import SECONDS, breakpoints, curve, elementwise, show
from symgeom.means.generator import Generator
from symgeom.numeric.blocks import Array, as_floats
from symgeom.numeric.line_integrals import integrate, peak_cuts, rule
from symgeom.numeric.roots import search_grid, sign_changes
from symgeom.precise.limits import right_limit

Chart = Callable[[Any], Array]
"""A function of the sample points: indices for vectors, and (cut, offset) for densities."""

_MASS_TOLERANCE = 1e-6
_TOLERANCE, _NOISE = 1e-8, 1e-10
_UNDERFLOW = -690.0
_X, _CUT, _OFFSET, _LOG = (sp.Dummy(real=True) for _ in range(4))


class Estimate(float):
    """A number with an estimate of its absolute error, in `error`.

    The estimate is the quadrature's. It is 0 for a finite sum, which has only its rounding.
    """

    error: float

    def __new__(cls, value: float, error: float = 0.0) -> "Estimate":
        self = super().__new__(cls, value)
        self.error = float(error)
        return self


class Vectors:
    """Named probability vectors of one length."""

    largest: sp.Expr = sp.S.One

    def __init__(self, given: dict[str, Any]) -> None:
        self.vectors = {name: _probabilities(name, value) for name, value in given.items()}
        check_lengths(self.vectors)
        self.points = np.arange(len(next(iter(self.vectors.values()))))

    def chart(self, name: str, generator: Generator) -> Chart:
        """Return h of a vector, with its limit where a probability is 0."""
        p = self.vectors[name]
        _check_inside(name, p, generator)
        values = curve(generator.formula(), generator.t)(p)
        if not p.all():
            values = np.where(p > 0, values, value_at_zero(generator))
        if (bad := ~np.isfinite(values) & (p > 0)).any():
            raise InputError(f"{generator} overflows at {p[bad][0]:g} in {name}. Use a milder one.")
        return values.__getitem__

    def dominates(self, q: str, p: str) -> bool:
        """Say whether q is positive wherever p is."""
        return bool(self.vectors[q][self.vectors[p] > 0].all())

    def near(self, peaks: Chart) -> "Vectors":
        """Return these vectors: unlike a quadrature, a sum cannot miss a peak."""
        return self

    def split(self, edge: Chart) -> "Vectors":
        """Return these vectors: unlike a quadrature, a sum needs no cut at a kink."""
        return self

    def total(self, f: Chart) -> Estimate:
        """Return the sum of f."""
        with np.errstate(all="ignore"):
            return Estimate(f(self.points).sum())


def check_lengths(vectors: dict[str, Any]) -> None:
    """Refuse vectors of different lengths."""
    lengths = {name: len(vector) for name, vector in vectors.items()}
    if len(set(lengths.values())) > 1:
        raise InputError(f"the probability vectors must have one length, but have {lengths}.")


def _probabilities(name: str, value: Any) -> Array:
    p = as_floats(value, f"the probabilities {name}")
    if p.ndim != 1:
        raise InputError(f"{name} must be one probability vector, but has shape {p.shape}.")
    if not (valid := p >= 0).all():
        raise InputError(f"{name}[{np.argmin(valid)}] = {p[~valid][0]:g} is not a probability.")
    if not abs(p.sum() - 1) <= _MASS_TOLERANCE:
        raise InputError(f"{name} adds up to {p.sum():.9g}, not to 1. Divide it by its sum.")
    return p / p.sum()


def _check_inside(name: str, values: Array, generator: Generator) -> None:
    inside = generator.contains(values) | ((values == 0) & (generator.domain.inf == 0))
    if not inside.all():
        raise InputError(
            f"{name} takes the value {values[~inside][0]:g}, outside the domain "
            f"{show(generator.domain)} of {generator}. Choose a generator that is defined there."
        )


@lru_cache(maxsize=64)
def value_at_zero(generator: Generator) -> float:
    """Return h(0), or else its limit."""
    h, t = generator.formula(), generator.t
    if not np.isnan(value := curve(h, t)(0.0)):
        return float(value)
    if (limit := right_limit(h.doit(), t)) is None:
        raise InputError(f"the limit of {generator} at 0 was not found. Avoid probabilities of 0.")
    return float(limit)


class Densities:
    """Named densities of one variable, on a common interval."""

    largest: sp.Expr = sp.oo

    def __init__(self, given: dict[str, Any], support: Any) -> None:
        self.support = as_interval(sp.S.Reals if support is None else support, "support")
        formulas = {name: _read(value) for name, value in given.items()}
        symbols = sorted(set().union(*(f.free_symbols for f in formulas.values())), key=str)
        if len(names := sorted({str(s) for s in symbols})) > 1:
            raise InputError(
                f"densities must share one variable, but these have {names}. "
                "Substitute values for the parameters."
            )
        self.variable = symbols[-1] if symbols else sp.Symbol("x", real=True)
        self.formulas = {
            name: f.xreplace(dict.fromkeys(symbols, self.variable)) for name, f in formulas.items()
        }
        self._real = {name: f.xreplace({self.variable: _X}) for name, f in self.formulas.items()}
        low, high = float(self.support.inf), float(self.support.sup)
        kinks = (b for f in self._real.values() for b in breakpoints(f, _X) if b in self.support)
        self._breakpoints = frozenset({low, high, *map(float, kinks)})
        self._cuts, self._guard = set(self._breakpoints), False
        for density in self._real.values():
            # The grid can miss a narrow part of a mixture, so search the logarithm of each part.
            for part in sp.Add.make_args(sp.expand_mul(density, deep=False)):
                grid = search_grid(low, high, _centres(part))
                self._cuts |= peak_cuts(_of_positions(self._compiled(_log(part))), grid)
        self._cuts |= {0.0} if len(self._cuts) == 2 and np.isinf([low, high]).all() else set()
        nodes = _nodes(self._cuts).sum(axis=-1).ravel()
        self._grid = np.union1d(search_grid(low, high), nodes[(low < nodes) & (nodes < high)])
        for name in given:
            self._check_mass(name)

    def _check_mass(self, name: str) -> None:
        density = _of_positions(self._compiled(self._real[name]))
        if (negative := density(self._grid) < -1e-12).any():
            x = self._grid[negative][np.argmin(np.abs(np.abs(self._grid[negative]) - 1))]
            raise InputError(f"{name} is negative at {x:.6g}. Give its support, or correct it.")

        def values(x: Array) -> Array:
            return np.exp(self._log_density(name, x))

        # A formula that cancels, as 1 − x² does beside a pole at 1, needs more digits.
        self._guard |= not integrate(values, self._cuts)[1] < _NOISE
        try:
            mass = float(self.total(values))
        except ConvergenceError as error:
            raise InputError(f"the mass of {name} was not found: {error}") from None
        if not abs(mass - 1) <= _MASS_TOLERANCE:
            raise InputError(
                f"{name} has mass {mass:.9g} on {show(self.support)}, not 1. "
                "Normalise it, or give its support."
            )

    def _compiled(self, expr: sp.Expr) -> Chart:
        return _chart(expr, self._breakpoints, self._guard)

    def _log_density(self, name: str, x: Array) -> Array:
        density = self._real[name]
        logs = self._compiled(_log(density))(x)
        if np.isnan(logs).any():
            with np.errstate(all="ignore"):
                logs = np.where(np.isnan(logs), np.log(self._compiled(density)(x)), logs)
        return logs

    def chart(self, name: str, generator: Generator) -> Chart:
        """Return h of a density, which stays accurate where the density itself underflows."""
        h, tail = curve(generator.formula(), generator.t), _tail(generator)
        with np.errstate(over="ignore"):
            seen = np.exp(_of_positions(partial(self._log_density, name))(self._grid))
        _check_inside(name, seen[np.isfinite(seen)], generator)

        def values(x: Array) -> Array:
            logs = self._log_density(name, x)
            small = np.where(logs == -np.inf, value_at_zero(generator), tail(logs))
            with np.errstate(over="ignore"):
                return np.where(logs < _UNDERFLOW, small, h(np.exp(logs)))

        return values

    def dominates(self, q: str, p: str) -> bool:
        """Say whether q is positive wherever p is. A stretch of zeros begins at a breakpoint."""
        edges = np.array([b for b in self._breakpoints if self.support.inf < b < self.support.sup])
        steps = np.spacing(np.abs(edges) + 1e-9) * [[-4], [4]]
        beside = np.stack(np.broadcast_arrays(edges, steps), axis=-1)
        vanishes = self._log_density(q, beside) == -np.inf
        return not (vanishes & (self._log_density(p, beside) > -np.inf)).any()

    def near(self, peaks: Chart) -> "Densities":
        """Return these densities, with a quadrature that also resolves the maxima of `peaks`."""
        refined = copy(self)
        refined._cuts = self._cuts | peak_cuts(_of_positions(peaks), self._grid)
        return refined

    def split(self, edge: Chart) -> "Densities":
        """Return these densities, with a quadrature that is cut where `edge` changes sign."""
        refined = copy(self)
        refined._cuts = self._cuts | set(sign_changes(_of_positions(edge), self._grid))
        return refined

    def total(self, f: Chart) -> Estimate:
        """Return the integral of f, which must have its mass where the densities do."""
        estimate = Estimate(*integrate(f, self._cuts))
        if estimate == np.inf:
            return Estimate(np.inf)
        if not estimate.error <= _TOLERANCE * max(1.0, abs(estimate)):
            raise ConvergenceError(
                f"an integral over {show(self.support)} came to {estimate:.6g} ± "
                f"{estimate.error:.2g}. It may diverge: check the tails and the support.",
                estimate,
            )
        return estimate


def _read(value: Any) -> sp.Expr:
    """Keep the decimals of a text exact, since rounding (x - 1.7e9)/0.001 would move a peak."""
    if isinstance(value, str):
        with suppress(InputError):  # gamma(2000.0) is too large to be exact
            return parse(value, exact=True)
    return as_expression(value)


@lru_cache(maxsize=256)
def _chart(expr: sp.Expr, breaks: frozenset[float], guard: bool) -> Chart:
    f = elementwise([at_offsets(expr, _X, _CUT, _OFFSET, breaks)], [_CUT, _OFFSET], guard=guard)
    return lambda points: f(points[..., 0], points[..., 1])[0]


def _of_positions(f: Chart) -> Chart:
    """Return a chart as a function of plain positions."""
    return lambda x: f(np.stack([x, np.zeros_like(x)], axis=-1))


def _nodes(cuts: set[float]) -> Array:
    edges = np.array(sorted(cuts))
    return rule(edges[:-1], edges[1:], level=4, reach=3)[0]


def _centres(density: sp.Expr) -> list[float]:
    """Return the roots of each a·x + b, about which a density may be concentrated."""
    parts = filter(None, (linear_part(node, _X) for node in density.atoms(sp.Add)))
    return [float(-b / a) for a, b, _ in parts if (b / a).is_real]


@lru_cache(maxsize=64)
def _log(density: sp.Expr) -> sp.Expr:
    """Return the logarithm, factor by factor and branch by branch, so that it cannot underflow."""
    if isinstance(folded := sp.piecewise_fold(density), sp.Piecewise):
        return sp.Piecewise(*((_log(value), where) for value, where in folded.args))
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(density))
    logs = [
        power * sp.log(sp.Abs(base) if base.is_number or power.is_even else base)
        for base, power in powers
    ]
    return -sp.oo if density.is_zero else sp.Add(*logs)


@lru_cache(maxsize=64)
def _tail(generator: Generator) -> Chart:
    """Return h(t) for a t below the range of doubles, as a function of log t."""
    h, t = generator.formula(), generator.t

    def in_logs(expr: sp.Expr) -> Chart:
        return curve(sp.expand_log(expr.subs(t, sp.exp(_LOG))), _LOG)

    if not np.isfinite(in_logs(h)(-5000.0)) and generator.family is None:
        leading = in_logs(attempt(SECONDS, lambda: h.doit().as_leading_term(t, cdir=1)) or h)
        if np.isclose(leading(_UNDERFLOW), in_logs(h)(_UNDERFLOW), rtol=1e-10, atol=0):
            return leading
    return in_logs(h)
