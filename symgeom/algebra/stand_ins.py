"""Substitutes that give sympy a sign, or hide the parts that it would take hours to factor."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import sympy as sp

_MAX_DEGREE = 500


class Opaque(sp.AtomicExpr):
    """A rational that sympy treats as an atom, like π: it is never factored or used as a degree."""

    __slots__ = ("value",)
    value: sp.Rational
    is_number = is_real = is_commutative = True
    is_integer = False  # it is a whole number only as the exponent of a positive base

    def __new__(cls, value: sp.Rational) -> Self:
        self = super().__new__(cls)
        self.value = value
        return self

    def _hashable_content(self) -> tuple[sp.Rational]:
        return (self.value,)

    def _eval_evalf(self, prec: int) -> sp.Float:
        return self.value._eval_evalf(prec)


def masked(
    rewrite: Callable[[sp.Expr], sp.Expr], expr: sp.Expr, parts: Iterable[sp.Expr], **facts: bool
) -> sp.Expr:
    """Return ``rewrite(expr)``, with each of `parts` hidden as a symbol during the rewrite.

    The symbol has the assumptions `facts`, or else is positive if its part is.
    """
    masks = {part: sp.Dummy(**(facts or {"positive": part.is_positive})) for part in parts}
    return rewrite(expr.xreplace(masks)).xreplace({s: part for part, s in masks.items()})


def between(start: sp.Expr, stop: sp.Expr, w: sp.Symbol) -> sp.Expr:
    """Return a value that runs between two ends, not both infinite, as w runs over (0, ∞)."""
    if start.is_infinite or stop.is_infinite:
        return stop - w if start.is_infinite else start + w
    return (start + stop * w) / (1 + w)


def is_of_vast_degree(expr: sp.Basic) -> bool:
    """Say whether sympy would read a part, such as exp((x - 200)²), as a vast power of e or eˣ."""
    terms = (t for node in expr.atoms(sp.exp) for t in sp.Add.make_args(sp.expand(node.args[0])))
    return any(abs(term.as_coeff_Mul(rational=True)[0].p) > _MAX_DEGREE for term in terms)


def factor(expr: sp.Expr, **options: Any) -> sp.Expr:
    """Return `expr` factored, or as it is if its degree is vast."""
    return expr if is_of_vast_degree(expr) else sp.factor(expr, **options)
