"""Sums Σ f(uᵢ) − f(Σ uᵢ), as in the logarithm of the beta function, that are convex only whole.

By Cauchy and Schwarz such a sum is convex if Σ 1/f″(uᵢ) ≤ 1/f″(Σ uᵢ). That holds for positive uᵢ
if f″ is positive and t f″(t) does not rise.
"""

from dataclasses import replace
from functools import partial

import sympy as sp

from symgeom.convexity.profiles.infimum import derived, infimum
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Split, T
from symgeom.convexity.terms.bounds import TermBound
from symgeom.convexity.terms.composition import Convex


def without_aggregate(split: Split) -> tuple[Split, list[TermBound]]:
    """Take out one such sum of ridges, once it is proved convex."""
    x = split.variables
    for total in split.ridges:
        f = total.profile
        parts = [r for r in split.ridges if (r.weight, r.profile) == (-total.weight, f)]
        gap = total.argument(x) - sp.Add(*(r.argument(x) for r in parts))
        is_sum = len(parts) > 1 and sp.expand(gap) == 0 and f.free_symbols == {T}
        if is_sum and total.weight.is_number and all(split.range_of(r)[0] >= 0 for r in parts):
            f = -total.weight * f
            fall = infimum(-T * derived(f, 2), 1, sp.S.Zero)
            if infimum(f, 2, sp.S.Zero).is_positive and fall.value >= 0:
                strict = tuple(r.direction for r in parts) if fall.is_positive else ()
                others = [r for r in split.ridges if r not in parts]
                others.remove(total)
                bound = TermBound((), (), partial(Convex, strict))
                return replace(split, ridges=tuple(others)), [bound]
    raise Unproved
