"""Smooth functions that stand in for arbitrary ones."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

_KINDS = 11


def trial_functions(parts: sp.Tuple) -> Iterator[dict[Any, sp.Lambda]]:
    """Yield choices of a function for each arbitrary one; one empty choice if there is none."""
    calls = sorted(parts.atoms(AppliedUndef), key=sp.default_sort_key)
    arities = {call.func: len(call.args) for call in calls}
    # In the last rounds, different functions are of different kinds.
    rounds = [(kind, 0) for kind in range(_KINDS if arities else 1)]
    rounds += [(0, 5), (4, 3), (5, 6), (7, 10)] if len(arities) > 1 else []
    # Large constants in a claim call for large functions, and for small ones.
    size = max((max(abs(r.p), r.q) for r in parts.atoms(sp.Rational)), default=1)
    scales = [sp.Integer(100 * size**2) ** n for n in (1, -1)] if arities and size > 9 else []
    scaled = [(kind, 0, scale) for scale in scales for kind in (0, 4, 5)]
    for kind, stride, scale in [(*pair, 1) for pair in rounds] + scaled:
        choice = {
            f: _trial(f, arity, (kind + stride * i) % _KINDS, i, scale)
            for i, (f, arity) in enumerate(arities.items())
        }
        if None not in choice.values():
            yield choice


def _trial(function: Any, arity: int, kind: int, index: int, scale: Any) -> sp.Lambda | None:
    ts = sp.symbols("t," if arity == 1 else f"t1:{arity + 1}", real=True)
    u = sp.Add(*((i + 1) * t for i, t in enumerate(ts)))
    squares = sp.Add(*((t - i - index - 1) ** 2 for i, t in enumerate(ts)))
    cross = sp.Mul(*ts)
    body, is_positive = [
        (squares + u**4 + 1, True),  # convex
        (sp.exp(u / (index + 2)) + sp.sin(cross + index) + 2, True),
        ((u**2 + index + 1) * sp.exp(-squares), True),  # integrable
        (u**3 - squares + sp.cos(u) + 2, False),
        (40 * sp.cos(3 * u + index) * sp.exp(-squares / 4), False),  # alternates, and integrable
        (-sp.exp(u / (index + 2)) - 1, False),  # negative, falling and concave
        (1 / (1 + sp.exp(index - u)), True),  # rising, between 0 and 1
        (sp.exp(u / (index + 1)) - 1, False),  # rising and convex, through the origin
        (3 - (index + 2) * u, False),
        (sp.exp(-u / (index + 1)) / 100, True),  # small, falling and convex
        (sp.cos(3 * u + index), False),  # alternates without dying away
    ][kind]
    call, body = function(*ts), scale * body
    if call.is_integer or call.is_real is False:
        return None
    if call.is_nonnegative or call.is_nonpositive or call.is_nonzero:
        return sp.Lambda(ts, -body if call.is_nonpositive else body) if is_positive else None
    return sp.Lambda(ts, body)
