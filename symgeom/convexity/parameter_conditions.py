"""The conditions on the parameters that a proof assumes."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import TypeVar

import sympy as sp

from symgeom.convexity.exact import factored
from symgeom.convexity.interval import HALF_LINE, LINE, enclose, rational, sign
from symgeom.convexity.profiles.infimum import Infimum, infimum
from symgeom.convexity.profiles.piecewise import ANALYTIC, margins
from symgeom.convexity.sizes import Obstacle, Unproved, is_small
from symgeom.convexity.split import T

R = TypeVar("R")

_MOST_BOUNDED_TERMS = 4


class ParameterConditions:
    """Collects ``expr > 0`` and ``expr >= 0``. One that is known to fail raises `Unproved`.

    One that holds covariates is replaced by conditions under which it holds for all their values.
    """

    def __init__(
        self, strict: Mapping[sp.Expr, bool] = {}, covariates: Iterable[sp.Symbol] = ()
    ) -> None:
        self.strict, self.covariates = dict(strict), tuple(covariates)
        self.prefers_strict = False
        """Whether to require > where ≥ gives convexity, for strict convexity and growth."""

    def copy(self) -> "ParameterConditions":
        """Return the conditions so far, for another proof to add to."""
        return ParameterConditions(self.strict, self.covariates)

    def first(self, *routes: Callable[[], R]) -> R:
        """Return the result of the first route that applies, and keep only its conditions."""
        before = dict(self.strict)
        for route in routes:
            with suppress(Unproved):
                return route()
            self.strict = dict(before)
        raise Unproved

    def record(self, expr: sp.Expr, is_strict: bool) -> None:
        """Add a condition that holds no covariate, as it stands."""
        self.strict[expr] = is_strict or self.strict.get(expr, False)

    def positive(self, expr: sp.Expr) -> None:
        """Require ``expr > 0``."""
        self._require(expr, is_strict=True)

    def nonnegative(self, expr: sp.Expr) -> bool:
        """Require ``expr >= 0``, and return whether `expr` is then positive."""
        if expr.is_number:
            self._require(expr, is_strict=False)
            return sign(expr) == 1
        self._require(expr, self.prefers_strict)
        return bool(self.prefers_strict or expr.is_positive or self.strict.get(same_sign(expr)))

    def sign(self, expr: sp.Expr) -> int:
        """Require `expr` to be positive or else negative, as its form suggests. Return which."""
        side = known_sign(expr) or (-1 if same_sign(-expr) in self.strict else 1)
        if not expr.is_Add and known_sign(expr) is None and expr.could_extract_minus_sign():
            side = 1 if same_sign(expr) in self.strict else -1
        self.positive(side * expr)
        return side

    def defined(self, exprs: Iterable[sp.Expr], params: Iterable[sp.Symbol]) -> None:
        """Require every part of `exprs` that holds no variable to be real and finite."""
        allowed = {*params, *self.covariates}
        for node in sp.ordered(sp.Tuple(*exprs).atoms(sp.Pow, sp.Function)):
            if node.is_number or not node.free_symbols <= allowed or node.func in ANALYTIC:
                continue
            try:
                self._defined(node)
            except Unproved:
                if not node.has(*self.covariates):
                    raise
                raise Obstacle(f"{node} may be undefined at a value of the covariates") from None

    def _defined(self, node: sp.Expr) -> None:
        inner = node.args[0]
        if node.is_Pow and node.exp.is_Integer:
            if node.exp < 0 and not inner.is_nonzero:
                self.positive(inner if inner.is_nonnegative else inner**2)
        elif node.is_Pow and node.exp.is_positive and inner.is_nonnegative:
            return
        elif node.is_Pow or node.func is sp.log or not node.is_real:
            for margin in margins(node):
                self.positive(margin)

    def _require(self, expr: sp.Expr, is_strict: bool) -> None:
        known = known_sign(expr)
        if known == -1 or (known == 0 and is_strict):
            raise Unproved
        if expr.is_number or expr.is_positive or (known == 1 and not is_strict):
            return
        for power in sp.Mul.make_args(expr):
            if power.is_Pow and not power.exp.is_Integer and not power.base.is_nonnegative:
                self.positive(power.base)
        if (simpler := same_sign(expr)) != expr:
            self._require(simpler, is_strict)
        elif not expr.has(*self.covariates):
            self.record(expr, is_strict)
        else:
            routes = self._by_factors, self._by_terms, self._by_infimum, self._by_discriminant
            self.first(*(partial(route, expr, is_strict) for route in routes))

    def _by_factors(self, expr: sp.Expr, is_strict: bool) -> None:
        if expr.is_Pow and expr.exp == 2:
            self.first(partial(self.positive, expr.base), partial(self.positive, -expr.base))
            return
        if not expr.is_Mul:
            raise Unproved
        varying, fixed = sp.sift(
            sp.Mul.make_args(expr), lambda f: f.has(*self.covariates), binary=True
        )
        for factor in *varying, sp.Mul(*fixed):
            self._require(factor, is_strict)

    def _by_terms(self, expr: sp.Expr, is_strict: bool) -> None:
        """Bound Σ cₖ φₖ by the range of each φₖ, the factor that holds the covariates."""
        constant, varying = expr.as_independent(*self.covariates, as_Add=True)
        sizes: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(varying):
            size, shape = term.as_independent(*self.covariates, as_Add=False)
            sizes[shape] = sizes.get(shape, 0) + size
        choices, unreached = [], []
        for shape, size in sizes.items():
            bounds = {side: _over_all_symbols(side * shape) for side in (1, -1)}
            sides = [side for side, bound in bounds.items() if bound.value.is_finite]
            if known := known_sign(size):
                sides = [side for side in sides if side == known]
            if not sides:
                raise Unproved
            if len(sides) == 1:
                self._require(sides[0] * size, is_strict=False)
                unreached += [sides[0] * size] * bounds[sides[0]].is_strict
            choices.append([side * size * bounds[side].value for side in sides])
        if sum(len(choice) > 1 for choice in choices) > _MOST_BOUNDED_TERMS:
            raise Unproved
        for parts in product(*choices):
            least = sp.Add(constant, *parts)
            if is_strict and unreached and (least == 0 or any(c.is_positive for c in unreached)):
                self.positive(next((c for c in unreached if c.is_positive), unreached[0]))
                self._require(least, is_strict=False)
            else:
                self._require(least, is_strict)

    def _by_infimum(self, expr: sp.Expr, is_strict: bool) -> None:
        bound = _over_all_symbols(expr)
        if not (bound.is_positive or (bound.value == 0 and not is_strict)):
            raise Unproved

    def _by_discriminant(self, expr: sp.Expr, is_strict: bool) -> None:
        z = next(filter(expr.has, self.covariates))
        if not (is_small(expr) and expr.is_polynomial(z) and sp.degree(expr, z) == 2):
            raise Unproved
        a, b, c = sp.Poly(expr, z).all_coeffs()
        self.positive(a)
        self._require(factored(4 * a * c - b**2), is_strict)


def _over_all_symbols(expr: sp.Expr) -> Infimum:
    """Bound an expression over all its symbols: as a function of one part, or by intervals."""
    parts = (e for e in sp.postorder_traversal(expr) if isinstance(e, sp.Expr))
    inner = next(e for e in parts if expr.xreplace({e: T}).free_symbols == {T})
    start = sp.S.Zero if inner.is_nonnegative else -sp.oo
    bound = infimum(expr.xreplace({inner: T}), 0, start, closed=not inner.is_positive)
    if bound.value.is_finite and (inner != expr or inner.is_Symbol):
        return bound._replace(is_strict=bound.is_strict or _exceeds(expr, bound.value))
    with suppress(Unproved):
        box = {p: HALF_LINE if p.is_nonnegative else LINE for p in expr.free_symbols}
        value = rational(enclose(expr, box).a)
        return Infimum(value, _exceeds(expr, value))
    return Infimum(-sp.oo)


def _exceeds(expr: sp.Expr, value: sp.Expr) -> bool:
    return bool((expr - value).is_positive)


def same_sign(expr: sp.Expr) -> sp.Expr:
    """Return a simpler product that has the same sign wherever `expr` is defined."""
    factors = []
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.as_base_exp()
        if factor.is_positive:
            continue
        if exponent.is_Integer:
            factors.append(base ** (2 - exponent % 2))
        elif not factor.is_Pow or factor.is_number or base.is_nonnegative:
            factors.append(factor)  # any other power is required to have a positive base
    return sp.Mul(*factors)


def known_sign(expr: sp.Expr) -> int | None:
    """Return 1 if `expr` is never negative, −1 if never positive, 0 if both, None if unknown."""
    if expr.is_number:
        return sign(expr)
    return 1 if expr.is_nonnegative else -1 if expr.is_nonpositive else None
