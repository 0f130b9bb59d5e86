"""Folded means under a gradient model in several variables, and their numerical values."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom import kernels
from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import trapezoid_mean
from symgeom.symbolic.expectations import NumericIntegral
from symgeom.symbolic.nodes import Density

TOLERANCE = 1e-8
"""The error of a value, relative to the integral of the absolute value of its integrand."""

_MOST_VARIABLES = 3


class ModelIntegral(NumericIntegral):
    """An integral with a `Density` as its weight, which evaluates on that distribution's grid."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else sp.Float(_value(self), precision=prec)

    def doit(self, **hints: Any) -> sp.Expr:
        return NumericIntegral(self.function.doit(), *self.limits)


@lru_cache(maxsize=256)
def _value(integral: ModelIntegral) -> float:
    from symgeom.gradient.model import GradientModel  # which is built on the formulas

    x, (density,) = integral.variables, integral.function.atoms(Density)
    if len(x) > _MOST_VARIABLES:
        raise ConvergenceError(
            f"an integral over {len(x)} variables cannot reach {TOLERANCE:g} by quadrature. For "
            "the Fisher metric to 1e-3, give the model values and call metric('e')."
        )
    under = GradientModel(density.matrices["psi"][0], x)(assume_convex=True)
    kernel = kernels.compile(integral.function.xreplace({density: sp.S.One}), x, backend="numpy")

    def total(points: Array, weights: Array) -> Array:
        values = kernel(points)
        return np.array([values @ weights, np.abs(values) @ weights])

    return float(trapezoid_mean(total, under.from_normal, under.logpdf, len(x), TOLERANCE))
