"""The conditions on the parameters that a proof assumes."""

from collections.abc import Iterable, Mapping

import sympy as sp

from symgeom.convexity.interval import Unproved, sign
from symgeom.convexity.piecewise import ANALYTIC


class ParameterConditions:
    """Collects ``expr > 0`` and ``expr >= 0``. One that is known to fail raises `Unproved`."""

    def __init__(self, strict: Mapping[sp.Expr, bool] = {}) -> None:
        self.strict = dict(strict)
        self.prefers_strict = False
        """Whether to require > where ≥ gives convexity, for strict convexity and growth."""

    def positive(self, expr: sp.Expr) -> None:
        """Require ``expr > 0``."""
        known = known_sign(expr)
        if known is None or (known == 1 and not (expr.is_number or expr.is_positive)):
            if known_sign(expr := _same_sign(expr)) == -1:
                raise Unproved
            self.strict[expr] = True
        elif known < 1:
            raise Unproved

    def nonnegative(self, expr: sp.Expr) -> bool:
        """Require ``expr >= 0``, and return whether `expr` is then positive."""
        known = known_sign(expr)
        if known == -1:
            raise Unproved
        if expr.is_number or expr.is_positive:
            return known == 1
        if known_sign(expr := _same_sign(expr)) == -1:
            raise Unproved
        if self.prefers_strict:
            self.strict[expr] = True
        elif known is None:
            self.strict.setdefault(expr, False)
        return self.strict.get(expr, False)

    def defined(self, exprs: Iterable[sp.Expr], params: Iterable[sp.Symbol]) -> None:
        """Require every part of `exprs` that holds only parameters to be real and finite."""
        allowed = set(params)
        for node in sp.ordered(sp.Tuple(*exprs).atoms(sp.Pow, sp.Function)):
            if node.is_number or not node.free_symbols <= allowed or node.func in ANALYTIC:
                continue
            inner = node.args[0]
            if node.is_Pow and node.exp.is_Integer:
                if node.exp < 0 and not inner.is_nonzero:
                    self.positive(inner if inner.is_nonnegative else inner**2)
            elif node.is_Pow and node.exp.is_positive and inner.is_nonnegative:
                continue
            elif node.is_Pow or node.func is sp.log:
                self.positive(inner)
            elif not node.is_real:
                raise Unproved


def _same_sign(expr: sp.Expr) -> sp.Expr:
    """Return a simpler product that has the same sign wherever `expr` is defined."""
    factors = []
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.as_base_exp()
        if not factor.is_positive:
            factors.append(base ** (2 - exponent % 2) if exponent.is_Integer else factor)
    return sp.Mul(*factors)


def known_sign(expr: sp.Expr) -> int | None:
    """Return 1 if `expr` is never negative, −1 if never positive, 0 if both, None if unknown."""
    if expr.is_number:
        return sign(expr)
    return 1 if expr.is_nonnegative else -1 if expr.is_nonpositive else None
