"""log p and a move of Newton's method, as array programs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Exp, Select, Shift, below
from symgeom.algebra.log_density import log_density
from symgeom.codegen.arrays.factors import Elimination, Woodbury
from symgeom.codegen.arrays.graph import formula, gather, scatter, summed, times, total
from symgeom.codegen.arrays.matrices import Matrix
from symgeom.codegen.arrays.nodes import Constant, Input, Largest, Level, Node, argument
from symgeom.codegen.arrays.program import ArrayProgram
from symgeom.codegen.arrays.rounding import absolute, magnitudes
from symgeom.codegen.arrays.schedule import Schedule, Values
from symgeom.gradient.arrays.hessian import Derivatives
from symgeom.gradient.arrays.reading import Reader
from symgeom.gradient.arrays.terms import TermReader
from symgeom.gradient.box import Box
from symgeom.gradient.indexed.declaration import Declaration
from symgeom.gradient.laws import Law, Normal, ProductLaw
from symgeom.gradient.pointwise.bounded import goal_for, scale_at
from symgeom.gradient.pointwise.factors import LIMIT
from symgeom.gradient.pointwise.newton import Search, advance
from symgeom.numeric.blocks import Array, Indices

_LEVELS = Level.POINTS, Level.POINTS, Level.PARAMETERS
GROWTH = 2.0**13  # the ratio of the terms of a pivot to the pivot, up to which doubles suffice


@dataclass(frozen=True)
class Potential:
    """The node `psi`, of the inputs `x`, the covariates `z` and the parameters `u`.

    It was read from `formula`, and `reread` reads another that has some more parameters.
    """

    formula: sp.Expr
    reread: Callable[[sp.Expr, tuple[sp.Symbol, ...]], "Potential"]
    psi: Node
    x: Input
    z: Input
    u: Input

    @classmethod
    def of_sums(cls, source: Declaration) -> Self:
        """Read a potential in index notation."""
        nodes: dict[sp.Basic, Node] = {a: Constant(v) for a, v in source.constants.items()}
        groups, inputs = (source.variables, source.covariates, source.params), []
        for declared, level in zip(groups, _LEVELS, strict=True):
            sizes = [int(prod(getattr(item, "shape", ()))) for item in declared]
            inputs.append(Input(sum(sizes), level))
            for item, size, end in zip(declared, sizes, np.cumsum(sizes), strict=True):
                nodes[item] = gather(inputs[-1], np.arange(end - size, end))

        def reread(psi: sp.Expr, more: tuple[sp.Symbol, ...]) -> Potential:
            return cls.of_sums(replace(source, psi=psi, params=(*source.params, *more)))

        return cls(source.psi, reread, Reader(nodes, source.variables).read(source.psi), *inputs)

    @classmethod
    def of_terms(cls, psi: sp.Expr, *groups: Sequence[sp.Symbol]) -> Self:
        """Read a potential in scalar variables, covariates and parameters."""
        inputs = list(map(Input, map(len, groups), _LEVELS))
        pairs = zip(groups, inputs, strict=True)
        places = {s: (node, k) for symbols, node in pairs for k, s in enumerate(symbols)}

        def reread(psi: sp.Expr, more: tuple[sp.Symbol, ...]) -> Potential:
            return cls.of_terms(psi, *groups[:2], [*groups[2], *more])

        return cls(psi, reread, TermReader(places, groups[0]).read(psi), *inputs)

    def start(
        self, schedule: Schedule, values: Array, convert: Callable[[Array], Array] = np.asarray
    ) -> Values:
        """Return what a schedule has in common for all points, in the numbers of `convert`."""
        with np.errstate(all="ignore"):
            return schedule.run(schedule.start(convert), {self.u: convert(values[:, np.newaxis])})

    def at(self, columns: Array) -> dict[Node, Array]:
        """Return the inputs for points of shape (m + k, n)."""
        return {self.x: columns[: self.x.size], self.z: columns[self.x.size :]}


class Coordinates:
    """The coordinates in groups that share a reference and a support.

    Steps that were written for a vector of scalars take one symbol for each group. `law` and
    `support` describe such a vector.
    """

    def __init__(self, law: ProductLaw, support: Box) -> None:
        factors = [
            part
            for factor in law.factors
            for part in ([Normal(1)] * factor.width if isinstance(factor, Normal) else [factor])
        ]
        starts: dict[tuple[Law, tuple[sp.Interval, ...]], list[int]] = defaultdict(list)
        for factor, end in zip(factors, np.cumsum([f.width for f in factors]), strict=True):
            start = end - factor.width
            starts[factor, support.intervals[start:end]].append(start)
        self.groups: list[Indices] = [
            np.add(first, k) for (f, _), first in starts.items() for k in range(f.width)
        ]
        self.m, self.law = law.width, replace(law, factors=tuple(f for f, _ in starts))
        self.support = Box(tuple(side for _, sides in starts for side in sides))

    def split(self, program: ArrayProgram, vector: Node) -> list[sp.Symbol]:
        """Return a symbol for each group of the entries."""
        return [program.symbol(gather(vector, group)) for group in self.groups]

    def joined(self, program: ArrayProgram, entries: Sequence[sp.Expr]) -> Node:
        """Undo `split`."""
        parts = zip(map(program.node, entries), self.groups, strict=True)
        return total(scatter(node, group, self.m) for node, group in parts)

    def log_reference(self, g: Node) -> Node:
        """Return log q(g)."""
        program, terms = ArrayProgram(()), []
        y = self.split(program, g)
        for factor in self.law.factors:
            own, y = y[: factor.width], y[factor.width :]
            terms.append(factor.log_density_steps(program, own, self.law.rounding))
        return program.node(program.total(terms))


class Density:
    """The programs of one structure of G."""

    def __init__(
        self, potential: Potential, derivatives: Derivatives, coordinates: Coordinates
    ) -> None:
        assert derivatives.hessian
        self.potential, self.derivatives, self.coordinates = potential, derivatives, coordinates
        self.g, self.hessian = derivatives.gradient, derivatives.hessian
        self._magnitude = magnitudes()

    @cached_property
    def _base(self) -> Elimination:
        return Elimination(self.hessian.lower)

    @cached_property
    def factors(self) -> Elimination | Woodbury:
        """The factors of G."""
        _, V, M = self.hessian
        return Woodbury(self._base, V, M) if V.shape[0] else self._base

    @cached_property
    def log_density(self) -> Node:
        """log p."""
        return self.log_density_of(self.g, self.factors.log_determinant)

    def log_density_of(self, g: Node, log_determinant: Node) -> Node:
        """Return the declared function of g and log det G."""
        log_q = self.coordinates.log_reference(g)
        return formula(log_density(argument(0), argument(1)), log_q, log_determinant)

    @cached_property
    def _diagonal_size(self) -> Node:
        return self.derivatives.diagonal_size(self._magnitude)

    @cached_property
    def _gradient_size(self) -> Node:
        """The size of the terms of g, and of what the rounding of their arguments moves it by."""
        moved = times(self._diagonal_size, absolute(self.potential.x))
        return total([self._magnitude(self.g), moved])

    def instability(self, capacitance: float = GROWTH) -> Node:
        """Return 0 where the factors of G keep enough digits, and otherwise NaN.

        Terms of low rank may outweigh the rest of G by the factor `capacitance`.
        """
        a, b, base = argument(0), argument(1), self._base
        found = summed(
            _nan_unless(a, GROWTH * b, gather(self._diagonal_size, base.order), base.pivots)
        )
        if not isinstance(factors := self.factors, Woodbury):
            return found
        largest = Largest(absolute(factors.capacitance), np.zeros(1, np.intp))
        bound = capacitance * Exp(-Shift(0, -b))
        return total([found, _nan_unless(Shift(1, a), bound, largest, factors.log_ratio)])

    @cached_property
    def screened(self) -> Node:
        """log p, or NaN where it may have lost digits."""
        program, coordinates = ArrayProgram(()), self.coordinates
        g, sizes = (coordinates.split(program, v) for v in (self.g, self._gradient_size))
        scales = scale_at(program, g, coordinates.law)
        lost = (
            Select(below(s, LIMIT * unit), 0, sp.nan) for s, unit in zip(sizes, scales, strict=True)
        )
        return total([self.log_density, self.instability(), program.node(program.total(lost))])

    def move(self, fields: Sequence[Node], y: Node, tolerance: Node) -> list[Node]:
        """Return the fields of the next `Search`, given those after the first, which is x."""
        program, coordinates, m = ArrayProgram(()), self.coordinates, self.g.size
        split = coordinates.split
        vectors = (split(program, vector) for vector in (self.potential.x, *fields[:2]))
        now = Search(*vectors, *map(program.symbol, fields[2:]))
        residual = formula(argument(0) - argument(1), self.g, y)
        newton = self.factors.solve(Matrix.full((m, 1), residual)).dense()
        sides = coordinates.support, coordinates.law
        goal = goal_for(split(program, y), program.symbol(tolerance), *sides)
        given = (split(program, vector) for vector in (residual, newton, self._gradient_size))
        x, base, d, *others = vars(advance(program, now, goal, *given)).values()
        return [*(coordinates.joined(program, v) for v in (x, base, d)), *map(program.node, others)]


def _nan_unless(small: sp.Expr, large: sp.Expr, *args: Node) -> Node:
    return formula(Select(below(small, large), 0, sp.nan), *args)
