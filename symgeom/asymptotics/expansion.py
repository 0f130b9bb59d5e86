"""Drive a derivation: narrow the constants, deepen until there are enough terms, and report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.signature import RealSymbols
from symgeom.algebra.timelimit import within
from symgeom.asymptotics.density import Density
from symgeom.asymptotics.derivation import Derivation
from symgeom.asymptotics.integrals import reduce_gammas
from symgeom.asymptotics.results import Expansion
from symgeom.errors import InputError
from symgeom.series.decimals import Decimal, as_floats_again, exact
from symgeom.series.monomials import Monomial
from symgeom.series.series import Term, TooShallow
from symgeom.series.signs import Region, derive, normal_constant, to_digits, with_opaque

Target = tuple[Any, ...]
"""The name of a method of `Derivation`, and its arguments."""

_SECONDS = 60.0
_LARGEST_TO_FACTOR = 400


@dataclass(frozen=True)
class Derived:
    """A series whose coefficients are in the user's symbols, and its monomials in the region's."""

    terms: list[Term]
    bounds: tuple[Monomial, ...]
    region: Region
    note: str


class Expansions:
    """Derives and remembers the series of one density, which it checks first."""

    def __init__(
        self, f: sp.Expr, x: sp.Symbol, u: sp.Symbol, g_area: Callable[[], sp.Expr | None]
    ) -> None:
        constants = f.free_symbols - {x}
        divisors = {p.base for p in f.atoms(sp.Pow) if p.base in constants and p.exp.is_negative}
        nonzero = {s: {"nonzero": True} for s in divisors if not s.is_nonzero}
        self._real = RealSymbols(constants, nonzero, sp.Symbol)
        t = sp.Symbol("x" if x.name == u.name else x.name, real=True)
        formula = exact(self._real.inward(f.xreplace({x: t})))
        factor, shape = sp.factor_terms(formula, clear=False).as_independent(t, as_Add=False)
        self.density = Density(-shape if factor.is_negative else shape, t)
        self._constants = set(map(self._real.inward, constants))
        self.u, self._g_area = u, g_area
        self._derived: dict[tuple[Target, int], Derived] = {}
        is_rounded = f.has(sp.Float)
        _, self._region = self._narrowing(
            lambda region: Density(region.enter(self.density.f), self.density.x).check(is_rounded),
            Region(),
        )
        self.conditions = self.outward(self._region.conditions)

    def outward(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr` with the constants as the user gave them."""
        return as_floats_again(self._real.outward(expr))

    def expansion(self, target: Target, terms: int) -> Expansion:
        """Return a series in the user's symbols."""
        found = self.derive(target, terms)

        def shown(m: Monomial) -> sp.Expr:
            return self.outward(sp.powsimp(found.region.leave(m.at(self.u)), combine="exp"))

        return Expansion(
            tuple(self.outward(c) * shown(m) for m, c in found.terms),
            sp.Add(*map(shown, found.bounds)),
            self.outward(found.region.conditions),
            found.note,
        )

    def derive(self, target: Target, terms: int) -> Derived:
        """Return the series with that many terms, or with as many as can be derived."""
        if (target, terms) not in self._derived:
            work = partial(self._deepening, target, terms)
            self._derived[target, terms] = self._narrowing(work, self._region)[0]
        return self._derived[target, terms]

    def _narrowing(self, work: Callable[[Region], Any], region: Region) -> tuple[Any, Region]:
        return within(_SECONDS, lambda: derive(work, self._constants, region), "the expansion")

    def _deepening(self, target: Target, terms: int, region: Region) -> Derived:
        # One more term makes the remainder sharp, but adds conditions on symbolic constants.
        first = terms if self.density.f.free_symbols - {self.density.x} else terms + 1
        # Only g depends on where f is centred.
        density = self.density if target[0] == "to_normal" else self.density.centred
        best, reason = None, "its terms cancel"
        for depth in (first, first + 2, first + 4):
            derivation = Derivation(density, region, depth, self._g_area)
            try:
                found = _finished(derivation, target, terms, self._region)
            except TooShallow:
                found = None
            if found and (len(found.terms) >= terms or not found.bounds):
                return found
            stalled = best is not None and found is not None and best.bounds == found.bounds
            best, reason = found or best, self._reason(derivation, found, region)
            if stalled or derivation.unknown:
                break
        if best is None:
            raise InputError(
                f"the leading term cannot be derived: {reason}. The numeric steps are available, "
                "once any constants have values."
            )
        return Derived(best.terms, best.bounds, region, f"The series stops here: {reason}.")

    def _reason(self, derivation: Derivation, found: Derived | None, region: Region) -> str:
        if derivation.unknown:
            order = region.leave(derivation.unknown[0].at(self.u))
            return (
                f"the mass far from the peak adds a term of order {order} to a mean, and its "
                "coefficient has no closed form"
            )
        if found and not all(m.is_plain for m in found.bounds):
            return "the rest is smaller than every power, and is only bounded"
        return "the next terms cancel, or come from where two tails overlap and are only bounded"


def _finished(derivation: Derivation, target: Target, terms: int, widest: Region) -> Derived:
    region = derivation.integrals.region
    series = getattr(derivation, target[0])(*target[1:])
    series.lead()
    neat, restore = partial(_neat, region=widest), derivation.integrals.restore
    values = {m: neat(restore(c)) for m, c in series.terms}
    nonzero = [term for term in series.terms if values[term[0]] != 0]
    kept = series.like(nonzero, series.bounds).truncated(terms)
    return Derived([(m, values[m]) for m, _ in kept.terms], kept.bounds, region, "")


def _neat(value: sp.Expr, region: Region) -> sp.Expr:
    """Return a short form of a coefficient."""
    if value.has(Decimal) and not value.free_symbols:
        return to_digits(value, 11)
    return with_opaque(partial(_shortest, region=region), value)


def _shortest(value: sp.Expr, region: Region) -> sp.Expr:
    value = reduce_gammas(value, region)
    if value.has(sp.Float):
        return value.evalf(11)
    if sp.count_ops(value) > _LARGEST_TO_FACTOR:
        return value
    if value.free_symbols:
        return sp.powsimp(sp.factor(value))
    forms = [value, normal_constant(value), sp.factor(value)]
    if all(abs(n.p) < 100 for n in value.atoms(sp.Rational)):  # n·log 2 would become log 2ⁿ
        forms.insert(2, sp.logcombine(normal_constant(value)))
    return min(forms, key=lambda form: len(str(form)))
