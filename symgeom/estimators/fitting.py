"""What the estimators share: derived gradients, the optimizer, and checks of their settings."""

import numbers
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import Bounds, OptimizeResult, minimize
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from symgeom import codegen
from symgeom.algebra.breakpoints import without_deltas
from symgeom.errors import ConvergenceError, InputError
from symgeom.means import Generator
from symgeom.means.generator import numeric_generator
from symgeom.means.inversion import EPS
from symgeom.means.mean import normalized_weights
from symgeom.numeric.blocks import Array, as_floats

Objective = Callable[[Array], tuple[float, Array]]
"""A function that returns its value and its gradient."""

_WALL = 1e10


def with_gradient(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> codegen.Kernel:
    """Compile `expr` and its derivatives."""
    stable = codegen.stabilize(expr)
    slopes = (without_deltas(stable.diff(v)) for v in variables)
    return codegen.compile([stable, *slopes], variables, guard=False)


def descend(
    objective: Objective, start: Array, max_iter: int, tol: float, lower: Array | None = None
) -> OptimizeResult:
    """Minimise by L-BFGS-B, until the gradient is below `tol` or the value stops falling."""

    def guarded(theta: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):
            value, gradient = objective(theta)
        is_finite = np.isfinite(value) and np.isfinite(gradient).all()
        return (value, gradient) if is_finite else (_WALL, np.zeros_like(theta))

    return minimize(
        guarded,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=None if lower is None else Bounds(lower, np.inf),
        options={
            "maxiter": max_iter,
            "maxfun": 20 * max_iter,
            "maxcor": 30,
            "maxls": 50,
            "gtol": tol,
            "ftol": max(tol**2, 2 * EPS),
        },
    )


def check_converged(result: OptimizeResult, remedy: str) -> None:
    """Refuse a result that ran out of steps, or never had a finite value."""
    if not result.fun < _WALL:
        raise ConvergenceError(
            "the loss overflows at every start. Rescale the data, or use a milder generator.",
            result,
        )
    if result.status == 1:
        raise ConvergenceError(
            f"the fit was still improving after {result.nit} steps. Raise max_iter, or {remedy}.",
            result,
        )


def chosen_generator(generator: Any, tau: Any) -> Generator:
    """Return the given generator, or else the exponential one."""
    if generator is not None:
        return numeric_generator(generator)
    if not isinstance(tau, numbers.Real) or np.isnan(float(tau)):
        raise InputError(f"tau is {tau!r}, but must be a real number or ±inf.")
    return Generator.exponential(float(tau))


def check_count(value: Any, name: str) -> int:
    """Return a setting that must be a positive whole number."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} is {value!r}, but must be a positive whole number.")
    return int(value)


def check_nonnegative(value: Any, name: str) -> float:
    """Return a setting that must be a finite, non-negative number."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} is {value!r}, but must be a finite number that is not negative.")
    return float(value)


def random_state_of(seed: Any) -> np.random.RandomState:
    """Return the source of a `random_state`, which may also be a NumPy `Generator`."""
    if isinstance(seed, np.random.Generator):
        return np.random.RandomState(seed.bit_generator)
    with input_errors():
        return check_random_state(seed)


def row_weights(sample_weight: Any, rows: int) -> Array:
    """Return a checked weight for each row; by default 1."""
    if sample_weight is None:
        return np.ones(rows)
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    normalized_weights(weights)
    return weights


def readable(X: Any) -> Any:
    """Return a table as scikit-learn can check it: collected if lazy, and with NaN for each gap."""
    pandas = sys.modules.get("pandas")
    if hasattr(X, "collect_schema") and hasattr(X, "collect"):
        return X.collect()
    if np.ma.isMaskedArray(X):
        return as_floats(X, "X")
    if pandas and isinstance(X, pandas.DataFrame):
        return X.where(X.notna(), np.nan) if any(kind == "O" for kind in X.dtypes) else X
    if (
        pandas
        and isinstance(X, list | tuple | np.ndarray)
        and (cells := np.asarray(X)).dtype == "O"
    ):
        return np.where(pandas.isna(cells), np.nan, cells)
    return X


def new_rows(estimator: Any, X: Any) -> Array:
    """Return the checked rows that a fitted estimator is to predict for."""
    check_is_fitted(estimator, "n_iter_")
    with input_errors():
        return validate_data(estimator, readable(X), dtype=np.float64, reset=False)


@contextmanager
def input_errors() -> Iterator[None]:
    """Give scikit-learn's complaints about data the type that symgeom's own have."""
    try:
        yield
    except np.exceptions.DTypePromotionError:
        raise InputError("X has a column that is not numeric, such as dates. Drop it.") from None
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise InputError(str(error)) from None
