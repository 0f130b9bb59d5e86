"""Guesses at the parameters of a gradient model, from the structure of its formula and the data.

A term changes G where the affine forms w·x + o inside it are of order 1. So a guess gives each
form a slope on the scale of the data and a zero within their range, and then solves for the
parameters, so that it does not depend on the parametrisation.

Covariates count as further coordinates of those forms. A form then acts on the residuals of the
variables from their regression on the covariates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
import sympy as sp

from symgeom.convexity.split import Split, T
from symgeom.gradient.base import ModelBase
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, Indices, Mask

_RANDOM_GUESSES = 40
_RATES = 0.5, 6.0  # the range of the standard deviation of a form over the rows
_COVARIATE_RATE = 0.1  # times those, for a form in the covariates alone, as in exp(c + d*z)
_SHARE = 0.5  # of the spread of g that is given to the terms


@dataclass(frozen=True)
class NonlinearTerm:
    """A term beside the quadratic: its weight, its nonlinear parameters, and its affine forms.

    A form is its slopes followed by its offset. Those without parameters are left out.
    """

    weight: ParameterFunctions
    nonlinear: Mask
    forms: ParameterFunctions


def terms_of(model: ModelBase) -> tuple[NonlinearTerm, ...]:
    """Return the terms that hold a parameter anywhere but in their weight."""
    is_weight = model.covariates and model.tangents.is_flat  # as a + b*z is, beside x^2
    return () if is_weight else _terms_of(model.joint_split)


@lru_cache(maxsize=16)
def _terms_of(split: Split) -> tuple[NonlinearTerm, ...]:
    x, params, found = split.variables, split.params, []
    curved = (r for r in split.ridges if r.shape_symbols)
    ridges = [(r.weight, r.profile.xreplace({T: r.argument(x)})) for r in curved]
    for weight, shape in [*ridges, *(term.as_independent(*x, as_Add=False) for term in split.rest)]:
        if (nonlinear := _held_by([shape], params)).any():
            entries = [entry for form in dict.fromkeys(_forms(shape, x)) for entry in form]
            scale, forms = (ParameterFunctions(e, params) for e in ([weight], entries))
            found.append(NonlinearTerm(scale, nonlinear, forms))
    return tuple(found)


def _forms(expr: sp.Basic, x: Sequence[sp.Symbol]) -> Iterator[tuple[sp.Expr, ...]]:
    if not expr.has(*x) or expr.free_symbols <= set(x):
        return
    if isinstance(expr, sp.Expr) and expr.is_polynomial(*x):
        slopes = sp.Tuple(*(expr.diff(v) for v in x))
        if not slopes.has(*x):
            yield (*slopes, expr.xreplace(dict.fromkeys(x, sp.S.Zero)))
            return
    for arg in expr.args:
        yield from _forms(arg, x)


def _held_by(entries: Sequence[sp.Expr], params: Sequence[sp.Symbol]) -> Mask:
    symbols = sp.Tuple(*entries).free_symbols
    return np.array([p in symbols for p in params], dtype=bool)


def nonlinear_in(terms: Sequence[NonlinearTerm], d: int) -> Mask:
    """Return the parameters that are nonlinear in any of the terms."""
    return np.logical_or.reduce([np.zeros(d, dtype=bool), *(term.nonlinear for term in terms)])


class Guesser:
    """Seeded guesses for a model on a `sample` of its rows."""

    def __init__(self, model: ModelBase, sample: Array, seed: int = 0) -> None:
        self._model, self._sample, self._rng = model, sample, np.random.default_rng(seed)
        self._terms, self._d, self._m = terms_of(model), len(model.params), len(model.variables)
        self._linear = ~nonlinear_in(self._terms, self._d)
        low, self._median, high = model.law.from_normal(np.outer([-1.0, 0, 1], np.ones(self._m)))
        self._width = float(np.mean(high - low)) / 2

    def batches(self) -> Iterator[list[Array]]:
        """Yield the guesses that suit the formula, and then draws that assume nothing of it."""
        if self._terms:
            yield self.placing_all_terms()
        elif self._model.tangents.is_flat:
            constants = [np.full(self._d, value) for value in (0.0, 1e-3, 0.1, 1.0, -1.0)]
            yield [v for u in constants for v in (u, self._whitening(u, 1))]
        draws = map(self._draw, range(_RANDOM_GUESSES))
        yield [v for u in draws for v in (u, self._whitening(u, 1))]

    def placing_all_terms(self) -> list[Array]:
        """Return guesses in which every term acts on the rows, more of them for more terms."""
        terms = len(self._terms)
        count = min(4 * int((~self._linear).sum()) + 28 * terms - 16, 64) if terms else 0
        levels = self._levels(count, terms)
        return [self._placed(self._draw(k), self._terms, at) for k, at in enumerate(levels)]

    def replacing_one_term(self, u: Array) -> list[Array]:
        """Return `u` with each term in turn placed anew, if there are several terms."""
        found = []
        for term in self._terms if len(self._terms) > 1 else ():
            own = term.nonlinear | self._params_of(term.weight)
            for k, at in enumerate(self._levels(int(np.clip(48 // len(self._terms), 3, 12)), 1)):
                found.append(self._placed(np.where(own, self._draw(k), u), [term], at))
        return found

    def _levels(self, count: int, terms: int) -> Array:
        """Return a Latin hypercube of so many points in (0, 1)."""
        ranks = self._rng.permuted(np.tile(np.arange(count), (terms, 1)), axis=1)
        return (ranks.T + self._rng.random(terms)) / count

    def _draw(self, k: int) -> Array:
        """Return values with no ties or zeros, at which a curved model's metric may be singular."""
        rng, spread = self._rng, self._sample.std(axis=0)
        spread, plain = spread[spread > 0], [0.1, 1, 1, 3]
        scales = np.r_[spread, 1 / spread, spread**2, spread**-2.0, 1e-3, plain]
        u = rng.uniform(0.5, 1.5, self._d) * rng.choice(scales if k % 2 else plain, self._d)
        return u * np.where(self._is_signed | (k % 4 < 3), 1, rng.choice([-1, 1], self._d))

    @cached_property
    def _is_signed(self) -> Mask:
        return np.array([bool(p.is_nonnegative) for p in self._model.split.params])

    def _placed(self, u: Array, terms: Sequence[NonlinearTerm], levels: Array) -> Array:
        """Return `u` with these terms where they act on the rows."""
        for term, level in zip(terms, levels, strict=True):
            u = self._with_forms(u, term.forms, level)
        if len(terms) == len(self._terms):
            u = self._whitening(u, 1 - _SHARE)
        return self._centred(self._weighted(u, terms))

    def _with_forms(self, u: Array, forms: ParameterFunctions, level: float) -> Array:
        """Draw a rate and a direction for each form, and then put its zero at a `level`.

        That is midway between a quantile and a share of the range, so that it also reaches gaps.
        """
        rng, x, m = self._rng, self._sample, self._sample.shape[1]
        for rows in np.arange(len(forms.entries)).reshape(-1, m + 1):
            turning = self._params_of(forms, rows[:m])
            shifting = self._params_of(forms, rows[m:]) & ~turning
            seen = x - x.mean(axis=0) if shifting.any() else x
            size = np.sqrt(np.mean(seen**2, axis=0))
            is_free = np.isin(rows[:m], forms.varying)
            w = rng.normal(size=m) * is_free / np.where(size > 0, size, np.inf)
            fixed = seen @ np.where(is_free, 0, forms(u)[rows[:m]])
            rate = np.linalg.norm(fixed) or np.exp(rng.uniform(*np.log(_RATES))) * np.sqrt(len(x))
            regressors = is_free & (np.arange(m) >= self._m)
            if all(forms.entries[k] == 0 for k in rows[: self._m]):
                rate *= _COVARIATE_RATE
            elif regressors.any():
                w[regressors] = 0
                w[regressors] = -np.linalg.lstsq(seen[:, regressors], fixed + seen @ w)[0]
                rate = np.linalg.norm(seen @ w) if fixed.any() else rate
            w *= rate / np.linalg.norm(seen @ w)
            if turning.sum() == 1 or (turning & self._is_signed).any():  # its sign may be fixed
                w = np.where(regressors & fixed.any(), w, np.copysign(w, forms(u)[rows[:m]]))
            u = _solved(forms, rows[:m][is_free], w[is_free], u, turning)
            t = x @ forms(u)[rows[:m]]
            low, middle, high = np.quantile(t, [0.01, 0.02 + 0.96 * level, 0.99])
            zero = (middle + low + level * (high - low)) / 2
            u, level = _solved(forms, rows[m:], np.array([-zero]), u, shifting), rng.random()
        return u

    def _weighted(self, u: Array, terms: Sequence[NonlinearTerm]) -> Array:
        """Scale the weights of the terms, to a share of the spread of g or else to stay convex."""

        def scaled(factor: float) -> Array:
            v = u
            for weight in (term.weight for term in terms):
                moving = self._params_of(weight) & self._linear
                v = _solved(weight, np.arange(1), factor * weight(u), v, moving)
            return v

        spread = (self._gradient(scaled(2)) - self._gradient(u)).std(axis=0).max()
        share = _SHARE * len(terms) / len(self._terms)
        if not 0 < spread < np.inf:
            return u
        trials = map(scaled, share * self._width / spread * 0.3 ** np.arange(6))
        first = next(convex := filter(self._is_convex_at_rows, trials), u)
        if region := self._model.feasible_set:
            return next(filter(region.contains, chain([first], convex)), first)
        return first

    def _is_convex_at_rows(self, u: Array) -> bool:
        G = self._model.evaluator.hessian(self._sample, u)
        return bool(np.isfinite(linalg.cholesky(G.transpose(1, 2, 0))).all())

    def _whitening(self, u: Array, share: float) -> Array:
        """Move the quadratic part towards a map of the rows to the reference's centre and width."""
        if self._whitener is None:
            return u
        table, m = self._affine, self._m
        rows, A = m + np.arange(len(self._places[0])), share * self._width * self._whitener
        u = _solved(table, rows, A[self._places], u, self._in_quadratic & self._linear)
        packed, mixed = np.split(table(u)[rows], [len(linalg.pairs(m))])
        A = np.hstack([linalg.unpack(packed), mixed.reshape(m, -1)])
        b = self._median - A @ self._sample.mean(axis=0)
        return _solved(table, np.arange(m), b, u, self._shifts)

    def _centred(self, u: Array) -> Array:
        table, rows = self._affine, np.arange(self._m)
        b = table(u)[rows] + self._median - np.median(self._gradient(u), axis=0)
        return _solved(table, rows, b, u, self._shifts)

    @cached_property
    def _affine(self) -> ParameterFunctions:
        """b, and then the entries of A at `_places`."""
        if not self._model.covariates:
            return self._model.evaluator.table
        split = self._model.joint_split
        slopes = (split.quadratic[i, j] for i, j in np.transpose(self._places).tolist())
        return ParameterFunctions([*split.linear[: self._m], *slopes], split.params)

    @cached_property
    def _places(self) -> tuple[Indices, Indices]:
        """The lower triangle of the slopes of g in x, and then all its slopes in the covariates."""
        m, (i, j) = self._m, linalg.triangle(self._m)
        rows, columns = np.indices((m, len(self._model.covariates))).reshape(2, -1)
        return np.r_[i, rows], np.r_[j, m + columns]

    @cached_property
    def _whitener(self) -> Array | None:
        """Σ^(−1/2) (I, −β) for the regression x = βz + e with Σ = cov e, if e spans the space."""
        centred = (self._sample - self._sample.mean(axis=0)) / np.sqrt(len(self._sample))
        x, z = np.split(centred, [self._m], axis=1)
        beta = np.linalg.lstsq(z, x)[0]
        _, singular, axes = np.linalg.svd(x - z @ beta, full_matrices=False)
        is_full = len(singular) == self._m and singular[-1] > 1e-14 * singular[0]
        return (axes.T / singular) @ axes @ np.c_[np.eye(self._m), -beta.T] if is_full else None

    @cached_property
    def _in_quadratic(self) -> Mask:
        return _held_by(
            self._model.joint_split.quadratic[: self._m, :].flat(), self._model.split.params
        )

    @cached_property
    def _shifts(self) -> Mask:
        """The parameters that move b alone."""
        split = self._model.joint_split
        return _held_by(split.linear[: self._m], split.params) & self._linear & ~self._in_quadratic

    def _params_of(self, table: ParameterFunctions, rows: Indices | None = None) -> Mask:
        return _held_by(
            table.entries if rows is None else [table.entries[k] for k in rows], table.params
        )

    def _gradient(self, u: Array) -> Array:
        return self._model.evaluator.at(u).jet(self._sample.T)[: self._m].T


def _solved(
    table: ParameterFunctions, rows: Indices, target: Array, u: Array, moving: Mask
) -> Array:
    """Bring some entries of a table towards their targets by damped Gauss–Newton steps."""
    gap = target - table(u)[rows]
    for _ in range(40 if moving.any() else 0):
        slopes = table.jacobian(u).toarray()[np.ix_(rows, moving)]
        if not np.isfinite(slopes).all() or not np.isfinite(gap).all():
            break
        move, scale = np.zeros(len(u)), np.linalg.norm(slopes, axis=0) + 1e-300
        move[moving] = np.linalg.lstsq(slopes / scale, gap)[0] / scale
        if np.linalg.norm(slopes @ move[moving]) <= 1e-6 * np.linalg.norm(gap):
            break
        for length in 0.25 ** np.arange(20):
            left = target - table(u + length * move)[rows]
            if np.linalg.norm(left) < np.linalg.norm(gap):
                break
        else:
            break
        u, gap = u + length * move, left
        if (np.abs(gap) <= 1e-12 * np.abs(target)).all():
            break
    return u
