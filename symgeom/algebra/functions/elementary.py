"""The records of the elementary functions, and of the nodes that stable forms are made of."""

from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.functions.nodes import (
    Bell,
    Exp,
    Expm1,
    Fold,
    Gap,
    Log1p,
    LogCosh,
    Peak,
    Scaled,
    Select,
    Shift,
    Sigmoid,
    Softplus,
    Sqrt,
    Tanh,
    below,
)
from symgeom.algebra.functions.record import Function, monotone, standard

_FOLD = '''\
def _fold(t):
    """|t|, with the slope 1 at 0 that the branches for t >= 0 rely on."""
    return {}.where(t >= 0, t, -t)'''
_TORCH_WHERE = '''\
def _where(condition, a, b):
    """torch.where, which by itself would round two plain numbers to float32."""
    condition = torch.as_tensor(condition)
    return torch.where(condition, a if torch.is_tensor(a) else _real(a, condition), b)'''
_TORCH_PAIRED = {
    "torch": """\
def _paired(function, a, b):
    like = a if torch.is_tensor(a) else b
    return function(_real(a, like), _real(b, like))"""
}
_C_EXTREME = "static double sg_{}(double a, double b) {{ return a {} b || isnan(a) ? a : b; }}"
_C_MOD = """\
/* The remainder with the sign of b. */
static double sg_mod(double a, double b)
{
    const double r = fmod(a, b);
    return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}"""


def _paired(name: str, **others: str) -> dict[str, str]:
    """Return the spelling of a function of two arguments, which in PyTorch must be tensors."""
    return standard(name, torch=f"_paired(torch.{name}, {{0}}, {{1}})") | others


def _vectorised(name: str) -> dict[str, str]:
    return standard(name, llvm=f"vector.{name}")


def _inverse(node: type, **facts: Any) -> Function:
    name = node.__name__
    known: dict[str, Any] = {"spelling": standard(name), "precise": name} | facts
    return Function(node, f"{name} arc{name[1:]}", **known)


def _reciprocal(node: type, of: type) -> Function:
    return Function(node, node.__name__, rewrite=lambda t: 1 / of(t))


def _is_small(t: sp.Expr) -> sp.Basic:
    return below(Fold(t), sp.S.Half)


_on_unit = partial(_inverse, domain=lambda t: ~below(1, Fold(t)))
_smooth = partial(Function, slope=lambda value, t: 1)

EXPONENTIAL = [
    Function(
        sp.exp,
        inert=Exp,
        log_form=lambda t: (sp.S.One, t),
        limits=lambda t: [(_is_small(t), 1, Expm1(t)), (True, 0, Exp(t))],
        spelling=_vectorised("exp"),
        precise="exp",
        growth=lambda value, t: 1,
        nonnegative=True,
    ),
    Function(
        Expm1,
        log_form=lambda t: (
            Select(below(t, 0), 1, -1) * Expm1(-Fold(t)),
            Select(below(t, 0), 0, t),
        ),
        limits=lambda t: [(below(t, -1), -1, Exp(t)), (True, 0, Expm1(t))],
        spelling=_vectorised("expm1"),
        precise="expm1",
        slope=lambda value, t: value + 1,
    ),
    Function(
        sp.log,
        domain=lambda t: ~below(t, 0),
        rewrite=lambda t, *base: sp.log(t) / sp.log(*base) if base else None,
        spelling=_vectorised("log"),
        precise="ln",
    ),
    Function(Log1p, domain=lambda t: ~below(t, -1), spelling=_vectorised("log1p"), precise="log1p"),
    Function(Sqrt, spelling=standard("sqrt")),
    Function(sp.Pow, arity=2, spelling=standard("pow", numpy="np.power", jax="jnp.power")),
    Function(
        Softplus,
        log_form=lambda t: (Select(below(t, -40), 1, Softplus(t)), Select(below(t, -40), t, 0)),
        limits=lambda t: [(below(0, t), t, Softplus(-t)), (True, 0, Softplus(t))],
        slope=lambda value, t: sp.Min(value, 1, evaluate=False),
        ulps=8,
        nonnegative=True,
    ),
    Function(
        Sigmoid,
        log_form=lambda t: (sp.S.One, -Softplus(-t)),
        limits=lambda t: [(below(0, t), 1, -Sigmoid(-t)), (True, 0, Sigmoid(t))],
        slope=lambda value, t: value * (1 - value),
        ulps=8,
        nonnegative=True,
    ),
    Function(
        Scaled,
        arity=2,
        log_form=lambda k, t: (k, t),
        limits=lambda k, t: [(_is_small(t), k, k * Expm1(t)), (True, 0, Scaled(k, t))],
    ),
    Function(Peak),
    Function(Bell, growth=lambda value, t: 1, ulps=16, nonnegative=True),
    _smooth(
        LogCosh,
        limits=lambda t: [
            (below(1, t), t - sp.log(2), Softplus(-2 * t)),
            (below(t, -1), -t - sp.log(2), Softplus(2 * t)),
            (True, 0, LogCosh(t)),
        ],
        condition=2,
        ulps=16,
        nonnegative=True,
    ),
]

CIRCULAR = [
    _smooth(sp.sin, "sin", spelling=standard("sin"), precise="sin"),
    _smooth(
        sp.cos,
        "cos",
        limits=lambda t: [(_is_small(t), 1, -2 * sp.sin(t / 2) ** 2), (True, 0, sp.cos(t))],
        spelling=standard("cos"),
        precise="cos",
    ),
    Function(
        sp.tan, "tan", spelling=standard("tan"), precise="tan", slope=lambda value, t: 1 + value**2
    ),
    _reciprocal(sp.sec, sp.cos),
    _reciprocal(sp.csc, sp.sin),
    _reciprocal(sp.cot, sp.tan),
    _on_unit(sp.asin, turns=lambda: monotone(-1, -sp.pi / 2, 1, sp.pi / 2)),
    _on_unit(sp.acos, turns=lambda: monotone(-1, sp.pi, 1, 0)),
    _inverse(
        sp.atan,
        limits=lambda t: [
            (below(1, t), sp.pi / 2, -sp.atan(1 / Select(below(1, t), t, 1))),
            (below(t, -1), -sp.pi / 2, -sp.atan(1 / Select(below(t, -1), t, 1))),
            (True, 0, sp.atan(t)),
        ],
        slope=lambda value, t: 1,
        condition=1,
        at_infinity=lambda t, s: sp.pi / 2 - 1 / t + s / (3 * t**3),
    ),
    Function(sp.acot, "acot arccot", rewrite=lambda t: sp.atan(1 / t)),
    _inverse(sp.atan2, arity=2, spelling=_paired("atan2"), helpers=_TORCH_PAIRED),
]

HYPERBOLIC = [
    Function(
        sp.sinh,
        "sinh",
        log_form=lambda t: (Select(below(t, 0), 1, -1) * Expm1(-2 * Fold(t)) / 2, Fold(t)),
        spelling=_vectorised("sinh"),
        precise="sinh",
        slope=lambda value, t: 1 + Fold(value),
        ulps=8,
    ),
    Function(
        sp.cosh,
        "cosh",
        log_form=lambda t: ((1 + Exp(-2 * Fold(t))) / 2, Fold(t)),
        limits=lambda t: [(_is_small(t), 1, 2 * sp.sinh(t / 2) ** 2), (True, 0, sp.cosh(t))],
        spelling=_vectorised("cosh"),
        precise="cosh",
        growth=lambda value, t: 1,
        ulps=8,
        nonnegative=True,
    ),
    _smooth(
        sp.tanh,
        "tanh",
        inert=Tanh,
        limits=lambda t: [
            (below(1, t), 1, -2 * Sigmoid(-2 * t)),
            (below(t, -1), -1, 2 * Sigmoid(2 * t)),
            (True, 0, Tanh(t)),
        ],
        spelling=_vectorised("tanh"),
        precise="tanh",
        condition=1,
        ulps=8,
    ),
    _reciprocal(sp.sech, sp.cosh),
    _reciprocal(sp.csch, sp.sinh),
    _reciprocal(sp.coth, sp.tanh),
    _inverse(sp.asinh, slope=lambda value, t: 1, condition=1),
    _inverse(sp.acosh, domain=lambda t: ~below(t, 1), turns=lambda: monotone(1, 0, sp.oo, sp.oo)),
    _on_unit(sp.atanh, turns=lambda: monotone(-1, -sp.oo, 1, sp.oo)),
]

_size = partial(_smooth, precise="fabs", ulps=0, condition=1, nonnegative=True)
_step = partial(Function, ulps=0, steps=True)

BRANCHING = [
    _size(sp.Abs, "abs", spelling=standard("abs", llvm="np.abs", c="fabs")),
    _size(
        Fold,
        spelling=standard("abs", llvm="np.abs", c="fabs", jax="_fold", torch="_fold"),
        helpers={"jax": _FOLD.format("jnp"), "torch": _FOLD.format("torch")},
    ),
    _step(
        sp.sign,
        "sign",
        spelling=standard("sign", llvm="np.sign", c="sg_sign", torch="_sign"),
        helpers={
            "c": "static double sg_sign(double t) { return t > 0 ? 1.0 : t < 0 ? -1.0 : t; }",
            "torch": "def _sign(t):\n    return torch.where(torch.isnan(t), t, torch.sign(t))",
        },
        precise="sign",
    ),
    _step(sp.floor, "floor", spelling=standard("floor", llvm="np.floor"), precise="floor"),
    _step(sp.ceiling, "ceiling ceil", spelling=standard("ceil", llvm="np.ceil"), precise="ceil"),
    Function(
        sp.Mod,
        arity=2,
        spelling={
            "numpy": "np.mod",
            "c": "sg_mod",
            "js": "sg_mod",
            "jax": "jnp.mod",
            "torch": "_paired(torch.remainder, {0}, {1})",
        },
        helpers={"c": _C_MOD} | _TORCH_PAIRED,
        precise="fmod",
    ),
    Function(
        sp.Max,
        "max",
        arity=2,
        spelling=_paired("maximum", llvm="np.maximum", c="sg_max", js="Math.max"),
        helpers={"c": _C_EXTREME.format("max", ">")} | _TORCH_PAIRED,
    ),
    Function(
        sp.Min,
        "min",
        arity=2,
        spelling=_paired("minimum", llvm="np.minimum", c="sg_min", js="Math.min"),
        helpers={"c": _C_EXTREME.format("min", "<")} | _TORCH_PAIRED,
    ),
    Function(
        Shift,
        arity=2,
        spelling=_paired(
            "maximum",
            llvm="vector.select({0} > {1}, {0}, {1})",
            c="({0} > {1} ? {0} : {1})",
            js="Math.max",
        ),
        helpers=_TORCH_PAIRED,
    ),
    Function(
        Select,
        arity=3,
        spelling=standard("where", llvm="vector.select({0}, {1}, {2})", torch="_where")
        | dict.fromkeys(["c", "js"], "({0} ? {1} : {2})"),
        helpers={"torch": _TORCH_WHERE},
    ),
    Function(
        sp.Heaviside,
        "heaviside",
        rewrite=lambda t, mid: sp.Piecewise(
            (1, below(0, t)), (0, below(t, 0)), (mid + t, True), evaluate=False
        ),
    ),
    Function(sp.Piecewise),
    Function(Gap, arity=2),
    Function(sp.re, rewrite=lambda t: t),
    Function(sp.im, rewrite=lambda t: sp.S.Zero),
    Function(sp.conjugate, rewrite=lambda t: t),
    Function(sp.UnevaluatedExpr, rewrite=lambda t: Gap(t, 0)),
]
