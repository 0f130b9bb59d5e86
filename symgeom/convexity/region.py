"""Turn the bounds on the terms into a region of parameters with a convex, superlinear potential."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise, product

import sympy as sp

from symgeom.algebra.stand_ins import Opaque
from symgeom.convexity.domain import middle_of
from symgeom.convexity.ends import growth_directions
from symgeom.convexity.exact import Vector, factored
from symgeom.convexity.interval import sign
from symgeom.convexity.joint.crossing import require_definite
from symgeom.convexity.joint.parallel import Inconclusive, by_direction, sum_bounds
from symgeom.convexity.matrices import (
    add_outer,
    common_kernel,
    is_definite,
    projected,
    spans,
    spans_positively,
)
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.sizes import Unproved, unwrapped
from symgeom.convexity.split import Split
from symgeom.convexity.terms.bounds import TermBound, term_bounds

RankOne = tuple[tuple[sp.Expr, ...], Vector]

_MOST_VERTICES = 4
_LARGEST_PENCIL, _LARGEST_MINOR = 6, 4


@dataclass(frozen=True)
class ProvedRegion:
    """Parameter values that are proved to give a density, in the form that a barrier needs.

    Attributes
    ----------
    strict : dict
        Expressions that must be nonnegative, or positive if marked.
    base : ImmutableMatrix of shape (m, m), or None if no matrix inequality is needed
    terms : tuple of (alternatives, direction)
        ``base + sum(min(alternatives) * outer(direction, direction))`` must be positive definite.
    """

    strict: dict[sp.Expr, bool]
    base: sp.ImmutableMatrix | None = None
    terms: tuple[RankOne, ...] = ()

    @property
    def constraints(self) -> tuple[sp.Rel, ...]:
        """The scalar conditions, each as ``expr > 0`` or ``expr >= 0``."""
        return tuple((sp.Gt if s else sp.Ge)(e, 0, evaluate=False) for e, s in self.strict.items())


def find_region(
    split: Split, assumed: ParameterConditions, given: Iterable[TermBound] = ()
) -> ProvedRegion:
    """Return a region within `assumed`, for an exact split plus terms with `given` bounds."""
    if split.params and split.domain.support:  # terms that are steep at two ends help each other
        with suppress(Unproved):
            return _find(split, assumed, tuple(given), merge=True)
    with suppress(Unproved):
        return _find(split, assumed, tuple(given), merge=False)
    if not split.params:
        # Merging can still succeed: for radial terms, and for ridges on a part of the line.
        with suppress(Unproved if len(split.rest) > 1 or split.domain.support else Inconclusive):
            return _find_by_direction(split, assumed, tuple(given))
    return _find(split, assumed, tuple(given), merge=True)


def required_region(required: ParameterConditions) -> ProvedRegion:
    """Return the region of the scalar conditions alone."""
    return _region(required, None, ())


def require_crossing(split: Split) -> None:
    """Raise `Unproved` unless subdivision shows G to be uniformly definite, for given values."""
    groups = by_direction(split.ridges)
    if split.params or len(groups) < 3:
        raise Unproved
    others = replace(split, ridges=())
    base, _ = _lower_matrix(others, list(term_bounds(others, ParameterConditions(), merge=False)))
    require_definite(base, groups)


def vertices(base: sp.ImmutableMatrix, terms: Sequence[RankOne]) -> list[sp.ImmutableMatrix] | None:
    """Return matrices that are all definite just when base + Σ min(…) w wᵀ is, if they are few."""
    groups = defaultdict(list)
    for alternatives, w in terms:
        size = abs(next(a for a in alternatives if a != 0).as_coeff_Mul()[0])
        groups[frozenset(a / size for a in alternatives)].append((size, w))
        if 2 ** len(groups) > _MOST_VERTICES:
            return None
    choices = [[[(a * c, w) for c, w in g] for a in sp.ordered(key)] for key, g in groups.items()]
    return [add_outer(base, chain(*choice)) for choice in product(*choices)]


def blocks(matrix: sp.ImmutableMatrix) -> list[sp.ImmutableMatrix]:
    """Return the distinct diagonal blocks."""
    return list(dict.fromkeys(matrix.extract(i, i) for i in matrix.connected_components()))


def as_scalars(block: sp.ImmutableMatrix) -> list[sp.Expr] | None:
    """Return expressions that are all positive just when the block is definite, if it is simple."""
    if not block.free_symbols:
        return [] if is_definite(block) else [sp.S.Zero]
    if block.rows == 1:
        return [block[0]]
    if block.rows > _LARGEST_PENCIL:
        return None
    atoms = {atom for entry in block for atom in entry.as_coefficients_dict()} - {1, 0}
    if len(atoms) != 1:
        return None
    # B + sM is definite on one interval of s, whose ends are roots of the determinant
    atom, s = atoms.pop(), sp.Dummy()
    pencil = block.applyfunc(lambda e: (c := e.as_coefficients_dict())[1] + c[atom] * s)
    roots = list(dict.fromkeys(sp.Poly(pencil.to_DM().charpoly()[-1].as_expr(), s).real_roots()))
    if not roots or any(root.has(sp.CRootOf) for root in roots):
        return None
    for low, high in pairwise([-sp.oo, *roots, sp.oo]):
        if is_definite(pencil.xreplace({s: middle_of(low, high)})):
            return [gap for gap in (atom - low, high - atom) if not gap.has(sp.oo, -sp.oo)]
    return [sp.S.Zero]


def limits(strict: dict[sp.Expr, bool]) -> dict[sp.Expr, bool]:
    """Write the constraints that are linear in one parameter as ±p + c, and keep the tightest."""
    ends: dict[sp.Expr, tuple[sp.Expr, bool]] = {}
    others = {}
    for expr, is_strict in strict.items():
        shift, varying = expr.as_independent(*expr.free_symbols, as_Add=True)
        size, p = varying.as_independent(*expr.free_symbols, as_Add=False)
        if not p.is_Symbol:
            others[expr] = is_strict
            continue
        side, shift = sign(size) * p, shift if size == 1 else sp.radsimp(shift / abs(size))
        order = sign(shift - ends[side][0]) if side in ends else -1
        if order < 0 or (order == 0 and is_strict):
            ends[side] = shift, is_strict
    for side, (shift, is_strict) in ends.items():
        if is_strict and sign(shift) <= 0:
            others.pop(side**2, None)
        if -side in ends and sign(shift + ends[-side][0]) <= 0:
            raise Unproved
    return {side + shift: is_strict for side, (shift, is_strict) in ends.items()} | others


def _find(
    split: Split, assumed: ParameterConditions, given: tuple[TermBound, ...], merge: bool
) -> ProvedRegion:
    required = assumed.copy()
    bounds = [*given, *term_bounds(split, required, merge)]
    base, terms = _lower_matrix(split, bounds)
    if split.params:
        helping = (w for bound in bounds if bound.can_help for _, w in bound.squares)
        if flat := common_kernel([*split.quadratic.tolist(), *helping], base.rows):
            required = assumed.copy()
            bounds = [*given, *term_bounds(split, required, merge, flat)]
            base, terms = _lower_matrix(split, bounds)
    if kernel := common_kernel([*base.tolist(), *(w for _, w in terms)], base.rows):
        _require_cover(split, kernel, bounds, required)
        base = add_outer(base, ((sp.S.One, v) for v in kernel))
    elif split.params and flat:
        raise Unproved
    if required.covariates:
        base, terms = _without_covariates(base, terms, required)
    corners = vertices(base, terms)
    scalars = [as_scalars(block) for corner in corners or () for block in blocks(corner)]
    if any(found == [0] for found in scalars):
        raise Unproved
    if corners is None or None in scalars:
        return _region(required, base, terms)
    for found in scalars:
        for expr in found or ():
            required.positive(expr)
    return required_region(required)


def _find_by_direction(
    split: Split, assumed: ParameterConditions, given: tuple[TermBound, ...]
) -> ProvedRegion:
    groups = by_direction(split.ridges)
    others = replace(split, ridges=tuple(group[0] for group in groups if len(group) == 1))
    if len(others.ridges) == len(groups):
        raise Unproved
    bounds = term_bounds(others, assumed.copy(), merge=False)
    base, _ = _lower_matrix(others, [*given, *bounds])
    sums = sum_bounds(base, [group for group in groups if len(group) > 1])
    return _find(others, assumed, (*given, *sums), merge=False)


def _lower_matrix(
    split: Split, bounds: list[TermBound]
) -> tuple[sp.ImmutableMatrix, tuple[RankOne, ...]]:
    terms = list(_terms(bounds))
    single = ((alternatives[0], w) for alternatives, w in terms if len(alternatives) == 1)
    return add_outer(split.quadratic, single), tuple(term for term in terms if len(term[0]) > 1)


def _terms(bounds: list[TermBound]) -> Iterator[RankOne]:
    for bound in bounds:
        for c, w in bound.squares if bound.alternatives else ():
            yield tuple(dict.fromkeys(c * a for a in bound.alternatives)), w


def _without_covariates(
    base: sp.ImmutableMatrix, terms: tuple[RankOne, ...], required: ParameterConditions
) -> tuple[sp.ImmutableMatrix, tuple[RankOne, ...]]:
    """Turn the covariates' part of the matrix inequality into scalar ones, and return the rest."""
    covariates = required.covariates
    varying, fixed = sp.sift(terms, lambda t: sp.Tuple(*chain(*t)).has(*covariates), binary=True)
    if not (varying or base.has(*covariates)):
        return base, terms
    if (corners := vertices(base, terms)) is None:  # terms that are never negative can be left out
        is_base_fixed = not base.has(*covariates)
        required.prefers_strict = False
        for alternatives, _ in varying if is_base_fixed else terms:
            for alternative in alternatives:
                required.nonnegative(alternative)
        if is_base_fixed:
            return base, tuple(fixed)
    for block in (block for corner in corners or [base] for block in blocks(corner)):
        if (scalars := as_scalars(block)) is None:
            if block.rows > _LARGEST_MINOR:
                raise Unproved
            scalars = [factored(block[:k, :k].det("berkowitz")) for k in range(1, block.rows + 1)]
        for expr in scalars:
            required.positive(expr)
    return sp.ImmutableMatrix.eye(base.rows), ()


def _require_cover(
    split: Split, kernel: tuple[Vector, ...], bounds: list[TermBound], required: ParameterConditions
) -> None:
    """On the kernel of the lower bound, the remainders must be strictly convex and superlinear."""
    shapes = [bound.remainder() for bound in bounds]
    strict = [w for shape in shapes for w in shape.strict]
    superlinear = growth_directions(split, (w for shape in shapes for w in shape.superlinear))

    def is_covered() -> bool:
        return bool(spans(projected(strict, kernel))) and (
            not split.domain.is_onto or spans_positively(projected(superlinear, kernel))
        )

    if not is_covered():  # a direction that a parameter only scales counts once that has a sign
        strict, superlinear = ([_unscaled(w, required) for w in ws] for ws in (strict, superlinear))
        if not is_covered():
            raise Unproved


def _unscaled(w: Vector, required: ParameterConditions) -> Vector:
    lead = next((entry for entry in w if entry != 0), sp.S.One)
    if lead.is_number or not all((entry / lead).is_number for entry in w):
        return w
    side = required.sign(lead)
    return tuple(side * entry / lead for entry in w)


def _region(
    required: ParameterConditions, base: sp.ImmutableMatrix | None, terms: tuple[RankOne, ...]
) -> ProvedRegion:
    strict = {unwrapped(expr): is_strict for expr, is_strict in limits(required.strict).items()}
    if sp.Tuple(*{e for term in terms for part in term for e in part}).has(Opaque):
        terms = tuple((tuple(map(unwrapped, a)), tuple(map(unwrapped, w))) for a, w in terms)
    return ProvedRegion(strict, None if base is None else unwrapped(base), terms)
