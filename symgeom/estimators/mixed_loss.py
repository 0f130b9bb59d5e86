"""Linear regression under a generalized mean of several losses."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from symgeom.algebra.parser import as_expression
from symgeom.codegen import Kernel
from symgeom.errors import InputError
from symgeom.estimators.design import Design
from symgeom.estimators.fitting import (
    check_converged,
    check_count,
    check_nonnegative,
    chosen_generator,
    descend,
    input_errors,
    new_rows,
    readable,
    with_gradient,
)
from symgeom.means import generalized_mean
from symgeom.numeric.blocks import Array, as_floats

_R = sp.Symbol("r", real=True)
_MAD_TO_SIGMA = 1.482602218505602


class MixedLossRegressor(RegressorMixin, BaseEstimator):
    """Minimise Σᵢ mean_τ(ℓ₁(rᵢ), …, ℓ_K(rᵢ)) over linear models, with r the scaled residual.

    The default is a smooth minimum of the square and a constant: it is least squares near the fit,
    and all but ignores a row more than three scales away.

    Parameters
    ----------
    losses : sequence of Expr or str
        Formulas in r.
    tau : float
    weights : array_like of shape (K,), optional
    generator : Generator or formula, optional
        In place of the exponential one.
    scale : float, optional
        The unit of r. By default it is the robust spread of the residuals of a least-deviations
        fit, which is also the start.
    max_iter : int

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_, scale_ : float
    loss_ : Expr
        The mixed loss of one row.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> y = 2 * X[:, 0] + np.resize([0.1, -0.1], 20)
    >>> y[-1] = 1000
    >>> MixedLossRegressor().fit(X, y).coef_.round(2)
    array([2.])
    """

    def __init__(
        self,
        losses: Sequence[Any] = ("r^2/2", "9/2"),
        tau: float = -1.0,
        *,
        weights: Any = None,
        generator: Any = None,
        scale: float | None = None,
        max_iter: int = 2000,
    ) -> None:
        self.losses = losses
        self.tau = tau
        self.weights = weights
        self.generator = generator
        self.scale = scale
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any) -> "MixedLossRegressor":
        """Fit to X of shape (n, n_features) and y of shape (n,)."""
        with input_errors():
            X, y = validate_data(self, readable(X), y, dtype=np.float64, y_numeric=True)
        y, max_iter = as_floats(y, "y"), check_count(self.max_iter, "max_iter")
        if self.scale is not None and not check_nonnegative(self.scale, "scale"):
            raise InputError("scale is 0, but must be positive.")
        losses = [self.losses] if isinstance(self.losses, str | sp.Expr) else self.losses
        generator = chosen_generator(self.generator, self.tau)
        self.loss_ = generalized_mean([_in_residual(f) for f in losses], generator, self.weights)
        standard = Design(X, np.ones(len(X)))
        basis = standard.whitening(range(X.shape[1]))
        design = np.column_stack([np.ones(len(X)), standard.Z.T @ basis])
        theta = np.append(np.median(y), np.zeros(basis.shape[1]))

        def improve(loss: sp.Expr, scale: float, limit: float = np.inf) -> Any:
            target = np.clip((y - design @ theta) / scale, -limit, limit)
            objective = partial(_objective, _kernel(loss), design, target)
            return descend(objective, np.zeros_like(theta), max_iter, 1e-10)

        floor = 1e-15 * (_spread(y) or 1.0)
        scale = max(floor, _spread(y - theta[0]))
        # log cosh tends to the absolute value as its scale shrinks. It needs only the sign of a
        # huge residual, whose size would make the other rows vanish in rounding.
        for _ in range(4):
            theta = theta + scale / 4 * improve(sp.log(sp.cosh(_R)), scale / 4, limit=1e8).x
            scale = max(floor, _spread(y - design @ theta))
        self.scale_ = self.scale or scale
        result = improve(self.loss_, self.scale_)
        check_converged(result, "check that the mixed loss is bounded below")
        theta = theta + self.scale_ * result.x
        self.coef_ = basis @ theta[1:] / standard.scale
        self.intercept_ = float(theta[0] - self.coef_ @ standard.centre)
        self.n_iter_ = max(1, result.nit)
        return self

    def predict(self, X: Any) -> Array:
        """Return the fitted values, shape (n,)."""
        return new_rows(self, X) @ self.coef_ + self.intercept_


def _in_residual(loss: Any) -> sp.Expr:
    formula = as_expression(loss, [_R])
    if others := sorted(str(s) for s in formula.free_symbols if str(s) != "r"):
        raise InputError(f"the loss {formula} holds {others[0]}. Write it in the residual r alone.")
    return formula.xreplace(dict.fromkeys(formula.free_symbols, _R))


def _spread(residuals: Array) -> float:
    sizes = np.abs(residuals)
    return _MAD_TO_SIGMA * float(np.median(sizes) or sizes.mean())


@lru_cache(maxsize=32)
def _kernel(loss: sp.Expr) -> Kernel:
    if not loss.has(_R):
        raise InputError(f"the mixed loss is the constant {loss}. Let one loss depend on r.")
    return with_gradient(loss, [_R])


def _objective(kernel: Kernel, design: Array, target: Array, step: Array) -> tuple[float, Array]:
    terms = kernel((target - design @ step)[:, None])
    return float(terms[:, 0].mean()), -terms[:, 1] @ design / len(design)
