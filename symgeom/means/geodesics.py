"""Paths between two distributions that are straight in h, or straight in their escorts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.parser import as_expression
from symgeom.algebra.timelimit import precision_kept
from symgeom.errors import ConvergenceError, InputError
from symgeom.means.curves import curve
from symgeom.means.distributions import Chart, Estimate, Vectors
from symgeom.means.divergence import (
    Space,
    escort_generator,
    escort_of,
    exact_vectors,
    space_of,
    unnormalized_escort,
)
from symgeom.means.generator import Generator, as_generator
from symgeom.means.inversion import EPS, TINY
from symgeom.numeric.blocks import as_floats
from symgeom.numeric.roots import monotone_root


@precision_kept()
def generalized_geodesic(
    q: Any, r: Any, t: Any, generator: Generator | sp.Expr | str, support: Any = None
) -> Any:
    """Return h⁻¹((1 − t) h(q) + t h(r) − κ), where κ makes the total mass 1.

    Parameters
    ----------
    q, r : array_like of shape (K,), or Expr or str
        Probability vectors, or densities of one variable.
    t : float or array_like
        From 0, which gives q, to 1, which gives r. One number for densities.
    generator : Generator, or the formula of one
        ``log(t)`` gives the exponential geodesic and ``t`` the mixture. Where the argument of h⁻¹
        falls below a finite h(0), the probability is 0.
    support : Interval or pair of numbers, optional
        Where the densities live; the whole line by default.

    Returns
    -------
    ndarray of shape ``(*t.shape, K)``, or Expr
        A density holds κ as a Float. Under the logarithm, whose κ has a closed form, vectors and
        `t` may be symbolic, and give a sympy Array.

    Examples
    --------
    >>> generalized_geodesic([0.5, 0.5], [0.1, 0.9], [0, 0.5, 1], "log(t)")
    array([[0.5 , 0.5 ],
           [0.25, 0.75],
           [0.1 , 0.9 ]])
    """
    generator = as_generator(generator)
    if (terms := _exact_terms(q, r, t, generator)) is not None:
        return sp.Array([term / sp.Add(*terms) for term in terms])
    space = space_of({"q": q, "r": r}, generator, support)
    if isinstance(space, Vectors):
        return _along(t, space, lambda s: _point(space, _chord(space, s, generator), generator))
    s = _one_position(t)
    if s in (0, 1):
        return space.formulas["r" if s else "q"]
    kappa = _normalizer(space, _chord(space, s, generator), generator)
    a, b = (generator.formula().doit().subs(generator.t, space.formulas[name]) for name in "qr")
    share = as_expression(t)
    return _density((1 - share) * a + share * b - sp.Float(kappa), generator)


@precision_kept()
def geodesic_normalizer(
    q: Any, r: Any, t: Any, generator: Generator | sp.Expr | str, support: Any = None
) -> Any:
    """Return the κ of `generalized_geodesic`: the root of "total mass = 1".

    Only under the logarithm is it the log of the unnormalised mass.

    Returns
    -------
    Estimate, ndarray of the shape of `t`, or Expr
        An `Estimate` is a float whose ``.error`` carries the quadrature's over to κ.

    Examples
    --------
    >>> round(geodesic_normalizer("normpdf(x)", "normpdf(x - 4)", 0.5, "log(t)"), 9)
    -2.0
    """
    generator = as_generator(generator)
    if (terms := _exact_terms(q, r, t, generator)) is not None:
        return unnormalized_escort(sp.S.One, generator) ** -1 * sp.log(sp.Add(*terms))
    space, positions = space_of({"q": q, "r": r}, generator, support), _positions(t)
    roots = [_normalizer(space, _chord(space, s, generator), generator) for s in positions.flat]
    return np.reshape(roots, positions.shape) if positions.ndim else roots[0]


@precision_kept()
def escort_geodesic(
    p: Any, q: Any, t: Any, generator: Generator | sp.Expr | str, support: Any = None
) -> Any:
    """Return the distribution whose escort is (1 − t) esc p + t esc q.

    This is the mixture geodesic that belongs to `generalized_kl`, and it needs a generator that
    suits that. The arguments and the result are those of `generalized_geodesic`, for numbers.

    Examples
    --------
    >>> escort_geodesic([0.5, 0.5], [0.1, 0.9], 0.5, "log(t)")
    array([0.3, 0.7])
    """
    generator = as_generator(generator)
    space = space_of({"p": p, "q": q}, generator, support)
    (first, p_total), (second, q_total) = (escort_of(space, name, generator) for name in "pq")
    # Normalising an escort is a shift in log(1/h′), just as κ is a shift in h.
    logs = escort_generator(generator, space.largest)

    def chord(s: float) -> Chart:
        return lambda x: np.log((1 - s) * first(x) + s * second(x))

    if isinstance(space, Vectors):
        return _along(t, space, lambda s: _point(space, chord(s), logs))
    s = _one_position(t)
    kappa = _normalizer(space, chord(s), logs)
    a, b = (unnormalized_escort(space.formulas[name], generator) for name in "pq")
    return _density(sp.log((1 - s) / p_total * a + s / q_total * b) - sp.Float(kappa), logs)


def _positions(t: Any) -> Any:
    positions = as_floats(t, "the positions t")
    if not (valid := (positions >= 0) & (positions <= 1)).all():
        raise InputError(
            f"t = {positions[~valid][0]:g} gives one end a negative weight. Keep t in [0, 1]."
        )
    return positions


def _one_position(t: Any) -> float:
    if (positions := _positions(t)).ndim:
        raise InputError("a geodesic of densities takes one t at a time.")
    return float(positions)


def _along(t: Any, space: Vectors, point: Callable[[float], Any]) -> Any:
    positions = _positions(t)
    return np.reshape([point(s) for s in positions.flat], (*positions.shape, len(space.points)))


def _exact_terms(q: Any, r: Any, t: Any, generator: Generator) -> list[sp.Expr] | None:
    """Return the unnormalised geodesic of symbolic vectors, which only the logarithm has."""
    if isinstance(t, sp.Basic) and isinstance(q, list | tuple | np.ndarray):
        q = [as_expression(entry) for entry in q]
    if not (vectors := exact_vectors({"q": q, "r": r}, generator)) or np.ndim(t):
        return None
    share = as_expression(t)
    if share.is_number:
        _positions(share)
    terms = [a ** (1 - share) * b**share for a, b in zip(*vectors.values(), strict=True)]
    if generator.family == "power" and generator.order == 0:
        return terms
    if generator.params or not all(term.is_number for term in terms):
        raise InputError(f"under {generator}, κ has no closed form. Give numbers for the symbols.")
    return None


def _chord(space: Space, s: float, generator: Generator) -> Chart:
    first, second = space.chart("q", generator), space.chart("r", generator)
    if s in (0, 1):
        return second if s else first
    return lambda x: (1 - s) * first(x) + s * second(x)


def _lift(chord: Chart, kappa: float, generator: Generator) -> Chart:
    """Return h⁻¹(chord − κ), cut off at 0."""
    low, high = max(TINY, generator.ends[0]), generator.ends[1]

    def values(x: Any) -> Any:
        y = np.asarray(chord(x) - kappa)
        vanishes = np.isinf(y) & ((y < 0) == generator.increasing)
        lifted = generator.solve(y, low, high)
        lifted = np.where(vanishes | (lifted <= TINY), 0.0, lifted)
        return np.where(np.isnan(y), np.nan, lifted)

    return values


def _normalizer(space: Space, chord: Chart, generator: Generator) -> Estimate:
    """Return the κ at which h⁻¹(chord − κ) has mass 1."""
    sign = 1 if generator.increasing else -1
    region = space.near(lambda x: sign * chord(x))
    floor = curve(generator.formula(), generator.t)(0.0)

    @cache
    def mass(shift: float) -> Estimate:
        try:
            smooth = region.split(lambda x: chord(x) - sign * shift - floor)
            return smooth.total(_lift(chord, sign * shift, generator))
        except ConvergenceError as error:  # far from the root, a rough mass gives the right sign
            return error.attempt

    def excess(shift: float) -> float:
        return float(np.arctan(np.nan_to_num(mass(shift), nan=np.inf) - 1))

    shift = 0.0
    if abs(excess(0.0)) > 4 * EPS + (mass(0.0).error if mass(0.0).error < 1e-9 else 0):
        near, far = 0.0, float(np.sign(excess(0.0))) / 64
        while excess(far) * excess(0.0) > 0 and abs(far) < 1e300:
            near, far = far, far * max(4.0, abs(far) ** 0.25)
        if excess(far) * excess(0.0) <= 0:
            low, high = sorted([near, far])
            shift = float(monotone_root(np.vectorize(excess), 0, low, high, -1, 2 * EPS))
    doubt = abs(mass(shift) - 1) + mass(shift).error
    if not doubt < 1e-8:
        raise ConvergenceError(
            f"no κ gives mass 1 under {generator}: the search ended at mass {mass(shift):.9g}. The "
            "two ends may have no point in common, h⁻¹ may not be integrable once it is shifted, "
            "or it may be too steep for doubles."
        )
    if isinstance(space, Vectors):
        return Estimate(sign * shift)
    step = 1e-6 * (1 + abs(shift))
    return Estimate(sign * shift, doubt * step / abs(mass(shift + step) - mass(shift)))


def _point(space: Vectors, chord: Chart, generator: Generator) -> Any:
    kappa = _normalizer(space, chord, generator)
    with np.errstate(all="ignore"):
        return _lift(chord, kappa, generator)(space.points)


def _density(y: sp.Expr, generator: Generator) -> sp.Expr:
    """Return h⁻¹(y), cut off at 0."""
    density = generator.inverse(y)
    floor = generator.formula().doit().subs(generator.t, 0)
    if not floor.is_real:
        return density
    return sp.Piecewise((density, y > floor if generator.increasing else y < floor), (0, True))
