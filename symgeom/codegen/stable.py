"""Rewrite an expression into an equal one that neither overflows nor cancels in doubles."""

from functools import lru_cache

import sympy as sp

from symgeom.algebra.functions import rewritten
from symgeom.algebra.functions.nodes import (
    Erfc,
    Exp,
    Expm1,
    GammaSign,
    Gap,
    Log1p,
    LogAbsGamma,
    LogCosh,
    LogTail,
    Peak,
    Scaled,
    Shift,
    Sigmoid,
    Softplus,
    Tanh,
)

Exponentials = list[tuple[sp.Expr, sp.Expr]]
"""The pairs (k, t) of a sum Σ k·exp(t)."""


@lru_cache(maxsize=20_000, typed=True)
def stabilize(expr: sp.Basic) -> sp.Basic:
    """Return `expr` in stable form. Its derivatives are stable too, so differentiate afterwards.

    The rewrites cover softplus, log cosh, logarithms, powers and ratios of sums of exponentials,
    log(1 + t), eᵗ − 1 and the tails of erf. ``.doit()`` gives plain sympy again.

    Examples
    --------
    >>> import sympy as sp
    >>> x = sp.Symbol("x", real=True)
    >>> stabilize(sp.log(1 + sp.exp(2 * x))).diff(x)
    2*Sigmoid(2*x)
    """
    if not expr.args:
        return expr
    if expr.func is sp.log:
        return _log(expr.args[0]) if len(expr.args) == 1 else stabilize(rewritten(expr))
    if expr.is_Add:
        return _sum(expr)
    if expr.is_Mul or expr.is_Pow or expr.func is sp.exp:
        return _product(expr)
    return _descend(expr)


def _descend(expr: sp.Basic) -> sp.Basic:
    if isinstance(expr, sp.Sum | sp.Product | sp.Integral | sp.Derivative | sp.Lambda):
        return expr
    func = {sp.tanh: Tanh, sp.erfc: Erfc}.get(expr.func, expr.func)
    args = tuple(map(stabilize, expr.args))
    return expr if (func, args) == (expr.func, expr.args) else func(*args)


def _exponent(factor: sp.Expr) -> sp.Expr | None:
    """Return t if `factor` is exp(t), for a t that varies."""
    if factor.func is sp.exp and not factor.is_number:
        return factor.args[0]
    if factor.is_Pow and factor.base.is_number and factor.base.is_positive and not factor.is_number:
        return factor.exp * sp.log(factor.base)
    return None


def _term(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return (k, t) with term = k·exp(t). A float in k goes back into t, where it came from."""
    exponents = {factor: _exponent(factor) for factor in sp.Mul.make_args(term)}
    t = sp.Add(*(t for t in exponents.values() if t is not None))
    k = sp.Mul(*(factor for factor, t in exponents.items() if t is None))
    number, others = k.as_coeff_Mul()
    if t != 0 and number.is_Float and not 1e-3 < abs(number) < 1e3:
        return sp.sign(number) * others, t + sp.log(abs(number))
    return k, t


def exponentials(expr: sp.Expr) -> Exponentials:
    """Return any expression as Σ k·exp(t), with t = 0 for a term that is not exponential."""
    pairs = []
    for k, t in map(_term, sp.Add.make_args(expr)):
        hyperbolic = [f for f in sp.Mul.make_args(k) if f.func in (sp.cosh, sp.sinh)]
        if len(hyperbolic) == 1 and not hyperbolic[0].is_number:
            (f,) = hyperbolic
            half, sign = k / f / 2, 1 if f.func is sp.cosh else -1
            pairs += [(half, t + f.args[0]), (sign * half, t - f.args[0])]
        else:
            pairs.append((k, t))
    return pairs


def _exponentials(expr: sp.Expr) -> Exponentials | None:
    """Return `expr` as a sum of several terms, if any of them is exponential.

    Weights of one exponential are added first, so that 1 − a is exactly 0 at a = 1.
    """
    pairs = exponentials(expr)
    if len(pairs) == 1 or all(t == 0 for _, t in pairs):
        return None
    groups = sp.sift(pairs, lambda pair: pair[1])
    return [(sp.Add(*(k for k, _ in group)), t) for t, group in groups.items()]


def _shifted(pairs: Exponentials) -> tuple[sp.Expr, sp.Expr]:
    """Return (c, s) with Σ k·exp(t) = exp(c)·s and no positive exponent in s."""
    pairs = [_gathered(k, t) for k, t in pairs]
    c = Shift(*dict.fromkeys(t for _, t in pairs))
    if sp.Add(*(k for k, _ in pairs)).is_zero:
        return c, sp.Add(*(k * Expm1(Gap(t, c)) for k, t in pairs))
    if any(k.is_zero is None for k, _ in pairs):
        c = Peak(*(value for pair in pairs for value in pair))
    terms = (Scaled(k, Gap(t, c)) if k.is_zero is None else k * Exp(Gap(t, c)) for k, t in pairs)
    return c, sp.Add(*terms)


def _logistic(pairs: Exponentials) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (k, t) if the sum is k·(1 + exp(t)) with k > 0."""
    if len(pairs) != 2 or not all(k.is_positive for k, _ in pairs):
        return None
    (k, zero), (other, t) = sorted(pairs, key=lambda pair: pair[1] != 0)
    return (stabilize(k), stabilize(t + sp.log(other / k))) if zero == 0 else None


def _log(argument: sp.Expr) -> sp.Expr:
    k, t = _term(_over_one_denominator(argument))
    logs, others = [stabilize(t)], []
    for factor in sp.Mul.make_args(k):
        base, power = factor.as_base_exp()
        if (log := _log_of_special(base, alone=factor == argument and power == 1)) is not None:
            logs.append(stabilize(power) * log)
        else:
            others.append(factor)
    k, t = _gathered(sp.Mul(*others), sp.S.Zero)
    return sp.Add(*logs, t, sp.log(k))


def _over_one_denominator(expr: sp.Expr) -> sp.Expr:
    """Write a short sum such as 1 − 1/(1 + eᵗ) or 1 − tanh² t as a ratio, which does not cancel."""
    if not expr.is_Add or len(expr.args) > 3 or not expr.has(sp.exp, sp.tanh):
        return expr
    plain = expr.replace(sp.tanh, lambda t: 1 - 2 / (1 + sp.exp(2 * t)))
    may_cancel = plain != expr or any(term.could_extract_minus_sign() for term in expr.args)
    top, bottom = sp.together(plain).as_numer_denom() if may_cancel else (expr, sp.S.One)
    is_short = bottom.atoms(sp.Add) and bottom.has(sp.exp) and sp.count_ops(top) < 40
    return sp.expand(top, power_exp=False, power_base=False) / bottom if is_short else expr


def _log_of_special(base: sp.Expr, alone: bool) -> sp.Expr | None:
    """Return a stable log(base), if any, for a `base` that is positive or `alone` under the log."""
    if base.is_number:
        return None
    if base.func is sp.cosh:
        return LogCosh(stabilize(base.args[0]))
    if base.func is sp.gamma and (alone or base.is_positive):
        t = stabilize(base.args[0])
        return LogAbsGamma(t) + sp.log(GammaSign(t))
    if (pairs := _exponentials(base)) and (alone or all(k.is_positive for k, _ in pairs)):
        if logistic := _logistic(pairs):
            return sp.log(logistic[0]) + Softplus(logistic[1])
        c, s = _shifted(pairs)
        return c + sp.log(s)
    k, tail = stabilize(base).as_coeff_Mul()
    if tail.func is Erfc and k > 0:
        return sp.log(2 * k) + LogTail(tail.args[0])
    one, small = base.as_coeff_Add()
    return Log1p(stabilize(small)) if alone and (one - 1).is_zero else None


def _sum(expr: sp.Add) -> sp.Expr:
    """Merge a term k·f(t) with the term ±k that cancels its limit."""
    terms = dict.fromkeys(expr.args)
    merged = []
    for term in expr.args:
        factors = sp.Mul.make_args(term)
        for f in (f for f in factors if f.func in (sp.exp, sp.erf, sp.erfc, sp.tanh)):
            k, t = sp.Mul(*(other for other in factors if other is not f)), stabilize(f.args[0])
            sums = {
                sp.exp: {-1: Expm1(t)},
                sp.erf: {1: Erfc(-t), -1: -Erfc(t)},
                sp.erfc: {-2: -Erfc(-t)},
                sp.tanh: {1: 2 * Sigmoid(2 * t), -1: -2 * Sigmoid(-2 * t)},
            }[f.func]
            for offset, total in sums.items():
                if term not in terms or offset * k not in terms:
                    continue
                number = next((other for other in terms if other.is_Number), 0)
                if number and not k.is_number:  # 1 − a + a·eᵗ: the weight 1 − a may be exactly 0
                    del terms[number], terms[offset * k]
                    merged.append(Gap(stabilize(number + offset * k), 0))
                else:
                    del terms[term], terms[offset * k]
                    merged.append(stabilize(k) * total)
    return sp.Add(*merged, *map(stabilize, terms))


def _gathered(k: sp.Expr, t: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return k·exp(t) as a stable pair, with the growth of the factors of k moved into t."""
    exponents, factors = [stabilize(t)], []
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(k)):
        inner, outer = (base.args[0], sp.Abs) if base.func is sp.Abs else (base, sp.S)
        if pairs := _exponentials(inner):
            c, s = _shifted(pairs)
            s = outer(s)
        else:
            c, s = sp.S.Zero, stabilize(base)
        exponents.append(stabilize(power) * c)
        factors.append(s ** stabilize(power))
    return sp.Mul(*factors), sp.Add(*exponents)


def _product(expr: sp.Expr) -> sp.Expr:
    """Gather the exponents of all factors, so that large ones cancel before exp sees them."""
    k, t = _term(expr)
    growing, others = sp.sift(
        sp.Mul.make_args(k), lambda f: _exponentials(f.as_base_exp()[0]) is not None, binary=True
    )
    if t == 0 and len(growing) == 1:  # nothing can cancel it
        (base, power), factor = growing[0].as_base_exp(), stabilize(sp.Mul(*others))
        if power.is_Integer and power > 0:
            return factor * stabilize(base) ** power
        if power.is_negative and (logistic := _logistic(_exponentials(base) or [])):
            return factor * (Sigmoid(-logistic[1]) / logistic[0]) ** -power
    k, t = _gathered(k, t)
    if t.has(Peak):  # `Peak` skips a term of weight 0, so eᵗ may overflow beside that weight
        return Scaled(k, t)
    return k * Exp(t) if t != 0 else k
