"""The mean, the covariance and the entropy of a gradient distribution, for rows of covariates."""

from collections.abc import Callable

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.gradient.transport import Transport
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import Integrand

Moment = Callable[[Transport, float | None, Array], Array]

_ROWS = 256  # of covariates, which share a grid in one variable


def for_each_row(
    moment: Moment, transport: Transport, tolerance: float | None, given: Array
) -> Array:
    """Return a moment for each row of covariates, along the first axis."""
    size = _ROWS if transport.m == 1 else 1
    blocks = np.split(
        given if len(given) else np.zeros((1, given.shape[1])), range(size, len(given), size)
    )
    return np.concatenate([moment(transport, tolerance, z) for z in blocks])[: len(given)]


def mean(transport: Transport, tolerance: float | None, given: Array) -> Array:
    """Return E[X], to a tolerance that is relative to the spread of X."""
    centre = transport.from_normal(np.c_[np.zeros((len(given), transport.m)), given])

    def total(points: Array, weights: Array) -> Array:
        e = points[..., : transport.m] - centre[:, np.newaxis]
        return np.stack([weights @ e, weights @ np.abs(e)])

    return centre + _integral(transport, total, tolerance, given, "mean")


def covariance(transport: Transport, tolerance: float | None, given: Array) -> Array:
    """Return E[(X − EX)(X − EX)ᵀ]."""
    centre = mean(transport, tolerance, given)

    def total(points: Array, weights: Array) -> Array:
        e = points[..., : transport.m] - centre[:, np.newaxis]
        return np.stack([(v.swapaxes(1, 2) * weights) @ v for v in (e, np.abs(e))])

    return _integral(transport, total, tolerance, given, "covariance")


def entropy(transport: Transport, tolerance: float | None, given: Array) -> Array:
    """Return −E[log p], to a tolerance that is absolute where log p is small."""

    def total(points: Array, weights: Array) -> Array:
        values = transport.logpdf(points.reshape(-1, points.shape[-1])).reshape(points.shape[:2])
        return np.stack([-values @ weights, (1 + np.abs(values)) @ weights])

    return _integral(transport, total, tolerance, given, "entropy")


def _integral(
    transport: Transport, total: Integrand, tolerance: float | None, given: Array, name: str
) -> Array:
    try:
        with np.errstate(all="ignore"):
            return transport.integral(total, tolerance, given)
    except ConvergenceError as error:
        raise ConvergenceError(
            f"the {name} did not converge. The tails may be too heavy for it to exist; otherwise "
            "pass a larger tolerance, or estimate it from sample()."
        ) from error
