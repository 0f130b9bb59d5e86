"""A model whose potential has sums over indices, and runs as array programs alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.breakpoints import KINKS
from symgeom.convexity.indexed.terms import Terms
from symgeom.convexity.split import split_potential
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.arrays.density import Potential
from symgeom.gradient.arrays.lowering import ArrayLowering
from symgeom.gradient.base import ModelBase
from symgeom.gradient.indexed.declaration import Declaration
from symgeom.gradient.kernels.evaluator import Evaluator
from symgeom.gradient.kernels.tangents import require_smooth_terms
from symgeom.gradient.laws import ProductLaw


@dataclass(frozen=True, repr=False, eq=False)
class ArrayModel(ModelBase):
    """The symbols of `ModelBase` are the entries of the arrays of the `declaration`.

    It has no `split`, so a subclass gives the `certificate` and the `feasible_set`.
    """

    declaration: Declaration

    def __post_init__(self) -> None:
        pass

    @cached_property
    def potential(self) -> Potential:
        return Potential.of_sums(self.declaration)

    @property
    def lowering(self) -> ArrayLowering:
        return self.arrays

    evaluator = lowering  # type: ignore[assignment]

    @cached_property
    def tangents(self) -> ArrayTangents:
        if self.declaration.psi.has(*KINKS):
            require_smooth_terms(self._one_term_of_each_sum())
        return ArrayTangents(self.arrays)

    def _one_term_of_each_sum(self) -> Evaluator:
        """Return a scalar potential with the same branches. A bound array counts as its largest."""
        source = self.declaration
        terms = Terms(source.psi, source.variables, source.covariates)
        psi = terms.masked(terms.psi.replace(sp.Sum, lambda function, *_: function))
        groups: list[list[sp.Symbol]] = [[], [], []]
        for mask in sp.ordered(psi.free_symbols):
            base = getattr(leaf := terms.meanings[mask], "base", leaf)
            if base in source.symbols:
                groups[[base in group for group in source.groups].index(True)].append(mask)
            else:
                psi = psi.xreplace({mask: sp.Float(np.abs(source.constants.get(base, 1)).max())})
        return Evaluator(split_potential(psi, *groups[:2]), "numpy", tuple(groups[2]))

    def with_law(self, law: ProductLaw) -> ModelBase:
        given = self.psi, self.variables, self.params, self.backend
        other = ArrayModel(*given, law, self.support, self.covariates, self.declaration)
        shared = "potential", "certificate", "feasible_set"
        vars(other).update({name: getattr(self, name) for name in shared})
        return other

    def _arguments(self) -> tuple[Any, ...]:
        return *super()._arguments(), self.declaration
