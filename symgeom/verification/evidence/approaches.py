"""Whether a few values on the way to a point can stand for all the values near it.

They cannot if some part keeps oscillating, or has yet to change its branch: tan(x)/x is tiny at
every sample, and has poles between them. Such a part is given all its values at once, as a ball,
and the formula must still converge.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from symgeom.algebra.breakpoints import KINKS, edges_of
from symgeom.algebra.functions.special import Hypergeometric
from symgeom.precise.ball_arithmetic import Ball, Imprecise, Undefined
from symgeom.verification.claims.typed import difference, held, quotient, rebuild
from symgeom.verification.evidence.evaluator import PointEvaluator
from symgeom.verification.evidence.points import Point, ordinary_value

_BITS, _MAX_DEGREE = 110, 4
_PIECES = {1: 16, 2: 8}  # of each ball, by the number of balls
_WAVES = (sp.sin, sp.cos, sp.besselj, sp.bessely, sp.Si, sp.Ci)
_PERIODIC = (*_WAVES, sp.tan, sp.cot, sp.sec, sp.csc, sp.floor, sp.ceiling, sp.frac)
#: Functions that oscillate as an argument of their gamma functions falls, with those arguments.
_REFLECTED: dict[Any, Callable[..., Sequence[sp.Expr]]] = {
    (sp.gamma, sp.loggamma, sp.factorial, sp.factorial2, sp.polygamma): lambda *args: args,
    (sp.zeta, sp.harmonic): lambda *args: args,
    (sp.beta, sp.rf): lambda a, b: (a, b, held(sp.Add, a, b)),
    (sp.binomial, sp.ff): lambda a, b: (a, b, difference(a, b)),
    (Hypergeometric, sp.lowergamma, sp.besseli, sp.polylog): lambda *args: args[:-1],
}


class _Unit(sp.Dummy):
    """All the numbers of size at most 1, or all the real ones."""


def is_settled(limit: sp.Limit, point: Point) -> bool:
    """Say whether a bound limit shows in samples, at these values of its other symbols."""
    body, x, end, sides = limit.args
    values = {s: point.get(s, ordinary_value(s)) for s in limit.atoms(sp.Symbol) - {x}}
    scope = PointEvaluator(values, _BITS)
    try:
        for side in str(sides):
            enclosure = _Approach(scope, x, end, side).enclosed(body)
            for balls in _covers(scope.ctx, list(enclosure.atoms(_Unit))):
                scope.values |= balls
                scope.limit(sp.Limit(enclosure, x, end, side))
    except (Imprecise, Undefined):
        return False
    return True


def _covers(ctx: Any, units: list[_Unit]) -> Iterator[dict[_Unit, Ball]]:
    """Yield balls that cover the units together. Ball arithmetic needs them narrow."""

    def pieces(unit: _Unit) -> list[Ball]:
        n = _PIECES.get(len(units), 1) if unit.is_real else 1
        return [Ball(ctx.mpf(k) / n, ctx.one / n) for k in range(1 - n, n, 2)]

    for balls in product(*map(pieces, units)) if units else ():
        yield dict(zip(units, balls, strict=True))


class _Approach(NamedTuple):
    scope: PointEvaluator
    x: sp.Symbol
    end: sp.Expr
    side: str

    def enclosed(self, part: Any) -> Any:
        """Return a formula with a ball for each unsettled part, or raise Imprecise."""
        # A polynomial in waves that is small at general real samples is small between them too.
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp in range(_MAX_DEGREE + 1)):
            return held(part.func, *map(self.enclosed, part.args))
        if isinstance(part, _WAVES) and not self.x.is_integer:
            return held(part.func, *(rebuild(arg, self.step) for arg in part.args))
        return rebuild(part, self.step)

    def step(self, node: Any, args: list[Any]) -> Any:
        is_switch, moved = isinstance(node, (sp.Rel, *KINKS)), sp.Tuple(*args)
        if is_switch and moved.has(_Unit) and not isinstance(node, sp.sign):
            return None  # ball arithmetic covers both branches, or fails
        phases = edges_of(node) if is_switch else _phases(node)
        if all(self.has_arrived(phase, is_switch) for phase in phases if phase.has(self.x)):
            return None
        if isinstance(node, sp.floor | sp.ceiling):
            middle = -sp.S.Half if isinstance(node, sp.floor) else sp.S.Half
            return held(sp.Add, *args, middle, _Unit(real=True) / 2)
        if isinstance(node, sp.sin | sp.cos | sp.sign) and not node.has(sp.I):
            return _Unit(real=True)
        if isinstance(node, sp.Pow | sp.exp):
            return held(sp.Mul, held(sp.Abs, held(node.func, *args)), _Unit())
        raise Imprecise

    def has_arrived(self, phase: sp.Expr, is_switch: bool) -> bool:
        """Say whether a phase is at its limit by the first sample. A switch needs only its sign."""
        scope, x = self.scope, self.x
        try:
            last = scope.limit(sp.Limit(phase, x, self.end, self.side)).mid
            with scope.ctx.extraprec(4 * _BITS):
                place = scope.place(x, self.end, 1 if self.side == "+" else -1, _BITS)
                first = scope.ball(scope.at(phase, x, place)).mid
        except (Imprecise, Undefined):
            return False
        return bool(abs(first - last) < 1e-9 or (is_switch and first.real * last.real > 0))


def _phases(node: Any) -> list[sp.Expr]:
    """Return what must converge for a function to stop oscillating."""
    if isinstance(node, _PERIODIC):
        return [node.args[-1]]
    for kinds, arguments in _REFLECTED.items():
        if isinstance(node, kinds):
            return [held(sp.Min, u, sp.S.Zero) for u in arguments(*node.args)]
    if isinstance(node, sp.Mod):
        return [quotient(*node.args)]
    if isinstance(node, sp.exp) and node.has(sp.I):
        return [held(sp.im, node.exp)]
    if node.is_Pow and node.exp.has(sp.I):
        return [held(sp.im, held(sp.Mul, node.exp, held(sp.log, node.base)))]
    if node.is_Pow and not (node.exp.is_number or node.base.is_nonnegative):
        return [held(sp.Mul, node.exp, held(sp.arg, node.base))]
    return []
