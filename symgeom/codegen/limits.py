"""Keep the tails of functions that level off, such as 1 − tanh² x or Φ(x + 1) − Φ(x).

Such a function is a limit plus a remainder, and so are sums, products and powers of them. Where
the limits in a sum may cancel they are added first, and exactly, and the remainders survive.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeom.algebra.functions import RECORDS
from symgeom.algebra.functions.nodes import (
    Expm1,
    Fold,
    Gap,
    Log1p,
    Peak,
    Select,
    Shift,
    below,
    equal,
)
from symgeom.codegen.plan import is_constant
from symgeom.codegen.precise import as_double

_ZERO, _ONE = sp.S.Zero, sp.S.One


class _Parts(NamedTuple):
    """A value as limit + remainder. Up to positive factors, the limit is made of the `levels`."""

    limit: sp.Expr
    remainder: sp.Expr
    levels: frozenset[sp.Expr]

    @property
    def is_flat(self) -> bool:
        return all(map(is_constant, self.levels))


def regrouped(expr: sp.Expr) -> Sequence[sp.Expr] | None:
    """Return the terms of a sum with the limits that may cancel as one term, if there are any."""
    if not expr.is_Add:
        return None
    parts = {term: _term_parts(term) for term in expr.args}
    stems = {term: _signed_stems(p.levels if p else [term]) for term, p in parts.items()}
    counts = Counter(stem for found in stems.values() for stem in found)
    cancelling = [
        term
        for term, found in stems.items()
        if any(counts[stem, -sign] > ((stem, -sign) in found) for stem, sign in found)
    ]
    cancelling = cancelling if any(parts[term] for term in cancelling) else []
    limits, others = [], []
    for term in cancelling:
        limit, remainder, _ = parts[term] or (term, _ZERO, ())
        limits.append(limit)
        others.append(remainder)
    constants, rest = sp.sift(
        (t for t in expr.args if t not in cancelling), is_constant, binary=True
    )
    weights = _weights(expr) if constants else []
    limits += [term for term in rest if term in weights]
    others += [term for term in rest if term not in weights]
    if not (limits and any(others)):
        return None
    return [Gap(sp.Add(*limits, *constants), 0), *filter(None, others)]


def _weights(expr: sp.Add) -> list[sp.Expr]:
    """Return the terms that are a factor of another, as in 1 − a + a·f, where 1 − a may be 0."""
    stems = {term: term.as_coeff_Mul()[1] for term in expr.args}
    factors = {f for stem in stems.values() if stem.is_Mul for f in stem.args}
    return [t for t, stem in stems.items() if stem in factors and not stem.args]


def _signed_stems(terms: Iterable[sp.Expr]) -> set[tuple[sp.Expr, int]]:
    """Return terms without their constant factors, each with the sign of that factor."""
    stems = set()
    for term in terms:
        numbers, others = sp.sift(sp.Mul.make_args(term), is_constant, binary=True)
        if size := as_double(sp.Mul(*numbers)):
            stems.add((sp.Mul(*others), 1 if size > 0 else -1))
    return stems


@lru_cache(maxsize=4096)
def _term_parts(term: sp.Expr) -> _Parts | None:
    """Return the parts of a product. Factors that do not level off scale both of them."""
    total, value, scale = None, _ONE, _ONE
    for factor in sp.Mul.make_args(term):
        new = _factor_parts(factor)
        if new and total is None:
            total, value = new, factor
        elif new and total and new.is_flat and total.is_flat:
            remainder = total.limit * new.remainder + total.remainder * factor
            levels = frozenset(sp.sign(a * b) for a in total.levels for b in new.levels)
            limit, value = total.limit * new.limit, value * factor
            total = _Parts(limit, Select(equal(limit, 0), value, remainder), levels)
        else:
            scale *= factor
    if total is None:
        return None
    levels = frozenset(scale * level for level in total.levels)
    return _Parts(scale * total.limit, scale * total.remainder, levels)


def _factor_parts(factor: sp.Expr) -> _Parts | None:
    if is_constant(factor):
        return None
    if factor.is_Pow:
        return _power_parts(factor)
    if isinstance(factor, Shift | Peak):  # it is exactly one of its arguments
        return _Parts(factor, _ZERO, _levels(factor.args))
    record = RECORDS.get(factor.func)
    if not (record and record.limits):
        return None
    *others, (_, limit, remainder) = branches = record.limits(*factor.args)
    for condition, level, rest in reversed(others):
        limit, remainder = Select(condition, level, limit), Select(condition, rest, remainder)
    return _Parts(limit, remainder, _levels(sp.S(branch[1]) for branch in branches))


def _levels(limits: Iterable[sp.Expr]) -> frozenset[sp.Expr]:
    return frozenset(term for limit in limits for term in sp.Add.make_args(limit))


def _power_parts(power: sp.Pow) -> _Parts | None:
    base, p = power.args
    terms = [
        _Parts(t, _ZERO, _levels([t])) if is_constant(t) else _term_parts(t)
        for t in sp.Add.make_args(base)
    ]
    flat = [term for term in terms if term and term.is_flat]
    if len(flat) == len(terms) and not is_constant(base):
        limit, remainder = sp.Add(*(t.limit for t in flat)), sp.Add(*(t.remainder for t in flat))
        is_near = below(2 * (1 + Fold(p)) * Fold(remainder), Fold(limit))
        level = Select(is_near, limit, 1)
        t, top = p * Log1p(Select(is_near, remainder, 0) / level), level**p
    elif not is_constant(p) or excess_of_one(base) is not None:
        is_near = below(0, base) & below(Fold(p * log_size(base)), sp.S.Half)
        t, top = Select(is_near, p * log_size(base), 0), _ONE
    else:
        return None
    levels = _levels([_ONE] if p.is_even or top is _ONE else [_ONE, -_ONE])
    return _Parts(Select(is_near, top, 0), Select(is_near, top * Expm1(t), power), levels)


def excess_of_one(base: sp.Expr) -> sp.Expr | None:
    """Return u if the base is written as 1 + u."""
    one, u = base.as_coeff_Add()
    return u if base.is_Add and (one - 1).is_zero else None


def log_size(base: sp.Expr) -> sp.Expr:
    """Return log |base|, and 0 at 0."""
    plain = sp.log(Select(equal(base, 0), 1, Fold(base)))
    if (u := excess_of_one(base)) is None:
        return plain
    is_near = below(-sp.S.Half, u)
    return Select(is_near, Log1p(Select(is_near, u, 0)), plain)
