"""Standard errors of a quasi-linear model's mean slopes, and their table."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from symgeom.estimators.likelihoods import BernoulliLoss, EfronLoss
from symgeom.estimators.predictor import Penalty
from symgeom.fitting.result import NORMAL_975
from symgeom.means import Generator, generalized_mean, mean_gradient
from symgeom.numeric.blocks import Array, Mask

_STEP = 1e-4  # in a block's score, for the slopes of the blocks' shares
_SMOOTHED = 10.0  # the τ that stands for ±∞ there, as a maximum's shares are steps
_FLAT = 1e-11  # of the largest curvature, in standardised parameters


def standard_errors(
    Z: Array,
    weights: Array,
    theta: Array,
    is_free: Mask,
    generator: Generator,
    loss: BernoulliLoss | EfronLoss,
    penalty: Penalty,
    origin: Array,
) -> Array:
    """Return those of the mean slopes in standardised columns, after that of their intercept.

    Row k of `theta` is (bₖ, βₖ), and the intercept is taken at the point `origin`. The covariance
    of the free entries is the inverse of Fisher's information plus the L2 penalty's Hessian, and
    the delta method does the rest. An error is NaN if no free entry bears on its column, and
    infinite if the data cannot tell that column from others.
    """
    count, shares = len(theta), weights / weights.sum()
    Z1 = np.column_stack([np.ones(len(Z)), Z])
    scores, (block, column) = Z1 @ theta.T, np.nonzero(is_free)
    slopes = mean_gradient(scores, generator)
    tangents = slopes[:, block] * Z1[:, column]
    hessian = loss.information(generalized_mean(scores, generator), tangents)
    hessian[np.diag_indices_from(hessian)] += np.where(column, penalty.l2, penalty.level) / count
    hessian -= np.outer(column == 0, column == 0) * penalty.level / count**2

    # The mean slopes are the blocks' mean shares times their βₖ, and both move with theta.
    jacobian = np.eye(theta.shape[1])[1:, column] * (shares @ slopes)[block]
    if generator.h is None:
        generator = Generator.exponential(np.sign(float(generator.order or 0)) * _SMOOTHED)
    for k, step in enumerate(_STEP * np.eye(count)):
        change = mean_gradient(scores + step, generator) - mean_gradient(scores - step, generator)
        by_share = (change.T * shares) @ Z1[:, is_free[k]] / (2 * _STEP)
        jacobian[:, block == k] += theta[:, 1:].T @ by_share
    jacobian = np.vstack([shares @ tangents + origin @ jacobian, jacobian])

    curvatures, axes = np.linalg.eigh(hessian)
    is_flat, parts = curvatures <= _FLAT * curvatures[-1], np.square(jacobian @ axes)
    errors = np.sqrt(parts[:, ~is_flat] @ (1 / curvatures[~is_flat]))
    errors[parts[:, is_flat].sum(axis=1) > 1e-6 * parts.sum(axis=1)] = np.inf
    return np.where(is_free.any(axis=0), errors, np.nan)


def ratio_table(names: Sequence[str], values: Array, errors: Array, ratio: str) -> list[str]:
    """Return the lines of a table with Wald tests, and with exp of each value and its interval."""
    width = max(9, *map(len, names))
    titles = ("coef", "std err", "z", "P>|z|", ratio, "[0.025", "0.975]")
    header = " " * width + "".join(f"{title:>13}" for title in titles)
    lines = ["=" * len(header), header, "-" * len(header)]
    for name, value, error in zip(names, values, errors, strict=True):
        cells = "   (not in the fit)" if np.isnan(error) else "   (not determined)"
        if np.isfinite(error):
            with np.errstate(over="ignore"):
                ratios = np.exp(value + NORMAL_975 * error * np.array([0, -1, 1]))
            z = value / error
            cells = f"{error:>13.4g}{z:>13.3f}{2 * special.ndtr(-abs(z)):>13.3f}"
            cells += "".join(f"{number:>13.4g}" for number in ratios)
        lines.append(f"{name:<{width}}{value:>13.5g}{cells}")
    return [*lines, lines[0]]
