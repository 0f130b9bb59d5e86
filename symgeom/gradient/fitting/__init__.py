"""The fit of a gradient model: its likelihood, feasible set and starts."""

from symgeom.fitting.result import Iterate

__all__ = ["Iterate"]
