"""The derivatives of a potential in x, in stable form, as the kernels take them.

The jet of a function is its gradient followed by its packed Hessian.
"""

from collections.abc import Sequence
from functools import lru_cache

import sympy as sp

from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.codegen import Program, stabilize
from symgeom.convexity.split import Split, T
from symgeom.numeric.linalg import pairs

_CENTRE = 1e-200  # a squared norm below this counts as 0; its power −3/2 is still a double


def prepared(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """Return `expr` in the form that is safe to differentiate and then to evaluate."""
    return stabilize(branchwise(expr, variables, _CENTRE))


def jet(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the jet of a prepared expression."""
    g = [derivative(expr, x) for x in variables]
    return g + [derivative(g[i], variables[j]) for i, j in pairs(len(variables))]


@lru_cache(maxsize=1024)
def profile_jet(profile: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return f′(T) and f″(T)."""
    return tuple(jet(prepared(profile, [T]), [T]))


def rest_jet(split: Split) -> list[sp.Expr]:
    """Return the jet of the terms that are neither quadratic nor ridges."""
    return jet(prepared(sp.Add(*split.rest), split.variables), split.variables)


def potential_jet(program: Program, split: Split) -> list[sp.Expr]:
    """Return g and the packed G, as values of `program`.

    G = A + Σ c f″ w wᵀ + ∇∇ rest, so each profile is differentiated only once.
    """

    def named(expr: sp.Expr) -> sp.Expr:
        return program.let(stabilize(expr))

    x, A = split.variables, split.quadratic.applyfunc(named)
    entries = pairs(len(x))
    terms = [[entry] for entry in rest_jet(split)]
    linear = [named(b) + A.row(i).dot(x) for i, b in enumerate(split.linear)]
    for total, entry in zip(terms, linear + [A[pair] for pair in entries], strict=True):
        total.append(entry)
    for ridge in split.ridges:
        c, w, t = named(ridge.weight), list(map(named, ridge.direction)), named(ridge.argument(x))
        parts = (f.xreplace({T: t}).as_coeff_Mul() for f in profile_jet(ridge.profile))
        slope, bend = (program.let(program.let(k * c) * f) for k, f in parts)  # k·c is fixed
        added = [slope * w_i for w_i in w] + [bend * w[i] * w[j] for i, j in entries]
        for total, entry in zip(terms, added, strict=True):
            total.append(entry)
    return [program.let(sp.Add(*total)) for total in terms]
