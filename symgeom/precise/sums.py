"""Sums of many terms, or of infinitely many, with an error that is checked.

`infinite_sum` gets half of the working digits from few terms, and detects divergence. `long_sum`
spends many more terms, and so also sums tails with logarithms, which defeat Levin's transformation.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise
from math import comb
from typing import Any

from symgeom.precise.ball_arithmetic import Arithmetic, Ball, Divergent, Imprecise, Value
from symgeom.precise.quadrature import Accuracy, Integrand, peaks

MAX_TERMS, _MAX_LONG_TERMS = 3000, 2**17
_PROBES = sorted({int(2 ** (j / 4)) for j in range(20, 57)})  # far terms, to find a second peak


def infinite_sum(on: Arithmetic, f: Callable[[int], Ball], first: int, marks: list[int]) -> Ball:
    """Add terms from f(first) until far terms show that the rest is negligible, or extrapolate.

    Neither happens before the last peak, nor an extrapolation before the last of `marks`: the
    early terms say nothing of what follows those.
    """
    ctx, terms = on.ctx, list[Value]()

    def probe(n: int) -> Any:
        return abs(f(first + n).mid) + abs(f(first + n + 1).mid)

    far, further = ([f(abs(first) + n + i).mid for i in range(4)] for n in (10**6, 10**12))
    height = max(map(abs, further))
    is_fast = height * 10**60 <= max(map(abs, far))
    if _falls_too_slowly(far, further, 10**6):
        # Look further: the terms of a convergent series, that of exp(10¹³), also rise this far.
        a, b = ([f(abs(first) + n + i).mid for i in range(4)] for n in (10**30, 10**60))
        raise Divergent if _falls_too_slowly(a, b, 10**30) else Imprecise
    sizes = {n: size for n in _PROBES if (size := probe(n))}
    peak = max((b for a, b in pairwise(sizes) if sizes[b] > sizes[a]), default=0)
    if not is_fast:
        return _levin(ctx, f, first, max([first + 2 * peak, *marks]))
    for n in (n for n in (64, 256, 1024, MAX_TERMS) if n > peak):
        terms += [f(first + i) for i in range(len(terms), n)]
        total = on.ball(on.add(terms))
        beyond = [*(n << j for j in range(16)), *(m - 1 - first for m in marks if m > first + n)]
        rest = ctx.fsum(p * probe(p) for p in beyond)
        if rest <= max(total.radius, ctx.ldexp(abs(total.mid), -ctx.prec // 2)):
            return Ball(total.mid, total.radius + rest)
    raise Imprecise


def _levin(ctx: Any, f: Callable[[int], Ball], first: int, start: int) -> Ball:
    """Use Levin's transformation from two places beyond `start`, which must agree."""
    bits = ctx.prec
    if start - first > MAX_TERMS:
        raise Imprecise
    order = bits // 3
    with ctx.extraprec(4 * bits):
        terms = [f(i) for i in range(first, start + 3 * order + 1)]
        sums = list(accumulate(term.mid for term in terms))

        def estimate(n: int) -> Any:
            """Extrapolate the partial sums from the n-th, whose term has the index first + n."""
            weights = [
                (-1) ** j * comb(order, j) * (abs(first) + n + j) ** (order - 2) / term.mid
                for j, term in enumerate(terms[n : n + order + 1])
            ]
            return ctx.fdot(weights, sums[n : n + order + 1]) / ctx.fsum(weights)

        try:
            a, b = (estimate(start - first + n) for n in (order, 2 * order))
        except ZeroDivisionError:
            raise Imprecise from None
    tolerance = ctx.ldexp(max(map(abs, sums)), -bits // 2)
    if abs(a - b) > tolerance:
        raise Imprecise
    return Ball(b, 2 * tolerance + 1000 * ctx.fsum(t.radius for t in terms))


def _falls_too_slowly(far: list[Any], further: list[Any], ratio: int) -> bool:
    """Say whether terms `ratio` times as far out are no smaller, or fall like 1/k with one sign."""
    height = max(map(abs, further))
    is_one_sign = all(abs(term - further[0]) < height / 100 for term in further)
    return bool(height and height * (1.01 * ratio if is_one_sign else 1) >= max(map(abs, far)))


def long_sum(
    ctx: Any, f: Integrand, lo: Any, hi: Any, marks: list[Any], accuracy: Accuracy
) -> Ball:
    """Add f(lo), ..., f(hi) in blocks of doubling length, until the rest is known."""
    if lo == -ctx.inf:
        middle, mirrored = min(hi, ctx.nint(marks[0]) if marks else 0), [-m for m in marks]
        left = long_sum(ctx, lambda k: f(-k), -ctx.mpf(middle), ctx.inf, mirrored, accuracy)
        right = long_sum(ctx, f, ctx.mpf(middle + 1), hi, marks, accuracy)
        return Ball(left.mid + right.mid, left.radius + right.radius)
    furthest = hi if hi - lo < 1000 else max([lo, *marks, *peaks(ctx, f, lo, hi, whole=True)])
    value, count, blocks, partial = ctx.zero, 0, [], []
    while count < _MAX_LONG_TERMS:
        stop = int(min(max(2 * count, 16), hi - lo + 1))
        terms = [f(lo + i) for i in range(count, stop)]
        # An inner sum that cancels shows its size only in its radius.
        blocks.append(ctx.fsum(abs(mid) + radius / accuracy.tolerance for mid, radius in terms))
        value, size, count = value + ctx.fsum(term.mid for term in terms), sum(blocks), stop
        partial.append(value)
        radius = accuracy.tolerance * size
        if lo + count > hi:
            return Ball(value, radius)
        if lo + count / 2 > furthest and len(blocks) > 1 and blocks[-1] <= 0.97 * blocks[-2]:
            if blocks[-1] <= accuracy.negligible * size * 20 + accuracy.floor:
                return Ball(value, radius)
            # The sums before the largest block would extrapolate back to where they rose from.
            falling = partial[blocks.index(max(blocks)) :]
            if hi == ctx.inf and len(falling) > 6:  # a power tail: the blocks shrink geometrically
                limit, earlier = (_shanks(ctx, falling[:n]) for n in (None, -1))
                if abs(limit - earlier) <= radius / 100:
                    return Ball(limit, radius)
    raise Imprecise(f"it has not settled after {count} terms")


def _shanks(ctx: Any, partial: list[Any]) -> Any:
    """Extrapolate a sequence whose error is a sum of geometric ones."""
    table = ctx.shanks(partial[(len(partial) + 1) % 2 :])
    return table[-1][-1] if table and len(table[-1]) % 2 == 0 else partial[-1]
