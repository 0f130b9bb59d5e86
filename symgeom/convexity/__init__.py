"""Prove or refute that a potential gives a density: G ≻ 0 everywhere, and superlinear growth."""

from symgeom.convexity.certificate import Certificate
from symgeom.convexity.condition import Admissible, PositiveDefinite
from symgeom.convexity.domain import Domain
from symgeom.convexity.minors import is_definite_around
from symgeom.convexity.region import ProvedRegion
from symgeom.convexity.removable import fill_removable
from symgeom.convexity.smoothness import require_differentiable

__all__ = [
    "Admissible",
    "Certificate",
    "Domain",
    "PositiveDefinite",
    "ProvedRegion",
    "fill_removable",
    "is_definite_around",
    "require_differentiable",
]
