"""Decide whether two formulas are equal: exactly where possible, otherwise at points."""

from symgeom.symbolic.verification.driver import verify
from symgeom.symbolic.verification.verdict import Verdict

__all__ = ["Verdict", "verify"]
