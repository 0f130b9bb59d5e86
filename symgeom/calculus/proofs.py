"""Decide a claim for any potential: by normal form, by parts, by squares, or by a witness."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from symgeom.algebra import display
from symgeom.algebra.timelimit import attempt
from symgeom.algebra.verdict import Verdict
from symgeom.calculus.fluxes import find_flux
from symgeom.calculus.integrals import Integral
from symgeom.calculus.squares import is_nonnegative
from symgeom.calculus.terms import Inequality, Term
from symgeom.calculus.witnesses import Witness, integral_witness, pointwise_witness
from symgeom.errors import InputError

_STAGE_SECONDS = 7  # three stages stay within the time that `verify` allows
_ROUNDS = 4

_SCOPES = {
    "normal": "for every potential in every dimension",
    "log-concave": "for every potential in every dimension, and every log-concave reference",
    "any": "for every potential in every dimension, and every reference",
}
_CONVERGENCE = (
    "the integrals converge, p and p0 have mass 1, and derivatives by parameters pass under the "
    "integral sign"
)
_BOUNDARY = "no boundary term: the integral of F.n over the sphere |x| = R tends to 0 as R grows"


@dataclass(frozen=True, repr=False)
class Proof(Verdict):
    """A `Verdict` on an identity for an arbitrary potential.

    Attributes
    ----------
    flux : Term or None
        For a proof by parts, F such that the integrands differ by div F.
    assumptions : tuple of str
        What a proof takes for granted beyond a smooth admissible potential.
    residual : Term or None
        The difference of the two sides, or of their integrands.
    """

    flux: Term | None = None
    assumptions: tuple[str, ...] = ()
    residual: Term | None = None

    def __repr__(self) -> str:
        lines = [super().__repr__()]
        lines += [f"  flux F = {self.flux}"] if self.flux is not None else []
        return "\n".join(lines + [f"  assumes {text}" for text in self.assumptions])

    def _repr_latex_(self) -> str:
        lines = [super()._repr_latex_()[1:-1]]
        lines += [f"F = {self.flux._latex()}"] if self.flux is not None else []
        lines += [display.text(f"assumes {text}") for text in self.assumptions]
        return display.stacked(lines)


def is_claim(*sides: Any) -> bool:
    """Whether these arguments of `verify` are for the calculus to decide."""
    return any(isinstance(side, Term | Integral | Inequality) for side in sides)


def prove(lhs: Any, rhs: Any = None) -> Proof:
    """Decide ``lhs = rhs``, where one side may be a constant, or else one inequality."""
    if isinstance(lhs, Inequality) and rhs is None:
        return _compare(lhs)
    if rhs is None or isinstance(lhs, Inequality) or isinstance(rhs, Inequality):
        raise InputError("a claim for any potential takes two sides, or one inequality.")
    if integrals := [side for side in (lhs, rhs) if isinstance(side, Integral)]:
        return _under_the_integral(*_align(*(integrals[0].lift(s).integrand for s in (lhs, rhs))))
    left, right, residual = _align(*map((lhs if isinstance(lhs, Term) else rhs).lift, (lhs, rhs)))
    if attempt(_STAGE_SECONDS, lambda: residual.is_zero):
        method = f"the sides have one normal form, {_SCOPES[left.reference]}"
        return Proof("proved", method, residual=residual)
    if witness := attempt(2 * _STAGE_SECONDS, lambda: pointwise_witness(left, right)):
        return _refutation(witness, "sides", residual)
    method = f"no counterexample was found, but the sides differ in form by {residual}"
    return Proof("undecided", method, residual=residual)


def _compare(claim: Inequality) -> Proof:
    left, right, residual = _align(claim.greater, claim.lesser)
    if attempt(_STAGE_SECONDS, lambda: is_nonnegative(residual, claim.is_strict)):
        method = f"the difference has the sign of its squared norms, {_SCOPES[left.reference]}"
        return Proof("proved", method, residual=residual)
    if witness := attempt(2 * _STAGE_SECONDS, lambda: pointwise_witness(left, right, below=True)):
        return _refutation(witness, "sides claimed greater and lesser", residual)
    method = f"no counterexample was found, but {residual} is not seen to be a sum of squares"
    return Proof("undecided", method, residual=residual)


def _align(left: Term, right: Term) -> tuple[Term, Term, Term]:
    """Return the sides and their difference, with a plain 0 given the rank of the other side."""
    residual = left - right
    kinds = {(jet.name, jet.fixed) for jet in left.jets() | right.jets()}
    if twice := [name for name, fixed in kinds if fixed and (name, False) in kinds]:
        raise InputError(f"{twice[0]} names a fixed function and a varying one. Rename one.")
    return left.like(left.parts, residual.rank), left.like(right.parts, residual.rank), residual


def _under_the_integral(left: Term, right: Term, residual: Term) -> Proof:
    if attempt(1, lambda: residual.is_zero):
        method = f"the integrands have one normal form, {_SCOPES[left.reference]}"
        return Proof("proved", method, assumptions=(_CONVERGENCE,), residual=residual)
    flux = attempt(_STAGE_SECONDS, lambda: find_flux(residual, 1))
    if flux is None:
        if witness := attempt(_STAGE_SECONDS, lambda: integral_witness(left, right)):
            return _refutation(witness, "integrals", residual)
        flux = attempt(_STAGE_SECONDS, lambda: find_flux(residual, _ROUNDS))
    if flux is None:
        method = f"no flux and no counterexample were found; the integrands differ by {residual}"
        return Proof("undecided", method, residual=residual)
    masses = "a constant multiple of p0 - p"
    if flux.is_zero:
        return Proof(
            "proved", f"the integrands differ by {masses}", None, None, (_CONVERGENCE,), residual
        )
    difference = "div F" if (residual - flux.div()).is_zero else f"div F and {masses}"
    method = f"by parts, {_SCOPES[left.reference]}: the integrands differ by {difference}"
    return Proof("proved", method, None, flux, (_BOUNDARY, _CONVERGENCE), residual)


def _refutation(witness: Witness, what: str, residual: Term) -> Proof:
    left, right = (side if side.is_Integer else sp.N(side, 10) for side in witness.sides)
    place = f"in entry {list(witness.entry)} " if witness.entry else ""
    method = f"{place}the {what} are {left} and {right}"
    if left == right:
        method += f", and differ by {sp.N(witness.sides[0] - witness.sides[1], 3)}"
    return Proof("refuted", method, witness.values, residual=residual)
