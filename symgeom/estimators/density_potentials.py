"""The potentials of `GradientDensity`: convex terms with non-negative weights.

Each is a positive quadratic plus terms that are convex by themselves. So every value within the
simple bounds is certified, and the negative log-likelihood is convex.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product

import numpy as np
import sympy as sp

from symgeom.gradient.fitting import Fit
from symgeom.gradient.model import GradientModel
from symgeom.numeric.blocks import Array

Group = tuple[int, ...]
Profile = Callable[[sp.Expr], sp.Expr]

_SHARPNESS = 3.5  # of a ridge in the joint potential, for each standard deviation
_FLOOR = 0.15  # of the joint Hessian, which bounds the spread of the tails
_LEAST_RISE = 0.1  # of a column's map over one range; the likelihood alone lets it go flat
_HEAVY_LEVELS = np.array([0.02, 0.15, 0.35, 0.65, 0.85, 0.98])
_FREE = 1e-3  # a slight penalty, which only makes the weights of redundant terms unique


@dataclass(frozen=True)
class Term:
    """A convex function, the penalty on its weight, and the weight to start from."""

    function: sp.Expr
    penalty: float = _FREE
    start: float = 0.0


@dataclass(frozen=True, eq=False)
class Design:
    """A model, with a start at the standard normal and a penalty for each parameter."""

    model: GradientModel
    start: Array
    penalty: Array

    def fit(
        self, rows: Array, strength: float = 1.0, start: Sequence[float] | None = None
    ) -> tuple[Fit, float]:
        """Return the fit, and its effective number of parameters, tr[(J + Λ)⁻¹J]."""
        penalty = np.where(self.penalty > _FREE, strength * self.penalty, _FREE)
        fit = self.model.fit(rows, start=self.start if start is None else start, penalty=penalty)
        variances = np.square(list(fit.stderr.values()))
        return fit, float(np.nansum(np.clip(1 - penalty * variances, 0, 1)))


def _design(x: Sequence[sp.Symbol], floor: sp.Expr, terms: Sequence[Term]) -> Design:
    b = sp.symbols(f"b1:{len(x) + 1}", real=True)
    c = sp.symbols(f"c1:{len(terms) + 1}", nonnegative=True)
    psi = sp.Add(
        *(floor * x_i**2 / 2 + b_i * x_i for b_i, x_i in zip(b, x, strict=True)),
        *(c_k * term.function for c_k, term in zip(c, terms, strict=True)),
    )
    return Design(
        GradientModel(psi, x, [*b, *c]),
        np.array([0.0] * len(x) + [term.start for term in terms]),
        np.array([_FREE] * len(x) + [term.penalty for term in terms]),
    )


def _exact(value: float) -> sp.Rational:
    return sp.Rational(f"{value:.12g}")


def _softplus(t: sp.Expr) -> sp.Expr:
    """log(1 + eᵗ) − t/2, up to a constant. It is even, so a column's sign cannot change a fit."""
    return sp.log(sp.cosh(t / 2, evaluate=False), evaluate=False)


def _heavy(t: sp.Expr) -> sp.Expr:
    """r log r for r = √(1 + t²). Its slope grows like a logarithm, which gives heavy tails."""
    return sp.sqrt(1 + t**2) * sp.log(1 + t**2, evaluate=False) / 2


def column_design(z: Array) -> Design:
    """Return a potential for one standardised column, with knots at its quantiles."""
    x = sp.Symbol("x", real=True)
    # No ridge is narrower than the step between tied values, or each of those would get a spike.
    gaps = np.diff(np.unique(z))
    finest = max(2 * np.quantile(gaps, np.clip(1 - len(gaps) / len(z), 0.05, 0.5)), 1e-4)

    def ridges(profile: Profile, levels: Array, reach: float, rate: float) -> Iterator[sp.Expr]:
        around = np.clip([levels - reach, levels, levels + reach], 0.01, 0.99)
        for low, knot, high in np.quantile(z, around).T:
            slope = rate / max((high - low) / 2, finest)
            yield profile(_exact(slope) * x - _exact(slope * knot)) / _exact(slope)

    count = 11 if len(z) < 1000 else 21
    terms = [Term(x**2 / 2)]
    terms += [
        Term(f, 10) for f in ridges(_softplus, (np.arange(count) + 0.5) / count, 1 / count, 2)
    ]
    terms += [Term(f, 1, start=0.1) for f in ridges(_heavy, _HEAVY_LEVELS, 0.15, 1)]
    return _design([x], _exact(_LEAST_RISE / np.ptp(z)), terms)


@lru_cache(maxsize=16)
def joint_design(m: int, groups: tuple[Group, ...]) -> Design:
    """Return a potential for m whitened columns, with ridges along xᵢ ± xⱼ ± … in each group.

    The squares of xᵢ and of xᵢ ± xⱼ span the diagonally dominant quadratics. That is enough for
    whitened columns, and needs no matrix inequality.
    """
    x = sp.symbols(f"x1:{m + 1}", real=True)

    def directions(group: Group) -> list[sp.Expr]:
        signs = product([1], *[(1, -1)] * (len(group) - 1))
        return [sp.Add(*(s * x[i] for s, i in zip(row, group, strict=True))) for row in signs]

    pairs = sorted({pair for group in groups for pair in combinations(group, 2)})
    terms = [Term(x_i**2 / 2, start=1 - _FLOOR) for x_i in x]
    terms += [Term(w**2 / 2) for pair in pairs for w in directions(pair)]
    for group in [*combinations(range(m), 1), *groups]:
        rate, is_fine = _exact(_SHARPNESS / np.sqrt(len(group))), len(group) == 1 or m <= 4
        knots = np.linspace(-1.4, 1.4, 5) if is_fine else np.linspace(-1, 1, 3)
        for w, knot in product(directions(group), knots):
            ridge = _softplus(rate * w - _exact(_SHARPNESS * knot)) / _exact(_SHARPNESS)
            terms.append(Term(ridge, 1))
    return _design(x, _exact(_FLOOR), terms)
