"""Ordinary claims, each of which implies a claim about unknown means.

Means are not arbitrary numbers: those of products form a positive semidefinite matrix, and a
function that is not negative has a mean that is not negative.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symgeom.algebra.statistics import Mean
from symgeom.verification.claims.claim import Claim, Relation, working_symbols
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, outermost
from symgeom.verification.moments.linearity import as_branches, has_value
from symgeom.verification.moments.variables import Variables
from symgeom.verification.prover.regions import Region


def outer_means(tree: sp.Basic) -> list[Mean]:
    """Return the means that do not stand inside another."""
    return outermost(tree, lambda node: isinstance(node, Mean))


def sufficient(claim: Claim, variables: Variables) -> Iterator[tuple[str, Claim]]:
    """Yield claims that imply this one whatever their means are, with the name of the argument."""
    yield "linearity of the mean", claim
    atoms = claim.parts.atoms(Mean)
    if claim.parts.has(*CALCULUS) or any(variables.of(atom) for atom in atoms):
        return
    if gram := _as_gram_matrix(outer_means(claim.parts)):
        yield "a positive semidefinite matrix of moments", claim.replace(gram)
    (lhs, rhs, op, _), *others = claim.relations
    if not (others or variables.of(sp.Tuple(lhs, rhs))) and op not in ("==", "!="):
        gap = evaluated(lhs) - evaluated(rhs)
        yield from _pointwise(
            gap if ">" in op else -gap, op.replace("<", ">"), claim.condition, variables
        )


def _as_gram_matrix(atoms: list[Mean]) -> dict[Mean, sp.Expr]:
    """Write E[uv] as an entry of L·Lᵀ, for a triangular L and the u whose squares have a mean."""
    basis = []
    for atom in atoms:
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(atom.args[0])]
        if all(n.is_even or (b is sp.E and n.as_coeff_Mul()[0].is_even) for b, n in powers):
            basis.append(sp.Mul(*(base ** (n / 2) for base, n in powers)))
    if any(Mean(u, sp.true) in atoms for u in basis):
        basis.insert(0, sp.S.One)
    rows = {
        u: [sp.S.One] if u == 1 else [sp.Dummy(real=True) for _ in range(k + 1)]
        for k, u in enumerate(basis)
    }
    return {
        Mean(u * v, sp.true): sp.Add(*(a * b for a, b in zip(rows[u], rows[v], strict=False)))
        for u, v in combinations_with_replacement(basis, 2)
    }


def _pointwise(
    gap: sp.Expr, op: str, condition: Any, variables: Variables
) -> Iterator[tuple[str, Claim]]:
    """Write the gap as the mean of a function, and ask for that function's sign."""

    def claims(where: Any, *relations: tuple[sp.Expr, str]) -> Claim:
        rows = tuple((Relation(as_branches(f), sp.S.Zero, sign),) for f, sign in relations)
        return Claim(rows, where, is_typed=True)

    if (h := _lifted(gap, outer_means(gap))) is not None:
        yield "a bound at every outcome", claims(condition, (h, op))
    centres = {
        atom: sp.Dummy(real=True) for atom in gap.atoms(Mean) if variables.is_random(atom.args[0])
    }
    gap = gap.xreplace(centres)
    if not centres or (h := _lifted(gap, outer_means(gap))) is None:
        return
    # A mean lies in every half space that holds all the outcomes.
    at_centre = {atom.args[0]: m for atom, m in centres.items()}
    bounds = [c for c in sp.And.make_args(condition) if _is_half_space(c, variables)]
    bounds = [c for c in bounds if variables.of(c) <= at_centre.keys()]
    where = sp.And(condition.xreplace(centres), *(c.xreplace(at_centre) for c in bounds))
    if h.has(Mean) or any(x.args for x in at_centre):
        return
    if len(at_centre) == 1 and variables.of(h) == at_centre.keys() and _fills_interval(*at_centre):
        region = sp.And(*(c for c in sp.And.make_args(where) if c in bounds or not variables.of(c)))
        (x,) = at_centre
        convex = claims(region, (h.xreplace(at_centre), op), (as_branches(h).diff(x, 2), ">="))
        changes = working_symbols(convex)
        if Region().is_regular(as_branches(h).xreplace(changes), changes.get(x, x)):
            yield "Jensen's inequality", convex
    if op == ">":  # a mean at which the tangent is vertical would go unnoticed
        return
    slopes = {x: as_branches(h).diff(x).subs(at_centre) for x in at_centre}
    tangent = sp.Add(*(slopes[x] * (x - m) for x, m in at_centre.items()))
    inside = [(c.gts > c.lts).xreplace(at_centre) for c in bounds if not isinstance(c, sp.Eq)]
    if has_value(tangent, where):
        yield "a tangent at the mean", claims(where, (h - tangent, op))
    elif len(at_centre) == 1 and has_value(tangent, sp.And(where, *inside)):
        # A variable whose mean is at an end of its range is constant.
        yield "a tangent at the mean", claims(where, (h - tangent, op), (h.xreplace(at_centre), op))


def _fills_interval(x: sp.Symbol) -> bool:
    """Say whether a symbol's assumptions leave no gap, in which a function need not be convex."""
    signs = ("real", "positive", "negative", "nonnegative", "nonpositive")
    return any(x.assumptions0 == sp.Dummy(**{sign: True}).assumptions0 for sign in signs)


def _lifted(gap: sp.Expr, atoms: list[Mean]) -> sp.Expr | None:
    """Return the function whose mean is `gap`, if that is affine in the atoms."""
    marks = {atom: sp.Dummy(real=True) for atom in atoms}
    affine = gap.xreplace(marks)
    if not affine.is_polynomial(*marks.values()) or any(
        affine.diff(mark).has(*marks.values()) for mark in marks.values()
    ):
        return None
    return affine.xreplace({mark: atom.args[0] for atom, mark in marks.items()}) if marks else None


def _is_half_space(condition: Any, variables: Variables) -> bool:
    own = variables.of(condition)
    if not (own and isinstance(condition, sp.Rel)) or condition.rel_op == "!=":
        return False
    gap = condition.lhs - condition.rhs
    return bool(gap.is_polynomial(*own)) and not any(gap.diff(v).has(*own) for v in own)
