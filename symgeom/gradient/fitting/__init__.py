"""Maximum likelihood by e-, m- and g-scoring, within the certified values."""

from symgeom.gradient.fitting.driver import fit_model
from symgeom.gradient.fitting.fence import Fence
from symgeom.gradient.fitting.result import Fit, Iterate

__all__ = ["Fence", "Fit", "Iterate", "fit_model"]
