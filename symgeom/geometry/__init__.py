"""Information geometry of families and of potentials: metric, connections, curvature, geodesics."""

from symgeom.geometry.distribution import FamilyDistribution
from symgeom.geometry.family import Family
from symgeom.geometry.hessian import HessianManifold

__all__ = ["Family", "FamilyDistribution", "HessianManifold"]
