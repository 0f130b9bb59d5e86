"""Meta-analysis with a generalized mean in place of the weighted average."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtri

from symgeom.algebra.display import number
from symgeom.errors import InputError
from symgeom.means.generator import Generator, as_generator
from symgeom.means.mean import generalized_mean, mean_gradient
from symgeom.numeric.blocks import as_floats


@dataclass(frozen=True)
class PooledEffect:
    """The result of `pool_effects`.

    Attributes
    ----------
    estimate, stderr : float
        The standard error is the delta method's, with the weights held fixed.
    between_variance : float
        DerSimonian and Laird's estimate for random effects, and otherwise 0.
    influence : tuple of float
        The derivative of the estimate by each study's effect.
    """

    estimate: float
    stderr: float
    between_variance: float
    influence: tuple[float, ...]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the normal confidence interval."""
        if not 0 < level < 1:
            raise InputError(f"level is {level}, but must lie between 0 and 1.")
        margin = float(ndtri((1 + level) / 2)) * self.stderr
        return self.estimate - margin, self.estimate + margin

    def _repr_latex_(self) -> str:
        return rf"$\hat\theta = {number(self.estimate, 4)} \pm {number(self.stderr, 2)}$"


def pool_effects(
    effects: Any,
    stderr: Any,
    generator: Generator | sp.Expr | str = "t",
    random_effects: bool = False,
) -> PooledEffect:
    """Pool the effects of studies by their generalized mean, with inverse-variance weights.

    Parameters
    ----------
    effects, stderr : array_like of shape (K,)
    generator : Generator, or the formula of one
        The default gives the classical estimate. ``Generator.exponential(1)`` turns log ratios
        into the log of the mean ratio.
    random_effects : bool
        Add the variance between studies to that of each.

    Examples
    --------
    >>> pooled = pool_effects([0.1, 0.5], [0.1, 0.2])
    >>> round(pooled.estimate, 3), round(pooled.stderr, 3)
    (0.18, 0.089)
    """
    generator = as_generator(generator)
    y, spread = generator.check(effects), as_floats(stderr, "the standard errors")
    if y.ndim != 1 or y.shape != spread.shape or not y.size:
        raise InputError(
            f"the effects have shape {y.shape} and the standard errors {spread.shape}. "
            "Give one of each for every study."
        )
    if not (valid := np.isfinite(spread) & (spread > 0)).all():
        raise InputError(
            f"study {np.argmin(valid)} has the standard error {spread[~valid][0]:g}. "
            "It must be positive and finite."
        )
    unit, between = float(spread.min()), 0.0
    w = (unit / spread) ** 2
    if random_effects and len(y) > 1:
        heterogeneity = (((y - np.average(y, weights=w)) / spread) ** 2).sum()
        pairs = 2 * w[1:] @ np.cumsum(w)[:-1]  # (Σw)² − Σw², which cancels if one study dominates
        between = max(0.0, float((heterogeneity - len(y) + 1) * w.sum() / pairs))
    variance = (spread / unit) ** 2 + between
    influence = mean_gradient(y, generator, 1 / variance)
    return PooledEffect(
        generalized_mean(y, generator, 1 / variance),
        unit * float(np.sqrt(influence**2 @ variance)),
        unit**2 * between,
        tuple(influence.tolist()),
    )
