"""The records of the gamma function and its relatives."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import sympy as sp

from symgeom.algebra.functions.nodes import (
    Exp,
    Fold,
    GammaSign,
    Gap,
    LogAbsGamma,
    LogRising,
    LowerShare,
    Select,
    UpperShare,
    alternating,
    below,
    is_whole,
)
from symgeom.algebra.functions.record import Function, Turn, monotone, scipy, standard

LogForm = tuple[sp.Expr, sp.Expr]

_C_POLYGAMMA = """\
/* Derivative n + 1 of log gamma: the recurrence up to a large t, then the asymptotic series. */
static double sg_polygamma(double n, double t)
{
    static const double bernoulli[] = {
        1.0/6, -1.0/30, 1.0/42, -1.0/30, 5.0/66, -691.0/2730, 7.0/6, -3617.0/510
    };
    if (!(t > -1e6) || !(n >= 0 && n <= 50) || n != floor(n)) return NAN;
    double sum = 0;
    for (; t < 15 + 2*n; t += 1) sum += pow(t, -n - 1);
    sum += (n == 0 ? -log(t) : pow(t, -n)/n) + pow(t, -n - 1)/2;
    double term = (n + 1)/2*pow(t, -n - 2);
    for (int k = 1; k <= 8; ++k) {
        sum += bernoulli[k - 1]*term;
        term *= (2*k + n)*(2*k + n + 1)/((2*k + 1)*(2*k + 2)*t*t);
    }
    return (fmod(n, 2) == 0 ? -sum : sum)*tgamma(n + 1);
}"""
_TORCH_POLYGAMMA = '''\
def _polygamma(n, t):
    """torch.polygamma(1, t) has only nine digits, and zeta has no forward derivative."""
    if n == 0:
        return torch.digamma(t)
    t = torch.where(t > -1e6, t, torch.nan)  # zeta takes one step for each unit below 0
    value = torch.polygamma(n, t)
    if n > 1:
        return value
    error = torch.special.zeta(2.0, t.detach()) - value.detach()
    return value + error.nan_to_num(0.0, math.inf)'''
_NUMPY_POLYGAMMA = '''\
def _polygamma(n, t):
    """SciPy takes one step for each unit below 0, so there use the reflection formula."""
    is_far = t < -100
    if not np.any(is_far):
        return special.polygamma(n, t)
    near = np.where(is_far, t - np.floor(t), t)
    mirrored = [special.polygamma(n, np.where(is_far, 1 - u, 1.0)) for u in (t, near)]
    return special.polygamma(n, near) + np.power(-1.0, n) * (mirrored[0] - mirrored[1])'''
_NUMPY_BINOMIAL = '''\
def _binomial(n, k):
    """SciPy's binomial has no value at a negative integer n, so use the reflection formula."""
    is_pole = (n < 0) & (n == np.floor(n))
    if not np.any(is_pole):
        return special.binom(n, k)
    mirrored = np.power(-1.0, k) * np.where(k < 0, 0.0, special.binom(k - n - 1, k))
    return np.where(is_pole, mirrored, special.binom(n, k))'''
_UPPER_GAMMA = '''\
def _uppergamma(a, t):
    """The regularised function needs a > 0. Below that, integrate with s = t*exp(u)."""
    is_regular = a > 0
    b = {xp}.where(is_regular, a, 1.0)
    regular = special.gamma(b) * special.gammaincc(b, t)
    if {is_done}:
        return regular
    a, t = {xp}.where(is_regular, 0.0, a), {xp}.where(is_regular, 1.0, t)
    end = {xp}.minimum({xp}.log(t + 40) - {xp}.log(t), 40 / {xp}.maximum(-a, 1e-9))
    end = {xp}.where(t > 1e6, 40 / (t - a), end)
    nodes, weights = np.polynomial.legendre.leggauss(200)
    u = end[..., None] * (nodes + 1) / 2
    terms = {xp}.exp(a[..., None] * u - t[..., None] * {xp}.expm1(u))
    value = {xp}.exp(a * {xp}.log(t) - t) * end / 2 * (terms @ weights)
    return {xp}.where(is_regular, regular, {xp}.where(t == 0, np.inf, value))'''


def _digamma_bound(value: sp.Expr, t: sp.Expr) -> sp.Expr:
    to_pole = sp.Max(t, Fold(Gap(t, sp.floor(t + sp.S.Half, evaluate=False))), evaluate=False)
    return 1 / to_pole + sp.log(3 + Fold(t), evaluate=False)


def _log_abs_gamma(ctx: Any, t: Any) -> Any:
    return ctx.inf if ctx.isnpint(t) else ctx.loggamma(t).real


def _gamma_ratio_scale(value: sp.Expr, *args: sp.Expr) -> sp.Expr:
    """Return the scale of the error of a function that subtracts logarithms of gammas."""
    return Fold(value) * sp.Add(8, *map(Fold, args))


def _beta_log_form(a: sp.Expr, b: sp.Expr) -> LogForm:
    small, large = Select(below(a, b), a, b), Select(below(a, b), b, a)
    sign = GammaSign(a) * GammaSign(b) * GammaSign(a + b)
    return sign, LogAbsGamma(small) - LogRising(large, small)


def _binomial_log_form(top: sp.Expr, k: sp.Expr) -> LogForm:
    is_mirrored = below(top, 0) & is_whole(k)
    n = Select(is_mirrored, k - top - 1, top)
    rest = Gap(n, k)
    small, large = Select(below(k, rest), k, rest), Select(below(k, rest), rest, k)
    sign = GammaSign(n + 1) * GammaSign(k + 1) * GammaSign(rest + 1)
    is_zero = below(small, 0) & is_whole(small)
    size = LogRising(large + 1, small) - LogAbsGamma(small + 1)
    return (
        Select(is_zero, 0, Select(is_mirrored, alternating(k), 1) * sign),
        Select(is_zero, 0, size),
    )


def _rising_log_form(start: sp.Expr, k: sp.Expr) -> LogForm:
    is_mirrored = ~below(0, start) & is_whole(k)  # there both gammas may have poles
    x = Select(is_mirrored, 1 - start - k, start)
    sign = Select(is_mirrored, alternating(k), 1) * GammaSign(x) * GammaSign(x + k)
    return sign, LogRising(x, k)


def _upper_log_form(a: sp.Expr, t: sp.Expr) -> LogForm:
    is_regular = sp.true if a.is_positive else below(0, a)
    b = Select(is_regular, a, 1)
    other = sp.uppergamma(Select(is_regular, 0, a), t, evaluate=False)
    return Select(is_regular, UpperShare(b, t), other), LogAbsGamma(b)


def _upper_scale(value: sp.Expr, a: sp.Expr, t: sp.Expr) -> sp.Expr:
    """Return the scale of the error of Γ(a, t).

    The regularised function may underflow before Γ(a) multiplies it, and the quadrature fails for
    a tiny t.
    """
    lost = Select(below(0, a), Exp(LogAbsGamma(a) - 675), Select(below(1e-30, t), 0, sp.oo))
    return 4 * _gamma_ratio_scale(value, a, t) + lost


def _binomial(ctx: Any, n: Any, k: Any) -> Any:
    return ctx.zero if ctx.isnpint(k + 1) else ctx.binomial(n, k)


def _continued_fraction(term: Callable[[int], Any], small: Any) -> Any:
    """Return 1 + term(1)/(1 + term(2)/(1 + …)) by Lentz's method, once a step is `small`."""
    value, upper, lower = 1, 1, 0
    for k in count(1):
        numerator = term(k)
        upper, lower = 1 + numerator / upper, 1 / (1 + numerator * lower)
        value *= upper * lower
        if not abs(upper * lower - 1) > small:
            return value


def _betainc(ctx: Any, a: Any, b: Any, x: Any) -> Any:
    """By DLMF 8.17.22, as mpmath's series is slow for large a and b."""
    if not ctx.isfinite(a + b + x):
        return ctx.nan
    small, y = ctx.ldexp(min(a, b, 1 / a, 1 / b), -ctx.prec - 20), ctx.fsub(1, x, exact=True)
    if is_mirrored := a + 1 < (a + b + 2) * x:
        a, b, x, y = b, a, y, x

    def term(k: int) -> Any:
        m = k // 2
        return x * (-(a + m) * (a + b + m) if k % 2 else m * (b - m)) / ((a + k - 1) * (a + k))

    with ctx.extraprec(30 + 2 * (abs(ctx.mag(a)) + abs(ctx.mag(b)))):
        share = x**a * y**b / (a * ctx.beta(a, b) * _continued_fraction(term, small))
        return 1 - share if is_mirrored else share


def _gammainc(ctx: Any, a: Any, t: Any, is_upper: bool) -> Any:
    """By DLMF 8.9.1 and 8.9.2 for a large a, where mpmath's series fail to converge."""
    if not (100 < a < ctx.inf and 0 < t < ctx.inf):
        return ctx.gammainc(a, t) if is_upper else ctx.gammainc(a, 0, t)
    small, is_past = ctx.ldexp(1 / a, -ctx.prec - 20), t > a

    def term(k: int) -> Any:
        m = k // 2
        if is_past:
            return (m + 1 - a if k % 2 else m) / t
        return t * (-a - m if k % 2 else m) / ((a + k - 1) * (a + k))

    with ctx.extraprec(30 + 2 * ctx.mag(a)):
        tail = t**a * ctx.exp(-t) / ((t if is_past else a) * _continued_fraction(term, small))
        return tail if is_past == is_upper else ctx.gamma(a) - tail


def _least_near_three_halves(bound: str) -> list[Turn]:
    where = sp.Rational("1.46163214"), sp.Rational("1.46163215")
    return [(0, 0, sp.oo), (*where, sp.Rational(bound)), (sp.oo, sp.oo, sp.oo)]


def _polygamma_turns(n: sp.Expr) -> list[Turn] | None:
    if not (n.is_Integer and n >= 0):
        return None
    return monotone(0, (-1) ** (n + 1) * sp.oo, sp.oo, 0 if n else sp.oo)


def _stirling(n: sp.Expr, t: sp.Expr, s: sp.Expr) -> sp.Expr:
    """Return derivative n + 1 of log Γ. Each remainder is a share of the next term (DLMF 5.11)."""
    u = sp.Dummy(positive=True)
    series = (u - sp.S.Half) * sp.log(u) - u + sp.log(2 * sp.pi) / 2 + 1 / (12 * u)
    return sp.expand((series - s / (360 * u**3)).diff(u, n + 1)).xreplace({u: t})


_counting = partial(Function, counts=True, ulps=32)
_incomplete = partial(
    _counting,
    domain=lambda a, t: ~below(t, 0) | is_whole(a),
    arity=2,
    scale=_gamma_ratio_scale,
    underflow=1e-308,
)

GAMMA = [
    _counting(
        sp.gamma,
        "gamma",
        log_form=lambda t: (GammaSign(t), LogAbsGamma(t)),
        spelling=scipy("gamma", llvm="math.gamma", c="tgamma", js="sg_gamma"),
        precise=lambda ctx, t: ctx.inf if ctx.isnpint(t) else ctx.gamma(t),
        growth=_digamma_bound,
        turns=lambda: _least_near_three_halves("0.885603194410888"),
        at_zero=lambda t: sp.gamma(t + 1) / t,
        log_curvature=lambda t: (1, 0, 0, sp.oo),
    ),
    _counting(
        sp.loggamma,
        "loggamma lgamma",
        rewrite=lambda t: LogAbsGamma(t) + (0 if t.is_positive else Select(below(t, 0), sp.nan, 0)),
        turns=lambda: _least_near_three_halves("-0.12148629053585"),
        at_infinity=partial(_stirling, -1),
        at_zero=lambda t: sp.loggamma(t + 1) - sp.log(t),
    ),
    Function(
        LogAbsGamma,
        spelling=standard("lgamma", js="sg_lgamma") | scipy("gammaln"),
        precise=_log_abs_gamma,
        ulps=8,
        scale=lambda value, t: Fold(value) + 2,
        slope=_digamma_bound,
    ),
    Function(GammaSign, ulps=0, steps=True),
    Function(
        LogRising,
        arity=2,
        ulps=8,
        scale=lambda value, x, k: Fold(value) + 100 + Select(below(x + k, 0), x**2 + k**2, 0),
    ),
    _counting(sp.factorial, "factorial", rewrite=lambda t: sp.gamma(t + 1)),
    _counting(sp.factorial2, "factorial2"),
    _counting(sp.digamma, "digamma", rewrite=lambda t: sp.polygamma(0, t)),
    _counting(sp.trigamma, "trigamma", rewrite=lambda t: sp.polygamma(1, t)),
    _counting(
        sp.polygamma,
        "polygamma",
        arity=2,
        domain=lambda n, t: is_whole(n) & ~below(n, 0),
        lenient=True,
        spelling={
            "numpy": "_polygamma",
            "c": "sg_polygamma",
            "js": "sg_polygamma",
            "jax": "special.polygamma(int({0}), {1})",
            "torch": "_polygamma(int({0}), {1})",
        },
        helpers={"numpy": _NUMPY_POLYGAMMA, "c": _C_POLYGAMMA, "torch": _TORCH_POLYGAMMA},
        whole_orders=["jax", "torch"],
        precise=lambda ctx, n, t: ctx.nan if ctx.isnpint(t) else ctx.psi(n, t),
        scale=lambda value, n, t: Fold(value) + Select(below(t, 0), sp.gamma(n + 2) * 2**n, 0),
        turns=_polygamma_turns,
        at_infinity=_stirling,
        at_zero=lambda n, t: sp.polygamma(n, t + 1) + sp.factorial(n) / (-t) ** (n + 1),
    ),
    _counting(
        sp.harmonic,
        "harmonic",
        rewrite=lambda n, *order: None if order else sp.polygamma(0, n + 1) + sp.EulerGamma,
    ),
    _counting(
        sp.beta,
        "beta",
        arity=2,
        log_form=_beta_log_form,
        spelling={"numpy": "special.beta"},
        precise="beta",
        scale=_gamma_ratio_scale,
    ),
    _counting(
        sp.binomial,
        "binomial",
        arity=2,
        log_form=_binomial_log_form,
        spelling={"numpy": "_binomial"},
        helpers={"numpy": _NUMPY_BINOMIAL},
        precise=_binomial,
        scale=_gamma_ratio_scale,
    ),
    _counting(
        sp.RisingFactorial,
        "rf risingfactorial",
        arity=2,
        derivative=lambda x, k: (
            sp.rf(x, k) * (sp.digamma(x + k) - sp.digamma(x)),
            sp.rf(x, k) * sp.digamma(x + k),
        ),
        log_form=_rising_log_form,
        spelling={"numpy": "special.poch"},
        precise="rf",
        scale=_gamma_ratio_scale,
    ),
    Function(
        sp.betainc_regularized,
        "betainc",
        build=lambda a, b, x: sp.betainc_regularized(a, b, 0, x),
        arity=4,
        domain=lambda a, b, start, x: below(0, a) & below(0, b) & ~below(x, 0) & ~below(1, x),
        lenient=True,
        rewrite=lambda a, b, start, x: (
            sp.betainc_regularized(a, b, 0, x) - sp.betainc_regularized(a, b, 0, start)
            if start != 0
            else None
        ),
        limits=lambda a, b, start, x: [
            (below(a, (a + b) * x), 1, -sp.betainc_regularized(b, a, 0, 1 - x)),
            (True, 0, sp.betainc_regularized(a, b, 0, x)),
        ],
        spelling=scipy("betainc({0}, {1}, {3})"),
        precise=lambda ctx, a, b, start, x: _betainc(ctx, a, b, x),
        ulps=32,
        scale=_gamma_ratio_scale,
        underflow=1e-290,
    ),
    _incomplete(
        sp.lowergamma,
        "lowergamma",
        log_form=lambda a, t: (LowerShare(a, t), LogAbsGamma(a)),
        precise=partial(_gammainc, is_upper=False),
    ),
    _incomplete(
        sp.uppergamma,
        "uppergamma",
        log_form=_upper_log_form,
        spelling={"numpy": "_uppergamma", "jax": "_uppergamma"},
        helpers={
            "numpy": _UPPER_GAMMA.format(xp="np", is_done="np.all(is_regular)"),
            "jax": _UPPER_GAMMA.format(xp="jnp", is_done="is_regular is True"),
        },
        precise=partial(_gammainc, is_upper=True),
        scale=_upper_scale,
    ),
    Function(
        sp.expint,
        rewrite=lambda n, t: t ** (n - 1) * sp.uppergamma(1 - n, t, evaluate=False),
    ),
    _incomplete(LowerShare, spelling=scipy("gammainc")),
    _incomplete(UpperShare, spelling=scipy("gammaincc")),
]
