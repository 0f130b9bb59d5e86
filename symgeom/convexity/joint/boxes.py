"""Enclose the entries of G on the cells of a box, where no rule gives a bound for a whole term."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import sympy as sp

from symgeom.convexity.interval import Interval, encloser, iv
from symgeom.convexity.matrices import EPSILON, is_clearly_definite
from symgeom.convexity.profiles.piecewise import singular_parts
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Split
from symgeom.convexity.terms.minors import analytic_hessian

Box = Mapping[sp.Basic, Interval]

_GRID = 256
_WORK = 400_000
"""The most cells times operations."""


def grid(box: Box) -> Iterator[Box]:
    """Yield a few hundred cells that cover a box. Its unbounded sides stay whole."""
    bounded = sum(side.delta < iv.inf for side in box.values())
    sides = []
    for side in box.values():
        parts = [side]
        while side.delta < iv.inf and (2 * len(parts)) ** bounded <= _GRID:
            parts = [half for part in parts for half in _halves(part)]
        sides.append(parts)
    return (dict(zip(box, cell, strict=True)) for cell in product(*sides))


def require_definite_on_box(split: Split) -> None:
    """Raise `Unproved` unless bisection shows G ≻ 0 on a bounded support, for given values.

    Only terms in one variable may be singular at a face, as the test for steepness assumes.
    """
    x, box = split.variables, split.domain.box(split.variables)
    terms = [*(ridge.term(x) for ridge in split.ridges), *split.rest]
    if split.params or any(side.delta == iv.inf for side in box.values()):
        raise Unproved
    if any(len(term.free_symbols) > 1 and any(singular_parts(term, box)) for term in terms):
        raise Unproved
    G = analytic_hessian(split.formula(), x, split.domain)
    cells = [box]
    for _ in range(_WORK // (20 + sp.count_ops(G))):
        if not _is_definite(G, cell := cells.pop()):
            if not _is_definite(G, {y: side.mid for y, side in cell.items()}):
                raise Unproved
            widest = max(x, key=lambda y: float(cell[y].delta) / float(box[y].delta))
            cells += [{**cell, widest: half} for half in _halves(cell[widest])]
        if not cells:
            return
    raise Unproved


def _halves(side: Interval) -> tuple[Interval, Interval]:
    return iv.mpf([side.a, side.mid]), iv.mpf([side.mid, side.b])


def _is_definite(G: sp.ImmutableMatrix, cell: Box) -> bool:
    enclose = encloser(cell)
    entries = [list(map(enclose, row)) for row in G.tolist()]
    low, high = np.array([[[float(e.a), float(e.b)] for e in row] for row in entries]).T
    np.fill_diagonal(high, low.diagonal())  # a larger diagonal only helps
    with np.errstate(all="ignore"):
        radius = (high - low) / 2 + 4 * EPSILON * (abs(low) + abs(high)) + 1e-300
        return is_clearly_definite((low + high) / 2, radius)
