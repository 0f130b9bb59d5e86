"""Pictures, drawn with matplotlib. They need the ``app`` extra.

A function that takes `ax` draws there, or in a new pyplot figure if it is None, and returns it.
`overview` and `data_beside_samples` return a whole figure.
"""

from symgeom.plots.boundary import decision_boundary
from symgeom.plots.distributions import conditional_scatter, density, marginal, transport_grid
from symgeom.plots.geodesics import generalized_geodesics, geodesic
from symgeom.plots.panels import overview
from symgeom.plots.regression import quantile_bands
from symgeom.plots.scoring import scoring_paths, step_and_series
from symgeom.plots.tables import data_beside_samples

__all__ = [
    "conditional_scatter",
    "data_beside_samples",
    "decision_boundary",
    "density",
    "generalized_geodesics",
    "geodesic",
    "marginal",
    "overview",
    "quantile_bands",
    "scoring_paths",
    "step_and_series",
    "transport_grid",
]
