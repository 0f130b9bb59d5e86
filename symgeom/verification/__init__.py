"""Decide whether two formulas are equal: exactly where possible, otherwise at points."""

from symgeom.algebra.verdict import Verdict
from symgeom.verification.driver import verify

__all__ = ["Verdict", "verify"]
