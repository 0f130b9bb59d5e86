"""The certificate of a potential with arrays: a proof, else a counterexample, else an error."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from symgeom.algebra.derivatives import branchwise
from symgeom.algebra.entries import Definite, Entries, ForAll, with_plain_indices
from symgeom.algebra.index_calculus import gradient_of, jacobian_of
from symgeom.convexity.certificate import ASSUMED, MORE_QUADRATIC, Certificate, advice, uncertified
from symgeom.convexity.condition import Admissible, as_condition, with_floats
from symgeom.convexity.domain import Domain
from symgeom.convexity.indexed.region import IndexRegion, Prover
from symgeom.convexity.indexed.terms import Declared
from symgeom.convexity.indexed.values import MOST_ENTRIES, Values
from symgeom.convexity.matrices import EPSILON, is_clearly_definite
from symgeom.convexity.region import ProvedRegion
from symgeom.convexity.sizes import Unproved, if_proved
from symgeom.errors import InputError, NotConvexError
from symgeom.numeric.blocks import Array

_NO_RULE = "no rule bounds the Hessian and the growth for every size"
_MOST_POINTS, _MOST_WORK = 256, 10**6  # of a search, and the entries of G at all its points


class IndexCertificate:
    """Decides which values make G positive definite and g onto, without expanding a sum.

    Parameters
    ----------
    prover : Prover
    params : sequence of Symbol or IndexedBase
        Values are given for their entries, by rows.
    constants : mapping, or None while a size is open
        The values of the other arrays.
    hessian : callable
        G in floats, as for `Certificate`, at points that end with the covariates.
    written_out : callable
        Returns the certificate of the expanded potential if that is small, to be tried last.
    """

    def __init__(
        self,
        prover: Prover,
        params: Declared,
        constants: Mapping[Any, Array] | None,
        hessian: Callable[[Array, Array], Array],
        written_out: Callable[[], Certificate | None],
    ) -> None:
        self.prover, self.terms, self.params = prover, prover.terms, params
        self._constants, self._written_out = constants, written_out
        self._float_hessian = hessian

    @cached_property
    def region(self) -> IndexRegion | None:
        """The sufficient condition, without the parts that bound arrays decide."""
        routes = (
            partial(self.prover.by_summands, with_losses=True),
            partial(self.prover.by_summands, with_losses=False),
            partial(self.prover.by_matrix, with_signs=True),
            partial(self.prover.by_matrix, with_signs=False),
        )
        return next(filter(None, (if_proved(partial(self._open_part, r)) for r in routes)), None)

    def _open_part(self, route: Callable[[], IndexRegion]) -> IndexRegion:
        region = route()
        if self._constants is None:
            return region
        strict = {
            e: s for e, s in region.strict.items() if self.terms.unmasked(e).has(*self.params)
        }
        matrices = tuple(matrix for matrix in region.matrices if matrix.has(*self.params))
        fixed = IndexRegion(
            {e: s for e, s in region.strict.items() if e not in strict},
            tuple(matrix for matrix in region.matrices if matrix not in matrices),
            region.proof,
        )
        if not self._contains(fixed, Values(self._constants)):
            raise Unproved
        return replace(region, strict=strict, matrices=matrices)

    @cached_property
    def admissible(self) -> Admissible:
        """The sufficient condition as a sympy Boolean, and whether it is also necessary."""
        if (region := self.region) is None:
            if small := self._written_out():
                return small.admissible
            found = map(self.prover.certificate, self.prover.summands)
            reasons = (c.admissible.reason for c in found if c.region is None)
            reason = next(reasons, "") if self.prover.is_separable else ""
            return Admissible(None, False, reason or _NO_RULE + "; given values are still checked")
        parts = sp.And.make_args(as_condition(ProvedRegion(region.strict)))
        definite = (Definite(with_floats(with_plain_indices(matrix))) for matrix in region.matrices)
        condition = sp.And(*map(self._for_all, parts), *definite)
        if condition is sp.true or not (why := self._why_necessary(region)):
            return Admissible(condition, condition is sp.true, region.proof)
        return Admissible(condition, True, f"{region.proof}; necessary because {why}")

    def _for_all(self, relation: Any) -> Any:
        if not relation.is_Relational:
            return relation
        shown = relation.func(*map(self.terms.unmasked, relation.args), evaluate=False)
        return ForAll(shown, *((i, *ends) for i, ends in self.terms.ranges_in(shown).items()))

    def _why_necessary(self, region: IndexRegion) -> str | None:
        if region.matrices:
            is_constant = self.terms.degree(self.terms.psi) == 2 and not region.strict
            return "G is constant" if is_constant else None
        summands = map(self.prover.certificate, self.prover.summands)
        is_exact = self.prover.is_separable and all(c.admissible.is_exact for c in summands)
        return "it is so for one entry" if is_exact else None

    def values(self, flat: ArrayLike) -> Values:
        """Return the arrays of the parameters, and the constant ones."""
        return Values({**(self._constants or {}), **_unflattened(self.params, flat)})

    def holds(self, values: ArrayLike) -> bool:
        """Return whether these values, in the order of the parameters, are proved admissible."""
        try:
            at = self._read(values)
            small = None if (proof := self._proof(at)) else self._written_out()
        except InputError:
            return False
        return bool(proof or (small and small.holds(values)))

    def refute(self, values: ArrayLike) -> None:
        """Raise what `check` would if convexity or growth is refuted, but attempt no proof."""
        at = self._read(values)
        if not (self.region and self._contains(self.region, at)):
            self._refute(at)

    def check(self, values: ArrayLike, assume_convex: bool = False) -> str:
        """Return how these values are proved admissible, or raise as `Certificate.check` does."""
        if proof := self._proof(at := self._read(values)):
            return proof
        self._refute(at)
        if small := self._written_out():
            return small.check(values, assume_convex)
        if assume_convex:
            return ASSUMED
        raise uncertified("with these values ", "strictly convex and superlinear", self._advice)

    def _read(self, values: ArrayLike) -> Values:
        at = self.values(values)
        for param in self.params:
            low, facts = np.min(at.arrays[param]), param.assumptions0
            if not np.isfinite(at.arrays[param]).all():
                raise InputError(f"the parameter {param} is not finite. Give it finite values.")
            if facts.get("nonnegative") and (low < 0 or (low == 0 and facts.get("positive"))):
                raise InputError(
                    f"{param} holds {low:g}, against its declared sign. Change the value, or "
                    "declare the parameter without a sign."
                )
        return at

    def _contains(self, region: IndexRegion, at: Values) -> bool:
        with suppress(Unproved):
            for masked, is_strict in region.strict.items():
                expr = self.terms.unmasked(masked)
                middle, radius = at.over(expr, self.terms.ranges_in(expr))
                if not (middle > radius if is_strict else middle >= radius).all():
                    return False
            balls = map(at.matrix, region.matrices)
            return all(is_clearly_definite(M[..., 0], radius[..., 0]) for M, radius in balls)
        return False

    @cached_property
    def _widest(self) -> IndexRegion | None:
        return if_proved(partial(self.prover.by_matrix, with_signs=False))

    @cached_property
    def _convex_coupling(self) -> IndexRegion | None:
        return if_proved(self.prover.convex_coupling)

    def _proof(self, at: Values) -> str | None:
        if self.region and self._contains(self.region, at):
            return self.region.proof
        coupling = self._convex_coupling
        rows = (certificate.holds(row) for certificate, row in self._summand_rows(at))
        if coupling and self._contains(coupling, at) and if_proved(lambda: all(rows)):
            return coupling.proof
        if self._widest and self._contains(self._widest, at):
            return self._widest.proof
        return None

    def _summand_rows(self, at: Values) -> Iterator[tuple[Certificate, Array]]:
        """Yield each summand's certificate with each distinct row of values for its symbols."""
        for block in self.prover.summands:
            certificate = self.prover.certificate(block)
            entries = map(self.terms.unmasked, certificate.split.params)
            columns = [at.over(entry, block.ranges).middle for entry in entries]
            for row in np.unique(np.transpose(columns), axis=0) if columns else [np.empty(0)]:
                yield certificate, row

    @cached_property
    def _hessian(self) -> Entries:
        return jacobian_of(gradient_of(branchwise(self.terms.psi, ()), self.terms.variables))

    def _refute(self, at: Values) -> None:
        with suppress(Unproved):
            if self.prover.is_separable:
                self._refute_summands(at)
            else:
                self._search(at)

    def _refute_summands(self, at: Values) -> None:
        try:
            for certificate, row in self._summand_rows(at):
                certificate.refute(row)
        except NotConvexError as error:
            witness = None  # that of the summand is one entry, and not a whole point
            with suppress(NotConvexError, Unproved):
                witness = self._witness(at, error.witness)
            raise NotConvexError(str(error), witness) from None

    def _witness(self, at: Values, entry: Array | None) -> Array | None:
        """Return a point at which G is indefinite, if one has this value in some entries."""
        m = int(self._hessian.rows)
        if entry is None or self.terms.covariates or m**2 > _MOST_WORK:
            return None
        points = np.full(m, entry[0]), np.eye(1, m)[0] * entry[0]
        return next((x for x in points if self._negative_eigenvalue(at, x)), None)

    def _negative_eigenvalue(self, at: Values, point: Array) -> float | None:
        """Return the least eigenvalue of G, if that is negative beyond the rounding."""
        inputs = _unflattened([*self.terms.variables, *self.terms.covariates], point)
        G, radius = (part[..., 0] for part in Values({**at.arrays, **inputs}).matrix(self._hessian))
        if not np.isfinite(G + radius).all():
            return None
        v = eigh(G, subset_by_index=(0, 0))[1][:, 0]
        error = abs(v) @ (radius + 4 * len(G) * EPSILON * abs(G)) @ abs(v)
        return bend if (bend := float(v @ G @ v)) < -error else None

    def _search(self, at: Values) -> None:
        """Draw points, and then points near those at which G has the least eigenvalue."""
        terms, rng, m = self.terms, np.random.default_rng(0), int(self._hessian.rows)
        if m**2 > MOST_ENTRIES:
            return
        sides = (self.prover.support[x] for x in terms.variables for _ in range(_count(x)))
        domain, count = Domain(tuple(sides)), int(np.clip(_MOST_WORK // m**2, 4, _MOST_POINTS))
        flat = np.concatenate([[], *(at.arrays[param].ravel() for param in self.params)])
        given = np.hstack(
            [np.empty((count, 0)), *(_draws(z, count, rng) for z in terms.covariates)]
        )
        t = rng.normal(size=(count, m))
        t[0], t[1::8], t[2::8] = 0, 1, np.arange(m) % 2
        t *= np.exp(rng.uniform(-2, 2.5, (count, 1)))
        for step in (0.5, 0.2, 0.0) if count > 4 else (0.0,):
            points = np.hstack([domain.squeezed(t), given])
            G = np.nan_to_num(self._float_hessian(points, flat), nan=0, posinf=0, neginf=0)
            order = np.argsort(least := np.linalg.eigvalsh(G)[:, 0])
            point = points[order[0]]
            if least[order[0]] < 0 and (bend := self._negative_eigenvalue(at, point)):
                shown = np.array2string(point[:m], precision=3, threshold=6, separator=", ")
                raise NotConvexError(
                    f"with these values the Hessian has eigenvalue {bend:.3g} at {shown}, so there "
                    "is no density. " + self._advice(MORE_QUADRATIC),
                    point,
                )
            best = np.resize(order[: 1 + count // 16], count)
            t, given = t[best], given[best]
            t += step * (0.1 + np.abs(t).mean(axis=1, keepdims=True)) * rng.normal(size=t.shape)

    def _advice(self, otherwise: str) -> str:
        return advice(self.admissible.condition, otherwise) if self.region else otherwise


def _count(symbol: Any) -> int:
    return int(math.prod(getattr(symbol, "shape", ())))


def _draws(covariate: Any, count: int, rng: np.random.Generator) -> Array:
    values = 3 * rng.normal(size=(count, _count(covariate)))
    return abs(values) if covariate.assumptions0.get("nonnegative") else values


def _unflattened(symbols: Declared, flat: ArrayLike) -> dict[Any, Array]:
    parts = np.split(
        np.asarray(flat, dtype=float), np.cumsum(list(map(_count, symbols)), dtype=int)
    )
    shapes = (tuple(map(int, getattr(symbol, "shape", ()))) for symbol in symbols)
    return {s: part.reshape(shape) for s, shape, part in zip(symbols, shapes, parts, strict=False)}
