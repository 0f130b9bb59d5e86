"""The region as a readable condition that decides under substitution, and when it is necessary."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.algebra.display import latex
from symgeom.convexity.exact import Substitution, is_finite
from symgeom.convexity.matrices import add_outer, common_kernel, is_definite
from symgeom.convexity.parameter_conditions import known_sign, same_sign
from symgeom.convexity.profiles.infimum import infimum
from symgeom.convexity.region import ProvedRegion, as_scalars, blocks, limits, vertices
from symgeom.convexity.split import Split, T


class PositiveDefinite(Boolean):
    """The statement that A + Wᵀ diag(c) W is positive definite; decided once it holds numbers.

    Parameters
    ----------
    base : matrix of shape (m, m)
        The symmetric matrix A.
    weights : sequence of k expressions, optional
    directions : matrix of shape (k, m), optional

    Examples
    --------
    >>> a = sp.Symbol("a", real=True)
    >>> claim = PositiveDefinite([[1, a], [a, 1]])
    >>> claim.subs(a, 0.5), claim.subs(a, 1)
    (True, False)
    """

    def __new__(cls, base: Any, weights: Any = (), directions: Any = ()) -> Boolean:
        args = sp.ImmutableMatrix(base), sp.Tuple(*weights), sp.ImmutableMatrix(directions)
        if any(arg.free_symbols for arg in args):
            return super().__new__(cls, *(args if weights else args[:1]))
        if not all(is_finite(entry) for arg in args for entry in arg):
            return sp.false
        put = Substitution()
        rows = (tuple(map(put, row)) for row in args[2].tolist())
        matrix = add_outer(args[0].applyfunc(put), zip(map(put, weights), rows, strict=True))
        return sp.true if is_definite(matrix) else sp.false

    def _latex(self, printer: Any) -> str:
        base, *folded = map(printer._print, self.args)
        if not folded:
            return base + r" \succ 0"
        return rf"{base} + W^\top \operatorname{{diag}}{folded[0]} W \succ 0,\quad W = {folded[1]}"

    def _sympystr(self, printer: Any) -> str:
        parts = (printer._print(arg.tolist() if arg.is_Matrix else list(arg)) for arg in self.args)
        return f"PositiveDefinite({', '.join(parts)})"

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
        return rf"$\text{{admissible {link} }} {latex(self.condition)}$"


def as_condition(region: ProvedRegion, rounded: bool = True) -> Boolean:
    """Return the region as a Boolean, with scalar inequalities where its structure allows.

    Long fractions are shown as floats if it may be `rounded`.
    """
    readable = with_floats if rounded else lambda expr: expr
    positive, folded = _matrix_parts(region, readable)
    strict = limits(region.strict | {expr: True for expr in positive if not expr.is_positive})
    relations = []
    for expr, is_strict in _without_implied(strict).items():
        shift, varying = expr.as_independent(*expr.free_symbols, as_Add=True)
        above, below = (sp.Gt, sp.Lt) if is_strict else (sp.Ge, sp.Le)
        is_symmetric = strict.get(shift - varying) == is_strict
        varying = readable(varying)
        if rounded and _is_long(shift):  # downward, so that the condition stays sufficient
            is_above = sp.Rational(float(shift)) > shift
            shift = sp.Float(math.nextafter(shift, -math.inf) if is_above else float(shift))
        if is_symmetric:
            relations.append(below(sp.Abs(varying), shift))
        elif is_strict and expr.is_Pow and expr.exp == 2:
            relations.append(sp.Ne(expr.base, 0))
        elif not varying.is_Add and varying.could_extract_minus_sign():
            relations.append(below(-varying, shift))
        else:
            relations.append(above(varying, -shift))
    return sp.And(*relations, *folded)


def _without_implied(strict: dict[sp.Expr, bool]) -> dict[sp.Expr, bool]:
    """Drop the constraints that the sign constraints on single parameters imply."""
    signed = {
        p: sp.Dummy(positive=True) if is_strict else sp.Dummy(nonnegative=True)
        for p, is_strict in strict.items()
        if p.is_Symbol
    }
    return {e: s for e, s in strict.items() if e in signed or not e.xreplace(signed).is_positive}


def with_floats(expr: sp.Basic) -> sp.Basic:
    """Write as floats the long rationals that came from floats."""
    return expr.xreplace({n: sp.Float(n) for n in expr.atoms(sp.Rational) if _is_long(n)})


def _is_long(number: sp.Expr) -> bool:
    return bool(number.is_Rational and number.q > 10**6 and 1e-300 < abs(number) < 1e300)


def _matrix_parts(
    region: ProvedRegion, readable: Callable[[sp.Basic], sp.Basic]
) -> tuple[list[sp.Expr], list[Boolean]]:
    """Return the matrix inequality as expressions that must be positive, and folded statements."""
    if region.base is None:
        return [], []
    base, terms = region.base, [(_minimum(alternatives), w) for alternatives, w in region.terms]
    corners = vertices(base, region.terms)
    if corners is None or any(block.rows > 2 for corner in corners for block in blocks(corner)):
        if any(sum(entry != 0 for entry in w) > 1 for _, w in terms):
            weights, directions = zip(*terms, strict=True)
            parts = base, sp.Tuple(*weights), sp.ImmutableMatrix(directions)
            return [], [PositiveDefinite(*map(readable, parts))]
        corners = [add_outer(base, terms)]
    positive, folded = [], []
    for block in (block for corner in corners for block in blocks(corner)):
        if (scalars := as_scalars(block)) is not None:
            positive += scalars
        elif block.rows == 2 and block[0, 0] == block[1, 1]:
            positive += [block[0, 0] + block[0, 1], block[0, 0] - block[0, 1]]
        elif block.rows == 2:
            positive += [block[0, 0], sp.expand(block[0, 0] * block[1, 1] - block[0, 1] ** 2)]
        else:
            folded.append(PositiveDefinite(readable(block)))
    return positive, folded


def _minimum(alternatives: tuple[sp.Expr, ...]) -> sp.Expr:
    first, second = alternatives
    return -sp.Abs(first) if first == -second else sp.Min(first, second, evaluate=False)


def why_necessary(
    split: Split, region: ProvedRegion, is_refuted: Callable[[sp.Expr], bool]
) -> str | None:
    """Return the reason why no value outside the region gives a density, if one is found.

    `is_refuted` judges an exact value of the only parameter.
    """
    domain = split.domain
    if _is_one_multiple(split, region):
        return "the sign of G is that of one factor"
    unmoved = replace(split, ridges=tuple(replace(r, offset=sp.S.Zero) for r in split.ridges))
    if sp.Tuple(*unmoved.parts()).has(*domain.covariates):
        return None
    if not (split.ridges or split.rest):
        return "G is constant"
    if not (domain.support or domain.image) and _bounds_are_reached(split):
        return "the ridges reach their bounds together"
    ends = _ends(split, region)
    if ends is not None and all(map(is_refuted, ends)):
        return "psi is affine in the parameter, and each end of the range is refuted"
    return None


def _is_one_multiple(split: Split, region: ProvedRegion) -> bool:
    """Return whether G is c times a fixed function, and the region is all of c > 0 or of c < 0."""
    if split.rest or not split.ridges or any(r.shape_symbols for r in split.ridges):
        return False
    sizes = [*filter(None, split.quadratic), *(r.weight for r in split.ridges)]
    if region.base is not None or not all((size / sizes[0]).is_number for size in sizes):
        return False
    is_plain = not sizes[0].has(*split.domain.covariates)
    return is_plain and any(region.strict == {same_sign(s * sizes[0]): True} for s in (1, -1))


def _bounds_are_reached(split: Split) -> bool:
    """Independent ridges attain their infima at one point, where G equals its lower bound."""
    m, directions = len(split.variables), [ridge.direction for ridge in split.ridges]
    if split.rest or not all(entry.is_Rational for w in directions for entry in w):
        return False
    if len(common_kernel(directions, m)) != m - len(directions):
        return False
    for ridge in split.ridges:
        if ridge.profile.free_symbols != {T}:
            return False
        side = known_sign(ridge.weight)
        for bound in (infimum(s * ridge.profile) for s in (1, -1) if side in (s, None)):
            is_reached = bound.places or bound.value.is_infinite or _is_idle(split, bound.value)
            if not (bound.is_sharp and is_reached):
                return False
    return True


def _is_idle(split: Split, value: sp.Expr) -> bool:
    """An infimum of 0 that is not attained is an inactive constraint, if A is always definite."""
    return (
        value == 0
        and len(split.ridges) == 1
        and bool(not split.quadratic.free_symbols and split.quadratic.is_positive_definite)
    )


def _ends(split: Split, region: ProvedRegion) -> list[sp.Expr] | None:
    """Return the ends of an open range of one parameter, in which G is affine.

    The admissible values then form an interval, so a refuted end rules out all that lies beyond.
    """
    if len(split.params) != 1 or region.base is not None or split.domain.covariates:
        return None
    p = split.params[0]
    if any(r.shape_symbols for r in split.ridges):
        return None
    scaled = [*split.quadratic, *(r.weight for r in split.ridges), *split.rest]
    scaled += split.linear if split.domain.image else ()
    if any(not expr.is_polynomial(p) or expr.diff(p).has(p) for expr in scaled):
        return None
    ends = []
    for expr, is_strict in region.strict.items():
        if expr.is_positive or (expr.is_nonnegative and not is_strict):  # declared
            continue
        if not (is_strict and (slope := expr.diff(p)).is_number):
            return None
        ends.append(sp.expand(p - expr / slope))
    return ends
