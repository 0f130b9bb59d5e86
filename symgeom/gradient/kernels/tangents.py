"""Numbers for the derivatives of g and G in the parameters.

Most parameters only weigh a fixed function of x: an entry of b or A, or a ridge. The tangents of
those features are known from the jet itself. Each other term is differentiated symbolically.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.algebra.derivatives import derivative
from symgeom.codegen.runner import Runner
from symgeom.convexity.smoothness import require_smooth_likelihood
from symgeom.convexity.split import Split
from symgeom.gradient.kernels.evaluator import Evaluator, PotentialAt
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.gradient.pointwise.factors import Vector
from symgeom.gradient.pointwise.jets import jet, prepared
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, Indices

Partials = dict[tuple[int, ...], sp.Tuple]
"""Derivatives of a jet, by the sorted indices of the parameters. Those that vanish are left out.

The derivatives in x come first, as that of xᵏ in k has a branch of no width at x = 0.
"""

_MOST_CURVED = 24  # parameters, each of which has its own kernel


def _curved_terms(split: Split) -> list[sp.Expr]:
    """Return the terms that are no features."""
    rest = [term for term in [sp.Add(*split.rest)] if term.has_free(*split.params)]
    return rest + [ridge.term(split.variables) for ridge in split.ridges if ridge.shape_symbols]


def is_for_tables(split: Split) -> bool:
    """Say whether few enough parameters lie outside the features."""
    return len(sp.Tuple(*_curved_terms(split)).free_symbols & {*split.params}) <= _MOST_CURVED


def require_smooth_terms(evaluator: Evaluator) -> None:
    """Refuse a parameter that moves a jump of G."""
    in_inputs = replace(evaluator.split, variables=evaluator.inputs)
    require_smooth_likelihood(in_inputs, evaluator.hessian, _curved_terms(evaluator.split))


class Tangents:
    """The kernels for the first and second derivatives of a jet in the parameters."""

    def __init__(self, evaluator: Evaluator, log_density: LogDensity) -> None:
        self.evaluator, self.log_density, split = evaluator, log_density, evaluator.split
        self._index = {p: a for a, p in enumerate(split.params)}
        x, A = split.variables, split.quadratic.tolist()
        self._weights = [*split.linear, *(A[i][j] for i, j in linalg.pairs(len(x)))]
        self._weights += [sp.S.Zero if r.shape_symbols else r.weight for r in evaluator.ridges]
        self._curved = _curved_terms(split)
        require_smooth_terms(evaluator)
        self._table = ParameterFunctions(self._weights, split.params)
        self._bent = sorted({k for (k, _), s in self._table.slopes.items() if s.free_symbols})

    def _params_in(self, expr: sp.Basic) -> list[int]:
        return sorted(self._index[s] for s in expr.free_symbols if s in self._index)

    def _derive(self, jets: Iterable[tuple[tuple[int, ...], sp.Tuple]]) -> Partials:
        sums, params = defaultdict(list), self.evaluator.split.params
        for key, entries in jets:
            for a in self._params_in(entries):
                if not key or a >= key[-1]:
                    sums[*key, a].append([derivative(entry, params[a]) for entry in entries])
        return {key: sp.Tuple(*map(sp.Add, *parts)) for key, parts in sums.items()}

    def _kernel(self, derived: Partials) -> tuple[Indices, Runner | None]:
        outputs = [entry for entries in derived.values() for entry in entries]
        runner = self.evaluator.runner(outputs) if outputs else None
        return np.array(list(derived), dtype=np.intp), runner

    def _first_of(self, terms: Iterable[sp.Expr]) -> Partials:
        x = self.evaluator.split.variables
        return self._derive(((), sp.Tuple(*jet(prepared(term, x), x))) for term in terms)

    def _weighted(self, k: int) -> sp.Expr:
        """Return the term of feature k."""
        x = self.evaluator.split.variables
        entries = linalg.pairs(len(x))
        if k < len(x):
            return self._weights[k] * x[k]
        if k >= len(x) + len(entries):
            return self.evaluator.ridges[k - len(x) - len(entries)].term(x)
        i, j = entries[k - len(x)]
        return self._weights[k] * x[i] * x[j] / (2 if i == j else 1)

    def at(self, values: Array, only: Indices | Array | None = None) -> "TangentsAt":
        """Return the tangents at given values, along all the parameters or `only` some."""
        return TangentsAt(self, values, only)

    @property
    def is_flat(self) -> bool:
        """Whether ψ is plainly affine in the parameters."""
        return not len(self.second[0])

    def first_derivatives(self) -> list[Vector]:
        """Return the jet of each ∂ₐψ."""
        found = self._first_of([*self._curved, *map(self._weighted, self._table.varying)])
        zeros = jet(sp.S.Zero, self.evaluator.split.variables)
        return [list(found.get((a,), zeros)) for a in self._index.values()]

    @cached_property
    def first(self) -> tuple[Indices, Runner | None]:
        """The parameters of the curved terms, and the kernel of the jets of those terms' ∂ₐψ."""
        return self._kernel(self._first_of(self._curved))

    @cached_property
    def second(self) -> tuple[Indices, Runner | None]:
        """The pairs a ≤ b with ∂ₐ∂_bψ ≠ 0, and the kernel of their jets."""
        first = self._first_of([*self._curved, *map(self._weighted, self._bent)])
        return self._kernel(self._derive(first.items()))

    def chain(self, values: Array) -> sparse.csr_array:
        """Return the matrix from the tangents of the features and of `first` to the parameters'."""
        return self._chain_at(values) if self._bent else self._constant_chain

    @cached_property
    def _constant_chain(self) -> sparse.csr_array:
        return self._chain_at(np.zeros(len(self._index)))

    def _chain_at(self, values: Array) -> sparse.csr_array:
        own = sparse.eye_array(len(values), format="csc")[:, self.first[0].reshape(-1)]
        return sparse.hstack([self._table.jacobian(values).T, own], format="csr")


class TangentsAt:
    """The tangents at given values.

    They are taken along all the parameters, or `only` along some: by their indices, or as the
    columns of a matrix of directions.
    """

    def __init__(
        self, tangents: Tangents, values: Array, only: Indices | Array | None = None
    ) -> None:
        self.tangents, self.values = tangents, values
        self.is_mixed = only is not None and only.ndim == 2
        self.only = (
            only if self.is_mixed or (only is not None and len(only) < len(values)) else None
        )

    @cached_property
    def potential(self) -> PotentialAt:
        return self.tangents.evaluator.at(self.values)

    @cached_property
    def chain(self) -> sparse.csr_array:
        """The rows of `Tangents.chain` for these directions."""
        chain = self.tangents.chain(self.values)
        if self.only is None:
            return chain
        return sparse.csr_array(self.only.T) @ chain if self.is_mixed else chain[self.only]

    @cached_property
    def used(self) -> Indices:
        """The columns of `chain` that are not zero."""
        return np.unique(self.chain.indices)

    @cached_property
    def used_chain(self) -> sparse.csr_array:
        return self.chain[:, self.used]
