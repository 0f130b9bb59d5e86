"""The declared log p as steps of a program, and its derivatives in g and in log det G.

With V = −log q, the derivatives in g are those of −V. They are taken from the declaration, so that
nothing else in the package knows what the reference is.
"""

from functools import cache, cached_property
from itertools import permutations

import numpy as np
import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions.nodes import Select
from symgeom.algebra.log_density import log_density
from symgeom.codegen import Program
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.runner import Runner, runner_for
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.pointwise.factors import Vector
from symgeom.numeric.blocks import Array

Derivatives = dict[tuple[int, ...], sp.Expr]
"""The derivatives of one order that do not vanish, by their sorted indices."""

DOMINANT = -5e18
"""Beside a log q below this, log det G is lost in rounding, and G may have overflowed."""

LIFT = 1 + 2.0**-48
"""A factor on the diagonal of G that outweighs the rounding of its pivots."""


class LogDensity:
    """log p as a function of g and log det G, under one reference."""

    def __init__(self, law: ProductLaw) -> None:
        self.law, self.m = law, law.width
        self._kernel = cache(self._derive_kernel)

    def steps(self, program: Program, g: Vector, log_determinant: sp.Expr) -> sp.Expr:
        """Return log p as a value of `program`."""
        log_q = self.law.log_density_steps(program, g)
        kept = log_density(log_q, log_determinant)
        return Select(self.dominates(program, g), log_density(log_q, sp.S.Zero), kept)

    def dominates(self, program: Program, g: Vector) -> sp.Basic:
        """Return the condition that log q is `DOMINANT`."""
        return program.let(self.law.log_density_steps(program, g)) < DOMINANT

    def plain_steps(self, program: Program, g: Vector, log_determinant: sp.Expr) -> sp.Expr:
        """Return log p as `steps` does, but with log det G even where it is below rounding."""
        return log_density(self.law.log_density_steps(program, g), log_determinant)

    def derivatives(self, program: Program, g: Vector, order: int) -> Derivatives:
        """Return the derivatives of log p in g, as values of `program`."""
        y = [sp.Dummy(real=True) for _ in g]
        program.definitions += zip(y, g, strict=True)
        gradient = ReverseMode(program, y).gradient
        found: Derivatives = {(): self.plain_steps(program, y, sp.S.Zero)}
        for _ in range(order):
            found = {
                (*indices, k): slope
                for indices, entry in found.items()
                for k, slope in gradient(entry).items()
                if k >= max(indices, default=0)
            }
        return found

    @cached_property
    def determinant_weight(self) -> sp.Expr:
        """The derivative of log p in log det G."""
        log_q, log_determinant = sp.Dummy(), sp.Dummy()
        return derivative(log_density(log_q, log_determinant), log_determinant)

    @cached_property
    def _value_kernel(self) -> Runner:
        program = Program(given := [sp.Dummy(real=True) for _ in range(self.m + 1)])
        return runner_for(program, [self.steps(program, given[:-1], given[-1])], "numpy")

    def __call__(self, g: Array, log_determinant: Array) -> Array:
        """Return log p, for g of shape (m, n)."""
        return self._value_kernel.run(np.vstack([g, log_determinant]), np.empty(0))[0]

    def _derive_kernel(self, order: int) -> tuple[Derivatives, Runner]:
        program = Program(g := [sp.Dummy(real=True) for _ in range(self.m)])
        found = self.derivatives(program, g, order)
        if all(len(set(indices)) == 1 for indices in found):
            found = {(i,) * order: found.get((i,) * order, sp.S.Zero) for i in range(self.m)}
        return found, runner_for(program, list(found.values()), "numpy")

    def tensor(self, order: int, g: Array) -> Array:
        """Return the derivatives in g, with shape (m, …, m, n) for g of shape (m, n).

        Where the coordinates are independent, only the diagonal is returned, with shape (m, n). If
        that is one constant, as the normal's second and third derivatives are, the shape is (1, 1).
        """
        found, runner = self._kernel(order)
        first, *others = set(found.values())
        if order > 1 and first.is_Number and not others and len(found) == self.m:
            return np.full((1, 1), float(first))
        values = runner.run(g, np.empty(0))
        if all(len(set(indices)) == 1 for indices in found):
            return values
        full = np.zeros((self.m,) * order + g.shape[1:])
        for indices, row in zip(found, values, strict=True):
            for permuted in set(permutations(indices)):
                full[permuted] = row
        return full
