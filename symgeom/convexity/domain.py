"""Where a potential lives: the box of its variables, the box that g must fill, its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgeom.convexity.interval import Interval, sign, span
from symgeom.numeric.blocks import Array

Ends = tuple[sp.Expr, sp.Expr]
"""An open interval. Its ends are numbers, and may be infinite."""

REALS: Ends = (-sp.oo, sp.oo)


@dataclass(frozen=True)
class Domain:
    """The sets over which a certificate holds. Only the interior of an interval counts.

    Attributes
    ----------
    support : one Interval for each variable, or None for the whole space
    image : one Interval for each variable, or None for the whole space
        The support of the reference, onto which g must map.
    covariates : tuple of real symbols
        They may take any values of their declared signs.
    is_onto : bool
        Whether g must map onto the image. If not, only G ≻ 0 is asked for.
    """

    support: tuple[sp.Interval, ...] | None = None
    image: tuple[sp.Interval, ...] | None = None
    covariates: tuple[sp.Symbol, ...] = ()
    is_onto: bool = True

    def __post_init__(self) -> None:
        for name in "support", "image":
            box = tuple(getattr(self, name) or ())
            is_whole = all(_ends(side) == REALS for side in box)
            object.__setattr__(self, name, None if is_whole else box)

    def ends(self, i: int) -> Ends:
        """Return the interval of variable i."""
        return REALS if self.support is None else _ends(self.support[i])

    def targets(self, i: int) -> Ends:
        """Return the interval that coordinate i of g must fill."""
        return REALS if self.image is None else _ends(self.image[i])

    def box(self, variables: Sequence[sp.Symbol]) -> dict[sp.Basic, Interval]:
        """Return an enclosure of each variable."""
        return {x: span(*self.ends(i)) for i, x in enumerate(variables)}

    def range_of(self, direction: Sequence[sp.Expr], offset: sp.Expr) -> Ends:
        """Return an interval with every value of w·x + o, whatever their parameters are."""
        if self.support is None:
            return REALS
        lows, highs = [offset], [offset]
        for i, w in enumerate(direction):
            side = sign(w) if w.is_number else 1 if w.is_positive else -1 if w.is_negative else None
            if side is None:
                return REALS
            if side:
                low, high = (side * e if e.is_infinite else w * e for e in self.ends(i)[::side])
                lows.append(low)
                highs.append(high)
        return _below_sum(lows), -_below_sum([-high for high in highs])

    def segment(self, point: Sequence[sp.Expr], direction: Sequence[sp.Expr]) -> Ends:
        """Return the t for which point + t·direction is inside, for a rational direction."""
        steps = [
            [(end - point[i]) / d for end in self.ends(i)[:: sign(d)]]
            for i, d in enumerate(direction)
            if d != 0 and self.support
        ]
        return sp.Max(-sp.oo, *(s[0] for s in steps)), sp.Min(sp.oo, *(s[1] for s in steps))

    def contains(self, point: Sequence[sp.Expr]) -> bool:
        """Return whether an exact point is inside."""
        return self.support is None or all(
            sign(x - self.ends(i)[0]) > 0 < sign(self.ends(i)[1] - x) for i, x in enumerate(point)
        )

    def centre(self, m: int) -> tuple[sp.Expr, ...]:
        """Return an exact point inside: the origin, for the whole space."""
        return tuple(middle_of(*self.ends(i)) for i in range(m))

    def generic_point(self, m: int) -> tuple[sp.Expr, ...]:
        """Return an exact point inside that lies on no axis of symmetry."""
        point = []
        for i, middle in enumerate(self.centre(m)):
            room = self.ends(i)[1] - middle
            point.append(middle + (room / (i + 3) if room.is_finite else sp.Rational(i + 1, 3)))
        return tuple(point)

    def squeezed(self, points: Array) -> Array:
        """Map the whole space onto the support, for a search in floats. The shape is (n, m)."""
        if self.support is None:
            return points
        columns = []
        for i, t in enumerate(points.T):
            low, high = map(float, self.ends(i))
            distance = np.exp(np.arcsinh(t))
            if np.isinf([low, high]).all():
                columns.append(t)
            elif np.isinf(high - low):
                columns.append(low + distance if np.isfinite(low) else high - distance)
            else:
                columns.append(low + (high - low) / (1 + distance**-2))
        return np.column_stack(columns)


WHOLE_SPACE = Domain()


def _ends(side: sp.Interval) -> Ends:
    ends = sp.Tuple(side.start, side.end)
    low, high = ends.xreplace({number: sp.Rational(number) for number in ends.atoms(sp.Float)})
    return low, high


def middle_of(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Return the middle of an interval, or the point at distance 1 from the end of a half-line."""
    if low.is_finite and high.is_finite:
        return (low + high) / 2
    return low + 1 if low.is_finite else high - 1 if high.is_finite else sp.S.Zero


def _below_sum(terms: list[sp.Expr]) -> sp.Expr:
    """Return a number that is at most the sum."""
    if -sp.oo in terms:
        return -sp.oo
    numbers, others = sp.sift(sp.Add.make_args(sp.Add(*terms)), lambda e: e.is_number, binary=True)
    return sp.Add(*numbers) if sp.Add(*others).is_nonnegative else -sp.oo
