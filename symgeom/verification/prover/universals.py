"""Assumptions on an arbitrary function or array that hold at every argument."""

from typing import Any

import sympy as sp

from symgeom.verification.claims.typed import replace
from symgeom.verification.prover.functions import ARBITRARY
from symgeom.verification.prover.regions import Region


class Universal(sp.Dummy):
    """A symbol that stands for every value. No claim holds one, so no case is split on it."""


def with_universals(condition: Any, sides: sp.Tuple) -> Any:
    """Mark each symbol that is only the argument of an assumption, as x is in f(x) > 0.

    One under an `Or` is not marked, since the alternative that holds may vary with it; nor one
    at some value of which the assumption says nothing, as f(x)/x² > 0 does at 0.
    """
    particular = set(sides.free_symbols)
    for part in sp.And.make_args(condition):
        calls = part.atoms(*ARBITRARY) if isinstance(part, sp.Rel) else ()
        if not isinstance(part, sp.Contains):
            particular |= part.free_symbols - sp.Tuple(*calls).free_symbols
    for node in condition.atoms(sp.Pow, sp.Function):
        if not (node.has(*ARBITRARY) or Region().is_regular(node)):
            particular |= node.free_symbols
    marks = {
        s: Universal(s.name, **s.assumptions0)
        for s in sp.ordered(condition.free_symbols - particular)
        if s.is_nonnegative is None is s.is_nonzero is s.is_nonpositive is s.is_even
    }
    return replace(condition, marks)


def applied_at(region: Region, x: sp.Symbol) -> Region:
    """Return the region with what its universal assumptions say at `x`."""
    for law, signs in region.constraints:
        for s in sp.ordered(law.atoms(Universal)):
            if x.is_integer or not s.is_rational:
                region = region.where(replace(law, {s: x}), signs)
    return region
