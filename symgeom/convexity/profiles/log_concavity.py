"""Bounds on (log F)″ from theorems, where that cancels too badly for intervals."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions import RECORDS
from symgeom.convexity.domain import Ends
from symgeom.convexity.exact import factored
from symgeom.convexity.interval import LINE, sign
from symgeom.convexity.profiles.piecewise import singular_parts
from symgeom.convexity.profiles.tails import exact_limit
from symgeom.convexity.sizes import Unproved, cancels
from symgeom.convexity.split import T, split_potential


def recorded_curvature(F: sp.Expr, ends: Ends) -> tuple[sp.Expr, sp.Expr]:
    """Return a and b with a < (log F)″ ≤ b, for a function of T whose record gives them."""
    for call in sp.Mul.make_args(F):
        record = RECORDS.get(call.func)
        if record and record.log_curvature and call.args[-1] == T:
            found = None if sp.Tuple(*call.args[:-1]).has(T) else record.log_curvature(*call.args)
            if found and _is_positive_number(F / call / found[0]) and ends[0] >= found[1]:
                return sp.S(found[2]), sp.S(found[3])
    raise Unproved


def _is_positive_number(expr: sp.Expr) -> bool:
    return bool(expr.is_number) and sign(expr) > 0


def integrands(F: sp.Expr) -> Iterator[sp.Expr]:
    """Yield each ρ such that F(T) is the integral of ρ(T + s) over a fixed interval of s.

    With V = −log ρ, the second derivative of −log F is E V″ − Var V′. So it is at most sup V″, and
    it is not negative if V is convex (Prékopa), and positive if V″ is (Brascamp and Lieb).
    """
    if any(singular_parts(F, {T: LINE})):
        return
    for side in 1, -1:
        with suppress(Unproved):
            if exact_limit(F.xreplace({T: -side * T})) == 0:
                yield factored(side * derivative(F, T))
    F = F.replace(sp.erfc, lambda u: 1 - sp.erf(u))
    split = split_potential(F, [T], ())
    for first, second in permutations(split.ridges, 2) if len(split.ridges) == 2 else ():
        H = first.term([T])
        step = second.offset / second.direction[0] - first.offset / first.direction[0]
        if cancels(H - H.xreplace({T: T + step}) - F):
            yield factored(-sign(step) * derivative(H, T))
