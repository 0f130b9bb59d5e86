"""Prove or refute that a potential gives a density: G ≻ 0 everywhere, and superlinear growth."""

from symgeom.gradient.certificate.certificate import Certificate
from symgeom.gradient.certificate.condition import Admissible, PositiveDefinite
from symgeom.gradient.certificate.region import ProvedRegion
from symgeom.gradient.certificate.removable import fill_removable
from symgeom.gradient.certificate.smoothness import require_differentiable

__all__ = [
    "Admissible",
    "Certificate",
    "PositiveDefinite",
    "ProvedRegion",
    "fill_removable",
    "require_differentiable",
]
