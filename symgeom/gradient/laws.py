"""What a gradient model needs of its reference, and the two references that are not typed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import sympy as sp

from symgeom.algebra.log_density import normal_log_density
from symgeom.codegen import Program
from symgeom.errors import InputError
from symgeom.gradient.box import Box
from symgeom.gradient.pointwise.factors import Vector
from symgeom.numeric.blocks import Array

SMOOTH = 3
"""The most derivatives of log q that any result needs."""

_HEAVY = 100  # the ratio of the quantiles at 8 and at 1 standard deviations; 8 for the normal


class Law(Protocol):
    """A density q in `width` variables. Arrays hold a row for each point."""

    @property
    def width(self) -> int:
        """The number of variables."""

    @property
    def box(self) -> Box:
        """The support."""

    @property
    def smoothness(self) -> int:
        """How many derivatives of log q are functions, with no Dirac delta, up to `SMOOTH`."""

    @property
    def is_log_concave(self) -> bool:
        """Whether log q is proved concave."""

    @property
    def breakpoints(self) -> Sequence[float]:
        """The values of a coordinate at which q is known not to be smooth."""

    def log_density(self, y: Vector) -> sp.Expr:
        """Return log q(y) for symbolic results."""

    def log_density_steps(self, program: Program, y: Vector, rounding: float = 0) -> sp.Expr:
        """Return log q(y) in stable form, as a value of `program`.

        Kinks are rounded over `rounding` times the scale of q.
        """

    def to_normal(self, y: Array, /) -> Array:
        """Map points of q to standard normal ones."""

    def from_normal(self, z: Array, /) -> Array:
        """Undo `to_normal`."""


@dataclass(frozen=True)
class Normal:
    """The standard normal."""

    width: int
    smoothness = SMOOTH
    is_log_concave = True
    breakpoints = ()

    @property
    def box(self) -> Box:
        return Box((sp.S.Reals,) * self.width)

    def log_density(self, y: Vector) -> sp.Expr:
        return normal_log_density(sp.Add(*(y_i**2 for y_i in y)), self.width)

    def log_density_steps(self, program: Program, y: Vector, rounding: float = 0) -> sp.Expr:
        return normal_log_density(program.let(sp.Add(*(y_i**2 for y_i in y))), self.width)

    def to_normal(self, y: Array) -> Array:
        return y

    def from_normal(self, z: Array) -> Array:
        return z


@dataclass(frozen=True)
class ProductLaw:
    """Independent `factors`, each on the next few coordinates: the reference of a whole model."""

    factors: tuple[Law, ...]
    rounding: float = 0

    def _parts(self) -> Iterator[tuple[Law, slice]]:
        start = 0
        for factor in self.factors:
            yield factor, slice(start, start := start + factor.width)

    @cached_property
    def width(self) -> int:
        return sum(factor.width for factor in self.factors)

    @cached_property
    def box(self) -> Box:
        return Box(tuple(side for factor in self.factors for side in factor.box.intervals))

    @cached_property
    def is_normal(self) -> bool:
        return all(isinstance(factor, Normal) for factor in self.factors)

    @property
    def is_log_concave(self) -> bool:
        return all(factor.is_log_concave for factor in self.factors)

    @cached_property
    def smoothness(self) -> int:
        least = min(factor.smoothness for factor in self.factors)
        return 2 if self.rounding and least == 1 else least

    @cached_property
    def normal_breakpoints(self) -> list[Array]:
        """For each coordinate, the normal scores at which q is not smooth."""
        return [
            f.to_normal(np.reshape(f.breakpoints, (-1, 1))).ravel()
            if f.breakpoints
            else np.empty(0)
            for f in self.factors
            for _ in range(f.width)
        ]

    def marginal(self, coordinates: Sequence[int]) -> "ProductLaw":
        """Return the law of some coordinates, which split no factor but a normal one."""
        if self.is_normal:
            return ProductLaw((Normal(len(coordinates)),))
        return ProductLaw(tuple(f for f, part in self._parts() if part.start in coordinates))

    def _spread(self, z: float) -> Array:
        """Return half the distance between the images of z and −z, in each coordinate."""
        high, low = self.from_normal(np.outer([z, -z], np.ones(self.width)))
        return np.abs(high - low) / 2

    @cached_property
    def unit(self) -> float:
        """The least scale of q over the coordinates. Errors in g are measured in it."""
        return float(self._spread(1).min())

    @cached_property
    def is_heavy(self) -> bool:
        """Whether a tail is far heavier than an exponential one."""
        return bool((self._spread(8) > _HEAVY * self._spread(1)).any())

    def require_derivatives(self, order: int) -> None:
        """Refuse a result that needs more derivatives of log q than there are."""
        if self.smoothness < order:
            fault, lost, remedy = _FAULTS[self.smoothness]
            points = sorted({point for factor in self.factors for point in factor.breakpoints})
            where = f" (its breakpoints are {', '.join(f'{p:g}' for p in points)})" * bool(points)
            raise InputError(f"{fault}{where}, so the model has no {lost}. {remedy}.")

    def log_density(self, y: Vector) -> sp.Expr:
        return sp.Add(*(factor.log_density(y[part]) for factor, part in self._parts()))

    def log_density_steps(self, program: Program, y: Vector, rounding: float = 0) -> sp.Expr:
        rounding = rounding or self.rounding
        return sp.Add(
            *(f.log_density_steps(program, y[part], rounding) for f, part in self._parts())
        )

    def to_normal(self, y: Array) -> Array:
        parts = [factor.to_normal(y[:, part]) for factor, part in self._parts()]
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def from_normal(self, z: Array) -> Array:
        if len(self.factors) == 1:
            return self.factors[0].from_normal(z)
        if self._is_repeated:
            return self.factors[0].from_normal(z.reshape(-1, 1)).reshape(z.shape)
        return np.hstack([factor.from_normal(z[:, part]) for factor, part in self._parts()])

    @cached_property
    def _is_repeated(self) -> bool:
        """Whether one law in a single variable serves for every coordinate."""
        return self.factors[0].width == 1 and all(f is self.factors[0] for f in self.factors)


_FAULTS = [
    (
        "the reference density has a jump, a zero or a pole",
        "score, metric or connection",
        "Use a reference that is positive and continuous",
    ),
    (
        "the reference density has a kink, where (log q)'' is no function",
        "g-metric, connection or curvature",
        "Use the e- or the m-metric, or a smooth reference such as the logistic",
    ),
    (
        "the second derivative of the reference's log density jumps",
        "dual connection or curvature",
        "Use a smoother reference",
    ),
]
