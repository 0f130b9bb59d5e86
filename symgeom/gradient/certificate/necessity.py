"""Prove that a sufficient condition is also necessary."""

from collections.abc import Callable

import sympy as sp

from symgeom.gradient.certificate.matrices import common_kernel
from symgeom.gradient.certificate.needs import known_sign
from symgeom.gradient.certificate.profiles import floor
from symgeom.gradient.certificate.region import Region
from symgeom.gradient.split import Split, T


def why_necessary(
    split: Split, region: Region, is_refuted: Callable[[sp.Expr], bool]
) -> str | None:
    """Return the reason why no value outside the region gives a density, if one is found.

    `is_refuted` judges an exact value of the only parameter.
    """
    if not (split.ridges or split.rest):
        return "G is constant"
    if _bounds_are_reached(split):
        return "the ridges reach their bounds together"
    ends = _ends(split, region)
    if ends is not None and all(map(is_refuted, ends)):
        return "psi is affine in the parameter, and each end of the range is refuted"
    return None


def _bounds_are_reached(split: Split) -> bool:
    """Independent ridges can all sit at their worst points at once, where G is the lower bound."""
    m, directions = len(split.variables), [ridge.direction for ridge in split.ridges]
    if split.rest or not all(entry.is_Rational for w in directions for entry in w):
        return False
    if len(common_kernel(directions, m)) != m - len(directions):
        return False
    for ridge in split.ridges:
        if ridge.profile.free_symbols != {T}:
            return False
        side = known_sign(ridge.weight)
        for bound in (floor(s * ridge.profile) for s in (1, -1) if side in (s, None)):
            if not (
                bound.is_sharp
                and (bound.places or bound.value.is_infinite or _is_idle(split, bound.value))
            ):
                return False
    return True


def _is_idle(split: Split, value: sp.Expr) -> bool:
    """A bound of 0 that is only approached does not bind, if A is definite for all values."""
    return (
        value == 0
        and len(split.ridges) == 1
        and bool(not split.quadratic.free_symbols and split.quadratic.is_positive_definite)
    )


def _ends(split: Split, region: Region) -> list[sp.Expr] | None:
    """Return the ends of an open range of one parameter, in which G is affine.

    The admissible values then form an interval, so a refuted end rules out all that lies beyond.
    """
    if len(split.params) != 1 or region.base is not None:
        return None
    p = split.params[0]
    if any(sp.Tuple(r.profile, r.offset, *r.direction).has(p) for r in split.ridges):
        return None
    scaled = [*split.quadratic, *(r.weight for r in split.ridges), *split.rest]
    if any(not expr.is_polynomial(p) or expr.diff(p).has(p) for expr in scaled):
        return None
    ends = []
    for constraint in region.constraints:
        slope = constraint.lhs.diff(p)
        if constraint.func(constraint.lhs, 0) is sp.true:  # declared
            continue
        if constraint.func is not sp.Gt or not slope.is_number:
            return None
        ends.append(sp.expand(p - constraint.lhs / slope))
    return ends
