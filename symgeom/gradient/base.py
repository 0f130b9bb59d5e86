"""A declared potential and reference, with the parts that are derived from them on first use."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from symgeom.algebra import display
from symgeom.algebra.signature import RealSymbols, Signature, Symbols
from symgeom.codegen.declared import unfold
from symgeom.convexity import Certificate, fill_removable, require_differentiable
from symgeom.convexity.smoothness import require_wide_branches
from symgeom.convexity.split import Split, split_potential
from symgeom.gradient.evaluator import Evaluator
from symgeom.gradient.feasible import CertifiedSet
from symgeom.gradient.formulas import Formulas
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.log_density import LogDensity
from symgeom.gradient.lowering import ByArrays, lowering_for
from symgeom.gradient.recompute import Recomputation
from symgeom.gradient.tangents import Tangents
from symgeom.gradient.transport import Transport
from symgeom.numeric.blocks import Array


@dataclass(frozen=True, repr=False)
class ModelBase:
    """The part of `GradientModel` that its distributions, its fit and its exports work with."""

    psi: sp.Expr
    variables: Symbols
    params: Symbols
    backend: str
    law: ProductLaw

    def __post_init__(self) -> None:
        require_wide_branches(self.psi, self.variables)
        require_differentiable(self.split)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.variables, self.params)

    @cached_property
    def _real(self) -> RealSymbols:
        """Inside, a symbol assumes only what the model does: that a parameter has its sign."""
        signs = {
            p: {fact: True for fact in ("positive", "nonnegative") if p.assumptions0.get(fact)}
            for p in self.params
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
    def evaluator(self) -> Evaluator:
        return Evaluator(fill_removable(self.split), self.backend)

    @cached_property
    def tangents(self) -> Tangents:
        return Tangents(self.evaluator, self.lowering.declared)

    @cached_property
    def lowering(self) -> ByArrays:
        return lowering_for(self.evaluator, LogDensity(self.law))

    @cached_property
    def _recomputation(self) -> Recomputation:
        return Recomputation(self._real_psi, self.lowering)

    def density_at(self, values: Sequence[float] | Array) -> Transport:
        """Return the density at values in declared order, without certifying them."""
        return Transport(self.lowering, self._recomputation, values)

    @cached_property
    def certificate(self) -> Certificate:
        on_numpy = Evaluator(self.evaluator.split, "numpy")  # a short search is not worth compiling
        return Certificate(self.split, on_numpy.hessian, self._real_psi)

    @cached_property
    def feasible_set(self) -> CertifiedSet | None:
        region = self.certificate.region
        return None if region is None else CertifiedSet(region, self.split.params)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self._real_psi, self.split, self.law)

    def _repr_latex_(self) -> str:
        x, u = (display.listed(list(map(display.latex, s))) for s in (self.variables, self.params))
        arguments = rf"{x} \mid {u}" if u else x
        return rf"$\displaystyle \psi({arguments}) = {display.abridged(self.psi)}$"

    def _arguments(self) -> tuple[Any, ...]:
        return self.psi, self.variables, self.params, self.backend, self.law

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
