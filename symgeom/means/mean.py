"""The generalized mean of numbers or of sympy expressions."""

from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.parser import as_expression
from symgeom.algebra.timelimit import precision_kept
from symgeom.errors import InputError
from symgeom.means.arrays import column_gradients, column_means
from symgeom.means.columns import Columns
from symgeom.means.generator import Generator, as_generator, numeric_generator, scalar_or_array
from symgeom.means.implicit import ImplicitMean
from symgeom.means.nodes import ExponentialMean, PowerMean
from symgeom.numeric.blocks import Array, as_floats

_SYMPY = (sp.Basic, sp.MatrixBase, sp.NDimArray)


@precision_kept()
def generalized_mean(
    values: Any, generator: Generator | sp.Expr | str, weights: Any = None, axis: int | None = -1
) -> Any:
    """Return h⁻¹(Σ wₖ h(xₖ)) along an axis.

    Parameters
    ----------
    values : array_like of numbers or of sympy expressions
    generator : Generator, or the formula of one
    weights : array_like, optional
        Non-negative, and divided by their sum; equal by default. Either one for each position
        along `axis`, or an array with as many axes as `values` that broadcasts against it.
    axis : int or None
        None takes the mean of all values.

    Returns
    -------
    float, ndarray, Expr or sympy Array
        With the shape of `values` less `axis`. It is sympy if a value or a weight is, or if the
        generator has parameters. A mean of symbols stays folded, so that
        `symgeom.compile` makes stable code of it; ``doit()`` unfolds it.

    Examples
    --------
    >>> generalized_mean([1, 4], Generator.power(0))
    2.0
    >>> generalized_mean([[1, 2, 4], [0, 0, 3]], Generator.exponential(np.inf))
    array([4., 3.])
    >>> x, y, tau = sp.symbols("x y tau", real=True)
    >>> mean = generalized_mean([x, y], Generator.exponential(tau))
    >>> mean.doit(), mean.subs(tau, 0), mean.subs(tau, sp.oo)
    (log(exp(tau*x)/2 + exp(tau*y)/2)/tau, x/2 + y/2, Max(x, y))
    """
    generator = as_generator(generator)
    if generator.params or is_symbolic(values) or is_symbolic(weights):
        given = None if weights is None else as_expressions(weights)
        x, w, shape = _as_columns(as_expressions(values), given, axis)
        w = np.broadcast_to(1 if w is None else w, x.shape)
        means = [_symbolic(list(x[:, i]), list(w[:, i]), generator) for i in range(x.shape[1])]
        return sp.Array(means, shape) if shape else means[0]
    columns, shape = _checked_columns(values, generator, weights, axis)
    return scalar_or_array(column_means(columns, generator).reshape(shape))


@precision_kept()
def mean_gradient(
    values: Any, generator: Generator | sp.Expr | str, weights: Any = None, axis: int = -1
) -> Array:
    """Return the derivative of `generalized_mean` by each value, for numbers.

    The result has the shape of `values`. Tied extremes share the slope of a minimum or maximum.

    Examples
    --------
    >>> mean_gradient([1, 4], Generator.power(0))
    array([1.  , 0.25])
    """
    generator = numeric_generator(generator)
    columns, shape = _checked_columns(values, generator, weights, axis)
    gradients = column_gradients(columns, generator, column_means(columns, generator), refine=True)
    if not np.isfinite(gradients).all():
        raise InputError(f"the mean under {generator} has no finite slope at these values.")
    return np.moveaxis(gradients.reshape(len(gradients), *shape), 0, axis)


def is_symbolic(values: Any) -> bool:
    """Say whether a value or a nested sequence holds a sympy object."""
    if isinstance(values, np.ndarray):
        return values.dtype == object and any(isinstance(v, _SYMPY) for v in values.flat)
    if isinstance(values, list | tuple):
        return not {*map(type, values)} <= {float, int} and any(map(is_symbolic, values))
    return isinstance(values, _SYMPY)


def as_expressions(values: Any) -> Any:
    """Return an array of sympy objects. A matrix with one column counts as a vector."""
    if isinstance(values, sp.MatrixBase) and values.cols == 1:
        values = list(values)
    table = np.array(values.tolist() if hasattr(values, "tolist") else values, dtype=object)
    for index, value in np.ndenumerate(table):
        table[index] = as_expression(value)
    return table


def normalized_weights(w: Array) -> Array:
    """Return weights that add up to 1 along the first axis, or refuse them."""
    with np.errstate(all="ignore"):
        totals = w.sum(axis=0)
    if w.min(initial=0) >= 0 and ((totals > 0) & (totals < np.inf)).all():
        return w / totals
    if (bad := ~(np.isfinite(w) & (w >= 0))).any():
        kind = "negative" if w[bad][0] < 0 else "not finite"
        raise InputError(
            f"the weight {w[bad][0]:g} at position {np.argwhere(bad)[0][0]} is {kind}. "
            "Weights must be finite and non-negative."
        )
    if not w.any(axis=0).all():
        raise InputError("the weights are all zero. Give at least one value a positive weight.")
    return normalized_weights(w / w.max(axis=0))  # their sum has overflowed


def _checked_columns(
    values: Any, generator: Generator, weights: Any, axis: int | None
) -> tuple[Columns, tuple[int, ...]]:
    given = None if weights is None else as_floats(weights, "the weights")
    values = as_floats(values, "the values")
    x, w, shape = _as_columns(values, given, axis)
    columns = Columns(x, None if w is None else normalized_weights(w))
    extremes = (columns.low.min(), columns.high.max()) if x.size else ()
    if not all(map(generator.contains, extremes)):
        generator.check(values if columns.w.all() else x[np.broadcast_to(columns.w > 0, x.shape)])
    return columns, shape


def _as_columns(x: Any, w: Any, axis: int | None) -> tuple[Any, Any, tuple[int, ...]]:
    """Return values of shape (K, n), any weights as (K, n) or (K, 1), and the result's shape."""
    if axis is None:
        x, w, axis = x.ravel(), w if w is None or w.shape != x.shape else w.ravel(), 0
    if not isinstance(axis, Integral) or not -x.ndim <= axis < x.ndim:
        raise InputError(f"values of shape {x.shape} have no axis {axis} to take a mean along.")
    count = x.shape[axis]
    if count == 0:
        raise InputError("there are no values, and so no mean. Give at least one.")
    if w is None or w.shape == (count,):
        w = None if w is None else w[:, None]
    elif w.ndim == x.ndim and all(a in (1, b) for a, b in zip(w.shape, x.shape, strict=True)):
        w = np.moveaxis(np.broadcast_to(w, x.shape), axis, 0).reshape(count, -1)
    else:
        raise InputError(
            f"weights of shape {w.shape} do not fit values of shape {x.shape}. "
            f"Give {count}, one for each position along the axis."
        )
    x = np.moveaxis(x, axis, 0) if axis % x.ndim else x
    return x.reshape(count, -1), w, x.shape[1:]


def _symbolic(values: list[Any], weights: list[Any], generator: Generator) -> sp.Expr:
    weights = [as_expression(w) for w in weights]
    for position, (x, w) in enumerate(zip(values, weights, strict=True)):
        generator.check_symbolic(x)
        if w.is_extended_negative or w is sp.nan or w.is_infinite:
            raise InputError(f"the weight {w} at position {position} is negative or not finite.")
    total = sp.expand(sp.Add(*weights))
    if total.is_zero:
        raise InputError("the weights are all zero. Give at least one value a positive weight.")
    weights = weights if (total - 1).is_zero else [w / total for w in weights]
    order = generator.order
    if order is None:
        h = sp.Lambda(generator.t, generator.formula())
        direction = generator.direction(*(f(*values, evaluate=False) for f in (sp.Min, sp.Max)))
        mean = ImplicitMean(h, direction, generator.domain, *values, *weights)
    elif generator.family == "exponential":
        mean = ExponentialMean(order, *values, *weights)
    else:
        mean = PowerMean(order, *values, *weights)
        if isinstance(mean, PowerMean) and order.is_Rational and 0.25 <= abs(order) <= 4:
            return mean.plain()
    return mean.doit() if mean.is_number else mean
