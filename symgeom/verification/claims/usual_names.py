"""Names such as Γ and e, which a reader takes for more than an arbitrary function or symbol."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.parser import parse
from symgeom.algebra.vocabulary import FUNCTIONS
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.typed import bind, rebuild, replace

# The spellings of a name, and what to write for it, by its number of arguments.
_USUAL = {
    "Γ": {1: "gamma", 2: "uppergamma"},
    "γ": {0: "EulerGamma", 2: "lowergamma"},
    "gamma": {0: "EulerGamma"},
    "B Β β": {2: "beta"},
    "ψ Ψ psi Psi": {1: "digamma", 2: "polygamma"},
    "ψ0 ψ_0 ψ₀ psi0 psi_0": {1: "digamma"},
    "ψ1 ψ_1 ψ₁ psi1 psi_1": {1: "trigamma"},
    "φ ϕ phi": {1: "normpdf"},
    "σ sigma": {1: "sigmoid"},
    "C": {2: "binomial"},
    "W": {1: "lambertw"},
    "ζ": {1: "zeta", 2: "zeta"},
    "e ℯ": {0: "E"},
    "Pi PI": {0: "pi"},
    "inf infty infinity": {0: "oo"},
    "i I": {0: "sqrt(-1)"},
}
# These are as often parameters, and an inequality in one may hold for the constant by chance.
_ONLY_IN_EQUATIONS = ("EulerGamma", "sqrt(-1)")


class Meaning(NamedTuple):
    """A name, and the spelling of what it usually stands for."""

    name: str
    spelling: str


def usual_meanings(claim: Claim, undeclared: Collection[str]) -> tuple[sp.Tuple, list[Meaning]]:
    """Return the claim's parts with each usual name in its usual meaning, and those names."""
    table = {name: meanings for names, meanings in _USUAL.items() for name in names.split()}
    if table.keys().isdisjoint(undeclared):
        return claim.parts, []
    found: dict[Meaning, None] = {}
    indices = {str(part.args[0]) for part in claim.condition.atoms(sp.Contains)}
    undeclared = set(undeclared) - indices

    def step(node: Any, args: list[Any]) -> Any:
        if not (isinstance(node, sp.Symbol | AppliedUndef) and node.name in undeclared):
            return None
        spelling = table.get(node.name, {}).get(len(args))
        if spelling is None or (spelling in _ONLY_IN_EQUATIONS and not claim.is_equation):
            return None
        found[Meaning(node.name, spelling)] = None
        return _applied(FUNCTIONS[spelling], args) if args else parse(spelling)

    return rebuild(bind(claim.parts), step), list(found)


def _applied(function: Callable[..., Any], args: list[Any]) -> sp.Expr:
    placeholders = {sp.Dummy(real=True): arg for arg in args}
    return replace(function(*placeholders), placeholders)
