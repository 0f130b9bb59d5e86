"""The series of g, the score, the metrics and the steps of a location model."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import sympy as sp

from symgeom.asymptotics.convolution import Factor, convolve
from symgeom.asymptotics.density import FAR, Density, parity
from symgeom.asymptotics.integrals import Integrals
from symgeom.series.monomials import ONE, Monomial, Y, is_integrable
from symgeom.series.series import Series
from symgeom.series.signs import Region, Undecided

#: How many more terms the tails carry than the result, as differentiation removes some.
_SPARE = 2


class Derivation:
    """The series of one density, to one depth, for the constants of one region.

    Parameters
    ----------
    g_area : callable
        Gives the integral over the line of g′² + (log g′)′², which has no formula; or None.
    """

    def __init__(
        self, density: Density, region: Region, depth: int, g_area: Callable[[], sp.Expr | None]
    ) -> None:
        self.density = Density(region.enter(density.f), density.x)
        self.integrals = Integrals(self.density, region)
        self.depth, self._g_area = depth, g_area
        self.unknown: list[Monomial] = []

    def step(self, kind: str) -> Series:
        """Return Δu = S/J."""
        metric = self.metric(kind)
        if kind == "g" and len(metric.terms) == self.depth > 1:
            # Under power tails J's corrections are logarithmic, so S needs no moment at all.
            metric.lead()
            with suppress(Undecided):
                rough = self._mean(self._explicit(-self.density.slope), 1).truncated(self.depth)
                if len((step := rough / metric).terms) == self.depth:
                    return step
        return self.score() / metric

    def score(self) -> Series:
        """Return S = −E[(f′/f)(x − u)]."""
        return self._mean(self._explicit(-self.density.slope))

    def metric(self, kind: str) -> Series:
        """Return J: the Fisher information, E[(f′/f)²(x − u)] or E[(g′² + (log g′)′²)(x − u)]."""
        f, slope = self.density.f, self.density.slope
        if kind == "e":
            fisher = self.integrals.finite_part(f * slope**2, positive=True)
            return Series((), (), self.depth).constant(fisher / self._mass())
        if kind == "m":
            return self._mean(self._explicit(slope**2))
        if (curvature := self._normal_curvature()) is not None:
            return self._mean(self._explicit(curvature))
        tail = cache(self._g_integrand)

        def moment(n: int, rate: sp.Expr) -> sp.Expr | None:
            orders = (m for side in (-1, 1) for m in tail(side).orders)
            return self._g_area() if n == rate == 0 and all(map(is_integrable, orders)) else None

        even = self.density.is_even
        return self._mean(Factor(lambda side: tail(-1 if even else side), moment, int(even)))

    def to_normal(self, side: int) -> Series:
        """Return g(side·y)."""
        if (curvature := self._normal_curvature()) is not None:
            return self.density.tail(-self.density.slope / sp.sqrt(curvature), side, self.depth)
        return (self._g_squared(side) ** sp.S.Half).times(side)

    def _normal_curvature(self) -> sp.Expr | None:
        """Return −(log f)″ if it is constant. Then f is normal, g is affine and this is g′²."""
        slope, x = self.density.slope, self.density.x
        is_affine = slope.is_polynomial(x) and sp.degree(slope, x) == 1
        return -sp.expand(slope).diff(x) if is_affine else None

    def _g_squared(self, side: int) -> Series:
        """Solve Φ(−g) = tail mass, that is, g² = −2 log(mass) − log(2π g²) + 2 log mills(1/g²)."""
        tail = self.density.tail(self.density.f, side, self.depth + 1)
        known = tail.tail_integral().times(sp.sqrt(2 * sp.pi) / self._mass()).log().times(-2)
        if not (constant := dict(known.terms).get(ONE, sp.S.Zero)).is_Rational:
            # Hold it as a symbol, or its powers would lengthen every later coefficient.
            known += known.constant(
                self.integrals.held(self.integrals.restore(constant)) - constant
            )
        square = known + known.like(bounds=known.log().orders)
        for _ in range(known.depth):
            before, square = square, known - square.log() + _mills(square**-1).log().times(2)
            if square.bounds == before.bounds:
                break
        return square

    def _g_integrand(self, side: int) -> Series:
        square = self._g_squared(side)
        slope_squared = (square.diff() ** 2 / square).times(sp.Rational(1, 4))
        bend = (slope_squared.diff() / slope_squared).times(sp.S.Half)
        return slope_squared + bend**2

    def _mass(self) -> sp.Expr:
        return self.integrals.finite_part(self.density.f, positive=True)

    def _mean(self, h: Factor, depth: int | None = None) -> Series:
        f = self._explicit(self.density.f, self._mass)
        series, unknown = convolve(f, h, depth or self.depth)
        self.unknown += unknown
        return series

    def _explicit(self, expr: sp.Expr, mass: Callable[[], sp.Expr] | None = None) -> Factor:
        """Return a formula, divided by its mass if that is given, as a factor of a convolution."""
        x = self.density.x
        positive = bool(mass or (expr.is_Pow and expr.exp.is_even) or expr.is_nonnegative)

        @cache
        def tail(side: int) -> Series:
            series = self.density.tail(expr, side, self.depth + _SPARE)
            return series.times(1 / mass()) if mass else series

        def moment(n: int, rate: sp.Expr) -> sp.Expr:
            w = expr * x**n * sp.exp(rate * x)
            value = self.integrals.finite_part(w, positive and n % 2 == 0)
            return value / mass() if mass else value

        return Factor(tail, moment, parity(expr, x), not mass and _is_whole(expr, x, tail(-1)))


def _mills(inverse_square: Series) -> Series:
    """Return g·Φ(−g)/φ(g) = 1 − 1/g² + 3/g⁴ − …, given the series of 1/g²."""
    return inverse_square.taylor(lambda n: (-1) ** n * sp.factorial2(2 * n - 1))


def _is_whole(expr: sp.Expr, x: sp.Symbol, left: Series) -> bool:
    entire = all(
        scale == Y or (scale == 1 and weight.is_Integer and weight > 0)
        for m in left.orders
        for scale, weight in m.weights
    )
    formula = sp.Add(*(c * m.at(FAR) for m, c in left.terms)).xreplace({FAR: -x})
    return (
        entire
        and not left.bounds
        and sp.expand(expr.rewrite([sp.cosh, sp.sinh], sp.exp) - formula) == 0
    )
