"""Concrete potentials at which a false identity fails.

Each is ψ = base(x) + Σ uᵅ hₐ(x) with a strongly convex base and convex hₐ, so it defines a density
for all u ≥ 0, and it is read at u = 0. With quartic hₐ on a quadratic base, an integral is a sum of
normal moments and is exact. With exponentials no derivative vanishes.

An arbitrary reference is tried as a product of one density, sheared and moved to g(0).
"""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions

from symgeom.calculus.concrete import Concrete
from symgeom.calculus.graphs import P0, PSI, V
from symgeom.calculus.terms import Term
from symgeom.precise.ball_arithmetic import Ball, Imprecise, Scope, Undefined
from symgeom.precise.context import mp, precision
from symgeom.precise.quadrature import Accuracy, integral

_DIGITS, _BITS = 30, 100
_ACCURACY = Accuracy(1e-9, 1e-9, 1e-15, step=1 / 4, reach=(1.5, 4))
_TRIALS = [sp.Rational(n, 3) for n in (2, 6, 9, -2, -6, -9)]

Profile = Callable[[sp.Expr], sp.Expr]


class Witness(NamedTuple):
    """Values at which two sides differ, and the sides there."""

    values: dict[Any, Any]
    sides: tuple[sp.Expr, sp.Expr]
    entry: tuple[int, ...]


class _Trial(NamedTuple):
    """A dimension, a seed, the hₐ and −log q as functions of one variable, and how to integrate."""

    m: int
    seed: int
    profile: Profile
    reference: Profile
    integrate: Any = None


def pointwise_witness(lhs: Term, rhs: Term, below: bool = False) -> Witness | None:
    """Look for a potential at which two terms differ at x = 0, or the first is `below`."""
    references = [_gumbel, _bimodal] if lhs.reference == "any" else [_gumbel]
    trials = product((1, 2, 3, 4), (0, 1), [sp.exp], references)
    return _first(lhs, rhs, [_Trial(*trial) for trial in trials], below)


def integral_witness(lhs: Term, rhs: Term) -> Witness | None:
    """Look for a potential at which the integrals of two terms differ."""
    exact = [_Trial(m, 0, _quartic, _wide_normal, _normal_moments) for m in (1, 2, 3)]
    others = [_Trial(1, 1, sp.exp, _wide_normal, _quadrature)]
    if V in lhs.jets() | rhs.jets():  # a normal has no third derivative
        others[:0] = [_Trial(1, 0, _quartic, _flat_top, f) for f in (_normal_moments, _quadrature)]
    return _first(lhs, rhs, [*exact[:2], *others, exact[2]], False)


def _first(lhs: Term, rhs: Term, trials: list[_Trial], below: bool) -> Witness | None:
    return next(filter(None, (_compare(lhs, rhs, trial, below) for trial in trials)), None)


def _gumbel(t: sp.Expr) -> sp.Expr:
    return t + 2 * sp.exp(-t) - sp.log(2)


def _wide_normal(t: sp.Expr) -> sp.Expr:
    return (t - 1) ** 2 / 4 + sp.log(2 * sp.sqrt(sp.pi))


def _flat_top(t: sp.Expr) -> sp.Expr:
    return ((t + 2) / 4) ** 4 + sp.log(8 * sp.gamma(sp.Rational(5, 4)))


def _bimodal(t: sp.Expr) -> sp.Expr:
    """Return −log q for two normals, between which it is concave."""
    return -sp.log((sp.exp(-((t - 2) ** 2)) + 2 * sp.exp(-((t + 2) ** 2))) / (3 * sp.sqrt(sp.pi)))


def _quartic(t: sp.Expr) -> sp.Expr:
    return t**4


def _compare(lhs: Term, rhs: Term, trial: _Trial, below: bool) -> Witness | None:
    m, seed, profile, reference, integrate = trial
    rng = random.Random(seed)
    jets, constants = lhs.jets() | rhs.jets(), lhs.constants() | rhs.constants()
    params = {a: sp.Symbol(a, real=True) for jet in jets for a in jet.subscripts}
    params |= {s.name: s for s in constants}
    stem = "x" * (1 + max((len(a) for a in params if a.startswith("x")), default=0))
    x = sp.symbols(f"{stem}1:{m + 1}", real=True)
    at = dict.fromkeys((params[a] for a in sorted(params)), sp.S.Zero)
    for s in sorted(constants, key=str):
        if not (allowed := [v for v in _TRIALS if check_assumptions(v, s)]):
            return None
        at[s] = rng.choice(allowed)

    def form() -> sp.Expr:
        return sp.Add(*(rng.choice((-2, -1, 1, 2, 3)) * v for v in x)) / 2

    def convex() -> sp.Expr:
        shift = 0 if profile is sp.exp else 1
        return sp.Add(*(rng.randint(1, 3) * profile(form() + shift) for _ in range(m)))

    def normal() -> sp.Expr:
        return sp.exp(-sum((v - rng.choice((-1, 1, 2))) ** 2 for v in x)) / sp.sqrt(sp.pi) ** m

    bend = convex() if profile is sp.exp else (form() + 1) ** 2
    functions = {PSI.name: sum(v**2 for v in x) / 2 + bend}
    for name, subscripts in sorted({jet[:2] for jet in jets} - {PSI[:2], V[:2]}):
        if name == P0.name:
            functions[name] = (normal() + normal()) / 2 if profile is sp.exp else normal()
        else:
            weight = sp.Mul(*(params[a] - at[params[a]] for a in subscripts))
            functions[name] = functions.get(name, 0) + weight * convex()
    origin = dict.fromkeys(x, sp.S.Zero)
    if V in jets:
        t = [v - bend.diff(v).xreplace(origin) for v in x]
        functions[V.name] = sp.Add(*(reference(sp.Add(*t[: i + 1])) for i in range(m)))
    if integrate is None:
        at |= origin
    concrete = Concrete(functions, x, params, at)
    indices = product(range(m), repeat=lhs.rank)
    for index, left, right in zip(
        indices, concrete.entries(lhs), concrete.entries(rhs), strict=True
    ):
        if integrate is not None:
            left, right = integrate(left, x), integrate(right, x)
        if left is None or right is None or not _differ(left, right):
            continue
        if not below or (left - right).evalf(_DIGITS) < 0:
            named = {
                sp.Function("V" if name == V.name else name): sp.Lambda(x, f)
                for name, f in functions.items()
            }
            return Witness(named | at, (left, right), index)
    return None


def _differ(left: sp.Expr, right: sp.Expr) -> bool:
    if not (left.is_real and right.is_real):
        return False
    if left.has(sp.Float) or right.has(sp.Float):
        return bool(abs(left - right) > 1e-6 * (1 + abs(left) + abs(right)))
    try:
        return bool((left - right).evalf(_DIGITS, strict=True))
    except sp.core.evalf.PrecisionExhausted:
        return False


def _normal_moments(integrand: sp.Expr, x: Sequence[sp.Symbol]) -> sp.Expr | None:
    """Integrate a sum of polynomials times Gaussians exactly. None for any other integrand."""
    masks: dict[sp.Expr, sp.Dummy] = {}

    def mask(e: sp.Expr) -> sp.Expr:
        if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer and e.exp > 0):
            return e.func(*map(mask, e.args))
        return e if e.is_Rational or e in x else masks.setdefault(e, sp.Dummy())

    masked = mask(integrand)
    polynomial = sp.ring([*x, *masks.values()], sp.QQ)[0].from_expr(masked)
    gaussian, total = cache(_gaussian), sp.S.Zero
    for powers, coefficient in polynomial.terms():
        weight = sp.Mul(*(e**k for e, k in zip(masks, powers[len(x) :], strict=True)))
        if (found := gaussian(weight, tuple(x))) is None:
            return None
        mass, moment = found
        total += mass * (sp.QQ.to_sympy(coefficient) * moment(powers[: len(x)]))
    return total


def _gaussian(weight: sp.Expr, x: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, Any] | None:
    """Return the mass of a Gaussian weight and the function that gives its moments."""
    constant, moving = weight.as_independent(*x, as_Add=False)
    exponent = sp.expand(sp.log(moving))
    if not exponent.is_polynomial(*x) or sp.total_degree(exponent, *x) != 2:
        return None
    precision, origin = -sp.hessian(exponent, x), dict.fromkeys(x, sp.S.Zero)
    if not precision.is_positive_definite:
        return None
    covariance = precision.inv()
    mean = covariance * sp.Matrix([exponent.diff(v).xreplace(origin) for v in x])
    peak = sp.exp(exponent.xreplace(dict(zip(x, mean, strict=True))))

    def lowered(powers: tuple[int, ...], i: int) -> tuple[int, ...]:
        return tuple(k - (j == i) for j, k in enumerate(powers))

    @cache
    def moment(powers: tuple[int, ...]) -> sp.Expr:  # Stein's lemma
        if not any(powers):
            return sp.S.One
        i = powers.index(max(powers))
        rest = lowered(powers, i)
        spread = (covariance[i, j] * k * moment(lowered(rest, j)) for j, k in enumerate(rest) if k)
        return mean[i] * moment(rest) + sum(spread)

    return constant * peak * sp.sqrt((2 * sp.pi) ** len(x) / precision.det()), moment


def _quadrature(integrand: sp.Expr, x: Sequence[sp.Symbol]) -> sp.Expr | None:
    def f(t: Any) -> Ball:
        scope = Scope(mp, {x[0]: Ball(t, mp.zero)})
        return scope.ball(scope.value(integrand))

    with precision(_BITS), suppress(Imprecise, Undefined):
        return sp.Expr._from_mpmath(integral(mp, f, [-mp.inf, mp.inf], _ACCURACY).mid, 53)
    return None
