"""The certificate of a potential: a proof, else a counterexample, else an error that says so."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom.convexity.condition import Admissible, as_condition, why_necessary
from symgeom.convexity.covariates import trial_values, without_shift
from symgeom.convexity.domain import WHOLE_SPACE, Domain
from symgeom.convexity.ends import failing_end, require_ends, without_links
from symgeom.convexity.exact import (
    Substitution,
    Vector,
    exact_split,
    is_finite,
    locate,
    with_exact_quadratic,
)
from symgeom.convexity.joint.aggregates import without_aggregate
from symgeom.convexity.joint.boxes import require_definite_on_box
from symgeom.convexity.joint.polynomials import doubtful_points, without_polynomials
from symgeom.convexity.membership import Membership
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.refutation import (
    Hessian,
    least_convex_points,
    search_witness,
    slow_direction,
    witness_among,
)
from symgeom.convexity.region import ProvedRegion, find_region, require_crossing, required_region
from symgeom.convexity.sizes import Obstacle, Unproved, if_proved
from symgeom.convexity.smoothness import require_differentiable
from symgeom.convexity.split import Split
from symgeom.convexity.terms.minors import require_definite_around
from symgeom.convexity.terms.rewriting import with_more_ridges
from symgeom.errors import InputError, NotConvexError, UncertifiedError
from symgeom.numeric.blocks import Array

ASSUMED = "assumed: neither proved nor refuted"
MORE_QUADRATIC = "Add a positive quadratic term, or enlarge the one there is."

_MANY_RIDGES = 16  # beyond this, seeking a counterexample is quicker than a proof that fails
_BY_BOUNDS = "proved by lower bounds on the Hessians of the terms"
_NO_RULE = "no rule bounds the Hessian and the growth for a range of values"
_FOR_VALUES = "Choose other values."
_FOR_COVARIATES = (
    "A model must hold for every value of its covariates. Write a scale as exp(c + d*z), and "
    "to use a logarithm, transform the column beforehand or declare its symbol positive "
    "(--positive NAME in a command)."
)

Numbers = Sequence[float | sp.Expr] | Array


class Certificate:
    """Decides which values of the parameters make G positive definite and ψ superlinear.

    Parameters
    ----------
    split : Split
        The potential. Nothing is derived until it is asked for.
    hessian : callable
        G in floats, of shape (n, m, m), for points of shape (n, m) and values of the parameters.
        It only proposes counterexamples, so no verdict rests on its accuracy.
    psi : Expr, optional
        The formula that was split, from which the quadratic is taken without rounding.
    domain : Domain, optional
        The support, the reference's support and the covariates. Values of the covariates follow
        those of the parameters in a call of `hessian`, and the point in a witness.

    Examples
    --------
    >>> from symgeom.convexity.split import split_potential
    >>> x, a = sp.symbols("x a", real=True)
    >>> split = split_potential(x**2 / 2 + a * sp.cos(x), [x], [a])
    >>> certificate = Certificate(split, lambda x, u: 1 - u[0] * np.cos(x)[:, np.newaxis])
    >>> certificate.admissible.condition
    Abs(a) < 1
    >>> certificate.holds([0.5]), certificate.holds([1.0])
    (True, False)
    """

    def __init__(
        self,
        split: Split,
        hessian: Callable[[Array, Array], Array],
        psi: sp.Expr | None = None,
        domain: Domain = WHOLE_SPACE,
    ) -> None:
        self.split, self.domain, self._hessian, self._psi = split, domain, hessian, psi

    @cached_property
    def region(self) -> ProvedRegion | None:
        """The sufficient condition in the form that a barrier needs, or None if there is none."""
        return None if self._general is None else self._general[0]

    @cached_property
    def admissible(self) -> Admissible:
        """The sufficient condition as a sympy Boolean, and whether it is also necessary."""
        if self._general is None:
            reason = if_proved(self._obstacle) or _NO_RULE
            return Admissible(None, False, reason + "; given values are still checked")
        condition, proof = as_condition(self._general[0]), self._general[1]
        if condition is sp.true:
            return Admissible(condition, True, proof)
        why = if_proved(self._why_necessary)
        if why and not sp.Tuple(*self.split.parts()).has(sp.Float):
            condition = as_condition(self._general[0], rounded=False)
        necessity = f"; necessary because {why}" if why else ""
        return Admissible(condition, why is not None, proof + necessity)

    def holds(self, values: ArrayLike) -> bool:
        """Return whether these values, in the order of the parameters, are proved admissible."""
        try:
            numbers = self._read(values)
            if self._is_inside(numbers):
                return True
            exact = self._substituted(numbers)
            if len(exact.ridges) > _MANY_RIDGES:
                self._refute(numbers, self._refute_convexity)
        except (InputError, NotConvexError):
            return False
        return self._proof(exact, numbers) is not None

    def refute(self, values: ArrayLike) -> None:
        """Raise what `check` would if convexity or growth is refuted, but attempt no proof."""
        numbers = self._read(values)
        if not self._is_inside(numbers):
            self._refute(numbers, self._refute_convexity, self._refute_growth)

    def check(self, values: ArrayLike, assume_convex: bool = False) -> str:
        """Return how these values, in the order of the parameters, are proved admissible.

        Raises
        ------
        NotConvexError
            If they are refuted.
        UncertifiedError
            If they are neither proved nor refuted, unless `assume_convex` is true.
        InputError
            If they break a declared sign, or leave ψ undefined or not differentiable.
        """
        numbers = self._read(values)
        if self._general is not None and self._is_inside(numbers):
            return self._general[1]
        exact = self._substituted(numbers)
        if is_large := len(exact.ridges) > _MANY_RIDGES:
            self._refute(numbers, self._refute_convexity)
        if (proof := self._proof(exact, numbers)) is not None:
            return proof
        searches = [self._refute_convexity] * (not is_large)
        self._refute(numbers, self._refute_smoothness, *searches, self._refute_growth)
        if assume_convex:
            return ASSUMED
        claim = "strictly convex" + self.domain.is_onto * (
            " with g onto the reference's support"
            if self.domain.support or self.domain.image
            else " and superlinear"
        )
        claim += " for every value of the covariates" * bool(self.domain.covariates)
        raise uncertified(self._naming(numbers), claim, self._advice)

    @cached_property
    def _unrounded(self) -> Split:
        """The split on its domain. Until they have values, covariates count as parameters."""
        split = self.split if self._psi is None else with_exact_quadratic(self.split, self._psi)
        return replace(split, params=(*split.params, *self.domain.covariates), domain=self.domain)

    @cached_property
    def _exact(self) -> Split:
        return exact_split(self._unrounded)

    @cached_property
    def _has_floats(self) -> bool:
        ends = (*(self.domain.support or ()), *(self.domain.image or ()))
        return bool(sp.Tuple(*self.split.linear, *self.split.parts(), *ends).has(sp.Float))

    @cached_property
    def _general(self) -> tuple[ProvedRegion, str] | None:
        return if_proved(lambda: _prove(self._exact, self._conditions(), self._has_floats))

    def _obstacle(self) -> str | None:
        try:
            required = self._conditions()
            require_ends(with_more_ridges(self._exact, required), required, self._has_floats)
        except Obstacle as obstacle:
            return str(obstacle)
        return None

    @cached_property
    def _membership(self) -> Membership | None:
        return None if self.region is None else Membership(self.region, self.split.params)

    @cached_property
    def _signed(self) -> list[tuple[int, sp.Symbol]]:
        return [(i, p) for i, p in enumerate(self.split.params) if p.is_nonnegative]

    @cached_property
    def _coefficients(self) -> list[sp.Expr]:
        """The parts of the potential that hold a function of the parameters."""
        return [e for e in dict.fromkeys((*self.split.linear, *self.split.parts())) if e.args]

    def _conditions(self) -> ParameterConditions:
        """Return the declared signs, and the conditions under which ψ is defined."""
        signs = {p: bool(p.is_positive) for _, p in self._signed}
        required = ParameterConditions(signs, self.domain.covariates)
        required.defined(map(Substitution(), self._coefficients), self.split.params)
        return required

    def _read(self, values: ArrayLike) -> Array:
        numbers, params = np.asarray(values, dtype=float), self.split.params
        if numbers.shape != (len(params),):
            raise InputError(f"expected {len(params)} parameter values, got shape {numbers.shape}")
        if not all(map(math.isfinite, numbers.tolist())):
            k = int(np.isfinite(numbers).argmin())
            raise InputError(f"the parameter {params[k]} is {numbers[k]}. Give it a finite value.")
        for i, p in self._signed:
            if numbers[i] < 0 or (numbers[i] == 0 and p.is_positive):
                sign = "positive" if p.is_positive else "nonnegative"
                raise InputError(
                    f"{p} = {numbers[i]:g}, but {p} was declared {sign}. Change the value, or "
                    "declare the parameter without a sign."
                )
        return numbers

    def _is_inside(self, numbers: Array) -> bool:
        return self._membership is not None and self._membership(numbers)

    def _values(self, numbers: Numbers) -> dict[sp.Symbol, sp.Expr]:
        """Return exact values of the parameters, and of the covariates if those follow them."""
        exact = (n if isinstance(n, sp.Expr) else sp.Rational(n) for n in numbers)
        return dict(zip(self._unrounded.params, exact, strict=False))

    def _substituted(self, numbers: Numbers) -> Split:
        put = Substitution(values := self._values(numbers))
        for expr in self._coefficients:
            for part in expr.atoms(sp.Pow, sp.Function):
                if part.free_symbols <= values.keys() and not is_finite(put(part)):
                    raise InputError(
                        f"{self._naming(numbers)}psi is undefined, because {part} is not a real "
                        "number. "
                        + (_FOR_COVARIATES if part.has(*self.domain.covariates) else _FOR_VALUES)
                    )
        return exact_split(self._unrounded, values)

    def _proof(self, exact: Split, numbers: Array) -> str | None:
        if not self.split.params and self.region is None:  # the same proof has already failed
            return None

        def prove() -> str:
            required = ParameterConditions(covariates=self.domain.covariates)
            if required.covariates:
                parts = sp.Tuple(*self._coefficients).atoms(sp.Pow, sp.Function)
                put = Substitution(self._values(numbers))
                required.defined(map(put, parts), ())
            return _prove(exact, required, is_rounded=self._has_floats or len(numbers) > 0)[1]

        return if_proved(prove)

    def _refute(self, numbers: Array, *tests: Callable[[Split, Numbers], None]) -> None:
        """Run tests that raise, at these values and at trial values of the covariates."""
        rows: list[Vector] = [()]
        exact = self._substituted(numbers)
        if self.domain.covariates:
            coefficients = list(map(Substitution(self._values(numbers)), self._coefficients))
            rows = if_proved(lambda: trial_values(exact, coefficients)) or []
        splits = [self._substituted([*numbers, *row]) if row else exact for row in rows]
        for split, row in zip(splits, rows, strict=True):
            given = replace(split, domain=replace(self.domain, covariates=()))
            given = if_proved(partial(with_more_ridges, given)) or given
            for test in tests:
                test(given, [*numbers, *row])

    def _hessian_at(self, numbers: Numbers) -> Hessian:
        return lambda x: self._hessian(x, np.asarray(numbers, dtype=float))

    def _refute_smoothness(self, exact: Split, numbers: Numbers) -> None:
        try:
            require_differentiable(exact)
        except InputError as error:
            raise InputError(f"{self._naming(numbers)}{error}") from None

    def _refute_convexity(self, exact: Split, numbers: Numbers) -> None:
        hessian = self._hessian_at(numbers)
        found = (
            if_proved(lambda: witness_among(exact, hessian, least_convex_points(exact)))
            or if_proved(lambda: search_witness(exact, hessian))
            or if_proved(lambda: witness_among(exact, hessian, doubtful_points(exact)))
        )
        if found:
            outcome = "there is no density" if self.domain.is_onto else "psi is not strictly convex"
            raise NotConvexError(
                f"{self._naming(numbers)}the Hessian has eigenvalue {found.eigenvalue:.3g} at "
                f"{locate(exact.variables, found.point)}, so {outcome}. "
                + self._advice(MORE_QUADRATIC),
                np.array([*found.point, *numbers[len(self.split.params) :]], dtype=float),
            )

    def _refute_growth(self, exact: Split, numbers: Numbers) -> None:
        is_rounded = self._has_floats or len(self.split.params) > 0
        if failure := if_proved(lambda: failing_end(exact, is_rounded)):
            raise NotConvexError(f"{self._naming(numbers)}{failure[0]} {self._advice(failure[1])}")
        if direction := if_proved(lambda: slow_direction(exact)):
            pace = "too slowly" if self.domain.image else "at most linearly"
            raise NotConvexError(
                f"{self._naming(numbers)}psi grows {pace} in the direction "
                f"{locate(exact.variables, direction)}, so g is not onto and there is no density. "
                + self._advice("Add a term that grows faster, such as a positive quadratic.")
            )

    def _why_necessary(self) -> str | None:
        def is_refuted(value: sp.Expr) -> bool:
            exact = with_more_ridges(exact_split(self._unrounded, self._values([value])))
            return bool(
                witness_among(exact, self._hessian_at([value]), least_convex_points(exact))
                or failing_end(exact, self._has_floats)
                or slow_direction(exact)
            )

        # Only a declared sign, or u² > 0 at a pole, is sure to be necessary for ψ to be defined.
        declared, defined = {p for _, p in self._signed}, ParameterConditions()
        defined.defined(map(Substitution(), self._coefficients), self._unrounded.params)
        split = with_more_ridges(self._exact, defined)
        is_plain = all(
            e in declared or (e.is_Pow and e.exp == 2 and not e.has(*self.domain.covariates))
            for e in defined.strict
        )
        if self.region is None or not is_plain:
            return None
        return why_necessary(split, self.region, is_refuted)

    def _naming(self, numbers: Numbers) -> str:
        named = zip(self._unrounded.params, numbers, strict=False)
        pairs, d = [f"{p} = {float(v):.12g}" for p, v in named], len(self.split.params)
        pairs[:d] = ["these values"] if d > 8 else pairs[:d]
        return f"with {', '.join(pairs)} " * bool(pairs)

    def _advice(self, otherwise: str) -> str:
        if self.region is None or len(self.split.params) > 12:
            return otherwise
        return advice(as_condition(self.region), otherwise)


def advice(condition: sp.Basic | None, otherwise: str) -> str:
    """Return the remedy for values that fail: the admissible range, if that is short to print."""
    text = str(condition)
    return f"The potential is admissible for {text}." if len(text) < 160 else otherwise


def uncertified(naming: str, claim: str, advise: Callable[[str], str]) -> UncertifiedError:
    """Return the error for values that are neither proved nor refuted."""
    return UncertifiedError(
        f"{naming}psi is not proved {claim}, though a search found no counterexample. If you know "
        "that it is, pass assume_convex=True. "
        + advise("A larger quadratic term may allow a proof.")
    )


def _prove(
    exact: Split, required: ParameterConditions, is_rounded: bool
) -> tuple[ProvedRegion, str]:
    require_ends(exact := with_more_ridges(exact, required), required, is_rounded)
    exact = without_shift(exact)
    with suppress(Unproved):
        return find_region(exact, required), _BY_BOUNDS
    with suppress(Unproved):
        require_crossing(exact)
        return required_region(required), "proved by subdividing the space between the ridges"
    with suppress(Unproved):
        others, bounds, method = without_polynomials(exact)
        return find_region(others, required, bounds), f"proved by {method}"
    if not exact.domain.is_onto:  # such a sum may not be steep at a corner
        with suppress(Unproved):
            others, bounds = without_aggregate(exact)
            return find_region(others, required, bounds), _BY_BOUNDS
    m = len(exact.variables)
    if not exact.params and (not exact.domain.is_onto or (exact.domain.support and 1 < m <= 3)):
        with suppress(Unproved):
            if exact.domain.is_onto:
                find_region(without_links(exact), required)
            point = exact.domain.generic_point(m)
            require_definite_around(exact.formula(), exact.variables, point, exact.domain)
            return required_region(required), "proved by the factors of det G"
    require_definite_on_box(exact)
    return required_region(required), "proved by subdividing the support"
