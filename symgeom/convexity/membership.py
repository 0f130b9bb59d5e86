"""Test values against a region in floats, with bounds on the rounding, and without sympy."""

from collections.abc import Sequence
from contextlib import suppress
from operator import le

import numpy as np
import sympy as sp

from symgeom.convexity.interval import as_float, encloser, iv
from symgeom.convexity.matrices import EPSILON, is_clearly_definite
from symgeom.convexity.region import ProvedRegion
from symgeom.convexity.sizes import Unproved
from symgeom.numeric.blocks import Array

_UNDERFLOW = 1e-300
_BOXES = 8
_NARROWEST, _WIDEST = 2.0**-10, 0.5  # the radius of a box, over the size of its centre


class Membership:
    """A compiled test that is true only inside a region. Near its boundary it may be false.

    A sampler or an optimiser asks about many values close together. So the test is first made on a
    box around the values, and the last few boxes that passed are kept. The latest grows if it can.
    """

    def __init__(self, region: ProvedRegion, params: Sequence[sp.Symbol]) -> None:
        self._strict = np.array(list(region.strict.values()), dtype=bool)
        self._m = 0 if region.base is None else region.base.rows
        groups = [
            list(region.strict),
            [] if region.base is None else region.base.flat(),
            [entry for _, w in region.terms for entry in w],
            [a for alternatives, _ in region.terms for a in alternatives],
        ]
        self._table = _Table([expr for group in groups for expr in group], params)
        self._cuts = np.cumsum([len(group) for group in groups[:-1]])
        self._firsts = np.cumsum([0, *(len(alternatives) for alternatives, _ in region.terms)])[:-1]
        self._boxes: list[tuple[list[float], list[float]]] = []
        self._width = _WIDEST

    def __call__(self, values: Array) -> bool:
        point = values.tolist()
        for first, last in self._boxes:
            if all(map(le, first, point)) and all(map(le, point, last)):
                return True
        reach = self._width * np.abs(values)
        low, high = values - reach, values + reach
        if self._boxes and self._keeps(
            np.minimum(low, self._boxes[0][0]), np.maximum(high, self._boxes[0][1]), 1
        ):
            return True
        if self._keeps(low, high, 0):
            self._width = min(1.25 * self._width, _WIDEST)
            return True
        if is_inside := self._holds(values, np.zeros(len(values))):
            self._width = max(self._width / 4, _NARROWEST)
        return is_inside

    def _keeps(self, low: Array, high: Array, replaced: int) -> bool:
        """Test a box, and if it passes keep it in place of so many of the latest."""
        middle = low / 2 + high / 2  # the excess below outweighs the rounding of the radii
        if holds := self._holds(middle, 1.01 * np.maximum(high - middle, middle - low)):
            self._boxes = [(low.tolist(), high.tolist()), *self._boxes[replaced:]][:_BOXES]
        return holds

    def _holds(self, values: Array, reach: Array) -> bool:
        with np.errstate(all="ignore"):
            try:
                middle, radius = self._table(values, reach)
            except Unproved:
                return False
            gaps, B, W, alternatives = np.split(middle, self._cuts)
            d_gaps, dB, dW, d_alternatives = np.split(radius, self._cuts)
            if not np.where(self._strict, gaps > d_gaps, gaps >= d_gaps).all():
                return False
            if not (m := self._m):
                return True
            B, dB, W, dW = (a.reshape(-1, m) for a in (B, dB, W, dW))
            if len(W):
                c = np.minimum.reduceat(alternatives - d_alternatives, self._firsts)[:, None]
                reach = abs(W) + dW
                shift, size = dW.T @ (abs(c) * reach), reach.T @ (abs(c) * reach) + abs(B)
                B, dB = B + W.T @ (c * W), dB + shift + shift.T + (len(W) + 4) * EPSILON * size
            return is_clearly_definite(B, dB)


class _Table:
    """Encloses many expressions: their linear parts in NumPy, the other parts in intervals."""

    def __init__(self, exprs: Sequence[sp.Expr], params: Sequence[sp.Symbol]) -> None:
        columns = {atom: j for j, atom in enumerate((sp.S.One, *params))}
        cells = []
        for i, expr in enumerate(exprs):
            for term in sp.Add.make_args(expr) if expr != 0 else ():
                size, atom = _numerical_factor(term)
                cells.append((i, columns.setdefault(atom, len(columns)), size))
        table = np.array(cells).reshape(-1, 3)
        self._rows, self._columns = table[:, :2].T.astype(int)
        self._sizes, self._length = table[:, 2], len(exprs)
        self._others = list(columns)[1 + len(params) :]
        used = sp.Tuple(*self._others).free_symbols
        self._used = [(j, p) for j, p in enumerate(params) if p in used]
        self._rounding = EPSILON * (4 + np.bincount(self._rows, minlength=len(exprs)))

    def __call__(self, values: Array, reach: Array) -> tuple[Array, Array]:
        low, high = (values - reach).tolist(), (values + reach).tolist()
        enclose = encloser({p: iv.mpf([low[j], high[j]]) for j, p in self._used})
        boxes = [enclose(atom) for atom in self._others]
        middle = np.concatenate([[1.0], values, [float(box.mid) for box in boxes]])
        widths = [0.0 if box == 0 else float(box.delta) + _UNDERFLOW for box in boxes]
        radius = np.concatenate([[0.0], reach, widths])
        products = self._sizes * middle[self._columns]
        slack = abs(self._sizes) * radius[self._columns] + _UNDERFLOW * (middle[self._columns] != 0)
        total, size, slack = (
            np.bincount(self._rows, a, self._length).astype(float)
            for a in (products, abs(products), slack)
        )
        return total, slack + self._rounding * size


def _numerical_factor(term: sp.Expr) -> tuple[float, sp.Expr]:
    """Split off a factor that a float holds to full precision."""
    numbers, others = sp.sift(sp.Mul.make_args(term), lambda f: f.is_number, binary=True)
    with suppress(Unproved):
        return as_float(sp.Mul(*numbers)), sp.Mul(*others)
    return 1.0, term
