"""Check the displayed mathematics of a paper, step by step."""

from symgeom.documents.answers import VERDICTS, Step
from symgeom.documents.driver import check

__all__ = ["VERDICTS", "Step", "check"]
