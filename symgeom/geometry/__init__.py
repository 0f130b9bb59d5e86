"""Information geometry of classical families: metric, connections, curvature and geodesics."""

from symgeom.geometry.family import Family

__all__ = ["Family"]
