"""Probability vectors and densities on the line, behind one interface: charts and totals."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from scipy.integrate import tanhsinh
from scipy.optimize import minimize_scalar

from symgeom.errors import ConvergenceError, InputError
from symgeom.means.curves import SECONDS, Array, breakpoints, curve, grid, show, sign_changes
from symgeom.means.generator import Generator, as_interval
from symgeom.numeric.blocks import as_floats
from symgeom.symbolic.text import as_expression
from symgeom.symbolic.timelimit import attempt

Chart = Callable[[Any], Array]
"""A function of the sample points: indices for vectors, and positions for densities."""

_MASS_TOLERANCE = 1e-6
_TOLERANCE = 1e-8
_UNDERFLOW = -690.0
_LOG = sp.Dummy("log_density", real=True)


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
            values = np.where(p > 0, values, _at_zero(generator))
        if (bad := ~np.isfinite(values) & (p > 0)).any():
            raise InputError(f"{generator} overflows at {p[bad][0]:g} in {name}. Use a milder one.")
        return values.__getitem__

    def near(self, peaks: Chart) -> "Vectors":
        """Return these vectors: a sum misses no peak."""
        return self

    def split(self, edge: Chart) -> "Vectors":
        """Return these vectors: a sum minds no kink."""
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
def _at_zero(generator: Generator) -> float:
    h, t = generator.formula(), generator.t
    if not np.isnan(value := curve(h, t)(0.0)):
        return float(value)
    limit = attempt(SECONDS, lambda: sp.limit(h.doit(), t, 0, "+"))
    if limit is None or not limit.is_comparable:
        raise InputError(f"the limit of {generator} at 0 was not found. Avoid probabilities of 0.")
    return float(limit)


class Densities:
    """Named densities of one variable, on a common interval."""

    largest: sp.Expr = sp.oo

    def __init__(self, given: dict[str, Any], support: Any) -> None:
        self.support = as_interval(sp.S.Reals if support is None else support, "support")
        formulas = {name: as_expression(value) for name, value in given.items()}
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
        self._x = sp.Dummy("x", real=True)
        self._real = {
            name: f.xreplace({self.variable: self._x}) for name, f in self.formulas.items()
        }
        self._grid = grid(self.support)
        self._cuts = {float(self.support.inf), float(self.support.sup)}
        for density in self._real.values():
            self._cuts |= {float(b) for b in breakpoints(density, self._x) if b in self.support}
            # A narrow part of a mixture can hide between the grid's points, but not its logarithm.
            for part in sp.Add.make_args(sp.expand_mul(density, deep=False)):
                self._cuts |= self._around_peaks(curve(_log(part), self._x))
        for name in given:
            self._check_mass(name)

    def _check_mass(self, name: str) -> None:
        density = curve(self._real[name], self._x)
        if (negative := density(self._grid) < -1e-12).any():
            x = self._grid[negative][np.argmin(np.abs(np.abs(self._grid[negative]) - 1))]
            raise InputError(f"{name} is negative at {x:.6g}. Give its support, or correct it.")
        try:
            mass = float(self.total(lambda x: np.exp(self._log_density(name, x))))
        except ConvergenceError as error:
            raise InputError(f"the mass of {name} was not found: {error}") from None
        if not abs(mass - 1) <= _MASS_TOLERANCE:
            raise InputError(
                f"{name} has mass {mass:.9g} on {show(self.support)}, not 1. "
                "Normalise it, or give its support."
            )

    def _log_density(self, name: str, x: Array) -> Array:
        density = self._real[name]
        logs = curve(_log(density), self._x)(x)
        if np.isnan(logs).any():
            with np.errstate(all="ignore"):
                logs = np.where(np.isnan(logs), np.log(curve(density, self._x)(x)), logs)
        return logs

    def chart(self, name: str, generator: Generator) -> Chart:
        """Return h of a density, which holds its digits where the density itself underflows."""
        h, tail = curve(generator.formula(), generator.t), _tail(generator)
        with np.errstate(over="ignore"):
            seen = np.exp(self._log_density(name, self._grid))
        _check_inside(name, seen[np.isfinite(seen)], generator)

        def values(x: Array) -> Array:
            logs = self._log_density(name, x)
            small = np.where(logs == -np.inf, _at_zero(generator), tail(logs))
            with np.errstate(over="ignore"):
                return np.where(logs < _UNDERFLOW, small, h(np.exp(logs)))

        return values

    def near(self, peaks: Chart) -> "Densities":
        """Return these densities, with a quadrature that also resolves the maxima of `peaks`."""
        refined = copy(self)
        refined._cuts = self._cuts | self._around_peaks(peaks)
        return refined

    def split(self, edge: Chart) -> "Densities":
        """Return these densities, with a quadrature that is cut where `edge` changes sign."""
        refined = copy(self)
        refined._cuts = self._cuts | set(sign_changes(edge, self._grid))
        return refined

    def total(self, f: Chart) -> Estimate:
        """Return the integral of f, which must have its mass where the densities do."""
        cuts = np.array(sorted(self._cuts))
        with np.errstate(all="ignore"):
            # The quadrature takes any infinity for a singular end, and would pass over it.
            probes = f(self._grid[~np.isin(self._grid, cuts)])
            if (probes == np.inf).sum() > 1:
                return Estimate(np.inf)
            result = tanhsinh(f, cuts[:-1], cuts[1:], atol=1e-15, rtol=1e-13, minlevel=4)
        estimate = Estimate(result.integral.sum(), result.error.sum())
        if not estimate.error <= _TOLERANCE * max(1.0, abs(estimate)):
            raise ConvergenceError(
                f"an integral over {show(self.support)} came to {estimate:.6g} ± "
                f"{estimate.error:.2g}. It may diverge: check the tails and the support.",
                estimate,
            )
        return estimate

    def _around_peaks(self, f: Chart) -> set[float]:
        """Return the highest local maxima of f, and points at every scale on which it falls off."""
        x, cuts = self._grid, set()
        with np.errstate(all="ignore"):
            y = f(x)
            tops = 1 + np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:]))
            centres: list[float] = []
            for i in sorted(tops, key=lambda i: -y[i])[:8]:
                if all(abs(x[i] - c) > 1e-3 for c in centres):
                    found = minimize_scalar(
                        lambda d, i=i: -float(f(np.asarray(x[i] + d))),
                        bounds=(x[i - 1] - x[i], x[i + 1] - x[i]),
                        options={"xatol": 1e-12},
                    )
                    centres.append(float(x[i] + found.x))
            centres += [float(x[i]) for i in (0, -1) if y[i] == np.nanmax(y, initial=-np.inf)]
            steps = np.geomspace(1e-8, 1e12, 21)
            for centre in centres:
                ladder = np.concatenate([[centre], centre - steps, centre + steps])
                heights = f(ladder)
                drop = heights[0] - heights
                cuts |= set(ladder[(drop > 0.02) & (drop < 500)])
                cuts |= set() if centre in (x[0], x[-1]) else {centre}
        return {float(c) for c in cuts if x[0] < c < x[-1]}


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
        h = attempt(SECONDS, lambda: h.doit().as_leading_term(t, cdir=1)) or h
    return in_logs(h)
