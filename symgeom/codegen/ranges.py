"""Keep stable forms in range, by one rule that reads the log forms in the functions' records.

A value that may leave the range of doubles is held as m·eᵗ. Products, ratios, powers, sums and
logarithms act on those pairs, and only the result is exponentiated.

Sums are first regrouped by `limits`, so that the tails of functions keep their digits.

These forms cost more than those of `stabilize`, and they have no symbolic derivatives.
"""

from collections.abc import Iterable
from functools import cache

import sympy as sp

from symgeom.algebra.functions import RECORDS
from symgeom.algebra.functions.nodes import (
    Exp,
    Fold,
    Gap,
    Log1p,
    LogAbsGamma,
    LogRising,
    Peak,
    Scaled,
    Select,
    Shift,
    below,
    equal,
)
from symgeom.codegen.limits import excess_of_one, log_size, regrouped
from symgeom.codegen.plan import is_constant
from symgeom.codegen.precise import as_double

LogForm = tuple[sp.Expr, sp.Expr]
Balanced = tuple[list[tuple[sp.Expr, int]], sp.Expr]

_ZERO, _ONE = sp.S.Zero, sp.S.One
_LARGEST_PLAIN_POWER = 8
_LARGEST_PLAIN_CONSTANT = 1e100
_LARGEST_CONJUGATE = 40  # operations


def in_range(outputs: Iterable[sp.Expr], fewest: int = 2) -> list[sp.Expr]:
    """Rewrite stable outputs. A product goes by logarithms once `fewest` factors have log forms."""
    return list(map(_Rewriter(fewest).value, outputs))


class _Rewriter:
    def __init__(self, fewest: int) -> None:
        self.fewest = fewest
        self.value, self.split = cache(self._value), cache(self._split)

    def _value(self, expr: sp.Expr) -> sp.Expr:
        if not isinstance(expr, sp.Expr) or not expr.args or is_constant(expr):
            return expr
        if self._needs_logs(expr):
            m, t = self.split(expr)
            return Scaled(m, _paired(t))
        return self._direct(expr)

    def _direct(self, expr: sp.Expr) -> sp.Expr:
        if not expr.args:
            return expr
        if isinstance(expr, sp.log | Log1p):
            return self._log(expr)
        if expr.is_Add:
            return self._sum(expr)
        if isinstance(expr, sp.Piecewise):
            return sp.Piecewise(*((self.value(v), c) for v, c in expr.args), evaluate=False)
        if expr.is_Pow:
            return _power(*map(self.value, expr.args))
        if not (expr.is_Mul or expr.func in RECORDS):
            return expr.in_range() if hasattr(expr, "in_range") else expr
        args = tuple(map(self.value, expr.args))
        return expr if args == expr.args else expr.func(*args)

    def _needs_logs(self, expr: sp.Expr) -> bool:
        if isinstance(expr, Exp | Select | sp.Add):
            return False
        if isinstance(expr, Scaled):
            return self._is_wide(expr.args[0])
        if expr.is_Pow and not _is_moderate(expr.exp) and excess_of_one(expr.base) is not None:
            return True
        if expr.is_Pow and not expr.exp.is_Integer and self._is_wide(expr.base):
            return True
        if not expr.is_Mul:
            return self.fewest == 1 and self._is_wide(expr)
        return sum(map(self._is_wide, expr.args)) >= self.fewest

    def _is_wide(self, expr: sp.Expr) -> bool:
        return bool(self.split(expr)[1] != 0)

    def _split(self, expr: sp.Expr) -> LogForm:
        """Return (m, t) with expr = m·eᵗ. For a value that is taken to stay in range, t is 0."""
        if is_constant(expr):
            size = abs(as_double(expr))
            is_plain = 1 / _LARGEST_PLAIN_CONSTANT < size < _LARGEST_PLAIN_CONSTANT
            if is_plain or not expr.is_finite or expr.is_zero is not False:
                return expr, _ZERO
            return sp.sign(expr), sp.log(sp.Abs(expr), evaluate=False)
        if expr.is_Mul:
            ms, ts = zip(*map(self.split, expr.args), strict=True)
            return sp.Mul(*ms), sp.Add(*ts)
        if expr.is_Pow:
            return self._split_power(expr.base, self.value(expr.exp))
        if expr.is_Add:
            pairs = list(map(self.split, regrouped(expr) or expr.args))
            if all(t == 0 for _, t in pairs):
                return self._direct(expr), _ZERO
            c = Peak(*(part for pair in pairs for part in pair))
            return sp.Add(*(Scaled(m, Gap(t, c)) for m, t in pairs)), c
        if isinstance(expr, Select):
            (a, s), (b, t) = map(self.split, expr.args[1:])
            return Select(expr.args[0], a, b), Select(expr.args[0], s, t)
        if isinstance(expr, sp.Abs):
            m, t = self.split(expr.args[0])
            return sp.Abs(m, evaluate=False), t
        record = RECORDS.get(expr.func)
        if not (record and record.log_form):
            return self._direct(expr), _ZERO
        if _is_shifted(expr.args[-1]):
            return expr.func(*map(self.value, expr.args)), _ZERO
        if isinstance(expr, Scaled):
            return self.split(expr.args[0] * Exp(expr.args[1]))
        return record.log_form(*map(self.value, record.arguments(expr)))

    def _split_power(self, base: sp.Expr, p: sp.Expr) -> LogForm:
        m, t = self.split(base)
        if _is_moderate(p):
            return _power(m, p), p * t
        if m.is_positive and excess_of_one(m) is None:
            return _ONE, p * (t + sp.log(m))
        unit = Select(equal(m, 0), m, sp.sign(m, evaluate=False))  # at 0, m has the right slope
        return unit**p, p * (t + log_size(m))

    def _sum(self, expr: sp.Add) -> sp.Expr:
        terms = regrouped(expr) or expr.args
        if len(expr.args) == 2 and (product := _conjugate_product(*expr.args)) is not None:
            u, v = map(self.value, expr.args)
            is_opposite = below(u * v, 0)
            return Select(is_opposite, self.value(product) / Select(is_opposite, u - v, 1), u + v)
        return _paired(sp.Add(*map(self.value, terms)))

    def _log(self, expr: sp.Expr) -> sp.Expr:
        argument, is_log1p = expr.args[0], isinstance(expr, Log1p)
        whole, excess = (argument + 1, argument) if is_log1p else (argument, argument - 1)
        m, t = self.split(whole)
        if is_log1p and t == 0 and not regrouped(whole):
            return Log1p(self.value(excess))
        scales, rest = _balanced(m)
        far = _paired(t) + sum(d * sp.log(s) for s, d in scales) + sp.log(rest)
        if not (is_log1p or regrouped(excess)):
            return far
        is_near = below(Fold(self.value(excess)), sp.S.Half)
        return Select(is_near, Log1p(Select(is_near, self.value(excess), 0)), far)


def _is_moderate(p: sp.Expr) -> bool:
    return is_constant(p) and abs(as_double(p)) <= _LARGEST_PLAIN_POWER


def _is_shifted(t: sp.Expr) -> bool:
    """Say whether an exponent has had the largest of its sum taken from it."""
    return isinstance(t, Gap) and isinstance(t.args[1], Shift | Peak)


def _power(base: sp.Expr, p: sp.Expr) -> sp.Expr:
    scales, rest = ([], base) if p.is_Integer else _balanced(base)
    return sp.Mul(*(s ** (d * p) for s, d in scales)) * rest**p


def _balanced(expr: sp.Expr) -> Balanced:
    """Return pairs (s, d) and r with expr = Π sᵈ·r, for a value whose root may be in range.

    Scaling costs less than logarithms, and each s is 1 unless the value would leave the range.
    """
    return _balanced_sum(expr) if expr.is_Add else _balanced_product(expr)


def _balanced_product(expr: sp.Expr) -> Balanced:
    constants, factors = sp.sift(sp.Mul.make_args(expr), is_constant, binary=True)
    powers = [f.args if f.is_Pow and f.exp.is_Integer else (f, 1) for f in factors]
    if sum(abs(d) for _, d in powers) < 2:
        return [], expr
    is_ordinary = below(1e-300, Fold(expr)) & below(Fold(expr), 1e300)
    scales, rest = [], sp.Mul(*constants)
    for base, d in powers:
        is_kept = is_ordinary | equal(base, 0)
        scales.append((Select(is_kept, 1, Fold(base)), d))
        rest *= Select(is_kept, base, sp.sign(base, evaluate=False)) ** d
    return scales, rest


def _balanced_sum(expr: sp.Add) -> Balanced:
    powers = [
        {int(f.exp): f for f in sp.Mul.make_args(term) if f.is_Pow and f.exp.is_Integer}
        for term in sp.Add.make_args(expr)
    ]
    d = max((n for found in powers for n in found), default=0)
    if d < 2:
        return [], expr
    largest = Shift(*(Fold(found[d].base) for found in powers if d in found))
    is_extreme = below(10 ** (300 / d), largest) & below(largest, sp.oo)
    if all(d in found for found in powers):
        is_extreme |= below(1e-308, largest) & below(largest, 10 ** (-300 / d))
    s = Select(is_extreme, largest, 1)
    terms = (
        term / found[d] * Gap(found[d].base / s, 0) ** d if d in found else term / s**d
        for term, found in zip(expr.args, powers, strict=True)
    )
    return [(s, d)], sp.Add(*terms)


def _conjugate_product(u: sp.Expr, v: sp.Expr) -> sp.Expr | None:
    """Return u² − v², if u or v is a square root and terms cancel in it."""
    factors = (*sp.Mul.make_args(u), *sp.Mul.make_args(v))
    if not any(f.is_Pow and f.exp == sp.S.Half and f.base.is_Add for f in factors):
        return None
    is_small = all(abs(f.exp) <= 2 for f in (u + v).atoms(sp.Pow) if f.exp.is_Number)
    if not is_small or sp.count_ops(u + v) > _LARGEST_CONJUGATE:
        return None
    a, b = sp.expand_mul(u**2, deep=False), sp.expand_mul(v**2, deep=False)
    return a - b if set(sp.Add.make_args(a)) & set(sp.Add.make_args(b)) else None


def _paired(expr: sp.Expr) -> sp.Expr:
    """Join log Γ(x + k) − log Γ(x), whose terms are far larger than their difference."""
    logs = [t.as_coeff_Mul() for t in sp.Add.make_args(expr)]
    logs = [(c, f) for c, f in logs if isinstance(f, LogAbsGamma)]
    for c, top in logs:
        for opposite, bottom in logs:
            (x,), k = bottom.args, top.args[0] - bottom.args[0]
            if c > 0 and opposite == -c and x.free_symbols - k.free_symbols:
                return _paired(expr - c * top + c * bottom + c * LogRising(x, k))
    return expr
