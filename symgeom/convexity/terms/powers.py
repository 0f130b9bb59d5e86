"""Profiles that hold parameters, such as tᵖ on t > 0: the signs of their factors decide."""

import sympy as sp

from symgeom.convexity.domain import Ends
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.profiles.infimum import derived
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import T

_DISTANCE = sp.Dummy("u", positive=True)


def require_convex_power(
    weight: sp.Expr, profile: sp.Expr, ends: Ends, required: ParameterConditions
) -> bool:
    """Require c·tᵖ to be convex on a range of positive t. Return whether it is then strictly so."""
    if not (profile.is_Pow and profile.base == T and not profile.exp.has(T) and ends[0] >= 0):
        raise Unproved
    size = (weight * derived(profile, 2, False)).as_independent(T, as_Add=False)[0]
    return required.nonnegative(sp.factor(size))


def power_limit(
    expr: sp.Expr, place: sp.Expr, required: ParameterConditions
) -> tuple[sp.Expr, sp.Expr]:
    """Return the limit of c·Tᵖ at a place in [0, ∞], as a finite factor times 0, 1 or ∞."""
    size, power = sp.powsimp(expr.xreplace({T: _DISTANCE})).as_independent(_DISTANCE, as_Add=False)
    base, exponent = power.as_base_exp()
    if base != _DISTANCE or exponent.has(base) or not place.is_number or place < 0:
        raise Unproved
    if place.is_finite and place != 0:
        return size * place**exponent, sp.S.One
    return size, sp.oo if required.sign(exponent) == (1 if place.is_infinite else -1) else sp.S.Zero
