"""Conditions on the parameters under which a potential with sums gives a density, at any size.

The first proof leaves the terms in single entries to the scalar certificate, less what the others
may take from their curvature. The second bounds G from below by one matrix.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product
from typing import Any

import sympy as sp

from symgeom.algebra.entries import Block, Entries
from symgeom.algebra.index_calculus import gradient_of, jacobian_of
from symgeom.convexity.certificate import Certificate
from symgeom.convexity.indexed.bounds import Bound, Bounder
from symgeom.convexity.indexed.terms import Term, Terms
from symgeom.convexity.parameter_conditions import ParameterConditions, known_sign
from symgeom.convexity.region import limits
from symgeom.convexity.sizes import Unproved

Symbols = tuple[sp.Symbol, ...]
Certify = Callable[[Any, sp.Expr, sp.Symbol, Symbols, Symbols], Certificate]
"""Returns the certificate for one entry of an array, of ψ in a variable, parameters, covariates."""

_MOST_VERTICES = 8


@dataclass(frozen=True)
class IndexRegion:
    """Values that are proved to give a density.

    Attributes
    ----------
    strict : dict
        Expressions in masks that must be nonnegative for all indices, or positive if marked.
    matrices : tuple of Entries
        Each must be positive definite.
    proof : str
    """

    strict: dict[sp.Expr, bool]
    matrices: tuple[Entries, ...]
    proof: str


class Prover:
    """Finds regions. Each method raises `Unproved` if its proof does not apply.

    Parameters
    ----------
    terms : Terms
    support : mapping
        The interval of every entry, by variable.
    is_whole : bool
        Whether g must map onto the whole space. Only then may a convex term be left out.
    certify : callable

    Attributes
    ----------
    summands : dict
        For each block, its terms in one entry, as a formula in the general entry. A function of the
        block's norm counts too, as it has the same range of curvatures as on one axis.
    coupled : list of Term
        The other terms.
    """

    def __init__(
        self, terms: Terms, support: Mapping[Any, sp.Interval], is_whole: bool, certify: Certify
    ) -> None:
        self.terms, self.support, self.is_whole, self._certify = terms, support, is_whole, certify
        self.summands: dict[Block, sp.Expr] = dict.fromkeys(terms.blocks, sp.S.Zero)
        self.coupled: list[Term] = []
        for term in terms.of(terms.psi):
            if terms.degree(term.body) <= (1 if is_whole else 0):
                continue
            if found := terms.along_block(term):
                self.summands[found[0]] += found[1]
            else:
                self.coupled.append(term)
        for block in terms.blocks:
            self._gather_radial(block)

    def _gather_radial(self, block: Block) -> None:
        terms, summand = self.terms, self.summands[block]
        if not self._is_free(block) or terms.degree(summand) > 2:
            return
        if self._varies([terms.masked(summand).diff(terms.masked(block.entry), 2)]):
            return
        norms = (leaf for term in self.coupled for leaf in terms.leaves(term.body))
        if (norm := next((n for n in norms if self._is_square_norm(n, block)), None)) is None:
            return
        for term in [t for t in self.coupled if not t.indices and terms.leaves(t.body) == [norm]]:
            self.summands[block] += (term.weight * term.body).xreplace({norm: block.entry**2})
            self.coupled.remove(term)

    def _is_square_norm(self, leaf: sp.Expr, block: Block) -> bool:
        """Whether this is Σ (xᵢ − aᵢ)² over the block."""
        terms = self.terms
        if not isinstance(leaf, sp.Sum) or terms.ranges_in(leaf) or terms.degree(leaf) != 2:
            return False
        term, *others = terms.of(leaf)
        found = terms.along_block(term)
        if others or not found or found[0] != block or not found[1].is_Pow:
            return False
        return terms.masked(found[1].base).diff(terms.masked(block.entry)) in (1, -1)

    def _is_free(self, block: Block) -> bool:
        side = self.support[block.declared]
        return self.is_whole and (side.inf, side.sup) == (-sp.oo, sp.oo)

    def certificate(self, block: Block, loss: sp.Expr = sp.S.Zero) -> Certificate:
        """Return the scalar certificate of a block's summand, with this change to its curvature."""
        x = self.terms.masked(block.entry)
        psi = self.terms.masked(self.summands[block]) + loss * x**2 / 2
        return self._certify(block.declared, psi, x, *self.terms.roles(psi.free_symbols))

    @cached_property
    def is_separable(self) -> bool:
        """Whether the summands are admissible just when the potential is."""
        masks = self.terms.masked(sp.Tuple(*self.summands.values())).free_symbols
        given = (self.terms.meanings[mask] for mask in self.terms.roles(masks)[1])
        return not self.coupled and not any(isinstance(z, sp.Sum) for z in given)

    def convex_coupling(self) -> IndexRegion:
        """Return where the coupled terms are convex, which leaves only the summands to prove."""
        bounder = self._bounder()
        for bound in self._bounds(bounder, self.coupled):
            _require_convex(bound, bounder.required)
        return self._region(bounder, [], "proved for each entry, beside convex terms")

    def by_summands(self, with_losses: bool) -> IndexRegion:
        """Return where each summand is admissible, even at the worst that the other terms do."""
        bounder, losses = self._bounder(), []
        for bound in self._bounds(bounder, self.coupled):
            routes = [partial(self._losses, bounder, bound)] * with_losses
            losses.append(bounder.required.first(*routes, partial(_without_loss, bound, bounder)))
        if len(vertices := list(islice(product(*losses), _MOST_VERTICES + 1))) > _MOST_VERTICES:
            raise Unproved
        for block, vertex in product(self.summands, vertices):
            loss = sp.Add(*(part[block.declared] for part in vertex))
            if loss != 0 and not self._is_free(block):
                raise Unproved
            if (region := self.certificate(block, loss).region) is None:
                raise Unproved
            for expr, is_strict in region.strict.items():
                bounder.required.record(expr, is_strict)
            if region.base is not None:
                bends = (sp.Min(*options) * w**2 for options, (w,) in region.terms)
                bounder.required.positive(region.base[0] + sp.Add(*bends))
        how = ", with bounds on the terms that couple them" if self.coupled else ""
        return self._region(bounder, [], f"proved for every size from one entry at a time{how}")

    def _losses(self, bounder: Bounder, bound: Bound) -> list[Counter[Any]]:
        """Return the changes to the curvature of each block, of which the least is a bound."""
        sides = (1, -1) if bound.is_product else (1,)
        options = [
            s * a for a in bound.alternatives for s in sides if known_sign(s * a) in (-1, None)
        ]
        if not options:
            return [Counter()]
        if self._varies(options) or sp.Tuple(*options).has(*bounder.required.covariates):
            raise Unproved
        loss = bounder.loss(bound)
        is_sure = bound.is_product or any(known_sign(option) == -1 for option in options)
        changes = [Counter({x: option * share for x, share in loss.items()}) for option in options]
        return changes if is_sure else [Counter(), *changes]

    def by_matrix(self, with_signs: bool) -> IndexRegion:
        """Return where a constant lower bound on G is definite.

        `with_signs` asks a table of weights to be nonnegative, which is simpler but narrower.
        """
        if self.is_separable or not all(map(self._is_free, self.summands)):
            raise Unproved
        bounder, forms = self._bounder(), []
        for bound in self._bounds(bounder, list(self.terms.of(self.terms.psi))):
            options = bound.alternatives
            if not bound.is_product and 0 in options and all(a.is_nonnegative for a in options):
                continue
            is_table = with_signs and 0 in options and self._varies(options)
            if is_table or (self.terms.covariates and self._holds_covariates(bound)):
                _require_convex(bound, bounder.required)
            else:
                least = self.terms.unmasked(sp.Min(*options))
                forms.append(self.terms.total(bound.indices, least * bound.form / 2))
        if not forms:
            raise Unproved
        return self._region(bounder, [sp.Add(*forms)], "proved by a lower bound on the Hessian")

    def _holds_covariates(self, bound: Bound) -> bool:
        """Whether covariates stand anywhere but in the offsets of a form."""
        weight = self.terms.unmasked(sp.Add(*(sp.Dummy() * a for a in bound.alternatives)))
        G = self._hessian(self.terms.total(bound.indices, weight * bound.form))
        return bool(G.has(*self.terms.covariates))

    def _varies(self, options: Any) -> bool:
        return bool(self.terms.ranges_in(self.terms.unmasked(sp.Tuple(*options))))

    def _bounder(self) -> Bounder:
        if self.coupled and not self.is_whole:
            raise Unproved
        return Bounder(self.terms, self.support)

    def _bounds(self, bounder: Bounder, terms: list[Term]) -> list[Bound]:
        return [bound for term in terms for bound in bounder.bounds(term)]

    def _hessian(self, form: sp.Expr) -> Entries:
        return jacobian_of(gradient_of(form, self.terms.variables), "M")

    def _region(self, bounder: Bounder, forms: list[sp.Expr], proof: str) -> IndexRegion:
        matrices = tuple(map(self._hessian, dict.fromkeys([*forms, *bounder.definite])))
        if sp.Tuple(*matrices).has(*self.terms.covariates):
            raise Unproved
        found = bounder.required.strict
        strict = {expr: is_strict or found.get(expr**2, False) for expr, is_strict in found.items()}
        return IndexRegion(limits(strict), matrices, proof)


def _without_loss(bound: Bound, bounder: Bounder) -> list[Counter[Any]]:
    _require_convex(bound, bounder.required)
    return [Counter()]


def _require_convex(bound: Bound, required: ParameterConditions) -> None:
    """Require a bound to be semidefinite, unless only a weight of 0 would make it so."""
    unknown = [a for a in bound.alternatives if known_sign(a) not in (0, 1)]
    if bound.is_product or (len(unknown) > 1 and known_sign(unknown[0] / unknown[1]) != 1):
        raise Unproved
    for alternative in unknown:
        required.nonnegative(alternative)
