"""`Reference`: a typed density q, which takes the place of the standard normal."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy import special

from symgeom.algebra import display
from symgeom.algebra.breakpoints import exact_breakpoints, named_points
from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.algebra.functions.nodes import Log1p
from symgeom.algebra.signature import Signature
from symgeom.algebra.support import as_interval
from symgeom.algebra.timelimit import attempt
from symgeom.codegen import Kernel, Program, compile
from symgeom.codegen.declared import unfold
from symgeom.codegen.ranges import in_range
from symgeom.codegen.runner import runner_for
from symgeom.convexity.profiles.infimum import infimum
from symgeom.convexity.profiles.removable import filled
from symgeom.convexity.split import T
from symgeom.errors import InputError
from symgeom.gradient.box import Box
from symgeom.gradient.laws import SMOOTH
from symgeom.gradient.pointwise.factors import Vector
from symgeom.gradient.pointwise.jets import prepared
from symgeom.numeric.blocks import Array, as_floats
from symgeom.numeric.quantiles import Quantiles
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose

_MASS_TOLERANCE = 1e-7  # doubles come no nearer than this to the mass beside a pole such as 1/√t
_SOLVE_SECONDS = 3
_BITS = 5000  # for derivatives that cancel beside a breakpoint


@dataclass(frozen=True, init=False, repr=False)
class Reference:
    """A density on an interval, to use for each coordinate of g in a `GradientModel`.

    The methods act on each entry of an array. Probabilities and quantiles keep their relative
    accuracy in both tails.

    Parameters
    ----------
    density : sympy expression or text
        Its mass must be 1, to 1e-7.
    variable : symbol or name
    support : sympy.Interval, or a pair of numbers

    Examples
    --------
    >>> import symgeom as sg
    >>> logistic = sg.Reference("exp(-y)/(1 + exp(-y))^2", "y")
    >>> logistic.ppf([1e-300, 0.75]).round(6)
    array([-690.775528,    1.098612])
    >>> sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c", reference=logistic).score()[0]
    -V'(g)[g_c] + tr(G^-1 G_c)
    """

    density: sp.Expr
    variable: sp.Symbol
    support: sp.Interval

    width = 1

    def __init__(self, density: Any, variable: Any, support: Any = sp.S.Reals) -> None:
        signature, (expr,) = Signature.closed([density], variable, ())
        if len(variables := signature.variables) > 1:
            raise InputError(
                f"a Reference has one variable, not {len(variables)}. Give the model a list of "
                "references, or a distribution in several variables."
            )
        expr = signature.formula(expr, "the density", real=True)
        support = as_interval(support, "support")
        vars(self).update(density=expr, variable=variables[0], support=support)
        if not abs((mass := self._quantiles.mass) - 1) <= _MASS_TOLERANCE:
            remedy = "Divide it by that" if 0 < mass < 1e100 else "Check the formula and support"
            raise InputError(f"the density has mass {mass:.10g} on {support}, not 1. {remedy}.")

    @cached_property
    def box(self) -> Box:
        """The support, in doubles."""
        return Box((self.support,))

    @cached_property
    def _formula(self) -> sp.Expr:
        return unfold(self.density.xreplace({self.variable: T}))

    @cached_property
    def _logarithm(self) -> sp.Expr:
        return _logarithm(self._formula, self.support)

    @cached_property
    def _stable(self) -> sp.Expr:
        return prepared(filled(self._logarithm), [T])

    @cached_property
    def _exact_breakpoints(self) -> list[sp.Expr]:
        points = sorted(exact_breakpoints([self._logarithm], T), key=float)
        return [p for p in points if self.support.inf < p < self.support.sup]

    @property
    def breakpoints(self) -> list[float]:
        """The points inside the support at which the formula of log q is not analytic."""
        return list(map(float, self._exact_breakpoints))

    @cached_property
    def smoothness(self) -> int:
        """How many derivatives of log q are functions, with no Dirac delta, up to three."""
        return smoothness(self._logarithm, self._exact_breakpoints)

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether log q is proved concave, by a bound on its second derivative."""
        V = -self._logarithm.as_independent(T, as_Add=True)[1]
        V = V.xreplace({number: sp.Rational(number) for number in V.atoms(sp.Float)})
        return bool(attempt(_SOLVE_SECONDS, lambda: infimum(V).value >= 0))

    def log_density(self, y: Vector) -> sp.Expr:
        """Return log q as a sympy expression, at a point `y` of one entry."""
        return branchwise(self._logarithm, [T]).xreplace({T: y[0]})

    def log_density_steps(self, program: Program, y: Vector, rounding: float = 0) -> sp.Expr:
        """Return log q in the stable form that kernels take, with its kinks rounded on request."""
        (t,), corrections = y, []
        for point, jump in self._kinks if rounding else ():
            # At the kink itself, the formula and its correction could take opposite branches.
            t = program.let(
                t + sp.Piecewise((np.spacing(abs(point) + 1e-99), sp.Eq(t, point)), (0, True))
            )
            u, width = program.let(t - point), rounding * np.ptp(self.from_normal([-1, 1])) / 2
            size = sp.Piecewise((u, u > 0), (-u, True))
            corrections.append(jump / 2 * (sp.sqrt(u**2 + width**2) - size))
        return program.let(sp.Add(self._stable.xreplace({T: t}), *corrections))

    @cached_property
    def _kinks(self) -> list[tuple[float, float]]:
        """The points at which the slope of log q jumps, and by how much."""
        slope = derivative(branchwise(self._logarithm, [T]), T)
        sides = {float(point): _beside(slope, point) for point in self._exact_breakpoints}
        if cusps := [point for point, values in sides.items() if not _agree(values.T)]:
            raise InputError(
                f"the reference has a cusp at {cusps[0]:g}, so the likelihood has a peak for every "
                "row, and scoring cannot find the highest. Round the cusp."
            )
        return [(point, s[0, 1] - s[0, 0]) for point, s in sides.items() if not _agree(s)]

    @cached_property
    def _quantiles(self) -> Quantiles:
        # Only log(1 + t) has a form for a t that overflows, and absolute accuracy is enough here.
        wide = in_range([self._stable.replace(Log1p, lambda t: sp.log(1 + t, evaluate=False))])
        runner = runner_for(Program([T]), wide, "numpy")

        def raw(y: Array) -> Array:
            return runner.run(y[np.newaxis], np.empty(0))[0]

        anchors = [float(p) for p in named_points(self._formula, T) if p.is_real] + self.breakpoints
        ends = float(self.support.inf), float(self.support.sup)
        table = Quantiles(lambda y: np.fmax(raw(y), -np.inf), *ends, anchors)
        middles = table.edges[:-1] / 2 + table.edges[1:] / 2
        self._require_positive(middles[~np.isfinite(raw(middles))], anchors)
        return table

    def _require_positive(self, doubtful: Array, anchors: list[float]) -> None:
        """Tell a density that is not positive from a logarithm that has only overflowed."""
        distance = np.abs(np.subtract.outer(doubtful, [0, *anchors])).min(axis=1)
        nearest = doubtful[np.argsort(np.abs(np.log(distance + 1e-300)))[:4]]
        for y in nearest[np.abs(nearest) < 1e6]:
            value = self._formula.xreplace({T: sp.Rational(y)}).evalf(maxn=1000)
            if not value.is_positive and y not in (*anchors, *map(float, self.support.boundary)):
                raise InputError(
                    f"the density is {value.evalf(3)} at {self.variable} = {y:g}, but must be "
                    "positive on its support. Give the interval where it is, as `support`."
                )

    @cached_property
    def _kernel(self) -> Kernel:
        return compile(self._logarithm, [T], backend="numpy")

    def logpdf(self, y: ArrayLike) -> Array:
        """Return log q, which is −∞ outside the support."""

        def values(t: Array) -> Array:
            is_outside = (t < float(self.support.inf)) | (t > float(self.support.sup)) | np.isinf(t)
            return np.where(is_outside, -np.inf, self._kernel(np.where(is_outside, np.nan, t)))

        return _entrywise(values, y)

    def pdf(self, y: ArrayLike) -> Array:
        """Return q."""
        return np.exp(self.logpdf(y))

    def to_normal(self, y: ArrayLike) -> Array:
        """Return the standard normal quantile of the probability below `y`."""
        return _entrywise(self._quantiles.to_normal, y)

    def from_normal(self, z: ArrayLike) -> Array:
        """Undo `to_normal`."""
        y = _entrywise(self._quantiles.from_normal, z)
        return y if self.box.is_whole else np.clip(y, self.box.low[0], self.box.high[0])

    def cdf(self, y: ArrayLike) -> Array:
        """Return the probability below `y`."""
        return special.ndtr(self.to_normal(y))

    def ppf(self, p: ArrayLike) -> Array:
        """Return the quantiles at the probabilities `p`."""
        return self.from_normal(normal_scores(p))

    def sample(self, n: int = 1, rng: int | np.random.Generator | None = None) -> Array:
        """Return n exact draws, shape (n,), by inverting the distribution function."""
        return self.from_normal(normal_draws(n, 1, rng)[:, 0])

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.density, self.variable, self.support)

    def __repr__(self) -> str:
        support = "" if self.support == sp.S.Reals else f", {self.support}"
        return f"Reference({self.density}, {self.variable}{support})"

    def _repr_latex_(self) -> str:
        y = display.latex(self.variable)
        return rf"$\displaystyle q({y}) = {display.abridged(self.density)}$"


def normal_draws(n: int, m: int, rng: int | np.random.Generator | None) -> Array:
    """Return standard normal draws of shape (n, m), for a user's n and rng."""
    try:
        return np.random.default_rng(rng).standard_normal((operator.index(n), m))
    except (TypeError, ValueError):
        raise InputError(
            f"n is {n!r} and rng is {rng!r}. Give a whole number n ≥ 0, and as rng a seed ≥ 0 "
            "or a NumPy Generator."
        ) from None


def normal_scores(p: ArrayLike) -> Array:
    """Return the standard normal quantiles at a user's probabilities."""
    levels = as_floats(p, "the probabilities")
    if ((levels < 0) | (levels > 1)).any():
        raise InputError("a probability lies outside [0, 1]. Give fractions, not percentages.")
    return special.ndtri(levels)


def _entrywise(f: Callable[[Array], Array], given: ArrayLike) -> Array:
    values = as_floats(given, "the points")
    return f(values.ravel()).reshape(values.shape)[()]


def _logarithm(density: sp.Expr, support: sp.Interval) -> sp.Expr:
    """Return log q as a sum over the positive factors of q, so that a tail cannot underflow."""
    t = sp.Dummy(positive=True) if support.inf >= 0 else T
    plain = density.replace(sp.sech, lambda u: 1 / sp.cosh(u)).xreplace({T: t})
    folded = sp.piecewise_fold(plain)
    pieces = folded.args if folded.is_Piecewise else [(folded, True)]
    logs = [(sp.expand_log(sp.log(q)) if q != 0 else -sp.oo, when) for q, when in pieces]
    return sp.Piecewise(*logs).xreplace({t: T})


def smoothness(f: sp.Expr, points: list[sp.Expr] | None = None) -> int:
    """Return how many derivatives of f(T) hold no Dirac delta and no pole, up to `SMOOTH`."""
    points, f = exact_breakpoints([f], T) if points is None else points, branchwise(f, [T])
    for order in range(SMOOTH):
        if not all(_agree(_beside(f, point).reshape(1, -1)) for point in points):
            return order
        f = derivative(f, T)
    return SMOOTH


def _beside(f: sp.Expr, point: sp.Expr) -> Array:
    """Return f to the left and right of a point, in a row for each of two tiny distances."""
    with precision(_BITS) as ctx:
        at = [enclose(point, {}, ctx).mid + side * h for h in (1e-200, 1e-100) for side in (-1, 1)]
        return np.reshape([float(enclose(f, {T: t}, ctx).mid) for t in at], (2, 2))


def _agree(rows: Array) -> bool:
    """Say whether the entries within each row are finite, and equal but for rounding."""
    return bool(np.isfinite(rows).all()) and np.allclose(rows, rows[:, :1], rtol=1e-9, atol=1e-9)
