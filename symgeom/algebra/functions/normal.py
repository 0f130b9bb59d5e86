"""The records of the error functions."""

from typing import Any

import sympy as sp

from symgeom.algebra.functions.nodes import Erfc, Fold, Hazard, LogTail, Select, below
from symgeom.algebra.functions.record import Function, monotone, scipy, standard


def _erfc_log_form(t: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    is_tail = below(0, t)
    return Select(is_tail, 1 / Hazard(Fold(t)), Erfc(t)), Select(is_tail, -(t**2), 0)


def _erfcinv(ctx: Any, y: Any) -> Any:
    """Invert erfc by Newton's method on its logarithm, as 1 − y loses a small y."""
    if not 0 < y < 0.25:
        return ctx.erfinv(1 - y)
    t = ctx.sqrt(-ctx.ln(y))
    for _ in range(ctx.prec.bit_length() + 4):
        tail = ctx.erfc(t)
        t += ctx.ln(tail / y) * tail * ctx.exp(t * t) * ctx.sqrt(ctx.pi) / 2
    return t


def _square_scale(value: sp.Expr, t: sp.Expr) -> sp.Expr:
    """Return the scale of the error of a function that a target computes from exp(±t²)."""
    return Fold(value) * (1 + sp.Min(t**2, 750, evaluate=False) / 8)


NORMAL = [
    Function(
        sp.erf,
        "erf",
        limits=lambda t: [
            (below(1, t), 1, -Erfc(t)),
            (below(t, -1), -1, Erfc(-t)),
            (True, 0, sp.erf(t)),
        ],
        spelling=standard("erf", js="sg_erf") | scipy("erf"),
        precise="erf",
        ulps=8,
        slope=lambda value, t: 1.2,
        at_infinity=lambda t, s: 1 - sp.erfc(t),
        condition=1,
    ),
    Function(
        sp.erfc,
        "erfc",
        inert=Erfc,
        log_form=_erfc_log_form,
        limits=lambda t: [
            (below(t, -0.5), 2, -Erfc(-t)),
            (below(t, 0.5), 1, -sp.erf(t)),
            (True, 0, Erfc(t)),
        ],
        spelling=standard("erfc", js="sg_erfc") | scipy("erfc"),
        precise="erfc",
        ulps=16,
        underflow=2e-310,
        scale=_square_scale,
        growth=lambda value, t: Select(below(t, -7), 0, 2 + 2 * Fold(t)),
        nonnegative=True,
        at_infinity=lambda t, s: (  # Mills' ratio has an enveloping series
            sp.exp(-(t**2)) / sp.sqrt(sp.pi) * (1 / t - 1 / (2 * t**3) + 3 * s / (4 * t**5))
        ),
    ),
    Function(
        LogTail,
        ulps=32,
        scale=_square_scale,
        growth=lambda value, t: Select(below(0, t), 3 / (1 + t), 2 - 2 * t),
    ),
    Function(
        Hazard,
        ulps=32,
        scale=_square_scale,
        growth=lambda value, t: Select(below(1, t), 1 / t, 2 + 2 * Fold(t)),
        nonnegative=True,
    ),
    Function(
        sp.erfi,
        "erfi",
        spelling={"numpy": "special.erfi"},
        precise="erfi",
        ulps=64,
        turns=lambda: monotone(-sp.oo, -sp.oo, sp.oo, sp.oo),
        scale=_square_scale,
    ),
    Function(
        sp.erfinv,
        "erfinv",
        domain=lambda t: ~below(1, Fold(t)),
        spelling=scipy("erfinv", torch="torch.erfinv"),
        precise="erfinv",
        ulps=16,
    ),
    Function(
        sp.erfcinv,
        "erfcinv",
        domain=lambda t: ~(below(t, 0) | below(2, t)),
        spelling={"numpy": "special.erfcinv"},
        precise=_erfcinv,
        ulps=16,
    ),
]
