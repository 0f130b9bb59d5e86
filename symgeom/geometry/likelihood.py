"""The likelihood of a family on a table, and the stages of its fit."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from scipy.optimize import minimize

from symgeom.errors import ConvergenceError, InputError
from symgeom.fitting.factor import factorize
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.inference import standard_errors
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.multistart import maximize
from symgeom.fitting.result import Fit, report
from symgeom.fitting.scoring import Outcome, Run
from symgeom.fitting.starts import find_starts
from symgeom.geometry.distribution import FamilyDistribution
from symgeom.geometry.kernels import compiled
from symgeom.geometry.log_density import LogDensity
from symgeom.geometry.region import Region
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.newton import Bounds

_GUESSES, _STARTS, _SWEEPS, _ROWS = 3000, 8, 3, 48
_PLAIN = np.array([0.03, 0.1, 0.3, 0.5, 0.8, 1.2, 2.5, 5, 12, 40])


@dataclass(frozen=True)
class FamilyLikelihood:
    """A `Likelihood` whose steps use the Fisher metric ("e") or the scores of the rows ("m")."""

    density: LogDensity
    rows: Array
    method: str
    _failures: list[Array] = field(default_factory=list)
    is_concave = False

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def nonlinear(self) -> Mask:
        # An exponential family has one maximum, so its starts need no screening.
        return np.full(len(self.density.params), not self.density.density.is_exponential)

    def value_and_score(self, u: Array) -> tuple[float, Array]:
        means = np.asfortranarray(self.density.value_and_scores(self.rows, u)).mean(axis=0)
        return means[0] if self._is_supported(u) else -np.inf, means[1:]

    def metric(self, u: Array, basis: Array) -> Array:
        if self.method == "e" and len(self._failures) < 2:
            with suppress(ConvergenceError):
                if np.isfinite(g := self.density.metric(u[None])[0]).all():
                    return basis.T @ g @ basis
            self._failures.append(u)  # the metric may not exist at a poor guess, and that is slow
        scores = self.density.value_and_scores(self.rows, u)[:, 1:] @ basis
        return scores.T @ scores / self.n_rows

    def hessian(self, u: Array, basis: Array) -> Array:
        if self.density.has_kinks:  # the second derivatives miss what the kinks add
            return self.metric(u, basis)
        second = self.density.second_derivatives(self.rows, u).mean(axis=0)
        return -basis.T @ second.reshape(len(u), -1) @ basis

    def starts(self) -> Iterator[list[Array]]:
        """Give each parameter one of the data's typical values, and improve them one at a time."""
        rng, d = np.random.default_rng(0), len(self.density.params)
        pool = np.unique(np.concatenate([*map(_typical_values, self.rows.T), _PLAIN, -_PLAIN[:6]]))
        ends = (map(float, self.density.region.ends(p)) for p in self.density.params)
        pools = [_within(pool, low, high) for low, high in ends]
        guesses = np.column_stack([rng.choice(values, _GUESSES) for values in pools])
        guesses = guesses[np.argsort(-self._heights(guesses))[: 3 * _STARTS]]
        found = [guesses[:2]]
        for a in np.tile(np.arange(d), _SWEEPS):
            trials = np.repeat(guesses[:, None], len(pools[a]) + 1, axis=1)
            trials[:, 1:, a] = pools[a]
            guesses = trials[np.arange(len(trials)), self._heights(trials).argmax(axis=1)]
        guesses = np.unique(guesses, axis=0)
        found.append(guesses[np.argsort(-self._heights(guesses))[:_STARTS]])
        yield list(np.vstack(found))

    def restarts(self, u: Array | None, seed: int) -> list[Array]:
        return []

    def degenerate(self, u: Array) -> Mask:
        return np.zeros(len(u), dtype=bool)

    def subsample(self, size: int) -> "FamilyLikelihood":
        if size >= self.n_rows:
            return self
        chosen = np.random.default_rng(0).choice(self.n_rows, size, replace=False)
        return replace(self, rows=np.vstack([self.rows[chosen], self._extremes]))

    @cached_property
    def _extremes(self) -> Array:
        """The rows that first leave a support that moves."""
        if not self.density.is_moving:
            return self.rows[:0]
        return self.rows[np.r_[self.rows.argmin(axis=0), self.rows.argmax(axis=0)]]

    def _is_supported(self, u: Array) -> Mask:
        if not self.density.is_moving:
            return np.ones(u.shape[:-1], dtype=bool)
        is_one = self.rows.shape[1] == len(self.density.ends) == 1
        rows = self._extremes if is_one else self.rows
        return np.asarray(self.density.supports(rows, u[..., None, :]).all(axis=-1))

    def _heights(self, u: Array) -> Array:
        """Return the mean log density of a few rows at many guesses, and −∞ at unusable ones."""
        few = self.subsample(_ROWS)
        means = self.density.value(few.rows, u[..., None, :]).mean(axis=(-2, -1))
        is_usable = np.isfinite(means) & self.density.region.contains(u) & few._is_supported(u)
        return np.where(is_usable, means, -np.inf)


def _typical_values(x: Array) -> Array:
    """Return what a location, a scale, a rate or a shape may be near, for x and for log x."""
    found = []
    for y in [x, np.log(x)] if (x > 0).all() else [x]:
        low, *quartiles, high = np.quantile(y, [0, 0.25, 0.5, 0.75, 1])
        mean, spread = y.mean(), (quartiles[2] - quartiles[0]) / 1.35 or y.std()
        reach = spread * np.array([0.03, 0.3, 1, 3])
        sizes = np.array(
            [*reach[1:], spread**2, mean, mean**2, mean / spread**2, (mean / spread) ** 2]
        )
        found += [*quartiles, *(low - reach), *(high + reach), *sizes, *(1 / sizes), np.log(spread)]
        found += [-1 / (2 * spread**2), -1 / mean, mean**3 / spread**2]
    return np.array(found)[np.isfinite(found)]


def _within(pool: Array, low: float, high: float) -> Array:
    """Return the values between two bounds, with more that are measured from those bounds."""
    pool = np.r_[pool, low + _PLAIN, high - _PLAIN, low + (high - low) * _PLAIN]
    return np.unique(pool[(low < pool) & (pool < high)])


class _Domain(FeasibleSet):
    """The open domain of a family."""

    def __init__(self, region: Region) -> None:
        none, positives = np.zeros(len(region.params)), [sp.S.One, *region.positives]
        super().__init__(Bounds(none, none), len(region.positives))
        slopes = [e.diff(p) for e in positives for p in region.params]
        self._region, self._slopes = region, compiled(slopes, region.params)

    def margins(self, u: Array) -> Array:
        return self._region.margins(u)

    def barrier_derivatives(self, u: Array) -> tuple[Array, Array]:
        slopes = self._slopes(u).reshape(-1, len(u)) / self.margins(u)[:, None]
        return -slopes.sum(axis=0), slopes.T @ slopes


_domain = lru_cache(maxsize=32)(_Domain)


def fit_family(
    likelihood: FamilyLikelihood, start: Array | None, model: object
) -> Fit[FamilyDistribution]:
    """Do the work of `Family.fit`."""
    density, region = likelihood.density, likelihood.density.region
    objective, feasible = Objective(likelihood, np.zeros(len(density.params))), _domain(region)
    with np.errstate(all="ignore"):
        starts = find_starts(objective, feasible) if start is None else [start]
        if not any(objective.at(u).value < np.inf for u in starts):
            raise InputError(
                "no start was found at which every row has a positive, finite density. Give such a "
                "start, and look for rows on an end of the support."
            )
        run = maximize(objective, feasible, starts, explore=start is None)
        if density.has_kinks and run.outcome is not Outcome.SINGULAR:
            run = _polished(objective, run)
        errors = standard_errors(objective, run)
    u = run.last.u
    distribution = FamilyDistribution(model, density, u)
    fit = report(run, distribution, errors, likelihood.n_rows, likelihood.method, "Family")
    fault = region.fault(u) or region.family.irregular_end(region.values(u))
    if fault or not fit.converged:
        raise ConvergenceError(
            f"no estimate was found, and there may be none on these rows: at {region.show(u)}, "
            f"{fault or run.outcome.value}. Fix a parameter with bind, narrow the domain, or give "
            "another start; `.attempt` holds the last values.",
            fit,
        )
    return fit


def best_fit(fits: Iterable[Callable[[], Fit[FamilyDistribution]]]) -> Fit[FamilyDistribution]:
    """Run fits on several parts of a domain. Return the highest, or raise the first failure."""
    found, failures = [], []
    for fit in fits:
        try:
            found.append(fit())
        except (ConvergenceError, InputError) as failure:
            failures.append(failure)
    if not found:
        raise failures[0]
    highest = max(fit.loglik for fit in found)
    return next(fit for fit in found if fit.loglik >= highest - 1e-6)


def _polished(objective: Objective, run: Run) -> Run:
    """Finish without derivatives, as the maximum may lie on a kink, where no score vanishes."""
    u = run.last.u
    root = factorize(objective.metric, u, np.ones(len(u), dtype=bool)).root
    steps = np.linalg.inv(root) / np.sqrt(objective.likelihood.n_rows)

    def value(t: Array) -> float:
        return objective.at(u + steps @ t).value if run.feasible.contains(u + steps @ t) else np.inf

    simplex = np.vstack([np.zeros(len(u)), np.eye(len(u))])
    options = {"initial_simplex": simplex, "xatol": 1e-8, "fatol": 1e-13, "maxfev": 2000 * len(u)}
    found = minimize(value, simplex[0], method="Nelder-Mead", options=options)
    if not found.success or np.abs(found.x).max() > 100:
        return run
    path = [*run.path, objective.at(u + steps @ found.x)]
    return replace(run, path=path, outcome=Outcome.CONVERGED)
