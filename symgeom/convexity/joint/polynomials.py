"""Prove polynomial terms convex: by real roots in two variables, by sums of squares in more."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise, product

import sympy as sp
from sympy.utilities.iterables import connected_components

from symgeom.convexity.exact import Vector, unit
from symgeom.convexity.joint.squares import is_sos_convex
from symgeom.convexity.sizes import Unproved, is_small
from symgeom.convexity.split import Split, T
from symgeom.convexity.terms.bounds import TermBound
from symgeom.convexity.terms.composition import Convex, both_ways

Group = tuple[int, ...]
"""The indices of the variables that polynomial terms link."""

_MOST_WORK = 7 * 10**8
"""The resultant's cost grows about as the fifth power of the degree, times the length in bits."""


def without_polynomials(split: Split) -> tuple[Split, list[TermBound], str]:
    """Take out the sums of polynomial terms in linked variables, once they are proved convex.

    Such a sum is convex alone, or strictly convex with its part of the quadratic. It is then
    superlinear too, since on each line it is a convex polynomial of degree two or more. The last
    value names the method.
    """
    A, bounds, taken = split.quadratic.as_mutable(), [], set()
    for group, terms in _groups(split):
        taken.update(terms)
        alone, whole = _polynomials(split, group, terms)
        if whole is not None and _is_strictly_convex(whole):
            axes = tuple(unit(i, A.rows) for i in group)
            bounds.append(TermBound((), (), partial(Convex, axes, both_ways(axes))))
            for i, j in product(group, group):
                A[i, j] = 0
        elif not _is_convex(alone):
            raise Unproved
    if not taken:
        raise Unproved
    ridges = tuple(r for r in split.ridges if r.term(split.variables) not in taken)
    rest = tuple(term for term in split.rest if term not in taken)
    is_planar = all(len(group) == 2 for group, _ in _groups(split))
    method = "isolating the real roots of det G" if is_planar else "a sum of squares for G"
    return replace(split, quadratic=A.as_immutable(), ridges=ridges, rest=rest), bounds, method


def doubtful_points(split: Split) -> list[Vector]:
    """Return points at which the polynomial terms are not, or are barely, strictly convex."""
    points = []
    for group, terms in _groups(split):
        if len(group) > 2:
            continue
        alone, whole = _polynomials(split, group, terms)
        determinant = _minors(alone if whole is None else whole)[-1]
        if found := _negative_point(determinant) or _negative_point(_lowered(determinant)):
            for place in found, [t.limit_denominator(1000) for t in found]:
                at = dict(zip(group, place, strict=True))
                points.append(tuple(at.get(i, sp.S.Zero) for i in range(len(split.variables))))
    return points


def _groups(split: Split) -> Iterator[tuple[Group, list[sp.Expr]]]:
    """Yield the polynomial terms with rational coefficients for each group of linked variables."""
    index = {x: i for i, x in enumerate(split.variables)}
    ridges = (r.term(split.variables) for r in split.ridges if r.profile.is_polynomial(T))
    supports = [
        (term, sorted(index[x] for x in term.free_symbols))
        for term in (*ridges, *split.rest)
        if term.free_symbols <= index.keys() and term.is_polynomial() and is_small(term)
    ]
    links = [link for _, support in supports for link in pairwise(support)]
    for linked in connected_components((list(index.values()), links)):
        terms = [term for term, support in supports if support[0] in linked]
        if len(linked) > 1 and sp.Poly(sp.Add(*terms), *index).domain in (sp.ZZ, sp.QQ):
            yield tuple(sorted(linked)), terms


def _polynomials(
    split: Split, group: Group, terms: list[sp.Expr]
) -> tuple[sp.Poly, sp.Poly | None]:
    """Return the sum of the terms, alone and, if it can be split off, with their quadratic."""
    x, block = sp.Matrix([split.variables[i] for i in group]), split.quadratic.extract(group, group)
    alone = sp.Poly(sp.Add(*terms), *x, domain=sp.QQ)
    coupled = any(
        split.quadratic[i, j] for i in group for j in range(len(split.variables)) if j not in group
    )
    if coupled or not all(entry.is_Rational for entry in block):
        return alone, None
    return alone, alone + sp.Poly(x.dot(block * x) / 2, *x, domain=sp.QQ)


def _minors(p: sp.Poly) -> tuple[sp.Poly, sp.Poly, sp.Poly]:
    x, y = p.gens
    xx, yy = p.diff(x, x), p.diff(y, y)
    return xx, yy, xx * yy - p.diff(x, y) ** 2


def _is_convex(p: sp.Poly) -> bool:
    return is_sos_convex(p) if len(p.gens) > 2 else not any(map(_negative_point, _minors(p)))


def _is_strictly_convex(p: sp.Poly) -> bool:
    """If det G is never 0, then G keeps the signature that it has at the origin."""
    if len(p.gens) > 2:
        diagonal = {x**2: p.coeff_monomial(x**2) for x in p.gens}
        margin = sp.Add(*(square * size for square, size in diagonal.items())) / 2**30
        return min(diagonal.values()) > 0 and is_sos_convex(p - margin)
    xx, _, determinant = _minors(p)
    is_definite_at_origin = xx.coeff_monomial(1) > 0 and determinant.coeff_monomial(1) > 0
    return bool(is_definite_at_origin) and _negative_point(_lowered(determinant)) is None


def _lowered(p: sp.Poly) -> sp.Poly:
    """Return a polynomial that is nonnegative only if p is positive, given that p(0) is."""
    return p - p.coeff_monomial(1) / 2**80


@lru_cache(maxsize=64)
def _negative_point(p: sp.Poly) -> Vector | None:
    """Return a point where p(x, y) < 0, if there is one.

    This is a cylindrical algebraic decomposition. The number of roots in y is constant between the
    zeros of the resultant, so one x in each such interval, with one y between each two roots,
    samples every open cell on which p has one sign.
    """
    x, y = p.gens
    if p.is_zero:
        return None
    whole = p.clear_denoms(convert=True)[1]
    if p.total_degree() ** 5 * int(whole.max_norm()).bit_length() > _MOST_WORK:
        raise Unproved
    simple = p.sqf_part().clear_denoms(convert=True)[1].reorder(y, x)
    events = simple.resultant(simple.diff(y)) if simple.degree(y) > 0 else simple
    for a in _between_roots(sp.Poly(events.as_expr(), x)):
        fibre = p.eval(x, a)
        for b in _between_roots(fibre):
            if fibre.eval(b) < 0:
                return a, b
    return None


def _between_roots(p: sp.Poly) -> list[sp.Expr]:
    """Return a rational in each gap between real roots, and one beyond each end."""
    p = p.sqf_part()
    boxes = p.intervals(sqf=True, fast=True) if p.degree() > 0 else []
    while touching := [i for i, (a, b) in enumerate(pairwise(boxes)) if a[1] >= b[0]]:
        for k in {j for i in touching for j in (i, i + 1)}:
            boxes[k] = p.refine_root(*boxes[k], steps=2, fast=True)
    if not boxes:
        return [sp.S.Zero]
    middles = [(a[1] + b[0]) / 2 for a, b in pairwise(boxes)]
    return [
        *middles,
        2 * sp.floor(min(boxes[0][0], 0)) - 1,
        2 * sp.ceiling(max(boxes[-1][1], 0)) + 1,
    ]
