"""A product of intervals in doubles: the support of a model, or of its reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from symgeom.numeric.blocks import Array, Mask


@dataclass(frozen=True)
class Box:
    """One interval for each coordinate. Arrays hold a row for each point."""

    intervals: tuple[sp.Interval, ...]

    @cached_property
    def low(self) -> Array:
        return np.array([float(side.start) for side in self.intervals])

    @cached_property
    def high(self) -> Array:
        return np.array([float(side.end) for side in self.intervals])

    @cached_property
    def is_whole(self) -> bool:
        """Whether no end is finite."""
        return bool(np.isinf([self.low, self.high]).all())

    @cached_property
    def innermost(self) -> tuple[Array, Array]:
        """The least and the greatest normal doubles that lie strictly inside."""
        low, high, tiny = self.low, self.high, np.finfo(float).tiny
        return (
            np.maximum(np.nextafter(low, high), low + tiny),
            np.minimum(np.nextafter(high, low), high - tiny),
        )

    @cached_property
    def centre(self) -> Array:
        """A point well inside, which is 0 on a whole line."""

        def inside(low: float, high: float) -> float:
            if np.isinf(low):
                return 0.0 if np.isinf(high) else high - max(1, abs(high))
            return low + max(1, abs(low)) if np.isinf(high) else low / 2 + high / 2

        return np.array(list(map(inside, self.low, self.high)))

    def room(self, points: Array) -> Array:
        """Return the distance from each entry to its nearer end, which is negative outside."""
        with np.errstate(invalid="ignore"):
            return np.fmin(points - self.low, self.high - points)

    def excludes(self, points: Array) -> Mask:
        """Return which entries lie beyond an end, or on an open one. NaN is not excluded."""
        left, right = np.array([[bool(s.left_open), bool(s.right_open)] for s in self.intervals]).T
        on_open_end = (left & (points == self.low)) | (right & (points == self.high))
        return (points < self.low) | (points > self.high) | on_open_end

    def __str__(self) -> str:
        return " x ".join(
            f"{'(' if s.left_open else '['}{s.start}, {s.end}{')' if s.right_open else ']'}"
            for s in self.intervals
        )

    def latex(self) -> str:
        """Return the product of the intervals, for mathematics mode."""
        return r" \times ".join(map(sp.latex, self.intervals))

    def side(self, i: int) -> "Box":
        """Return the interval of one coordinate."""
        return Box(self.intervals[i : i + 1])

    def onto(self, image: "Box") -> "Box":
        """Return the box without the ends that an increasing map sends to infinity."""
        if self.is_whole:
            return self
        pairs = zip(self.intervals, image.intervals, strict=True)
        return Box(
            tuple(
                sp.Interval(
                    side.start,
                    side.end,
                    bool(side.left_open or other.start.is_infinite),
                    bool(side.right_open or other.end.is_infinite),
                )
                if side != sp.S.Reals
                else side
                for side, other in pairs
            )
        )
