"""The largest eigenvalue of a matrix whose eigenvalues are all real."""

from fractions import Fraction
from math import isqrt
from typing import Any

import sympy as sp

from symgeom.precise.ball_arithmetic import Arithmetic, Ball, Imprecise, Undefined, Value


class LargestEigenvalue(sp.Function):
    """Its arguments are the entries, by rows. It has no value if some eigenvalue is not real."""

    is_number, is_real = False, True


def largest_eigenvalue(on: Arithmetic, entries: list[Value]) -> Value:
    """Return the value of `LargestEigenvalue`. Inexact entries must make a symmetric matrix."""
    size, ctx = isqrt(len(entries)), on.ctx
    if all(isinstance(entry, Fraction) for entry in entries):
        factors = sp.Matrix(size, size, entries).charpoly().factor_list()[1]
        roots = [_largest_root(on, factor) for factor, _ in factors]
        return max(roots, key=lambda root: on.ball(root).mid)
    balls = [on.ball(entry) for entry in entries]
    matrix = ctx.matrix([[ball.mid for ball in balls[i::size]] for i in range(size)])
    radius = ctx.fsum(on.rounded(*ball).radius for ball in balls)
    if any(map(on.is_complex, balls)) or ctx.norm(matrix - matrix.T, 1) > 2 * radius:
        raise Imprecise
    return Ball(max(ctx.eigsy(matrix, eigvals_only=True)), 4 * radius)  # by Weyl's inequality


def _largest_root(on: Arithmetic, irreducible: Any) -> Value:
    intervals = irreducible.intervals(sqf=True, fast=True)
    if len(intervals) < irreducible.degree():
        raise Undefined
    if irreducible.degree() == 1:
        return Fraction(-irreducible.TC() / irreducible.LC())
    ctx, bits = on.ctx, on.ctx.prec
    with ctx.extraprec(bits):  # from above, Newton's method falls steadily to the largest root
        coefficients = [ctx.mpf(c.p) / c.q for c in irreducible.all_coeffs()]
        root = on.ball(Fraction(intervals[-1][1])).mid
        for _ in range(bits):
            value, slope = ctx.polyval(coefficients, root, derivative=True)
            root -= value / slope
            if abs(value / slope) <= ctx.ldexp(abs(root), -bits):
                break
        else:
            raise Imprecise
    return on.rounded(root)
