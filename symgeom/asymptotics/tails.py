"""Evaluate log f or f′/f in doubles, also where the formula cancels in a tail.

In such a tail the series takes over far out. Between the last point at which doubles are right and
the first at which the series is, Chebyshev panels interpolate values computed to many digits.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import sympy as sp
from numpy.polynomial import chebyshev

from symgeom.algebra.stand_ins import Opaque
from symgeom.algebra.timelimit import within
from symgeom.asymptotics.density import FAR
from symgeom.codegen import Program, compile
from symgeom.codegen.precise import Precise
from symgeom.convexity.exact import Substitution
from symgeom.errors import ConvergenceError, InputError, TimeLimitError
from symgeom.numeric.blocks import Array
from symgeom.numeric.roots import Function
from symgeom.series.decimals import Decimal, as_floats_again
from symgeom.series.expand import expand, with_erfc_tails
from symgeom.series.series import NotPositive

_PROBES = np.array([1e9, 1e20, 1e60])
_SECONDS = 20.0
_TOLERANCE = 1e-14
_DEPTH, _DEGREE, _MOST_PANELS = 5, 20, 100
_LADDER: Array = np.exp2(np.arange(-40.0, 61.0))


def in_doubles(expr: sp.Expr, x: sp.Symbol) -> Function:
    """Return `expr` as a function of an array of any shape."""
    kernel = compile(as_floats_again(expr), [x], backend="numpy", guard=False)
    return lambda points: kernel(points[..., None])


def with_sound_tails(function: Function, expr: sp.Expr, x: sp.Symbol, reach: float) -> Function:
    """Return `function`, which computes `expr`, replaced in each tail where it loses digits.

    The kinks and the named points of `expr` lie within `reach` of 0.
    """
    tails = {}
    for side in -1, 1:
        # With no series to go by, the quadrature's own checks decide whether the formula will do.
        with suppress(InputError, NotPositive, ConvergenceError, TimeLimitError):
            outward = expr.xreplace({x: side * FAR})
            if _cancels(outward, function(side * (1 + reach) * _PROBES), reach):
                tails[side] = _Tail(outward, lambda y, side=side: function(side * y), reach)  # type: ignore[misc]

    def mended(points: Array) -> Array:
        values = np.array(function(points))
        for side, tail in tails.items():
            far = side * points > tail.edges[0]
            values[far] = tail(side * points[far])
        return values

    return mended if tails else function


def _series(expr: sp.Expr, depth: int) -> tuple[sp.Expr, sp.Expr]:
    """Return the leading terms, and the order of the remainder."""
    series = within(_SECONDS, lambda: expand(expr, FAR, depth))
    terms = (c * m.at(FAR) for m, c in series.terms)
    return sp.Add(*terms), sp.Add(*(m.at(FAR) for m in series.bounds))


def _cancels(expr: sp.Expr, values: Array, reach: float) -> bool:
    """Return whether values far out differ from a series that has converged there."""
    first, second = (in_doubles(_series(expr, n)[0], FAR)((1 + reach) * _PROBES) for n in (1, 2))
    is_settled = abs(first - second) < abs(second) / 4
    return bool(
        (is_settled & ~(abs(values - second) <= abs(first - second) + 1e-9 * abs(second))).any()
    )


class _Tail:
    """A function of `FAR`, beyond the first of the `edges` of its panels."""

    def __init__(self, expr: sp.Expr, plain: Function, reach: float) -> None:
        self._series, remainder = (in_doubles(part, FAR) for part in _series(expr, _DEPTH))
        fractions = Substitution({atom: atom.value for atom in expr.atoms(Decimal)})
        written = fractions(with_erfc_tails(expr, FAR))
        floats = {atom: atom.evalf() for atom in written.atoms(Opaque)}
        digits = Precise(Program([FAR]), [written.xreplace(floats)])

        @cache
        def precise(y: float) -> float:
            return digits([y])[0]

        def is_right(function: Function, y: float) -> bool:
            return bool(
                abs(function(np.array([y]))[0] - precise(y)) <= _TOLERANCE * abs(precise(y))
            )

        ladder = _LADDER[reach < _LADDER]
        is_far = (ladder > 2 * reach) & (remainder(ladder) < 1e-12 * abs(self._series(ladder)))
        far = (y for y in ladder[is_far] if all(is_right(self._series, k * y) for k in (1, 3)))
        if (stop := next(far, None)) is None:
            raise ConvergenceError("the formula cancels in a tail, where its series is too slow")
        inward = [y for y in reversed(ladder) if y <= stop]
        start = next(
            (y for y in inward if all(is_right(plain, k * y) for k in (1, 0.7))), inward[-1]
        )
        self.edges, panels = [start], []
        pending = [y for y in inward if y > start]
        while pending:
            low, high = self.edges[-1], pending[-1]
            c = chebyshev.chebinterpolate(
                np.vectorize(lambda t, a=low, b=high: precise((a + b + t * (b - a)) / 2)), _DEGREE
            )
            if abs(c[-2:]).max() <= _TOLERANCE * abs(c).max():
                panels.append(c)
                self.edges.append(pending.pop())
            elif len(panels) + len(pending) < _MOST_PANELS:
                pending.append((low + high) / 2)
            else:
                raise ConvergenceError("the formula cancels in a tail that is not smooth")
        self._coefficients = np.reshape(panels, (-1, _DEGREE + 1))

    def __call__(self, y: Array) -> Array:
        values, edges = np.array(self._series(y)), np.array(self.edges)
        inside = y < edges[-1]
        k = np.searchsorted(edges, y[inside]) - 1
        t = 2 * (y[inside] - edges[k]) / (edges[k + 1] - edges[k]) - 1
        values[inside] = chebyshev.chebval(t, self._coefficients[k].T, tensor=False)
        return values
