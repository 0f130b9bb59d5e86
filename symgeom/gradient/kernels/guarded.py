"""Tangents that keep their digits beside a removable point in a parameter.

In (exp(a x) − 1)/a or (xᵃ − 1)/a, each derivative in a cancels one more power of a. Such terms run
with the guard of `symgeom.compile` at the values where the usual kernels differ from it.
"""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.codegen.declared import Declared
from symgeom.codegen.guard import GuardedRunner
from symgeom.convexity.split import split_potential
from symgeom.gradient.kernels.evaluator import Evaluator
from symgeom.gradient.kernels.tangents import Tangents
from symgeom.gradient.pointwise.jets import prepared


class _GuardedEvaluator(Evaluator):
    def runner(self, outputs: Sequence[sp.Expr]) -> GuardedRunner:
        declared = Declared(tuple(outputs), (len(outputs),), self.inputs, self.split.params)
        return GuardedRunner(declared, "numpy")


def guarded_tangents(psi: sp.Expr, usual: Tangents) -> Tangents | None:
    """Return them, if g has a parameter both in a denominator and elsewhere."""
    x, params = usual.evaluator.split.variables, usual.evaluator.split.params

    def poles(expr: sp.Basic) -> sp.Tuple:
        powers = (e for e in expr.atoms(sp.Pow) if e.exp.is_negative)
        return sp.Tuple(*(e for e in powers if e.free_symbols <= set(params)))

    if not (dividing := poles(psi).free_symbols):
        return None
    others, terms = psi.as_independent(*dividing, as_Add=True)
    g = sp.Tuple(*(derivative(prepared(terms, x), v) for v in x))
    if not g.xreplace({pole: sp.Dummy() for pole in poles(g)}).free_symbols & poles(g).free_symbols:
        return None
    split = split_potential(others, x, params)
    split, given = replace(split, rest=(*split.rest, terms)), usual.evaluator.covariates
    return Tangents(_GuardedEvaluator(split, "numpy", given), usual.log_density)
