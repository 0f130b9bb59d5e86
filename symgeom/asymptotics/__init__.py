"""Location models far from their optimum, and cumulant series, on the algebra of `symgeom.series`.

`convolution` expands a mean under a shifted density, `derivation` builds the steps from such means,
and `numerics` computes the same as numbers.
"""

from symgeom.asymptotics.cumulants import cumulant_series
from symgeom.asymptotics.location import LocationModel
from symgeom.asymptotics.results import Expansion, Iteration, ScoringVerdict

__all__ = ["Expansion", "Iteration", "LocationModel", "ScoringVerdict", "cumulant_series"]
