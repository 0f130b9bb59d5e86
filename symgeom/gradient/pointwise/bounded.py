"""Newton's method for g(x) = y where x or y is confined to a box.

Near an end the digits that matter are those of the distance to it, which may be of any size. So
tolerances are relative to that distance, and the line search covers all scales in a few moves.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Select, Sqrt, below
from symgeom.codegen import Program
from symgeom.gradient.box import Box
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.pointwise.factors import Vector
from symgeom.gradient.pointwise.newton import Goal, Search

_KEPT = 2.0**-8  # the share of its distance to an end down to which a step is straight
_LONGEST = 1e100  # multiple of a step
_STALLED = 1 - 2.0**-40


def goal_for(y: Vector, tolerance: sp.Expr, support: Box, law: ProductLaw) -> Goal:
    """Return the goal g(x) = y, for an x in `support` and a y in the support of `law`."""
    if support.is_whole and law.box.is_whole:
        return Goal(y, tolerance)
    return BoundedGoal(y, tolerance, support, law)


def scale_at(program: Program, y: Vector, law: ProductLaw) -> list[sp.Expr]:
    """Return the scale on which errors in each entry of y count: q's own, or less near an end."""
    return [_least(program, sp.Float(law.unit), *side) for side in rooms(y, law.box)]


@dataclass(frozen=True)
class BoundedGoal(Goal):
    """A goal whose trial points stay strictly inside the `support`."""

    support: Box
    law: ProductLaw

    def progress(
        self, program: Program, now: Search, residual: Vector, newton: Vector, magnitudes: Vector
    ) -> tuple[Vector, Vector, sp.Basic]:
        """Leave out each residual that is met, as its noise could outweigh a tiny one that is not.

        If g's own terms cancel, no x meets a relative tolerance. Then the line search stalls, and
        the absolute tolerance serves.
        """
        rounding, scales = self.rounding(program, magnitudes), scale_at(program, self.y, self.law)
        left = []
        for i, side in enumerate(rooms(now.x, self.support)):
            x, r = now.x[i], residual[i]
            is_met = below(Fold(r), self.tolerance * scales[i] / self.law.unit + rounding[i])
            for room in side:  # G may change by any factor within the rounding level of x
                is_met &= below(Fold(newton[i]), room / 64 + 2.0**-52 * Fold(x))
            for sign, _, last in _ends(self.support, i):  # the solution lies past the last double
                is_met |= sp.Le(sign * x, sign * last, evaluate=False) & below(0, sign * r)
            left.append(program.let(Select(is_met, 0, r)))
        is_near = (below(Fold(r), self.tolerance + e) for r, e in zip(left, rounding, strict=True))
        stops = below(0, now.done) | below(_STALLED * now.high, now.low) & program.every(is_near)
        stopped = below(0, program.let(Select(stops, 1, 0)))
        all_met = sp.Le(program.total(map(Fold, left)), 0, evaluate=False)
        return left, [program.let(Select(stopped, 0, n)) for n in newton], stopped | all_met

    def slope(self, program: Program, d: Vector, r: Vector) -> sp.Expr:
        """Scale d by its length and by y's distance to an end, as d·r could underflow."""
        length = program.let(program.total(map(Fold, d)))
        gain = program.total(1 / (s + 1e-300) for s in scale_at(program, self.y, self.law))
        return super().slope(
            program, [program.let(program.let(d_i / length) * gain) for d_i in d], r
        )

    def next_multiple(self, t: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        between = Select(below(0, low), Sqrt(low * high), high / 2)
        return Select(below(high, sp.oo), between, t * (1 + t))

    def is_exhausted(self, low: sp.Expr, high: sp.Expr) -> sp.Basic:
        return super().is_exhausted(low, high) | (below(_LONGEST, low) & below(_LONGEST**2, high))

    def moved(self, program: Program, base: Vector, step: Vector) -> Vector:
        """Bend each coordinate's path, so that its distance to an end falls as 1/step."""
        moved = []
        for i, (start, length) in enumerate(zip(base, map(program.let, step), strict=True)):
            x = program.let(start + length)
            for sign, end, last in _ends(self.support, i):
                room = program.let(sign * (start - end))
                bent = program.let(end + sign * _KEPT * room / program.let(1 + Fold(length) / room))
                for limit in (bent, last):
                    x = program.let(Select(below(sign * x, sign * limit), limit, x))
            moved.append(x)
        return moved


def _ends(box: Box, i: int) -> Iterator[tuple[int, sp.Expr, sp.Expr]]:
    """Yield the inward sign, the place and the last double inside, for each finite end."""
    for sign, ends, lasts in zip((1, -1), (box.low, box.high), box.innermost, strict=True):
        if np.isfinite(ends[i]):
            yield sign, sp.Float(ends[i]), sp.Float(lasts[i])


def rooms(point: Vector, box: Box) -> list[list[sp.Expr]]:
    """Return the distances from each coordinate to its finite ends."""
    return [[sign * (x - end) for sign, end, _ in _ends(box, i)] for i, x in enumerate(point)]


def _least(program: Program, least: sp.Expr, *others: sp.Expr) -> sp.Expr:
    for other in map(program.let, others):
        least = program.let(Select(below(other, least), other, least))
    return least
