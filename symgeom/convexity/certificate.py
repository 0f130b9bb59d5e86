"""The certificate of a potential: a proof, else a counterexample, else an error that says so."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom.convexity.condition import Admissible, as_condition, why_necessary
from symgeom.convexity.exact import (
    Substitution,
    exact_split,
    is_finite,
    locate,
    with_exact_quadratic,
)
from symgeom.convexity.interval import Unproved
from symgeom.convexity.matrices import Array
from symgeom.convexity.membership import Membership
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.polynomials import doubtful_points, without_polynomials
from symgeom.convexity.refutation import (
    Hessian,
    least_convex_points,
    search_witness,
    slow_direction,
    witness_among,
)
from symgeom.convexity.region import ProvedRegion, find_region, require_crossing
from symgeom.convexity.sizes import if_proved
from symgeom.convexity.smoothness import require_differentiable
from symgeom.convexity.split import Split
from symgeom.errors import InputError, NotConvexError, UncertifiedError

_MANY_RIDGES = 16  # beyond this, seeking a counterexample is quicker than a proof that fails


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
        self, split: Split, hessian: Callable[[Array, Array], Array], psi: sp.Expr | None = None
    ) -> None:
        self.split, self._hessian, self._psi = split, hessian, psi

    @cached_property
    def region(self) -> ProvedRegion | None:
        """The sufficient condition in the form that a barrier needs, or None if there is none."""
        return None if self._general is None else self._general[0]

    @cached_property
    def admissible(self) -> Admissible:
        """The sufficient condition as a sympy Boolean, and whether it is also necessary."""
        if self._general is None:
            reason = "no rule bounds the Hessian and the growth for a range of values"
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
                self._refute_convexity(exact, numbers)
        except (InputError, NotConvexError):
            return False
        return self._proof(exact) is not None

    def refute(self, values: ArrayLike) -> None:
        """Raise what `check` would if convexity or growth is refuted, but attempt no proof."""
        numbers = self._read(values)
        if not self._is_inside(numbers):
            self._refute_convexity(exact := self._substituted(numbers), numbers)
            self._refute_growth(exact, numbers)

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
            self._refute_convexity(exact, numbers)
        if (proof := self._proof(exact)) is not None:
            return proof
        try:
            require_differentiable(exact)
        except InputError as error:
            raise InputError(f"{self._naming(numbers)}{error}") from None
        if not is_large:
            self._refute_convexity(exact, numbers)
        self._refute_growth(exact, numbers)
        if assume_convex:
            return "assumed: neither proved nor refuted"
        raise UncertifiedError(
            f"{self._naming(numbers)}psi is not proved strictly convex and superlinear, though a "
            "search found no counterexample. If you know that it is, pass assume_convex=True. "
            + self._advice("A larger quadratic term may allow a proof.")
        )

    @cached_property
    def _unrounded(self) -> Split:
        return self.split if self._psi is None else with_exact_quadratic(self.split, self._psi)

    @cached_property
    def _exact(self) -> Split:
        return exact_split(self._unrounded)

    @cached_property
    def _general(self) -> tuple[ProvedRegion, str] | None:
        return if_proved(lambda: _prove(self._exact, self._domain()))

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

    def _domain(self) -> ParameterConditions:
        required = ParameterConditions({p: bool(p.is_positive) for _, p in self._signed})
        required.defined(map(Substitution(), self._coefficients), self.split.params)
        return required

    def _read(self, values: ArrayLike) -> Array:
        numbers, params = np.asarray(values, dtype=float), self.split.params
        if numbers.shape != (len(params),):
            raise InputError(f"expected {len(params)} parameter values, got shape {numbers.shape}")
        if not np.isfinite(numbers).all():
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

    def _substituted(self, numbers: Array) -> Split:
        values = dict(zip(self.split.params, map(sp.Rational, numbers), strict=True))
        put = Substitution(values)
        for expr in self._coefficients:
            for part in expr.atoms(sp.Pow, sp.Function):
                if part.free_symbols <= values.keys() and not is_finite(put(part)):
                    raise InputError(
                        f"{self._naming(numbers)}psi is undefined, because {part} is not a real "
                        "number. Choose other values."
                    )
        return exact_split(self._unrounded, values)

    def _proof(self, exact: Split) -> str | None:
        if not self.split.params and self.region is None:  # the same proof has already failed
            return None
        return if_proved(lambda: _prove(exact, ParameterConditions())[1])

    def _hessian_at(self, numbers: Sequence[float] | Array) -> Hessian:
        return lambda x: self._hessian(x, np.asarray(numbers, dtype=float))

    def _refute_convexity(self, exact: Split, numbers: Array) -> None:
        hessian = self._hessian_at(numbers)
        found = (
            if_proved(lambda: witness_among(exact, hessian, least_convex_points(exact)))
            or if_proved(lambda: search_witness(exact, hessian))
            or if_proved(lambda: witness_among(exact, hessian, doubtful_points(exact)))
        )
        if found:
            point = np.array(found.point, dtype=float)
            raise NotConvexError(
                f"{self._naming(numbers)}the Hessian has eigenvalue {found.eigenvalue:.3g} at "
                f"{locate(exact.variables, point)}, so there is no density. "
                + self._advice("Add a positive quadratic term, or enlarge the one there is."),
                point,
            )

    def _refute_growth(self, exact: Split, numbers: Array) -> None:
        if direction := if_proved(lambda: slow_direction(exact)):
            raise NotConvexError(
                f"{self._naming(numbers)}psi grows at most linearly in the direction "
                f"{locate(exact.variables, direction)}, so g is not onto and there is no density. "
                + self._advice("Add a term that grows faster, such as a positive quadratic.")
            )

    def _why_necessary(self) -> str | None:
        def is_refuted(value: sp.Expr) -> bool:
            exact = exact_split(self._unrounded, {self.split.params[0]: value})
            return bool(
                witness_among(exact, self._hessian_at([float(value)]), least_convex_points(exact))
                or slow_direction(exact)
            )

        # Only a declared sign, or u² > 0 at a pole, is sure to be necessary for ψ to be defined.
        declared = {p for _, p in self._signed}
        is_plain = all(e in declared or (e.is_Pow and e.exp == 2) for e in self._domain().strict)
        if self.region is None or not is_plain:
            return None
        return why_necessary(self._exact, self.region, is_refuted)

    def _naming(self, numbers: Array) -> str:
        pairs = [f"{p} = {v:.12g}" for p, v in zip(self.split.params, numbers, strict=True)]
        return "with these values " if len(pairs) > 8 else f"with {', '.join(pairs)} " * bool(pairs)

    def _advice(self, otherwise: str) -> str:
        if self.region is None or len(self.split.params) > 12:
            return otherwise
        text = str(as_condition(self.region))
        return f"The potential is admissible for {text}." if len(text) < 160 else otherwise


def _prove(exact: Split, domain: ParameterConditions) -> tuple[ProvedRegion, str]:
    with suppress(Unproved):
        return find_region(exact, domain), "proved by lower bounds on the Hessians of the terms"
    with suppress(Unproved):
        require_crossing(exact)
        return ProvedRegion((), None, ()), "proved by subdividing the space between the ridges"
    others, bounds = without_polynomials(exact)
    return find_region(others, domain, bounds), "proved by isolating the real roots of det G"
