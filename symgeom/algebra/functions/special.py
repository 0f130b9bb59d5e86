"""The records of the Bessel functions, and of the other special functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.functions.nodes import (
    Fold,
    ScaledBesselI,
    ScaledBesselK,
    Select,
    below,
    equal,
    is_whole,
)
from symgeom.algebra.functions.record import Function, Turn, monotone, scipy

_WHOLE_I = '''\
def _ive(n, t):
    """exp(-|t|) I(n, t), by the recurrence in n: upwards for a large t, and else downwards."""
    n, a = abs(int(n)), _fold(t)
    is_near = a < max(1, n * n / 4)
    near, far = {xp}.where(is_near, a, 0.0), {xp}.where(is_near, n * n + 1.0, a)
    ratio, product, total = 0.0, 1.0, 0.0
    for k in range(5 * n + 12, 0, -1):  # I(0) + 2 I(1) + 2 I(2) + ... is exp(t)
        ratio = near / (2 * k + near * ratio)
        product, total = product * ratio if k <= n else product, ratio * (1 + total)
    low, high = {module}.i0e(far), {module}.i1e(far)
    for k in range(1, n + 1):
        low, high = high, low - 2 * k / far * high
    value = {xp}.where(is_near, product / (1 + 2 * total), low)
    return {xp}.where(t < 0, -value, value) if n % 2 else value'''
_TORCH_K = '''\
def _kve(n, t):
    """exp(t) K(n, t), with the derivatives that torch lacks."""

    class Scaled(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(t):
            low = torch.special.scaled_modified_bessel_k0(t)
            high = torch.special.scaled_modified_bessel_k1(t)
            for k in range(1, abs(int(n)) + 1):
                low, high = high, low + 2 * k / t * high
            return low

        @staticmethod
        def setup_context(context, given, value):
            context.save_for_backward(*given)
            context.save_for_forward(*given)

        @staticmethod
        def backward(context, slope):
            (t,) = context.saved_tensors
            return slope * (_kve(n, t) - (_kve(n - 1, t) + _kve(n + 1, t)) / 2)

        jvp = backward

    return Scaled.apply(t)'''


class Hypergeometric(sp.Function):
    """A series with one lower parameter. sympy evaluates it by mpmath's function of its name."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        # Where a term is 0/0, mpmath ends the series, and the usual identities take a limit.
        lower = self.args[-2]
        return None if lower.is_nonpositive and (lower % 1).is_zero else super()._eval_evalf(prec)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        *upper, lower, z = self.args
        if argindex < len(self.args):
            return super().fdiff(argindex)
        return sp.Mul(*upper) / lower * self.func(*(a + 1 for a in upper), lower + 1, z)


class hyp1f1(Hypergeometric):
    """Kummer's function."""

    nargs = 3


class hyp2f1(Hypergeometric):
    """Gauss's hypergeometric function."""

    nargs = 4


def _bessel_scale(has_roots: Callable[..., sp.Basic]) -> Callable[..., sp.Expr]:
    """Return the scale of an error that grows with the order, and is absolute among roots."""

    def scale(value: sp.Expr, order: sp.Expr, t: sp.Expr) -> sp.Expr:
        envelope = Select(has_roots(order, t), sp.sqrt(1 + Fold(t)), 0)
        return (Fold(value) + envelope) * (1 + Fold(order) / 8)

    return scale


def _bessel(node: type, name: str, **facts: Any) -> Function:
    if hasattr(sp, node.__name__):
        facts = {"names": node.__name__, "precise": node.__name__, "underflow": 1e-290} | facts
    spelling = {"numpy": f"special.{name}"} | facts.pop("spelling", {})
    return Function(node, arity=2, spelling=spelling, ulps=512, **facts)


def _is_reflected(order: sp.Expr, t: sp.Expr) -> sp.Basic:
    return below(order, 0) & ~is_whole(order)


def _has_real_branch(t: sp.Expr, branch: sp.Expr) -> sp.Basic:
    return ~below(t, -sp.exp(-1)) & (equal(branch, 0) | (equal(branch, -1) & ~below(0, t)))


def _besseli_turns(order: sp.Expr) -> list[Turn] | None:
    rising = monotone(0, int(order == 0), sp.oo, sp.oo)
    if order.is_Integer:
        return [(-sp.oo, -sp.oo, (-1) ** order * sp.oo), *rising]
    return rising if order > 0 else None


def _besseli_tail(order: sp.Expr, t: sp.Expr, s: sp.Expr) -> sp.Expr:
    """I falls with its order, and by Amos's bound I(k + 1, t) ≥ (1 − (2k + 2)/t) I(k, t)."""
    n = sp.ceiling(abs(order))
    return sp.exp(t) / sp.sqrt(2 * sp.pi * t) * (1 + (1 - s * (n**2 + n + 2)) / t)


def _besseli_curvature(order: sp.Expr, t: sp.Expr) -> tuple[Any, ...] | None:
    """I/tᵛ is the moment function of a symmetric beta law on [−1, 1], whose variance is largest."""
    if not (order.is_Rational and order >= 0):
        return None
    return t**-order, -sp.oo if order.is_Integer else 0, 0, 1 / (2 * order + 2)


def _besselk_tail(order: sp.Expr, t: sp.Expr, s: sp.Expr) -> sp.Expr:
    """K lies between that of order 0 and the elementary one of order n + ½."""
    n = sp.ceiling(abs(order))
    return sp.sqrt(sp.pi / (2 * t)) * sp.exp(-t) * sp.exp((s * (n**2 + n + 2) / 2 - 1) / t)


_first_kind = partial(_bessel, domain=lambda order, t: ~below(t, 0) | is_whole(order))
_second_kind = partial(_bessel, domain=lambda order, t: ~below(t, 0))
_OSCILLATING = _bessel_scale(lambda order, t: below(order, Fold(t)) | _is_reflected(order, t))
_I = {
    "scale": _bessel_scale(_is_reflected),
    "growth": lambda value, order, t: 1 if order.is_zero else 1 + Fold(order) / Fold(t),
}
_K = {
    "scale": _bessel_scale(lambda order, t: sp.false),
    "growth": lambda value, order, t: 1 + (1 + Fold(order)) / t,
}

SPECIAL = [
    _first_kind(sp.besselj, "jv", scale=_OSCILLATING),
    _second_kind(sp.bessely, "yv", scale=_OSCILLATING),
    _first_kind(
        sp.besseli,
        "iv",
        precise=lambda ctx, order, t: ctx.besseli(abs(order) if ctx.isint(order) else order, t),
        log_form=lambda order, t: (ScaledBesselI(order, t), Fold(t)),
        turns=_besseli_turns,
        at_infinity=_besseli_tail,
        log_curvature=_besseli_curvature,
        **_I,
    ),
    _second_kind(
        sp.besselk,
        "kv",
        log_form=lambda order, t: (ScaledBesselK(order, t), -t),
        turns=lambda order: monotone(0, sp.oo, sp.oo, 0),
        at_infinity=_besselk_tail,
        log_curvature=lambda order, t: (1, 0, 0, sp.oo),  # K is a Laplace transform
        **_K,
    ),
    _first_kind(
        ScaledBesselI,
        "ive",
        spelling={"js": "sg_ive", "jax": "_ive", "torch": "_ive"},
        helpers={
            "jax": _WHOLE_I.format(xp="jnp", module="special"),
            "torch": _WHOLE_I.format(xp="torch", module="torch.special"),
        },
        whole_orders=["jax", "torch"],
        underflow=1e-290,
        **_I,
    ),
    _second_kind(
        ScaledBesselK,
        "kve",
        spelling={"js": "sg_kve", "torch": "_kve"},
        helpers={"torch": _TORCH_K},
        whole_orders=["torch"],
        **_K,
    ),
    Function(
        sp.LambertW,
        "lambertw",
        arity=2,
        defaults=[0],
        domain=_has_real_branch,
        lenient=True,
        spelling={"numpy": "special.lambertw({0}, np.int64({1}), 1e-14).real"},
        precise=lambda ctx, t, branch: ctx.lambertw(t, int(branch)),
        ulps=16,
        scale=lambda value, t, branch: Fold(value) * (1 + 1 / Fold(1 + value)),
        turns=lambda: monotone(-sp.exp(-1), -1, sp.oo, sp.oo),
        at_infinity=lambda t, s: sp.log(1 + t) * (1 + s) / 2,
    ),
    Function(
        sp.Ei,
        "ei",
        spelling=scipy("expi"),
        precise="ei",
        ulps=256,
        scale=lambda value, t: Fold(value) + Select(below(0, t), 1, 0),
    ),
    Function(sp.Si, "si", spelling={"numpy": "special.sici({0})[0]"}, precise="si", ulps=16),
    Function(
        sp.Ci,
        "ci",
        domain=lambda t: ~below(t, 0),
        lenient=True,
        spelling={"numpy": "special.sici({0})[1]"},
        precise="ci",
        ulps=32,
        scale=lambda value, t: Fold(value) + 1 / (1 + t),
    ),
    Function(sp.zeta, "zeta", counts=True, arity=2, defaults=[1], precise="zeta"),
    Function(sp.polylog, "polylog", counts=True, arity=2, precise="polylog"),
    Function(hyp1f1, "hyp1f1", arity=3, precise="hyp1f1"),
    Function(hyp2f1, "hyp2f1", arity=4, precise="hyp2f1"),
]
