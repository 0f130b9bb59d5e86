"""Search for a point where G is not positive definite, or a ray without superlinear growth.

A search in floats finds candidates, and each is confirmed in interval or exact arithmetic.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeom.convexity.exact import Vector, along, centres, dot, on_line, value_at
from symgeom.convexity.interval import enclose, iv, sign
from symgeom.convexity.matrices import common_kernel, projected
from symgeom.convexity.profiles.infimum import derived, infimum
from symgeom.convexity.profiles.piecewise import limit, smooth_pieces
from symgeom.convexity.profiles.tails import is_bounded_above
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Ridge, Split, T
from symgeom.convexity.terms.composition import both_ways, superlinear_sides
from symgeom.numeric.blocks import Array

Hessian = Callable[[Array], Array]
"""Maps points of shape (n, m) to matrices of shape (n, m, m)."""

_SPECIAL_POINTS = 60
_CLEAR = sp.S.Half**30  # more than the rounding of floats explains
_STARTS, _ROUNDS, _PARENTS, _CHILDREN = 1200, 40, 8, 24


class Counterexample(NamedTuple):
    """A point where G is not positive definite, with an estimate of its least eigenvalue."""

    point: Vector
    eigenvalue: float


def least_convex_points(split: Split) -> list[Vector]:
    """Return exact points where terms are least convex. Only these can show a singular G."""
    points = dict.fromkeys([*centres(split), *_lowest_points(split)])
    return list(filter(split.domain.contains, points))


def search_witness(split: Split, hessian: Hessian) -> Counterexample | None:
    """Minimise the least eigenvalue of G, and its ratio to the largest, from many starts."""
    rng = np.random.default_rng(0)
    anchors, squeezed = np.array(least_convex_points(split), dtype=float), split.domain.squeezed
    starts = anchors[rng.integers(len(anchors), size=_STARTS)]
    starts += rng.normal(size=starts.shape) * 10 ** rng.uniform(-2, 3, (_STARTS, 1))
    for is_relative in False, True:
        x = np.concatenate([anchors, starts])
        for _ in range(_ROUNDS):
            low, high = _extremes(hessian(squeezed(x)))
            merit = low / high if is_relative else low + 1e-12 * high
            best = x[np.argsort(np.nan_to_num(merit, nan=np.inf))[:_PARENTS]]
            if (clear := x[low < -1e-3 * high]).size:  # a near point is easier to understand
                best = clear[np.argsort(np.linalg.norm(clear, axis=1))[:_PARENTS]]
                break
            x = np.concatenate([best, _scattered(best, rng)])
        best = squeezed(best)
        points = [tuple(map(sp.Rational, p)) for p in best[_extremes(hessian(best))[0] <= 0]]
        if found := witness_among(split, hessian, [*points[:4], _simple(best[0], 12)]):
            return found
    return None


def _scattered(parents: Array, rng: np.random.Generator) -> Array:
    """Return neighbours of the points, at many distances both absolute and relative."""
    shape, m = (_CHILDREN, len(parents), 1), parents.shape[1]
    size = 1 + np.linalg.norm(parents, axis=1, keepdims=True) * rng.integers(2, size=shape)
    steps = size * 10 ** rng.uniform(-4, 0.5, shape) * rng.normal(size=(*shape[:2], m))
    return (parents + steps / np.sqrt(m)).reshape(-1, m).clip(-1e8, 1e8)


def slow_direction(split: Split) -> Vector | None:
    """Return a d along which the slope of ψ is shown to stay below the η·d of a reference point."""
    domain = split.domain
    origin = domain.centre(len(split.variables))
    for d in dict.fromkeys(_rays(split) if domain.is_onto else ()):
        with suppress(Unproved):
            if domain.segment(origin, d)[1].is_finite:
                continue
            needed = dot(d, (domain.targets(i)[sign(entry) > 0] for i, entry in enumerate(d)))
            last = smooth_pieces(on_line(split, origin, d), sp.S.Zero)[-1].formula
            if needed.is_finite:
                if sign(needed - _CLEAR - limit(derived(last, 1), sp.oo, -1)) > 0:
                    return d
            elif is_bounded_above(last / T) or is_bounded_above(derived(last, 1)):
                return d
    return None


def _rays(split: Split) -> Iterator[Vector]:
    from scipy.optimize import linprog

    m = len(split.variables)
    sides = (superlinear_sides(_signed(r), (r.direction,), split.range_of(r)) for r in split.ridges)
    superlinear = [w for directions in sides for w in directions]
    yield from both_ways(common_kernel([*split.quadratic.tolist(), *superlinear], m))
    if kernel := common_kernel(split.quadratic.tolist(), m):
        yield from both_ways(kernel)
        if len(rows := projected(superlinear, kernel)):
            found = linprog(rows.sum(axis=0), rows, np.zeros(len(rows)), bounds=(-1, 1))
            if found.success and found.x.any():
                yield tuple(sp.Matrix([_simple(found.x, 1000)]) * sp.Matrix(kernel))
    if m <= 3:
        yield from (d for d in product(*[map(sp.Integer, (0, 1, -1)) for _ in range(m)]) if any(d))


def _signed(ridge: Ridge) -> sp.Expr:
    return ridge.profile if sign(ridge.weight) > 0 else -ridge.profile


def _lowest_points(split: Split) -> list[Vector]:
    """Return points that put one, two or all of the ridges where they are least convex."""
    ridges = sorted(split.ridges, key=lambda r: float(r.weight) > 0)[:12]
    centre, options = split.domain.centre(len(split.variables)), []
    for r in ridges:
        places = infimum(_signed(r), 2, *split.range_of(r)).places or (sp.S.Zero,)
        lead = r.lead
        w, start = tuple(entry / lead for entry in r.direction), dot(r.direction, centre) + r.offset
        options.append([(w, (t - start) / lead) for t in places[:2]])
    sizes = dict.fromkeys((1, len(ridges), 2, 3))
    groups = (g for n in sizes if 0 < n <= len(split.variables) for g in combinations(options, n))
    points = []
    for choice in islice((c for group in groups for c in product(*group)), _SPECIAL_POINTS):
        directions, targets = zip(*choice, strict=True)
        if (inverse := _right_inverse(directions)) is not None:
            points.append(tuple(x + dot(w, targets) for x, w in zip(centre, inverse, strict=True)))
    return points


@lru_cache(maxsize=256)
def _right_inverse(directions: tuple[Vector, ...]) -> list[list[sp.Expr]] | None:
    W = sp.Matrix(directions).applyfunc(lambda e: e if e.is_Rational else sp.Rational(float(e)))
    exact = W.to_DM().to_field()
    gram = exact * exact.transpose()
    return (exact.transpose() * gram.inv()).to_Matrix().tolist() if gram.det() else None


def _extremes(G: Array) -> tuple[Array, Array]:
    """Return the least eigenvalues and the spectral radii; NaN where G is not finite."""
    usable = np.isfinite(G).all(axis=(1, 2))
    values = np.full(G.shape[:2], np.nan)
    values[usable] = np.linalg.eigvalsh(G[usable])
    return values[:, 0], abs(values).max(axis=1) + 1e-300


def witness_among(split: Split, hessian: Hessian, points: list[Vector]) -> Counterexample | None:
    """Return the point of least eigenvalue at which G is confirmed not to be definite."""
    if not (points := list(filter(split.domain.contains, points))):
        return None
    G = hessian(np.array(points, dtype=float))
    G = np.where(np.isfinite(G).all(axis=(1, 2), keepdims=True), G, 0)
    low, high = _extremes(G)
    order = np.argsort(low.clip(-1e30, 1e30).astype(np.float32), kind="stable")  # ties stay tied
    for i in order[(low <= 1e-9 * np.maximum(high, 1))[order]][:12]:
        size = np.sqrt(abs(np.diag(G[i])))
        size[size < 1e-150] = 1
        vectors = (
            np.linalg.eigh(G[i])[1][:, 0],
            np.linalg.eigh(G[i] / np.outer(size, size))[1][:, 0] / size,
        )
        trials = [_simple(vectors[0] / abs(vectors[0]).max(), 1000)]
        trials += [tuple(map(sp.Rational, v)) for v in vectors]
        for v in dict.fromkeys([*trials, *common_kernel(split.quadratic.tolist(), len(size))[:3]]):
            with suppress(Unproved):
                if _curvature_sign(split, points[i], v) <= 0:
                    return Counterexample(points[i], min(float(low[i]), 0.0))
    return None


def _curvature_sign(split: Split, x: Vector, v: Vector) -> int:
    """Return the sign of vᵀG(x)v."""
    terms = [(_form(split.quadratic, v), sp.S.One, sp.S.Zero)]
    for r in split.ridges:
        if (slope := dot(r.direction, v)) != 0:
            terms.append(
                (r.weight * slope**2, *_curvature(r.profile, dot(r.direction, x) + r.offset))
            )
    if split.rest:
        rest = along(replace(split, ridges=()), x, v)
        terms.append((sp.S.One, *_curvature(rest, sp.S.Zero, reach=sp.S.Half**20)))
    total = sum((enclose(c) * enclose(h, {T: enclose(t)}) for c, h, t in terms), iv.zero)
    if 0 not in total:
        return 1 if total.a > 0 else -1
    return sign(sp.Add(*(c * value_at(h, t) for c, h, t in terms)))


def _curvature(f: sp.Expr, t: sp.Expr, reach: sp.Expr = sp.oo) -> tuple[sp.Expr, sp.Expr]:
    """Return a formula for f″ at t, with t. Where two pieces meet it is the larger limit."""
    try:
        pieces = smooth_pieces(f, -reach, reach)
    except Unproved:  # it may be smooth near t, or cancel the kink of another term elsewhere
        pieces = smooth_pieces(f, t - sp.S.Half**20, t + sp.S.Half**20)
    for piece, following in zip(pieces, (*pieces[1:], None), strict=True):
        side = sign(piece.stop - t)
        if side == 0 and following:
            left, right = derived(piece.formula, 2), derived(following.formula, 2)
            return sp.Max(limit(left, t, -1), limit(right, t, 1)), t
        if side > 0:
            return derived(piece.formula, 2, tidy=False), t
    raise Unproved


def _form(A: sp.ImmutableMatrix, v: Vector) -> sp.Expr:
    return dot(v, (dot(row, v) for row in A.tolist()))


def _simple(numbers: Array, denominator: int) -> Vector:
    return tuple(sp.Rational(float(number)).limit_denominator(denominator) for number in numbers)
