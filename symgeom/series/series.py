"""Series at y → ∞ that carry their remainder.

With symbolic constants the monomials are only partly ordered: y^(−γ) and y⁻² do not compare. So a
remainder is a set of monomials, and a term is dropped only if it is small for all values.

Every function here is built from exponentials, logarithms and integrals, and does not oscillate.
For such functions (a Hardy field) a bound on the order may be differentiated and integrated.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symgeom.series.monomials import (
    LOG,
    ONE,
    Monomial,
    Y,
    exceeds,
    exponential,
    growth,
    iterated_log,
    largest_first,
)
from symgeom.series.signs import Undecided, decided_sign, normal_constant, sign

Term = tuple[Monomial, sp.Expr]


class TooShallow(Exception):
    """Cancellation used up the terms that were kept."""


class NotPositive(Exception):
    """A logarithm or a root of a function that is zero or negative for large y."""


@dataclass(frozen=True)
class Series:
    """Σ coefficient·monomial + O(`bounds`). With no bounds, it is an identity for large y.

    Arithmetic keeps a term only if fewer than `depth` others are known to exceed it.
    """

    terms: tuple[Term, ...]
    bounds: tuple[Monomial, ...]
    depth: int

    @property
    def orders(self) -> list[Monomial]:
        """Monomials whose sum bounds the whole series."""
        return [m for m, _ in self.terms] + list(self.bounds)

    def like(self, terms: Iterable[Term] = (), bounds: Iterable[Monomial] = ()) -> "Series":
        """Return the series of this depth with the given terms, which may repeat, and bounds."""
        parts = defaultdict(list)
        for m, coefficient in terms:
            parts[m].append(coefficient)
        return collect(parts, lambda m: sp.Add(*parts[m]), bounds, self.depth)

    def constant(self, value: sp.Expr | int) -> "Series":
        """Return a constant, as a series of this depth."""
        return self.like([(ONE, sp.S.One * value)])

    def truncated(self, depth: int) -> "Series":
        """Return the series with another depth."""
        return Series((), (), depth).like(self.terms, self.bounds)

    def is_within(self, bounds: Iterable[Monomial]) -> bool:
        """Whether the whole series is of the order of `bounds`."""
        bounds = list(bounds)
        return all(_is_covered(m, bounds) for m in self.orders)

    def __add__(self, other: "Series") -> "Series":
        return self.like(self.terms + other.terms, self.bounds + other.bounds)

    def __sub__(self, other: "Series") -> "Series":
        return self + other.times(-1)

    def __mul__(self, other: "Series") -> "Series":
        pairs = defaultdict(list)
        for m, a in self.terms:
            for n, b in other.terms:
                pairs[m * n].append((a, b))
        bounds = [m * n for m in self.bounds for n in _maximal(other.orders)]
        bounds += [m * n for m in _maximal(self.orders) for n in other.bounds]
        return collect(pairs, lambda m: sp.Add(*(a * b for a, b in pairs[m])), bounds, self.depth)

    def __truediv__(self, other: "Series") -> "Series":
        return self * other**-1

    def __pow__(self, exponent: sp.Expr | int) -> "Series":
        power = sp.S.One * exponent
        if power.is_Integer and 1 <= power <= 12:
            return self if power == 1 else self * self ** (power - 1)
        m, c, small = self._factored(positive=not power.is_integer)
        binomials = small.taylor(lambda n: sp.expand_func(sp.binomial(power, n)))
        return binomials.times(c**power, m**power)

    def times(self, factor: sp.Expr | int, by: Monomial = ONE) -> "Series":
        """Return the product with one term."""
        terms = [(m * by, c * factor) for m, c in self.terms]
        return self.like(terms, [m * by for m in self.bounds])

    def lead(self) -> Term:
        """Return the term that exceeds all else; (1, 0) for the zero series."""
        if not self.terms:
            if self.bounds:
                raise TooShallow
            return ONE, sp.S.Zero
        top = self.terms[0][0]
        if any(growth(top / m) <= 0 for m in self.orders[1:]):
            raise TooShallow
        return self.terms[0]

    def split(self) -> tuple[list[Term], sp.Expr, "Series"]:
        """Return the terms that tend to ∞, the constant, and the rest, which tends to 0."""
        if any(growth(m) >= 0 for m in self.bounds):
            raise TooShallow
        large = [term for term in self.terms if growth(term[0]) > 0]
        small = [term for term in self.terms if growth(term[0]) < 0]
        return large, dict(self.terms).get(ONE, sp.S.Zero), self.like(small, self.bounds)

    def taylor(self, coefficient: Callable[[int], sp.Expr]) -> "Series":
        """Return Σ coefficient(n)·selfⁿ, for a series that tends to 0."""
        total, power = self.constant(coefficient(0)), self
        for n in range(1, self.depth + 2):
            if power.is_within(total.bounds):
                break
            total, power = total + power.times(coefficient(n)), power * self
        return total + self.like(bounds=power.orders)

    def exp(self) -> "Series":
        """Return the exponential."""
        large, constant, small = self.split()
        factor = ONE
        for m, weight in large:
            factor *= exponential(m, weight)
        return small.taylor(lambda n: 1 / sp.factorial(n)).times(sp.exp(constant), factor)

    def log(self) -> "Series":
        """Return the logarithm."""
        m, c, small = self._factored(positive=True)
        rest = small.taylor(lambda n: sp.Rational(-((-1) ** n), n) if n else sp.S.Zero)
        return self.like([*m.logarithm, (ONE, sp.log(c))]) + rest

    def diff(self) -> "Series":
        """Return the derivative."""
        terms = [(m * n, c * w) for m, c in self.terms for n, w in m.log_derivative]
        # A bounded function has an integrable derivative.
        bounds = [
            m * n for m in self.bounds for n, _ in m.log_derivative or [(ONE / Y / LOG, sp.S.One)]
        ]
        return self.like(terms, bounds)

    def tail_integral(self) -> "Series":
        """Return the integral from y to ∞, by repeated dominant balance."""
        total, residual = self.like(), self
        for _ in range(self.depth):
            balances = [(self._balance(m), c) for m, c in residual.terms]
            step = self.like([(m, -c / slope) for (m, slope), c in balances])
            total, residual = total + step, residual + step.diff()
        return total + self.like(bounds=[self._balance(m)[0] for m in residual.orders])

    def _balance(self, m: Monomial) -> Term:
        """Return (n, c) with n′ ~ c·m."""
        candidate, level = m / self.like(m.log_derivative).lead()[0], 0
        while (lead := self.like([(candidate, sp.S.One)]).diff().lead())[0] != m or lead[1] == 0:
            candidate = (candidate if level else m) * iterated_log(level)
            level += 1
        decided_sign(lead[1])
        return candidate, lead[1]

    def _factored(self, positive: bool) -> tuple[Monomial, sp.Expr, "Series"]:
        """Return (m, c, small) with self = c·m·(1 + small)."""
        m, c = self.lead()
        if positive and sign(c) is None:
            raise Undecided(c)
        if c == 0 or (decided_sign(c) < 0 and positive):
            raise NotPositive
        return m, c, self.like(self.terms[1:], self.bounds).times(1 / c, ONE / m)


def collect(
    monomials: Mapping[Monomial, Any],
    coefficient: Callable[[Monomial], sp.Expr | None],
    bounds: Iterable[Monomial],
    depth: int,
) -> Series:
    """Return a series, asking only for the coefficients that it keeps.

    A coefficient of None is unknown, and its monomial joins the remainder.
    """
    kept: list[Term] = []
    dropped = _maximal(bounds)
    for m in sorted(monomials, key=largest_first):
        if _is_covered(m, dropped):
            continue
        if sum(exceeds(n, m) for n, _ in kept) >= depth or (value := coefficient(m)) is None:
            dropped.append(m)
        elif (value := normal_constant(value)) != 0:
            kept.append((m, value))
    return Series(tuple(kept), tuple(_maximal(dropped)), depth)


def _is_covered(m: Monomial, bounds: list[Monomial]) -> bool:
    return any(bound == m or exceeds(bound, m) for bound in bounds)


def _maximal(monomials: Iterable[Monomial]) -> list[Monomial]:
    found: list[Monomial] = []
    for m in sorted(set(monomials), key=largest_first):
        if not _is_covered(m, found):
            found.append(m)
    return found
