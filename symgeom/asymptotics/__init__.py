"""Series at infinity, location models and cumulant series.

`monomials`, `series` and `expand` are the algebra. `convolution` expands a mean under a shifted
density, `derivation` builds the steps from such means, and `numerics` computes the same as numbers.
"""

from symgeom.asymptotics.cumulants import cumulant_series
from symgeom.asymptotics.location import LocationModel
from symgeom.asymptotics.results import Expansion, Iteration, ScoringVerdict

__all__ = ["Expansion", "Iteration", "LocationModel", "ScoringVerdict", "cumulant_series"]
