"""The double-exponential rule in mpmath, with an error that is checked.

An integrand maps an exact point to a ball. Errors are relative to the integral of its absolute
value, so the far slope of a peak that the nodes have missed does not pass for convergence.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import count, pairwise
from typing import Any, NamedTuple

from symgeom.precise.ball_arithmetic import Ball, Divergent, Imprecise, Undefined

Integrand = Callable[[Any], Ball]

_HALVINGS, _RESCALINGS = 5, 3


class Accuracy(NamedTuple):
    """What is asked of an integral or a sum.

    Attributes
    ----------
    aim, tolerance
        The relative error at which refinement stops, and the largest that is accepted.
    negligible
        The relative size of a term that ends a tail.
    step, reach
        In the rule's variable t: the first step, and the least and greatest extent of the nodes.
        At t = 4.5 they come within 1e-39 widths of an end; at 7, within 1e-470.
    splits
        How many times the worst piece may be halved.
    floor
        An absolute error that counts as none.
    """

    aim: Any
    tolerance: Any
    negligible: Any
    step: float
    reach: tuple[float, float]
    splits: int = 0
    floor: float = 0


class _Piece(NamedTuple):
    error: Any
    value: Any
    size: Any
    noise: Any
    a: Any
    b: Any


def integral(ctx: Any, f: Integrand, cuts: list[Any], accuracy: Accuracy) -> Ball:
    """Integrate from the least of `cuts` to the greatest, split at the others and at the peaks."""
    cuts = sorted({*cuts, ctx.zero} if set(cuts) == {ctx.ninf, ctx.inf} else set(cuts))
    with suppress(Imprecise):
        cuts = sorted(cuts + [p for a, b in pairwise(cuts) for p in peaks(ctx, f, a, b)])
    pieces = [_piece(ctx, f, a, b, accuracy) for a, b in pairwise(cuts)]
    for splits in count():
        error, value, size, noise = (ctx.fsum(piece[i] for piece in pieces) for i in range(4))
        if error <= (allowed := accuracy.tolerance * size + noise) + accuracy.floor:
            break
        if splits == accuracy.splits:
            raise Imprecise(f"the error is still {ctx.nstr(error / (size + noise), 2)}")
        pieces.sort(key=lambda piece: piece.error)
        *_, a, b = pieces.pop()
        cut = a + 1 + abs(a) if ctx.isinf(b) else b - 1 - abs(b) if ctx.isinf(a) else (a + b) / 2
        pieces += [_piece(ctx, f, *ends, accuracy) for ends in ((a, cut), (cut, b))]
    return Ball(value, 2 * allowed)


@lru_cache(maxsize=2**14)
def _node(ctx: Any, bits: int, t: float, is_endless: bool) -> tuple[Any, Any]:
    """Return the distance of a node from the nearer end, and its weight, for a width of 1."""
    s, speed = ctx.exp(2 * ctx.sinh(t if is_endless else -abs(t))), 2 * ctx.cosh(t)
    return (s, s * speed) if is_endless else (s / (1 + s), s * speed / (1 + s) ** 2)


def _piece(
    ctx: Any, f: Integrand, a: Any, b: Any, accuracy: Accuracy, scales: tuple[Any, ...] = (1,)
) -> _Piece:
    """Halve the step until the sum converges. A half line is rescaled to where its mass lies."""
    is_endless, is_leftward = ctx.isinf(b - a), ctx.isinf(a)
    width = scales[-1] if is_endless else b - a

    def term_at(t: float) -> Ball:
        offset, weight = (width * part for part in _node(ctx, ctx.prec, t, is_endless))
        origin, offset = (b, -offset) if (is_leftward if is_endless else t >= 0) else (a, offset)
        mid, radius = f(ctx.fadd(origin, offset, exact=True))
        return Ball(mid * weight, radius and radius * weight)

    terms, previous = {0.0: term_at(0.0)}, ctx.inf
    size, reach = abs(terms[0.0].mid), dict.fromkeys((-1, 1), accuracy.reach[0])
    for step in (accuracy.step / 2**level for level in range(_HALVINGS + 1)):
        for side in (-1, 1):
            last, loud = ctx.zero, 0.0
            for t in (k * step for k in count(1)):
                try:
                    term = terms.get(side * t) or term_at(side * t)
                except Imprecise:
                    if t - loud > 2 * step and size:  # the integrand is already negligible
                        break
                    raise
                height = abs(term.mid)
                if side * t not in terms:
                    terms[side * t], size = term, size + height
                if height > term.radius and height > accuracy.negligible * size:
                    loud = t
                if t - loud > 2 * step and t >= reach[side]:
                    break
                explodes = is_endless and t > 3 and last > 1 and height > last * 2**5000
                if explodes or t > accuracy.reach[1]:
                    failure = Divergent if height >= last else Imprecise
                    raise failure("it does not fall off fast enough at an end")
                last = height
            reach[side] = loud
        if is_endless and step == accuracy.step and len(scales) <= _RESCALINGS:
            masses = {t: abs(mid) / math.cosh(t) for t, (mid, r) in terms.items() if abs(mid) > r}
            t = max(masses, key=masses.__getitem__, default=0.0)
            if abs(t) > 1.8:  # the mass lies where the nodes are sparse
                scale = width * _node(ctx, ctx.prec, t, True)[0]
                return _piece(ctx, f, a, b, accuracy, (*scales, scale))
        total, noise = (step * ctx.fsum(parts) for parts in zip(*terms.values(), strict=True))
        error, previous = abs(total - previous), total
        if error <= accuracy.aim * size * step + noise + accuracy.floor:
            break
    return _Piece(error, total, size * step, noise, a, b)


def peaks(ctx: Any, f: Integrand, lo: Any, hi: Any, whole: bool = False) -> list[Any]:
    """Return the maxima of |f| that are narrow for their distance from the nearest end."""

    def size(point: Any) -> Any:
        with suppress(Undefined):
            mid, radius = f(ctx.nint(point) if whole else point)
            return abs(mid) + radius
        return 0

    if ctx.isfinite(hi - lo) and not whole:
        grid = [lo + (hi - lo) / (1 + ctx.mpf(4) ** -j) for j in range(-12, 13)]
    else:
        offsets = [ctx.mpf(4) ** j for j in range(0 if whole else -12, 16)]
        grid = (
            [lo + d for d in offsets if lo + d < hi]
            if lo > -ctx.inf
            else [hi - d for d in offsets[::-1]]
        )
    sizes, found = list(map(size, grid)), []
    for i in range(1, len(grid) - 1):
        (a, c, b), (left, top, right) = grid[i - 1 : i + 2], sizes[i - 1 : i + 2]
        is_narrow = left < top >= right and min(left, right) < top / 1e6
        if is_narrow and top > max(sizes) * 1e-30 * whole:
            for _ in range(80):  # narrow the bracket until its ends are as high as its middle
                if min(left, right) > top / 2:
                    break
                probe = (a + c) / 2 if c - a > b - c else (c + b) / 2
                points = sorted([(a, left), (c, top), (b, right), (probe, size(probe))])
                start = 0 if points[1][1] >= points[2][1] else 1
                (a, left), (c, top), (b, right) = points[start : start + 3]
            if whole or (b - a) * 4 < min(c - lo, hi - c):
                found.append(c)
    return found
