"""The series of ∫ f(x) h(x − u) dx as u → ∞, by matching the regions that contribute.

bulk     x stays bounded: the left tail of h, expanded about −u, against the moments of f
near     x − u stays bounded: the right tail of f, expanded about u, against the moments of h
middle   both grow with u: the product of the tails, which counts only if their rates are equal

Moments that diverge enter by their finite parts, and the middle supplies the logarithms that
belong to them. Whatever is not computed goes into the remainder.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import sympy as sp

from symgeom.asymptotics.density import FAR
from symgeom.asymptotics.integrals import between, beyond
from symgeom.errors import InputError
from symgeom.series.expand import expand
from symgeom.series.monomials import LOG, ONE, Monomial, Y, exponential, growth
from symgeom.series.series import Series, collect
from symgeom.series.signs import likely_sign, normal_constant, sign

Moment = Callable[[int, sp.Expr], sp.Expr | None]
Overlap = Callable[[sp.Expr, sp.Expr], tuple[sp.Expr, sp.Expr]]


@dataclass(frozen=True)
class Factor:
    """One of f and h.

    Attributes
    ----------
    tail : callable
        Gives the series at side·y, for a side of ±1.
    moment : callable
        Gives the finite part of the integral against xⁿ e^(kx), for (n, k); None if unknown.
    parity : int
        1 if the function is even, −1 if it is odd, and 0 if neither is known.
    is_whole : bool
        Whether the left tail is a sum of terms yⁿ e^(ky) that holds on the whole line.
    """

    tail: Callable[[int], Series]
    moment: Moment
    parity: int
    is_whole: bool = False


def convolve(f: Factor, h: Factor, depth: int) -> tuple[Series, list[Monomial]]:
    """Return the series, and the monomials whose coefficients could not be found."""
    total = _Sum(depth)
    far = h.tail(-1)
    total.add_moments(far, f, -1)
    if not h.is_whole:
        near = f.tail(1)
        total.add_moments(near, h, 1)
        total.add_overlap(near, far, between)
        if _has_powers(f.tail(-1)):
            total.add_overlap(f.tail(-1), far, beyond)
        if _has_powers(near):
            total.add_overlap(h.tail(1), near, beyond)
        # Where a tail's monomial fails `is_plain`, its part beyond u/2 is bounded as a whole.
        total.bounds += [_halved(m) for m in _non_plain_orders(far)]
        total.bounds += [
            _halved(m) * Y * n for m in _non_plain_orders(near) for n in (ONE, *far.orders)
        ]
    return collect(total.parts, total.coefficient, total.bounds, depth), total.unknown


class _Sum:
    """Terms whose coefficients are computed only if they turn out to be needed."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.parts: dict[Monomial, list[tuple[sp.Expr, Callable[[], sp.Expr | None]]]]
        self.parts = defaultdict(list)
        self.bounds: list[Monomial] = []
        self.unknown: list[Monomial] = []

    def coefficient(self, m: Monomial) -> sp.Expr | None:
        total = sp.S.Zero
        for factor, compute in self.parts[m]:
            if (value := compute()) is None:
                self.unknown.append(m)
                return None
            total += factor * value
        return total

    def add_moments(self, tail: Series, other: Factor, side: int) -> None:
        """Add Σₙ e^(ku) P⁽ⁿ⁾(u) Mₙ/n! for each part e^(ky) P(y) of `tail`.

        Mₙ is the integral of `other` against tⁿ e^(kt), with t = side·x.
        """
        moment = cache(other.moment)
        self.bounds += [m for m in tail.bounds if m.is_plain]
        for rate in {m.weight(Y) for m, _ in tail.terms if m.is_plain}:
            scale = exponential(Y, rate)
            slow = tail.like((m / scale, c) for m, c in tail.terms if _has_rate(m, rate))
            for n in range(2 * self.depth + 2):
                vanishes = rate == 0 and other.parity == -((-1) ** n)
                for m, c in () if vanishes else slow.terms:
                    weight = c * side**n / sp.factorial(n)
                    self.parts[m * scale].append((weight, partial(moment, n, side * rate)))
                self.bounds += [m * scale for m in slow.bounds]
                slow = slow.diff()
            self.bounds += [m * scale for m in slow.orders]

    def add_overlap(self, first: Series, second: Series, overlap: Overlap) -> None:
        """Add the integral of the product of two tails."""
        for m, a in _plain(first):
            for n, b in _plain(second):
                gap = normal_constant(m.weight(Y) - n.weight(Y))
                if sign(gap) or (overlap is beyond and (gap != 0 or m.weight(Y) != 0)):
                    continue
                # Rates that are equal only for some constants are bounded as if they were equal.
                slower = m if likely_sign(gap) > 0 else n
                order = m * n * Y / exponential(Y, slower.weight(Y))
                powers = m.weight(1), n.weight(1)
                resonant = any(not p.is_number or (p.is_Integer and p < 0) for p in powers)
                if gap != 0 or a is None or b is None or not (_is_power(m) and _is_power(n)):
                    self.bounds.append(order * LOG if resonant else order)
                    continue
                for i, part in enumerate((order, order * LOG) if resonant else (order,)):
                    self.parts[part].append((a * b, partial(_pick, overlap, powers, i)))


def _pick(overlap: Overlap, powers: tuple[sp.Expr, sp.Expr], i: int) -> sp.Expr:
    return sp.expand_func(overlap(*powers)[i])


def _has_rate(m: Monomial, rate: sp.Expr) -> bool:
    return m.is_plain and m.weight(Y) == rate


def _has_powers(tail: Series) -> bool:
    return any(_has_rate(m, sp.S.Zero) for m in tail.orders)


def _is_power(m: Monomial) -> bool:
    """Whether a plain monomial is e^(ky) y^a for a number a."""
    return m.weight(1).is_number and all(scale in (1, Y) for scale, _ in m.weights)


def _plain(tail: Series) -> list[tuple[Monomial, sp.Expr | None]]:
    entries = [*tail.terms, *((m, None) for m in tail.bounds)]
    return [entry for entry in entries if entry[0].is_plain]


def _non_plain_orders(tail: Series) -> list[Monomial]:
    found = [m for m in tail.orders if not m.is_plain]
    for m in found:
        if growth(m) > 0:
            raise InputError(
                f"the integrand grows like {m.at(sp.Symbol('u'))}, so its mean is not governed by "
                "the moments of the density. Only the numeric steps are available."
            )
    return found


def _halved(m: Monomial) -> Monomial:
    """Return the order of m(y/2)."""
    return expand(m.at(FAR / 2), FAR, 1).lead()[0]
