"""The parts of a model with arrays: its certificate, its formulas and its flat symbols."""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra import display
from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.indices import written_out
from symgeom.algebra.signature import RealSymbols, Symbols
from symgeom.convexity.certificate import Certificate
from symgeom.convexity.domain import Domain
from symgeom.convexity.indexed.certificate import IndexCertificate
from symgeom.convexity.indexed.region import Prover
from symgeom.convexity.indexed.terms import Terms
from symgeom.convexity.smoothness import require_differentiable, require_wide_branches
from symgeom.convexity.split import split_potential
from symgeom.errors import InputError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.indexed.array_model import ArrayModel
from symgeom.gradient.indexed.bind import ArraySignature
from symgeom.gradient.indexed.declaration import entries_of
from symgeom.gradient.indexed.feasible import IndexedSet
from symgeom.gradient.indexed.formulas import IndexFormulas
from symgeom.gradient.laws import Normal, ProductLaw
from symgeom.numeric.blocks import Array

MOST_WRITTEN = 12, 2000
"""The most variables and terms of a potential that is expanded for a symbolic result."""

_MOST_CERTIFIED = 4, 60  # the same, for the scalar certificate after the rules for sums have failed


class IndexedParts(ArrayModel):
    """What is derived from a `Declaration`. Numbers need its sizes, and formulas do not.

    While a size is open, `variables`, `params` and `covariates` are as declared. After that they
    hold a symbol for each entry.
    """

    sides: Mapping[Any, sp.Interval]
    """The support of the entries of each declared variable."""
    entry_law: ProductLaw | None
    """The reference of one coordinate, if all have the same and are independent."""

    def __post_init__(self) -> None:
        require_wide_branches(self.declaration.psi, self.declaration.variables)
        prover = self._prover
        for block in prover.summands:
            prover.certificate(block)  # this refuses a summand with a kink or an undefined point
        for term in prover.coupled:
            roots = (p for p in term.body.atoms(sp.Pow) if not p.exp.is_integer)
            if term.body.has(*KINKS, sp.floor, sp.ceiling) or any(
                isinstance(root.base, sp.Sum) for root in roots
            ):
                self._require_smooth(term.body)

    def _require_smooth(self, body: sp.Expr) -> None:
        """Look for a kink in the formula that has one term of each sum."""
        terms = self._prover.terms
        body = body.replace(sp.Sum, lambda function, *_: function)
        leaves, psi = terms.leaves(body), terms.masked(body)
        sides = tuple(self.sides[getattr(leaf, "base", leaf)] for leaf in leaves)
        params = sum(terms.roles(psi.free_symbols), ())
        split = split_potential(psi, list(map(terms.masked, leaves)), params)
        require_differentiable(split, Domain(sides))

    @cached_property
    def signature(self) -> ArraySignature:
        self.declaration.require_sizes()
        declared = self.declaration.params
        return ArraySignature(
            self.variables, self.params, covariates=self.covariates, declared=declared
        )

    @property
    def inputs(self) -> Symbols:
        self.declaration.require_sizes()
        return super().inputs

    @cached_property
    def _real(self) -> RealSymbols:
        return RealSymbols.between(self.declaration.originals)

    @cached_property
    def _prover(self) -> Prover:
        declaration, law = self.declaration, self.entry_law or self.law
        terms = Terms(declaration.psi, declaration.variables, declaration.covariates)
        if not (law.box.is_whole or self.entry_law):
            raise InputError(
                "a model with arrays takes one Reference for all its entries, or references on "
                "the whole line. Give a single Reference."
            )
        single = self.entry_law or ProductLaw((Normal(1),))

        def certify(variable: Any, psi: sp.Expr, x: sp.Symbol, *others: Symbols) -> Certificate:
            return _scalar_certificate(psi, x, *others, single, self.sides[variable])

        return Prover(terms, self.sides, law.box.is_whole, certify)

    @cached_property
    def certificate(self) -> IndexCertificate:  # type: ignore[override]
        declaration = self.declaration
        constants = None if declaration.sizes else declaration.constants

        def written_out() -> Certificate | None:
            return self._written.certificate if self._is_within(*_MOST_CERTIFIED) else None

        def hessian(points: Array, values: Array) -> Array:
            return self.evaluator.hessian(points, values)

        return IndexCertificate(self._prover, declaration.params, constants, hessian, written_out)

    @cached_property
    def feasible_set(self) -> IndexedSet | None:  # type: ignore[override]
        region = self.certificate.region
        return None if region is None else IndexedSet(self.certificate, region, len(self.params))

    @cached_property
    def formulas(self) -> IndexFormulas:  # type: ignore[override]
        return IndexFormulas(self.declaration, self.entry_law)

    def _is_within(self, variables: int, terms: int) -> bool:
        if self.declaration.sizes:
            return False
        return len(self.variables) <= variables and _count_terms(self.declaration.psi) <= terms

    @cached_property
    def _written_psi(self) -> sp.Expr:
        """ψ with every term of every sum, in the flat symbols."""
        declaration = self.declaration
        declaration.require_sizes()
        if not self._is_within(*MOST_WRITTEN):
            raise InputError(
                "this needs every term written out, which is limited to {} variables and {:,} "
                "terms. Bind smaller sizes, or ask a distribution for numbers.".format(
                    *MOST_WRITTEN
                )
            )
        return self.flattened(declaration.psi)

    def flattened(self, expr: sp.Basic) -> Any:
        """Return a formula with every term of every sum, in the flat symbols and bound numbers."""
        declaration, flat = self.declaration, self.variables + self.params + self.covariates
        values = dict(zip(entries_of(declaration.symbols), flat, strict=True))
        expr = written_out(self._real.inward(expr))
        for entry in expr.atoms(sp.Indexed) - values.keys():
            value = declaration.constants[entry.base][tuple(int(k) - 1 for k in entry.indices)]
            values[entry] = sp.Integer(value) if value == np.rint(value) else sp.Float(value)
        return expr.xreplace(values)

    @cached_property
    def _written(self) -> ModelBase:
        given = self._written_psi, self.variables, self.params, "numpy"
        return ModelBase(*given, self.law, self.support, self.covariates)

    def __eq__(self, other: Any) -> bool:
        if super().__eq__(other) is not True:
            return False
        ours, theirs = self.declaration.constants, other.declaration.constants
        return ours.keys() == theirs.keys() and all((ours[a] == theirs[a]).all() for a in ours)

    __hash__ = ArrayModel.__hash__

    def _repr_latex_(self) -> str:
        groups = self.declaration.variables, self.declaration.covariates + self.declaration.params
        x, u = (", ".join(display.name(s.name) for s in group) for group in groups)
        return self._declaration_latex(x, u)


@lru_cache(maxsize=256)
def _scalar_certificate(
    psi: sp.Expr, x: sp.Symbol, params: Symbols, given: Symbols, law: ProductLaw, side: sp.Interval
) -> Certificate:
    return ModelBase(psi, (x,), params, "numpy", law, (side,), given).certificate


def _count_terms(expr: sp.Basic) -> int:
    """Return about how many terms the sums have, which have numbers for their sizes."""
    if not isinstance(expr, sp.Sum):
        return sum(_count_terms(arg) for arg in expr.args if arg.has(sp.Sum))
    longest = max(abs(n) for n in sp.Tuple(*expr.limits).atoms(sp.Integer))
    counts = (abs(b - a + 1) if (b - a).is_Integer else longest for _, a, b in expr.limits)
    return int(math.prod(counts)) * max(1, _count_terms(expr.function))
