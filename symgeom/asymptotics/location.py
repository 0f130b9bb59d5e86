"""Location models p(x|u) = f(x − u): their scoring steps, as numbers and as series."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.logic.boolalg import Boolean

from symgeom.algebra.display import latex
from symgeom.algebra.parser import as_expression
from symgeom.algebra.signature import Signature
from symgeom.asymptotics.density import Density
from symgeom.asymptotics.expansion import Expansions, Target
from symgeom.asymptotics.numerics import LocationNumerics
from symgeom.asymptotics.results import UNDECIDED, Expansion, Iteration, ScoringVerdict
from symgeom.asymptotics.verdicts import cases
from symgeom.errors import ConvergenceError, InputError
from symgeom.numeric.blocks import Array, as_floats
from symgeom.series.decimals import as_floats_again, exact
from symgeom.series.monomials import Y, exceeds
from symgeom.series.signs import sign

KINDS = ("e", "m", "g")
MOST_TERMS = 12

#: An iteration has diverged once it is this many times as far out as it started.
_ESCAPE = 1e6

_OVERSHOOT = "A step can overshoot, and the next then follows the verdict for u → −∞."


class LocationModel:
    """The model p(x|u) = f(x − u), fitted to data whose density is f, so that the optimum is 0.

    Parameters
    ----------
    f : Expr or str
        A density that is positive on the whole line. It need not be normalised or symmetric.
        Its other symbols are constants; the series state what they need of them.
    x : Symbol or str

    Attributes
    ----------
    u : Symbol
        The variable of every series.
    constants : tuple of Symbol
    conditions : Boolean
        What the constants must satisfy for finite mass and finite Fisher information.

    Raises
    ------
    InputError
        If f vanishes, jumps or oscillates, or has infinite mass or Fisher information.

    Examples
    --------
    >>> loc = LocationModel("(1 + x^2/5)^-3", "x")
    >>> loc.step_series("m")
    -u/6 - 5/(18*u) + O(u**(-3))
    >>> round(loc.step("m", 100), 6), loc.verdict("m"), loc.verdict("g")
    (-16.669435, converges linearly, diverges)
    """

    def __init__(self, f: Any, x: Any = "x") -> None:
        signature = Signature.read([x], (), [f])
        self.f, (self.x,) = signature.formula(f, "the density", real=True), signature.variables
        self.constants = tuple(sorted(signature.undeclared(self.f), key=str))
        if self.f.has(sp.oo, -sp.oo, sp.Indexed, sp.MatrixSymbol):
            raise InputError(f"the density must be a finite formula in Symbols, not {self.f}.")
        if not self.f.has(self.x):
            raise InputError(f"the density does not depend on {self.x}, so its mass is infinite.")
        letter = "u"
        while letter in map(str, self.constants):
            letter += "_"
        self.u = sp.Symbol(letter, positive=True)
        self._expansions = Expansions(self.f, self.x, self.u, self._g_area)
        self.conditions = self._expansions.conditions
        if not self._density.f.free_symbols - {self._density.x}:
            self._numbers  # noqa: B018 (its scan finds what the formula does not show)

    def __call__(self, values: Mapping[Any, Any] | None = None, /, **named: Any) -> "LocationModel":
        """Return the model in which some constants have values, given by symbol or by name."""
        chosen = Signature((self.x,), self.constants).by_param(values, named)
        for symbol, given in chosen.items():
            value = as_floats_again(exact(as_expression(given, self.constants)))
            if sp.check_assumptions(value, against=symbol) is False or value.has(sp.nan):
                raise InputError(f"{symbol} = {given} contradicts the assumptions on {symbol}.")
            chosen[symbol] = value
        return LocationModel(self.f.xreplace(chosen), self.x)

    @property
    def is_symmetric(self) -> bool:
        """Whether f is evidently symmetric about some point, so that Δu is odd."""
        return self._density.centred.is_even

    def mirrored(self) -> "LocationModel":
        """Return the model of f(−x), whose step at u is minus this model's step at −u."""
        return LocationModel(self.f.xreplace({self.x: -self.x}), self.x)

    def to_normal(self, x: ArrayLike) -> Any:
        """Return g(x) = Φ⁻¹(F(x)), with the shape of `x`."""
        return self._on_array(lambda points: self._numbers.to_normal(points)[0], x, "x")

    def to_normal_slope(self, x: ArrayLike) -> Any:
        """Return g′(x), with the shape of `x`."""
        return self._on_array(lambda points: self._numbers.to_normal(points)[1], x, "x")

    def score(self, u: ArrayLike) -> Any:
        """Return S = −E[(f′/f)(x − u)], with the shape of `u`."""
        return self._means(lambda t: -self._numbers.slope(t), u)

    def metric(self, kind: str, u: ArrayLike) -> Any:
        """Return J for `kind` in "e", "m" and "g", with the shape of `u`."""
        if _checked(kind) == "e":
            return self._on_array(lambda points: np.full(points.shape, self._fisher), u, "u")
        if kind == "g":
            return self._means(self._numbers.g_integrand, u)
        return self._means(lambda t: self._numbers.slope(t) ** 2, u)

    def step(self, kind: str, u: ArrayLike) -> Any:
        """Return Δu = S/J for `kind` in "e", "m" and "g", with the shape of `u`."""
        return self._on_array(lambda at: 1 / self.metric(kind, at) * self.score(at), u, "u")

    def iterate(
        self, kind: str, start: float, steps: int = 100, tolerance: float = 1e-10
    ) -> Iteration:
        """Run u ← u + Δu from `start`, with no damping, for at most `steps` steps.

        It has converged once ``|u|`` is below `tolerance` standard errors of one observation, and
        diverged once it is a million times as far out as at the start.

        Examples
        --------
        >>> LocationModel("(1 + x^2/5)^-3").iterate("g", 12.0).outcome
        'diverged'
        """
        if not isinstance(steps, Integral) or steps < 0 or np.ndim(start) or not tolerance > 0:
            raise InputError("start must be one number, steps a count, and tolerance positive.")
        _checked(kind)
        path, unit = [float(_finite(start, "start"))], self._fisher**-0.5
        while abs(path[-1]) > tolerance * unit:
            if abs(path[-1]) > _ESCAPE * max(abs(path[0]), unit):
                return Iteration(tuple(path), "diverged")
            if len(path) > steps:
                return Iteration(tuple(path), "unfinished")
            try:
                path.append(path[-1] + self.step(kind, path[-1]))
            except ConvergenceError as error:
                raise ConvergenceError(str(error), Iteration(tuple(path), "unfinished")) from None
        return Iteration(tuple(path), "converged")

    def step_series(self, kind: str, terms: int = 2) -> Expansion:
        """Return Δu as u → +∞, which probes the left tail of f.

        The result has `terms` terms. It has fewer if it is exact, or if the next one cannot be
        derived, and then its `note` says why. With symbolic constants it has more, where their
        order depends on the constants.

        Examples
        --------
        >>> LocationModel("1/cosh(x/2)^2").step_series("e", terms=3)
        -3 + 6*u*exp(-u) - 6*exp(-u) + O(u*exp(-2*u))
        """
        return self._series(("step", _checked(kind)), terms)

    def score_series(self, terms: int = 2) -> Expansion:
        """Return S as u → +∞. See `step_series`."""
        return self._series(("score",), terms)

    def metric_series(self, kind: str, terms: int = 2) -> Expansion:
        """Return J as u → +∞. See `step_series`."""
        return self._series(("metric", _checked(kind)), terms)

    def to_normal_series(self, terms: int = 2, side: int = 1) -> Expansion:
        """Return the tail of g: g(u) as u → +∞, or g(−u) if `side` is −1."""
        if side not in (1, -1):
            raise InputError(f"side must be 1 or -1, not {side!r}.")
        return self._series(("to_normal", int(side)), terms)

    def verdict(self, kind: str) -> ScoringVerdict:
        """Return whether the steps diverge, converge linearly or more slowly, as u → +∞.

        Examples
        --------
        >>> x, gamma = sp.Symbol("x"), sp.Symbol("gamma", positive=True)
        >>> verdict = LocationModel(sp.exp(-abs(x) ** gamma), x).verdict("g")
        >>> verdict.condition("converges linearly"), verdict.conditions
        (gamma > 1, gamma > 1/2)
        """
        expansions, target = self._expansions, ("step", _checked(kind))
        leading = expansions.derive(target, 1)
        found = cases(
            lambda terms: expansions.derive(target, terms).terms,
            leading.region,
            lambda symbol, value: self._cases_at(kind, symbol, value),
        )
        m, c = leading.terms[0]
        stays = exceeds(Y, m) or (m == Y and sign(leading.region.enter(c + 1)) in (0, 1))
        return ScoringVerdict(
            {outcome: expansions.outward(when) for outcome, when in found.items()},
            expansions.outward(leading.region.conditions),
            expansions.outward(c * leading.region.leave((m / Y).at(self.u))),
            "" if stays or self.is_symmetric else _OVERSHOOT,
        )

    def _cases_at(self, kind: str, symbol: sp.Symbol, value: sp.Expr) -> dict[str, Boolean]:
        try:
            return self({symbol.name: self._expansions.outward(value)}).verdict(kind).cases
        except InputError:
            return {UNDECIDED: sp.true}

    def _series(self, target: Target, terms: int) -> Expansion:
        return self._expansions.expansion(target, check_terms(terms))

    @property
    def _density(self) -> Density:
        return self._expansions.density

    @cached_property
    def _numbers(self) -> LocationNumerics:
        if free := self._density.f.free_symbols - {self._density.x}:
            name = min(s.name for s in free)
            raise InputError(f"numbers need a value for {name}. Call the model: loc({name}=2).")
        with _quietly("the mass of the density"):
            return LocationNumerics(self._density)

    @cached_property
    def _fisher(self) -> float:
        return self.metric("m", 0.0)

    def _g_area(self) -> sp.Expr | None:
        if self._density.f.free_symbols - {self._density.x}:
            return None
        with _quietly("the integral of g′² + (log g′)′²"):
            return sp.Float(self._numbers.g_area, 12)

    def _means(self, h: Callable[[Array], Array], u: ArrayLike) -> Any:
        return self._on_array(lambda at: np.array([self._numbers.mean(h, v) for v in at]), u, "u")

    def _on_array(self, function: Callable[[Array], Array], values: ArrayLike, name: str) -> Any:
        points = _finite(values, name)
        if not points.size:
            return points.copy()
        with _quietly(f"the value at |{name}| = {np.abs(points).max():g}"):
            result = function(points.ravel()).reshape(points.shape)
            if not np.isfinite(result).all():
                raise ConvergenceError("it leaves the range of double precision")
        return result if points.ndim else float(result)

    def __reduce__(self) -> tuple[Any, ...]:
        return LocationModel, (self.f, self.x)

    def __repr__(self) -> str:
        return f"LocationModel({self.f}, {self.x})"

    def _repr_latex_(self) -> str:
        x, u = latex(self.x), latex(self.u)
        return rf"$p({x} \mid {u}) = f({x} - {u}), \quad f({x}) \propto {latex(self.f)}$"


@contextmanager
def _quietly(what: str) -> Iterator[None]:
    """Let intermediate values overflow, as results are checked, and name what failed."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ConvergenceError as error:
        if str(error).endswith("."):
            raise
        raise ConvergenceError(
            f"{what} cannot be computed: {error}. Far out, use the series; otherwise check that "
            "the mass and the Fisher information are finite, and not barely so."
        ) from None


def check_terms(terms: int) -> int:
    """Return `terms` if a series can have that many."""
    if not isinstance(terms, Integral) or not 1 <= terms <= MOST_TERMS:
        raise InputError(f"terms must be a whole number from 1 to {MOST_TERMS}, not {terms!r}.")
    return int(terms)


def _checked(kind: str) -> str:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind must be 'e', 'm' or 'g', not {kind!r}.")
    return kind


def _finite(values: ArrayLike, name: str) -> Array:
    if not np.isfinite(array := as_floats(values, name)).all():
        raise InputError(f"{name} holds NaN or an infinite value. Give finite numbers.")
    return array
