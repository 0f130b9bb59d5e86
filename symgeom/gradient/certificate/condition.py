"""The region as a condition that a person can read, and that decides under substitution."""

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.gradient.certificate.exact import Substitution
from symgeom.gradient.certificate.matrices import add_outer, is_definite
from symgeom.gradient.certificate.pieces import is_finite
from symgeom.gradient.certificate.region import Region, as_scalars, blocks, limits, vertices


class PositiveDefinite(Boolean):
    """The statement that a symmetric matrix is positive definite; decided once it holds numbers.

    Examples
    --------
    >>> a = sp.Symbol("a", real=True)
    >>> claim = PositiveDefinite(sp.Matrix([[1, a], [a, 1]]))
    >>> claim.subs(a, 0.5), claim.subs(a, 1)
    (True, False)
    """

    def __new__(cls, matrix: sp.MatrixBase) -> Boolean:  # type: ignore[misc]
        matrix = sp.ImmutableMatrix(matrix)
        if matrix.free_symbols:
            return super().__new__(cls, matrix)
        exact = matrix.applyfunc(Substitution())
        return sp.true if all(map(is_finite, exact)) and is_definite(exact) else sp.false

    def _latex(self, printer: Any) -> str:
        return printer._print(self.args[0]) + r" \succ 0"

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> Boolean | None:
        return self.xreplace({old: new}) if old.is_Symbol else None


@dataclass(frozen=True)
class Admissible:
    """A condition on the parameters under which the potential is proved to give a density.

    Attributes
    ----------
    condition : sympy Boolean, or None if none was found
        It takes the declared signs of the parameters for granted.
    is_exact : bool
        Whether the condition is also proved necessary.
    reason : str
        How it was proved, or why there is none.
    """

    condition: Boolean | None
    is_exact: bool
    reason: str

    def __repr__(self) -> str:
        return f"Admissible({self.condition}, is_exact={self.is_exact}, reason={self.reason!r})"

    def _repr_latex_(self) -> str:
        if self.condition is None:
            return r"$\text{no condition was found}$"
        if self.condition is sp.true:
            return r"$\text{always admissible}$"
        link = "if and only if" if self.is_exact else "if"
        return rf"$\text{{admissible {link} }} {sp.latex(self.condition)}$"


def as_condition(region: Region) -> Boolean:
    """Return the region as a Boolean, with scalar inequalities where its structure allows."""
    strict = {c.lhs: c.func is sp.Gt for c in region.constraints}
    folded = []
    for block in _blocks(region):
        scalars = as_scalars(block)
        if scalars is None and block.rows == 2:
            scalars = [block[0, 0], block[0, 0] * block[1, 1] - block[0, 1] ** 2]
        if scalars is None:
            folded.append(PositiveDefinite(block))
        strict |= {e: True for e in scalars or () if not e.is_positive}
    strict = limits(strict)
    relations = []
    for expr, is_strict in strict.items():
        shift, varying = expr.as_independent(*expr.free_symbols, as_Add=True)
        above, below = (sp.Gt, sp.Lt) if is_strict else (sp.Ge, sp.Le)
        if strict.get(shift - varying) == is_strict:
            relations.append(below(sp.Abs(varying), shift))
        elif not varying.is_Add and varying.could_extract_minus_sign():
            relations.append(below(-varying, shift))
        else:
            relations.append(above(varying, -shift))
    return sp.And(*relations, *folded)


def _blocks(region: Region) -> list[sp.ImmutableMatrix]:
    if region.base is None:
        return []
    corners = vertices(region.base, region.terms)
    if corners is None or any(block.rows > 2 for corner in corners for block in blocks(corner)):
        least = ((_least(alternatives), w) for alternatives, w in region.terms)
        corners = [add_outer(region.base, least)]
    return [block for corner in corners for block in blocks(corner)]


def _least(alternatives: tuple[sp.Expr, ...]) -> sp.Expr:
    first, second = alternatives
    return -sp.Abs(first) if first == -second else sp.Min(first, second, evaluate=False)
