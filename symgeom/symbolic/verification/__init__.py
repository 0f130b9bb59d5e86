"""Decide whether two formulas are equal: exactly where possible, otherwise at points."""

from symgeom.symbolic.verdict import Verdict
from symgeom.symbolic.verification.driver import verify

__all__ = ["Verdict", "verify"]
