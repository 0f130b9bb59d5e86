"""A gradient distribution as the reference of another model."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from symgeom.algebra.breakpoints import exact_breakpoints
from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.algebra.log_density import log_density
from symgeom.codegen import Program
from symgeom.convexity.split import Ridge, Split, T, split_potential
from symgeom.gradient.box import Box
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.laws import SMOOTH
from symgeom.gradient.pointwise.factors import Factors, Vector
from symgeom.gradient.pointwise.jets import potential_jet
from symgeom.gradient.reference import smoothness
from symgeom.numeric.blocks import Array


@dataclass(frozen=True)
class DistributionLaw:
    """The `Law` of a distribution. Its log q is that model's own log p."""

    distribution: GradientDistribution
    breakpoints = ()

    @property
    def width(self) -> int:
        return len(self.distribution.model.variables)

    @property
    def box(self) -> Box:
        return self.distribution.model.box

    @property
    def _values(self) -> dict[sp.Symbol, sp.Expr]:
        params, values = self.distribution.model.split.params, self.distribution.values
        return {p: sp.Rational(repr(value)) for p, value in zip(params, values, strict=True)}

    @cached_property
    def _split(self) -> Split:
        formulas = self.distribution.model.formulas
        return split_potential(formulas.psi.xreplace(self._values), formulas.variables, ())

    @property
    def is_log_concave(self) -> bool:
        is_affine = not (self._split.ridges or self._split.rest)
        return is_affine and self.distribution.model.law.is_log_concave

    @cached_property
    def smoothness(self) -> int:
        """log q holds G, and so is two orders rougher than the potential."""
        spans = {(ridge.profile, *self._span(ridge)) for ridge in self._split.ridges}
        orders = [_smoothness_of_bend(*span) for span in spans]
        rest = branchwise(sp.Add(*self._split.rest), self._split.variables)
        orders.append(0 if rest.has(sp.Piecewise) else SMOOTH)
        return min(self.distribution.model.law.smoothness, *orders)

    def _span(self, ridge: Ridge) -> tuple[sp.Expr, sp.Expr]:
        """Return the least and the greatest argument of a ridge on the support."""
        sides = zip(ridge.direction, self.box.intervals, strict=True)
        ends = [sorted([w * side.start, w * side.end]) for w, side in sides if w != 0]
        low, high = (sp.Add(ridge.offset, *terms) for terms in zip(*ends, strict=True))
        return low, high

    def log_density(self, y: Vector) -> sp.Expr:
        at = dict(zip(self._split.variables, y, strict=True))
        return self.distribution.model.formulas.log_density().xreplace(self._values | at)

    def log_density_steps(self, program: Program, y: Vector, rounding: float = 0) -> sp.Expr:
        own, m = Program(()), self.width
        jet = potential_jet(own, self._split)
        log_q = self.distribution.model.law.log_density_steps(own, jet[:m], rounding)
        value = log_density(log_q, Factors(own, jet[m:], m).log_determinant())
        at = dict(zip(self._split.variables, y, strict=True))
        program.definitions += [(name, step.xreplace(at)) for name, step in own.definitions]
        return program.let(value.xreplace(at))

    def to_normal(self, y: Array) -> Array:
        return self.distribution.to_normal(y)

    def from_normal(self, z: Array) -> Array:
        return self.distribution.from_normal(z)


def _smoothness_of_bend(profile: sp.Expr, low: sp.Expr, high: sp.Expr) -> int:
    """Return the `smoothness` of f″ on an interval."""
    bend = derivative(derivative(branchwise(profile, [T]), T), T)
    return smoothness(bend, [p for p in exact_breakpoints([bend], T) if low < p < high])
