"""Seeded claims for `symgeom.verify`, each true by construction and with a twin that is false.

The claims are put together as text, from laws of analysis and a chain rule of their own, so their
truth rests neither on symgeom nor on sympy.
"""

from .pairs import KINDS, SUITES, Claim, pair

__all__ = ["KINDS", "SUITES", "Claim", "pair"]
