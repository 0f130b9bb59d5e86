"""Prove G definite where ridges in dependent directions cannot all attain their infima at once.

Branch and bound runs over boxes of the ridges' arguments, subject to their linear relations.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import combinations, pairwise

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix
from sympy.utilities.iterables import connected_components

from symgeom.convexity.exact import Vector, dot
from symgeom.convexity.joint.parallel import RidgeSum, cut_point, sum_bounds, weak_direction
from symgeom.convexity.matrices import EPSILON, float_matrix
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Ridge
from symgeom.numeric.blocks import Array

_MOST_RELATIONS, _MOST_BOXES = 2000, 12_000
_WIDE, _NARROW, _PROBES = 16, 2.0**-6, 24


def require_definite(base: sp.ImmutableMatrix, groups: Sequence[Sequence[Ridge]]) -> None:
    """Raise `Unproved` unless `base` plus the Hessians of the ridges is uniformly definite.

    Each group holds parallel ridges. Blocks of variables that no term links are treated apart.
    """
    supports = [sorted(group[0].axes) for group in groups]
    links = [*base.todok(), *(pair for support in supports for pair in pairwise(support))]
    for block in map(sorted, connected_components((range(base.rows), links))):
        own = [
            [Ridge(r.weight, r.profile, tuple(r.direction[i] for i in block), r.offset) for r in g]
            for g, support in zip(groups, supports, strict=True)
            if support[0] in block
        ]
        try:
            sum_bounds(base.extract(block, block), own)
        except Unproved:
            _search(base.extract(block, block), own)


def _search(base: sp.ImmutableMatrix, groups: Sequence[Sequence[Ridge]]) -> None:
    relations, sums = _Relations([group[0] for group in groups]), list(map(RidgeSum, groups))
    A, W = float_matrix(base.tolist()), float_matrix(s.direction for s in sums)
    bounds = [cache(s.between) for s in sums]

    def judged(box: Array) -> tuple[float, Array, int] | None:
        """Return the deficit of an undecided box, the box, and the argument to bisect."""
        if not relations.tighten(box):
            return None
        low, high = np.array([f(a, b) for f, (a, b) in zip(bounds, box.tolist(), strict=True)]).T
        if np.isinf(low).any():
            return math.inf, box, int(low.argmin())
        if (v := weak_direction(A, W, low)) is None:
            return None
        shares = (W @ v) ** 2
        deficit = -(v @ A @ v + shares @ low)
        gaps = shares * np.minimum(high - low, 1e100)
        if gaps.sum() <= deficit:
            raise Unproved
        widths = np.minimum(box[:, 1] - box[:, 0], _WIDE)  # bisecting a wide side gains most
        return deficit, box, int((gaps * widths).argmax())

    # A point at which G is indefinite ends the search at once; bisection may never reach it.
    offsets = float_matrix([[group[0].offset for group in groups]])[0]
    for x in np.random.default_rng(0).normal(size=(_PROBES, len(A))):
        judged((W @ x + offsets)[:, np.newaxis] + [-_NARROW, _NARROW])
    stack = [found] if (found := judged(np.tile([-np.inf, np.inf], (len(sums), 1)))) else []
    for _ in range(_MOST_BOXES // 2):
        if not stack:
            return
        _, box, j = stack.pop()
        halves = box.copy(), box.copy()
        halves[0][j, 1] = halves[1][j, 0] = cut_point(*box[j].tolist())
        stack += sorted(filter(None, map(judged, halves)), key=lambda entry: entry[0])
    raise Unproved


class _Relations:
    """The equations Σ nⱼ tⱼ = constant between the arguments tⱼ of each circuit of directions."""

    def __init__(self, ridges: Sequence[Ridge]) -> None:
        found = _circuits(tuple(ridge.direction for ridge in ridges))
        self._members = np.array([members for members, _ in found])
        self._weights = float_matrix(n for _, n in found)
        self._totals = float_matrix([dot(n, (ridges[j].offset for j in js))] for js, n in found)

    def tighten(self, box: Array) -> bool:
        """Shrink a box of shape (k, 2) in place, and return whether any of it is left."""
        n, size = self._weights, self._weights.shape[1]
        with np.errstate(all="ignore"):
            terms = np.sort(np.where(n[..., None] == 0, 0, n[..., None] * box[self._members]))
            others = np.where(np.eye(size, dtype=bool)[..., None], 0, terms[:, None])
            slack = (size + 8) * EPSILON * (abs(others).sum(axis=2) + abs(self._totals[..., None]))
            rest = others.sum(axis=2) + (slack + 1e-200) * [-1, 1]
            ends = np.sort((self._totals[..., None] - rest) / n[..., None])[n != 0]
        np.maximum.at(box[:, 0], self._members[n != 0], ends[:, 0])
        np.minimum.at(box[:, 1], self._members[n != 0], ends[:, 1])
        return bool((box[:, 0] <= box[:, 1]).all())


@lru_cache(maxsize=16)
def _circuits(directions: tuple[Vector, ...]) -> list[tuple[tuple[int, ...], list[sp.Expr]]]:
    """Return each set of rank + 1 directions, with weights that add them up to 0, by minors."""
    if not all(entry.is_Rational for w in directions for entry in w) or len(directions) < 3:
        raise Unproved
    W = DomainMatrix.from_Matrix(sp.Matrix(directions)).to_field().to_dense()
    columns = list(W.rref()[1])
    if not 0 < math.comb(len(directions), len(columns) + 1) <= _MOST_RELATIONS:
        raise Unproved

    @cache
    def minor(rows: tuple[int, ...]) -> sp.Expr:
        return W.domain.to_sympy(W.extract(list(rows), columns).det())

    return [
        (rows, [(-1) ** i * minor(rows[:i] + rows[i + 1 :]) for i in range(len(rows))])
        for rows in combinations(range(len(directions)), len(columns) + 1)
    ]
