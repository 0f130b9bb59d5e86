"""Integrals over the line that have no closed form, as expressions that evaluate."""

from functools import lru_cache
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import named_points
from symgeom.asymptotics.density import FAR
from symgeom.errors import ConvergenceError
from symgeom.integrals import NumericIntegral
from symgeom.series.decimals import exact
from symgeom.series.expand import expand, with_erfc_tails

_DEPTH, _DIGITS, _DOUBLINGS, _TOLERANCE = 12, 45, 12, 1e-11


class FinitePart(NumericIntegral):
    """The constant term, as R → ∞, of an integral over (−R, R) that diverges."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else sp.Float(_value(self), precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return printer._print_Integral(self).replace("Integral", "FinitePart", 1)

    def _latex(self, printer: Any) -> str:
        return r"\operatorname{f.p.}" + printer._print_Integral(self)


def unevaluated(w: sp.Expr, x: sp.Symbol, converges: bool) -> sp.Expr:
    """Return ∫ w over the line, or its finite part."""
    if not converges:
        return FinitePart(w, (x, -sp.oo, sp.oo))
    if w.has(sp.erf, sp.erfc):
        return NumericIntegral(_folded(w, x), (x, 0, sp.oo))
    return NumericIntegral(w, (x, -sp.oo, sp.oo))


def _folded(w: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return w(x) + w(−x), in a form that keeps its digits for x > 0."""
    return with_erfc_tails(w + w.xreplace({x: -x}), x)


@lru_cache(maxsize=256)
def _value(node: FinitePart) -> sp.Float:
    """Integrate up to R, add the series of the rest, and double R until the sum settles."""
    w, (x,) = exact(node.function), node.variables
    tails = (expand(w.xreplace({x: side * FAR}), FAR, _DEPTH) for side in (-1, 1))
    rest = sp.Add(*(c * m.at(FAR) for tail in tails for m, c in tail.tail_integral().terms))
    marks = [sp.ceiling(abs(mark)) for mark in named_points(w, x) if mark.is_real]
    low, high, inside, last = 0, 2 * max([2, *marks]), sp.S.Zero, None
    for _ in range(_DOUBLINGS):
        inside += NumericIntegral(_folded(w, x), (x, low, high)).evalf(_DIGITS)
        total = inside + rest.xreplace({FAR: high}).evalf(_DIGITS)
        if last is not None and abs(total - last) <= _TOLERANCE * abs(total) + 1e-25:
            return total
        low, high, last = high, 2 * high, total
    raise ConvergenceError(
        f"the finite part of the integral of {w} does not settle. Rescale x to a width near 1."
    )
