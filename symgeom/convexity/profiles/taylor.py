"""Taylor models: exact leading coefficients about a point, with an interval for the rest.

They give limits and enclosures where a formula is 0/0, and plain intervals are unbounded.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache, reduce
from operator import add, mul

import sympy as sp

from symgeom.convexity.exact import value_at
from symgeom.convexity.interval import Interval, enclose, iv, sign
from symgeom.convexity.sizes import Unproved, is_small, unwrapped
from symgeom.convexity.split import T

SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Piecewise, sp.floor, sp.ceiling)
"""The functions that follow one of several analytic formulas."""

_RADII = tuple(sp.S.Half**k for k in (1, 2, 4, 7, 12, 24, 50))
_TERMS = 14
_MOST_OPERATIONS = 150


class TaylorModel:
    """For s in `reach`, the function is s^`order` (Σ cₖ sᵏ + r sⁿ) with some r in `remainder`.

    The n `coefficients` cₖ are exact, and the first is not 0.
    """

    def __init__(
        self, order: int, coefficients: Sequence[sp.Expr], remainder: Interval, reach: Interval
    ) -> None:
        values = [_small(c) for c in coefficients]
        lead = next((k for k, c in enumerate(values) if sign(c)), len(values))
        self.order, self.coefficients = order + lead, values[lead:]
        self.remainder, self.reach = remainder, reach

    def horner(self, s: Interval) -> list[Interval]:
        """Enclose, for each k, the terms from cₖ on, divided by their common power of s."""
        sums = [self.remainder]
        for c in reversed(self.coefficients):
            sums.append(enclose(c) + s * sums[-1])
        return sums[::-1]

    def on(self, s: Interval) -> Interval:
        """Enclose the values on a part of the reach."""
        return s**self.order * self.horner(s)[0]

    def coefficient(self, power: int) -> sp.Expr:
        """Return the coefficient of a power that is lower than the remainder's."""
        return self.coefficients[power - self.order] if power >= self.order else sp.S.Zero

    def __add__(self, other: "TaylorModel") -> "TaylorModel":
        s, first = self.reach, min(self.order, other.order)
        last = min(u.order + len(u.coefficients) for u in (self, other))
        sums = [self.coefficient(k) + other.coefficient(k) for k in range(first, last)]
        remainder = sum(
            u.horner(s)[max(last - u.order, 0)] * s ** max(u.order - last, 0) for u in (self, other)
        )
        return TaylorModel(first, sums, remainder, s)

    def __mul__(self, other: "TaylorModel") -> "TaylorModel":
        a, b, s = self.coefficients, other.coefficients, self.reach
        n, later = min(len(a), len(b)), other.horner(s)
        products = [sp.Add(*(a[i] * b[k - i] for i in range(k + 1))) for k in range(n)]
        remainder = self.horner(s)[n] * later[0]
        remainder += sum(enclose(a[i]) * later[n - i] for i in range(n))
        return TaylorModel(self.order + other.order, products, remainder, s)


@lru_cache(maxsize=256)
def near(f: sp.Expr, place: sp.Expr) -> TaylorModel | None:
    """Return a model of f(place + s), on the widest interval where its remainder is small."""
    for radius in _RADII:
        with suppress(Unproved):
            model = taylor_model(f, place, radius, _TERMS)
            if not model.coefficients:
                return None
            error = model.remainder * model.reach ** len(model.coefficients)
            if (abs(error) * 100).b < abs(enclose(model.coefficients[0])).a:
                return model
    return None


def taylor_model(f: sp.Expr, place: sp.Expr, radius: sp.Expr, terms: int) -> TaylorModel:
    """Return a model of f(place + s) for |s| ≤ `radius`. Cancellation uses up some of the terms."""
    if sp.count_ops(f) > _MOST_OPERATIONS:
        raise Unproved
    reach = enclose(radius) * iv.mpf([-1, 1])

    def polynomial(*coefficients: sp.Expr) -> TaylorModel:
        return TaylorModel(0, [*coefficients, *[sp.S.Zero] * terms][:terms], iv.zero, reach)

    def applied(g: sp.Expr, u: TaylorModel) -> TaylorModel:
        """Return g(u), by Taylor's theorem with Lagrange's remainder."""
        if u.order < 0 or u.order + len(u.coefficients) < 1:
            raise Unproved
        centre = u.coefficient(0)
        step = u + polynomial(-centre)
        n = -(-terms // step.order)
        remainder = enclose(_taylor_term(g, n), {T: u.on(reach)})
        if remainder.delta == iv.inf:
            raise Unproved
        total = TaylorModel(0, [], remainder, reach)
        for k in reversed(range(n)):
            total = total * step + polynomial(value_at(_taylor_term(g, k), centre))
        return total

    @cache
    def read(node: sp.Expr) -> TaylorModel:
        if not node.has(T):
            return polynomial(node)
        if node == T:
            return polynomial(place, sp.S.One)
        if node.is_Add or node.is_Mul:
            return reduce(add if node.is_Add else mul, map(read, node.args))
        if node.is_Pow and node.exp.has(T):
            return applied(sp.exp(T), read(node.exp) * applied(sp.log(T), read(node.base)))
        if node.is_Pow and node.exp.is_Integer:
            u = read(node.base)
            power = applied(T**node.exp, TaylorModel(0, u.coefficients, u.remainder, reach))
            power.order += u.order * int(node.exp)
            return power
        if node.is_Pow:
            return applied(T**node.exp, read(node.base))
        *orders, t = node.args
        if sp.Tuple(*orders).has(T) or isinstance(node, SWITCHES):
            raise Unproved
        return applied(node.func(*orders, T), read(t))

    return read(f)


@lru_cache(maxsize=1024)
def _taylor_term(g: sp.Expr, n: int) -> sp.Expr:
    """Return g⁽ⁿ⁾/n!."""
    if n == 0:
        enclose(g, {T: iv.one})  # a function with no enclosure is not worth differentiating
        return g
    slope = _taylor_term(g, n - 1).diff(T) / n
    return slope if g.is_Pow else sp.factor(slope)


def _small(number: sp.Expr) -> sp.Expr:
    if number.is_Rational:
        return number
    if sp.count_ops(number) > _MOST_OPERATIONS:
        raise Unproved
    return sp.expand(unwrapped(number)) if is_small(number) else number
