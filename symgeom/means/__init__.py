"""Kolmogorov–Nagumo means, and the geodesics and divergences that they define."""

from symgeom.means.distributions import Estimate
from symgeom.means.divergence import escort, generalized_kl, pythagorean_gap
from symgeom.means.generator import Generator
from symgeom.means.geodesics import escort_geodesic, generalized_geodesic, geodesic_normalizer
from symgeom.means.mean import generalized_mean, mean_gradient
from symgeom.means.pooling import PooledEffect, pool_effects

__all__ = [
    "Estimate",
    "Generator",
    "PooledEffect",
    "escort",
    "escort_geodesic",
    "generalized_geodesic",
    "generalized_kl",
    "generalized_mean",
    "geodesic_normalizer",
    "mean_gradient",
    "pool_effects",
    "pythagorean_gap",
]
