"""Apply the normal form of sums over an index to the prover's formulas."""

from collections.abc import Iterable

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.indices import Ranges
from symgeom.algebra.sums import sum_normal_form
from symgeom.verification.claims.typed import Slope


def in_sum_normal_form(gap: sp.Expr, nonnegative: Iterable[sp.Expr] = ()) -> sp.Expr:
    """Return `gap` with equal finite sums written alike. Arrays are functions of whole numbers.

    The formulas that are known to be `nonnegative` give the ranges of free indices.
    """
    moving = sp.Tuple(*gap.atoms(sp.Derivative, sp.Subs, Slope)).atoms(AppliedUndef)
    calls = gap.atoms(AppliedUndef)
    others = {c.func for c in calls if c in moving or not all(i.is_integer for i in c.args)}
    bases = {
        f: sp.IndexedBase(sp.Dummy(f.name, **f.default_assumptions), **f.default_assumptions)
        for f in {call.func for call in calls} - others
    }
    functions = {base: f for f, base in bases.items()}
    indexed = gap.replace(lambda node: node.func in bases, lambda node: bases[node.func][node.args])
    return sum_normal_form(indexed, _ranges(gap, list(nonnegative))).replace(
        lambda node: isinstance(node, sp.Indexed) and node.base in functions,
        lambda node: functions[node.base](*node.indices),
    )


def _ranges(gap: sp.Expr, nonnegative: list[sp.Expr]) -> Ranges:
    ranges = {}
    for index in sp.ordered(s for s in gap.free_symbols if s.is_integer):
        bounds = [*nonnegative, *[index - 1] * bool(index.is_positive)]
        firsts = [index - bound for bound in bounds if bound.diff(index) == 1]
        lasts = [index + bound for bound in bounds if bound.diff(index) == -1]
        if firsts and lasts and firsts[0].is_integer and lasts[0].is_integer:
            ranges[index] = firsts[0], lasts[0]
    return ranges
