"""Prove terms convex by the rules of composition, and track their strictness and growth."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import sympy as sp

from symgeom.convexity.domain import REALS, WHOLE_SPACE, Domain, Ends
from symgeom.convexity.exact import Vector
from symgeom.convexity.interval import HALF_LINE, Interval, enclose, exp, rational, span
from symgeom.convexity.parameter_conditions import ParameterConditions, known_sign
from symgeom.convexity.profiles.infimum import infimum, is_superlinear
from symgeom.convexity.profiles.piecewise import inside, limit, smooth_pieces
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import T, split_potential
from symgeom.convexity.terms.radial import (
    affine_slope,
    as_radial,
    as_squares,
    complete_squares,
    is_quadratic,
)

Directions = tuple[Vector, ...]


@dataclass(frozen=True)
class Convex:
    """What is proved of a convex, continuously differentiable function u."""

    strict: Directions = ()
    """vᵀ∇∇u v > 0 everywhere, unless v is orthogonal to all of these."""
    superlinear: Directions = ()
    """u(td)/t → ∞ if w·d > 0 for one of these."""
    rising: Directions = ()
    """u(td)/t has a positive limit if w·d > 0 for one of these."""
    is_bounded: bool = False
    """u is bounded below."""


@dataclass(frozen=True)
class _Power:
    """A function u ≥ 0 whose root of this degree is convex; degree ∞ means that log u is."""

    degree: sp.Expr
    is_positive: bool
    strict: Directions = ()
    superlinear: Directions = ()
    rising: Directions = ()
    """Of the root."""


def both_ways(directions: Iterable[Vector]) -> Directions:
    """Return each direction with its opposite."""
    return tuple(v for w in directions for v in (w, tuple(-entry for entry in w)))


def superlinear_sides(profile: sp.Expr, directions: Directions, ends: Ends) -> Directions:
    """Return the directions, or their opposites, in which a profile on a range is superlinear."""
    low, high = ends
    sides = (
        high.is_infinite and is_superlinear(profile, low),
        low.is_infinite and is_superlinear(profile.xreplace({T: -T}), -high),
    )
    return tuple(w for i, w in enumerate(both_ways(directions)) if sides[i % 2])


class Rules:
    """The rules for expressions in given variables. Each raises `Unproved` if it does not apply."""

    def __init__(
        self,
        variables: Sequence[sp.Symbol],
        required: ParameterConditions,
        domain: Domain = WHOLE_SPACE,
    ) -> None:
        self.variables, self.required, self.domain = variables, required, domain
        self.box, self.first = domain.box(variables), required.first
        self._centre = dict(
            zip(variables, map(enclose, domain.centre(len(variables))), strict=True)
        )

    def term(self, term: sp.Expr) -> Convex:
        """Prove a product convex."""
        weight, body = term.as_independent(*self.variables, as_Add=False)
        if known_sign(weight) == -1:
            if body.func is sp.log and (body.args[0].is_Mul or body.args[0].is_Pow):
                return self.convex(weight * self._log_of_product(body.args[0]))
            weight, body = -weight, -body
        shape = self.first(partial(self._by_function, body), *self._outer_routes(body))
        return shape if self.required.nonnegative(weight) else Convex(is_bounded=shape.is_bounded)

    def convex(self, expr: sp.Expr) -> Convex:
        """Prove a sum convex."""
        split = split_potential(expr, self.variables, ())
        squares, left, _ = complete_squares(split, self.required)
        directions = tuple(w for _, w in squares)
        parts = [Convex(directions, both_ways(directions), is_bounded=True)] if squares else []
        parts += [Convex(rising=(left,))] if any(b != 0 for b in left) else []
        for ridge in split.ridges:
            if ridge.profile.free_symbols == {T}:
                w, ends = ridge.direction, self.domain.range_of(ridge.direction, ridge.offset)
                parts.append(self._of_profile(ridge.weight, ridge.profile, (w,), ends))
            else:
                parts.append(self.term(ridge.term(self.variables)))
        parts += map(self.term, split.rest)
        free = [part for part in parts if not part.is_bounded]
        rising = _union(part.rising for part in free or parts) if len(free) < 2 else ()
        strict, superlinear = _union(p.strict for p in parts), _union(p.superlinear for p in parts)
        return Convex(strict, superlinear, rising + superlinear, not free)

    def exponents(self, body: sp.Expr) -> list[Vector]:
        """Return the slopes w of log Σ c exp(w·x + o)."""
        if body.func is not sp.log or not body.args[0].is_Add:
            raise Unproved
        logs = map(self._log_of_product, body.args[0].args)
        slopes = [w for log in logs if (w := affine_slope(log, self.variables)) is not None]
        if len(slopes) < len(body.args[0].args):
            raise Unproved
        return slopes

    def _of_profile(
        self, weight: sp.Expr, profile: sp.Expr, directions: Directions, ends: Ends = REALS
    ) -> Convex:
        if known_sign(weight) == -1:
            weight, profile = -weight, -profile
        bound = infimum(profile, 2, *ends)
        if bound.value < 0:
            raise Unproved
        if not self.required.nonnegative(weight):
            return Convex()
        t = sp.S.Zero if ends == REALS else inside(*ends)
        middle = limit(smooth_pieces(profile, t, ends[1])[0].formula, t, 1)
        rises = {
            side: enclose(profile - middle, {T: enclose(t + 99 * side)}).a > 0
            for side, end in zip((-1, 1), ends, strict=True)
            if end.is_infinite
        }
        return Convex(
            directions if bound.is_positive else (),
            superlinear_sides(profile, directions, ends),
            tuple(w for i, w in enumerate(both_ways(directions)) if rises.get((-1) ** i)),
            all(rises.values()) or _lower_bound(profile, {T: span(*ends)}) > -sp.oo,
        )

    def _by_function(self, body: sp.Expr) -> Convex:
        if body.func is sp.log:
            return self._of_logarithm(body.args[0])
        if body.is_Pow and not body.exp.has(*self.variables):
            power = self._raised(body.base, body.exp)
        elif body.is_Pow or body.is_Mul or body.func is sp.exp:
            power = self._exponential(body)
        else:
            raise Unproved
        return Convex(power.strict, power.superlinear, power.rising, is_bounded=True)

    def _outer_routes(self, body: sp.Expr) -> Iterator[Callable[[], Convex]]:
        def radially() -> Convex:
            radial = as_radial(body, self.variables, self.required)
            return self._of_profile(sp.S.One, radial.profile, tuple(w for _, w in radial.squares))

        yield radially
        for inner in dict.fromkeys(sp.preorder_traversal(body)):
            if inner != body and isinstance(inner, sp.Expr) and inner.has(*self.variables):
                yield partial(self._increasing, body.xreplace({inner: T}), inner)
                if inner.is_Add:  # or a decreasing function of a concave one
                    yield partial(self._increasing, body.xreplace({inner: -T}), -inner)

    def _increasing(self, outer: sp.Expr, inner: sp.Expr) -> Convex:
        """h(u) is convex if u is, and h is increasing and convex on the range of u."""
        if outer.free_symbols != {T}:
            raise Unproved
        shape, start = self.convex(inner), _lower_bound(inner, self.box)
        stop = -_lower_bound(-inner, self.box)  # a convex u that is not constant never reaches it
        if stop.is_finite and not enclose(stop - inner, self._centre).a > 0:
            raise Unproved
        slope, bend = (infimum(outer, order, start, stop, closed=True) for order in (1, 2))
        if slope.value < 0 or bend.value < 0:
            raise Unproved
        leaves_start = bend.is_positive and (inner - start).is_extended_positive
        is_rising = slope.is_positive or leaves_start
        if not (is_rising or is_superlinear(outer, start)):
            return Convex(is_bounded=start.is_finite)
        return Convex(
            shape.strict if is_rising else (),
            shape.rising if is_superlinear(outer, start) else shape.superlinear,
            shape.rising,
            shape.is_bounded,
        )

    def _of_logarithm(self, argument: sp.Expr) -> Convex:
        """Log-sum-exp: a sum of log-convex functions is log-convex."""
        if argument.is_Mul or argument.is_Pow or argument.func is sp.exp:
            return self.convex(self._log_of_product(argument))
        if not argument.is_Add:
            raise Unproved
        logs = [self._log_of_product(term) for term in argument.args]
        parts = list(map(self.convex, logs))
        slopes = [w for log in logs if (w := affine_slope(log, self.variables)) is not None]
        gaps = tuple(tuple(a - b for a, b in zip(v, slopes[0], strict=True)) for v in slopes[1:])
        return Convex(
            _union(part.strict for part in parts) + gaps,
            _union(part.superlinear for part in parts),
            _union(part.rising for part in parts),
            any(part.is_bounded for part in parts)
            or any(both_ways([v])[1] == w for v, w in combinations(slopes, 2)),
        )

    def _log_of_product(self, product: sp.Expr) -> sp.Expr:
        """Return the logarithm, up to a constant. To prove its terms convex proves them defined."""
        size, body = product.as_independent(*self.variables, as_Add=False)
        self.required.positive(size)
        for power in sp.Mul.make_args(body):
            if power.is_Pow and not power.base.has(*self.variables):
                self.required.positive(power.base)
        pairs = (factor.as_base_exp() for factor in sp.Mul.make_args(body))
        return sp.Add(*(exponent * sp.log(base) for base, exponent in pairs))

    def _exponential(self, body: sp.Expr) -> _Power:
        shape = self.convex(log := self._log_of_product(body))
        strict = shape.strict if affine_slope(log, self.variables) is None else shape.rising
        return _Power(sp.oo, True, strict, shape.rising, shape.rising)

    def _raised(self, base: sp.Expr, exponent: sp.Expr) -> _Power:
        """A power of a norm: u^p is convex if u^(1/r) is and p r ≥ 1."""
        w = affine_slope(base.args[0] if base.func is sp.Abs else base, self.variables)
        if w is not None and (base.func is sp.Abs or exponent.is_even):
            self.required.positive(exponent - 1)
            sides = both_ways([w])
            return _Power(exponent, False, sides if exponent == 2 else (), sides, sides)
        inner = self._power(base)
        excess = exponent if inner.degree == sp.oo else exponent - 1 / inner.degree
        if inner.is_positive and inner.degree != sp.oo:
            is_above = self.required.nonnegative(excess)
        else:  # at a zero of the base, the root itself has a kink
            self.required.positive(excess)
            is_above = True
        return _Power(
            sp.oo if inner.degree == sp.oo else inner.degree * exponent,
            inner.is_positive,
            inner.strict if inner.is_positive and is_above else (),
            inner.rising if is_above else (),
            inner.rising,
        )

    def _power(self, expr: sp.Expr) -> _Power:
        """Prove `expr` nonnegative, with a convex root of high degree."""
        return self.first(
            partial(self._power_by_parts, expr),
            partial(self._exponential, expr),
            partial(self._plainly_nonnegative, expr),
        )

    def _power_by_parts(self, expr: sp.Expr) -> _Power:
        if is_quadratic(expr, self.variables):
            varies = expr.has(*self.variables)
            least, squares = (
                as_squares(expr, self.variables, self.required) if varies else (expr, ())
            )
            if least != 0:
                self.required.positive(least)
            sides = both_ways(w for _, w in squares)
            return _Power(sp.Integer(2) if squares else sp.oo, least != 0, sides, sides, sides)
        if expr.is_Add:
            plain, others = sp.sift(
                expr.args, lambda e: is_quadratic(e, self.variables), binary=True
            )
            parts = [self._power(term) for term in ([sp.Add(*plain)] if plain else []) + others]
            return _Power(
                sp.Min(*(part.degree for part in parts)),
                any(part.is_positive for part in parts),
                _union(part.strict for part in parts),
                _union(part.superlinear for part in parts),
                _union(part.rising for part in parts),
            )
        size, body = expr.as_independent(*self.variables, as_Add=False)
        if size != 1:
            self.required.positive(size)
            return self._power(body)
        if body.is_Pow and not body.exp.has(*self.variables):
            return self._raised(body.base, body.exp)
        for size in body.atoms(sp.Abs):  # sympy writes |u|³ as u²|u|
            power = body.xreplace({size: T, size.args[0]: T})
            if power.is_Pow and power.base == T and body == size**power.exp:
                return self._raised(size, power.exp)
        raise Unproved

    def _plainly_nonnegative(self, expr: sp.Expr) -> _Power:
        if (least := _lower_bound(expr, self.box)) < 0:
            raise Unproved
        shape = self.convex(expr)
        return _Power(
            sp.S.One,
            bool(least > 0 or expr.is_positive),
            shape.strict,
            shape.superlinear,
            shape.rising,
        )


def _lower_bound(expr: sp.Expr, variables: Mapping[sp.Basic, Interval]) -> sp.Expr:
    """Return a lower bound, by intervals and by the AM–GM inequality on sums of exponentials."""
    box = dict(variables)
    with suppress(Unproved):
        for node in expr.atoms(sp.Add):
            sizes, powers = zip(
                *(t.as_independent(*variables, as_Add=False) for t in node.args), strict=True
            )
            if all(p.func is sp.exp for p in powers) and all(c.is_positive for c in sizes):
                total = sp.Add(*(p.exp for p in powers)) + sp.log(sp.Mul(*sizes))
                if total.is_number:
                    box[node] = len(sizes) * exp(enclose(total) / len(sizes)) + HALF_LINE
        return rational(enclose(expr, box).a)
    return -sp.oo


def _union(groups: Iterable[Directions]) -> Directions:
    return tuple(dict.fromkeys(w for group in groups for w in group))
