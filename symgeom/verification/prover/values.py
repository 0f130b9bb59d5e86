"""The value of a typed formula on a whole region, built from the leaves up by listed rules.

Each integral, sum and limit is shown to exist before anything can cancel it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import is_linear, switches
from symgeom.algebra.decimals import shortest_decimals
from symgeom.algebra.stand_ins import factor
from symgeom.convexity.sizes import Unproved
from symgeom.verification.claims.rewriting import applied
from symgeom.verification.claims.typed import (
    CALCULUS,
    RANGED,
    Slope,
    branches,
    held,
    peeled,
    quotient,
    replace,
)
from symgeom.verification.prover import functions
from symgeom.verification.prover.antiderivatives import (
    by_antiderivative,
    by_induction,
    value_by_rules,
)
from symgeom.verification.prover.derivatives import NoValue, derivative
from symgeom.verification.prover.functions import (
    ALLOWED,
    ARBITRARY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    Signs,
)
from symgeom.verification.prover.inequalities import is_above_zero
from symgeom.verification.prover.limits import NotReal, limit, require_integrable, sign_near
from symgeom.verification.prover.regions import OpenSign, Region

_FEW_TERMS, _MAX_SIGNS = 300, 8
_SIDES = {"+": (1,), "-": (-1,), "+-": (1, -1)}
#: sympy's automatic evaluation of these is taken to be an identity for all arguments.
_EVALUATED = (
    *(sp.Add, sp.Mul, sp.Pow, sp.log, sp.atanh, sp.binomial, sp.re, sp.im, sp.conjugate),
    *(*functions.ON_THE_LINE, *functions.MEROMORPHIC, *functions.CLOSED, *functions.STEPS),
)


def _extreme(side: int, *args: sp.Expr) -> sp.Expr:
    return reduce(lambda a, b: (a + b + side * held(sp.Abs, a - b)) / 2, args)


def _angle(y: sp.Expr, x: sp.Expr) -> sp.Expr:
    above, below = (held(test, y, sp.S.Zero) for test in (sp.Gt, sp.Lt))
    turn = held(sp.atan, quotient(x, y))
    on_axis = [(0, held(sp.Gt, x, sp.S.Zero)), (sp.pi, held(sp.Lt, x, sp.S.Zero))]
    return branches((sp.pi / 2 - turn, above), (-sp.pi / 2 - turn, below), *on_axis)


#: Functions that are replaced by their definitions.
_DEFINITIONS: dict[Any, Callable[..., sp.Expr]] = {
    sp.Max: partial(_extreme, 1),
    sp.Min: partial(_extreme, -1),
    sp.Heaviside: lambda u, middle: branches(
        (1, held(sp.Gt, u, sp.S.Zero)), (0, held(sp.Lt, u, sp.S.Zero)), (middle, True)
    ),
    sp.acot: lambda u: branches((sp.pi / 2, held(sp.Eq, u, sp.S.Zero)), (sp.atan(1 / u), True)),
    sp.atan2: _angle,
    sp.ceiling: lambda u: -held(sp.floor, -u),
    sp.digamma: partial(held, sp.polygamma, sp.S.Zero),
    sp.trigamma: partial(held, sp.polygamma, sp.S.One),
}


class _Integral(sp.Integral):
    """A constant integral, whose sign sympy would otherwise take from a quadrature."""

    is_number = False


class _Sum(sp.Sum):
    is_number = False


class _Product(sp.Product):
    is_number = False


@dataclass(frozen=True)
class Exact:
    """Builds formulas in one region, inside the binders of the symbols `bound`.

    Without `is_closing`, an integral or sum that is shown to exist is left as it is.
    """

    region: Region
    is_closing: bool = True
    bound: frozenset[sp.Symbol] = frozenset()
    known: dict[Any, sp.Expr] = field(default_factory=dict)

    def side(self, node: Any) -> sp.Expr:
        """Return the value of a whole side, or of an end of a range, which may be infinite."""
        if isinstance(node, sp.Limit) and not self.bound:
            return self._limit(*node.args)
        return node if node in (sp.oo, -sp.oo) else self.value(node)

    def value(self, node: Any) -> sp.Expr:
        """Return a finite value. Raises `NoValue` only if `node` has none in the region."""
        if node not in self.known:
            self.known[node] = self._checked(self._value(node))
        return self.known[node]

    def _value(self, node: Any) -> sp.Expr:
        if not node.args:
            return shortest_decimals(node)
        if isinstance(node, (*CALCULUS, Slope)) and _variable(node) in self.bound:
            raise Unproved  # the region speaks of the outer variable of that name
        if isinstance(node, sp.Limit):
            return self._limit(*node.args)
        if isinstance(node, Slope):
            return self._slope(*node.args)
        if isinstance(node, RANGED):
            body, (x, low, high) = peeled(node)
            rule = (
                self._integral if isinstance(node, sp.Integral) else partial(self._sum, node.func)
            )
            return rule(body, x, self.side(low), self.side(high))
        if isinstance(node, sp.Piecewise):
            return self._piecewise(node)
        if not (node.is_Function or isinstance(node, (*_EVALUATED, *_DEFINITIONS))):
            raise Unproved
        args = [self.value(arg) for arg in node.args]
        if node.func in _DEFINITIONS:
            return self.value(_DEFINITIONS[node.func](*args))
        return self._function(node, args)

    def _function(self, node: Any, args: list[sp.Expr]) -> sp.Expr:
        u = args[0]
        if isinstance(node, sp.Abs | sp.sign):
            signs = self.region.signs(u)
            if len(signs) == 1 or (
                isinstance(node, sp.Abs) and signs in (NONNEGATIVE, NONPOSITIVE)
            ):
                return sum(signs) * (u if isinstance(node, sp.Abs) else sp.S.One)
        if node.is_Pow and u == 0 and not args[1].free_symbols & self.bound:
            if (sign := self.region.sign(args[1])) < 0:
                raise NoValue
            return sp.Integer(1 - sign)
        if node.is_Pow and not args[1].is_integer and u.is_rational_function() and u.has(sp.Add):
            args = [factor(u), args[1]]  # so that the root of a square shows its kink
        if isinstance(node, sp.floor):
            shift = sp.Add(*(term for term in sp.Add.make_args(u) if term.is_number))
            if not shift.is_Rational:
                self.region.require(shift - sp.floor(shift))
                self.region.require(sp.floor(shift) + 1 - shift)
        value, plain = applied(node.func, args), held(node.func, *args)
        if value in (sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise NoValue if all(arg.is_number for arg in args) else Unproved
        if not (isinstance(node, _EVALUATED) or value == plain or plain.is_number):
            self.region.require_regular(plain)
        return value

    def _checked(self, value: sp.Expr) -> sp.Expr:
        """Refuse a constant whose sign sympy, which reads it from two digits, may get wrong."""
        if value is sp.nan or value is sp.zoo:
            raise NoValue
        if value in (sp.oo, -sp.oo) or value.has(sp.nan, sp.zoo):
            raise Unproved
        if not (value.args and value.is_number) or value.has(sp.I):
            return value
        signs = self.region.signs(value)
        if signs == ZERO:
            return sp.S.Zero
        beliefs = {-1: value.is_extended_negative, 0: value.is_zero, 1: value.is_extended_positive}
        if value.is_extended_real is not False:
            for sign, belief in beliefs.items():
                if (belief and signs != {sign}) or (belief is False and sign in signs):
                    raise Unproved
        return value

    def _piecewise(self, node: sp.Piecewise) -> sp.Expr:
        pairs: list[tuple[sp.Expr, Any]] = []
        for value, condition in node.args:
            if (holds := self._truth(condition)) is sp.true and not pairs:
                return self.value(value)
            if holds is not sp.false:
                pairs.append((self.read(value, self.region), holds))
            if holds is sp.true:
                return sp.Piecewise(*pairs)
        raise Unproved if pairs else NoValue

    def _truth(self, condition: Any) -> Any:
        """Decide a condition, unless it turns on a bound symbol."""
        if isinstance(condition, sp.And | sp.Or | sp.Not):
            return condition.func(*map(self._truth, condition.args))
        if condition in (sp.true, sp.false):
            return condition
        if not isinstance(condition, sp.Rel):
            raise Unproved
        lhs, rhs = (self.read(side, self.region) for side in condition.args)
        gap = self._checked(lhs - rhs)
        signs, allowed = self.region.signs(gap), ALLOWED[condition.rel_op]
        if signs <= allowed or not signs & allowed:
            return sp.S(signs <= allowed)
        if gap.free_symbols & self.bound:
            return condition.func(gap, 0)
        raise OpenSign(gap, condition.rel_op in ("==", "!="))

    def read(self, node: Any, region: Region, *bound: sp.Symbol) -> sp.Expr:
        """Return the value of a part that need not count at every point, or of a guess."""
        try:
            return Exact(region, self.is_closing, self.bound.union(bound)).value(node)
        except NoValue:
            raise Unproved from None

    def near(self, body: Any, x: sp.Symbol, point: sp.Expr, side: int) -> sp.Expr:
        """Return the value of `body` where `x` is near enough to the point, on one side."""

        def settle(gap: sp.Expr, _: Region) -> Signs:
            try:
                return frozenset({sign_near(gap, x, point, side, self.region)})
            except NotReal:  # the gap may be part of a guess, and not of the body
                raise Unproved from None

        bound = self.bound | {x}
        return _inside(x, self.region, lambda near: Exact(near, True, bound).value(body), settle)

    def _limit(self, body: Any, x: sp.Symbol, point: Any, direction: Any) -> sp.Expr:
        point = self.side(point)
        if not point.is_infinite:
            self.region.require_regular(point)

        values = []
        for side in (1,) if point.is_infinite else _SIDES[str(direction)]:
            try:
                f = self.near(body, x, point, side)
            except NoValue:
                raise Unproved from None
            with suppress(NotReal):
                values.append(limit(f, x, point, side, self.region))
        if not (values and self._are_equal(values[0], values[-1])):
            raise Unproved
        return values[0] if values[0].is_infinite else self.read(values[0], self.region)

    def _are_equal(self, a: sp.Expr, b: sp.Expr) -> bool:
        return a == b or self.region.vanishes(a - b)

    def _slope(self, body: Any, x: sp.Symbol, order: Any, point: Any) -> sp.Expr:
        order, point = self.value(order), self.value(point)

        def at_point(f: Any) -> sp.Expr:
            return self.value(replace(f, {x: point}))

        def settle(gap: sp.Expr, _: Region) -> Signs:
            """A continuous function keeps its sign near a point at which it is not 0."""
            self.region.require_regular(gap, x, at={x: point})
            if not (sign := self.region.sign(at_point(gap))):
                raise Unproved
            return frozenset({sign})

        if not (order.is_Integer and order >= 0):
            raise Unproved
        f = _inside(x, self.region, lambda near: self.read(body, near, x), settle)
        return derivative(f, x, int(order), point, self.region, at_point)

    def _integral(self, body: Any, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        ends = [end for end in (low, high) if not end.is_infinite]
        for end in ends:
            self.region.require_regular(end)
        if low == high and not ends:
            raise Unproved
        is_upward = high is sp.oo or low is -sp.oo
        order = self.region.signs(high - low) if ends[1:] else POSITIVE if is_upward else NEGATIVE
        if order in (NEGATIVE, ZERO):
            return sp.S.Zero if order == ZERO else -self._integral(body, x, high, low)
        integrate = partial(self._over, body, x, low, high)
        if order == POSITIVE:
            return _inside(x, self.region.between(x, low, high), integrate, _shown_signs)
        try:  # the order of the ends does not matter for what holds on the whole line
            return _inside(x, self.region, integrate, _shown_signs)
        except Unproved as failure:
            raise failure if isinstance(failure, OpenSign) else OpenSign(high - low) from None

    def _over(
        self, body: Any, x: sp.Symbol, low: sp.Expr, high: sp.Expr, inside: Region
    ) -> sp.Expr:
        f = self.read(body, inside, x)
        node = held(sp.Integral, f, sp.Tuple(x, low, high))

        def by_guess() -> sp.Expr:
            return by_antiderivative(node, self.region, inside, lambda g, r: self.read(g, r, x))

        def in_pieces() -> sp.Expr:
            switch = next(s for s in switches([f]) if s.has(x))
            for line in (part for part in sp.Mul.make_args(factor(switch)) if is_linear(part, x)):
                if len(inside.signs(line)) > 1 and self.region.sign(line.diff(x)):
                    cut = sp.cancel(-line.xreplace({x: sp.S.Zero}) / line.diff(x))
                    gaps = (gap for gap in (cut - low, high - cut) if not gap.has(sp.oo, -sp.oo))
                    if all(self.region.sign(gap) > 0 for gap in gaps):
                        return self._integral(f, x, low, cut) + self._integral(f, x, cut, high)
            raise OpenSign(switch)

        def as_it_is() -> sp.Expr:
            if not any(call.has(x) for call in f.atoms(*ARBITRARY)):
                inside.require_regular(f, x)
                for end, side in ((low, 1), (high, -1)):
                    if end.is_infinite or not self.region.is_regular(f, x, at={x: end}):
                        require_integrable(f, x, end, side, self.region)
            return _unevaluated(node)

        has_kinks = any(switch.has(x) for switch in switches([f]))
        by_rules = partial(value_by_rules, node, self.region, self.read)
        closed: list[Callable[[], sp.Expr]] = [by_rules, in_pieces if has_kinks else by_guess]
        return _first([*closed, as_it_is] if self.is_closing else [as_it_is, *closed])

    def _sum(self, kind: Any, body: Any, k: sp.Symbol, first: sp.Expr, last: sp.Expr) -> sp.Expr:
        is_sum, count = issubclass(kind, sp.Sum), last - first + 1
        if any(end.is_number and not (end.is_Integer or end.is_infinite) for end in (first, last)):
            raise NoValue if first.is_Number and last.is_Number else Unproved
        if count.is_Integer and count <= _FEW_TERMS:
            if count < 0:
                raise NoValue
            terms = (self.value(replace(body, {k: first + i})) for i in range(count))
            return (sp.Add if is_sum else sp.Mul)(*terms)
        if first is sp.oo or last is -sp.oo:
            raise Unproved

        def total(inside: Region) -> sp.Expr:
            f = self.read(body, inside, k)
            node = held(sp.Sum if is_sum else sp.Product, f, sp.Tuple(k, first, last))
            is_arbitrary = any(call.has(k) for call in f.atoms(*ARBITRARY))

            def by_rules() -> sp.Expr:
                if not f.has(sp.I):
                    inside.require_regular(f)
                return value_by_rules(node, self.region, self.read)

            def inductively() -> sp.Expr:
                if first.is_infinite or (is_arbitrary and not f.is_Add):
                    raise Unproved
                return by_induction(node, self.region, inside, lambda g, r: self.read(g, r, k))

            def as_it_is() -> sp.Expr:
                if (first.is_infinite or last.is_infinite) and not is_arbitrary:
                    inside.require_regular(f)
                    for end in (end for end in (first, last) if end.is_infinite):
                        require_integrable(f if is_sum else f - 1, k, end, 1, self.region)
                return _unevaluated(node)

            closed = [inductively] if is_arbitrary else [by_rules, inductively]
            return _first([*closed, as_it_is] if self.is_closing else [as_it_is, *closed])

        return _inside(k, self.region.between(k, first, last, NONNEGATIVE), total, _shown_signs)


def _inside(
    x: sp.Symbol,
    region: Region,
    rule: Callable[[Region], sp.Expr],
    settle: Callable[[sp.Expr, Region], Signs],
) -> sp.Expr:
    """Apply a rule under the binder of `x`. A sign that turns on `x` must be shown, not split."""
    for _ in range(_MAX_SIGNS):
        try:
            return rule(region)
        except OpenSign as need:
            if not need.gap.has(x):
                raise
            if region == (region := region.where(need.gap, settle(need.gap, region))):
                break
    raise Unproved


def _shown_signs(gap: sp.Expr, region: Region) -> Signs:
    region.require_regular(gap)
    for side, signs in ((1, POSITIVE), (-1, NEGATIVE)):
        if is_above_zero(side * gap, region, is_strict=True, steps=3):
            return signs
    raise Unproved


def _first(rules: list[Callable[[], sp.Expr]]) -> sp.Expr:
    """Return the value of the first rule that has one. Cases come before an unevaluated value."""
    needs = []
    for rule in rules:
        try:
            value = rule()
        except OpenSign as need:
            needs.append(need)
        except Unproved:
            continue
        else:
            if not (needs and isinstance(value, RANGED) and _is_free(needs[0], value)):
                return value
    raise needs[0] if needs else Unproved


def _variable(node: Any) -> sp.Symbol:
    return node.limits[-1][0] if isinstance(node, RANGED) else node.args[1]


def _is_free(need: OpenSign, node: Any) -> bool:
    return bool(need.gap.free_symbols <= node.free_symbols)


def _unevaluated(node: Any) -> sp.Expr:
    constant = {sp.Integral: _Integral, sp.Sum: _Sum, sp.Product: _Product}[node.func]
    return held(node.func, *node.args) if node.free_symbols else constant(*node.args)
