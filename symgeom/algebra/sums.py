"""A normal form for finite sums over an index, which holds for every size.

The body of a sum is multiplied out, and constants leave it. Each sum then runs from 1, with its
entries unshifted and its end terms written apart. Sums that share an index merge into one, whose
indices are named canonically. As in sympy, a sum from a to b is F(b) − F(a − 1), also for b < a.
"""

from functools import cache
from itertools import permutations, product

import sympy as sp

from symgeom.algebra.indices import (
    Ranges,
    at_least,
    contracted,
    holding,
    new_index,
    ranges_of,
    substituted,
    summed,
)
from symgeom.algebra.stand_ins import masked

_MOST_END_TERMS = 64
_MOST_PERMUTED = 6
_MOST_PASSES = 4


def sum_normal_form(expr: sp.Expr, ranges: Ranges | None = None) -> sp.Expr:
    """Return `expr` multiplied out, with equal sums written alike.

    A sum whose ends are not known to be whole numbers is only renamed. `ranges` holds what is known
    of free indices.

    Examples
    --------
    >>> x, (i, j), n = sp.IndexedBase("x"), sp.symbols("i j"), sp.Symbol("n", integer=True)
    >>> mean = sp.Sum(x[j], (j, 1, n)) / n
    >>> squares = sp.Sum(x[i] ** 2, (i, 1, n))
    >>> sum_normal_form(sp.Sum((x[i] - mean) ** 2, (i, 1, n)) - squares + n * mean**2)
    0
    """
    for _ in range(_MOST_PASSES):  # renaming lets sums cancel, which may free further constants
        before, expr = expr, _renamed(_expanded(expr, ranges or {}), 0)
        if expr == before:
            break
    return expr


def _expanded(expr: sp.Basic, ranges: Ranges) -> sp.Expr:
    if not expr.args or isinstance(expr, sp.Indexed):
        return expr
    if isinstance(expr, sp.Sum | sp.Product):
        return _expanded_range(expr, ranges)
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function):
        return expr
    args = [_expanded(arg, ranges) for arg in expr.args]
    if expr.is_Mul:
        return _times(*args)
    if expr.is_Pow and args[1].is_Integer and args[1] > 0:
        return sp.expand_multinomial(args[0] ** args[1], deep=False)
    if expr.is_Pow:
        return (_with_common_factor(args[0]) ** args[1]).expand(deep=False, mul=False)
    if expr.func is sp.log:
        return _logarithm(_with_common_factor(args[0]), ranges)
    return sp.expand_power_exp(expr.func(*args), deep=False)


def _times(*factors: sp.Expr) -> sp.Expr:
    return sp.Add(*(sp.Mul(*terms) for terms in product(*map(sp.Add.make_args, factors))))


def _with_common_factor(expr: sp.Expr) -> sp.Expr:
    parts = expr.atoms(sp.Sum, sp.Product, sp.Function, sp.Indexed)
    return masked(sp.factor_terms, expr, parts, commutative=True)


def _logarithm(argument: sp.Expr, ranges: Ranges) -> sp.Expr:
    def is_positive(factor: sp.Expr) -> bool:
        return bool((factor.function if isinstance(factor, sp.Product) else factor).is_positive)

    positive, others = sp.sift(sp.Mul.make_args(argument), is_positive, binary=True)
    terms = [sp.log(sp.Mul(*others))]
    for factor in positive:
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.Product):
            terms.append(_expanded(sp.Sum(sp.log(factor.function), *factor.limits), ranges))
        elif base.is_positive and exponent.is_real:
            terms.append(_times(exponent, sp.log(base)))
        else:
            terms.append(sp.log(factor))
    return sp.Add(*terms)


def _expanded_range(expr: sp.Sum | sp.Product, ranges: Ranges) -> sp.Expr:
    """Expand along the outermost index."""
    given, first, last = expr.limits[-1]
    if not (first.is_integer and last.is_integer):
        return expr
    index = new_index()
    inner = expr.func(expr.function, *expr.limits[:-1]) if expr.limits[1:] else expr.function
    body, inside = substituted(inner, {given: index}), {**ranges, index: (first, last)}
    if isinstance(expr, sp.Product):
        return _multiplied(body, index, inside)
    total = _of_terms(body, index, inside)
    return expr if total.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else total  # a pole at an end term


def _multiplied(body: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr:
    """Return a product over an index, with powers of constants gathered."""
    limit, factors = (index, *ranges[index]), []
    outer = {other: ends for other, ends in ranges.items() if other != index}
    for factor in sp.Mul.make_args(body):
        base, exponent = factor.as_base_exp()
        if index not in base.free_symbols and (base.is_nonzero or exponent.is_positive):
            factors.append(_expanded(base ** sp.Sum(exponent, limit), outer))
        else:
            factors.append(sp.Product(factor, limit))
    return _times(*factors)


def _of_terms(body: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr:
    terms = []
    for term in sp.Add.make_args(_expanded(body, ranges)):
        varying, fixed = holding(term, index)
        terms.append(_times(fixed, _of_product(varying, index, ranges)))
    return sp.Add(*terms)


def _of_product(term: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr:
    (first, last), outer = ranges[index], {i: ends for i, ends in ranges.items() if i != index}
    if (closed := _closed(term, index, ranges)) is not None:
        return _expanded(closed, outer)
    forms = [e for entry in term.atoms(sp.Indexed) for e in entry.indices if e.has(index)]
    if forms and all(form.diff(index) == -1 for form in forms):
        return _of_terms(substituted(term, {index: first + last - index}), index, ranges)
    if shift := min((form - index for form in forms if (form - index).is_Integer), default=0):
        moved = {**outer, index: (first + shift, last + shift)}
        return _of_terms(substituted(term, {index: index - shift}), index, moved)
    return _up_to(term, index, last, outer) - _up_to(term, index, first - 1, outer)


def _closed(term: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr | None:
    """Return the sum of a power of the index, of a delta times anything, or of a sign."""
    first, last = ranges[index]
    base, exponent = term.as_base_exp()
    if term == 1 or (base == index and exponent.is_Integer and 0 < exponent <= _MOST_END_TERMS):
        k = 1 if term == 1 else exponent + 1
        return sp.expand((sp.bernoulli(k, last + 1) - sp.bernoulli(k, first)) / k)
    if at_least(last, first - 1, ranges) != 1:
        return None
    if term.func is sp.sign and (slope := term.args[0].diff(index)) in (1, -1):
        zero = sp.expand(index - slope * term.args[0])
        if zero.is_integer and at_least(zero, first, ranges) * at_least(last, zero, ranges) == 1:
            return slope * (first + last - 2 * zero)
    return contracted(term, index, ranges)


def _up_to(term: sp.Expr, index: sp.Symbol, last: sp.Expr, outer: Ranges) -> sp.Expr:
    """Return the sum from 1 to `last`, as one whose end has no constant and some single terms."""
    excess, end = last.as_coeff_Add()
    if abs(excess) > _MOST_END_TERMS:
        excess, end = sp.S.Zero, last
    steps = range(1, excess + 1) if excess > 0 else range(excess + 1, 1)
    ends = sp.Add(*(_expanded(substituted(term, {index: end + k}), outer) for k in steps))
    return (_merged(term, index, end, outer) if end != 0 else 0) + sp.sign(excess) * ends


def _merged(term: sp.Expr, index: sp.Symbol, last: sp.Expr, outer: Ranges) -> sp.Expr:
    """Return the sum from 1 to `last`, over the indices of the sums among its factors too."""
    own: dict[sp.Symbol, tuple[sp.Expr, sp.Expr]] = {index: (sp.S.One, last)}
    factors, triangles = [], []
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if not (exponent.is_Integer and exponent > 0 and _can_merge(base, index, last, outer)):
            factors.append(factor)
            continue
        for _ in range(exponent):
            fresh = {given: new_index() for given in base.variables}
            factors.append(substituted(base.function, fresh))
            for given, first, end in base.limits:
                own[j := fresh[given]] = first, last if end == index else end
                if end == index:  # this is [j ≤ index], in parts that are even or odd under a swap
                    triangles.append((1 + sp.KroneckerDelta(index, j) + sp.sign(index - j)) / 2)
    body = sp.Mul(*factors)
    if triangles:
        return _expanded(summed(sp.Mul(body, *triangles), own), outer)
    for other in own if len(own) > 1 else ():
        varying, fixed = holding(body, other)
        if (closed := _closed(varying, other, {**outer, **own})) is not None:
            others = {i: ends for i, ends in own.items() if i != other}
            return _expanded(summed(fixed * closed, others), outer)
    return summed(body, own)


def _can_merge(inner: sp.Expr, index: sp.Symbol, last: sp.Expr, outer: Ranges) -> bool:
    """Whether this is a finite sum over a box, or over a triangle up to the index."""
    if not isinstance(inner, sp.Sum):
        return False
    is_forward = at_least(last, sp.S.Zero, outer) == 1
    return all(
        first == 1
        and end.is_integer
        and (is_forward if end == index else not end.has(index, *inner.variables))
        for _, first, end in inner.limits
    )


@cache
def _canonical_index(level: int) -> sp.Dummy:
    return new_index(f"i{level + 1}")


def _renamed(expr: sp.Basic, level: int) -> sp.Expr:
    """Name the indices of each sum by their depth, in the order that sorts first."""
    if expr.func is sp.sign and expr.args[0].could_extract_minus_sign():
        return -_renamed(sp.sign(-expr.args[0]), level)
    if not expr.has(sp.Sum, sp.Product, sp.sign):
        return expr
    if not isinstance(expr, sp.Sum | sp.Product):
        return expr.func(*(_renamed(arg, level) for arg in expr.args))
    ranges = ranges_of(expr)
    ends = sp.Tuple(*(end for pair in ranges.values() for end in pair))
    is_box = all(end.is_integer for end in ends) and not ends.has(*ranges)
    if len(ranges) < len(expr.limits):
        return expr
    forms: dict[sp.Expr, sp.Expr] = {}
    for order in permutations(ranges) if is_box and len(ranges) <= _MOST_PERMUTED else [ranges]:
        names = {given: _canonical_index(level + k) for k, given in enumerate(order)}
        body, side = _renamed(substituted(expr.function, names), level + len(names)), sp.S.One
        if is_box and isinstance(expr, sp.Sum) and body.is_Mul and body.args[0] == -1:
            body, side = -body, -side
        limits = [sp.Tuple(given, *ranges[given]).xreplace(names) for given in order]
        if forms.setdefault(expr.func(body, *reversed(limits)), side) != side:
            return sp.S.Zero
    first = min(forms, key=sp.default_sort_key)
    return forms[first] * first
