"""A potential in index notation, with the shapes of its symbols."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import sympy as sp

from symgeom.numeric.blocks import Array

Declared = tuple[sp.Symbol | sp.IndexedBase, ...]


@dataclass(frozen=True, eq=False)
class Declaration:
    """A potential whose sums are not expanded.

    Attributes
    ----------
    psi : Expr
        In `Indexed` entries, counted from 1, and `Sum`. A range that runs backwards is empty.
    variables, params, covariates : tuple of Symbol or IndexedBase
        Numeric code takes each group flattened by rows, in this order.
    constants : mapping of IndexedBase to ndarray
        The arrays that `bind` has fixed.
    """

    psi: sp.Expr
    variables: Declared
    params: Declared = ()
    covariates: Declared = ()
    constants: Mapping[sp.IndexedBase, Array] = field(default_factory=dict)
