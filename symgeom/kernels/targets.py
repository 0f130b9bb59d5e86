"""The dialects of exported source: C99, JAX and PyTorch. NumPy's is that of the kernels.

A name that starts with ``sg_`` or ``_`` is a helper, which the exported file defines if it is used.
"""

from symgeom.kernels.printer import PYTHON_LOGIC, Dialect, calls

_ELEMENTARY = (
    "exp expm1 log log1p sqrt floor Ceiling=ceil "
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
)

C99 = Dialect(
    "C99",
    calls("", f"{_ELEMENTARY} Abs=fabs Fold=fabs erf erfc Gamma=tgamma Loggamma=lgamma")
    | {
        "inf": "INFINITY",
        "nan": "NAN",
        "booleantrue": "1",
        "booleanfalse": "0",
        "and": " && ",
        "or": " || ",
        "not": "(!{0})",
        "select": "({0} ? {1} : {2})",
        "pow": "pow({0}, {1})",
        "atan2": "atan2({0}, {1})",
        "shift": "fmax({0}, {1})",
        "max": "sg_max({0}, {1})",
        "min": "sg_min({0}, {1})",
        "mod": "sg_mod({0}, {1})",
        "sign": "sg_sign({0})",
        "polygamma": "sg_polygamma({0}, {1})",
    },
)

C99_HELPERS = {
    "sg_max": "static double sg_max(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "sg_min": "static double sg_min(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "sg_sign": "static double sg_sign(double t) { return t > 0 ? 1.0 : t < 0 ? -1.0 : t; }",
    "sg_mod": """\
/* The remainder with the sign of b. */
static double sg_mod(double a, double b)
{
    const double r = fmod(a, b);
    return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}""",
    "sg_polygamma": """\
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
}""",
}

_DIFFERENTIABLE = PYTHON_LOGIC | {"not": "({0} ^ True)", "fold": "_fold({0})"}
_FOLD = '''\
def _fold(t):
    """|t|, with the slope 1 at 0 that the branches for t >= 0 rely on."""
    return {}.where(t >= 0, t, -t)'''

JAX = Dialect(
    "JAX",
    _DIFFERENTIABLE
    | calls("jnp.", f"{_ELEMENTARY} abs sign")
    | calls("special.", "erf erfc erfinv gamma Loggamma=gammaln Ei=expi")
    | {
        "inf": "jnp.inf",
        "nan": "jnp.nan",
        "select": "jnp.where({0}, {1}, {2})",
        "pow": "jnp.power({0}, {1})",
        "atan2": "jnp.atan2({0}, {1})",
        "shift": "jnp.maximum({0}, {1})",
        "max": "jnp.maximum({0}, {1})",
        "min": "jnp.minimum({0}, {1})",
        "mod": "jnp.mod({0}, {1})",
        "polygamma": "special.polygamma(int({0}), {1})",
        "lowergamma": "(special.gamma({0})*special.gammainc({0}, {1}))",
        "uppergamma": "(special.gamma({0})*special.gammaincc({0}, {1}))",
    },
)

JAX_HELPERS = {"_fold": _FOLD.format("jnp")}

TORCH = Dialect(
    "PyTorch",
    _DIFFERENTIABLE
    | calls("torch.", f"{_ELEMENTARY} abs erf erfc erfinv Loggamma=lgamma")
    | {
        "inf": "torch.inf",
        "nan": "torch.nan",
        "select": "_where({0}, {1}, {2})",
        "pow": "torch.pow({0}, {1})",
        "atan2": "_paired(torch.atan2, {0}, {1})",
        "shift": "_paired(torch.maximum, {0}, {1})",
        "max": "_paired(torch.maximum, {0}, {1})",
        "min": "_paired(torch.minimum, {0}, {1})",
        "mod": "_paired(torch.remainder, {0}, {1})",
        "sign": "_sign({0})",
        "gamma": "_gamma({0})",
        "polygamma": "_polygamma(int({0}), {1})",
    },
)

TORCH_HELPERS = {
    "_fold": _FOLD.format("torch"),
    "_where": '''\
def _where(condition, a, b):
    """torch.where, which by itself would round two plain numbers to float32."""
    condition = torch.as_tensor(condition)
    return torch.where(condition, a if torch.is_tensor(a) else _real(a, condition), b)''',
    "_paired": """\
def _paired(function, a, b):
    like = a if torch.is_tensor(a) else b
    return function(_real(a, like), _real(b, like))""",
    "_sign": """\
def _sign(t):
    return torch.where(torch.isnan(t), t, torch.sign(t))""",
    "_gamma": """\
def _gamma(t):
    size = torch.exp(torch.lgamma(t))
    return torch.where((t < 0) & (torch.floor(t) % 2 == 1), -size, size)""",
    "_polygamma": '''\
def _polygamma(n, t):
    """Through the zeta function, as torch.polygamma(1, t) has only nine digits."""
    if n == 0:
        return torch.digamma(t)
    return (-1.0) ** (n + 1) * math.factorial(n) * torch.special.zeta(n + 1.0, t)''',
}
