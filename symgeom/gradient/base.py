"""A declared potential and reference, with the parts that are derived from them on first use."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra import display
from symgeom.algebra.signature import RealSymbols, Signature, Symbols
from symgeom.codegen.declared import unfold
from symgeom.convexity.certificate import Certificate
from symgeom.convexity.domain import Domain
from symgeom.convexity.profiles.removable import fill_removable
from symgeom.convexity.smoothness import require_differentiable, require_wide_branches
from symgeom.convexity.split import Split, split_potential
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.arrays.density import Potential
from symgeom.gradient.arrays.lowering import ArrayLowering
from symgeom.gradient.arrays.transport import ArrayTransport
from symgeom.gradient.box import Box
from symgeom.gradient.dataset import joined
from symgeom.gradient.fitting.feasible import CertifiedSet
from symgeom.gradient.integrands import Integrand, total
from symgeom.gradient.kernels.evaluator import Evaluator
from symgeom.gradient.kernels.guarded import guarded_tangents
from symgeom.gradient.kernels.integrands import FusedTangents
from symgeom.gradient.kernels.lowering import Fused, Unrolled, is_for_kernels, lowering_for
from symgeom.gradient.kernels.recompute import Recomputation
from symgeom.gradient.kernels.tangents import Tangents, is_for_tables, require_smooth_terms
from symgeom.gradient.kernels.transport import FusedTransport, KernelTransport
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.gradient.symbolic.formulas import Formulas
from symgeom.gradient.transport import Transport
from symgeom.numeric.blocks import Array

_LARGEST_TABLED = 64  # variables
_PROBES = 16  # points


@dataclass(frozen=True, repr=False)
class ModelBase:
    """The part of `GradientModel` that its distributions, its fit and its exports work with."""

    psi: sp.Expr
    variables: Symbols
    params: Symbols
    backend: str
    law: ProductLaw
    support: tuple[sp.Interval, ...]
    covariates: Symbols

    def __post_init__(self) -> None:
        require_wide_branches(self.psi, self.variables)
        require_differentiable(self.split, self._domain)

    @property
    def inputs(self) -> Symbols:
        """The variables followed by the covariates: the columns of every array of points."""
        return self.variables + self.covariates

    @cached_property
    def box(self) -> Box:
        """The points that have a density."""
        return Box(self.support).onto(self.law.box)

    @cached_property
    def _domain(self) -> Domain:
        covariates = tuple(map(self._real.inward, self.covariates))
        return Domain(self.support, self.law.box.intervals, covariates)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.variables, self.params, covariates=self.covariates)

    @cached_property
    def _real(self) -> RealSymbols:
        """Inside, a symbol is only real, but a parameter or a covariate keeps its sign."""
        signs = {
            p: {fact: True for fact in ("positive", "nonnegative") if p.assumptions0.get(fact)}
            for p in self.params + self.covariates
        }
        return RealSymbols((), {x: {} for x in self.variables} | signs, sp.Symbol)

    @cached_property
    def _real_psi(self) -> sp.Expr:
        return unfold(self._real.inward(self.psi))

    @cached_property
    def split(self) -> Split:
        """ψ as a quadratic, ridge terms and a rest, in real symbols."""
        inner = (list(map(self._real.inward, group)) for group in (self.variables, self.params))
        return split_potential(self._real_psi, *inner)

    @cached_property
    def joint_split(self) -> Split:
        """The split in all the `inputs`, which shows how the covariates enter."""
        if not self.covariates:
            return self.split
        varying = self._real_psi.as_independent(*self.split.variables, as_Add=True)[1]
        return split_potential(varying, self.evaluator.inputs, self.split.params)

    @cached_property
    def evaluator(self) -> Evaluator:
        filled = fill_removable(self.split, self._domain)
        return Evaluator(filled, self.backend, self._domain.covariates)

    @cached_property
    def potential(self) -> Potential:
        """ψ as an array program."""
        filled = self.evaluator.split
        psi = self._real_psi
        if filled.ridges != self.split.ridges:
            psi = sp.Add(filled.formula(), *map(sp.Mul, filled.linear, filled.variables))
        return Potential.of_terms(psi, filled.variables, self._domain.covariates, filled.params)

    @cached_property
    def arrays(self) -> ArrayLowering:
        return ArrayLowering(self.potential, LogDensity(self.law), self.box, self.backend)

    @cached_property
    def tangents(self) -> Tangents | ArrayTangents:
        if is_for_tables(self.split) and (is_for_kernels(self.split) or self._is_full):
            if isinstance(self.lowering, Fused):
                return FusedTangents(self.lowering)
            return Tangents(self.evaluator, self.lowering.declared)
        require_smooth_terms(self.evaluator)
        return ArrayTangents(self.arrays)

    @cached_property
    def guarded(self) -> "ModelBase | None":
        """The same model with slower tangents, if the usual ones may cancel in a parameter."""
        usual = self.tangents
        if not (isinstance(usual, Tangents) and (found := guarded_tangents(self._real_psi, usual))):
            return None
        vars(other := self.with_law(self.law)).update(tangents=found, guarded=None)
        return other

    def sound_for(
        self, integrand: Integrand, u: Array, points: Callable[[int], Array], error: float
    ) -> "ModelBase":
        """Return the model, or the `guarded` one if they differ by a relative `error` at points."""
        if not self.guarded:
            return self
        x = points(_PROBES)
        usual, (exact, size) = (total(integrand, m.tangents.at(u), x) for m in (self, self.guarded))
        return self.guarded if (abs(usual[0] - exact) > error * size).any() else self

    @property
    def _is_full(self) -> bool:
        """Whether G is a small full matrix, and ψ has only terms that tables describe."""
        m, entries = len(self.variables), self.arrays.structured.density.hessian.lower.values.size
        return m <= _LARGEST_TABLED and 4 * entries > m * m and not self.split.rest

    @cached_property
    def lowering(self) -> Unrolled | ArrayLowering:
        if not is_for_kernels(self.split):
            return self.arrays
        return lowering_for(self.evaluator, LogDensity(self.law), self.box)

    def with_law(self, law: ProductLaw) -> "ModelBase":
        """Return the same potential under a reference with the same support."""
        given = self.psi, self.variables, self.params, self.backend
        other = ModelBase(*given, law, self.support, self.covariates)
        vars(other).update(evaluator=self.evaluator, certificate=self.certificate)
        return other

    @cached_property
    def density_at(self) -> Callable[[Sequence[float] | Array], Transport]:
        """A function from values in declared order to their density. It certifies nothing."""
        if isinstance(self.lowering, ArrayLowering):
            return partial(ArrayTransport, self.lowering)
        kind = FusedTransport if isinstance(self.lowering, Fused) else KernelTransport
        return partial(kind, self.lowering, Recomputation(self._real_psi, self.lowering))

    @cached_property
    def certificate(self) -> Certificate:
        # A short search is not worth compiling.
        on_numpy = Evaluator(self.evaluator.split, "numpy", self._domain.covariates)

        def hessian(x: Array, values: Array) -> Array:
            params, given = np.split(values, [len(self.params)])
            return on_numpy.hessian(joined(x, given), params)

        return Certificate(self.split, hessian, self._real_psi, self._domain)

    @cached_property
    def feasible_set(self) -> CertifiedSet | None:
        region = self.certificate.region
        return None if region is None else CertifiedSet(region, self.split.params)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self._real_psi, self.split, self.law, self._domain.covariates)

    @property
    def _psi_letter(self) -> str:
        """The potential's letter in LaTeX, which is not ψ where that means something else."""
        return display.name(display.Letters(self.psi).new("psi", "Psi", "phi"))

    def _repr_latex_(self) -> str:
        groups = self.variables, self.covariates + self.params
        x, u = (display.listed(list(map(display.latex, symbols))) for symbols in groups)
        where = "" if self.box.is_whole else rf" \quad \text{{on }} {self.box.latex()}"
        return self._declaration_latex(x, u, where)

    def _declaration_latex(self, x: str, u: str, where: str = "") -> str:
        psi, arguments = self._psi_letter, rf"{x} \mid {u}" if u else x
        return rf"$\displaystyle {psi}({arguments}) = {display.abridged(self.psi)}{where}$"

    def _arguments(self) -> tuple[Any, ...]:
        """The arguments of the constructor."""
        given = self.psi, self.variables, self.params, self.backend
        return *given, self.law, self.support, self.covariates

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((type(self), self._arguments()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._pickled,)


@lru_cache(maxsize=16)
def _restore(pickled: bytes) -> ModelBase:
    """Rebuild a model once in each process, however many tasks carry it."""
    kind, arguments = pickle.loads(pickled)
    return kind(*arguments)
