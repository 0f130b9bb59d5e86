"""Limits, by asymptotic expansions in which each sign that matters holds on the whole region.

An expansion as x → ∞ is a finite sum of terms c·s, where c is a constant or only known to be
bounded, and s is a *scale* exp(Σ aₖ bₖ). Each bₖ is an iterated logarithm of x, or itself a scale
that tends to infinity. Every step is Taylor's theorem or a form from `series.forms`, with
its remainder.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial, reduce
from typing import Any, TypeVar

import sympy as sp

from symgeom.algebra.breakpoints import one_branch
from symgeom.convexity.sizes import Unproved
from symgeom.series.forms import Within, at_infinity, by_definition
from symgeom.verification.prover.functions import (
    ARBITRARY,
    NONNEGATIVE,
    NONZERO,
    ZERO,
    differentiated,
    domain,
)
from symgeom.verification.prover.regions import OpenSign, Region

#: The pairs (bₖ, aₖ). A whole number b stands for the logarithm of x, taken b times.
Scale = frozenset[tuple[Any, sp.Expr]]
#: The coefficient of each scale, or None for a bounded one.
Series = dict[Scale, sp.Expr | None]
R = TypeVar("R")

_ONE: Scale = frozenset()
_TERMS = (2, 4, 8, 14)
_MAX_POWER = 12


class NotReal(Unproved):
    """The formula is not real on this side of the point."""


class _TooCoarse(Unproved):
    """The known terms have cancelled."""


def limit(f: sp.Expr, x: sp.Symbol, point: sp.Expr, side: int, region: Region) -> sp.Expr:
    """Return the limit, which may be infinite, from above if `side` is 1 and from below if -1."""
    if not point.is_infinite and region.is_regular(f, x, at={x: point}):
        return f.xreplace({x: point})
    return _asked(_Expansion.limit, f, x, point, side, region)


def sign_near(f: sp.Expr, x: sp.Symbol, point: sp.Expr, side: int, region: Region) -> int:
    """Return the sign that `f` has everywhere near enough to the point, on one side."""
    return _asked(_Expansion.sign, f, x, point, side, region)


def is_bounded(
    f: sp.Expr, x: sp.Symbol, point: sp.Expr, side: int, region: Region, must_vanish: bool = False
) -> bool:
    """Show that `f` stays bounded near the point, or tends to 0, or else show that it does not."""
    question = partial(_Expansion.stays_below, least_trend=0 if must_vanish else 1)
    return _asked(question, f, x, point, side, region)


def require_integrable(f: sp.Expr, x: sp.Symbol, end: sp.Expr, side: int, region: Region) -> None:
    """Require that |f| has a finite integral near an end, by comparison with 1/(x log² x)."""
    distance = x if end.is_infinite else x - end
    weighted = f * distance * sp.log(sp.Abs(distance)) ** 2
    if not is_bounded(weighted, x, end, side, region):
        raise Unproved


def _asked(
    question: Callable[["_Expansion", Series], R],
    f: sp.Expr,
    x: sp.Symbol,
    point: sp.Expr,
    side: int,
    region: Region,
) -> R:
    far = sp.Dummy(positive=True, integer=(x.is_integer and point.is_infinite) or None)
    is_complex = f.has(sp.I)
    f = f.xreplace({x: sp.sign(point) * far if point.is_infinite else point + side / far})
    failure = Unproved()
    for terms in _TERMS:
        expansion, branch = _Expansion(far, region, terms), f
        try:
            branch = one_branch(f, far, lambda switch, e=expansion: e.sign(e.read(switch)))  # type: ignore[misc]
        except (OpenSign, _TooCoarse) as error:  # the size of |u| may still be enough
            failure = error
        try:
            return question(expansion, expansion.read(branch))
        except NotReal:
            raise (Unproved if is_complex else NotReal) from None
        except _TooCoarse:
            if isinstance(failure, OpenSign):
                break
    raise failure


class _Expansion:
    def __init__(self, x: sp.Symbol, region: Region, terms: int) -> None:
        self.x, self.region, self.terms = x, region, terms
        self.read, self.trend = cache(self._read), cache(self._trend)

    def limit(self, series: Series) -> sp.Expr:
        lasting = {s: c for s, c in self.cleaned(series).items() if not self.is_small(s)}
        if not lasting:
            return sp.S.Zero
        scale, c = self.leading(lasting)
        trend = self.trend(scale)
        return c if trend == 0 else self.region.sign(c) * sp.oo if trend > 0 else sp.S.Zero

    def sign(self, series: Series) -> int:
        series = self.cleaned(series)
        return self.region.sign(self.leading(series)[1]) if series else 0

    def stays_below(self, series: Series, least_trend: int) -> bool:
        excess = {s: c for s, c in self.cleaned(series).items() if self.trend(s) >= least_trend}
        if excess and not (c := self.leading(excess)[1]).has(sp.I, *ARBITRARY):
            self.region.require(c, NONZERO)
        return not excess

    def cleaned(self, series: Series) -> Series:
        return {s: c for s, c in series.items() if c is None or not self.is_zero(c)}

    def is_zero(self, c: sp.Expr) -> bool:
        signs = self.region.signs(c)
        return signs == ZERO or (0 in signs and self.region.vanishes(c))

    def leading(self, series: Series) -> tuple[Scale, sp.Expr]:
        """Return the term that dominates the others, unless its coefficient is 0."""
        scale = self.largest(series, lambda s: s)
        if (c := series[scale]) is None:
            raise _TooCoarse
        return scale, c

    def largest(self, items: Iterable[Any], scale_of: Callable[[Any], Scale]) -> Any:
        def larger(a: Any, b: Any) -> Any:
            if isinstance(a, int) and isinstance(b, int):
                return min(a, b)
            if not (trend := self.trend(self.product(scale_of(a), scale_of(b), -1))):
                raise Unproved
            return a if trend > 0 else b

        return reduce(larger, items)

    def _trend(self, scale: Scale) -> int:
        """Return 1 for a scale that tends to infinity, -1 for one that tends to 0, and 0 for 1."""
        powers = dict(scale)
        return self.region.sign(powers[self.largest(powers, _as_scale)]) if powers else 0

    def is_small(self, scale: Scale) -> bool:
        try:
            return self.trend(scale) < 0
        except OpenSign:
            return False

    def product(self, first: Scale, second: Scale, power: Any = 1) -> Scale:
        powers = dict(first)
        for base, a in second:
            total = powers.get(base, 0) + power * a
            powers[base] = total if total.is_Rational else sp.cancel(total)
        return frozenset((base, a) for base, a in powers.items() if not self.is_zero(a))

    def total(self, terms: Iterable[tuple[Scale, sp.Expr | None]]) -> Series:
        """Add terms, and drop those that a remainder covers."""
        series: Series = {}
        for scale, c in terms:
            old = series.get(scale, sp.S.Zero)
            series[scale] = None if c is None or old is None else old + c
        remainders = [scale for scale, c in series.items() if c is None]
        return {
            scale: c
            for scale, c in series.items()
            if c != 0 and not any(self.is_small(self.product(scale, r, -1)) for r in remainders)
        }

    def times(self, first: Series, second: Series) -> Series:
        return self.total(
            (self.product(s, t), None if a is None or b is None else sp.expand_mul(a * b))
            for s, a in first.items()
            for t, b in second.items()
        )

    def taylor(self, f: sp.Expr, z: sp.Symbol, centre: Any, small: Series) -> Series:
        """Expand f(centre + small), where `f` is analytic in `z` at the centre."""
        coefficients = []
        for k in range(self.terms if small else 1):
            coefficients.append(f.xreplace({z: sp.S(centre)}) / sp.factorial(k))
            f = differentiated(f, z) if small else f
        if sp.Tuple(*coefficients).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise Unproved
        series: Series = {_ONE: None}
        for c in reversed(coefficients):
            series = self.total([*self.times(series, small).items(), (_ONE, c)])
        return series

    def factored(self, series: Series, needs_sign: bool) -> tuple[sp.Expr, Scale, Series]:
        """Return c, s and a small e such that the series is c·s·(1 + e)."""
        if not (series := self.cleaned(series)):
            raise Unproved
        scale, c = self.leading(series)
        self.region.require(c, NONZERO)
        if needs_sign and self.region.sign(c) < 0:
            raise NotReal
        rest = {s: a for s, a in series.items() if s != scale}
        return c, scale, self.times(rest, {self.product(_ONE, scale, -1): 1 / c})

    def power(self, series: Series, p: sp.Expr) -> Series:
        if p.is_Integer and 0 < p <= _MAX_POWER:
            return reduce(self.times, [series] * int(p))
        c, scale, small = self.factored(series, needs_sign=not p.is_integer)
        return self.times({self.product(_ONE, scale, p): c**p}, self.taylor(_Z**p, _Z, 1, small))

    def log(self, series: Series) -> Series:
        c, scale, small = self.factored(series, needs_sign=True)
        rest = self.taylor(sp.log(_Z), _Z, 1, small)
        return self.total(
            [(_ONE, sp.log(c)), *((_as_scale(b), a) for b, a in scale), *rest.items()]
        )

    def exp(self, series: Series) -> Series:
        series = self.cleaned(series)
        large = {s: c for s, c in series.items() if self.trend(s) > 0}
        if None in large.values():
            scale, c = self.leading(large)
            if self.region.sign(c) > 0 or self.terms < _TERMS[1]:
                raise _TooCoarse
            return {frozenset({(_as_base(scale), c / 2)}): None}
        constant = series.get(_ONE, sp.S.Zero)
        scale = frozenset((_as_base(s), c) for s, c in large.items())
        small = {s: c for s, c in series.items() if self.trend(s) < 0}
        size: Series = {scale: None if constant is None else sp.exp(constant)}
        return self.times(size, self.taylor(sp.exp(_Z), _Z, 0, small))

    def _read(self, expr: sp.Expr) -> Series:
        if isinstance(expr, Within) or (isinstance(expr, sp.Abs) and expr.has(self.x)):
            return dict.fromkeys(self.read(expr.args[0]))
        if expr is sp.I:  # each rule that needs a real value asks for a sign, or refuses I
            return {_ONE: expr}
        if not expr.has(self.x, sp.I, Within):
            self.region.require_regular(expr)
            return self.total([(_ONE, expr)])
        if expr == self.x:
            return {_as_scale(0): sp.S.One}
        if expr.is_Add:
            return self.total(term for arg in expr.args for term in self.read(arg).items())
        if expr.is_Mul:
            return reduce(self.times, map(self.read, expr.args))
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, sp.exp | sp.log):
            return (self.exp if isinstance(expr, sp.exp) else self.log)(self.read(expr.args[0]))
        if expr.has(sp.I):
            raise Unproved
        if (form := by_definition(expr)) is not None:
            return self.read(form)
        return self._function(expr)

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Series:
        if not exponent.has(self.x):
            self.region.require_regular(exponent)
            try:
                return self.power(self.read(base), exponent)
            except NotReal:
                if exponent.is_Rational and not base.has(sp.Pow):
                    raise
                raise Unproved from None
        signs = None if base.has(self.x) else self.region.signs(base)
        if signs and signs != {1} and (exponent.is_integer or signs <= NONNEGATIVE):
            if self.sign(self.read(exponent)) <= 0:
                raise Unproved
            self.region.require_regular(base)
            bound = -base if signs == {-1} else (1 + base**2) / 2
            return dict.fromkeys(self._power(bound, exponent))
        try:
            return self.exp(self.times(self.read(exponent), self.log(self.read(base))))
        except NotReal:  # it may be real at whole exponents
            raise Unproved from None

    def _function(self, node: sp.Expr) -> Series:
        moving = [i for i, arg in enumerate(node.args) if arg.has(self.x)]
        if not node.is_Function or isinstance(node, sp.Piecewise | sp.sign) or moving[1:]:
            raise _TooCoarse if isinstance(node, sp.Piecewise | sp.sign) else Unproved
        u, series = node.args[moving[0]], self.read(node.args[moving[0]])
        if isinstance(node, sp.sin | sp.cos) and not all(
            s == _ONE or self.is_small(s) for s in series
        ):
            return {_ONE: None}
        centre = self.limit(series)
        if isinstance(node, sp.floor | sp.ceiling):
            if not centre.is_Rational:
                return self.total([*series.items(), (_ONE, None)])
            nudge = sp.Rational(self.sign(self.read(u - centre)), 2 * centre.q)
            return self.read(node.func(centre + nudge))
        f = node.func(*(_Z if i in moving else arg for i, arg in enumerate(node.args)))
        if centre.is_infinite:
            form = at_infinity(node, int(sp.sign(centre)), self.terms // 2 + 1)
            if form is None or u != node.args[-1]:
                raise Unproved
            return self.read(form)
        gaps = (gap.xreplace({_Z: centre}) for gap, _ in domain(f))
        if node.func in _AT_AN_EDGE and ZERO in map(self.region.signs, gaps):
            return self.read(_AT_AN_EDGE[node.func](*node.args))
        self.region.require_regular(f, _Z, at={_Z: centre})
        small = {s: c for s, c in self.cleaned(series).items() if s != _ONE}
        return self.taylor(f, _Z, centre, small)


def _as_scale(base: Any) -> Scale:
    return frozenset({(base + 1, sp.S.One)}) if isinstance(base, int) else base


def _as_base(scale: Scale) -> Any:
    """Undo `_as_scale`, except for x itself."""
    ((base, a), *others) = scale
    return base - 1 if not others and a == 1 and isinstance(base, int) and base > 1 else scale


_Z = sp.Dummy("z", real=True)
_AT_AN_EDGE: dict[Any, Callable[..., sp.Expr]] = {
    sp.asin: lambda u: 2 * sp.atan(u / (1 + sp.sqrt(1 - u**2))),
    sp.acos: lambda u: sp.pi / 2 - sp.asin(u),
    sp.gamma: lambda u: sp.gamma(u + 1) / u,
    sp.loggamma: lambda u: sp.loggamma(u + 1) - sp.log(u),
    sp.Si: lambda u: u - u**3 / 18 + Within(u**5),
}
