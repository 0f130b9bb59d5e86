"""Decide an order by the prover's expansions, in as many cases as the parameters need."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp

from symgeom.convexity.sizes import Unproved
from symgeom.verification.claims.typed import opened, replace
from symgeom.verification.evidence.findings import Status
from symgeom.verification.orders.comparisons import Approach, Comparison
from symgeom.verification.prover.cases import regions_of, unconditional
from symgeom.verification.prover.derivatives import NoValue
from symgeom.verification.prover.functions import ALLOWED, ARBITRARY, MEROMORPHIC, domain
from symgeom.verification.prover.limits import is_bounded, sign_near
from symgeom.verification.prover.regions import Change, OpenSign, Region
from symgeom.verification.prover.values import Exact

_MAX_SPLITS = 6
_WITH_A_DOMAIN = (sp.log, sp.asin, sp.acos, sp.atanh, sp.acosh)


class Case(NamedTuple):
    """The outcome where some parameters have these `values`, and the others lie in `region`."""

    status: Status
    values: Change
    region: Region


def by_series(comparison: Comparison, approach: Approach, where: Any) -> list[Case]:
    """Return cases that cover all values of the parameters, split wherever a sign matters."""
    moving, fixed = sp.sift(sp.And.make_args(where), lambda c: c.has(approach.x), binary=True)
    tests = sp.Tuple(*(c for c in moving if isinstance(c, sp.Rel) and not c.has(*ARBITRARY)))
    whole = sp.Tuple(comparison.parts, sp.Tuple(*comparison.positives), tests, approach.point)
    parameters = whole.free_symbols - {approach.x}

    def cases(values: Change, region: Region, splits: int) -> Iterator[Case]:
        try:
            if (narrower := region.without_ties()) is None:
                parts, positives, conditions, point = replace(whole, values)
                there = comparison.with_parts(parts)._replace(positives=tuple(positives))
                near = _Near(approach._replace(point=Exact(region).side(point)), region)
                yield Case(near.status(there, conditions), values, region)
                return
        except NoValue:
            yield Case(Status.NOT_CLAIMED, values, region)
            return
        except Unproved as failure:
            narrower = _split(failure, region, parameters) if splits > 0 else None
        if narrower is None:
            yield Case(Status.UNKNOWN, values, region)
        for change, part in narrower or ():
            changed = {s: value.xreplace(change) for s, value in values.items()} | change
            yield from cases(changed, part, splits - 1)

    regions = regions_of(sp.And(*fixed))
    return [case for region in regions for case in cases({}, region, _MAX_SPLITS)]


def _split(
    failure: Unproved, region: Region, parameters: set[sp.Symbol]
) -> list[tuple[Change, Region]] | None:
    if not (isinstance(failure, OpenSign) and failure.gap.free_symbols <= parameters):
        return None
    try:
        return [(change, part) for change, part, _ in region.cases(failure)]
    except Unproved:
        return None


class _Near(NamedTuple):
    """The last stretch of an approach, over one region of the parameters."""

    approach: Approach
    region: Region

    def value(self, tree: Any) -> sp.Expr:
        return Exact(self.region).near(tree, *self.approach)

    def sign(self, tree: Any) -> int:
        return sign_near(self.value(tree), *self.approach, self.region)

    def known_sign(self, tree: Any) -> int | None:
        try:
            return self.sign(tree)
        except OpenSign:
            raise
        except Unproved:
            return None

    def status(self, comparison: Comparison, conditions: Any) -> Status:
        """Decide the comparison throughout the region, or raise `Unproved`."""
        for test in conditions:
            if self.known_sign(test.lhs - test.rhs) not in (None, *ALLOWED[test.rel_op]):
                return Status.NOT_CLAIMED
        if any(self.sign(part) < 1 for part in comparison.positives):
            return Status.FAILS
        if self.is_not_real(opened(comparison.parts)):
            return Status.NOT_REAL
        rest, failures = self.value(comparison.rest), []
        for size, is_small in comparison.bounds or [(sp.S.Zero, False)]:
            try:
                if self.is_within(rest, self.value(size), is_small):
                    return Status.HOLDS
            except Unproved as failure:
                failures.append(failure)
        if failures:
            raise max(failures, key=lambda failure: isinstance(failure, OpenSign))
        return Status.FAILS

    def is_within(self, rest: sp.Expr, size: sp.Expr, is_small: bool) -> bool:
        if size == 0:
            return not sign_near(rest, *self.approach, self.region)
        ratio, region = rest / size, self.region
        # A constant such as Γ(a) is some real number wherever the claim has a value.
        constants = (c for c in ratio.atoms(*MEROMORPHIC) if not c.has(self.approach.x))
        masks = {c: sp.Dummy(real=True) for c in constants if region.is_real(c)}
        with suppress(Unproved):
            if masks and is_bounded(ratio.xreplace(masks), *self.approach, region, is_small):
                return True
        return is_bounded(ratio, *self.approach, region, is_small)

    def is_not_real(self, parts: sp.Tuple) -> bool:
        """A power with a symbolic exponent counts as real only where its base is positive."""
        free = set() if parts.has(sp.I) else parts.free_symbols
        for node in unconditional(parts):
            is_root = node.is_Pow and not (exponent := node.exp.doit()).is_integer
            if not (is_root or isinstance(node, _WITH_A_DOMAIN)):
                continue
            outside = (-1, 0) if is_root and not exponent.is_number else (-1,)
            gaps = (gap for gap, _ in domain(node) if gap.free_symbols)
            if any(gap.free_symbols <= free and self.known_sign(gap) in outside for gap in gaps):
                return True
        return False
