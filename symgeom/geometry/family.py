"""A parametric family of distributions, and its information geometry."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.core.assumptions import check_assumptions

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.breakpoints import kinks
from symgeom.algebra.decimals import simplest_fractions
from symgeom.algebra.display import latex
from symgeom.algebra.signature import RealSymbols, Signature
from symgeom.algebra.support import as_sets, mapped, parts_of, read_support
from symgeom.algebra.timelimit import within
from symgeom.errors import InputError
from symgeom.fitting.result import Fit
from symgeom.geometry.checks import Candidate, inequality
from symgeom.geometry.connections import Connections
from symgeom.geometry.density import Density
from symgeom.geometry.distances import TIME_LIMIT, Distances
from symgeom.geometry.distribution import FamilyDistribution
from symgeom.geometry.ends import contains, with_ends
from symgeom.geometry.fisher import ClosedMetric, IntegralMetric
from symgeom.geometry.likelihood import FamilyLikelihood, best_fit, fit_family
from symgeom.geometry.log_density import LogDensity
from symgeom.geometry.manifold import Manifold, exact_point, is_symbolic
from symgeom.geometry.region import ParameterRegion
from symgeom.geometry.space_forms import family_distance
from symgeom.integrals.partials import numeric_derivatives
from symgeom.numeric.blocks import Array

_DIGITS = 100  # of the values in a divergence, whose terms cancel between close points


@dataclass(frozen=True, init=False, repr=False)
class Family(Manifold):
    """A family of distributions, given by its density alone.

    Results are in closed form where a rule applies. Otherwise they hold unevaluated integrals or
    sums, which ``float`` and ``evalf`` evaluate once the parameters have values.

    Parameters
    ----------
    density : Expr or str
        The density, or the probability of a point for a discrete variable.
    variables, params : Symbol or str, or a sequence of them
        All are real. Tensors and parameter values follow the order of `params`.
    support : Set, or one for each variable
        ``Reals``, an ``Interval``, ``Naturals0``, ``Integers``, a ``Range`` or a ``FiniteSet``. It
        may depend on the variables before it, and on the parameters.
    domain : condition or str, optional
        Inequalities on the parameters, such as ``"rho^2 < 1"``.

    Attributes
    ----------
    domain : Boolean
        The given condition, and those that the density needs in order to exist. Results hold in
        its interior, where the symbols' assumptions hold too.
    constants : tuple of Symbol
        Other symbols of the density or the support. They are held fixed.

    Raises
    ------
    InputError
        If the mass is not 1, or the density does not vanish fast enough at an end that moves.

    Examples
    --------
    >>> normal = Family("normpdf((x - mu)/sigma)/sigma", "x", ["mu", "sigma"], sp.Reals)
    >>> normal.domain
    sigma > 0
    >>> normal.metric().tolist()
    [[sigma**(-2), 0], [0, 2/sigma**2]]
    >>> normal.scalar_curvature()
    -1
    >>> round(normal.distance([0, 1], [1, 2]), 8)
    1.18938093
    """

    density: sp.Expr
    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    support: tuple[sp.Set, ...]
    domain: sp.Basic
    constants: tuple[sp.Symbol, ...]

    def __init__(
        self, density: Any, variables: Any, params: Any, support: Any, domain: Any = True
    ) -> None:
        self._declare(density, variables, params, support, domain)

    def _declare(
        self,
        density: Any,
        variables: Any,
        params: Any,
        support: Any,
        domain: Any,
        has_mass: bool = False,
    ) -> Self:
        """Read and check the family. It `has_mass` 1 if it is part of one that was checked."""
        sets = as_sets(support)
        signature = Signature.read(variables, params, [density, *sets, domain], exact=True)
        density, given = signature.formula(density, "the density"), signature.condition(domain)
        cells = read_support(signature.variables, sets)
        _check_names(signature, sp.Tuple(density, parts_of(cells)).free_symbols, given)
        self.__dict__.update(
            density=density,
            variables=signature.variables,
            params=signature.params,
            support=tuple(sets),
            constants=signature.undeclared(density, parts_of(cells)),
            _cells=cells,
            _given=given,
        )
        candidate = self._candidate(given)
        needed = within(TIME_LIMIT, partial(candidate.conditions, has_mass), "checking the density")
        conditions = (inequality(candidate.real.outward(positive)) for positive in needed)
        self.__dict__["domain"] = sp.And(given, *conditions)
        return self

    def expectation(self, expr: Any) -> sp.Expr:
        """Return the mean of a formula in the variables and parameters.

        Examples
        --------
        >>> Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0).expectation("k^2")
        r*(r + 1)
        """
        signature = self._signature(expr)
        formula = signature.formula(expr, "the expression")
        others = RealSymbols(foreign := set(signature.undeclared(formula)) - set(self.constants))
        inner = self._real.exact(others.inward(formula))
        mean = partial(self._density.mean, inner, every_case=bool(foreign))
        return others.outward(self._derive("the expectation", mean))

    def entropy(self) -> sp.Expr:
        """Return −E[log p].

        Examples
        --------
        >>> Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo)).entropy()
        1 - log(b)
        """
        return self._derive("the entropy", lambda: self._density.mean(-self._density.log))

    def kl(self, a: Any, b: Any) -> Any:
        """Return KL(p_a ‖ p_b), which is infinite if p_a has mass outside the support of p_b.

        `a` and `b` hold values in declared order, or by name. The result is a formula if they hold
        sympy objects or text, or if the family has constants. Otherwise it is a float.

        Examples
        --------
        >>> exponential = Family("b*exp(-b*x)", "x", "b", sp.Interval(0, sp.oo))
        >>> exponential.kl("b", "c").expand()
        log(b) - log(c) - 1 + c/b
        >>> round(exponential.kl(1, 2), 8)
        0.30685282
        """
        is_numeric = not (is_symbolic(a, b) or self.constants)
        points = [exact_point(self._signature, self.params, p, self.domain) for p in (a, b)]
        values = [simplest_fractions(value) for point in points for value in point.values()]
        if is_numeric:
            self._region.read([list(map(float, p.values())) for p in points])
        others, formula, is_within = self._kl
        at = dict(zip((*self._checked.params, *others), values, strict=True))
        at |= {self._real.inward(c): c for c in self.constants}
        if (condition := is_within.xreplace(at)) == sp.false:
            return np.inf if is_numeric else sp.oo
        if is_numeric:  # sympy would form gamma(10⁹) as a whole number
            at = {symbol: value.evalf(_DIGITS) for symbol, value in at.items()}
        value = sp.S.Zero if points[0] == points[1] else formula.xreplace(at)
        value = sp.Piecewise((value, condition), (sp.oo, True))
        return float(value.evalf(17)) if is_numeric else value

    def efron_curvature(self) -> sp.Expr:
        """Return γ², the square of Efron's curvature. It is 0 in a full exponential family.

        With several parameters it is the squared norm of the e-connection's embedding curvature.
        """
        return self._derive("Efron's curvature", self._connections.efron_curvature)

    def bias(self) -> sp.ImmutableMatrix:
        """Return b, of shape (d, 1): the estimate from n rows has the bias b/n + O(1/n²).

        Examples
        --------
        >>> Family("normpdf((x - m)/s)/s", "x", "m s", sp.Reals).bias().T
        Matrix([[0, -3*s/4]])
        """
        return self._derive("the bias", self._connections.bias)

    def bind(self, values: Mapping = {}, /, **named: Any) -> "Family":
        """Return the family with numbers for some constants or parameters, given by name."""
        free = Signature(self.variables, (*self.params, *self.constants), exact=True)
        given = free.by_param(values, named)
        at = exact_point(self._signature, tuple(given), given, self.domain)
        at = {symbol: simplest_fractions(value) for symbol, value in at.items()}
        for symbol, value in at.items():
            if check_assumptions(value, symbol) is False:
                raise InputError(f"{symbol} = {value} breaks the assumptions of that symbol.")
        params = [p for p in self.params if p not in at]
        support = [s.subs(at) if isinstance(s, sp.Basic) else s for s in self.support]
        density = self.density.xreplace(at).rewrite(sp.catalan, sp.gamma)  # as beta(1/2, 3/2) is
        if density.has(sp.nan, sp.zoo):
            raise InputError(f"the formula divides by 0 at {at}. Declare its limit as a family.")
        parts = density, self.variables, params, support, self.domain.xreplace(at)
        bound = object.__new__(Family)._declare(*parts, has_mass=True)
        bound.__dict__["_given"] = self.__dict__["_given"].xreplace(at)
        return bound

    def __call__(self, values: Any = None, /, **named: Any) -> FamilyDistribution:
        """Return the distribution at values of all the parameters, in order or by name."""
        point = np.array(Signature((), self.params).floats(values, named), dtype=float)
        side = self
        if not self._region.contains(point):
            side = next((side for side in self._sides if side._region.contains(point)), self)
        return FamilyDistribution(side, side.kernels, side._region.read(point).ravel())

    def fit(self, X: ArrayLike, method: str = "e", start: Any = None) -> Fit[FamilyDistribution]:
        """Maximise the likelihood by scoring, within the domain.

        Parameters
        ----------
        X : array or DataFrame of shape (n, m)
        method : {"e", "m"}
            The metric of the steps: Fisher's, or the mean product of the scores over the rows.
        start : mapping or sequence, optional
            By default the fit finds its own.

        Raises
        ------
        ConvergenceError
            If no maximum is found. Its `attempt` holds the last values.

        Examples
        --------
        >>> fit = Family("r^k*exp(-r)/factorial(k)", "k", "r", sp.Naturals0).fit([3, 5, 2, 6])
        >>> round(fit.params["r"], 6), round(fit.stderr["r"], 6)
        (4.0, 1.0)
        """
        if method not in ("e", "m"):
            raise InputError(f"method is {method!r}, but a family is fitted by 'e' or 'm'.")
        rows = self.kernels.rows(X)

        def on(side: Family, values: Array | None = None) -> Fit[FamilyDistribution]:
            return fit_family(FamilyLikelihood(side.kernels, rows, method), values, side)

        if start is None:
            return best_fit(partial(on, side) for side in self._sides)
        first = self(start)
        return on(first.model, first.values)

    def __repr__(self) -> str:
        return (
            f"Family({self.density}, variables={list(self.variables)}, "
            f"params={list(self.params)}, support={list(self.support)}, domain={self.domain})"
        )

    def _repr_latex_(self) -> str:
        x, params = (", ".join(map(latex, group)) for group in (self.variables, self.params))
        density, domain = latex(self.density), latex(self.domain)
        condition = "" if self.domain == sp.true else rf", \quad {domain}"
        return rf"$p({x} \mid {params}) = {density}{condition}$"

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.density, self.variables, self.params, self.support, self.domain
        return Family, parts, {"_given": self.__dict__["_given"]}

    def _signature(self, given: Any) -> Signature:
        return Signature.read(self.variables, self.params, [given, *self.constants], exact=True)

    def _candidate(self, domain: sp.Basic) -> Candidate:
        """Return the family in symbols that assume what the domain and the support imply."""
        cells, free = self.__dict__["_cells"], (*self.params, *self.constants)
        real = RealSymbols(free)
        facts = Facts(real.exact(domain))
        positive = [s for s in free if s.is_nonnegative or facts.sign(real.inward(s)) == 1]
        for spans in zip(*cells, strict=True):
            if all(span.lo.is_nonnegative and not span.discrete for span in spans):
                positive.append(spans[0].x)
        signs = {s: {"positive": True, "integer": s.is_integer} for s in positive}
        real = RealSymbols(free, {x: {} for x in self.variables} | signs)
        formula = real.exact(self.density).rewrite((sp.Max, sp.Min), sp.Piecewise)
        formula, cells = with_ends(
            formula,
            mapped(cells, real.exact),
            map(real.inward, self.params),
            Facts(real.exact(domain)),
        )
        params, constants = (tuple(map(real.inward, s)) for s in (self.params, self.constants))
        return Candidate(formula, params, constants, cells, real.exact(domain), real)

    @cached_property
    def _sides(self) -> list["Family"]:
        """This family, and the others that its formula gives across a kink in the parameters.

        The rules need a sign for the c in |c|, and choose one for `domain`, but data may have the
        other.
        """
        given, sides = self.__dict__["_given"], [self]
        real = RealSymbols((*self.variables, *self.params))
        formula, declared = real.exact(self.density), Facts(real.exact(given))
        found = Facts(real.exact(self.domain))
        for _, switch in kinks(formula):
            is_even = switch.is_Symbol and formula.xreplace({switch: -switch}) == formula
            if is_even or declared.sign(switch) or not (sign := found.sign(switch)):
                continue
            if switch.free_symbols <= set(map(real.inward, self.params)):
                side = real.outward(sign * switch)
                with suppress(InputError):  # the formula may be no density there
                    parts = self.density, self.variables, self.params, self.support
                    sides += Family(*parts, given & inequality(-side))._sides
                given &= inequality(side)
                declared.add(sign * switch)
        return sides

    @cached_property
    def _checked(self) -> Candidate:
        return self._candidate(self.domain)

    @property
    def _real(self) -> RealSymbols:
        return self._checked.real

    @cached_property
    def _density(self) -> Density:
        checked = self._checked
        return Density(checked.formula, checked.params, checked.cells, Facts(checked.domain))

    @cached_property
    def _connections(self) -> Connections:
        density = self._density
        jumps = cache(lambda: [self._checked.jump(s, density.facts) for s in density.scores])
        return Connections(density, lambda: next(filter(None, jumps()), None))

    @cached_property
    def _distances(self) -> Distances:
        self.metric()  # under the time limit
        region, metric = self._region, self._connections.metric
        is_closed = not metric.has(sp.Integral, sp.Sum)
        numbers = (
            ClosedMetric(metric, region.params) if is_closed else IntegralMetric(self._density)
        )
        periods = [self._checked.period(p) for p in region.params]
        closed = None if any(periods) else family_distance(self._density, metric, region)
        return Distances(region, numbers, closed, periods)

    @cached_property
    def kernels(self) -> LogDensity:
        """log p, its scores and its support, as formulas in real symbols and as compiled code."""
        return LogDensity(self._density, self._region, self._connections)

    @cached_property
    def _kl(self) -> tuple[list[sp.Symbol], sp.Expr, sp.Basic]:
        """Symbols for the second point, the divergence, and the condition that it is finite."""
        own = self._density
        at = {p: sp.Dummy(p.name, **p.assumptions0) for p in own.params}
        facts = Facts(own.facts.condition & own.facts.condition.xreplace(at))
        both = Density(own.formula, own.params, own.cells, facts)
        ratio = own.log - own.log.xreplace(at)
        formula = within(TIME_LIMIT, lambda: both.mean(ratio), "deriving the divergence")
        return list(at.values()), numeric_derivatives(formula), contains(own.cells, at)

    @cached_property
    def _region(self) -> ParameterRegion:
        if self.constants:
            name = self.constants[0].name
            raise InputError(
                f"numbers need a value for {name}. Give it one with bind({name}=...), or declare "
                "it as a parameter."
            )
        return ParameterRegion(self._checked, self._density.facts)


def _check_names(signature: Signature, used: set[sp.Symbol], domain: sp.Basic) -> None:
    variables, params = signature.variables, signature.params
    if not params:
        raise InputError("a family needs at least one parameter. Name it in params.")
    if absent := [s for s in params if s not in used]:
        raise InputError(f"the density does not depend on {absent[0]}. Remove it from params.")
    if stray := list(sp.ordered(domain.free_symbols - (used - set(variables)))):
        raise InputError(
            f"the domain mentions {stray[0]}, which is not a parameter. Restrict a variable in "
            "the support."
        )
