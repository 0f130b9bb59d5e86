"""Enclosures of the special functions, which are monotone between the turns in their records."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp

from symgeom.algebra.functions import RECORDS, Turn
from symgeom.convexity.sizes import Unproved

_SPARE_BITS = 32
_MOST_BITS = 512
_FAR = 2**64
_LARGEST_ORDER = 100


def turns_of(node: sp.Basic) -> Sequence[Turn]:
    """Return the turns of a function in its last argument, if its other arguments are numbers."""
    record = RECORDS.get(node.func)
    orders = node.args[:-1]
    if not (record and record.turns and len(node.args) == record.arity - len(record.defaults)):
        raise Unproved
    is_plain = all(n.is_Rational and abs(n) <= _LARGEST_ORDER for n in orders)
    if not (is_plain and (turns := record.turns(*orders))):
        raise Unproved
    return tuple(turns)


def enclose_special(node: sp.Basic, t: Any, constant: Callable[[sp.Expr], Any]) -> Any:
    """Return an interval with the function's values on `t`, given a way to enclose constants."""
    ctx = t.ctx
    turns = [[constant(sp.S(number)) for number in turn] for turn in turns_of(node)]
    first, last = turns[0][0], turns[-1][1]
    if not (first.b <= t.a and t.b <= last.a) or ctx.prec > _MOST_BITS:
        raise Unproved
    # mpmath is not asked about a point near an end: the limit there stands for it.
    low, high = max((first + ctx.one / _FAR).b, -_FAR), min((last - ctx.one / _FAR).a, _FAR)
    values = [bound for start, stop, bound in turns if start.a <= t.b and t.a <= stop.b]
    values += [turns[0][2]] * (t.a < low) + [turns[-1][2]] * (t.b > high)
    bottom, top = min(turn[2].a for turn in turns), max(turn[2].b for turn in turns)
    for end in t.a, t.b:
        point = ctx.mpf(min(max(end, low), high))._mpi_[0]
        value = ctx.make_mpf((_value(node.func, node.args[:-1], point, ctx.prec),) * 2)
        size = abs(value) + int(bottom < 0 < top)  # beside a root the error is absolute
        values.append(value + size * ctx.mpf([-1, 1]) / 2**ctx.prec)
    return ctx.mpf([max(bottom, min(v.a for v in values)), min(top, max(v.b for v in values))])


@lru_cache(maxsize=2**14)
def _value(function: type, orders: tuple[sp.Rational, ...], point: Any, bits: int) -> Any:
    ctx, record = _context(bits + _SPARE_BITS), RECORDS[function]
    name = record.precise or function.__name__
    args = [*(ctx.mpf(int(n.p)) / int(n.q) for n in orders), ctx.make_mpf(point)]
    args += record.defaults
    try:
        value = getattr(ctx, name)(*args) if isinstance(name, str) else name(ctx, *args)
    except (ValueError, mpmath.libmp.NoConvergence):
        raise Unproved from None
    if not (isinstance(value, ctx.mpf) and ctx.isfinite(value)):
        raise Unproved
    return value._mpf_


@lru_cache(maxsize=4)
def _context(bits: int) -> Any:
    context = mpmath.MPContext()
    context.prec = bits
    return context
