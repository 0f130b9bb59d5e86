"""A model whose potential has sums over indices, and runs as array programs alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.arrays.density import Potential
from symgeom.gradient.arrays.lowering import ArrayLowering
from symgeom.gradient.base import ModelBase
from symgeom.gradient.declaration import Declaration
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
        return ArrayTangents(self.arrays)

    def with_law(self, law: ProductLaw) -> ModelBase:
        given = self.psi, self.variables, self.params, self.backend
        other = ArrayModel(*given, law, self.support, self.covariates, self.declaration)
        shared = "potential", "certificate", "feasible_set"
        vars(other).update({name: getattr(self, name) for name in shared})
        return other

    def _arguments(self) -> tuple[Any, ...]:
        return *super()._arguments(), self.declaration
