"""The escort distribution, the generalized KL divergence and the gap in Pythagoras' theorem.

With φ = h⁻¹, the escort of p is proportional to φ′(h(p)) = 1/h′(p).
"""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.timelimit import precision_kept
from symgeom.errors import InputError
from symgeom.means.distributions import (
    Chart,
    Densities,
    Estimate,
    Vectors,
    check_lengths,
    value_at_zero,
)
from symgeom.means.generator import Generator, as_generator, numeric_generator
from symgeom.means.mean import as_expressions, is_symbolic
from symgeom.precise.limits import right_limit

Space = Vectors | Densities


@precision_kept()
def escort(p: Any, generator: Generator | sp.Expr | str, support: Any = None) -> Any:
    """Return the escort of a distribution: 1/h′(p), normalised. Under ``log(t)`` it is p itself.

    The arguments are those of `generalized_kl`.

    Returns
    -------
    ndarray of shape (K,), sympy Array of shape (K,), or Expr
        Of the same kind as `p`.

    Examples
    --------
    >>> escort([0.1, 0.9], Generator.power(0.5))
    array([0.25, 0.75])
    """
    generator = as_generator(generator)
    if exact := exact_vectors({"p": p}, generator):
        return sp.Array(_exact_escort(exact["p"], generator))
    space = space_of({"p": p}, generator, support)
    density, total = escort_of(space, "p", generator)
    if isinstance(space, Vectors):
        return density(space.points)
    return unnormalized_escort(space.formulas["p"], generator) / sp.Float(total)


@precision_kept()
def generalized_kl(
    p: Any, q: Any, generator: Generator | sp.Expr | str, support: Any = None
) -> Any:
    """Return D(p, q) = ⟨esc p, h(p) − h(q)⟩, which under ``log(t)`` is Kullback and Leibler's.

    Parameters
    ----------
    p, q : array_like of shape (K,), or Expr or str
        Probability vectors, or densities of one variable.
    generator : Generator, or the formula of one
        h must be increasing and strictly concave, so that h⁻¹ is increasing and strictly convex.
    support : Interval or pair of numbers, optional
        Where the densities live; the whole line by default.

    Returns
    -------
    Estimate or Expr
        A float with the quadrature's ``.error``; or sympy, for vectors of sympy entries. It is
        infinite where q vanishes, p does not, and h(0) = −∞.

    Examples
    --------
    >>> round(generalized_kl([0.5, 0.5], [0.25, 0.75], "log(t)"), 6)
    0.143841
    >>> round(generalized_kl("normpdf(x)", "normpdf(x - 3)", "log(t)"), 9)
    4.5
    """
    generator = as_generator(generator)
    if exact := exact_vectors({"p": p, "q": q}, generator):
        return _exact_divergence(exact["p"], exact["q"], generator)
    return _divergence(space_of({"p": p, "q": q}, generator, support), "p", "q", generator)


@precision_kept()
def pythagorean_gap(
    p: Any, q: Any, r: Any, generator: Generator | sp.Expr | str, support: Any = None
) -> Any:
    """Return D(p, r) − D(p, q) − D(q, r), for the arguments of `generalized_kl`.

    It equals ⟨esc p − esc q, h(q) − h(r)⟩. So it is 0 exactly when the `escort_geodesic` from p and
    the `generalized_geodesic` from r meet at q at a right angle.

    Examples
    --------
    >>> p, q, r = "normpdf(x/2)/2", "normpdf(x)", "normpdf(x - 1)"
    >>> abs(pythagorean_gap(p, q, r, "log(t)")) < 1e-12
    True
    """
    generator, given = as_generator(generator), {"p": p, "q": q, "r": r}
    pairs = ("pr", "pq", "qr")
    if exact := exact_vectors(given, generator):
        a, b, c = (_exact_divergence(exact[i[0]], exact[i[1]], generator) for i in pairs)
        return a - b - c
    space = space_of(given, generator, support)
    a, b, c = (_divergence(space, i[0], i[1], generator) for i in pairs)
    if np.isnan(gap := a - b - c):
        raise InputError("two of the three divergences are infinite, so the gap has no value.")
    return Estimate(gap, a.error + b.error + c.error)


def space_of(given: dict[str, Any], generator: Generator, support: Any) -> Space:
    """Return the vectors or the densities, checked."""
    numeric_generator(generator).formula()
    kinds = {isinstance(v, str | sp.Expr) and not hasattr(v, "shape") for v in given.values()}
    if kinds == {True}:
        return Densities(given, support)
    if len(kinds) > 1 or support is not None:
        raise InputError("give either probability vectors alone, or densities and their support.")
    return Vectors(given)


def exact_vectors(given: dict[str, Any], generator: Generator) -> dict[str, list[sp.Expr]]:
    """Return vectors of sympy entries if the result is to be exact, and otherwise nothing."""
    if not (generator.params or any(map(is_symbolic, given.values()))):
        return {}
    vectors = {name: as_expressions(value) for name, value in given.items()}
    if any(vector.ndim != 1 for vector in vectors.values()):
        return {}
    check_lengths(vectors)
    for name, vector in vectors.items():
        excess = sp.expand(sum(vector) - 1)
        if any(entry.is_negative for entry in vector) or (excess.is_number and abs(excess) > 1e-6):
            raise InputError(f"{name} = {list(vector)} is not a probability vector.")
    return {name: list(vector) for name, vector in vectors.items()}


def unnormalized_escort(value: sp.Expr, generator: Generator) -> sp.Expr:
    """Return 1/h′ at a sympy value."""
    return (1 / sp.diff(generator.formula().doit(), generator.t)).subs(generator.t, value)


@lru_cache(maxsize=64)
def escort_generator(generator: Generator, largest: sp.Expr) -> Generator:
    """Return log(1/h′) up to the `largest` value. It increases iff h is strictly concave."""
    t = generator.t
    if not generator.increasing:
        raise InputError(
            f"{generator} decreases, so its divergence would be negative. Use -({generator.h})."
        )
    domain = generator.domain & sp.Interval.Lopen(0, largest)
    positive = sp.Dummy(positive=True)
    weight = sp.factor_terms(unnormalized_escort(positive, generator))
    try:
        logs = Generator(sp.expand_log(sp.log(weight)).xreplace({positive: t}), t, domain)
    except InputError:
        logs = None
    if logs is None or not logs.increasing:
        raise InputError(
            f"{generator} is not smooth and strictly concave for {t} from 0 to {largest}: its "
            "inverse is not strictly convex, so the divergence could be negative. "
            "Use one that is, such as log(t) or Generator.power(p) with p < 1."
        )
    return logs


def escort_of(space: Space, name: str, generator: Generator) -> tuple[Chart, Estimate]:
    """Return the escort of a distribution, and the constant that normalised it."""
    space.chart(name, generator)
    logs = space.chart(name, escort_generator(generator, space.largest))
    total = space.total(lambda x: np.exp(logs(x)))
    if not 0 < total < np.inf:
        raise InputError(f"the escort of {name} under {generator} has mass {total}.")
    return lambda x: np.exp(logs(x)) / total, total


def _divergence(space: Space, p: str, q: str, generator: Generator) -> Estimate:
    weight, total = escort_of(space, p, generator)
    first, second = space.chart(p, generator), space.chart(q, generator)
    if not space.dominates(q, p) and value_at_zero(generator) == -np.inf:
        return Estimate(np.inf)

    def term(x: Any) -> Any:
        w, a = weight(x), first(x)
        # For a concave h, h(p)/h′(p) vanishes with p.
        return np.where((w > 0) & np.isfinite(a), w * (a - second(x)), 0.0)

    value = space.total(term)
    error = value.error + abs(value) * total.error / total if np.isfinite(value) else 0.0
    return Estimate(0.0 if -1e-12 < value < 0 else value, error)


def _exact_escort(p: list[sp.Expr], generator: Generator) -> list[sp.Expr]:
    if not generator.params:
        escort_generator(generator, sp.S.One)
    weights = [_at(unnormalized_escort(generator.t, generator), generator, x) for x in p]
    return [weight / sp.Add(*weights) for weight in weights]


def _exact_divergence(p: list[sp.Expr], q: list[sp.Expr], generator: Generator) -> sp.Expr:
    h, terms = generator.formula().doit(), zip(_exact_escort(p, generator), p, q, strict=True)
    return sp.Add(*(w * (_at(h, generator, a) - _at(h, generator, b)) for w, a, b in terms if w))


def _at(expr: sp.Expr, generator: Generator, x: sp.Expr) -> sp.Expr:
    if not x.is_zero:
        generator.check_symbolic(x)
        return expr.subs(generator.t, x)
    if (limit := right_limit(expr, generator.t)) is None:
        raise InputError(
            f"the limit of {expr} at {generator.t} = 0 was not found. Avoid probabilities of 0, "
            "or give the generator's parameters values."
        )
    return limit
