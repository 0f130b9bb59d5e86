"""A derivative at a point: by the rules where every part is analytic, else by its definition."""

from collections.abc import Callable

import sympy as sp

from symgeom.algebra.breakpoints import one_branch
from symgeom.convexity.sizes import Unproved
from symgeom.verification.prover import functions
from symgeom.verification.prover.functions import NONNEGATIVE, NONZERO, ZERO, differentiated, domain
from symgeom.verification.prover.limits import limit
from symgeom.verification.prover.regions import OpenSign, Region

#: Returns the value of a formula at the point.
AtPoint = Callable[[sp.Expr], sp.Expr]

#: Of a real argument, these are analytic wherever they have a real value.
_OPEN = (*functions.MEROMORPHIC, sp.log, sp.atanh, sp.loggamma, sp.polygamma, sp.erfinv)


class NoValue(Unproved):
    """A formula has no value anywhere in the region."""


class _Breakpoint(Unproved):
    """Some part is not analytic at the point."""


def derivative(
    f: sp.Expr, x: sp.Symbol, order: int, point: sp.Expr, region: Region, at_point: AtPoint
) -> sp.Expr:
    """Return the derivative wherever it exists. `f` must be right all around the point."""

    def sign_of(switch: sp.Expr) -> int:
        require_analytic(switch)
        if not (sign := region.sign(at_point(switch))):
            raise _Breakpoint
        return sign

    def require_analytic(node: sp.Expr) -> None:
        if not (node.args and node.has(x)):
            return
        if isinstance(node, sp.Integral | sp.Sum):
            require_commuting(node)
            return
        for arg in node.args:
            require_analytic(arg)
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return
        is_complex = node.has(sp.I) or not all(s.is_real for s in node.free_symbols)
        if is_complex and not isinstance(node, (*functions.ENTIRE, *functions.MEROMORPHIC)):
            raise Unproved
        for gap, allowed in [] if isinstance(node, _OPEN) else domain(node):
            if region.signs(value := at_point(gap)) == ZERO:
                raise _Breakpoint
            region.require(
                value, NONZERO if node.is_Pow or isinstance(node, functions.CLOSED) else allowed
            )

    def require_commuting(node: sp.Integral | sp.Sum) -> None:
        """Leibniz's rule holds for an analytic body on a finite range, or at a moving end."""
        body, (t, low, high) = node.function, node.limits[0]
        ends = [end for end in (low, high) if end.has(x)]
        is_infinite = low.is_infinite or high.is_infinite
        if node.limits[1:] or (body.has(x) and is_infinite) or (ends and isinstance(node, sp.Sum)):
            raise Unproved
        for end in ends:
            require_analytic(end)
            region.require_regular(body, x, t, at={x: point, t: at_point(end)})
        if not body.has(x):
            return
        try:
            if isinstance(node, sp.Sum):
                require_analytic(body)
            else:
                _between(t, at_point(low), at_point(high), region).require_regular(
                    body, x, t, at={x: point}
                )
        except Unproved as failure:
            is_outside = isinstance(failure, OpenSign) and not failure.gap.has(t)
            raise failure if is_outside else Unproved from None

    try:
        branch = one_branch(f, x, sign_of)
        require_analytic(branch)
    except _Breakpoint:
        return _by_definition(f, x, order, point, region, at_point(f))
    return at_point(differentiated(branch, x, order))


def _between(t: sp.Symbol, a: sp.Expr, b: sp.Expr, region: Region) -> Region:
    for low, high in ((a, b), (b, a)):
        if region.signs(high - low) <= NONNEGATIVE:
            return region.between(t, low, high, NONNEGATIVE)
    return region


def _by_definition(
    f: sp.Expr, x: sp.Symbol, order: int, point: sp.Expr, region: Region, value: sp.Expr
) -> sp.Expr:
    """If the derivative exists, Taylor's theorem gives it from either side."""
    rest, c = f - value, value
    for k in range(1, order + 1):
        found = []
        for side in (1, -1):
            try:
                found.append(limit(rest / (x - point) ** k, x, point, side, region))
            except OpenSign:
                raise
            except Unproved:
                continue
        if not found:
            raise Unproved
        c, other = found[0], found[-1]
        if c.is_infinite or other.is_infinite:
            raise NoValue
        if not region.vanishes(c - other) and region.sign(c - other):
            raise NoValue
        rest -= c * (x - point) ** k
    return sp.factorial(order) * c
