"""The algebra of sets of signs, the factors that carry them, and the sign of a constant."""

from collections.abc import Iterable
from functools import lru_cache

import sympy as sp

from symgeom.algebra.assumptions import is_misjudged
from symgeom.algebra.stand_ins import factor
from symgeom.convexity.interval import enclose
from symgeom.convexity.sizes import Unproved
from symgeom.verification.claims.typed import RANGED
from symgeom.verification.prover import functions
from symgeom.verification.prover.functions import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    POSITIVE,
    ZERO,
    Signs,
)
from symgeom.verification.prover.identities import vanishes

#: An expression, and the signs that it may have.
Constraint = tuple[sp.Expr, Signs]

MAX_OPERATIONS = 120  # larger expressions are not factored


def own_bounds(x: sp.Symbol) -> list[Constraint]:
    """Return the bound that a symbol's assumptions give it, if any."""
    side = 1 if x.is_nonnegative else -1 if x.is_nonpositive else 0
    if x.is_zero is False and x.is_integer:
        return [(side * x - 1, NONNEGATIVE)] * abs(side)
    return [(side * x, POSITIVE if x.is_zero is False else NONNEGATIVE)] * abs(side)


def positives(constraints: Iterable[Constraint]) -> list[sp.Expr]:
    """Return expressions that the constraints make positive."""
    strict = (
        (gap + 1, POSITIVE) if s == NONNEGATIVE and gap.is_integer else (gap, s)
        for gap, s in constraints
    )
    return [gap for gap, signs in strict if signs == POSITIVE]


@lru_cache(maxsize=8192)
def factors_of(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """Factor a small expression as a rational function of its other parts."""
    is_hard = expr.is_number or sp.count_ops(expr) > MAX_OPERATIONS or expr.has(sp.Piecewise)
    if is_hard or not expr.has(sp.Add):
        return sp.Mul.make_args(expr)
    roots = (power for power in expr.atoms(sp.Pow) if not power.exp.is_Integer)
    parts = sp.ordered({*expr.atoms(sp.Function, *RANGED), *roots})
    # The order of the masks fixes the sign of each factor, so it must not vary between calls.
    masks = {part: sp.Dummy(f"_{i:03}") for i, part in enumerate(parts)}
    back = {mask: part for part, mask in masks.items()}
    return tuple(f.xreplace(back) for f in sp.Mul.make_args(factor(expr.xreplace(masks))))


def is_above(part: sp.Expr) -> bool:
    """Say whether a factor stands in the numerator."""
    return not part.is_Pow or not part.exp.is_negative


def root_of(part: sp.Expr) -> sp.Expr:
    """Return a simpler expression that is 0 exactly where a factor, or its reciprocal, is."""
    if isinstance(part, sp.log):
        return part.args[0] - 1
    is_power = part.is_Pow and part.exp.is_Rational
    is_odd = isinstance(part, functions.ODD) and part.args[0].is_real
    return root_of(part.args[0]) if is_power or is_odd or isinstance(part, sp.Abs) else part


def times(first: Signs, second: Signs) -> Signs:
    """Return the signs of a product."""
    return frozenset(a * b for a in first for b in second)


def plus(first: Signs, second: Signs) -> Signs:
    """Return the signs of a sum."""
    pairs = [(a, b) for a in first for b in second]
    return ANY if any(a * b < 0 for a, b in pairs) else frozenset(a or b for a, b in pairs)


def is_constant(expr: sp.Expr) -> bool:
    """Say whether `expr` is a number that needs no quadrature or summation."""
    return bool(expr.is_number) and not expr.has(*RANGED)


def of_constant(constant: sp.Expr) -> Signs:
    """Enclose a constant. For a function without an enclosure, two precisions must agree."""
    try:
        value = enclose(constant)
        if 0 not in value:
            return POSITIVE if value.a > 0 else NEGATIVE
    except Unproved:
        parts = [p for p in sp.postorder_traversal(constant) if isinstance(p, sp.Expr) and p.args]
        if not any(map(is_misjudged, parts)) and (value := constant.evalf(40)).is_Float:
            return frozenset({int(sp.sign(value))})
    return ZERO if vanishes(constant) else ANY
